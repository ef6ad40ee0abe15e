//! Stands in for regalloc2 under Cranelift and Wasmtime: regcert allocates, and its checker certifies every function.
//!
//! ```toml
//! [patch.crates-io]
//! regalloc2 = { path = "regcert/core/bridge/regalloc2" }
//! ```
//!
//! A patch replaces every use of the name, so this crate cannot borrow the real one's types. It declares the part of
//! that interface that Cranelift uses, and compiles the bridge against it.

extern crate self as regalloc2;

#[path = "../../src/bridge/mod.rs"]
mod bridge;
mod function;
mod operand;
mod output;
mod register;

pub use bridge::{Bridge, Error as RegAllocError, Translation, certify, to_ra};
pub use function::{Block, Function, Inst, InstRange};
pub use operand::{Operand, OperandConstraint, OperandKind, OperandPos};
pub use output::{Allocation, Edit, InstOrEdit, InstPosition, Output, ProgPoint, SpillSlot};
use regcert_alloc::Allocator;
pub use register::{MachineEnv, PReg, PRegSet, PRegSetIter, RegClass, VReg};

/// Which allocator to use.
#[derive(Clone, Copy, Debug, Default)]
pub enum Algorithm {
    /// For the best code: `greedy`.
    #[default]
    Ion,
    /// For the fastest compilation: `pack`.
    Fastalloc,
}

/// How to allocate.
#[derive(Clone, Copy, Debug, Default)]
pub struct RegallocOptions {
    /// Ignored.
    pub verbose_log: bool,
    /// Ignored: the input is always validated, and need not be SSA.
    pub validate_ssa: bool,
    /// The allocator.
    pub algorithm: Algorithm,
}

/// The buffers, and the last result.
#[derive(Default)]
pub struct Ctx {
    /// The last function's allocation.
    pub output: Output,
    bridge: Bridge,
}

/// Allocates `function` and certifies the result.
pub fn run_with_ctx<'a>(
    function: &impl Function,
    env: &MachineEnv,
    options: &RegallocOptions,
    ctx: &'a mut Ctx,
) -> Result<&'a Output, RegAllocError> {
    let allocator = match options.algorithm {
        Algorithm::Ion => Allocator::Greedy,
        Algorithm::Fastalloc => Allocator::Pack,
    };
    ctx.output = ctx.bridge.allocate(function, env, allocator)?;
    Ok(&ctx.output)
}

/// regalloc2's checker, played by regcert's.
pub mod checker {
    use crate::{Function, MachineEnv, Output, certify};

    /// Why an allocation is rejected.
    pub type CheckerErrors = crate::RegAllocError;

    /// Checks one function.
    pub struct Checker<'a, F> {
        function: &'a F,
        env: MachineEnv,
        output: Output,
    }

    impl<'a, F: Function> Checker<'a, F> {
        /// A checker for allocations of `function`.
        pub fn new(function: &'a F, env: &MachineEnv) -> Self {
            Self { function, env: env.clone(), output: Output::default() }
        }

        /// Gives it the allocation.
        pub fn prepare(&mut self, output: &Output) {
            self.output = output.clone();
        }

        /// Gives the verdict.
        pub fn run(self) -> Result<(), CheckerErrors> {
            certify(self.function, &self.env, &self.output)
        }
    }
}
