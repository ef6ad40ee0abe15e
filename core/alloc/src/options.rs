//! Which allocator runs, and with which of its features.

use core::{fmt, str::FromStr};

/// An allocator. All solve the same problems.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Allocator {
    /// The best code: `pack`'s plan, then eviction, splitting and rematerialization.
    #[default]
    Greedy,
    /// The fastest: priority bin-packing, in which every placement is final.
    Pack,
    /// For reference: linear scan with holes and splitting.
    Linear,
    /// For reference: optimistic graph colouring with conservative coalescing.
    Color,
    /// For reference: spill first, then colour in dominance order.
    Ssa,
    /// For reference: whole variables into callee-saved registers.
    Promote,
    /// The baseline: everything lives in memory.
    Stack,
}

impl Allocator {
    /// Every allocator.
    pub const ALL: &[Self] =
        &[Self::Greedy, Self::Pack, Self::Linear, Self::Color, Self::Ssa, Self::Promote, Self::Stack];

    /// Its name on the command line.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Greedy => "greedy",
            Self::Pack => "pack",
            Self::Linear => "linear",
            Self::Color => "color",
            Self::Ssa => "ssa",
            Self::Promote => "promote",
            Self::Stack => "stack",
        }
    }

    /// The features that can be turned off in it.
    pub const fn features(self) -> &'static [Feature] {
        match self {
            Self::Greedy => &[
                Feature::Coalescing,
                Feature::Aliasing,
                Feature::Hints,
                Feature::Holes,
                Feature::Weights,
                Feature::Caching,
                Feature::Rematerialization,
                Feature::StoreSinking,
                Feature::Eviction,
                Feature::Splitting,
                Feature::Pruning,
                Feature::Pricing,
                Feature::ShrinkWrapping,
            ],
            Self::Pack => &[
                Feature::Coalescing,
                Feature::Hints,
                Feature::Holes,
                Feature::Weights,
                Feature::Caching,
                Feature::Rematerialization,
                Feature::StoreSinking,
            ],
            _ => &[],
        }
    }
}

impl fmt::Display for Allocator {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(self.name())
    }
}

/// A name that is no allocator's.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub struct UnknownAllocator;

impl fmt::Display for UnknownAllocator {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("no such allocator; the choices are:")?;
        Allocator::ALL.iter().try_for_each(|allocator| write!(formatter, " {allocator}"))
    }
}

impl FromStr for Allocator {
    type Err = UnknownAllocator;

    fn from_str(name: &str) -> Result<Self, UnknownAllocator> {
        Self::ALL.iter().copied().find(|allocator| allocator.name().eq_ignore_ascii_case(name)).ok_or(UnknownAllocator)
    }
}

/// A part of `pack` or `greedy` that can be turned off, to measure what it earns.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Feature {
    /// Values joined by a copy, a tie or a block argument share a register and a slot.
    Coalescing,
    /// The readers of a copy read its source, if neither is defined again.
    Aliasing,
    /// A value prefers the register that an operand fixes it to.
    Hints,
    /// A register is free in the holes of a live range.
    Holes,
    /// Heavily used values choose first.
    Weights,
    /// A reloaded value stays in its register until that is needed.
    Caching,
    /// Constants are computed again instead of being stored.
    Rematerialization,
    /// A value is stored where it leaves its register, if that runs less often than its definition.
    StoreSinking,
    /// A value that is needed soon takes a register from one that is not.
    Eviction,
    /// A value gives up its register around rare calls, and where paths meet outside loops.
    Splitting,
    /// No allocator has this any longer, so to turn it off changes nothing.
    SecondWalk,
    /// Moves, reloads and stores that nothing reads are removed at the end.
    Pruning,
    /// A callee-saved register is used only where it repays its save and restore.
    Pricing,
    /// Callee-saved registers stay untouched on paths that leave early.
    ShrinkWrapping,
}

impl Feature {
    /// Every feature.
    pub const ALL: &[Self] = &[
        Self::Coalescing,
        Self::Aliasing,
        Self::Hints,
        Self::Holes,
        Self::Weights,
        Self::Caching,
        Self::Rematerialization,
        Self::StoreSinking,
        Self::Eviction,
        Self::Splitting,
        Self::SecondWalk,
        Self::Pruning,
        Self::Pricing,
        Self::ShrinkWrapping,
    ];

    /// Its name in reports.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Coalescing => "coalescing",
            Self::Aliasing => "aliasing",
            Self::Hints => "hints",
            Self::Holes => "holes",
            Self::Weights => "weights",
            Self::Caching => "caching",
            Self::Rematerialization => "rematerialization",
            Self::StoreSinking => "store-sinking",
            Self::Eviction => "eviction",
            Self::Splitting => "splitting",
            Self::SecondWalk => "second-walk",
            Self::Pruning => "pruning",
            Self::Pricing => "pricing",
            Self::ShrinkWrapping => "shrink-wrapping",
        }
    }
}

/// How to allocate.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Options {
    pub(crate) allocator: Allocator,
    pub(crate) trace: bool,
    pub(crate) no_swaps: bool,
    pub(crate) weighs_branches: bool,
    /// A bit for each [`Feature`].
    disabled: u32,
    pub(crate) crowd: Option<u32>,
}

impl Options {
    /// The allocator with all its features.
    pub const fn new(allocator: Allocator) -> Self {
        Self { allocator, trace: false, no_swaps: false, weighs_branches: false, disabled: 0, crowd: None }
    }

    /// Turns `feature` off.
    #[must_use]
    pub const fn without(self, feature: Feature) -> Self {
        Self { disabled: self.disabled | 1 << feature as u32, ..self }
    }

    /// For a back end that cannot exchange two registers: no edit will be a swap.
    #[must_use]
    pub const fn without_swaps(self) -> Self {
        Self { no_swaps: true, ..self }
    }

    /// For a client that has no frequencies: they are estimated from the branches, and not from loop depth alone.
    #[doc(hidden)]
    #[must_use]
    pub const fn weighing_branches(self) -> Self {
        Self { weighs_branches: true, ..self }
    }

    /// Records each decision, for [`Context::decisions`](crate::Context::decisions).
    #[must_use]
    pub const fn traced(self) -> Self {
        Self { trace: true, ..self }
    }

    /// Sets how many live values make a block crowded, so that tests reach that case with small functions.
    #[doc(hidden)]
    #[must_use]
    pub const fn with_crowd(self, values: u32) -> Self {
        Self { crowd: Some(values), ..self }
    }

    #[inline]
    pub(crate) const fn has(self, feature: Feature) -> bool {
        self.disabled >> feature as u32 & 1 == 0
    }
}

impl From<Allocator> for Options {
    fn from(allocator: Allocator) -> Self {
        Self::new(allocator)
    }
}
