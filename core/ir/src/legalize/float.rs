//! Floating point that the hardware lacks. `half` computes in `float`, `fp128` and the mathematical functions call
//! libraries, and the rest is done on the bits.

use super::Legalizer;
use super::vector::in_registers;
use crate::CastOp::{self, *};
use crate::FloatPredicate::{self, *};
use crate::Intrinsic::{self, *};
use crate::{BinaryOp, Call, IntPredicate, Op, Passing, Tail, Type, Value};

/// libgcc's name for a format.
fn mode(ty: Type) -> &'static str {
    match ty {
        Type::Half => "hf",
        Type::Float => "sf",
        Type::Double => "df",
        Type::Fp80 => "xf",
        _ => "tf",
    }
}

/// The bits below a format's exponent.
fn significand_bits(ty: Type) -> u32 {
    match ty {
        Type::Half => 10,
        Type::Float => 23,
        Type::Double => 52,
        Type::Fp80 => 64,
        _ => 112,
    }
}

/// The bits of `2^exponent`, or of infinity if that is too large.
fn power_of_two(ty: Type, exponent: i64) -> u128 {
    let all_ones = (1 << (ty.bits() - 1 - significand_bits(ty))) - 1;
    let biased = exponent.saturating_add(all_ones / 2).clamp(1, all_ones) as u128;
    biased << significand_bits(ty) | u128::from(ty == Type::Fp80) << 63
}

