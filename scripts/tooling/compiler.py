"""The regcert binary under test."""

import argparse
import json
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from .cache import ROOT, TARGET, ScriptError, run
from .programs import Build, link, require_output

ALLOCATORS = ["greedy", "pack", "linear", "color", "ssa", "promote", "stack"]


@dataclass(frozen=True)
class Statistics:
    """What `compile --stats` reports."""

    phases: dict[str, float]

    @classmethod
    def parse(cls, text: str) -> Self:
        return cls({phase["name"]: phase["seconds"] for phase in json.loads(text)["phases"]})

    def checking_share(self) -> float:
        checking = sum(time for name, time in self.phases.items() if name.startswith("check"))
        return checking / sum(self.phases.values())


@dataclass(frozen=True)
class Compiler:
    """A private copy of the binary, which a build that runs meanwhile cannot change."""

    binary: Path
    scratch: Path

    @staticmethod
    def add_options(parser: argparse.ArgumentParser) -> None:
        parser.add_argument(
            "--regcert", type=Path, metavar="PATH", help="use this binary, and build none"
        )

    @classmethod
    def from_options(cls, options: argparse.Namespace, scratch: Path) -> Self:
        binary = options.regcert
        if binary is None:
            run(["cargo", "build", "--release"], cwd=ROOT)
            binary = TARGET / "release/regcert"
        if not binary.is_file():
            raise ScriptError(f"{binary} is not a file")
        return cls(Path(shutil.copy(binary, scratch / "regcert")), scratch)

    def command(
        self, source: Path, output: Path, allocator: str | None = None, jobs: int = 1
    ) -> list[str | Path]:
        """A certified compilation that prints its statistics.

        `allocator` is a name, or one with a feature turned off, as in `greedy-without-hints`.
        """
        name, _, feature = (allocator or "").partition("-without-")
        choice = ["--allocator", name] if name else []
        if feature:
            choice += ["--no-peepholes"] if feature == "peepholes" else ["--without", feature]
        options = [*choice, "--jobs", str(jobs), "--stats", "--format", "json"]
        return [self.binary, "compile", source, "-o", output, *options]

    def object_path(self, source: Path, allocator: str | None = None) -> Path:
        return self.scratch / f"{source.stem}.{allocator or 'default'}.o"

    def executable(self, build: Build, allocator: str | None = None) -> tuple[Path, Path]:
        """Our object and executable for `build`, which is seen to print the right thing."""
        source = build.ir()
        objects = self.object_path(source, allocator)
        if not objects.exists():
            run(self.command(source, objects, allocator))
        executable = link(objects, objects.with_suffix(""))
        require_output(executable, build.expected().read_text())
        return objects, executable


def rust_builds(compiler: Compiler, flag: str) -> tuple[Path, Path]:
    """Our executable of the Rust program, which is seen to print the same as rustc's; and that."""
    ours, theirs = compiler.scratch / "ours", compiler.scratch / "theirs"
    flags = [flag, "-g", "--edition=2021", str(ROOT / "corpus/programs/drivers/words.rs"), "-o"]
    run(["rustc", *flags, theirs])
    run(["env", f"REGCERT={compiler.binary}", ROOT / "scripts/rustc", *flags, ours])
    require_output(ours, run([theirs]))
    return ours, theirs
