//! Matches a pattern against instructions, tests its guards, and builds its replacement.

use regcert_model::x64::{Access, Address, Anchor, Arg, Cond, Instr, Size, reg};
use regcert_model::{Class, Reg};
use regcert_rules::{Condition, Expr, Guard, Place, Registers, Template, Var};

use super::effects::{self, Live};

/// The values that a match gives to a rule's variables.
pub struct Instance {
    /// The variables that have one, a bit each.
    bound: u32,
    registers: [Reg; Var::LIMIT],
    constants: [i64; Var::LIMIT],
    /// Each with a displacement of 0.
    addresses: [Address<Reg>; Var::LIMIT],
    conditions: [Cond; Var::LIMIT],
    /// Where the pattern's `jcc` goes.
    target: Address<Reg>,
}

/// Gives `var` its `value` if it has none yet, and says whether it has that value now.
fn bind<T: PartialEq>(bound: &mut u32, values: &mut [T; Var::LIMIT], var: Var, value: T) -> bool {
    if *bound & 1 << var.index() != 0 {
        return values[var.index()] == value;
    }
    *bound |= 1 << var.index();
    values[var.index()] = value;
    true
}

impl Instance {
    /// The match of `pattern` against `code`, which is as long.
    #[inline]
    pub fn of(pattern: &[Template], code: &[Instr<Reg>]) -> Option<Self> {
        let pairs = || pattern.iter().zip(code);
        if !pairs().all(|(template, instr)| template.op == instr.op && instr.access == Access::Plain) {
            return None;
        }
        let mut instance = Self {
            bound: 0,
            registers: [reg::RAX; Var::LIMIT],
            constants: [0; Var::LIMIT],
            addresses: [Address::NONE; Var::LIMIT],
            conditions: [Cond::O; Var::LIMIT],
            target: Address::NONE,
        };
        pairs().all(|(template, instr)| instance.instruction(template, instr)).then_some(instance)
    }

    fn instruction(&mut self, template: &Template, instr: &Instr<Reg>) -> bool {
        if template.args[0] == Arg::Target {
            self.target = instr.address;
        }
        template.args.iter().zip(instr.args).all(|(&wanted, found)| self.argument(wanted, found))
            && self.condition(template.condition, instr.cond)
            && template.place.as_ref().is_none_or(|place| self.address(place, instr.address))
            && template.imm.as_ref().is_none_or(|imm| self.constant(imm, instr.imm))
    }

    fn argument(&mut self, wanted: Arg<Var>, found: Arg<Reg>) -> bool {
        match (wanted, found) {
            (Arg::Reg(var, Size::Xmmword), Arg::Reg(register, _)) => {
                register.class() == Class::Float && bind(&mut self.bound, &mut self.registers, var, register)
            }
            (Arg::Reg(var, wanted), Arg::Reg(register, size)) => wanted == size && self.general(var, register),
            (Arg::Mem(wanted), Arg::Mem(size)) => wanted == size,
            (Arg::None, Arg::None) | (Arg::Imm, Arg::Imm) | (Arg::Target, Arg::Target) => true,
            _ => false,
        }
    }

    fn general(&mut self, var: Var, register: Reg) -> bool {
        register.class() == Class::Int
            && register != reg::RSP
            && bind(&mut self.bound, &mut self.registers, var, register)
    }

    fn condition(&mut self, wanted: Option<Condition>, found: Option<Cond>) -> bool {
        match (wanted, found) {
            (Some(Condition::Same(var)), Some(cond)) => bind(&mut self.bound, &mut self.conditions, var, cond),
            _ => wanted.map(|condition| self.cond(condition)) == found,
        }
    }

    fn constant(&mut self, wanted: &Expr, found: i64) -> bool {
        match *wanted {
            Expr::Variable(var) => bind(&mut self.bound, &mut self.constants, var, found),
            _ => wanted.value(&self.constants) == found,
        }
    }

    fn address(&mut self, wanted: &Place, found: Address<Reg>) -> bool {
        let registers_match = match &wanted.registers {
            // A linker may rewrite the instructions that use other anchors, and `lea` ignores a segment.
            &Registers::Any(var) => {
                matches!(found.anchor, Anchor::None | Anchor::Symbol(_) | Anchor::Constant(_))
                    && bind(&mut self.bound, &mut self.addresses, var, Address { displacement: 0, ..found })
            }
            Registers::Exactly { base, index } => {
                found.anchor == Anchor::None
                    && self.optional(*base, found.base)
                    && self.optional(index.as_ref().map(|&(var, _)| var), found.index)
                    && index.as_ref().is_none_or(|(_, scale)| self.constant(scale, found.scale.into()))
            }
        };
        registers_match && self.constant(&wanted.displacement, found.displacement.into())
    }

    fn optional(&mut self, wanted: Option<Var>, found: Option<Reg>) -> bool {
        match (wanted, found) {
            (Some(var), Some(register)) => self.general(var, register),
            _ => wanted.is_none() && found.is_none(),
        }
    }

    /// Whether `guard` holds, with `live` what is live after the matched instructions.
    pub fn satisfies(&self, guard: &Guard, live: Live) -> bool {
        let register = |var: &Var| self.registers[var.index()];
        match guard {
            Guard::DeadFlags(flags) => live & effects::flags(*flags) == 0,
            Guard::Dead(var, above) => live & effects::above(register(var), *above) == 0,
            Guard::Distinct(one, other) => register(one) != register(other),
            Guard::Outside(var, address) => {
                let Address { base, index, .. } = self.addresses[address.index()];
                ![base, index].contains(&Some(register(var)))
            }
            Guard::Within(expr, least, most) => (*least..=*most).contains(&expr.value(&self.constants)),
            Guard::Compare(left, relation, right) => {
                relation.holds(left.value(&self.constants), right.value(&self.constants))
            }
        }
    }

    /// The instruction that `template` stands for. The guards have shown that its constants fit.
    pub fn build(&self, template: &Template) -> Instr<Reg> {
        let args = template.args.map(|arg| match arg {
            Arg::Reg(var, size) => Arg::Reg(self.registers[var.index()], size),
            Arg::Mem(size) => Arg::Mem(size),
            Arg::Imm => Arg::Imm,
            Arg::Target => Arg::Target,
            _ => Arg::None,
        });
        let mut instr = Instr::new(template.op, &args);
        instr.cond = template.condition.map(|condition| self.cond(condition));
        instr.imm = template.imm.as_ref().map_or(0, |imm| imm.value(&self.constants));
        if let Some(place) = &template.place {
            instr.address = self.build_address(place);
        } else if args[0] == Arg::Target {
            instr.address = self.target;
        }
        instr
    }

    fn build_address(&self, place: &Place) -> Address<Reg> {
        let displacement = place.displacement.value(&self.constants) as i32;
        match &place.registers {
            Registers::Any(var) => Address { displacement, ..self.addresses[var.index()] },
            Registers::Exactly { base, index } => Address {
                anchor: Anchor::None,
                base: base.map(|var| self.registers[var.index()]),
                index: index.as_ref().map(|(var, _)| self.registers[var.index()]),
                scale: index.as_ref().map_or(1, |(_, scale)| scale.value(&self.constants) as u8),
                displacement,
            },
        }
    }

    fn cond(&self, condition: Condition) -> Cond {
        match condition {
            Condition::Fixed(cond) => cond,
            Condition::Same(var) => self.conditions[var.index()],
            // The hardware numbers a condition and its negation as neighbours.
            Condition::Opposite(var) => Cond::ALL[self.conditions[var.index()] as usize ^ 1],
        }
    }
}
