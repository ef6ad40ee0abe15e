//! `regcert audit`.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, anyhow, bail};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use regcert_checker::audit::{self, Abi, ObjectAudit, Options, Pattern};

use super::report::{Format, Results, printable};
use super::{exit_code, files};

const EXAMPLES: &str = "\
Examples:
  regcert audit build/*.o libcodec.a
  regcert audit codec.dll --only 'ff_*_avx2' --deny-unknown
  regcert audit libc.so.6 --allow abi.allow --format sarif > audit.sarif

An allow file has one exception on each line:
  *longjmp*    rule callee-saved
  get_context  register rbx
  efi_*        abi win64";

/// Prove that the functions in x86-64 binaries keep their calling convention on every path
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// ELF, COFF or PE files, or archives of them
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// The convention to demand [default: sysv for ELF, win64 for COFF and PE]
    #[arg(long, value_parser = PossibleValuesParser::new(["sysv", "win64"]).try_map(|name| name.parse::<Abi>()))]
    abi: Option<Abi>,
    /// Report only the functions whose names match; may be repeated
    #[arg(long, value_name = "GLOB")]
    only: Vec<Pattern>,
    /// Read exceptions to the rules from this file
    #[arg(long, value_name = "FILE")]
    allow: Option<PathBuf>,
    /// Exit with 1 if any function is unknown
    #[arg(long)]
    deny_unknown: bool,
    /// How to print the verdicts
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let mut options = Options::default();
    (options.abi, options.only) = (args.abi, args.only);
    if let Some(path) = &args.allow {
        options.allow =
            files::read_text(path)?.parse().map_err(|error| refusal(format!("{}:{error}", files::name(path))))?;
    }
    let mut results = Results { deny_unknown: args.deny_unknown, ..Results::default() };
    for path in &args.files {
        let (file, count) = (files::name(path), results.functions.len());
        for object in audit_one(path, &options)? {
            let name = object.member.map_or_else(|| file.clone(), |member| format!("{file}({member})"));
            results.skipped.extend(object.skipped.into_iter().map(|reason| (name.clone(), reason)));
            results.functions.extend(object.reports.into_iter().map(|report| (name.clone(), report)));
        }
        if results.functions.len() == count && options.only.is_empty() {
            results.skipped.push((file, "it has no function".to_owned()));
        }
    }
    if results.functions.is_empty() && !options.only.is_empty() {
        bail!("no function matches --only");
    } else if results.functions.is_empty() {
        let reasons =
            results.skipped.iter().map(|(file, reason)| format!("\n  {}: {}", printable(file), printable(reason)));
        bail!("there is no function to audit{}", reasons.collect::<String>());
    }
    results.print(args.format)?;
    for (path, (line, entry)) in
        args.allow.iter().flat_map(|path| options.allow.stale().map(move |stale| (path, stale)))
    {
        // A warning that cannot be shown is no reason to fail.
        let _ = writeln!(
            std::io::stderr(),
            "warning: {}:{line}: stale entry `{}` applies to nothing",
            files::name(path),
            printable(entry)
        );
    }
    Ok(exit_code(results.failed()))
}

fn audit_one(path: &Path, options: &Options) -> Result<Vec<ObjectAudit>> {
    let name = files::name(path);
    // A pipe cannot be read piece by piece.
    let audits = if path != Path::new("-") && path.is_file() {
        audit::audit_file(std::fs::File::open(path).with_context(|| format!("cannot read {name}"))?, options)
    } else {
        audit::audit_bytes(&files::read(path)?, options)
    };
    audits.map_err(|error| refusal(format!("{name}: {error}")))
}

/// An error whose text quotes the user's files.
fn refusal(text: String) -> anyhow::Error {
    anyhow!("{}", printable(&text))
}
