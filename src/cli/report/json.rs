//! The JSON report. Fields may be added within a version, but none is removed or changes its meaning.

use regcert_checker::Report;
use serde::Serialize;

use super::Results;

const VERSION: u32 = 1;

#[derive(Serialize)]
struct Document<'a> {
    version: u32,
    functions: Vec<Function<'a>>,
    skipped: Vec<Skipped<'a>>,
}

#[derive(Serialize)]
struct Function<'a> {
    file: &'a str,
    #[serde(flatten)]
    report: &'a Report,
}

#[derive(Serialize)]
struct Skipped<'a> {
    file: &'a str,
    reason: &'a str,
}

pub fn render(results: &Results) -> serde_json::Result<Vec<u8>> {
    serde_json::to_vec_pretty(&Document {
        version: VERSION,
        functions: results.functions.iter().map(|(file, report)| Function { file, report }).collect(),
        skipped: results.skipped.iter().map(|(file, reason)| Skipped { file, reason }).collect(),
    })
}
