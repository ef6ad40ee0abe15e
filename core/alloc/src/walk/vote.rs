//! How an adaptive walk chooses the registers' contents where paths meet.
//!
//! Each edge votes, with its frequency, for the values that it brings in registers. A value is admitted if the reloads
//! that this saves later outweigh those that it costs on the other edges, and gets the register with most votes. So hot
//! paths keep their state and cold ones pay: this is where ranges are split around loops and cold calls.

use alloc::vec::Vec;

use regcert_model::{Class, Edge, Reg, Span, Value};

use super::Walk;
use super::file::Held;
use crate::position::{Position, Segment};
use crate::registers::{ByClass, Mask, lowest, prefer};
use crate::trace::Event;
use crate::tuning::{
    CALLEE_SAVED_ADVANTAGE, CLEAN_SHARE, HOPELESS_URGENCY, LOYALTY, MOVE, PLANNED_URGENCY_BONUS, QUIET_STRETCHES,
    RELOAD, REMAT, SPILL,
};
use crate::urgency::{Kind, Urgency};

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
    /// The register that leads the count, its lead, and its votes since it has led.
    reg: Option<Reg>,
    lead: f32,
    votes: f32,
    /// What admitting it is expected to save.
    score: f32,
}

impl Ballot {
    fn blank(value: Value, favourite: Option<Reg>) -> Self {
        let (present, dirty, favoured, lead, votes, score) = Default::default();
        Self { value, last_edge: None, present, dirty, favoured, favourite, reg: None, lead, votes, score }
    }

    #[inline]
    fn vote(&mut self, edge: Edge, freq: f32, reg: Option<Reg>, dirty: bool) {
        if self.last_edge != Some(edge) {
            self.last_edge = Some(edge);
            self.present += freq;
            if dirty {
                self.dirty += freq;
            }
        }
        if reg.is_none() {
            return;
        }
        if reg == self.favourite {
            self.favoured += freq;
        }
        // A weighted Boyer–Moore count: it finds a register with a majority, if there is one, without a table of all.
        if reg == self.reg {
            (self.lead, self.votes) = (self.lead + freq, self.votes + freq);
        } else if freq > self.lead {
            (self.reg, self.lead, self.votes) = (reg, freq - self.lead, freq);
        } else {
            self.lead -= freq;
        }
    }
}

#[derive(Default)]
pub(super) struct Buffers {
    ballots: Vec<Ballot>,
    /// By value: its ballot, if that names it. So it never has to be cleared.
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
    /// Fills the register file, which is empty.
    pub(super) fn hold_vote(&mut self) {
        self.state.vote.ballot_of.resize(self.problem.values.len(), 0);
        let mut ballots = core::mem::take(&mut self.state.vote.ballots);
        ballots.clear();
        let mut turnout = Turnout::default();
        for &edge in self.analysis.flow.incoming(self.block) {
            let visit = self.state.visits[self.analysis.flow.source(edge).index()];
            turnout.is_header |= visit.walk < self.walk;
            if visit.walk == 0 {
                turnout.unknown += self.analysis.flow.edge_freq[edge.index()];
            } else {
                // On the second walk, a back edge votes with what it had on the first.
                turnout.known += self.analysis.flow.edge_freq[edge.index()];
                self.collect_votes(edge, visit.exit, &mut ballots);
            }
        }
        if turnout.unknown > 0.0 {
            self.nominate(turnout, &mut ballots);
        }
        ballots.iter_mut().for_each(|ballot| self.settle_register(ballot, turnout));
        // If all edges agree there is nothing to weigh, and no urgency is needed.
        if !ballots.iter().all(|ballot| ballot.votes >= turnout.known) {
            self.drop_losers(turnout, &mut ballots);
        }
        self.seat(turnout, &mut ballots);
        self.state.vote.ballots = ballots;
    }

