//! Random problems on random machines. Each can be solved, because each instruction is built around a witness: a
//! register for every operand, from which its constraints are then loosened.

use regcert_model::{
    Area, Block, Class, Clobbers, Constraint, CustomMachine, InstKind, Machine, MachineKind, Operand, Problem, Reg,
    RegSet, Role, Slot, Type, Value,
};

use crate::choices::Choices;

/// What a problem may have.
#[derive(Clone, Copy)]
pub struct Shape {
    pub blocks: usize,
    pub insts_per_block: usize,
    pub built_in_machines: bool,
    /// Whether it is in SSA form with no constraint but `reg`, no clobber and no special instruction, in one class.
    pub plain_ssa: bool,
}

pub fn problem(choices: &mut Choices, shape: Shape) -> Problem {
    let machine = machine(choices, shape);
    let allocatable = regcert_alloc::allocatable_registers(&machine).unwrap();
    let types = if shape.plain_ssa || choices.one_in(3) { &Type::ALL[2..4] } else { &Type::ALL[..] };
    let (reassigns, may_return_twice) = (!shape.plain_ssa && choices.one_in(2), choices.one_in(6));
    let problem = Problem::new("random", machine);
    Generator { choices, shape, problem, allocatable, types, reassigns, may_return_twice, known: Vec::new() }.function()
}

fn machine(choices: &mut Choices, shape: Shape) -> Machine {
    if shape.built_in_machines && choices.one_in(4) {
        let mut machine = Machine::new(choices.pick(&MachineKind::BUILT_IN).unwrap());
        regcert_alloc::limit_registers(&mut machine, 2 + choices.below(16));
        return machine;
    }
    let (mut custom, mut reserved) = (CustomMachine::default(), RegSet::EMPTY);
    for (class, prefix) in Class::ALL.into_iter().zip(["r", "f", "v"]) {
        let count = if class == Class::Vector && !choices.one_in(3) { 0 } else { 2 + choices.below(4) as u8 };
        for number in 0..count {
            let reg = Reg::new(class, number);
            custom.classes[class as usize].push(format!("{prefix}{number}"));
            if choices.one_in(3) {
                let whole = if class == Class::Int { 8 } else { 16 };
                custom.callee_saved.push((reg, if choices.one_in(4) { whole / 2 } else { whole }));
            }
            if number >= 2 && choices.one_in(8) {
                reserved.insert(reg);
            }
        }
    }
    let mut machine = Machine::new(MachineKind::Custom(Box::new(custom)));
    machine.reserved = reserved;
    machine
}

/// For each block, its successors. Each block has a predecessor before it; other edges go anywhere but to the entry.
fn flow_graph(choices: &mut Choices, most: usize) -> Vec<Vec<usize>> {
    let count = 1 + choices.below(most);
    let mut successors = vec![Vec::new(); count];
    for block in 1..count {
        successors[block - 1 - choices.below(block.min(3))].push(block);
    }
    for _ in 0..choices.below(count) {
        successors[choices.below(count)].push(1 + choices.below(count - 1));
    }
    successors
}

/// Whether every path from the entry to `block` passes `other`.
fn dominates(successors: &[Vec<usize>], other: usize, block: usize) -> bool {
    let (mut seen, mut stack) = (vec![false; successors.len()], vec![0]);
    while let Some(next) = stack.pop() {
        if next != other && !std::mem::replace(&mut seen[next], true) {
            stack.extend(&successors[next]);
        }
    }
    !seen[block]
}

struct Generator<'a> {
    choices: &'a mut Choices,
    shape: Shape,
    problem: Problem,
    allocatable: RegSet,
    types: &'a [Type],
    reassigns: bool,
    may_return_twice: bool,
    /// The values that every path to this point has defined.
    known: Vec<Value>,
}

/// The operands of an instruction so far, each with its register in the witness.
type Witness = Vec<(Operand, Option<Reg>)>;

