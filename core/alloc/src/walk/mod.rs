//! The walk: follows a plan through the blocks in reverse postorder, knowing what each register holds.
//!
//! Its invariant: a live value is in a register, or is a constant, or is in its slot; and if it is in a register and
//! not marked dirty, it is in its slot too. Each instruction gets its operands put in place (`simple`, or
//! `constrained` in general). A block with one predecessor goes on from that block's state, and any other chooses a
//! state (`join`). When all blocks are done, `edges` makes the states at both ends of each edge agree, and `finish`
//! places the stores and the slots.
//!
//! An adaptive walk first meets a loop header without knowing what its back edges bring, and hopes for the best. If
//! the hope fails anywhere, the function is walked a second time with what the first walk found.

mod choose;
mod constrained;
mod edges;
mod file;
mod finish;
mod join;
mod prune;
mod sealed;
mod simple;
mod survivors;

use alloc::vec::Vec;

use regcert_model::{Block, Class, Edit, Inst, Loc, Problem, Reg, Solution, Span, Value};

use crate::analysis::Analysis;
use crate::liveness::NextRead;
use crate::moves::{Means, ParallelMoves, Source, direct};
use crate::plan::{Plan, Policy};
use crate::registers::{Masks, lowest, members};
use crate::slots::{Slots, number_of, numbered};
use crate::trace::{Event, Trace};
use crate::urgency::Urgencies;
use crate::{Error, Feature, Options, refill};
use file::{Held, RegisterFile};

/// An edit before an instruction.
#[derive(Clone, Copy)]
struct Pending {
    inst: Inst,
    edit: Edit,
    /// The value, if this is a store that is needless should the value be stored at its definition.
    stores: Option<Value>,
}

/// What the walk found in one block. The spans are runs of the walker's arrays.
#[derive(Clone, Copy, Default)]
struct Visit {
    /// Which walk came by last, counting from 1.
    walk: u8,
    /// Whether it goes on from its one predecessor's state, so that the edge needs nothing.
    inherits: bool,
    entry: Span,
    exit: Span,
    stranded_at_entry: Span,
    stranded_at_exit: Span,
    edits: Span,
}

/// The buffers.
#[derive(Default)]
pub(crate) struct Walker {
    file: RegisterFile,
    register_counts: [usize; 3],
    /// By leader: the register that the bundle had best be in.
    favourites: Vec<Option<Reg>>,
    visits: Vec<Visit>,
    /// The registers' contents at the ends of blocks.
    held: Vec<Held>,
    /// Values at the ends of blocks that are only in a place where they cannot stay.
    stranded: Vec<(Value, Loc)>,
    edits: Vec<Pending>,
    /// By block: whether it lies on a path from the entry to an exit that needs no frame.
    frameless: Vec<bool>,
    slots: Slots,
    moves: ParallelMoves,
    urgencies: Urgencies,
    constrained: constrained::Buffers,
    join: join::Buffers,
    placed: Vec<edges::Placed>,
    prune: prune::Buffers,
}

struct Walk<'a> {
    problem: &'a Problem,
    analysis: &'a Analysis,
    plan: &'a Plan,
    options: Options,
    trace: &'a mut Trace,
    state: &'a mut Walker,
    locations: Vec<Loc>,
    /// The registers that cost nothing more to write: the caller-saved, and those that are saved already.
    paid_for: Masks,
    has_urgencies: bool,
    /// The number of the first parameter's transfer slot, if the function has edges that cannot be split.
    transfer_slots: Option<u32>,
    walk: u8,
    block: Block,
    block_end: u32,
    freq: f32,
    /// Whether callee-saved registers are to be avoided here.
    frameless: bool,
    inst: Inst,
}

impl Walker {
    pub fn run(
        &mut self,
        problem: &Problem,
        analysis: &Analysis,
        plan: &Plan,
        options: Options,
        trace: &mut Trace,
    ) -> Result<Solution, Error> {
        refill(&mut self.visits, problem.blocks.len(), Visit::default());
        self.register_counts = analysis.registers.allocatable.map(|regs| regs.count_ones() as usize);
        self.held.clear();
        self.stranded.clear();
        self.favourites.clone_from(&plan.homes);
        let planned = trace.decisions.len();
        let mut walk = Walk {
            problem,
            analysis,
            plan,
            options,
            trace,
            state: self,
            locations: alloc::vec![Loc::None; problem.operands.len()],
            paid_for: [0; 3],
            has_urgencies: false,
            transfer_slots: None,
            walk: 0,
            block: Block(0),
            block_end: 0,
            freq: 0.0,
            frameless: false,
            inst: Inst(0),
        };
        walk.find_frameless();
        walk.walk_blocks()?;
        if walk.adaptive() && options.has(Feature::SecondWalk) && walk.loops_disagree() {
            walk.trace.decisions.truncate(planned);
            walk.walk_blocks()?;
        }
        walk.resolve_edges()?;
        Ok(walk.finish())
    }
}

