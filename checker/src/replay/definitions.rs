//! Where values are defined: which of them are constants, and whether every read has a definition on every path.

use regcert_model::{Block, Edge, Inst, InstKind, Loc, Problem, Site, Solution, Span, Value};

use super::graph::{ENTRY, Graph};
use super::rejection::require;
use super::{Checked, refill};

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
    latest: Definition,
    /// The number of the constant that the value always equals.
    constant: u32,
}

/// A block that defines a value, or none; and the value's previous definition, in `Definitions::earlier`.
#[derive(Clone, Copy)]
struct Definition {
    block: Block,
    previous: u32,
}

/// A read that no earlier definition in its own block covers.
#[derive(Clone, Copy)]
struct Exposed {
    value: Value,
    block: Block,
    /// Its position among the operands or, counting on past their end, that of its edge.
    position: u32,
}

#[derive(Default)]
pub struct Definitions {
    values: Vec<Facts>,
    earlier: Vec<Definition>,
    exposed: Vec<Exposed>,
    /// The result of each `const` and `copy`, with the source of a copy; and by block, its run of them.
    candidates: Vec<(Value, Option<Value>)>,
    candidates_of: Vec<Span>,
    constants: u32,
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
        let undefined = Facts { latest: Definition { block: Block(NONE), previous: NONE }, constant: NONE };
        refill(&mut self.values, problem.values.len(), undefined);
        self.earlier.clear();
        self.exposed.clear();
        self.candidates.clear();
        self.candidates_of.clear();
        (0..problem.blocks.len()).try_for_each(|block| self.scan(problem, Block::new(block)))?;
        self.number_constants(graph);
        Ok(())
    }

    #[inline]
    fn scan(&mut self, problem: &Problem, block: Block) -> Checked {
        let (data, first_candidate) = (&problem.blocks[block.index()], self.candidates.len());
        for &param in problem.params_of(block) {
            let (fresh, name) = (self.values[param.index()].latest.block != block, || problem.value_name(param));
            require!(fresh, problem, Malformed, Site::Block(block), "the parameter `{}` appears twice", name());
            self.define(param, block);
        }
        for inst in &problem.insts[data.insts.range()] {
            let operands = &problem.operands[inst.operands.range()];
            for (position, operand) in (inst.operands.start..).zip(operands) {
                if !operand.role.writes() {
                    self.read(Exposed { value: operand.value, block, position });
                }
            }
            for operand in operands {
                if operand.role.writes() {
                    self.define(operand.value, block);
                }
            }
            if matches!(inst.kind, InstKind::Const | InstKind::Copy) {
                self.candidates.push((operands[0].value, operands.get(1).map(|source| source.value)));
            }
        }
        for edge in data.edges.range() {
            let position = (problem.operands.len() + edge) as u32;
            problem
                .args_of(&problem.edges[edge])
                .iter()
                .for_each(|&value| self.read(Exposed { value, block, position }));
        }
        self.candidates_of.push(Span::new(first_candidate, self.candidates.len()));
        Ok(())
    }

    #[inline]
    fn read(&mut self, read: Exposed) {
        if self.values[read.value.index()].latest.block != read.block {
            self.exposed.push(read);
        }
    }

    #[inline]
    fn define(&mut self, value: Value, block: Block) {
        let latest = &mut self.values[value.index()].latest;
        if latest.block != Block(NONE) {
            self.earlier.push(*latest);
            latest.previous = self.earlier.len() as u32 - 1;
        }
        latest.block = block;
    }

    /// In reverse postorder a value's only definition comes before its reads, so one pass follows chains of copies.
    fn number_constants(&mut self, graph: &Graph) {
        self.constants = 0;
        for block in graph.postorder.iter().rev() {
            for &(value, source) in &self.candidates[self.candidates_of[block.index()].range()] {
                if self.values[value.index()].latest.previous == NONE {
                    self.values[value.index()].constant =
                        source.map_or(self.constants, |it| self.values[it.index()].constant);
                    self.constants += u32::from(source.is_none());
                }
            }
        }
    }

    /// Searches backward from each read for a way to the entry that passes no definition.
    pub fn check(&mut self, problem: &Problem, graph: &Graph, reads: Reads) -> Checked {
        let Self { values, earlier, exposed, covered, stack, .. } = self;
        exposed.retain(|read| {
            let Facts { latest, constant } = values[read.value.index()];
            let after_entry = latest.block == ENTRY && read.block != ENTRY;
            let placed =
                |solution: &Solution| solution.locations.get(read.position as usize).is_some_and(|&it| it != Loc::None);
            let replayed = matches!(reads, Reads::UnseenByReplay(solution) if constant == NONE && placed(solution));
            !(after_entry || replayed)
        });
        exposed.sort_unstable_by_key(|read| (read.value, read.position));
        refill(covered, problem.blocks.len(), NONE);
        stack.clear();
        for reads in exposed.chunk_by(|one, other| one.value == other.value) {
            let (value, latest) = (reads[0].value, &values[reads[0].value.index()].latest);
            let definitions = std::iter::successors(Some(latest), |it| earlier.get(it.previous as usize));
            definitions.filter(|it| it.block != Block(NONE)).for_each(|it| covered[it.block.index()] = value.0);
            for read in reads {
                stack.push(read.block);
                while let Some(block) = stack.pop() {
                    require!(
                        block != ENTRY,
                        problem,
                        Malformed,
                        site(problem, read),
                        "`{}` is read, but some path has not defined it",
                        problem.value_name(value)
                    );
                    let sources = graph.arrivals(block).iter().map(|arrival| arrival.from);
                    stack.extend(
                        sources.filter(|from| std::mem::replace(&mut covered[from.index()], value.0) != value.0),
                    );
                }
            }
        }
        Ok(())
    }
}

fn site(problem: &Problem, read: &Exposed) -> Site {
    let inst = problem.insts.partition_point(|inst| inst.operands.end <= read.position);
    match problem.insts.get(inst) {
        Some(data) => Site::Operand(Inst::new(inst), read.position - data.operands.start),
        None => Site::Edge(Edge(read.position - problem.operands.len() as u32)),
    }
}
