//! An allocated function as a graph of nodes: its blocks, and after them its edges.

use std::ops::Range;

use regcert_model::x64::{MachineFunction, Node, Op};
use regcert_model::{Block, Edge, Edit, Inst, Loc, Solution};

/// One thing that a node does.
#[derive(Clone, Copy)]
pub(crate) enum Step {
    Edit(Edit),
    Inst(Inst),
}

pub(crate) struct Nodes<'a> {
    pub function: &'a MachineFunction,
    pub solution: &'a Solution,
    /// For each block, and then for each edge, where its edits start; each list ends with the total.
    first_edit: Vec<u32>,
    first_edge_edit: Vec<u32>,
}

impl<'a> Nodes<'a> {
    pub fn new(function: &'a MachineFunction, solution: &'a Solution) -> Self {
        let problem = &function.problem;
        let first_insts = problem.blocks.iter().map(|block| block.insts.start);
        let first_edit = starts(first_insts, solution.edits.iter().map(|(inst, _)| inst.0));
        let first_edge_edit = starts(0..problem.edges.len() as u32, solution.edge_edits.iter().map(|(edge, _)| edge.0));
        Self { function, solution, first_edit, first_edge_edit }
    }

    pub fn len(&self) -> usize {
        self.blocks() + self.function.problem.edges.len()
    }

    pub fn blocks(&self) -> usize {
        self.function.problem.blocks.len()
    }

    pub fn node(&self, index: usize) -> Node {
        match index.checked_sub(self.blocks()) {
            None => Node::Block(Block::new(index)),
            Some(edge) => Node::Edge(Edge::new(edge)),
        }
    }

    pub fn index(&self, node: Node) -> usize {
        match node {
            Node::Block(block) => block.index(),
            Node::Edge(edge) => self.blocks() + edge.index(),
        }
    }

    pub fn successors(&self, index: usize) -> Range<usize> {
        let problem = &self.function.problem;
        match self.node(index) {
            Node::Block(block) => {
                let edges = problem.blocks[block.index()].edges.range();
                self.blocks() + edges.start..self.blocks() + edges.end
            }
            Node::Edge(edge) => {
                let target = problem.edges[edge.index()].target.index();
                target..target + 1
            }
        }
    }

    /// Calls `visit` with each step of a node, in running order.
    pub fn walk(&self, index: usize, mut visit: impl FnMut(Step)) {
        let run = |starts: &[u32], at: usize| starts[at] as usize..starts[at + 1] as usize;
        match self.node(index) {
            Node::Edge(edge) => {
                let edits = &self.solution.edge_edits[run(&self.first_edge_edit, edge.index())];
                edits.iter().for_each(|&(_, edit)| visit(Step::Edit(edit)));
            }
            Node::Block(block) => {
                let mut edits = self.solution.edits[run(&self.first_edit, index)].iter().peekable();
                for inst in self.function.problem.blocks[block.index()].insts.range().map(Inst::new) {
                    while let Some(&(_, edit)) = edits.next_if(|(before, _)| *before == inst) {
                        visit(Step::Edit(edit));
                    }
                    visit(Step::Inst(inst));
                }
            }
        }
    }

    /// How many instructions a node has, apart from a plain jump.
    pub fn size(&self, index: usize) -> u32 {
        let mut size = 0;
        self.walk(index, |step| size += u32::from(!self.is_silent(step)));
        size
    }

    /// Whether that is 0, which a block's last instructions mostly rule out.
    pub fn is_empty(&self, index: usize) -> bool {
        let insts = self.function.problem.blocks.get(index).map_or(0..0, |block| block.insts.range());
        insts.rev().all(|inst| self.is_silent(Step::Inst(Inst::new(inst)))) && self.size(index) == 0
    }

    pub fn locations(&self, inst: Inst) -> &'a [Loc] {
        &self.solution.locations[self.function.problem.insts[inst.index()].operands.range()]
    }

    /// Whether `step` has no bytes of its own. A plain jump counts as such: the layout decides on it.
    pub fn is_silent(&self, step: Step) -> bool {
        let inst = match step {
            Step::Edit(Edit::Move { to, from, .. }) => return to == from,
            Step::Edit(_) => return false,
            Step::Inst(inst) => inst,
        };
        let locations = self.locations(inst);
        match self.function.code[inst.index()].op {
            Op::Args | Op::Undef => true,
            Op::Jmp => locations.is_empty(),
            Op::Copy => locations[0] == locations[1] || locations[0] == Loc::None,
            _ => locations.first() == Some(&Loc::None),
        }
    }
}

/// For each of the rising `bounds`, how many of the sorted `keys` lie below it; and last, how many keys there are.
fn starts(bounds: impl Iterator<Item = u32>, keys: impl ExactSizeIterator<Item = u32>) -> Vec<u32> {
    let total = keys.len() as u32;
    let (mut keys, mut below) = (keys.peekable(), 0);
    let count = |bound| {
        while keys.next_if(|&key| key < bound).is_some() {
            below += 1;
        }
        below
    };
    bounds.map(count).chain([total]).collect()
}
