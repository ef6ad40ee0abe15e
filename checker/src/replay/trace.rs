//! Follows one need at a time, remembering the way, to find a path on which a read fails.
//!
//! This is far slower than the sweep, so it runs only after a failure, and on functions with a call that returns twice.
//!
//! # Second returns
//!
//! When a call returns again, registers are as at its first return, but the stack is as some later call left it. So a
//! need for a slot that reaches such a call is also raised at every call of the function, marked with the return that
//! it serves. A marked need counts only if it gets back to that return, where it becomes an ordinary need. It is dropped
//! at the entry, since that path made no first return, and at a definition of its value, since a variable changed between
//! the two returns is indeterminate.

use std::collections::VecDeque;

use regcert_model::{Block, Edge, Problem};
use rustc_hash::FxHashSet;

use super::event::{Before, Event, Need};
use super::graph::{ENTRY, Graph};
use super::lower::Code;

/// One step of a path.
#[derive(Clone, Copy)]
pub enum Step {
    /// The event at this position of the code happens.
    Event(usize),
    /// The edge's arguments become the parameters of its target.
    Edge(Edge),
    /// Control passes from a later call to the call at this position of the code, in this block.
    SecondReturn(usize, Block),
}

/// A read, and a path from the entry on which it does not find its value.
pub struct Failure {
    /// The position of the read in the code.
    pub read: usize,
    pub need: Need,
    pub steps: Vec<Step>,
}

/// A need just before the event at `position` of `block`, or at its end.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Point {
    block: Block,
    position: usize,
    need: Need,
    /// The position of the call whose second return the need serves.
    serves: Option<usize>,
}

/// How a point was reached from an earlier one in the search, which is a later one in the running code.
#[derive(Clone, Copy)]
enum Link {
    Read,
    Edge { parent: usize, edge: Edge },
    SecondReturn { parent: usize, call: usize },
}

pub fn failing_path(problem: &Problem, graph: &Graph, code: &Code) -> Option<Failure> {
    let in_order = || graph.postorder.iter().rev().flat_map(|&block| code.of_block(block).map(move |at| (block, at)));
    let calls = in_order().filter(|&(_, at)| matches!(code.events[at], Event::Call { .. })).collect();
    let mut trace = Trace { problem, graph, code, calls, seen: FxHashSet::default(), points: Vec::new() };
    for (block, position) in in_order() {
        if let Event::Read(need) = code.events[position] {
            trace.enqueue(Point { block, position, need, serves: None }, Link::Read);
        }
    }
    let mut next = 0;
    while next < trace.points.len() {
        if trace.fails(next) {
            return Some(trace.failure(next));
        }
        next += 1;
    }
    None
}

struct Trace<'a> {
    problem: &'a Problem,
    graph: &'a Graph,
    code: &'a Code,
    calls: Vec<(Block, usize)>,
    seen: FxHashSet<Point>,
    /// The same points, breadth first from all reads, so that the failure found is near its read.
    points: Vec<(Point, Link)>,
}

impl Trace<'_> {
    fn enqueue(&mut self, point: Point, link: Link) {
        if self.seen.insert(point) {
            self.points.push((point, link));
        }
    }

    /// Carries a point's need to the start of its block, and hands it on to the predecessors.
    fn fails(&mut self, parent: usize) -> bool {
        let (Point { block, position, mut need, mut serves }, _) = self.points[parent];
        for position in (self.code.of_block(block).start..position).rev() {
            let event = self.code.events[position];
            if self.code.always_meets(need) || (serves.is_some() && event.assigns() == Some(need.value)) {
                return false;
            }
            if event == (Event::Call { returns_twice: true }) {
                serves = serves.filter(|&call| call != position);
                self.raise_at_calls(need, serves.unwrap_or(position), Link::SecondReturn { parent, call: position });
            }
            // Reads and calls are where searches start, so there one may run into the track of another.
            let may_be_known = event == Event::Read(need) || (serves.is_some() && matches!(event, Event::Call { .. }));
            if may_be_known && self.seen.contains(&Point { block, position, need, serves }) {
                return false;
            }
            match event.undo(need) {
                Before::Met => return false,
                Before::Broken => return true,
                Before::Need(earlier) => need = earlier,
            }
        }
        if self.code.always_meets(need) {
            return false;
        }
        self.leave(parent, block, need, serves);
        block == ENTRY && serves.is_none()
    }

    fn raise_at_calls(&mut self, need: Need, serves: usize, link: Link) {
        if self.code.places.slot_at(need.place).is_some() {
            for index in 0..self.calls.len() {
                let (block, position) = self.calls[index];
                self.enqueue(Point { block, position, need, serves: Some(serves) }, link);
            }
        }
    }

    fn leave(&mut self, parent: usize, block: Block, need: Need, serves: Option<usize>) {
        let param = self.problem.params_of(block).iter().position(|&param| param == need.value);
        if param.is_some() && serves.is_some() {
            return;
        }
        for arrival in self.graph.arrivals(block) {
            let args = self.problem.args_of(&self.problem.edges[arrival.edge.index()]);
            let mut need = Need { value: param.map_or(need.value, |position| args[position]), ..need };
            for event in self.code.events[self.code.of_edge(arrival.edge)].iter().rev() {
                // Edits define no value, so they neither meet nor break a need.
                if let Before::Need(earlier) = event.undo(need) {
                    need = earlier;
                }
            }
            let point = Point { block: arrival.from, position: self.code.of_block(arrival.from).end, need, serves };
            self.enqueue(point, Link::Edge { parent, edge: arrival.edge });
        }
    }

    /// Pieces together the path from the entry, through the point `last`, to its read.
    fn failure(&self, last: usize) -> Failure {
        let mut steps = Vec::new();
        let (mut point, mut link) = self.points[last];
        for (from, edge) in self.shortest_way_to(point.block) {
            steps.extend(self.code.of_block(from).chain(self.code.of_edge(edge)).map(Step::Event));
            steps.push(Step::Edge(edge));
        }
        let mut start = self.code.of_block(point.block).start;
        loop {
            steps.extend((start..point.position).map(Step::Event));
            match link {
                Link::Read => return Failure { read: point.position, need: point.need, steps },
                Link::Edge { parent, edge } => {
                    steps.extend(self.code.of_edge(edge).map(Step::Event).chain([Step::Edge(edge)]));
                    (point, link) = self.points[parent];
                    start = self.code.of_block(point.block).start;
                }
                Link::SecondReturn { parent, call } => {
                    (point, link) = self.points[parent];
                    steps.push(Step::SecondReturn(call, point.block));
                    start = call;
                }
            }
        }
    }

    /// The blocks and edges that lead from the entry to `target`.
    fn shortest_way_to(&self, target: Block) -> Vec<(Block, Edge)> {
        let mut onward = vec![None; self.problem.blocks.len()];
        let mut queue = VecDeque::from([target]);
        while let Some(block) = queue.pop_front() {
            for arrival in self.graph.arrivals(block) {
                if arrival.from != target && onward[arrival.from.index()].is_none() {
                    onward[arrival.from.index()] = Some(arrival.edge);
                    queue.push_back(arrival.from);
                }
            }
        }
        let leaving = |block: Block| Some((block, onward[block.index()]?));
        std::iter::successors(leaving(ENTRY), |(_, edge)| leaving(self.problem.edges[edge.index()].target)).collect()
    }
}
