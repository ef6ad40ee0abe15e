//! The last pass: removes the moves, reloads, constants and stores that nothing reads.
//!
//! The walk looks ahead only by estimate, so it may save or load a value that is evicted before its next read. One
//! backward sweep across the blocks finds which registers are really read. At a back edge it takes the header's word
//! for what is needed. A store goes if no read of its slot is left.
//!
//! The same knowledge lets the edits of a hot critical edge run before the branch, where the other edges do not mind.

use alloc::vec::Vec;

use regcert_model::{Block, Edge, Edit, Inst, InstKind, Loc, Reg, Solution};

use super::Walk;
use super::edges::{Placed, Site};
use crate::refill;
use crate::registers::{Masks, bit};
use crate::slots::number_of;

/// What the jump costs that edits on a critical edge need, in edits.
const JUMP: f32 = 1.0;

/// Stands in for an edit that is to be removed.
const REMOVED: Edit = Edit::Move { to: Loc::None, from: Loc::None, ty: None };

#[derive(Default)]
pub(super) struct Buffers {
    /// By block: the registers that are read after its top, once it is swept.
    live_in: Vec<Option<Masks>>,
    /// By block: where its edits end.
    edit_ends: Vec<u32>,
    /// By slot.
    is_read: Vec<bool>,
    /// The edges whose edits can run before their source's last instruction.
    hoisted: Vec<Edge>,
}

struct Sweep<'a> {
    live: Masks,
    is_read: &'a mut [bool],
}

