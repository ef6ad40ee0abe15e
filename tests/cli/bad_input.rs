//! Every place where a command reads a file, with every way in which that file can be useless.

use std::fs;
use std::process::Stdio;

use crate::sandbox::{Sandbox, assert_none};

/// A command line with `{}` for the input, a file that suits it, and one of another kind.
const READERS: &[(&str, &str, &str)] = &[
    ("compile {} -o old", "good.ll", "good.ra"),
    ("compile {} -o old --emit asm", "good.ll", "good.o"),
    ("run {}", "good.ll", "good.json"),
    ("alloc {} -o old", "problem.ra", "good.ll"),
    ("check {}", "good.ra", "good.ll"),
    ("check {}", "good.json", "good.o"),
    ("check good.ra --problem {}", "problem.ra", "good.ll"),
    ("check {} --object good.o", "good.cert", "good.ll"),
    ("check good.cert --object {}", "good.o", "good.ll"),
    ("audit {}", "good.o", "good.ll"),
    ("explain {} --function main --html old", "good.ll", "good.o"),
    ("explain {} --dot old", "problem.ra", "good.rules"),
    ("compare {}", "good.ll", "good.o"),
    ("compare {}", "problem.ra", "good.rules"),
    #[cfg(feature = "simulator")]
    ("run {} --on interpreter", "good.ll", "good.ra"),
    #[cfg(feature = "simulator")]
    ("run {} --on unicorn", "good.ll", "good.ra"),
    #[cfg(feature = "simulator")]
    ("reduce {} -o old --test true<{in}", "good.ll", "good.o"),
    #[cfg(feature = "simulator")]
    ("reduce {} -o old --test true<{in}", "problem.ra", "good.o"),
    #[cfg(feature = "proofs")]
    ("prove {}", "good.rules", "good.ll"),
];

/// Gives each reader what `spoil` makes of its good file and its other one, under the good file's extension.
fn refuses(spoil: impl Fn(Vec<u8>, Vec<u8>) -> Vec<u8>) {
    let sandbox = Sandbox::new();
    assert_none(READERS.iter().map(|(line, good, other)| {
        let [good_bytes, other_bytes] = [good, other].map(|name| fs::read(sandbox.path(name)).unwrap());
        let name = format!("spoilt_{good}");
        fs::write(sandbox.path(&name), spoil(good_bytes, other_bytes)).unwrap();
        sandbox.fault_in_refusal(&line.replace("{}", &name), &name, Stdio::piped())
    }));
}

fn noise() -> Vec<u8> {
    (1..4000u32).map(|index| (index.wrapping_mul(2_654_435_761) >> 24) as u8).collect()
}

/// Without this, the refusals below could be for the wrong reason.
#[test]
fn good_files_are_accepted() {
    let sandbox = Sandbox::new();
    for (line, good, _) in READERS {
        sandbox.succeeds(&line.replace("{}", good));
    }
    sandbox.succeeds("audit good.o --allow good.allow");
}

#[test]
fn empty() {
    refuses(|_, _| Vec::new());
}

#[test]
fn cut() {
    refuses(|mut good, _| {
        // Text cut at a line's end may be whole, so cut after the last comma where there is one.
        let is_text = str::from_utf8(&good).is_ok();
        let comma = good.iter().rposition(|&byte| byte == b',').filter(|_| is_text);
        good.truncate(comma.map_or(good.len() / 2, |at| at + 1));
        good
    });
}

#[test]
fn binary() {
    refuses(|_, _| noise());
}

#[test]
fn zeros() {
    refuses(|good, _| vec![0; good.len()]);
}

#[test]
fn wrong_kind() {
    refuses(|_, other| other);
}

#[test]
fn missing_or_an_empty_folder() {
    let sandbox = Sandbox::new();
    fs::create_dir(sandbox.path("folder")).unwrap();
    let lines = READERS.iter().map(|reader| reader.0);
    let lines = lines.chain(["audit good.o --allow {}", "check good.cert --object good.o --source {}"]);
    assert_none(lines.flat_map(|line| {
        ["missing", "folder"].map(|name| sandbox.fault_in_refusal(&line.replace("{}", name), name, Stdio::piped()))
    }));
}

/// An allow list may be empty, so it is not among `READERS`.
#[test]
fn unusable_allow_list() {
    let sandbox = Sandbox::new();
    fs::write(sandbox.path("noise"), noise()).unwrap();
    assert_none(
        ["noise", "good.ll", "good.o"]
            .map(|name| sandbox.fault_in_refusal(&format!("audit good.o --allow {name}"), name, Stdio::piped())),
    );
}
