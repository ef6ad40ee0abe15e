//! One form under one assignment of registers: both sides, run from the same unknown state.

use regcert_model::Reg;
use regcert_model::x64::Arg;
use regcert_rules::{Condition, Flag, Form, Guard, Place, Registers, Rule, Template};
use z3::ast::{BV, Bool};

use super::assignment::Assignment;
use super::constants::{symbol, term};
use crate::logic::any;
use crate::semantics::{Machine, Step, Sum};

/// One side's instructions, and the machine after them.
pub struct Side {
    pub steps: Vec<Step>,
    pub machine: Machine,
}

pub struct Case {
    pub pattern: Side,
    pub replacement: Side,
    /// Each register of the form that is not wholly dead, with how many of its low bits are live.
    pub live_registers: Vec<(Reg, u32)>,
    pub live_flags: Vec<Flag>,
}

/// The address at which the two sides' memories are compared. It is free, so it stands for every address.
pub fn probe() -> BV {
    BV::new_const("probe", 64)
}

impl Case {
    pub fn new(rule: &Rule, form: &Form, assignment: &Assignment, start: &Machine) -> Self {
        let translator = Translator { rule, form, assignment };
        let run = |templates: &[Template]| {
            let steps: Vec<_> = templates.iter().map(|template| translator.step(template)).collect();
            let mut machine = start.clone();
            steps.iter().for_each(|step| machine.execute(step));
            Side { steps, machine }
        };
        let live_bits = |register| {
            let dead_above = form.guards.iter().filter_map(|guard| match *guard {
                Guard::Dead(var, bits) if assignment.register(var) == register => Some(u32::from(bits)),
                _ => None,
            });
            (register, dead_above.min().unwrap_or_else(|| start.register(register).get_size()))
        };
        let is_dead = |flag: Flag| {
            form.guards.iter().any(|guard| matches!(guard, Guard::DeadFlags(dead) if dead & flag.bit() != 0))
        };
        Self {
            pattern: run(&form.pattern),
            replacement: run(&form.replacement),
            live_registers: assignment.registers().into_iter().map(live_bits).filter(|&(_, bits)| bits > 0).collect(),
            live_flags: Flag::ALL.into_iter().filter(|&flag| !is_dead(flag)).collect(),
        }
    }

    /// Whether the sides differ in a way that running them would show.
    pub fn differs_visibly(&self) -> Bool {
        let (old, new) = (&self.pattern.machine, &self.replacement.machine);
        let mut ways = vec![old.jumped.ne(&new.jumped), old.memory.byte(&probe()).ne(new.memory.byte(&probe()))];
        ways.push(new.memory.misaligned());
        ways.extend(self.live_registers.iter().map(|&(register, bits)| {
            old.register(register).extract(bits - 1, 0).ne(new.register(register).extract(bits - 1, 0))
        }));
        ways.extend(self.live_flags.iter().map(|&flag| {
            let (old, new) = (&old.flags.0[flag as usize], &new.flags.0[flag as usize]);
            &old.defined & &new.defined & old.value.ne(&new.value)
        }));
        old.memory.misaligned().not() & any(ways)
    }

    /// Whether the replacement reads a byte that the pattern leaves alone, which might fault; or with `stores`, writes
    /// one that the pattern does not, which another thread might see.
    pub fn strays(&self, stores: bool) -> Bool {
        let touched = |side: &Side| side.machine.memory.touched(&probe(), stores);
        touched(&self.replacement) & touched(&self.pattern).not()
    }

    /// Whether the replacement cannot stand for the pattern. Where the pattern leaves a flag undefined, any value will do.
    pub fn differs(&self) -> Bool {
        let defined = |side: &Side, flag: Flag| side.machine.flags.0[flag as usize].defined.clone();
        let mut ways = vec![self.differs_visibly(), self.strays(false), self.strays(true)];
        ways.extend(
            self.live_flags.iter().map(|&flag| defined(&self.pattern, flag) & !defined(&self.replacement, flag)),
        );
        any(ways)
    }
}

/// Turns templates into steps.
struct Translator<'a> {
    rule: &'a Rule<'a>,
    form: &'a Form,
    assignment: &'a Assignment,
}

impl Translator<'_> {
    fn step(&self, template: &Template) -> Step {
        let zero = || BV::from_u64(0, 64);
        let args = template.args.map(|arg| match arg {
            Arg::Reg(var, size) => Arg::Reg(self.assignment.register(var), size),
            Arg::Mem(size) => Arg::Mem(size),
            Arg::Imm => Arg::Imm,
            Arg::Target => Arg::Target,
            _ => Arg::None,
        });
        let condition = match template.condition {
            None => BV::from_u64(0, 4),
            Some(Condition::Fixed(cond)) => BV::from_u64(cond as u64, 4),
            Some(Condition::Same(var)) => BV::new_const(symbol(self.rule, var), 4),
            Some(Condition::Opposite(var)) => BV::new_const(symbol(self.rule, var), 4).bvxor(1u64),
        };
        let nowhere = || Sum { base: Vec::new(), index: Vec::new(), scale: BV::from_u64(1, 64), displacement: zero() };
        let address = template.place.as_ref().map_or_else(nowhere, |place| self.sum(place));
        let imm = template.imm.as_ref().map_or_else(zero, |imm| term(self.rule, imm));
        Step { op: template.op, args, condition, address, imm }
    }

    fn sum(&self, place: &Place) -> Sum {
        let displacement = term(self.rule, &place.displacement);
        match &place.registers {
            &Registers::Any(var) => {
                let name = symbol(self.rule, var);
                let [base, index] = [(0, "base"), (1, "index")].map(|(role, title)| {
                    let choice = BV::new_const(format!("{name}.{title}"), 3);
                    let candidates = self.assignment.candidates(self.form, var, role).into_iter();
                    candidates.zip(1u64..).map(|(register, number)| (choice.eq(number), register)).collect()
                });
                let scale = BV::from_u64(1, 64).bvshl(BV::new_const(format!("{name}.shift"), 2).zero_ext(62));
                Sum { base, index, scale, displacement }
            }
            Registers::Exactly { base, index } => {
                let surely = |&var| (Bool::from_bool(true), self.assignment.register(var));
                Sum {
                    base: base.iter().map(surely).collect(),
                    index: index.iter().map(|(var, _)| surely(var)).collect(),
                    scale: index.as_ref().map_or_else(|| BV::from_u64(1, 64), |(_, scale)| term(self.rule, scale)),
                    displacement,
                }
            }
        }
    }
}
