//! The semantics on a concrete state.

use std::collections::BTreeMap;

use regcert_model::Reg;
use regcert_model::x64::{Anchor, Instr};
use z3::Model;
use z3::ast::{BV, Bool};

use super::flags::Flags;
use super::{Machine, Memory, Step, Sum, is_modelled};

/// A concrete state of the machine.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct State {
    /// The general registers, by number.
    pub general: [u64; 16],
    /// The SSE registers.
    pub sse: [u128; 16],
    /// Each of [`Flag::ALL`](regcert_rules::Flag::ALL), or `None` if it is undefined.
    pub flags: [Option<bool>; 6],
    /// The bytes that matter, by address. The rest are zero.
    pub memory: BTreeMap<u64, u8>,
    /// Whether a `jcc` has been taken.
    pub jumped: bool,
    /// Whether an access has faulted for want of alignment. The rest of the state then means nothing.
    pub misaligned: bool,
}

impl State {
    /// The state of `machine` in `model`, with the bytes at `addresses`.
    pub(crate) fn of(machine: &Machine, model: &Model, addresses: impl IntoIterator<Item = u64>) -> Self {
        let number = |term: &BV| model.eval(term, true).and_then(|value| value.as_u64()).unwrap_or_default();
        let truth = |term: &Bool| model.eval(term, true).and_then(|value| value.as_bool()).unwrap_or_default();
        let wide =
            |term: &BV| u128::from(number(&term.extract(127, 64))) << 64 | u128::from(number(&term.extract(63, 0)));
        let byte = |address| (address, number(&machine.memory.byte(&BV::from_u64(address, 64))) as u8);
        Self {
            general: std::array::from_fn(|index| number(&machine.registers[index])),
            sse: std::array::from_fn(|index| wide(&machine.registers[16 + index])),
            flags: machine.flags.0.each_ref().map(|flag| truth(&flag.defined).then(|| truth(&flag.value))),
            memory: addresses.into_iter().map(byte).collect(),
            jumped: truth(&machine.jumped),
            misaligned: truth(&machine.memory.misaligned()),
        }
    }

    fn machine(&self) -> Machine {
        let word = |value: u64| BV::from_u64(value, 64);
        let registers = std::array::from_fn(|slot| match slot.checked_sub(16) {
            None => word(self.general[slot]),
            Some(index) => word((self.sse[index] >> 64) as u64).concat(word(self.sse[index] as u64)),
        });
        let flags = Flags::new(|flag| Bool::from_bool(self.flags[flag as usize] == Some(true)));
        let memory = Memory::holding(self.memory.iter().map(|(&address, &byte)| (address, byte)));
        Machine { registers, flags, memory, jumped: Bool::from_bool(false) }
    }
}

/// The state after `instr`, by the very terms that proofs use; `None` if it is not modelled.
///
/// An undefined flag of `state` is taken to be clear. The result has the same addresses of memory as `state`.
pub fn run(instr: &Instr<Reg>, state: &State) -> Option<State> {
    let address = &instr.address;
    if !is_modelled(instr.op, &instr.args) || !matches!(address.anchor, Anchor::None | Anchor::Label(_)) {
        return None;
    }
    let surely =
        |register: Option<Reg>| register.map(|register| (Bool::from_bool(true), register)).into_iter().collect();
    let mut machine = state.machine();
    machine.execute(&Step {
        op: instr.op,
        args: instr.args,
        condition: BV::from_u64(instr.cond.map_or(0, |cond| cond as u64), 4),
        address: Sum {
            base: surely(address.base),
            index: surely(address.index),
            scale: BV::from_u64(address.scale.into(), 64),
            displacement: BV::from_i64(address.displacement.into(), 64),
        },
        imm: BV::from_i64(instr.imm, 64),
    });
    Some(State::of(&machine, &Model::new(), state.memory.keys().copied()))
}
