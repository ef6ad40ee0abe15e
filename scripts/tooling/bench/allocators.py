"""All allocators on the same programs, and two comparisons that others have published."""

from dataclasses import dataclass
from statistics import geometric_mean

from ..compiler import ALLOCATORS, Statistics
from ..programs import SMALL, Build
from .measure import Settings, counts, in_parallel, take_turns
from .table import Table

# Changes that the authors of `pack` (the rat compiler) and of `promote` (a teaching compiler for
# RV64) report for their own implementations.
PUBLISHED = {
    ("pack", "linear"): {"allocation time": -0.77, "static instructions": -0.036, "stores": -0.22},
    ("promote", "stack"): {"static instructions": -0.204, "executed instructions": -0.143},
}
# Each costs seven runs under cachegrind, so not all real programs are in the table.
TABULATED = ("sqlite", "lua", "zlib")
MEASURES = ["allocation time", "static instructions", "executed instructions", "stores"]


@dataclass(frozen=True)
class Outcome:
    """One allocator on one program, in the order of `MEASURES`."""

    build: Build
    allocator: str
    figures: tuple[float, float, float, float]


def allocators(settings: Settings) -> list[Table]:
    """every allocator on SQLite, Lua, zlib and the small programs"""
    real = [Build(program) for program in settings.programs if program.name in TABULATED]
    # Unoptimized, so that variables start in memory, as they do in a teaching compiler.
    small = [Build(program, "O0") for program in SMALL.values()]
    outcomes = _measure(settings, real + small)

    columns = {"program": "", "allocator": "", "allocation, ms": ".2f"}
    columns |= {"static instructions": ",.0f", "executed, M": ".2f", "stores, M": ".3f"}
    table = Table("allocators", "Every allocator, with the same instruction selection:", columns)
    for outcome in outcomes:
        seconds, static, executed, stores = outcome.figures
        name = outcome.build.program.name
        table.add(name, outcome.allocator, seconds * 1e3, static, executed / 1e6, stores / 1e6)

    columns = {"change": "", "over": ""} | dict.fromkeys(MEASURES, "+.1%")
    changes = Table("published", "Geometric means, beside the published figures:", columns)
    for (new, old), published in PUBLISHED.items():
        for label, builds in (("real programs", real), ("small programs", small)):
            if builds:
                changes.add(f"`{new}` against `{old}`", label, *_change(outcomes, builds, new, old))
        changes.add(f"`{new}` against `{old}`", "published", *map(published.get, MEASURES))
    return [table, changes]


def _measure(settings: Settings, builds: list[Build]) -> list[Outcome]:
    compiler = settings.compiler
    pairs = [(build, allocator) for build in builds for allocator in ALLOCATORS]
    seconds = []
    for build, allocator in pairs:
        source = build.ir()
        command = compiler.command(source, compiler.object_path(source, allocator), allocator)
        [runs] = take_turns([command], 1 if build.program.library else settings.repeat)
        seconds.append(min(Statistics.parse(one.output).phases["allocate"] for one in runs))
    counted = in_parallel(lambda pair: counts(*settings.executable(*pair)), pairs)
    return [
        Outcome(*pair, (time, count.static_instructions, count.instructions, count.stores))
        for pair, time, count in zip(pairs, seconds, counted, strict=True)
    ]


def _change(outcomes: list[Outcome], builds: list[Build], new: str, old: str) -> list[float]:
    figures = {(each.build.name, each.allocator): each.figures for each in outcomes}
    pairs = [(figures[build.name, new], figures[build.name, old]) for build in builds]
    return [
        geometric_mean(after[index] / before[index] for after, before in pairs) - 1
        for index in range(len(MEASURES))
    ]
