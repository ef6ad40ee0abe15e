//! Scalar floating-point arithmetic, with SSE2.

use regcert_ir::{self as ir, BinaryOp, FloatPredicate, Inst};
use regcert_model::Type;
use regcert_model::x64::{Address, Op, Size};

use super::Selection;
use super::draft::{Register, Source};

pub(super) fn by_precision<T>(ty: Type, single: T, double: T) -> T {
    if ty == Type::F32 { single } else { double }
}

impl Selection<'_> {
    /// `result = left op right`, with a two-address SSE instruction that reads `size` bytes.
    pub(super) fn sse(&mut self, op: Op, result: Register, left: Register, right: impl Into<Source>, size: Size) {
        self.code.op(op).update(result, left, size).source(right, size).emit();
    }

    /// Whether `value` is a `float` or a `double`. If not, the current instruction is refused.
    pub(super) fn require_sse_float(&mut self, value: ir::Value) -> bool {
        let is_supported = matches!(self.ir.ty(value), ir::Type::Float | ir::Type::Double);
        if !is_supported {
            self.refuse_current();
        }
        is_supported
    }

    pub(super) fn float_binary(&mut self, inst: Inst, op: BinaryOp) {
        let (result, &[left, right]) = (self.result(inst), self.ir.operands(inst)) else { return };
        let (single, double, (left, right)) = match op {
            _ if !self.require_sse_float(left) => return,
            BinaryOp::FAdd => (Op::Addss, Op::Addsd, self.commute(left, right)),
            BinaryOp::FMul => (Op::Mulss, Op::Mulsd, self.commute(left, right)),
            BinaryOp::FSub => (Op::Subss, Op::Subsd, (left, right)),
            BinaryOp::FDiv => (Op::Divss, Op::Divsd, (left, right)),
            _ => return self.refuse_current(),
        };
        let (right, left) = (self.register_or_memory(right), self.fresh_register(left));
        self.sse(by_precision(result.ty, single, double), result, left, right, result.size());
    }

    pub(super) fn float_negate(&mut self, inst: Inst) {
        let (result, input) = (self.result(inst), self.ir.operands(inst)[0]);
        let (sign, input) = (self.sign_mask(input, false), self.register(input));
        self.sse(Op::Xorps, result, input, sign, Size::Xmmword);
    }

    pub(super) fn float_absolute(&mut self, result: Register, input: ir::Value) {
        let (magnitude, input) = (self.sign_mask(input, true), self.register(input));
        self.sse(Op::Andps, result, input, magnitude, Size::Xmmword);
    }

    pub(super) fn copy_sign(&mut self, result: Register, magnitude: ir::Value, sign: ir::Value) {
        let (absolute, sign_bit) = (self.code.temporary(result.ty), self.code.temporary(result.ty));
        self.float_absolute(absolute, magnitude);
        let (mask, sign) = (self.sign_mask(sign, false), self.register(sign));
        self.sse(Op::Andps, sign_bit, sign, mask, Size::Xmmword);
        self.sse(Op::Orps, result, absolute, sign_bit, Size::Xmmword);
    }

    pub(super) fn square_root(&mut self, result: Register, input: ir::Value) {
        if self.require_sse_float(input) {
            let (op, input) = (by_precision(result.ty, Op::Sqrtss, Op::Sqrtsd), self.register(input));
            self.code.op(op).update(result, input, result.size()).again().emit();
        }
    }

    /// Selects `a < b ? a : b` and its like, which is what `minsd` and `maxsd` compute even for NaNs and zeros.
    pub(super) fn float_extreme(
        &mut self,
        result: Register,
        condition: ir::Value,
        yes: ir::Value,
        no: ir::Value,
    ) -> bool {
        let Some((ir::Op::FCmp(predicate), &[a, b], _)) = self.pattern(condition) else { return false };
        let (small, large) = match predicate {
            _ if !matches!(self.ir.ty(yes), ir::Type::Float | ir::Type::Double) => return false,
            FloatPredicate::Olt => (a, b),
            FloatPredicate::Ogt => (b, a),
            _ => return false,
        };
        let op = match (yes, no) {
            pair if pair == (small, large) => by_precision(result.ty, Op::Minss, Op::Minsd),
            pair if pair == (large, small) => by_precision(result.ty, Op::Maxss, Op::Maxsd),
            _ => return false,
        };
        let (yes, no) = (self.register(yes), self.register(no));
        self.sse(op, result, yes, no, result.size());
        true
    }

    /// A vector with the sign bit of a float like `value` alone, or with all but that.
    fn sign_mask(&mut self, value: ir::Value, inverted: bool) -> Address<regcert_model::Value> {
        let sign = 1u128 << (self.ir.ty(value).bits() - 1);
        self.pooled(if inverted { !sign } else { sign }, Type::V128)
    }
}
