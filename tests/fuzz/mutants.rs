//! The selected code is changed at random before it is checked. Whatever the checker passes must still behave rightly.
//!
//! `REGCERT_MUTANTS` sets how many are made, and `REGCERT_FIRST_MUTANT` where to start.

use std::cell::Cell;

use proptest::prelude::{Rng, Strategy};
use proptest::strategy::ValueTree;
use proptest::test_runner::{Config, RngAlgorithm, TestRng, TestRunner};
use regcert::model::x64::{Access, Arg, Cond, MachineFunction, Op, Size};
use regcert::model::{Inst, Value};
use regcert::{Error, Options};
use regcert_simulator::generate::plans;
use regcert_simulator::{Abi, Case, Job, Settings, Tester, Verdict};

use crate::number_from;

const MUTANTS_OF_A_PROGRAM: usize = 25;

/// Opcodes that take the same arguments.
const FAMILIES: &[&[Op]] = {
    use Op::*;
    &[
        &[Add, Sub, And, Or, Xor, Imul],
        &[Adc, Sbb, Add],
        &[Cmp, Test],
        &[Pmullw, Pmulhw, Pmulhuw, Pmaddwd, Pavgb, Pavgw, Psadbw],
        &[Pshufd, Pshuflw, Pshufhw],
        &[Shl, Shr, Sar, Rol, Ror],
        &[Shld, Shrd],
        &[Movzx, Movsx],
        &[Neg, Not, Bswap],
        &[Div, Idiv],
        &[Mul, Imul],
        &[Bsf, Bsr],
        &[Xchg, Xadd],
        &[Addss, Subss, Mulss, Divss, Minss, Maxss],
        &[Addsd, Subsd, Mulsd, Divsd, Minsd, Maxsd],
        &[Addps, Addpd, Subps, Subpd, Mulps, Mulpd, Divps, Divpd, Minps, Maxpd],
        &[Andps, Andnps, Orps, Xorps, Pand, Pandn, Por, Pxor],
        &[Paddb, Paddw, Paddd, Paddq, Psubb, Psubw, Psubd, Psubq, Paddsw, Paddusw, Psubsb, Psubusb, Pmullw, Pmuludq],
        &[Pcmpeqb, Pcmpeqw, Pcmpeqd, Pcmpgtb, Pcmpgtw, Pcmpgtd, Pminub, Pmaxub, Pminsw, Pmaxsw],
        &[Psllw, Pslld, Psllq, Pslldq, Psrlw, Psrld, Psrlq, Psrldq, Psraw, Psrad],
        &[Punpcklbw, Punpcklwd, Punpckldq, Punpcklqdq, Punpckhbw, Punpckhwd, Punpckhdq, Packsswb, Packssdw, Packuswb],
        &[Faddp, Fsubp, Fmulp, Fdivp],
    ]
};

thread_local! {
    /// The seed of the next mutation, and how many functions to pass over before it.
    static NEXT: Cell<Option<(u64, usize)>> = const { Cell::new(None) };
}

fn seeded(seed: u64) -> TestRng {
    TestRng::from_seed(RngAlgorithm::ChaCha, &[seed.to_le_bytes(); 4].concat())
}

