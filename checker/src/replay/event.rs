//! The few things that code can do to values and places, and what each asks of the state before it.
//!
//! [`Event::undo`] is the whole meaning of an allocation. Both searches, the sweep and the trace, only apply it.

use regcert_model::Value;

use super::places::Place;

/// The low `bytes` of `place` must be those of the current `value`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Need {
    pub value: Value,
    pub place: Place,
    pub bytes: u8,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Event {
    /// An operand is read.
    Read(Need),
    /// `value` gets a new content, which is in `place` and nowhere else.
    Define { value: Value, place: Place },
    /// `value` gets no content in particular.
    Forget { value: Value },
    /// `value` gets the content of `source`. No place changes.
    Equate { value: Value, source: Value },
    /// `to` gets the low `bytes` of `from`, and junk above them.
    Move { to: Place, from: Place, bytes: u8 },
    /// For each bit *n* of `mask`, place `first + n` keeps its low `keep` bytes and loses the rest.
    Destroy { first: Place, mask: u64, keep: u8 },
    /// A callee is running. Nothing changes, but control may pass from here to where a call returns twice.
    Call { returns_twice: bool },
}

/// What must hold before an event for a need to hold after it.
#[derive(Clone, Copy)]
pub enum Before {
    /// Nothing: the event meets the need.
    Met,
    /// Nothing could: the event defines the value in another place.
    Broken,
    Need(Need),
}

impl Event {
    #[inline(always)]
    pub fn undo(self, need: Need) -> Before {
        let lost = Need { place: Place::NOWHERE, ..need };
        Before::Need(match self {
            Self::Define { value, place } => match (value == need.value, place == need.place) {
                (true, true) => return Before::Met,
                (true, false) => return Before::Broken,
                (false, true) => lost,
                (false, false) => need,
            },
            Self::Forget { value } if value == need.value => return Before::Met,
            Self::Equate { value, source } if value == need.value => Need { value: source, ..need },
            Self::Move { to, from, bytes } if to == need.place => {
                if need.bytes <= bytes {
                    Need { place: from, ..need }
                } else {
                    lost
                }
            }
            Self::Destroy { first, mask, keep } if need.bytes > keep && covers(first, mask, need.place) => lost,
            _ => need,
        })
    }

    /// The value that the event gives a new content.
    pub fn assigns(self) -> Option<Value> {
        match self {
            Self::Define { value, .. } | Self::Forget { value } | Self::Equate { value, .. } => Some(value),
            _ => None,
        }
    }
}

#[inline]
fn covers(first: Place, mask: u64, place: Place) -> bool {
    mask.checked_shr(place.0.wrapping_sub(first.0)).is_some_and(|rest| rest & 1 != 0)
}

/// The places that a [`Event::Destroy`] with this `first` and `mask` touches.
#[inline]
pub fn destroyed(first: Place, mut mask: u64) -> impl Iterator<Item = Place> {
    std::iter::from_fn(move || {
        let place = (mask != 0).then(|| Place(first.0 + mask.trailing_zeros()))?;
        mask &= mask - 1;
        Some(place)
    })
}
