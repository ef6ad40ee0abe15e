"""The whole compiler beside llc-19: the time to compile, and the quality of the code."""

from tooling.compiler import Statistics, rust_builds
from tooling.programs import PROGRAMS, Build, llc_command

from .measure import Counts, Settings, counts, fastest, in_parallel, take_turns, usage
from .table import MEAN, Table

# The constants of the allocator and the selector were fitted to these.
TUNED_ON = ["lua", "zlib", "bzip2", "lz4"]


def compile_time(settings: Settings) -> list[Table]:
    """CPU time, peak memory and time per phase, beside llc -O0"""
    compiler = settings.compiler
    columns = {"program": "", "CPU s": ".3f", "llc -O0 CPU s": ".3f", "time ratio": ".2f"}
    columns |= {"MB": ".0f", "llc -O0 MB": ".0f", "memory ratio": ".2f", "checking share": ".2f"}
    table = Table("compile", "From `.ll` to a certified object, on one thread:", columns)
    phases: dict[str, dict[str, float]] = {}
    for program in settings.programs:
        source = Build(program).ir()
        objects = compiler.object_path(source, settings.allocator)
        commands = [
            compiler.command(source, objects, settings.allocator),
            llc_command(source, "O0", compiler.scratch / "llc.o"),
        ]
        ours, peer = fastest(commands, settings.repeat)
        statistics = Statistics.parse(ours.output)
        phases[program.name] = statistics.phases
        times = _beside(ours.cpu_seconds, peer.cpu_seconds)
        memory = _beside(ours.peak_megabytes, peer.peak_megabytes)
        table.add(program.name, *times, *memory, statistics.checking_share())
    table.add_mean(["time ratio", "memory ratio", "checking share"])

    by_phase = Table("phases", "Milliseconds in each phase:", {"phase": ""})
    by_phase.columns |= dict.fromkeys(phases, ".1f")
    for phase in phases[settings.programs[0].name]:
        by_phase.add(phase, *(1000 * seconds[phase] for seconds in phases.values()))
    return [table, by_phase]


def optimizing_peer(settings: Settings) -> list[Table]:
    """CPU time and peak memory beside llc -O2"""
    compiler = settings.compiler
    columns = {"program": "", "CPU s": ".3f", "llc -O2 CPU s": ".2f", "time ratio": ".3f"}
    columns |= {"MB": ".0f", "llc -O2 MB": ".0f", "memory ratio": ".2f"}
    table = Table("llc-O2", "The same beside `llc-19 -O2`, in one run of each:", columns)
    for program in settings.programs:
        source, output = Build(program).ir(), compiler.scratch / "timed.o"
        ours = usage(compiler.command(source, output, settings.allocator))
        peer = usage(llc_command(source, "O2", output))
        memory = _beside(ours.peak_megabytes, peer.peak_megabytes)
        table.add(program.name, *_beside(ours.cpu_seconds, peer.cpu_seconds), *memory)
    table.add_mean(["time ratio", "memory ratio"])
    return [table]


def threads(settings: Settings) -> list[Table]:
    """wall time on two threads against one"""
    compiler = settings.compiler
    columns = {"program": "", "two threads, s": ".3f", "one thread, s": ".3f", "ratio": ".2f"}
    table = Table("threads", "Wall time to compile:", columns)
    for program in settings.programs:
        source, output = Build(program).ir(), compiler.scratch / "timed.o"
        commands = [compiler.command(source, output, settings.allocator, jobs) for jobs in (2, 1)]
        runs = take_turns(commands, settings.repeat)
        two, one = (min(single.wall_seconds for single in each) for each in runs)
        table.add(program.name, *_beside(two, one))
    return [table]


def plain(settings: Settings) -> list[Table]:
    """executed instructions, data accesses and code size, beside llc -O2"""
    builds = [Build(program, "O2") for program in settings.programs]
    ours = in_parallel(lambda build: counts(*settings.executable(build)), builds)
    table = _against_llc("plain", "Our code, and its ratio to that of `llc-19 -O2`:", builds, ours)
    packed = in_parallel(lambda build: counts(*settings.executable(build, "pack")), builds)
    table.columns["executed over `pack`"] = ".3f"
    for row, own, other in zip(table.rows, ours, packed, strict=True):
        row.append(own.instructions / other.instructions)
    names = [program.name for program in settings.programs]
    means = [column for column in table.columns if "ratio" in column or "over" in column]
    for title, is_tuned in (("mean of those tuned on", True), ("mean of those held out", False)):
        if some := [name for name in names if (name in TUNED_ON) == is_tuned]:
            table.add_mean(means, title, some)
    table.add_mean(means, rows=names)
    return [table]


