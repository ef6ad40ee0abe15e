//! Runs a machine function on terms.
//!
//! The machine runs until it has something to show, which is a [`Stop`], and waits there. Whoever walks the source holds
//! each stop against what the source does next, and lets it go on. Every term is exact: it is what the register holds.
//!
//! It relies on links 1 and 2: each operand holds its value, and each instruction exists and has the operands that it
//! needs.

mod control;
mod flags;
mod integer;
mod intrinsic;
mod operands;
mod routine;
mod scratch;
mod sse;
mod x87;

use regcert_model::x64::certificate::Holder;
use regcert_model::x64::{Instr, MachineFunction, Op, Virtual};
use regcert_model::{Block, Edge, Inst, InstKind, Operand, Value};

use super::library::Library;
use super::term::{Memory, Node, Place, Term, Terms};
use crate::certify::fault::{Checked, ensure};
pub(super) use control::Exit;
use flags::Flags;
pub(super) use intrinsic::{Input, Output};
pub(super) use routine::Call;
use scratch::{Extent, Scratch};

/// Something that the source must do too.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Stop {
    /// A volatile load, which has found `value`.
    Load {
        address: Term,
        value: Term,
    },
    Store {
        address: Term,
        value: Term,
        is_volatile: bool,
    },
    /// One indivisible step that finds `old` and leaves `new`.
    Update {
        address: Term,
        old: Term,
        new: Term,
    },
    /// The same, if it finds `expected`.
    CompareExchange {
        address: Term,
        expected: Term,
        new: Term,
        old: Term,
    },
    /// A write that changes nothing, to make a page of the stack exist.
    Probe(Term),
    /// A new value for `rsp`.
    Stack(Term),
    Fence,
    Breakpoint,
    Trap,
    /// A call or a tail call, whose results are still to be defined.
    Call(Inst),
    Return(Inst),
    /// Inline assembly, whose results are still to be defined.
    Assembly(Inst),
    /// An instruction that stands for an intrinsic, whose result is still to be defined.
    Intrinsic(Op),
    /// The way into a loop that starts no block of the source.
    Loop(Edge),
    /// Any other jump, or a branch.
    Leave(Inst),
}

/// Something that may fault, and so must be no more than the source does.
#[derive(Clone, Copy, Debug)]
pub(super) enum Risk {
    Load {
        address: Term,
        size: u64,
        needs_alignment: bool,
    },
    /// A division, or a call of a library routine.
    Application(Term),
}

/// What the machine keeps from one function to the next, to save allocations.
#[derive(Default)]
pub(super) struct Buffers {
    values: Vec<Option<Term>>,
    /// By block: how many edges lead there.
    entries: Vec<u32>,
    is_defined: Vec<bool>,
    /// By symbol: the global of the source that it names.
    pub symbols: Vec<Place>,
    /// The same by label.
    pub labels: Vec<Place>,
    /// By block: whether it starts a block of the source.
    pub starts: Vec<bool>,
    /// The values whose bits are sealed as they are computed, in order.
    pub seals: Vec<Holder>,
    /// The risks since the last effect.
    pub risks: Vec<Risk>,
    pub scratch: Scratch,
}

pub(super) struct Machine<'a> {
    t: &'a Terms,
    library: &'a Library,
    pub function: &'a MachineFunction,
    /// The calls of pure library routines, in order.
    helpers: &'a [Inst],
    /// The instructions that stand for intrinsics, in order.
    pub intrinsics: &'a [Inst],
    pub kept: &'a mut Buffers,
    block: Block,
    /// The instruction that is running, or is next.
    inst: Inst,
    code: &'a Instr<Virtual>,
    operands: &'a [Operand],
    stop: Option<Stop>,
    /// Where the latest call goes.
    callee: Option<Term>,
    flags: Flags,
    pub memory: Memory,
    stack_pointer: Option<Term>,
    /// The x87's stack, with `st0` last.
    pub x87: Vec<Term>,
    rounding: x87::Rounding,
    /// The jump table that this block has read: its number, the index, and the entry.
    table: Option<(u32, Term, Term)>,
    /// While it follows one of several paths: the values that it has defined there.
    trail: Option<Vec<Value>>,
}

