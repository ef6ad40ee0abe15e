//! The classic allocators, written to be read and compared rather than to be fast.
//!
//! Each only decides which value is in which register when. The walk then adds the stores, reloads and moves that this
//! implies, and finds a register for any operand that was left without one.

mod color;
mod demands;
mod linear;
mod promote;
mod ssa;

use alloc::{vec, vec::Vec};

use regcert_model::{Problem, Reg, Value};

use crate::Allocator;
use crate::analysis::Analysis;
use crate::liveness::Segment;
use crate::plan::Plan;
use crate::registers::bit;
use crate::trace::{Event, Trace};
use demands::Demands;

/// A value is in a register for these positions, wherever it is live among them.
type Piece = (Value, Segment, Reg);

/// Fills `plan`, which has just been reset, by the method of `allocator`.
pub(crate) fn plan(allocator: Allocator, problem: &Problem, analysis: &Analysis, plan: &mut Plan, trace: &mut Trace) {
    let method = match allocator {
        Allocator::Linear => linear::allocate,
        Allocator::Color => color::allocate,
        Allocator::Ssa => ssa::allocate,
        Allocator::Promote => promote::allocate,
        // `stack`: a plan with nothing in it leaves every value in a slot of its own.
        _ => return,
    };
    let demands = Demands::new(problem, analysis);
    let pieces = method(&demands);
    // Related values share a slot, or passing one in memory to another would take a load and a store.
    plan.bundles.coalesce(problem, analysis, 0);
    adopt(pieces, &demands, plan, trace);
}

/// Enters the pieces in the plan: as one entry for a bundle that never leaves its register, which is quicker to look up.
fn adopt(mut pieces: Vec<Piece>, demands: &Demands, plan: &mut Plan, trace: &mut Trace) {
    pieces.sort_unstable_by_key(|&(value, segment, _)| (value, segment.start));
    let mut homes = vec![None; demands.problem.values.len()];
    for own in pieces.chunk_by(|one, other| one.0 == other.0) {
        let (value, _, reg) = own[0];
        let settled = own.iter().all(|piece| piece.2 == reg) && covers(own, demands.segments(value));
        homes[value.index()] = settled.then_some(reg);
        own.iter().for_each(|&(.., reg)| plan.used[reg.class() as usize] |= bit(reg));
    }
    plan.homes.clone_from(&homes);
    for value in demands.values() {
        let (leader, weight) = (plan.bundles.leader[value.index()], demands.weight(value));
        if homes[value.index()] != homes[leader.index()] {
            plan.homes[leader.index()] = None;
        }
        let event = homes[value.index()].map_or(Event::Spilled { weight }, |reg| {
            let hinted =
                trace.enabled && demands.hints(value, |partner| homes[partner.index()]).any(|hint| hint == reg);
            Event::Assigned { reg, hinted, weight }
        });
        trace.record(value, event);
    }
    pieces.retain(|(value, ..)| plan.homes[plan.bundles.leader[value.index()].index()].is_none());
    plan.pieces = pieces;
}

/// Whether the pieces leave out no position of the segments. Both are in order.
fn covers(mut pieces: &[Piece], segments: &[Segment]) -> bool {
    segments.iter().all(|segment| {
        let mut position = segment.start;
        while position < segment.end {
            match pieces {
                [(_, piece, _), rest @ ..] if piece.end <= position => pieces = rest,
                [(_, piece, _), ..] if piece.start <= position => position = piece.end,
                _ => return false,
            }
        }
        true
    })
}

/// Where to cut a range that begins at `start` and must leave its register by `limit`: between two instructions, unless
/// that would leave nothing.
fn cut(start: u32, limit: u32) -> u32 {
    if limit & !1 > start { limit & !1 } else { limit }
}
