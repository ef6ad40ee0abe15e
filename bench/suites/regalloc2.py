"""Sets regcert's allocators and checker beside regalloc2's, on Cranelift's functions.

The first run builds Wasmtime, which takes some minutes. docs/regalloc2.md explains the figures.
"""

import argparse
import json
import statistics
import tarfile
from pathlib import Path
from typing import Any

from tooling.cache import ScriptError, digest, entry, run

from .cargo import SOURCES, cargo
from .wasmtime import wasmtime

# The npm package of each module, and the module's place in it.
MODULES = {
    "lua": ("wasmoon@1.16.0", "dist/glue.wasm"),
    "sqlite": ("sql.js@1.17.0", "dist/sql-wasm.wasm"),
    "resvg": ("@resvg/resvg-wasm@2.6.2", "index_bg.wasm"),
}
TRIPLES = {
    "x86_64": "x86_64-unknown-linux-gnu",
    "aarch64": "aarch64-unknown-linux-gnu",
    "riscv64": "riscv64gc-unknown-linux-gnu",
}
ALLOCATORS = ("ion", "fastalloc", "greedy", "pack")

Json = dict[str, Any]


def module(name: str) -> Path:
    package, member = MODULES[name]

    def fetch(output: Path) -> None:
        archive = run(["npm", "pack", "--silent", package], cwd=output.parent).strip()
        with tarfile.open(output.parent / archive) as tar:
            if (file := tar.extractfile(f"package/{member}")) is None:
                raise ScriptError(f"{package} has no file {member}")
            output.write_bytes(file.read())

    return entry(f"wasm/{name}.wasm", MODULES[name], fetch)


def functions(name: str, machine: str) -> Path:
    """The functions that Cranelift makes of a module. Once kept, they need no Wasmtime."""

    def capture(output: Path) -> None:
        programs = cargo(SOURCES, "build", "-p", "host")
        run([programs / "capture", TRIPLES[machine], module(name), output])

    layout = digest(SOURCES / "captured/src/lib.rs"), digest(SOURCES / "host/Cargo.toml")
    return entry(f"wasm/{name}.{machine}", (MODULES[name], layout), capture)


def ratios(modules: dict[str, Json]) -> dict[str, float]:
    def mean(values: list[float]) -> float:
        return statistics.geometric_mean(values)

    def cost(ours: str, theirs: str) -> float:
        tables = [each["allocators"] for each in modules.values()]
        return mean([table[ours]["cost"] / table[theirs]["cost"] for table in tables])

    def time(ours: str, theirs: str) -> float:
        return mean([each["seconds"][ours] / each["seconds"][theirs] for each in modules.values()])

    by_function = [each["allocators"]["greedy"]["mean_cost_ratio"] for each in modules.values()]
    return {
        "greedy_cost": cost("greedy", "ion"),
        "greedy_cost_by_function": mean(by_function),
        "greedy_time": time("greedy", "ion"),
        "pack_cost_against_fastalloc": cost("pack", "fastalloc"),
        "pack_time": time("pack", "ion"),
        "check_time": time("check", "regalloc2_check"),
        "check_time_against_ion": time("check", "ion"),
    }


def compare(machine: str, rounds: int, as_json: bool) -> None:
    measure = (
        cargo(SOURCES, "build", "-p", "measure", "--bin", "measure", profile="measure") / "measure"
    )
    modules = {
        name: json.loads(run([measure, functions(name, machine), str(rounds)])) for name in MODULES
    }
    if as_json:
        report = {"version": 1, "machine": machine, **ratios(modules), "modules": modules}
        print(json.dumps(report, indent=2))
        return
    for name, each in modules.items():
        count, table = each["instructions"], each["allocators"]
        nanoseconds = {timed: 1e9 * seconds / count for timed, seconds in each["seconds"].items()}
        print(f"{name} on {machine}: {count} instructions, all four allocations certified")
        print("             ns/inst    cost  by function   moves  spills reloads (per 100)")
        for allocator in ALLOCATORS:
            row = table[allocator]
            edits = (f"{100 * row[kind] / count:8.1f}" for kind in ("moves", "spills", "reloads"))
            print(
                f"  {allocator:10}{nanoseconds[allocator]:8.0f}"
                f"{row['cost'] / table['ion']['cost']:8.2f}{row['mean_cost_ratio']:13.2f}"
                + "".join(edits)
            )
        ours, theirs = nanoseconds["check"], nanoseconds["regalloc2_check"]
        print(f"  checking Ion's output: {ours:.0f} ns/inst; regalloc2's checker: {theirs:.0f}\n")
    for name, ratio in ratios(modules).items():
        print(f"{name:28}{ratio:.3f}")


def main(arguments: list[str]) -> int:
    parser = argparse.ArgumentParser(prog="scripts/bench regalloc2", description=__doc__)
    parser.add_argument("--machine", choices=TRIPLES, default="x86_64")
    parser.add_argument("--rounds", type=int, default=15, help="timed rounds; the median counts")
    parser.add_argument("--format", choices=("text", "json"), default="text")
    parser.add_argument(
        "--wasmtime", action="store_true", help="run programs under a patched Wasmtime instead"
    )
    options = parser.parse_args(arguments)
    if options.rounds < 1:
        parser.error("--rounds must be at least 1")
    if options.wasmtime:
        wasmtime(options.rounds, options.format == "json")
    else:
        compare(options.machine, options.rounds, options.format == "json")
    return 0
