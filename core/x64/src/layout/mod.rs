//! Orders a function's code so that likely edges fall through.
//!
//! Pieces are joined into chains along their heaviest edges first (Pettis and Hansen, "Profile Guided Code
//! Positioning"). An edge that would otherwise take a `jmp` counts double, since falling through saves an instruction
//! there and only a taken branch elsewhere. Chains keep the order of the source, and cold ones go last.

mod wrap;

use regcert_model::Solution;
use regcert_model::x64::{Frame, Layout, Node, Op, Piece, Stage};

use crate::Selected;
use crate::nodes::Nodes;

/// A chain that runs less often than this, for each run of the entry, is cold.
const COLD: f32 = 1.0 / 500.0;
/// The top of a loop is aligned if it is jumped back to this often for each run of the entry, and for each fall into it.
const HOT_LOOP: f32 = 6.0;

/// The order of a function's code.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Arranged {
    /// The order.
    pub layout: Layout,
    /// The rising positions of the pieces that are worth aligning.
    pub aligned: Vec<u32>,
}

/// The pieces that the entry reaches, in the order found.
struct Graph<'a> {
    nodes: &'a Nodes<'a>,
    /// By node: whether it is listed even if it is empty.
    is_kept: Vec<bool>,
    bare_shares: Vec<f32>,
    /// By node and stage: the piece that control gets to.
    found: Vec<[Option<u32>; 3]>,
    pieces: Vec<(usize, Stage)>,
}

struct Link {
    from: u32,
    to: u32,
    frequency: f32,
    /// What it is worth as a fall-through.
    weight: f32,
}

/// Orders the code of `selected`, and places its prologue.
pub fn arrange(selected: &Selected, solution: &Solution, frame: &Frame) -> Arranged {
    let nodes = Nodes::new(&selected.function, solution);
    let mut graph = Graph::new(&nodes, frame, &selected.edge_frequencies);
    let mut links = graph.explore(&selected.edge_frequencies);
    let order = graph.order(&mut links);

    let mut position = vec![0; order.len()];
    order.iter().zip(0..).for_each(|(&piece, at)| position[piece as usize] = at);
    let mut arrivals = vec![(0.0, 0.0); order.len()];
    for link in &links {
        let (from, to) = (position[link.from as usize], position[link.to as usize]);
        let (jumped_back, fallen) = &mut arrivals[to as usize];
        if from >= to {
            *jumped_back += link.frequency;
        } else if from + 1 == to {
            *fallen += link.frequency;
        }
    }
    let mut arranged = Arranged::default();
    let is_hot = |&(jumped_back, fallen): &(f32, f32)| jumped_back >= HOT_LOOP * fallen.max(1.0);
    arranged.aligned.extend((0..).zip(&arrivals).filter(|(_, arrivals)| is_hot(arrivals)).map(|(at, _)| at));
    let pieces = order.iter().map(|&piece| graph.pieces[piece as usize]);
    arranged.layout.pieces.extend(pieces.map(|(node, stage)| Piece { node: nodes.node(node), stage }));
    arranged
}

impl<'a> Graph<'a> {
    fn new(nodes: &'a Nodes<'a>, frame: &Frame, edge_frequencies: &[f32]) -> Self {
        // Every cycle has an edge that leads back, so keeping its target lets no search go round for ever.
        let mut is_kept = vec![false; nodes.len()];
        is_kept[0] = true;
        for block in 0..nodes.blocks() {
            let targets = nodes.successors(block).map(|edge| nodes.successors(edge).start);
            targets.filter(|&target| target <= block).for_each(|target| is_kept[target] = true);
        }
        let bare_shares = wrap::bare_shares(nodes, frame, edge_frequencies);
        Self {
            nodes,
            is_kept,
            bare_shares,
            found: vec![[None; 3]; nodes.len()],
            pieces: Vec::with_capacity(nodes.len()),
        }
    }

    fn bare_share(&self, node: usize) -> f32 {
        self.bare_shares.get(node).copied().unwrap_or(0.0)
    }

    /// The piece that control gets to when it comes to `start`, with or without a frame.
    fn reach(&mut self, start: usize, is_framed: bool) -> u32 {
        let stage = |this: &Self, node| match is_framed {
            true => Stage::Framed,
            false if this.bare_share(node) > 0.0 => Stage::Bare,
            false => Stage::Prologue,
        };
        let mut node = start;
        while self.found[node][stage(self, node) as usize].is_none() && !self.is_kept[node] && self.nodes.is_empty(node)
        {
            node = self.nodes.successors(node).start;
        }
        let last_stage = stage(self, node);
        let piece = *self.found[node][last_stage as usize].get_or_insert_with(|| {
            self.pieces.push((node, last_stage));
            self.pieces.len() as u32 - 1
        });
        let mut passed = start;
        while passed != node {
            let passed_stage = stage(self, passed);
            self.found[passed][passed_stage as usize] = Some(piece);
            passed = self.nodes.successors(passed).start;
        }
        piece
    }

