//! Today's command on the release's files, flags and reports.

use regcert::model::text;

use crate::{FIRST, read};

#[test]
fn allocations_keep_their_verdicts_and_every_part() {
    for name in ["program.ra", "program.json", "every_field.ra", "every_field.json"] {
        FIRST.run(&format!("check {name}"), 0);
        let functions = text::read(&read(name)).unwrap();
        let pairs = functions.iter().map(|function| (&function.problem, function.solution.as_ref()));
        let printed = if name.ends_with(".ra") { text::print_ra_file(pairs) } else { text::print_json(pairs) };
        assert_eq!(printed, read(name), "{name}");
    }
    FIRST.run("check program.json --problem program.ra", 0);
    FIRST.run("check wrong.ra", 1);
}

#[test]
fn certificates_prove_their_own_objects_only() {
    for (own, other) in [("sysv", "win64"), ("win64", "sysv")] {
        assert!(FIRST.run(&format!("check {own}.cert --object {own}.o --source program.ll"), 0).contains("2 proved"));
        FIRST.run(&format!("check {own}.cert --object {other}.o"), 1);
    }
}

#[test]
fn allow_lists_rules_and_reproducers_open() {
    assert!(FIRST.run("audit sysv.o --allow exceptions.allow", 0).contains("2 proved"));
    let forms: Vec<_> = regcert_rules::read(&read("mine.rules")).unwrap().iter().map(|rule| rule.forms.len()).collect();
    assert_eq!(forms, [2, 4]);
    #[cfg(feature = "proofs")]
    assert!(FIRST.run("prove mine.rules", 0).starts_with("2 proved"));
    #[cfg(feature = "simulator")]
    assert!(FIRST.run("fuzz --replay reproducer.ll", 0).contains("passes"));
}

#[test]
fn every_flag_is_still_there() {
    FIRST.assert_keeps_flags();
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
        FIRST.assert_keeps_fields(name, line, code);
    }
}