impl Sweep<'_> {
    #[inline]
    fn read(&mut self, location: Loc) {
        match location {
            Loc::Reg(reg) => self.live[reg.class() as usize] |= bit(reg),
            _ => number_of(location).into_iter().for_each(|number| self.is_read[number] = true),
        }
    }

    /// Returns whether what is written is read.
    #[inline]
    fn write(&mut self, reg: Reg) -> bool {
        let live = &mut self.live[reg.class() as usize];
        core::mem::replace(live, *live & !bit(reg)) & bit(reg) != 0
    }

    #[inline]
    fn edit(&mut self, edit: &mut Edit) {
        match *edit {
            Edit::Move { to: Loc::Reg(reg), .. } | Edit::Remat { to: Loc::Reg(reg), .. } if !self.write(reg) => {
                *edit = REMOVED
            }
            Edit::Move { from, .. } => self.read(from),
            Edit::Swap(first, second) => match (self.write(first), self.write(second)) {
                (false, false) => *edit = REMOVED,
                _ => [first, second].into_iter().for_each(|reg| self.read(Loc::Reg(reg))),
            },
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
        buffers.edit_ends.extend(self.problem.blocks.iter().map(|block| {
            end += solution.edits[end..].iter().take_while(|(inst, _)| inst.0 < block.insts.end).count();
            end as u32
        }));
        for &block in self.analysis.flow.order.iter().rev() {
            let mut sweep = Sweep { live: [0; 3], is_read: &mut buffers.is_read };
            buffers.hoisted.extend(self.sweep_edges(block, &buffers.live_in, &mut sweep, solution));
            self.sweep_block(block, buffers.edit_ends[block.index()] as usize, &mut sweep, solution);
            buffers.live_in[block.index()] = Some(sweep.live);
        }
        let is_needed = |edit: &Edit| match *edit {
            Edit::Move { to, .. } | Edit::Remat { to, .. } => {
                to != Loc::None && number_of(to).is_none_or(|number| buffers.is_read[number])
            }
            _ => true,
        };
        solution.edits.retain(|(_, edit)| is_needed(edit));
        solution.edge_edits.retain(|(_, edit)| is_needed(edit));
        self.hoist(&mut buffers.hoisted, solution);
        self.state.prune = buffers;
    }

    fn hoist(&self, edges: &mut Vec<Edge>, solution: &mut Solution) {
        if edges.is_empty() {
            return;
        }
        edges.sort_unstable();
        let hoisted = solution.edge_edits.extract_if(.., |(edge, _)| edges.binary_search(edge).is_ok());
        let last =
            |edge: Edge| Inst(self.problem.blocks[self.analysis.flow.source[edge.index()].index()].insts.end - 1);
        solution.edits.extend(hoisted.map(|(edge, edit)| (last(edge), edit)));
        solution.edits.sort_by_key(|&(inst, _)| inst);
        edges.clear();
    }

    /// Whether `edits`, the run of `edge`, had better run on all edges of the block. The others read `needed`.
    fn is_better_hoisted(&self, edge: Edge, edits: &[(Edge, Edit)], mut needed: Masks, locations: &[Loc]) -> bool {
        let (flow, source) = (&self.analysis.flow, self.analysis.flow.source[edge.index()].index());
        let last = self.problem.insts[self.problem.blocks[source].insts.range().end - 1];
        for (operand, &location) in
            self.problem.operands[last.operands.range()].iter().zip(&locations[last.operands.range()])
        {
            match location {
                _ if operand.role.writes() => return false,
                Loc::Reg(reg) => needed[reg.class() as usize] |= bit(reg),
                _ => {}
            }
        }
        let is_spare = |reg: Reg| {
            needed[reg.class() as usize] & bit(reg) == 0 && !(self.state.frameless[source] && self.is_callee_saved(reg))
        };
        let is_harmless = |edit: Edit| match edit {
            Edit::Move { to: Loc::Reg(reg), .. } | Edit::Remat { to: Loc::Reg(reg), .. } => is_spare(reg),
            Edit::Swap(first, second) => is_spare(first) && is_spare(second),
            _ => false,
        };
        let mut edits = edits.iter().map(|&(_, edit)| edit).filter(|&edit| edit != REMOVED);
        let taken = flow.edge_freq[edge.index()];
        let wasted = edits.clone().count() as f32 * (flow.freq[source] - taken);
        last.clobbers.is_none() && wasted <= JUMP * taken && edits.all(is_harmless)
    }

    /// Sweeps the edges out of `block`, and returns the one to hoist, if any.
    fn sweep_edges(
        &self,
        block: Block,
        live_in: &[Option<Masks>],
        sweep: &mut Sweep,
        solution: &mut Solution,
    ) -> Option<Edge> {
        let edges = self.problem.blocks[block.index()].edges.range().map(Edge::new);
        let has_edits = |edge: &Edge| matches!(self.state.placed[edge.index()], Placed { site: Site::Edge, edits } if !edits.is_empty());
        let freq = |edge: &Edge| self.analysis.flow.edge_freq[edge.index()].to_bits();
        let hottest = edges.clone().filter(has_edits).max_by_key(freq);
        let (mut all, mut others, mut hottest_run) = ([0; 3], [0; 3], 0..0);
        for edge in edges {
            let target = self.problem.edges[edge.index()].target.index();
            sweep.live = live_in[target].unwrap_or_default();
            if live_in[target].is_none() {
                let visit = self.state.visits[target];
                self.state.held[visit.entry.range()].iter().for_each(|held| sweep.read(Loc::Reg(held.reg)));
                self.state.stranded[visit.stranded_at_entry.range()].iter().for_each(|&(_, at)| sweep.read(at));
            }
            if has_edits(&edge) {
                let edits = &mut solution.edge_edits;
                let run = edits.partition_point(|&(on, _)| on < edge)..edits.partition_point(|&(on, _)| on <= edge);
                edits[run.clone()].iter_mut().rev().for_each(|(_, edit)| sweep.edit(edit));
                hottest_run = if hottest == Some(edge) { run } else { hottest_run };
            }
            for class in 0..3 {
                all[class] |= sweep.live[class];
                others[class] |= if hottest == Some(edge) { 0 } else { sweep.live[class] };
            }
        }
        sweep.live = all;
        hottest.filter(|&edge| {
            self.is_better_hoisted(edge, &solution.edge_edits[hottest_run], others, &solution.locations)
        })
    }

    fn sweep_block(&self, block: Block, mut edit_end: usize, sweep: &mut Sweep, solution: &mut Solution) {
        for index in self.problem.blocks[block.index()].insts.range().rev() {
            let inst = &self.problem.insts[index];
            let (operands, locations) =
                (&self.problem.operands[inst.operands.range()], &mut solution.locations[inst.operands.range()]);
            for (operand, location) in operands.iter().zip(locations.iter_mut()) {
                if let (true, Loc::Reg(reg)) = (operand.role.writes(), *location)
                    && !sweep.write(reg)
                    && inst.kind == InstKind::Const
                    && inst.clobbers.is_none()
                {
                    *location = Loc::None;
                }
            }
            for (operand, &location) in operands.iter().zip(locations.iter()) {
                if !operand.role.writes() {
                    sweep.read(location);
                }
            }
            while let Some((before, edit)) = solution.edits[..edit_end].last_mut()
                && *before == Inst::new(index)
            {
                sweep.edit(edit);
                edit_end -= 1;
            }
        }
    }
}