impl Legalizer<'_> {
    /// An operation with a scalar float among its operands or results.
    pub fn float(&mut self, op: Op, operands: &[Value], results: &[Type]) -> Vec<Value> {
        let ty = self.ty(operands[0]);
        if let Some(result) = self.float_formula(op, operands, results[0]) {
            return vec![result];
        }
        vec![match (op, operands) {
            (Op::Cast(op @ (FpExt | FpTrunc)), &[value]) => self.change_format(op, value, results[0]),
            (Op::Intrinsic(IsFpClass), &[value, classes]) => {
                self.is_in_classes(value, self.number(classes).unwrap_or(0))
            }
            _ if ty == Type::Half || results[0] == Type::Half => return self.in_wider_format(op, operands, results),
            (Op::Cast(op @ (SiToFp | UiToFp)), &[value]) => self.integer_to_float(op == SiToFp, value, results[0]),
            (Op::Cast(op), &[value]) => self.float_to_integer(op == FpToSi, value, results[0].bits()),
            (Op::FCmp(predicate), &[left, right]) => self.compare_in_software(predicate, left, right),
            (Op::Binary(BinaryOp::FRem), _) => self.mathematical("fmod", operands, ty),
            (Op::Binary(op), _) => self.routine(&format!("__{}tf3", &op.name()[1..]), operands, ty),
            (Op::Intrinsic(FpToSiSat), &[value]) => self.saturating_conversion(true, value, results[0]),
            (Op::Intrinsic(FpToUiSat), &[value]) => self.saturating_conversion(false, value, results[0]),
            (Op::Intrinsic(PowI), _) => self.routine(&format!("__powi{}2", mode(ty)), operands, ty),
            (Op::Intrinsic(Frexp), &[value]) => return self.fraction_and_exponent(value).to_vec(),
            (Op::Intrinsic(rounding @ (LRound | LRint)), _) => {
                let rounded = self.mathematical(&format!("l{}", rounding.name()), operands, Type::I64);
                self.resize(rounded, results[0].bits(), true)
            }
            (Op::Intrinsic(function), _) => self.mathematical(function.name(), operands, ty),
            _ => return self.refuse_operation(op, operands, results),
        }]
    }

    /// The operations whose formulas hold for any format, and lane by lane.
    pub fn float_formula(&mut self, op: Op, operands: &[Value], ty: Type) -> Option<Value> {
        Some(match (op, operands) {
            (Op::FNeg, &[value]) => {
                let sign = self.sign_bit(ty);
                self.on_bits(BinaryOp::Xor, value, sign)
            }
            (Op::Intrinsic(FAbs), &[value]) => {
                let rest = self.all_but_sign_bit(ty);
                self.on_bits(BinaryOp::And, value, rest)
            }
            (Op::Intrinsic(CopySign), &[magnitude, signed]) => {
                let (magnitude, sign) = (self.intrinsic(FAbs, &[magnitude]), self.sign_bit(ty));
                let sign = self.on_bits(BinaryOp::And, signed, sign);
                self.on_bits(BinaryOp::Or, magnitude, sign)
            }
            (Op::Intrinsic(FMulAdd), &[a, b, c]) => {
                let product = self.binary(BinaryOp::FMul, a, b);
                self.binary(BinaryOp::FAdd, product, c)
            }
            (Op::Intrinsic(which @ (MinNum | MaxNum | Minimum | Maximum)), &[a, b]) => self.float_extreme(which, a, b),
            _ => return None,
        })
    }

    /// A call of `sqrt` or `sqrtf`. Only for a number below zero does that more than the instruction: it sets `errno`.
    pub fn square_root(&mut self, mut call: Call, callee: Value, number: Value) -> Value {
        let (ty, root) = (self.ty(number), self.intrinsic(Sqrt, &[number]));
        let zero = self.int(ty, 0);
        let is_plain = self.fcmp(Oge, number, zero);
        let (before, slow, after) = (self.out.current_block(), self.out.block(), self.out.block());
        self.out.branch(is_plain, after, slow);
        self.out.switch_to(slow);
        (call.tail, call.attributes.cold) = (Tail::Never, true);
        let called = self.out.call_with(call, &[Passing::Plain], callee, &[number], &[ty])[0];
        self.out.jump(after);
        self.out.switch_to(after);
        let either = self.out.phi(ty);
        self.out.add_entry(either, before, root);
        self.out.add_entry(either, slow, called);
        either
    }

    fn on_bits(&mut self, op: BinaryOp, left: Value, right: Value) -> Value {
        let [left_bits, right_bits] = [left, right].map(|operand| self.bits_of(operand));
        let bits = self.binary(op, left_bits, right_bits);
        self.bitcast(bits, self.ty(left))
    }

    fn float_extreme(&mut self, which: Intrinsic, a: Value, b: Value) -> Value {
        let is_least = matches!(which, MinNum | Minimum);
        let ordered = if in_registers(self.ty(a)) {
            self.packed_extreme(is_least, [b, a])
        } else {
            let beats = self.fcmp(if is_least { Olt } else { Ogt }, b, a);
            self.select(beats, b, a)
        };
        if let MinNum | MaxNum = which {
            let is_nan = self.fcmp(Uno, a, a);
            return self.select(is_nan, b, ordered);
        }
        // These order the two zeros, and pass a NaN on.
        let (equal, unordered) = (self.fcmp(Oeq, a, b), self.fcmp(Uno, a, b));
        let merged = self.on_bits(if which == Minimum { BinaryOp::Or } else { BinaryOp::And }, a, b);
        let (ordered, nan) = (self.select(equal, merged, ordered), self.binary(BinaryOp::FAdd, a, b));
        self.select(unordered, nan, ordered)
    }

    fn with_wide_bits(&mut self, ty: Type, bits: u128) -> Value {
        self.with_words(ty, &[bits as u64, (bits >> 64) as u64])
    }

    fn mathematical(&mut self, stem: &str, operands: &[Value], result: Type) -> Value {
        let suffix = match self.ty(operands[0]) {
            Type::Float => "f",
            Type::Fp80 => "l",
            Type::Fp128 => "f128",
            _ => "",
        };
        self.routine(&format!("{stem}{suffix}"), operands, result)
    }

    fn fraction_and_exponent(&mut self, value: Value) -> [Value; 2] {
        let slot = self.slot(Type::I32);
        [self.mathematical("frexp", &[value, slot], self.ty(value)), self.out.load(Type::I32, slot)]
    }

    fn change_format(&mut self, op: CastOp, value: Value, to: Type) -> Value {
        let from = self.ty(value);
        if from == Type::Half && to != Type::Float {
            let single = self.cast(FpExt, value, Type::Float);
            return self.cast(FpExt, single, to);
        }
        let verb = if op == FpExt { "extend" } else { "trunc" };
        self.routine(&format!("__{verb}{}{}2", mode(from), mode(to)), &[value], to)
    }

    /// `float` has over twice the precision of `half`, so rounding twice gives the right result.
    fn in_wider_format(&mut self, op: Op, operands: &[Value], results: &[Type]) -> Vec<Value> {
        let wider = if op == Op::Intrinsic(Fma) { Type::Double } else { Type::Float };
        let widen = |ty| if ty == Type::Half { wider } else { ty };
        let operands: Vec<_> =
            operands.iter().map(|&operand| self.cast(FpExt, operand, widen(self.ty(operand)))).collect();
        let wide = self.lower(op, &operands, &results.iter().copied().map(widen).collect::<Vec<_>>());
        wide.into_iter().zip(results).map(|(result, &ty)| self.cast(FpTrunc, result, ty)).collect()
    }

    fn compare_in_software(&mut self, predicate: FloatPredicate, left: Value, right: Value) -> Value {
        // Each routine's result compares with zero as its operands do; for a NaN, so that its own test fails.
        let (name, test) = match predicate {
            False | True => return self.int(Type::I1, (predicate == True).into()),
            One | Ueq => {
                let (first, second, op) =
                    if predicate == One { (Ord, Une, BinaryOp::And) } else { (Uno, Oeq, BinaryOp::Or) };
                let (first, second) = (self.fcmp(first, left, right), self.fcmp(second, left, right));
                return self.binary(op, first, second);
            }
            Oeq => ("eq", IntPredicate::Eq),
            Une => ("ne", IntPredicate::Ne),
            Olt => ("lt", IntPredicate::Slt),
            Uge => ("lt", IntPredicate::Sge),
            Ole => ("le", IntPredicate::Sle),
            Ugt => ("le", IntPredicate::Sgt),
            Ogt => ("gt", IntPredicate::Sgt),
            Ule => ("gt", IntPredicate::Sle),
            Oge => ("ge", IntPredicate::Sge),
            Ult => ("ge", IntPredicate::Slt),
            Ord => ("unord", IntPredicate::Eq),
            Uno => ("unord", IntPredicate::Ne),
        };
        let order = self.routine(&format!("__{name}tf2"), &[left, right], Type::I32);
        self.test(test, order, 0)
    }

    fn integer_to_float(&mut self, signed: bool, value: Value, to: Type) -> Value {
        let bits = self.width(value);
        let unsigned = if signed { "" } else { "un" };
        match bits {
            ..64 | 65..128 => {
                let extended = self.resize(value, bits.next_multiple_of(64), signed);
                self.cast(SiToFp, extended, to)
            }
            64 if to == Type::Fp80 => {
                // The format holds any 64-bit number exactly, so nothing is rounded.
                let (converted, wrapped) =
                    (self.cast(SiToFp, value, to), self.with_wide_bits(to, power_of_two(to, 64)));
                let (is_large, corrected) =
                    (self.test(IntPredicate::Slt, value, 0), self.binary(BinaryOp::FAdd, converted, wrapped));
                self.select(is_large, corrected, converted)
            }
            64 => self.routine(&format!("__float{unsigned}ditf"), &[value], to),
            128 => self.routine(&format!("__float{unsigned}ti{}", mode(to)), &[value], to),
            _ => self.huge_integer_to_float(signed, value, to),
        }
    }

    /// Converts the top 126 bits, with a last bit that says whether any was dropped, and scales the result.
    fn huge_integer_to_float(&mut self, signed: bool, value: Value, to: Type) -> Value {
        let (bits, no) = (self.width(value).next_multiple_of(64), self.int(Type::I1, 0));
        let value = self.resize(value, bits, signed);
        let signs = if signed { self.signs(value) } else { self.int(self.ty(value), 0) };
        let magnitude = self.negated_if(signs, value);
        let zeros = self.intrinsic(Ctlz, &[magnitude, no]);
        let (most, zeros) = (self.int(Type::I32, i64::from(bits) - 126), self.resize(zeros, 32, false));
        let dropped = self.intrinsic(USubSat, &[most, zeros]);
        let amount = self.resize(dropped, bits, false);
        let top = self.binary(BinaryOp::LShr, magnitude, amount);
        let restored = self.binary(BinaryOp::Shl, top, amount);
        let inexact = self.icmp(IntPredicate::Ne, restored, magnitude);
        let [top, inexact, signs] = [top, inexact, signs].map(|part| self.resize(part, 128, false));
        let sticky = self.binary(BinaryOp::Or, top, inexact);
        let scaled = self.negated_if(signs, sticky);
        let converted = self.cast(SiToFp, scaled, to);
        self.intrinsic(Ldexp, &[converted, dropped])
    }

    fn float_to_integer(&mut self, signed: bool, value: Value, bits: u32) -> Value {
        let from = self.ty(value);
        let unsigned = if signed { "" } else { "uns" };
        match bits {
            ..64 | 65..128 => {
                let whole = self.cast(FpToSi, value, Type::Int(bits.next_multiple_of(64) as u16));
                self.resize(whole, bits, signed)
            }
            64 if from == Type::Fp80 => {
                let limit = self.with_wide_bits(from, power_of_two(from, 63));
                let (is_large, lowered) = (self.fcmp(Oge, value, limit), self.binary(BinaryOp::FSub, value, limit));
                let (small, top) = (self.select(is_large, lowered, value), self.resize(is_large, 64, false));
                let (small, top) = (self.cast(FpToSi, small, Type::I64), self.by(BinaryOp::Shl, top, 63));
                self.binary(BinaryOp::Or, small, top)
            }
            64 => self.routine(&format!("__fix{unsigned}tfdi"), &[value], Type::I64),
            128 => self.routine(&format!("__fix{unsigned}{}ti", mode(from)), &[value], Type::I128),
            _ => {
                // Scales the value down into 126 bits, which loses nothing, and shifts the integer back up.
                let ([_, exponent], zero) = (self.fraction_and_exponent(value), self.int(Type::I32, 0));
                let excess = self.by(BinaryOp::Sub, exponent, 126);
                let excess = self.intrinsic(SMax, &[excess, zero]);
                let down = self.binary(BinaryOp::Sub, zero, excess);
                let scaled = self.intrinsic(Ldexp, &[value, down]);
                let top = self.cast(FpToSi, scaled, Type::I128);
                let (top, amount) = (self.resize(top, bits, true), self.resize(excess, bits, false));
                self.binary(BinaryOp::Shl, top, amount)
            }
        }
    }

    fn saturating_conversion(&mut self, signed: bool, value: Value, to: Type) -> Value {
        let (from, zero) = (self.ty(value), self.int(to, 0));
        let bound = power_of_two(from, i64::from(to.bits()) - i64::from(signed));
        let upper = self.with_wide_bits(from, bound);
        let lower = self.with_wide_bits(from, if signed { bound | 1 << (from.bits() - 1) } else { 0 });
        let (least, most) =
            if signed { (self.sign_bit(to), self.all_but_sign_bit(to)) } else { (zero, self.int(to, -1)) };
        let converted = self.cast(if signed { FpToSi } else { FpToUi }, value, to);
        [(Ole, lower, least), (Oge, upper, most), (Uno, value, zero)].into_iter().fold(
            converted,
            |result, (predicate, bound, limit)| {
                let is_out = self.fcmp(predicate, value, bound);
                self.select(is_out, limit, result)
            },
        )
    }

    /// Each class is a range of the bits, read as an unsigned number.
    fn is_in_classes(&mut self, value: Value, classes: u64) -> Value {
        let ty = self.ty(value);
        let (normal, infinity) = (power_of_two(ty, i64::MIN), power_of_two(ty, i64::MAX));
        let (quiet, sign) =
            (infinity | 1 << (significand_bits(ty) - 1 - u32::from(ty == Type::Fp80)), 1u128 << (ty.bits() - 1));
        // In order of magnitude: the first bits of a class, and its bit in `classes` when positive and when negative.
        let ranges = [
            (0, 6, 5),
            (1, 7, 4),
            (normal, 8, 3),
            (infinity, 9, 2),
            (infinity + 1, 0, 0),
            (quiet, 1, 1),
            (sign, 10, 10),
        ];
        let (bits, mut result) = (self.bits_of(value), self.int(Type::I1, 0));
        for (&(first, positive, negative), &(end, ..)) in ranges.iter().zip(&ranges[1..]) {
            for (_, sign) in
                [(positive, 0), (negative, sign)].into_iter().filter(|(class, _)| classes >> class & 1 == 1)
            {
                let [first, count] =
                    [first | sign, end - first].map(|number| self.with_wide_bits(self.ty(bits), number));
                let offset = self.binary(BinaryOp::Sub, bits, first);
                let is_within = self.icmp(IntPredicate::Ult, offset, count);
                result = self.binary(BinaryOp::Or, result, is_within);
            }
        }
        result
    }
}
