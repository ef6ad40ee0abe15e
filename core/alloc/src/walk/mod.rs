//! The walk: follows a plan through the blocks in reverse postorder, knowing what each register holds.
//!
//! Its invariant: a live value is in a register, or is a constant, or is in its slot; and if it is in a register and
//! not marked dirty, it is in its slot too. So a register can always be had, for at most one store.
//!
//! | when | module | job |
//! | --- | --- | --- |
//! | first | `frameless` | finds the paths on which callee-saved registers are to stay untouched |
//! | at a block's top | `join`, `vote`, `unsplittable` | inherits the one predecessor's registers, or chooses afresh |
//! | at an instruction | `simple` | serves the operands one by one, if they allow it |
//! | | `constrained`, `survivors`, `results` | otherwise, serves them together |
//! | when all blocks are done | `edges` | makes the states at the two ends of each edge agree |
//! | last | `finish`, `prune` | places the stores, drops needless edits, and lays out the slots |
//!
//! All of them keep the state in `file`, change it through `edits`, and ask `choose` which register to take.
//!
//! An adaptive walk first meets a loop header without knowing what its back edges bring, and hopes for the best. If
//! the hope fails anywhere, the function is walked a second time with what the first walk found.

mod choose;
mod constrained;
mod edges;
mod edits;
mod file;
mod finish;
mod frameless;
mod join;
mod prune;
mod results;
mod simple;
mod survivors;
mod unsplittable;
mod vote;

use alloc::vec::Vec;

use regcert_model::{Block, BlockData, Class, Inst, Loc, Problem, Reg, Solution, Span, Value};

use self::edits::Pending;
use self::file::{Held, RegisterFile};
use crate::analysis::Analysis;
use crate::code::{ENTRY, end_inst, first_inst, insts_of, next_inst};
use crate::collections::refill;
use crate::error::Error;
use crate::liveness::NextRead;
use crate::moves::ParallelMoves;
use crate::options::{Feature, Options};
use crate::plan::{Plan, Policy};
use crate::registers::{ByClass, Masks, members};
use crate::slots::Slots;
use crate::trace::Trace;
use crate::urgency::Urgencies;

/// A live value that is only in a place where it cannot stay, such as a fixed slot or a reserved register. It is the
/// one exception to the walk's invariant, and lasts only until the next point at which edits can stand.
#[derive(Clone, Copy, PartialEq)]
struct Stranded {
    value: Value,
    at: Loc,
}

/// What the walk found in one block. The spans are runs of the walker's arrays.
#[derive(Clone, Copy, Default)]
struct Visit {
    is_walked: bool,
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
    /// By leader: the register that the bundle had best be in. It is the plan's, or else the last that it had.
    favourites: Vec<Option<Reg>>,
    /// By block.
    visits: Vec<Visit>,
    /// What is in registers, and what is stranded, at the ends of blocks.
    held: Vec<Held>,
    stranded: Vec<Stranded>,
    edits: Vec<Pending>,
    /// By block.
    frameless: Vec<bool>,
    slots: Slots,
    moves: ParallelMoves,
    urgencies: Urgencies,
    constrained: constrained::Buffers,
    survivors: survivors::Buffers,
    vote: vote::Buffers,
    /// By edge.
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
    /// By operand: the answer so far.
    locations: Vec<Loc>,
    /// By operand: the next read of its value.
    next_reads: &'a [NextRead],
    register_counts: ByClass<usize>,
    /// The registers that cost nothing more to write: the caller-saved, and those that are saved already.
    paid_for: Masks,
    /// They are worked out when first needed, which in a function with registers to spare is never.
    has_urgencies: bool,
    /// The number of the first parameter's transfer slot, if the function has edges that cannot be split.
    transfer_slots: Option<u32>,

