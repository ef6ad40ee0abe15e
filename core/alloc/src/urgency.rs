//! Urgency: how many reloads it is expected to save, to have a value in a register at the top of a block.
//!
//! A read right away counts 1. Each instruction on the way discounts it, since the register may be lost meanwhile,
//! and each edge weighs it by how often it is taken. A call is nearly certain loss for a caller-saved register and only a
//! risk for a callee-saved one, so there is a figure for each kind. Within a block this ranks values as Belady's rule
//! does; where paths meet it says whether a reload on the paths that lack the value will pay.

use alloc::vec::Vec;

use regcert_model::{Block, Problem};

use crate::analysis::{Analysis, operands_of_block};
use crate::liveness::NextRead;
use crate::refill;

const PER_INST: f32 = 0.993;
const PER_CALL: f32 = 0.8;
/// The chance that a value in a caller-saved register finds a callee-saved one when a call comes.
const HOPE: f32 = 0.1;

/// Keeps products clear of denormal numbers, which are slow.
const LEAST: f32 = 1e-12;

const fn powers<const N: usize>(base: f32) -> [f32; N] {
    let mut table = [1.0; N];
    let mut index = 1;
    while index < N {
        table[index] = table[index - 1] * base;
        index += 1;
    }
    table
}

/// A power from the table. Past its end the result keeps falling, more slowly.
#[inline]
fn power<const N: usize>(table: &[f32; N], exponent: u32) -> f32 {
    table.get(exponent as usize).copied().unwrap_or_else(|| table[N - 1] * (N - 1) as f32 / exponent as f32)
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Urgency {
    pub caller_saved: f32,
    pub callee_saved: f32,
}

impl Urgency {
    /// The urgency before instruction `from`, of a value that is read by instruction `to`.
    #[inline]
    pub fn between(analysis: &Analysis, from: u32, to: u32) -> Self {
        static BY_INSTS: [f32; 256] = powers(PER_INST);
        static BY_CALLS: [f32; 16] = powers(PER_CALL);
        let calls = analysis.calls_before[to as usize] - analysis.calls_before[from as usize];
        let distance = power(&BY_INSTS, to - from);
        Self { caller_saved: if calls == 0 { distance } else { 0.0 }, callee_saved: distance * power(&BY_CALLS, calls) }
    }

    #[inline]
    fn map2(self, other: Self, combine: impl Fn(f32, f32) -> f32) -> Self {
        Self {
            caller_saved: combine(self.caller_saved, other.caller_saved),
            callee_saved: combine(self.callee_saved, other.callee_saved),
        }
    }

    /// The figure for one kind of register.
    #[inline]
    pub fn of_kind(self, callee_saved: bool) -> f32 {
        if callee_saved {
            self.callee_saved
        } else {
            self.caller_saved + HOPE * (self.callee_saved - self.caller_saved)
        }
    }

    /// The urgency at the far end of a stretch of code, seen from its start.
    #[inline]
    pub fn through(self, stretch: Self) -> Self {
        self.map2(stretch, |urgency, discount| urgency * discount + LEAST)
    }
}

#[derive(Default)]
pub(crate) struct Urgencies {
    /// Beside the live-in values of all blocks.
    pub live_ins: Vec<Urgency>,
    /// By parameter.
    pub params: Vec<Urgency>,
    /// By value: its urgency at the end of the block last gathered. Zero if it is not live there.
    pub at_exit: Vec<Urgency>,
    gathered: Option<Block>,
}

impl Urgencies {
    pub fn compute(&mut self, problem: &Problem, analysis: &Analysis) {
        refill(&mut self.live_ins, analysis.liveness.live_ins.len(), Urgency::default());
        refill(&mut self.params, problem.params.len(), Urgency::default());
        refill(&mut self.at_exit, problem.values.len(), Urgency::default());
        self.gathered = None;
        let flow = &analysis.flow;
        flow.order.iter().rev().for_each(|&block| self.update(problem, analysis, block));
        // Once more, to carry what loop headers need around their back edges.
        let in_loops = flow.order.iter().rev().filter(|block| flow.depth[block.index()] > 0);
        in_loops.for_each(|&block| self.update(problem, analysis, block));
        self.forget(problem, analysis);
    }

    /// Fills [`Self::at_exit`] for `block`.
    pub fn gather(&mut self, problem: &Problem, analysis: &Analysis, block: Block) {
        if self.gathered != Some(block) {
            self.forget(problem, analysis);
            self.add_successors(problem, analysis, block);
            self.gathered = Some(block);
        }
    }

    fn forget(&mut self, problem: &Problem, analysis: &Analysis) {
        for edge in self.gathered.take().map_or(&[][..], |block| problem.edges_of(block)) {
            let live_in = analysis.liveness.live_in(edge.target).iter().map(|live| &live.value);
            live_in.chain(problem.args_of(edge)).for_each(|value| self.at_exit[value.index()] = Urgency::default());
        }
    }

    #[inline]
    fn add_successors(&mut self, problem: &Problem, analysis: &Analysis, block: Block) {
        let edges = problem.blocks[block.index()].edges.range();
        let total: f32 = analysis.flow.edge_freq[edges.clone()].iter().sum();
        for index in edges {
            let edge = &problem.edges[index];
            let share = analysis.flow.edge_freq[index] / total;
            let add = |sum: &mut Urgency, more| *sum = sum.map2(more, |sum, more| sum + share * more);
            let range = analysis.liveness.live_in_range(edge.target);
            for (live, &urgency) in analysis.liveness.live_ins[range.clone()].iter().zip(&self.live_ins[range]) {
                add(&mut self.at_exit[live.value.index()], urgency);
            }
            let params = problem.blocks[edge.target.index()].params.range();
            for (arg, &urgency) in problem.args_of(edge).iter().zip(&self.params[params]) {
                add(&mut self.at_exit[arg.index()], urgency);
            }
        }
    }

    fn update(&mut self, problem: &Problem, analysis: &Analysis, block: Block) {
        self.add_successors(problem, analysis, block);
        let data = &problem.blocks[block.index()];
        let whole = Urgency::between(analysis, data.insts.start, data.insts.end);
        let at_entry = |next, at_exit: &mut Urgency| match (next, core::mem::take(at_exit)) {
            (NextRead::BEYOND, at_exit) => at_exit.through(whole),
            (NextRead::NEVER, _) => Urgency::default(),
            (NextRead(inst), _) => Urgency::between(analysis, data.insts.start, inst),
        };
        let range = analysis.liveness.live_in_range(block);
        for (live, urgency) in analysis.liveness.live_ins[range.clone()].iter().zip(&mut self.live_ins[range]) {
            *urgency = at_entry(live.next, &mut self.at_exit[live.value.index()]);
        }
        for index in data.params.range() {
            self.params[index] =
                at_entry(analysis.liveness.param_next[index], &mut self.at_exit[problem.params[index].index()]);
        }
        // Whatever else is live at the end was defined here, or is a resident.
        let operands = operands_of_block(problem, data);
        problem.operands[operands].iter().for_each(|operand| self.at_exit[operand.value.index()] = Urgency::default());
        if analysis.liveness.has_residents() {
            self.gathered = Some(block);
            self.forget(problem, analysis);
        }
    }
}
