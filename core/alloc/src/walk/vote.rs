//! How an adaptive walk chooses the registers' contents where paths meet outside loops.
//!
//! Each edge votes, with its frequency, for the values that it brings in registers. A value is admitted if the reloads
//! that this saves later outweigh those that it costs on the other edges, and gets the register with most votes. So hot
//! paths keep their state and cold ones pay: this is where ranges are split around cold calls.

use alloc::vec::Vec;

use regcert_model::{Class, Edge, Reg, Span, Value};

use super::Walk;
use super::file::Held;
use crate::position::{Position, Segment};
use crate::registers::{ByClass, Mask, lowest, prefer};
use crate::trace::Event;
use crate::tuning::{LOYALTY, MOVE, QUIET_STRETCHES, RELOAD, REMAT, SPILL};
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

    /// Decides between the register that led the count and the value's favourite, which later joins will want too.
    #[inline]
    fn settle_register(&mut self) {
        if self.favourite.is_some() && (self.reg.is_none() || self.favoured >= LOYALTY * self.votes) {
            (self.reg, self.votes) = (self.favourite, self.favoured);
        }
    }
}

#[derive(Default)]
pub(super) struct Buffers {
    ballots: Vec<Ballot>,
    /// By value: its ballot, if that names it. So it never has to be cleared.
    ballot_of: Vec<u32>,
}

impl Walk<'_> {
    /// Fills the register file, which is empty.
    pub(super) fn hold_vote(&mut self) {
        self.state.vote.ballot_of.resize(self.problem.values.len(), 0);
        let mut ballots = core::mem::take(&mut self.state.vote.ballots);
        ballots.clear();
        // The sum of the edges' frequencies.
        let mut turnout = 0.0;
        for &edge in self.analysis.flow.incoming(self.block) {
            turnout += self.analysis.flow.edge_freq[edge.index()];
            self.collect_votes(edge, self.state.visits[self.analysis.flow.source(edge).index()].exit, &mut ballots);
        }
        ballots.iter_mut().for_each(Ballot::settle_register);
        // If all edges agree there is nothing to weigh, and no urgency is needed.
        if !ballots.iter().all(|ballot| ballot.votes >= turnout) {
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

    /// What admitting the ballot's value to a register of this `kind` is expected to save.
    #[inline]
    fn score(&self, ballot: &Ballot, turnout: f32, kind: Kind) -> f32 {
        let urgency = self.urgency_at_entry(ballot.value).of_kind(kind);
        let load = if self.state.file[ballot.value].constant { REMAT } else { RELOAD };
        // Loads saved after the join, less those added on the edges that lack the value.
        let loads = urgency * self.freq - (turnout - ballot.present);
        // The stores on the edges are saved only if it keeps its register until it is read.
        let stores = SPILL * ballot.dirty * urgency.min(1.0);
        let moves = ballot.present - ballot.votes;
        load * loads + stores - MOVE * moves
    }

    /// Keeps the best ballots that gain something and that there are registers for, the best supported first.
    fn drop_losers(&mut self, turnout: f32, ballots: &mut Vec<Ballot>) {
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
    fn seat(&mut self, turnout: f32, ballots: &mut Vec<Ballot>) {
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

    fn other_seat(&mut self, ballot: &Ballot, turnout: f32) -> Option<Reg> {
        self.need_urgencies();
        let class = self.state.file[ballot.value].class;
        let caller_saved = self.analysis.registers.caller_saved(class);
        let [cheap, lasting] = [Kind::CallerSaved, Kind::CalleeSaved].map(|kind| self.score(ballot, turnout, kind));
        let worthwhile = (if cheap > 0.0 { caller_saved } else { 0 }) | (if lasting > 0.0 { !caller_saved } else { 0 });
        let free = worthwhile & self.free_and_paid_for(class);
        let kind = if lasting > cheap && !self.frameless { !caller_saved } else { caller_saved };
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
    fn seat_in(&mut self, ballot: &Ballot, reg: Reg, turnout: f32) {
        let value = ballot.value;
        // To call it clean would oblige each edge to store it.
        self.admit(value, reg, ballot.dirty > 0.0);
        self.remember(value, reg);
        if ballot.votes < turnout {
            self.trace.record(value, Event::Split { block: self.block, reg: Some(reg) });
        }
    }
}
