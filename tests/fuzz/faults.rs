//! The compiler's stages with no checker behind them, and faults to plant between them.

use regcert::ir::{Convention, Module, legalize, promote};
use regcert::model::x64::reg::{R11, RBX};
use regcert::model::x64::{Arg, Cond, Frame, Instr, Listing, MachineFunction, Op, Size};
use regcert::model::{Class, Edit, Loc, Reg, Solution, Type};
use regcert::x64::{self, ObjectFunction, Selector};
use regcert_simulator::{Abi, Failure, Job, Kind};

/// A mistake, made after one stage.
#[derive(Clone, Copy)]
pub enum Fault {
    Selection(fn(&mut MachineFunction)),
    Allocation(fn(&mut Solution)),
    Frame(fn(&mut Frame)),
    Listing(fn(&mut Instr<Reg>)),
}

pub const FAULTS: &[(&str, Fault)] = &[
    ("an unsigned comparison is made signed", Fault::Selection(|function| recondition(function, Cond::B, Cond::L))),
    ("`>=` is made `>`", Fault::Selection(|function| recondition(function, Cond::Ge, Cond::G))),
    ("an arithmetic shift is made logical", Fault::Selection(|function| reselect(function, Op::Sar, Op::Shr))),
    ("a sign extension is made with zeros", Fault::Selection(|function| reselect(function, Op::Movsx, Op::Movzx))),
    (
        "an index is not scaled",
        Fault::Selection(|function| function.code.iter_mut().for_each(|it| it.address.scale = 1)),
    ),
    (
        "a constant is cut to 32 bits",
        Fault::Selection(|function| function.code.iter_mut().for_each(|it| it.imm = (it.imm as i32).into())),
    ),
    ("r10 is taken to survive calls", Fault::Selection(spare_r10)),
    ("an upper half is trusted to be zero", Fault::Listing(widen_move)),
    ("a zero is made with `xor` while the flags are live", Fault::Listing(zero_with_xor)),
    ("a spill stores 4 bytes of 8", Fault::Allocation(narrow_spills)),
    ("spill slots overlap", Fault::Allocation(overlap_slots)),
    ("a reload is forgotten", Fault::Allocation(forget_reload)),
    ("the moves before an instruction run backward", Fault::Allocation(reverse_moves)),
    ("a swap is made one move", Fault::Allocation(break_swaps)),
    ("the stack is misaligned", Fault::Frame(|frame| frame.size += 8)),
    (
        "stack variables lie 16 bytes too high",
        Fault::Frame(|frame| frame.objects.iter_mut().for_each(|offset| *offset += 16)),
    ),
    ("Win64's xmm6 is not saved", Fault::Frame(|frame| frame.vector_saves.retain(|save| save.0.number() != 6))),
    ("rbx is not restored", Fault::Listing(pop_elsewhere)),
];

fn recondition(function: &mut MachineFunction, from: Cond, to: Cond) {
    function.code.iter_mut().filter(|it| it.cond == Some(from)).for_each(|it| it.cond = Some(to));
}

fn reselect(function: &mut MachineFunction, from: Op, to: Op) {
    function.code.iter_mut().filter(|it| it.op == from).for_each(|it| it.op = to);
}

fn spare_r10(function: &mut MachineFunction) {
    for clobbers in function.problem.clobbers.iter_mut().filter(|clobbers| clobbers.caller_saved) {
        clobbers.caller_saved = false;
        let general = [0, 1, 2, 6, 7, 8, 9, 11].map(|number| Reg::new(Class::Int, number));
        let vector = (0..16).map(|number| Reg::new(Class::Float, number));
        general.into_iter().chain(vector).for_each(|it| clobbers.regs.insert(it));
    }
}

fn widen_move(instruction: &mut Instr<Reg>) {
    if let (Op::Mov, [Arg::Reg(_, to @ Size::Dword), Arg::Reg(_, from), _]) = (instruction.op, &mut instruction.args) {
        (*to, *from) = (Size::Qword, Size::Qword);
    }
}

fn zero_with_xor(instruction: &mut Instr<Reg>) {
    if let (Op::Mov, [Arg::Reg(register, _), Arg::Imm, _], 0) = (instruction.op, instruction.args, instruction.imm) {
        *instruction = Instr::new(Op::Xor, &[Arg::Reg(register, Size::Dword); 2]);
    }
}

