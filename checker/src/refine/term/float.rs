//! Floats of 32, 64 and 80 bits, which the processor computes in. The checker knows no more of their arithmetic than
//! that it is a function, under the default rounding.

use super::{Function, Shift, Term, Terms};

/// The ways in which two floats can stand, as the bits of a set.
pub(in crate::refine) mod relation {
    pub const EQUAL: u8 = 1;
    pub const GREATER: u8 = 2;
    pub const LESS: u8 = 4;
    pub const UNORDERED: u8 = 8;
    pub const ANY: u8 = 15;
}
use relation::{ANY, EQUAL, GREATER, LESS, UNORDERED};

impl Terms {
    pub fn float(&self, function: Function, a: Term, b: Term) -> Term {
        self.apply(function, a, b, self.width(a))
    }

    pub fn convert(&self, function: Function, term: Term, width: u32) -> Term {
        let low = self.slice(term, 0, self.width(term).min(32));
        // An integer converts alike from any width that holds it.
        let fits = function == Function::SignedToFloat && low != term && self.sign_extend(low, 64) == term;
        let term = if fits { self.law("convert-narrow", low) } else { term };
        self.apply(function, term, term, width)
    }

    /// Whether `a` stands to `b` in one of the `relations`.
    pub fn floats_relate(&self, relations: u8, a: Term, b: Term) -> Term {
        if relations & UNORDERED != 0 {
            return self.not(self.floats_relate(ANY ^ relations, a, b));
        }
        let (at_most, at_least) = (self.apply(Function::AtMost, a, b, 1), self.apply(Function::AtMost, b, a, 1));
        let related = match (relations & EQUAL != 0, relations & GREATER != 0, relations & LESS != 0) {
            (false, false, false) => self.bit(false),
            (true, false, false) => self.and(at_most, at_least),
            (false, true, false) => self.and(at_least, self.not(at_most)),
            (true, true, false) => at_least,
            (false, false, true) => self.and(at_most, self.not(at_least)),
            (true, false, true) => at_most,
            (false, true, true) => self.xor(at_most, at_least),
            (true, true, true) => self.or(at_most, at_least),
        };
        self.law("float-relation", related)
    }

    /// `term` with `sign` as its sign bit.
    pub fn with_sign(&self, term: Term, sign: Term) -> Term {
        self.replace(term, self.width(term) - 1, sign)
    }

    /// The float `2^exponent` of 16, 32, 64, 80 or 128 bits; or the nearest that is normal, or infinity.
    pub fn power_of_two(&self, width: u32, exponent: i64) -> Term {
        let significand = significand_bits(width);
        let all_ones = (1 << (width - 1 - significand)) - 1;
        let biased = exponent.saturating_add(all_ones / 2).clamp(1, all_ones) as u64;
        // The x87's format spells out the one before the point.
        let leading = if width == 80 { 1 << 63 } else { 0 };
        self.join([self.number(leading, significand), self.number(biased, width - significand)])
    }

    /// A float of 32 or 64 bits as an unsigned number. From the top bit up the signed conversion gives just that bit,
    /// and that of the float less its worth gives the others.
    pub fn float_to_unsigned(&self, float: Term, width: u32) -> Term {
        let lowered =
            self.float(Function::FloatDifference, float, self.power_of_two(self.width(float), i64::from(width) - 1));
        let [small, large] = [float, lowered].map(|float| self.convert(Function::FloatToSigned, float, width));
        self.law("float-to-unsigned", self.or(self.and(self.fill(self.top(small), width), large), small))
    }

    /// The other way. From 2^63 up, it converts half the number and doubles that. The bit that halving drops is kept
    /// for the rounding.
    pub fn unsigned_to_float(&self, number: Term, width: u32) -> Term {
        let halved = self.or(self.shift_by(Shift::Right, number, 1), self.and(number, self.number(1, 64)));
        let converted = self.convert(Function::SignedToFloat, self.choose(self.top(number), halved, number), width);
        let again = self.and(self.fill(self.top(number), width), converted);
        self.law("unsigned-to-float", self.float(Function::FloatSum, converted, again))
    }

    /// An unsigned 32-bit number as a float of 32 or 64 bits, by signed conversions that are exact.
    pub fn unsigned_lane_to_float(&self, number: Term, width: u32) -> Term {
        let converted = |term| self.convert(Function::SignedToFloat, self.zero_extend(term, 32), width);
        let (first, second) = if width == 64 {
            (converted(self.xor(number, self.signed_limit(number, true))), self.power_of_two(64, 31))
        } else {
            let high =
                self.float(Function::FloatProduct, converted(self.slice(number, 16, 16)), self.power_of_two(32, 16));
            (high, converted(self.slice(number, 0, 16)))
        };
        self.law("unsigned-lane-to-float", self.float(Function::FloatSum, first, second))
    }
}

/// The bits below the exponent, in the format of this width.
pub(in crate::refine) fn significand_bits(width: u32) -> u32 {
    match width {
        16 => 10,
        32 => 23,
        64 => 52,
        80 => 64,
        _ => 112,
    }
}
