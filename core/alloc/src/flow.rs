//! The control-flow graph: predecessors, an order to walk it in, loop depths and frequencies.
//!
//! A loop is the target of an edge that goes back in the depth-first search, with all of its descendants that reach
//! such an edge. That is the natural loop where there is one, and also gives irreducible loops a depth.

use alloc::vec::Vec;

use regcert_model::{Block, Edge, Problem};

use crate::code::{ENTRY, all_blocks};
use crate::collections::{Lists, refill};
use crate::error::Error;
use crate::tuning::{FREQ_BY_DEPTH, LEAST_SHARE, TRIPS};

/// Beyond these, sums of frequencies could overflow or ratios lose their meaning.
const FREQ_RANGE: (f32, f32) = (1e-12, 1e18);

const UNSEEN: u32 = u32::MAX;

/// A block's place in the depth-first search and among the loops.
#[derive(Clone, Copy)]
struct Node {
    preorder: u32,
    /// One past the last descendant's number.
    subtree_end: u32,
    /// The header of the innermost loop that holds the block and is not its own.
    parent: Option<Block>,
    /// Leads to the header of the outermost loop found so far.
    leader: Block,
    is_header: bool,
}

#[derive(Default)]
pub(crate) struct Flow {
    /// The blocks in reverse postorder.
    pub order: Vec<Block>,
    /// By block: how many loops hold it.
    pub depth: Vec<u32>,
    /// By block: how often it runs.
    pub freq: Vec<f32>,
    /// By edge: how often it is taken.
    pub edge_freq: Vec<f32>,
    pub has_loops: bool,
    incoming: Lists<Edge>,
    /// By edge.
    sources: Vec<Block>,
    nodes: Vec<Node>,
    preorder: Vec<Block>,
    /// The blocks on the search's path, each with the end of its edges that are still to be followed.
    stack: Vec<(Block, u32)>,
    /// Blocks that belong to the loop being collected.
    work: Vec<Block>,
}

impl Flow {
    pub fn compute(&mut self, problem: &Problem) -> Result<(), Error> {
        self.find_predecessors(problem);
        self.search(problem)?;
        self.find_loops();
        self.estimate_frequencies(problem);
        Ok(())
    }

    /// Replaces the frequencies by what comes of even odds at each branch, and long odds against leaving a loop.
    pub fn weigh_branches(&mut self, problem: &Problem) {
        self.edge_freq.fill(0.0);
        for &block in &self.order {
            let entering: f32 = self.incoming.get(block.index()).iter().map(|edge| self.edge_freq[edge.index()]).sum();
            let trips = if self.nodes[block.index()].is_header { TRIPS } else { 1.0 };
            let (depth, edges) = (self.depth[block.index()], problem.blocks[block.index()].edges.range());
            let most = freq_at(depth);
            let freq = (trips * if block == ENTRY { 1.0 } else { entering }).clamp(LEAST_SHARE * most, most);
            let odds = |edge: usize| if self.depth[problem.edges[edge].target.index()] < depth { 1.0 } else { TRIPS };
            let each = freq / edges.clone().map(odds).sum::<f32>();
            edges.for_each(|edge| self.edge_freq[edge] = each * odds(edge));
            self.freq[block.index()] = freq;
        }
    }

    /// The edges into `block`.
    #[inline]
    pub fn incoming(&self, block: Block) -> &[Edge] {
        self.incoming.get(block.index())
    }

    /// The block that `edge` leaves.
    #[inline]
    pub fn source(&self, edge: Edge) -> Block {
        self.sources[edge.index()]
    }

    fn find_predecessors(&mut self, problem: &Problem) {
        self.sources.clear();
        for (block, data) in problem.blocks.iter().enumerate() {
            self.sources.extend(data.edges.range().map(|_| Block::new(block)));
        }
        let edges = problem.edges.iter().enumerate().map(|(edge, data)| (data.target.index(), Edge::new(edge)));
        self.incoming.fill(problem.blocks.len(), edges);
    }