impl Generator<'_> {
    fn function(mut self) -> Problem {
        let successors = flow_graph(self.choices, self.shape.blocks);
        let params: Vec<_> = (0..successors.len()).map(|block| self.params(block)).collect();
        let mut known_after: Vec<Vec<Value>> = Vec::new();
        for (block, targets) in successors.iter().enumerate() {
            let dominator = (0..block).rev().find(|&other| dominates(&successors, other, block));
            self.known = dominator.map_or(Vec::new(), |dominator| known_after[dominator].clone());
            self.known.extend(&params[block]);
            let freq = self.choices.one_in(8).then(|| self.choices.below(100) as f32);
            self.problem.add_block(&params[block], freq);
            for _ in 0..self.choices.below(self.shape.insts_per_block) {
                self.any_inst();
            }
            self.leave(targets, &params);
            known_after.push(self.known.clone());
        }
        self.problem
    }

    fn params(&mut self, block: usize) -> Vec<Value> {
        let mut params = Vec::new();
        for _ in 0..if block == 0 { 0 } else { self.choices.below(6).saturating_sub(1) } {
            let ty = self.any_type();
            params.push(self.result(ty, &params));
        }
        params
    }

    fn leave(&mut self, targets: &[usize], params: &[Vec<Value>]) {
        let types: Vec<_> =
            targets.iter().flat_map(|&to| &params[to]).map(|it| self.problem.values[it.index()]).collect();
        for &ty in &types {
            if self.known_of(ty).is_empty() || self.choices.one_in(6) {
                let kind =
                    if self.shape.plain_ssa || self.choices.one_in(2) { InstKind::Plain } else { InstKind::Const };
                self.produce(kind, ty);
            }
        }
        // An indirect jump: it has no results and passes no arguments.
        let indirect = !self.shape.plain_ssa && types.is_empty() && self.choices.one_in(6);
        let results = !indirect && !self.shape.plain_ssa && self.choices.one_in(5);
        self.plain_inst(results, false);
        for &target in targets {
            let mut args = Vec::new();
            for param in &params[target] {
                args.extend(self.choices.pick(&self.known_of(self.problem.values[param.index()])));
            }
            let edge = self.problem.add_edge(Block::new(target), &args);
            self.problem.edges[edge.index()].splittable = !indirect;
        }
    }

    fn any_inst(&mut self) {
        let ty = self.any_type();
        match (if self.shape.plain_ssa { 0 } else { self.choices.below(16) }, self.choices.pick(&self.known)) {
            (15, _) => self.produce(InstKind::Undef, ty),
            (13 | 14, _) => self.produce(InstKind::Const, ty),
            (10..=12, Some(source)) => {
                let whole = self.problem.values[source.index()];
                let ty = if ty.bytes() <= whole.bytes() && self.choices.one_in(3) { ty } else { whole };
                let result = self.result(ty, &[]);
                let mut loose = || if self.choices.one_in(3) { Constraint::Any } else { Constraint::Reg };
                let operands =
                    [Operand::new(Role::Def, result, ty, loose()), Operand::new(Role::Use, source, whole, loose())];
                self.problem.add_inst(InstKind::Copy, &operands, None);
                self.known.push(result);
            }
            (kind, _) => self.plain_inst(true, kind >= 8),
        }
    }

    fn produce(&mut self, kind: InstKind, ty: Type) {
        let value = self.result(ty, &[]);
        self.problem.add_inst(kind, &[Operand::new(Role::Def, value, ty, Constraint::Reg)], None);
        self.known.push(value);
    }

    fn plain_inst(&mut self, results: bool, call: bool) {
        let mut clobbers = Clobbers::default();
        clobbers.caller_saved = call;
        if !self.shape.plain_ssa && self.choices.one_in(6) {
            clobbers.regs = self.allocatable.iter().filter(|_| self.choices.one_in(3)).collect();
        }
        // What a call preserves is the allocator's to know, so nothing here has to outlive one.
        let rare = !self.shape.plain_ssa && !call;
        let mut witness = Witness::new();
        for _ in 0..self.choices.below(5) {
            let role = if rare && self.choices.one_in(6) { Role::Late } else { Role::Use };
            if let Some(value) = self.choices.pick(&self.known) {
                self.add_operand(&mut witness, role, value, &clobbers);
            }
        }
        for _ in 0..if results { [1, 1, 0, 1, 2, 1, 3][self.choices.below(7)] } else { 0 } {
            let role = if rare && self.choices.one_in(6) { Role::Early } else { Role::Def };
            let may_be_assigned = |operand: &Operand| (role, operand.role) == (Role::Def, Role::Use);
            let taken: Vec<_> = witness.iter().filter(|(it, _)| !may_be_assigned(it)).map(|(it, _)| it.value).collect();
            let ty = self.any_type();
            let value = self.result(ty, &taken);
            self.add_operand(&mut witness, role, value, &clobbers);
        }
        let operands: Vec<_> = witness.iter().map(|&(operand, _)| operand).collect();
        self.known.extend(operands.iter().filter(|operand| operand.role.writes()).map(|operand| operand.value));
        let twice = call && self.choices.one_in(2) && std::mem::take(&mut self.may_return_twice);
        let clobbers = (clobbers != Clobbers::default()).then(|| push(&mut self.problem.clobbers, clobbers).into());
        self.problem.add_inst(if twice { InstKind::ReturnsTwice } else { InstKind::Plain }, &operands, clobbers);
    }

    /// Adds an operand, unless no register is left for it.
    fn add_operand(&mut self, witness: &mut Witness, role: Role, value: Value, clobbers: &Clobbers) {
        let whole = self.problem.values[value.index()];
        let narrow = !role.writes() && whole == Type::I64 && self.choices.one_in(8);
        let mut operand = Operand::new(role, value, if narrow { Type::I32 } else { whole }, Constraint::Reg);
        let apart = |other: &Operand| matches!((role, other.role), (Role::Def, Role::Use));
        let taken: RegSet = witness.iter().filter(|(other, _)| !apart(other)).filter_map(|&(_, reg)| reg).collect();
        let outlives = matches!(role, Role::Early | Role::Late);
        let class = self.class_of(whole);
        let usable =
            |reg: &Reg| reg.class() == class && !taken.contains(*reg) && !(outlives && clobbers.regs.contains(*reg));
        let Some(mut reg) = self.choices.pick(&self.allocatable.iter().filter(usable).collect::<Vec<_>>()) else {
            return;
        };
        let tie = witness.iter().position(|&(other, at)| at == Some(reg) && other.role == Role::Use);
        operand.constraint = match (if self.shape.plain_ssa { 0 } else { self.choices.below(16) }, tie) {
            (4..=9, Some(position)) => Constraint::Reuse(position as u16),
            (8, _) => {
                let reserved: Vec<_> = self.problem.machine.reserved.iter().filter(usable).collect();
                reg = self.choices.pick(&reserved).unwrap_or(reg);
                Constraint::Fixed(reg)
            }
            (9 | 10, _) => Constraint::Fixed(reg),
            (11, _) => {
                let others = self.allocatable.iter().filter(|other| other.class() == class && self.choices.one_in(3));
                let choice = others.chain([reg]).collect();
                Constraint::Choice(push(&mut self.problem.choices, choice))
            }
            (12 | 13, _) => Constraint::Any,
            (14, _) => Constraint::Stack,
            (15, _) if !outlives => {
                let area = if self.problem.insts.is_empty() { Area::Incoming } else { Area::Outgoing };
                let slot = Slot { area, offset: 16 * witness.len() as u32, size: whole.bytes().max(8) as u16 };
                Constraint::Slot(push(&mut self.problem.fixed_slots, slot))
            }
            _ => Constraint::Reg,
        };
        let in_memory = matches!(operand.constraint, Constraint::Stack | Constraint::Slot(_));
        witness.push((operand, (!in_memory).then_some(reg)));
    }

    /// A value to define: a new one, or any older one that is not `taken`.
    fn result(&mut self, ty: Type, taken: &[Value]) -> Value {
        let older = (0..self.problem.values.len()).map(Value::new);
        let older: Vec<_> = older.filter(|it| self.problem.values[it.index()] == ty && !taken.contains(it)).collect();
        let again = (self.reassigns && self.choices.one_in(3)).then(|| self.choices.pick(&older)).flatten();
        again.unwrap_or_else(|| self.problem.add_value(ty))
    }

    fn any_type(&mut self) -> Type {
        self.choices.pick(self.types).unwrap()
    }

    fn known_of(&self, ty: Type) -> Vec<Value> {
        self.known.iter().copied().filter(|value| self.problem.values[value.index()] == ty).collect()
    }

    fn class_of(&self, ty: Type) -> Class {
        crate::class_of(ty, self.allocatable.mask(Class::Vector) != 0)
    }
}

fn push<T>(pool: &mut Vec<T>, item: T) -> u16 {
    pool.push(item);
    pool.len() as u16 - 1
}
