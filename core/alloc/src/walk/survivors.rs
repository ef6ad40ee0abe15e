//! The values that live through a constrained instruction and are in its way.
//!
//! Each moves to a *safe* register, which the instruction leaves alone; takes one from a value that costs less to evict;
//! or goes to memory. This is where a range is split around a call.
//!
//! While fates are decided, the register file still shows the state before the instruction, since the one parallel move
//! that carries them out reads from that. The changes wait in two places: the registers that are *lost*, and the
//! *arrivals*.

use alloc::vec::Vec;

use regcert_model::{Class, Loc, Reg, Value};

use super::Walk;
use super::constrained::{Claim, Claimed};
use crate::error::Error;
use crate::options::Feature;
use crate::registers::{Mask, Masks, bit, has, lowest, mask_of, members};
use crate::trace::Event;

use crate::tuning::MOVE;
use crate::urgency::Kind;

#[derive(Default)]
pub(super) struct Buffers {
    /// The values that are about to lose their last registers, each after its eviction cost.
    displaced: Vec<(f32, Value)>,
    /// The registers that will hold another value after the instruction, apart from its results.
    arrivals: Vec<(Reg, Value)>,
}

/// One class's registers, while fates are decided.
struct Room {
    /// Those that the instruction leaves alone, and that no arrival has taken yet.
    safe: Mask,
    /// Those that are occupied, and will lose their values.
    lost: Mask,
}

