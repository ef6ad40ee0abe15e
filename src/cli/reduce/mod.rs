//! `regcert reduce`: its options.

#[cfg(feature = "simulator")]
mod shrink;

use std::path::PathBuf;
use std::process::ExitCode;

use super::fuzz::TargetArgs;

/// Shrink a failing .ll or .ra file while it fails in the same way
#[derive(clap::Args)]
#[command(after_help = "Examples:
  regcert reduce big.ll -o small.ll
  regcert reduce big.ll -o small.ll --entry checksum --compiler 'mycc {in} -o {out}' -- 17 3
  regcert reduce big.ll -o small.ll --test 'mycc {in} 2>&1 | grep -q assertion'
  regcert reduce rejected.ra -o small.ra")]
pub struct Args {
    /// LLVM IR, or an allocation as .ra or JSON; `-` is standard input
    #[arg(value_name = "IN")]
    input: PathBuf,
    /// Where the smaller file goes
    #[arg(short, long, value_name = "OUT", default_value = "-")]
    output: PathBuf,
    /// The function to run [default: the reproducer's own, or else main if there is one]
    #[arg(long, value_name = "NAME")]
    entry: Option<String>,
    /// Keep whatever makes this shell command exit 0 on the file {in}
    #[arg(long, value_name = "'CMD {in}'", conflicts_with_all = ["compiler", "allocator", "registers", "no_check"])]
    test: Option<String>,
    #[command(flatten)]
    target: TargetArgs,
    /// The entry's arguments
    #[arg(last = true, value_name = "ARGS")]
    arguments: Vec<String>,
}

#[cfg(feature = "simulator")]
pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    shrink::run(&args)
}

#[cfg(not(feature = "simulator"))]
pub fn run(_: Args) -> anyhow::Result<ExitCode> {
    Err(super::not_built_in("`reduce`", "simulator"))
}
