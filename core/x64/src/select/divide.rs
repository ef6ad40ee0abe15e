//! Division and remainder. A constant divisor takes shifts, or a multiplier from `regcert_rules::division`.

use regcert_ir::{self as ir, BinaryOp};
use regcert_model::x64::{Op, Size, reg};
use regcert_model::{Constraint, Role, Type};
use regcert_rules::division;

use super::Selection;
use super::draft::Register;
use super::operand::{Literal, fits_immediate};

/// How many instructions apart a quotient and a remainder may be, and still be made together.
const REACH: usize = 12;

impl Selection<'_> {
    /// Narrow operands are divided in 32 bits. A quotient and a remainder of the same numbers share their work.
    pub(super) fn divide(&mut self, result: Register, op: BinaryOp, left: ir::Value, right: ir::Value) {
        let later = self.shared_division.take_if(|shared| shared.0 == self.current).map(|shared| self.result(shared.1));
        if later.is_none()
            && self.shared_division.is_none()
            && let Some(earlier) = self.counterpart(op, left, right)
        {
            self.result(earlier);
            self.shared_division = Some((earlier, self.current));
            return;
        }
        let is_signed = matches!(op, BinaryOp::SDiv | BinaryOp::SRem);
        let wanted =
            if matches!(op, BinaryOp::SDiv | BinaryOp::UDiv) { [Some(result), later] } else { [later, Some(result)] };
        let extend = if is_signed { Self::sign_extended } else { Self::zero_extended };
        let dividend = extend(self, left, Type::I32);
        let divisor = if is_signed { self.signed(right) } else { self.unsigned(right).map(|bits| bits as i64) };
        let is_exact = self.ir[self.current].flags.contains(ir::Flags::EXACT);
        let quotient = match divisor {
            Some(divisor) if op == BinaryOp::URem && divisor.count_ones() == 1 => {
                let mask = self.integer_source(divisor.wrapping_sub(1), dividend.ty);
                return self.alu(Op::And, result, dividend, mask);
            }
            Some(divisor) if is_signed => self.signed_quotient(dividend, divisor, is_exact),
            Some(divisor) => self.unsigned_quotient(dividend, divisor as u64),
            None => None,
        };
        let (Some(quotient), Some(divisor)) = (quotient, divisor) else {
            let divisor = extend(self, right, Type::I32);
            return self.hardware_divide(wanted, dividend, divisor, is_signed);
        };
        if let Some(remainder) = wanted[1] {
            let product = self.code.temporary(dividend.ty);
            self.multiply_by_constant(product, quotient.into(), divisor);
            self.alu(Op::Sub, remainder, dividend, product);
        }
        wanted[0].into_iter().for_each(|result| self.assign(result, quotient));
    }

    /// The instruction shortly before that gives the remainder of the current quotient, or the reverse.
    fn counterpart(&self, op: BinaryOp, left: ir::Value, right: ir::Value) -> Option<ir::Inst> {
        use BinaryOp::*;
        let other = [(UDiv, URem), (URem, UDiv), (SDiv, SRem), (SRem, SDiv)].into_iter().find(|pair| pair.0 == op)?.1;
        let is_shift = self.unsigned(right).is_some_and(u64::is_power_of_two);
        let is_plain = |inst: ir::Inst| !is_shift && !self.ir[inst].flags.contains(ir::Flags::EXACT);
        let is_divisor =
            |value| value == right || self.ir.bits(value).is_some() && self.ir.bits(value) == self.ir.bits(right);
        let earlier =
            (self.ir.blocks[self.current_block().index()].start..self.current.0).rev().take(REACH).map(ir::Inst);
        earlier.filter(|&inst| is_plain(inst) && is_plain(self.current)).find(|&inst| {
            self.ir[inst].op == ir::Op::Binary(other)
                && matches!(*self.ir.operands(inst), [a, b] if a == left && is_divisor(b))
        })
    }

    /// Gives the quotient and the remainder, as far as they are `wanted`.
    fn hardware_divide(&mut self, wanted: [Option<Register>; 2], low: Register, divisor: Register, is_signed: bool) {
        let high = self.code.temporary(low.ty);
        if is_signed {
            let op = if low.ty == Type::I64 { Op::Cqo } else { Op::Cdq };
            self.code.op(op).fixed(Role::Use, low, reg::RAX).fixed(Role::Def, high, reg::RDX).emit();
        } else {
            self.define_literal(high, Literal::Bits(0));
        }
        let builder = self.code.op(if is_signed { Op::Idiv } else { Op::Div });
        let builder = builder.named(Role::Use, divisor, Constraint::Any, low.size());
        let builder = builder.fixed(Role::Use, low, reg::RAX).fixed(Role::Use, high, reg::RDX);
        let results = wanted.into_iter().zip([reg::RAX, reg::RDX]);
        results
            .fold(builder, |builder, (result, reg)| match result {
                Some(result) => builder.fixed(Role::Def, result, reg),
                None => builder.clobber(reg),
            })
            .emit();
    }

    fn shifted_by(&mut self, op: Op, value: Register, count: u32) -> Register {
        if count == 0 { value } else { self.compute(op, value, i64::from(count)) }
    }

    fn unsigned_quotient(&mut self, dividend: Register, divisor: u64) -> Option<Register> {
        if divisor.is_power_of_two() {
            return Some(self.shifted_by(Op::Shr, dividend, divisor.trailing_zeros()));
        }
        let recipe = division::unsigned(divisor, 8 * dividend.ty.bytes())?;
        let input = self.shifted_by(Op::Shr, dividend, recipe.pre_shift);
        if !recipe.add {
            return Some(self.product_above(false, input, recipe.multiplier as i64, recipe.shift));
        }
        let high = self.product_above(false, input, recipe.multiplier as i64, 0);
        let difference = self.compute(Op::Sub, dividend, high);
        let half = self.compute(Op::Shr, difference, 1);
        let mean = self.compute(Op::Add, half, high);
        Some(self.shifted_by(Op::Shr, mean, recipe.shift))
    }

    fn signed_quotient(&mut self, dividend: Register, divisor: i64, is_exact: bool) -> Option<Register> {
        let bits = 8 * dividend.ty.bytes();
        let count = divisor.trailing_zeros();
        let magnitude = if divisor.unsigned_abs().is_power_of_two() {
            let mut biased = dividend;
            if count != 0 && !is_exact {
                // A shift rounds down, so a negative dividend first gains one less than the divisor.
                let sign = self.shifted_by(Op::Sar, dividend, if count == 1 { 0 } else { bits - 1 });
                let bias = self.shifted_by(Op::Shr, sign, bits - count);
                biased = self.compute(Op::Add, bias, dividend);
            }
            self.shifted_by(Op::Sar, biased, count)
        } else {
            let recipe = division::signed(divisor, bits)?;
            let mut high =
                self.product_above(true, dividend, recipe.multiplier, if recipe.add { 0 } else { recipe.shift });
            if recipe.add {
                let sum = self.compute(Op::Add, high, dividend);
                high = self.shifted_by(Op::Sar, sum, recipe.shift);
            }
            let is_negative = self.shifted_by(Op::Shr, high, bits - 1);
            self.compute(Op::Add, high, is_negative)
        };
        if divisor > 0 {
            return Some(magnitude);
        }
        let quotient = self.code.temporary(dividend.ty);
        self.unary(Op::Neg, quotient, magnitude);
        Some(quotient)
    }

    /// The upper half of `input * multiplier`, shifted right by `count`.
    fn product_above(&mut self, is_signed: bool, input: Register, multiplier: i64, count: u32) -> Register {
        let (shift, product) = (if is_signed { Op::Sar } else { Op::Shr }, self.code.temporary(Type::I64));
        if input.ty == Type::I64 {
            let multiplier = self.pooled((multiplier as u64).into(), Type::I64);
            self.multiply_high(if is_signed { Op::Imul } else { Op::Mul }, product, input, multiplier);
            return self.shifted_by(shift, product, count);
        }
        let wide = self.code.temporary(Type::I64);
        let (op, size) = if is_signed { (Op::Movsxd, Size::Qword) } else { (Op::Mov, Size::Dword) };
        self.code.op(op).write(wide, size).source(input, Size::Dword).emit();
        if fits_immediate(multiplier) {
            self.multiply_by_constant(product, wide.into(), multiplier);
        } else {
            let multiplier = self.integer(multiplier, Type::I64);
            self.code.op(Op::Imul).update(product, wide, Size::Qword).source(multiplier, Size::Qword).emit();
        }
        self.shifted_by(shift, product, 32 + count).viewed_as(Type::I32)
    }
}
