//! Every place where a command writes, with outputs that not even root can write.

use std::fs::{self, File};
use std::process::Stdio;

use crate::sandbox::{Sandbox, assert_none};

/// Command lines with `{}` for an output file.
const WRITERS: &[&str] = &[
    "compile good.ll -o {}",
    "compile good.ll -o {} --emit asm",
    "compile good.ll -o {} --emit ra",
    "compile good.ll -o old --certificate {}",
    "compile good.ll -o {} --certificate old",
    "alloc problem.ra -o {}",
    "explain good.ll --function main --html {}",
    "explain good.ll --function main --dot {}",
    #[cfg(feature = "simulator")]
    "reduce good.ll -o {} --test true<{in}",
];

/// Command lines whose result goes to standard output.
const PRINTERS: &[&str] = &[
    "compile good.ll -o - --emit asm",
    "alloc problem.ra -o -",
    "check good.ra --format json",
    "audit good.o --format sarif",
    "explain good.ll",
    "compare good.ll",
    #[cfg(feature = "simulator")]
    "fuzz --cases 1 --format json",
    #[cfg(feature = "proofs")]
    "prove good.rules",
];

#[test]
fn good_outputs_are_written() {
    let sandbox = Sandbox::new();
    for (index, line) in WRITERS.iter().enumerate() {
        let name = format!("output{index}");
        sandbox.succeeds(&line.replace("{}", &name));
        assert!(!fs::read(sandbox.path(name)).unwrap().is_empty(), "`{line}` wrote nothing");
    }
    for line in PRINTERS {
        assert!(!sandbox.succeeds(line).is_empty(), "`{line}` printed nothing");
    }
}

#[test]
fn unwritable_file() {
    let sandbox = Sandbox::new();
    fs::create_dir(sandbox.path("folder")).unwrap();
    assert_none(WRITERS.iter().flat_map(|line| {
        ["missing/output", "old/output", "folder", "/dev/full"]
            .map(|name| sandbox.fault_in_refusal(&line.replace("{}", name), name, Stdio::piped()))
    }));
}

#[test]
fn full_standard_output() {
    let sandbox = Sandbox::new();
    let full = || File::options().write(true).open("/dev/full").unwrap().into();
    assert_none(PRINTERS.iter().map(|line| sandbox.fault_in_refusal(line, "standard output", full())));
}

/// As under `| head`: the reader has seen enough, which is no error.
#[test]
fn closed_pipe() {
    let sandbox = Sandbox::new();
    assert_none(PRINTERS.iter().map(|line| {
        let (_, writer) = std::io::pipe().unwrap();
        let output = sandbox.run(line, writer.into());
        (!output.status.success()).then(|| format!("`{line}`: {}", String::from_utf8_lossy(&output.stderr)))
    }));
}

/// A campaign must not learn only at its first finding that it cannot keep it.
#[cfg(feature = "simulator")]
#[test]
fn unwritable_folder_for_reproducers() {
    assert_none([Sandbox::new().fault_in_refusal("fuzz --cases 1 --out old/found", "old/found", Stdio::piped())]);
}
