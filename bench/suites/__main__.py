"""Measures regcert beside llc-19, in one run. docs/performance.md explains the method."""

import argparse
import json
import re
import sys
import tempfile
import time
from pathlib import Path

from tooling.cache import ROOT, exit_with
from tooling.compiler import ALLOCATORS, Compiler
from tooling.options import add_list
from tooling.programs import PROGRAMS, REAL

from . import pipeline, regalloc2, shrink
from .ablation import ablation, peepholes, production
from .allocators import allocators
from .growth import GROWN, growth
from .jit import jit
from .kernels import kernels
from .llvm import llvm
from .measure import Settings, describe_machine
from .table import Table

SUITES = {
    "compile": pipeline.compile_time,
    "llc-O2": pipeline.optimizing_peer,
    "threads": pipeline.threads,
    "run": pipeline.run_time,
    "growth": growth,
    "plain": pipeline.plain,
    "code": pipeline.code,
    "languages": pipeline.languages,
    "kernels": kernels,
    "peepholes": peepholes,
    "production": production,
    "allocators": allocators,
    "ablation": ablation,
    "llvm": llvm,
    "jit": jit,
}
DEFAULT = [name for name in SUITES if name not in ("allocators", "ablation", "llvm", "jit")]
PAGE = ROOT / "docs/performance.md"


def parse_arguments() -> argparse.Namespace:
    suites = "".join(f"  {name:<12}{suite.__doc__}\n" for name, suite in SUITES.items())
    parser = argparse.ArgumentParser(
        prog="scripts/bench",
        description=__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        epilog=f"suites:\n{suites}  all         all of these\n"
        "  regalloc2   the allocators beside regalloc2's; stands first, with options of its own\n"
        "  shrink      planted faults in real programs, beside llvm-reduce-19; likewise\n\n"
        "example:\n  scripts/bench compile code --programs lua,zlib",
    )
    parser.add_argument("suites", nargs="*", metavar="SUITE", help="default: all but the last four")
    add_list(parser, "--programs", PROGRAMS, default=REAL)
    add_list(parser, "--shapes", GROWN)
    parser.add_argument("--allocator", choices=ALLOCATORS, help="default: the compiler's")
    parser.add_argument("--repeat", type=int, default=3, metavar="N", help="timed runs of each")
    parser.add_argument("--format", choices=["markdown", "json"], default="markdown")
    parser.add_argument("--write", action="store_true", help=f"update the tables in {PAGE.name}")
    Compiler.add_options(parser)
    options = parser.parse_args()
    options.suites = list(SUITES) if "all" in options.suites else options.suites or DEFAULT
    for name in options.suites:
        if name not in SUITES:
            parser.error(f"no suite is named `{name}`; choose from {', '.join(SUITES)}")
    if options.repeat < 1:
        parser.error("--repeat must be at least 1")
    return options


def write_page(tables: list[Table]) -> None:
    """Replaces what stands between each table's marks, for the tables that the page has."""
    text = PAGE.read_text()
    sections = {"machine": describe_machine()} | {table.name: table.markdown() for table in tables}
    for name, section in sections.items():
        marks = f"<!-- {name} -->\n(.*?)<!-- end -->"
        if found := re.search(marks, text, re.DOTALL):
            text = f"{text[: found.start(1)]}{section}\n{text[found.end(1) :]}"
    PAGE.write_text(text)


def main() -> int:
    if sys.argv[1:2] == ["regalloc2"]:
        return regalloc2.main(sys.argv[2:])
    if sys.argv[1:2] == ["shrink"]:
        return shrink.main(sys.argv[2:])
    options = parse_arguments()
    tables: list[Table] = []
    with tempfile.TemporaryDirectory() as scratch:
        compiler = Compiler.from_options(options, Path(scratch))
        programs = [PROGRAMS[name] for name in options.programs]
        settings = Settings(compiler, programs, options.shapes, options.allocator, options.repeat)
        for name in options.suites:
            start = time.monotonic()
            measured = SUITES[name](settings)
            tables += measured
            if options.format == "markdown":
                print(*(table.markdown() for table in measured), sep="\n", flush=True)
            if sys.stderr.isatty():
                print(f"{name} took {time.monotonic() - start:.0f} s\n", file=sys.stderr)

    summary = pipeline.summary(tables)
    if options.format == "json":
        by_name = {table.name: table.json() for table in [summary, *tables]}
        print(json.dumps({"version": 1, "tables": by_name}, indent=2))
    elif summary.rows:
        print(summary.markdown())
    if options.write:
        # A summary of some measures must not replace one of all.
        write_page([summary, *tables] if len(summary.rows) == len(pipeline.HEADLINES) else tables)
    return 0


if __name__ == "__main__":
    exit_with(main)
