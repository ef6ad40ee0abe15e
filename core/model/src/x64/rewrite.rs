//! The record of one peephole rewrite.
//!
//! A function's records are grouped by block, in ascending order. Those of one block take effect one after another,
//! anywhere in it. What is live at a block's end is always taken from the listing as it was before any rewrite.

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
