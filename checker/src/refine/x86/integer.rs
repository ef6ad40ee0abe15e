//! What the integer instructions mean.
//!
//! Where the low bits of a result depend only on the low bits of the inputs, no more are computed than are kept.

use regcert_model::x64::reg::{RAX, RDX};
use regcert_model::x64::{Access, Arg, Cond, Op};

use super::{Flags, Machine, Risk, Stop};
use crate::certify::fault::{Checked, ensure, reject};
use crate::refine::term::{Logic, Shift, Term};

impl Machine<'_> {
    /// Runs the instruction, if it is one of these.
    #[inline]
    pub(super) fn integer(&mut self) -> Checked<bool> {
        let (t, op, size) = (self.t, self.code.op, self.size(0));
        let kept = self.kept_width(size);
        let result = match op {
            Op::Mov => self.read(1, kept)?,
            Op::Movzx | Op::Movsx | Op::Movsxd => {
                let narrow = self.read(1, self.size(1))?;
                t.extend(narrow, kept, op != Op::Movzx)
            }
            Op::Lea => self.address(kept),
            Op::Setcc => t.zero_extend(self.condition()?, 8),
            Op::Cmovcc => {
                let (old, new) = (self.read(0, kept)?, self.read(1, kept)?);
                t.choose(self.condition()?, new, old)
            }
            Op::Not => t.not(self.read(0, kept)?),
            Op::Bswap if size >= 32 => t.reversed(self.read(0, size)?, 8),
            Op::Add | Op::Sub | Op::And | Op::Or | Op::Xor | Op::Neg => self.arithmetic(kept)?,
            Op::Imul if self.code.args[1] != Arg::None => self.arithmetic(kept)?,
            Op::Adc | Op::Sbb => {
                let (a, b, carry) = (self.read(0, kept)?, self.read(1, kept)?, self.flags.condition(t, Cond::B));
                let (result, carry) = t.carried_sum(a, b, carry, op == Op::Sbb);
                self.flags = if kept == size { Flags::Carry(carry) } else { Flags::Unknown };
                result
            }
            Op::Shl => self.shift(kept)?,
            Op::Shr | Op::Sar | Op::Rol | Op::Ror | Op::Shld | Op::Shrd => self.shift(size)?,
            Op::Shlx | Op::Shrx | Op::Sarx => {
                let (shift, width) = match op {
                    Op::Shlx => (Shift::Left, kept),
                    Op::Shrx => (Shift::Right, size),
                    _ => (Shift::Arithmetic, size),
                };
                t.shift(shift, self.read(1, width)?, self.read(2, size.ilog2())?)
            }
            Op::Popcnt | Op::Lzcnt | Op::Tzcnt => {
                let input = self.read(1, size)?;
                self.flags = Flags::Unknown;
                // Zeros above a narrower number add no ones.
                let narrow = [8, 16, 32]
                    .into_iter()
                    .map(|width| t.slice(input, 0, width))
                    .find(|&low| t.width(low) >= kept && t.zero_extend(low, size) == input);
                if op == Op::Popcnt {
                    t.zero_extend(t.population(narrow.unwrap_or(input)), size)
                } else {
                    t.count_zeros(input, op == Op::Lzcnt)
                }
            }
            Op::Bsf | Op::Bsr => {
                let input = self.read(1, size)?;
                self.flags = Flags::Zero(t.is_zero(input));
                // For zero the register is not written, and so its upper half not cleared.
                let width = if size == 32 { self.kept_width(64).max(32) } else { size };
                t.choose(t.is_zero(input), t.unknown(width), t.zero_extend(t.find_one(input, op == Op::Bsr), width))
            }
            _ => return self.without_plain_result(size),
        };
        self.write(0, result).map(|()| true)
    }

    pub(super) fn condition(&self) -> Checked<Term> {
        let Some(cond) = self.code.cond else { reject!("source", "it has no condition") };
        Ok(self.flags.condition(self.t, cond))
    }

    #[inline]
    fn arithmetic(&mut self, width: u32) -> Checked<Term> {
        let t = self.t;
        let (a, b) = match self.code.args {
            [_, Arg::None, _] => (t.number(0, width), self.read(0, width)?),
            [_, _, Arg::None] => (self.read(0, width)?, self.read(1, width)?),
            _ => (self.read(1, width)?, self.read(2, width)?),
        };
        let logic = |op| {
            let result = t.logic(op, a, b);
            (result, Flags::Logic(result))
        };
        let (result, flags) = match self.code.op {
            Op::Add => (t.add(a, b), Flags::Sum(a, b)),
            Op::Sub | Op::Neg => (t.subtract(a, b), Flags::Difference(a, b)),
            Op::Imul => (t.multiply(a, b), Flags::Product { a, b, signed: true }),
            Op::And => logic(Logic::And),
            Op::Or => logic(Logic::Or),
            _ => logic(Logic::Xor),
        };
        self.flags = if width == self.size(0) { flags } else { Flags::Unknown };
        Ok(result)
    }

    fn shift(&mut self, width: u32) -> Checked<Term> {
        let (t, op) = (self.t, self.code.op);
        let own = self.read(0, width)?;
        let other = if matches!(op, Op::Shld | Op::Shrd) { Some(self.read(1, width)?) } else { None };
        // The count is taken modulo 32, or 64; and a rotation comes round at its own width.
        let modulus = if matches!(op, Op::Rol | Op::Ror) { width } else { self.size(0).max(32) };
        let count = self.read(1 + usize::from(other.is_some()), modulus.ilog2())?;
        self.flags = Flags::Unknown;
        Ok(match op {
            Op::Shl => t.shift(Shift::Left, own, count),
            Op::Shr => t.shift(Shift::Right, own, count),
            Op::Sar => t.shift(Shift::Arithmetic, own, count),
            Op::Rol | Op::Shld => t.funnel(true, own, other.unwrap_or(own), count),
            _ => t.funnel(false, other.unwrap_or(own), own, count),
        })
    }

    /// The instructions that write flags, implicit registers or two arguments.
    fn without_plain_result(&mut self, size: u32) -> Checked<bool> {
        let (t, op) = (self.t, self.code.op);
        match op {
            Op::Cmp => self.flags = Flags::Difference(self.read(0, size)?, self.read(1, size)?),
            Op::Test => self.flags = Flags::Logic(t.and(self.read(0, size)?, self.read(1, size)?)),
            // In memory it would reach past its argument.
            Op::Bt if !self.is_memory(0) => {
                let (bits, position) = (self.read(0, size)?, self.read(1, size.ilog2())?);
                self.flags = Flags::Carry(t.slice(t.shift(Shift::Right, bits, position), 0, 1));
            }
            Op::Cdq | Op::Cqo => {
                let width = if op == Op::Cdq { 32 } else { 64 };
                self.write_implicit(RDX, t.fill(t.top(self.implicit(RAX, width)), width));
            }
            Op::Mul | Op::Imul if size >= 32 => {
                let (a, b, signed) = (self.implicit(RAX, size), self.read(0, size)?, op == Op::Imul);
                self.write_implicit(RAX, t.multiply(a, b));
                self.write_implicit(RDX, t.high_product(a, b, signed));
                self.flags = Flags::Product { a, b, signed };
            }
            Op::Div | Op::Idiv if size >= 32 => self.divide(size, op == Op::Idiv)?,
            Op::Xchg | Op::Xadd | Op::Cmpxchg => self.exchange(size)?,
            _ => return Ok(false),
        }
        Ok(true)
    }

    fn divide(&mut self, size: u32, signed: bool) -> Checked {
        let (t, divisor) = (self.t, self.read(0, size)?);
        let (low, high) = (self.implicit(RAX, size), self.implicit(RDX, size));
        let extension = t.fill(if signed { t.top(low) } else { t.bit(false) }, size);
        ensure!(t.same(high, extension), "source", "the upper half of a dividend is no extension of the lower");
        self.kept.risks.push(Risk::Application(t.division(low, divisor, signed)));
        self.write_implicit(RAX, t.quotient(low, divisor, signed));
        self.write_implicit(RDX, t.remainder(low, divisor, signed));
        self.flags = Flags::Unknown;
        Ok(())
    }

    fn exchange(&mut self, size: u32) -> Checked {
        let (t, op) = (self.t, self.code.op);
        // An `xchg` with memory needs no prefix.
        let is_atomic = self.code.access == Access::Locked || op == Op::Xchg && self.code.access != Access::Plain;
        ensure!(self.is_memory(0) && is_atomic, "source", "an exchange is not atomic");
        let (old, given) = (self.read(0, size)?, self.read(1, size)?);
        let Some(Stop::Load { address, .. }) = self.stop else { reject!("source", "it exchanges read-only memory") };
        if op == Op::Cmpxchg {
            let expected = self.implicit(RAX, size);
            self.stop = Some(Stop::CompareExchange { address, expected, new: given, old });
            self.flags = Flags::Zero(t.equal(old, expected));
            // Where they are equal, the register is not written, and so its upper half not cleared.
            self.write_implicit(RAX, t.pad(old, 64));
            return Ok(());
        }
        self.flags = Flags::Unknown;
        self.write(0, if op == Op::Xadd { t.add(old, given) } else { given })?;
        self.write(1, old)
    }
}
