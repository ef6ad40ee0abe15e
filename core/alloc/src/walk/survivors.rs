//! The values that live through a constrained instruction and are in its way.
//!
//! Each moves to a register that the instruction leaves alone, takes one from a value that is worth less, or goes to
//! memory. This is where a range is split around a call.

use regcert_model::{Class, Loc, Reg, Value};

use super::Walk;
use super::constrained::{Claim, Claimed};

use crate::liveness::NextRead;
use crate::moves::Source;
use crate::registers::{Masks, bit, lowest, members};
use crate::trace::Event;
use crate::{Error, Feature};

/// How much more a value must be worth than the one whose register it takes.
const MARGIN: f32 = 0.5;

/// The worth from which an input is loaded into a safe register first.
const WORTH_KEEPING: f32 = 1.0;

impl Walk<'_> {
    /// Brings the inputs to their places and the survivors to safety. The file is left as the instruction leaves it,
    /// but for the results and the inputs that die.
    pub(super) fn set_up(&mut self, claims: &[Claim], claimed: &Claimed) -> Result<(), Error> {
        self.state.constrained.arrivals.clear();
        let lost = Class::ALL.map(|class| self.shelter_class(class, claims, claimed));
        let mut kept: Masks = [0, 1, 2].map(|class| self.state.file.occupied[class] & !lost[class]);
        let mut served: Masks = [0; 3];
        for claim in claims.iter().filter(|claim| !claim.operand.role.writes()) {
            let (value, tenant) = (claim.operand.value, *self.state.file.peek(claim.operand.value));
            match claim.location {
                Loc::Reg(reg) if reg.class() == tenant.class && tenant.regs & bit(reg) != 0 => {
                    kept[reg.class() as usize] |= bit(reg)
                }
                Loc::Reg(reg) if served[reg.class() as usize] & bit(reg) != 0 => {}
                Loc::Reg(reg) => {
                    served[reg.class() as usize] |= bit(reg);
                    self.state.moves.add(claim.location, self.source(value), tenant.ty);
                }
                slot if slot == self.home(value) => self.store(value),
                slot => self.state.moves.add(slot, self.source(value), tenant.ty),
            }
        }
        for index in 0..self.state.constrained.arrivals.len() {
            let (reg, value) = self.state.constrained.arrivals[index];
            if claimed.inputs[reg.class() as usize] & bit(reg) == 0 {
                self.state.moves.add(Loc::Reg(reg), self.source(value), self.state.file.peek(value).ty);
            }
        }
        self.emit_parallel(self.inst, kept)?;
        for class in Class::ALL {
            members(class, lost[class as usize]).for_each(|reg| self.state.file.release(reg));
        }
        for index in 0..self.state.constrained.arrivals.len() {
            let (reg, value) = self.state.constrained.arrivals[index];
            self.state.file.occupy(reg, value);
        }
        Ok(())
    }

    /// Decides the fate of one class's values, and returns the registers that lose theirs.
    fn shelter_class(&mut self, class: Class, claims: &[Claim], claimed: &Claimed) -> u64 {
        let index = class as usize;
        if self.state.file.occupied[index] | claimed.inputs[index] == 0 {
            return 0;
        }
        let (allocatable, destroyed) = (self.analysis.registers.allocatable[index], self.state.constrained.destroyed);
        let safe = allocatable & !(destroyed.regs[index] | claimed.inputs[index] | claimed.outputs[index]);
        self.reload_ahead(class, claims, safe);
        let mut lost = self.state.file.occupied[index] & (destroyed.regs[index] | claimed.outputs[index]);
        for reg in members(class, self.state.file.occupied[index] & self.analysis.registers.partly_saved[index]) {
            lost |= bit(reg) & self.lost_for(self.state.file.holder(reg), class);
        }
        for reg in members(class, claimed.inputs[index] & allocatable & !lost) {
            if !self.state.file.is_free(reg)
                && self.state.file.holder(reg) != self.state.constrained.inputs[reg.index()]
            {
                lost |= bit(reg);
            }
        }
        for reg in
            members(class, claimed.inputs[index] & allocatable & !(claimed.outputs[index] | destroyed.regs[index]))
        {
            let value = self.state.constrained.inputs[reg.index()];
            let tenant = self.state.file.peek(value);
            if tenant.class == class && bit(reg) & (tenant.regs | self.lost_for(value, class)) == 0 {
                if tenant.regs == 0 {
                    self.state.file.tenant(value).dirty = false;
                }
                self.state.constrained.arrivals.push((reg, value));
            }
        }
        self.shelter(class, safe, lost, claimed)
    }

    /// Loads an input that is needed again soon into a safe register first, so that one load serves both reads.
    fn reload_ahead(&mut self, class: Class, claims: &[Claim], safe: u64) {
        for claim in claims.iter().filter(|claim| !claim.operand.role.writes()) {
            let (value, tenant) = (claim.operand.value, *self.state.file.peek(claim.operand.value));
            if tenant.regs != 0
                || tenant.class != class
                || tenant.constant
                || tenant.next == NextRead::NEVER
                || !self.adaptive()
            {
                continue;
            }
            let usable = safe & self.paid_for[class as usize] & !self.lost_for(value, class);
            let survives = matches!(claim.location, Loc::Reg(reg) if self.lost_for(value, class) & bit(reg) == 0);
            let free = usable & !self.state.file.occupied[class as usize];
            if free != 0 && !survives && self.worth(value, self.is_callee_saved(lowest(class, free))) > WORTH_KEEPING {
                let reg = self.best_register(value, class, free, free);
                self.load(value, reg);
            }
        }
    }

    /// Finds room among `safe` for the values whose registers are all `lost`. Returns `lost` with those that made room.
    fn shelter(&mut self, class: Class, mut safe: u64, mut lost: u64, claimed: &Claimed) -> u64 {
        let mut homeless = core::mem::take(&mut self.state.constrained.homeless);
        let callee_saved = safe & self.analysis.registers.caller_saved(class) == 0;
        for reg in members(class, lost) {
            let (value, arrivals) = (self.state.file.holder(reg), &self.state.constrained.arrivals);
            let tenant = self.state.file.peek(value);
            let is_first_and_last = tenant.regs & !lost == 0 && lowest(class, tenant.regs) == reg;
            if is_first_and_last
                && tenant.next != NextRead::NEVER
                && arrivals.iter().all(|&(_, arriving)| arriving != value)
            {
                homeless.push((0.0, value));
            }
        }
        // Planned values go home first; the others compete for what is left.
        homeless.retain(|&(_, value)| match self.favourite(value).filter(|_| self.planned(value).is_some()) {
            Some(reg) if safe & bit(reg) & !self.lost_for(value, class) != 0 && self.is_vacant(reg) => {
                self.move_aside(value, reg, &mut safe, &mut lost);
                false
            }
            _ => true,
        });
        if safe != 0 {
            homeless.iter_mut().for_each(|(worth, value)| *worth = self.worth(*value, callee_saved));
            homeless.sort_by(|first, second| second.0.total_cmp(&first.0));
        }
        for (_, value) in homeless.drain(..) {
            match self.find_shelter(value, safe & !self.lost_for(value, class), lost) {
                Some(reg) => self.move_aside(value, reg, &mut safe, &mut lost),
                None => self.drop_value(value, claimed),
            }
        }
        self.state.constrained.homeless = homeless;
        lost
    }

    /// Whether `reg` holds nothing that outlives the instruction.
    #[inline]
    fn is_vacant(&self, reg: Reg) -> bool {
        self.state.file.is_free(reg) || self.state.file.peek(self.state.file.holder(reg)).next == NextRead::NEVER
    }

    fn find_shelter(&mut self, value: Value, safe: u64, lost: u64) -> Option<Reg> {
        let class = self.state.file.peek(value).class;
        if safe == 0 {
            return None;
        }
        let vacant: u64 =
            members(class, safe).filter(|&reg| lost & bit(reg) != 0 || self.is_vacant(reg)).map(bit).sum();
        let caller_saved = self.analysis.registers.caller_saved(class);
        let worthwhile = self.worthwhile(value);
        let free = vacant & worthwhile & self.paid_for[class as usize];
        if free != 0 {
            return Some(self.best_register(value, class, free, free));
        }
        if !self.adaptive() {
            return None;
        }
        let (near, far) = (self.worth(value, false), self.worth(value, true));
        let victim = self.victim(class, safe & !vacant & worthwhile).filter(|_| self.options.has(Feature::Eviction));
        let gain =
            victim.map_or(0.0, |(reg, worth)| if self.is_callee_saved(reg) { far } else { near } - worth.max(0.0));
        if vacant & !caller_saved != 0 && self.repays_saving(far - gain.max(0.0)) {
            let reg = lowest(class, vacant & !caller_saved);
            self.paid_for[class as usize] |= bit(reg);
            return Some(reg);
        }
        victim.filter(|_| gain > MARGIN).map(|(reg, _)| reg)
    }

    /// Has `value` move to `reg`, at the expense of whatever is there.
    fn move_aside(&mut self, value: Value, reg: Reg, safe: &mut u64, lost: &mut u64) {
        if !self.state.file.is_free(reg) && *lost & bit(reg) == 0 {
            *lost |= bit(reg);
            let victim = self.state.file.holder(reg);
            if !self.is_vacant(reg) && self.state.file.peek(victim).regs & !*lost == 0 {
                self.store(victim);
                self.trace.record(victim, Event::Evicted { inst: self.inst, reg, by: Some(value) });
            }
        }
        *safe &= !bit(reg);
        self.state.constrained.arrivals.push((reg, value));
        self.trace.record(value, Event::Moved { inst: self.inst, reg });
    }

    fn drop_value(&mut self, value: Value, claimed: &Claimed) {
        self.store(value);
        if let Source::Place(Loc::Reg(reg)) = self.source(value) {
            let is_input = claimed.inputs[reg.class() as usize] & bit(reg) != 0;
            let by = is_input.then(|| self.state.constrained.inputs[reg.index()]).filter(|&by| by != value);
            self.trace.record(value, Event::Evicted { inst: self.inst, reg, by });
        }
    }
}
