//! `regcert check`: judges allocations and certificates.

mod certificate;
pub mod source;

use std::collections::{HashMap, HashSet};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use rayon::prelude::*;
use regcert_checker::replay::{Replay, Rule};
use regcert_checker::{Finding, Report, Verdict};
use regcert_model::text::Function;
use regcert_model::x64::certificate::is_certificate;
use regcert_model::{Inst, Site, Solution};

use self::source::Source;
use super::report::{Format, Results};
use super::{UNUSABLE, exit_code, files};

/// What is read from a folder.
const EXTENSIONS: [&str; 3] = ["ra", "json", "cert"];

/// Check register allocations, from any compiler, or the certificate of an object
#[derive(clap::Args)]
#[command(after_help = "\
Exit 0: every function is correct. Exit 1: one is wrong. Exit 2: an input cannot be used.

Examples:
  regcert check solved.ra
  regcert check solved.ra --problem before.ra
  my-compiler --dump-json | regcert check -
  regcert check dumps/ --format sarif > allocations.sarif
  regcert check main.cert --object main.o --source main.ll")]
pub struct Args {
    /// Solved functions as .ra or JSON, certificates, or folders of such files; `-` is standard input
    #[arg(required = true, value_name = "FILE")]
    inputs: Vec<PathBuf>,
    /// Also demand that the solved functions are exactly those of this file
    #[arg(long, value_name = "BEFORE.ra")]
    problem: Option<PathBuf>,
    /// The object that a certificate is for
    #[arg(long, value_name = "FILE.o")]
    object: Option<PathBuf>,
    /// Also demand that a certificate was made from this source
    #[arg(long, value_name = "IN.ll")]
    source: Option<PathBuf>,
    /// How to print the verdicts
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

/// A function's report, and its finding as a compiler's message if there is a text to point into.
type Judged = (Report, Option<String>);

pub fn run(args: Args) -> Result<ExitCode> {
    let posed = args.problem.as_deref().map(Posed::open).transpose()?;
    let paths = args.inputs.iter().map(|input| expand(input)).collect::<Result<Vec<_>>>()?.concat();
    let outcomes: Vec<_> = paths.par_iter().map(|path| check_file(path, &args, posed.as_ref())).collect();

    let (mut results, mut messages) = (Results::default(), String::new());
    for (path, outcome) in paths.iter().zip(outcomes) {
        let judged = outcome.unwrap_or_else(|error| {
            // The other files still get their verdicts; the exit code tells of this one.
            let _ = writeln!(std::io::stderr(), "error: {error:#}\n");
            let cause = format!("{error:#}").lines().next().unwrap_or_default().to_owned();
            results.skipped.push((files::name(path), cause));
            Vec::new()
        });
        for (mut report, message) in judged {
            if let (Some(message), Format::Text) = (message, args.format) {
                messages += &(message + "\n");
                report.findings.clear();
            }
            results.functions.push((files::name(path), report));
        }
    }
    let unusable = !results.skipped.is_empty();
    if let Some(posed) = posed.filter(|_| !unusable) {
        results.functions.extend(posed.unsolved(&results));
    }
    if args.format == Format::Text {
        // They have had their errors already.
        results.skipped.clear();
    }
    if !results.functions.is_empty() {
        files::print(messages)?;
        results.print(args.format)?;
    }
    Ok(if unusable { ExitCode::from(UNUSABLE) } else { exit_code(results.failed()) })
}

/// The files that `input` stands for.
fn expand(input: &Path) -> Result<Vec<PathBuf>> {
    if !input.is_dir() {
        return Ok(vec![input.to_owned()]);
    }
    let mut paths = Vec::new();
    for entry in walkdir::WalkDir::new(input).sort_by_file_name() {
        let path = entry.with_context(|| format!("cannot read {}", input.display()))?.into_path();
        let known = path.extension().is_some_and(|it| EXTENSIONS.iter().any(|known| it.eq_ignore_ascii_case(known)));
        paths.extend((known && !path.is_dir()).then_some(path));
    }
    ensure!(!paths.is_empty(), "{} holds no .ra, .json or .cert file", input.display());
    Ok(paths)
}

fn check_file(path: &Path, args: &Args, posed: Option<&Posed>) -> Result<Vec<Judged>> {
    let source = Source::open(path)?;
    if is_certificate(source.text.as_bytes()) {
        ensure!(posed.is_none(), "{} is a certificate, so --problem does not apply", source.name);
        let reports = certificate::check(&source.name, &source.text, args.object.as_deref(), args.source.as_deref())?;
        return Ok(reports.into_iter().map(|report| (report, None)).collect());
    }
    let for_certificates = args.object.is_some() || args.source.is_some();
    ensure!(!for_certificates, "{} is no certificate, so --object and --source do not apply", source.name);
    let judge = |replay: &mut Replay, function| judge(replay, &source, function, posed);
    let functions = source.functions()?;
    // Collected in full first, so that the error reported is the first in the file on any number of threads.
    let judged: Vec<_> = functions.par_iter().map_init(Replay::new, judge).collect();
    judged.into_iter().collect()
}

fn judge(replay: &mut Replay, source: &Source, function: &Function, posed: Option<&Posed>) -> Result<Judged> {
    let (problem, unsolved) = (&function.problem, Solution::default());
    if let (None, Some(first)) = (&function.solution, problem.insts.iter().position(|it| !it.operands.is_empty())) {
        let cause = format!("function `{}` has no locations; `regcert alloc` gives it some", problem.name);
        return Err(source.error(function.span(Site::Operand(Inst::new(first), 0)), &cause));
    }
    let mut verdict = replay.check(problem, function.solution.as_ref().unwrap_or(&unsolved));
    if let Some(rejection) = verdict.as_ref().err().filter(|rejection| rejection.is_malformed()) {
        return Err(source.error(function.span(rejection.site), &rejection.message));
    }
    if let Some(posed) = posed {
        let Some(before) = posed.function(&problem.name) else {
            let cause = format!("{} has no function `{}`", posed.source.name, problem.name);
            return Ok((changed_problem(source, function, cause), None));
        };
        verdict = replay.check_same_problem(&before.problem, problem).and(verdict);
    }
    Ok(match verdict {
        Ok(()) => (Report::new(&problem.name, Verdict::Proved, Vec::new()), None),
        Err(rejection) => {
            let report = Report::new(&problem.name, Verdict::Violated, vec![source.finding(function, &rejection)]);
            (report, Some(source.describe(function, &rejection)))
        }
    })
}

fn changed_problem(source: &Source, function: &Function, message: String) -> Report {
    let mut finding = Finding::new(Rule::Problem.name(), message);
    finding.line = Some(source.line(function.span(Site::Function).start) as u32);
    Report::new(&function.problem.name, Verdict::Violated, vec![finding])
}

/// The file given with `--problem`.
struct Posed {
    source: Source,
    functions: Vec<Function>,
    by_name: HashMap<String, usize>,
}

impl Posed {
    fn open(path: &Path) -> Result<Self> {
        let source = Source::open(path)?;
        let functions = source.well_formed_functions()?;
        let by_name = functions.iter().map(|function| function.problem.name.clone()).zip(0..).collect();
        Ok(Self { source, functions, by_name })
    }

    fn function(&self, name: &str) -> Option<&Function> {
        Some(&self.functions[*self.by_name.get(name)?])
    }

    /// A report for each function that no input solves.
    fn unsolved(&self, results: &Results) -> Vec<(String, Report)> {
        let solved: HashSet<_> = results.functions.iter().map(|(_, report)| &report.name).collect();
        let unsolved = self.functions.iter().filter(|function| !solved.contains(&function.problem.name));
        let report = |function| changed_problem(&self.source, function, "this function has no solution".to_owned());
        unsolved.map(|function| (self.source.name.clone(), report(function))).collect()
    }
}
