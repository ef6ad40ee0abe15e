//! From the model to a document, whose names are distinct and fit on one line whatever the model's were.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};

use super::document::{self, EDITS, Line, Param, Word};
use super::spelling::is_register_name;
use crate::{
    Block, Class, Constraint, Edit, Inst, InstKind, Loc, Machine, MachineKind, Problem, Reg, RegSet, Solution, Type,
    Value,
};

pub fn functions<'a>(
    functions: impl IntoIterator<Item = (&'a Problem, Option<&'a Solution>)>,
) -> impl Iterator<Item = document::Function<'a>> {
    let mut names = Distinct::default();
    functions.into_iter().map(move |(problem, solution)| {
        let name = Word::new(names.claim(problem.name.as_str().into()));
        Describer::new(problem, solution).function(name)
    })
}

/// Hands out names, each at most once.
#[derive(Default)]
pub struct Distinct<'a> {
    /// For each name given out, the last suffix tried on it.
    taken: HashMap<Cow<'a, str>, u32>,
}

impl<'a> Distinct<'a> {
    pub fn claim(&mut self, wanted: Cow<'a, str>) -> Cow<'a, str> {
        let wanted = one_line(wanted);
        let mut name = wanted.clone();
        while self.taken.contains_key(&name) {
            let suffix = self.taken.entry(wanted.clone()).and_modify(|suffix| *suffix += 1).or_default();
            name = format!("{wanted}${suffix}").into();
        }
        self.taken.insert(name.clone(), 0);
        name
    }
}

fn one_line(text: Cow<'_, str>) -> Cow<'_, str> {
    if text.contains(['\n', '\r']) { text.replace('\n', "\\n").replace('\r', "\\r").into() } else { text }
}

/// Whether each register of `machine` has a name that reads back as that register.
fn has_readable_names(machine: &Machine) -> bool {
    let MachineKind::Custom(custom) = &machine.kind else { return true };
    let mut seen = HashSet::new();
    custom.classes.iter().flatten().all(|name| is_register_name(name) && seen.insert(name.to_lowercase()))
}

struct Describer<'a> {
    problem: &'a Problem,
    solution: Option<&'a Solution>,
    readable_registers: bool,
    values: Vec<Cow<'a, str>>,
    blocks: Vec<Cow<'a, str>>,
    /// By value: whether a definition has been described, and so its type.
    typed: Vec<bool>,
}

impl<'a> Describer<'a> {
    fn new(problem: &'a Problem, solution: Option<&'a Solution>) -> Self {
        let (mut values, mut blocks) = (Distinct::default(), Distinct::default());
        Self {
            problem,
            solution,
            readable_registers: has_readable_names(&problem.machine),
            values: (0..problem.values.len()).map(|at| values.claim(problem.value_name(Value::new(at)))).collect(),
            blocks: (0..problem.blocks.len()).map(|at| blocks.claim(problem.block_name(Block::new(at)))).collect(),
            typed: vec![false; problem.values.len()],
        }
    }

    fn function(mut self, name: Word<'a>) -> document::Function<'a> {
        document::Function {
            name,
            machine: Some(self.machine()),
            frame: self.solution.and_then(|solution| solution.frame),
            saves: self.regs(self.solution.map_or(RegSet::EMPTY, |solution| solution.saves)).collect(),
            blocks: (0..self.problem.blocks.len()).map(|block| self.block(Block::new(block))).collect(),
            ..Default::default()
        }
    }

    fn machine(&self) -> document::Machine<'a> {
        let Machine { kind, reserved } = &self.problem.machine;
        let mut machine = document::Machine { name: Word::new(kind.name()), ..Default::default() };
        machine.reserved = self.regs(*reserved).collect();
        if let MachineKind::Custom(custom) = kind {
            [machine.int, machine.float, machine.vector] = Class::ALL.map(|class| {
                let numbers = 0..custom.classes[class as usize].len() as u8;
                numbers.map(|number| self.loc(Loc::Reg(Reg::new(class, number)))).collect()
            });
            for &(reg, bytes) in &custom.callee_saved {
                let name = self.loc(Loc::Reg(reg));
                let whole = bytes >= if reg.class() == Class::Int { 8 } else { 16 };
                machine.callee_saved.push(if whole { name } else { Word::new(format!("{}:{bytes}", name.text)) });
            }
        }
        machine
    }

