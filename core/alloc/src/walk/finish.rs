//! Turns the walk's record into a solution: places the stores, puts the edits in order, and lays out the slots.
//!
//! The walk stores a value each time it leaves its register. If those stores run at least as often as the value is
//! defined, they give way to one store after each definition.

use alloc::vec::Vec;

use regcert_model::{Area, Block, Class, Edge, Edit, Inst, InstKind, Loc, RegSet, Solution, Span, Value};

use super::Walk;
use super::edges::Site;
use crate::Feature;
use crate::liveness::{NextRead, Segment};
use crate::slots::ALWAYS;

impl Walk<'_> {
    #[inline]
    fn is_stored_early(&self, value: Value) -> bool {
        let store_freq = self.state.file.peek(value).store_freq;
        store_freq > 0.0
            && (store_freq >= self.analysis.facts[value.index()].def_freq || !self.options.has(Feature::StoreSinking))
    }

    #[inline]
    fn early_store(&self, value: Value, from: Loc) -> Option<Edit> {
        let ty = Some(self.problem.values[value.index()]);
        (self.is_stored_early(value) && matches!(from, Loc::Reg(_))).then(|| Edit::Move {
            to: self.home(value),
            from,
            ty,
        })
    }

    /// The edits of a run that are still needed.
    #[inline]
    fn surviving(&self, run: Span) -> impl Iterator<Item = (Inst, Edit)> {
        let pending = self.state.edits[run.range()].iter();
        pending
            .filter(|pending| !pending.stores.is_some_and(|value| self.is_stored_early(value)))
            .map(|pending| (pending.inst, pending.edit))
    }

    #[inline]
    fn edits_at(&self, edge: Edge, site: Site) -> impl Iterator<Item = Edit> {
        let placed = self.state.placed[edge.index()];
        self.surviving(if placed.site == site { placed.edits } else { Span::default() }).map(|(_, edit)| edit)
    }

    pub(super) fn finish(mut self) -> Solution {
        let mut solution = Solution::default();
        let stores_early =
            self.state.edits.iter().any(|pending| pending.stores.is_some_and(|value| self.is_stored_early(value)));
        solution.edits.reserve(self.state.edits.len());
        for block in (0..self.problem.blocks.len()).map(Block::new) {
            self.list_edits(block, stores_early, &mut solution.edits);
        }
        for edge in (0..self.problem.edges.len()).map(Edge::new) {
            solution.edge_edits.extend(self.edits_at(edge, Site::Edge).map(|edit| (edge, edit)));
        }
        solution.locations = core::mem::take(&mut self.locations);
        self.delete_copies(&mut solution.locations);
        self.lay_out_slots(&mut solution);
        solution.saves = self.saves(&solution);
        solution
    }

    fn list_edits(&self, block: Block, stores_early: bool, edits: &mut Vec<(Inst, Edit)>) {
        let (data, visit) = (&self.problem.blocks[block.index()], self.state.visits[block.index()]);
        let (first, last) = (Inst(data.insts.start), Inst(data.insts.end - 1));
        if let (&[edge], false) = (self.analysis.flow.incoming(block), visit.inherits) {
            edits.extend(self.edits_at(edge, Site::Target).map(|edit| (first, edit)));
        }
        let mut own = self.surviving(visit.edits).peekable();
        if stores_early {
            if !data.params.is_empty() {
                let dirty = self.state.held[visit.entry.range()]
                    .iter()
                    .filter(|held| held.dirty && self.is_stored_early(held.value));
                let params = dirty.filter(|held| self.problem.params_of(block).contains(&held.value));
                edits
                    .extend(params.filter_map(|held| Some((first, self.early_store(held.value, Loc::Reg(held.reg))?))));
            }
            for inst in first.0..last.0 {
                for index in self.problem.insts[inst as usize].operands.range() {
                    let operand = self.problem.operands[index];
                    if operand.role.writes()
                        && let Some(store) = self.early_store(operand.value, self.locations[index])
                        && self.analysis.liveness.next[index] != NextRead::NEVER
                    {
                        edits.extend(core::iter::from_fn(|| own.next_if(|(before, _)| before.0 <= inst)));
                        edits.push((Inst(inst + 1), store));
                    }
                }
            }
        }
        edits.extend(own);
        if data.edges.len() == 1 {
            edits.extend(self.edits_at(Edge(data.edges.start), Site::Source).map(|edit| (last, edit)));
        }
    }

    fn delete_copies(&self, locations: &mut [Loc]) {
        for inst in self.problem.insts.iter().filter(|inst| inst.kind == InstKind::Copy && inst.clobbers.is_none()) {
            let locations = &mut locations[inst.operands.range()];
            if locations[0] == locations[1] {
                locations.fill(Loc::None);
            }
        }
    }

    fn lay_out_slots(&mut self, solution: &mut Solution) {
        let Self { problem, analysis, plan, .. } = *self;
        let slots = &mut self.state.slots;
        let mut any = false;
        each_location(solution, |location| any |= slots.mention(*location));
        let clobbered =
            problem.clobbers.iter().flat_map(|clobbers| &clobbers.slots).filter(|slot| slot.area == Area::Stack);
        let base = clobbered.map(|slot| slot.offset.saturating_add(slot.size.into())).max().unwrap_or(0);
        solution.frame = Some(slots.lay_out(base, |number| {
            if analysis.returns_twice {
                return Some(ALWAYS);
            }
            let segments =
                (number < problem.values.len()).then(|| plan.bundles.segments(analysis, Value::new(number)))?;
            Some(Segment { start: segments.first()?.start, end: segments.last()?.end })
        }));
        if any {
            each_location(solution, |location| slots.resolve(location));
        }
    }

    /// The callee-saved registers that anything writes.
    fn saves(&self, solution: &Solution) -> RegSet {
        let mut written = RegSet::EMPTY;
        let mut write = |location| {
            if let Loc::Reg(reg) = location {
                written.insert(reg);
            }
        };
        // A register that is only read has been written by something else.
        solution.locations.iter().for_each(|&location| write(location));
        for &edit in solution.edits.iter().map(|(_, edit)| edit).chain(solution.edge_edits.iter().map(|(_, edit)| edit))
        {
            match edit {
                Edit::Move { to, .. } | Edit::Remat { to, .. } => write(to),
                Edit::Swap(first, second) => [first, second].map(Loc::Reg).into_iter().for_each(&mut write),
                _ => {}
            }
        }
        let mut written = crate::registers::masks(written);
        for index in self.problem.insts.iter().filter_map(|inst| inst.clobbers) {
            Class::ALL
                .into_iter()
                .for_each(|class| written[class as usize] |= self.problem.clobbers[index as usize].regs.mask(class));
        }
        RegSet::from_masks([0, 1, 2].map(|class| written[class] & self.analysis.registers.callee_saved[class]))
    }
}

#[inline]
fn each_location(solution: &mut Solution, mut visit: impl FnMut(&mut Loc)) {
    solution.locations.iter_mut().for_each(&mut visit);
    for edit in
        solution.edits.iter_mut().map(|(_, edit)| edit).chain(solution.edge_edits.iter_mut().map(|(_, edit)| edit))
    {
        match edit {
            Edit::Move { to, from, .. } => [to, from].into_iter().for_each(&mut visit),
            Edit::Remat { to, .. } => visit(to),
            _ => {}
        }
    }
}
