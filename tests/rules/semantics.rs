//! The Z3 semantics of every modelled instruction against the real CPU and Unicorn, on edge and random states.

use regcert_model::Reg;
use regcert_model::x64::{Address, Anchor, Arg, Cond, Instr, Op, Size, reg};
use regcert_proofs::semantics::{self, State, is_modelled};
use regcert_simulator::machine::{self, Emulator, Processor, Registers, SNIPPET_MEMORY, Stop};

use crate::Dice;

const STATES_FOR_EACH_SHAPE: usize = 40;
const FLAG_BITS: [u32; 6] = [0, 2, 4, 6, 7, 11];
const MEMORY: usize = 32;

/// Every opcode with every list of arguments that the model covers.
fn shapes() -> Vec<(Op, [Arg<()>; 3])> {
    let sizes = [Size::Byte, Size::Word, Size::Dword, Size::Qword, Size::Xmmword];
    let args =
        [&[Arg::None, Arg::Imm, Arg::Target][..], &sizes.map(|size| Arg::Reg((), size)), &sizes.map(Arg::Mem)].concat();
    let pairs = args.iter().flat_map(|&first| args.iter().map(move |&second| (first, second)));
    let lists = pairs.flat_map(|(first, second)| [Arg::None, Arg::Imm].map(|third| [first, second, third]));
    let lists: Vec<_> = lists.filter(|list| list[1] != Arg::None || list[2] == Arg::None).collect();
    let shapes = Op::ALL.iter().flat_map(|&op| lists.iter().map(move |&list| (op, list)));
    shapes.filter(|(op, list)| is_modelled(*op, list)).collect()
}

fn state(dice: &mut Dice) -> State {
    let mut state = State::default();
    state.general = std::array::from_fn(|_| dice.number() as u64);
    state.sse = std::array::from_fn(|_| u128::from(dice.word()) << 64 | u128::from(dice.word()));
    state.flags = std::array::from_fn(|_| Some(dice.below(2) == 1));
    state.memory = (SNIPPET_MEMORY..).zip((0..MEMORY / 8).flat_map(|_| dice.number().to_le_bytes())).collect();
    state
}

/// An instruction of this shape. It aims a base register of `state` so that any access falls into memory.
fn instruction(dice: &mut Dice, op: Op, shape: [Arg<()>; 3], state: &mut State) -> Instr<Reg> {
    let shifts = matches!(op, Op::Shl | Op::Shr | Op::Sar | Op::Rol | Op::Ror);
    let mut instr = Instr::new(op, &[]);
    for (position, arg) in shape.into_iter().enumerate() {
        instr.args[position] = match arg {
            Arg::Reg((), Size::Xmmword) => Arg::Reg(reg::xmm(dice.pick(&[0, 1, 9])), Size::Xmmword),
            Arg::Reg((), size) if shifts && position == 1 => Arg::Reg(reg::RCX, size),
            Arg::Reg((), size) => Arg::Reg(dice.pick(&[reg::RAX, reg::RCX, reg::RSI, reg::R9]), size),
            Arg::Mem(size) => {
                let (base, scale, displacement) =
                    (dice.pick(&[reg::RSI, reg::R13]), 1 << dice.below(4), dice.number() as i32);
                let index = dice.pick(&[None, Some(reg::RAX), Some(reg::R12)]);
                instr.address =
                    Address { index, scale: index.map_or(1, |_| scale), ..Address::based(base, displacement) };
                let scaled = index.map_or(0, |index| (state.register(index) as u64).wrapping_mul(scale.into()));
                let address = SNIPPET_MEMORY + dice.pick(&[0, 0, 8, 16, 3]);
                if op != Op::Lea {
                    state.general[usize::from(base.number())] =
                        address.wrapping_sub(scaled).wrapping_sub(displacement as u64);
                }
                Arg::Mem(size)
            }
            Arg::Imm => {
                instr.imm = match instr.args[0] {
                    _ if shifts || matches!(op, Op::Bt | Op::Bts | Op::Btr | Op::Btc) => dice.number() & 255,
                    Arg::Reg(_, Size::Qword) if op == Op::Mov => dice.number(),
                    Arg::Reg(_, Size::Byte) | Arg::Mem(Size::Byte) => (dice.number() as i8).into(),
                    Arg::Reg(_, Size::Word) | Arg::Mem(Size::Word) => (dice.number() as i16).into(),
                    _ => (dice.number() as i32).into(),
                };
                Arg::Imm
            }
            Arg::Target => Arg::Target,
            _ => Arg::None,
        };
    }
    instr
}

/// The state that `processor` reaches, with the flags that `model` leaves undefined left out.
fn run(processor: &mut dyn Processor, instr: &Instr<Reg>, before: &State, model: &State) -> State {
    let code = match (instr.op, instr.cond) {
        // It jumps over `mov r15b, 0`.
        (Op::Jcc, Some(cond)) => vec![0x41, 0xb7, 1, 0x70 + cond as u8, 3, 0x41, 0xb7, 0],
        _ => regcert_x64::encode::instruction(instr).unwrap_or_else(|error| panic!("{instr}: {error}")),
    };
    let mut registers = Registers::default();
    (registers.general, registers.vector) = (before.general, before.sse);
    registers.flags = (0..6).map(|flag| u64::from(before.flags[flag] == Some(true)) << FLAG_BITS[flag]).sum();
    let mut memory: Vec<_> = before.memory.values().copied().collect();
    if processor.run_snippet(&code, &mut registers, &mut memory).unwrap() != Stop::Halted {
        let mut faulted = model.clone();
        faulted.misaligned = true;
        return faulted;
    }
    let mut after = State::default();
    (after.general, after.sse, after.memory) =
        (registers.general, registers.vector, (SNIPPET_MEMORY..).zip(memory).collect());
    after.flags = std::array::from_fn(|flag| model.flags[flag].map(|_| registers.flags >> FLAG_BITS[flag] & 1 == 1));
    if instr.op == Op::Jcc {
        (after.jumped, after.general[15]) = (registers.general[15] & 255 == 1, before.general[15]);
    }
    after
}

#[test]
fn the_model_agrees_with_the_cpu_and_unicorn() {
    let cpu = machine::native().unwrap().expect("this test needs an x86-64 Linux host");
    let mut processors = [cpu, Box::new(Emulator::checking_alignment().unwrap())];
    let (mut dice, shapes) = (Dice::new(4), shapes());
    assert!(shapes.len() > 400, "only {} shapes", shapes.len());
    for (op, shape) in shapes {
        let is_conditional = matches!(op, Op::Jcc | Op::Setcc | Op::Cmovcc);
        for round in 0..STATES_FOR_EACH_SHAPE * if is_conditional { 8 } else { 1 } {
            let mut before = state(&mut dice);
            let mut instr = instruction(&mut dice, op, shape, &mut before);
            instr.cond = is_conditional.then_some(Cond::ALL[round % 16]);
            if op == Op::Jcc {
                instr.address.anchor = Anchor::Label(0);
            }
            let model = semantics::run(&instr, &before).unwrap();
            for processor in &mut processors {
                let real = run(&mut **processor, &instr, &before, &model);
                assert!(
                    real == model,
                    "`{instr}` on {}\nfrom  {before:x?}\nmodel {model:x?}\nreal  {real:x?}",
                    processor.name()
                );
            }
        }
    }
}
