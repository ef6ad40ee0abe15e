//! Instruction selection: from a legalized function to a machine function.
//!
//! Blocks and instructions are visited backward, so every use of a value is selected before its definition. A use either
//! asks for the value's register, or folds the definition into itself; a definition that nobody asked for is skipped.
//!
//! Invariants:
//! - Bits above a value's type are junk, but an `i1` is 0 or 1 in its whole byte.
//! - A use may widen a register to `i64` where `Facts::extends_freely` allows it. The definition must then leave the
//!   value zero-extended. A load for which `Facts::is_signed_load` holds extends its sign instead.
//! - Asking for an operand may emit code that writes the flags, so all operands are fetched before a comparison.

mod address;
mod assembly;
mod atomic;
mod builtin;
mod bytes;
mod call;
mod carry;
mod compare;
mod control;
mod convert;
mod divide;
mod draft;
mod entry;
mod exceptions;
mod facts;
mod float;
mod frequency;
mod improve;
mod integer;
mod intrinsic;
mod loops;
mod memory;
mod operand;
mod stack;

mod switch;
mod target;
mod trace;
mod vector;
mod x87;

use regcert_ir::{self as ir, BinaryOp, Function, Inst, Module};
use regcert_model::source::Features;
use regcert_model::x64::{Abi, Address, Constant, MachineFunction, Signature, reg};
use regcert_model::{Machine, Value};
use rustc_hash::FxHashMap;

use crate::inline::{Assembler, Lapse};
use crate::{Error, abi};
pub(crate) use compare::negated;
use draft::{Draft, Label};

/// A machine function, with what later stages need beside it.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Selected {
    /// The function.
    pub function: MachineFunction,
    /// How often each of its edges is taken, for every run of its entry.
    pub edge_frequencies: Vec<f32>,
    /// The global behind each of its symbols.
    pub(crate) symbols: Vec<ir::Symbol>,
    /// Whether it may keep data below `rsp`, if it makes no call.
    pub red_zone: bool,
    /// Where its inline assembly breaks its own constraints. The code is right all the same.
    pub lapses: Vec<Lapse>,
}

/// The instruction selector. It keeps its buffers from one function to the next.
#[derive(Default)]
pub struct Selector {
    loops: loops::Loops,
    frequencies: frequency::Frequencies,
    counters: Vec<improve::Counter>,
    facts: facts::Facts,
    draft: Draft,
    tables: Tables,
    assembler: Assembler,
}

/// What selection has made so far for one function.
#[derive(Default)]
struct Tables {
    /// By IR value: its machine value, once a use has asked for it.
    registers: Vec<Option<Value>>,
    /// The frame address of each stack variable and `byval` parameter.
    variables: FxHashMap<ir::Value, Address<Value>>,
    /// The object of each variable whose address is rounded up within it.
    rounded: FxHashMap<ir::Value, u32>,
    symbols: FxHashMap<ir::Symbol, u32>,
    constants: FxHashMap<Constant, u32>,
    slots: FxHashMap<regcert_model::Slot, u16>,
    signatures: FxHashMap<Signature, u32>,
    /// The position of each type of exception among the function's.
    types: FxHashMap<Option<ir::Symbol>, u32>,
    /// By preheader: the constants to define there.
    hoisted: FxHashMap<ir::Block, Vec<(operand::Literal, draft::Register)>>,
    /// By target and constant arguments.
    detours: FxHashMap<(ir::Block, Vec<u64>), Label>,
    schedule: Vec<(Inst, Inst)>,
    arguments: Vec<Value>,
    plan: call::Plan,
}

