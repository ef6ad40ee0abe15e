//! `measure CAPTURE ROUNDS [OUT.ra]`: runs four allocators on the captured functions, certifies every solution, and
//! prints costs and CPU times as JSON. `OUT.ra` gets the functions with Ion's solutions.
//!
//! Each side is timed on its own form of the functions, with its buffers reused. The contestants take turns within
//! a round, and each one's median counts.

use std::collections::BTreeMap;
use std::error::Error;
use std::hint::black_box;

use captured::Captured;
use cpu_time::ThreadTime;
use regalloc2::{Algorithm, Ctx, Function, Output, RegallocOptions, checker::Checker};
use regcert_alloc::{Allocator, Context, Cost, cost};
use regcert_bridge::{Bridge, Translation};
use regcert_checker::replay::Replay;
use regcert_model::{RegSet, Solution, text::print_ra_file};
use serde_json::{Value, json};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

struct Case {
    function: Captured,
    translation: Translation,
    ion_output: Output,
    ion: Solution,
}

fn theirs(algorithm: Algorithm) -> RegallocOptions {
    RegallocOptions { algorithm, ..RegallocOptions::default() }
}

/// Certifies each function's output, and prices its edits.
fn costs(cases: &[Case], mut allocate: impl FnMut(&Case) -> Result<Output>) -> Result<Vec<Cost>> {
    let mut replay = Replay::new();
    let price = |case: &Case| {
        let mut solution = case.translation.solution(&case.function, &allocate(case)?)?;
        replay.check(case.translation.problem(), &solution)?;
        solution.saves = RegSet::EMPTY;
        Ok(cost(case.translation.problem(), &solution)?)
    };
    cases.iter().map(price).collect()
}

fn summary(costs: &[Cost], ion: &[Cost]) -> Value {
    let mut sum = Cost::default();
    costs.iter().for_each(|&cost| sum += cost);
    let both_cost = costs.iter().zip(ion).filter(|(cost, ion)| cost.total > 0.0 && ion.total > 0.0);
    let logarithms: Vec<_> = both_cost.map(|(cost, ion)| (cost.total / ion.total).ln()).collect();
    let mean = (logarithms.iter().sum::<f64>() / logarithms.len() as f64).exp();
    json!({ "cost": sum.total, "mean_cost_ratio": mean, "moves": sum.moves, "spills": sum.spills, "reloads": sum.reloads })
}

fn times(cases: &[Case], rounds: u32) -> Value {
    let (mut ctx, mut context, mut replay) = (Ctx::default(), Context::new(), Replay::new());
    let mut seconds: BTreeMap<String, Vec<f64>> = BTreeMap::new();
    for _ in 0..rounds {
        let mut time = |name: &str, run: &mut dyn FnMut(&Case) -> bool| {
            let start = ThreadTime::now();
            assert!(cases.iter().all(run), "{name} failed");
            seconds.entry(name.into()).or_default().push(start.elapsed().as_secs_f64());
        };
        for (name, algorithm) in [("ion", Algorithm::Ion), ("fastalloc", Algorithm::Fastalloc)] {
            time(name, &mut |Case { function, .. }| {
                black_box(regalloc2::run_with_ctx(function, &function.env, &theirs(algorithm), &mut ctx)).is_ok()
            });
        }
        for allocator in [Allocator::Greedy, Allocator::Pack] {
            time(allocator.name(), &mut |case| {
                black_box(context.allocate(case.translation.problem(), Bridge::options(allocator))).is_ok()
            });
        }
        time("check", &mut |case| replay.check(case.translation.problem(), &case.ion).is_ok());
        time("regalloc2_check", &mut |case| {
            let mut checker = Checker::new(&case.function, &case.function.env);
            checker.prepare(&case.ion_output);
            checker.run().is_ok()
        });
    }
    seconds.values_mut().for_each(|times| times.sort_by(f64::total_cmp));
    seconds.into_iter().map(|(name, times)| (name, times[times.len() / 2])).collect()
}

fn main() -> Result<()> {
    let args: Vec<String> = std::env::args().skip(1).collect();
    let [capture, rounds, dump @ ..] = &args[..] else { return Err("usage: measure CAPTURE ROUNDS [OUT.ra]".into()) };
    let prepare = |function: Captured| {
        let translation = Translation::new(&function, &function.env)?;
        let ion_output = regalloc2::run(&function, &function.env, &theirs(Algorithm::Ion))?;
        Ok(Case { ion: translation.solution(&function, &ion_output)?, function, translation, ion_output })
    };
    let functions: Vec<Captured> = postcard::from_bytes(&std::fs::read(capture)?).map_err(|error| error.to_string())?;
    let cases = functions.into_iter().map(prepare).collect::<Result<Vec<_>>>()?;
    if let [path] = dump {
        let named = cases.iter().enumerate().map(|(index, case)| {
            let mut problem = case.translation.problem().clone();
            problem.name = format!("f{index}");
            problem
        });
        let problems: Vec<_> = named.collect();
        std::fs::write(path, print_ra_file(problems.iter().zip(cases.iter().map(|case| Some(&case.ion)))))?;
    }

    let ion = costs(&cases, |case| Ok(case.ion_output.clone()))?;
    let fastalloc = costs(&cases, |Case { function, .. }| {
        Ok(regalloc2::run(function, &function.env, &theirs(Algorithm::Fastalloc))?)
    })?;
    let mut allocators = json!({ "ion": summary(&ion, &ion), "fastalloc": summary(&fastalloc, &ion) });
    let mut context = Context::new();
    for allocator in [Allocator::Greedy, Allocator::Pack] {
        let solve = |case: &Case| {
            let solution = context.allocate(case.translation.problem(), Bridge::options(allocator))?;
            Ok(case.translation.output(&case.function, &solution)?)
        };
        allocators[allocator.name()] = summary(&costs(&cases, solve)?, &ion);
    }
    let instructions: usize = cases.iter().map(|case| case.function.num_insts()).sum();
    let seconds = times(&cases, rounds.parse()?);
    println!(
        "{}",
        json!({ "functions": cases.len(), "instructions": instructions, "allocators": allocators, "seconds": seconds })
    );
    Ok(())
}
