"""A model as hardware: its core, its size, its Verilog, its simulation and its clock."""

from pathlib import Path
from typing import Any

import numpy as np

from svmgate.export.testbench import VECTOR_FILES
from svmgate.export.verilog import write_rtl
from svmgate.hdl import core as cores
from svmgate.hdl.axi import DEFAULT_NAME
from svmgate.hdl.bridge import bridge_size
from svmgate.models.arrays import Array
from svmgate.models.errors import BadInput, DoesNotFit
from svmgate.models.files import PathLike, staged
from svmgate.models.model import Model
from svmgate.models.settings import MAX_LANES
from svmgate.sim import levels as gates
from svmgate.sim.check import Simulation, simulate_rtl
from svmgate.synth import flow
from svmgate.synth.boards import DEFAULT_BOARD, find_board
from svmgate.synth.devices import DEFAULT_DEVICE, Device, find_device
from svmgate.synth.verilog import core_rtl

# An estimate this many times a device's capacity is beyond doubt.
HOPELESS = 1.5
# Block RAMs left for the bridge, and for an estimate that is low.
SPARE_BRAMS = 3
# Lanes are not added that would need a wider input than this.
MAX_FILLED_INPUT_BITS = 32


def core(model: Model) -> cores.Core:
    """The model's core as an Amaranth component, with the streams `i` and `o`."""
    return cores.build_core(model)


def size_on(model: Model, device: Device) -> cores.Estimate:
    return cores.estimate(model, "ecp5" if device.family == "ecp5" else "ice40")


def estimate(model: Model, device: str = DEFAULT_DEVICE) -> dict[str, Any]:
    """`cells`, `brams`, `dsps` and `interval` (clocks a result), without synthesis."""
    return dict(vars(size_on(model, find_device(device))))


def refuse_hopeless(model: Model, device: str) -> None:
    """Raise DoesNotFit at once for a design so far over that synthesis, which is slow, would only agree."""
    part, size = find_device(device), estimate(model, device)
    if part.overflows({key: size[key] / HOPELESS for key in ("cells", "brams", "dsps")}):
        advice = "; training with --prune makes it fit" * (
            model.engine in ("bvm", "evp") and size["brams"] > part.brams
        )
        raise DoesNotFit(
            f"the design does not fit the {device}:"
            f" it needs about {' and '.join(part.overflows(size))}{advice}"
        )


def fill(model: Model, device: str, reserve: int = 0) -> Model:
    """The model with the lanes that fill `device` less `reserve` cells, unless its lanes are set."""
    part = find_device(device)
    if model.options.lanes:
        return model
    choices = [model]
    if model.machine.kind == "kernel":
        choices += [
            unrolled for unrolled in [model.with_options({"unroll": True})] if _room(unrolled, part, reserve)
        ]
    return min(
        (_add_lanes(choice, part, reserve) for choice in choices), key=lambda m: size_on(m, part).interval
    )


def _room(model: Model, part: Device, reserve: int) -> bool:
    size = size_on(model, part)
    return size.cells + reserve <= part.fillable and size.brams <= part.brams - SPARE_BRAMS


def _add_lanes(model: Model, part: Device, reserve: int) -> Model:
    best, interval = model, size_on(model, part).interval
    widest = max(cores.outline(model).packing.bits, MAX_FILLED_INPUT_BITS)
    for lanes in range(2, MAX_LANES + 1):
        wider = model.with_options({"lanes": lanes})
        size = size_on(wider, part)
        # A lane must bring at least half of its share of the rate.
        gains = size.interval <= interval * (lanes - 1) / (lanes - 0.5)
        if not gains or not _room(wider, part, reserve) or cores.outline(wider).packing.bits > widest:
            break
        best, interval = wider, size.interval
    return best


def fitted(model: Model, board: str = DEFAULT_BOARD) -> Model:
    """The model with the lanes that fill `board` beside the serial bridge, unless its lanes are set."""
    return fill(model, find_board(board).device, bridge_size(cores.outline(model)))


