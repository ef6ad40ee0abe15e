"""Prints a toy compiler's allocation as JSON, for `regcert check -`."""

import json
from dataclasses import dataclass, field


@dataclass
class Inst:
    op: str
    defs: list[str] = field(default_factory=list)
    uses: list[str] = field(default_factory=list)


def line(inst: Inst, home: dict[str, str]) -> dict[str, object]:
    roles = [("def", value) for value in inst.defs] + [("use", value) for value in inst.uses]
    operands = [{"role": role, "value": value, "location": home[value]} for role, value in roles]
    return {"op": inst.op, "operands": operands, "clobbers": ["caller-saved"] if inst.op == "call" else []}


def function(name: str, code: list[Inst], home: dict[str, str], saves: list[str]) -> dict[str, object]:
    return {"name": name, "saves": saves, "blocks": [{"name": "entry", "code": [line(inst, home) for inst in code]}]}


CODE = [Inst("args", ["x", "y"]), Inst("copy", ["kept"], ["y"]), Inst("call", ["t"], ["x"]),
        Inst("add", ["r"], ["t", "kept"]), Inst("ret", [], ["r"])]
HOME = {"x": "rdi", "y": "rsi", "kept": "rbx", "t": "rax", "r": "rax"}

if __name__ == "__main__":
    functions = [function("add_after_call", CODE, HOME, saves=["rbx"])]
    print(json.dumps({"version": 1, "machine": {"name": "x86_64-sysv"}, "functions": functions}, indent=2))