/// The selection of one function.
struct Selection<'a> {
    module: &'a Module,
    ir: &'a Function,
    loops: &'a loops::Loops,
    frequencies: &'a frequency::Frequencies,
    facts: &'a facts::Facts,
    code: &'a mut Draft,
    tables: &'a mut Tables,
    assembler: &'a mut Assembler,
    lapses: Vec<Lapse>,
    /// The line of inline assembly that takes `rbp`.
    needs_rbp: Option<u32>,
    /// The convention that plain C functions have.
    default_abi: Abi,
    features: Features,
    entry: entry::Entry,
    symbols: Vec<ir::Symbol>,
    scratch: Option<Address<Value>>,
    /// The instruction being selected.
    current: Inst,
    /// The one that runs right before it, in the same block.
    previous: Option<Inst>,
    /// A call that the terminator after it has made already.
    tail_call: Option<Inst>,
    /// The call that the current block ends with, if it may unwind.
    invoke: Option<ir::Invoke>,
    /// A division that an earlier one of the same numbers is to make too, after that one.
    shared_division: Option<(Inst, Inst)>,
    /// The first refusal. Selection goes on after it, and its code is dropped.
    error: Option<Error>,
}

impl Selector {
    /// Selects instructions for `function`, which must be verified and legalized. `abi` is the convention of plain C
    /// functions, and of the library routines that selection calls.
    pub fn select(&mut self, module: &Module, function: &Function, abi: Abi) -> Result<Selected, Error> {
        self.survey(function);
        self.select_surveyed(module, function, abi)
    }

    /// The same, after it has made the function cheaper to run. `trace` is that of its legalization.
    #[doc(hidden)]
    pub fn improve_and_select(
        &mut self,
        module: &Module,
        function: &mut Function,
        trace: &ir::Trace,
        abi: Abi,
    ) -> Result<Selected, Error> {
        self.survey(function);
        self.counters = improve::improve(module, function, trace, &self.loops, &self.frequencies);
        self.select_surveyed(module, function, abi)
    }

    fn survey(&mut self, function: &Function) {
        self.loops.compute(function);
        self.frequencies.compute(function, &self.loops);
        self.counters.clear();
    }

    fn select_surveyed(&mut self, module: &Module, function: &Function, abi: Abi) -> Result<Selected, Error> {
        let Self { loops, frequencies, facts, draft, tables, assembler, .. } = self;
        facts.compute(function, loops);
        draft.reset(function.values.len());
        tables.reset(function);
        for block in function.all_blocks() {
            draft.label(Some(frequencies.blocks[block.index()]));
        }
        let mut selection = Selection {
            module,
            ir: function,
            loops,
            frequencies,
            facts,
            code: draft,
            tables,
            assembler,
            lapses: Vec::new(),
            needs_rbp: None,
            default_abi: abi,
            features: module.details(function.symbol).features,
            entry: entry::Entry::default(),
            symbols: Vec::new(),
            scratch: None,
            current: Inst(0),
            previous: None,
            tail_call: None,
            invoke: None,
            shared_division: None,
            error: None,
        };
        selection.plan_entry();
        selection.gather_operands_in_memory();
        loops.order.iter().rev().for_each(|&block| selection.block(block));
        selection.finish()
    }
}

impl Tables {
    fn reset(&mut self, function: &Function) {
        // Clearing a map costs its capacity, which one huge function would leave behind for all the small ones.
        fn clear<K: Eq + std::hash::Hash, V>(map: &mut FxHashMap<K, V>) {
            map.clear();
            map.shrink_to(64);
        }
        refill(&mut self.registers, function.values.len(), None);
        clear(&mut self.variables);
        clear(&mut self.rounded);
        clear(&mut self.symbols);
        clear(&mut self.constants);
        clear(&mut self.slots);
        clear(&mut self.signatures);
        clear(&mut self.types);
        clear(&mut self.hoisted);
        clear(&mut self.detours);
    }
}

