//! The meaning of each instruction, as a change to the abstract [`State`].
//!
//! Instructions that move values or do address arithmetic are modelled one by one. Any other destroys whatever the
//! decoder says that it writes, so an instruction that is not modelled can only make a proof fail.

mod call;
mod integer;
mod memory;
mod other;
mod vector;

use iced_x86::{Code as Opcode, Instruction, InstructionInfoFactory, Mnemonic, OpKind, Register};

pub use self::call::{Callees, Effect, Summary};
use super::bases::{Base, Bases, Site};
use super::fault::{Fault, Problem, Reason};
use super::graph::{Code, Flow, NOWHERE, STOP};
use super::state::{Modes, State, mode};
use super::value::{Destination, Nibble, Table, Value, Width};
use crate::audit::abi::{Abi, Location, Locations};

const PAGE: i64 = 4096;

/// What a run of the machine takes for granted.
#[derive(Clone, Copy, Debug, Default)]
pub struct Settings {
    pub abi: Abi,
    /// An address within 2 GiB of all code and tables.
    pub origin: u64,
    /// Instead of judging what the function leaves behind, describe it, for an entry `rsp` that is this modulo 16.
    pub summarize: Option<u8>,
    /// Take addresses of stack variables in ordinary registers for data pointers.
    pub data_pointers: bool,
    /// Follow only the stack pointer, the frame pointer and saved registers. States then agree where paths meet, and
    /// one pass is enough. It forgets more, so it proves less, and it needs `data_pointers`.
    pub lean: bool,
}

pub struct Machine {
    pub settings: Settings,
    pub state: State,
    pub bases: Bases,
    pub faults: Vec<Fault>,
    /// The jump tables that [`Value::Target`] numbers.
    pub tables: Vec<Table>,
    /// What the function has been seen to do to its caller.
    pub summary: Summary,
    /// The locations that the function must preserve.
    preserved: Locations,
    /// The instruction being executed.
    at: u32,
    decoder_facts: InstructionInfoFactory,
}

impl Default for Machine {
    fn default() -> Self {
        Self {
            settings: Settings::default(),
            state: State::default(),
            bases: Bases::default(),
            faults: Vec::new(),
            tables: Vec::new(),
            summary: Summary::default(),
            preserved: Locations::default(),
            at: 0,
            decoder_facts: InstructionInfoFactory::new(),
        }
    }
}

impl Machine {
    /// Stands at the entry of a function.
    pub fn enter(&mut self, settings: Settings) {
        (self.settings, self.preserved) = (settings, settings.abi.preserved());
        self.bases.reset(Nibble::of(settings.summarize.unwrap_or(8).into()));
        self.faults.clear();
        self.tables.clear();
        self.summary = Summary::default();
        let (followed, modes) = match settings.summarize {
            Some(_) => (Locations::GENERAL.with(Locations::LANES), mode::INHERITED),
            None => (self.preserved, mode::OFF),
        };
        self.state.enter(followed.with(Locations::CONTROL_WORDS), Modes::all(modes));
    }

    /// Executes one instruction. Calls `reach` in the state of each edge that leaves the straight path, and returns
    /// the next instruction on that path, if there is one.
    #[inline]
    pub fn advance(
        &mut self,
        code: Code<'_>,
        callees: &dyn Callees,
        at: u32,
        mut reach: impl FnMut(&mut Self, u32),
    ) -> Option<u32> {
        self.at = at;
        let (node, instruction) = (code.graph.nodes[at as usize], &code.instructions[at as usize]);
        let mut reach = |machine: &mut Self, target| match target {
            STOP => {}
            NOWHERE => machine.doubt(Problem::Unfollowed(Reason::LeavesCode)),
            _ => reach(machine, target),
        };
        let mut goes_on = true;
        match node.flow {
            Flow::Plain => goes_on = self.execute(instruction),
            Flow::Branch(target) => self.branch(code, instruction, |machine| reach(machine, target)),
            Flow::Call(call) => {
                let call = code.graph.calls[call as usize];
                goes_on = self.call(instruction, call.callee, callees);
                if let Some(landing) = call.landing {
                    self.aside(|machine| {
                        machine.catch(landing.popped);
                        reach(machine, landing.target);
                    });
                }
            }
            Flow::Tail(callee) => {
                self.execute(instruction);
                self.aside(|machine| machine.tail_call(callee, callees));
            }
            Flow::Indirect(indirect) => {
                let indirect = &code.graph.indirects[indirect as usize];
                self.read(instruction, 0);
                code.graph.targets[indirect.targets.clone()].iter().for_each(|&target| reach(self, target));
                self.leave_indirectly(indirect, callees);
            }
            Flow::Return => self.return_to_caller(instruction),
            Flow::Unfollowed(reason) => self.doubt(Problem::Unfollowed(reason)),
        }
        if goes_on && node.next == NOWHERE {
            self.doubt(Problem::Unfollowed(Reason::LeavesCode));
        }
        (goes_on && node.next < NOWHERE).then_some(node.next)
    }

