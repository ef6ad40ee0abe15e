//! Walks the source and the machine function together, a block of the source at a time.
//!
//! The machine runs ahead to its next effect. The source follows: each of its pure instructions gets its meaning, and
//! each effect must be the one that the machine waits at. Where the witness names a machine value for a source value,
//! the two are shown equal and the source takes the machine's term, so that differences never pile up.
//!
//! A block is checked once, for any values of its phis and any memory. The edges that lead to it carry the induction.

mod assembly;
mod atomics;
mod bulk;
mod calls;
mod claims;
mod edges;
mod entry;
mod exceptions;
mod invariants;
mod loops;
mod memory;
mod promoted;
mod retry;
mod root;
mod stack;
mod target;
mod variadic;

use regcert_model::source::{self, Block, Function, Inst, Instruction, Intrinsic, Op, Operand, Type};
use regcert_model::x64::certificate::Witness;
use rustc_hash::FxHashMap;

use super::assumption::{Assumption, Assumptions};
use super::ir::{Meanings, Typed};
use super::term::{Term, Terms};
use super::x86::{Exit, Machine, Stop, refill};
use crate::certify::classify::Classified;
use crate::certify::fault::{Checked, ensure, reject};
pub(super) use retry::Retries;

/// What the walk keeps from one function to the next, to save allocations.
#[derive(Default)]
pub(super) struct Buffers {
    /// By source value.
    values: Vec<Option<Term>>,
    /// By source value: its instruction, if the code had not computed it by then.
    awaited: Vec<Option<Inst>>,
    /// By source value, and one more: where its claims start.
    first_claim: Vec<u32>,
    /// By source block: the machine block that starts it.
    starts: Vec<Option<regcert_model::Block>>,
    /// By machine block: the source block that it starts.
    started: Vec<Option<Block>>,
    /// By source block: the one from which it was first reached.
    parents: Vec<Option<Block>>,
    pending: Vec<Block>,
    /// By counter: what the next edge to its block must pass, once one has.
    counts: Vec<Option<Term>>,
    /// The edges of the source that the code can take, as target and origin.
    edges: Vec<(Block, Block)>,
    /// For the phis with many entries: the position of the entry for each block.
    entries: FxHashMap<(Inst, Block), u32>,
    /// The memory that the source has read since its last effect.
    readable: Vec<memory::Readable>,
    /// The instruction of each division and call of a routine since then.
    appliers: Vec<Inst>,
    operands: Vec<Typed>,
    exits: Vec<Exit>,
    /// The position of each type of exception among those of the code.
    selectors: FxHashMap<Term, u32>,
    own: Classified,
    callee: Classified,
}

pub(super) struct Walk<'a> {
    t: &'a Terms,
    ir: Meanings<'a>,
    machine: Machine<'a>,
    source: &'a Function,
    witness: &'a Witness,
    kept: &'a mut Buffers,
    promoted: promoted::Variables,
    entry: entry::Entry,
    block: Block,
    /// The instruction that is being checked, and its line.
    inst: Option<Inst>,
    line: u32,
    /// How many instructions have been reached.
    progress: usize,
    /// How many awaited values are being checked.
    nesting: u32,
    /// What the callee returns, once the code has made a tail call.
    tail: Option<calls::Returned>,
    /// The exception and its selector, on the way to a landing pad.
    landed: Option<Term>,
    /// What the latest `invoke` defines.
    invoked: Vec<regcert_model::Operand>,
}

/// Whether the code goes on after an instruction.
#[derive(PartialEq, Eq)]
enum Flow {
    Continues,
    Ends,
}

impl<'a> Walk<'a> {
    pub fn new(
        ir: Meanings<'a>,
        machine: Machine<'a>,
        source: &'a Function,
        witness: &'a Witness,
        kept: &'a mut Buffers,
    ) -> Self {
        let (promoted, entry) = Default::default();
        let (block, line) = (Block(0), source.line);
        Self {
            t: ir.t,
            ir,
            machine,
            source,
            witness,
            kept,
            promoted,
            entry,
            block,
            inst: None,
            line,
            progress: 0,
            nesting: 0,
            tail: None,
            landed: None,
            invoked: Vec::new(),
        }
    }

    /// Checks the whole function. A finding has the line of the source.
    pub fn run(&mut self) -> Checked<Assumptions> {
        self.blocks().map_err(|mut finding| {
            finding.line = Some(self.line).filter(|&line| line != 0);
            finding.notes.extend(self.t.last_difference());
            finding
        })?;
        if !self.ir.module.assembly.is_empty() {
            self.ir.assume(Assumption::ModuleAssembly);
        }
        Ok(self.ir.assumed.get())
    }