impl<'a> Machine<'a> {
    /// A machine before its first instruction. The caller has filled in what is public of `kept`.
    pub fn new(
        t: &'a Terms,
        library: &'a Library,
        function: &'a MachineFunction,
        helpers: &'a [Inst],
        kept: &'a mut Buffers,
    ) -> Checked<Self> {
        let problem = &function.problem;
        refill(&mut kept.values, problem.values.len(), None);
        refill(&mut kept.entries, problem.blocks.len(), 0);
        refill(&mut kept.is_defined, problem.values.len(), false);
        kept.risks.clear();
        problem.edges.iter().for_each(|edge| kept.entries[edge.target.index()] += 1);
        ensure!(kept.entries[0] == 0, "source", "an edge leads back to the function's entry");
        // A term has no place in the code only because its value has one definition.
        let results = problem.operands.iter().filter(|operand| operand.role.writes()).map(|operand| operand.value);
        for value in results.chain(problem.params.iter().copied()) {
            let is_again = std::mem::replace(&mut kept.is_defined[value.index()], true);
            ensure!(!is_again, "source", "v{} is defined twice", value.0);
        }
        Ok(Self {
            t,
            library,
            function,
            helpers,
            intrinsics: &[],
            kept,
            block: Block(0),
            inst: Inst(0),
            code: &function.code[0],
            operands: &[],
            stop: None,
            callee: None,
            flags: Flags::Unknown,
            memory: Memory(0),
            stack_pointer: None,
            x87: Vec::new(),
            rounding: x87::Rounding::default(),
            table: None,
            trail: None,
        })
    }

    /// Goes to the start of a block of the source, where nothing is known but the values.
    pub fn start(&mut self, block: Block) {
        self.go_to(block);
        self.forget_memory();
        (self.flags, self.stack_pointer, self.rounding) = (Flags::Unknown, None, x87::Rounding::default());
        self.x87.clear();
    }

    fn go_to(&mut self, block: Block) {
        (self.block, self.stop, self.table) = (block, None, None);
        self.inst = Inst(self.function.problem.blocks[block.index()].insts.start);
    }

    /// Starts a new state of memory.
    pub fn forget_memory(&mut self) {
        self.memory.0 += 1;
        self.kept.risks.clear();
        self.kept.scratch.clear();
    }

    /// Runs to the next stop, unless it waits at one.
    #[inline]
    pub fn run(&mut self) -> Checked<Stop> {
        loop {
            if let Some(stop) = self.stop {
                return Ok(stop);
            }
            self.step()?;
        }
    }

    /// Goes past the effect that it waits at.
    pub fn resume(&mut self) {
        match self.stop.take() {
            Some(Stop::Probe(_)) => {}
            Some(Stop::Stack(pointer)) => {
                self.stack_pointer = Some(pointer);
                self.kept.scratch.forget(Place::Outgoing);
            }
            Some(Stop::Call(_) | Stop::Assembly(_) | Stop::Intrinsic(_)) => {
                (self.flags, self.rounding) = (Flags::Unknown, x87::Rounding::default());
                self.forget_memory();
            }
            _ => self.forget_memory(),
        }
    }

    fn step(&mut self) -> Checked {
        let (inst, problem) = (self.inst, &self.function.problem);
        ensure!(inst.0 < problem.blocks[self.block.index()].insts.end, "source", "b{} has no end", self.block.0);
        (self.code, self.operands) = (&self.function.code[inst.index()], problem.operands_of(inst));
        self.inst.0 += 1;
        match self.code.op {
            op if !self.intrinsics.is_empty() && self.intrinsics.binary_search(&inst).is_ok() => {
                self.stop = Some(Stop::Intrinsic(op))
            }
            Op::Jmp | Op::Jcc => return self.transfer(inst),
            Op::Call | Op::TailCall => self.call(inst)?,
            Op::Ret => self.stop = Some(Stop::Return(inst)),
            Op::Assembly => self.stop = Some(Stop::Assembly(inst)),
            Op::Ud2 => self.stop = Some(Stop::Trap),
            Op::Int3 => self.stop = Some(Stop::Breakpoint),
            Op::Mfence => self.stop = Some(Stop::Fence),
            // The parameters have been defined from the source's.
            Op::Args => ensure!(inst == Inst(0), "source", "`args` is not the first instruction"),
            Op::Copy => {
                let (to, from) = (self.operands[0], self.operands[1]);
                ensure!(to.role.writes() && !from.role.writes(), "source", "a copy names its result first");
                self.compute(to.value, self.input(from));
            }
            Op::Undef => {
                // Link 1 lets an undefined value differ from place to place, and a term is one value.
                let is_one_value = problem.insts[inst.index()].kind == InstKind::Plain;
                ensure!(is_one_value, "source", "an undefined value may differ between its uses");
                self.operands.iter().for_each(|operand| self.define(operand.value, self.t.unknown(128)));
            }
            op => {
                let is_known = self.integer()? || self.sse()? || self.x87()?;
                ensure!(is_known, "source", "the checker does not know what `{}` means", op.name());
            }
        }
        if self.stop.is_some() {
            self.check_at_rest()?;
        }
        Ok(())
    }

