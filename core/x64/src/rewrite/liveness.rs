//! Liveness between the blocks of a listing, to a fixed point.
//!
//! One pass from the last block to the first settles code without loops. A block whose entry set grows later wakes its
//! predecessors, and a set can grow only as often as it has bits.

use std::ops::Range;

use regcert_model::x64::Listing;

use super::usage::{Parts, Usage};

#[derive(Default)]
pub struct Liveness {
    /// For each instruction.
    usages: Vec<Usage>,
    /// For each block.
    summaries: Vec<Usage>,
    live_out: Vec<Parts>,
    queued: Vec<bool>,
    /// The predecessors of block `b` are `predecessors[starts[b]..starts[b + 1]]`.
    predecessors: Vec<u32>,
    starts: Vec<u32>,
    queue: Vec<u32>,
}

impl Liveness {
    pub fn live_out(&self, block: usize) -> Parts {
        self.live_out[block]
    }

    pub fn usages(&self, instructions: Range<usize>) -> &[Usage] {
        &self.usages[instructions]
    }

    pub fn solve(&mut self, listing: &Listing) {
        let count = listing.blocks.len();
        self.usages.clear();
        self.usages.extend(listing.code.iter().map(|instr| Usage::of(instr, &listing.boundaries)));
        self.summaries.clear();
        self.summaries.extend(listing.blocks.iter().map(|block| {
            self.usages[block.code.range()].iter().rfold(Usage::default(), |later, usage| Usage {
                uses: usage.before(later.uses),
                kills: usage.kills | later.kills,
            })
        }));
        self.invert_edges(listing);
        self.live_out.clear();
        self.live_out.resize(count, Parts::NONE);
        self.queued.clear();
        self.queued.resize(count, true);
        self.queue.extend(0..count as u32);
        while let Some(block) = self.queue.pop() {
            let block = block as usize;
            self.queued[block] = false;
            let live_in = self.summaries[block].before(self.live_out[block]);
            for &from in &self.predecessors[self.starts[block] as usize..self.starts[block + 1] as usize] {
                let (live_out, queued) = (&mut self.live_out[from as usize], &mut self.queued[from as usize]);
                if !*queued && live_in.without(*live_out) != Parts::NONE {
                    *queued = true;
                    self.queue.push(from);
                }
                *live_out |= live_in;
            }
        }
    }

    /// A counting sort of the edges by target.
    fn invert_edges(&mut self, listing: &Listing) {
        let edges = || {
            let blocks = listing.blocks.iter().zip(0..);
            blocks.flat_map(|(block, from)| {
                listing.successors[block.successors.range()].iter().map(move |&to| (from, to))
            })
        };
        self.starts.clear();
        self.starts.resize(listing.blocks.len() + 1, 0);
        edges().for_each(|(_, to)| self.starts[to as usize] += 1);
        let mut total = 0;
        for start in &mut self.starts {
            total += *start;
            *start = total;
        }
        self.predecessors.resize(total as usize, 0);
        edges().for_each(|(from, to)| {
            self.starts[to as usize] -= 1;
            self.predecessors[self.starts[to as usize] as usize] = from;
        });
    }
}
