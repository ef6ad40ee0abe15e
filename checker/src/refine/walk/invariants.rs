//! What ties the phis and the parameters of a block together, where the one is no copy of the other.
//!
//! The *counters* of a block share an unknown number of trips. The edge into the loop makes that 0, and so tells where
//! each starts; every edge from within must add each one's step. A *total* is a parameter whose lanes add up to the same
//! as those of a phi.

use regcert_model::source::{Block, Inst, Value};
use regcert_model::x64::certificate::{Counted, Counter, Holder};

use super::Walk;
use super::edges::Passed;
use crate::certify::fault::{Checked, ensure, reject};
use crate::refine::term::Term;

impl<'a> Walk<'a> {
    /// Each counter of `block`, after its position among all.
    fn counters(&self, block: Block) -> impl Iterator<Item = (usize, Counter)> + use<'a> {
        let counters = &self.witness.counters;
        let first = counters.partition_point(|counter| counter.block < block);
        (first..).zip(counters[first..].iter().copied()).take_while(move |(_, counter)| counter.block == block)
    }

    fn totals(&self, phi: Value) -> impl Iterator<Item = Holder> + use<'a> {
        let totals = &self.witness.totals[self.witness.totals.partition_point(|total| total.0 < phi)..];
        totals.iter().take_while(move |total| total.0 == phi).map(|total| total.1)
    }

    /// The sum of the lanes of `whole` that `holder` names.
    fn total_in(&self, whole: Term, holder: Holder) -> Checked<Term> {
        let is_inside = holder.offset.saturating_add(holder.bits) <= self.t.width(whole);
        ensure!(is_inside && holder.bits.is_multiple_of(32), "source", "the witness names lanes that the value lacks");
        Ok(self.t.total(self.t.slice(self.t.defined(whole), holder.offset, holder.bits)))
    }

    /// Checks what an edge to `target` passes.
    #[inline]
    pub(super) fn check_invariants(&mut self, target: Block, passed: &mut Passed<'_>) -> Checked {
        let t = self.t;
        for (position, counter) in self.counters(target) {
            let found = match counter.counted {
                Counted::Parameter(parameter) => passed.to(parameter).filter(|&found| t.width(found) == 64),
                Counted::Phi(value, offset) => {
                    let phi = self.phis(target).find(|&phi| self.source.result(phi) == value);
                    let whole = phi.map(|phi| self.incoming(phi)).transpose()?;
                    let whole = whole.filter(|&whole| offset.saturating_add(64) <= t.width(whole));
                    whole.map(|whole| t.slice(t.defined(whole), offset, 64))
                }
            };
            let Some(found) = found else { reject!("source", "the witness counts what the block does not receive") };
            let wanted = *self.kept.counts[position].get_or_insert(found);
            ensure!(t.same(found, wanted), "source", "a counter of the loop takes another step");
        }
        for phi in self.phis(target).take(if self.witness.totals.is_empty() { 0 } else { usize::MAX }) {
            self.check_totals(phi, passed)?;
        }
        Ok(())
    }

    fn check_totals(&mut self, phi: Inst, passed: &mut Passed<'_>) -> Checked {
        for holder in self.totals(self.source.result(phi)) {
            let (t, incoming) = (self.t, self.incoming(phi)?);
            let (found, wanted) = (passed.to(holder.value), self.total_in(incoming, holder)?);
            let is_right = found.is_some_and(|found| t.width(found) == 128 && t.same(t.total(found), wanted));
            ensure!(is_right, "source", "the code passes lanes of another total to v{}", holder.value.0);
        }
        Ok(())
    }

    /// Gives their parameters to the totals of `phi`, whose term is `whole`. An edge has been checked for each.
    pub(super) fn receive_totals(&mut self, phi: Value, whole: Term) -> Checked {
        for holder in self.totals(phi) {
            let (t, others) = (self.t, self.t.unknown(96));
            self.machine
                .define(holder.value, t.join([t.subtract(self.total_in(whole, holder)?, t.total(others)), others]));
        }
        Ok(())
    }

    /// A stride that is known before the block has its parameters is the same on every trip.
    pub(super) fn check_strides(&self) -> Checked {
        let mut strides = self.counters(self.block).filter_map(|(_, counter)| counter.stride);
        ensure!(strides.all(|it| self.machine.value(it).is_some()), "source", "a stride is not fixed before its loop");
        Ok(())
    }

    /// Gives each counter of the current block its value on any one trip, in place of an unknown.
    pub(super) fn receive_counters(&mut self) -> Checked {
        let (t, mut trips) = (self.t, None);
        for (position, counter) in self.counters(self.block) {
            let stride = counter.stride.map_or(Some(t.number(1, 64)), |stride| self.machine.value(stride));
            let (Some(first), Some(stride)) = (self.kept.counts[position], stride.filter(|&it| t.width(it) == 64))
            else {
                reject!("source", "the witness names a counter with no start or no stride")
            };
            let trips = *trips.get_or_insert_with(|| t.unknown(64));
            let current = t.add(first, t.scale(t.multiply(trips, stride), counter.step));
            self.kept.counts[position] = Some(t.add(current, t.scale(stride, counter.step)));
            t.hold(current);
            match counter.counted {
                Counted::Parameter(parameter) => self.machine.define(parameter, current),
                Counted::Phi(phi, offset) => {
                    let whole = &mut self.kept.values[phi.index()];
                    *whole = whole.map(|whole| t.replace(whole, offset, current));
                }
            }
        }
        Ok(())
    }
}
