//! The integer instructions.

use regcert_model::x64::{Arg, Op};
use regcert_rules::Flag::{Adjust, Carry, Overflow, Parity, Sign, Zero};
use z3::ast::{BV, Bool};

use super::flags::{bit, sign};
use super::{Machine, Step};

fn number(condition: &Bool, width: u32) -> BV {
    condition.ite(&BV::from_u64(1, width), &BV::from_u64(0, width))
}

impl Machine {
    pub(super) fn execute_integer(&mut self, step: &Step) {
        let width = step.width();
        let result = match step.op {
            Op::Jcc => {
                self.jumped = self.flags.satisfy(&step.condition);
                return;
            }
            Op::Setcc => number(&self.flags.satisfy(&step.condition), 8),
            // It reads its source and writes its destination whether or not the condition holds.
            Op::Cmovcc => self.flags.satisfy(&step.condition).ite(&self.read(step, 1), &self.read(step, 0)),
            Op::Mov => self.read(step, 1),
            Op::Movzx | Op::Movsx | Op::Movsxd => {
                let value = self.read(step, 1);
                let added = width - value.get_size();
                if step.op == Op::Movzx { value.zero_ext(added) } else { value.sign_ext(added) }
            }
            Op::Lea => self.address(&step.address).extract(width - 1, 0),
            Op::Xchg => {
                let (first, second) = (self.read(step, 0), self.read(step, 1));
                self.write(&Step { args: [step.args[1], step.args[0], Arg::None], ..step.clone() }, first);
                second
            }
            Op::Not => self.read(step, 0).bvnot(),
            Op::Bswap => {
                let value = self.read(step, 0);
                (1..width / 8).fold(value.extract(7, 0), |high, at| high.concat(value.extract(8 * at + 7, 8 * at)))
            }
            Op::And | Op::Or | Op::Xor | Op::Test => self.logic(step),
            Op::Imul => self.multiply(step),
            Op::Shl | Op::Shr | Op::Sar | Op::Rol | Op::Ror => self.shift_or_rotate(step),
            Op::Bt | Op::Bts | Op::Btr | Op::Btc => self.test_bit(step),
            _ => self.arithmetic(step),
        };
        if !matches!(step.op, Op::Cmp | Op::Test | Op::Bt) {
            self.write(step, result);
        }
    }

    fn logic(&mut self, step: &Step) -> BV {
        let (left, right) = (self.read(step, 0), self.read(step, 1));
        let result = match step.op {
            Op::Or => left.bvor(right),
            Op::Xor => left.bvxor(right),
            _ => left.bvand(right),
        };
        self.flags.describe(&result);
        self.flags.set(Carry, Bool::from_bool(false));
        self.flags.set(Overflow, Bool::from_bool(false));
        self.flags.undefine(&[Adjust]);
        result
    }

    /// `add`, `adc`, `inc`, `sub`, `sbb`, `dec`, `cmp` and `neg`.
    fn arithmetic(&mut self, step: &Step) -> BV {
        let width = step.width();
        let (left, right) = match step.op {
            Op::Inc | Op::Dec => (self.read(step, 0), BV::from_u64(1, width)),
            Op::Neg => (BV::from_u64(0, width), self.read(step, 0)),
            _ => (self.read(step, 0), self.read(step, 1)),
        };
        let carry_in =
            if matches!(step.op, Op::Adc | Op::Sbb) { self.flags.read(Carry) } else { Bool::from_bool(false) };
        let adds = matches!(step.op, Op::Add | Op::Adc | Op::Inc);
        let combine = |extra: u32| {
            let (left, right, carry) = (left.zero_ext(extra), right.zero_ext(extra), number(&carry_in, width + extra));
            if adds { left.bvadd(right).bvadd(carry) } else { left.bvsub(right).bvsub(carry) }
        };
        let result = combine(0);
        if !matches!(step.op, Op::Inc | Op::Dec) {
            self.flags.set(Carry, bit(&combine(1), width));
        }
        let signs_differ = sign(&left).xor(sign(&right));
        let may_overflow = if adds { signs_differ.not() } else { signs_differ };
        self.flags.set(Overflow, may_overflow & sign(&left).xor(sign(&result)));
        self.flags.set(Adjust, bit(&left.bvxor(&right).bvxor(&result), 4));
        self.flags.describe(&result);
        result
    }

    fn multiply(&mut self, step: &Step) -> BV {
        let (first, width) = (usize::from(step.args[2] == Arg::Imm), step.width());
        let (left, right) = (self.read(step, first), self.read(step, first + 1));
        let result = left.bvmul(&right);
        let overflows = left.sign_ext(width).bvmul(right.sign_ext(width)).ne(result.sign_ext(width));
        self.flags.set(Carry, overflows.clone());
        self.flags.set(Overflow, overflows);
        self.flags.undefine(&[Parity, Adjust, Zero, Sign]);
        result
    }

    fn shift_or_rotate(&mut self, step: &Step) -> BV {
        let (value, width) = (self.read(step, 0), step.width());
        let count_bits = if width == 64 { 6 } else { 5 };
        let count = self.read(step, 1).extract(count_bits - 1, 0).zero_ext(width - count_bits);
        let before = self.flags.clone();
        let (result, overflow) = match step.op {
            Op::Rol | Op::Ror => self.rotate(step.op, &value, &count),
            _ => self.shift(step.op, &value, &count),
        };
        self.flags.set_if(Overflow, overflow, count.eq(1u64));
        self.flags.restore_if(&count.eq(0u64), &before);
        result
    }

    /// The result, and the overflow flag for a count of 1.
    fn shift(&mut self, op: Op, value: &BV, count: &BV) -> (BV, Bool) {
        let one_less = count.bvsub(1u64);
        let (result, carry, overflow) = match op {
            Op::Shl => {
                let carry = sign(&value.bvshl(one_less));
                (value.bvshl(count), carry.clone(), sign(&value.bvshl(count)).xor(carry))
            }
            Op::Shr => (value.bvlshr(count), bit(&value.bvlshr(one_less), 0), sign(value)),
            _ => (value.bvashr(count), bit(&value.bvashr(one_less), 0), Bool::from_bool(false)),
        };
        let within_width = count.bvult(u64::from(value.get_size()));
        self.flags.set_if(Carry, carry, within_width | Bool::from_bool(op == Op::Sar));
        self.flags.describe(&result);
        self.flags.undefine(&[Adjust]);
        (result, overflow)
    }

    /// As [`Machine::shift`].
    fn rotate(&mut self, op: Op, value: &BV, count: &BV) -> (BV, Bool) {
        let width = value.get_size();
        let last = u64::from(width - 1);
        let left = if op == Op::Rol { count.clone() } else { count.bvneg() }.bvand(last);
        let result = value.bvshl(&left).bvor(value.bvlshr(left.bvneg().bvand(last)));
        let (carry, neighbour) =
            if op == Op::Rol { (bit(&result, 0), sign(&result)) } else { (sign(&result), bit(&result, width - 2)) };
        self.flags.set(Carry, carry.clone());
        (result, carry.xor(neighbour))
    }

    fn test_bit(&mut self, step: &Step) -> BV {
        let (value, width) = (self.read(step, 0), step.width());
        let mask = BV::from_u64(1, width).bvshl(self.read(step, 1).bvand(u64::from(width - 1)));
        self.flags.set(Carry, value.bvand(&mask).ne(0u64));
        self.flags.undefine(&[Parity, Adjust, Sign, Overflow]);
        match step.op {
            Op::Bts => value.bvor(mask),
            Op::Btr => value.bvand(mask.bvnot()),
            _ => value.bvxor(mask),
        }
    }
}
