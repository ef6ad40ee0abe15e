//! What the second release adds: version 2 of `.ra` and of certificates, target files, baselines, and `Compiler`.

use std::collections::BTreeSet;
use std::process::Command;

use regcert::{Compiled, Compiler, Error, Options};

use crate::files::fields;

const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/corpus/released/second");

fn read(name: &str) -> String {
    std::fs::read_to_string(format!("{FOLDER}/{name}")).unwrap()
}

/// The standard output of a command line, which must end with `code`.
fn run(line: &str, code: i32) -> String {
    let output =
        Command::new(env!("CARGO_BIN_EXE_regcert")).args(line.split(' ')).current_dir(FOLDER).output().unwrap();
    assert_eq!(output.status.code(), Some(code), "`{line}`: {output:#?}");
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn its_files_keep_their_verdicts() {
    let allocations = "debug_range.ra exception_on_unwind_edge.ra high_byte.ra overlapping_tuples.ra safepoint.ra \
        wide_vector.ra overlapping_tuples.json safepoint.json";
    assert!(run(&format!("check {allocations}"), 0).contains("8 proved"));
    assert!(run("check program.cert --object program.o --source program.ll", 0).contains("4 proved"));
    run("check program.cert --object program.o --source ../e0f7c9b/program.ll", 1);
    run("check ../../mir/narrowed_spill.after.mir --target mine.target", 1);
    run("audit program.o --abi win64", 1);
    run("audit program.o --abi win64 --baseline baseline.json", 0);
}

#[test]
fn its_flags_and_fields_are_still_there() {
    for line in read("flags.txt").lines() {
        let (command, flags) = line.split_once(' ').unwrap();
        let help = run(&format!("{command} --help"), 0);
        let words: BTreeSet<_> = help.split([' ', ',', '\n']).collect();
        flags.split(' ').for_each(|flag| assert!(words.contains(flag), "`{command}` has lost {flag}"));
    }
    for (name, line, code) in [
        ("check", "check program.cert --object program.o --source program.ll", 0),
        ("compile", "compile program.ll -o /dev/null", 0),
        ("audit", "audit program.o --abi win64", 1),
    ] {
        let [old, new] =
            [read(&format!("reports/{name}.json")), run(&format!("{line} --format json"), code)].map(|text| {
                let mut found = BTreeSet::new();
                fields(&serde_json::from_str(&text).unwrap(), "", &mut found);
                found
            });
        assert!(old.len() > 3 && old.is_subset(&new), "{name} has lost {:?}", old.difference(&new));
    }
}

#[test]
fn its_client_builds() {
    let mut compiler: Compiler = Compiler::new(Options::default());
    let compiled: Result<Compiled, Error> = compiler.compile(&read("program.ll"));
    let compiled = compiled.unwrap();
    assert!(compiled.findings.is_empty() && compiled.stats.assumptions["unwinder"] == 1);
}
