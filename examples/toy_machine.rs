//! The allocator and the checker alone, for a machine of your own: here one with three registers.
//!
//!     cargo run --example toy_machine

use std::error::Error;

use regcert_alloc::{Allocator, Context};
use regcert_checker::replay;
use regcert_model::{
    Class, Clobbers, Constraint, CustomMachine, Edit, InstKind, Loc, Machine, MachineKind, Operand, Problem, Reg, Role,
    Type, text,
};

const A: Reg = Reg::new(Class::Int, 0);
const B: Reg = Reg::new(Class::Int, 1);

/// Registers `a`, `b` and `c`, of which a call keeps none.
fn machine() -> Machine {
    let mut toy = CustomMachine::default();
    toy.classes[Class::Int as usize] = ["a", "b", "c"].map(String::from).into();
    Machine::new(MachineKind::Custom(Box::new(toy)))
}

/// `f(x * y) + x`, with arguments in `a` and `b`, results in `a`, and an `add` that overwrites its first input.
fn problem() -> Problem {
    let mut problem = Problem::new("example", machine());
    let [x, y, product, result, sum] = [Type::I64; 5].map(|ty| problem.add_value(ty));
    problem.names.values = ["x", "y", "product", "result", "sum"].map(String::from).into();

    let mut by_a_call = Clobbers::default();
    by_a_call.caller_saved = true;
    problem.clobbers.push(by_a_call);

    let reads = |value, constraint| Operand::new(Role::Use, value, Type::I64, constraint);
    let writes = |value, constraint| Operand::new(Role::Def, value, Type::I64, constraint);
    let (register, in_a, in_b) = (Constraint::Reg, Constraint::Fixed(A), Constraint::Fixed(B));
    problem.add_block(&[], None);
    for (opcode, operands, clobbers) in [
        ("args", &[writes(x, in_a), writes(y, in_b)][..], None),
        ("mul", &[writes(product, register), reads(x, register), reads(y, register)], None),
        ("call", &[writes(result, in_a), reads(product, in_a)], Some(0)),
        ("add", &[writes(sum, Constraint::Reuse(1)), reads(result, register), reads(x, register)], None),
        ("ret", &[reads(sum, in_a)], None),
    ] {
        problem.add_inst(InstKind::Plain, operands, clobbers);
        problem.names.opcodes.push(opcode.into());
    }
    problem
}

fn main() -> Result<(), Box<dyn Error>> {
    let problem = problem();
    let mut solution = Context::new().allocate(&problem, Allocator::Greedy)?;
    replay::check(&problem, &solution)?;
    println!("{}", text::print_ra(&problem, Some(&solution)));

    // An allocator with a bug: it forgets the spill that carries `x` across the call.
    solution.edits.retain(|(_, edit)| !matches!(edit, Edit::Move { to: Loc::Slot(_), .. }));
    let rejection = replay::check(&problem, &solution).err().ok_or("the checker missed the bug")?;
    println!("without the spill: {rejection}");
    Ok(())
}

#[test]
fn the_allocation_is_accepted_and_the_broken_one_is_not() -> Result<(), Box<dyn Error>> {
    main()
}
