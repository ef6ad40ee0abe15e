//! The flow graph, seen from behind: the edges into each block, and a postorder. Every block is reachable.

use std::ops::Range;

use regcert_model::{Block, Edge, Problem, Site};

use super::rejection::require;
use super::{Checked, refill};

pub const ENTRY: Block = Block(0);
const UNSEEN: u32 = u32::MAX;

/// An edge, with the block that it leaves.
#[derive(Clone, Copy)]
pub struct Arrival {
    pub from: Block,
    pub edge: Edge,
}

#[derive(Default)]
pub struct Graph {
    /// Successors come before their predecessors, except along back edges.
    pub postorder: Vec<Block>,
    /// By block: its position in `postorder`.
    rank: Vec<u32>,
    /// By block, and one more: where its run of `arrivals` starts.
    first_arrival: Vec<u32>,
    arrivals: Vec<Arrival>,
    stack: Vec<(Block, Range<usize>)>,
}

impl Graph {
    pub fn build(&mut self, problem: &Problem) -> Checked {
        self.order_blocks(problem);
        if let Some(lost) = self.rank.iter().position(|&rank| rank == UNSEEN).map(Block::new) {
            let name = problem.block_name(lost);
            require!(
                false,
                problem,
                Malformed,
                Site::Block(lost),
                "block `{name}` cannot be reached; is a `->` missing?"
            );
        }
        self.invert_edges(problem);
        Ok(())
    }

    pub fn rank(&self, block: Block) -> u32 {
        self.rank[block.index()]
    }

    pub fn arrivals(&self, block: Block) -> &[Arrival] {
        &self.arrivals[self.first_arrival[block.index()] as usize..self.first_arrival[block.index() + 1] as usize]
    }

    fn order_blocks(&mut self, problem: &Problem) {
        let edges = |block: Block| problem.blocks[block.index()].edges.range();
        self.postorder.clear();
        refill(&mut self.rank, problem.blocks.len(), UNSEEN);
        self.rank[ENTRY.index()] = 0;
        self.stack.push((ENTRY, edges(ENTRY)));
        while let Some((block, unexplored)) = self.stack.last_mut() {
            let mut targets = unexplored.map(|edge| problem.edges[edge].target);
            if let Some(target) = targets.find(|target| self.rank[target.index()] == UNSEEN) {
                self.rank[target.index()] = 0;
                self.stack.push((target, edges(target)));
            } else {
                self.rank[block.index()] = self.postorder.len() as u32;
                self.postorder.push(*block);
                self.stack.pop();
            }
        }
    }

    /// A counting sort of the edges by target. Each run is filled from its end, which leaves the cursor at its start.
    fn invert_edges(&mut self, problem: &Problem) {
        refill(&mut self.first_arrival, problem.blocks.len() + 1, 0);
        for edge in &problem.edges {
            self.first_arrival[edge.target.index()] += 1;
        }
        let mut total = 0;
        for cursor in &mut self.first_arrival {
            total += *cursor;
            *cursor = total;
        }
        refill(&mut self.arrivals, problem.edges.len(), Arrival { from: ENTRY, edge: Edge(0) });
        for (from, block) in problem.blocks.iter().enumerate().rev() {
            for edge in block.edges.range().rev() {
                let cursor = &mut self.first_arrival[problem.edges[edge].target.index()];
                *cursor -= 1;
                self.arrivals[*cursor as usize] = Arrival { from: Block::new(from), edge: Edge::new(edge) };
            }
        }
    }
}
