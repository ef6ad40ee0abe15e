//! Any instruction at all: its operands are placed together, as a small constraint problem.
//!
//! Each input (with the result tied to it) and each other result is a claim on one place. Claims that need a register
//! are served most constrained first, with backtracking; those that may stay in memory come last. Then the values in
//! the way find shelter (`survivors`), and one parallel move sets everything up.

use alloc::vec::Vec;

use regcert_model::{Area, Class, Constraint, Inst, InstKind, Loc, Operand, Reg, Role, Value};

use super::Walk;
use crate::Error;
use crate::analysis::Destroyed;
use crate::liveness::{NextRead, Segment};
use crate::registers::{Masks, bit, lowest, members, prefer};
use crate::slots::{ALWAYS, number_of, numbered};

/// How many dead ends the search may meet. Only instructions that do not fit come near it.
const DEAD_ENDS: u32 = 20_000;

/// One place that the instruction needs.
#[derive(Clone, Copy)]
pub(super) struct Claim {
    /// The index of its operand, and of the result tied to it.
    index: usize,
    tied: Option<usize>,
    pub operand: Operand,
    class: Class,
    /// The registers that its constraint allows.
    allowed: u64,
    /// Whether memory will do.
    optional: bool,
    pub location: Loc,
}

impl Claim {
    fn writes(&self) -> bool {
        self.tied.is_some() || self.operand.role.writes()
    }
}

/// The registers claimed so far.
#[derive(Clone, Copy, Default)]
pub(super) struct Claimed {
    pub inputs: Masks,
    pub outputs: Masks,
    early: Masks,
    late: Masks,
}

pub(super) struct Buffers {
    pub claims: Vec<Claim>,
    /// By register, where it is claimed as an input.
    pub inputs: [Value; 256],
    pub homeless: Vec<(f32, Value)>,
    pub arrivals: Vec<(Reg, Value)>,
    pub destroyed: Destroyed,
    dead_ends: u32,
}

impl Default for Buffers {
    fn default() -> Self {
        let (claims, homeless, arrivals) = Default::default();
        Self { claims, inputs: [Value(0); 256], homeless, arrivals, destroyed: Destroyed::default(), dead_ends: 0 }
    }
}