    fn blocks(&mut self) -> Checked {
        refill(&mut self.kept.values, self.source.value_count(), None);
        refill(&mut self.kept.awaited, self.source.value_count(), None);
        refill(&mut self.kept.parents, self.source.blocks.len(), None);
        refill(&mut self.kept.counts, self.witness.counters.len(), None);
        self.kept.pending.clear();
        self.kept.edges.clear();
        self.kept.entries = FxHashMap::default();
        self.index_witness()?;
        self.place_variables()?;
        self.number_types()?;
        self.start(Block(0))?;
        self.enter_function()?;
        // Any order of discovery visits a block after those that dominate it.
        loop {
            self.instructions(self.block)?;
            let Some(next) = self.kept.pending.pop() else { return self.check_variables_agree() };
            self.start(next)?;
        }
    }

    fn start(&mut self, block: Block) -> Checked {
        let Some(start) = self.kept.starts[block.index()] else { reject!("source", "no code starts the block") };
        (self.block, self.tail) = (block, None);
        self.machine.start(start);
        self.forget_reads();
        self.receive_parameters(start)
    }

    /// Checks the instructions of `block` that follow its phis.
    fn instructions(&mut self, block: Block) -> Checked {
        for inst in self.source.insts(block) {
            let instruction = &self.source[inst];
            (self.inst, self.line, self.progress) = (Some(inst), instruction.line, self.progress + 1);
            self.t.unequal.set(None);
            if !matches!(instruction.op, Op::Phi | Op::LandingPad { .. })
                && self.instruction(inst, instruction)? == Flow::Ends
            {
                break;
            }
        }
        Ok(())
    }

    #[inline]
    fn instruction(&mut self, inst: Inst, instruction: &Instruction) -> Checked<Flow> {
        if let Op::Intrinsic(intrinsic, _) = instruction.op
            && intrinsic.is_hint()
        {
            self.set(self.source.result(inst), self.t.undefined(self.ir.width(instruction.ty)));
            return Ok(Flow::Continues);
        }
        let mut operands = std::mem::take(&mut self.kept.operands);
        operands.clear();
        for &operand in self.source.operands(inst) {
            operands.push(Typed { term: self.operand(operand)?, ty: self.source.ty(operand) });
        }
        let flow = self.operation(inst, instruction, &operands);
        self.kept.operands = operands;
        flow
    }

    #[inline]
    fn operation(&mut self, inst: Inst, instruction: &Instruction, operands: &[Typed]) -> Checked<Flow> {
        let (t, ty) = (self.t, instruction.ty);
        let defined = |position: usize| t.defined(operands[position].term);
        let result = match (instruction.op, operands) {
            (Op::Invoke(site), [_, ..]) => return self.invoke(inst, site, operands).map(|()| Flow::Ends),
            (Op::AssemblyBranch(site), _) => {
                let (result, label) = self.statement(inst, site, operands)?;
                self.claim(inst, result)?;
                return self.terminator(inst, &[Typed { term: label, ty: Type::I32 }]).map(|()| Flow::Ends);
            }
            (Op::Resume, &[exception]) => return self.resume(exception.term).map(|()| Flow::Ends),
            (op, _) if op.is_terminator() => return self.terminator(inst, operands).map(|()| Flow::Ends),
            (Op::Load(access), [_]) => self.load(defined(0), ty, access)?,
            (Op::Store(access), &[value, _]) => return self.store(defined(1), value, access).map(|()| Flow::Continues),
            (Op::Call(site), &[callee, _])
                if self.is_square_root(inst, site, callee.term) && self.machine.fork()?.is_some() =>
            {
                self.square_root(inst, site, operands)?
            }
            (Op::Call(site), [_, ..]) => self.call(inst, site, operands)?,
            (Op::Alloca(align, element), _) => self.alloca(inst, align, element, operands.first().copied())?,
            (Op::AtomicRmw(op, access), &[_, value]) => self.update(op, access, defined(0), value.with(defined(1)))?,
            (Op::CmpXchg { access, .. }, [_, _, _]) => {
                let (old, is_same) = self.compare_exchange(access, defined(0), defined(1), defined(2))?;
                t.join([old, is_same])
            }
            (Op::Fence { ordering, single_thread }, _) => {
                return self.fence(ordering, single_thread).map(|()| Flow::Continues);
            }
            (Op::Target(site), _) => self.target(site, operands, ty)?,
            (Op::VaArg, [_]) => self.next_argument(defined(0), ty)?,
            (Op::Assembly(site), _)
                if self.source[site].assembly.as_ref().is_some_and(|it| it.template.trim_ascii().is_empty()) =>
            {
                self.blank_assembly(site, operands, ty)?
            }
            (Op::Assembly(site), _) => self.statement(inst, site, operands)?.0,
            (Op::ExtractValue, &[whole]) => t.slice(whole.term, self.position(whole.ty, inst)?, self.ir.width(ty)),
            (Op::InsertValue, &[whole, member]) => t.replace(whole.term, self.position(whole.ty, inst)?, member.term),
            (Op::Intrinsic(Intrinsic::Trap | Intrinsic::UbsanTrap, _), _) => {
                return self.expect(Stop::Trap, "traps").map(|()| Flow::Ends);
            }
            (Op::Intrinsic(intrinsic, _), _)
                if let Some(result) = self.impure_intrinsic(inst, intrinsic, operands)? =>
            {
                result
            }
            _ => return self.pure(inst, instruction, operands).map(|()| Flow::Continues),
        };
        self.claim(inst, result).map(|()| Flow::Continues)
    }

