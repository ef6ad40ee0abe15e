//! Measures how far each allocator is from `optimal`, on the small functions of some `.ra` files.
//!
//! ```text
//! cargo run --release -p regcert-proofs --example distance -- FUNCTIONS SECONDS FILE.ra…
//! ```
//!
//! Functions of 10 to 60 instructions are taken in the order of a hash of their names, until `FUNCTIONS` of them have an
//! optimum above zero. Each search gets `SECONDS`.

use std::error::Error;
use std::time::Duration;

use regcert_alloc::{Allocator, Context, cost};
use regcert_model::{Problem, text};
use regcert_proofs::optimal;

const SIZES: std::ops::RangeInclusive<usize> = 10..=60;

fn main() -> Result<(), Box<dyn Error>> {
    let args: Vec<_> = std::env::args().skip(1).collect();
    let [wanted, seconds, paths @ ..] = &args[..] else {
        return Err("usage: distance FUNCTIONS SECONDS FILE.ra…".into());
    };
    let (wanted, timeout): (usize, _) = (wanted.parse()?, Duration::try_from_secs_f64(seconds.parse()?)?);
    let mut problems = Vec::new();
    for path in paths {
        let functions = text::read(&std::fs::read_to_string(path)?)?.into_iter();
        problems.extend(functions.map(|function| function.problem).filter(|it| SIZES.contains(&it.insts.len())));
    }
    problems
        .sort_by_key(|it| it.name.bytes().fold(0_u32, |hash, byte| (hash ^ u32::from(byte)).wrapping_mul(16_777_619)));

    let (mut rows, mut free, mut unknown) = (Vec::new(), 0, 0);
    for problem in &problems {
        let costs = costs(problem)?;
        match (!costs.contains(&0.0)).then(|| optimal::allocate(problem, timeout)) {
            Some(Ok(optimum)) if optimum.cost > 0.0 => {
                regcert_checker::replay::check(problem, &optimum.solution)?;
                eprintln!("{} {:.1} {costs:.1?}", problem.name, optimum.cost);
                rows.push((optimum.cost, costs));
            }
            Some(Err(optimal::Error::Unknown | optimal::Error::Unsupported(_))) => unknown += 1,
            Some(Err(error)) => return Err(format!("{}: {error}", problem.name).into()),
            Some(Ok(_)) | None => free += 1,
        }
        if rows.len() == wanted {
            break;
        }
    }
    println!("{} functions; passed over: {free} that need no edit, {unknown} with an unknown optimum\n", rows.len());
    print_table(&rows);
    Ok(())
}

fn costs(problem: &Problem) -> Result<Vec<f64>, regcert_alloc::Error> {
    let total = |&allocator: &Allocator| Ok(cost(problem, &Context::new().allocate(problem, allocator)?)?.total);
    Allocator::ALL.iter().map(total).collect()
}

fn print_table(rows: &[(f64, Vec<f64>)]) {
    println!("| allocator | total cost | median | 90th percentile | optimal on | below the model on |");
    println!("| --- | ---: | ---: | ---: | ---: | ---: |");
    let optimum: f64 = rows.iter().map(|(optimum, _)| optimum).sum();
    for (index, allocator) in Allocator::ALL.iter().enumerate().filter(|_| !rows.is_empty()) {
        let total = rows.iter().map(|(_, costs)| costs[index]).sum::<f64>() / optimum;
        let mut ratios: Vec<_> = rows.iter().map(|(optimum, costs)| costs[index] / optimum).collect();
        ratios.sort_by(f64::total_cmp);
        let [median, high] = [50, 90].map(|percent| ratios[ratios.len() * percent / 100]);
        let [optimal, below] = [1.0001, 0.9999].map(|limit| ratios.partition_point(|&ratio| ratio < limit));
        println!("| `{allocator}` | {total:.2} | {median:.2} | {high:.2} | {optimal} | {below} |");
    }
}
