//! Which register a value gets, and which value gives one up.

use regcert_model::{Class, Constraint, Inst, Reg, Value};

use super::Walk;
use crate::Feature;
use crate::cost::{RELOAD, REMAT, SPILL};
use crate::liveness::NextRead;
use crate::plan::Policy;
use crate::registers::{bit, lowest, members, prefer};
use crate::urgency::Urgency;

/// What a planned value is worth to a walk that does not adapt: more than any other.
const PLANNED: f32 = 1e6;

/// What it is worth beyond its next reload to an adaptive walk: the plan found that it has more reads to come.
const TENURE: f32 = 0.5;
/// How many instructions ahead a borrowed register is checked against the plan.
const HORIZON: u32 = 64;
/// The worth from which a value is moved to a free register rather than dropped.
const WORTH_MOVING: f32 = 0.2;

impl Walk<'_> {
    /// The register that the plan gives `value` here.
    #[inline]
    pub(super) fn planned(&self, value: Value) -> Option<Reg> {
        let home = self.plan.homes[self.state.file.peek(value).leader.index()];
        if home.is_some() || self.plan.pieces.is_empty() {
            return home;
        }
        self.plan.piece_at(value, 2 * self.inst.0).or_else(|| self.plan.piece_at(value, 2 * self.inst.0 + 1))
    }

    #[inline]
    pub(super) fn favourite(&self, value: Value) -> Option<Reg> {
        if self.plan.policy == Policy::Exact {
            return self.planned(value);
        }
        let favourite = self.state.favourites[self.state.file.peek(value).leader.index()];
        favourite.filter(|&reg| !(self.frameless && self.is_callee_saved(reg)))
    }

    #[inline]
    pub(super) fn is_callee_saved(&self, reg: Reg) -> bool {
        self.analysis.registers.callee_saved[reg.class() as usize] & bit(reg) != 0
    }

    #[inline]
    pub(super) fn need_urgencies(&mut self) {
        if !core::mem::replace(&mut self.has_urgencies, true) {
            self.state.urgencies.compute(self.problem, self.analysis);
        }
    }

    /// The urgency of `value` once this instruction is done.
    #[inline]
    pub(super) fn urgency(&mut self, value: Value) -> Urgency {
        let now = self.inst.0 + 1;
        match self.state.file.peek(value).next {
            NextRead::NEVER => Urgency::default(),
            NextRead::BEYOND if self.adaptive() => {
                self.need_urgencies();
                self.state.urgencies.gather(self.problem, self.analysis, self.block);
                self.state.urgencies.at_exit[value.index()].through(Urgency::between(
                    self.analysis,
                    now,
                    self.block_end,
                ))
            }
            NextRead::BEYOND => Urgency::default(),
            NextRead(read) => Urgency::between(self.analysis, now, read.max(now)),
        }
    }

    /// What it is expected to save to keep `value` in a register of either kind, for each run of this block.
    #[inline]
    pub(super) fn worth(&mut self, value: Value, callee_saved: bool) -> f32 {
        let urgency = self.urgency(value);
        let urgency = urgency.of_kind(callee_saved);
        let tenant = self.state.file.peek(value);
        let needs_store = tenant.dirty && tenant.regs != 0 && tenant.store_freq < self.freq;
        let worth = urgency * if tenant.constant { REMAT } else { RELOAD + if needs_store { SPILL } else { 0.0 } };
        let may_evict = self.adaptive() && self.options.has(Feature::Eviction);
        match self.planned(value) {
            Some(_) if !may_evict && tenant.next != NextRead::NEVER => PLANNED + worth,
            Some(_) if urgency > 1e-6 && !tenant.constant => TENURE + worth,
            _ => worth,
        }
    }

    /// The kinds of register that `value` is worth a move to.
    pub(super) fn worthwhile(&mut self, value: Value) -> u64 {
        let caller_saved = self.analysis.registers.caller_saved(self.state.file.peek(value).class);
        let mut if_worth = |callee_saved, regs| if self.worth(value, callee_saved) > WORTH_MOVING { regs } else { 0 };
        if_worth(false, caller_saved) | if_worth(true, !caller_saved)
    }

    /// The occupied register among `candidates` whose value is least worth keeping, and that worth.
    pub(super) fn victim(&mut self, class: Class, candidates: u64) -> Option<(Reg, f32)> {
        let mut best: Option<(Reg, f32)> = None;
        for reg in members(class, candidates) {
            let value = self.state.file.holder(reg);
            let is_spare = !self.state.file.peek(value).regs.is_power_of_two() && self.favourite(value) != Some(reg);
            let worth = if is_spare { -1.0 } else { self.worth(value, self.is_callee_saved(reg)) };
            if best.is_none_or(|(_, least)| worth < least) {
                best = Some((reg, worth));
            }
        }
        best
    }

    /// Whether saving `worth` on each run of this block pays for one more callee-saved register.
    #[inline]
    pub(super) fn repays_saving(&self, worth: f32) -> bool {
        worth * self.freq >= (RELOAD + SPILL) * self.analysis.flow.freq[0]
    }

    /// The best of `candidates`, of which there is one at least, for `value`. Those in `vacant` can be had for nothing.
    #[inline]
    pub(super) fn best_register(&mut self, value: Value, class: Class, candidates: u64, vacant: u64) -> Reg {
        match self.favourite(value) {
            Some(reg)
                if candidates & vacant & bit(reg) != 0 && reg.class() == class && self.planned(value).is_some() =>
            {
                reg
            }
            favourite => {
                self.second_best(value, class, candidates, vacant, favourite.filter(|reg| reg.class() == class))
            }
        }
    }

    fn second_best(&mut self, value: Value, class: Class, candidates: u64, vacant: u64, favourite: Option<Reg>) -> Reg {
        if let Some(reg) = favourite.filter(|&reg| candidates & !vacant & bit(reg) != 0)
            && self.planned(value).is_some()
            && self.gives_way(reg)
        {
            return reg;
        }
        let free = candidates & vacant;
        if free & self.paid_for[class as usize] != 0 {
            return self.best_free(value, class, free & self.paid_for[class as usize]);
        }
        match self.victim(class, candidates & !vacant) {
            Some((reg, worth)) if free == 0 || !self.repays_saving(worth) => reg,
            _ => {
                self.paid_for[class as usize] |= bit(lowest(class, free));
                lowest(class, free)
            }
        }
    }

    /// Whether the value in `reg` should leave it to the value that was planned there.
    fn gives_way(&self, reg: Reg) -> bool {
        let squatter = self.state.file.holder(reg);
        let favourite = self.favourite(squatter).filter(|_| self.planned(squatter).is_some());
        let has_other = !self.state.file.peek(squatter).regs.is_power_of_two();
        match favourite {
            Some(favourite) if favourite == reg => false,
            Some(favourite) => has_other || self.state.file.is_free(favourite),
            None => has_other || !self.adaptive(),
        }
    }

    /// The register among `free` that `value` is likely to keep longest without being in the way.
    pub(super) fn best_free(&mut self, value: Value, class: Class, free: u64) -> Reg {
        let tenant = *self.state.file.peek(value);
        let (now, caller_saved) = (self.inst.0 + 1, self.analysis.registers.caller_saved(class));
        let until = if tenant.next == NextRead::NEVER { now } else { tenant.next.0.clamp(now, self.block_end) };
        if self.plan.policy == Policy::Exact {
            return lowest(class, prefer(prefer(free, caller_saved), !self.plan.used[class as usize]));
        }
        let crosses_call = self.analysis.has_call(now, until);
        let mut choices = prefer(
            free,
            if crosses_call {
                !caller_saved
            } else if self.frameless {
                caller_saved
            } else {
                free
            },
        );
        if !crosses_call && until < self.block_end && tenant.next.0 == until {
            choices = prefer(choices, self.fixed_at(Inst(until), value, class));
        }
        if self.analysis.widest[class as usize].is_some() && !choices.is_power_of_two() {
            let end = (2 * until + 1).min(2 * self.block_end).min(2 * (now + HORIZON));
            choices = prefer(choices, !self.plan.occupancy[class as usize].during(2 * now - 1, end));
        }
        let favourite = self.favourite(value).filter(|reg| reg.class() == class).map_or(0, bit);
        let reg = lowest(class, prefer(prefer(choices, favourite), caller_saved));
        if class == tenant.class && self.planned(value).is_none() {
            self.state.favourites[tenant.leader.index()] = Some(reg);
        }
        reg
    }

    /// The registers that `inst` fixes `value` to.
    fn fixed_at(&self, inst: Inst, value: Value, class: Class) -> u64 {
        // Looking through a very long list for each of its values would take quadratic time.
        let operands = self.problem.operands_of(inst).iter().take(32).filter(|operand| operand.value == value);
        operands.fold(0, |regs, operand| match operand.constraint {
            Constraint::Fixed(reg) if reg.class() == class => regs | bit(reg),
            _ => regs,
        })
    }

    /// Takes the best of `candidates` for `value`, and frees it. Its old value may move to any free one of `refuges`.
    #[inline]
    pub(super) fn take_register(&mut self, value: Value, class: Class, candidates: u64, refuges: u64) -> Reg {
        let reg = self.best_register(value, class, candidates, !self.state.file.occupied[class as usize]);
        if !self.state.file.is_free(reg) {
            self.vacate(reg, refuges, value);
        }
        reg
    }

    pub(super) fn vacate(&mut self, reg: Reg, refuges: u64, by: Value) {
        let squatter = self.state.file.holder(reg);
        let is_only_copy = self.state.file.peek(squatter).regs.is_power_of_two();
        let class = reg.class();
        let mut free = refuges & self.paid_for[class as usize] & !self.state.file.occupied[class as usize];
        if is_only_copy && free != 0 {
            free &= self.worthwhile(squatter);
        }
        if is_only_copy && free != 0 {
            let refuge = self.best_register(squatter, class, free, free);
            self.relocate(reg, refuge);
        } else {
            self.evict(reg, Some(by));
        }
    }
}
