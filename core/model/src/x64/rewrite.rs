//! The record of one peephole rewrite.

use alloc::borrow::Cow;

/// One application of a rule to a [`Listing`](super::Listing).
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Rewrite {
    /// The rule's name.
    pub rule: Cow<'static, str>,
    /// The block.
    pub block: u32,
    /// Where in the block.
    pub at: u32,
}
