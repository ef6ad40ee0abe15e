//! Vectors of 128 bits, with SSE2 and what more the function allows. Legalization leaves only what takes one instruction, or a few.

mod shuffle;

use regcert_ir::{self as ir, BinaryOp, CastOp, FloatPredicate, Inst, IntPredicate, Intrinsic, Lane};
use regcert_model::Type;

use regcert_model::x64::{Op, Size};

use super::Selection;
use super::draft::{Register, Source};

/// The two-operand instruction that does `op` on these lanes, and whether its operands commute.
fn packed(op: ir::Op, lane: Lane) -> Option<(Op, bool)> {
    use ir::Op::{Binary, ICmp, Intrinsic as Named};
    let by_width = |ops: &[Op]| ops.get(lane.ty().store_size().ilog2() as usize).copied();
    let by_format = |single, double| if lane == Lane::Float { single } else { double };
    Some(match (op, lane) {
        (Binary(BinaryOp::Add), _) => (by_width(&[Op::Paddb, Op::Paddw, Op::Paddd, Op::Paddq])?, true),
        (Binary(BinaryOp::Sub), _) => (by_width(&[Op::Psubb, Op::Psubw, Op::Psubd, Op::Psubq])?, false),
        (Binary(BinaryOp::Mul), Lane::Int(16)) => (Op::Pmullw, true),
        (Binary(BinaryOp::Mul), Lane::Int(32)) => (Op::Pmulld, true),
        (Binary(BinaryOp::And), _) => (Op::Pand, true),
        (Binary(BinaryOp::Or), _) => (Op::Por, true),
        (Binary(BinaryOp::Xor), _) => (Op::Pxor, true),
        (Binary(BinaryOp::FAdd), _) => (by_format(Op::Addps, Op::Addpd), true),
        (Binary(BinaryOp::FSub), _) => (by_format(Op::Subps, Op::Subpd), false),
        (Binary(BinaryOp::FMul), _) => (by_format(Op::Mulps, Op::Mulpd), true),
        (Binary(BinaryOp::FDiv), _) => (by_format(Op::Divps, Op::Divpd), false),
        (ICmp(IntPredicate::Eq), _) => (by_width(&[Op::Pcmpeqb, Op::Pcmpeqw, Op::Pcmpeqd, Op::Pcmpeqq])?, true),
        (ICmp(IntPredicate::Sgt), _) => (by_width(&[Op::Pcmpgtb, Op::Pcmpgtw, Op::Pcmpgtd, Op::Pcmpgtq])?, false),
        (Named(Intrinsic::SAddSat), _) => (by_width(&[Op::Paddsb, Op::Paddsw])?, true),
        (Named(Intrinsic::UAddSat), _) => (by_width(&[Op::Paddusb, Op::Paddusw])?, true),
        (Named(Intrinsic::SSubSat), _) => (by_width(&[Op::Psubsb, Op::Psubsw])?, false),
        (Named(Intrinsic::USubSat), _) => (by_width(&[Op::Psubusb, Op::Psubusw])?, false),
        (Named(Intrinsic::UMin), _) => (by_width(&[Op::Pminub, Op::Pminuw, Op::Pminud])?, true),
        (Named(Intrinsic::UMax), _) => (by_width(&[Op::Pmaxub, Op::Pmaxuw, Op::Pmaxud])?, true),
        (Named(Intrinsic::SMin), _) => (by_width(&[Op::Pminsb, Op::Pminsw, Op::Pminsd])?, true),
        (Named(Intrinsic::SMax), _) => (by_width(&[Op::Pmaxsb, Op::Pmaxsw, Op::Pmaxsd])?, true),
        _ => return None,
    })
}

fn packed_shift(op: BinaryOp, lane: Lane) -> Option<Op> {
    Some(match (op, lane) {
        (BinaryOp::Shl, Lane::Int(16)) => Op::Psllw,
        (BinaryOp::Shl, Lane::Int(32)) => Op::Pslld,
        (BinaryOp::Shl, Lane::Int(64)) => Op::Psllq,
        (BinaryOp::LShr, Lane::Int(16)) => Op::Psrlw,
        (BinaryOp::LShr, Lane::Int(32)) => Op::Psrld,
        (BinaryOp::LShr, Lane::Int(64)) => Op::Psrlq,
        (BinaryOp::AShr, Lane::Int(16)) => Op::Psraw,
        (BinaryOp::AShr, Lane::Int(32)) => Op::Psrad,
        _ => return None,
    })
}

