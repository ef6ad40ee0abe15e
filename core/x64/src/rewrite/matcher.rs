//! Tries one form on the instructions at the walk, and builds its replacement.

use regcert_model::Reg;
use regcert_model::x64::{Address, Anchor, Arg, Cond, Instr, reg};
use regcert_rules::{Condition, Expr, Form, Guard, Place, Registers, Template, Var};

use super::shape::Shape;
use super::usage::Parts;

/// The variables of the last form tried. Nothing is cleared between tries but `seen`.
pub struct Matcher {
    seen: u16,
    /// A constant's value, or a condition's number.
    numbers: [i64; Var::LIMIT],
    registers: [Reg; Var::LIMIT],
    addresses: [Address<Reg>; Var::LIMIT],
    /// The address of the last instruction matched, which is the target if that is a jump.
    last_address: Address<Reg>,
}

impl Default for Matcher {
    fn default() -> Self {
        let (registers, addresses) = ([reg::RAX; Var::LIMIT], [Address::NONE; Var::LIMIT]);
        Self { seen: 0, numbers: [0; Var::LIMIT], registers, addresses, last_address: Address::NONE }
    }
}

impl Matcher {
    /// Whether `form` applies to the end of `code`, whose last two shapes the index has compared.
    pub fn accepts(&mut self, form: &Form, code: &[Instr<Reg>], live: Parts) -> bool {
        self.unify_all(form, code, live).is_some()
    }

    fn unify_all(&mut self, form: &Form, code: &[Instr<Reg>], live: Parts) -> Option<()> {
        let pattern = &form.pattern;
        let window = &code[code.len().checked_sub(pattern.len())?..];
        self.seen = 0;
        for (position, (template, instr)) in pattern.iter().zip(window).enumerate() {
            require(position + 2 >= pattern.len() || Shape::of_template(template) == Shape::of(instr))?;
            self.unify(template, instr)?;
        }
        require(form.guards.iter().all(|guard| self.holds(guard, live)))?;
        self.last_address = window.last()?.address;
        Some(())
    }

    #[inline]
    fn unify(&mut self, template: &Template, instr: &Instr<Reg>) -> Option<()> {
        for pair in template.args.iter().zip(&instr.args) {
            if let (&Arg::Reg(var, _), &Arg::Reg(register, _)) = pair {
                self.unify_register(var, register)?;
            }
        }
        match template.condition {
            None => {}
            Some(Condition::Same(var)) => self.unify_number(&Expr::Variable(var), instr.cond? as i64)?,
            Some(condition) => require(self.condition(condition) == instr.cond?)?,
        }
        if let Some(place) = &template.place {
            self.unify_address(place, &instr.address)?;
        }
        template.imm.as_ref().map_or(Some(()), |imm| self.unify_number(imm, instr.imm))
    }

    /// Whether this is the first sight of `var`.
    #[inline]
    fn is_new(&mut self, var: Var) -> bool {
        let before = self.seen;
        self.seen |= 1 << var.index();
        self.seen != before
    }

    #[inline]
    fn unify_register(&mut self, var: Var, register: Reg) -> Option<()> {
        if self.is_new(var) {
            self.registers[var.index()] = register;
        }
        require(self.registers[var.index()] == register && register != reg::RSP)
    }

    #[inline]
    fn unify_number(&mut self, expr: &Expr, number: i64) -> Option<()> {
        if let &Expr::Variable(var) = expr
            && self.is_new(var)
        {
            self.numbers[var.index()] = number;
            return Some(());
        }
        require(expr.value(&self.numbers) == number)
    }

    fn unify_address(&mut self, place: &Place, address: &Address<Reg>) -> Option<()> {
        match (&place.registers, address.anchor) {
            (&Registers::Any(var), Anchor::None | Anchor::Symbol(_) | Anchor::Constant(_)) => {
                let rest = Address { displacement: 0, ..*address };
                if self.is_new(var) {
                    self.addresses[var.index()] = rest;
                } else {
                    require(self.addresses[var.index()] == rest)?;
                }
            }
            (Registers::Exactly { base, index }, Anchor::None) => {
                require(base.is_some() == address.base.is_some() && index.is_some() == address.index.is_some())?;
                if let Some(var) = *base {
                    self.unify_register(var, address.base?)?;
                }
                if let Some((var, scale)) = index {
                    self.unify_register(*var, address.index?)?;
                    self.unify_number(scale, address.scale.into())?;
                }
            }
            _ => return None,
        }
        self.unify_number(&place.displacement, address.displacement.into())
    }

    #[inline]
    fn holds(&self, guard: &Guard, live: Parts) -> bool {
        match *guard {
            Guard::DeadFlags(flags) => !live.meets(Parts::flags(flags)),
            Guard::Dead(var, bits) => !live.meets(Parts::above(self.register(var), bits)),
            Guard::Distinct(left, right) => self.register(left) != self.register(right),
            Guard::Outside(var, address) => {
                let (register, address) = (Some(self.register(var)), &self.addresses[address.index()]);
                address.base != register && address.index != register
            }
            Guard::Within(ref expr, least, most) => (least..=most).contains(&self.number(expr)),
            Guard::Compare(ref left, relation, ref right) => relation.holds(self.number(left), self.number(right)),
        }
    }

    fn register(&self, var: Var) -> Reg {
        self.registers[var.index()]
    }

    fn number(&self, expr: &Expr) -> i64 {
        expr.value(&self.numbers)
    }

    fn condition(&self, condition: Condition) -> Cond {
        match condition {
            Condition::Fixed(cond) => cond,
            Condition::Same(var) => Cond::ALL[self.numbers[var.index()] as usize],
            Condition::Opposite(var) => Cond::ALL[self.numbers[var.index()] as usize ^ 1],
        }
    }

    /// One instruction of the replacement of the form last accepted.
    pub fn instantiate(&self, template: &Template) -> Instr<Reg> {
        let mut instr = Instr::new(template.op, &[]);
        for (arg, wanted) in instr.args.iter_mut().zip(template.args) {
            match wanted {
                Arg::Reg(var, size) => *arg = Arg::Reg(self.register(var), size),
                Arg::Mem(size) => *arg = Arg::Mem(size),
                Arg::Target => (*arg, instr.address) = (Arg::Target, self.last_address),
                Arg::Imm => (*arg, instr.imm) = (Arg::Imm, template.imm.as_ref().map_or(0, |imm| self.number(imm))),
                _ => break,
            }
        }
        instr.cond = template.condition.map(|condition| self.condition(condition));
        if let Some(place) = &template.place {
            let address = &mut instr.address;
            match &place.registers {
                Registers::Any(var) => *address = self.addresses[var.index()],
                Registers::Exactly { base, index } => {
                    address.base = base.map(|var| self.register(var));
                    if let Some((var, scale)) = index {
                        (address.index, address.scale) = (Some(self.register(*var)), self.number(scale) as u8);
                    }
                }
            }
            address.displacement = self.number(&place.displacement) as i32;
        }
        instr
    }
}

#[inline]
fn require(condition: bool) -> Option<()> {
    condition.then_some(())
}
