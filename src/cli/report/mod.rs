//! Printing the verdicts of `check` and `audit`, for people and for CI.
//!
//! Names and messages come from the user's files, so each format escapes them: they stay text.

mod json;
mod junit;
mod sarif;
#[cfg(test)]
mod tests;
mod text;

use std::borrow::Cow;

use anyhow::Result;
use regcert_checker::{Report, Verdict};

use super::files;

/// How verdicts are printed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    /// Findings as compiler errors, then a count of the verdicts
    #[default]
    Text,
    /// One object that lists every function
    Json,
    /// SARIF 2.1.0, for code scanning
    Sarif,
    /// JUnit XML, with one test case for each function
    Junit,
}

/// Everything that one run concluded.
#[derive(Default)]
pub struct Results {
    /// Each function's report, after the name of its file.
    pub functions: Vec<(String, Report)>,
    /// Each input that was passed over, and why.
    pub skipped: Vec<(String, String)>,
    /// Whether `unknown` fails the run.
    pub deny_unknown: bool,
}

impl Results {
    /// Whether the run has a finding, and so exits with 1.
    pub fn failed(&self) -> bool {
        self.functions.iter().any(|(_, report)| self.fails(report))
    }

    /// Prints the results on standard output.
    pub fn print(&self, format: Format) -> Result<()> {
        files::print(self.render(format)?)
    }

    fn render(&self, format: Format) -> Result<Vec<u8>> {
        let mut bytes = match format {
            Format::Text => text::render(self).into_bytes(),
            Format::Json => json::render(self)?,
            Format::Sarif => sarif::render(self)?,
            Format::Junit => junit::render(self)?,
        };
        bytes.push(b'\n');
        Ok(bytes)
    }

    fn fails(&self, report: &Report) -> bool {
        report.verdict == Verdict::Violated || (self.deny_unknown && report.verdict == Verdict::Unknown)
    }

    fn count(&self, verdict: Verdict) -> usize {
        self.functions.iter().filter(|(_, report)| report.verdict == verdict).count()
    }
}

/// `text` with escapes in place of the characters that would steer a terminal, start a line, or be illegal in XML.
pub fn printable(text: &str) -> Cow<'_, str> {
    let is_unsafe = |c: char| {
        c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{fffe}' | '\u{ffff}')
    };
    if !text.contains(is_unsafe) {
        return text.into();
    }
    text.chars().map(|c| if is_unsafe(c) { c.escape_default().to_string() } else { c.to_string() }).collect()
}
