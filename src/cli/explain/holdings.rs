//! Which location each value is kept in, and from when to when.
//!
//! This goes backward from the reads, so it needs nothing from the allocator, and shows a copy only while it is still
//! wanted. In a wrong solution, a holding starts at the write that should not have been there. It is for pictures only:
//! widths and overlaps are ignored, and the verdict is the checker's.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use regcert_alloc::Survey;
use regcert_model::{Block, Edge, Edit, Inst, InstKind, Loc, Problem, Role, Solution, Value};

use super::rows::Row;

pub struct Holding {
    pub value: Value,
    pub loc: Loc,
    /// Row *r* reads at 2*r* and writes at 2*r* + 1.
    pub slots: Range<usize>,
}

type Wanted = BTreeSet<(Value, Loc)>;

pub fn find(problem: &Problem, solution: &Solution, survey: &Survey, rows: &[Row]) -> Vec<Holding> {
    let (blocks, edges) = (vec![Wanted::new(); problem.blocks.len()], BTreeMap::new());
    let mut search = Search { problem, solution, survey, blocks, edges, changed: true };
    while std::mem::take(&mut search.changed) {
        search.pass(rows, |_, _| {});
    }
    let (mut holdings, mut open) = (Vec::<Holding>::new(), BTreeMap::new());
    search.pass(rows, |slot, held| {
        for &(value, loc) in held {
            match open.get(&(value, loc)).map(|&index: &usize| &mut holdings[index].slots) {
                Some(slots) if slots.start <= slot + 1 => slots.start = slot,
                _ => {
                    open.insert((value, loc), holdings.len());
                    holdings.push(Holding { value, loc, slots: slot..slot + 1 });
                }
            }
        }
    });
    holdings.sort_by_key(|holding| holding.slots.start);
    holdings
}

struct Search<'a> {
    problem: &'a Problem,
    solution: &'a Solution,
    survey: &'a Survey<'a>,
    /// What is wanted at the top of each block, and before the edits of each edge that has some.
    blocks: Vec<Wanted>,
    edges: BTreeMap<Edge, Wanted>,
    changed: bool,
}

impl Search<'_> {
    /// Goes over the rows from the last, and reports what each slot holds.
    fn pass(&mut self, rows: &[Row], mut report: impl FnMut(usize, &Wanted)) {
        let mut end = rows.len();
        for part in rows.chunk_by(|_, next| !next.is_heading()).rev() {
            end -= part.len();
            let mut wanted = match part[0] {
                Row::Block(block) => self.after_block(block),
                Row::Edge(_, edge) => self.after_edge(edge),
                _ => Wanted::new(),
            };
            for (index, &row) in part.iter().enumerate().rev() {
                let slot = 2 * (end + index);
                wanted.extend(self.operands(row, &[Role::Early, Role::Def, Role::Late]));
                report(slot + 1, &wanted);
                wanted = wanted.into_iter().filter_map(|(value, loc)| self.before(row, value, loc)).collect();
                wanted.extend(self.operands(row, &[Role::Use, Role::Late]));
                let early: Wanted = self.operands(row, &[Role::Early]).collect();
                report(slot, &wanted);
                report(slot, &early);
            }
            let known = match part[0] {
                Row::Block(block) => &mut self.blocks[block.index()],
                Row::Edge(_, edge) => self.edges.entry(edge).or_default(),
                _ => continue,
            };
            self.changed |= known.len() < wanted.len();
            *known = wanted;
        }
    }

    fn after_block(&self, block: Block) -> Wanted {
        let edges = self.problem.blocks[block.index()].edges.range().map(Edge::new);
        edges.flat_map(|edge| self.edges.get(&edge).cloned().unwrap_or_else(|| self.after_edge(edge))).collect()
    }

    fn after_edge(&self, edge: Edge) -> Wanted {
        let edge = &self.problem.edges[edge.index()];
        let param = |value| self.problem.params_of(edge.target).iter().position(|&param| param == value);
        let argument =
            |&(value, loc): &(Value, Loc)| (param(value).map_or(value, |at| self.problem.args_of(edge)[at]), loc);
        self.blocks[edge.target.index()].iter().map(argument).collect()
    }

    fn operands(&self, row: Row, roles: &[Role]) -> impl Iterator<Item = (Value, Loc)> {
        let range = if let Row::Inst(inst) = row { self.problem.insts[inst.index()].operands.range() } else { 0..0 };
        let wanted = range
            .filter(|&at| roles.contains(&self.problem.operands[at].role) && self.solution.locations[at] != Loc::None);
        wanted.map(|at| (self.problem.operands[at].value, self.solution.locations[at]))
    }

    /// What must be where before `row`, for `value` to be in `loc` after it.
    fn before(&self, row: Row, value: Value, loc: Loc) -> Option<(Value, Loc)> {
        match row {
            Row::Edit(_, Edit::Move { to, from, .. }) if to == loc => Some((value, from)),
            Row::Edit(_, Edit::Swap(one, other)) if loc == Loc::Reg(one) => Some((value, Loc::Reg(other))),
            Row::Edit(_, Edit::Swap(one, other)) if loc == Loc::Reg(other) => Some((value, Loc::Reg(one))),
            Row::Edit(_, Edit::Remat { to, .. }) if to == loc => None,
            Row::Inst(inst) => self.before_inst(inst, value, loc),
            _ => Some((value, loc)),
        }
    }

    fn before_inst(&self, inst: Inst, value: Value, loc: Loc) -> Option<(Value, Loc)> {
        let data = &self.problem.insts[inst.index()];
        let (operands, locations) = (self.problem.operands_of(inst), &self.solution.locations[data.operands.range()]);
        if data.kind == InstKind::Copy {
            let value = if value == operands[0].value { operands[1].value } else { value };
            return Some((value, if loc == locations[0] { locations[1] } else { loc }));
        }
        let written =
            operands.iter().zip(locations).any(|(it, &at)| it.role.writes() && (it.value == value || at == loc));
        let clobbered = matches!(loc, Loc::Reg(reg) if self.survey.destroys(inst, value, reg));
        (!written && !clobbered).then_some((value, loc))
    }
}