def code(settings: Settings) -> list[Table]:
    """the same counts for the scalar builds, and llc -O0's"""
    builds = [Build(program) for program in settings.programs]
    ours = in_parallel(lambda build: counts(*settings.executable(build)), builds)
    unoptimized = in_parallel(lambda build: _llc_counts(build, "O0"), builds)
    tables = [
        _against_llc("code", "Our code for the scalar builds:", builds, ours),
        _against_llc("code-llc-O0", "For scale, the code of `llc-19 -O0`:", builds, unoptimized),
    ]
    for table in tables:
        table.add_mean(column for column in table.columns if "ratio" in column)
    return tables


def languages(settings: Settings) -> list[Table]:
    """executed instructions of a C++ program and a Rust program, beside LLVM's code"""
    columns = {"language": "", "executed, M": ".1f", "instruction ratio": ".3f"}
    table = Table(
        "languages", "A program that counts words and unwinds, over LLVM's code:", columns
    )
    build = Build(PROGRAMS["words"], "O2")
    rust = rust_builds(settings.compiler, "-O")
    pairs = {
        "C++": (counts(*settings.executable(build)), _llc_counts(build, "O2")),
        "Rust": (counts(rust[0], rust[0]), counts(rust[1], rust[1])),
    }
    for name, (ours, peer) in pairs.items():
        table.add(name, ours.instructions / 1e6, ours.instructions / peer.instructions)
    return [table]


def run_time(settings: Settings) -> list[Table]:
    """run time of the compiled programs, beside llc -O2 and -O0"""
    columns = {"program": "", "CPU s": ".3f", "llc -O2 CPU s": ".3f", "ratio": ".2f"}
    columns |= {"llc -O0 CPU s": ".3f", "llc -O0 ratio": ".2f"}
    table = Table("run", "Run time of the compiled programs, against `llc-19 -O2`:", columns)
    for program in settings.programs:
        build = Build(program, "O2")
        executables = [settings.executable(build)[1], *map(build.llc_executable, ("O2", "O0"))]
        runs = fastest([[each, str(program.run_scale)] for each in executables], settings.repeat)
        ours, optimized, unoptimized = (one.cpu_seconds for one in runs)
        table.add(program.name, *_beside(ours, optimized), unoptimized, unoptimized / optimized)
    table.add_mean(["ratio", "llc -O0 ratio"])
    return [table]


def _beside(ours: float, theirs: float) -> tuple[float, float, float]:
    return ours, theirs, ours / theirs


def _llc_counts(build: Build, level: str) -> Counts:
    return counts(build.llc_object(level), build.llc_executable(level))


def _against_llc(name: str, title: str, builds: list[Build], measured: list[Counts]) -> Table:
    columns = {"program": "", "executed, M": ".1f", "instruction ratio": ".3f"}
    columns |= {"accesses, M": ".1f", "access ratio": ".3f", "code, kB": ".1f", "size ratio": ".3f"}
    table = Table(name, title, columns)
    peers = in_parallel(lambda build: _llc_counts(build, "O2"), builds)
    for build, ours, peer in zip(builds, measured, peers, strict=True):
        executed = ours.instructions / 1e6, ours.instructions / peer.instructions
        accesses = ours.accesses / 1e6, ours.accesses / peer.accesses
        size = ours.code_bytes / 1e3, ours.code_bytes / peer.code_bytes
        table.add(build.program.name, *executed, *accesses, *size)

    return table


# Each measure: its name, what it is measured against, and its table and column.
HEADLINES = [
    ("CPU time to compile and certify", "`llc-19 -O0`", "compile", "time ratio"),
    ("peak memory", "`llc-19 -O0`", "compile", "memory ratio"),
    ("time in checking", "the whole compilation", "compile", "checking share"),
    ("executed instructions", "`llc-19 -O2`", "plain", "instruction ratio"),
    ("data accesses", "`llc-19 -O2`", "plain", "access ratio"),
    ("run time", "`llc-19 -O2`", "run", "ratio"),
    ("code size", "`llc-19 -O2`", "plain", "size ratio"),
]


def summary(tables: list[Table]) -> Table:
    """Those of the headline figures that `tables` measure."""
    columns = {"measure": "", "against": "", "ratio": ".2f"}
    result = Table("summary", "Geometric means over the programs:", columns)
    by_name = {table.name: table for table in tables}
    for measure, against, name, column in HEADLINES:
        if name in by_name:
            result.add(measure, against, by_name[name].cell(MEAN, column))
    return result
