//! `optimal` on files: its solutions are correct, cost what it says, and are never beaten.

use std::time::Duration;

use regcert_alloc::{Allocator, Context, cost};
use regcert_model::Problem;
use regcert_proofs::optimal::{Error, allocate};

const AMPLE: Duration = Duration::from_secs(600);

fn problems(path: &str) -> Vec<Problem> {
    let text = std::fs::read_to_string(format!("../corpus/allocations/{path}")).unwrap();
    regcert_model::text::read(&text).unwrap().into_iter().map(|function| function.problem).collect()
}

#[test]
fn the_optimum_is_the_known_one() {
    for (name, least) in [
        ("two_registers_suffice", 0.0),
        ("four_cycle", 0.0),
        // Ranges may be split, so what matters is that only two values are ever live.
        ("triangle", 0.0),
        ("path_with_copy", 0.0),
        // c can only be written over a or b, and has to make way again: two stores and two reloads.
        ("three_values_live", 6.0),
        // A store and a read from memory would cost 3; a saved register costs 2 and a move.
        ("value_across_call", 2.6),
        // One store, and a reload on each of ten rounds.
        ("float_across_call", 21.0),
    ] {
        let optimum = allocate(&problems(&format!("reference/{name}.ra"))[0], AMPLE).unwrap();
        assert!((optimum.cost - least).abs() < 1e-6, "{name} costs {}", optimum.cost);
    }
}

#[test]
fn no_allocator_beats_a_checked_optimum() {
    let names = |folder: &str| -> Vec<_> {
        let entries = std::fs::read_dir(format!("../corpus/allocations/{folder}")).unwrap();
        entries.map(|entry| format!("{folder}/{}", entry.unwrap().file_name().display())).collect()
    };
    let correct = names("checked").into_iter().filter(|name| name.contains("/accept_"));
    let mut solved = 0;
    for path in names("reference").into_iter().filter(|name| name.ends_with(".ra")).chain(correct) {
        for problem in problems(&path) {
            let optimum = match allocate(&problem, AMPLE) {
                Err(Error::Unsupported("calls that return twice" | "problems of version 2")) => continue,
                Err(Error::Infeasible) if Context::new().allocate(&problem, Allocator::Stack).is_err() => continue,
                outcome => outcome.unwrap_or_else(|error| panic!("{path}: {error}")),
            };
            regcert_checker::replay::check(&problem, &optimum.solution)
                .unwrap_or_else(|fault| panic!("{path}: {fault}"));
            let total = |solution| cost(&problem, &solution).unwrap().total;
            assert!((total(optimum.solution) - optimum.cost).abs() < 1e-4, "{path}");
            for &allocator in Allocator::ALL {
                let other = total(Context::new().allocate(&problem, allocator).unwrap());
                assert!(optimum.cost <= other + 1e-4, "{path}: {allocator} costs {other}, not {}", optimum.cost);
            }
            solved += 1;
        }
    }
    assert!(solved > 30, "{solved}");
}

#[test]
fn an_impossible_instruction_has_no_optimum() {
    assert_eq!(allocate(&problems("problems/impossible.ra")[0], AMPLE).unwrap_err(), Error::Infeasible);
}

#[test]
fn a_problem_that_others_solve_is_not_called_impossible() {
    let error = allocate(&problems("problems/slots_rotate_on_edge.ra")[0], AMPLE).unwrap_err();
    assert!(matches!(error, Error::Unsupported(_)), "{error}");
}
