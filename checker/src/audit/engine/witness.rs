//! The search for one path on which a rule is certainly broken.
//!
//! Paths are explored shortest first, each with its own state. Registers carry numbers that stand for their contents,
//! so that two branches on the same comparison must go the same way. The search is bounded, and may miss a path; the
//! function is then unknown.

use std::collections::VecDeque;
use std::hash::{BuildHasher, Hash};

use iced_x86::{ConditionCode, Instruction, InstructionInfoFactory, Mnemonic, OpAccess, OpKind, Register};
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::fault::{Fault, Problem};
use super::graph::{Code, Flow, NOWHERE};
use super::machine::{Callees, Machine};
use super::solve::Engine;
use super::state::{State, mode};
use super::value::Value;
use crate::audit::abi::{Location, Locations};

/// How many paths may pass one label: in all, and with the same registers saved in the same places.
const PATHS_PER_LABEL: u8 = 24;
const PATHS_PER_SHAPE: u8 = 3;
const MAX_STEPS: usize = 3_000_000;
const MAX_WAITING: usize = 20_000;
const REMEMBERED_BRANCHES: usize = 32;

/// A fault, and how execution gets to it.
pub struct Witness {
    pub fault: Fault,
    /// The instruction that did the damage which the fault shows.
    pub culprit: u32,
    pub path: Vec<u32>,
}

/// A set of the 32 combinations of the carry, zero, sign, overflow and parity flags.
type Outcomes = u32;

#[derive(Clone)]
struct Walker {
    at: u32,
    /// The last step taken, in [`Search::trail`].
    step: u32,
    state: State,
    /// Equal numbers stand for equal contents of general registers.
    numbers: [u64; 16],
    /// A number for the comparison that last set the flags.
    comparison: u64,
    /// What earlier branches have shown of each comparison.
    known: Vec<(u64, Outcomes)>,
    /// The instruction that last spoiled each thing.
    culprits: Vec<(Spoiled, u32)>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Spoiled {
    Location(Location),
    Direction,
    Mmx,
}

struct Search<'a> {
    code: Code<'a>,
    /// The landing pads that calls reach with different stacks. Some of those calls cannot throw.
    doubtful_pads: Vec<u32>,
    /// Each step of each path: the instruction, and the step before it.
    trail: Vec<(u32, u32)>,
    waiting: VecDeque<Walker>,
    passes: FxHashMap<(u32, u64), u8>,
    decoder_facts: InstructionInfoFactory,
    found: Vec<Witness>,
}

impl Engine {
    /// Finds paths to the faults that the last [`Self::solve`] left open. With `calls_may_not_return`, no path goes on
    /// from a call to code that others reach with a different stack.
    pub(super) fn find_witnesses(
        &mut self,
        code: Code<'_>,
        callees: &dyn Callees,
        calls_may_not_return: bool,
    ) -> Vec<Witness> {
        self.machine.enter(self.machine.settings);
        let first = Walker {
            at: code.graph.entry,
            step: u32::MAX,
            state: self.machine.state.clone(),
            numbers: std::array::from_fn(|register| hash(("entry", register))),
            comparison: 0,
            known: Vec::new(),
            culprits: Vec::new(),
        };
        let pads = code.graph.calls.iter().filter_map(|call| Some(call.landing?.target));
        let doubtful_pads = pads.filter(|&pad| pad < NOWHERE && self.stacks_disagree(code.graph, pad)).collect();
        let (trail, passes, found) = Default::default();
        let mut search = Search {
            code,
            doubtful_pads,
            trail,
            waiting: [first].into(),
            passes,
            decoder_facts: InstructionInfoFactory::new(),
            found,
        };
        while let Some(mut walker) = search.waiting.pop_front().filter(|_| search.trail.len() < MAX_STEPS) {
            if let Some(solved) = self.solved(code.graph, walker.at) {
                distrust_pointers(&mut walker.state, solved);
            }
            std::mem::swap(&mut self.machine.state, &mut walker.state);
            let mut after_call = false;
            while let Some(next) = search.step(&mut self.machine, callees, &mut walker) {
                let is_padding = code.instructions[walker.at as usize].mnemonic() == Mnemonic::Nop;
                after_call =
                    matches!(code.graph.nodes[walker.at as usize].flow, Flow::Call(_)) || (after_call && is_padding);
                if code.graph.label(next).is_some() {
                    if !(calls_may_not_return && after_call && self.stacks_disagree(code.graph, next)) {
                        search.fork(&walker, &self.machine, next);
                    }
                    break;
                }
                walker.at = next;
            }
        }
        search.found
    }
}