    fn explore(&mut self, edge_frequencies: &[f32]) -> Vec<Link> {
        let (nodes, mut links) = (self.nodes, Vec::with_capacity(self.nodes.len()));
        let runs = |node| match nodes.node(node) {
            Node::Block(block) => nodes.function.problem.blocks[block.index()].freq.unwrap_or(1.0),
            Node::Edge(edge) => edge_frequencies[edge.index()],
        };
        self.reach(0, false);
        let mut from = 0;
        while let Some(&(node, stage)) = self.pieces.get(from as usize) {
            let bare = (self.bare_share(node) / runs(node).clamp(f32::MIN_POSITIVE, 1.0)).min(1.0);
            let share = if stage == Stage::Bare { bare } else { 1.0 - bare };
            let successors = if stage == Stage::Prologue { node..node + 1 } else { nodes.successors(node) };
            let last =
                nodes.function.problem.blocks.get(node).map(|block| &nodes.function.code[block.insts.end as usize - 1]);
            let worth = match last {
                _ if stage == Stage::Prologue => 4.0,
                Some(last) if last.op == Op::Jcc => 1.0,
                Some(last) if last.op == Op::Call => 2.0,
                Some(last) if last.args[0] != regcert_model::x64::Arg::None => 0.0,
                _ => 2.0,
            };
            for next in successors {
                let to = self.reach(next, stage != Stage::Bare);
                let frequency = if node < nodes.blocks() && stage != Stage::Prologue { runs(next) } else { runs(node) };
                let frequency = if stage == Stage::Prologue { frequency.min(1.0) } else { frequency * share };
                links.push(Link { from, to, frequency, weight: frequency * worth });
            }
            from += 1;
        }
        links
    }

    /// The pieces in their final order.
    fn order(&self, links: &mut [Link]) -> Vec<u32> {
        let count = self.pieces.len();
        let rank = |piece: u32| {
            let (node, stage) = self.pieces[piece as usize];
            let problem = &self.nodes.function.problem;
            let block = match self.nodes.node(node) {
                Node::Block(block) => 2 * block.index(),
                Node::Edge(edge) => 2 * problem.blocks.partition_point(|block| block.edges.end <= edge.0) + 1,
            };
            4 * block as u32 + stage as u32
        };
        let ranks: Vec<_> = (0..count as u32).map(rank).collect();
        // Among edges alike, those that lead forward come first, so that a loop is cut at its back edge.
        let priority = |link: &Link| {
            let (from, to) = (ranks[link.from as usize], ranks[link.to as usize]);
            let weight = if to > from { link.weight * 1.001 } else { link.weight };
            u128::from(!weight.to_bits()) << 64 | u128::from(from) << 32 | u128::from(to)
        };
        links.sort_by_cached_key(priority);

        // The first piece of a chain knows the last, and the last the first.
        let (mut next, mut is_entered) = (vec![None; count], vec![false; count]);
        let mut other_end: Vec<_> = (0..count as u32).collect();
        let mut hottest = vec![0f32; count];
        for &Link { from, to, frequency, weight } in links.iter() {
            let (from_index, to_index) = (from as usize, to as usize);
            hottest[to_index] = hottest[to_index].max(frequency);
            if weight > 0.0
                && to != 0
                && next[from_index].is_none()
                && !is_entered[to_index]
                && other_end[from_index] != to
            {
                (next[from_index], is_entered[to_index]) = (Some(to), true);
                let (first, last) = (other_end[from_index], other_end[to_index]);
                (other_end[first as usize], other_end[last as usize]) = (last, first);
            }
        }
        let chain = |first: u32| std::iter::successors(Some(first), |&piece| next[piece as usize]);
        let mut firsts: Vec<_> = (0..count as u32).filter(|&piece| !is_entered[piece as usize]).collect();
        firsts[1..].sort_by_cached_key(|&first| {
            (chain(first).all(|piece| hottest[piece as usize] < COLD), ranks[first as usize])
        });
        let mut order = Vec::with_capacity(count);
        order.extend(firsts.into_iter().flat_map(chain));
        order
    }
}
