"""The `fastfood` core: Hadamard stages and a cosine table in front of the shared weighted sum."""

from typing import Any

from amaranth.hdl import Module, Value

from svmgate.base.arrays import Ints
from svmgate.hdl.kernel_machine.core import ExpansionCore
from svmgate.hdl.kernel_machine.costs import estimate_machine
from svmgate.hdl.kernel_machine.schedule import Schedule
from svmgate.hdl.parts import costs
from svmgate.hdl.parts.costs import Estimate, Fabric
from svmgate.hdl.parts.fields import Fields
from svmgate.hdl.parts.hadamard import Projector
from svmgate.hdl.parts.multiplier import Log
from svmgate.hdl.parts.pipeline import Pipeline, ring, stalled
from svmgate.hdl.parts.rows import drive, row_stream, stored_row
from svmgate.hdl.parts.tables import Lookup, Tables
from svmgate.models.fastfood.machine import TABLE_BITS, FastfoodMachine
from svmgate.models.model import Model
from svmgate.models.packing import Packing

# About the depth of the transform on the shortest rows, the only ones of which it holds several.
TRANSFORM_CLOCKS = 80


class Cosines:
    """The `Encoder`, which makes a row's cosines one a clock, and the `Kernel`, which holds them."""

    def __init__(self, machine: FastfoodMachine, widths: Ints) -> None:
        phases, (attenuations, negative) = machine.phases, machine.cosines
        self.projector = Projector(phases.scaler, phases.rotation, widths, phases.bits)
        self.table = Lookup.fixed("cosines", attenuations << 1 | negative)
        self.count = phases.rotation.outputs

    def __call__(self, m: Module, beats: Any) -> Any:
        phases, o = self.projector(m, beats), row_stream(self.table.width, "cosine")
        m.d.comb += phases.ready.eq(o.ready)
        pipe = Pipeline(stalled(m, "cosine", o.ready), valid=phases.valid, last=phases.p.last)
        (entry,) = self.table.read(pipe.m, phases.p.data[-TABLE_BITS:])
        pipe.advance()
        entry = pipe.cut("entry", entry)
        self.delay = self.projector.delay + pipe.delay
        return drive(m, o, entry, pipe.tags)

    def fetch(self, pipe: Pipeline, slot: Value, phase: Value) -> Value:
        return pipe.cut("slot", slot)

    def evaluate(self, pipe: Pipeline, part: Value, write: Value, swap: Value, word: Value) -> Log:
        place = ring(pipe.m, write, self.count, "place").number
        entry = pipe.cut("entry", stored_row(pipe, part, place, write, swap, word[: len(place)]))
        return Log(entry[1:], entry[0])


class FastfoodCore(ExpansionCore):
    """A cosine a clock."""

    def __init__(self, model: Model) -> None:
        assert isinstance(model.machine, FastfoodMachine)
        tables = Tables(False)
        cosines = self.cosines = Cosines(model.machine, model.schema.widths)
        schedule = Schedule(model.machine.weighted, model.options)
        fields = Fields(Packing(model.schema), tables)
        super().__init__(fields, cosines, cosines, schedule, tables, cosines.count, TRANSFORM_CLOCKS)

    def estimate(self, fabric: Fabric) -> Estimate:
        cosines = self.cosines
        width, address = cosines.table.width, (cosines.count - 1).bit_length()
        encoder = cosines.projector.cost(fabric) + costs.table(cosines.table, fabric, smooth=True) + width
        lane = costs.ram(2 << address, width, fabric) + costs.Cost(width + 2 * address)
        return estimate_machine(self, fabric, encoder, costs.Cost(address), lane)
