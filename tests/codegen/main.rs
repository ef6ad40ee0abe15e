//! The back end, through `regcert compile` and `regcert run`.

mod command;
mod files;
mod limits;
mod reuse;

use std::path::{Path, PathBuf};
use std::process::{Command, Output};

fn corpus(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("corpus").join(name)
}

fn regcert(command: &str, input: &Path) -> Command {
    let mut regcert = Command::new(env!("CARGO_BIN_EXE_regcert"));
    regcert.arg(command).arg(input);
    regcert
}

/// What `command` prints, given that it succeeds.
fn printed(command: &mut Command) -> String {
    let Output { status, stdout, stderr } = command.output().unwrap();
    assert!(status.success(), "{command:?}: {status}\n{}", String::from_utf8_lossy(&stderr));
    String::from_utf8(stdout).unwrap()
}

/// The message of `command`, given that it refuses its input.
fn refusal(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert_eq!(output.status.code(), Some(2), "{command:?}");
    String::from_utf8(output.stderr).unwrap()
}