impl Walk<'_> {
    pub(super) fn constrained(&mut self) -> Result<(), Error> {
        let clobbers = self.problem.insts[self.inst.index()].clobbers;
        let buffers = &mut self.state.constrained;
        buffers.destroyed = clobbers.map_or_else(Destroyed::default, |index| self.analysis.destroyed[index as usize]);
        buffers.dead_ends = 0;
        let mut claims = core::mem::take(&mut buffers.claims);
        let placed = self.place_claims(&mut claims);
        self.state.constrained.claims = claims;
        placed
    }

    fn place_claims(&mut self, claims: &mut Vec<Claim>) -> Result<(), Error> {
        let unfit = Error::TooFewRegisters(self.inst);
        self.list_claims(claims).ok_or(unfit.clone())?;
        let required = claims.partition_point(|claim| !claim.optional);
        let mut claimed = self.search(&mut claims[..required], Claimed::default()).ok_or(unfit)?;
        for claim in &mut claims[required..] {
            claim.location = self.place_optional(claim, &mut claimed);
        }
        self.set_up(claims, &claimed)?;
        let first_stranded = self.state.stranded.len();
        self.define_results(claims);
        if self.inst.0 + 1 < self.block_end {
            self.rescue(first_stranded, Inst(self.inst.0 + 1))?;
            self.state.stranded.truncate(first_stranded);
        }
        Ok(())
    }

    fn list_claims(&mut self, claims: &mut Vec<Claim>) -> Option<()> {
        let inst = self.problem.insts[self.inst.index()];
        claims.clear();
        for index in inst.operands.range() {
            let operand = self.problem.operands[index];
            let tenant = self.state.file.tenant(operand.value);
            if !operand.role.writes() {
                tenant.next = self.analysis.liveness.next[index];
            }
            let allocatable = self.analysis.registers.allocatable[tenant.class as usize];
            let (class, allowed, optional) = match operand.constraint {
                Constraint::Fixed(reg) => (reg.class(), bit(reg), false),
                Constraint::Choice(choice) => (
                    tenant.class,
                    prefer(self.problem.choices[usize::from(choice)].mask(tenant.class), allocatable),
                    false,
                ),
                Constraint::Reg => (tenant.class, allocatable, false),
                // A copy cannot go from slot to slot.
                Constraint::Any => (tenant.class, allocatable, !(inst.kind == InstKind::Copy && operand.role.writes())),
                _ => (tenant.class, 0, true),
            };
            claims.push(Claim { index, tied: None, operand, class, allowed, optional, location: Loc::None });
        }
        for index in 0..claims.len() {
            if let Claim { index: def, operand: Operand { constraint: Constraint::Reuse(input), role, .. }, .. } =
                claims[index]
            {
                let class = self.state.file.peek(self.problem.operands[def].value).class;
                let input = &mut claims[usize::from(input)];
                // Values of different classes can only share a slot.
                input.allowed &= if input.class == class { u64::MAX } else { 0 };
                (role == Role::Def && input.operand.role == Role::Use && input.tied.replace(def).is_none())
                    .then_some(())?;
            }
        }
        claims.retain(|claim| !matches!(claim.operand.constraint, Constraint::Reuse(_)));
        if claims.iter().any(|claim| claim.optional || !claim.allowed.is_power_of_two()) {
            claims.sort_by_key(|claim| {
                let span = match claim.operand.role {
                    Role::Early | Role::Late => 0,
                    Role::Use if claim.tied.is_some() => 1,
                    Role::Use if self.state.file.peek(claim.operand.value).regs != 0 => 2,
                    Role::Use => 3,
                    Role::Def => 4,
                };
                (claim.optional, claim.allowed.count_ones(), span)
            });
        }
        Some(())
    }

    /// The registers that `claim` can still have, and those among them that already carry its value in.
    #[inline]
    fn candidates(&self, claim: &Claim, claimed: &Claimed) -> (u64, u64) {
        let (class, buffers) = (claim.class as usize, &self.state.constrained);
        let (mut candidates, mut shared) = (claim.allowed, 0);
        if !claim.operand.role.writes() {
            let inputs = members(claim.class, claimed.inputs[class] & candidates);
            shared = inputs.filter(|reg| buffers.inputs[reg.index()] == claim.operand.value).map(bit).sum();
        }
        if claim.operand.role != Role::Def {
            candidates &= !(claimed.early[class] | claimed.inputs[class] & !shared);
        }
        if claim.writes() {
            candidates &= !(claimed.outputs[class] | claimed.late[class]);
        }
        let is_temporary =
            claim.operand.role == Role::Early && self.analysis.liveness.next[claim.index] == NextRead::NEVER;
        if matches!(claim.operand.role, Role::Early | Role::Late) && !is_temporary {
            candidates &= !(claimed.outputs[class] | self.lost_for(claim.operand.value, claim.class));
        }
        (candidates, shared & candidates)
    }

    /// The registers in which `value` would not survive the instruction's clobbers.
    #[inline]
    pub(super) fn lost_for(&self, value: Value, class: Class) -> u64 {
        let (destroyed, registers) = (&self.state.constrained.destroyed, &self.analysis.registers);
        let narrow = destroyed.high_bytes && registers.partly_saved[class as usize] != 0;
        destroyed.regs[class as usize]
            | if narrow { registers.too_narrow_for(self.state.file.peek(value).ty) } else { 0 }
    }

    #[inline]
    fn record(&mut self, claim: &Claim, reg: Reg, claimed: &mut Claimed) {
        let class = reg.class() as usize;
        if !claim.operand.role.writes() {
            claimed.inputs[class] |= bit(reg);
            self.state.constrained.inputs[reg.index()] = claim.operand.value;
        }
        let only_if = |condition: bool| if condition { bit(reg) } else { 0 };
        claimed.outputs[class] |= only_if(claim.writes());
        claimed.early[class] |= only_if(claim.operand.role == Role::Early);
        claimed.late[class] |= only_if(claim.operand.role == Role::Late);
    }

    /// Gives each claim a register. It recurses only where there is a choice that takes a register of its own.
    fn search(&mut self, mut claims: &mut [Claim], mut claimed: Claimed) -> Option<Claimed> {
        while let [claim, rest @ ..] = claims {
            let (mut candidates, shared) = self.candidates(claim, &claimed);
            if claim.operand.role == Role::Use && claim.tied.is_none() && shared != 0 {
                candidates = bit(lowest(claim.class, shared));
            }
            while candidates.count_ones() > 1 && self.state.constrained.dead_ends < DEAD_ENDS {
                let reg = self.pick(claim, candidates, shared);
                let mut with_it = claimed;
                self.record(claim, reg, &mut with_it);
                claim.location = Loc::Reg(reg);
                if let Some(all) = self.search(rest, with_it) {
                    return Some(all);
                }
                self.state.constrained.dead_ends += 1;
                candidates &= !bit(reg);
            }
            let reg = (candidates != 0).then(|| self.pick(claim, candidates, shared))?;
            self.record(claim, reg, &mut claimed);
            claim.location = Loc::Reg(reg);
            claims = rest;
        }
        Some(claimed)
    }

    #[inline]
    fn pick(&mut self, claim: &Claim, candidates: u64, shared: u64) -> Reg {
        if candidates.is_power_of_two() {
            return lowest(claim.class, candidates);
        }
        let (tenant, class) = (*self.state.file.peek(claim.operand.value), claim.class);
        let in_place = if claim.operand.role.writes() { 0 } else { (tenant.regs | shared) & candidates };
        if in_place != 0 && (claim.tied.is_none() || tenant.next == NextRead::NEVER || shared & candidates != 0) {
            return lowest(class, prefer(in_place, shared));
        }
        let (index, vacant) = (claim.tied.unwrap_or(claim.index), self.vacant_for(claim));
        let value = self.problem.operands[index].value;
        if !claim.writes() {
            // A value that dies here had best not disturb the registers that outlast the instruction.
            let doomed =
                if tenant.next == NextRead::NEVER { self.state.constrained.destroyed.regs[class as usize] } else { 0 };
            return self.best_register(value, class, prefer(candidates, vacant & doomed), vacant);
        }
        let earlier = core::mem::replace(&mut self.state.file.tenant(value).next, self.analysis.liveness.next[index]);
        let reg = self.best_register(value, class, candidates, vacant);
        self.state.file.tenant(value).next = earlier;
        reg
    }

    /// The registers that `claim` can take without harm to any value.
    fn vacant_for(&self, claim: &Claim) -> u64 {
        let (file, class) = (&self.state.file, claim.class as usize);
        if claim.operand.role != Role::Def {
            return !file.occupied[class];
        }
        let dying = members(claim.class, file.occupied[class])
            .filter(|&reg| file.peek(file.holder(reg)).next == NextRead::NEVER);
        !file.occupied[class] | self.state.constrained.destroyed.regs[class] | dying.map(bit).sum::<u64>()
    }

    /// A register if one can be had for nothing, and otherwise a slot.
    fn place_optional(&mut self, claim: &Claim, claimed: &mut Claimed) -> Loc {
        let (value, tenant) = (claim.operand.value, *self.state.file.peek(claim.operand.value));
        let (candidates, shared) = self.candidates(claim, claimed);
        let mut cheap = if claim.operand.role.writes() { 0 } else { tenant.regs | shared };
        if claim.writes() || tenant.regs != 0 || tenant.constant {
            cheap |= self.vacant_for(claim) & self.paid_for[claim.class as usize];
        }
        if candidates & cheap != 0 {
            let reg = self.pick(claim, candidates & cheap, shared);
            self.record(claim, reg, claimed);
            return Loc::Reg(reg);
        }
        let is_terminator = self.inst.0 + 1 == self.block_end;
        let home = self.home(value);
        match claim.operand.constraint {
            Constraint::Slot(index) => Loc::Slot(self.problem.fixed_slots[usize::from(index)]),
            _ if claim.tied.is_none()
                && !tenant.constant
                && number_of(home).is_some()
                && !(claim.writes() && is_terminator) =>
            {
                home
            }
            _ => {
                let result = self.problem.operands[claim.tied.unwrap_or(claim.index)].value;
                let ty = Some(self.problem.values[result.index()]).filter(|ty| ty.bytes() > tenant.ty.bytes());
                let life =
                    if is_terminator { ALWAYS } else { Segment { start: 2 * self.inst.0, end: 2 * self.inst.0 + 3 } };
                numbered(self.state.slots.add(life), ty.unwrap_or(tenant.ty))
            }
        }
    }

    /// Enters the results in the register file. Those that cannot stay where they are written are left stranded.
    fn define_results(&mut self, claims: &mut [Claim]) {
        for claim in claims.iter() {
            self.locations[claim.index] = claim.location;
            claim.tied.into_iter().for_each(|def| self.locations[def] = claim.location);
            if !claim.operand.role.writes() && self.analysis.liveness.next[claim.index] == NextRead::NEVER {
                self.state.file.kill(claim.operand.value);
            }
        }
        for index in self.problem.insts[self.inst.index()].operands.range() {
            let (Operand { value, role, .. }, location) = (self.problem.operands[index], self.locations[index]);
            if !role.writes() {
                continue;
            }
            let (next, tenant) = (self.analysis.liveness.next[index], *self.state.file.peek(value));
            let allocatable = self.analysis.registers.allocatable[tenant.class as usize];
            let reg = match location {
                Loc::Reg(reg) if reg.class() == tenant.class && allocatable & bit(reg) != 0 => Some(reg),
                _ => None,
            };
            self.define(value, reg, next);
            if reg.is_none() && next != NextRead::NEVER && location != self.home(value) && !tenant.constant {
                self.state.stranded.push((value, location));
            }
        }
    }

    /// Moves the values stranded from `first` on into registers or their slots, before `inst`.
    pub(super) fn rescue(&mut self, first: usize, inst: Inst) -> Result<(), Error> {
        let kept = self.state.file.occupied;
        let mut stays: Masks = [0; 3];
        for index in first..self.state.stranded.len() {
            let (value, location) = self.state.stranded[index];
            let (class, ty) = (self.state.file.peek(value).class, self.state.file.peek(value).ty);
            let free = self.paid_for[class as usize] & !self.state.file.occupied[class as usize];
            let wanted = self.planned(value).is_some() || self.adaptive() && self.worth(value, false) > 1.0;
            let reg = (wanted && free != 0).then(|| self.best_register(value, class, free, free));
            self.state.file.tenant(value).forbid_early_store();
            self.define(value, reg, self.state.file.peek(value).next);
            let to = reg.map_or_else(|| self.home(value), Loc::Reg);
            if let Loc::Slot(slot) = to
                && slot.area == Area::Stack
            {
                self.state.slots.extend(slot.offset as usize, Segment { start: 2 * self.inst.0, end: 2 * inst.0 + 1 });
            }
            stays[class as usize] |= reg.filter(|_| to == location).map_or(0, bit);
            self.state.moves.add(to, crate::moves::Source::Place(location), ty);
        }
        self.emit_parallel(inst, [0, 1, 2].map(|class| kept[class] | stays[class]))
    }
}
