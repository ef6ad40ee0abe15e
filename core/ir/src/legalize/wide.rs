//! Integers of several full `i64` limbs.

use regcert_model::x64::Op as X86;

use super::Legalizer;
use super::idioms::operands_of;
use crate::BinaryOp::{self, *};
use crate::{Access, Align, IntPredicate, Intrinsic, Op, Type, Value};

/// A product of more limbs is a loop, since its code would grow with their square.
const MOST_UNROLLED: usize = 16;

impl Legalizer<'_> {
    /// The operations that are done limb by limb.
    pub fn wide(&mut self, op: Op, operands: &[Value]) -> Option<Value> {
        let (ty, left) = (self.ty(operands[0]), self.parts(operands[0]));
        let right = operands.get(1).map_or(Vec::new(), |&right| self.parts(right));
        let limbs = match op {
            Op::ICmp(predicate) => return Some(self.compare_limbs(predicate, &left, &right)),
            Op::Binary(op @ (UDiv | SDiv | URem | SRem)) => return Some(self.divide(op, operands[0], operands[1])),
            Op::Binary(op @ (And | Or | Xor)) => left.iter().zip(right).map(|(&a, b)| self.binary(op, a, b)).collect(),
            Op::Binary(Add) => self.machine(X86::Add, &[&left[..], &right].concat(), &vec![Type::I64; left.len()]),
            Op::Binary(Sub) => self.machine(X86::Sub, &[&left[..], &right].concat(), &vec![Type::I64; left.len()]),
            Op::Binary(Mul) if self.are_signed_limbs([&left, &right]) => {
                self.machine(X86::Imul, &[left[0], right[0]], &[Type::I64; 2])
            }
            Op::Binary(Mul) if left.len() > MOST_UNROLLED => return Some(self.long_product(operands[0], operands[1])),
            Op::Binary(Mul) => self.multiply_limbs(&left, &right),
            Op::Binary(op @ (Shl | LShr | AShr)) => self.shift_limbs(op, left, right[0]),
            Op::Intrinsic(reversal @ (Intrinsic::Bswap | Intrinsic::BitReverse)) => {
                left.iter().rev().map(|&limb| self.intrinsic(reversal, &[limb])).collect()
            }
            Op::Intrinsic(count @ (Intrinsic::Ctlz | Intrinsic::Cttz | Intrinsic::Ctpop)) => {
                let count = self.count_bits(count, left);
                return Some(self.resize(count, ty.bits(), false));
            }
            _ => return None,
        };
        Some(self.join(ty, limbs))
    }

    fn compare_limbs(&mut self, predicate: IntPredicate, left: &[Value], right: &[Value]) -> Value {
        use IntPredicate::*;
        let (top, zero) = (left.len() - 1, self.int(Type::I64, 0));
        let unsigned = match predicate {
            Eq | Ne => {
                let differences: Vec<_> = left.iter().zip(right).map(|(&a, &b)| self.binary(Xor, a, b)).collect();
                let any = differences.into_iter().fold(zero, |any, difference| self.binary(Or, any, difference));
                return self.icmp(predicate, any, zero);
            }
            Slt | Sge if right.iter().all(|&limb| self.is_zero(limb)) => return self.icmp(predicate, left[top], zero),
            Sgt => Ugt,
            Sge => Uge,
            Slt => Ult,
            Sle => Ule,
            unsigned => unsigned,
        };
        let lowest = self.icmp(unsigned, left[0], right[0]);
        (1..=top).fold(lowest, |below, limb| {
            let here = self.icmp(if limb == top { predicate } else { unsigned }, left[limb], right[limb]);
            let equal = self.icmp(Eq, left[limb], right[limb]);
            self.select(equal, below, here)
        })
    }

    /// A sum of two limbs, and its carry as an `i64`.
    fn carrying(&mut self, left: Value, right: Value) -> (Value, Value) {
        if self.is_zero(left) || self.is_zero(right) {
            return (self.binary(Add, left, right), self.int(Type::I64, 0));
        }
        let (result, carry) = self.overflowing(Intrinsic::UAddOverflow, left, right);
        (result, self.resize(carry, 64, false))
    }

    /// Whether each of two numbers has two limbs and is the signed extension of the first, and one may be negative.
    fn are_signed_limbs(&self, numbers: [&[Value]; 2]) -> bool {
        let function = self.out.function();
        let is_extension = |limbs: &[Value]| match *limbs {
            [low, high] if let Some(signs) = function.signed(high) => {
                function.signed(low).is_some_and(|it| it >> 63 == signs)
            }
            [low, high] => operands_of(function, high, Op::Binary(AShr))
                .is_some_and(|[shifted, count]| shifted == low && function.bits(count) == Some(63)),
            _ => false,
        };
        numbers.into_iter().all(is_extension) && !numbers.iter().all(|limbs| self.is_zero(limbs[1]))
    }

    fn multiply_limbs(&mut self, left: &[Value], right: &[Value]) -> Vec<Value> {
        let (count, zero) = (left.len(), self.int(Type::I64, 0));
        let mut product = vec![zero; count];
        for (row, &factor) in right.iter().enumerate() {
            let mut carry = zero;
            for (&limb, place) in left.iter().zip(row..count) {
                (product[place], carry) =
                    self.multiply_and_add([limb, factor], product[place], carry, place + 1 < count);
            }
        }
        product
    }

    /// The low limb of `limb * factor + addend + carry`, and its high limb, which is junk unless it is wanted.
    fn multiply_and_add(
        &mut self,
        [limb, factor]: [Value; 2],
        addend: Value,
        carry: Value,
        wants_high: bool,
    ) -> (Value, Value) {
        let (low, high) = if wants_high && !self.is_zero(limb) && !self.is_zero(factor) {
            let halves = self.machine(X86::Mul, &[limb, factor], &[Type::I64; 2]);
            (halves[0], halves[1])
        } else {
            (self.binary(Mul, limb, factor), self.int(Type::I64, 0))
        };
        let (partial, first) = self.carrying(addend, low);
        let (sum, second) = self.carrying(partial, carry);
        let carries = self.binary(Add, first, second);
        (sum, self.binary(Add, high, carries))
    }

    /// The same rows and columns as two loops, over limbs in memory.
    fn long_product(&mut self, left: Value, right: Value) -> Value {
        let (ty, zero) = (self.ty(left), self.int(Type::I64, 0));
        let (count, nothing) = (i64::from(ty.bits() / 64), self.int(ty, 0));
        let [left, right, product] = [left, right, nothing].map(|value| self.spill(value));
        let limb_at = |this: &mut Self, base, index| {
            let address = this.out.address(base, 0, &[(index, 8)]);
            (address, this.out.load(Type::I64, address))
        };
        self.repeat(&[zero], |this, outer| {
            let (row, (_, factor)) = (outer[0], limb_at(this, right, outer[0]));
            this.repeat(&[row, zero], |this, inner| {
                let (place, column) = (inner[0], this.binary(Sub, inner[0], row));
                let ((_, limb), (address, addend)) = (limb_at(this, left, column), limb_at(this, product, place));
                let (sum, carry) = this.multiply_and_add([limb, factor], addend, inner[1], true);
                this.out.store(sum, address);
                let next = this.by(Add, place, 1);
                (vec![next, carry], this.test(IntPredicate::Eq, next, count))
            });
            let next = this.by(Add, row, 1);
            (vec![next], this.test(IntPredicate::Eq, next, count))
        });
        self.load(ty, product, Access::plain(Align::of(16)))
    }

    /// Moves whole limbs first, and then bits across limbs. A left shift works on the limbs in reverse.
    fn shift_limbs(&mut self, op: BinaryOp, mut limbs: Vec<Value>, amount: Value) -> Vec<Value> {
        let count = limbs.len();
        let fill = if op == AShr { self.signs(limbs[count - 1]) } else { self.int(Type::I64, 0) };
        if op == Shl {
            limbs.reverse();
        }
        let moved = |limbs: &[Value], by: usize| -> Vec<_> {
            (0..count).map(|limb| *limbs.get(limb + by).unwrap_or(&fill)).collect()
        };
        let bits = if let Some(amount) = self.number(amount) {
            limbs = moved(&limbs, (amount / 64).min(count as u64) as usize);
            self.int(Type::I64, (amount % 64) as i64)
        } else {
            for step in (0..).map(|power| 1 << power).take_while(|&step| step < count) {
                let bit = self.by(And, amount, 64 * step as i64);
                let is_set = self.test(IntPredicate::Ne, bit, 0);
                limbs = moved(&limbs, step)
                    .into_iter()
                    .zip(limbs)
                    .map(|(far, near)| self.select(is_set, far, near))
                    .collect();
            }
            self.by(And, amount, 63)
        };
        for (limb, next) in moved(&limbs, 1).into_iter().enumerate() {
            limbs[limb] = match op {
                _ if limbs[limb] == fill || self.is_zero(bits) => limbs[limb],
                _ if next == fill && (op != AShr || limb + 1 == count) => self.binary(op, limbs[limb], bits),
                Shl => self.intrinsic(Intrinsic::Fshl, &[limbs[limb], next, bits]),
                _ => self.intrinsic(Intrinsic::Fshr, &[next, limbs[limb], bits]),
            };
        }
        if op == Shl {
            limbs.reverse();
        }
        limbs
    }

    fn count_bits(&mut self, count: Intrinsic, mut limbs: Vec<Value>) -> Value {
        let (zero, zero_is_poison) = (self.int(Type::I64, 0), self.int(Type::I1, 0));
        if count == Intrinsic::Cttz {
            limbs.reverse();
        }
        limbs.into_iter().fold(zero, |further, limb| {
            if count == Intrinsic::Ctpop {
                let here = self.intrinsic(count, &[limb]);
                return self.binary(Add, further, here);
            }
            let here = self.intrinsic(count, &[limb, zero_is_poison]);
            let (is_empty, through) = (self.icmp(IntPredicate::Eq, limb, zero), self.by(Add, further, 64));
            self.select(is_empty, through, here)
        })
    }

    fn divide(&mut self, op: BinaryOp, dividend: Value, divisor: Value) -> Value {
        let ty = self.ty(dividend);
        if ty == Type::I128 {
            let name = match op {
                UDiv => "__udivti3",
                SDiv => "__divti3",
                URem => "__umodti3",
                _ => "__modti3",
            };
            return self.routine(name, &[dividend, divisor], ty);
        }
        if let UDiv | URem = op {
            return self.long_division(dividend, divisor)[usize::from(op == URem)];
        }
        let signs = [dividend, divisor].map(|operand| self.signs(operand));
        let magnitudes = [self.negated_if(signs[0], dividend), self.negated_if(signs[1], divisor)];
        let results = self.long_division(magnitudes[0], magnitudes[1]);
        let sign = if op == SDiv { self.binary(Xor, signs[0], signs[1]) } else { signs[0] };
        self.negated_if(sign, results[usize::from(op == SRem)])
    }

    /// `value` where `signs` is all zeros, and its negative where that is all ones.
    pub fn negated_if(&mut self, signs: Value, value: Value) -> Value {
        let flipped = self.binary(Xor, value, signs);
        self.binary(Sub, flipped, signs)
    }

    /// The quotient and the remainder, a bit at a time: the dividend leaves the first as the quotient enters it.
    fn long_division(&mut self, dividend: Value, divisor: Value) -> Vec<Value> {
        let bits = self.width(dividend);
        let start = [dividend, self.int(self.ty(dividend), 0), self.int(Type::I32, bits.into())];
        self.repeat(&start, |this, state| {
            let (next_bit, doubled) = (this.by(LShr, state[0], bits - 1), this.by(Shl, state[1], 1));
            let remainder = this.binary(Or, doubled, next_bit);
            // The remainder has had fewer bits than the width until now, so doubling it lost nothing.
            let (fits, reduced) =
                (this.icmp(IntPredicate::Uge, remainder, divisor), this.binary(Sub, remainder, divisor));
            let (raised, digit) = (this.by(Shl, state[0], 1), this.resize(fits, bits, false));
            let steps = this.by(Sub, state[2], 1);
            (
                vec![this.binary(Or, raised, digit), this.select(fits, reduced, remainder), steps],
                this.test(IntPredicate::Eq, steps, 0),
            )
        })
    }
}
