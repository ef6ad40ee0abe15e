//! The ABI auditor: proves from the bytes that x86-64 functions keep their calling convention on every path.
//!
//! A function is [`Proved`](crate::Verdict::Proved) only if all of its code was followed, and
//! [`Violated`](crate::Verdict::Violated) only with a path that shows the fault. Proofs assume that callees keep the
//! convention, and that stores through data pointers or with unknown indices miss the saved registers; the manual's
//! page on auditing has the whole list.
//!
//! ```
//! use regcert_checker::Verdict;
//! use regcert_checker::audit::{Abi, audit_code};
//!
//! // mov rsi, rcx; ret
//! let code = [0x48, 0x89, 0xce, 0xc3];
//! assert_eq!(audit_code("stub", &code, 0x1000, Abi::SystemV).verdict, Verdict::Proved);
//! let report = audit_code("stub", &code, 0x1000, Abi::Win64);
//! assert_eq!(report.findings[0].register.as_deref(), Some("rsi"));
//! ```

mod abi;
mod allow;
mod engine;
mod image;
mod listed;
mod program;
mod transfer;

use std::fs::File;
use std::sync::Mutex;

use rayon::prelude::*;

pub use self::abi::Abi;
pub use self::allow::{AllowError, AllowList, Pattern, PatternError};
use self::image::{Image, Member, Source};
pub(crate) use self::listed::{Auditor, Fact};
use self::program::Program;
use crate::{Finding, Report, Verdict};

/// How to audit a file.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Options {
    /// The convention to demand, instead of the one that goes with the file's format.
    pub abi: Option<Abi>,
    /// If not empty, only functions that match one of these are reported.
    pub only: Vec<Pattern>,
    /// Exceptions to the rules.
    pub allow: AllowList,
}

impl Options {
    fn selects(&self, names: &[&str]) -> bool {
        self.only.is_empty() || self.only.iter().any(|pattern| pattern.matches(names))
    }
}

/// What was found in one object: the file itself, or a member of an archive.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct ObjectAudit {
    /// The member's name, if the file is an archive.
    pub member: Option<String>,
    /// A report on each function, in order of address.
    pub reports: Vec<Report>,
    /// What got no verdict, and why: the whole member, or some of its code.
    pub skipped: Vec<String>,
    /// The size of its code, in bytes.
    pub code_size: u64,
}

/// Why a file cannot be audited.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// It is this other kind of file.
    #[error("this is {0}; the auditor reads x86-64 ELF, COFF and PE files, and archives of them")]
    Unsupported(String),
    /// It is cut short or malformed, in this way.
    #[error("the file is damaged: {0}")]
    Damaged(String),
    /// It could not be read.
    #[error(transparent)]
    Io(#[from] std::io::Error),
}

impl From<object::Error> for Error {
    fn from(cause: object::Error) -> Self {
        Self::Damaged(cause.to_string())
    }
}

/// Audits an ELF, COFF or PE file, or an archive of them, that is in memory.
pub fn audit_bytes(bytes: &[u8], options: &Options) -> Result<Vec<ObjectAudit>, Error> {
    audit_source(Source::of_bytes(bytes), options)
}

/// Audits a regular file like [`audit_bytes`], holding only its tables and the functions at hand in memory.
pub fn audit_file(file: File, options: &Options) -> Result<Vec<ObjectAudit>, Error> {
    let size = file.metadata()?.len();
    audit_source(Source::of_file(&Mutex::new(file), size), options)
}

/// Audits the function that starts at the first byte of `code`, which lies or will lie at `address`.
///
/// The rest of `code` may hold its tables, and helpers with any convention. A call or a jump out of `code` is taken
/// to reach a function that keeps `abi`.
pub fn audit_code(name: &str, code: &[u8], address: u64, abi: Abi) -> Report {
    let options = Options::default();
    let mut reports = Program::new(Image::of_buffer(name, code, address, abi), &options).audit().0.into_iter();
    let Some(mut report) = reports.next() else {
        return Report::new(name, Verdict::Unknown, vec![Finding::new("control-flow", "there is no code")]);
    };
    // Nothing else reports on the routines that it calls, so their faults are its own.
    for routine in reports.filter(|routine| routine.verdict != Verdict::Proved) {
        if report.verdict != Verdict::Violated {
            report.verdict = routine.verdict;
            report.findings.extend(routine.findings);
        }
    }
    report
}

fn audit_source(source: Source<'_>, options: &Options) -> Result<Vec<ObjectAudit>, Error> {
    let audits: Vec<_> = image::members(source)?.into_par_iter().map(|member| audit_member(member, options)).collect();
    audits.into_iter().collect()
}

fn audit_member(member: Member<'_>, options: &Options) -> Result<ObjectAudit, Error> {
    let mut audit = ObjectAudit { member: member.name, ..ObjectAudit::default() };
    match (member.source.and_then(Image::load), &audit.member) {
        (Ok(image), _) => {
            let program = Program::new(image, options);
            let (reports, skipped) = program.audit();
            (audit.reports, audit.code_size) = (reports, program.code_size());
            audit.skipped = skipped.into_iter().map(|(name, reason)| format!("{name}: {reason}")).collect();
        }
        (Err(Error::Unsupported(kind)), Some(_)) => audit.skipped.push(kind),
        (Err(Error::Damaged(cause)), Some(member)) => {
            return Err(Error::Damaged(format!("in its member {member}: {cause}")));
        }
        (Err(error), _) => return Err(error),
    }
    Ok(audit)
}
