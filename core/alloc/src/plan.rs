//! The plan: which value should be in which register. An allocator makes one, and the walk turns it into a solution.
//!
//! A plan can be as wrong as it likes about constraints, clobbers and room for temporaries. That costs moves and
//! reloads, never correctness, because the walk keeps track of what each register really holds.

use alloc::vec::Vec;

use regcert_model::{Problem, Reg, Value};

use crate::bundles::Bundles;
use crate::liveness::Segment;
use crate::occupancy::Occupancy;
use crate::refill;
use crate::registers::{Masks, bit};

/// How closely the walk follows the plan.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Policy {
    /// A value is in a register only where the plan says, or for the one instruction that needs it there.
    #[default]
    Exact,
    /// A value without a register stays in the one that it borrowed, until that is needed or paths meet.
    Cached,
    /// The plan is advice: whichever values are needed soonest have the registers.
    Adaptive,
}

#[derive(Default)]
pub(crate) struct Plan {
    pub policy: Policy,
    pub bundles: Bundles,
    /// By leader: the register for the bundle's whole life.
    pub homes: Vec<Option<Reg>>,
    /// Registers for parts of a value's life, sorted by value and start when the walk begins.
    pub pieces: Vec<(Value, Segment, Reg)>,
    /// By class: where registers are spoken for, so that temporaries can keep out of the way. Unused by `Exact`.
    pub occupancy: [Occupancy; 3],
    /// Every register that the plan uses.
    pub used: Masks,
}

impl Plan {
    /// Starts an exact plan that leaves every value in a slot of its own.
    pub fn reset(&mut self, problem: &Problem) {
        self.policy = Policy::Exact;
        self.bundles.separate(problem);
        refill(&mut self.homes, problem.values.len(), None);
        self.pieces.clear();
        self.used = [0; 3];
    }

    /// Gives `reg`, an allocatable register of its class, to the bundle of `value` for its whole life.
    #[inline]
    pub fn assign(&mut self, value: Value, reg: Reg) {
        self.homes[self.bundles.leader[value.index()].index()] = Some(reg);
        self.used[reg.class() as usize] |= bit(reg);
    }

    /// The piece's register, if one covers `position`.
    pub fn piece_at(&self, value: Value, position: u32) -> Option<Reg> {
        let index = self.pieces.partition_point(|&(owner, segment, _)| (owner, segment.end) <= (value, position));
        let &(owner, segment, reg) = self.pieces.get(index)?;
        (owner == value && segment.start <= position).then_some(reg)
    }
}