fn pop_elsewhere(instruction: &mut Instr<Reg>) {
    if instruction.op == Op::Pop && instruction.args[0] == Arg::Reg(RBX, Size::Qword) {
        instruction.args[0] = Arg::Reg(R11, Size::Qword);
    }
}

fn edits(solution: &mut Solution) -> impl Iterator<Item = &mut Edit> {
    solution.edits.iter_mut().map(|it| &mut it.1).chain(solution.edge_edits.iter_mut().map(|it| &mut it.1))
}

fn narrow_spills(solution: &mut Solution) {
    for edit in edits(solution) {
        if let Edit::Move { to: Loc::Slot(slot), from: Loc::Reg(register), ty } = edit
            && (slot.size, register.class()) == (8, Class::Int)
        {
            *ty = Some(Type::I32);
        }
    }
}

fn overlap_slots(solution: &mut Solution) {
    let lower = |location: &mut Loc| {
        if let Loc::Slot(slot) = location
            && slot.area == regcert::model::Area::Stack
        {
            slot.offset = 0;
        }
    };
    solution.locations.iter_mut().for_each(lower);
    for edit in edits(solution) {
        if let Edit::Move { to, from, .. } = edit {
            [to, from].into_iter().for_each(lower);
        }
    }
}

fn forget_reload(solution: &mut Solution) {
    let last = solution.edits.iter().rposition(|it| matches!(it.1, Edit::Move { from: Loc::Slot(_), .. }));
    if let Some(index) = last {
        solution.edits.remove(index);
    }
}

fn reverse_moves(solution: &mut Solution) {
    solution.edits.chunk_by_mut(|first, second| first.0 == second.0).for_each(<[_]>::reverse);
}

pub fn break_swaps(solution: &mut Solution) {
    for edit in edits(solution) {
        if let Edit::Swap(first, second) = *edit {
            *edit = Edit::Move { to: Loc::Reg(first), from: Loc::Reg(second), ty: None };
        }
    }
}

fn refusal(error: impl std::fmt::Display) -> Failure {
    Failure::worded(Kind::CompileError, error.to_string())
}

impl Fault {
    /// Compiles with this fault.
    pub fn compile(self, job: Job) -> Result<Vec<u8>, Failure> {
        let functions = job.module.functions.iter().map(|function| self.function(job, job.module, function));
        x64::write_object(job.module, &functions.collect::<Result<Vec<_>, _>>()?).map_err(refusal)
    }

    fn function(self, job: Job, module: &Module, function: &regcert::ir::Function) -> Result<ObjectFunction, Failure> {
        let abi = if job.settings.abi == Abi::Win64 { regcert::Abi::Win64 } else { regcert::Abi::SysV };
        let convention = if abi == regcert::Abi::Win64 { Convention::Win64 } else { Convention::SysV };
        let legal = legalize(module, promote(function.clone()), convention).map_err(refusal)?;
        let mut selected = Selector::default().select(module, &legal, abi).map_err(refusal)?;
        if let Some(count) = job.settings.registers {
            regcert::alloc::limit_registers(&mut selected.function.problem.machine, count);
        }
        if let Self::Selection(plant) = self {
            plant(&mut selected.function);
        }
        let solution = regcert::alloc::Context::new().allocate(&selected.function.problem, regcert::Allocator::Greedy);
        let mut solution = solution.map_err(refusal)?;
        if let Self::Allocation(plant) = self {
            plant(&mut solution);
        }
        let mut frame = x64::plan_frame(&selected, &solution).map_err(refusal)?;
        if let Self::Frame(plant) = self {
            plant(&mut frame);
        }
        let arranged = x64::arrange(&selected, &solution, &frame);
        let mut listing: Listing =
            x64::list(&selected.function, &solution, &frame, &arranged.layout).map_err(refusal)?;
        if let Self::Listing(plant) = self {
            listing.code.iter_mut().for_each(plant);
        }
        let encoded = x64::encode(&selected.function, &frame, &listing, &arranged.aligned).map_err(refusal)?;
        Ok(ObjectFunction::new(function.symbol, &selected, encoded))
    }
}
