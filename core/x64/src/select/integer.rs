//! Integer arithmetic, logic and shifts.

use regcert_ir::{self as ir, BinaryOp, Inst};
use regcert_model::Type;
use regcert_model::source::Feature;
use regcert_model::x64::{Op, Size};

use super::Selection;
use super::draft::{Register, Source};
use super::facts::is_phi;
use super::operand::{Literal, fits_immediate, is_long, sign_extend};

/// The instruction for an operation that x86 can also do on memory in place.
pub(super) fn simple_op(op: BinaryOp) -> Option<Op> {
    Some(match op {
        BinaryOp::Add => Op::Add,
        BinaryOp::Sub => Op::Sub,
        BinaryOp::And => Op::And,
        BinaryOp::Or => Op::Or,
        BinaryOp::Xor => Op::Xor,
        _ => return None,
    })
}

impl Selection<'_> {
    pub(super) fn integer_binary(&mut self, inst: Inst, op: BinaryOp) {
        use BinaryOp::*;
        let (result, &[left, right]) = (self.result(inst), self.ir.operands(inst)) else { return };
        let is_bit = self.ir.ty(left) == ir::Type::I1;
        match op {
            Add | Sub | Xor if is_bit => self.commutative(Op::Xor, result, left, right),
            Mul if is_bit => self.commutative(Op::And, result, left, right),
            URem | SRem if is_bit => self.define_literal(result, Literal::Bits(0)),
            // The only divisor of one bit is 1, and the only shift count 0.
            UDiv | SDiv | Shl | LShr | AShr if is_bit => {
                let left = self.register(left);
                self.assign(result, left);
            }
            Add | Or if self.load_swapped(result, inst) => {}
            Add if self.add_carry(Op::Add, result, left, right) || self.add_carry(Op::Add, result, right, left) => {}
            Sub if self.add_carry(Op::Sub, result, left, right) => {}
            Add => self.add(result, left, right),
            Or => self.commutative(Op::Or, result, left, right),
            And => self.and(result, left, right),
            Xor if self.signed(right) == Some(-1) => {
                let left = self.register(left);
                self.unary(Op::Not, result, left);
            }
            Xor => self.commutative(Op::Xor, result, left, right),
            Sub if self.signed(left) == Some(0) => {
                let right = self.register(right);
                self.unary(Op::Neg, result, right);
            }
            Sub => self.two_address(Op::Sub, result, left, right),
            Mul => self.multiply(result, left, right),
            Shl => {
                let input = self.register(left);
                self.shift(Op::Shl, result, input, right, result.full_size());
            }
            LShr => {
                let input = self.zero_extended(left, Type::I32);
                self.shift(Op::Shr, result, input, right, result.full_size());
            }
            AShr => {
                let input = self.register(left);
                self.shift(Op::Sar, result, input, right, result.size());
            }
            _ => self.divide(result, op, left, right),
        }
    }

    /// Orders the operands of a commutative instruction: the first is overwritten, and the second may be folded.
    pub(super) fn commute(&self, left: ir::Value, right: ir::Value) -> (ir::Value, ir::Value) {
        let merit_as_first = |value| match value {
            _ if self.constant_bits(value).is_some() => 0,
            _ if self.foldable_load(value).is_some() => 1,
            _ if !self.dies_here(value) => 2,
            _ => 3 + u8::from(is_phi(self.ir, self.facts[value].root)),
        };
        match (merit_as_first(left), merit_as_first(right)) {
            // To load and then add is as short as to copy and then add from memory.
            (1, 2) => (left, right),
            (2, 1) => (right, left),
            (first, second) if first < second => (right, left),
            _ => (left, right),
        }
    }

    fn commutative(&mut self, op: Op, result: Register, left: ir::Value, right: ir::Value) {
        let (left, right) = self.commute(left, right);
        self.two_address(op, result, left, right);
    }

    fn two_address(&mut self, op: Op, result: Register, left: ir::Value, right: ir::Value) {
        let right = self.source(right, result.full_size());
        let left = self.fresh_register(left);
        self.alu(op, result, left, right);
    }

    fn add(&mut self, result: Register, left: ir::Value, right: ir::Value) {
        if !self.add_by_lea(result, left, right) {
            self.commutative(Op::Add, result, left, right);
        }
    }

    /// Adds with `lea`, if that saves a copy, a shift or another addition.
    fn add_by_lea(&mut self, result: Register, left: ir::Value, right: ir::Value) -> bool {
        let (mut first, right) = self.commute(left, right);
        let (mut second, mut displacement) = (Some(right), 0);
        if let Some(imm) = self.immediate(right) {
            (second, displacement) = (None, imm);
            if let Some((ir::Op::Binary(BinaryOp::Add), &[a, b], _)) = self.sole_pattern(first)
                && [a, b].iter().all(|&part| self.foldable_load(part).is_none() && self.constant_bits(part).is_none())
            {
                (first, second) = (a, Some(b));
            }
        } else if self.foldable_load(first).or(self.foldable_load(right)).is_some() {
            return false;
        }
        let (base, index) = match (self.scaled(first), second.and_then(|second| self.scaled(second))) {
            (_, Some(index)) => (Some(first), Some(index)),
            (Some(index), None) => (second, Some(index)),
            (None, None) if self.dies_here(first) && (second.is_none() || displacement == 0) => return false,
            (None, None) => (Some(first), second.map(|second| (second, 1))),
        };
        let base = base.map(|base| self.register(base));
        let index = index.map(|(index, scale)| (self.register(index), scale));
        let size = result.full_size();
        self.code.op(Op::Lea).write(result, size).sum(base, index, displacement as i32, size).emit();
        true
    }

    /// `value` as an index and a scale.
    fn scaled(&self, value: ir::Value) -> Option<(ir::Value, u8)> {
        let (ir::Op::Binary(BinaryOp::Shl), &[index, count], _) = self.sole_pattern(value)? else { return None };
        let count = self.unsigned(count).filter(|count| (1..=3).contains(count))?;
        (self.ir.ty(value) != ir::Type::I1).then_some((index, 1 << count))
    }

    fn and(&mut self, result: Register, left: ir::Value, right: ir::Value) {
        let Some(mask) = self.unsigned(right) else { return self.commutative(Op::And, result, left, right) };
        let is_widened = self.code.defined_type(result) != result.ty;
        if result.ty.bytes() < 4 && is_widened {
            let input = self.zero_extended(left, Type::I32);
            return self.alu(Op::And, result, input, mask as i64);
        }
        let kept = [Size::Byte, Size::Word, Size::Dword].into_iter().find(|size| mask == (1 << (8 * size.bytes())) - 1);
        match (kept.filter(|&kept| kept < result.size()), u32::try_from(mask)) {
            (Some(kept), _) => {
                let (op, input) =
                    (if kept == Size::Dword { Op::Mov } else { Op::Movzx }, self.register_or_memory(left));
                self.code.op(op).write(result, Size::Dword).source(input, kept).emit();
            }
            (None, Ok(mask)) if result.ty == Type::I64 => {
                let input = self.register(left);
                self.code.op(Op::And).update(result, input, Size::Dword).imm((mask as i32).into()).emit();
            }
            _ => self.two_address(Op::And, result, left, right),
        }
    }

    pub(super) fn multiply(&mut self, result: Register, left: ir::Value, right: ir::Value) {
        let (left, right) = self.commute(left, right);
        let size = result.full_size();
        if let Some(factor) = self.signed(right) {
            let input = if size == result.size() { self.register_or_memory(left) } else { self.register(left).into() };
            return self.multiply_by_constant(result, input, factor);
        }
        let (right, left) = (self.source(right, size), self.register(left));
        self.code.op(Op::Imul).update(result, left, size).source(right, size).emit();
    }

    /// `result = input * factor`, where `input` is no immediate.
    pub(super) fn multiply_by_constant(&mut self, result: Register, input: Source, factor: i64) {
        let size = result.full_size();
        let factor = sign_extend(factor, 8 * size.bytes());
        match input {
            Source::Reg(input) if matches!(factor, 2 | 3 | 5 | 9) => {
                self.code
                    .op(Op::Lea)
                    .write(result, size)
                    .sum(Some(input), Some((input, factor as u8 - 1)), 0, size)
                    .emit();
            }
            Source::Reg(input) if factor > 1 && factor.count_ones() == 1 => {
                self.alu(Op::Shl, result, input, i64::from(factor.trailing_zeros()));
            }
            _ if fits_immediate(factor) => {
                self.code.op(Op::Imul).write(result, size).source(input, size).imm(factor).emit()
            }
            _ if is_long(factor) => {
                let (factor, loaded) = (self.pooled((factor as u64).into(), Type::I64), self.code.temporary(Type::I64));
                let input = match input {
                    Source::Mem(address) => (self.load_register(loaded, address), loaded).1,
                    Source::Reg(input) => input,
                    Source::Imm(input) => self.integer(input, Type::I64),
                };
                self.code.op(Op::Imul).update(result, input, size).source(factor, size).emit();
            }
            _ => {
                let factor = self.integer(factor, result.ty);
                self.code.op(Op::Imul).update(result, factor, size).source(input, size).emit();
            }
        }
    }

    /// A shift or a rotation of `input` by `count`.
    pub(super) fn shift(&mut self, op: Op, result: Register, input: Register, count: ir::Value, size: Size) {
        let count = self.shift_count(count, size);
        let anywhere =
            [(Op::Shl, Op::Shlx), (Op::Shr, Op::Shrx), (Op::Sar, Op::Sarx)].into_iter().find(|pair| pair.0 == op);
        match (anywhere.filter(|_| size >= Size::Dword && self.features.contains(Feature::Bmi2)), count) {
            (Some((_, op)), Source::Reg(count)) => {
                self.code.op(op).write(result, size).source(input, size).read(count, size).emit()
            }
            _ => self.code.op(op).update_anywhere(result, input, size).count(count).emit(),
        }
    }

    /// An immediate or a register, without a mask that the hardware applies anyway.
    pub(super) fn shift_count(&mut self, mut count: ir::Value, size: Size) -> Source {
        let hardware_mask = if size == Size::Qword { 63 } else { 31 };
        if let Some(constant) = self.unsigned(count) {
            return Source::Imm((constant & hardware_mask) as i64);
        }
        for _ in 0..2 {
            count = match self.pattern(count) {
                Some((ir::Op::Cast(ir::CastOp::ZExt), &[narrow], _)) => narrow,
                Some((ir::Op::Binary(BinaryOp::And), &[whole, mask], _))
                    if self.unsigned(mask).is_some_and(|mask| mask & hardware_mask == hardware_mask) =>
                {
                    whole
                }
                _ => break,
            };
        }
        Source::Reg(self.register(count).viewed_as(Type::I8))
    }
}
