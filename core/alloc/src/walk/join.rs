//! The state at the top of a block.
//!
//! A block with one way in simply goes on from its predecessor. Any other chooses a state, by the plan or by a `vote`,
//! and its edges are made to agree with that later. So any choice is right, and a good one leaves the hot edges empty.

use regcert_model::{Block, Reg, Span, Value};

use super::Walk;

use crate::code::ENTRY;
use crate::error::Error;
use crate::options::Feature;
use crate::plan::Policy;

impl Walk<'_> {
    /// Sets up the register file for the current block. It holds the final state of `previous`.
    #[inline]
    pub(super) fn enter(&mut self, previous: Block) -> Result<(), Error> {
        let block = self.block;
        self.mark_live_in(block);
        if block == ENTRY {
            return Ok(());
        }
        let inherited = self.predecessor_to_inherit();
        self.state.visits[block.index()].inherits = inherited.is_some();
        if let Some(source) = inherited {
            self.inherit(source, previous);
            return Ok(());
        }
        self.state.file.clear();
        if self.has_rigid_edge_into(block) {
            return self.enter_after_rigid_edge();
        }
        // In a loop the plan, which has seen every trip, beats a vote, which has seen none.
        if self.adapts(Feature::Splitting) && self.analysis.flow.depth[block.index()] == 0 {
            self.hold_vote()
        } else {
            self.follow_plan()
        }
        let entry = self.state.file.snapshot(&mut self.state.held);
        let visit = &mut self.state.visits[block.index()];
        (visit.entry, visit.stranded_at_entry) = (entry, Span::default());
        Ok(())
    }

    /// The current block's only predecessor, if nothing has to happen between the two.
    #[inline]
    fn predecessor_to_inherit(&self) -> Option<Block> {
        let &[edge] = self.analysis.flow.incoming(self.block) else { return None };
        let source = self.analysis.flow.source(edge);
        // An exact plan may want other registers here, and parameters and stranded values need moves.
        let is_seamless = self.plan.policy != Policy::Exact
            && self.data_of(self.block).params.is_empty()
            && self.state.visits[source.index()].stranded_at_exit.is_empty();
        is_seamless.then_some(source)
    }

    #[inline]
    fn inherit(&mut self, source: Block, previous: Block) {
        let file = &mut self.state.file;
        if source != previous {
            file.restore(&self.state.held[self.state.visits[source.index()].exit.range()]);
        }
        // What only the other successors read is dead on this side.
        file.occupied.for_each(|reg| {
            if !file.is_live_in(file.holder(reg)) {
                file.release(reg);
            }
        });
    }

    /// Marks the values that are live into `block`, and tells each its next read.
    #[inline]
    pub(super) fn mark_live_in(&mut self, block: Block) {
        let (params, liveness) = (self.data_of(block).params.range(), &self.analysis.liveness);
        let file = &mut self.state.file;
        file.unmark_all();
        for (live, index) in liveness.live_in(block).iter().zip(liveness.live_in_range(block)) {
            file.mark_live_in(live.value, live.next, index);
        }
        for index in params.filter(|&index| !liveness.after_params()[index].is_never()) {
            file.mark_live_in(
                self.problem.params[index],
                liveness.after_params()[index],
                liveness.live_ins().len() + index,
            );
        }
    }

    /// Where `value` is in [`Problem::params`](regcert_model::Problem::params), if it is marked as a parameter.
    #[inline]
    pub(super) fn param_index(&self, value: Value) -> Option<usize> {
        debug_assert!(self.state.file.is_live_in(value));
        (self.state.file[value].entry_index as usize).checked_sub(self.analysis.liveness.live_ins().len())
    }

    /// Whether `value` is live into the block last marked, other than as a parameter.
    #[inline]
    pub(super) fn passes_through(&self, value: Value) -> bool {
        self.state.file.is_live_in(value) && self.param_index(value).is_none()
    }

    fn follow_plan(&mut self) {
        let live_in = self.analysis.liveness.live_in(self.block).iter().map(|live| &live.value);
        for &value in live_in.chain(self.problem.params_of(self.block)) {
            if let Some(reg) = self.planned(value)
                && self.state.file.is_free(reg)
                && self.state.file.is_live_in(value)
            {
                // Dirty, so that no edge has to store it.
                self.admit(value, reg, true);
            }
        }
    }

    /// Has the block expect `value` in `reg`; and unless it is `dirty`, in its slot too.
    #[inline]
    pub(super) fn admit(&mut self, value: Value, reg: Reg, dirty: bool) {
        self.state.file.occupy(reg, value);
        // A constant has no slot, and a stack argument is in its own from the start.
        let is_always_clean =
            self.state.file[value].constant || self.analysis.facts[value.index()].arrives_in.is_some();
        self.state.file[value].dirty = dirty && !is_always_clean;
    }
}
