//! Planted faults are found by running the code alone, and shrink to a few lines.

use std::process::Command;
use std::sync::Arc;
use std::time::Instant;

use regcert::checker::replay;
use regcert_simulator::campaign::Campaign;
use regcert_simulator::{Abi, Case, Criterion, Failure, Job, Kind, Tester, Verdict};

use crate::faults::{FAULTS, Fault, break_swaps};

const NO_FAULT: Fault = Fault::Frame(|_| {});

#[test]
fn each_fault_is_found_within_a_thousand_cases_and_shrunk() {
    let mut campaign = Campaign::new(1, 1000);
    campaign.space.abis = vec![Abi::SysV, Abi::SysV, Abi::Win64];
    campaign.space.registers = vec![None, Some(4), Some(6)];
    let (mut sizes, mut tester) = (Vec::new(), Tester::new().unwrap());
    for &(name, fault) in FAULTS {
        let start = Instant::now();
        let report = campaign.run(Arc::new(move |job: Job| fault.compile(job)), &mut |_| true).unwrap();
        let [finding] = &report.findings[..] else { panic!("not found: {name}") };
        let (size, kind, seconds) = (finding.instructions, finding.failure.kind, start.elapsed().as_secs_f64());
        println!("{name}: case {}, {size} instructions, {seconds:.1} s, {kind}", report.cases);
        assert!(kind.needs_a_run(), "{name}: {}", finding.failure);
        // The planted fault is to blame, and the small program is still well defined.
        let verdict = tester.test(&|job: Job| NO_FAULT.compile(job), &finding.case).unwrap();
        assert_eq!(verdict, Verdict::Passed, "{name}:\n{}", finding.case.to_reproducer(&[]));
        sizes.push(size);
    }
    sizes.sort_unstable();
    assert!(sizes[sizes.len() / 2] <= 10, "{sizes:?}");
}

/// Allocates with every swap broken, and asks the checker.
fn allocate_badly(job: Job) -> Result<Vec<u8>, Failure> {
    let problems = regcert::problems(job.module, &regcert::Options::default());
    let mut context = regcert::alloc::Context::new();
    for problem in problems.map_err(|error| Failure::worded(Kind::CompileError, error.to_string()))? {
        let mut solution = context.allocate(&problem, regcert::Allocator::Pack).unwrap();
        break_swaps(&mut solution);
        if let Err(rejection) = replay::check(&problem, &solution) {
            let mut failure = Failure::new(Kind::Rejected, rejection.to_string());
            failure.function = Some(problem.name);
            return Err(failure);
        }
    }
    Ok(Vec::new())
}

#[test]
fn a_failure_in_sqlite_shrinks_below_thirty_instructions() {
    let mut script = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/scripts/programs"));
    let path = String::from_utf8(script.args(["ir", "sqlite"]).output().unwrap().stdout).unwrap();
    let case = Case::from_reproducer(&std::fs::read_to_string(path.trim_end()).unwrap()).unwrap();
    let (mut tester, mut first, start) = (Tester::new().unwrap(), None, Instant::now());
    let mut proceed = |instructions| *first.get_or_insert(instructions) > 0;
    let reduced = tester.reduce(Criterion::Fails(&allocate_badly), &case, &mut proceed).unwrap().expect("a failure");
    println!(
        "{first:?} instructions to {} in {:?}\n{}",
        reduced.instructions,
        start.elapsed(),
        reduced.case.program.text
    );
    assert!(first > Some(100_000) && reduced.instructions < 30);
    assert_eq!(reduced.failure.unwrap().kind, Kind::Rejected);
}
