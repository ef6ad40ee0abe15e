//! The state at the top of a block.
//!
//! Where paths meet, an adaptive walk holds a vote. Each edge votes, with its frequency, for the values that it brings
//! in registers. A value is admitted if the reloads that this saves later outweigh those that it costs on the other
//! edges, and gets the register with most votes. So hot paths keep their state and cold ones pay: this is where ranges
//! are split around loops and cold calls.

use alloc::vec::Vec;

use regcert_model::{Block, Class, Edge, Reg, Span, Value};

use super::Walk;
use super::file::Held;
use crate::cost::{MOVE, RELOAD, REMAT, SPILL};
use crate::liveness::NextRead;
use crate::plan::Policy;
use crate::registers::{lowest, prefer};
use crate::trace::Event;
use crate::urgency::Urgency;
use crate::{Error, Feature};

/// Added to the urgency of a planned value, which unlike the others can count on keeping its register.
const PLANNED_BONUS: f32 = 0.3;
/// The urgency below which a value is as good as lost anyway.
const FORLORN: f32 = 1e-6;
/// The share of the winning register's votes from which the favourite register is taken instead.
const LOYALTY: f32 = 0.5;

/// The votes for one value, as sums of edge frequencies.
#[derive(Clone, Copy)]
struct Ballot {
    value: Value,
    /// The last edge that voted, since an edge may bring a value in two registers.
    last_edge: Option<Edge>,
    /// The edges on which a register costs no more than memory.
    present: f32,
    /// The edges on which memory would cost a store.
    dirty: f32,
    /// The edges that bring it in its favourite register.
    favoured: f32,
    favourite: Option<Reg>,
    /// The register that leads a majority count, its lead, and its votes since it has led.
    reg: Option<Reg>,
    lead: f32,
    votes: f32,
    score: f32,
}

#[derive(Default)]
pub(super) struct Buffers {
    ballots: Vec<Ballot>,
    /// By value: its ballot, if that names it.
    ballot_of: Vec<u32>,
}

/// The frequencies of a block's incoming edges.
#[derive(Clone, Copy, Default)]
struct Turnout {
    known: f32,
    /// Back edges on the first walk.
    unknown: f32,
    is_header: bool,
}

