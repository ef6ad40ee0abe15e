//! What can go wrong with a compiler, and when two such things count as the same.

use std::fmt;

/// The sort of a failure.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Kind {
    /// The compiler refused a valid program.
    CompileError,
    /// The compiler panicked, or a signal killed it.
    CompilerCrash,
    /// The compiler did not finish in time.
    CompilerHang,
    /// The checker rejected the compiler's output.
    Rejected,
    /// The object cannot be loaded, or lacks a symbol.
    BadObject,
    /// The code returns another value than the interpreter does.
    WrongResult,
    /// It leaves other bytes in a variable.
    WrongMemory,
    /// It calls out in another order, or with other arguments.
    WrongCall,
    /// It prints something else.
    WrongOutput,
    /// It breaks the calling convention.
    Convention,
    /// It faults.
    Crash,
    /// It does not finish.
    Hang,
    /// A generated program is invalid or undefined: a fault in the generator, the reader or the interpreter.
    BadProgram,
}

impl Kind {
    /// Whether the code had to run to show it.
    pub fn needs_a_run(self) -> bool {
        (Self::WrongResult..=Self::Hang).contains(&self)
    }

    /// Whether the code computes a wrong value, wherever that comes to light.
    fn is_mismatch(self) -> bool {
        (Self::WrongResult..=Self::WrongOutput).contains(&self)
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(match self {
            Self::CompileError => "compile-error",
            Self::CompilerCrash => "compiler-crash",
            Self::CompilerHang => "compiler-hang",
            Self::Rejected => "rejected",
            Self::BadObject => "bad-object",
            Self::WrongResult => "wrong-result",
            Self::WrongMemory => "wrong-memory",
            Self::WrongCall => "wrong-call",
            Self::WrongOutput => "wrong-output",
            Self::Convention => "convention",
            Self::Crash => "crash",
            Self::Hang => "hang",
            Self::BadProgram => "bad-program",
        })
    }
}

/// One thing that went wrong.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Failure {
    /// Its sort.
    pub kind: Kind,
    /// What happened, for a person.
    pub message: String,
    /// What stays the same while a program shrinks: a checker's rule, the place of a panic. May be empty.
    pub signature: String,
    /// The function at fault, if that is known. A reducer tries it alone first.
    pub function: Option<String>,
}

impl Failure {
    /// A failure that is like any other of its kind.
    pub fn new(kind: Kind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into(), signature: String::new(), function: None }
    }

    /// A failure that is like those whose message starts with the same words, names and numbers aside.
    pub fn worded(kind: Kind, message: impl Into<String>) -> Self {
        let message = message.into();
        let is_prose = |word: &&str| word.trim_end_matches([':', ',', '.']).chars().all(char::is_alphabetic);
        let line = message.lines().find(|line| !line.trim().is_empty()).unwrap_or_default();
        let signature = line.split_whitespace().filter(is_prose).take(8).collect::<Vec<_>>().join(" ");
        Self { signature, ..Self::new(kind, message) }
    }

    /// Whether `other` is this failure again, perhaps in a smaller program.
    pub fn is_like(&self, other: &Self) -> bool {
        (self.kind == other.kind || self.kind.is_mismatch() && other.kind.is_mismatch())
            && self.signature == other.signature
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}: {}", self.kind, self.message)
    }
}
