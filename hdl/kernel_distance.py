"""The RBF kernel's datapath: difference, logarithm, antilogarithm and sum, a feature a clock."""

from typing import Any

import numpy as np
from amaranth.hdl import Cat, Const, Module, Mux, Signal, Value, signed, unsigned
from amaranth.lib.memory import Memory
from amaranth.utils import ceil_log2

from svmgate.hdl.kernel_parts import (
    Broadcast,
    absolute,
    add_product,
    hold_row,
    log_below_top,
    operand,
    read_vectors,
    row_parts,
    saturate,
)
from svmgate.hdl.multiplier import Log, multiply
from svmgate.hdl.pipeline import Pipeline, extend, register, stalled
from svmgate.hdl.schedule import Schedule
from svmgate.hdl.tables import Table, Tables
from svmgate.models.lns.kernel_distance import Distance


class DistanceKernel:
    """The `Encoder` and the `Kernel` of a `Distance`."""

    def __init__(self, distance: Distance, schedule: Schedule, tables: Tables) -> None:
        self.distance, self.features = distance, len(distance.weights)
        logarithm, squarer = distance.logarithm, distance.squarer
        tables.shape.update(difference_bits=logarithm.width, vector_fraction_bits=distance.shift)
        vectors = schedule.arrange(distance.vectors).ravel()
        self.vectors = tables.add(
            "vectors", vectors, unsigned(logarithm.width), schedule.max_slots * self.features
        )
        # Added to a weight, an attenuation this large makes any square vanish.
        self.vanishing_bit = (
            logarithm.top + (squarer.product_bits + 1 << squarer.fraction_bits)
        ).bit_length()
        self.weights = tables.add("scales", distance.weights - logarithm.top, signed(self.vanishing_bit + 1))
        self.row_clocks = 0 if distance.projection is None else distance.projection.weighted.weights.size

    def encode(self, m: Module, beats: Any) -> Any:
        if self.distance.projection is not None:
            return self._project(m, beats)
        level = extend(beats.p.levels[0], self.distance.logarithm.width - self.distance.shift)
        parts = row_parts(m, level, beats.p.index, beats.valid, beats.p.last)
        m.d.comb += beats.ready.eq(parts.ready)
        return parts

    def fetch(self, pipe: Pipeline, slot: Value, phase: Value) -> Value:
        m, index = pipe.m, phase[: ceil_log2(self.features)]
        (vector,) = read_vectors(pipe, self.vectors, self.features, slot, phase)
        index, first = (
            register(m, index, "feature", pipe.delay - 2),
            register(m, phase == 0, "opens", pipe.delay),
        )
        (weight,) = self.weights.read(m, index)
        index, weight = register(m, index, "late_feature", 2), register(m, weight, "scale")
        self.broadcast = Broadcast(m, index=index, vector=vector, weight=weight, first=first)
        return self.broadcast.word.as_value()

    def evaluate(self, pipe: Pipeline, part: Value, write: Value, swap: Value, word: Value) -> Log:
        m, distance = pipe.m, self.distance
        own = hold_row(pipe, part, write, swap, self.broadcast.field("index", word, pipe))
        own = Cat(Const(0, distance.shift), own) if distance.projection is None else own.as_signed()
        vector = self.broadcast.field("vector", word, pipe)
        magnitude, _ = absolute(pipe, own, vector, distance.logarithm.width)
        below_top, is_zero = log_below_top(pipe, distance.logarithm, magnitude)
        below_top = Cat(extend(below_top, self.vanishing_bit), is_zero)

        weight = self.broadcast.field("weight", word, pipe)
        pipe.tags = {"too_far": (below_top + weight) < 0}
        square = multiply(pipe, distance.squarer, Log(below_top), Log(weight)).value
        too_far, first = pipe.tags.pop("too_far"), self.broadcast.field("first", word, pipe)
        total, far = Signal(len(square) + 1, name="distance", reset_less=True), Signal(reset_less=True)
        m.d.sync += [
            total.eq(Mux(first, square, total[:-1] + square)),
            far.eq(too_far | ~first & (far | total[-1])),
        ]
        pipe.advance()
        kept = total[distance.guard_bits :]
        return Log(pipe.cut("kernel", saturate(kept, len(kept) - 1, far)))

    def _project(self, m: Module, beats: Any) -> Any:
        """A row's components in turn. The first is summed as the row arrives, the others from a copy."""
        dots, advance = self.distance.projection, Signal()
        assert dots is not None
        body, inputs = stalled(m, "projection", advance), len(dots.centre)
        index, component = Signal(range(inputs)), Signal(range(self.features))
        line, arriving = Signal(range(inputs * self.features)), Signal(init=1)
        moves, ends, closes = beats.valid | ~arriving, index == inputs - 1, component == self.features - 1
        m.d.comb += beats.ready.eq(advance & arriving)
        with body.If(moves):
            body.d.sync += [index.eq(Mux(ends, 0, index + 1)), line.eq(Mux(ends & closes, 0, line + 1))]
            with body.If(ends):
                body.d.sync += [component.eq(Mux(closes, 0, component + 1)), arriving.eq(closes)]

        body.submodules.row = row = Memory(shape=len(beats.p.levels[0]), depth=max(inputs, 2), init=[])
        write, read = row.write_port(), row.read_port()
        body.d.comb += [write.addr.eq(index), write.data.eq(beats.p.levels[0]), write.en.eq(arriving)]
        body.d.comb += read.addr.eq(index)
        pipe = Pipeline(body, valid=moves, first=index == 0, ends=ends, closes=closes, component=component)
        pipe.tags |= {"line": line, "index": index, "arriving": arriving}
        fresh = pipe.cut("fresh", beats.p.levels[0])
        level = pipe.cut("replayed", Mux(pipe.tags.pop("arriving"), fresh, read.data))
        value = operand(pipe, dots, level, pipe.tags.pop("index"))

        codes = np.asarray(dots.weighted.weights, dtype=np.int64) << 1 | dots.weighted.negative
        (code,) = Table.fixed("loadings", codes.T.ravel()).read(body, pipe.tags.pop("line"))
        (bias,) = Table.fixed("offsets", dots.weighted.bias).read(body, pipe.tags["component"])
        pipe.advance()
        code = pipe.cut("loading", extend(code, dots.weighted.multiplier.log_bits + 1))
        pipe.tags["bias"] = register(body, bias, "offset")
        value = Log(*(register(body, half, "held", 2) for half in value))
        total = add_product(pipe, dots, value, Log(code[1:], code[0]), lambda name: pipe.tags[name])
        tags = pipe.tags
        point = total.shift_right(-self.distance.shift)
        parts = row_parts(m, point, tags["component"], tags["valid"] & tags["ends"], tags["closes"])
        m.d.comb += advance.eq(parts.ready)
        return parts
