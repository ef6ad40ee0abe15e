//! The fixed point: carries all needs backward through the graph until no block has new ones.
//!
//! Each block is visited once in postorder, which raises the needs of its reads, and again whenever a back edge has
//! brought it more. A visit carries only the needs that have arrived since the last. Every cycle has a block with
//! several ways in, and there a need that has been passed on before is dropped, so the work ends. Where
//! needs crowd, `convoy` carries most of them in bulk.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use regcert_model::{Block, Edge, Problem, Span};

use super::convoy::{Convoys, Stop};
use super::event::{Event, Need};
use super::graph::{Arrival, ENTRY, Graph};
use super::lower::Code;
use super::needs::{Broken, Needs};
use super::places::Place;
use super::refill;

const NONE: u32 = u32::MAX;

/// With more new needs than this at the top of a block, those outside registers go on by convoy.
const CROWD: usize = 64;

/// A run of `Sweep::arena`, in a list of such runs.
#[derive(Clone, Copy)]
struct Batch {
    needs: Span,
    next: u32,
}

/// A block's two lists of batches.
#[derive(Clone, Copy)]
struct Lists {
    /// Needs at its end that it has yet to carry.
    waiting: u32,
    /// Needs at its start that it has passed on. Kept only where there are several ways in.
    passed: u32,
    visited: bool,
}

#[derive(Default)]
pub struct Sweep {
    needs: Needs,
    arena: Vec<Need>,
    batches: Vec<Batch>,
    blocks: Vec<Lists>,
    /// The ranks of the visited blocks that have needs waiting.
    queue: BinaryHeap<Reverse<u32>>,
    /// By value: its position among the parameters of the block being left.
    param_position: Vec<u32>,
    convoys: Convoys,
    /// Replaces [`CROWD`].
    pub crowd: Option<usize>,
}

impl Sweep {
    /// Whether every need is met, second returns aside.
    pub fn run(&mut self, problem: &Problem, graph: &Graph, code: &Code) -> bool {
        self.needs.reset(code.places.count(), problem.values.len());
        self.arena.clear();
        self.batches.clear();
        self.queue.clear();
        refill(&mut self.blocks, problem.blocks.len(), Lists { waiting: NONE, passed: NONE, visited: false });
        refill(&mut self.param_position, problem.values.len(), NONE);
        self.convoys.reset();
        let mut outcome = self.settle(&graph.postorder, problem, graph, code);
        while outcome.is_ok() && !self.convoys.is_empty() {
            outcome = self.run_convoys(problem, graph, code).and_then(|()| self.settle(&[], problem, graph, code));
        }
        outcome.is_ok()
    }

    /// Visits the blocks of `first_round`, and then any that have needs waiting.
    fn settle(&mut self, first_round: &[Block], problem: &Problem, graph: &Graph, code: &Code) -> Result<(), Broken> {
        let mut first_round = first_round.iter();
        while let Some(&block) = first_round.next().or_else(|| Some(&graph.postorder[self.queue.pop()?.0 as usize])) {
            // If the only way in comes bare from the block that is next, the needs can stay where they are.
            let is_bare = |edge: Edge| problem.edges[edge.index()].args.is_empty() && code.of_edge(edge).is_empty();
            let stays = block != ENTRY
                && matches!((graph.arrivals(block), first_round.as_slice()),
                    ([only], [next, ..]) if only.from == *next && is_bare(only.edge));
            let fresh = self.visit(block, stays, graph, code)?;
            if fresh.is_empty() {
                continue;
            }
            if block == ENTRY {
                return Err(Broken);
            }
            let fresh = if fresh.len() > self.crowd.unwrap_or(CROWD) { self.park(fresh, block) } else { fresh };
            self.leave(fresh, block, graph.arrivals(block), problem, graph, code)?;
        }
        Ok(())
    }

    /// Carries `needs` from the top of `block` to the ends of the blocks that `arrivals` come from.
    #[inline(always)]
    fn leave(
        &mut self,
        needs: Span,
        block: Block,
        arrivals: &[Arrival],
        problem: &Problem,
        graph: &Graph,
        code: &Code,
    ) -> Result<(), Broken> {
        let params = problem.params_of(block);
        (0..).zip(params).for_each(|(position, param)| self.param_position[param.index()] = position);
        for &arrival in arrivals {
            let needs = self.cross(needs, arrival, problem, code)?;
            self.deliver(needs, arrival.from, graph);
        }
        params.iter().for_each(|param| self.param_position[param.index()] = NONE);
        Ok(())
    }