    #[inline]
    fn find_ballot(&self, value: Value, ballots: &[Ballot]) -> Option<usize> {
        let index = self.state.vote.ballot_of[value.index()] as usize;
        ballots.get(index).is_some_and(|ballot| ballot.value == value).then_some(index)
    }

    /// The ballot of `value`, which is made if it has none.
    #[inline]
    fn ballot<'b>(&mut self, value: Value, ballots: &'b mut Vec<Ballot>) -> &'b mut Ballot {
        let index = self.find_ballot(value, ballots).unwrap_or_else(|| {
            self.state.vote.ballot_of[value.index()] = ballots.len() as u32;
            ballots.push(Ballot::blank(value, self.favourite(value)));
            ballots.len() - 1
        });
        &mut ballots[index]
    }

    /// `exit` is what the source of `edge` has in registers.
    fn collect_votes(&mut self, edge: Edge, exit: Span, ballots: &mut Vec<Ballot>) {
        let freq = self.analysis.flow.edge_freq[edge.index()];
        for index in exit.range() {
            let Held { value, reg, dirty } = self.state.held[index];
            if self.passes_through(value) {
                self.ballot(value, ballots).vote(edge, freq, Some(reg), dirty);
            }
        }
        let args = self.problem.args_of(&self.problem.edges[edge.index()]);
        for (&param, &arg) in self.problem.params_of(self.block).iter().zip(args) {
            if !self.state.file.is_live_in(param) {
                continue;
            }
            // If the argument has to be copied anyway, into a register is no dearer than into memory.
            if self.state.file[arg].constant || !self.share_slot(arg, param) {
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
        debug_assert!(self.has_urgencies);
        match self.param_index(value) {
            Some(index) => self.state.urgencies.params[index],
            None => self.state.urgencies.live_ins[self.state.file[value].entry_index as usize],
        }
    }

    /// At a loop header, adds the values that no edge has brought yet but that would repay a load before the loop.
    fn nominate(&mut self, turnout: Turnout, ballots: &mut Vec<Ballot>) {
        let live_in = self.analysis.liveness.live_in(self.block).iter().map(|live| &live.value);
        for &value in live_in.chain(self.problem.params_of(self.block)) {
            if self.state.file.is_live_in(value) && self.find_ballot(value, ballots).is_none() {
                self.need_urgencies();
                if self.urgency_at_entry(value).of_kind(Kind::CalleeSaved) * self.freq > turnout.known {
                    self.ballot(value, ballots);
                }
            }
        }
    }

    /// Decides between the register that led the count and the value's favourite, which later joins will want too.
    #[inline]
    fn settle_register(&self, ballot: &mut Ballot, turnout: Turnout) {
        let Some(favourite) = ballot.favourite else { return };
        // The back edges that have not voted are likely to follow the plan.
        let support = ballot.favoured + if self.planned(ballot.value).is_some() { turnout.unknown } else { 0.0 };
        // A parameter's argument goes where the parameter is not: to follow it would be to chase it.
        let keeps_first_choice = |leading| {
            let is_loop_param = turnout.is_header && !self.passes_through(ballot.value);
            is_loop_param && self.walk > 1 && self.kind_of(leading) == self.kind_of(favourite)
        };
        if ballot.reg.is_none_or(keeps_first_choice) || support >= LOYALTY * ballot.votes {
            (ballot.reg, ballot.votes) = (Some(favourite), ballot.favoured);
        }
    }

    /// What admitting the ballot's value to a register of this `kind` is expected to save.
    #[inline]
    fn score(&self, ballot: &Ballot, turnout: Turnout, kind: Kind) -> f32 {
        let mut urgency = self.urgency_at_entry(ballot.value).of_kind(kind);
        if urgency > HOPELESS_URGENCY && self.planned(ballot.value).is_some() {
            urgency += PLANNED_URGENCY_BONUS;
        }
        let load = if self.state.file[ballot.value].constant { REMAT } else { RELOAD };
        // Loads saved after the join, less those added on the edges that lack the value.
        let loads = urgency * self.freq - (turnout.known - ballot.present);
        // The stores on the edges are saved only if it keeps its register until it is read.
        let stores = SPILL * ballot.dirty * urgency.min(1.0);
        let moves = ballot.present - ballot.votes;
        load * loads + stores - MOVE * moves
    }

    /// Keeps the best ballots that gain something and that there are registers for, the best supported first.
    fn drop_losers(&mut self, turnout: Turnout, ballots: &mut Vec<Ballot>) {
        self.need_urgencies();
        for ballot in ballots.iter_mut() {
            ballot.score = self.score(ballot, turnout, ballot.reg.map_or(Kind::CalleeSaved, |reg| self.kind_of(reg)));
        }
        ballots.sort_by(|first, second| second.score.total_cmp(&first.score));
        let mut room = ByClass::from_fn(|class| self.paid_for[class].count_ones());
        ballots.retain(|ballot| {
            let room = &mut room[self.state.file[ballot.value].class];
            let is_admitted = ballot.score >= 0.0 && *room > 0;
            if is_admitted {
                *room -= 1;
            } else if ballot.present > 0.0 {
                self.trace.record(ballot.value, Event::Split { block: self.block, reg: None });
            }
            is_admitted
        });
        ballots.sort_by(|first, second| second.votes.total_cmp(&first.votes));
    }

    /// Gives the admitted values their registers: first those that can have the one they want.
    fn seat(&mut self, turnout: Turnout, ballots: &mut Vec<Ballot>) {
        ballots.retain(|ballot| {
            let Some(reg) = ballot.reg.filter(|&reg| self.state.file.is_free(reg)) else { return true };
            self.seat_in(ballot, reg, turnout);
            false
        });
        ballots.sort_by(|first, second| second.score.total_cmp(&first.score));
        for ballot in ballots.iter_mut() {
            // In another register it needs a move on every edge, so it must be weighed again.
            ballot.votes = 0.0;
            if let Some(reg) = self.other_seat(ballot, turnout) {
                self.seat_in(ballot, reg, turnout);
            }
        }
    }

    fn other_seat(&mut self, ballot: &Ballot, turnout: Turnout) -> Option<Reg> {
        self.need_urgencies();
        let class = self.state.file[ballot.value].class;
        let caller_saved = self.analysis.registers.caller_saved(class);
        let [cheap, lasting] = [Kind::CallerSaved, Kind::CalleeSaved].map(|kind| self.score(ballot, turnout, kind));
        let worthwhile = (if cheap > 0.0 { caller_saved } else { 0 }) | (if lasting > 0.0 { !caller_saved } else { 0 });
        let free = worthwhile & self.free_and_paid_for(class);
        let kind =
            if lasting > CALLEE_SAVED_ADVANTAGE * cheap && !self.frameless { !caller_saved } else { caller_saved };
        (free != 0).then(|| self.quietest(class, prefer(free, kind)))
    }

    /// The register among `free` that the plan leaves alone for longest from here on.
    fn quietest(&self, class: Class, mut free: Mask) -> Reg {
        let (start, last) = (Position::read(self.inst), Position::end(self.problem));
        for insts in QUIET_STRETCHES {
            free = prefer(
                free,
                !self.plan.occupancy[class].during(Segment::new(start, last.min(start.plus_insts(insts)))),
            );
        }
        lowest(class, free)
    }

    #[inline]
    fn seat_in(&mut self, ballot: &Ballot, reg: Reg, turnout: Turnout) {
        let value = ballot.value;
        // To call it clean would oblige each edge to store it. An unseen back edge will have to if the loop changes it.
        let may_change = !self.passes_through(value) || self.analysis.facts[value.index()].reassigned;
        self.admit(value, reg, ballot.dirty > CLEAN_SHARE * turnout.known || (may_change && turnout.unknown > 0.0));
        self.remember(value, reg);
        if ballot.votes < turnout.known {
            self.trace.record(value, Event::Split { block: self.block, reg: Some(reg) });
        }
    }
}
