//! The fixed point: a state for each label that describes every path to it.
//!
//! Labels are swept in order of address until none changes. A fault counts only if it was met in the last visit to
//! its stretch of code, when the state was final.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::bases::{Base, Site};
use super::fault::{Fault, Problem, Reason};
use super::graph::{Code, Flow, Graph};
use super::machine::{Callees, Machine, Settings, Summary};
use super::state::State;
use super::value::{Destination, Table, Value};
use crate::audit::abi::Location;

/// The work allowed for each instruction, and for any function, before it is given up as too complex.
const VISITS_PER_INSTRUCTION: usize = 100;
const LEAST_BUDGET: usize = 100_000;
/// The most instructions in a loop that is settled within one sweep.
const SHORT_LOOP: u32 = 64;
/// How often `rsp` may be revised at one label before its bounds are given up.
const PATIENCE: u8 = 6;

/// Unwind data's claim: from `address` on, the caller's `rsp` is `register + offset`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FrameRule {
    pub register: u8,
    pub offset: i64,
}

#[derive(Clone, Copy, Default)]
struct Progress {
    /// The number of the last visit; 0 until there has been one.
    visit: u32,
    reached: bool,
    queued: bool,
    revisions: u8,
}

#[derive(Default)]
struct Labels {
    states: Vec<State>,
    progress: Vec<Progress>,
    /// The labels to visit, by sweep and then by address.
    queue: BinaryHeap<Reverse<(u32, u32)>>,
    sweep: u32,
}

/// Interprets one function after another, keeping its buffers.
#[derive(Default)]
pub struct Engine {
    pub(super) machine: Machine,
    labels: Labels,
    /// For each of the machine's faults, the label and the visit that met it.
    origins: Vec<(u32, u32)>,
    /// For each of the graph's indirect jumps that was reached: where it goes, and whether a frame is in use there.
    pub destinations: Vec<Option<(Destination, bool)>>,
    pub(super) faults: Vec<Fault>,
}

impl Engine {
    /// Runs to the fixed point, and tells whether every rule holds.
    pub fn solve(&mut self, code: Code<'_>, settings: Settings, callees: &dyn Callees) -> bool {
        self.machine.enter(settings);
        self.labels.reset(code.graph.labels.len());
        self.origins.clear();
        self.destinations.clear();
        self.destinations.resize(code.graph.indirects.len(), None);
        self.labels.arrive(code.graph, &mut self.machine, None, code.graph.entry);

        let mut budget = LEAST_BUDGET + VISITS_PER_INSTRUCTION * (code.instructions.len() + code.graph.targets.len());
        let mut visit = 0;
        while let Some(Reverse((sweep, label))) = self.labels.queue.pop() {
            visit += 1;
            self.labels.sweep = sweep;
            let progress = &mut self.labels.progress[label as usize];
            (progress.queued, progress.visit) = (false, visit);
            self.machine.state.clone_from(&self.labels.states[label as usize]);
            let work = self.run(code, callees, code.graph.labels[label as usize].instruction);
            self.origins.resize(self.machine.faults.len(), (label, visit));
            budget = budget.saturating_sub(work);
            if budget == 0 {
                break;
            }
        }

        let is_final = |&(label, visit): &(u32, u32)| self.labels.progress[label as usize].visit == visit;
        let faults = self.machine.faults.iter().zip(&self.origins).filter(|(_, origin)| is_final(origin));
        self.faults.clear();
        self.faults.extend(faults.map(|(fault, _)| *fault));
        if budget == 0 {
            self.faults =
                vec![Fault { at: code.graph.entry, problem: Problem::Unfollowed(Reason::TooComplex), certain: false }];
        }
        self.problems().all(Problem::is_warning)
    }

    /// Executes from the label at `at` to the next label, and returns the amount of work done.
    fn run(&mut self, code: Code<'_>, callees: &dyn Callees, mut at: u32) -> usize {
        let Self { machine, labels, destinations, .. } = self;
        let mut work = 0;
        loop {
            work += 1;
            if let Flow::Indirect(indirect) = code.graph.nodes[at as usize].flow {
                let has_frame = machine.state.stack_pointer() != (Base::ENTRY, 0);
                destinations[indirect as usize] =
                    Some((machine.destination(&code.instructions[at as usize]), has_frame));
            }
            let next = machine.advance(code, callees, at, |machine, target| {
                work += 1;
                labels.arrive(code.graph, machine, Some(at), target);
            });
            match next {
                Some(next) if code.graph.label(next).is_none() => at = next,
                Some(next) => {
                    labels.arrive(code.graph, machine, Some(at), next);
                    return work;
                }
                None => return work,
            }
        }
    }

    /// What the last [`Self::solve`] could not rule out.
    pub fn problems(&self) -> impl Iterator<Item = Problem> {
        self.faults.iter().map(|fault| fault.problem)
    }