    /// Parks those of `needs` that are outside registers, and returns the others.
    #[cold]
    fn park(&mut self, needs: Span, block: Block) -> Span {
        let start = self.arena.len();
        for index in needs.range() {
            let need = self.arena[index];
            if need.place.0 < Place::NOWHERE.0 { self.arena.push(need) } else { self.convoys.park(need, block) }
        }
        Span::new(start, self.arena.len())
    }

    #[cold]
    fn run_convoys(&mut self, problem: &Problem, graph: &Graph, code: &Code) -> Result<(), Broken> {
        let mut convoys = std::mem::take(&mut self.convoys);
        let outcome = convoys.run(problem, graph, code, |needs, Stop { block, arrival, members }| {
            let start = self.arena.len();
            self.arena.extend((0..).zip(needs).filter(|(bit, _)| members >> bit & 1 != 0).map(|(_, need)| need));
            self.leave(Span::new(start, self.arena.len()), block, &[arrival], problem, graph, code)
        });
        self.convoys = convoys;
        outcome
    }

    /// Carries the waiting needs to the start of `block`, and returns those that are new there, unless they `stay`.
    fn visit(&mut self, block: Block, stay: bool, graph: &Graph, code: &Code) -> Result<Span, Broken> {
        let Lists { waiting, passed, visited } = self.blocks[block.index()];
        let (events, is_join) = (&code.events[code.of_block(block)], graph.arrivals(block).len() > 1);
        self.blocks[block.index()] = Lists { waiting: NONE, passed, visited: true };
        let is_transparent = events.is_empty() && !is_join && self.needs.is_empty();
        if let Some(only) = self.batches.get(waiting as usize).filter(|it| it.next == NONE && is_transparent) {
            return Ok(only.needs);
        }
        for batch in list(&self.batches, waiting) {
            self.arena[batch.range()].iter().for_each(|&need| self.needs.add(need));
        }
        self.walk(events, !visited, code)?;
        if stay {
            return Ok(Span::default());
        }
        for batch in list(&self.batches, passed) {
            self.arena[batch.range()].iter().for_each(|&need| self.needs.remove_implied_by(need));
        }
        let fresh = self.store();
        if is_join && !fresh.is_empty() {
            self.blocks[block.index()].passed = self.prepend(fresh, passed);
        }
        Ok(fresh)
    }

    fn walk(&mut self, events: &[Event], raise_reads: bool, code: &Code) -> Result<(), Broken> {
        for event in events.iter().rev() {
            self.needs.undo(event, raise_reads, code)?;
        }
        Ok(())
    }

    /// Carries `needs` backward over an edge: parameters become arguments, and then the edits are undone.
    fn cross(&mut self, mut needs: Span, arrival: Arrival, problem: &Problem, code: &Code) -> Result<Span, Broken> {
        let args = problem.args_of(&problem.edges[arrival.edge.index()]);
        if !args.is_empty() {
            let start = self.arena.len();
            for index in needs.range() {
                let mut need = self.arena[index];
                need.value = *args.get(self.param_position[need.value.index()] as usize).unwrap_or(&need.value);
                if !code.always_meets(need) {
                    self.arena.push(need);
                }
            }
            needs = Span::new(start, self.arena.len());
        }
        let edits = &code.events[code.of_edge(arrival.edge)];
        if edits.is_empty() {
            return Ok(needs);
        }
        self.arena[needs.range()].iter().for_each(|&need| self.needs.add(need));
        if !args.is_empty() {
            self.arena.truncate(needs.start as usize);
        }
        self.walk(edits, false, code)?;
        Ok(self.store())
    }

    fn deliver(&mut self, needs: Span, block: Block, graph: &Graph) {
        if needs.is_empty() {
            return;
        }
        let Lists { waiting, visited, .. } = self.blocks[block.index()];
        if visited && waiting == NONE {
            self.queue.push(Reverse(graph.rank(block)));
        }
        self.blocks[block.index()].waiting = self.prepend(needs, waiting);
    }

    /// Moves the current needs into the arena.
    fn store(&mut self) -> Span {
        let start = self.arena.len();
        self.needs.drain_into(&mut self.arena);
        assert!(u32::try_from(self.arena.len()).is_ok(), "more needs than can be numbered");
        Span::new(start, self.arena.len())
    }

    fn prepend(&mut self, needs: Span, next: u32) -> u32 {
        self.batches.push(Batch { needs, next });
        self.batches.len() as u32 - 1
    }
}

fn list(batches: &[Batch], first: u32) -> impl Iterator<Item = Span> {
    std::iter::successors(batches.get(first as usize), |batch| batches.get(batch.next as usize))
        .map(|batch| batch.needs)
}
