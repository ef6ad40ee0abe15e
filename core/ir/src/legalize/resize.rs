//! Conversions of vectors: to wider and narrower lanes, and between integers and floats.

use regcert_model::x64::Op as X86;

use super::Legalizer;
use super::parts::{QUADWORDS, leaf_types};
use super::vector::{in_registers, is_mask};
use crate::BinaryOp::*;
use crate::CastOp::{self, *};
use crate::{IntPredicate, Lane, Op, Type, Value};

/// The type with the same number of lanes, of integers of this width.
pub(super) fn lanes_of(ty: Type, bits: u32) -> Type {
    ty.with_scalar(Type::Int(bits as u16))
}

impl Legalizer<'_> {
    /// A conversion register by register, if there is one.
    pub fn convert(&mut self, op: CastOp, value: Value, to: Type) -> Option<Value> {
        let (from, bits) = (self.ty(value), to.scalar().bits());
        let width = from.scalar().bits();
        Some(match (op, width, bits) {
            (SExt | ZExt, ..) if is_mask(from) && in_registers(to) => {
                let mask = self.mask(value, bits);
                if op == SExt { mask } else { self.by(And, mask, 1) }
            }
            (Trunc, ..) if in_registers(from) && is_mask(to) => {
                let low = self.by(And, value, 1);
                self.test(IntPredicate::Eq, low, 1)
            }
            _ if !in_registers(from) || !in_registers(to) => return None,
            (PtrToInt | IntToPtr, ..) if width == bits => self.reinterpret(value, to),
            (SExt, _, ..=32) => {
                let repeated = self.repeated(value, bits);
                self.by(AShr, repeated, bits - width)
            }
            (SExt, ..32, _) | (SiToFp | UiToFp, ..32, _) => {
                let extended = self.resize(value, 32, op != UiToFp);
                self.cast(if op == SExt { SExt } else { SiToFp }, extended, to)
            }
            (SExt | ZExt, ..) => {
                let zero = self.int(from, 0);
                let upper = if op == SExt { self.by(AShr, value, 31) } else { zero };
                let doubled = self.interleave(value, upper);
                self.cast(op, doubled, to)
            }
            (Trunc, 64, _) => {
                let halves = self.bitcast(value, Type::Vector(Lane::Int(32), 2 * from.lanes() as u16));
                let low = self.alternate_lanes(halves, 0);
                self.cast(op, low, to)
            }
            (Trunc, _, 8) => {
                let low = self.by(And, value, 0xff);
                self.saturate(low, 8, false)
            }
            (Trunc, ..) => self.middle_words(value, 0),
            (SiToFp | FpToSi, 32, 32) => self.by_register(Op::Cast(op), &[value], to),
            (SiToFp, 32, 64) => self.widen_by(X86::Cvtdq2pd, value, to),
            (FpExt, 32, 64) => self.widen_by(X86::Cvtps2pd, value, to),
            (FpTrunc, 64, 32) => self.narrow_by(X86::Cvtpd2ps, value, to),
            (FpToSi, 64, 32) => self.narrow_by(X86::Cvttpd2dq, value, to),
            (FpToSi | FpToUi, _, ..32) => {
                let whole = self.cast(FpToSi, value, lanes_of(to, 32));
                if (op, bits) == (FpToUi, 16) {
                    self.cast(Trunc, whole, to)
                } else {
                    self.saturate(whole, bits, op == FpToSi)
                }
            }
            (FpToUi, 32, 32) => {
                // From 2^31 up the signed conversion gives just the sign bit, and that of the float less 2^31 the others.
                let limit = self.with_words(from, &[2f32.powi(31).to_bits().into()]);
                let lowered = self.binary(FSub, value, limit);
                let [small, large] = [value, lowered].map(|float| self.cast(FpToSi, float, to));
                let is_large = self.signs(small);
                let rest = self.binary(And, is_large, large);
                self.binary(Or, rest, small)
            }
            (UiToFp, 32, _) => self.unsigned_to_floats(value, to),
            _ => return None,
        })
    }

    /// Each lane of `low`, below that of `high` in a lane of twice the width.
    pub fn interleave(&mut self, low: Value, high: Value) -> Value {
        let (ty, lanes) = (self.ty(low), self.ty(low).lanes() as i64);
        let both = self.shuffle(low, high, &(0..lanes).flat_map(|lane| [lane, lanes + lane]).collect::<Vec<_>>());
        self.bitcast(both, lanes_of(ty, 2 * self.width(low)))
    }

    /// Every other lane, from the `first`.
    fn alternate_lanes(&mut self, vector: Value, first: i64) -> Value {
        self.shuffle(vector, vector, &(first..self.ty(vector).lanes() as i64).step_by(2).collect::<Vec<_>>())
    }

    /// Each lane, repeated until it has this many `bits`.
    fn repeated(&mut self, mut vector: Value, bits: u32) -> Value {
        while self.width(vector) < bits {
            vector = self.interleave(vector, vector);
        }
        vector
    }

    /// A mask with lanes of another width.
    pub fn resize_mask(&mut self, mask: Value, bits: u32) -> Value {
        let mask = if self.width(mask) == 64 && bits < 64 { self.resize(mask, 32, true) } else { mask };
        if bits < self.width(mask) { self.saturate(mask, bits, true) } else { self.repeated(mask, bits) }
    }

    /// Signed lanes of 16 or 32 bits as the nearest numbers of fewer `bits`. Those of 16 must be `signed`.
    pub fn saturate(&mut self, mut vector: Value, bits: u32, signed: bool) -> Value {
        while self.width(vector) > bits {
            let half = lanes_of(self.ty(vector), self.width(vector) / 2);
            let op = match half.scalar() {
                Type::I16 => X86::Packssdw,
                _ if signed => X86::Packsswb,
                _ => X86::Packuswb,
            };
            let (registers, part) = (self.parts(vector), leaf_types(half)[0]);
            let packed = registers.chunks(2).map(|pair| self.machine(op, &[pair[0], pair[pair.len() - 1]], &[part])[0]);
            let packed = packed.collect();
            vector = self.join(half, packed);
        }
        vector
    }

    /// The 16 bits of each 32-bit lane that start at bit `low`.
    pub fn middle_words(&mut self, vector: Value, low: u32) -> Value {
        let raised = if low < 16 { self.by(Shl, vector, 16 - low) } else { vector };
        let extended = self.by(AShr, raised, 16);
        self.saturate(extended, 16, true)
    }

    /// A conversion whose instruction reads half a register.
    fn widen_by(&mut self, op: X86, vector: Value, to: Type) -> Value {
        let registers = self.parts(vector);
        let mut convert = |(index, part): (usize, Type)| {
            let register = registers[index / 2];
            let half = if index % 2 == 0 { register } else { self.shuffle(register, register, &[2, 3, 2, 3]) };
            self.machine(op, &[half], &[part])[0]
        };
        let converted = leaf_types(to).into_iter().enumerate().map(&mut convert).collect();
        self.join(to, converted)
    }

    /// A conversion whose instruction fills half a register.
    fn narrow_by(&mut self, op: X86, vector: Value, to: Type) -> Value {
        let halves = self.packed(op, &[vector], QUADWORDS.with_lanes(2 * leaf_types(self.ty(vector)).len()));
        let picks: Vec<_> = (0..to.lanes() as i64).map(|lane| lane / 2 * 4 + lane % 2).collect();
        let lanes = self.bitcast(halves, to.with_lanes(2 * self.ty(halves).lanes()));
        self.shuffle(lanes, lanes, &picks)
    }

    /// Each of the two terms is exact, so only their sum is rounded.
    fn unsigned_to_floats(&mut self, vector: Value, to: Type) -> Value {
        let (first, second) = if to.scalar() == Type::Double {
            let lowered = self.by(Xor, vector, i32::MIN);
            (self.cast(SiToFp, lowered, to), self.with_words(to, &[2f64.powi(31).to_bits()]))
        } else {
            let halves = [self.by(LShr, vector, 16), self.by(And, vector, 0xffff)];
            let [high, low] = halves.map(|half| self.cast(SiToFp, half, to));
            let scale = self.with_words(to, &[65536f32.to_bits().into()]);
            (self.binary(FMul, high, scale), low)
        };
        self.binary(FAdd, first, second)
    }
}
