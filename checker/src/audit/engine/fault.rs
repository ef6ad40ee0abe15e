//! The ways in which a function can break its convention, or escape the analysis.

use super::value::{Residue, Value};
use crate::audit::abi::Location;

/// Every name that a finding's `rule` can have.
pub const RULES: [&str; 13] = [
    "callee-saved",
    "stack-balance",
    "return-address",
    "call-alignment",
    "red-zone",
    "home-space",
    "direction-flag",
    "mmx-state",
    "control-flow",
    "vzeroupper",
    "unwind",
    "control-word",
    "private-convention",
];

/// Stack that belongs to somebody else for a while.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Hazard {
    /// Below `rsp` during a call.
    BelowCall,
    HomeSpace,
}

/// Why code cannot be followed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Reason {
    Undecodable,
    LeavesCode,
    ComputedJump,
    JumpWithFrame,
    UnreachedCode,
    SystemTransfer,
    ExceptionTable,
    Helper,
    TooComplex,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Problem {
    /// On the way out, `location` holds this instead of its entry value.
    Clobbered(Location, Value),
    /// The location's entry value was kept in a hazardous place.
    Exposed(Location, Hazard),
    /// On the way out, `rsp` is this far from where it should be.
    Unbalanced(Option<i32>),
    StackPointerLost,
    ReturnAddress,
    Misaligned(Residue),
    /// An access this far below `rsp`.
    RedZone(i64),
    HomeSpace,
    Direction,
    Mmx,
    Unfollowed(Reason),
    UpperHalves,
    ControlWord(Location),
    /// The unwind data misplaces the caller's frame by this much.
    Unwind(i64),
}

impl Problem {
    pub fn rule(self) -> &'static str {
        match self {
            Self::Clobbered(..) => "callee-saved",
            Self::Unbalanced(_) | Self::StackPointerLost => "stack-balance",
            Self::ReturnAddress => "return-address",
            Self::Misaligned(_) => "call-alignment",
            Self::RedZone(_) | Self::Exposed(_, Hazard::BelowCall) => "red-zone",
            Self::HomeSpace | Self::Exposed(_, Hazard::HomeSpace) => "home-space",
            Self::Direction => "direction-flag",
            Self::Mmx => "mmx-state",
            Self::Unfollowed(_) => "control-flow",
            Self::UpperHalves => "vzeroupper",
            Self::ControlWord(_) => "control-word",
            Self::Unwind(_) => "unwind",
        }
    }

    pub fn register(self) -> Option<Location> {
        match self {
            Self::Clobbered(location, _) | Self::Exposed(location, _) | Self::ControlWord(location) => {
                Some(location.register())
            }
            Self::Unbalanced(_) | Self::StackPointerLost | Self::Misaligned(_) => Some(Location::RSP),
            _ => None,
        }
    }

    pub fn is_warning(self) -> bool {
        matches!(self, Self::UpperHalves | Self::ControlWord(_) | Self::Unwind(_))
    }

    /// Problems with the same key are reported once.
    pub fn key(self) -> (&'static str, Option<Location>) {
        (self.rule(), self.register())
    }
}

/// A problem at an instruction.
#[derive(Clone, Copy, Debug)]
pub struct Fault {
    pub at: u32,
    pub problem: Problem,
    /// Whether the state shows the rule broken, rather than only failing to show it kept.
    pub certain: bool,
}