    /// Set if the last function solved may make a misaligned call: to whether its state shows that it does.
    pub fn misaligned_call(&self) -> Option<bool> {
        self.faults
            .iter()
            .filter(|fault| matches!(fault.problem, Problem::Misaligned(_)))
            .map(|fault| fault.certain)
            .max()
    }

    /// What the last function solved does to its caller. Only [`Settings::summarize`] makes the exit state meaningful.
    pub fn summary(&self) -> &Summary {
        &self.machine.summary
    }

    /// The tables whose entries the last function solved adds to an address.
    pub fn tables(&self) -> &[Table] {
        &self.machine.tables
    }

    /// The state that describes all paths to the label at the instruction `at`.
    pub(super) fn solved(&self, graph: &Graph, at: u32) -> Option<&State> {
        graph.label(at).filter(|&label| self.labels.progress[label].reached).map(|label| &self.labels.states[label])
    }

    /// Whether paths reach the instruction `at` with different stack pointers.
    pub(super) fn stacks_disagree(&self, graph: &Graph, at: u32) -> bool {
        graph.label(at).is_some_and(|label| self.labels.progress[label].revisions > 0)
    }

    /// Compares unwind data with the solved states, and adds a warning at the first instruction where it is wrong.
    pub fn check_unwind(
        &mut self,
        code: Code<'_>,
        callees: &dyn Callees,
        rule_at: impl Fn(&iced_x86::Instruction) -> Option<FrameRule>,
    ) {
        for (label, state) in code
            .graph
            .labels
            .iter()
            .zip(&self.labels.states)
            .zip(&self.labels.progress)
            .filter_map(|((label, state), progress)| progress.reached.then_some((label, state)))
        {
            self.machine.state.clone_from(state);
            let mut next = Some(label.instruction);
            while let Some(at) = next {
                if let Some(rule) = rule_at(&code.instructions[at as usize])
                    && let Value::Stack { base: Base::ENTRY, offset, .. } =
                        self.machine.state.get(Location(rule.register))
                    && let error = rule.offset.saturating_add(i64::from(offset) - 8)
                    && error != 0
                {
                    return self.faults.push(Fault { at, problem: Problem::Unwind(error), certain: true });
                }
                next = self.machine.advance(code, callees, at, |_, _| {}).filter(|&at| code.graph.label(at).is_none());
            }
        }
    }
}

impl Labels {
    fn reset(&mut self, count: usize) {
        if self.states.len() < count {
            self.states.resize_with(count, State::default);
        }
        self.progress.clear();
        self.progress.resize(count, Progress::default());
        self.queue.clear();
        self.sweep = 0;
    }

    /// Brings the machine's state to the label at `target`, by an edge from the instruction `from`.
    fn arrive(&mut self, graph: &Graph, machine: &mut Machine, from: Option<u32>, target: u32) {
        let Some(label) = graph.label(target) else { return };
        let (state, progress) = (&mut self.states[label], &mut self.progress[label]);
        // A short loop settles before the code after it sees the constants of its first round.
        let waits = from.is_some_and(|from| target < from.saturating_sub(SHORT_LOOP));
        // Every cycle comes back to some meeting that has been visited, though not always by a backward edge.
        let widen = progress.visit != 0;
        let changed = if !progress.reached || !graph.labels[label].is_meeting {
            let changed = !progress.reached || *state != machine.state;
            state.clone_from(&machine.state);
            changed
        } else if progress.revisions == 0 && state.stack_pointer() == machine.state.stack_pointer() {
            state.absorb(&machine.state, &machine.bases, widen)
        } else {
            meet_on_new_base(state, progress, machine, target, widen)
        };
        progress.reached = true;
        if changed && !std::mem::replace(&mut progress.queued, true) {
            self.queue.push(Reverse((self.sweep + u32::from(waits), label as u32)));
        }
    }
}

/// Merges states whose stack pointers differ, or once did. Tells whether the label's state changed.
fn meet_on_new_base(state: &mut State, progress: &mut Progress, machine: &mut Machine, at: u32, widen: bool) -> bool {
    let old = state.get(Location::RSP);
    let met = state.meet_stack_pointers(&machine.state, at, &mut machine.bases, progress.revisions >= PATIENCE);
    let new = met.unwrap_or_else(|| {
        machine.faults.push(Fault { at, problem: Problem::StackPointerLost, certain: false });
        Value::stack(Base::FOREIGN, 0)
    });
    let mut arriving = machine.state.clone();
    arriving.forget(Site::Meeting(at), &machine.bases);
    if new != old {
        progress.revisions = progress.revisions.saturating_add(1);
        state.forget(Site::Meeting(at), &machine.bases);
        state.set(Location::RSP, new);
    }
    state.absorb(&arriving, &machine.bases, widen) | (new != old)
}
