"""Read sizes out of a Yosys JSON netlist."""

import re
from bisect import bisect
from collections import Counter
from typing import Any

from svmgate.synth.families import Family

STAGES = {"input": "encode", "encode": "encode", "fetch": "kernel", "kernel": "kernel"}
STAGES |= {"weights": "accumulate", "accumulate": "accumulate", "decide": "decide", "front": "front end"}


def _kind(primitive: str, family: Family) -> tuple[str, int]:
    kinds = (kind for kind, pattern in family.primitives.items() if re.fullmatch(pattern, primitive))
    return family.multiples.get(primitive) or (next(kinds, ""), 1)


def count_cells(module: dict[str, Any], family: Family) -> dict[str, Any]:
    """Primitives by kind. `cells` is the larger of LUTs and flip-flops, the least that packing can give."""
    counts = dict.fromkeys(family.primitives, 0)
    for primitive, number in Counter(cell["type"] for cell in module["cells"].values()).items():
        kind, weight = _kind(primitive, family)
        if kind:
            counts[kind] += weight * number
    return {"cells": max(counts["luts"], counts["ffs"]), **counts}


def cells_by_stage(module: dict[str, Any], family: Family, verilog: str) -> dict[str, int]:
    """Each stage's LUTs, and its flip-flops that have no LUT in front.

    Synthesis flattens the stages, but a flip-flop remembers its source line. A LUT goes to the stage of
    a flip-flop that it feeds.
    """
    starts, stages = [], []
    for number, line in enumerate(verilog.splitlines(), 1):
        if line.startswith("module "):
            path = re.findall(r"[a-z]+", line.partition("(")[0])
            starts.append(number)
            stages.append(next((STAGES[part] for part in reversed(path) if part in STAGES), "control"))
    cells = list(module["cells"].values())
    kinds = {primitive: _kind(primitive, family) for primitive in {cell["type"] for cell in cells}}

    def nets(cell: dict[str, Any], direction: str) -> list[Any]:
        ports = [port for port, way in cell["port_directions"].items() if way == direction]
        return [net for port in ports for net in cell["connections"][port]]

    logic = [cell for cell in cells if kinds[cell["type"]][0] in ("luts", "")]
    drivers = {net: cell for cell in logic for net in nets(cell, "output")}
    counts, counted = Counter[str](), set[int]()
    for flop in (cell for cell in cells if kinds[cell["type"]][0] == "ffs"):
        lines = re.findall(r"core\.v:(\d+)", flop["attributes"].get("src", ""))
        # One from a module that was kept apart also has the line of that module's instance.
        homes = [stages[bisect(starts, int(line)) - 1] for line in lines]
        stage = next((home for home in homes if home != "control"), "control")
        data = next(flop["connections"][port][0] for port in ("D", "DI") if port in flop["connections"])
        counts[stage] += data not in drivers
        pending = nets(flop, "input")
        while pending:
            cell = drivers.get(pending.pop())
            if cell is not None and id(cell) not in counted:
                counted.add(id(cell))
                kind, weight = kinds[cell["type"]]
                counts[stage] += weight * (kind == "luts")
                pending += nets(cell, "input")
    counts["control"] += sum(
        kinds[c["type"]][1] for c in logic if id(c) not in counted and kinds[c["type"]][0]
    )
    return dict(+counts)
