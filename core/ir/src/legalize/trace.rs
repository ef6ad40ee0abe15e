//! Where each value of a function went, for the witness of a certificate. Nothing here is trusted.

use rustc_hash::FxHashMap;

use super::parts::{Holding, holding};
use crate::{Function, Type, Value};

/// A value of the legalized function that holds bits `offset..offset + bits` of an old one, from its own bit 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Piece {
    /// The new value.
    pub value: Value,
    /// Lanes count end to end, with one bit for an `i1`.
    pub offset: u32,
    /// How many bits it holds. Above them it has junk.
    pub bits: u32,
    /// 1; or, in a mask, the width of the lanes, each of which repeats one bit.
    pub stride: u32,
}

impl Piece {
    /// One that is no mask.
    pub fn new(value: Value, offset: u32, bits: u32) -> Self {
        Self { value, offset, bits, stride: 1 }
    }
}

/// What legalization did to the values of one function. Blocks keep their numbers, if all were reachable.
#[derive(Debug)]
#[non_exhaustive]
pub struct Trace {
    /// The values from here on were made by legalization, and so were the parameters if the signature changed.
    pub first_new: Value,
    /// Whether there was anything to do.
    pub is_changed: bool,
    /// How many new parameters stand before the old values.
    pub(super) shift: u32,
    pub(super) replaced: FxHashMap<Value, Value>,
    pub(super) parts: FxHashMap<Value, Vec<Value>>,
    pub(super) known_lanes: FxHashMap<Value, Vec<Value>>,
    pub(super) totals: FxHashMap<Value, Option<Value>>,
}

impl Trace {
    /// That of a function which has not changed.
    pub(super) fn unchanged(function: &Function) -> Self {
        let (replaced, parts, known_lanes, totals) = Default::default();
        Self {
            first_new: Value::new(function.values.len()),
            is_changed: false,
            shift: 0,
            replaced,
            parts,
            known_lanes,
            totals,
        }
    }

    /// The number that `old` has now, whether or not it is still in use.
    #[inline]
    pub fn renumbered(&self, old: Value) -> Value {
        Value(old.0 + self.shift)
    }

    /// The register whose lanes add up to the same as those of `old`, if nothing holds those.
    pub fn total(&self, old: Value) -> Option<Value> {
        if self.totals.is_empty() { None } else { *self.totals.get(&self.renumbered(old))? }
    }

    /// How many bits `old` has.
    #[inline]
    pub fn width(&self, legalized: &Function, old: Value) -> u32 {
        legalized.ty(self.renumbered(old)).bits()
    }

    /// Appends the values of the `legalized` function that hold `old`, leaving out constants. A vector that was packed
    /// from scalars is held twice: in its registers, and in those scalars.
    #[inline]
    pub fn pieces(&self, legalized: &Function, old: Value, pieces: &mut Vec<Piece>) {
        let old = self.renumbered(old);
        let value = self.replaced.get(&old).copied().unwrap_or(old);
        self.collect(legalized, Piece::new(value, 0, legalized.ty(old).bits()), pieces);
    }

    fn collect(&self, function: &Function, whole: Piece, pieces: &mut Vec<Piece>) {
        let ty = function.ty(whole.value);
        match (self.parts.get(&whole.value), holding(ty)) {
            (None, _) => pieces.extend(function.constant(whole.value).is_none().then_some(whole)),
            (Some(parts), Holding::Mask(_)) => {
                let stride = function.ty(parts[0]).scalar().bits();
                self.collect(function, Piece { value: parts[0], stride, ..whole }, pieces);
            }
            (Some(parts), _) => self.collect_all(function, whole, parts, pieces),
        }
        // The lanes of a mask repeat those of the vector of `i1`, which has its own.
        if let (Some(lanes), Type::Vector(..), 1) = (self.known_lanes.get(&whole.value), ty, whole.stride) {
            self.collect_all(function, whole, lanes, pieces);
        }
    }

    /// `parts` lie end to end in `whole`.
    fn collect_all(&self, function: &Function, whole: Piece, parts: &[Value], pieces: &mut Vec<Piece>) {
        let step = function.ty(parts[0]).bits() / whole.stride;
        for (&value, within) in parts.iter().zip((0..whole.bits).step_by(step as usize)) {
            let part = Piece { value, offset: whole.offset + within, bits: step.min(whole.bits - within), ..whole };
            self.collect(function, part, pieces);
        }
    }
}