    fn search(&mut self, problem: &Problem) -> Result<(), Error> {
        let unseen = |leader| Node { preorder: UNSEEN, subtree_end: 0, parent: None, leader, is_header: false };
        self.nodes.clear();
        self.nodes.extend(all_blocks(problem).map(unseen));
        self.order.clear();
        self.preorder.clear();
        self.discover(problem, ENTRY);
        // Edges are followed last to first, so that a block's first successor comes next in the order.
        while let Some((block, edge)) = self.stack.last_mut() {
            if *edge == problem.blocks[block.index()].edges.start {
                self.nodes[block.index()].subtree_end = self.preorder.len() as u32;
                self.order.push(*block);
                self.stack.pop();
                continue;
            }
            *edge -= 1;
            let target = problem.edges[*edge as usize].target;
            if self.nodes[target.index()].preorder == UNSEEN {
                self.discover(problem, target);
            }
        }
        self.order.reverse();
        match self.nodes.iter().position(|node| node.preorder == UNSEEN) {
            Some(block) => Err(Error::Unreachable(Block::new(block))),
            None => Ok(()),
        }
    }

    fn discover(&mut self, problem: &Problem, block: Block) {
        self.nodes[block.index()].preorder = self.preorder.len() as u32;
        self.preorder.push(block);
        self.stack.push((block, problem.blocks[block.index()].edges.end));
    }

    /// Collapses loops into their headers, innermost first.
    fn find_loops(&mut self) {
        self.has_loops = false;
        for index in (0..self.preorder.len()).rev() {
            // An edge from a descendant is a back edge, and makes this a header.
            let header = self.preorder[index];
            self.push_predecessors(header, header);
            self.nodes[header.index()].is_header = !self.work.is_empty();
            self.has_loops |= !self.work.is_empty();
            while let Some(block) = self.work.pop() {
                // An inner loop has been collapsed already, so its header joins for all of it.
                let member = self.leader(block);
                if member != header {
                    let node = &mut self.nodes[member.index()];
                    (node.parent, node.leader) = (Some(header), header);
                    self.push_predecessors(member, header);
                }
            }
        }
        // In preorder, a loop's header comes before all that it holds.
        refill(&mut self.depth, self.nodes.len(), 0);
        for block in &self.preorder {
            let node = self.nodes[block.index()];
            let outer = node.parent.map_or(0, |parent| self.depth[parent.index()]);
            self.depth[block.index()] = outer + u32::from(node.is_header);
        }
    }

    /// Queues the predecessors of `block` that descend from `header`.
    #[inline]
    fn push_predecessors(&mut self, block: Block, header: Block) {
        let subtree = self.nodes[header.index()].preorder..self.nodes[header.index()].subtree_end;
        for edge in self.incoming.get(block.index()) {
            let source = self.sources[edge.index()];
            if subtree.contains(&self.nodes[source.index()].preorder) {
                self.work.push(source);
            }
        }
    }

    /// The header of the outermost loop so far that holds `block`, or else `block`. A union-find, with path halving.
    fn leader(&mut self, mut block: Block) -> Block {
        while self.nodes[block.index()].leader != block {
            let grandparent = self.nodes[self.nodes[block.index()].leader.index()].leader;
            self.nodes[block.index()].leader = grandparent;
            block = grandparent;
        }
        block
    }

    fn estimate_frequencies(&mut self, problem: &Problem) {
        self.freq.clear();
        self.freq.extend(problem.blocks.iter().zip(&self.depth).map(|(block, &depth)| match block.freq {
            Some(freq) => freq.clamp(FREQ_RANGE.0, FREQ_RANGE.1),
            None => freq_at(depth),
        }));
        // An edge cannot run more often than either of its ends, and the problem tells no more than that.
        self.edge_freq.clear();
        let ends = self.sources.iter().zip(&problem.edges);
        self.edge_freq.extend(ends.map(|(source, edge)| self.freq[source.index()].min(self.freq[edge.target.index()])));
    }
}

/// How often a block in this many loops is taken to run, if nothing else is known.
fn freq_at(depth: u32) -> f32 {
    FREQ_BY_DEPTH[(depth as usize).min(FREQ_BY_DEPTH.len() - 1)]
}
