//! Shorthands for expansions. Each legalizes what it emits, and skips the operations that limbs of zero make idle.

use super::Legalizer;
use super::bounds::uniform_number;
use crate::{BinaryOp, CastOp, Constant, FloatPredicate, IntPredicate, Intrinsic, Op, Type, Value};

impl Legalizer<'_> {
    pub fn ty(&self, value: Value) -> Type {
        self.out.ty(value)
    }

    /// The width of a scalar, or of a lane.
    pub fn width(&self, value: Value) -> u32 {
        self.ty(value).scalar().bits()
    }

    pub fn int(&mut self, ty: Type, number: i64) -> Value {
        self.out.int(ty, number)
    }

    /// A constant of any type, with the bits in `ones` set in each lane.
    pub fn with_bits(&mut self, ty: Type, ones: std::ops::Range<u32>) -> Value {
        let mut words = vec![0u64; ty.scalar().bits().div_ceil(64) as usize];
        ones.for_each(|bit| words[bit as usize / 64] |= 1 << (bit % 64));
        self.with_words(ty, &words)
    }

    pub fn with_words(&mut self, ty: Type, words: &[u64]) -> Value {
        let lane = self.out.function_mut().add_bits(ty.scalar(), words);
        if ty.is_vector() { self.out.function_mut().add_vector(&vec![lane; ty.lanes()]) } else { lane }
    }

    pub fn sign_bit(&mut self, ty: Type) -> Value {
        let bits = ty.scalar().bits();
        self.with_bits(ty, bits - 1..bits)
    }

    pub fn all_but_sign_bit(&mut self, ty: Type) -> Value {
        self.with_bits(ty, 0..ty.scalar().bits() - 1)
    }

    /// A constant that fits in 64 bits; of a vector, the one in every lane that is defined.
    pub fn number(&self, value: Value) -> Option<u64> {
        let function = self.out.function();
        match function.constant(value)? {
            Constant::Bits(bits) => Some(bits),
            Constant::Wide(words) => {
                let words = &function.words[words.range()];
                words[1..].iter().all(|&word| word == 0).then_some(words[0])
            }
            Constant::Vector(lanes) => {
                let lanes = function.operands[lanes.range()].iter().filter(|&&lane| !self.is_undefined(lane));
                let mut numbers = lanes.map(|&lane| self.number(lane));
                numbers.next()?.filter(|&first| numbers.all(|number| number == Some(first)))
            }
            _ => None,
        }
    }

    /// Whether a value is `undef` or `poison`, rather than a name for parts.
    pub fn is_undefined(&self, value: Value) -> bool {
        matches!(self.out.function().constant(value), Some(Constant::Undef | Constant::Poison))
            && !self.parts.contains_key(&value)
    }

    pub fn is_zero(&self, value: Value) -> bool {
        self.out.function().bits(value) == Some(0)
            || self.ty(value).is_vector() && uniform_number(self.out.function(), value) == Some(0)
    }

    pub fn op(&mut self, op: Op, operands: &[Value], result: Type) -> Value {
        self.lower(op, operands, &[result])[0]
    }

    pub fn binary(&mut self, op: BinaryOp, left: Value, right: Value) -> Value {
        use BinaryOp::*;
        match op {
            Add | Sub | Or | Xor | Shl | LShr | AShr if self.is_zero(right) => left,
            Mul | And | Shl | LShr | AShr if self.is_zero(left) => left,
            Add | Or | Xor if self.is_zero(left) => right,
            Mul | And if self.is_zero(right) => right,
            _ => self.op(Op::Binary(op), &[left, right], self.ty(left)),
        }
    }

    /// An operation with a constant on the right.
    pub fn by(&mut self, op: BinaryOp, left: Value, right: impl Into<i64>) -> Value {
        let right = self.int(self.ty(left), right.into());
        self.binary(op, left, right)
    }

    pub fn not(&mut self, value: Value) -> Value {
        self.by(BinaryOp::Xor, value, -1)
    }

    /// The sign in every bit.
    pub fn signs(&mut self, value: Value) -> Value {
        self.by(BinaryOp::AShr, value, self.width(value) - 1)
    }

    pub fn icmp(&mut self, predicate: IntPredicate, left: Value, right: Value) -> Value {
        self.op(Op::ICmp(predicate), &[left, right], self.ty(left).with_scalar(Type::I1))
    }

    /// A comparison with a constant.
    pub fn test(&mut self, predicate: IntPredicate, left: Value, right: i64) -> Value {
        let right = self.int(self.ty(left), right);
        self.icmp(predicate, left, right)
    }

    pub fn fcmp(&mut self, predicate: FloatPredicate, left: Value, right: Value) -> Value {
        self.op(Op::FCmp(predicate), &[left, right], self.ty(left).with_scalar(Type::I1))
    }

    pub fn select(&mut self, condition: Value, if_true: Value, if_false: Value) -> Value {
        self.op(Op::Select, &[condition, if_true, if_false], self.ty(if_true))
    }

    /// A conversion, or nothing if the value has that type.
    pub fn cast(&mut self, op: CastOp, value: Value, to: Type) -> Value {
        match self.out.function().bits(value) {
            _ if self.ty(value) == to => value,
            Some(bits) if matches!(op, CastOp::Trunc | CastOp::ZExt | CastOp::PtrToInt) => self.with_words(to, &[bits]),
            _ => self.op(Op::Cast(op), &[value], to),
        }
    }

    pub fn bitcast(&mut self, value: Value, to: Type) -> Value {
        self.cast(CastOp::Bitcast, value, to)
    }

    /// The bits of a float, or of each lane, as an integer.
    pub fn bits_of(&mut self, value: Value) -> Value {
        self.bitcast(value, self.ty(value).with_scalar(Type::Int(self.width(value) as u16)))
    }

    /// An integer, or each lane, cut or extended to `bits`.
    pub fn resize(&mut self, value: Value, bits: u32, signed: bool) -> Value {
        let extension = if signed { CastOp::SExt } else { CastOp::ZExt };
        let op = if bits < self.width(value) { CastOp::Trunc } else { extension };
        self.cast(op, value, self.ty(value).with_scalar(Type::Int(bits as u16)))
    }

    /// The same for a vector, where a constant stays one.
    pub fn resize_lanes(&mut self, vector: Value, bits: u32, signed: bool) -> Value {
        let number = uniform_number(self.out.function(), vector);
        match number.map(|number| if signed { number } else { self.number(vector).unwrap_or(0) as i64 }) {
            Some(number) => self.int(self.ty(vector).with_scalar(Type::Int(bits as u16)), number),
            None => self.resize(vector, bits, signed),
        }
    }

    /// An intrinsic whose result has the type of its first operand.
    pub fn intrinsic(&mut self, intrinsic: Intrinsic, operands: &[Value]) -> Value {
        self.op(Op::Intrinsic(intrinsic), operands, self.ty(operands[0]))
    }

    /// A `with.overflow` intrinsic.
    pub fn overflowing(&mut self, intrinsic: Intrinsic, left: Value, right: Value) -> (Value, Value) {
        let ty = self.ty(left);
        let results = self.lower(Op::Intrinsic(intrinsic), &[left, right], &[ty, ty.with_scalar(Type::I1)]);
        (results[0], results[1])
    }

    pub fn offset(&mut self, address: Value, bytes: u32) -> Value {
        if bytes == 0 { address } else { self.out.address(address, bytes.into(), &[]) }
    }

    /// Emits a loop that runs `body` on the `state` until the `i1` that it returns is true. Returns the last state.
    pub fn repeat(
        &mut self,
        state: &[Value],
        body: impl FnOnce(&mut Self, &[Value]) -> (Vec<Value>, Value),
    ) -> Vec<Value> {
        let first: Vec<_> = state.iter().flat_map(|&value| self.leaves(value)).collect();
        let (before, header, after) = (self.out.current_block(), self.out.block(), self.out.block());
        self.forget_loads();
        self.out.jump(header);
        self.out.switch_to(header);
        let phis: Vec<_> = first.iter().map(|&leaf| self.out.phi(self.out.ty(leaf))).collect();
        let mut leaves = phis.iter().copied();
        let state: Vec<_> = state.iter().map(|&value| self.assemble(self.ty(value), &mut leaves)).collect();
        let (state, done) = body(self, &state);
        let next: Vec<_> = state.iter().flat_map(|&value| self.leaves(value)).collect();
        for ((phi, first), next) in phis.into_iter().zip(first).zip(next) {
            self.out.add_entry(phi, before, first);
            self.out.add_entry(phi, self.out.current_block(), next);
        }
        self.out.branch(done, after, header);
        self.out.switch_to(after);
        state
    }
}
