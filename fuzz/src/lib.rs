//! What the targets for `.ra` and JSON share.

use regcert_alloc::{Allocator, Context};
use regcert_checker::replay::Replay;
use regcert_model::text::{self, Function};

/// Whatever is read can be judged; what is well formed prints as text that gets the same verdict; and if an allocator
/// solves it, the checker accepts the solution.
pub fn exercise_allocations(source: &str) {
    let Ok(functions) = text::read(source) else { return };
    let mut replay = Replay::new();
    for function in &functions {
        let verdict = is_accepted(&mut replay, function);
        let Function { problem, solution, .. } = function;
        if replay.check_problem(problem).is_err() {
            continue;
        }
        for printed in [text::print_ra(problem, solution.as_ref()), text::print_json([(problem, solution.as_ref())])] {
            let again = text::read(&printed).unwrap_or_else(|error| panic!("{error}, in:\n{printed}"));
            assert_eq!(is_accepted(&mut replay, &again[0]), verdict, "another verdict for:\n{printed}");
        }
        for &allocator in Allocator::ALL {
            if let Ok(solution) = Context::new().allocate(problem, allocator)
                && let Err(rejection) = replay.check(problem, &solution)
            {
                panic!("{}: {rejection}, in:\n{}", allocator.name(), text::print_ra(problem, Some(&solution)));
            }
        }
    }
}

fn is_accepted(replay: &mut Replay, function: &Function) -> bool {
    match &function.solution {
        Some(solution) => replay.check(&function.problem, solution).is_ok(),
        None => replay.check_problem(&function.problem).is_ok(),
    }
}
