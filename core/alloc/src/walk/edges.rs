//! Makes the state at the end of each edge's source into the state that its target chose, with one parallel move.

use regcert_model::{Block, Edge, Edit, Inst, Loc, Span, Value};

use super::file::Held;
use super::{Pending, Walk};
use crate::Error;
use crate::liveness::Segment;
use crate::moves::Source;
use crate::registers::{Masks, bit};
use crate::slots::number_of;

/// Where an edge's edits run.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Site {
    /// Before the last instruction of the source.
    #[default]
    Source,
    /// Before the first instruction of the target.
    Target,
    /// On the edge itself, which costs a jump.
    Edge,
}

/// An edge's run of the walker's edits.
#[derive(Clone, Copy, Default)]
pub(super) struct Placed {
    pub site: Site,
    pub edits: Span,
}

impl Walk<'_> {
    /// Whether edits for `edge` can stand before the last instruction of its source.
    #[inline]
    pub(super) fn fits_in_source(&self, edge: Edge) -> bool {
        let source = &self.problem.blocks[self.analysis.flow.source[edge.index()].index()];
        let last = &self.problem.insts[source.insts.range().end - 1];
        source.edges.len() == 1 && last.operands.is_empty() && last.clobbers.is_none()
    }

    pub(super) fn resolve_edges(&mut self) -> Result<(), Error> {
        crate::refill(&mut self.state.placed, self.problem.edges.len(), Placed::default());
        for block in (1..self.problem.blocks.len()).map(Block::new) {
            if self.state.visits[block.index()].inherits {
                continue;
            }
            self.block = block;
            self.stamp(block);
            for &edge in self.analysis.flow.incoming(block) {
                if self.transfer_slots.is_none() || !self.is_hard(edge) {
                    self.resolve(edge)?;
                } else if !self.deliveries(edge).eq(self.stranded_at_entry().iter().copied()) {
                    return Err(Error::Unsplittable(edge));
                }
            }
        }
        Ok(())
    }

    fn stranded_at_entry(&self) -> &[(Value, Loc)] {
        &self.state.stranded[self.state.visits[self.block.index()].stranded_at_entry.range()]
    }

    fn resolve(&mut self, edge: Edge) -> Result<(), Error> {
        let (source, target) = (self.analysis.flow.source[edge.index()], self.block);
        let (from, to) = (self.state.visits[source.index()], self.state.visits[target.index()]);
        let args = self.problem.args_of(&self.problem.edges[edge.index()]);
        let is_plain = args.is_empty() && from.stranded_at_exit.is_empty() && to.stranded_at_entry.is_empty();
        if is_plain && self.state.held[from.exit.range()] == self.state.held[to.entry.range()] {
            return Ok(());
        }
        self.state.file.restore(&self.state.held[from.exit.range()]);
        // A store on a critical edge brings a jump with it.
        let is_critical = !self.fits_in_source(edge) && self.analysis.flow.incoming(target).len() > 1;
        self.freq = self.analysis.flow.edge_freq[edge.index()] * if is_critical { 2.0 } else { 1.0 };
        self.inst = Inst(self.problem.blocks[source.index()].insts.end - 1);
        let first_edit = self.state.edits.len();
        let crossing = Crossing { stranded: from.stranded_at_exit, entry: to.entry, pinned: to.stranded_at_entry };
        let mut kept: Masks = [0; 3];
        for index in to.entry.range() {
            let held = self.state.held[index];
            if self.passes_through(held.value) {
                self.carry_to(Loc::Reg(held.reg), held.value, crossing, &mut kept);
            }
        }
        for index in from.exit.range() {
            let Held { value, dirty, .. } = self.state.held[index];
            if dirty && self.passes_through(value) && self.needs_slot(value, crossing) {
                self.store(value);
            }
        }
        for index in from.stranded_at_exit.range() {
            let value = self.state.stranded[index].0;
            if self.passes_through(value) && self.needs_slot(value, crossing) {
                self.carry_to(self.home(value), value, crossing, &mut kept);
            }
        }
        self.pass_arguments(args, crossing, &mut kept);
        self.fill_pinned(edge, crossing, &mut kept)?;
        self.emit_parallel(self.inst, kept)?;
        self.place(edge, Span::new(first_edit, self.state.edits.len()));
        Ok(())
    }

    /// Whether the target expects `value` in its slot.
    #[inline]
    fn needs_slot(&self, value: Value, crossing: Crossing) -> bool {
        self.state.held[crossing.entry.range()].iter().all(|held| held.value != value || !held.dirty)
            && self.state.stranded[crossing.pinned.range()].iter().all(|&(pinned, _)| pinned != value)
    }

    #[inline]
    fn stranded_in(&self, value: Value, crossing: Crossing) -> Option<Loc> {
        let stranded = &self.state.stranded[crossing.stranded.range()];
        stranded.iter().find(|&&(stranded, _)| stranded == value).map(|&(_, location)| location)
    }

    #[inline]
    fn carry_to(&mut self, to: Loc, value: Value, crossing: Crossing, kept: &mut Masks) {
        let tenant = self.state.file.peek(value);
        let from = match to {
            Loc::Reg(reg) if reg.class() == tenant.class && tenant.regs & bit(reg) != 0 => Source::Place(to),
            _ => self.stranded_in(value, crossing).map_or_else(|| self.source(value), Source::Place),
        };
        match to {
            Loc::Reg(reg) if from == Source::Place(to) => kept[reg.class() as usize] |= bit(reg),
            _ => self.state.moves.add(to, from, tenant.ty),
        }
        // A slot written here must not share its bytes with one that is read here.
        if let Some(number) = number_of(to) {
            self.state.slots.extend(number, Segment { start: 2 * self.inst.0, end: 2 * self.inst.0 + 2 });
        }
    }

    fn pass_arguments(&mut self, args: &[Value], crossing: Crossing, kept: &mut Masks) {
        if !crossing.pinned.is_empty() {
            return;
        }
        for (&param, &arg) in self.problem.params_of(self.block).iter().zip(args) {
            if !self.state.file.is_stamped(param) {
                continue;
            }
            let held = self.state.held[crossing.entry.range()].iter().find(|held| held.value == param).copied();
            if let Some(held) = held {
                self.carry_to(Loc::Reg(held.reg), arg, crossing, kept);
            }
            if held.is_some_and(|held| held.dirty) {
                continue;
            }
            let is_elsewhere = self.state.file.peek(arg).constant || self.stranded_in(arg, crossing).is_some();
            if is_elsewhere || !self.share_slot(arg, param) {
                self.carry_to(self.home(param), arg, crossing, kept);
            } else {
                self.store(arg);
            }
        }
    }

    /// On an ordinary edge into a sealed block: puts values where the hard edges leave them.
    fn fill_pinned(&mut self, edge: Edge, crossing: Crossing, kept: &mut Masks) -> Result<(), Error> {
        let first_param =
            self.analysis.liveness.live_ins.len() + self.problem.blocks[self.block.index()].params.range().start;
        let args = self.problem.args_of(&self.problem.edges[edge.index()]);
        let mut filled = alloc::collections::BTreeMap::new();
        for index in crossing.pinned.range() {
            let (value, location) = self.state.stranded[index];
            let position = (self.state.file.peek(value).entry_index as usize).checked_sub(first_param);
            let value = position.map_or(value, |position| args[position]);
            match filled.insert(location, value) {
                None => self.carry_to(location, value, crossing, kept),
                Some(other) if other == value => {}
                Some(_) => return Err(Error::Unsplittable(edge)),
            }
        }
        Ok(())
    }

    fn place(&mut self, edge: Edge, edits: Span) {
        let has_params = !self.problem.params_of(self.block).is_empty();
        // Past the edge, computing an argument again would not give the parameter.
        let may_remat_argument = |pending: &Pending| has_params && matches!(pending.edit, Edit::Remat { .. });
        let site = if self.fits_in_source(edge) {
            Site::Source
        } else if self.analysis.flow.incoming(self.block).len() == 1
            && !self.state.edits[edits.range()].iter().any(may_remat_argument)
        {
            Site::Target
        } else {
            Site::Edge
        };
        self.state.placed[edge.index()] = Placed { site, edits };
    }
}

/// The runs of the walker's arrays that describe the two ends of an edge.
#[derive(Clone, Copy)]
struct Crossing {
    stranded: Span,
    entry: Span,
    pinned: Span,
}