    /// The result of an intrinsic that has an effect or looks at the machine; or nothing, if it is none of those.
    fn impure_intrinsic(&mut self, inst: Inst, intrinsic: Intrinsic, operands: &[Typed]) -> Checked<Option<Term>> {
        use Intrinsic::*;
        let t = self.t;
        let defined = |position: usize| t.defined(operands[position].term);
        match (intrinsic, operands) {
            (Memcpy | Memmove | Memset | MemcpyInline | MemsetInline, [_, _, _, _]) => {
                self.bulk(inst, intrinsic, operands)?
            }
            (VaStart, [_]) => self.start_arguments(defined(0))?,
            (VaCopy, [_, _]) => self.copy_arguments(defined(0), defined(1))?,
            (StackRestore, [_]) => self.expect(Stop::Stack(defined(0)), "restores the stack pointer")?,
            (DebugTrap, _) => self.expect(Stop::Breakpoint, "has a breakpoint")?,
            (TypeIdFor, [_]) => return self.selector(defined(0)).map(Some),
            (LoadRelative, [_, _]) => {
                let distance = self.read(t.add(defined(0), t.sign_extend(defined(1), 64)), 32, 1);
                return Ok(Some(t.add(defined(0), t.sign_extend(distance, 64))));
            }
            _ => return Ok(self.machine_state(intrinsic, operands)),
        }
        Ok(Some(t.undefined(0)))
    }

    #[inline]
    fn operand(&mut self, operand: Operand) -> Checked<Term> {
        if let Operand::Value(value) = operand
            && let Some(inst) = self.kept.awaited[value.index()]
        {
            self.catch_up(value, inst)?;
        }
        match operand {
            Operand::Constant(constant) => self.ir.constant(&self.source[constant]),
            Operand::Value(value) => match self.kept.values[value.index()] {
                Some(term) => Ok(term),
                None => reject!("source", "an operand is used before it is defined"),
            },
        }
    }

    #[inline]
    fn set(&mut self, value: source::Value, term: Term) {
        self.kept.values[value.index()] = Some(term);
    }

    /// Where the member that `inst` names starts in a value of type `ty`.
    fn position(&self, mut ty: Type, inst: Inst) -> Checked<u32> {
        let mut position = 0;
        for &index in self.source.indices(inst) {
            let Some(field) = self.ir.layout.field(ty, index.into()) else {
                reject!("source", "there is no such member")
            };
            (ty, position) = (field.ty, position + field.position);
        }
        Ok(position as u32)
    }

    /// The machine's next effect, once what it has read on the way has been found safe.
    #[inline]
    fn next(&mut self) -> Checked<Stop> {
        ensure!(self.tail.is_none(), "source", "the code has made a tail call, but the source does more");
        let stop = self.machine.run()?;
        self.check_risks()?;
        Ok(stop)
    }

    /// Goes past the effect that both have reached.
    #[inline]
    fn proceed(&mut self) {
        let before = self.machine.memory;
        self.machine.resume();
        if self.machine.memory != before {
            self.forget_reads();
        }
    }

    /// The machine's next effect must be `wanted`, which is what the source `does`.
    fn expect(&mut self, wanted: Stop, does: &str) -> Checked {
        match (self.next()?, wanted) {
            (Stop::Stack(found), Stop::Stack(wanted)) | (Stop::Probe(found), Stop::Probe(wanted)) => {
                ensure!(self.t.same(found, wanted), "source", "the code {does} at another address");
            }
            (found, _) if found != wanted => return mismatch(found, does),
            _ => {}
        }
        self.proceed();
        Ok(())
    }

    /// Whether `found` will do for the source's `wanted`, which may leave some bits undefined.
    #[inline]
    fn refines(&self, found: Term, wanted: Term) -> bool {
        let t = self.t;
        found == wanted || t.same(if t.has_undefined(wanted) { t.settled(wanted, found) } else { wanted }, found)
    }
}

#[cold]
fn mismatch<T>(found: Stop, does: &str) -> Checked<T> {
    reject!("source", "the source {does} here, but the code {found}")
}
