//! `regcert prove`, as a user runs it.

use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::Value;

use crate::corpus;

/// The exit code, standard output and standard error.
fn prove(file: Option<&Path>, options: &[&str]) -> (i32, String, String) {
    let output = Command::new(env!("CARGO_BIN_EXE_regcert")).arg("prove").args(file).args(options).output().unwrap();
    (
        output.status.code().unwrap(),
        String::from_utf8(output.stdout).unwrap(),
        String::from_utf8(output.stderr).unwrap(),
    )
}

/// The entries for `file`, which must all have this verdict.
fn all_are(verdict: &str, file: Option<&str>, options: &[&str]) -> Vec<Value> {
    let (code, output, _) = prove(file.map(corpus).as_deref(), &[options, &["--format", "json"]].concat());
    let document: Value = serde_json::from_str(&output).unwrap();
    assert_eq!(document["version"], 1);
    let rules = document["rules"].as_array().unwrap().clone();
    rules.iter().for_each(|rule| assert_eq!(rule["verdict"], verdict, "{rule}"));
    assert_eq!(code, i32::from(verdict != "proved"));
    rules
}

#[test]
fn the_built_in_rules_and_the_lemmas_are_proved() {
    let rules = regcert_rules::built_in().len();
    assert!(rules >= 60);
    let lemmas = regcert_proofs::division::LEMMAS.len() + regcert_proofs::terms::lemmas().count();
    assert_eq!(all_are("proved", None, &["--timeout", "10m"]).len(), rules + lemmas);
}

#[test]
fn plausible_wrong_rules_are_refuted_and_running_them_confirms_it() {
    let rules = all_are("refuted", Some("wrong.rules"), &[]);
    assert!(rules.len() >= 20);
    let processors = if cfg!(feature = "simulator") { 2 } else { 0 };
    for rule in rules {
        assert_eq!(rule["counterexample"]["confirmed_on"].as_array().unwrap().len(), processors, "{rule}");
    }
}

#[test]
fn stray_accesses_and_undefined_flags_are_refuted() {
    let rules = all_are("refuted", Some("wrong_unseen.rules"), &[]);
    for (rule, cause) in
        rules.iter().zip(["only the replacement reads", "only the replacement writes", "left undefined"])
    {
        assert!(rule["counterexample"]["differences"].to_string().contains(cause), "{rule}");
    }
}

#[test]
fn a_rule_that_never_applies_is_no_proof() {
    for rule in all_are("unknown", Some("vacuous.rules"), &[]) {
        assert!(rule["reason"].as_str().unwrap().contains("can never"), "{rule}");
    }
}

#[test]
fn a_timeout_is_no_proof() {
    let rules = all_are("unknown", Some("hard.rules"), &["--timeout", "200ms"]);
    assert!(rules[0]["reason"].as_str().unwrap().contains("gave up"), "{}", rules[0]);
}

#[test]
fn a_refutation_shows_the_instance_and_the_state() {
    let (_, output, _) = prove(Some(&corpus("wrong.rules")), &[]);
    for part in ["wrong.rules:6: `greater-as-at-least` is refuted", "cmp eax, 2147483647; jg", "rax = 0x", "0 proved, "]
    {
        assert!(output.contains(part), "no `{part}` in {output}");
    }
}

#[test]
fn queries_are_exported_by_rule_and_form() {
    let folder = tempfile::tempdir().unwrap();
    let queries = folder.path().join("queries");
    assert_eq!(prove(Some(&corpus("wrong.rules")), &["--smtlib", queries.to_str().unwrap()]).0, 1);
    for (name, needed) in [("store-may-alias.1", "unsat"), ("extension-at-any-width.2-guard", "sat")] {
        let text = fs::read_to_string(queries.join(format!("{name}.smt2"))).unwrap();
        assert!(text.contains(&format!(":status {needed})")) && text.contains("(assert"), "{text}");
    }
}

#[test]
fn unusable_files_are_named_with_line_and_cause() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("mine.rules");
    for (text, cause) in [
        ("# nothing here\n", "mine.rules has no rule"),
        ("\nr: mov a:32, 0 => xor b:32, b:32", "mine.rules:2: `b` is used before"),
        ("r: div a:32 => nothing", "mine.rules:1: cannot prove `r`: `div register:32` is no instruction"),
        ("r: add a:32, b:64 => nothing", "`add register:32, register:64` is no instruction"),
        ("r: add a:32, b:32 => shl a:32, b:8", "only `cl` can count a shift"),
    ] {
        fs::write(&file, text).unwrap();
        let (code, _, error) = prove(Some(&file), &[]);
        assert!(code == 2 && error.contains(cause), "{error}");
    }
}
