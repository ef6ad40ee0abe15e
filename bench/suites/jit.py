"""The latency of a JIT that compiles one small function at a time."""

from tooling.cache import ROOT, run

from .cargo import cargo
from .measure import Settings
from .table import Table

SIZES = ["10", "100", "1000"]
FUNCTIONS = 501


def jit(_: Settings) -> list[Table]:
    """from a builder to callable code, beside Cranelift's JIT"""
    columns = {"instructions": "", "regcert, µs": ",.0f", "Cranelift, µs": ",.0f", "ratio": ".2f"}
    table = Table("jit", "From a builder to callable code:", columns)
    program = cargo(ROOT / "bench/jit", "jit") / "jit"
    for line in run([program, str(FUNCTIONS), *SIZES]).splitlines():
        size, ours, theirs = line.split()
        table.add(size, float(ours), float(theirs), float(ours) / float(theirs))
    return [table]