/// Changes one thing, if what it draws applies to the instruction that it draws.
fn try_to_mutate(function: &mut MachineFunction, rng: &mut TestRng) -> Option<()> {
    let mut below = |count: usize| (count > 0).then(|| rng.next_u64() as usize % count);
    let (inst, kind, step) = (below(function.code.len())?, below(12)?, [1, -1, 2, 8, -8, 32][below(6)?]);
    let (problem, code) = (&mut function.problem, &mut function.code[inst]);
    let has_address = code.args.iter().any(|arg| matches!(arg, Arg::Mem(_)));
    // An earlier input of the same type is mostly defined here too.
    let operands = problem.insts[inst].operands.range();
    let earlier = problem.operands[operands.start.saturating_sub(1 + below(12)?)];
    let is_like =
        |value: Value| earlier.value != value && problem.values[earlier.value.index()] == problem.values[value.index()];
    match kind {
        0 => {
            let family = FAMILIES.iter().find(|family| family.contains(&code.op))?;
            code.op = family[below(family.len())?];
        }
        1 => code.cond = code.cond.map(|_| Cond::ALL[below(16).unwrap_or(0)]),
        2 if code.args.contains(&Arg::Imm) => code.imm = code.imm.wrapping_add(step),
        3 if has_address => code.address.displacement = code.address.displacement.wrapping_add(step as i32),
        4 if code.address.index.is_some() => code.address.scale = 1 << below(4)?,
        5 => {
            let size = Size::ALL[below(4)?];
            for arg in &mut code.args {
                if let Arg::Reg(_, own) | Arg::Mem(own) = arg {
                    *own = size;
                }
            }
        }
        6 => {
            let position = operands.start + below(operands.len())?;
            let operand = problem.operands[position];
            (!operand.role.writes() && is_like(operand.value)).then_some(())?;
            problem.operands[position].value = earlier.value;
        }
        7 => {
            let position = below(problem.args.len())?;
            is_like(problem.args[position]).then_some(())?;
            problem.args[position] = earlier.value;
        }
        8 => {
            let position = below(function.constants.len())?;
            let constant = &mut function.constants[position];
            constant.bits ^= 1 << below(8 * usize::from(constant.size))?;
        }
        9 => {
            let position = below(function.tables.len())?;
            let table = &mut function.tables[position];
            let (one, other) = (below(table.len())?, below(table.len())?);
            table.swap(one, other);
        }
        10 if code.access != Access::Plain => code.access = Access::Plain,
        // Two neighbours change places, as when a load moves past a store.
        11 if matches!((code.op, problem.operands_of(Inst::new(inst)).len()), (Op::Mov | Op::Movups, 1..)) => {
            matches!(function.code.get(inst + 1)?.op, Op::Mov | Op::Movups).then_some(())?;
            function.code.swap(inst, inst + 1);
            problem.insts.swap(inst, inst + 1);
        }
        _ => return None,
    }
    Some(())
}

fn mutate(function: &mut MachineFunction) {
    match NEXT.take() {
        Some((seed, 0)) => {
            let (original, mut rng) = (function.clone(), seeded(seed));
            (0..1000).find(|_| try_to_mutate(function, &mut rng).is_some() && *function != original);
        }
        later => NEXT.set(later.map(|(seed, functions)| (seed, functions - 1))),
    }
}

/// What became of the mutants.
#[derive(Debug, Default)]
struct Tally {
    /// Rejected by link 0.
    not_the_source: usize,
    /// Refused by another link or stage.
    malformed: usize,
    harmless: usize,
}

#[test]
fn a_mutant_that_is_passed_behaves_as_its_source() {
    rayon::ThreadPoolBuilder::new().num_threads(1).build().unwrap().install(|| {
        let (first, count) = (number_from("REGCERT_FIRST_MUTANT", 0), number_from("REGCERT_MUTANTS", 1000));
        let mut runner = TestRunner::new_with_rng(Config::default(), seeded(1));
        let (mut tester, mut tally) = (Tester::new().unwrap(), Tally::default());
        for number in 0..(first + count) / MUTANTS_OF_A_PROGRAM {
            let mut options = Options::default();
            let mut settings = Settings::default();
            if number % 4 == 0 {
                (options.abi, settings.abi) = (regcert::Abi::Win64, Abi::Win64);
            }
            let plan = plans().new_tree(&mut runner).unwrap();
            if number < first / MUTANTS_OF_A_PROGRAM {
                continue;
            }
            let program = plan.current().program(settings.abi, &[]);
            let (case, functions) = (Case { program, settings }, |text: &str| text.matches("\ndefine ").count());
            // Or its mutants would count as caught.
            regcert::compile(&case.program.text, &options).unwrap();
            options.tamper = Some(mutate);
            for mutant in 0..MUTANTS_OF_A_PROGRAM {
                let seed = (number * MUTANTS_OF_A_PROGRAM + mutant) as u64;
                NEXT.set(Some((seed, mutant % functions(&case.program.text))));
                match regcert::compile(&case.program.text, &options) {
                    Ok(compiled) => {
                        let verdict = tester.test(&|_: Job| Ok(compiled.object.clone()), &case).unwrap();
                        assert!(
                            !matches!(verdict, Verdict::Failed(_)),
                            "mutant {seed}: {verdict:?}\n{}",
                            case.program.text
                        );
                        tally.harmless += 1;
                    }
                    Err(Error::Rejected { report, .. }) if report.findings[0].rule == "source" => {
                        tally.not_the_source += 1
                    }
                    Err(_) => tally.malformed += 1,
                }
            }
        }
        println!("{tally:?}");
        assert!(tally.not_the_source > count / 3 && tally.harmless > 0, "{tally:?}");
    });
}
