//! The order of a function's blocks, and its loops.
//!
//! A loop is the blocks that reach a back edge without passing its header. Headers are taken innermost first, and a
//! finished loop is collapsed into its header, so the search is close to linear however deep the nest.

use regcert_ir::{Block, Function};

/// Marks a block that the search did not reach.
const UNREACHED: u32 = u32::MAX;

#[derive(Clone, Copy)]
pub(super) struct Nesting {
    /// Its place in `order`.
    pub position: u32,
    /// When the search entered it, and one past when it entered its last descendant.
    subtree: (u32, u32),
    /// The header of the innermost loop that holds it, which is itself for a header.
    pub header: Option<Block>,
    /// For a header, that of the loop around its own.
    pub outer: Option<Block>,
    /// For a header, the only block outside its loop that leads to it, if that one dominates the loop.
    pub preheader: Option<Block>,
    /// How many loops hold it.
    pub depth: u32,
}

#[derive(Default)]
pub(super) struct Loops {
    /// The reachable blocks in reverse postorder.
    pub order: Vec<Block>,
    blocks: Vec<Nesting>,
    predecessors: Vec<Block>,
    first_predecessor: Vec<u32>,
    collapsed: Vec<Block>,
    stack: Vec<(Block, u32)>,
    pending: Vec<Block>,
}

impl std::ops::Index<Block> for Loops {
    type Output = Nesting;

    fn index(&self, block: Block) -> &Nesting {
        &self.blocks[block.index()]
    }
}

impl Loops {
    pub fn compute(&mut self, function: &Function) {
        self.search(function);
        self.list_predecessors(function);
        self.collapsed.clear();
        self.collapsed.extend(function.all_blocks());
        let mut reducible = true;
        for position in (0..self.order.len()).rev() {
            reducible &= self.collect_loop(self.order[position]);
        }
        for position in 0..self.order.len() {
            let block = self.order[position];
            let Nesting { header, outer, .. } = self[block];
            let is_header = header == Some(block);
            let around = if is_header { outer } else { header };
            self.blocks[block.index()].depth = around.map_or(0, |header| self[header].depth) + u32::from(is_header);
            if is_header && reducible {
                let mut entries = self.predecessors(block).iter().filter(|&&from| !self.is_back_edge(from, block));
                let first = entries.next().copied();
                self.blocks[block.index()].preheader = first.filter(|first| entries.all(|other| other == first));
            }
        }
    }

    pub fn predecessors(&self, block: Block) -> &[Block] {
        let [start, end] = [0, 1].map(|next| self.first_predecessor[block.index() + next] as usize);
        &self.predecessors[start..end]
    }

    pub fn is_reached(&self, block: Block) -> bool {
        self[block].position != UNREACHED
    }

    pub fn is_back_edge(&self, from: Block, to: Block) -> bool {
        self[to].position <= self[from].position
    }

    /// Whether the edge leaves the innermost loop of `from`.
    pub fn is_exit(&self, from: Block, to: Block) -> bool {
        let enters_loop = self[to].header == Some(to) && !self.is_back_edge(from, to);
        let stays_in = if enters_loop { self[to].outer } else { self[to].header };
        self[from].header.is_some() && stays_in != self[from].header
    }

    fn search(&mut self, function: &Function) {
        let fresh = Nesting {
            position: UNREACHED,
            subtree: (UNREACHED, UNREACHED),
            header: None,
            outer: None,
            preheader: None,
            depth: 0,
        };
        self.blocks.clear();
        self.blocks.resize(function.blocks.len(), fresh);
        self.order.clear();
        self.blocks[0].subtree.0 = 0;
        self.stack.push((Block(0), 0));
        let mut entered = 1;
        while let Some((block, visited)) = self.stack.last_mut() {
            // The last successor first, so that the order follows the source where it can.
            let Some(&next) = function.successors(*block).iter().nth_back(*visited as usize) else {
                self.blocks[block.index()].subtree.1 = entered;
                self.order.push(*block);
                self.stack.pop();
                continue;
            };
            *visited += 1;
            if self.blocks[next.index()].subtree.0 == UNREACHED {
                self.blocks[next.index()].subtree.0 = entered;
                entered += 1;
                self.stack.push((next, 0));
            }
        }
        self.order.reverse();
        for (position, block) in self.order.iter().enumerate() {
            self.blocks[block.index()].position = position as u32;
        }
    }

    fn list_predecessors(&mut self, function: &Function) {
        let edges = || self.order.iter().flat_map(|&from| function.successors(from).iter().map(move |&to| (from, to)));
        let ends = &mut self.first_predecessor;
        ends.clear();
        ends.resize(function.blocks.len() + 1, 0);
        edges().for_each(|(_, to)| ends[to.index()] += 1);
        let mut total = 0;
        for end in ends.iter_mut() {
            total += *end;
            *end = total;
        }
        self.predecessors.resize(total as usize, Block(0));
        for (from, to) in edges() {
            ends[to.index()] -= 1;
            self.predecessors[ends[to.index()] as usize] = from;
        }
    }

    /// Finds the loop of `header`, if it has one. Returns whether it is entered through its header alone.
    fn collect_loop(&mut self, header: Block) -> bool {
        let mut pending = std::mem::take(&mut self.pending);
        pending.extend(self.predecessors(header).iter().filter(|&&from| self.is_back_edge(from, header)));
        if !pending.is_empty() {
            self.blocks[header.index()].header = Some(header);
        }
        let (first, end) = self[header].subtree;
        let mut reducible = true;
        while let Some(block) = pending.pop() {
            let block = self.representative(block);
            if !(first..end).contains(&self[block].subtree.0) {
                reducible = false;
            } else if block != header {
                self.collapsed[block.index()] = header;
                let nesting = &mut self.blocks[block.index()];
                *(if nesting.header.is_some() { &mut nesting.outer } else { &mut nesting.header }) = Some(header);
                pending.extend_from_slice(self.predecessors(block));
            }
        }
        self.pending = pending;
        reducible
    }

    fn representative(&mut self, mut block: Block) -> Block {
        while self.collapsed[block.index()] != block {
            let grandparent = self.collapsed[self.collapsed[block.index()].index()];
            self.collapsed[block.index()] = grandparent;
            block = grandparent;
        }
        block
    }
}