impl Search<'_> {
    /// Executes the walker's instruction, forks at its branches, and returns the next instruction.
    fn step(&mut self, machine: &mut Machine, callees: &dyn Callees, walker: &mut Walker) -> Option<u32> {
        let (code, at) = (self.code, walker.at);
        let instruction = &code.instructions[at as usize];
        self.trail.push((at, walker.step));
        walker.step = self.trail.len() as u32 - 1;
        self.renumber(instruction, machine, walker);

        let condition = instruction.is_jcc_short_or_near().then(|| outcomes(instruction.condition_code()));
        let may_jump = condition.is_none_or(|taken| walker.possible() & taken != 0);
        let before = (machine.state.intact(), machine.state.surviving(), machine.state.modes);
        let next = machine.advance(code, callees, at, |machine, target| {
            if may_jump && !self.doubtful_pads.contains(&target) {
                let known = walker.known.clone();
                condition.inspect(|&taken| walker.assume(taken));
                self.fork(walker, machine, target);
                walker.known = known;
            }
        });

        let state = &machine.state;
        let spoiled = before.0.without(state.intact()).with(before.1.without(state.surviving()));
        if next.is_some() {
            spoiled.iter().for_each(|location| walker.blame(Spoiled::Location(location)));
        }
        let modes = [
            (before.2.direction, state.modes.direction, Spoiled::Direction),
            (before.2.mmx, state.modes.mmx, Spoiled::Mmx),
        ];
        modes
            .into_iter()
            .filter(|(old, new, _)| old != new && new & mode::ON != 0)
            .for_each(|(.., what)| walker.blame(what));
        // On a stack that cannot be followed, nothing more is certain.
        let is_lost = machine.faults.iter().any(|fault| fault.problem == Problem::StackPointerLost);
        machine.faults.drain(..).filter(|fault| fault.certain && may_jump).for_each(|fault| self.record(walker, fault));

        if let Some(taken) = condition {
            if walker.possible() & !taken == 0 {
                return None;
            }
            walker.assume(!taken);
        }
        next.filter(|_| !is_lost)
    }

    fn fork(&mut self, walker: &Walker, machine: &Machine, target: u32) {
        let state = &machine.state;
        let saves = state.slots.iter().filter(|slot| matches!(slot.value, Value::Entry { .. })).map(hash);
        let kept = Locations::CONTROL_WORDS.with(machine.settings.abi.preserved()).0 & state.intact().0;
        let shape = hash((state.stack_pointer(), kept, state.modes, saves.fold(0, u64::wrapping_add))) | 1;
        for (key, limit) in [(shape, PATHS_PER_SHAPE), (0, PATHS_PER_LABEL)] {
            let passes = self.passes.entry((target, key)).or_default();
            if *passes == limit || self.waiting.len() == MAX_WAITING {
                return;
            }
            *passes += 1;
        }
        let mut forked = walker.clone();
        forked.at = target;
        forked.state.clone_from(state);
        // How often a loop may run is not known, so an index that it advances is no evidence of an overflow.
        for value in
            forked.state.general.iter_mut().filter(|value| target <= walker.at && matches!(value, Value::Constant(_)))
        {
            *value = value.join_data(*value, true);
        }
        self.waiting.push_back(forked);
    }

    fn record(&mut self, walker: &Walker, fault: Fault) {
        if self.found.iter().any(|witness| witness.fault.problem.key() == fault.problem.key()) {
            return;
        }
        let spoiled = match fault.problem {
            Problem::Clobbered(location, _) | Problem::Exposed(location, _) | Problem::ControlWord(location) => {
                Some(Spoiled::Location(location))
            }
            Problem::ReturnAddress => Some(Spoiled::Location(Location::RETURN_ADDRESS)),
            Problem::Direction => Some(Spoiled::Direction),
            Problem::Mmx => Some(Spoiled::Mmx),
            _ => None,
        };
        let culprit =
            walker.culprits.iter().find(|culprit| Some(culprit.0) == spoiled).map_or(fault.at, |culprit| culprit.1);
        let steps = std::iter::successors(self.trail.get(walker.step as usize), |step| self.trail.get(step.1 as usize));
        let mut path: Vec<u32> = steps.map(|step| step.0).collect();
        path.reverse();
        self.found.push(Witness { fault, culprit, path });
    }

    /// Updates the numbers for what `instruction` is about to write.
    fn renumber(&mut self, instruction: &Instruction, machine: &Machine, walker: &mut Walker) {
        let operands = [0, 1].map(|operand| walker.number(instruction, operand));
        let fresh = hash(("step", walker.step));
        if matches!(instruction.mnemonic(), Mnemonic::Cmp | Mnemonic::Test) {
            let is_test = instruction.mnemonic() == Mnemonic::Test;
            let against_zero = is_test && instruction.op1_kind() == OpKind::Register && operands[0] == operands[1];
            walker.comparison = hash(if against_zero {
                (false, operands[0], hash(0_u64))
            } else {
                (is_test, operands[0], operands[1])
            });
            constant_outcome(instruction, &machine.state).inspect(|&outcome| walker.assume(outcome));
        } else if instruction.rflags_modified() != 0
            || instruction.is_call_near()
            || instruction.is_call_near_indirect()
        {
            walker.comparison = fresh;
        }
        let mut written = Locations::default();
        if matches!(self.code.graph.nodes[walker.at as usize].flow, Flow::Call(_)) {
            written = Locations::GENERAL.without(machine.settings.abi.preserved());
        }
        for used in self.decoder_facts.info(instruction).used_registers() {
            if used.register().is_gpr() && !matches!(used.access(), OpAccess::Read | OpAccess::CondRead) {
                written.insert(Location(used.register().full_register().number() as u8));
            }
        }
        let copies = matches!(instruction.mnemonic(), Mnemonic::Mov | Mnemonic::Movzx);
        for location in written.iter() {
            walker.numbers[usize::from(location.0)] = if copies { operands[1] } else { hash((fresh, location)) };
        }
    }
}

