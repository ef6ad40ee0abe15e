//! How likely each branch is, and so how often each block runs.
//!
//! Weights from the input come first, and otherwise the heuristics of Ball and Larus ("Branch Prediction for Free").
//! Frequencies follow Wu and Larus ("Static Branch Frequency and Program Profile Analysis"): innermost loop first, find
//! what share of a header's runs comes round again, and scale the loop by that.

use regcert_ir::{Block, Function, Inst, IntPredicate, Intrinsic, Op};

use super::loops::Loops;

const COLD: f32 = 1.0 / 2048.0;
const LOOP_EXIT: f32 = 1.0 / 16.0;
const UNLIKELY: f32 = 0.8;
/// Bounds the trips of a loop that seems never to end.
const MOST_TRIPS: f32 = 512.0;
/// Loops with more levels inside them get no scale of their own, which keeps the work linear.
const MOST_LEVELS: u8 = 8;
const FREQUENCIES: (f32, f32) = (1e-6, 1e9);

#[derive(Default)]
pub(super) struct Frequencies {
    /// By block; the entry runs once.
    pub blocks: Vec<f32>,
    /// Beside `Function::targets`.
    probabilities: Vec<f32>,
    cold: Vec<bool>,
    trips: Vec<f32>,
    levels: Vec<u8>,
    /// Each loop's blocks, as (position of the header, position of the block).
    members: Vec<(u32, u32)>,
}

impl Frequencies {
    pub fn compute(&mut self, function: &Function, loops: &Loops) {
        let count = function.blocks.len();
        super::refill(&mut self.cold, count, false);
        super::refill(&mut self.probabilities, function.targets.len(), 0.0);
        super::refill(&mut self.trips, count, 1.0);
        super::refill(&mut self.blocks, count, 0.0);
        for &block in loops.order.iter().rev() {
            let successors = function.successors(block);
            self.cold[block.index()] = function.insts(block).any(|inst| is_cold(function, inst))
                || (!successors.is_empty() && successors.iter().all(|next| self.cold[next.index()]));
        }
        for &block in &loops.order {
            self.weigh(function, loops, block);
        }
        self.list_members(function, loops);
        let members = std::mem::take(&mut self.members);
        for members in members.chunk_by(|a, b| a.0 == b.0).rev() {
            let blocks = members.iter().map(|&(_, position)| loops.order[position as usize]);
            let header = loops.order[members[0].0 as usize];
            let again = self.spread(function, loops, header, blocks);
            self.trips[header.index()] = 1.0 / (1.0 - again).max(1.0 / MOST_TRIPS);
        }
        self.members = members;
        self.spread(function, loops, Block(0), loops.order.iter().copied());
    }

    /// The probability of each target of the terminator `inst`.
    pub fn probabilities(&self, function: &Function, inst: Inst) -> &[f32] {
        &self.probabilities[function[inst].list.range()]
    }

    fn weigh(&mut self, function: &Function, loops: &Loops, block: Block) {
        let inst = function.terminator(block);
        let shares = &mut self.probabilities[function[inst].list.range()];
        let mut guessed = true;
        for ((share, &target), &weight) in shares.iter_mut().zip(function.targets(inst)).zip(function.weights(inst)) {
            *share = match weight {
                0 if self.cold[target.index()] && !self.cold[block.index()] => COLD,
                0 if loops.is_exit(block, target) => LOOP_EXIT,
                0 => 1.0,
                _ => weight as f32,
            };
            guessed &= weight == 0;
        }
        if guessed
            && function[inst].op == Op::Branch
            && shares[0] == shares[1]
            && let Some(holds) = expectation(function, function.operands(inst)[0])
        {
            shares[usize::from(holds)] *= UNLIKELY;
        }
        let total: f32 = shares.iter().sum();
        shares.iter_mut().for_each(|share| *share /= total);
    }

    fn list_members(&mut self, function: &Function, loops: &Loops) {
        super::refill(&mut self.levels, function.blocks.len(), 0);
        self.members.clear();
        for &block in loops.order.iter().rev() {
            if let Some(outer) = loops[block].outer {
                let levels = self.levels[block.index()].saturating_add(1);
                self.levels[outer.index()] = self.levels[outer.index()].max(levels);
            }
        }
        for &block in &loops.order {
            let headers = std::iter::successors(loops[block].header, |&header| loops[header].outer);
            let scaled = headers.take_while(|header| self.levels[header.index()] < MOST_LEVELS);
            self.members.extend(scaled.map(|header| (loops[header].position, loops[block].position)));
        }
        self.members.sort_unstable();
    }

    /// Runs `start` once and passes that on through `blocks`. Returns how much comes back to it.
    fn spread(
        &mut self,
        function: &Function,
        loops: &Loops,
        start: Block,
        blocks: impl Iterator<Item = Block> + Clone,
    ) -> f32 {
        blocks.clone().for_each(|block| self.blocks[block.index()] = 0.0);
        self.blocks[start.index()] = 1.0;
        let mut again = 0.0;
        for block in blocks {
            let runs = (self.blocks[block.index()] * self.trips[block.index()]).clamp(FREQUENCIES.0, FREQUENCIES.1);
            self.blocks[block.index()] = runs;
            let inst = function.terminator(block);
            for (&target, share) in function.targets(inst).iter().zip(&self.probabilities[function[inst].list.range()])
            {
                if target == start {
                    again += runs * share;
                } else if !loops.is_back_edge(block, target) {
                    self.blocks[target.index()] += runs * share;
                }
            }
        }
        again
    }
}

fn is_cold(function: &Function, inst: Inst) -> bool {
    match function[inst].op {
        Op::Unreachable | Op::Intrinsic(Intrinsic::Trap) => true,
        Op::Call(site) => function[site].attributes.cold,
        _ => false,
    }
}

/// Whether `condition` is likely to hold: pointers are seldom equal, and integers seldom zero or negative.
fn expectation(function: &Function, condition: regcert_ir::Value) -> Option<bool> {
    let inst = function.defining(condition)?;
    let (Op::ICmp(predicate), &[left, right]) = (function[inst].op, function.operands(inst)) else { return None };
    let pointers = function.ty(left) == regcert_ir::Type::Ptr;
    let constant = function.signed(right);
    match predicate {
        IntPredicate::Eq | IntPredicate::Ne if pointers || matches!(constant, Some(0 | -1)) => {
            Some(predicate == IntPredicate::Ne)
        }
        IntPredicate::Slt if matches!(constant, Some(0 | 1)) => Some(false),
        IntPredicate::Sgt if matches!(constant, Some(0 | -1)) => Some(true),
        _ => None,
    }
}
