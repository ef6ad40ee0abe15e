//! Makes a legalized function cheaper before selection. No block or edge changes.
//!
//! In an innermost loop, an address that goes up by a constant on each trip becomes a base, made before the loop, plus a
//! counter. Counters that only repeat another are dropped, and the one that ends the loop may count toward zero. A product
//! of a counter becomes a sum. What legalization has made of invariant values moves out of the loop.
//!
//! Everywhere, phis of one address go, as does dead code, and what one colder block needs moves there.

mod analysis;
mod editor;
mod form;
mod layout;
mod phis;
mod plan;

use regcert_ir::{BinaryOp, Block, Function, Inst, Module, Op, Trace, Type, Value};

use super::frequency::Frequencies;
use super::loops::Loops;
use analysis::Analysis;
use editor::Editor;

/// Code that runs on a smaller share of a loop's trips is left as it is, and its calls do not count.
const OFTEN: f32 = 0.3;
/// Bounds the instructions that move out of one loop, each of which may take a register there.
const MOST_MOVED: usize = 24;

/// A phi that goes up by `step * stride` on each trip. It may be gone.
#[derive(Clone, Copy, Debug)]
pub(super) struct Counter {
    pub header: Block,
    pub phi: Value,
    pub step: i64,
    pub stride: Option<Value>,
}

/// An innermost loop with one way in.
struct Loop<'a> {
    header: Block,
    preheader: Block,
    /// In reverse postorder, each with the share of the trips that run it.
    blocks: &'a [(Block, f32)],
    /// How often the preheader runs for each time that it enters the loop.
    approaches: f32,
}

/// Returns the counters that the checker must know of.
pub(super) fn improve(
    module: &Module,
    function: &mut Function,
    trace: &Trace,
    loops: &Loops,
    frequencies: &Frequencies,
) -> Vec<Counter> {
    if function.blocks.len() == 1 && !trace.is_changed {
        return Vec::new();
    }
    let made = trace.first_new..Value::new(function.values.len());
    let mut counters = phis::drop_repeated_addresses(module, function, loops, trace.first_new);
    let members = innermost_blocks(loops, frequencies);
    let mut editor = Editor::new(module, function);
    for blocks in members.chunk_by(|a, b| loops[a.0].header == loops[b.0].header) {
        let (header, function) = (blocks[0].0, &*editor.function);
        let Some(preheader) = loops[header].preheader.filter(|&it| ends_plainly(module, function, it)) else {
            continue;
        };
        let calls = |block| {
            function.insts(block).any(|inst| matches!(function[inst].op, Op::Call(_)) && function[inst].has_effect())
        };
        if blocks.iter().any(|&(block, share)| share >= OFTEN && calls(block)) {
            continue;
        }
        let branch = function.terminator(preheader);
        let edges = function.targets(branch).iter().zip(frequencies.probabilities(function, branch));
        let entering: f32 = edges.filter(|edge| *edge.0 == header).map(|edge| edge.1).sum();
        let own = Loop { header, preheader, blocks, approaches: 1.0 / entering };
        editor.enter(&own);
        if trace.is_changed {
            move_invariants(&mut editor, &own, trace.first_new);
        }
        if let &[first, second] = loops.predecessors(header)
            && let latch = if first == preheader { second } else { first }
            && ends_plainly(module, editor.function, latch)
        {
            let analysis = Analysis::of(&mut editor, &own, latch, trace.first_new);
            plan::best(&analysis, own.approaches)
                .into_iter()
                .for_each(|plan| editor.carry_out(latch, &analysis, &plan));
        }
    }
    counters.extend(&editor.counters);
    counters.sort_by_key(|counter| counter.header);
    let (placed, uses) = (editor.placed, editor.uses);
    layout::lay_out(module, function, placed, &uses, made, loops, frequencies);
    counters
}

/// The blocks of the loops that hold no other, loop by loop.
fn innermost_blocks(loops: &Loops, frequencies: &Frequencies) -> Vec<(Block, f32)> {
    let mut outer: Vec<_> = loops.order.iter().filter_map(|&block| loops[block].outer).collect();
    outer.sort_unstable();
    let member = |&block: &Block| {
        let header = loops[block].header.filter(|header| outer.binary_search(header).is_err())?;
        Some((block, frequencies.blocks[block.index()] / frequencies.blocks[header.index()]))
    };
    let mut members: Vec<_> = loops.order.iter().filter_map(member).collect();
    members.sort_by_key(|&(block, _)| loops[block].header);
    members
}

/// Whether code may be put right before the terminator of `block`.
fn ends_plainly(module: &Module, function: &Function, block: Block) -> bool {
    matches!(function[function.terminator(block)].op, Op::Jump | Op::Branch) && module.invoke(function, block).is_none()
}

/// Only what legalization has made is looked at: the optimizer has moved the rest, or has had its reasons.
fn move_invariants(editor: &mut Editor<'_>, own: &Loop<'_>, first_new: Value) {
    let is_movable = |function: &Function, inst: Inst| {
        let is_safe = match function[inst].op {
            Op::Binary(op) => !matches!(op, BinaryOp::UDiv | BinaryOp::SDiv | BinaryOp::URem | BinaryOp::SRem),
            Op::Cast(_) | Op::Shuffle | Op::InsertElement | Op::ExtractElement | Op::ICmp(_) | Op::FCmp(_) => true,
            Op::Call(_) | Op::Intrinsic(_) => !function[inst].has_effect() && !function.operands(inst).is_empty(),
            _ => false,
        };
        let is_held = |result| result >= first_new && !matches!(function.ty(result), Type::I1 | Type::Fp80);
        is_safe && function[inst].results.len() == 1 && is_held(function.result(inst))
    };
    let mut room = MOST_MOVED;
    for &(block, _) in own.blocks.iter().filter(|&&(_, share)| share >= OFTEN) {
        for inst in editor.function.insts(block) {
            let is_invariant = || !editor.function.operands(inst).iter().any(|&operand| editor.is_inside(operand));
            if room > 0 && is_movable(editor.function, inst) && is_invariant() {
                editor.move_out(inst);
                room -= 1;
            }
        }
    }
}
