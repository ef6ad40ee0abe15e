//! What is live at the end of each block: the least solution of the usual backward equations.
//!
//! A block is looked at again only when its set has grown, which can happen once for each bit of [`Live`]. So the time
//! is linear in the size of the graph, whatever its shape.

use regcert_model::x64::Listing;

use super::effects::{Effects, Live};

/// The end of a list of edges.
const NO_EDGE: usize = usize::MAX;

#[derive(Default)]
pub struct Liveness {
    blocks: Vec<Block>,
    /// For each edge, its source and the next edge with the same target.
    edges: Vec<(usize, usize)>,
    pending: Vec<usize>,
}

struct Block {
    effects: Effects,
    live_at_end: Live,
    first_edge_in: usize,
    is_pending: bool,
}

impl Liveness {
    pub fn at_end(&self, block: usize) -> Live {
        self.blocks[block].live_at_end
    }

    pub fn compute(&mut self, listing: &Listing) {
        self.summarize(listing);
        self.pending.extend(0..self.blocks.len());
        while let Some(index) = self.pending.pop() {
            let block = &mut self.blocks[index];
            block.is_pending = false;
            let live_at_start = block.effects.live_before(block.live_at_end);
            let mut edge = block.first_edge_in;
            while let Some(&(source, next)) = self.edges.get(edge) {
                let predecessor = &mut self.blocks[source];
                if live_at_start & !predecessor.live_at_end != 0 {
                    predecessor.live_at_end |= live_at_start;
                    if !std::mem::replace(&mut predecessor.is_pending, true) {
                        self.pending.push(source);
                    }
                }
                edge = next;
            }
        }
    }

    fn summarize(&mut self, listing: &Listing) {
        self.blocks.clear();
        self.blocks.extend(listing.blocks.iter().map(|block| {
            let mut effects = Effects::default();
            for instr in &listing.code[block.code.range()] {
                let own = Effects::of(instr, &listing.boundaries);
                effects.reads |= own.reads & !effects.overwrites;
                effects.overwrites |= own.overwrites;
            }
            Block { effects, live_at_end: 0, first_edge_in: NO_EDGE, is_pending: true }
        }));
        self.edges.clear();
        for (source, block) in listing.blocks.iter().enumerate() {
            for &target in &listing.successors[block.successors.range()] {
                let next = std::mem::replace(&mut self.blocks[target as usize].first_edge_in, self.edges.len());
                self.edges.push((source, next));
            }
        }
    }
}
