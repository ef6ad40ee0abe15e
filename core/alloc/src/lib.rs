//! Register allocators for any machine.
//!
//! A [`Context`] turns a [`Problem`] into a [`Solution`], and keeps its buffers for the next one.
//!
//! ```
//! use regcert_alloc::{Allocator, Context};
//! use regcert_model::{Constraint, InstKind, Machine, MachineKind, Operand, Problem, Role, Type};
//!
//! let mut problem = Problem::new("answer", Machine::new(MachineKind::Aarch64));
//! let x = problem.add_value(Type::I64);
//! problem.add_block(&[], None);
//! problem.add_inst(InstKind::Plain, &[Operand::new(Role::Def, x, Type::I64, Constraint::Reg)], None);
//! problem.add_inst(InstKind::Plain, &[Operand::new(Role::Use, x, Type::I64, Constraint::Reg)], None);
//!
//! let solution = Context::new().allocate(&problem, Allocator::Greedy)?;
//! assert_eq!(solution.locations[0], solution.locations[1]);
//! assert!(solution.edits.is_empty());
//! # Ok::<(), regcert_alloc::Error>(())
//! ```
//!
//! Every allocator works in three steps: `analysis` (control flow and liveness), its own way to a `plan` (which value
//! should be in which register), and the `walk`, which follows the plan through the code, meets each instruction's
//! constraints, and joins the blocks with parallel moves.

#![no_std]

extern crate alloc;

mod aliases;
mod analysis;
mod bundles;
mod cost;
mod error;
mod flow;
mod liveness;
mod moves;
mod notable;
mod occupancy;
mod options;
mod pack;
mod plan;
mod reference;
mod registers;
mod slots;
mod survey;
mod trace;
mod urgency;
mod validate;
mod walk;

use alloc::vec::Vec;

use regcert_model::{Problem, Solution};

pub use cost::{Cost, cost};
pub use error::Error;
pub use options::{Allocator, Feature, Options, UnknownAllocator};
pub use registers::{allocatable_registers, limit_registers};
pub use survey::Survey;
pub use trace::{Decision, Event};

/// The allocators' buffers. A result never depends on the problems that came before.
#[derive(Default)]
pub struct Context {
    aliases: aliases::Aliases,
    analysis: analysis::Analysis,
    plan: plan::Plan,
    packer: pack::Packer,
    walker: walk::Walker,
    trace: trace::Trace,
}

impl Context {
    /// A context with empty buffers.
    pub fn new() -> Self {
        Self::default()
    }

    /// Solves `problem`. `options` may be just an [`Allocator`].
    pub fn allocate(&mut self, problem: &Problem, options: impl Into<Options>) -> Result<Solution, Error> {
        self.solve(problem, options.into())
    }

    /// The decisions of the last allocation, in the order they were made, if it was [traced](Options::traced).
    pub fn decisions(&self) -> &[Decision] {
        &self.trace.decisions
    }

    fn solve(&mut self, problem: &Problem, options: Options) -> Result<Solution, Error> {
        let Self { aliases, analysis, plan, packer, walker, trace } = self;
        trace.enabled = options.trace;
        trace.decisions.clear();
        analysis.admit(problem)?;
        let mut problem = problem;
        if options.allocator == Allocator::Greedy && options.has(Feature::Aliasing) {
            problem = aliases.resolve(problem, &analysis.registers, trace);
        }
        analysis.analyse(problem, options)?;
        plan.reset(problem);
        match options.allocator {
            Allocator::Greedy | Allocator::Pack => packer.run(problem, analysis, options, plan, trace),
            classic => reference::plan(classic, problem, analysis, plan, trace),
        }
        plan.pieces.sort_unstable_by_key(|&(value, segment, _)| (value, segment.start));
        walker.run(problem, analysis, plan, options, trace)
    }
}

/// Makes `buffer` hold `len` copies of `item`.
#[inline]
fn refill<T: Clone>(buffer: &mut Vec<T>, len: usize, item: T) {
    buffer.clear();
    buffer.resize(len, item);
}

/// Replaces each count with the sum up to and including it, and returns the total.
fn accumulate(counts: &mut [u32]) -> usize {
    let mut total = 0;
    for count in counts {
        total += *count;
        *count = total;
    }
    total as usize
}

/// A stable counting sort by keys below `keys`. The items of key *k* end up at `starts[k]..starts[k + 1]`.
#[inline]
fn group<T: Copy>(
    items: impl DoubleEndedIterator<Item = (usize, T)> + Clone,
    keys: usize,
    starts: &mut Vec<u32>,
    grouped: &mut Vec<T>,
) {
    refill(starts, keys + 1, 0);
    let Some((_, filler)) = items.clone().next() else { return grouped.clear() };
    items.clone().for_each(|(key, _)| starts[key] += 1);
    grouped.resize(accumulate(starts), filler);
    items.rev().for_each(|(key, item)| {
        starts[key] -= 1;
        grouped[starts[key] as usize] = item;
    });
}
