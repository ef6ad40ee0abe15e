//! The runs of vector instructions that the vectorizer writes where it counts on SSE2 to have one.
//!
//! Each is found from its last instruction, among the values of the source. Those before it are expanded as ever, and
//! are dead unless something else uses them.

use regcert_model::x64::Op as X86;

use super::Legalizer;
use super::bounds::{definition, fits, range_of, uniform_number, uniform_scalar};
use super::parts::QUADWORDS;
use super::resize::lanes_of;
use super::vector::in_registers;
use crate::BinaryOp::{self, *};
use crate::Intrinsic::{Abs, SMax, SMin, UAddSat, UMin, USubSat};
use crate::{CastOp, Flags, FloatPredicate, Function, Inst, IntPredicate, Op, Type, Value};

pub(super) fn operands_of(function: &Function, value: Value, op: Op) -> Option<[Value; 2]> {
    definition(function, value).filter(|found| found.0 == op)?.1.try_into().ok()
}

/// What `vector` is an extension of, if that is in registers too, and whether it is signed.
pub(super) fn extension(function: &Function, vector: Value) -> Option<(Value, bool)> {
    let (Op::Cast(op @ (CastOp::ZExt | CastOp::SExt)), &[narrow]) = definition(function, vector)? else { return None };
    in_registers(function.ty(narrow)).then_some((narrow, op == CastOp::SExt))
}

/// The two sides of `abs(a - b)`.
pub(super) fn distance(function: &Function, vector: Value) -> Option<[Value; 2]> {
    operands_of(function, operands_of(function, vector, Op::Intrinsic(Abs))?[0], Op::Binary(Sub))
}

/// The vector of which `half` is every other lane, and the first of those.
fn alternation(function: &Function, half: Value) -> Option<(Value, i64)> {
    let [whole, _] = operands_of(function, half, Op::Shuffle)?;
    let picks = function.numbers(function.defining(half)?);
    let alternates = picks.iter().zip(0..).all(|(&pick, lane)| pick == 2 * lane + picks[0]);
    (alternates && matches!(picks[0], 0 | 1) && function.ty(whole).lanes() == 2 * picks.len())
        .then_some((whole, picks[0]))
}