impl Walk<'_> {
    /// Brings the inputs to their places and the survivors to safety. The file is left as the instruction leaves it,
    /// but for the results and the inputs that die.
    pub(super) fn set_up(&mut self, claims: &[Claim], claimed: &Claimed) -> Result<(), Error> {
        self.state.survivors.arrivals.clear();
        let lost = Masks::from_fn(|class| self.decide_fates(class, claimed));
        let staying = Masks::from_fn(|class| self.state.file.occupied[class] & !lost[class]);
        let in_place = self.gather_inputs(claims);
        for index in 0..self.state.survivors.arrivals.len() {
            let (reg, value) = self.state.survivors.arrivals[index];
            // An input that stays on in its register has its move already.
            if !claimed.inputs.contains(reg) {
                self.state.moves.add(Loc::Reg(reg), self.source(value), self.state.file[value].ty);
            }
        }
        self.emit_parallel(self.inst, staying | in_place)?;
        lost.for_each(|reg| self.state.file.release(reg));
        for &(reg, value) in &self.state.survivors.arrivals {
            self.state.file.occupy(reg, value);
        }
        Ok(())
    }

    /// Adds the moves that bring the inputs to their places, and returns the registers that need none.
    fn gather_inputs(&mut self, claims: &[Claim]) -> Masks {
        let (mut in_place, mut served) = (Masks::NONE, Masks::NONE);
        for claim in claims.iter().filter(|claim| claim.reads()) {
            let (value, state) = (claim.operand.value, self.state.file[claim.operand.value]);
            match claim.location {
                Loc::Reg(reg) if state.is_in(reg) => in_place.insert(reg),
                // Two operands may read one register, which must not get two moves.
                Loc::Reg(reg) if served.contains(reg) => {}
                Loc::Reg(reg) => {
                    served.insert(reg);
                    self.state.moves.add(claim.location, self.source(value), state.ty);
                }
                slot if slot == self.slot_of(value) => self.store(value),
                slot => self.state.moves.add(slot, self.source(value), state.ty),
            }
        }
        in_place
    }

    /// Decides the fate of one class's values, and returns the registers that lose theirs.
    fn decide_fates(&mut self, class: Class, claimed: &Claimed) -> Mask {
        if self.state.file.occupied[class] | claimed.inputs[class] == 0 {
            return 0;
        }
        let written = self.state.constrained.destroyed.regs[class] | claimed.outputs[class];
        let allocatable = self.analysis.registers.allocatable[class];
        let (inputs, safe) = (allocatable & claimed.inputs[class], allocatable & !(written | claimed.inputs[class]));

        let mut room = Room { safe, lost: self.lost_registers(class, written, inputs) };
        self.keep_inputs(class, inputs & !written);
        self.shelter(class, &mut room, claimed);
        room.lost
    }

    /// The occupied registers that are written, lose bytes that their value needs, or must bring in another value.
    fn lost_registers(&self, class: Class, written: Mask, inputs: Mask) -> Mask {
        let (file, occupied) = (&self.state.file, self.state.file.occupied[class]);
        let partly_saved = members(class, occupied & self.analysis.registers.partly_saved[class]);
        let cut = partly_saved.filter(|&reg| has(self.lost_for(file.holder(reg), class), reg));
        let brings_another = |&reg: &Reg| file.holder(reg) != self.state.constrained.inputs[reg.index()];
        (occupied & written)
            | mask_of(cut)
            | mask_of(members(class, occupied & inputs & !written).filter(brings_another))
    }

    /// Lets the inputs stay on in those of `regs` that they are brought to. It costs nothing, and may save a reload.
    fn keep_inputs(&mut self, class: Class, regs: Mask) {
        for reg in members(class, regs) {
            let value = self.state.constrained.inputs[reg.index()];
            let state = self.state.file[value];
            if !state.is_in(reg) && !has(self.lost_for(value, class), reg) {
                // If it comes from its slot, that is up to date.
                self.state.file[value].dirty = state.needs_store();
                self.state.survivors.arrivals.push((reg, value));
            }
        }
    }

    /// Finds room for the values whose registers are all lost.
    fn shelter(&mut self, class: Class, room: &mut Room, claimed: &Claimed) {
        let mut displaced = core::mem::take(&mut self.state.survivors.displaced);
        displaced.extend(members(class, room.lost).filter_map(|reg| Some((0.0, self.displaced_from(reg, room.lost)?))));
        let at_call = room.safe & self.analysis.registers.caller_saved(class) == 0;
        // Planned values go to their own registers first; the others compete for what is left, the costliest first.
        displaced.retain(|&(_, value)| {
            let is_open =
                |&reg: &Reg| has(room.safe & !self.lost_for(value, class), reg) && self.state.file.is_vacant(reg);
            let Some(reg) = self.rightful(value).filter(is_open) else { return true };
            self.move_aside(value, reg, room);
            false
        });
        if room.safe != 0 {
            let kind = if at_call { Kind::CalleeSaved } else { Kind::CallerSaved };
            displaced.iter_mut().for_each(|(cost, value)| *cost = self.eviction_cost(*value, kind));
            displaced.sort_by(|first, second| second.0.total_cmp(&first.0));
        }
        for (_, value) in displaced.drain(..) {
            match self.find_shelter(value, room.safe & !self.lost_for(value, class), room.lost) {
                Some(reg) => self.move_aside(value, reg, room),
                None => self.send_to_memory(value, claimed),
            }
        }
        self.state.survivors.displaced = displaced;
    }

    /// The value in `reg`, if it lives on and will be in no register. Only its lowest register names it, so it counts once.
    #[inline]
    fn displaced_from(&self, reg: Reg, lost: Mask) -> Option<Value> {
        let value = self.state.file.holder(reg);
        let state = &self.state.file[value];
        let loses_all = state.regs & !lost == 0 && state.any_register() == Some(reg);
        let arrives = || self.state.survivors.arrivals.iter().any(|&(_, arriving)| arriving == value);
        (loses_all && !state.is_dead() && !arrives()).then_some(value)
    }

    /// The best of three: a register that is there for the taking, one that has yet to be saved, and another's.
    fn find_shelter(&mut self, value: Value, safe: Mask, lost: Mask) -> Option<Reg> {
        if safe == 0 {
            return None;
        }
        let class = self.state.file[value].class;
        let vacant = mask_of(members(class, safe).filter(|&reg| has(lost, reg) || self.state.file.is_vacant(reg)));
        let worthwhile = self.worth_moving_to(value);
        let free = vacant & worthwhile & self.paid_for[class];
        if free != 0 {
            return Some(self.best_register(value, class, free, free));
        }
        if !self.is_adaptive() {
            return None;
        }
        let victim = self.cheapest_victim(class, safe & !vacant & worthwhile);
        let victim = victim.filter(|_| self.options.has(Feature::Eviction));
        let gain_by_eviction =
            victim.map_or(0.0, |(reg, cost)| self.eviction_cost(value, self.kind_of(reg)) - cost.max(0.0));
        // A new callee-saved register has to repay its saving out of what it gains beyond the eviction.
        let unused = vacant & !self.analysis.registers.caller_saved(class);
        let gain_by_saving = self.eviction_cost(value, Kind::CalleeSaved) - gain_by_eviction.max(0.0);
        if unused != 0 && self.repays_saving(gain_by_saving) {
            let reg = lowest(class, unused);
            self.paid_for.insert(reg);
            return Some(reg);
        }
        victim.filter(|_| gain_by_eviction > MOVE).map(|(reg, _)| reg)
    }

    /// Has `value` move to `reg`, at the expense of whatever is there.
    fn move_aside(&mut self, value: Value, reg: Reg, room: &mut Room) {
        debug_assert!(has(room.safe, reg));
        if !self.state.file.is_free(reg) && !has(room.lost, reg) {
            room.lost |= bit(reg);
            let victim = self.state.file.holder(reg);
            let state = &self.state.file[victim];
            if !state.is_dead() && state.regs & !room.lost == 0 {
                self.store(victim);
                self.trace.record(victim, Event::Evicted { inst: self.inst, reg, by: Some(value) });
            }
        }
        room.safe &= !bit(reg);
        self.state.survivors.arrivals.push((reg, value));
        self.trace.record(value, Event::Moved { inst: self.inst, reg });
    }

    fn send_to_memory(&mut self, value: Value, claimed: &Claimed) {
        self.store(value);
        if let Some(reg) = self.state.file[value].any_register() {
            let input = claimed.inputs.contains(reg).then(|| self.state.constrained.inputs[reg.index()]);
            self.trace.record(value, Event::Evicted { inst: self.inst, reg, by: input.filter(|&by| by != value) });
        }
    }
}
