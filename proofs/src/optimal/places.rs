//! Where each value may be, and when it is live.

use regcert_alloc::Survey;
use regcert_model::{Area, Constraint, Inst, InstKind, Loc, Operand, Problem, Slot, Value};

pub struct Places {
    /// By value: every location that the model lets it have.
    pub of: Vec<Vec<Loc>>,
    /// By value: the `const` that it always equals.
    pub constant: Vec<Option<Value>>,
    /// By position, two to an instruction: the values that are live.
    pub live: Vec<Vec<Value>>,
}

impl Places {
    pub fn new(problem: &Problem, survey: &Survey) -> Self {
        let values = || (0..problem.values.len()).map(Value::new);
        let mut live = vec![Vec::new(); 2 * problem.insts.len()];
        for value in values() {
            survey.live_ranges(value).flatten().for_each(|position| live[position].push(value));
        }
        let family = families(problem);
        let size = problem.values.iter().map(|ty| ty.bytes()).max().unwrap_or(0).max(8);
        let slot =
            |number: usize| Loc::Slot(Slot { area: Area::Stack, offset: size * number as u32, size: size as u16 });
        let mut of: Vec<Vec<Loc>> = Vec::new();
        for value in values() {
            let regs = survey.allocatable().iter().filter(|reg| reg.class() == survey.class(value)).map(Loc::Reg);
            let has_relatives = values().any(|other| other != value && family[other.index()] == family[value.index()]);
            let shared = has_relatives.then(|| slot(problem.values.len() + family[value.index()]));
            of.push(regs.chain([slot(value.index())]).chain(shared).collect());
        }
        for inst in (0..problem.insts.len()).map(Inst::new) {
            let operands = problem.operands_of(inst);
            operands.iter().for_each(|operand| of[operand.value.index()].extend(named(problem, operands, operand)));
        }
        for places in &mut of {
            places.sort_unstable();
            places.dedup();
        }
        Self { of, constant: values().map(|value| constant(problem, value)).collect(), live }
    }
}

/// The locations that the constraint of `operand` names outright.
pub fn named(problem: &Problem, siblings: &[Operand], operand: &Operand) -> Vec<Loc> {
    match operand.constraint {
        Constraint::Fixed(reg) => vec![Loc::Reg(reg)],
        Constraint::Choice(index) => problem.choices[usize::from(index)].iter().map(Loc::Reg).collect(),
        Constraint::Slot(index) => vec![Loc::Slot(problem.fixed_slots[usize::from(index)])],
        Constraint::Reuse(input) => named(problem, siblings, &siblings[usize::from(input)]),
        _ => Vec::new(),
    }
}

pub fn overlap(one: Loc, other: Loc) -> bool {
    let (Loc::Slot(one), Loc::Slot(other)) = (one, other) else { return one == other };
    let end = |slot: Slot| u64::from(slot.offset) + u64::from(slot.size);
    one.area == other.area && u64::from(one.offset) < end(other) && u64::from(other.offset) < end(one)
}

/// By value: a number that it shares with all that copies, ties and block arguments connect it to.
fn families(problem: &Problem) -> Vec<usize> {
    let mut family: Vec<_> = (0..problem.values.len()).collect();
    let mut join = |one: Value, other: Value| {
        let (old, new) = (family[one.index()], family[other.index()]);
        family.iter_mut().filter(|number| **number == old).for_each(|number| *number = new);
    };
    for inst in &problem.insts {
        let operands = &problem.operands[inst.operands.range()];
        for operand in operands {
            match (inst.kind, operand.constraint) {
                (InstKind::Copy, _) => join(operand.value, operands[0].value),
                (_, Constraint::Reuse(input)) => join(operand.value, operands[usize::from(input)].value),
                _ => {}
            }
        }
    }
    for edge in &problem.edges {
        problem.params_of(edge.target).iter().zip(problem.args_of(edge)).for_each(|(&param, &arg)| join(param, arg));
    }
    family
}

fn constant(problem: &Problem, value: Value) -> Option<Value> {
    let definitions =
        problem.insts.iter().flat_map(|inst| problem.operands[inst.operands.range()].iter().map(move |it| (inst, it)));
    let mut definitions = definitions.filter(|(_, operand)| operand.role.writes() && operand.value == value);
    let (only, _) = definitions.next().filter(|_| definitions.next().is_none() && !problem.params.contains(&value))?;
    match only.kind {
        InstKind::Const => Some(value),
        InstKind::Copy => constant(problem, problem.operands[only.operands.start as usize + 1].value),
        _ => None,
    }
}
