//! `regcert compare`.

use regcert_alloc::Allocator;
use serde_json::Value;

use crate::regcert;

const PROBLEM: &str = "examples/dot_product.ra";

fn rows(args: &[&str]) -> Vec<Value> {
    let outcome = regcert(["compare", "--format", "json"].iter().chain(args), "");
    assert_eq!(outcome.code, 0, "{outcome:#?}");
    serde_json::from_str::<Value>(&outcome.stdout).unwrap()["allocators"].as_array().unwrap().clone()
}

fn cost(row: &Value) -> f64 {
    row["cost"].as_f64().unwrap()
}

#[test]
fn every_allocator_has_a_row_for_problems_and_for_programs() {
    for input in [PROBLEM, "corpus/examples/primes.ll"] {
        let rows = rows(&[input]);
        assert!(rows.iter().map(|row| row["name"].as_str().unwrap()).eq(Allocator::ALL.iter().map(|it| it.name())));
        let of = |name: &str| cost(rows.iter().find(|row| row["name"] == name).unwrap());
        assert!(of("greedy") < of("stack"), "{rows:#?}");
        let table = regcert(["compare", input], "").stdout;
        assert!(Allocator::ALL.iter().all(|allocator| table.contains(&format!("\n{allocator} "))), "{table}");
    }
}

#[test]
fn cost_grows_as_the_budget_shrinks() {
    let rows = rows(&["corpus/examples/primes.ll", "--allocator", "greedy", "--registers", "14,3"]);
    assert_eq!([&rows[0]["registers"], &rows[1]["registers"]], [14, 3]);
    assert!(cost(&rows[0]) < cost(&rows[1]), "{rows:#?}");
}

#[test]
fn an_ablation_turns_each_feature_off() {
    let rows = rows(&["corpus/examples/primes.ll", "--allocator", "greedy", "--ablate"]);
    let names = Allocator::Greedy.features().iter().map(|feature| Some(feature.name()));
    assert!(rows.iter().map(|row| row["without"].as_str()).eq([None].into_iter().chain(names)));
    let uncoalesced = rows.iter().find(|row| row["without"] == "coalescing").unwrap();
    assert!(cost(uncoalesced) > cost(&rows[0]), "{rows:#?}");
}
