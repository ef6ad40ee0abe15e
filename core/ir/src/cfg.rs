//! The control-flow graph and its dominator tree. Nothing here recurses, so depth is no danger.

use crate::{Block, Function, Span};

/// The predecessors of each block.
#[derive(Clone, Debug)]
pub struct Cfg {
    spans: Vec<Span>,
    predecessors: Vec<Block>,
}

/// One step of a depth-first walk.
enum Visit {
    Enter { block: Block, parent: Block },
    Leave(Block),
}

fn walk(function: &Function, mut visit: impl FnMut(Visit)) {
    let mut seen = vec![false; function.blocks.len()];
    let mut stack = Vec::with_capacity(seen.len().min(64));
    stack.push((Block(0), function.successors(Block(0)).iter()));
    seen[0] = true;
    visit(Visit::Enter { block: Block(0), parent: Block(0) });
    while let Some((parent, successors)) = stack.last_mut() {
        let parent = *parent;
        // Taking the last successor first puts the first one first in reverse postorder.
        match successors.rfind(|block| !seen[block.index()]) {
            Some(&block) => {
                seen[block.index()] = true;
                visit(Visit::Enter { block, parent });
                stack.push((block, function.successors(block).iter()));
            }
            None => {
                visit(Visit::Leave(parent));
                stack.pop();
            }
        }
    }
}

impl Cfg {
    /// The graph of a function.
    pub fn new(function: &Function) -> Self {
        let mut spans = vec![Span::default(); function.blocks.len()];
        for successor in function.all_blocks().flat_map(|block| function.successors(block)) {
            spans[successor.index()].end += 1;
        }
        let mut next = 0;
        for span in &mut spans {
            (*span, next) = (Span { start: next, end: next }, next + span.end);
        }
        let mut predecessors = vec![Block(0); next as usize];
        for block in function.all_blocks() {
            for successor in function.successors(block) {
                let span = &mut spans[successor.index()];
                predecessors[span.end as usize] = block;
                span.end += 1;
            }
        }
        Self { spans, predecessors }
    }

    /// The source of each edge into a block, in the order of the blocks.
    #[inline]
    pub fn predecessors(&self, block: Block) -> &[Block] {
        &self.predecessors[self.spans[block.index()].range()]
    }

    /// The blocks that the entry reaches, in postorder. Reversed, each block comes after its dominators.
    pub fn postorder(function: &Function) -> Vec<Block> {
        let mut order = Vec::with_capacity(function.blocks.len());
        walk(function, |visit| {
            if let Visit::Leave(block) = visit {
                order.push(block);
            }
        });
        order
    }
}

/// The dominator tree, by Lengauer and Tarjan's algorithm with path compression: O(m log n) on any graph.
#[derive(Clone, Debug)]
pub struct Dominators {
    immediate: Vec<Block>,
    /// Each block's subtree, as a run of the tree's preorder; empty if the block is unreachable.
    subtree: Vec<Span>,
}

/// A reachable block, among others in depth-first order, which its fields index.
#[derive(Clone, Copy)]
struct Vertex {
    block: Block,
    /// Its parent in the walk at first; later a further ancestor.
    ancestor: u32,
    /// The vertex with the least semidominator on the path up to `ancestor`.
    best: u32,
    semidominator: u32,
    dominator: u32,
    /// The vertices that wait at this one, as a list threaded through `next_waiting`.
    waiting: Option<u32>,
    next_waiting: Option<u32>,
}

impl Dominators {
    /// The tree of a function.
    pub fn new(function: &Function, cfg: &Cfg) -> Self {
        let vertices = immediate_dominators(function, cfg);
        let mut sizes = vec![1u32; vertices.len()];
        for (index, vertex) in vertices.iter().enumerate().skip(1).rev() {
            sizes[vertex.dominator as usize] += sizes[index];
        }
        let count = function.blocks.len();
        let mut tree = Self { immediate: vec![Block(0); count], subtree: vec![Span::default(); count] };
        let mut next_child = vec![0u32; vertices.len()];
        for (index, vertex) in vertices.iter().enumerate() {
            let start = next_child[vertex.dominator as usize];
            next_child[vertex.dominator as usize] += sizes[index];
            next_child[index] = start + 1;
            tree.immediate[vertex.block.index()] = vertices[vertex.dominator as usize].block;
            tree.subtree[vertex.block.index()] = Span { start, end: start + sizes[index] };
        }
        tree
    }