def generate(
    model: Model, folder: PathLike, *, vectors: Any = None, name: str = DEFAULT_NAME
) -> dict[str, Any]:
    """Write the Verilog, `core.json` and the files for larger designs into `folder`. Returns `core.json`.

    With rows in `vectors`, `inputs.hex` and `expected.hex` hold their beats and the model's answers.
    """
    levels = None if vectors is None else model.schema.levels(vectors)
    ours = Path(folder, "core.json").exists()
    with staged(folder) as scratch:
        facts = write_rtl(model, scratch, name, levels)
    if levels is None and ours:
        # Vectors of an earlier run would be for another model, or another layout.
        for stale in VECTOR_FILES:
            Path(folder, stale).unlink(missing_ok=True)
    return facts


def simulation(
    model: Model, X: Any, *, level: str = "rtl", board: str = DEFAULT_BOARD, **options: Any
) -> Simulation:
    """The hardware's answer for each row, beside the model's. See `simulate` for the options."""
    levels = model.schema.levels(X)
    if level == "rtl":
        return simulate_rtl(model, levels, **options)
    if level not in ("netlist", "bitstream"):
        raise BadInput(f"unknown level {level!r}; choose rtl, netlist or bitstream")
    if any(options.values()):
        raise BadInput("a waveform and a choice of simulator are for the rtl level")
    if level == "netlist":
        return gates.simulate_netlist(model, levels, find_device(find_board(board).device))
    return gates.simulate_bitstream(fitted(model, board), levels, find_board(board))


def simulate(
    model: Model,
    X: Any,
    *,
    level: str = "rtl",
    board: str = DEFAULT_BOARD,
    simulator: str | None = None,
    waves: PathLike | None = None,
) -> dict[str, Any]:
    """Run every row through the hardware under random stalls, and count answers that differ from the model's.

    `level` is `rtl`, or `netlist` or `bitstream` for `board`. `waves` names a VCD file to save.
    """
    return summarise(
        model, simulation(model, X, level=level, board=board, simulator=simulator, waves=waves), level
    )


def summarise(model: Model, run: Simulation, level: str) -> dict[str, Any]:
    def spelled(answers: Array, row: int) -> Any:
        known = not model.labels or answers[row] < len(model.labels)
        return np.asarray(model.output.decode(answers[row]) if known else f"index {answers[row]}").tolist()

    first = [
        {"row": int(row), "hardware": spelled(run.answers, row), "model": spelled(run.expected, row)}
        for row in run.wrong[:1]
    ]
    return {
        "rows": len(run.expected),
        "mismatches": len(run.wrong),
        "first_mismatch": first[0] if first else None,
        "latency_cycles": run.latency_cycles,
        "interval_cycles": _plain(run.interval_cycles),
        "level": level,
        "simulator": run.simulator,
    }


def mismatch_message(count: int, first: dict[str, Any]) -> str:
    return (
        f"{count:,} answers differ from the model's; in row {first['row']}, counted from 0,"
        f" the hardware gave {first['hardware']!r} and the model {first['model']!r}"
    )


def _plain(number: float | None) -> float | None:
    return int(number) if number is not None and number == int(number) else number


def synthesize(model: Model, device: str = DEFAULT_DEVICE, *, place: bool = True) -> dict[str, Any]:
    """The core's size on `device`, and its routed clock and rate where nextpnr places it.

    A core that does not fit raises DoesNotFit, unless `place` is off.
    """
    part = find_device(device)
    model = fill(model, device) if part.part else model
    if place and part.part:
        refuse_hopeless(model, device)
    rtl, interval = core_rtl(model), cores.outline(model).interval
    area = flow.area(rtl, part)
    mhz = flow.fmax(rtl, part) if place and part.part else None
    return {
        "device": device,
        **area,
        "fmax_mhz": mhz,
        "rate": mhz and mhz * 1e6 / interval,
        "interval_cycles": _plain(interval),
        "lanes": model.options.lanes or 1,
        "capacity": {"cells": part.cells, "brams": part.brams, "dsps": part.dsps},
    }
