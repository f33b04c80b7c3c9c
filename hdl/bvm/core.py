"""The `bvm` core: thresholds in front of the shared kernel machine."""

from functools import partial
from typing import Any

from amaranth.hdl import Cat, Module, Value, unsigned
from amaranth.lib import data, stream

from svmgate.hdl.core import Estimate, Family, unbuilt
from svmgate.hdl.kernel_machine.core import ExpansionCore
from svmgate.hdl.kernel_machine.scan import Scan, distance, rank_distance
from svmgate.hdl.kernel_machine.schedule import Schedule
from svmgate.hdl.parts import costs
from svmgate.hdl.parts.fields import Fields, serial_packing
from svmgate.hdl.parts.pipeline import Pipeline, stalled
from svmgate.hdl.parts.tables import Tables
from svmgate.models.bvm.binarizer import Binarizer
from svmgate.models.bvm.machine import BitvectorMachine
from svmgate.models.model import Model


class Thresholds:
    """An `Encoder` from levels to ranks: it compares a level with all of its feature's thresholds at once."""

    def __init__(self, binarizer: Binarizer, fields: Fields, tables: Tables) -> None:
        self.binarizer = binarizer
        self.rank_bits = binarizer.thresholds.shape[1].bit_length()
        self.delay = 0
        tables.shape.update(bits=binarizer.bits, code=binarizer.code if binarizer.bits > 1 else "")
        self.thresholds = tables.add(
            "thresholds", fields.by_beat(binarizer.thresholds), unsigned(fields.width)
        )

    def __call__(self, m: Module, beats: Any) -> Any:
        count, levels = self.binarizer.thresholds.shape[1], beats.p.levels
        layout = data.StructLayout({"data": len(levels) * self.rank_bits, "last": 1})
        parts = stream.Signature(layout).create(path=("bits",))
        pipe = Pipeline(stalled(m, "stages", parts.ready), valid=beats.valid, last=beats.p.last)
        thresholds = self.thresholds.read(pipe.m, beats.p.index)
        levels = pipe.cut_all("level", list(levels))
        if self.thresholds.in_memory:
            both = pipe.cut_all("operand", levels + thresholds)
            levels, thresholds = both[: len(levels)], both[len(levels) :]
        slots = [Cat(level >= t for t in thresholds[at * count :][:count]) for at, level in enumerate(levels)]
        codes = pipe.cut_all("reached", slots)
        if count > 1:
            codes = pipe.cut_all("rank", [_rank(reached) for reached in codes])
        m.d.comb += [beats.ready.eq(parts.ready), parts.valid.eq(pipe.tags["valid"])]
        m.d.comb += [parts.p.data.eq(Cat(codes)), parts.p.last.eq(pipe.tags["last"])]
        self.delay = pipe.delay
        return parts


def _rank(thermometer: Value) -> Value:
    """The number of ones in a thermometer code: bit b flips at every 2**b-th threshold."""
    return Cat(thermometer[(1 << bit) - 1 :: 1 << bit].xor() for bit in range(len(thermometer).bit_length()))


def build(model: Model) -> ExpansionCore:
    assert isinstance(model.machine, BitvectorMachine)
    machine, binarizer = model.machine, model.machine.binarizer
    tables, schedule = Tables(model.options.reload, engine="bvm"), Schedule(machine.weighted, model.options)
    # Beats are just wide enough to fill every lane within one pass.
    features = len(binarizer.thresholds)
    beats = max((schedule.clocks - 2) // schedule.lanes, 1)
    fields = Fields(serial_packing(model, -(-features // beats)), tables)
    encoder = Thresholds(binarizer, fields, tables)

    measure = partial(distance)
    if binarizer.code == "thermometer" and binarizer.bits > 1:
        measure = partial(rank_distance, bits=encoder.rank_bits, top=binarizer.bits)
    scan = Scan(
        machine.table, schedule, tables, machine.ranks, encoder.rank_bits, fields.packing.beats, measure
    )
    return ExpansionCore(fields, encoder, scan, schedule, tables)


def estimate(model: Model, family: Family) -> Estimate:
    core = unbuilt(build(model))
    encoder, scan = core.encoder, core.kernel
    assert isinstance(encoder, Thresholds) and isinstance(scan, Scan)
    slots, comparisons = core.packing.per_beat, encoder.thresholds.contents.shape[1]
    width, code = core.fields.width, slots * encoder.rank_bits
    registers = encoder.thresholds.width * encoder.thresholds.in_memory + slots * width + 4 * code
    own = costs.table(encoder.thresholds, family) + costs.Cost(comparisons * (1.2 * width + 1) + registers)
    lane = scan.lane_cost(family)
    if encoder.binarizer.code == "thermometer" and encoder.rank_bits > 2:
        lane += costs.Cost((2 * encoder.rank_bits + 5) * len(encoder.binarizer.thresholds))
    return costs.expansion_core(core, family, own, costs.stream(scan.vectors, family), lane)
