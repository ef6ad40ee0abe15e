//! What is done when a walk fails.
//!
//! The laws look into operands, and may take the two sides of one instruction to forms that are hard to bring together.
//! So the walk is made again with the operands of that instruction [sealed](crate::refine::term::Terms::sealed), which
//! poses the question as it stands for any operands. Where the compiler has looked into an operand too, it is the
//! operands of that one that must be sealed. A seal changes no value, so the choice of them needs no trust.

use regcert_model::source::{Inst, Op, Operand};
use regcert_model::x64::certificate::Holder;

use super::Walk;
use crate::Finding;
use crate::certify::fault::Checked;

/// How often the walk of one function is made again.
const MOST_RETRIES: u32 = 24;
/// How many machine values, one computed from the other, may lie between a seal and the failing instruction.
const MOST_DEPTH: u32 = 2;
/// How many instructions are searched for those values.
const MOST_SEARCHED: usize = 64;

/// The failure that came latest in its walk.
struct Furthest {
    progress: usize,
    inst: Option<Inst>,
    finding: Box<Finding>,
    /// The seals with which it was reached.
    seals: Vec<Holder>,
    /// The depth at which to seal next.
    depth: u32,
}

#[derive(Default)]
pub(in crate::refine) struct Retries {
    furthest: Option<Furthest>,
    count: u32,
}

impl Retries {
    /// Chooses the seals for the walk after this one. With none left to try, it returns the furthest finding.
    pub fn prepare(&mut self, walk: &mut Walk<'_>, finding: Box<Finding>) -> Checked {
        let mut furthest = match self.furthest.take() {
            Some(furthest) if walk.progress <= furthest.progress => furthest,
            _ => {
                let seals = walk.machine.kept.seals.clone();
                Furthest { progress: walk.progress, inst: walk.inst, finding, seals, depth: 0 }
            }
        };
        self.count += 1;
        while let Some(inst) = furthest.inst.filter(|_| self.count <= MOST_RETRIES && furthest.depth <= MOST_DEPTH) {
            let mut seals = [furthest.seals.clone(), walk.holders_behind(inst, furthest.depth)].concat();
            seals.sort_by_key(|holder| holder.value);
            seals.dedup_by_key(|holder| holder.value);
            furthest.depth += 1;
            if seals != furthest.seals && seals != walk.machine.kept.seals {
                (walk.machine.kept.seals, self.furthest) = (seals, Some(furthest));
                return Ok(());
            }
        }
        Err(furthest.finding)
    }
}

impl Walk<'_> {
    /// The machine values that `inst` depends on, with `depth` others between.
    fn holders_behind(&self, inst: Inst, depth: u32) -> Vec<Holder> {
        let (mut pending, mut holders) = (vec![(inst, depth)], Vec::new());
        for _ in 0..MOST_SEARCHED {
            let Some((inst, depth)) = pending.pop() else { break };
            if let (Op::Load(_), &[address]) = (self.source[inst].op, self.source.operands(inst)) {
                // A load of a promoted variable has no holders of its own.
                let is_store = |&other: &Inst| {
                    matches!(self.source[other].op, Op::Store(_))
                        && self.source.operands(other).last() == Some(&address)
                };
                pending.extend((0..inst.0).rev().map(Inst).find(is_store).map(|store| (store, depth)));
            }
            for &operand in self.source.operands(inst) {
                let Operand::Value(value) = operand else { continue };
                let own: Vec<_> = self.holders(value).collect();
                let defining = self.source.defining(value).filter(|&it| !matches!(self.source[it].op, Op::Phi));
                // Of a vector that is held twice, the source goes on with the later holders.
                match own.chunk_by(|one, next| one.offset < next.offset).next_back() {
                    Some(later) if depth == 0 => holders.extend(later),
                    later => pending.extend(defining.map(|it| (it, depth - u32::from(later.is_some())))),
                }
            }
        }
        holders
    }
}
