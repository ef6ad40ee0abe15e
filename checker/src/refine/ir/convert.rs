//! Conversions of one scalar, or one lane. A float that does not fit its integer is poison, and gives what the
//! processor's conversion gives.

use regcert_model::source::{CastOp, Flags, Type};

use super::float::mode;
use super::{Meanings, Typed, fills_register};
use crate::certify::fault::{Checked, reject};
use crate::refine::assumption::Assumption;
use crate::refine::term::relation::{EQUAL, GREATER, LESS, UNORDERED};
use crate::refine::term::{Function, Shift, Term};

/// How many bits of a number wider than 128 are converted. That is more than any format holds, and leaves a sign.
const KEPT_BITS: i64 = 126;

fn is_sse(ty: Type) -> bool {
    matches!(ty, Type::Float | Type::Double)
}

impl Meanings<'_> {
    #[inline]
    pub(super) fn cast(&self, op: CastOp, flags: Flags, value: Typed, to: Type) -> Checked<Term> {
        use CastOp::*;
        let t = self.t;
        Ok(match op {
            Trunc | ZExt | PtrToInt | IntToPtr => t.zero_extend(value.term, to.bits()),
            SExt => t.sign_extend(value.term, to.bits()),
            FpExt | FpTrunc => self.change_format(value, to).term,
            SiToFp => self.integer_to_float(true, value.term, to),
            UiToFp => {
                let is_positive = flags.contains(Flags::NNEG) && value.ty == Type::I64 && is_sse(to);
                self.integer_to_float(self.short_way(is_positive.then_some(())).is_some(), value.term, to)
            }
            FpToSi | FpToUi => self.float_to_integer(op == FpToSi, value, to.bits()),
            _ => reject!("source", "the checker does not know `{}`", op.name()),
        })
    }

    pub(super) fn change_format(&self, value: Typed, to: Type) -> Typed {
        let is_soft = |ty| matches!(ty, Type::Half | Type::Fp128);
        let term = match value.ty {
            Type::Half if to != Type::Float => self.change_format(self.change_format(value, Type::Float), to).term,
            from if is_soft(from) || is_soft(to) => {
                let verb = if from.bits() < to.bits() { "extend" } else { "trunc" };
                self.routine(&format!("__{verb}{}{}2", mode(from), mode(to)), &[value], to)
            }
            _ => self.t.convert(Function::FloatToFloat, value.term, to.bits()),
        };
        Typed { term, ty: to }
    }

    fn integer_to_float(&self, signed: bool, value: Term, to: Type) -> Term {
        let (t, width) = (self.t, self.t.width(value));
        let routine = |size| {
            let name = format!("__float{}{size}{}", if signed { "" } else { "un" }, mode(to));
            self.routine(&name, &[self.integer(value)], to)
        };
        match width {
            _ if to == Type::Half => {
                self.change_format(
                    Typed { term: self.integer_to_float(signed, value, Type::Float), ty: Type::Float },
                    to,
                )
                .term
            }
            ..64 | 65..128 => self.integer_to_float(true, t.extend(value, width.next_multiple_of(64), signed), to),
            64 if to == Type::Fp128 => routine("di"),
            64 if signed => t.convert(Function::SignedToFloat, value, to.bits()),
            64 if is_sse(to) => t.unsigned_to_float(value, to.bits()),
            64 => {
                // The format holds any 64-bit number exactly, so nothing is rounded.
                let converted = t.convert(Function::SignedToFloat, value, 80);
                t.choose(t.top(value), t.float(Function::FloatSum, converted, t.power_of_two(80, 64)), converted)
            }
            128 => routine("ti"),
            _ => self.huge_integer_to_float(signed, value, to),
        }
    }

    /// Converts the top bits, with a last bit that says whether any was dropped, and scales the result.
    fn huge_integer_to_float(&self, signed: bool, value: Term, to: Type) -> Term {
        let (t, width) = (self.t, self.t.width(value).next_multiple_of(64));
        let value = t.extend(value, width, signed);
        self.assume(Assumption::WideIntegers);
        let is_negative = if signed { t.top(value) } else { t.bit(false) };
        let magnitude = t.negate_if(is_negative, value);
        let zeros = t.slice(t.count_zeros(magnitude, true), 0, 32);
        let dropped = t.saturating_sum(t.like(zeros, i64::from(width) - KEPT_BITS), zeros, true, false);
        let count = t.zero_extend(dropped, width);
        let top = self.shift(Shift::Right, magnitude, count);
        let is_inexact = t.not(t.equal(self.shift(Shift::Left, top, count), magnitude));
        let kept = t.negate_if(is_negative, t.or(t.slice(top, 0, 128), t.zero_extend(is_inexact, 128)));
        self.scaled(Typed { term: self.integer_to_float(true, kept, to), ty: to }, dropped)
    }

    fn float_to_integer(&self, signed: bool, value: Typed, width: u32) -> Term {
        let (t, from) = (self.t, value.ty);
        let routine = |size| {
            let name = format!("__fix{}{}{size}", if signed { "" } else { "uns" }, mode(from));
            self.routine(&name, &[value], Type::Int(width as u16))
        };
        let whole = match width {
            _ if from == Type::Half => self.float_to_integer(signed, self.change_format(value, Type::Float), width),
            ..=32 if is_sse(from) && (width == 1 || fills_register(width)) && (signed || width < 32) => {
                t.convert(Function::FloatToSigned, value.term, 32)
            }
            ..64 | 65..128 => self.float_to_integer(true, value, width.next_multiple_of(64)),
            64 if from == Type::Fp128 => routine("di"),
            64 if signed => t.convert(Function::FloatToSigned, value.term, 64),
            64 if is_sse(from) => t.float_to_unsigned(value.term, 64),
            64 => {
                let limit = t.power_of_two(80, 63);
                let is_large = t.floats_relate(GREATER | EQUAL, value.term, limit);
                let small = t.choose(is_large, t.float(Function::FloatDifference, value.term, limit), value.term);
                t.or(t.convert(Function::FloatToSigned, small, 64), t.join([t.number(0, 63), is_large]))
            }
            128 => routine("ti"),
            _ => {
                // Scales the value down into a few bits, which loses nothing, and shifts the integer back up.
                self.assume(Assumption::WideIntegers);
                let excess = t.offset(self.fraction_and_exponent(value).1, -KEPT_BITS);
                let excess = t.extreme(excess, t.like(excess, 0), false, true);
                let top = self.float_to_integer(true, value.with(self.scaled(value, t.negate(excess))), 128);
                self.shift(Shift::Left, t.sign_extend(top, width), t.zero_extend(excess, width))
            }
        };
        t.slice(whole, 0, width)
    }

    pub(super) fn saturating_conversion(&self, signed: bool, value: Typed, width: u32) -> Term {
        let (t, converted) = (self.t, self.float_to_integer(signed, value, width));
        let (upper, zero) =
            (t.power_of_two(value.ty.bits(), i64::from(width) - i64::from(signed)), t.like(converted, 0));
        let (lower, least, most) = match signed {
            true => (t.with_sign(upper, t.bit(true)), t.signed_limit(zero, true), t.signed_limit(zero, false)),
            false => (t.like(upper, 0), zero, t.like(zero, -1)),
        };
        let limits = [(LESS | EQUAL, lower, least), (GREATER | EQUAL, upper, most), (UNORDERED, value.term, zero)];
        limits.into_iter().fold(converted, |result, (relations, bound, limit)| {
            t.choose(self.compare_floats(relations, value, bound), limit, result)
        })
    }
}
