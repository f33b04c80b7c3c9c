"""The peers' figures, flow and scripts, read from the `peers` folder beside the public data."""

import json
import os
import re
import runpy
from pathlib import Path
from typing import Any

from amaranth.back import rtlil
from amaranth.hdl import Cat, ClockDomain, ClockSignal, Instance, Module, Signal

from benchmarks.common import data_file
from benchmarks.processes import Cost, measure
from svmgate import DoesNotFit
from svmgate.synth import flow
from svmgate.synth.carries import separate_carry_inputs
from svmgate.synth.devices import DEVICES

SCRIPTS = {"conifer": "conifer_bdt.py", "HGQ2": "hgq_alkaid.py"}
# A peer's name, its accuracy in percent and its cells.
Point = tuple[str, float, int]


def recorded() -> dict[str, list[Point]]:
    """The points of the peers' own table, by data set."""
    lines = data_file("../peers/README.md").read_text().splitlines()
    header, _, *rows = ([cell.strip() for cell in line.split("|")[1:-1]] for line in lines if line[:1] == "|")
    return {
        name: [
            (peer.split()[0], float(accuracy), int(cells))
            for peer, points in zip(header[1:], columns, strict=True)
            for accuracy, cells in re.findall(r"([\d.]+) @ (\d+)", points)
        ]
        for name, *columns in rows
    }


def area(folder: Path, manifest: dict[str, Any]) -> int:
    """The cells of generated Verilog, by the very function that measured the peers."""
    count = runpy.run_path(str(data_file("../peers/flow.py")))["area"]
    return count(folder, manifest["sources"], manifest["top"])["cells"]


def run(environment: Path, peer: str, data: str, folder: Path) -> tuple[list[Point], Cost]:
    """Run a peer's script in its own virtual environment, building under `folder`."""
    variables = {
        "PATH": f"{environment / 'bin'}{os.pathsep}{os.environ['PATH']}",
        "XILINX_AP_INCLUDE": str(next(environment.rglob("ap_types/include"))),
    }
    script = data_file(f"../peers/{SCRIPTS[peer]}").resolve()
    cost = measure(
        [environment / "bin" / "python", "-B", script, data], cwd=folder, env=os.environ | variables
    )
    if cost.status:
        raise SystemExit(f"{peer} failed: {cost.errors[-2000:]}")
    rows = [json.loads(line[4:]) for line in cost.output.splitlines() if line.startswith("ROW ")]
    return [(peer, row["accuracy"], row["cells"]) for row in rows if "cells" in row], cost


def clocks(folder: Path) -> list[float | None]:
    """The clock on the HX8K of each design that `run` left in `folder`, or None where it does not fit."""
    return [_clock(path.parent) for path in sorted(folder.rglob("net.json"), key=os.path.getmtime)]


def _clock(folder: Path) -> float | None:
    """Placed and routed between registers, as our cores are."""
    modules = json.loads((folder / "net.json").read_text())["modules"]
    ((top, module),) = [pair for pair in modules.items() if pair[1]["attributes"].get("top")]
    wires = {name: Signal(len(port["bits"])) for name, port in module["ports"].items() if name != "clk"}
    sides = {name: port["direction"][0] for name, port in module["ports"].items()}
    inputs, outputs = (Cat(wire for name, wire in wires.items() if sides[name] == side) for side in "io")
    m, pin, seen, folded = Module(), Signal(), Signal(len(outputs)), Signal(len(outputs))
    m.submodules.peer = Instance(
        top, *((side, name, wires.get(name, ClockSignal())) for name, side in sides.items())
    )
    m.domains.sync = domain = ClockDomain(reset_less=True)
    m.d.sync += [inputs.eq(Cat(pin, inputs)), seen.eq(outputs), folded.eq(folded << 1 ^ seen)]
    m.d.comb += (last := Signal()).eq(folded[-1])
    (folder / "harness.il").write_text(rtlil.convert(m, name="harness", ports=[domain.clk, pin, last]))
    (folder / "peer.json").write_text(json.dumps({"modules": {top: module}}))
    # Only the harness is synthesised: the peer keeps the very cells that were counted.
    flow.yosys(
        folder, f"read_json peer.json; blackbox {top}; read_rtlil harness.il", "harness", DEVICES["hx8k"]
    )
    netlist = json.loads((folder / "netlist.json").read_text())
    separate_carry_inputs(module)
    netlist["modules"][top] = module | {"attributes": {}}
    (folder / "netlist.json").write_text(json.dumps(netlist))
    arguments = ["--top", "harness", "--freq", str(flow.TARGET_MHZ)]
    try:
        return min(
            flow.nextpnr(folder, folder / "netlist.json", DEVICES["hx8k"], arguments)["fmax_mhz"].values()
        )
    except DoesNotFit:
        return None
