//! Jumps within the code for one block of the source, and the ways out of it.
//!
//! That code has a *spine*: blocks that only one way leads into, which run once each. Past the last fork of the spine
//! the paths are followed one by one, and what a path defines is forgotten after it.

use regcert_model::x64::{Arg, Op};
use regcert_model::{Block, Edge, Inst, Value};

use super::{Flags, Machine, Stop};
use crate::certify::fault::{Checked, ensure, reject};
use crate::refine::term::{Place, Term};

/// Bounds the blocks that are run on the ways out of one spine, beyond this many for each edge of the function.
const MOST_STEPS: usize = 1 << 16;

/// One way out.
pub(in crate::refine) struct Exit {
    /// When it is taken.
    pub condition: Term,
    /// An edge to the start of a block of the source; or none, if the code traps or goes astray.
    pub edge: Option<Edge>,
    /// What the edge passes.
    pub arguments: Vec<Term>,
}

/// A path that has still to be followed.
struct Path {
    condition: Term,
    edge: Edge,
    flags: Flags,
    /// How much of the trail it keeps.
    defined: usize,
}

impl Machine<'_> {
    fn edges(&self) -> impl ExactSizeIterator<Item = Edge> + use<> {
        self.function.problem.blocks[self.block.index()].edges.range().map(Edge::new)
    }

    pub fn target(&self, edge: Edge) -> Block {
        self.function.problem.edges[edge.index()].target
    }

    pub fn arguments(&self, edge: Edge) -> impl Iterator<Item = Term> {
        let problem = &self.function.problem;
        let term = |&value: &Value| self.value(value).unwrap_or_else(|| self.t.unknown(self.width_of(value)));
        problem.args_of(&problem.edges[edge.index()]).iter().map(term)
    }

    /// Whether `edge` leads to a block that is no start, and that this many edges lead to.
    fn is_inner(&self, edge: Edge, entries: u32) -> bool {
        let target = self.target(edge).index();
        !self.kept.starts[target] && self.kept.entries[target] == entries
    }

    fn parameters(&self, edge: Edge) -> &'_ [Value] {
        self.function.problem.params_of(self.target(edge))
    }

    /// Runs a jump or a branch.
    pub(super) fn transfer(&mut self, inst: Inst) -> Checked {
        let mut edges = self.edges();
        let is_direct = self.code.args[0] == Arg::None;
        self.stop = Some(match (self.code.op, edges.next(), edges.next()) {
            _ if self.trail.is_some() || !is_direct => Stop::Leave(inst),
            (Op::Jmp, Some(edge), None) if self.is_inner(edge, 1) => return self.follow(edge),
            (Op::Jmp, Some(edge), None) if self.is_inner(edge, 2) && !self.parameters(edge).is_empty() => {
                Stop::Loop(edge)
            }
            // Two edges to one block choose between their arguments.
            (Op::Jcc, Some(yes), Some(no)) if self.target(yes) == self.target(no) && self.is_inner(yes, 2) => {
                let condition = self.condition()?;
                let pairs = self.arguments(yes).zip(self.arguments(no));
                let (t, choose) = (self.t, |yes, no| self.t.choose(condition, yes, no));
                let chosen = pairs
                    .map(|(yes, no)| if t.width(yes) > 64 { t.by_pieces(yes, no, choose) } else { choose(yes, no) });
                let chosen: Vec<_> = chosen.collect();
                self.enter(yes, &chosen);
                return Ok(());
            }
            _ => Stop::Leave(inst),
        });
        self.check_at_rest()
    }

    /// Takes `edge`, and gives these terms to the parameters at its end.
    fn enter(&mut self, edge: Edge, terms: &[Term]) {
        let (function, target) = (self.function, self.target(edge));
        function.problem.params_of(target).iter().zip(terms).for_each(|(&value, &term)| self.compute(value, term));
        self.go_to(target);
    }

    /// Goes on along the spine.
    pub fn follow(&mut self, edge: Edge) -> Checked {
        ensure!(self.is_inner(edge, 1), "source", "another way leads into the middle of the code");
        self.enter(edge, &self.arguments(edge).collect::<Vec<_>>());
        Ok(())
    }

    /// Starts any one trip round the loop that it waits at, with this state.
    pub fn enter_loop(&mut self, edge: Edge, state: &[Term]) {
        self.enter(edge, state);
        self.flags = Flags::Unknown;
        self.forget_memory();
    }

    /// If it waits at a branch: the condition, and the edges for true and false.
    pub fn fork(&mut self) -> Checked<Option<(Term, Edge, Edge)>> {
        let (Stop::Leave(_), Op::Jcc) = (self.run()?, self.code.op) else { return Ok(None) };
        let mut edges = self.edges();
        let condition = self.condition()?;
        Ok(edges.next().zip(edges.next()).map(|(yes, no)| (condition, yes, no)))
    }

    /// If it waits at a direct jump: the edge.
    pub fn jump(&mut self) -> Checked<Option<Edge>> {
        let is_jump = matches!(self.run()?, Stop::Leave(_) | Stop::Loop(_)) && self.code.op == Op::Jmp;
        Ok(self.edges().next().filter(|_| is_jump && self.code.args[0] == Arg::None))
    }

    /// Goes back to a fork that has been left, to take its other edge.
    pub fn turn_back(&mut self, edge: Edge) -> Checked {
        self.flags = Flags::Unknown;
        self.follow(edge)
    }

    /// Runs the block at the end of `edge` to its first stop, lets `look` at that, and forgets what it defined.
    pub fn aside<T>(&mut self, edge: Edge, look: impl FnOnce(&Self, Stop) -> T) -> Checked<T> {
        ensure!(!self.kept.starts[self.target(edge).index()], "source", "it leaves the block too early");
        self.trail = Some(Vec::new());
        self.enter(edge, &self.arguments(edge).collect::<Vec<_>>());
        let stop = self.run()?;
        let seen = look(self, stop);
        self.rewind(0);
        self.trail = None;
        Ok(seen)
    }

    fn rewind(&mut self, kept: usize) {
        let forgotten = self.trail.iter_mut().flat_map(|trail| trail.drain(kept..));
        forgotten.for_each(|value| self.kept.values[value.index()] = None);
    }

    /// Follows every path from the jump that it waits at to the start of a block of the source.
    pub fn exits(&mut self, exits: &mut Vec<Exit>) -> Checked {
        let (mut paths, mut condition) = (Vec::new(), self.t.bit(true));
        self.trail = Some(Vec::new());
        for _ in 0..MOST_STEPS + 4 * self.function.problem.edges.len() {
            match self.run()? {
                Stop::Leave(_) => self.branch_out(condition, &mut paths, exits)?,
                Stop::Trap => exits.push(Exit { condition, edge: None, arguments: Vec::new() }),
                other => reject!("source", "the code {other}, where the source only branches"),
            }
            let Some(path) = paths.pop() else {
                self.rewind(0);
                self.trail = None;
                return Ok(());
            };
            self.rewind(path.defined);
            self.enter(path.edge, &self.arguments(path.edge).collect::<Vec<_>>());
            (condition, self.flags) = (path.condition, path.flags);
        }
        reject!("source", "the ways out of the block do not end")
    }

    /// Adds each edge of the jump that it waits at to the `exits`, or else to the `paths` that go on.
    fn branch_out(&mut self, reached: Term, paths: &mut Vec<Path>, exits: &mut Vec<Exit>) -> Checked {
        let t = self.t;
        let mut edges = self.edges();
        let (direct, computed) = match (self.code.op, self.code.args[0]) {
            (Op::Jcc, _) => {
                let condition = self.condition()?;
                ([Some((condition, edges.next())), Some((t.not(condition), edges.next()))], Vec::new())
            }
            (_, Arg::None) => ([Some((t.bit(true), edges.next())), None], Vec::new()),
            _ => ([None; 2], self.computed_choices()?),
        };
        for (choice, edge) in direct.into_iter().flatten().chain(computed) {
            let condition = if t.as_number(reached) == Some(1) { choice } else { t.and(reached, choice) };
            let defined = self.trail.as_ref().map_or(0, Vec::len);
            match edge {
                _ if t.as_number(condition) == Some(0) => {}
                Some(edge) if !self.kept.starts[self.target(edge).index()] => {
                    paths.push(Path { condition, edge, flags: self.flags, defined });
                }
                _ => exits.push(Exit {
                    condition,
                    edge,
                    arguments: edge.map_or(Vec::new(), |edge| self.arguments(edge).collect()),
                }),
            }
        }
        Ok(())
    }

    /// The edges of a jump through a table or to a label, each with when it is taken.
    fn computed_choices(&mut self) -> Checked<Vec<(Term, Option<Edge>)>> {
        let (t, target) = (self.t, self.read(0, 64)?);
        ensure!(matches!(self.stop, Some(Stop::Leave(_))), "source", "one instruction has two effects");
        let Some((table, index, entry)) = self.table else {
            let own = self.function.problem.blocks[self.block.index()].edges.range();
            let labels =
                self.function.labels.iter().zip(&self.kept.labels).filter(|(it, _)| own.contains(&it.0.index()));
            let mut choices: Vec<_> =
                labels.map(|(it, &place)| (t.equal(target, t.place(place)), Some(it.0))).collect();
            let is_known = choices.iter().fold(t.bit(false), |any, &(is_it, _)| t.or(any, is_it));
            choices.push((t.not(is_known), None));
            return Ok(choices);
        };
        let through_table = t.add(t.place(Place::Table(table)), t.sign_extend(entry, 64));
        ensure!(target == through_table, "source", "a jump does not go where its table says");
        let (mut choices, mut first) = (Vec::new(), 0);
        for run in self.function.tables[table as usize].chunk_by(|a, b| a == b) {
            let offset = t.offset(index, -first);
            choices.push((t.below(offset, t.number(run.len() as u64, 64)), Some(run[0])));
            first += run.len() as i64;
        }
        choices.push((t.not(t.below(index, t.like(index, first))), None));
        Ok(choices)
    }
}

impl std::fmt::Display for Stop {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(match self {
            Self::Load { .. } => "makes a volatile load",
            Self::Store { .. } => "stores",
            Self::Update { .. } => "makes an atomic update",
            Self::CompareExchange { .. } => "compares and exchanges",
            Self::Probe(_) => "touches the stack",
            Self::Stack(_) => "moves the stack pointer",
            Self::Fence => "has a fence",
            Self::Breakpoint => "has a breakpoint",
            Self::Trap => "traps",
            Self::Call(_) => "calls",
            Self::Return(_) => "returns",
            Self::Intrinsic(_) => "runs an intrinsic",
            Self::Assembly(_) => "has inline assembly",
            Self::Loop(_) => "enters a loop",
            Self::Leave(_) => "jumps",
        })
    }
}
