"""The `fastfood` core: Hadamard stages and a cosine table in front of the shared weighted sum."""

from dataclasses import replace
from typing import Any

from amaranth.hdl import Cat, Module, Signal, Value
from amaranth.lib.memory import Memory

from svmgate.hdl.core import Estimate, Family, unbuilt
from svmgate.hdl.kernel_machine.core import ExpansionCore
from svmgate.hdl.kernel_machine.schedule import Schedule
from svmgate.hdl.parts import costs
from svmgate.hdl.parts.fields import Fields
from svmgate.hdl.parts.hadamard import Projector
from svmgate.hdl.parts.multiplier import Log
from svmgate.hdl.parts.pipeline import Pipeline, ring, stalled
from svmgate.hdl.parts.rows import drive, row_stream
from svmgate.hdl.parts.tables import Table, Tables
from svmgate.models.arrays import Ints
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
        self.table, self.count = Table.fixed("cosines", attenuations << 1 | negative), phases.rotation.outputs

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
        m, bank = pipe.m, Signal()
        place = ring(m, write, self.count, "place").number
        m.submodules.cosines = memory = Memory(
            shape=len(part), depth=2 << len(place), init=[], attrs={"no_rw_check": 1}
        )
        store, read = memory.write_port(), memory.read_port()
        m.d.sync += bank.eq(bank ^ swap)
        m.d.comb += [store.addr.eq(Cat(~bank, place)), store.data.eq(part), store.en.eq(write)]
        m.d.comb += read.addr.eq(Cat(bank, word))
        pipe.advance()
        entry = pipe.cut("entry", pipe.cut("stored", read.data))
        return Log(entry[1:], entry[0])


def build(model: Model) -> ExpansionCore:
    assert isinstance(model.machine, FastfoodMachine)
    tables, cosines = Tables(False), Cosines(model.machine, model.schema.widths)
    schedule = Schedule(model.machine.weighted, replace(model.options, reload=False))
    return ExpansionCore(
        Fields(Packing(model.schema), tables),
        cosines,
        cosines,
        schedule,
        tables,
        cosines.count,
        TRANSFORM_CLOCKS,
    )


def estimate(model: Model, family: Family) -> Estimate:
    core = unbuilt(build(model))
    cosines = core.encoder
    assert isinstance(cosines, Cosines)
    width, address = cosines.table.width, (cosines.count - 1).bit_length()
    encoder = (
        cosines.projector.cost(family) + costs.table(cosines.table, family, smooth=True) + costs.Cost(width)
    )
    lane = costs.ram(2 << address, width, family) + costs.Cost(width + 2 * address)
    return costs.expansion_core(core, family, encoder, costs.Cost(address), lane)
