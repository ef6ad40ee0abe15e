//! Finding and shrinking miscompiles, from the command line and through the library.

#![cfg(feature = "simulator")]

mod certified;
mod commands;
mod faults;
mod foreign;
mod mutants;
mod planted;
mod whole;

use std::path::{Path, PathBuf};
use std::process::Command;

fn corpus(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("corpus").join(path)
}

/// A setting for a long campaign, from the environment.
fn number_from(variable: &str, default: usize) -> usize {
    std::env::var(variable).map_or(default, |number| number.parse().unwrap())
}

/// What one run of the program did.
#[derive(Debug)]
struct Ran {
    status: i32,
    output: String,
    errors: String,
}

fn run(command: &mut Command) -> Ran {
    let ran = command.output().unwrap();
    let [output, errors] = [ran.stdout, ran.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    Ran { status: ran.status.code().unwrap(), output, errors }
}

/// Runs `regcert` in `folder`.
fn regcert(folder: &Path, arguments: &[&str]) -> Ran {
    run(Command::new(env!("CARGO_BIN_EXE_regcert")).current_dir(folder).args(arguments))
}

fn shell(folder: &Path, script: &str) -> Ran {
    run(Command::new("sh").current_dir(folder).args(["-c", script]))
}

fn instructions(text: &str) -> usize {
    regcert_simulator::instruction_count(&regcert::ir::parse(text).unwrap())
}
