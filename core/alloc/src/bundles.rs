//! Bundles: values that are joined by copies, ties and block arguments, and are never live at once.
//!
//! A bundle aims at one register and shares one slot. It is named by its leader, which is one of its values.

use alloc::vec::Vec;

use regcert_model::{Constraint, InstKind, Problem, Span, Value};

use crate::analysis::Analysis;
use crate::liveness::Segment;

/// Bundles of up to this many segments may always grow. Larger ones draw on the budget.
const CHEAP_SEGMENTS: usize = 256;

/// A move that disappears if both values get the same place.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Affinity {
    pub values: [Value; 2],
    pub freq: f32,
}

#[derive(Default)]
pub(crate) struct Bundles {
    /// By value. It leads straight to the leader except while bundles are merged.
    pub leader: Vec<Value>,
    /// The affinities between values that ended in different bundles, hottest first.
    pub unmerged: Vec<Affinity>,
    /// By leader: its run of `merged`, which is empty while it is alone.
    spans: Vec<Span>,
    merged: Vec<Segment>,
    scratch: Vec<Segment>,
}

impl Bundles {
    /// Makes each value a bundle of its own.
    pub fn separate(&mut self, problem: &Problem) {
        self.leader.clear();
        self.leader.extend((0..problem.values.len()).map(Value::new));
        crate::refill(&mut self.spans, problem.values.len(), Span::default());
        self.merged.clear();
        self.unmerged.clear();
    }

    /// Merges along the affinities, hottest first. `budget` bounds the segments of large bundles that are visited.
    pub fn coalesce(&mut self, problem: &Problem, analysis: &Analysis, mut budget: usize) {
        let mut affinities = core::mem::take(&mut self.unmerged);
        find_affinities(problem, analysis, &mut affinities);
        affinities.sort_by_key(|affinity| !affinity.freq.to_bits());
        affinities.retain(|affinity| !self.merge(analysis, affinity.values, &mut budget));
        self.unmerged = affinities;
        for value in (0..self.leader.len()).map(Value::new) {
            self.leader[value.index()] = find(&mut self.leader, value);
        }
    }

    /// The segments of the bundle that `leader` leads, in order.
    #[inline(always)]
    pub fn segments<'a>(&'a self, analysis: &'a Analysis, leader: Value) -> &'a [Segment] {
        let span = self.spans[leader.index()];
        if span.is_empty() { analysis.liveness.segments(leader) } else { &self.merged[span.range()] }
    }

    fn merge(&mut self, analysis: &Analysis, values: [Value; 2], budget: &mut usize) -> bool {
        let (first, second) = (find(&mut self.leader, values[0]), find(&mut self.leader, values[1]));
        if first == second {
            return true;
        }
        let mut union = core::mem::take(&mut self.scratch);
        let (left, right) = (self.segments(analysis, first), self.segments(analysis, second));
        let size = left.len() + right.len();
        let affordable = size <= CHEAP_SEGMENTS || budget.checked_sub(size).map(|rest| *budget = rest).is_some();
        let merges = affordable && disjoint_union(left, right, &mut union);
        if merges {
            let (leader, follower) = (first.min(second), first.max(second));
            // A bundle that grows step by step is the last in the arena, and need not leave its old self behind.
            let newest = [first, second].map(|value| self.spans[value.index()]).into_iter().max_by_key(|span| span.end);
            if let Some(span) = newest.filter(|span| span.range().end == self.merged.len()) {
                self.merged.truncate(span.range().start);
            }
            self.spans[leader.index()] = Span::new(self.merged.len(), self.merged.len() + union.len());
            self.merged.extend_from_slice(&union);
            self.leader[follower.index()] = leader;
        }
        self.scratch = union;
        merges
    }
}

/// The root of `value` in a union-find forest.
#[inline]
pub(crate) fn find(parents: &mut [Value], mut value: Value) -> Value {
    while parents[value.index()] != value {
        let grandparent = parents[parents[value.index()].index()];
        parents[value.index()] = grandparent;
        value = grandparent;
    }
    value
}

/// Lists the copies, ties and block arguments between values of one class.
pub(crate) fn find_affinities(problem: &Problem, analysis: &Analysis, affinities: &mut Vec<Affinity>) {
    affinities.clear();
    let mut add = |first: Value, second: Value, freq| {
        if first != second && analysis.facts[first.index()].class == analysis.facts[second.index()].class {
            affinities.push(Affinity { values: [first, second], freq });
        }
    };
    let mut tied = analysis.notable.tied.iter().peekable();
    for (block, &freq) in problem.blocks.iter().zip(&analysis.flow.freq) {
        while let Some(noted) = tied.next_if(|noted| noted.inst.0 < block.insts.end) {
            let inst = &problem.insts[noted.inst.index()];
            let operands = &problem.operands[inst.operands.range()];
            if inst.kind == InstKind::Copy {
                add(operands[0].value, operands[1].value, freq);
            }
            for operand in operands {
                if let Constraint::Reuse(input) = operand.constraint {
                    add(operand.value, operands[usize::from(input)].value, freq);
                }
            }
        }
        for index in block.edges.range().filter(|&index| !problem.edges[index].args.is_empty()) {
            let (edge, freq) = (&problem.edges[index], analysis.flow.edge_freq[index]);
            let pairs = problem.params_of(edge.target).iter().zip(problem.args_of(edge));
            pairs.for_each(|(&param, &arg)| add(param, arg, freq));
        }
    }
}

/// Puts the union of two ordered lists in `union`, with neighbours fused. Fails if they overlap.
fn disjoint_union<'a>(mut left: &'a [Segment], mut right: &'a [Segment], union: &mut Vec<Segment>) -> bool {
    union.clear();
    let mut append = |run: &[Segment]| match (union.last_mut(), run) {
        (Some(last), [first, rest @ ..]) if last.end == first.start => {
            last.end = first.end;
            union.extend_from_slice(rest);
        }
        _ => union.extend_from_slice(run),
    };
    while let (Some(first), Some(other)) = (left.first(), right.first()) {
        if first.start < other.end && other.start < first.end {
            return false;
        }
        let run = left.iter().take_while(|segment| segment.end <= other.start).count();
        append(&left[..run]);
        (left, right) = (right, &left[run..]);
    }
    append(left);
    append(right);
    true
}
