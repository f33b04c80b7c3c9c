"""Tables I and II of the LNS paper, a sweep of the word length, and toggles per decision.

Name parts (area, sweep, accuracy) or data sets to run only those.
"""

import json
import math
import re
import sys
import tempfile
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.model_selection import RepeatedStratifiedKFold

import svmgate
from benchmarks.common import data_file, print_table
from benchmarks.fixed_point import FixedCore, FixedMachine, fixed_point
from svmgate.base.cache import cached, source_digest
from svmgate.data import read_dataset
from svmgate.hdl.axi import DEFAULT_NAME, axi_rtlil, top_name
from svmgate.models.model import Model
from svmgate.models.packing import Packing
from svmgate.models.table import Table
from svmgate.sim.gates import cell_models
from svmgate.sim.run import Stimulus, packets, run
from svmgate.synth import flow
from svmgate.synth.devices import DEVICES, Device
from svmgate.synth.netlist import count_cells
from svmgate.synth.verilog import PREAMBLE, Rtl, to_verilog

# Khan, Arnold and Pottenger (2005): accuracy of their hardware and of floating point, and their slices.
PAPER = {
    "diabetes": {"accuracy": (75.0, 79.2), "slices": (218, 181, 358)},
    "votes": {"accuracy": (93.8, 94.4), "slices": (244, 245, 490)},
    "heart": {"accuracy": (79.2, 81.2), "slices": (246, 232, 455)},
    "sonar": {"accuracy": (83.6, 74.0), "slices": (629, 638, 1244)},
}
Design = tuple[str, int]
TABLED = [("LNS sum", 10), ("LNS", 10), ("FX", 10), ("FX", 20)]
SWEPT = [(kind, bits) for kind in ("LNS sum", "LNS") for bits in (7, 8, 10, 12)]
SWEPT += [("FX", bits) for bits in (6, 8, 10, 12, 20)]
# Slices are what is compared, so nothing may hide in a hard multiplier or a block RAM.
# Wide LUTs would more than double the fixed-point multiplier.
SPARTAN = replace(DEVICES["xc3s"], synthesis=DEVICES["xc3s"].synthesis + " -nodsp -nobram -nowidelut")
ICE40 = DEVICES["hx8k"]
TOGGLE_ROWS = 50


def name_of(design: Design) -> str:
    kind, bits = design
    return {"LNS sum": f"LNS{bits}, paper's MAC", "LNS": f"LNS{bits}, ours", "FX": f"FX{bits}"}[kind]


def designs(X: Table, y: Any) -> Callable[[Design], Model]:
    """One float SVM, in each design's arithmetic."""
    base = svmgate.train(X, y, engine="lns", settings={"input": "lns"})

    def make(design: Design) -> Model:
        kind, bits = design
        if kind == "FX":
            return fixed_point(base, bits, X)
        settings = {"input": "lns", "mac": "lns" if kind == "LNS sum" else "linear", "C": base.settings["C"]}
        return svmgate.train(X, y, engine="lns", settings=settings | {"fraction_bits": bits - 6})

    return make


@cache
def rows(name: str) -> tuple[Table, Any]:
    data = read_dataset(data_file(f"{name}.csv"))
    return data.table, data.y


@cache
def cross_validated(name: str) -> tuple[float, dict[Design, tuple[float, float]]]:
    """The float accuracy, and each design's accuracy and agreement: 5 folds, 3 times over, in percent."""
    X, y = rows(name)
    truth, exact, answers = [], [], {design: [] for design in SWEPT}
    for fit, test in RepeatedStratifiedKFold(n_splits=5, n_repeats=3, random_state=0).split(y, y):
        make = designs(X.take(fit), y[fit])
        truth += y[test].tolist()
        exact += make(("LNS", 10)).predict_float(X.take(test)).tolist()
        for design, got in answers.items():
            got += make(design).predict(X.take(test)).tolist()

    def share(a: list[Any], b: list[Any]) -> float:
        return 100 * float(np.mean(np.array(a) == np.array(b)))

    return share(exact, truth), {d: (share(got, truth), share(got, exact)) for d, got in answers.items()}


