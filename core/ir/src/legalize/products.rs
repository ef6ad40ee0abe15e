//! Products of the lanes that SSE2 cannot multiply in one instruction, and quotients by constants.

use regcert_model::x64::Op as X86;
use regcert_rules::division;

use super::Legalizer;
use crate::BinaryOp::{self, *};
use crate::{Lane, Op, Type, Value};

impl Legalizer<'_> {
    /// The product of lanes of 8, 32 or 64 bits.
    pub fn multiply_lanes(&mut self, left: Value, right: Value) -> Value {
        match self.width(left) {
            8 => self.each_register([left, right], Self::multiply_bytes),
            32 => self.each_register([left, right], |this, factors| this.multiply_doublewords(factors, 0)),
            _ => self.multiply_quadwords([left, right], [false; 2]),
        }
    }

    /// Works on the registers of two vectors, a pair at a time.
    pub fn each_register(&mut self, vectors: [Value; 2], work: impl Fn(&mut Self, [Value; 2]) -> Value) -> Value {
        let pairs = self.parts(vectors[0]).into_iter().zip(self.parts(vectors[1]));
        let registers = pairs.map(|(left, right)| work(self, [left, right])).collect();
        self.join(self.ty(vectors[0]), registers)
    }

    /// The even bytes are the low ones of a product of words, and the odd ones are moved there for another.
    fn multiply_bytes(&mut self, factors: [Value; 2]) -> Value {
        let words = factors.map(|factor| self.bitcast(factor, Type::Vector(Lane::Int(16), 8)));
        let upper = words.map(|word| self.by(LShr, word, 8));
        let (odd, even) = (self.binary(Mul, upper[0], upper[1]), self.binary(Mul, words[0], words[1]));
        let (odd, even) = (self.by(Shl, odd, 8), self.by(And, even, 0xff));
        let both = self.binary(Or, even, odd);
        self.bitcast(both, self.ty(factors[0]))
    }

    /// The low `half` of each unsigned product, or the high. `pmuludq` multiplies the even lanes.
    fn multiply_doublewords(&mut self, factors: [Value; 2], half: i64) -> Value {
        let odd = factors
            .map(|factor| if self.is_uniform(factor) { factor } else { self.shuffle(factor, factor, &[1, 1, 3, 3]) });
        let [even, odd] = [factors, odd].map(|factors| self.machine(X86::Pmuludq, &factors, &[self.ty(factors[0])])[0]);
        self.shuffle(even, odd, &[0, 4, 2, 6].map(|lane| lane + half))
    }

    /// Whether all the lanes of a register are the same.
    fn is_uniform(&self, register: Value) -> bool {
        let function = self.out.function();
        let shuffle = function.defining(register).filter(|&inst| function[inst].op == Op::Shuffle);
        let picks = shuffle.map(|inst| function.numbers(inst));
        self.number(register).is_some()
            || picks.is_some_and(|picks| picks[0] >= 0 && picks.iter().all(|&it| it == picks[0]))
    }

    /// From the products of the halves, without those of an upper half that `is_zero`.
    pub fn multiply_quadwords(&mut self, factors: [Value; 2], is_zero: [bool; 2]) -> Value {
        let ty = self.ty(factors[0]);
        let mut crossed = |high: usize| {
            let upper = self.by(LShr, factors[high], 32);
            self.packed(X86::Pmuludq, &[upper, factors[1 - high]], ty)
        };
        let crossed: Vec<_> = (0..2).filter(|&high| !is_zero[high]).map(&mut crossed).collect();
        let middle = crossed.into_iter().reduce(|first, second| self.binary(Add, first, second));
        let upper = middle.map(|middle| self.by(Shl, middle, 32));
        let lower = self.packed(X86::Pmuludq, &factors, ty);
        upper.map_or(lower, |upper| self.binary(Add, lower, upper))
    }

    /// The upper half of the product of lanes of up to 32 bits.
    pub fn high_product(&mut self, left: Value, right: Value, signed: bool) -> Value {
        match self.width(left) {
            8 => {
                let [left, right] = [left, right].map(|factor| self.resize_lanes(factor, 16, signed));
                let product = self.binary(Mul, left, right);
                let high = self.by(LShr, product, 8);
                self.saturate(high, 8, false)
            }
            16 => self.packed(if signed { X86::Pmulhw } else { X86::Pmulhuw }, &[left, right], self.ty(left)),
            _ if signed => {
                // As an unsigned number, a negative factor is 2^32 too large.
                let [first, second] = [(left, right), (right, left)].map(|(factor, other)| {
                    let signs = self.signs(factor);
                    self.binary(And, signs, other)
                });
                let (high, excess) = (self.high_product(left, right, false), self.binary(Add, first, second));
                self.binary(Sub, high, excess)
            }
            _ => self.each_register([left, right], |this, factors| this.multiply_doublewords(factors, 1)),
        }
    }

    /// A division of lanes of up to 32 bits by the constant with these `bits`, unless that is zero.
    pub fn divide_lanes(&mut self, op: BinaryOp, dividend: Value, bits: u64) -> Option<Value> {
        let unused = 64 - self.width(dividend);
        let divisor = (bits << unused) as i64 >> unused;
        let quotient = match op {
            URem if bits.is_power_of_two() => return Some(self.by(And, dividend, bits as i64 - 1)),
            // Optimizers make this divisor positive. The checker cannot follow the product of the negated quotient.
            SRem if divisor < 0 => return None,
            UDiv | URem => self.unsigned_quotient(dividend, bits)?,
            _ => self.signed_quotient(dividend, divisor)?,
        };
        if let UDiv | SDiv = op {
            return Some(quotient);
        }
        let product = self.scaled(quotient, divisor);
        Some(self.binary(Sub, dividend, product))
    }

    fn scaled(&mut self, vector: Value, factor: i64) -> Value {
        if factor > 0 && factor.count_ones() == 1 {
            self.by(Shl, vector, factor.trailing_zeros())
        } else {
            self.by(Mul, vector, factor)
        }
    }

    fn high_multiple(&mut self, vector: Value, multiplier: i64, signed: bool) -> Value {
        let multiplier = self.int(self.ty(vector), multiplier);
        self.high_product(vector, multiplier, signed)
    }

    fn unsigned_quotient(&mut self, dividend: Value, divisor: u64) -> Option<Value> {
        if divisor.is_power_of_two() {
            return Some(self.by(LShr, dividend, divisor.trailing_zeros()));
        }
        let recipe = division::unsigned(divisor, self.width(dividend))?;
        let lowered = self.by(LShr, dividend, recipe.pre_shift);
        let mut high = self.high_multiple(lowered, recipe.multiplier as i64, false);
        if recipe.add {
            let difference = self.binary(Sub, dividend, high);
            let half = self.by(LShr, difference, 1);
            high = self.binary(Add, half, high);
        }
        Some(self.by(LShr, high, recipe.shift))
    }

    fn signed_quotient(&mut self, dividend: Value, divisor: i64) -> Option<Value> {
        let (bits, signs) = (self.width(dividend), self.signs(dividend));
        let magnitude = match division::signed(divisor, bits) {
            None if divisor == 0 => return None,
            None if divisor.unsigned_abs() == 1 => dividend,
            None => {
                // A shift rounds down, so a negative dividend first gains one less than the divisor.
                let bias = self.by(LShr, signs, bits - divisor.trailing_zeros());
                let biased = self.binary(Add, bias, dividend);
                self.by(AShr, biased, divisor.trailing_zeros())
            }
            // SSE2 has no signed product of these, and the multiplier is right for every magnitude.
            Some(recipe) if bits == 32 => {
                let magnitude = self.negated_if(signs, dividend);
                let high = self.high_multiple(magnitude, recipe.multiplier, false);
                let quotient = self.by(LShr, high, recipe.shift);
                self.negated_if(signs, quotient)
            }
            Some(recipe) => {
                let high = self.high_multiple(dividend, recipe.multiplier, true);
                let high = if recipe.add { self.binary(Add, high, dividend) } else { high };
                let lowered = self.by(AShr, high, recipe.shift);
                let is_negative = self.by(LShr, lowered, bits - 1);
                self.binary(Add, lowered, is_negative)
            }
        };
        let zero = self.int(self.ty(dividend), 0);
        Some(if divisor < 0 { self.binary(Sub, zero, magnitude) } else { magnitude })
    }
}
