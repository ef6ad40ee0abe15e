"""Small loops, each counted and timed apart, beside llc-19 -O2."""

import re
from pathlib import Path

from tooling.cache import run
from tooling.programs import KERNELS, Build

from .measure import Settings, fastest, in_parallel
from .table import MEAN, Table

# A timed run repeats its kernel until llc's code has executed about this many instructions.
TIMED_INSTRUCTIONS = 200e6


def kernels(settings: Settings) -> list[Table]:
    """executed instructions and run time of loop kernels, beside llc -O2"""
    columns = {"set": "", "kernels": "d", "instruction ratio": ".2f", "worst": ".2f"}
    columns |= {"above 1.5": "d", "run-time ratio": ".2f"}
    summary = Table("kernels", "Loop kernels from plain `-O2` input, over `llc-19 -O2`:", columns)
    tables = [_measure(settings, Build(program, "O2")) for program in KERNELS.values()]
    for name, table in zip(KERNELS, tables, strict=True):
        ratios = [table.cell(str(row[0]), "instruction ratio") or 0 for row in table.rows[:-1]]
        mean, time = (table.cell(MEAN, column) for column in list(table.columns)[2:])
        summary.add(f"`{name}`", len(ratios), mean, max(ratios), sum(r > 1.5 for r in ratios), time)
    return [*tables, summary]


def _measure(settings: Settings, build: Build) -> Table:
    name = build.program.name
    columns = {"kernel": "", "executed": ",d", "instruction ratio": ".2f", "run-time ratio": ".2f"}
    table = Table(f"kernels-{name}", f"The kernels of `{name}.c`:", columns)
    executables = [settings.executable(build)[1], build.llc_executable()]
    ours, theirs = in_parallel(lambda it: calls_of_main(it, settings.compiler.scratch), executables)
    for kernel in re.findall(r"^\w+", build.expected().read_text(), re.MULTILINE):
        rounds = str(round(TIMED_INSTRUCTIONS / theirs[kernel]))
        own, peer = fastest([[each, kernel, rounds] for each in executables], settings.repeat)
        ratios = ours[kernel] / theirs[kernel], own.cpu_seconds / peer.cpu_seconds
        table.add(kernel, ours[kernel], *ratios)
    table.add_mean(list(columns)[2:])
    return table


def calls_of_main(executable: Path, folder: Path) -> dict[str, int]:
    """The instructions that each function executes when `main` calls it, with its own callees'."""
    events = folder / f"{executable.name}.calls"
    options = ["--compress-strings=no", f"--callgrind-out-file={events}"]
    run(["env", "LD_BIND_NOW=1", "valgrind", "--tool=callgrind", *options, executable])
    parts = re.findall(r"^fn=main\n(.*?)\n\n", events.read_text(), re.MULTILINE | re.DOTALL)
    calls = re.findall(r"^cfn=(\w+)\ncalls=.*\n\S+ (\d+)", "\n".join(parts), re.MULTILINE)
    return {name: int(count) for name, count in calls}
