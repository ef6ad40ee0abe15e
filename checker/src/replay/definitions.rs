//! Where values are defined: which of them are constants, and whether every read has a definition on every path.

use regcert_model::{Block, Edge, Inst, InstKind, Loc, Problem, Site, Solution, Value};

use super::graph::{ENTRY, Graph};
use super::rejection::require;
use super::{Checked, Rejection, Rule, refill};

/// Which reads to look at.
#[derive(Clone, Copy)]
pub enum Reads<'a> {
    All,
    /// A need is met only at a definition of its value, so a successful replay has shown most reads to be defined. The
    /// exceptions raise no need (edge arguments, the sources of deleted copies), or are of constants.
    UnseenByReplay(&'a Solution),
}

const NONE: u32 = u32::MAX;

#[derive(Clone, Copy)]
struct Facts {
    /// The value's latest entry in `Definitions::chain`.
    latest: u32,
    /// The number of the constant that the value always equals.
    constant: u32,
}

/// A block that defines a value, and the value's previous entry.
#[derive(Clone, Copy)]
struct Definition {
    block: Block,
    previous: u32,
}

#[derive(Default)]
pub struct Definitions {
    values: Vec<Facts>,
    chain: Vec<Definition>,
    constants: u32,
    /// By value: the block, of those scanned so far, that last defined it.
    defined_in: Vec<u32>,
    /// Reads that no earlier definition in their own block covers.
    exposed: Vec<(Value, Block, Site)>,
    /// By block: the last value that was found or assumed to be defined at its end.
    covered: Vec<u32>,
    stack: Vec<Block>,
}

impl Definitions {
    /// The number of the constant that `value` always equals, if there is one.
    #[inline]
    pub fn constant(&self, value: Value) -> Option<u32> {
        Some(self.values[value.index()].constant).filter(|&number| number != NONE)
    }

    pub fn constant_count(&self) -> u32 {
        self.constants
    }

    pub fn collect(&mut self, problem: &Problem, graph: &Graph) -> Checked {
        refill(&mut self.values, problem.values.len(), Facts { latest: NONE, constant: NONE });
        self.chain.clear();
        for (index, data) in problem.blocks.iter().enumerate() {
            let block = Block::new(index);
            for &param in problem.params_of(block) {
                let fresh = self.blocks_defining(param).next() != Some(block);
                let name = || problem.value_name(param);
                require!(fresh, problem, Malformed, Site::Block(block), "the parameter `{}` appears twice", name());
                self.record(param, block);
            }
            let insts = &problem.insts[data.insts.range()];
            let operands = insts[0].operands.start as usize..insts[insts.len() - 1].operands.end as usize;
            for operand in problem.operands[operands].iter().filter(|operand| operand.role.writes()) {
                self.record(operand.value, block);
            }
        }
        self.number_constants(problem, graph);
        Ok(())
    }

    #[inline]
    fn record(&mut self, value: Value, block: Block) {
        let previous = std::mem::replace(&mut self.values[value.index()].latest, self.chain.len() as u32);
        self.chain.push(Definition { block, previous });
    }

    fn blocks_defining(&self, value: Value) -> impl Iterator<Item = Block> + use<'_> {
        let latest = self.chain.get(self.values[value.index()].latest as usize);
        std::iter::successors(latest, |entry| self.chain.get(entry.previous as usize)).map(|entry| entry.block)
    }

    /// In reverse postorder a value's only definition comes before its reads, so one pass follows chains of copies.
    fn number_constants(&mut self, problem: &Problem, graph: &Graph) {
        self.constants = 0;
        for block in graph.postorder.iter().rev() {
            for inst in &problem.insts[problem.blocks[block.index()].insts.range()] {
                if !matches!(inst.kind, InstKind::Const | InstKind::Copy) {
                    continue;
                }
                let operands = &problem.operands[inst.operands.range()];
                if self.blocks_defining(operands[0].value).nth(1).is_none() {
                    self.values[operands[0].value.index()].constant = match operands.get(1) {
                        Some(source) => self.values[source.value.index()].constant,
                        None => self.constants,
                    };
                    self.constants += u32::from(inst.kind == InstKind::Const);
                }
            }
        }
    }

    /// Searches backward from each read for a way to the entry that passes no definition.
    pub fn check(&mut self, problem: &Problem, graph: &Graph, reads: Reads) -> Checked {
        self.find_exposed(problem, reads);
        self.exposed.sort_by_key(|&(value, ..)| value);
        refill(&mut self.covered, problem.blocks.len(), NONE);
        let mut covered = std::mem::take(&mut self.covered);
        let mut stack = std::mem::take(&mut self.stack);
        for reads in self.exposed.chunk_by(|one, other| one.0 == other.0) {
            let value = reads[0].0;
            self.blocks_defining(value).for_each(|block| covered[block.index()] = value.0);
            let defined_on_entry = covered[ENTRY.index()] == value.0;
            for &(_, block, site) in reads.iter().filter(|read| !defined_on_entry || read.1 == ENTRY) {
                stack.push(block);
                while let Some(block) = stack.pop() {
                    if block == ENTRY {
                        return Err(self.undefined(problem, value, site));
                    }
                    let sources = graph.arrivals(block).iter().map(|arrival| arrival.from);
                    stack.extend(
                        sources.filter(|from| std::mem::replace(&mut covered[from.index()], value.0) != value.0),
                    );
                }
            }
        }
        (self.covered, self.stack) = (covered, stack);
        Ok(())
    }

    fn find_exposed(&mut self, problem: &Problem, reads: Reads) {
        self.exposed.clear();
        refill(&mut self.defined_in, problem.values.len(), NONE);
        for (block, data) in (0..).map(Block).zip(&problem.blocks) {
            for param in problem.params_of(block) {
                self.defined_in[param.index()] = block.0;
            }
            for inst in data.insts.range().map(Inst::new) {
                let span = problem.insts[inst.index()].operands;
                let operands = &problem.operands[span.range()];
                for (position, operand) in (0..).zip(operands).filter(|(_, operand)| !operand.role.writes()) {
                    let wanted = match reads {
                        Reads::All => true,
                        Reads::UnseenByReplay(solution) => {
                            self.constant(operand.value).is_some()
                                || solution.locations[(span.start + position) as usize] == Loc::None
                        }
                    };
                    if wanted {
                        self.expose(operand.value, block, Site::Operand(inst, position));
                    }
                }
                for operand in operands.iter().filter(|operand| operand.role.writes()) {
                    self.defined_in[operand.value.index()] = block.0;
                }
            }
            for edge in data.edges.range() {
                for &arg in problem.args_of(&problem.edges[edge]) {
                    self.expose(arg, block, Site::Edge(Edge::new(edge)));
                }
            }
        }
    }

    #[inline]
    fn expose(&mut self, value: Value, block: Block, site: Site) {
        if self.defined_in[value.index()] != block.0 {
            self.exposed.push((value, block, site));
        }
    }

    fn undefined(&self, problem: &Problem, value: Value, site: Site) -> Box<Rejection> {
        let when = if self.blocks_defining(value).next().is_some() { "some path has not" } else { "nothing has" };
        let message = format!("`{}` is read, but {when} defined it", problem.value_name(value));
        Rejection::new(problem, Rule::Malformed, site, message)
    }
}
