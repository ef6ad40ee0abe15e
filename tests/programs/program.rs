//! One real program, and the ways to build and run it.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

pub struct Program {
    source: PathBuf,
    expected: String,
    folder: TempDir,
}

impl Program {
    pub fn scalar(name: &str) -> Self {
        Self::plain(name, "scalar", 19)
    }

    pub fn plain(name: &str, flavour: &str, clang: u32) -> Self {
        let source = cached(&["ir", name, "--flavour", flavour, "--clang", &clang.to_string()]);
        let expected = fs::read_to_string(cached(&["expected", name])).unwrap();
        assert!(!expected.is_empty(), "the reference build printed nothing");
        Self { source, expected, folder: TempDir::new().unwrap() }
    }

    pub fn compile(&self, output: &str, options: &[&str]) -> PathBuf {
        self.make(output, Command::new(env!("CARGO_BIN_EXE_regcert")).arg("compile").arg(&self.source).args(options))
    }

    pub fn assemble(&self, assembly: &Path) -> PathBuf {
        self.make("assembled.o", Command::new("as").arg("--fatal-warnings").arg(assembly))
    }

    pub fn shared_library(&self, object: &Path) -> PathBuf {
        self.make("library.so", link(object).arg("-shared"))
    }

    /// Links `code`, which holds `main`, into a position-independent executable, and runs that.
    pub fn assert_runs(&self, code: &Path) {
        let executable = self.make("executable", link(code).arg("-pie"));
        // Wrong code may loop for ever.
        assert_eq!(output_of(Command::new("timeout").arg("120").arg(executable)), self.expected);
    }

    fn make(&self, output: &str, command: &mut Command) -> PathBuf {
        let output = self.folder.path().join(output);
        output_of(command.arg("-o").arg(&output));
        output
    }
}

/// The linker would only warn of relocations in code; here they are an error.
fn link(code: &Path) -> Command {
    let mut command = Command::new("cc");
    command.arg(code).args(["-lm", "-Wl,-z,text"]);
    command
}

fn cached(arguments: &[&str]) -> PathBuf {
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/scripts/programs");
    output_of(Command::new(script).args(arguments)).trim_end().into()
}

fn output_of(command: &mut Command) -> String {
    let output = command.output().unwrap_or_else(|error| panic!("cannot run {command:?}: {error}"));
    let [stdout, stderr] = [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
    assert!(output.status.success(), "{command:?} ended with {}:\n{stdout}{stderr}", output.status);
    stdout.into_owned()
}
