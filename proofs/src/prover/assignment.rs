//! The ways in which a form's register variables can coincide.
//!
//! No modelled instruction treats one register differently from another, so it matters only which variables are the
//! same register. One assignment of real registers stands for each such partition.

use regcert_model::Reg;
use regcert_model::x64::{Arg, Op, Size, reg};
use regcert_rules::{Form, Guard, Registers, Template, Var};

/// The most register variables of one class in a form; they can coincide in 203 ways.
const MOST_REGISTERS: usize = 6;
const GENERAL: [Reg; MOST_REGISTERS] = [reg::RAX, reg::RBX, reg::RDX, reg::RSI, reg::RDI, reg::R8];
/// A base and an index for each address variable, which stand for registers that the form does not name.
const BYSTANDERS: [[Reg; 2]; 3] = [[reg::R9, reg::R10], [reg::R11, reg::R12], [reg::R13, reg::R14]];

/// The variables of a form.
#[derive(Default)]
pub struct Variables {
    general: Vec<Var>,
    sse: Vec<Var>,
    addresses: Vec<Var>,
    /// A variable that counts a shift, and so is `rcx`.
    count: Option<Var>,
}

/// The register that counts the shift `template`, if one does.
fn count(template: &Template) -> Option<Var> {
    match (template.op, template.args[1]) {
        (Op::Shl | Op::Shr | Op::Sar | Op::Rol | Op::Ror, Arg::Reg(var, _)) => Some(var),
        _ => None,
    }
}

impl Variables {
    /// The variables of `form`, or why the prover cannot take them.
    pub fn of(form: &Form) -> Result<Self, String> {
        let mut all = Self { count: form.pattern.iter().find_map(count), ..Self::default() };
        let note = |list: &mut Vec<Var>, var| list.extend((!list.contains(&var)).then_some(var));
        for template in &form.pattern {
            for arg in template.args {
                if let Arg::Reg(var, size) = arg {
                    note(if size == Size::Xmmword { &mut all.sse } else { &mut all.general }, var);
                }
            }
            match template.place.as_ref().map(|place| &place.registers) {
                Some(Registers::Any(var)) => note(&mut all.addresses, *var),
                Some(Registers::Exactly { base, index }) => {
                    base.iter().chain(index.iter().map(|(var, _)| var)).for_each(|&var| note(&mut all.general, var));
                }
                None => {}
            }
        }
        if form.pattern.iter().chain(&form.replacement).filter_map(count).any(|var| Some(var) != all.count) {
            return Err("only `cl` can count a shift, so all shifts need the count of the pattern's first".into());
        }
        if all.general.len().max(all.sse.len()) > MOST_REGISTERS || all.addresses.len() > BYSTANDERS.len() {
            return Err(format!(
                "it may name {MOST_REGISTERS} registers of a class and {} addresses",
                BYSTANDERS.len()
            ));
        }
        Ok(all)
    }

    /// One assignment for each partition that the guards of `form` allow.
    pub fn assignments(&self, form: &Form) -> Vec<Assignment> {
        let mut assignments = Vec::new();
        for general in partitions(self.general.len()) {
            let counts = self.general.iter().position(|&var| Some(var) == self.count).map(|position| general[position]);
            let real = |&class: &usize| if Some(class) == counts { reg::RCX } else { GENERAL[class] };
            for sse in partitions(self.sse.len()) {
                let mut registers: Vec<_> = self.general.iter().copied().zip(general.iter().map(real)).collect();
                registers.extend(self.sse.iter().copied().zip(sse.iter().map(|&class| reg::xmm(class as u8))));
                let bystanders = self.addresses.iter().copied().zip(BYSTANDERS).collect();
                assignments.push(Assignment { registers, bystanders });
            }
        }
        assignments.retain(|assignment| {
            let coincide = |one, other| assignment.register(one) == assignment.register(other);
            !form.guards.iter().any(|guard| matches!(*guard, Guard::Distinct(one, other) if coincide(one, other)))
        });
        assignments
    }
}

/// Each partition of `count` things, as the class of each thing. The one that keeps all apart is first.
fn partitions(count: usize) -> Vec<Vec<usize>> {
    (0..count).fold(vec![Vec::new()], |shorter, _| {
        let extend = |classes: &Vec<usize>| {
            let unused = classes.iter().max().map_or(0, |highest| highest + 1);
            (0..=unused).rev().map(|class| [classes, &[class][..]].concat()).collect::<Vec<_>>()
        };
        shorter.iter().flat_map(extend).collect()
    })
}

/// A real register for each register variable.
pub struct Assignment {
    registers: Vec<(Var, Reg)>,
    bystanders: Vec<(Var, [Reg; 2])>,
}

impl Assignment {
    pub fn register(&self, var: Var) -> Reg {
        self.registers.iter().find(|&&(own, _)| own == var).expect("the pattern binds every variable").1
    }

    /// The registers that some variable stands for.
    pub fn registers(&self) -> Vec<Reg> {
        let mut registers: Vec<_> = self.registers.iter().map(|&(_, register)| register).collect();
        registers.sort_by_key(|register| register.index());
        registers.dedup();
        registers
    }

    /// What may be the base (`role` 0) or the index (1) of `address`: a bystander, or any register of the form that no
    /// guard keeps out. The bystander also stands for `rsp` and for a symbol, since neither side can change it.
    pub fn candidates(&self, form: &Form, address: Var, role: usize) -> Vec<Reg> {
        let is_barred = |register| {
            let bars = |guard: &Guard| matches!(*guard, Guard::Outside(var, of) if (self.register(var), of) == (register, address));
            form.guards.iter().any(bars)
        };
        let bystander = self.bystanders.iter().filter(|&&(var, _)| var == address).map(|(_, pair)| pair[role]);
        let own = self.registers().into_iter().filter(|register| register.class() == regcert_model::Class::Int);
        bystander.chain(own.filter(|&register| !is_barred(register))).collect()
    }
}

#[test]
fn partitions_are_counted_by_the_bell_numbers() {
    assert_eq!(
        (0..=MOST_REGISTERS).map(|count| partitions(count).len()).collect::<Vec<_>>(),
        [1, 1, 2, 5, 15, 52, 203]
    );
}