    /// Where the indirect jump `instruction` would go from the present state.
    pub fn destination(&mut self, instruction: &Instruction) -> Destination {
        let faults = self.faults.len();
        let value = self.read(instruction, 0);
        self.faults.truncate(faults);
        match value {
            Value::Target(table) => Destination::Table(self.tables[usize::from(table)]),
            Value::AnyTarget => Destination::AnyTable,
            Value::Element(Width::Pointer, table) => {
                Destination::Table(Table { address: self.absolute(table), width: Width::Pointer, base: 0 })
            }
            Value::Address(address) => Destination::Address(self.absolute(address)),
            Value::Data | Value::Loaded | Value::Constant(_) => Destination::Pointer,
            Value::Entry { location, offset: 0 } if location != Location::RETURN_ADDRESS => Destination::Pointer,
            _ => Destination::Computed,
        }
    }

    /// A conditional jump. Where `rsp` equals an exact address, it becomes exact: that is how probing loops end.
    fn branch(&mut self, code: Code<'_>, instruction: &Instruction, taken: impl FnOnce(&mut Self)) {
        let mnemonic = instruction.mnemonic();
        if matches!(mnemonic, Mnemonic::Loop | Mnemonic::Loope | Mnemonic::Loopne | Mnemonic::Xbegin) {
            self.execute(instruction);
        }
        match (mnemonic, self.compared_with_stack_pointer(code)) {
            (Mnemonic::Je, Some(address)) => self.aside(|machine| {
                machine.set_stack_pointer(address);
                taken(machine);
            }),
            (Mnemonic::Jne, Some(address)) => {
                taken(self);
                self.set_stack_pointer(address);
            }
            _ => taken(self),
        }
    }

    fn compared_with_stack_pointer(&self, code: Code<'_>) -> Option<Value> {
        let before = (self.at as usize).checked_sub(1)?;
        let compare = &code.instructions[before];
        let is_compare = matches!(compare.code(), Opcode::Cmp_r64_rm64 | Opcode::Cmp_rm64_r64)
            && compare.op_kinds().all(|kind| kind == OpKind::Register);
        if !is_compare || code.graph.label(self.at).is_some() || code.graph.nodes[before].next != self.at {
            return None;
        }
        match (compare.op0_register(), compare.op1_register()) {
            (Register::RSP, other) | (other, Register::RSP) => {
                Some(self.register(other)).filter(|value| matches!(value, Value::Stack { .. }))
            }
            _ => None,
        }
    }

    /// Runs `work`, then puts the state back.
    fn aside(&mut self, work: impl FnOnce(&mut Self)) {
        let state = self.state.clone();
        work(self);
        self.state = state;
    }

    fn fault(&mut self, problem: Problem, certain: bool) {
        self.faults.push(Fault { at: self.at, problem, certain });
    }

    fn doubt(&mut self, problem: Problem) {
        self.fault(problem, false);
    }

    fn absolute(&self, address: i32) -> u64 {
        self.settings.origin.wrapping_add_signed(address.into())
    }

    fn relative(&self, address: u64) -> Option<i32> {
        i32::try_from(address.wrapping_sub(self.settings.origin) as i64).ok()
    }

