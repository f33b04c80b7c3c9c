"""Compare a core's answers with its golden model's, and measure its latency and interval."""

import logging
from dataclasses import dataclass
from typing import Any

import numpy as np

from svmgate.hdl.core import Core, estimate, outline
from svmgate.models.arrays import Array, Ints, map_rows
from svmgate.models.errors import BadInput, CheckFailed
from svmgate.models.files import PathLike
from svmgate.models.model import Model
from svmgate.sim import tools
from svmgate.sim.run import DRAIN, STALL, Stimulus, Trace, packets, run
from svmgate.synth.verilog import Rtl, core_rtl

log = logging.getLogger(__name__)

# Beyond this many cells times clocks, Verilator's speed repays its compile time.
ICARUS_WORK = 2e8


@dataclass(frozen=True)
class Simulation:
    """What the core answered for each row under random stalls, and what the model did.

    Latency runs from a lone row's first beat to its answer. Both it and the interval are measured
    without stalls.
    """

    answers: Ints
    expected: Ints
    latency_cycles: int
    interval_cycles: float
    simulator: str
    waveform: dict[str, list[int]]

    @property
    def wrong(self) -> Ints:
        """The rows whose answers differ."""
        return np.flatnonzero((self.answers != self.expected).reshape(len(self.expected), -1).any(axis=1))


def answer_values(data: Array, signed: bool) -> Ints:
    """The integers in beats of little-endian bytes."""
    fill = np.where(signed & (data[:, -1:] > 127), 255, 0).astype(np.uint8)
    return np.hstack([data, fill.repeat(8 - data.shape[1], axis=1)]).copy().view("<i8")[:, 0]


def simulate_rtl(
    model: Model,
    levels: Ints,
    *,
    rtl: Rtl | None = None,
    simulator: str | None = None,
    waves: PathLike | None = None,
    seed: int = 0,
    **defines: Any,
) -> Simulation:
    """Simulate every row of `levels` on the model's core, or on `rtl` that stands in for it."""
    if not len(levels):
        raise BadInput("there are no rows to simulate")
    core, lanes = outline(model), model.options.lanes or 1
    packed, expected = core.packing.pack(levels), map_rows(model.machine.predict, levels, 4096)
    # A lone row, then enough rows back to back to settle into whole passes, then all rows with stalls.
    trial = np.arange(4 * lanes + 3) % len(levels)
    beats = np.concatenate([packets(packed[trial]), packets(packed, STALL)])
    beats[[core.packing.beats, len(trial) * core.packing.beats], -1] |= DRAIN

    clocks = core.interval * (len(trial) + len(levels)) + core.patience
    heavy = not waves and clocks * estimate(model).cells > ICARUS_WORK and tools.find("verilator")
    simulator = simulator or ("verilator" if heavy else "iverilog")
    rtl = rtl or core_rtl(model)
    log.info("Simulating %s rows", f"{len(levels):,}")
    spell = int(4 * core.interval * lanes) + 16
    trace = run(rtl, Stimulus(beats, core.patience, spell, seed), simulator, waves, **defines)

    answers, ends = _answers(trace, core, len(trial) + len(levels))
    timed, answers = np.split(answers.reshape(-1, *expected.shape[1:]), [len(trial)])
    # A row that is wrong only without stalls is wrong all the same.
    wrong = (timed != expected[trial]).reshape(len(trial), -1).any(axis=1)
    answers[trial[wrong]] = timed[wrong]
    interval = float(ends[len(trial) - 1] - ends[len(trial) - 1 - lanes]) / lanes
    latency = int(ends[0] - trace.starts[0])
    return Simulation(answers, expected, latency, interval, simulator, trace.waveform)


def _answers(trace: Trace, core: Core, rows: int) -> tuple[Ints, Ints]:
    """The values of all beats out, and the clock at which each packet ended."""
    framing = np.tile(np.arange(core.answer_beats) == core.answer_beats - 1, rows)
    if not np.array_equal(trace.last, framing):
        raise CheckFailed(
            f"the core gave {trace.last.sum()} answers in {len(trace.last)} beats for {rows} rows"
        )
    if trace.error.any():
        raise CheckFailed("the core flagged a packet of the right length as wrong")
    return answer_values(trace.data, core.answer.signed), trace.clocks[trace.last]