    /// Whether the entry reaches a block.
    #[inline]
    pub fn is_reachable(&self, block: Block) -> bool {
        !self.subtree[block.index()].is_empty()
    }

    /// The immediate dominator of a reachable block other than the entry.
    #[inline]
    pub fn immediate(&self, block: Block) -> Option<Block> {
        (block != Block(0) && self.is_reachable(block)).then(|| self.immediate[block.index()])
    }

    /// Whether every path to the reachable block `lower` passes through `upper`, which may be `lower` itself.
    #[inline]
    pub fn dominates(&self, upper: Block, lower: Block) -> bool {
        self.subtree[upper.index()].range().contains(&(self.subtree[lower.index()].start as usize))
    }

    /// The reachable blocks, each followed at once by all that it dominates.
    pub fn preorder(&self) -> Vec<Block> {
        let mut order = vec![Block(0); self.subtree[0].len()];
        for (index, span) in self.subtree.iter().enumerate().filter(|(_, span)| !span.is_empty()) {
            order[span.start as usize] = Block::new(index);
        }
        order
    }
}

fn immediate_dominators(function: &Function, cfg: &Cfg) -> Vec<Vertex> {
    let mut numbers = vec![None; function.blocks.len()];
    let mut vertices = Vec::with_capacity(function.blocks.len());
    walk(function, |visit| {
        if let Visit::Enter { block, parent } = visit {
            let own = vertices.len() as u32;
            numbers[block.index()] = Some(own);
            let ancestor = numbers[parent.index()].unwrap_or(0);
            let (waiting, next_waiting) = (None, None);
            vertices.push(Vertex {
                block,
                ancestor,
                best: own,
                semidominator: own,
                dominator: 0,
                waiting,
                next_waiting,
            });
        }
    });
    let mut path = Vec::new();
    for own in (1..vertices.len()).rev() {
        let Vertex { block, ancestor: parent, .. } = vertices[own];
        let mut semidominator = parent;
        for predecessor in cfg.predecessors(block).iter().filter_map(|block| numbers[block.index()]) {
            let best = least_above(&mut vertices, predecessor, own as u32 + 1, &mut path);
            semidominator = semidominator.min(vertices[best as usize].semidominator);
        }
        vertices[own].semidominator = semidominator;
        vertices[own].next_waiting = vertices[semidominator as usize].waiting.replace(own as u32);
        let mut waiting = vertices[parent as usize].waiting.take();
        while let Some(vertex) = waiting {
            let best = least_above(&mut vertices, vertex, own as u32, &mut path);
            let is_settled = vertices[best as usize].semidominator == vertices[vertex as usize].semidominator;
            vertices[vertex as usize].dominator = if is_settled { parent } else { best };
            waiting = vertices[vertex as usize].next_waiting;
        }
    }
    for own in 1..vertices.len() {
        if vertices[own].dominator != vertices[own].semidominator {
            vertices[own].dominator = vertices[vertices[own].dominator as usize].dominator;
        }
    }
    vertices
}

/// The vertex with the least semidominator among `vertex` and its ancestors from `linked` up; shortens that path.
fn least_above(vertices: &mut [Vertex], vertex: u32, linked: u32, path: &mut Vec<u32>) -> u32 {
    let mut top = vertex;
    while vertices[top as usize].ancestor >= linked {
        path.push(top);
        top = vertices[top as usize].ancestor;
    }
    while let Some(lower) = path.pop() {
        let Vertex { ancestor, best, .. } = vertices[vertices[lower as usize].ancestor as usize];
        if vertices[best as usize].semidominator < vertices[vertices[lower as usize].best as usize].semidominator {
            vertices[lower as usize].best = best;
        }
        vertices[lower as usize].ancestor = ancestor;
    }
    vertices[vertex as usize].best
}
