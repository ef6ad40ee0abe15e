"""C programs as one LLVM IR file each, and what LLVM's own back end makes of them."""

import os
import tomllib
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

from .cache import ROOT, ScriptError, crate, digest, entry, run

SCALAR = ["-O2", "-fno-vectorize", "-fno-slp-vectorize"]
FLAVOURS = {
    "scalar": SCALAR,
    "O0": ["-O0"],
    "O1": ["-O1"],
    "O2": ["-O2"],
    "O3g": ["-O3", "-g"],
    "Os-hardened": ["-Os", "-fPIC", "-fstack-protector-strong"],
}
CLANG_VERSIONS = (19, 14)
JOBS = int(os.environ.get("REGCERT_BUILD_JOBS") or os.cpu_count() or 1)


@dataclass(frozen=True)
class Library:
    """A recipe; corpus/programs/recipes.toml explains the fields."""

    crate: str
    version: str
    folder: str
    sources: list[str]
    flags: list[str] = field(default_factory=list)
    scalar_flags: list[str] = field(default_factory=list)

    def directory(self) -> Path:
        return crate(self.crate, self.version) / self.folder


@dataclass(frozen=True)
class Program:
    """A C or C++ file with a `main`, and the library that it drives, if any."""

    name: str
    driver: Path
    library: Library | None = None
    run_scale: int = 1

    def lint(self) -> None:
        """Fails on any warning in the driver. The library's headers are not ours to judge."""
        library = self.library
        flags = [*library.flags, f"-isystem{library.directory()}"] if library else []
        standard = "-std=c11" if self.driver.suffix == ".c" else "-std=c++17"
        warnings = [standard, "-Wall", "-Wextra", "-Wpedantic", "-Wshadow", "-Werror"]
        for compiler in ("gcc", "clang-19"):
            run([compiler, *warnings, *flags, "-fsyntax-only", self.driver])


def _real_programs() -> dict[str, Program]:
    recipes = tomllib.loads((ROOT / "corpus/programs/recipes.toml").read_text())
    programs = {}
    for name, recipe in recipes.items():
        scale = recipe.pop("run_scale")
        driver = ROOT / f"corpus/programs/drivers/{name}.c"
        programs[name] = Program(name, driver, Library(**recipe), scale)
    programs["words"] = Program("words", ROOT / "corpus/programs/drivers/words.cpp", None, 4)
    return programs


LARGE = _real_programs()
REAL = {name: program for name, program in LARGE.items() if program.library}
SMALL = {c.stem: Program(c.stem, c) for c in sorted(ROOT.glob("corpus/programs/small/*.c"))}
KERNELS = {c.stem: Program(c.stem, c) for c in sorted(ROOT.glob("corpus/programs/kernels/*.c"))}
PROGRAMS = LARGE | SMALL | KERNELS


def link(objects: Path, executable: Path) -> Path:
    """Links an object file into a position-independent executable."""
    run(["cc", "-pie", objects, "-o", executable, "-lm", "-Wl,--as-needed", "-lstdc++"])
    return executable


def require_output(executable: Path, expected: str) -> None:
    # Wrong code may loop for ever.
    if (printed := run(["timeout", "120", executable])) != expected:
        raise ScriptError(f"{executable.name} printed {printed!r}, not {expected!r}")


def llc_command(source: Path, level: str, output: Path) -> list[str | Path]:
    """The peer's command line; `level` is `O0` or `O2`."""
    return ["llc-19", f"-{level}", "-relocation-model=pic", "-filetype=obj", source, "-o", output]


@dataclass(frozen=True)
class Build:
    """A program at one flavour, from one clang. Each method builds only what is not cached."""

    program: Program
    flavour: str = "scalar"
    clang: int = 19

    @property
    def name(self) -> str:
        if (self.flavour, self.clang) == ("scalar", 19):
            return self.program.name
        return f"{self.program.name}-{self.flavour}-clang{self.clang}"

    def flags(self) -> list[str]:
        flags = FLAVOURS[self.flavour]
        if library := self.program.library:
            flags = flags + library.flags
            if self.flavour == "scalar":
                flags += library.scalar_flags
        return flags

    def ir(self) -> Path:
        """The library and its driver as one textual module."""
        driver, library = self.program.driver, self.program.library

        def build(output: Path) -> None:
            parts = [self._library_bitcode(library)] if library else []
            parts.append(self._compile(driver, output.parent))
            run([f"llvm-link-{self.clang}", "-S", *parts, "-o", output])

        texts = [digest(file) for file in (driver, *sorted(driver.parent.glob("*.h")))]
        return entry(f"programs/{self.name}.ll", (self.flags(), library, texts), build)

    def llc_object(self, level: str = "O2") -> Path:
        source = self.ir()
        return entry(
            f"programs/{self.name}.llc-{level}.o",
            digest(source),
            lambda output: run(llc_command(source, level, output)),
        )

    def llc_executable(self, level: str = "O2") -> Path:
        objects = self.llc_object(level)
        return entry(
            f"programs/{self.name}.llc-{level}",
            digest(objects),
            lambda output: link(objects, output),
        )

    def expected(self) -> Path:
        """What the program prints. No flavour changes that, so the scalar build speaks for all."""
        reference = Build(self.program).llc_executable()
        return entry(
            f"programs/{self.program.name}.expected",
            digest(reference),
            lambda output: output.write_text(run([reference])),
        )

    def _compile(self, source: Path, folder: Path) -> Path:
        output = folder / f"{source.stem}.bc"
        includes = [f"-I{library.directory()}"] if (library := self.program.library) else []
        command = [f"clang-{self.clang}", *self.flags(), *includes, "-w", "-c", "-emit-llvm"]
        run([*command, source.name, "-o", output], cwd=source.parent)
        return output

    def _library_bitcode(self, library: Library) -> Path:
        def build(output: Path) -> None:
            directory = library.directory()
            sources = sorted(c for pattern in library.sources for c in directory.glob(pattern))
            with ThreadPoolExecutor(JOBS) as pool:
                parts = list(pool.map(lambda c: self._compile(c, output.parent), sources))
            run([f"llvm-link-{self.clang}", *parts, "-o", output])

        return entry(f"libraries/{self.name}.linked.bc", (self.flags(), library), build)