impl Selection<'_> {
    /// Selects an instruction with a vector among its operands or results. Loads, stores, calls, phis and selects with
    /// one condition do not come here.
    pub(super) fn vector(&mut self, inst: Inst) {
        let result = self.result(inst);
        match self.vector_value(inst) {
            Some(value) => self.code.copy(result, value),
            None => self.refuse_current(),
        }
    }

    fn vector_value(&mut self, inst: Inst) -> Option<Register> {
        let (op, operands) = (self.ir[inst].op, self.ir.operands(inst));
        let ty = self.ir.ty(operands[0]);
        let lane_bytes = ty.scalar().store_size() as usize;
        match (op, operands) {
            (ir::Op::Cast(CastOp::SExt), &[holds]) => self.comparison_mask(self.ir.defining(holds)?),
            (ir::Op::Cast(CastOp::Bitcast), &[holds]) => self.sign_bits(self.ir.defining(holds)?),
            _ if ty.bits() != 128 => None,
            (ir::Op::Shuffle, &[first, second]) => Some(self.shuffle(first, second, self.ir.numbers(inst), lane_bytes)),
            (ir::Op::ExtractElement, &[vector, lane]) => {
                let (vector, ty) = (self.register(vector), self.machine_type(ty.scalar()));
                Some(self.extract_lane(vector, self.unsigned(lane)? as usize, ty))
            }
            (ir::Op::InsertElement, &[vector, scalar, lane]) => {
                Some(self.insert_lane(vector, scalar, self.unsigned(lane)? as usize))
            }
            (ir::Op::Cast(CastOp::SiToFp), &[input]) => Some(self.packed_unary(Op::Cvtdq2ps, input)),
            (ir::Op::Cast(CastOp::FpToSi), &[input]) => Some(self.packed_unary(Op::Cvttps2dq, input)),
            (ir::Op::Intrinsic(Intrinsic::Sqrt), &[input]) => {
                Some(self.packed_unary(if lane_bytes == 4 { Op::Sqrtps } else { Op::Sqrtpd }, input))
            }
            (ir::Op::Binary(op @ (BinaryOp::Shl | BinaryOp::LShr | BinaryOp::AShr)), &[input, amounts]) => {
                let (input, amount) = (self.register(input), self.constant_bits(amounts)? as u8);
                Some(self.shifted(packed_shift(op, ty.lane())?, input, amount))
            }
            (ir::Op::Binary(BinaryOp::And), &[left, right])
                if let Some((inverted, other)) =
                    self.inverted(left).zip(Some(right)).or(self.inverted(right).zip(Some(left))) =>
            {
                let (other, inverted) = (self.register_or_memory(other), self.fresh_register(inverted));
                Some(self.combined(Op::Pandn, inverted, other))
            }
            (_, &[left, right]) => self.packed_binary(op, left, right),
            _ => None,
        }
    }

    /// Selects the SSE instruction that legalization has asked for.
    pub(super) fn packed_instruction(&mut self, inst: Inst, op: Op, operands: &[ir::Value]) {
        let result = self.result(inst);
        match *operands {
            [input] if matches!(op, Op::Cvtps2pd | Op::Cvtdq2pd) => {
                let input = self.low_half(input);
                self.code.op(op).write(result, Size::Xmmword).source(input, Size::Qword).emit();
            }
            [input] => {
                let converted = self.packed_unary(op, input);
                self.code.copy(result, converted);
            }
            [left, right] => {
                let commutes =
                    matches!(op, Op::Pmuludq | Op::Pmulhw | Op::Pmulhuw | Op::Pmaddwd | Op::Pavgb | Op::Pavgw);
                let (left, right) = if commutes { self.commute(left, right) } else { (left, right) };
                let (right, left) = (self.register_or_memory(right), self.fresh_register(left));
                self.sse(op, result, left, right, Size::Xmmword);
            }
            _ => self.refuse_current(),
        }
    }

    /// The low 64 bits of `vector`, in memory if that is where they come from.
    fn low_half(&mut self, vector: ir::Value) -> Source {
        let fact = self.facts[vector];
        match self.pattern(fact.root) {
            Some((ir::Op::InsertElement, &[_, scalar, lane], _))
                if fact.uses == 1
                    && self.unsigned(lane) == Some(0)
                    && self.ir.ty(scalar).bits() == 64
                    && let Some(pointer) = self.foldable_load(scalar) =>
            {
                self.address(pointer).into()
            }
            _ => self.register(vector).into(),
        }
    }

    /// The vector of which `value` is the complement, if nothing else uses that.
    fn inverted(&self, value: ir::Value) -> Option<ir::Value> {
        let (ir::Op::Binary(BinaryOp::Xor), &[inner, ones], _) = self.sole_pattern(value)? else { return None };
        (self.constant_bits(ones) == Some(u128::MAX)).then_some(inner)
    }

    /// `left op right` in a new register.
    fn combined(&mut self, op: Op, left: Register, right: impl Into<Source>) -> Register {
        let result = self.code.temporary(Type::V128);
        self.sse(op, result, left, right, Size::Xmmword);
        result
    }

    /// The same with an immediate.
    fn combined_by(&mut self, op: Op, left: Register, right: impl Into<Source>, selector: u8) -> Register {
        let result = self.code.temporary(Type::V128);
        self.code.op(op).update(result, left, Size::Xmmword).source(right, Size::Xmmword).imm(selector.into()).emit();
        result
    }

    fn shifted(&mut self, op: Op, input: Register, amount: u8) -> Register {
        let result = self.code.temporary(Type::V128);
        self.code.op(op).update(result, input, Size::Xmmword).imm(amount.into()).emit();
        result
    }

    fn packed_unary(&mut self, op: Op, input: ir::Value) -> Register {
        let (result, input) = (self.code.temporary(Type::V128), self.register_or_memory(input));
        self.code.op(op).write(result, Size::Xmmword).source(input, Size::Xmmword).emit();
        result
    }

    fn packed_binary(&mut self, op: ir::Op, left: ir::Value, right: ir::Value) -> Option<Register> {
        let (op, commutes) = packed(op, self.ir.ty(left).lane())?;
        let (left, right) = if commutes { self.commute(left, right) } else { (left, right) };
        let (right, left) = (self.register_or_memory(right), self.fresh_register(left));
        Some(self.combined(op, left, right))
    }

    /// All ones in each lane where the comparison holds.
    fn comparison_mask(&mut self, comparison: Inst) -> Option<Register> {
        use FloatPredicate::*;
        let (op, &[left, right]) = (self.ir[comparison].op, self.ir.operands(comparison)) else { return None };
        let ir::Op::FCmp(predicate) = op else { return self.packed_binary(op, left, right) };
        let selector = [Oeq, Olt, Ole, Uno, Une, Uge, Ugt, Ord].iter().position(|&known| known == predicate)?;
        let op = if self.ir.ty(left).lane() == Lane::Float { Op::Cmpps } else { Op::Cmppd };
        let (right, left) = (self.register_or_memory(right), self.fresh_register(left));
        Some(self.combined_by(op, left, right, selector as u8))
    }

    /// The results of `icmp slt <16 x i8> x, 0` as an integer.
    fn sign_bits(&mut self, comparison: Inst) -> Option<Register> {
        let (ir::Op::ICmp(IntPredicate::Slt), &[bytes, zero]) = (self.ir[comparison].op, self.ir.operands(comparison))
        else {
            return None;
        };
        self.constant_bits(zero)
            .filter(|&bits| bits == 0 && self.ir.ty(bytes) == ir::Type::Vector(Lane::Int(8), 16))?;
        let (result, bytes) = (self.code.temporary(Type::I16), self.register(bytes));
        self.code.op(Op::Pmovmskb).write(result, Size::Dword).read(bytes, Size::Xmmword).emit();
        Some(result)
    }
}
