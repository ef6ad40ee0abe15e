//! Today's command on the release's files, flags and reports.

use std::collections::BTreeSet;
use std::process::Command;

use regcert::model::text;
use serde_json::Value;

use crate::{FOLDER, read};

/// The standard output of a command line, which must end with `code`.
fn run(line: &str, code: i32) -> String {
    let output =
        Command::new(env!("CARGO_BIN_EXE_regcert")).args(line.split(' ')).current_dir(FOLDER).output().unwrap();
    assert_eq!(output.status.code(), Some(code), "`{line}`: {output:#?}");
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn allocations_keep_their_verdicts_and_every_part() {
    for name in ["program.ra", "program.json", "every_field.ra", "every_field.json"] {
        run(&format!("check {name}"), 0);
        let functions = text::read(&read(name)).unwrap();
        let pairs = functions.iter().map(|function| (&function.problem, function.solution.as_ref()));
        let printed = if name.ends_with(".ra") { text::print_ra_file(pairs) } else { text::print_json(pairs) };
        assert_eq!(printed, read(name), "{name}");
    }
    run("check program.json --problem program.ra", 0);
    run("check wrong.ra", 1);
}

#[test]
fn certificates_prove_their_own_objects_only() {
    for (own, other) in [("sysv", "win64"), ("win64", "sysv")] {
        assert!(run(&format!("check {own}.cert --object {own}.o --source program.ll"), 0).contains("2 proved"));
        run(&format!("check {own}.cert --object {other}.o"), 1);
    }
}

#[test]
fn allow_lists_rules_and_reproducers_open() {
    assert!(run("audit sysv.o --allow exceptions.allow", 0).contains("2 proved"));
    let forms: Vec<_> = regcert_rules::read(&read("mine.rules")).unwrap().iter().map(|rule| rule.forms.len()).collect();
    assert_eq!(forms, [2, 4]);
    #[cfg(feature = "proofs")]
    assert!(run("prove mine.rules", 0).starts_with("2 proved"));
    #[cfg(feature = "simulator")]
    assert!(run("fuzz --replay reproducer.ll", 0).contains("passes"));
}

#[test]
fn every_flag_is_still_there() {
    for line in read("flags.txt").lines() {
        let (command, flags) = line.split_once(' ').unwrap();
        let help = run(&format!("{command} --help"), 0);
        let words: BTreeSet<_> = help.split([' ', ',', '\n']).collect();
        flags.split(' ').for_each(|flag| assert!(words.contains(flag), "`{command}` has lost {flag}"));
    }
}

/// The path to each field of `value`, with the kind of thing that it holds.
pub fn fields(value: &Value, path: &str, found: &mut BTreeSet<String>) {
    let kind = match value {
        // The names of rules are data here, and which of them fire may change.
        Value::Object(_) if path == ".rules" => "object",
        Value::Object(members) => {
            return members.iter().for_each(|(name, it)| fields(it, &format!("{path}.{name}"), found));
        }
        Value::Array(items) => return items.iter().for_each(|item| fields(item, &format!("{path}[]"), found)),
        Value::Null => return,
        Value::Bool(_) => "boolean",
        Value::Number(_) => "number",
        Value::String(_) => "string",
    };
    found.insert(format!("{path}: {kind}"));
}

#[test]
fn every_field_of_every_report_is_still_there() {
    for (name, line, code) in [
        ("check.json", "check program.ra wrong.ra missing.ra --format json", 2),
        ("check.sarif", "check wrong.ra --format sarif", 1),
        ("audit.json", "audit sysv.o --abi win64 --format json", 1),
        ("compile.json", "compile program.ll -o /dev/null --format json", 0),
        ("compare.json", "compare program.ra --format json", 0),
    ] {
        let [old, new] = [read(&format!("reports/{name}")), run(line, code)].map(|text| {
            let mut found = BTreeSet::new();
            fields(&serde_json::from_str(&text).unwrap(), "", &mut found);
            found
        });
        assert!(old.len() > 3 && old.is_subset(&new), "{name} has lost {:?}", old.difference(&new));
    }
}
