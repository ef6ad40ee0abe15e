//! What the second release adds: version 2 of `.ra` and of certificates, target files, baselines, and `Compiler`.

use regcert::{Compiled, Compiler, Error, Options};

use crate::release::Release;

const SECOND: Release = Release("second");

#[test]
fn its_files_keep_their_verdicts() {
    let allocations = "debug_range.ra exception_on_unwind_edge.ra high_byte.ra overlapping_tuples.ra safepoint.ra \
        wide_vector.ra overlapping_tuples.json safepoint.json";
    assert!(SECOND.run(&format!("check {allocations}"), 0).contains("8 proved"));
    assert!(SECOND.run("check program.cert --object program.o --source program.ll", 0).contains("4 proved"));
    SECOND.run("check program.cert --object program.o --source ../e0f7c9b/program.ll", 1);
    SECOND.run("check ../../mir/narrowed_spill.after.mir --target mine.target", 1);
    SECOND.run("audit program.o --abi win64", 1);
    SECOND.run("audit program.o --abi win64 --baseline baseline.json", 0);
}

#[test]
fn its_flags_and_fields_are_still_there() {
    SECOND.assert_keeps_flags();
    for (name, line, code) in [
        ("check", "check program.cert --object program.o --source program.ll", 0),
        ("compile", "compile program.ll -o /dev/null", 0),
        ("audit", "audit program.o --abi win64", 1),
    ] {
        SECOND.assert_keeps_fields(&format!("{name}.json"), &format!("{line} --format json"), code);
    }
}

#[test]
fn its_client_builds() {
    let mut compiler: Compiler = Compiler::new(Options::default());
    let compiled: Result<Compiled, Error> = compiler.compile(&SECOND.read("program.ll"));
    let compiled = compiled.unwrap();
    assert!(compiled.findings.is_empty() && compiled.stats.assumptions["unwinder"] == 1);
}
