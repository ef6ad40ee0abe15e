//! Bit-precise semantics of the x86-64 instructions that rules may use, as terms of Z3.
//!
//! Registers are concrete here, and everything else may be symbolic. Each flag carries whether it is defined; reading
//! one that is not gives an unconstrained value. [`run`] evaluates the same terms on a concrete state, which is how the
//! tests hold them against the CPU and Unicorn.

mod concrete;
mod flags;
mod integer;
mod machine;
mod memory;
mod shapes;
mod sse;

pub use concrete::{State, run};
pub(crate) use machine::{Machine, Step, Sum};
pub(crate) use memory::Memory;
pub use shapes::is_modelled;