impl Walker {
    /// Widths, and stores to memory, are ignored. That can only drop a real path, never keep a false one.
    fn number(&self, instruction: &Instruction, operand: u32) -> u64 {
        let of =
            |register: Register| if register.is_gpr() { self.numbers[register.full_register().number()] } else { 0 };
        match instruction.op_kind(operand) {
            OpKind::Register => of(instruction.op_register(operand)),
            OpKind::Memory => hash((
                of(instruction.memory_base()),
                of(instruction.memory_index()),
                instruction.memory_displacement64(),
            )),
            _ => hash(instruction.try_immediate(operand).unwrap_or(0)),
        }
    }

    fn possible(&self) -> Outcomes {
        self.known.iter().find(|known| known.0 == self.comparison).map_or(Outcomes::MAX, |known| known.1)
    }

    fn assume(&mut self, outcomes: Outcomes) {
        let narrowed = self.possible() & outcomes;
        self.known.retain(|known| known.0 != self.comparison);
        self.known.truncate(REMEMBERED_BRANCHES);
        self.known.push((self.comparison, narrowed));
    }

    fn blame(&mut self, spoiled: Spoiled) {
        self.culprits.retain(|culprit| culprit.0 != spoiled);
        self.culprits.push((spoiled, self.at));
    }
}

/// A pointer that is a stack address on some paths only, like that of a small string, goes with a size that is not
/// followed. So a store through it is no evidence of an overflow.
fn distrust_pointers(state: &mut State, solved: &State) {
    let in_registers = state.general.iter_mut().zip(solved.general.map(Some));
    let solved_slot = |place| solved.slots.iter().find(|slot| slot.place() == place).map(|slot| slot.value);
    let in_slots = state
        .slots
        .iter_mut()
        .map(|slot| (solved_slot(slot.place()), slot))
        .map(|(solved, slot)| (&mut slot.value, solved));
    for (value, solved) in in_registers.chain(in_slots) {
        if let Value::Stack { stale, .. } = value {
            *stale |= !matches!(solved, Some(Value::Stack { .. }));
        }
    }
}

fn hash(value: impl Hash) -> u64 {
    FxBuildHasher.hash_one(value)
}

const CARRY: Outcomes = 0xaaaa_aaaa;
const ZERO: Outcomes = 0xcccc_cccc;
const SIGN: Outcomes = 0xf0f0_f0f0;
const OVERFLOW: Outcomes = 0xff00_ff00;
const PARITY: Outcomes = 0xffff_0000;

fn outcomes(condition: ConditionCode) -> Outcomes {
    let less = SIGN ^ OVERFLOW;
    match condition {
        ConditionCode::None => Outcomes::MAX,
        ConditionCode::o => OVERFLOW,
        ConditionCode::no => !OVERFLOW,
        ConditionCode::b => CARRY,
        ConditionCode::ae => !CARRY,
        ConditionCode::e => ZERO,
        ConditionCode::ne => !ZERO,
        ConditionCode::be => CARRY | ZERO,
        ConditionCode::a => !(CARRY | ZERO),
        ConditionCode::s => SIGN,
        ConditionCode::ns => !SIGN,
        ConditionCode::p => PARITY,
        ConditionCode::np => !PARITY,
        ConditionCode::l => less,
        ConditionCode::ge => !less,
        ConditionCode::le => less | ZERO,
        ConditionCode::g => !(less | ZERO),
    }
}

/// The flags after a comparison of two known numbers that are not negative, or of two known stack addresses.
fn constant_outcome(instruction: &Instruction, state: &State) -> Option<Outcomes> {
    let [left, right] = [0, 1].map(|operand| match instruction.op_kind(operand) {
        OpKind::Register if instruction.op_register(operand).is_gpr() => {
            state.get(Location(instruction.op_register(operand).full_register().number() as u8))
        }
        _ => instruction.try_immediate(operand).map_or(Value::Data, |number| Value::constant(number as i64)),
    });
    let limit = if instruction.op0_register().size() >= 4 { i32::MAX } else { i8::MAX.into() };
    let (left, right) = match (instruction.mnemonic(), left, right) {
        (mnemonic, Value::Constant(left @ 0..), Value::Constant(right @ 0..)) if left.max(right) <= limit => {
            if mnemonic == Mnemonic::Test { (left & right, 0) } else { (left, right) }
        }
        (
            Mnemonic::Cmp,
            Value::Stack { stale: false, base, offset },
            Value::Stack { stale: false, base: other, offset: to },
        ) if base == other => (offset, to),
        _ => return None,
    };
    let flag = |outcomes: Outcomes, set: bool| if set { outcomes } else { !outcomes };
    Some(flag(ZERO, left == right) & flag(CARRY, left < right) & flag(SIGN, left < right) & !OVERFLOW)
}
