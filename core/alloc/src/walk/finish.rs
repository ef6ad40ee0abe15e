//! Turns the walk's record into a solution: places the stores, puts the edits in order, and lays out the slots.
//!
//! The walk stores a value each time it leaves its register. If those stores run at least as often as the value is
//! defined, they give way to one store after each definition.

use alloc::vec::Vec;

use regcert_model::{Area, Block, Class, Clobbers, Edge, Edit, Inst, InstKind, Loc, RegSet, Solution, Span, Value};

use super::Walk;
use super::edges::Site;
use crate::Feature;
use crate::liveness::{NextRead, Segment};
use crate::registers::masks;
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
        for edge in (0..self.problem.edges.len())
            .map(Edge::new)
            .filter(|edge| self.state.placed[edge.index()].site == Site::Edge)
        {
            solution.edge_edits.extend(self.edits_at(edge, Site::Edge).map(|edit| (edge, edit)));
        }
        solution.locations = core::mem::take(&mut self.locations);
        if self.analysis.has_copies {
            self.delete_copies(&mut solution.locations);
        }
        if self.adaptive() && self.options.has(Feature::Pruning) {
            self.prune(&mut solution);
        }
        let named = self.lay_out_slots(&mut solution);
        solution.saves = self.saves(named);
        solution
    }

    fn list_edits(&self, block: Block, stores_early: bool, edits: &mut Vec<(Inst, Edit)>) {
        let (data, visit) = (&self.problem.blocks[block.index()], self.state.visits[block.index()]);
        let (first, last) = (Inst(data.insts.start), Inst(data.insts.end - 1));
        if !visit.inherits
            && let &[edge] = self.analysis.flow.incoming(block)
        {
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
            let insts = &self.problem.insts[first.index()..=last.index()];
            let operands = insts[0].operands.range().start..insts[insts.len() - 1].operands.range().start;
            let mut inst = first;
            for (operand, index) in self.problem.operands[operands.clone()].iter().zip(operands) {
                if operand.role.writes()
                    && let Some(store) = self.early_store(operand.value, self.locations[index])
                    && self.analysis.liveness.next[index] != NextRead::NEVER
                {
                    while self.problem.insts[inst.index()].operands.range().end <= index {
                        inst.0 += 1;
                    }
                    edits.extend(core::iter::from_fn(|| own.next_if(|&(before, _)| before <= inst)));
                    edits.push((Inst(inst.0 + 1), store));
                }
            }
        }
        edits.extend(own);
        if data.edges.len() == 1 {
            edits.extend(self.edits_at(Edge(data.edges.start), Site::Source).map(|edit| (last, edit)));
        }
    }

    fn delete_copies(&self, locations: &mut [Loc]) {
        let special = self.analysis.notable.special.iter().map(|inst| &self.problem.insts[inst.index()]);
        for inst in special.filter(|inst| inst.kind == InstKind::Copy && inst.clobbers.is_none()) {
            let locations = &mut locations[inst.operands.range()];
            if locations[0] == locations[1] {
                locations.fill(Loc::None);
            }
        }
    }

    /// Also returns the registers that the solution names. Each is written somewhere.
    fn lay_out_slots(&mut self, solution: &mut Solution) -> RegSet {
        let Self { problem, analysis, plan, .. } = *self;
        let slots = &mut self.state.slots;
        let (mut named, mut any_operand) = (RegSet::EMPTY, false);
        let mut note = |location| {
            if let Loc::Reg(reg) = location {
                named.insert(reg);
                false
            } else {
                slots.mention(location)
            }
        };
        solution.locations.iter().for_each(|&location| any_operand |= note(location));
        each_edit_location(solution, |location| _ = note(*location));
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
        if any_operand {
            solution.locations.iter_mut().for_each(|location| slots.resolve(location));
        }
        if solution.frame != Some(base) {
            each_edit_location(solution, |location| slots.resolve(location));
        }
        named
    }

    /// The callee-saved registers among those that the solution names or an instruction clobbers.
    fn saves(&self, named: RegSet) -> RegSet {
        let mut written = masks(named);
        let callee_saved = self.analysis.registers.callee_saved;
        let adds = |clobbers: &Clobbers| {
            Class::ALL.iter().any(|&class| clobbers.regs.mask(class) & callee_saved[class as usize] != 0)
        };
        if self.problem.clobbers.iter().any(adds) {
            let fixed = self.analysis.notable.fixed.iter();
            for index in fixed.filter_map(|noted| self.problem.insts[noted.inst.index()].clobbers) {
                let regs = masks(self.problem.clobbers[index as usize].regs);
                (0..3).for_each(|class| written[class] |= regs[class]);
            }
        }
        RegSet::from_masks([0, 1, 2].map(|class| written[class] & callee_saved[class]))
    }
}

#[inline]
fn each_edit_location(solution: &mut Solution, mut visit: impl FnMut(&mut Loc)) {
    let mut visit_edit = |edit: &mut Edit| match edit {
        Edit::Move { to, from, .. } => {
            visit(to);
            visit(from);
        }
        Edit::Remat { to, .. } => visit(to),
        Edit::Swap(first, second) => [*first, *second].into_iter().for_each(|reg| visit(&mut Loc::Reg(reg))),
        _ => {}
    };
    solution.edits.iter_mut().for_each(|(_, edit)| visit_edit(edit));
    solution.edge_edits.iter_mut().for_each(|(_, edit)| visit_edit(edit));
}
