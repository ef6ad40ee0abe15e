//! A scratch folder with one good file of each kind, in which commands run.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

use tempfile::TempDir;
use walkdir::WalkDir;

pub struct Sandbox(TempDir);

impl Sandbox {
    /// Holds `good.ll`, `.ra`, `.json`, `.rules`, `.allow`, `.o` and `.cert`, a `problem.ra`, and `old`: an earlier
    /// run's output.
    pub fn new() -> Self {
        let sandbox = Self(TempDir::new().unwrap());
        for entry in fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/corpus/cli")).unwrap() {
            let entry = entry.unwrap();
            fs::copy(entry.path(), sandbox.path(entry.file_name())).unwrap();
        }
        fs::write(sandbox.path("old"), "an earlier result").unwrap();
        sandbox.succeeds("compile good.ll -o good.o --certificate good.cert");
        sandbox.succeeds("alloc problem.ra -o good.ra");
        sandbox.succeeds("alloc problem.ra -o good.json");
        sandbox
    }

    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.0.path().join(name)
    }

    /// Runs `regcert` with the words of `line` as its arguments.
    pub fn run(&self, line: &str, stdout: Stdio) -> Output {
        let mut command = Command::new(env!("CARGO_BIN_EXE_regcert"));
        command.args(line.split(' ')).current_dir(self.0.path()).stdout(stdout).output().unwrap()
    }

    pub fn succeeds(&self, line: &str) -> String {
        let output = self.run(line, Stdio::piped());
        assert!(output.status.success(), "`{line}` failed:\n{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8_lossy(&output.stdout).into_owned()
    }

    /// What is amiss, unless `line` is refused with a message that holds `culprit`, and changes no file.
    pub fn fault_in_refusal(&self, line: &str, culprit: &str, stdout: Stdio) -> Option<String> {
        let before = self.files();
        let output = self.run(line, stdout);
        let message = String::from_utf8_lossy(&output.stderr);
        let fault = if output.status.code() != Some(2) {
            format!("ended with {}", output.status)
        } else if !message.contains("error") || !message.contains(culprit) {
            format!("did not name `{culprit}` in an error")
        } else if message.len() > 2000 || message.chars().any(|char| char.is_control() && !char.is_whitespace()) {
            "echoed raw input".to_owned()
        } else if self.files() != before {
            "changed a file".to_owned()
        } else {
            return None;
        };
        Some(format!("`{line}` {fault}: {:.300}", message.escape_debug().to_string()))
    }

    fn files(&self) -> BTreeMap<PathBuf, Option<Vec<u8>>> {
        let paths = WalkDir::new(self.0.path()).into_iter().map(|entry| entry.unwrap().into_path());
        paths.map(|path| (path.clone(), fs::read(path).ok())).collect()
    }
}

/// Fails with all the faults at once, so that one does not hide the others.
pub fn assert_none(faults: impl IntoIterator<Item = Option<String>>) {
    let faults: Vec<String> = faults.into_iter().flatten().collect();
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}
