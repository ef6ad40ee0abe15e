//! What a new user reads first.

use std::process::Stdio;

use crate::sandbox::{Sandbox, assert_none};

const COMMANDS: [&str; 10] =
    ["compile", "run", "alloc", "check", "audit", "fuzz", "reduce", "prove", "explain", "compare"];

#[test]
fn every_command_is_listed_and_shows_an_example() {
    let sandbox = Sandbox::new();
    let overview = sandbox.succeeds("--help");
    assert_none(COMMANDS.map(|command| {
        let help = sandbox.succeeds(&format!("{command} --help"));
        let example = format!("regcert {command}");
        let has_example = help.lines().any(|line| !line.contains("Usage") && line.contains(&example));
        (!has_example || !overview.contains(command)).then(|| format!("`{command}` is unlisted or has no example"))
    }));
}

#[test]
fn an_unknown_option_is_refused() {
    let sandbox = Sandbox::new();
    assert_none(
        COMMANDS.map(|command| sandbox.fault_in_refusal(&format!("{command} --colour"), "--colour", Stdio::piped())),
    );
}
