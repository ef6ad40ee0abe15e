//! The record of one peephole rewrite.
//!
//! A function's records come in *sweeps*. A sweep takes the blocks in ascending order, and walks each from its end to
//! its start; a record that lies behind the walk starts the next sweep. The walk never looks at what precedes the
//! matched instructions, so [`Rewrite::at`] needs no correction for the earlier rewrites of a sweep. A replacement is
//! walked over again, and may be part of the next match.

use alloc::borrow::Cow;

/// One application of a rule to a [`Listing`](super::Listing).
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Rewrite {
    /// The rule's name.
    pub rule: Cow<'static, str>,
    /// The block.
    pub block: u32,
    /// How many instructions of the block, as all earlier rewrites left it, precede the first one matched.
    pub at: u32,
}

impl Rewrite {
    /// The rule called `rule`, applied to the instructions of `block` from position `at` on.
    pub fn new(rule: impl Into<Cow<'static, str>>, block: u32, at: u32) -> Self {
        Self { rule: rule.into(), block, at }
    }
}