impl Walk<'_> {
    /// Sets up the register file for the current block. It holds the final state of `previous`.
    #[inline]
    pub(super) fn enter(&mut self, previous: Block) -> Result<(), Error> {
        let block = self.block;
        self.stamp(block);
        let inherited = match self.analysis.flow.incoming(block) {
            _ if block == Block(0) => return Ok(()),
            [only] if self.problem.params_of(block).is_empty() && self.plan.policy != Policy::Exact => {
                Some(self.analysis.flow.source[only.index()])
            }
            _ => None,
        };
        let inherited = inherited.filter(|source| self.state.visits[source.index()].stranded_at_exit.is_empty());
        self.state.visits[block.index()].inherits = inherited.is_some();
        if let Some(source) = inherited {
            if source != previous {
                self.state.file.restore(&self.state.held[self.state.visits[source.index()].exit.range()]);
            }
            self.state.file.each(|file, reg, value| _ = (!file.is_stamped(value)).then(|| file.release(reg)));
            return Ok(());
        }
        self.state.file.clear();
        if self.is_sealed(block) {
            return self.enter_sealed();
        }
        if self.adaptive() && self.options.has(Feature::Splitting) {
            self.hold_vote()
        } else {
            self.follow_plan()
        }
        self.state.visits[block.index()].entry = self.state.file.snapshot(&mut self.state.held);
        self.state.visits[block.index()].stranded_at_entry = Span::default();
        Ok(())
    }

    /// Marks the values that are live into `block`, and tells each its next read.
    #[inline]
    pub(super) fn stamp(&mut self, block: Block) {
        let (file, liveness) = (&mut self.state.file, &self.analysis.liveness);
        file.stamp += 1;
        let stamp = file.stamp;
        let mut mark = |value, next, index: usize| {
            let tenant = file.tenant(value);
            (tenant.stamp, tenant.next, tenant.entry_index) = (stamp, next, index as u32);
        };
        let range = liveness.live_in_range(block);
        liveness.live_ins[range.clone()].iter().zip(range).for_each(|(live, index)| mark(live.value, live.next, index));
        for index in self.problem.blocks[block.index()].params.range() {
            if liveness.param_next[index] != NextRead::NEVER {
                mark(self.problem.params[index], liveness.param_next[index], liveness.live_ins.len() + index);
            }
        }
    }

    /// Whether `value` is live into the block last stamped, other than as a parameter.
    #[inline]
    pub(super) fn passes_through(&self, value: Value) -> bool {
        self.state.file.is_stamped(value)
            && (self.state.file.peek(value).entry_index as usize) < self.analysis.liveness.live_ins.len()
    }

    fn follow_plan(&mut self) {
        let live_in = self.analysis.liveness.live_in(self.block).iter().map(|live| &live.value);
        for &value in live_in.chain(self.problem.params_of(self.block)) {
            if let Some(reg) = self.planned(value)
                && self.state.file.is_free(reg)
                && self.state.file.is_stamped(value)
            {
                self.admit(value, reg, true);
            }
        }
    }

    #[inline]
    fn admit(&mut self, value: Value, reg: Reg, dirty: bool) {
        self.state.file.occupy(reg, value);
        let tenant = self.state.file.tenant(value);
        tenant.dirty = dirty && !tenant.constant && self.analysis.facts[value.index()].arrives_in.is_none();
    }

    fn hold_vote(&mut self) {
        self.state.join.ballot_of.resize(self.problem.values.len(), 0);
        let mut ballots = core::mem::take(&mut self.state.join.ballots);
        ballots.clear();
        let mut turnout = Turnout::default();
        for &edge in self.analysis.flow.incoming(self.block) {
            let visit = self.state.visits[self.analysis.flow.source[edge.index()].index()];
            turnout.is_header |= visit.walk < self.walk;
            if visit.walk == 0 {
                turnout.unknown += self.analysis.flow.edge_freq[edge.index()];
            } else {
                turnout.known += self.analysis.flow.edge_freq[edge.index()];
                self.collect_votes(edge, visit.exit, &mut ballots);
            }
        }
        if turnout.unknown > 0.0 {
            self.nominate(turnout, &mut ballots);
        }
        self.count(turnout, &mut ballots);
        self.seat(turnout, &mut ballots);
        self.state.join.ballots = ballots;
    }

    #[inline]
    fn ballot<'b>(&mut self, value: Value, ballots: &'b mut Vec<Ballot>) -> &'b mut Ballot {
        let mut index = self.state.join.ballot_of[value.index()] as usize;
        if ballots.get(index).is_none_or(|ballot| ballot.value != value) {
            index = ballots.len();
            self.state.join.ballot_of[value.index()] = index as u32;
            let (present, dirty, favoured, lead, votes, score) = Default::default();
            let favourite = self.favourite(value);
            ballots.push(Ballot {
                value,
                last_edge: None,
                present,
                dirty,
                favoured,
                favourite,
                reg: None,
                lead,
                votes,
                score,
            });
        }
        &mut ballots[index]
    }

    fn collect_votes(&mut self, edge: Edge, exit: Span, ballots: &mut Vec<Ballot>) {
        let freq = self.analysis.flow.edge_freq[edge.index()];
        for index in exit.range() {
            let held = self.state.held[index];
            if self.passes_through(held.value) {
                self.ballot(held.value, ballots).vote(edge, freq, Some(held.reg), held.dirty);
            }
        }
        let args = self.problem.args_of(&self.problem.edges[edge.index()]);
        for (&param, &arg) in self.problem.params_of(self.block).iter().zip(args) {
            if !self.state.file.is_stamped(param) {
                continue;
            }
            let needs_copy = self.state.file.peek(arg).constant || !self.share_slot(arg, param);
            if needs_copy {
                self.ballot(param, ballots).vote(edge, freq, None, true);
            }
            for index in exit.range() {
                let Held { value, reg, dirty } = self.state.held[index];
                if value == arg {
                    self.ballot(param, ballots).vote(edge, freq, Some(reg), dirty);
                }
            }
        }
    }

    #[inline]
    fn urgency_at_entry(&self, value: Value) -> Urgency {
        let (index, urgencies) = (self.state.file.peek(value).entry_index as usize, &self.state.urgencies);
        urgencies.live_ins.get(index).copied().unwrap_or_else(|| urgencies.params[index - urgencies.live_ins.len()])
    }

    /// At a loop header, adds the values that no edge has brought yet but that would repay a load before the loop.
    fn nominate(&mut self, turnout: Turnout, ballots: &mut Vec<Ballot>) {
        let live_in = self.analysis.liveness.live_in(self.block).iter().map(|live| &live.value);
        for &value in live_in.chain(self.problem.params_of(self.block)) {
            let index = self.state.join.ballot_of[value.index()] as usize;
            if self.state.file.is_stamped(value) && ballots.get(index).is_none_or(|ballot| ballot.value != value) {
                self.need_urgencies();
                if self.urgency_at_entry(value).callee_saved * self.freq > turnout.known {
                    self.ballot(value, ballots);
                }
            }
        }
    }

    /// What admitting the ballot's value to a register of either kind is expected to save.
    #[inline]
    fn score(&self, ballot: &Ballot, turnout: Turnout, callee_saved: bool) -> f32 {
        let urgency = self.urgency_at_entry(ballot.value);
        let urgency = urgency.of_kind(callee_saved);
        let urgency =
            if urgency > FORLORN && self.planned(ballot.value).is_some() { urgency + PLANNED_BONUS } else { urgency };
        let load = if self.state.file.peek(ballot.value).constant { REMAT } else { RELOAD };
        load * (urgency * self.freq - (turnout.known - ballot.present)) + SPILL * ballot.dirty * urgency.min(1.0)
            - MOVE * (ballot.present - ballot.votes)
    }

    /// Gives each ballot the register that it wants most, and drops those that lose.
    fn count(&mut self, turnout: Turnout, ballots: &mut Vec<Ballot>) {
        let mut unanimous = true;
        for ballot in ballots.iter_mut() {
            let planned = self.planned(ballot.value).is_some();
            let support = ballot.favoured + if planned { turnout.unknown } else { 0.0 };
            // A parameter's argument goes where the parameter is not: to follow it would be to chase it.
            let same_kind = |(first, second)| self.is_callee_saved(first) == self.is_callee_saved(second);
            let keeps_choice = turnout.is_header
                && !self.passes_through(ballot.value)
                && self.walk > 1
                && ballot.reg.zip(ballot.favourite).is_some_and(same_kind);
            if ballot.favourite.is_some() && (ballot.reg.is_none() || keeps_choice || support >= LOYALTY * ballot.votes)
            {
                (ballot.reg, ballot.votes) = (ballot.favourite, ballot.favoured);
            }
            unanimous &= ballot.votes >= turnout.known;
        }
        if unanimous {
            return;
        }
        self.need_urgencies();
        for ballot in ballots.iter_mut() {
            ballot.score = self.score(ballot, turnout, ballot.reg.is_none_or(|reg| self.is_callee_saved(reg)));
        }
        ballots.sort_by(|first, second| second.score.total_cmp(&first.score));
        let mut room = self.paid_for.map(u64::count_ones);
        ballots.retain(|ballot| {
            let room = &mut room[self.state.file.peek(ballot.value).class as usize];
            let admitted = ballot.score >= 0.0 && *room > 0;
            *room -= u32::from(admitted);
            if !admitted && ballot.present > 0.0 {
                self.trace.record(ballot.value, Event::Split { block: self.block, reg: None });
            }
            admitted
        });
        ballots.sort_by(|first, second| second.votes.total_cmp(&first.votes));
    }

    /// Gives the admitted values their registers: first those that can have the one they want.
    fn seat(&mut self, turnout: Turnout, ballots: &mut Vec<Ballot>) {
        ballots.retain(|ballot| match ballot.reg.filter(|&reg| self.state.file.is_free(reg)) {
            Some(reg) => {
                self.seat_in(ballot, reg, turnout);
                false
            }
            None => true,
        });
        ballots.sort_by(|first, second| second.score.total_cmp(&first.score));
        for ballot in ballots.iter_mut() {
            self.need_urgencies();
            ballot.votes = 0.0;
            let class = self.state.file.peek(ballot.value).class;
            let caller_saved = self.analysis.registers.caller_saved(class);
            let (near, far) = (self.score(ballot, turnout, false), self.score(ballot, turnout, true));
            let worthwhile = if near > 0.0 { caller_saved } else { 0 } | if far > 0.0 { !caller_saved } else { 0 };
            let free = worthwhile & self.paid_for[class as usize] & !self.state.file.occupied[class as usize];
            if free != 0 {
                let kind = if far > 1.5 * near && !self.frameless { !caller_saved } else { caller_saved };
                self.seat_in(ballot, self.quietest(class, prefer(free, kind)), turnout);
            }
        }
    }

    /// The register among `free` that the plan leaves alone for longest from here on.
    fn quietest(&self, class: Class, mut free: u64) -> Reg {
        let (start, last) = (2 * self.inst.0, 2 * self.problem.insts.len() as u32);
        for length in [2, 8, 32, 128] {
            free = prefer(free, !self.plan.occupancy[class as usize].during(start, last.min(start + length)));
        }
        lowest(class, free)
    }

    #[inline]
    fn seat_in(&mut self, ballot: &Ballot, reg: Reg, turnout: Turnout) {
        let value = ballot.value;
        let changes = !self.passes_through(value) || self.analysis.facts[value.index()].reassigned;
        self.admit(value, reg, ballot.dirty > 0.0 || changes && turnout.unknown > 0.0);
        if self.planned(value).is_none() {
            self.state.favourites[self.state.file.peek(value).leader.index()] = Some(reg);
        }
        if ballot.votes < turnout.known {
            self.trace.record(value, Event::Split { block: self.block, reg: Some(reg) });
        }
    }

    /// Whether some back edge fails to bring a value in the register that its header chose.
    pub(super) fn loops_disagree(&self) -> bool {
        let Self { problem, analysis, state, .. } = self;
        let disagrees = |(edge, source): (&regcert_model::EdgeData, &Block)| {
            let (entry, exit) = (state.visits[edge.target.index()].entry, state.visits[source.index()].exit);
            // The blocks' states were recorded in the order of the walk.
            entry.start < exit.start
                && !state.visits[edge.target.index()].inherits
                && state.held[entry.range()].iter().any(|wanted| {
                    let param = problem.params_of(edge.target).iter().position(|&param| param == wanted.value);
                    let value = param.map_or(wanted.value, |index| problem.args_of(edge)[index]);
                    !state.held[exit.range()].iter().any(|held| (held.value, held.reg) == (value, wanted.reg))
                })
        };
        analysis.flow.has_loops && problem.edges.iter().zip(&analysis.flow.source).any(disagrees)
    }
}

impl Ballot {
    #[inline]
    fn vote(&mut self, edge: Edge, freq: f32, reg: Option<Reg>, dirty: bool) {
        if self.last_edge.replace(edge) != Some(edge) {
            self.present += freq;
            self.dirty += if dirty { freq } else { 0.0 };
        }
        if reg.is_none() {
            return;
        }
        if reg == self.favourite {
            self.favoured += freq;
        }
        if reg == self.reg {
            (self.lead, self.votes) = (self.lead + freq, self.votes + freq);
        } else if freq > self.lead {
            (self.reg, self.lead, self.votes) = (reg, freq - self.lead, freq);
        } else {
            self.lead -= freq;
        }
    }
}
