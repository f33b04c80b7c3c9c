"""The datapath of the polynomial and sigmoid kernels: a dot product, a feature a clock, then its power."""

from typing import Any

import numpy as np
from amaranth.hdl import Cat, Const, Module, Value
from amaranth.utils import ceil_log2

from svmgate.hdl.curve import look_up
from svmgate.hdl.kernel_parts import (
    Broadcast,
    add_product,
    hold_row,
    log_below_top,
    operand,
    read_vectors,
    row_parts,
    saturate,
)
from svmgate.hdl.multiplier import POSITIVE, Log
from svmgate.hdl.pipeline import Pipeline, extend, register, stalled
from svmgate.hdl.schedule import Schedule
from svmgate.hdl.tables import Table
from svmgate.models.lns.kernel_power import Power


class PowerKernel:
    """The `Encoder` and the `Kernel` of a `Power`. Rows become logarithms once, before the lanes."""

    row_clocks = 0

    def __init__(self, power: Power, schedule: Schedule) -> None:
        self.power, self.schedule, self.features = power, schedule, len(power.dots.centre)

    def encode(self, m: Module, beats: Any) -> Any:
        tags = {"valid": beats.valid, "last": beats.p.last, "index": beats.p.index}
        pipe = Pipeline(stalled(m, "logarithm", beats.ready), **tags)
        value = operand(pipe, self.power.dots, beats.p.levels[0], beats.p.index)
        parts = row_parts(m, Cat(value), **pipe.tags)
        m.d.comb += beats.ready.eq(parts.ready)
        return parts

    def fetch(self, pipe: Pipeline, slot: Value, phase: Value) -> Value:
        m, weighted, arrange = pipe.m, self.power.dots.weighted, self.schedule.arrange
        codes = np.asarray(weighted.weights, dtype=np.int64) << 1 | weighted.negative
        (code,) = read_vectors(
            pipe, Table.fixed("vectors", arrange(codes.T).ravel()), self.features, slot, phase
        )
        (bias,) = Table.fixed("offsets", arrange(weighted.bias)).read(m, slot)
        self.broadcast = Broadcast(
            m,
            index=register(m, phase[: ceil_log2(self.features)], "feature", pipe.delay),
            vector=extend(code, weighted.multiplier.log_bits + 1),
            first=register(m, phase == 0, "opens", pipe.delay),
            bias=register(m, bias, "offset", pipe.delay - 1),
        )
        return self.broadcast.word.as_value()

    def evaluate(self, pipe: Pipeline, part: Value, write: Value, swap: Value, word: Value) -> Log:
        def due(name: str) -> Value:
            return Const(1) if name == "valid" else self.broadcast.field(name, word, pipe)

        power, multiplier = self.power, self.schedule.weighted.multiplier
        own, vector = hold_row(pipe, part, write, swap, due("index")), due("vector")
        dot = add_product(pipe, power.dots, Log(own[:-1], own[-1]), Log(vector[1:], vector[0]), due)
        pipe.tags = {"negative": dot[-1]} if power.degree % 2 else {}
        magnitude = (dot[:-1] ^ dot[-1].replicate(len(dot) - 1))[power.drop_bits :]
        magnitude = pipe.cut("dot_magnitude", saturate(magnitude, power.magnitude_bits))
        if power.squash is not None:
            magnitude = look_up(pipe, "tanh_table", power.squash, magnitude)
        below_top, is_zero = log_below_top(pipe, power.logarithm, magnitude)
        if power.degree > 1:
            # Shifts and adds, so that synthesis spends no hardware multiplier on a small constant.
            places = [place for place in range(power.degree.bit_length()) if power.degree >> place & 1]
            below_top = pipe.cut("power", sum(below_top.shift_left(place) for place in places))
            is_zero = register(pipe.m, is_zero, "is_zero")
        attenuation = below_top[power.logarithm.fraction_bits - multiplier.fraction_bits :]
        attenuation = pipe.cut("kernel", saturate(attenuation, multiplier.log_bits, is_zero))
        return Log(attenuation, pipe.tags.get("negative", POSITIVE))