@cache
def built(name: str, design: Design) -> tuple[Model, Rtl]:
    model = designs(*rows(name))(design)
    core = FixedCore(model) if isinstance(model.machine, FixedMachine) else svmgate.core(model)
    with tempfile.TemporaryDirectory() as folder:
        text = to_verilog(axi_rtlil(core, DEFAULT_NAME)[0], Path(folder))
    return model, Rtl(text, top_name(DEFAULT_NAME), core.packing.bits, len(core.o.p.data))


def synthesised(rtl: Rtl, device: Device) -> Path:
    """A folder with the netlist, and the size in `size.json`."""

    def make(folder: Path) -> None:
        (folder / "core.v").write_text(rtl.text)
        modules = flow.yosys(folder, "read_verilog core.v", rtl.top, device, netlist_verilog=True)
        size = count_cells(modules[rtl.top], device.family)
        if device.part:
            size |= flow.nextpnr(folder, device, ["--pack-only"])
        (folder / "size.json").write_text(json.dumps(size))

    return cached("lns-paper", (rtl, device, source_digest(), Path(__file__).read_bytes()), make)


def cells(name: str, design: Design, device: Device) -> int:
    size = json.loads((synthesised(built(name, design)[1], device) / "size.json").read_text())
    assert not size["brams"] and not size["dsps"], size
    return size["cells"]


def toggles(name: str, design: Design) -> float:
    """Changes of all LUT, carry and flip-flop outputs of the iCE40 netlist, for each row classified."""
    model, rtl = built(name, design)
    X = rows(name)[0]
    levels = model.schema.levels(X.take(np.random.default_rng(0).permutation(len(X))[:TOGGLE_ROWS]))
    netlist = PREAMBLE + (synthesised(rtl, ICE40) / "netlist.v").read_text() + cell_models(DEVICES["hx8k"])
    stimulus = Stimulus(packets(Packing(model.schema).pack(levels)), deadline=1000)
    with tempfile.TemporaryDirectory() as folder:
        trace = run(replace(rtl, text=netlist), stimulus, waves=Path(folder) / "waves.vcd")
        head, _, changes = (Path(folder) / "waves.vcd").read_text().partition("$enddefinitions")
    assert np.array_equal(trace.data[:, 0], model.machine.predict(levels)), (
        "the netlist differs from the model"
    )
    outputs = set(re.findall(r"\$var \w+ 1 (\S+) (?:O|CO|Q) \$end", head))
    counts, latest = Counter[str](), {}
    for value, code in re.findall(r"^([01])(\S+)$", changes, re.MULTILINE):
        counts[code] += latest.get(code, value) != value
        latest[code] = value
    return sum(counts[code] for code in outputs) / len(levels)


def paper(name: str, key: str) -> str:
    return " / ".join(map(str, PAPER[name][key]))


def accuracy(names: list[str]) -> None:
    print("Accuracy, %")
    table = []
    for name in names:
        exact, shares = cross_validated(name)
        row = {"data": name} | {name_of(design): f"{shares[design][0]:.1f}" for design in TABLED}
        table.append(row | {"float": f"{exact:.1f}", "paper: LNS10 / float": paper(name, "accuracy")})
    print_table(table)
    print("Agreement with float by word length, %")
    print_table(
        [{"design": name_of(d)} | {n: f"{cross_validated(n)[1][d][1]:.1f}" for n in names} for d in SWEPT]
    )


def area(names: list[str]) -> None:
    measures: dict[str, Callable[[str, Design], float]] = {
        "Spartan-3 slices": lambda name, design: math.ceil(cells(name, design, SPARTAN) / 2),
        "iCE40 cells": lambda name, design: cells(name, design, ICE40),
        "toggles per decision": toggles,
    }
    for title, measure in measures.items():
        table = [{title: name} | {name_of(d): round(measure(name, d)) for d in TABLED} for name in names]
        if "Spartan" in title:
            table = [row | {"paper: LNS10 / FX10 / FX20": paper(row[title], "slices")} for row in table]
        print_table(table)


def sweep(names: list[str]) -> None:
    name = names[0]
    print(f"Size by word length, on {name}")
    print_table(
        [
            {"design": name_of(d), "iCE40 cells": cells(name, d, ICE40), "toggles": round(toggles(name, d))}
            for d in SWEPT
        ]
    )


if __name__ == "__main__":
    parts = {part.__name__: part for part in (area, sweep, accuracy)}
    for part in [word for word in sys.argv if word in parts] or parts:
        parts[part]([word for word in sys.argv if word in PAPER] or list(PAPER))