impl Walk<'_> {
    #[inline]
    fn adaptive(&self) -> bool {
        self.plan.policy == Policy::Adaptive
    }

    /// Finds the blocks outside loops that lie on a path from the entry to an exit, with no call before or on it.
    fn find_frameless(&mut self) {
        let (problem, analysis) = (self.problem, self.analysis);
        let wanted = self.adaptive() && self.options.has(Feature::ShrinkWrapping) && problem.blocks.len() > 1;
        let frameless = &mut self.state.frameless;
        refill(frameless, problem.blocks.len(), false);
        if !wanted || !analysis.has_call(0, problem.insts.len() as u32) {
            return;
        }
        for &block in &analysis.flow.order {
            let (insts, mut edges) = (problem.blocks[block.index()].insts, analysis.flow.incoming(block).iter());
            let is_exit = problem.edges_of(block).is_empty();
            let reached = block == Block(0) || edges.any(|edge| frameless[analysis.flow.source[edge.index()].index()]);
            // An exit that other paths share can still be reached without a frame.
            let only_so = is_exit
                || analysis
                    .flow
                    .incoming(block)
                    .iter()
                    .all(|edge| frameless[analysis.flow.source[edge.index()].index()]);
            frameless[block.index()] = reached && only_so && !analysis.has_call(insts.start, insts.end);
        }
        for &block in analysis.flow.order.iter().rev() {
            let edges = problem.edges_of(block);
            frameless[block.index()] &= edges.is_empty() || edges.iter().any(|edge| frameless[edge.target.index()]);
        }
    }

    fn walk_blocks(&mut self) -> Result<(), Error> {
        let (problem, analysis, plan) = (self.problem, self.analysis, self.plan);
        self.walk += 1;
        self.state.file.reset(analysis, plan);
        self.state.edits.clear();
        self.state.moves.reset();
        self.state.slots.reset(problem.values.len());
        self.add_transfer_slots();
        for (favourite, home) in self.state.favourites.iter_mut().zip(&plan.homes) {
            *favourite = home.or(*favourite);
        }
        self.paid_for = Class::ALL.map(|class| analysis.registers.caller_saved(class) | plan.used[class as usize]);
        analysis.flow.order.iter().try_for_each(|&block| self.walk_block(block))
    }

    fn walk_block(&mut self, block: Block) -> Result<(), Error> {
        let insts = self.problem.blocks[block.index()].insts;
        let previous = core::mem::replace(&mut self.block, block);
        (self.inst, self.block_end) = (Inst(insts.start), insts.end);
        (self.freq, self.frameless) = (self.analysis.flow.freq[block.index()], self.state.frameless[block.index()]);
        let first_edit = self.state.edits.len();
        self.enter(previous)?;
        let first_stranded = self.state.stranded.len();
        for inst in insts.start..insts.end {
            self.inst = Inst(inst);
            if self.plan.policy == Policy::Exact {
                self.conform();
            }
            if inst + 1 == insts.end {
                self.store_residents();
                if self.transfer_slots.is_some() {
                    self.prepare_sealed_edges()?;
                }
            }
            if !self.plain() && !self.simple() {
                self.constrained()?;
            }
        }
        for operand in self.problem.operands_of(self.inst).iter().filter(|operand| operand.role.writes()) {
            self.state.file.tenant(operand.value).forbid_early_store();
        }
        let exit = self.state.file.snapshot(&mut self.state.held);
        let visit = &mut self.state.visits[block.index()];
        (visit.walk, visit.exit) = (self.walk, exit);
        visit.stranded_at_exit = Span::new(first_stranded, self.state.stranded.len());
        visit.edits = Span::new(first_edit, self.state.edits.len());
        Ok(())
    }

    /// Puts the residents in their slots, since the next block may forget them.
    fn store_residents(&mut self) {
        for class in Class::ALL.into_iter().filter(|_| self.analysis.liveness.has_residents()) {
            for reg in members(class, self.state.file.occupied[class as usize]) {
                if self.analysis.liveness.is_resident(self.state.file.holder(reg)) {
                    self.store(self.state.file.holder(reg));
                }
            }
        }
    }

    /// Takes values out of the registers that an exact plan does not give them here.
    fn conform(&mut self) {
        for class in Class::ALL {
            for reg in members(class, self.state.file.occupied[class as usize]) {
                let value = self.state.file.holder(reg);
                match self.planned(value) {
                    Some(planned) if planned == reg => {}
                    Some(planned) if self.state.file.is_free(planned) => self.relocate(reg, planned),
                    Some(planned) if self.state.file.holder(planned) != value => {}
                    _ => self.evict(reg, None),
                }
            }
        }
    }

    /// The slot of `value`.
    #[inline]
    fn home(&self, value: Value) -> Loc {
        let facts = &self.analysis.facts[value.index()];
        match facts.arrives_in {
            Some(index) => Loc::Slot(self.problem.fixed_slots[usize::from(index)]),
            None if self.analysis.returns_twice => numbered(value.0, facts.ty),
            None => numbered(self.plan.bundles.leader[value.index()].0, facts.ty),
        }
    }

    /// Whether the two values start at the same byte of the stack.
    #[inline]
    fn share_slot(&self, first: Value, second: Value) -> bool {
        let (first, second) = (self.home(first), self.home(second));
        first == second || number_of(first).is_some() && number_of(first) == number_of(second)
    }

    /// The cheapest way to get `value`.
    #[inline]
    fn source(&self, value: Value) -> Source {
        let tenant = self.state.file.peek(value);
        match tenant.regs {
            0 if tenant.constant => Source::Constant(value),
            0 => Source::Place(self.home(value)),
            regs => Source::Place(Loc::Reg(lowest(tenant.class, regs))),
        }
    }

    #[inline]
    fn emit_move(&mut self, to: Reg, from: Source, value: Value) {
        let edit = direct(Loc::Reg(to), from, self.state.file.peek(value).ty);
        self.state.edits.extend(edit.map(|edit| Pending { inst: self.inst, edit, stores: None }));
    }

    /// Brings `value` into `reg`, which is free.
    #[inline]
    fn load(&mut self, value: Value, reg: Reg) {
        self.emit_move(reg, self.source(value), value);
        self.state.file.occupy(reg, value);
        self.trace.record(value, Event::Restored { inst: self.inst, reg });
    }

    /// Moves the value in `from` to `to`, which is free.
    fn relocate(&mut self, from: Reg, to: Reg) {
        let value = self.state.file.holder(from);
        self.emit_move(to, Source::Place(Loc::Reg(from)), value);
        self.state.file.release(from);
        self.state.file.occupy(to, value);
        self.trace.record(value, Event::Moved { inst: self.inst, reg: to });
    }

    /// Makes sure that the slot of `value` holds it.
    #[inline]
    fn store(&mut self, value: Value) {
        let tenant = self.state.file.tenant(value);
        if tenant.regs != 0 && core::mem::take(&mut tenant.dirty) {
            tenant.store_freq += self.freq;
            let (from, ty) = (Loc::Reg(lowest(tenant.class, tenant.regs)), Some(tenant.ty));
            let edit = Edit::Move { to: self.home(value), from, ty };
            self.state.edits.push(Pending { inst: self.inst, edit, stores: Some(value) });
        }
    }

    /// Frees `reg`, storing its value first if that is the only copy.
    fn evict(&mut self, reg: Reg, by: Option<Value>) {
        let value = self.state.file.holder(reg);
        if self.state.file.peek(value).regs.is_power_of_two() {
            self.store(value);
            self.trace.record(value, Event::Evicted { inst: self.inst, reg, by });
        }
        self.state.file.release(reg);
    }

    /// Starts the life of `value`, in `reg` or else in its slot.
    #[inline]
    fn define(&mut self, value: Value, reg: Option<Reg>, next: NextRead) {
        self.state.file.kill(value);
        let tenant = self.state.file.tenant(value);
        (tenant.next, tenant.dirty) = (next, reg.is_some() && !tenant.constant);
        if let Some(reg) = reg.filter(|_| next != NextRead::NEVER) {
            self.state.file.occupy(reg, value);
        }
    }

    /// Emits the parallel move that has been gathered, before `inst`. The registers in `kept` are left alone.
    fn emit_parallel(&mut self, inst: Inst, kept: Masks) -> Result<(), Error> {
        let Walker { moves, slots, edits, .. } = &mut *self.state;
        if !moves.is_empty() {
            let (analysis, paid_for, swaps) = (self.analysis, self.paid_for, !self.options.no_swaps);
            moves.resolve(Means { analysis, slots, kept, paid_for, swaps }).ok_or(Error::TooFewRegisters(self.inst))?;
            edits.extend(moves.edits.iter().map(|&edit| Pending { inst, edit, stores: None }));
        }
        Ok(())
    }
}
