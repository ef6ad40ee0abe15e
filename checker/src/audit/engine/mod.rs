//! The abstract interpreter: what one function does to the stack and to the registers that it must preserve.
//!
//! Two searches share one [`machine`], which gives each instruction its meaning:
//!
//! - [`solve`] merges states where paths meet and runs to a fixed point. If no rule is in doubt there, it holds on all
//!   paths. Only this can prove.
//! - [`witness`] runs when that fails. It merges nothing and drops paths whose branches contradict each other, so a
//!   fault that it meets happens on one definite path. Only this can report a violation.
//!
//! What neither settles is unknown.

mod bases;
mod explain;
mod fault;
mod graph;
mod machine;
mod solve;
mod state;
mod value;
mod witness;

pub(super) use explain::{Conclusion, Standing};
pub(super) use fault::{Problem, RULES, Reason};
pub(super) use graph::{Call, Callee, Code, Flow, Graph, Landing, NOWHERE, STOP};
pub(super) use machine::{Callees, Effect, Settings, Summary};
pub(super) use solve::{Engine, FrameRule};
pub(super) use value::{Destination, Table, Width};