impl Legalizer<'_> {
    /// The result of `inst`, if there is a shorter way to it than from its operands.
    #[inline]
    pub fn idiom(&mut self, inst: Inst) -> Option<Value> {
        let function = self.out.function();
        let result = function.results(inst).next().filter(|&result| function.ty(result).is_vector())?;
        let (ty, bits) = (function.ty(result), self.width(result));
        match (function[inst].op, function.operands(inst)) {
            _ if !in_registers(ty) => None,
            (Op::Cast(CastOp::Trunc), &[wide]) if in_registers(function.ty(wide)) => self.truncation(wide, bits),
            (Op::Cast(CastOp::ZExt | CastOp::SExt), _) => self.extended_alternation(result),
            (Op::Cast(CastOp::UiToFp), &[number])
                if function[inst].flags.contains(Flags::NNEG) && self.width(number) == 32 =>
            {
                let number = self.given(number);
                Some(self.cast(CastOp::SiToFp, number, ty))
            }
            (Op::Shuffle, _) if ty.scalar() != Type::Ptr => self.permutation(inst),
            (Op::Binary(Mul), &[left, right]) => self.product(left, right),
            (Op::Binary(Add), &[left, right]) if bits == 32 => self.paired_products([left, right]),
            (Op::Binary(op @ (Shl | LShr | AShr)), &[shifted, counts]) => self.uniform_shift(op, shifted, counts),
            (Op::Intrinsic(Abs), _) => {
                let narrow = [8, 16].into_iter().find_map(|narrow| self.computed_narrow(result, narrow))?;
                Some(self.resize(narrow, bits, false))
            }
            (Op::Select, &[condition, yes, no]) => self.choice(condition, yes, no),
            _ => None,
        }
    }

    /// A vector with lanes of fewer `bits` that `old` is an extension of, if it costs nothing on each trip of a loop.
    pub fn narrow(&mut self, old: Value, bits: u32, signed: bool) -> Option<Value> {
        let function = self.out.function();
        let is_uniform = uniform_number(function, old).is_some() || uniform_scalar(function, old).is_some();
        let (vector, signed) = match extension(function, old) {
            _ if bits >= self.width(old) || !fits(function, old, bits, signed) => return None,
            Some(found) => found,
            None => is_uniform.then_some((old, signed))?,
        };
        let vector = self.given(vector);
        Some(self.resize_lanes(vector, bits, signed))
    }

    pub fn both_narrow(&mut self, [left, right]: [Value; 2], bits: u32, signed: bool) -> Option<[Value; 2]> {
        Some([self.narrow(left, bits, signed)?, self.narrow(right, bits, signed)?])
    }

    /// The low `bits` of each lane of `old`, if that is worked out from numbers that are as narrow. Those of a distance
    /// are all of it.
    fn computed_narrow(&mut self, old: Value, bits: u32) -> Option<Value> {
        let function = self.out.function();
        if let Some(sides) = distance(function, old).filter(|_| bits <= 16) {
            let [a, b] = self.both_narrow(sides, bits, false)?;
            let [above, below] = [[a, b], [b, a]].map(|sides| self.intrinsic(USubSat, &sides));
            return Some(self.binary(Or, above, below));
        }
        let (op, &[inner, constant]) = definition(function, old)? else { return None };
        if op == Op::Intrinsic(USubSat) && bits <= 16 && uniform_scalar(function, constant).is_some() {
            // To take away the most that fits leaves nothing, as any more does.
            let (narrow, taken) = (self.narrow(inner, bits, false)?, self.given(constant));
            let most = self.with_bits(self.ty(taken), 0..bits);
            let taken = self.intrinsic(UMin, &[taken, most]);
            let taken = self.resize(taken, bits, false);
            return Some(self.intrinsic(USubSat, &[narrow, taken]));
        }
        match (op, uniform_number(function, constant)?) {
            (Op::Binary(LShr | AShr), count) if count == i64::from(bits) && self.width(old) == 2 * bits && bits > 8 => {
                let factors = operands_of(function, inner, Op::Binary(Mul))?;
                [false, true].into_iter().find_map(|signed| {
                    let [left, right] = self.both_narrow(factors, bits, signed)?;
                    Some(self.high_product(left, right, signed))
                })
            }
            (Op::Binary(LShr | AShr), 1) => self.average(inner, bits),
            (Op::Intrinsic(UMin | SMin), most) if bits <= 16 && most == (1 << bits) - 1 => {
                let terms = self.both_narrow(operands_of(function, inner, Op::Binary(Add))?, bits, false)?;
                Some(self.intrinsic(UAddSat, &terms))
            }
            _ => None,
        }
    }

    /// Half of `sum`, if that adds two narrow numbers and perhaps 1.
    fn average(&mut self, sum: Value, bits: u32) -> Option<Value> {
        let function = self.out.function();
        let [left, right] = operands_of(function, sum, Op::Binary(Add))?;
        let three = |inner, other| operands_of(function, inner, Op::Binary(Add)).map(|[a, b]| vec![a, b, other]);
        let mut terms = three(left, right).or_else(|| three(right, left)).unwrap_or_else(|| vec![left, right]);
        let rounds_up = terms.len() == 3;
        if rounds_up {
            terms.remove(terms.iter().position(|&term| uniform_number(function, term) == Some(1))?);
        }
        let narrow = |signed| Some((self.both_narrow([terms[0], terms[1]], bits, signed)?, signed));
        let ([a, b], signed) = [false, true].into_iter().find_map(narrow)?;
        if rounds_up && !signed && bits <= 16 {
            return Some(self.packed(if bits == 8 { X86::Pavgb } else { X86::Pavgw }, &[a, b], self.ty(a)));
        }
        // The bits that both have, and half of those that one has.
        let (most, differing) = (self.binary(if rounds_up { Or } else { And }, a, b), self.binary(Xor, a, b));
        let half = self.by(if signed { AShr } else { LShr }, differing, 1);
        Some(self.binary(if rounds_up { Sub } else { Add }, most, half))
    }

    fn truncation(&mut self, wide: Value, bits: u32) -> Option<Value> {
        if let Some(narrow) = self.computed_narrow(wide, bits) {
            return Some(narrow);
        }
        let function = self.out.function();
        let is_packed = |&signed: &bool| (signed || bits == 8) && fits(function, wide, bits, signed);
        if let Some(signed) = [false, true].into_iter().find(is_packed).filter(|_| self.width(wide) <= 32) {
            let unclamped = self.given(self.unclamped(wide, bits, signed));
            return Some(self.saturate(unclamped, bits, signed));
        }
        let (Op::Binary(LShr | AShr), &[shifted, count]) = definition(function, wide)? else { return None };
        let low = uniform_number(function, count).filter(|low| (1..=16).contains(low))?;
        ((self.width(wide), bits) == (32, 16)).then(|| {
            let shifted = self.given(shifted);
            self.middle_words(shifted, low as u32)
        })
    }

    /// `vector` without the minimum and the maximum that saturation to this many `bits` does anyway.
    fn unclamped(&self, mut vector: Value, bits: u32, signed: bool) -> Value {
        let (function, range) = (self.out.function(), range_of(bits, signed));
        for _ in 0..2 {
            let Some((Op::Intrinsic(which), &[inner, limit])) = definition(function, vector) else { break };
            let end = match which {
                SMin => range.end(),
                UMin if fits(function, inner, self.width(inner) - 1, false) => range.end(),
                SMax => range.start(),
                _ => break,
            };
            if uniform_number(function, limit).map(i128::from) != Some(*end) {
                break;
            }
            vector = inner;
        }
        vector
    }

    /// An extension of every other lane leaves each where it is, in a lane of twice the width.
    fn extended_alternation(&mut self, result: Value) -> Option<Value> {
        let (half, signed) = extension(self.out.function(), result)?;
        let (whole, first) = alternation(self.out.function(), half)?;
        let (bits, whole) = (self.width(half), self.given(whole));
        if bits > 16 {
            return None;
        }
        let pairs = self.bitcast(whole, lanes_of(self.ty(half), 2 * bits));
        let extended = match (first, signed) {
            (0, false) => self.by(And, pairs, (1 << bits) - 1),
            (0, true) => {
                let raised = self.by(Shl, pairs, bits);
                self.by(AShr, raised, bits)
            }
            _ => self.by(if signed { AShr } else { LShr }, pairs, bits),
        };
        Some(self.resize(extended, self.width(result), signed))
    }

    fn product(&mut self, left: Value, right: Value) -> Option<Value> {
        let (function, ty, factors) = (self.out.function(), self.ty(left), [left, right]);
        if let Some(factor) = uniform_number(function, right).filter(|factor| factor.count_ones() == 1) {
            let left = self.given(left);
            return Some(self.by(Shl, left, factor.trailing_zeros()));
        }
        if let (Some(factor @ 3..=6), Type::I8 | Type::I32) = (uniform_number(function, right), ty.scalar()) {
            let once = self.given(left);
            let twice = self.binary(Add, once, once);
            let most = self.binary(Add, twice, if factor == 5 { twice } else { once });
            return Some(if factor == 3 {
                most
            } else {
                self.binary(Add, most, if factor == 5 { once } else { most })
            });
        }
        if ty.scalar() == Type::I64 {
            let is_narrow = factors.map(|factor| fits(function, factor, 32, false));
            let factors = factors.map(|factor| self.given(factor));
            return Some(self.multiply_quadwords(factors, is_narrow));
        }
        if ty.scalar() != Type::I32 {
            return None;
        }
        let are_words = factors.iter().all(|&factor| fits(function, factor, 16, true));
        let is_positive = factors.map(|factor| fits(function, factor, 15, false));
        let is_extended_word = |factor| extension(function, factor).is_some_and(|it| self.width(it.0) == 16);
        let is_word = factors.map(is_extended_word);
        if (ty.lanes() > 4 || !are_words)
            && let Some([a, b]) = self.both_narrow(factors, 16, are_words)
        {
            let (high, low) = (self.high_product(a, b, are_words), self.binary(Mul, a, b));
            return Some(self.interleave(low, high));
        }
        if !are_words {
            return None;
        }
        // `pmaddwd` adds the product of the upper halves, so one of those is made zero. The other may be anything.
        let cleared = (0..2).max_by_key(|&side| (is_positive[side], is_word[side]))?;
        let prepared = [cleared, 1 - cleared].map(|side| {
            let word = is_word[side].then(|| self.narrow(factors[side], 16, true)).flatten();
            match (word, side == cleared, self.given(factors[side])) {
                (Some(word), true, _) => self.resize(word, 32, false),
                (Some(word), false, _) => self.interleave(word, word),
                (None, true, whole) if !is_positive[side] => self.by(And, whole, 0xffff),
                (.., whole) => whole,
            }
        });
        Some(self.packed(X86::Pmaddwd, &prepared, ty))
    }

    /// The products of the even words of two vectors, plus those of the odd.
    fn paired_products(&mut self, products: [Value; 2]) -> Option<Value> {
        let function = self.out.function();
        let source = |factor| {
            let (half, _) = extension(function, factor).filter(|&(half, signed)| signed && self.width(half) == 16)?;
            alternation(function, half)
        };
        let sources = |product| {
            let [(a, first), (b, other)] =
                operands_of(function, product, Op::Binary(Mul)).and_then(|[a, b]| Some([source(a)?, source(b)?]))?;
            (first == other).then_some(([a.min(b), a.max(b)], first))
        };
        let ((factors, first), other) = (sources(products[0])?, sources(products[1])?);
        (other == (factors, 1 - first)).then(|| {
            let factors = factors.map(|factor| self.given(factor));
            self.packed(X86::Pmaddwd, &factors, self.ty(products[0]))
        })
    }

    /// A count past the width is poison, and loses its upper bits as a scalar's does.
    fn uniform_shift(&mut self, op: BinaryOp, shifted: Value, counts: Value) -> Option<Value> {
        let (count, bits) = (uniform_scalar(self.out.function(), counts)?, self.width(shifted));
        let ops: &[X86] = match op {
            Shl => &[X86::Psllw, X86::Pslld, X86::Psllq],
            LShr => &[X86::Psrlw, X86::Psrld, X86::Psrlq],
            _ => &[X86::Psraw, X86::Psrad],
        };
        let op = *ops.get(bits.ilog2().checked_sub(4)? as usize)?;
        let (shifted, count) = (self.given(shifted), self.given(count));
        let count = self.by(And, count, bits.max(32) - 1);
        let count = self.resize(count, 64, false);
        let count = self.pack(&[count], QUADWORDS)[0];
        Some(self.each_register([shifted; 2], |this, [register, _]| {
            this.machine(op, &[register, count], &[this.ty(register)])[0]
        }))
    }

    /// Minima and maxima of floats, and choices by the comparisons whose opposites SSE2 has.
    fn choice(&mut self, condition: Value, yes: Value, no: Value) -> Option<Value> {
        use IntPredicate::*;
        let (op, &[left, right]) = definition(self.out.function(), condition)? else { return None };
        let opposite = match op {
            _ if !in_registers(self.ty(left)) => return None,
            Op::FCmp(FloatPredicate::Olt) => return self.float_extreme_of([left, right], [yes, no]),
            Op::FCmp(FloatPredicate::Ogt) => return self.float_extreme_of([right, left], [yes, no]),
            Op::ICmp(predicate) => {
                [(Ne, Eq), (Sle, Sgt), (Sge, Slt), (Ule, Ugt), (Uge, Ult)].into_iter().find(|it| it.0 == predicate)?.1
            }
            _ => return None,
        };
        let [left, right, yes, no] = [left, right, yes, no].map(|operand| self.given(operand));
        let fails = self.icmp(opposite, left, right);
        Some(self.select(fails, no, yes))
    }

    fn float_extreme_of(&mut self, [small, large]: [Value; 2], sides: [Value; 2]) -> Option<Value> {
        let function = self.out.function();
        let number = |vector| function.constant(vector).and_then(|_| uniform_number(function, vector));
        let is_same = |a: Value, b: Value| {
            a == b || function.ty(a) == function.ty(b) && number(a).is_some() && number(a) == number(b)
        };
        let is_least = match sides {
            [yes, no] if is_same(yes, small) && is_same(no, large) => true,
            [yes, no] if is_same(yes, large) && is_same(no, small) => false,
            _ => return None,
        };
        let sides = sides.map(|side| self.given(side));
        Some(self.packed_extreme(is_least, sides))
    }
}
