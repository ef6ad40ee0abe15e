//! Lays a function out anew: with what the loops have gained, without what is dead, and with each cheap instruction in the
//! one block that needs it, if that runs less often.

use std::ops::Range;

use regcert_ir::{BinaryOp, Block, Function, Inst, Module, Op, Type, Value};

use crate::select::frequency::Frequencies;
use crate::select::loops::Loops;

/// An instruction moves to a block that runs less than this share as often.
const SINKS_BELOW: f32 = 0.9;

/// Where the uses of a value are.
#[derive(Clone, Copy, PartialEq)]
enum Need {
    Nowhere,
    In(Block),
    Widely,
}

impl Need {
    fn add(&mut self, block: Block) {
        *self = if matches!(*self, Self::Nowhere) || *self == Self::In(block) { Self::In(block) } else { Self::Widely };
    }
}

/// `placed` has each instruction that is new or has moved, after the one that it is to stand before. What legalization has
/// `made` stays where it is, since the checker compares late only what is one instruction of the source.
pub(super) fn lay_out(
    module: &Module,
    function: &mut Function,
    mut placed: Vec<(Inst, Inst)>,
    uses: &[u32],
    made: Range<Value>,
    loops: &Loops,
    frequencies: &Frequencies,
) {
    let mut is_alive = living(function);
    let mut is_changed = !placed.is_empty() || is_alive.contains(&false);
    placed.retain(|&(_, inst)| std::mem::take(&mut is_alive[inst.index()]));
    placed.sort_by_key(|&(next, _)| next);

    // The blocks in reverse postorder, so that backward each use comes before its definition, but for those of phis.
    let (mut phis, mut others) = (Vec::new(), Vec::with_capacity(is_alive.len()));
    let mut needs = vec![Need::Nowhere; function.values.len()];
    for &block in &loops.order {
        let mut place =
            |inst: Inst| if matches!(function[inst].op, Op::Phi) { &mut phis } else { &mut others }.push((block, inst));
        let mut placed = &placed[placed.partition_point(|&(next, _)| next.0 < function.blocks[block.index()].start)..];
        for inst in function.insts(block) {
            while let Some((&(_, new), rest)) = placed.split_first().filter(|(first, _)| first.0 == inst) {
                place(new);
                placed = rest;
            }
            if is_alive[inst.index()] {
                place(inst);
            }
        }
    }
    for &(_, phi) in &phis {
        function
            .operands(phi)
            .iter()
            .zip(function.targets(phi))
            .for_each(|(value, &from)| needs[value.index()].add(from));
    }
    let runs = |block: Block| frequencies.blocks[block.index()];
    for (block, inst) in others.iter_mut().rev() {
        if let Some(Need::In(user)) = function.results(*inst).next().map(|result| needs[result.index()])
            && user != *block
            && !made.contains(&function.result(*inst))
            && loops[user].depth <= loops[*block].depth
            && runs(user) < SINKS_BELOW * runs(*block)
            && may_sink(function, *inst, uses)
            && module.landing_pad(function, user).is_none()
        {
            (*block, is_changed) = (user, true);
        }
        function.operands(*inst).iter().for_each(|operand| needs[operand.index()].add(*block));
    }
    if is_changed {
        phis.extend(others);
        function.rearrange(&phis);
    }
}

/// By instruction: whether an effect depends on it.
fn living(function: &Function) -> Vec<bool> {
    let (mut is_alive, mut pending) = (vec![false; function.instructions.len()], Vec::new());
    // Backward, most definitions are marked before their turn. Only those that stand after a use have to wait.
    for turn in (0..is_alive.len()).rev().map(Inst::new) {
        is_alive[turn.index()] |= function[turn].has_effect();
        let mut next = is_alive[turn.index()].then_some(turn);
        while let Some(user) = next {
            for inst in function.operands(user).iter().filter_map(|&operand| function.defining(operand)) {
                if !std::mem::replace(&mut is_alive[inst.index()], true) && inst > turn {
                    pending.push(inst);
                }
            }
            next = pending.pop();
        }
    }
    is_alive
}

/// Whether `inst` is cheap, and would keep no more values alive by moving than it frees.
fn may_sink(function: &Function, inst: Inst, uses: &[u32]) -> bool {
    use BinaryOp::*;
    let is_cheap = match function[inst].op {
        Op::Binary(op) => !matches!(op, UDiv | SDiv | URem | SRem),
        op => matches!(op, Op::Cast(_) | Op::Address | Op::Select | Op::ICmp(_)),
    };
    let is_plain = |value| matches!(function.ty(value), Type::Int(_) | Type::Ptr | Type::Float | Type::Double);
    // It would leave behind a load that it could do itself.
    let is_own_load = |value: Value| {
        uses[value.index()] == 1 && function.defining(value).is_some_and(|it| matches!(function[it].op, Op::Load(_)))
    };
    let mut inputs = function.operands(inst).iter().filter(|&&operand| function.constant(operand).is_none());
    is_cheap
        && is_plain(function.result(inst))
        && inputs.next().is_none_or(|&input| is_plain(input) && !is_own_load(input))
        && inputs.next().is_none()
}
