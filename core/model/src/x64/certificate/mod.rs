//! The certificate: what the checker needs to tie an object to its machine functions.
//!
//! Its file is text, one fact a line. Opcodes, registers and rules go by name, and all else by its position. Reading
//! settles only the syntax: whether an index is in range, or a claim is true, is for the checker to say.

#[cfg(feature = "std")]
mod read;
mod witness;
#[cfg(feature = "std")]
mod witness_lines;
#[cfg(feature = "std")]
mod words;
#[cfg(feature = "std")]
mod write;

use alloc::vec::Vec;

use super::{Frame, Layout, MachineFunction, Rewrite};
use crate::Solution;
pub use witness::{Counted, Counter, Holder, Home, Merge, Variable, Witness};
#[cfg(feature = "std")]
pub use {
    read::{ParseError, is_certificate},
    write::{write_footer, write_header, write_newest_header},
};

/// The newest version of the file.
pub const VERSION: u32 = 2;

/// The first word of the file.
pub const MAGIC: &str = "regcert-certificate";

/// Its last word, without which it has been cut short.
pub const LAST_WORD: &str = "end-certificate";

/// The certificate of one object.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Certificate {
    /// The SHA-256 of the source that was compiled, if there was one. It names the source, and proves nothing.
    pub source: Option<[u8; 32]>,
    /// Whether it is of version 2, which has a witness for each function and speaks for the whole source.
    pub covers_source: bool,
    /// The functions.
    pub functions: Vec<FunctionCertificate>,
}

/// One function, and each decision that the compiler took about it.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct FunctionCertificate {
    /// What the object is claimed to implement.
    pub function: MachineFunction,
    /// The allocation.
    pub solution: Solution,
    /// The stack frame.
    pub frame: Frame,
    /// The order of the code.
    pub layout: Layout,
    /// The rewrites, in the order applied.
    pub rewrites: Vec<Rewrite>,
    /// How the machine function follows the source.
    pub witness: Option<Witness>,
}
