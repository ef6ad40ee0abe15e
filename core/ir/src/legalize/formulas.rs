//! Integer intrinsics in terms of plain operations. The formulas hold for any width, and lane by lane.

use super::Legalizer;
use crate::BinaryOp::*;
use crate::IntPredicate::{self, *};
use crate::Intrinsic::{self, *};
use crate::{Access, Align, CastOp, Type, Value};

impl Legalizer<'_> {
    pub fn formula(&mut self, intrinsic: Intrinsic, operands: &[Value], results: &[Type]) -> Option<Vec<Value>> {
        let result = match (intrinsic, operands) {
            (SMin, &[a, b]) => self.extreme(Slt, a, b),
            (SMax, &[a, b]) => self.extreme(Sgt, a, b),
            (UMin, &[a, b]) => self.extreme(Ult, a, b),
            (UMax, &[a, b]) => self.extreme(Ugt, a, b),
            (Abs, &[value, _]) => {
                let signs = self.signs(value);
                self.negated_if(signs, value)
            }
            (SCmp | UCmp, &[a, b]) => {
                let [above, below] = if intrinsic == SCmp { [Sgt, Slt] } else { [Ugt, Ult] }.map(|predicate| {
                    let holds = self.icmp(predicate, a, b);
                    self.cast(CastOp::ZExt, holds, results[0])
                });
                self.binary(Sub, above, below)
            }
            (Fshl | Fshr, &[high, low, count]) => self.funnel_shift(intrinsic == Fshl, high, low, count)?,
            (SAddSat | UAddSat | SSubSat | USubSat, &[a, b]) => self.saturating(intrinsic, a, b),
            (SAddOverflow | UAddOverflow | SSubOverflow | USubOverflow, &[a, b]) => {
                return Some(self.checked_sum(intrinsic, a, b));
            }
            _ if results[0].is_vector() => return None,
            (SMulOverflow | UMulOverflow, &[a, b]) => {
                return Some(self.checked_product(intrinsic == SMulOverflow, a, b));
            }
            (Ctpop | BitReverse, &[value]) if results[0] == Type::I1 => value,
            (Ctpop, &[value]) => self.population(value),
            (BitReverse, &[value]) => self.reverse_bits(value),
            (PtrMask, &[pointer, mask]) => {
                let address = self.cast(CastOp::PtrToInt, pointer, Type::I64);
                let masked = self.binary(And, address, mask);
                self.cast(CastOp::IntToPtr, masked, Type::Ptr)
            }
            (LoadRelative, &[table, offset]) => {
                let offset = self.resize(offset, 64, true);
                let entry = self.out.address(table, 0, &[(offset, 1)]);
                let distance = self.load(Type::I32, entry, Access::plain(Align::of(4)));
                let distance = self.resize(distance, 64, true);
                self.out.address(table, 0, &[(distance, 1)])
            }
            _ => return None,
        };
        Some(vec![result])
    }

    fn extreme(&mut self, predicate: IntPredicate, a: Value, b: Value) -> Value {
        let holds = self.icmp(predicate, a, b);
        self.select(holds, a, b)
    }

    fn funnel_shift(&mut self, left: bool, high: Value, low: Value, count: Value) -> Option<Value> {
        let (ty, bits) = (self.ty(high), self.width(high));
        let (near, far, toward, away) = if left { (high, low, Shl, LShr) } else { (low, high, LShr, Shl) };
        let (near, far) = match self.number(count).map(|count| (count % u64::from(bits)) as u32) {
            Some(0) => return Some(near),
            Some(count) => (self.by(toward, near, count), self.by(away, far, bits - count)),
            None if ty.is_vector() => return None,
            None => {
                let count =
                    if bits.is_power_of_two() { self.by(And, count, bits - 1) } else { self.by(URem, count, bits) };
                // Two steps, so that a count of zero never shifts by the whole width.
                let (most, stepped) = (self.int(ty, (bits - 1).into()), self.by(away, far, 1));
                let rest = self.binary(Sub, most, count);
                (self.binary(toward, near, count), self.binary(away, stepped, rest))
            }
        };
        Some(self.binary(Or, near, far))
    }

    fn checked_sum(&mut self, intrinsic: Intrinsic, a: Value, b: Value) -> Vec<Value> {
        let result = self.binary(if matches!(intrinsic, SAddOverflow | UAddOverflow) { Add } else { Sub }, a, b);
        let overflow = match intrinsic {
            UAddOverflow => self.icmp(Ult, result, a),
            USubOverflow => self.icmp(Ult, a, b),
            _ => {
                let (changed, other) = (
                    self.binary(Xor, result, a),
                    self.binary(Xor, if intrinsic == SAddOverflow { result } else { a }, b),
                );
                let both = self.binary(And, changed, other);
                self.test(Slt, both, 0)
            }
        };
        vec![result, overflow]
    }

    fn checked_product(&mut self, signed: bool, a: Value, b: Value) -> Vec<Value> {
        let bits = self.width(a);
        let double = if bits <= 32 { (2 * bits).next_power_of_two().max(32) } else { (2 * bits).next_multiple_of(64) };
        let [a, b] = [a, b].map(|factor| self.resize(factor, double, signed));
        let exact = self.binary(Mul, a, b);
        let result = self.resize(exact, bits, signed);
        let restored = self.resize(result, double, signed);
        vec![result, self.icmp(Ne, restored, exact)]
    }

    fn saturating(&mut self, intrinsic: Intrinsic, a: Value, b: Value) -> Value {
        let ty = self.ty(a);
        let (checked, limit) = match intrinsic {
            UAddSat => (UAddOverflow, self.int(ty, -1)),
            USubSat => (USubOverflow, self.int(ty, 0)),
            _ => {
                let (signs, largest) = (self.signs(a), self.all_but_sign_bit(ty));
                (if intrinsic == SAddSat { SAddOverflow } else { SSubOverflow }, self.binary(Xor, signs, largest))
            }
        };
        let results = self.checked_sum(checked, a, b);
        self.select(results[1], limit, results[0])
    }

    /// The fields of `width` bits at odd positions, moved down, and those at even positions.
    fn alternate_fields(&mut self, value: Value, width: u32) -> (Value, Value) {
        let even = (u64::MAX / ((1 << width) + 1)) as i64;
        let lowered = self.by(LShr, value, width);
        (self.by(And, lowered, even), self.by(And, value, even))
    }

    /// Sums bits into pairs, nibbles and bytes.
    pub fn ones_in_bytes(&mut self, value: Value) -> Value {
        let (odd, _) = self.alternate_fields(value, 1);
        let pairs = self.binary(Sub, value, odd);
        let (odd, even) = self.alternate_fields(pairs, 2);
        let nibbles = self.binary(Add, odd, even);
        let lowered = self.by(LShr, nibbles, 4);
        let sums = self.binary(Add, nibbles, lowered);
        self.by(And, sums, 0x0f0f_0f0f_0f0f_0f0f_i64)
    }

    /// A multiplication sums the bytes.
    pub fn population(&mut self, value: Value) -> Value {
        let bytes = self.ones_in_bytes(value);
        let total = if self.width(value) == 8 { bytes } else { self.by(Mul, bytes, 0x0101_0101_0101_0101_i64) };
        self.by(LShr, total, self.width(value) - 8)
    }

    fn reverse_bits(&mut self, value: Value) -> Value {
        let bytes = if self.width(value) == 8 { value } else { self.intrinsic(Bswap, &[value]) };
        [4, 2, 1].into_iter().fold(bytes, |value, width| {
            let (odd, even) = self.alternate_fields(value, width);
            let raised = self.by(Shl, even, width);
            self.binary(Or, odd, raised)
        })
    }
}