    /// Whether `value` is something that the function has to give back.
    #[inline]
    fn is_precious(&self, value: Value) -> bool {
        matches!(value, Value::Entry { location, offset: 0 }
            if self.preserved.contains(location) || location == Location::RETURN_ADDRESS)
    }

    /// Notes that `value` was copied to somewhere not modelled.
    fn escape(&mut self, value: Value) {
        if let Some(location) = value.source() {
            self.state.escaped.insert(location);
        }
    }

    /// The value of a register of any kind, or of the low half of a vector register.
    #[inline]
    fn register(&self, register: Register) -> Value {
        if register.is_gpr64() {
            self.state.general[register as usize - Register::RAX as usize]
        } else if is_high_byte(register) {
            self.state.get(general(register)).source().map_or(Value::Data, |location| Value::entry(location).cut(1))
        } else if register.is_gpr() {
            self.state.get(general(register)).cut(register.size())
        } else if register.is_vector_register() {
            self.state.get(Location::lane(register.number(), 0))
        } else {
            Value::Loaded
        }
    }

    #[inline]
    fn set_register(&mut self, register: Register, value: Value) {
        if register.is_gpr64() {
            self.set(Location(register as u8 - Register::RAX as u8), value);
        } else if register.is_gpr32() {
            self.set(Location(register as u8 - Register::EAX as u8), value.cut(4));
        } else if register.is_gpr() {
            let location = general(register);
            let merged = self.blend(self.state.get(location), value);
            self.set(location, merged);
        } else {
            self.escape(value);
        }
    }

    #[inline]
    fn set(&mut self, location: Location, mut value: Value) {
        if location == Location::RSP {
            return self.set_stack_pointer(value);
        }
        if self.settings.data_pointers {
            value = match value {
                Value::Stack { .. } if location == Location::RBP && self.points_at_a_save(value) => value,
                Value::Entry { offset: 0, .. } => value,
                // No variable lies so far down: this is where a probing loop will stop.
                Value::Stack { base, offset, .. }
                    if self.bases.distance((base, offset), self.state.stack_pointer()).1 < -PAGE / 2 =>
                {
                    Value::Stack { stale: true, base, offset }
                }
                _ if self.settings.lean => Value::Data,
                Value::Stack { base, offset, .. } => Value::Stack { stale: true, base, offset },
                _ => value,
            };
        }
        self.state.set(location, value);
    }

    fn points_at_a_save(&self, pointer: Value) -> bool {
        self.state.slots.iter().any(|slot| Some(slot.place()) == pointer.anchor() && self.is_precious(slot.value))
    }

    fn set_stack_pointer(&mut self, value: Value) {
        let old = self.state.stack_pointer();
        let exact = match value {
            Value::Stack { base, offset, .. } => Some((base, offset)),
            _ => self.new_base(value, None).map(|base| (base, 0)),
        };
        let (base, offset) = exact.unwrap_or_else(|| {
            self.doubt(Problem::StackPointerLost);
            self.state.slots.retain(|slot| slot.base != Base::FOREIGN);
            (Base::FOREIGN, 0)
        });
        self.state.set(Location::RSP, Value::stack(base, offset));
        if base != Base::FOREIGN && (base != old.0 || offset > old.1) {
            self.release_slots();
        }
    }

    /// Names the stack address `value`, after clearing its low `bits`.
    fn new_base(&mut self, value: Value, bits: Option<u32>) -> Option<Base> {
        let site = Site::Instruction(self.at);
        let mut span = self.bases.outside(site, self.bases.span(value)?);
        let mut residue = self.bases.residue(value);
        if let Some(bits) = bits {
            // The low four bits may be known, and then no more than they are is cleared there.
            let spared = residue.filter(|_| bits >= 4).map_or(0, |residue| 15 - i64::from(residue.get()));
            span.low -= (1 << bits) - 1 - spared;
            residue = super::bases::rounded_down(residue, bits);
        }
        let base = self.bases.make(site, span, residue)?;
        self.state.forget(site, &self.bases);
        Some(base)
    }
}

/// The general register that `register` is part of.
fn general(register: Register) -> Location {
    Location(register.full_register().number() as u8)
}

fn is_high_byte(register: Register) -> bool {
    (Register::AH..=Register::BH).contains(&register)
}
