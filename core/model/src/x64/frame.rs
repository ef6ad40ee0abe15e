//! Where things lie on the stack, and in which order the code stands.

use alloc::vec::Vec;

use crate::{Block, Edge, Reg};

/// A stack frame. Offsets count from the first stack argument, which is 16-aligned; so they are negative.
///
/// ```text
///    0  stack arguments
///   -8  return address
///  -16  pushes; rbp first and pointing here, if it is the frame pointer
///       stack variables, spill area, saved SSE registers    `size` bytes, or the red zone
///  rsp  stack arguments of calls
/// ```
///
/// The prologue is each `push`, with `mov rbp, rsp` after the first if there is a frame pointer; the allocation of
/// `size` bytes; and a `movaps` for each saved SSE register. Up to a page (4096 bytes) less a word, allocation is
/// `sub rsp, size`. From there on each whole page is `sub rsp, 4096` and `or qword [rsp], 0`, and what is left is one
/// `sub`. More than four pages take a loop: `lea r11, [rsp-pages*4096]` ends one block, the two instructions with
/// `cmp rsp, r11` and `jne` are a second, and the rest is a third.
///
/// The epilogue reloads the SSE registers, then has `add rsp, size` (or with a frame pointer `lea rsp, [rbp-n]`, where
/// the last push lies), and the pops. Neither has a `sub` or an `add` of 0.
///
/// With a frame pointer, all but the arguments of calls is addressed from `rbp`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Frame {
    /// The registers pushed, in order.
    pub pushes: Vec<Reg>,
    /// The bytes allocated below them.
    pub size: u32,
    /// The offset of each frame object.
    pub objects: Vec<i32>,
    /// The offset of the spill area.
    pub spills: i32,
    /// The SSE registers saved, each with its offset.
    pub vector_saves: Vec<(Reg, i32)>,
}

/// A stretch of straight code: a block with its edits, or the edits of an edge.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Node {
    /// A block.
    Block(Block),
    /// An edge.
    Edge(Edge),
}

/// The state of the frame in a piece.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Stage {
    /// The node's code before any prologue. It makes no call, and touches no callee-saved register and no stack but
    /// its own stack arguments.
    Bare,
    /// The prologue alone, which leads to the same node, framed.
    Prologue,
    /// The node's code inside the frame. An epilogue precedes its `ret` or `tailcall`.
    Framed,
}

/// One node at one stage. A node may stand both bare and framed, so a path that needs no frame builds none.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Piece {
    /// Whose code it is.
    pub node: Node,
    /// The state of the frame.
    pub stage: Stage,
}

/// The order of a function's code.
///
/// The function's entry, and each bare piece, lead to the next node's bare piece, or else to its prologue. Other pieces
/// lead to its framed piece. Where there is no such piece the node must have no code and one successor, and is passed
/// through. The entry must lead to the first piece.
///
/// A jump to the next piece is left out. A `jcc` whose first edge leads to the next piece is negated; otherwise it keeps
/// its condition, and a `jmp` for the second edge follows unless that one leads to the next piece.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Layout {
    /// The pieces, in the order of their addresses.
    pub pieces: Vec<Piece>,
}
