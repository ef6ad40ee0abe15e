//! Allocation on SSA form, after Hack and Braun: spill first, then colour.
//!
//! The interference graph of an SSA program is chordal, so it needs only as many colours as values are ever live at once,
//! and colouring in dominance order finds them without building the graph. `spill` therefore only has to bring that
//! pressure down to K. A block argument is a use on its own edge alone, and what disagrees along an edge is left to a
//! parallel copy.
//!
//! Each stay of a value in a register is an SSA value of its own, as if the form had been rebuilt after spilling; that
//! also covers input that is not SSA. Before an instruction that claims a register, a stay is cut and coloured anew.

mod spill;

use alloc::{collections::BinaryHeap, vec, vec::Vec};
use core::cmp::Reverse;

use regcert_model::{Block, Class, Reg, Value};

use super::demands::Demands;
use super::{Piece, cut};
use crate::liveness::Segment;
use crate::registers::{bit, members, prefer};

/// A value is in some register for these positions of one block.
type Stay = (Value, Segment);

pub(super) fn allocate(demands: &Demands) -> Vec<Piece> {
    let (values, blocks) = (demands.problem.values.len(), demands.problem.blocks.len());
    let lasting = (0..values).map(Value::new).map(|value| demands.unclaimed(value, demands.segments(value))).collect();
    let mut colouring =
        Colouring { demands, lasting, latest: vec![None; values], at_exit: vec![None; blocks], pieces: Vec::new() };
    let stays = spill::lower_pressure(demands);
    // Reverse postorder reaches a block after all that dominate it.
    for &block in &demands.analysis.flow.order {
        colouring.block(block, &stays[block.index()]);
    }
    colouring.pieces
}

struct Colouring<'a> {
    demands: &'a Demands<'a>,
    /// By value: the registers that it could keep for all its life.
    lasting: Vec<u64>,
    /// By value: its last colour.
    latest: Vec<Option<Reg>>,
    /// By block, once it is coloured.
    at_exit: Vec<Option<Vec<(Value, Reg)>>>,
    pieces: Vec<Piece>,
}

impl Colouring<'_> {
    fn block(&mut self, block: Block, stays: &[Stay]) {
        let insts = self.demands.problem.blocks[block.index()].insts;
        let inherited = self.inherited(block);
        let wish = |value| inherited.iter().find(|&&(other, _)| other == value).map(|&(_, reg)| reg);
        let is_param = |value| self.demands.problem.params_of(block).contains(&value);
        // At the top of the block, values that are passing through keep their colours before others choose.
        let mut queue: BinaryHeap<_> = (stays.iter())
            .map(|&(value, Segment { start, end })| {
                let wish = wish(value).filter(|_| start == 2 * insts.start);
                Reverse((start, wish.is_none() || is_param(value), value, end, wish))
            })
            .collect();
        let mut taken_until = [0; Class::ALL.len() * Reg::PER_CLASS];
        let mut at_exit = Vec::new();
        while let Some(Reverse((start, _, value, end, wish))) = queue.pop() {
            let class = self.demands.class(value);
            let free = members(class, self.demands.allocatable(class)).filter(|reg| taken_until[reg.index()] <= start);
            let mut resume = start + 1;
            if let Some((reg, until)) = self.choose(value, Segment { start, end }, free, wish) {
                self.pieces.push((value, Segment { start, end: until }, reg));
                at_exit.extend((until == 2 * insts.end).then_some((value, reg)));
                (taken_until[reg.index()], self.latest[value.index()], resume) = (until, Some(reg), until);
            }
            queue.extend((resume < end).then_some(Reverse((resume, false, value, end, None))));
        }
        self.at_exit[block.index()] = Some(at_exit);
    }

    /// The colours that the hottest edge so far brings into `block`.
    fn inherited(&self, block: Block) -> Vec<(Value, Reg)> {
        let (problem, flow) = (self.demands.problem, &self.demands.analysis.flow);
        let known = flow
            .incoming(block)
            .iter()
            .filter_map(|edge| Some((edge.index(), self.at_exit[flow.source[edge.index()].index()].as_ref()?)));
        let Some((edge, colours)) = known.max_by_key(|&(edge, _)| flow.edge_freq[edge].to_bits()) else {
            return Vec::new();
        };
        let passed = problem.params_of(block).iter().zip(problem.args_of(&problem.edges[edge]));
        let passed = passed.filter_map(|(&param, &arg)| Some((param, colours.iter().find(|it| it.0 == arg)?.1)));
        passed.chain(colours.iter().copied()).collect()
    }

    /// A colour for `stay`, and how long it can be kept.
    fn choose(
        &self,
        value: Value,
        stay: Segment,
        free: impl Iterator<Item = Reg>,
        wish: Option<Reg>,
    ) -> Option<(Reg, u32)> {
        let segments = self.demands.segments(value);
        let live_since = segments[segments.partition_point(|it| it.end <= stay.start).min(segments.len() - 1)].start;
        let claim = |reg| self.demands.first_claim(reg, value, Segment { start: live_since, ..stay }, stay.start);
        let until = |reg| claim(reg).map_or(stay.end, |claim| cut(stay.start, claim));
        let options: Vec<_> = free.map(|reg| (reg, until(reg))).filter(|&(_, until)| until > stay.start).collect();
        if let Some(&kept) = options.iter().find(|&&(reg, _)| Some(reg) == wish) {
            return Some(kept);
        }
        let longest = options.iter().map(|&(_, until)| until).max()?;
        let best = options.iter().filter(|&&(_, until)| until == longest).map(|&(reg, _)| bit(reg)).sum();
        let best = prefer(best, self.lasting[value.index()]);
        let related = self.demands.hints(value, |partner| self.latest[partner.index()]);
        let hint = self.latest[value.index()].into_iter().chain(related).find(|&reg| best & bit(reg) != 0);
        Some((hint.or(self.demands.first(self.demands.class(value), best))?, longest))
    }
}
