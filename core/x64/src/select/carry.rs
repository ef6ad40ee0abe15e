//! Arithmetic that passes a carry on, or has a result of two registers.

use regcert_ir::{self as ir, CastOp, Inst, IntPredicate, Intrinsic};
use regcert_model::Role;
use regcert_model::x64::{Op, Size, reg};

use super::Selection;
use super::draft::{Register, Source, exact_size};

impl Selection<'_> {
    /// `add` and then `adc`, or `sub` and then `sbb`, as far as the highest limb that is wanted.
    pub(super) fn sum_of_limbs(&mut self, inst: Inst, op: Op, operands: &[ir::Value]) {
        let (left, right) = operands.split_at(operands.len() / 2);
        let count = self.ir.results(inst).rposition(|limb| self.is_wanted(limb)).map_or(0, |top| top + 1);
        let limbs = self.ir.results(inst).zip(left).zip(right).take(count);
        let fetch = |((limb, &left), &right)| {
            let (left, right) = if op == Op::Add { self.commute(left, right) } else { (left, right) };
            (self.defined(limb), self.source(right, Size::Qword), self.fresh_register(left))
        };
        let limbs: Vec<_> = limbs.map(fetch).collect();
        for (position, (result, right, left)) in limbs.into_iter().enumerate() {
            self.alu(if position == 0 { op } else { with_carry(op) }, result, left, right);
        }
    }

    /// Both halves of a product, by `mul` or the one-operand `imul`.
    pub(super) fn whole_product(&mut self, inst: Inst, op: Op, left: ir::Value, right: ir::Value) {
        let (low, high) = (self.result(inst), ir::Value(self.ir.result(inst).0 + 1));
        if !self.is_wanted(high) {
            return self.multiply(low, left, right);
        }
        // Either factor may be in memory, but the other has to move to `rax`, whether or not it dies here.
        let is_second =
            |value| (self.foldable_load(value).is_some(), !self.dies_here(value) || self.ir.constant(value).is_some());
        let (left, right) = if is_second(left) > is_second(right) { (right, left) } else { (left, right) };
        let (high, right, left) = (self.defined(high), self.register_or_memory(right), self.fresh_register(left));
        let builder = self.code.op(op).source(right, Size::Qword).fixed(Role::Use, left, reg::RAX);
        builder.fixed(Role::Def, low, reg::RAX).fixed(Role::Def, high, reg::RDX).emit();
    }

    /// Selects `result = left op bit`, where `op` is `add` or `sub`, if the carry can be that extended `bit`.
    pub(super) fn add_carry(&mut self, op: Op, result: Register, left: ir::Value, bit: ir::Value) -> bool {
        use IntPredicate::*;
        let Some((ir::Op::Cast(CastOp::ZExt), &[bit], extension)) = self.sole_pattern(bit) else { return false };
        let Some((found, &[a, b], inst)) = self.pattern(bit).filter(|_| self.ir.ty(bit) == ir::Type::I1) else {
            return false;
        };
        let (compared, is_opposite) = match found {
            ir::Op::ICmp(predicate @ (Ult | Ugt | Uge | Ule))
                if self.facts[bit].uses == 1 && self.is_repeated(inst) =>
            {
                let (a, b) = if matches!(predicate, Ult | Uge) { (a, b) } else { (b, a) };
                (Some((a, b)), matches!(predicate, Uge | Ule))
            }
            ir::Op::Intrinsic(Intrinsic::UAddOverflow | Intrinsic::USubOverflow)
                if self.previous == Some(extension) && inst.0 + 1 == extension.0 && self.is_at_hand(left) =>
            {
                (None, false)
            }
            _ => return false,
        };
        if compared.is_some_and(|(a, _)| self.constant_bits(a).is_some() || self.ir.ty(a) == ir::Type::I1) {
            return false;
        }
        let left = self.fresh_register(left);
        match compared {
            Some((a, b)) => {
                let size = exact_size(self.type_of(a));
                let (b, a): (Source, _) = (self.source(b, size), self.register(a));
                self.code.op(Op::Cmp).read(a, size).source(b, size).emit();
            }
            // Asking for the other result makes sure that the instruction is selected.
            None => _ = self.result(inst),
        }
        // To add `1 - carry` is to take away `carry - 1`.
        let op = if is_opposite == (op == Op::Add) { Op::Sbb } else { Op::Adc };
        self.alu(op, result, left, -i64::from(is_opposite));
        true
    }

    /// Whether the register of `value` can be had with no code that writes the flags.
    fn is_at_hand(&self, value: ir::Value) -> bool {
        self.ir.ty(self.facts[value].root) != ir::Type::Ptr
    }
}

fn with_carry(op: Op) -> Op {
    if op == Op::Add { Op::Adc } else { Op::Sbb }
}
