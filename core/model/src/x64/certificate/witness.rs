//! The witness of link 0: which part of a machine function stands for which part of the source.
//!
//! It only tells the checker where to look. Nothing in it is believed, and a wrong one can only fail.

use alloc::{string::String, vec::Vec};

use crate::x64::Abi;
use crate::{Block, Inst, Value, source};

/// How a machine function follows its function in the source.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Witness {
    /// The convention that the module's plain C functions were compiled with. It is part of what is claimed.
    pub abi: Abi,
    /// The machine blocks that start a block of the source.
    pub starts: Vec<(Block, source::Block)>,
    /// The stack variables that are not dynamic or unused, in the order of the source.
    pub variables: Vec<Variable>,
    /// The machine values that hold values of the source, in the order of those. One for a phi is a block parameter.
    pub claims: Vec<(source::Value, Holder)>,
    /// Where the promoted variables take new names, in the order of the blocks and then of the variables.
    pub merges: Vec<Merge>,
    /// What goes up by the same amount on each trip of a loop, in the order of the blocks.
    pub counters: Vec<Counter>,
    /// Vectors of 32-bit lanes, in order, each with a value of four lanes that has only the same total. Those of phis count.
    pub totals: Vec<(source::Value, Holder)>,
    /// The calls, in order, of library routines that stand for pure operations.
    pub helpers: Vec<Inst>,
    /// The instructions, in order, that each stand for a call of `llvm.x86.*`.
    pub intrinsics: Vec<Inst>,
    /// The names of the assumptions that the compiler's own check needed. A later check finds them again.
    pub assumptions: Vec<String>,
}

/// A machine value that holds bits `offset..offset + bits` of a source value, from its own bit 0. The bits of a value
/// are its lanes and members end to end, with no padding.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Holder {
    /// The machine value.
    pub value: Value,
    /// The first bit that it holds.
    pub offset: u32,
    /// How many it holds.
    pub bits: u32,
    /// How often each is repeated: 1, but in a mask.
    pub stride: u8,
    /// For a block parameter: its own bits from this one up are zero.
    pub zero_from: Option<u8>,
}

impl Holder {
    /// One that holds each bit once, with junk above.
    pub const fn new(value: Value, offset: u32, bits: u32) -> Self {
        Self { value, offset, bits, stride: 1, zero_from: None }
    }
}

/// An `alloca` of the entry block.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Variable {
    /// Its result.
    pub address: source::Value,
    /// Where it lives.
    pub home: Home,
}

/// Where a stack variable lives.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Home {
    /// In values: it is only ever loaded and stored whole.
    Promoted,
    /// In the frame.
    Object {
        /// The frame object.
        object: u32,
        /// The object's address is first rounded up to a multiple of this, if it is above 16.
        rounding: u32,
        /// The bytes from there to the variable.
        offset: u32,
    },
}

/// A promoted variable that may come into a block with a different value on each edge.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Merge {
    /// The block.
    pub block: source::Block,
    /// The variable's address.
    pub variable: source::Value,
    /// The width of its value.
    pub bits: u32,
    /// A block parameter that holds some of it. Bits that none holds are not needed.
    pub holder: Option<Holder>,
}

/// 64 bits that are `first + trips * step * stride` at the start of a block, where `first` comes with the edge into its
/// loop. All the counters of one block have made the same number of trips.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Counter {
    /// The block.
    pub block: source::Block,
    /// The bits.
    pub counted: Counted,
    /// The constant factor of its increase.
    pub step: i64,
    /// The other factor, unless that is 1.
    pub stride: Option<Value>,
}

/// What counts the trips of a loop.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Counted {
    /// A phi of the source, from this bit up.
    Phi(source::Value, u32),
    /// A block parameter.
    Parameter(Value),
}
