//! The intrinsics that legalization leaves.

use regcert_ir::{self as ir, Inst, IntPredicate, Intrinsic};
use regcert_model::source::Feature;
use regcert_model::x64::{Address, Anchor, Cond, Op, Size, reg};
use regcert_model::{Constraint, Role, Type};

use super::Selection;
use super::compare::negated;
use super::draft::{Register, Source};

/// Where the C library keeps the stack protector's value, from the thread pointer.
const CANARY: i32 = 0x28;

impl Selection<'_> {
    pub(super) fn intrinsic(&mut self, inst: Inst, intrinsic: Intrinsic) {
        use Intrinsic::*;
        match (intrinsic, self.ir.operands(inst)) {
            (Memcpy | Memmove | Memset, _) => self.bulk(inst, intrinsic),
            (VaStart, &[list]) => self.start_variable_arguments(list),
            (VaCopy, &[to, from]) => self.copy_variable_arguments(to, from),
            (StackRestore, &[saved]) => self.restore_stack(saved),
            (Trap, _) => {
                // What follows cannot be reached, and is dropped.
                let after = self.code.label(None);
                self.code.op(Op::Ud2).emit();
                self.code.start(after, &[]);
            }
            _ if self.ir[inst].results.is_empty() => self.refuse_current(),
            (_, operands) => {
                let result = self.result(inst);
                self.valued_intrinsic(inst, intrinsic, result, operands);
            }
        }
    }

    fn valued_intrinsic(&mut self, inst: Inst, intrinsic: Intrinsic, result: Register, operands: &[ir::Value]) {
        use Intrinsic::*;
        match (intrinsic, operands) {
            (StackGuard, _) => self.load_register(result, Address::at(Anchor::Thread, CANARY)),
            (StackSave, _) => self.save_stack(result),
            (FrameAddress, &[level]) if self.unsigned(level) == Some(0) => {
                self.code.function.frame_pointer = true;
                let address = self.address_register(Address::at(Anchor::Incoming, -16), false);
                self.code.copy(result, address);
            }
            (ReturnAddress, &[level]) if self.unsigned(level) == Some(0) => {
                self.load_register(result, Address::at(Anchor::Incoming, -8));
            }
            (SMin, &[a, b]) => self.extreme(result, IntPredicate::Slt, a, b),
            (SMax, &[a, b]) => self.extreme(result, IntPredicate::Sgt, a, b),
            (UMin, &[a, b]) => self.extreme(result, IntPredicate::Ult, a, b),
            (UMax, &[a, b]) => self.extreme(result, IntPredicate::Ugt, a, b),
            (Abs | Fshl, &[a, ..]) | (Fshr, &[_, a, _]) if self.ir.ty(a) == ir::Type::I1 => {
                let bit = self.register(a);
                self.code.copy(result, bit);
            }
            (Abs, &[input, _]) => {
                let (input, negative) = (self.register(input), self.code.temporary(result.ty));
                self.code.op(Op::Neg).update(negative, input, result.size()).emit();
                self.conditional_move(Cond::S, result, input.into(), negative);
            }
            (Ctlz, &[input, _]) if result.ty.bytes() >= 4 && self.features.contains(Feature::Lzcnt) => {
                self.count_bits(Op::Lzcnt, result, input)
            }
            (Cttz, &[input, _]) if result.ty.bytes() >= 4 && self.features.contains(Feature::Bmi) => {
                self.count_bits(Op::Tzcnt, result, input)
            }
            (Ctlz | Cttz, &[input, zero_is_poison]) => {
                self.count_zeros(result, input, intrinsic == Ctlz, self.unsigned(zero_is_poison) == Some(1));
            }
            (Ctpop, &[input]) if self.features.contains(Feature::Popcnt) => self.count_bits(Op::Popcnt, result, input),
            (Bswap, &[input]) => {
                let input = self.register(input);
                let builder = self.code.op(if result.ty == Type::I16 { Op::Rol } else { Op::Bswap });
                let builder = builder.update(result, input, result.size());
                if result.ty == Type::I16 { builder.imm(8).emit() } else { builder.emit() }
            }
            (Fshl | Fshr, &[high, low, count]) => self.funnel_shift(result, intrinsic == Fshl, high, low, count),
            (SMulHigh | UMulHigh, &[a, b]) => {
                let (a, b) = (self.register(a), self.register(b));
                self.multiply_high(if intrinsic == SMulHigh { Op::Imul } else { Op::Mul }, result, a, b);
            }
            (SAddOverflow | UAddOverflow | SSubOverflow | USubOverflow | SMulOverflow | UMulOverflow, &[a, b])
                if result.ty.bytes() >= 4 =>
            {
                self.checked(inst, intrinsic, a, b);
            }
            (FAbs, &[input]) => self.float_absolute(result, input),
            (CopySign, &[magnitude, sign]) => self.copy_sign(result, magnitude, sign),
            (Sqrt, &[input]) => self.square_root(result, input),
            _ => self.refuse_current(),
        }
    }

    /// `a` if it compares so with `b`, and else `b`.
    fn extreme(&mut self, result: Register, predicate: IntPredicate, a: ir::Value, b: ir::Value) {
        let (a, b) = self.commute(a, b);
        let (first, second) = (self.register(a), self.fresh_register(b));
        let is_constant = self.constant_bits(b).is_some();
        let cond = self.compare_integers(predicate, a, b, false);
        if is_constant {
            self.conditional_move(cond, result, first.into(), second);
        } else {
            self.conditional_move(negated(cond), result, second.into(), first);
        }
    }

    fn count_bits(&mut self, op: Op, result: Register, input: ir::Value) {
        let input = if result.ty.bytes() < 4 {
            self.zero_extended(input, Type::I32).into()
        } else {
            self.register_or_memory(input)
        };
        self.code.op(op).write(result, result.full_size()).source(input, result.full_size()).emit();
    }

    /// `bsr` gives the position of the highest one, and `bsf` of the lowest. For zero they only set the zero flag.
    fn count_zeros(&mut self, result: Register, input: ir::Value, is_leading: bool, zero_is_poison: bool) {
        let bits = i64::from(self.ir.ty(input).bits());
        let input = self.zero_extended(input, Type::I32);
        // As the position of the highest one, 2 * bits - 1 makes the `xor` below give `bits`.
        let for_zero = (!zero_is_poison || bits == 1)
            .then(|| self.integer(if is_leading { 2 * bits - 1 } else { bits }, input.ty));
        let mut position = self.code.temporary(input.ty);
        self.code
            .op(if is_leading { Op::Bsr } else { Op::Bsf })
            .write(position, input.size())
            .source(input, input.size())
            .emit();
        if let Some(for_zero) = for_zero {
            let found = std::mem::replace(&mut position, self.code.temporary(input.ty));
            self.conditional_move(Cond::E, position, for_zero.into(), found);
        }
        if is_leading { self.alu(Op::Xor, result, position, bits - 1) } else { self.assign(result, position) }
    }

    fn funnel_shift(&mut self, result: Register, is_left: bool, high: ir::Value, low: ir::Value, count: ir::Value) {
        let (size, bits) = (result.size(), i64::from(8 * result.ty.bytes()));
        if high == low {
            let input = self.register(high);
            return self.shift(if is_left { Op::Rol } else { Op::Ror }, result, input, count, size);
        }
        let mut count = self.shift_count(count, size);
        let builder = if size >= Size::Dword {
            let (kept, other) = if is_left { (high, low) } else { (low, high) };
            let (kept, other) = (self.register(kept), self.register(other));
            self.code.op(if is_left { Op::Shld } else { Op::Shrd }).update(result, kept, size).read(other, size)
        } else {
            // Both halves fit in 32 bits. Taking the upper half of a left shift is a right shift by what remains.
            let (high, low) = (self.zero_extended(high, Type::I32), self.zero_extended(low, Type::I32));
            let raised = self.compute(Op::Shl, high, bits);
            let joined = self.compute(Op::Or, raised, low);
            count = match count {
                Source::Reg(count) if is_left => {
                    let (count, whole) = (self.compute(Op::And, count, bits - 1), self.integer(bits, Type::I8));
                    self.compute(Op::Sub, whole, count).into()
                }
                Source::Reg(count) => self.compute(Op::And, count, bits - 1).into(),
                Source::Imm(count) if is_left => Source::Imm(bits - count % bits),
                Source::Imm(count) => Source::Imm(count % bits),
                Source::Mem(_) => count,
            };
            self.code.op(Op::Shr).update(result, joined, Size::Dword)
        };
        builder.count(count).emit();
    }

    /// The upper half of `a * b`, by `mul` or the one-operand `imul`.
    pub(super) fn multiply_high(&mut self, op: Op, high: Register, a: Register, b: impl Into<Source>) {
        let builder = self.code.op(op).source(b, Size::Qword).fixed(Role::Use, a, reg::RAX);
        builder.fixed(Role::Def, high, reg::RDX).clobber(reg::RAX).emit();
    }

    fn checked(&mut self, inst: Inst, intrinsic: Intrinsic, a: ir::Value, b: ir::Value) {
        let op = match intrinsic {
            Intrinsic::SAddOverflow | Intrinsic::UAddOverflow => Op::Add,
            Intrinsic::SSubOverflow | Intrinsic::USubOverflow => Op::Sub,
            Intrinsic::SMulOverflow => Op::Imul,
            _ => Op::Mul,
        };
        let result = self.result(inst);
        let b =
            if matches!(op, Op::Add | Op::Sub) { self.source(b, result.size()) } else { self.register_or_memory(b) };
        let a = self.fresh_register(a);
        if op == Op::Mul {
            let builder = self.code.op(op).source(b, result.size()).operand(Role::Use, a, Constraint::Fixed(reg::RAX));
            builder.fixed(Role::Def, result, reg::RAX).clobber(reg::RDX).emit();
        } else {
            self.alu(op, result, a, b);
        }
        self.keep_flag_result(inst);
    }
}