    fn block(&mut self, block: Block) -> document::Block<'a> {
        let (problem, data) = (self.problem, &self.problem.blocks[block.index()]);
        let params = problem.params_of(block).iter();
        let params = params.map(|&param| Param { value: self.value(param), ty: self.type_once(param) }).collect();
        let (edits, edge_edits) = self.solution.map_or((&[][..], &[][..]), |it| (&it.edits[..], &it.edge_edits[..]));
        let mut code = Vec::new();
        for inst in data.insts.range().map(Inst::new) {
            code.extend(attached(edits, inst).map(|edit| self.edit(edit)));
            code.push(self.inst(inst));
        }
        if let Some(last) = code.last_mut() {
            let edges = (data.edges.range().map(crate::Edge::new)).zip(problem.edges_of(block));
            last.edges.extend(edges.map(|(edge, data)| document::Edge {
                to: Word::new(self.blocks[data.target.index()].clone()),
                args: problem.args_of(data).iter().map(|&arg| self.value(arg)).collect(),
                unsplittable: !data.splittable,
                edits: attached(edge_edits, edge).map(|edit| self.edit(edit)).collect(),
                ..Default::default()
            }));
        }
        let name = Word::new(self.blocks[block.index()].clone());
        document::Block { name, params, freq: data.freq, code, ..Default::default() }
    }

    fn inst(&mut self, inst: Inst) -> Line<'a> {
        let (problem, data) = (self.problem, &self.problem.insts[inst.index()]);
        let mut op = Word::new(one_line(problem.opcode(inst).into()));
        let plain = matches!(data.kind, InstKind::Plain | InstKind::ReturnsTwice);
        if plain && EDITS.iter().chain(&["copy", "const", "undef"]).any(|word| op.is(word)) {
            op.text.to_mut().push('_');
        }
        let mut line = Line { op, returns_twice: data.kind == InstKind::ReturnsTwice, ..Line::default() };
        line.operands = data.operands.range().map(|index| self.operand(index)).collect();
        line.source = problem.source(inst).map(|source| Word::new(one_line(source.into())));
        if let Some(clobbers) = data.clobbers.map(|index| &problem.clobbers[index as usize]) {
            line.clobbers.extend(clobbers.caller_saved.then(|| Word::new("caller-saved")));
            line.clobbers.extend(self.regs(clobbers.regs));
            line.clobbers.extend(clobbers.slots.iter().map(|&slot| self.loc(Loc::Slot(slot))));
        }
        line
    }

    fn operand(&mut self, index: usize) -> document::Operand<'a> {
        let crate::Operand { value, role, ty, constraint } = self.problem.operands[index];
        let usual = if role.writes() { self.type_once(value) } else { None };
        let constraint = match constraint {
            Constraint::Reg => None,
            Constraint::Stack => Some(Word::new("stack")),
            Constraint::Any => Some(Word::new("any")),
            Constraint::Fixed(reg) => Some(self.loc(Loc::Reg(reg))),
            Constraint::Slot(index) => Some(self.loc(Loc::Slot(self.problem.fixed_slots[usize::from(index)]))),
            Constraint::Reuse(position) => Some(Word::new(format!("reuse({position})"))),
            Constraint::Choice(index) => {
                let names = self.regs(self.problem.choices[usize::from(index)]).map(|word| word.text);
                Some(Word::new(names.collect::<Vec<_>>().join("|")))
            }
        };
        document::Operand {
            role,
            value: self.value(value),
            ty: Some(ty).filter(|&ty| ty != self.problem.values[value.index()]).or(usual),
            constraint,
            location: self.solution.map(|solution| self.loc(solution.locations[index])),
            span: Default::default(),
        }
    }

    fn edit(&self, edit: &Edit) -> Line<'a> {
        let (op, to, from, ty) = match *edit {
            Edit::Move { to, from, ty } => ("move", to, self.loc(from), ty),
            Edit::Swap(one, other) => ("swap", Loc::Reg(one), self.loc(Loc::Reg(other)), None),
            Edit::Remat { to, value } => ("remat", to, self.value(value), None),
        };
        Line { op: Word::new(op), to: Some(self.loc(to)), from: Some(from), ty, ..Line::default() }
    }

    /// The type to write at a definition of `value`: only at the first, and only if it is not the default.
    fn type_once(&mut self, value: Value) -> Option<Type> {
        let first = !std::mem::replace(&mut self.typed[value.index()], true);
        Some(self.problem.values[value.index()]).filter(|&ty| first && ty != Type::I64)
    }

    fn value(&self, value: Value) -> Word<'a> {
        Word::new(self.values[value.index()].clone())
    }

    fn loc(&self, loc: Loc) -> Word<'a> {
        match loc {
            Loc::Reg(reg) if !self.readable_registers => Word::new(format!("{}_{}", reg.class().name(), reg.number())),
            _ => Word::new(self.problem.machine.loc_name(loc)),
        }
    }

    fn regs(&self, regs: RegSet) -> impl Iterator<Item = Word<'a>> {
        regs.iter().map(|reg| self.loc(Loc::Reg(reg)))
    }
}

/// The edits of `owner`, in a list sorted by owner.
fn attached<K: Copy + Ord>(edits: &[(K, Edit)], owner: K) -> impl Iterator<Item = &Edit> {
    let first = edits.partition_point(|&(other, _)| other < owner);
    edits[first..].iter().take_while(move |&&(other, _)| other == owner).map(|(_, edit)| edit)
}
