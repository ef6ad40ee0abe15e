//! Runs and certifies the allocation problems of regalloc2's clients with regcert.
//!
//! - [`certify`] checks an `Output` of regalloc2 with regcert's checker.
//! - [`to_ra`] writes a function, and its allocation if there is one, in the `.ra` format.
//! - [`Bridge::allocate`] solves a function with one of regcert's allocators, checked, and gives an `Output`.

mod bridge;

pub use bridge::{Bridge, Error, Translation, certify, to_ra};
pub use regcert_alloc::Allocator;
