//! The ABI auditor.

mod abi;
mod engine;
mod listed;
mod transfer;

pub use abi::Abi;
pub(crate) use listed::{Auditor, Fact};
