"""What every core looks like from outside, and how to get one for a model."""

from dataclasses import dataclass
from importlib import import_module
from typing import Any, Literal, TypeVar

from amaranth.hdl import Shape, unsigned
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from svmgate.hdl.parts.probes import Probe
from svmgate.hdl.parts.tables import Tables
from svmgate.models.arrays import Ints
from svmgate.models.model import Model
from svmgate.models.packing import Packing, whole_bytes

C = TypeVar("C", bound="Core")
Family = Literal["ice40", "ecp5"]


@dataclass(frozen=True)
class Estimate:
    """A core's size without synthesis, and the clocks between its results."""

    cells: int
    brams: int
    dsps: int
    interval: float


class Core(wiring.Component):
    """A classifier between two streams. Each packet in gives exactly one packet out, in order.

    `i` carries the beats of `packing`. `o` carries `answer_beats` answers of shape `answer`, extended
    to whole bytes, with `error` set where the packet in had the wrong length. With both streams
    flowing, a result leaves every `interval` clocks on average, and no row takes more than `patience`.
    Elaboration sets `latency`: the clocks from a lone row's first beat to the last beat of its answer.
    It also sets `probes`, from which `read_scores` tells the scores behind each answer.
    `bits_read` counts the bits of a beat that the core looks at.
    """

    def __init__(
        self,
        packing: Packing,
        answer: Shape,
        *,
        interval: float,
        patience: int,
        answer_beats: int = 1,
        tables: Tables | None = None,
        ports: dict[str, Any] | None = None,
    ) -> None:
        self.packing = packing
        self.answer = answer
        self.answer_beats = answer_beats
        self.interval = interval
        self.patience = patience
        self.tables = tables
        self.latency: int | None = None
        self.probes: list[Probe] = []
        self.bits_read = packing.bits
        beat = data.StructLayout({"data": packing.bits, "last": 1})
        result = data.StructLayout({"data": whole_bytes(answer.width), "last": 1, "error": 1})
        super().__init__(
            {"i": In(stream.Signature(beat)), "o": Out(stream.Signature(result)), **(ports or {})}
        )

    def read_scores(self, samples: list[Ints]) -> dict[int, Ints]:
        """By number, each of the machine's scores that the core holds, for every row since reset.

        `samples` has those of each probe.
        """
        return {}


def class_index(classes: int) -> Shape:
    """The shape of an answer that names one of `classes`."""
    return unsigned(max(classes - 1, 1).bit_length())


def build_core(model: Model) -> Core:
    """The model's core, as an Amaranth component."""
    core = import_module(f"svmgate.hdl.{model.machine.kind}").build(model)
    return (
        import_module("svmgate.hdl.reload").Reloadable(core, model.engine) if model.options.reload else core
    )


def outline(model: Model) -> Core:
    """The model's core for reading its attributes."""
    core = build_core(model)
    unbuilt(vars(core).get("core", core))
    return unbuilt(core)


def unbuilt(core: C) -> C:
    """Tell Amaranth that `core` is only read, so that it does not warn that it was never elaborated."""
    core._MustUse__silence = True
    return core


def estimate(model: Model, family: Family = "ice40") -> Estimate:
    """The size of `build_core(model)` in the family's logic cells, block RAMs and multipliers."""
    return import_module(f"svmgate.hdl.{model.machine.kind}").estimate(model, family)
