"""Compares our builds of random C programs with clang's."""

import argparse
import itertools
import shutil
import subprocess
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from .cache import ScriptError, run
from .compiler import Compiler

# Nearly all programs that end at all do so within milliseconds.
REFERENCE_SECONDS = 1
OUR_SECONDS = 30


@dataclass(frozen=True)
class Generator:
    """A source of programs that print a checksum."""

    description: str
    # Writes the program of a seed to a file.
    write: Callable[[int, Path], object]
    # Each program is built once with each of these lists of clang's flags.
    builds: list[list[str]]


def parse_arguments(description: str) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--first", type=int, default=1, help="the first seed")
    parser.add_argument("--count", type=int, default=100, help="how many programs to compare")
    parser.add_argument("--out", type=Path, metavar="DIR", help="keep the IR of failures here")
    Compiler.add_options(parser)
    return parser.parse_args()


def checksum(executable: Path, seconds: int) -> str | None:
    """What a program prints and how it ends, or nothing if it does not end in time."""
    try:
        done = subprocess.run([executable], capture_output=True, timeout=seconds, check=False)
    except subprocess.TimeoutExpired:
        return None
    return f"{done.stdout.decode(errors='replace').strip()} (status {done.returncode})"


def fault(compiler: Compiler, ir: Path, expected: str) -> str | None:
    """What is wrong with our build of `ir`, if anything."""
    objects, executable = ir.with_suffix(".o"), ir.with_suffix(".ours")
    try:
        run(compiler.command(ir, objects))
        run(["cc", objects, "-lm", "-o", executable])
    except ScriptError as error:
        return str(error)
    actual = checksum(executable, OUR_SECONDS)
    return None if actual == expected else f"{actual or 'no end'}, not {expected}"


def compare(generator: Generator, compiler: Compiler, seed: int, out: Path | None) -> bool | None:
    """Whether we agree with clang on one program; nothing if it is passed over."""
    source, reference = compiler.scratch / "program.c", compiler.scratch / "reference"
    generator.write(seed, source)
    agrees = True
    for build, flags in enumerate(generator.builds):
        ir = source.with_suffix(".ll")
        run(["clang-19", "-w", *flags, "-S", "-emit-llvm", source, "-o", ir])
        # The IR is optimized already: this finishes clang's build without starting it again.
        run(
            [
                "clang-19",
                "-w",
                *flags,
                "-Xclang",
                "-disable-llvm-passes",
                ir,
                "-lm",
                "-o",
                reference,
            ]
        )
        expected = checksum(reference, REFERENCE_SECONDS)
        if expected is None:
            return None if agrees else False
        if problem := fault(compiler, ir, expected):
            agrees = False
            print(f"FAILED  seed {seed} {' '.join(flags)}: {problem}", flush=True)
            if out:
                out.mkdir(parents=True, exist_ok=True)
                shutil.copy(ir, out / f"{seed}-{build}.ll")
    return agrees


def main(generator: Generator) -> int:
    options = parse_arguments(generator.description)
    verdicts = {True: 0, False: 0, None: 0}
    with tempfile.TemporaryDirectory() as scratch:
        compiler = Compiler.from_options(options, Path(scratch))
        for seed in itertools.count(options.first):
            verdicts[compare(generator, compiler, seed, options.out)] += 1
            compared = verdicts[True] + verdicts[False]
            if seed % 25 == 0 or compared >= options.count:
                print(
                    f"to seed {seed}: {verdicts[True]} programs agree, {verdicts[False]} fail, "
                    f"{verdicts[None]} passed over",
                    flush=True,
                )
            if compared >= options.count:
                break
    return 1 if verdicts[False] else 0
