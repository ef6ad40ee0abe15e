//! The x86-64 back end of regcert.

pub mod rewrite;
