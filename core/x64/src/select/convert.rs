//! Conversions between integer widths, and between integers and floats.

use regcert_ir::{self as ir, CastOp, Inst};
use regcert_model::Type;
use regcert_model::x64::{Cond, Op, Size};

use super::Selection;
use super::draft::{Register, Source, exact_size};
use super::float::by_precision;
use super::operand::Literal;

impl Selection<'_> {
    pub(super) fn convert(&mut self, inst: Inst, op: CastOp) {
        let (result, input) = (self.result(inst), self.ir.operands(inst)[0]);
        let (from, to) = (self.ir.ty(input), self.ir.ty(self.ir.result(inst)));

        match op {
            CastOp::Trunc | CastOp::PtrToInt => {
                let input = self.register(input);
                self.alu(Op::And, result, input.viewed_as(Type::I8), 1);
            }
            CastOp::ZExt | CastOp::IntToPtr => self.zero_extend_into(result, input),
            CastOp::SExt => self.sign_extend_into(result, input),
            CastOp::Bitcast => {
                let input = self.register(input);
                self.transfer(result, input);
            }

            CastOp::FpExt | CastOp::FpTrunc => {
                let (ty, source) = (self.type_of(input), self.register_or_memory(input));
                let op = by_precision(ty, Op::Cvtss2sd, Op::Cvtsd2ss);
                self.code.op(op).write(result, result.size()).source(source, exact_size(ty)).emit();
            }
            CastOp::FpToUi if to.bits() == 64 => self.float_to_unsigned(result, input),
            CastOp::FpToSi | CastOp::FpToUi => {
                let size = if op == CastOp::FpToUi && to.bits() == 32 { Size::Qword } else { result.full_size() };
                let (ty, source) = (self.type_of(input), self.register_or_memory(input));
                let whole = if to == ir::Type::I1 { self.code.temporary(result.ty) } else { result };
                self.truncate_float(whole, size, source, ty);
                if whole != result {
                    self.alu(Op::And, result, whole, 1);
                }
            }
            CastOp::SiToFp => {
                let input = self.sign_extended(input, Type::I32);
                self.integer_to_float(result, input);
            }
            CastOp::UiToFp if from.bits() == 64 && !self.ir[inst].flags.contains(ir::Flags::NNEG) => {
                self.unsigned_to_float(result, input);
            }
            CastOp::UiToFp => {
                let input = self.zero_extended(input, Type::I64);
                self.integer_to_float(result, input);
            }
        }
    }

    pub(super) fn zero_extend_into(&mut self, result: Register, value: ir::Value) {
        let (size, source) = (exact_size(self.type_of(value)), self.register_or_memory(value));
        let op = if size == Size::Dword { Op::Mov } else { Op::Movzx };
        self.code.op(op).write(result, Size::Dword).source(source, size).emit();
    }

    pub(super) fn sign_extend_into(&mut self, result: Register, value: ir::Value) {
        if self.ir.ty(value) == ir::Type::I1 {
            let bit = self.code.temporary(result.ty);
            self.zero_extend_into(bit, value);
            return self.unary(Op::Neg, result, bit);
        }
        let (size, source) = (exact_size(self.type_of(value)), self.register_or_memory(value));
        let op = if size == Size::Dword { Op::Movsxd } else { Op::Movsx };
        self.code.op(op).write(result, result.full_size()).source(source, size).emit();
    }

    /// Moves the bits of `input` between a general and an SSE register.
    pub(super) fn transfer(&mut self, result: Register, input: Register) {
        let size = result.full_size().min(input.full_size());
        let op = if size == Size::Qword { Op::Movq } else { Op::Movd };
        self.code.op(op).write(result, size).read(input, size).emit();
    }

    /// The bits of `input` in a new register of the other class.
    pub(super) fn transferred(&mut self, input: Register, ty: Type) -> Register {
        let result = self.code.temporary(ty);
        self.transfer(result, input);
        result
    }

    fn truncate_float(&mut self, result: Register, size: Size, source: Source, ty: Type) {
        let op = by_precision(ty, Op::Cvttss2si, Op::Cvttsd2si);
        self.code.op(op).write(result, size).source(source, exact_size(ty)).emit();
    }

    /// From 2^63 up the signed conversion gives just the sign bit, and that of `input - 2^63` gives the others.
    fn float_to_unsigned(&mut self, result: Register, input: ir::Value) {
        let input = self.register(input);
        let bits = by_precision(input.ty, 2f32.powi(63).to_bits().into(), 2f64.powi(63).to_bits().into());
        let (limit, lowered) = (self.pooled(bits, input.ty), self.code.temporary(input.ty));
        self.sse(by_precision(input.ty, Op::Subss, Op::Subsd), lowered, input, limit, input.size());
        let [small, large] = [input, lowered].map(|float| {
            let whole = self.code.temporary(Type::I64);
            self.truncate_float(whole, Size::Qword, float.into(), float.ty);
            whole
        });
        let is_large = self.compute(Op::Sar, small, 63);
        let rest = self.compute(Op::And, is_large, large);
        self.alu(Op::Or, result, rest, small);
    }

    /// Converts a signed `i32` or `i64`. The instruction keeps the upper lanes of its destination, and so waits for
    /// whatever wrote them, unless they were just cleared.
    fn integer_to_float(&mut self, result: Register, input: Register) {
        let cleared = self.literal(Literal::Bits(0), result.ty, false);
        let op = by_precision(result.ty, Op::Cvtsi2ss, Op::Cvtsi2sd);
        self.code.op(op).update(result, cleared, result.size()).source(input, input.size()).emit();
    }

    /// From 2^63 up, converts half the input and doubles it. The bit that halving drops is kept for the rounding.
    fn unsigned_to_float(&mut self, result: Register, input: ir::Value) {
        let input = self.register(input);
        let (half, odd) = (self.compute(Op::Shr, input, 1), self.compute(Op::And, input, 1));
        let halved = self.compute(Op::Or, half, odd);
        let chosen = self.code.temporary(Type::I64);
        self.code.op(Op::Cmp).read(input, Size::Qword).imm(0).emit();
        self.conditional_move(Cond::L, chosen, halved.into(), input);
        let (converted, extra) = (self.code.temporary(result.ty), self.code.temporary(result.ty));
        self.integer_to_float(converted, chosen);
        let is_large = self.compute(Op::Sar, input, 63);
        let mask = self.transferred(is_large, result.ty);
        self.sse(Op::Andps, extra, mask, converted, Size::Xmmword);
        self.sse(by_precision(result.ty, Op::Addss, Op::Addsd), result, converted, extra, result.size());
    }
}