    // Where the walk is.
    block: Block,
    block_end: Inst,
    freq: f32,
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
        self.held.clear();
        self.stranded.clear();
        self.favourites.clone_from(&plan.bundle_registers);
        self.file.reset(analysis, plan);
        self.edits.clear();
        self.moves.reset();
        self.slots.reset(problem.values.len());
        let mut walk = Walk {
            problem,
            analysis,
            plan,
            options,
            trace,
            state: self,
            locations: alloc::vec![Loc::None; problem.operands.len()],
            next_reads: analysis.liveness.after_operands(),
            register_counts: ByClass::from_fn(|class| analysis.registers.allocatable[class].count_ones() as usize),
            paid_for: Masks::from_fn(|class| analysis.registers.caller_saved(class)) | plan.used,
            has_urgencies: false,
            transfer_slots: None,

            block: ENTRY,
            block_end: Inst(0),
            freq: 0.0,
            frameless: false,
            inst: Inst(0),
        };
        walk.find_frameless();
        walk.add_transfer_slots();
        analysis.flow.order.iter().try_for_each(|&block| walk.walk_block(block))?;
        walk.resolve_edges()?;
        Ok(walk.finish())
    }
}

impl<'a> Walk<'a> {
    #[inline]
    fn is_adaptive(&self) -> bool {
        self.plan.policy == Policy::Adaptive
    }

    /// Whether the walk is adaptive, and has this part of being so.
    #[inline]
    fn adapts(&self, feature: Feature) -> bool {
        self.is_adaptive() && self.options.has(feature)
    }

    #[inline]
    fn data_of(&self, block: Block) -> &'a BlockData {
        &self.problem.blocks[block.index()]
    }

    /// Whether the current instruction is its block's last, so that no edit can follow it.
    #[inline]
    fn is_at_last_inst(&self) -> bool {
        next_inst(self.inst) == self.block_end
    }

    fn walk_block(&mut self, block: Block) -> Result<(), Error> {
        let (data, previous) = (self.data_of(block), self.block);
        (self.block, self.inst, self.block_end) = (block, first_inst(data), end_inst(data));
        (self.freq, self.frameless) = (self.analysis.flow.freq[block.index()], self.state.frameless[block.index()]);
        let first_edit = self.state.edits.len();
        self.enter(previous)?;
        let first_stranded = self.state.stranded.len();
        for inst in insts_of(data) {
            self.inst = inst;
            self.walk_inst()?;
        }
        for result in self.problem.operands_of(self.inst).iter().filter(|operand| operand.role.writes()) {
            self.state.file[result.value].stores.forbid_at_definition();
        }
        debug_assert!(self.state.file.is_consistent());
        let exit = self.state.file.snapshot(&mut self.state.held);
        let visit = &mut self.state.visits[block.index()];
        (visit.is_walked, visit.exit) = (true, exit);
        visit.stranded_at_exit = Span::new(first_stranded, self.state.stranded.len());
        visit.edits = Span::new(first_edit, self.state.edits.len());
        Ok(())
    }

    #[inline]
    fn walk_inst(&mut self) -> Result<(), Error> {
        if self.plan.policy == Policy::Exact {
            self.conform_to_plan();
        }
        if self.is_at_last_inst() {
            self.store_residents();
            self.prepare_rigid_edges()?;
        }
        // Three ways, the quickest first. Each of the first two says whether it has done the job.
        if self.try_without_edits() {
            return Ok(());
        }
        if self.try_one_by_one() {
            return Ok(());
        }
        self.serve_together()
    }

    /// Puts the residents in their slots, since the next block may forget them.
    fn store_residents(&mut self) {
        if self.analysis.liveness.has_residents() {
            self.state.file.occupied.for_each(|reg| {
                let value = self.state.file.holder(reg);
                if self.analysis.liveness.is_resident(value) {
                    self.store(value);
                }
            });
        }
    }

    /// Takes values out of the registers that an exact plan does not give them here.
    fn conform_to_plan(&mut self) {
        for class in Class::ALL {
            for reg in members(class, self.state.file.occupied[class]) {
                let value = self.state.file.holder(reg);
                match self.planned(value) {
                    Some(planned) if planned == reg => {}
                    Some(planned) if self.state.file.is_free(planned) => self.relocate(reg, planned),
                    // Its register is not free yet. It waits where it is, which beats a store and a reload.
                    Some(planned) if self.state.file.holder(planned) != value => {}
                    _ => self.evict(reg, None),
                }
            }
        }
    }
}