impl Selection<'_> {
    fn finish(self) -> Result<Selected, Error> {
        if let Some(error) = self.error {
            return Err(error);
        }
        let line = |origin: u32| self.ir.instructions.get(origin as usize).map_or(self.ir.line, |inst| inst.line);
        let position = self.module.positions().map(|positions| move |origin| positions.at(line(origin)));
        let (mut function, edge_frequencies) = self.code.finish(position);
        if function.frame_pointer {
            stack::place_dynamic_variables(&mut function);
        }
        function.frame_pointer |= self.ir.attributes.frame_pointer;
        if let Some(line) = self.needs_rbp.filter(|_| function.frame_pointer) {
            let construct = "inline assembly that takes `rbp`, where that is the frame pointer,".into();
            return Err(Error::Unsupported { construct, line });
        }
        function.symbols = self.symbols.iter().map(|&symbol| self.module.global(symbol).name.clone()).collect();
        function.problem.name.clone_from(&self.module.global(self.ir.symbol).name);
        function.problem.machine = Machine::new(abi::machine(self.entry.abi));
        if function.frame_pointer {
            function.problem.machine.reserved.insert(reg::RBP);
        }
        let red_zone = self.entry.abi == Abi::SysV && !self.ir.attributes.no_red_zone;
        Ok(Selected { function, edge_frequencies, symbols: self.symbols, red_zone, lapses: self.lapses })
    }

    fn block(&mut self, block: ir::Block) {
        self.invoke = self.module.invoke(self.ir, block);
        let mut schedule = std::mem::take(&mut self.tables.schedule);
        self.schedule(block, &mut schedule);
        for (position, &(_, inst)) in schedule.iter().enumerate().rev() {
            if self.code.is_too_large() {
                self.error.get_or_insert(Error::FunctionTooLarge);
                break;
            }
            let wanted = || self.ir.results(inst).any(|result| self.tables.registers[result.index()].is_some());
            if (self.ir[inst].has_effect() || wanted()) && self.tail_call != Some(inst) {
                (self.current, self.code.origin) = (inst, inst.0);
                self.previous = position.checked_sub(1).map(|before| schedule[before].1);
                self.code.open_chunk();
                self.instruction(inst);
            }
        }
        self.tables.schedule = schedule;
        self.code.open_chunk();
        let phis = self.ir.phis(block).map(|inst| self.ir.result(inst)).filter(|&phi| self.facts[phi].uses != 0);
        let mut phis: Vec<_> = phis.collect();
        // The order in which edges list their arguments.
        phis.sort_unstable();
        phis.extend(self.module.landing_pad(self.ir, block).into_iter().flat_map(|pad| self.ir.results(pad.inst)));
        let params: Vec<_> = phis.into_iter().map(|phi| self.defined(phi).value).collect();
        self.code.start(Label(block.0), &params);
        if block.0 == 0 {
            // What is emitted now belongs to the function as a whole.
            self.code.origin = u32::MAX;
            self.enter();
        }
    }

    /// Lists the instructions of `block` in running order, each after the one that it is to stand before. A step of a
    /// loop variable waits for its first use, so that the old and the new value can share a register.
    fn schedule(&self, block: ir::Block, schedule: &mut Vec<(Inst, Inst)>) {
        /// Bounds the search for that use.
        const REACH: usize = 64;
        let last = self.ir.terminator(block);
        // Steps that nothing here uses come before the branch's comparison, whose own step then leaves the flags for it.
        let tested = self.ir.operands(last).first().and_then(|&condition| self.ir.defining(condition));
        let end =
            self.invoke.map_or(tested.filter(|tested| tested.0 + 1 == last.0).unwrap_or(last), |invoke| invoke.call);
        let mut moved = false;
        schedule.clear();
        for inst in self.ir.insts(block).filter(|&inst| !matches!(self.ir[inst].op, ir::Op::Phi)) {
            let mut before = inst;
            if self.is_step(inst) {
                let stepped = self.ir.result(inst);
                let is_user = |user| self.ir.operands(user).iter().any(|&operand| self.facts[operand].root == stepped);
                let later = (inst.0 + 1..=end.0).map(Inst).take(REACH);
                let last = later.clone().last().unwrap_or(inst);
                before = later.into_iter().find(|&user| is_user(user)).unwrap_or(last);
                moved = true;
            }
            schedule.push((before, inst));
        }
        if moved {
            schedule.sort_unstable();
        }
    }

    /// Whether `inst` adds a constant to a phi, on the way to a phi.
    fn is_step(&self, inst: Inst) -> bool {
        let by_constant = match (self.ir[inst].op, self.ir.operands(inst)) {
            (ir::Op::Address, [_]) => true,
            (ir::Op::Binary(BinaryOp::Add), &[_, right]) => self.ir.bits(right).is_some(),
            _ => false,
        };
        by_constant
            && self.facts[self.ir.result(inst)].feeds_phi
            && facts::is_phi(self.ir, self.facts[self.ir.operands(inst)[0]].root)
    }

    fn instruction(&mut self, inst: Inst) {
        use ir::Op;
        let op = self.ir[inst].op;
        match op {
            Op::Call(_) if let Some(builtin) = self.module.builtin_of(self.ir, inst) => {
                return self.builtin(inst, builtin);
            }
            Op::Call(_) => return self.call(inst, false),
            Op::Return => return self.leave(inst),
            _ => {}
        }
        let values = self.ir.operands(inst).iter().copied().chain(self.ir.results(inst));
        let special = values.map(|value| self.ir.ty(value)).find(|&ty| ty.is_vector() || ty == ir::Type::Fp80);
        match (op, special) {
            (Op::Select, _) if self.ir.ty(self.ir.operands(inst)[0]) == ir::Type::I1 => self.select(inst),
            (_, Some(ir::Type::Fp80)) => self.x87(inst),
            (Op::Load(access), _) => self.load(inst, access),
            (Op::Store(access), _) => self.store(inst, access),
            (_, Some(_)) => self.vector(inst),
            (Op::Binary(op), _) if op.is_float() => self.float_binary(inst, op),
            (Op::Binary(op), _) => self.integer_binary(inst, op),
            (Op::FNeg, _) => self.float_negate(inst),
            (Op::ICmp(_) | Op::FCmp(_), _) => self.materialize_comparison(inst),
            (Op::Cast(op), _) => self.convert(inst, op),
            (Op::Alloca { size, align }, _) => {
                let object = self.code.function.objects.len();
                self.alloca(inst, size, align);
                if object < self.code.function.objects.len() {
                    self.tables.rounded.insert(self.ir.result(inst), object as u32);
                }
            }
            (Op::Address, _) => self.compute_address(inst),
            (Op::AtomicRmw(op, _), _) => self.atomic_update(inst, op),
            (Op::CmpXchg(_), _) => self.compare_exchange(inst),
            (Op::Fence { ordering, single_thread }, _) => self.fence(ordering, single_thread),
            (Op::Intrinsic(intrinsic), _) => self.intrinsic(inst, intrinsic),
            _ if op.is_terminator() => self.terminator(inst),
            _ => self.refuse_current(),
        }
    }

    fn current_block(&self) -> ir::Block {
        self.facts[self.current].block
    }

    fn refuse(&mut self, construct: impl Into<String>) {
        let line = self.ir[self.current].line;
        self.error.get_or_insert(Error::Unsupported { construct: construct.into(), line });
    }

    /// Refuses the current instruction by its name and type.
    fn refuse_current(&mut self) {
        let inst = self.current;
        let name = self.ir[inst].op.name();
        match self.ir.operands(inst).iter().copied().chain(self.ir.results(inst)).next() {
            Some(value) => self.refuse(format!("`{name}` on {}", self.ir.ty(value))),
            None => self.refuse(format!("`{name}`")),
        }
    }
}

fn refill<T: Clone>(buffer: &mut Vec<T>, length: usize, value: T) {
    buffer.clear();
    buffer.resize(length, value);
}
