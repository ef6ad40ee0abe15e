//! What the tests of certificates share.

use std::path::PathBuf;

use regcert_checker::{Finding, Report, Verdict};

pub fn corpus_path(name: &str) -> PathBuf {
    [env!("CARGO_MANIFEST_DIR"), "corpus", "certificates", name].iter().collect()
}

pub fn corpus(name: &str) -> String {
    std::fs::read_to_string(corpus_path(name)).unwrap_or_else(|error| panic!("cannot read {name}: {error}"))
}

/// The findings of the functions that are violated.
pub fn violations(reports: &[Report]) -> Vec<&Finding> {
    reports.iter().filter(|report| report.verdict == Verdict::Violated).flat_map(|report| &report.findings).collect()
}

#[track_caller]
pub fn assert_proved(reports: &[Report]) {
    let others: Vec<_> = reports.iter().filter(|report| report.verdict != Verdict::Proved).collect();
    assert!(!reports.is_empty() && others.is_empty(), "{others:#?}");
}

/// Whether `reports` have a violation of `rule` whose message contains `cause`.
pub fn is_rejected(reports: &[Report], rule: &str, cause: &str) -> bool {
    violations(reports).iter().any(|finding| finding.rule == rule && finding.message.contains(cause))
}
