//! What our compiler makes is proved from its bytes alone, and a debugger can unwind through it.

use regcert_checker::Verdict;
use regcert_checker::audit::{Abi, Options, audit_bytes};

use crate::tools::Workshop;

/// No warning either: that includes unwind data which disagrees with the code.
fn assert_proved(workshop: &Workshop, arguments: &str, least: usize) {
    let reports = workshop.audit("own.o");
    assert!(reports.len() >= least, "{arguments}");
    for report in reports {
        assert!(report.verdict == Verdict::Proved && report.findings.is_empty(), "{arguments}: {report:#?}");
    }
}

#[test]
fn every_shape_of_frame_is_proved() {
    let workshop = Workshop::new();
    for level in ["-O0", "-O2"] {
        workshop.run(&format!("clang-19 {level} -S -emit-llvm \"$CORPUS/shapes.c\" -o shapes.ll"));
        for arguments in ["", "--registers 6", "--no-peepholes"] {
            workshop.run(&format!("regcert compile shapes.ll -o own.o {arguments}"));
            assert_proved(&workshop, &format!("{level} {arguments}"), 15);
        }
    }
}

#[test]
fn real_programs_are_proved_under_both_conventions() {
    let workshop = Workshop::new();
    workshop.fetch("zlib.ll", &["ir", "zlib"]);
    workshop.fetch("lua.ll", &["ir", "lua"]);
    workshop.run("regcert compile lua.ll -o own.o");
    assert_proved(&workshop, "lua", 500);
    workshop.run("regcert compile zlib.ll --abi win64 -o own.o");
    let mut options = Options::default();
    options.abi = Some(Abi::Win64);
    let reports = audit_bytes(&workshop.read("own.o"), &options).unwrap().remove(0).reports;
    assert!(reports.len() > 100 && reports.iter().all(|report| report.verdict == Verdict::Proved), "{reports:#?}");
}

#[test]
fn gdb_unwinds_through_sqlite() {
    let workshop = Workshop::new();
    workshop.fetch("sqlite.ll", &["ir", "sqlite"]);
    workshop.run("regcert compile sqlite.ll -o own.o; cc own.o -lm -o sqlite");
    assert_proved(&workshop, "sqlite", 1000);
    let output =
        workshop.run("gdb -nx -batch -ex 'break *sqlite3BtreeInsert' -ex run -ex 'stepi 12' -ex backtrace ./sqlite");
    let frames: Vec<&str> = output.lines().filter(|line| line.starts_with('#')).collect();
    let has = |function: &str| frames.iter().any(|frame| frame.contains(&format!(" {function} (")));
    assert!(has("sqlite3VdbeExec") && has("sqlite3_step") && !has("??"), "{output}");
    assert!(frames.last().unwrap().contains(" main ("), "{output}");
}
