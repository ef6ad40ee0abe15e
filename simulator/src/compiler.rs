//! The compiler under test: a function that the caller supplies, or a shell command.

use std::cell::RefCell;
use std::fs::{self, File};
use std::panic::{self, AssertUnwindSafe};
use std::path::Path;
use std::process::{Command, ExitStatus, Stdio};
use std::sync::Once;
use std::time::{Duration, Instant};

use regcert_ir::Module;

use crate::{Abi, Error, Failure, Kind};

/// What a case asks of the compiler, beyond the program.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Settings {
    /// The convention of functions that name none.
    pub abi: Abi,
    /// The allocator's name, unless it is the default.
    pub allocator: Option<String>,
    /// How many registers it may use, unless all.
    pub registers: Option<usize>,
}

/// One request to compile.
#[derive(Clone, Copy)]
#[non_exhaustive]
pub struct Job<'a> {
    /// The program as LLVM text.
    pub text: &'a str,
    /// The same, as read.
    pub module: &'a Module,
    /// How to compile it.
    pub settings: &'a Settings,
}

/// Something that turns IR into an ELF object. A closure will do, and may panic.
pub trait Compiler: Send + Sync {
    /// The object, or what the compiler did wrong. The outer error is for a fault that is not the compiler's.
    fn compile(&self, job: Job) -> Result<Result<Vec<u8>, Failure>, Error>;
}

thread_local! {
    /// While this thread compiles: where the panic hook leaves the place and the message.
    static PANIC: RefCell<Option<(String, String)>> = const { RefCell::new(None) };
}

impl<F: Fn(Job) -> Result<Vec<u8>, Failure> + Send + Sync> Compiler for F {
    fn compile(&self, job: Job) -> Result<Result<Vec<u8>, Failure>, Error> {
        Ok(catching_panics(|| self(job)))
    }
}

/// Runs `work`, and turns its panic into a failure instead of a message on the terminal.
pub fn catching_panics<T>(work: impl FnOnce() -> Result<T, Failure>) -> Result<T, Failure> {
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let usual = panic::take_hook();
        panic::set_hook(Box::new(move |panic| {
            let place = panic.location().map_or(String::new(), |it| format!("{}:{}", it.file(), it.line()));
            let note = (place, panic.payload_as_str().unwrap_or_default().to_owned());
            if PANIC.with_borrow_mut(|slot| slot.as_mut().map(|slot| *slot = note)).is_none() {
                usual(panic);
            }
        }));
    });
    let outer = PANIC.replace(Some(Default::default()));
    let outcome = panic::catch_unwind(AssertUnwindSafe(work));
    let (place, message) = PANIC.replace(outer).unwrap_or_default();
    outcome.unwrap_or_else(|_| {
        Err(Failure {
            signature: place.clone(),
            ..Failure::new(Kind::CompilerCrash, format!("panic at {place}: {message}"))
        })
    })
}

/// A command line for `sh`, in which `{in}` and `{out}` stand for files.
#[derive(Clone, Debug)]
pub struct Shell {
    template: String,
    timeout: Duration,
}

/// What became of one run of a [`Shell`].
struct Finished {
    /// `None` if it ran out of time.
    status: Option<ExitStatus>,
    log: String,
    output: Option<Vec<u8>>,
}

/// `word` as one word of a shell command.
pub fn quote(word: &str) -> String {
    let plain =
        !word.is_empty() && word.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_./+,:@".contains(&byte));
    if plain { word.to_owned() } else { format!("'{}'", word.replace('\'', r"'\''")) }
}

impl Shell {
    /// A command that is killed, with its children, after `timeout`.
    pub fn new(template: impl Into<String>, timeout: Duration) -> Self {
        Self { template: template.into(), timeout }
    }

    /// Whether the command exits 0 when `{in}` is a file with this text and extension.
    pub fn succeeds(&self, text: &str, extension: &str) -> Result<bool, Error> {
        Ok(self.run(text, extension)?.status.is_some_and(|status| status.success()))
    }

    fn run(&self, text: &str, extension: &str) -> Result<Finished, Error> {
        let folder = tempfile::Builder::new().prefix("regcert").tempdir()?;
        let [input, output, log] = [extension, "o", "log"].map(|it| folder.path().join("case").with_extension(it));
        fs::write(&input, text)?;
        let quoted = |path: &Path| quote(&path.to_string_lossy());
        let pieces: Vec<_> =
            self.template.split("{in}").map(|piece| piece.replace("{out}", &quoted(&output))).collect();
        let log_file = File::create(&log)?;
        let mut command = Command::new("sh");
        command.arg("-c").arg(pieces.join(&quoted(&input))).stdin(Stdio::null());
        command.stdout(log_file.try_clone()?).stderr(log_file);
        // In a group of its own, it can be killed whole, and Ctrl-C does not look like its crash.
        #[cfg(unix)]
        std::os::unix::process::CommandExt::process_group(&mut command, 0);
        let (mut child, start) = (command.spawn()?, Instant::now());
        let status = loop {
            match child.try_wait()? {
                Some(status) => break Some(status),
                None if start.elapsed() < self.timeout => {
                    std::thread::sleep(
                        (start.elapsed() / 16).clamp(Duration::from_micros(500), Duration::from_millis(50)),
                    );
                }
                None => {
                    let group = format!("kill -s KILL -- -{}", child.id());
                    Command::new("sh").args(["-c", &group]).stderr(Stdio::null()).status()?;
                    child.kill().and_then(|()| child.wait())?;
                    break None;
                }
            }
        };
        let log = String::from_utf8_lossy(&fs::read(log)?).replace(&*folder.path().join("").to_string_lossy(), "");
        Ok(Finished { status, log, output: fs::read(output).ok() })
    }
}

impl Compiler for Shell {
    fn compile(&self, job: Job) -> Result<Result<Vec<u8>, Failure>, Error> {
        let Finished { status, log, output } = self.run(job.text, "ll")?;
        let excerpt: Vec<_> = log.lines().take(6).map(|line| line.chars().take(300).collect::<String>()).collect();
        let explain = |status| if log.trim().is_empty() { format!("{status}") } else { excerpt.join("\n") };
        Ok(match status {
            None => Err(Failure::new(Kind::CompilerHang, format!("the compiler took more than {:?}", self.timeout))),
            Some(status) if status.success() => {
                output.ok_or_else(|| Failure::new(Kind::BadObject, "the compiler wrote nothing to {out}"))
            }
            // The shell reports a signal as 128 and up, and 101 is a Rust panic.
            Some(status) if status.code().is_none_or(|code| code > 128 || code == 101) => {
                Err(Failure::worded(Kind::CompilerCrash, explain(status)))
            }
            Some(status) => Err(Failure::worded(Kind::CompileError, explain(status))),
        })
    }
}