    /// What must hold wherever other code may come to run.
    fn check_at_rest(&self) -> Checked {
        ensure!(self.rounding.is_as_found(), "source", "the x87's rounding has been changed, and not put back");
        let may_hold = matches!(self.stop, Some(Stop::Return(_) | Stop::Store { .. } | Stop::Load { .. }));
        ensure!(may_hold || self.x87.is_empty(), "source", "the x87's stack is not empty");
        Ok(())
    }

    #[inline]
    pub fn value(&self, value: Value) -> Option<Term> {
        self.kept.values.get(value.index()).copied().flatten()
    }

    /// What an operand reads: as much of its value as its type says.
    #[inline]
    pub fn input(&self, operand: Operand) -> Term {
        let width = 8 * operand.ty.bytes();
        match self.value(operand.value).filter(|_| !operand.role.writes()) {
            Some(term) => self.t.slice(term, 0, width),
            None => self.t.unknown(width),
        }
    }

    /// Gives `value` the low bits of `term`, and junk above them.
    #[inline]
    pub fn define(&mut self, value: Value, term: Term) {
        self.kept.values[value.index()] = Some(self.t.pad(term, self.width_of(value)));
        if let Some(trail) = &mut self.trail {
            trail.push(value);
        }
    }

    /// The same for what the code has computed, which may be sealed.
    #[inline]
    fn compute(&mut self, value: Value, term: Term) {
        self.define(value, if self.kept.seals.is_empty() { term } else { self.sealed(value, term) });
    }

    #[cold]
    fn sealed(&self, value: Value, term: Term) -> Term {
        let (t, seals) = (self.t, &self.kept.seals);
        let Ok(position) = seals.binary_search_by_key(&value, |holder| holder.value) else { return term };
        let (term, stride) = (t.pad(term, self.width_of(value)), seals[position].stride.into());
        let bits = t.gathered(term, seals[position].bits, stride);
        let spread = t.spread(bits, stride);
        if !t.same(t.slice(term, 0, t.width(spread)), spread) {
            return term;
        }
        // Junk is sealed too, but not an extension, which the code may count on.
        let above = t.pieces(t.slice(term, t.width(spread), t.width(term) - t.width(spread)));
        let is_junk = |piece| t.width(piece) != 0 && !matches!(t.node(piece), Node::Number(_) | Node::Fill(_));
        let above = above.map(|piece| if is_junk(piece) { t.sealed(piece) } else { piece });
        t.join([t.spread(t.sealed(bits), stride)].into_iter().chain(above))
    }

    /// Takes the term of `value` away, so that it equals nothing.
    pub fn forget(&mut self, value: Value) {
        self.kept.values[value.index()] = None;
    }

    #[inline]
    pub fn width_of(&self, value: Value) -> u32 {
        8 * self.function.problem.values[value.index()].bytes()
    }

    /// Where `size` bytes at `address` are, if that is in scratch memory.
    #[inline]
    pub fn scratch(&self, address: Term, size: u64) -> Option<Extent> {
        self.kept.scratch.locate(self.t, self.function, address, size)
    }

    /// The `width` bits at `address`, if that is in scratch memory.
    pub fn scratch_bits(&self, address: Term, width: u32) -> Option<Term> {
        let extent = self.scratch(address, width.div_ceil(8).into())?;
        Some(self.t.slice(self.kept.scratch.contents(self.t, &extent, self.memory), 0, width))
    }

    pub fn stack_pointer(&mut self) -> Term {
        *self.stack_pointer.get_or_insert_with(|| self.t.unknown(64))
    }

    /// Sets `rsp` as a template has shown it to be.
    pub fn assume_stack_pointer(&mut self, pointer: Term) {
        self.stack_pointer = Some(pointer);
    }
}

pub(super) fn refill<T: Clone>(buffer: &mut Vec<T>, length: usize, value: T) {
    buffer.clear();
    buffer.resize(length, value);
}
