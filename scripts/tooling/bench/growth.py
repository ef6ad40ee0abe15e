"""How time and memory grow when the input is ten times as large."""

from pathlib import Path

from ..cache import digest, entry, run
from ..programs import link, llc_command, require_output
from .measure import Settings, fastest
from .shapes import SHAPES
from .table import Table


def growth(settings: Settings) -> list[Table]:
    """time and memory on huge generated inputs, at two sizes"""
    compiler = settings.compiler
    columns = {"shape": "", "larger input": "", "smaller, s": ".3f", "larger, s": ".3f"}
    columns |= {"time ratio": ".1f", "smaller, MB": ".0f", "larger, MB": ".0f"}
    columns |= {"memory ratio": ".1f"}
    table = Table("growth", "CPU time and peak memory at two sizes, ten times apart:", columns)
    worst_time = worst_memory = 0.0
    for name in settings.shapes:
        shape = SHAPES[name]
        sources = [shape.file(shape.size), shape.file(10 * shape.size)]
        objects = [compiler.object_path(source) for source in sources]
        commands = [
            compiler.command(*each, settings.allocator)
            for each in zip(sources, objects, strict=True)
        ]
        small, large = fastest(commands, min(settings.repeat, 2))
        # Only the smaller is run: llc needs minutes for some of the larger ones.
        require_output(link(objects[0], objects[0].with_suffix("")), _expected(sources[0]))
        time = large.cpu_seconds / small.cpu_seconds
        memory = large.peak_megabytes / small.peak_megabytes
        times = small.cpu_seconds, large.cpu_seconds, time
        memories = small.peak_megabytes, large.peak_megabytes, memory
        table.add(name, f"{10 * shape.size:,} {shape.unit}", *times, *memories)
        worst_time, worst_memory = max(worst_time, time), max(worst_memory, memory)
    table.add("worst", None, None, None, worst_time, None, None, worst_memory)
    return [table]


def _expected(source: Path) -> str:
    def build(output: Path) -> None:
        objects = output.with_suffix(".o")
        run(llc_command(source, "O0", objects))
        output.write_text(run([link(objects, output.with_suffix(""))]))

    return entry(f"shapes/{source.stem}.expected", digest(source), build).read_text()
