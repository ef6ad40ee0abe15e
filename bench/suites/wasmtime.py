"""Runs real programs under Wasmtime as it is, and patched to allocate with regcert."""

import json
import re
import statistics
import subprocess
from pathlib import Path

from tooling.cache import Command, ScriptError, digest, entry, run
from tooling.programs import REAL, Program

from .cargo import SOURCES, cargo
from .measure import in_parallel
from .table import Table

# Lua needs `setjmp`, which WASI lacks.
PROGRAMS = ["sqlite", "zlib", "bzip2", "lz4", "pcre2"]
MEASURES = ["compile_instructions", "run_instructions", "compile_seconds", "run_seconds"]


def for_wasi(program: Program) -> Path:
    assert program.library is not None
    library, folder = program.library, program.library.directory()
    flags = ["--target=wasm32-wasi", "-O1", "-w", *library.flags, *library.scalar_flags]

    def build(output: Path) -> None:
        sources = sorted(c for pattern in library.sources for c in folder.glob(pattern))
        stack = "-Wl,-z,stack-size=1048576"
        run(["clang-19", *flags, stack, f"-I{folder}", *sources, program.driver, "-o", output])

    return entry(f"wasm/{program.name}-wasi.wasm", (flags, library, digest(program.driver)), build)


def outputs(command: Command) -> tuple[str, str]:
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        raise ScriptError(f"{command} failed:\n{done.stderr[-3000:]}")
    return done.stdout, done.stderr


def instructions(host: Path, module: Path) -> dict[str, float]:
    def count(*arguments: str | Path) -> int:
        tool = ["--tool=cachegrind", "--cache-sim=no", "--cachegrind-out-file=/dev/null"]
        _, report = outputs(["valgrind", *tool, "--smc-check=all-non-file", host, *arguments])
        return int(re.findall(r"I +refs: +([\d,]+)", report)[0].replace(",", ""))

    compiling = count("--compile-only", module)
    return {"compile_instructions": compiling, "run_instructions": count(module) - compiling}


def ratios(hosts: list[Path], program: Program, rounds: int) -> dict[str, float]:
    """Patched over unpatched. Each time is the median of the ratios of alternating pairs."""
    module = for_wasi(program)
    patched, unpatched = in_parallel(lambda host: instructions(host, module), hosts)
    found = {name: patched[name] / unpatched[name] for name in patched}
    pairs = [
        [outputs([host, module, str(program.run_scale)]) for host in hosts] for _ in range(rounds)
    ]
    printed = {stdout for pair in pairs for stdout, _ in pair}
    if len(printed) != 1 or "" in printed:
        raise ScriptError(f"{program.name} printed {printed}")
    times = [[json.loads(stderr) for _, stderr in pair] for pair in pairs]
    for name in MEASURES[2:]:
        found[name] = statistics.median(ours[name] / theirs[name] for ours, theirs in times)
    return found


def wasmtime(rounds: int, as_json: bool) -> None:
    # Cargo only warns of a patch that it does not use.
    if "0.15.99" not in run(["cargo", "tree", "-i", "regalloc2"], cwd=SOURCES / "patched"):
        raise ScriptError("the patch is unused, so Wasmtime would allocate with regalloc2")
    hosts = [
        cargo(SOURCES / "patched", "patched") / "wasi-patched",
        cargo(SOURCES, "build", "-p", "host") / "wasi",
    ]
    modules = {name: ratios(hosts, REAL[name], rounds) for name in PROGRAMS}
    columns = {measure: [each[measure] for each in modules.values()] for measure in MEASURES}
    means = {measure: statistics.geometric_mean(column) for measure, column in columns.items()}
    worst = {measure: max(column) for measure, column in columns.items()}
    if as_json:
        print(json.dumps({"version": 1, **means, "worst": worst, "modules": modules}, indent=2))
        return
    headings = {"program": ""} | {measure.replace("_", " "): ".3f" for measure in MEASURES}
    table = Table("wasmtime", "Patched over unpatched:", headings)
    for name, row in (modules | {"geometric mean": means, "worst": worst}).items():
        table.add(name, *(row[measure] for measure in MEASURES))
    print(table.markdown())
