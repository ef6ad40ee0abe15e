//! A concrete state on which a rule goes wrong.

use std::collections::BTreeSet;
use std::fmt;

use regcert_model::x64::{Address, Anchor, Arg, Cond, Instr, Op, Size, reg};
use regcert_model::{Class, Reg};
use regcert_rules::Flag;
use z3::Model;
use z3::ast::{BV, Bool};

use super::case::{Case, probe};
use crate::semantics::{Machine, State, Step};

/// An instance of a rule, and a state from which its two sides differ.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Counterexample {
    /// The pattern, with real registers and constants. Neither side names `r15`.
    pub pattern: Vec<Instr<Reg>>,
    /// The replacement.
    pub replacement: Vec<Instr<Reg>>,
    /// The state before either, with each byte that one of them touches.
    pub before: State,
    /// How the results differ.
    pub differences: Vec<Difference>,
}

/// One way in which the replacement fails. Each pair is the pattern's result, then the replacement's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Difference {
    /// The live part of a register.
    Register(Reg, Size, [u128; 2]),
    /// A live flag has the other value.
    Flag(Flag, [bool; 2]),
    /// A live flag is left undefined.
    UndefinedFlag(Flag),
    /// A byte of memory.
    Byte(u64, [u8; 2]),
    /// Whether the jump is taken.
    Jump([bool; 2]),
    /// Only the replacement faults for want of alignment.
    Misaligned,
    /// Only the replacement reads this byte.
    StrayRead(u64),
    /// Only the replacement writes this byte.
    StrayWrite(u64),
}

impl fmt::Display for Difference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Register(register, size, [old, new]) => {
                write!(f, "{} should be {old:#x}, but is {new:#x}", reg::name(register, size).unwrap_or("?"))
            }
            Self::Flag(flag, [old, new]) => {
                write!(f, "{} should be {}, but is {}", flag.name(), u8::from(old), u8::from(new))
            }
            Self::UndefinedFlag(flag) => write!(f, "{} is left undefined", flag.name()),
            Self::Byte(address, [old, new]) => {
                write!(f, "the byte at {address:#x} should be {old:#x}, but is {new:#x}")
            }
            Self::Jump([true, _]) => write!(f, "the jump should be taken, but is not"),
            Self::Jump([false, _]) => write!(f, "the jump should not be taken, but is"),
            Self::Misaligned => write!(f, "the replacement faults on a misaligned address"),
            Self::StrayRead(address) => write!(f, "only the replacement reads the byte at {address:#x}"),
            Self::StrayWrite(address) => write!(f, "only the replacement writes the byte at {address:#x}"),
        }
    }
}

/// A model, as the values that it gives to terms.
struct Values<'a>(&'a Model);

impl Values<'_> {
    fn number(&self, term: &BV) -> u64 {
        self.0.eval(term, true).and_then(|value| value.as_u64()).unwrap_or_default()
    }

    fn holds(&self, term: &Bool) -> bool {
        self.0.eval(term, true).and_then(|value| value.as_bool()).unwrap_or_default()
    }

    fn instruction(&self, step: &Step) -> Instr<Reg> {
        let chosen = |candidates: &[(Bool, Reg)]| candidates.iter().find(|(is, _)| self.holds(is)).map(|found| found.1);
        let index = chosen(&step.address.index);
        let mut instr = Instr::new(step.op, &step.args).with_imm(self.number(&step.imm) as i64).with_address(Address {
            anchor: if step.args[0] == Arg::Target { Anchor::Label(0) } else { Anchor::None },
            base: chosen(&step.address.base),
            index,
            scale: index.map_or(1, |_| self.number(&step.address.scale) as u8),
            displacement: self.number(&step.address.displacement) as i32,
        });
        if matches!(step.op, Op::Jcc | Op::Setcc | Op::Cmovcc) {
            instr.cond = Some(Cond::ALL[self.number(&step.condition) as usize]);
        }
        instr
    }
}

impl Counterexample {
    pub(super) fn new(case: &Case, start: &Machine, model: &Model) -> Self {
        let values = Values(model);
        let sides = [&case.pattern, &case.replacement];
        let touches = sides.iter().flat_map(|side| &side.machine.memory.touches);
        let addresses: BTreeSet<_> = touches
            .flat_map(|touch| (0..touch.bytes).map(|at| values.number(&touch.address).wrapping_add(at.into())))
            .collect();
        let after = sides.map(|side| State::of(&side.machine, model, addresses.iter().copied()));
        let mut differences = differences(case, &after);
        if values.holds(&case.strays(true)) {
            differences.push(Difference::StrayWrite(values.number(&probe())));
        } else if values.holds(&case.strays(false)) {
            differences.push(Difference::StrayRead(values.number(&probe())));
        }
        let [pattern, replacement] = sides.map(|side| side.steps.iter().map(|step| values.instruction(step)).collect());
        Self { pattern, replacement, before: State::of(start, model, addresses), differences }
    }
}

fn differences(case: &Case, after @ [old, new]: &[State; 2]) -> Vec<Difference> {
    if new.misaligned && !old.misaligned {
        return vec![Difference::Misaligned];
    }
    let mut all = Vec::new();
    for &(register, bits) in &case.live_registers {
        let values = after.each_ref().map(|state| state.register(register) & u128::MAX >> (128 - bits));
        let size = Size::from_bytes(bits / 8).unwrap_or(Size::Qword);
        all.extend((values[0] != values[1]).then_some(Difference::Register(register, size, values)));
    }
    all.extend(case.live_flags.iter().filter_map(|&flag| {
        match (old.flags[flag as usize]?, new.flags[flag as usize]) {
            (_, None) => Some(Difference::UndefinedFlag(flag)),
            (old, Some(new)) => (old != new).then_some(Difference::Flag(flag, [old, new])),
        }
    }));
    let bytes = old.memory.iter().zip(new.memory.values()).filter(|((_, old), new)| old != new);
    all.extend(bytes.map(|((&address, &old), &new)| Difference::Byte(address, [old, new])));
    all.extend((old.jumped != new.jumped).then_some(Difference::Jump([old.jumped, new.jumped])));
    all
}

impl State {
    /// All of `register`.
    pub fn register(&self, register: Reg) -> u128 {
        let number = usize::from(register.number());
        if register.class() == Class::Int { self.general[number].into() } else { self.sse[number] }
    }
}
