//! Real C programs go through `regcert compile`, certified, and must print what their `llc -O2` builds print.
//!
//! `scripts/programs` fetches and caches them. This is a sample; `scripts/matrix` runs every combination.

mod program;

use program::Program;

/// One test for each name, so that they run in parallel and fail one by one.
macro_rules! tests {
    ($($name:ident: $body:expr;)*) => { $(#[test] fn $name() { $body; })* };
}

fn runs_as_executable_and_library(name: &str) {
    let program = Program::scalar(name);
    let object = program.compile("program.o", &[]);
    program.assert_runs(&object);
    program.assert_runs(&program.shared_library(&object));
}

fn assembly_runs(name: &str) {
    let program = Program::scalar(name);
    let assembly = program.compile("program.s", &["--emit", "asm"]);
    program.assert_runs(&program.assemble(&assembly));
}

fn runs(program: Program, options: &[&str]) {
    program.assert_runs(&program.compile("program.o", options));
}

/// SQLite is left to `scripts/matrix`, for the slow allocators' sake.
fn allocator_builds(allocator: &str) {
    for name in ["lua", "zlib"] {
        runs(Program::scalar(name), &["--allocator", allocator]);
    }
}

mod scalar {
    use super::*;
    tests! {
        sqlite: runs_as_executable_and_library("sqlite");
        lua: runs_as_executable_and_library("lua");
        zlib: runs_as_executable_and_library("zlib");
        bzip2: runs_as_executable_and_library("bzip2");
        lz4: runs_as_executable_and_library("lz4");
        pcre2: runs_as_executable_and_library("pcre2");
    }
}

mod through_the_assembler {
    use super::*;
    tests! {
        sqlite: assembly_runs("sqlite");
        lua: assembly_runs("lua");
        zlib: assembly_runs("zlib");
    }
}

mod allocator {
    use super::*;
    tests! {
        pack: allocator_builds("pack");
        linear: allocator_builds("linear");
        color: allocator_builds("color");
        ssa: allocator_builds("ssa");
        promote: allocator_builds("promote");
        stack: allocator_builds("stack");
        pack_on_sqlite: runs(Program::scalar("sqlite"), &["--allocator", "pack"]);
    }
}

mod plain {
    use super::*;
    tests! {
        sqlite_unoptimized: runs(Program::plain("sqlite", "O0", 19), &[]);
        lua_optimized: runs(Program::plain("lua", "O2", 19), &[]);
        lua_unoptimized_from_clang_14: runs(Program::plain("lua", "O0", 14), &[]);
        zlib_with_debug_information: runs(Program::plain("zlib", "O3g", 19), &[]);
        bzip2_with_debug_information_from_clang_14: runs(Program::plain("bzip2", "O3g", 14), &[]);
        lz4_optimized_from_clang_14: runs(Program::plain("lz4", "O2", 14), &[]);
        pcre2_optimized: runs(Program::plain("pcre2", "O2", 19), &[]);
        sqlite_optimized: runs(Program::plain("sqlite", "O2", 19), &[]);
    }
}

#[test]
fn loop_kernels_compute_what_llc_makes_of_them() {
    for name in ["scalar", "vector", "variants", "held_out"] {
        runs(Program::plain(name, "O2", 19), &[]);
    }
}

#[test]
fn position_independent_input_with_stack_protectors_makes_a_shared_library() {
    for name in ["lua", "zlib"] {
        let program = Program::plain(name, "Os-hardened", 19);
        program.assert_runs(&program.shared_library(&program.compile("program.o", &[])));
    }
}

#[test]
fn output_is_the_same_for_any_number_of_threads() {
    let program = Program::scalar("lua");
    let object = |jobs| std::fs::read(program.compile("program.o", &["--jobs", jobs])).unwrap();
    let alone = object("1");
    for jobs in ["2", "7"] {
        assert!(object(jobs) == alone, "the object differs with --jobs {jobs}");
    }
}
