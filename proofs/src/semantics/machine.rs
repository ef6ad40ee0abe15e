//! The state of the machine, and how instructions read and write their arguments.

use regcert_model::x64::{Arg, Op, Size};
use regcert_model::{Class, Reg};
use z3::ast::{BV, Bool};

use super::Memory;
use super::flags::Flags;

/// An address. Base and index are each the first of the candidates whose condition holds, or absent if none does.
#[derive(Clone)]
pub struct Sum {
    pub base: Vec<(Bool, Reg)>,
    pub index: Vec<(Bool, Reg)>,
    /// 64 bits, holding 1, 2, 4 or 8.
    pub scale: BV,
    /// 64 bits.
    pub displacement: BV,
}

/// An instruction that [`is_modelled`](super::is_modelled), with symbolic constants. Parts that it lacks are not read.
#[derive(Clone)]
pub struct Step {
    pub op: Op,
    pub args: [Arg<Reg>; 3],
    /// The hardware's 4-bit number for the condition.
    pub condition: BV,
    pub address: Sum,
    /// 64 bits.
    pub imm: BV,
}

impl Step {
    /// The width of the first argument, in bits.
    pub(super) fn width(&self) -> u32 {
        match self.args[0] {
            Arg::Reg(_, size) | Arg::Mem(size) => 8 * size.bytes(),
            _ => 64,
        }
    }

    fn needs_alignment(&self, size: Size) -> bool {
        size == Size::Xmmword && self.op != Op::Movups
    }
}

#[derive(Clone)]
pub struct Machine {
    /// The general registers, then the SSE ones.
    pub registers: [BV; 32],
    pub flags: Flags,
    pub memory: Memory,
    /// Whether a `jcc` has been taken.
    pub jumped: Bool,
}

fn slot(register: Reg) -> usize {
    usize::from(register.number()) + if register.class() == Class::Int { 0 } else { 16 }
}

impl Machine {
    /// A machine in any state.
    pub fn unknown() -> Self {
        let registers = std::array::from_fn(|slot| match slot {
            0..16 => BV::new_const(format!("r{slot}"), 64),
            _ => BV::new_const(format!("xmm{}", slot - 16), 128),
        });
        let flags = Flags::new(|flag| Bool::new_const(flag.name()));
        Self { registers, flags, memory: Memory::unknown(), jumped: Bool::from_bool(false) }
    }

    /// All of `register`.
    pub fn register(&self, register: Reg) -> &BV {
        &self.registers[slot(register)]
    }

    pub fn execute(&mut self, step: &Step) {
        if step.args.iter().any(|arg| matches!(arg, Arg::Reg(_, Size::Xmmword))) {
            self.execute_sse(step);
        } else {
            self.execute_integer(step);
        }
    }

    pub(super) fn address(&self, sum: &Sum) -> BV {
        let chosen = |candidates: &[(Bool, Reg)]| {
            let absent = BV::from_u64(0, 64);
            candidates
                .iter()
                .rfold(absent, |rest, (condition, register)| condition.ite(self.register(*register), &rest))
        };
        let index = chosen(&sum.index);
        let scaled = (1..4u64).fold(index.clone(), |rest, log| sum.scale.eq(1u64 << log).ite(&index.bvshl(log), &rest));
        chosen(&sum.base).bvadd(scaled).bvadd(&sum.displacement)
    }

    /// The value of an argument. An immediate is as wide as the first argument.
    pub(super) fn read(&mut self, step: &Step, position: usize) -> BV {
        match step.args[position] {
            Arg::Reg(register, size) => self.register(register).extract(8 * size.bytes() - 1, 0),
            Arg::Mem(size) => self.memory.load(self.address(&step.address), size.bytes(), step.needs_alignment(size)),
            _ => step.imm.extract(step.width() - 1, 0),
        }
    }

    /// Writes the first argument. A 32-bit register write clears the upper half, and a narrower one keeps the rest.
    pub(super) fn write(&mut self, step: &Step, value: BV) {
        match step.args[0] {
            Arg::Reg(register, size) => {
                self.registers[slot(register)] = match size {
                    Size::Byte | Size::Word => self.register(register).extract(63, value.get_size()).concat(value),
                    Size::Dword => value.zero_ext(32),
                    _ => value,
                };
            }
            Arg::Mem(size) => self.memory.store(self.address(&step.address), value, step.needs_alignment(size)),
            _ => unreachable!("a modelled instruction writes a register or memory"),
        }
    }
}
