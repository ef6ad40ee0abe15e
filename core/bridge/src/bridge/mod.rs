//! Between regalloc2's interface and regcert's model.
//!
//! The crate that stands in for regalloc2 compiles this same module against its own copy of the interface.

mod debug;
mod output;
mod problem;
mod variants;

use std::borrow::Cow;

use regalloc2::{Function, MachineEnv, Output};
use regcert_alloc::{Allocator, Context, Feature, Options};
use regcert_checker::replay::{Rejection, Replay};
use regcert_model::text::print_ra;

pub use problem::Translation;

/// Why a function could not be allocated or certified.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The function or the output breaks regalloc2's own rules, or uses something that the bridge lacks.
    #[error("the function cannot be translated: {0}")]
    Untranslatable(&'static str),
    /// The function has no allocation.
    #[error(transparent)]
    Allocation(#[from] regcert_alloc::Error),
    /// The checker rejects the allocation.
    #[error(transparent)]
    Rejected(#[from] Box<Rejection>),
}

/// The allocators' and the checker's buffers, kept from one function to the next.
#[derive(Default)]
pub struct Bridge {
    context: Context,
    replay: Replay,
}

impl Bridge {
    /// A bridge with empty buffers.
    pub fn new() -> Self {
        Self::default()
    }

    /// The options that suit regalloc2's clients: they have no swap and no frequencies, and save their registers at the very entry.
    pub const fn options(allocator: Allocator) -> Options {
        Options::new(allocator).without_swaps().without(Feature::ShrinkWrapping).weighing_branches()
    }

    /// Allocates `function`, and has the checker certify the very output that is returned.
    pub fn allocate<F: Function + ?Sized>(
        &mut self,
        function: &F,
        env: &MachineEnv,
        allocator: Allocator,
    ) -> Result<Output, Error> {
        let translation = Translation::new(function, env)?;
        let solution = self.context.allocate(&*translation.problem_to_solve()?, Self::options(allocator))?;
        let (output, ranges) = translation.output_with_ranges(function, &solution)?;
        let mut returned = translation.solution(function, &output)?;
        for (mut range, allocation) in ranges {
            range.loc = translation.location(function, allocation, translation.class_of_value(range.value))?;
            returned.extras_mut().debug.push(range);
        }
        self.replay.check(&translation.problem_to_check(), &returned)?;
        Ok(output)
    }

    /// Checks that `output` is a correct allocation of `function`.
    pub fn certify<F: Function + ?Sized>(
        &mut self,
        function: &F,
        env: &MachineEnv,
        output: &Output,
    ) -> Result<(), Error> {
        let translation = Translation::new(function, env)?;
        Ok(self.replay.check(&translation.problem_to_check(), &translation.solution(function, output)?)?)
    }
}

/// Checks that `output` is a correct allocation of `function`.
pub fn certify<F: Function + ?Sized>(function: &F, env: &MachineEnv, output: &Output) -> Result<(), Error> {
    Bridge::new().certify(function, env, output)
}

/// The text that `regcert alloc` solves, or with an `output`, that `regcert check` judges.
pub fn to_ra<F: Function + ?Sized>(function: &F, env: &MachineEnv, output: Option<&Output>) -> Result<String, Error> {
    let translation = Translation::new(function, env)?;
    let solution = output.map(|output| translation.solution(function, output)).transpose()?;
    let problem = if output.is_some() { translation.problem_to_check() } else { Cow::Borrowed(translation.problem()) };
    Ok(print_ra(&problem, solution.as_ref()))
}
