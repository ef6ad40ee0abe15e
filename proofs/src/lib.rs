//! x86-64 semantics in Z3, the rule prover and the optimal allocator of regcert.

pub mod optimal;
