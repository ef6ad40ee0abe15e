//! The certificate: what the checker needs to tie an object to its machine functions.

use alloc::vec::Vec;

use super::{Frame, Layout, MachineFunction, Rewrite};
use crate::Solution;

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
}
