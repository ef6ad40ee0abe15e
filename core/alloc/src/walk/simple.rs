//! The common instructions: no clobbers, no fixed places, at most one tie, and fewer operands than registers.
//!
//! Their operands can be served one after another. A copy is a tie whose instruction is deleted.

use regcert_model::{Class, Constraint, InstKind, Loc, Operand, Reg, Role, Value};

use super::Walk;
use crate::cost::{MOVE, REMAT};
use crate::liveness::NextRead;
use crate::plan::Policy;
use crate::registers::{Masks, bit, lowest, members, prefer};

/// The worth from which an input that may stay in memory is loaded all the same, for the sake of its next read.
const WORTH_LOADING: f32 = 2.0;

/// A result and the input whose place it takes, as indices among the instruction's operands.
#[derive(Clone, Copy)]
struct Tie {
    def: usize,
    input: usize,
}

impl Walk<'_> {
    /// The shortest way, for an instruction that needs no edit: its inputs are in registers, and its one result finds
    /// its planned register free, or takes that of an input that dies. Changes nothing of note if it fails.
    #[inline]
    pub(super) fn plain(&mut self) -> bool {
        let inst = &self.problem.insts[self.inst.index()];
        if inst.clobbers.is_some() || inst.kind != InstKind::Plain {
            return false;
        }
        let range = inst.operands.range();
        let (operands, next) = (&self.problem.operands[range.clone()], &self.analysis.liveness.next[range.clone()]);
        let (locations, file) = (&mut self.locations[range], &mut self.state.file);
        let (mut result, mut dying) = (None, [0; 3]);
        for (index, operand) in operands.iter().enumerate() {
            let tenant = file.tenant(operand.value);
            match (operand.role, operand.constraint) {
                (Role::Use, Constraint::Reg | Constraint::Any) if tenant.regs != 0 => {
                    tenant.next = next[index];
                    dying[tenant.class as usize] |= if next[index] == NextRead::NEVER { tenant.regs } else { 0 };
                    locations[index] = Loc::Reg(lowest(tenant.class, tenant.regs));
                }
                (Role::Def, _) if result.is_none() && tenant.regs == 0 => result = Some(index),
                _ => return false,
            }
        }
        if let Some(index) = result {
            let tenant = file.peek(operands[index].value);
            let reg = match operands[index].constraint {
                Constraint::Reg if !self.frameless => self.plan.homes[tenant.leader.index()],
                Constraint::Reuse(input) if let Loc::Reg(reg) = locations[usize::from(input)] => Some(reg),
                _ => None,
            };
            let taken = file.occupied[tenant.class as usize] & !dying[tenant.class as usize];
            match reg {
                Some(reg) if reg.class() == tenant.class && taken & bit(reg) == 0 => locations[index] = Loc::Reg(reg),
                _ => return false,
            }
        }
        for class in Class::ALL {
            members(class, dying[class as usize]).for_each(|reg| file.release(reg));
        }
        if let Some(index) = result
            && let Loc::Reg(reg) = locations[index]
        {
            self.define(operands[index].value, Some(reg), next[index]);
        }
        true
    }

    /// Places the operands of the current instruction, unless it is not simple.
    pub(super) fn simple(&mut self) -> bool {
        let inst = self.problem.insts[self.inst.index()];
        let (first, operands) = (inst.operands.start as usize, &self.problem.operands[inst.operands.range()]);
        if inst.clobbers.is_some() {
            return false;
        }
        if inst.kind == InstKind::Const && self.state.file.peek(operands[0].value).constant {
            self.constant(first, operands[0]);
            return true;
        }
        let mut tie = None;
        if inst.kind == InstKind::Copy {
            let def = usize::from(operands[1].role == Role::Def);
            if self.analysis.liveness.next[first + def] == NextRead::NEVER {
                self.skip_copy(first + def, first + 1 - def);
                return true;
            }
            tie = Some(Tie { def, input: 1 - def });
        }
        for (index, operand) in operands.iter().enumerate() {
            match (operand.role, operand.constraint) {
                _ if inst.kind == InstKind::Copy => {}
                (Role::Use | Role::Def, Constraint::Reg | Constraint::Any) => {}
                (Role::Def, Constraint::Reuse(input)) if tie.is_none() => {
                    tie = Some(Tie { def: index, input: input.into() })
                }
                _ => return false,
            }
            if self.state.register_counts[self.state.file.peek(operand.value).class as usize] < operands.len() {
                return false;
            }
        }
        let class_of = |index: usize| self.state.file.peek(operands[index].value).class;
        if tie.is_some_and(|tie| class_of(tie.def) != class_of(tie.input)) {
            return false;
        }
        self.serve(first, operands, tie);
        true
    }

    /// Deletes a copy whose result is dead.
    fn skip_copy(&mut self, def: usize, input: usize) {
        let (source, next) = (self.problem.operands[input].value, self.analysis.liveness.next[input]);
        self.state.file.tenant(source).next = next;
        if next == NextRead::NEVER {
            self.state.file.kill(source);
        }
        (self.locations[def], self.locations[input]) = (Loc::None, Loc::None);
    }

    /// Defines a constant only if it will keep its register until it is read. Otherwise its readers compute it.
    #[inline]
    fn constant(&mut self, index: usize, operand: Operand) {
        let (value, next) = (operand.value, self.analysis.liveness.next[index]);
        self.define(value, None, next);
        let class = self.state.file.peek(value).class;
        let free = self.analysis.registers.allocatable[class as usize] & !self.state.file.occupied[class as usize];
        let allowed = match operand.constraint {
            Constraint::Reg | Constraint::Any if next != NextRead::NEVER => free & self.paid_for[class as usize],
            _ => 0,
        };
        let reg = match self.favourite(value).filter(|_| self.planned(value).is_some()) {
            Some(reg) if allowed & bit(reg) != 0 => Some(reg),
            _ if allowed != 0 && self.adaptive() && self.worth(value, false) > 0.9 * REMAT => {
                Some(self.best_free(value, class, allowed))
            }
            _ => None,
        };
        self.locations[index] = reg.map_or(Loc::None, Loc::Reg);
        reg.into_iter().for_each(|reg| self.state.file.occupy(reg, value));
    }

    #[inline]
    fn serve(&mut self, first: usize, operands: &[Operand], tie: Option<Tie>) {
        let next = &self.analysis.liveness.next[first..first + operands.len()];
        let mut inputs: Masks = [0; 3];
        let mut missing = false;
        for (index, operand) in operands.iter().enumerate().filter(|(_, operand)| operand.role == Role::Use) {
            let tenant = self.state.file.tenant(operand.value);
            tenant.next = next[index];
            missing |= tenant.regs == 0;
            let reg = lowest(tenant.class, tenant.regs);
            inputs[tenant.class as usize] |= bit(reg) & tenant.regs;
            self.locations[first + index] = if tenant.regs == 0 { Loc::None } else { Loc::Reg(reg) };
        }
        if missing {
            self.fetch_inputs(first, operands, tie, &mut inputs);
        }
        let stays_clean = tie.is_some_and(|tie| self.copies_slot(operands[tie.def].value, operands[tie.input].value));
        let mut outputs: Masks = [0; 3];
        let tied = tie.and_then(|tie| self.tie(first, operands, tie, &mut inputs));
        tied.into_iter().for_each(|reg| outputs[reg.class() as usize] = bit(reg));

        for (operand, &next) in operands.iter().zip(next) {
            if operand.role == Role::Use && next == NextRead::NEVER {
                self.state.file.kill(operand.value);
            }
        }
        for (index, operand) in operands.iter().enumerate().filter(|(_, operand)| operand.role == Role::Def) {
            if tie.is_some_and(|tie| tie.def == index) {
                self.define(operand.value, tied, next[index]);
                self.state.file.tenant(operand.value).dirty &= !stays_clean;
                continue;
            }
            self.define(operand.value, None, next[index]);
            let class = self.state.file.peek(operand.value).class;
            let candidates = self.analysis.registers.allocatable[class as usize] & !outputs[class as usize];
            let reg = self.take_register(operand.value, class, candidates, candidates & !inputs[class as usize]);
            outputs[class as usize] |= bit(reg);
            self.locations[first + index] = Loc::Reg(reg);
            self.define(operand.value, Some(reg), next[index]);
        }
    }

    /// Whether this is a copy of a value that is in its slot, which the result shares.
    #[inline]
    fn copies_slot(&self, def: Value, input: Value) -> bool {
        let tenant = self.state.file.peek(input);
        self.problem.insts[self.inst.index()].kind == InstKind::Copy
            && !(tenant.constant || tenant.dirty && tenant.regs != 0)
            && self.share_slot(def, input)
    }

    /// Finds places for the inputs that are in no register, except a tied one.
    fn fetch_inputs(&mut self, first: usize, operands: &[Operand], tie: Option<Tie>, inputs: &mut Masks) {
        for memory_allowed in [false, true] {
            for (index, operand) in operands.iter().enumerate().filter(|(_, operand)| operand.role == Role::Use) {
                let (value, tenant) = (operand.value, *self.state.file.peek(operand.value));
                let may_stay = operand.constraint == Constraint::Any && !tenant.constant;
                if self.locations[first + index] != Loc::None
                    || may_stay != memory_allowed
                    || tie.is_some_and(|tie| tie.input == index)
                {
                    continue;
                }
                let reg = match tenant.regs {
                    0 if may_stay && !self.is_worth_loading(value, inputs[tenant.class as usize]) => None,
                    0 => Some(self.fetch(value, inputs[tenant.class as usize])),
                    regs => Some(lowest(tenant.class, regs)),
                };
                inputs[tenant.class as usize] |= reg.map_or(0, bit);
                self.locations[first + index] = reg.map_or_else(|| self.home(value), Loc::Reg);
            }
        }
    }

    fn fetch(&mut self, value: Value, inputs: u64) -> Reg {
        let class = self.state.file.peek(value).class;
        let candidates = self.analysis.registers.allocatable[class as usize] & !inputs;
        let reg = self.take_register(value, class, candidates, candidates);
        self.load(value, reg);
        reg
    }

    /// Whether a value that this instruction could do without in a register should get one for its next read.
    fn is_worth_loading(&mut self, value: Value, inputs: u64) -> bool {
        let class = self.state.file.peek(value).class;
        let worth = self.worth(value, false);
        if worth < WORTH_LOADING || self.plan.policy == Policy::Exact && self.planned(value).is_none() {
            return false;
        }
        let usable = self.paid_for[class as usize] & !inputs;
        let occupied = self.state.file.occupied[class as usize];
        usable & !occupied != 0
            || self.adaptive() && self.victim(class, usable).is_some_and(|(_, least)| least + MOVE < worth)
    }

    /// Puts the tied input where the result will be, and returns that register, freed. `None` means their slot.
    #[inline]
    fn tie(&mut self, first: usize, operands: &[Operand], tie: Tie, inputs: &mut Masks) -> Option<Reg> {
        let (def, input) = (operands[tie.def].value, operands[tie.input].value);
        let tenant = *self.state.file.peek(input);
        let reg = if tenant.regs != 0 && tenant.next == NextRead::NEVER {
            let reg = lowest(tenant.class, prefer(tenant.regs, self.favourite(def).map_or(0, bit)));
            self.state.file.release(reg);
            Some(reg)
        } else {
            // The input may be the result's own earlier self, and is dead by the time that matters.
            let next = self.analysis.liveness.next[first + tie.def];
            let earlier = core::mem::replace(&mut self.state.file.tenant(def).next, next);
            let reg = (!self.works_in_slot(operands[tie.def], operands[tie.input]))
                .then(|| self.copy_input(def, input, inputs));
            self.state.file.tenant(def).next = earlier;
            reg
        };
        let location = reg.map_or_else(|| self.home(def), Loc::Reg);
        (self.locations[first + tie.def], self.locations[first + tie.input]) = (location, location);
        reg
    }

    /// Whether the instruction can update the slot that its input and result share, and nothing wants the result soon.
    fn works_in_slot(&mut self, def: Operand, input: Operand) -> bool {
        let tenant = self.state.file.peek(input.value);
        let is_copy = self.problem.insts[self.inst.index()].kind == InstKind::Copy;
        let allowed = is_copy && self.copies_slot(def.value, input.value)
            || input.constraint == Constraint::Any && self.home(def.value) == self.home(input.value);
        allowed && tenant.regs == 0 && !tenant.constant && self.worth(def.value, false) < WORTH_LOADING
    }

    /// Copies an input that lives on, or is in no register, into a register for the result.
    fn copy_input(&mut self, def: Value, input: Value, inputs: &mut Masks) -> Reg {
        let tenant = *self.state.file.peek(input);
        let (class, allocatable) = (tenant.class, self.analysis.registers.allocatable[tenant.class as usize]);
        let inputs = &mut inputs[class as usize];
        if tenant.regs == 0 && !tenant.constant && self.is_worth_loading(input, *inputs) {
            *inputs |= bit(self.fetch(input, *inputs));
        }
        // The input's own register will do too, if the input can move away or is the least worth keeping.
        let own = self.state.file.peek(input).regs;
        let reg = self.take_register(def, class, allocatable & (!*inputs | own), allocatable & !*inputs);
        if own & bit(reg) == 0 {
            self.emit_move(reg, self.source(input), input);
        }
        *inputs |= bit(reg);
        reg
    }
}
