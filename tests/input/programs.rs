//! Whole programs in C, Rust and LLVM IR, against the builds that LLVM makes of them.

use std::path::Path;
use std::process::Command;

use crate::{REGCERT, assert_same_lines, compile, compile_with_llc, files, link, output_of, succeed};

/// Builds each C program with these flags, by clang alone and through regcert.
fn c_programs_agree(clang: &str, flags: &[&str]) {
    let folder = tempfile::tempdir().unwrap();
    for source in files("corpus/programs/c", "c") {
        let ir = folder.path().join(source.with_extension("ll").file_name().unwrap());
        let object = ir.with_extension("o");
        succeed(Command::new(clang).args(flags).args(["-S", "-emit-llvm"]).arg(&source).arg("-o").arg(&ir));
        succeed(Command::new(clang).args(flags).arg("-c").arg(&source).arg("-o").arg(&object));
        assert_same_lines(&output_of(&compile(&ir)), &output_of(&object), &format!("{clang} {flags:?} {source:?}"));
    }
}

#[test]
fn c_from_clang_19_unoptimized() {
    c_programs_agree("clang-19", &["-O0", "-g"]);
}

#[test]
fn c_from_clang_19_optimized() {
    c_programs_agree("clang-19", &["-O2"]);
}

#[test]
fn c_from_clang_19_hardened() {
    c_programs_agree("clang-19", &["-Os", "-fPIC", "-fstack-protector-strong", "-fcommon", "-fno-math-errno"]);
}

#[test]
fn c_from_clang_14() {
    c_programs_agree("clang-14", &["-O3", "-g"]);
}

/// Each side of `corpus/programs/c/abi` calls the other, built by the other compiler.
#[test]
fn calls_cross_between_our_code_and_clangs() {
    let folder = tempfile::tempdir().unwrap();
    let [caller, callee] = ["caller", "callee"].map(|name| {
        let ir = folder.path().join(name).with_extension("ll");
        let source = format!("corpus/programs/c/abi/{name}.c");
        succeed(Command::new("clang-19").args(["-O1", "-S", "-emit-llvm", &source, "-o"]).arg(&ir));
        [compile_with_llc(&ir), compile(&ir)]
    });
    let run = |caller: &Path, callee: &Path| succeed(&mut Command::new(link(caller, &[callee.as_os_str()])));
    let expected = run(&caller[0], &callee[0]);
    assert_same_lines(&run(&caller[1], &callee[0]), &expected, "our caller");
    assert_same_lines(&run(&caller[0], &callee[1]), &expected, "our callee");
}

#[test]
fn a_stack_protector_catches_an_overrun() {
    let folder = tempfile::tempdir().unwrap();
    let ir = folder.path().join("overrun.ll");
    std::fs::copy("corpus/ir/input/overrun.ll", &ir).unwrap();
    let executable = link(&compile(&ir), &[]);
    succeed(&mut Command::new(&executable));
    let overrun = Command::new(&executable).arg("one more byte").output().unwrap();
    assert!(String::from_utf8_lossy(&overrun.stderr).contains("stack smashing detected"), "{overrun:?}");
}

#[test]
fn huge_integers_convert_to_floats_exactly() {
    let folder = tempfile::tempdir().unwrap();
    let ir = folder.path().join("conversions.ll");
    std::fs::copy("corpus/ir/input/conversions.ll", &ir).unwrap();
    output_of(&compile(&ir));
}

/// The same files, printed by our printer, must also mean the same to `llc`.
#[test]
fn written_ir_agrees_with_llc() {
    let folder = tempfile::tempdir().unwrap();
    for source in files("corpus/ir/input/accepted", "ll") {
        let (ir, printed) = (folder.path().join("written.ll"), folder.path().join("printed.ll"));
        let text = std::fs::read_to_string(&source).unwrap();
        std::fs::write(&ir, &text).unwrap();
        std::fs::write(&printed, regcert_ir::parse(&text).unwrap().to_string()).unwrap();
        let expected = output_of(&compile_with_llc(&ir));
        assert_same_lines(&output_of(&compile(&ir)), &expected, &format!("{source:?}"));
        assert_same_lines(&output_of(&compile_with_llc(&printed)), &expected, &format!("{source:?}, printed"));
    }
}

/// rustc links its own build first; then our object takes the place of its object, and the same command runs again.
fn rust_program_agrees(optimization: &str) {
    let folder = tempfile::tempdir().unwrap();
    let mut rustc = Command::new("rustc");
    rustc.args(["--edition=2024", "-Cpanic=abort", "-Ccodegen-units=1", "-Csave-temps", optimization]);
    rustc
        .args(["--emit=llvm-ir,link", "--print=link-args", "corpus/ir/input/program.rs", "--out-dir"])
        .arg(folder.path());
    let (link, executable) = (succeed(&mut rustc), folder.path().join("program"));
    let expected = succeed(&mut Command::new(&executable));

    let objects = files(folder.path().to_str().unwrap(), "o");
    let theirs = objects.iter().find(|path| path.to_str().unwrap().ends_with("-cgu.0.rcgu.o")).unwrap();
    std::fs::rename(compile(&executable.with_extension("ll")), theirs).unwrap();
    std::fs::remove_file(&executable).unwrap();
    succeed(Command::new("sh").args(["-c", &link]));
    assert_same_lines(&succeed(&mut Command::new(&executable)), &expected, "program.rs");
}

#[test]
fn rust_unoptimized() {
    rust_program_agrees("-g");
}

#[test]
fn rust_optimized() {
    rust_program_agrees("-O");
}

#[test]
fn a_sample_of_csmith_programs_agrees_with_clang() {
    let report = succeed(Command::new("scripts/csmith").args(["--regcert", REGCERT, "--first", "1", "--count", "6"]));
    assert!(report.contains("6 programs agree"), "{report}");
}

#[test]
fn a_sample_of_random_loops_agrees_with_clang() {
    let report = succeed(Command::new("scripts/loops").args(["--regcert", REGCERT, "--first", "115", "--count", "4"]));
    assert!(report.contains("4 programs agree"), "{report}");
}
