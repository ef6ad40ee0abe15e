//! `regcert compare`: the allocators side by side on the same problems, every solution checked.

use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Instant;

use anyhow::{Result, bail};
use regcert_alloc::{Allocator, Context, Cost, Feature, Options, cost, limit_registers};
use regcert_checker::replay::Replay;
use regcert_model::Problem;
use serde::Serialize;

use super::check::source::Source;
use super::report::printable;
use super::{exit_code, files, source};

/// Compare the allocators on a program or on allocation problems
#[derive(clap::Args)]
#[command(after_help = "\
Cost counts 2 for a reload, 1 for a spill or a rematerialization and 0.6 for a move, each times
its block's frequency, and 2 for each saved register. The other columns are static counts.

Examples:
  regcert compare program.ll
  regcert compare problem.ra --registers 4,6,8
  regcert compare program.ll --ablate --format json")]
pub struct Args {
    /// LLVM IR, C, bitcode, .ra or JSON; `-` is standard input
    #[arg(value_name = "IN")]
    input: PathBuf,
    /// Leave the allocators only N registers of each class; several budgets may be listed
    #[arg(long, value_name = "N", value_delimiter = ',')]
    registers: Vec<usize>,
    /// Run `greedy` and `pack` with each of their features off in turn
    #[arg(long)]
    ablate: bool,
    /// Run only these allocators
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    allocator: Vec<Allocator>,
    /// The form of the report
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

#[derive(Clone, Copy, Default, clap::ValueEnum)]
enum Format {
    #[default]
    Text,
    Json,
}

#[derive(Serialize)]
struct Report {
    version: u32,
    functions: usize,
    instructions: usize,
    allocators: Vec<Row>,
}

/// One allocator's totals over all functions.
#[derive(Default, Serialize)]
struct Row {
    name: &'static str,
    /// The feature that is off.
    #[serde(skip_serializing_if = "Option::is_none")]
    without: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    registers: Option<usize>,
    cost: f64,
    moves: u64,
    spills: u64,
    reloads: u64,
    remats: u64,
    saves: u64,
    frame_bytes: u64,
    allocate_seconds: f64,
    check_seconds: f64,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let mut problems = load(&args.input)?;
    let machines: Vec<_> = problems.iter().map(|problem| problem.machine.clone()).collect();
    let budgets =
        if args.registers.is_empty() { vec![None] } else { args.registers.iter().copied().map(Some).collect() };
    let mut rows = Vec::new();
    for registers in budgets {
        for (problem, machine) in problems.iter_mut().zip(&machines) {
            problem.machine = machine.clone();
            registers.into_iter().for_each(|count| limit_registers(&mut problem.machine, count));
        }
        for (allocator, without) in args.contestants() {
            match measure(&args.input, &problems, allocator, without)? {
                Some(row) => rows.push(Row { registers, ..row }),
                None => return Ok(exit_code(true)),
            }
        }
    }
    let instructions = problems.iter().map(|problem| problem.insts.len()).sum();
    let report = Report { version: 1, functions: problems.len(), instructions, allocators: rows };
    files::print(match args.format {
        Format::Text => report.table()?,
        Format::Json => serde_json::to_string_pretty(&report)? + "\n",
    })?;
    Ok(ExitCode::SUCCESS)
}

impl Args {
    fn contestants(&self) -> Vec<(Allocator, Option<Feature>)> {
        let with_features = |allocator: &Allocator| !self.ablate || !allocator.features().is_empty();
        let all: Vec<_> = Allocator::ALL.iter().copied().filter(with_features).collect();
        let variants = |&allocator: &Allocator| {
            let features = if self.ablate { allocator.features() } else { &[] };
            std::iter::once(None).chain(features.iter().copied().map(Some)).map(move |without| (allocator, without))
        };
        if self.allocator.is_empty() { &all } else { &self.allocator }.iter().flat_map(variants).collect()
    }
}

fn load(path: &Path) -> Result<Vec<Problem>> {
    let text = source::read(path)?;
    let mut lines = text.trim_start_matches('\u{feff}').lines().map(str::trim_start);
    let starts_problems = |line: &str| {
        let word = line.split_whitespace().next().unwrap_or_default().to_ascii_lowercase();
        word == "machine" || word == "version" || word.starts_with('{')
    };
    let is_named_so =
        path.extension().is_some_and(|it| it.eq_ignore_ascii_case("ra") || it.eq_ignore_ascii_case("json"));
    let problems = if is_named_so
        || lines.find(|line| !line.is_empty() && !line.starts_with('#')).is_some_and(starts_problems)
    {
        let source = Source::new(files::name(path), text);
        source.well_formed_functions()?.into_iter().map(|function| function.problem).collect()
    } else {
        regcert::problems(text.as_str(), &regcert::Options::default()).map_err(|error| source::locate(path, &error))?
    };
    if problems.is_empty() {
        bail!("{}: it defines no function", files::name(path));
    }
    Ok(problems)
}

/// The allocator's totals, or `None` after reporting a solution that the checker rejects.
fn measure(path: &Path, problems: &[Problem], allocator: Allocator, without: Option<Feature>) -> Result<Option<Row>> {
    let options = without.into_iter().fold(Options::new(allocator), Options::without);
    let mut row = Row { name: allocator.name(), without: without.map(Feature::name), ..Row::default() };
    let (mut context, mut replay, mut sum) = (Context::new(), Replay::new(), Cost::default());
    for problem in problems {
        let start = Instant::now();
        let solution = match context.allocate(problem, options) {
            Ok(solution) => solution,
            Err(error) => bail!("{}: cannot allocate `{}`: {error}", files::name(path), printable(&problem.name)),
        };
        let allocated = Instant::now();
        if let Err(rejection) = replay.check(problem, &solution) {
            let message =
                format!("error: a bug in regcert: the checker rejects {allocator}'s allocation {rejection}\n");
            std::io::Write::write_all(&mut std::io::stderr(), message.as_bytes())?;
            return Ok(None);
        }
        row.check_seconds += allocated.elapsed().as_secs_f64();
        row.allocate_seconds += (allocated - start).as_secs_f64();
        row.frame_bytes += u64::from(solution.frame.unwrap_or(0));
        sum += cost(problem, &solution)?;
    }
    let Cost { total: cost, moves, spills, reloads, remats, saves, .. } = sum;
    Ok(Some(Row { cost, moves, spills, reloads, remats, saves, ..row }))
}

impl Row {
    fn label(&self) -> String {
        let without = self.without.map(|feature| format!(" without {feature}")).unwrap_or_default();
        let registers = self.registers.map(|count| format!(", {count} registers")).unwrap_or_default();
        format!("{}{without}{registers}", self.name)
    }
}

impl Report {
    /// The ratio is to the first row, or in an ablation to the same allocator with all its features.
    fn table(&self) -> Result<String> {
        let width = self.allocators.iter().map(|row| row.label().len()).fold("allocator".len(), usize::max);
        let plural = if self.functions == 1 { "" } else { "s" };
        let mut text = format!("{} function{plural}, {} instructions\n\n", self.functions, self.instructions);
        let heads = "        cost  ratio   moves  spills reloads  remats   saves   frame  allocate     check";
        writeln!(text, "{:width$}{heads}", "allocator")?;
        let is_ablation = self.allocators.iter().any(|row| row.without.is_some());
        let mut base = self.allocators.first().map_or(0.0, |row| row.cost);
        for row in &self.allocators {
            if is_ablation && row.without.is_none() {
                base = row.cost;
            }
            let ratio = if base > 0.0 { format!("{:.2}", row.cost / base) } else { "-".into() };
            write!(text, "{:width$} {:11.1} {ratio:>6}", row.label(), row.cost)?;
            for count in [row.moves, row.spills, row.reloads, row.remats, row.saves, row.frame_bytes] {
                write!(text, " {count:7}")?;
            }
            writeln!(text, " {:6.1} ms {:6.1} ms", 1e3 * row.allocate_seconds, 1e3 * row.check_seconds)?;
        }
        Ok(text)
    }
}
