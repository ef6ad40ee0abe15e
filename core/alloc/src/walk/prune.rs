//! The last pass: removes the moves, reloads, constants and stores that nothing reads.
//!
//! The walk looks ahead only by estimate, so it may save or load a value that is evicted before its next read. One
//! backward sweep across the blocks finds which registers are really read. At a back edge it takes the header's word
//! for what is needed. A store goes if no read of its slot is left.

use alloc::vec::Vec;

use regcert_model::{Block, Edit, InstKind, Loc, Solution};

use super::Walk;
use super::edges::Site;
use crate::code::{edges_of, end_inst, insts_of};
use crate::collections::refill;
use crate::registers::Masks;
use crate::slots::number_of;

/// Stands in for an edit that is to be removed, so that the others keep their positions during the sweep.
const REMOVED: Edit = Edit::Move { to: Loc::None, from: Loc::None, ty: None };

#[derive(Default)]
pub(super) struct Buffers {
    /// By block: the registers that are read after its top, once it is swept.
    live_in: Vec<Option<Masks>>,
    /// By block: where its edits end.
    edit_ends: Vec<u32>,
    /// By slot.
    is_read: Vec<bool>,
}

struct Sweep<'a> {
    /// The registers that are read from here on, before they are written.
    live: Masks,
    /// By slot: whether it is read anywhere.
    is_read: &'a mut [bool],
}

impl Sweep<'_> {
    #[inline]
    fn read(&mut self, location: Loc) {
        if let Loc::Reg(reg) = location {
            self.live.insert(reg);
        } else if let Some(number) = number_of(location) {
            self.is_read[number] = true;
        }
    }

    /// Goes back over `edit`, or removes it if it fills only registers that nothing reads.
    #[inline]
    fn edit(&mut self, edit: &mut Edit) {
        match *edit {
            Edit::Move { to: Loc::Reg(reg), .. } | Edit::Remat { to: Loc::Reg(reg), .. }
                if !self.live.contains(reg) =>
            {
                *edit = REMOVED;
            }
            Edit::Move { to, from, .. } => {
                if let Loc::Reg(reg) = to {
                    self.live.remove(reg);
                }
                self.read(from);
            }
            Edit::Remat { to: Loc::Reg(reg), .. } => self.live.remove(reg),
            Edit::Swap(first, second) if self.live.contains(first) || self.live.contains(second) => {
                self.live.insert(first);
                self.live.insert(second);
            }
            Edit::Swap(..) => *edit = REMOVED,
            _ => {}
        }
    }
}

impl Walk<'_> {
    pub(super) fn prune(&mut self, solution: &mut Solution) {
        // A walk that never had to estimate has set nothing up in vain.
        if !self.has_urgencies && solution.edge_edits.is_empty() {
            return;
        }
        let mut buffers = core::mem::take(&mut self.state.prune);
        refill(&mut buffers.live_in, self.problem.blocks.len(), None);
        refill(&mut buffers.is_read, self.state.slots.count(), false);
        buffers.edit_ends.clear();
        let mut end = 0;
        for block in &self.problem.blocks {
            end += solution.edits[end..].iter().take_while(|&&(inst, _)| inst < end_inst(block)).count();
            buffers.edit_ends.push(end as u32);
        }
        // Successors come first, but for those at the end of a back edge.
        for &block in self.analysis.flow.order.iter().rev() {
            let mut sweep = Sweep { live: Masks::NONE, is_read: &mut buffers.is_read };
            self.sweep_edges(block, &buffers.live_in, &mut sweep, solution);
            self.sweep_block(block, buffers.edit_ends[block.index()] as usize, &mut sweep, solution);
            buffers.live_in[block.index()] = Some(sweep.live);
        }
        let is_needed = |edit: &Edit| match *edit {
            REMOVED => false,
            Edit::Move { to, .. } | Edit::Remat { to, .. } => {
                number_of(to).is_none_or(|number| buffers.is_read[number])
            }
            _ => true,
        };
        solution.edits.retain(|(_, edit)| is_needed(edit));
        solution.edge_edits.retain(|(_, edit)| is_needed(edit));

        self.state.prune = buffers;
    }

    /// Sweeps the edges out of `block`.
    fn sweep_edges(&self, block: Block, live_in: &[Option<Masks>], sweep: &mut Sweep, solution: &mut Solution) {
        let mut live_out = Masks::NONE;
        for edge in edges_of(self.data_of(block)) {
            self.start_at_top(self.problem.edges[edge.index()].target, live_in, sweep);
            let placed = self.state.placed[edge.index()];
            if placed.site == Site::Edge && !placed.edits.is_empty() {
                let edits = &mut solution.edge_edits;
                let run = edits.partition_point(|&(on, _)| on < edge)..edits.partition_point(|&(on, _)| on <= edge);
                edits[run].iter_mut().rev().for_each(|(_, edit)| sweep.edit(edit));
            }
            live_out = live_out | sweep.live;
        }
        sweep.live = live_out;
    }

    /// Sets the sweep to what is read after the top of `block`; or if that is not known yet, to all that it expects.
    #[inline]
    fn start_at_top(&self, block: Block, live_in: &[Option<Masks>], sweep: &mut Sweep) {
        sweep.live = live_in[block.index()].unwrap_or_default();
        if live_in[block.index()].is_none() {
            let visit = self.state.visits[block.index()];
            self.state.held[visit.entry.range()].iter().for_each(|held| sweep.live.insert(held.reg));
            self.state.stranded[visit.stranded_at_entry.range()].iter().for_each(|stranded| sweep.read(stranded.at));
        }
    }

    /// The block's edits end at `edit_end`.
    fn sweep_block(&self, block: Block, mut edit_end: usize, sweep: &mut Sweep, solution: &mut Solution) {
        for inst in insts_of(self.data_of(block)).rev() {
            let data = &self.problem.insts[inst.index()];
            let (operands, locations) =
                (&self.problem.operands[data.operands.range()], &mut solution.locations[data.operands.range()]);
            for (operand, location) in operands.iter().zip(locations.iter_mut()) {
                if let (true, Loc::Reg(reg)) = (operand.role.writes(), *location) {
                    if data.kind == InstKind::Const && data.clobbers.is_none() && !sweep.live.contains(reg) {
                        *location = Loc::None;
                    }
                    sweep.live.remove(reg);
                }
            }
            for (operand, &location) in operands.iter().zip(locations.iter()) {
                if !operand.role.writes() {
                    sweep.read(location);
                }
            }
            while let Some((before, edit)) = solution.edits[..edit_end].last_mut()
                && *before == inst
            {
                sweep.edit(edit);
                edit_end -= 1;
            }
        }
    }
}
