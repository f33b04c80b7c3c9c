"""What every core looks like from outside."""

from typing import Any

from amaranth.hdl import Shape
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from svmgate.base.arrays import Ints
from svmgate.hdl.parts.costs import Estimate, Fabric
from svmgate.hdl.parts.probes import Probe
from svmgate.hdl.parts.tables import Tables
from svmgate.models.packing import Packing, whole_bytes


class Core(wiring.Component):
    """A classifier between two streams. Each packet in gives exactly one packet out, in order.

    `i` carries the beats of `packing`. `o` carries `answer_beats` answers of shape `answer`, extended
    to whole bytes, with `error` set where the packet in had the wrong length. With both streams
    flowing, a result leaves every `interval` clocks on average, and no row takes more than `deadline`.
    Elaboration sets `latency`: the clocks from a lone row's first beat to the last beat of its answer.
    It also sets `probes`, from which `read_scores` tells the scores behind each answer.
    `bits_read` counts the bits of a beat that the core looks at.
    """

    # The share of a device's typical clock that the core reaches.
    clock_share = 1.0

    def __init__(
        self,
        packing: Packing,
        answer: Shape,
        *,
        interval: float,
        deadline: int,
        answer_beats: int = 1,
        tables: Tables | None = None,
        ports: dict[str, Any] | None = None,
    ) -> None:
        self.packing = packing
        self.answer = answer
        self.answer_beats = answer_beats
        self.interval = interval
        self.deadline = deadline
        self.tables = tables
        self.latency: int | None = None
        self.probes: list[Probe] = []
        self.bits_read = packing.bits
        beat = data.StructLayout({"data": packing.bits, "last": 1})
        result = data.StructLayout({"data": whole_bytes(answer.width), "last": 1, "error": 1})
        super().__init__(
            {"i": In(stream.Signature(beat)), "o": Out(stream.Signature(result)), **(ports or {})}
        )

    def estimate(self, fabric: Fabric) -> Estimate:
        """The core's size, without synthesis."""
        raise NotImplementedError

    def read_scores(self, samples: list[Ints]) -> dict[int, Ints]:
        """By number, each of the machine's scores that the core holds, for every row since reset.

        `samples` has those of each probe.
        """
        return {}
