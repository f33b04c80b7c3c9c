"""A tiny core with a known answer, for testing what surrounds a core."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from amaranth.hdl import Array, Module, Signal, signed

from svmgate.hdl.core import Core
from svmgate.models.model import Machine, Model, Output
from svmgate.models.packing import Packing
from svmgate.models.schema import Feature, Schema


@dataclass(frozen=True, eq=False)
class SumMachine(Machine):
    """Answers `bias` plus the sum of the levels, then that less one, and so on, `values` times."""

    kind: ClassVar[str] = "sum"
    engine: ClassVar[str] = "sum"
    bias: int
    values: int

    def predict(self, levels):
        sums = levels.sum(axis=1) + self.bias
        return sums if self.values == 1 else sums[:, None] - np.arange(self.values)


class SumCore(Core):
    """Takes `delay` clocks over each row."""

    def __init__(self, model, per_beat=1, delay=0):
        self.machine, self.delay = model.machine, delay
        packing = Packing(model.schema, per_beat)
        clocks = packing.beats + delay + self.machine.values + 1
        super().__init__(
            packing, signed(24), interval=clocks, patience=clocks, answer_beats=self.machine.values
        )

    def elaborate(self, platform):
        m = Module()
        total = Signal(self.answer, init=self.machine.bias)
        beat, count = (
            Signal(range(self.packing.beats + 1)),
            Signal(range(self.delay + self.machine.values + 1)),
        )
        m.d.comb += [self.o.payload.data.eq(total), self.o.payload.last.eq(count == self.machine.values - 1)]
        terms = [0] * self.packing.beats
        for index, feature in enumerate(self.packing.schema.features):
            at, low = self.packing.place(index)
            terms[at] += self.i.payload.data[low : low + feature.width] ^ -feature.low
        with m.FSM():
            with m.State("add"):
                m.d.comb += self.i.ready.eq(1)
                with m.If(self.i.valid):
                    m.d.sync += [total.eq(total + Array(terms)[beat]), beat.eq(beat + 1)]
                    with m.If(self.i.payload.last):
                        m.d.sync += beat.eq(0)
                        m.next = "wait"
            with m.State("wait"):
                m.d.sync += count.eq(count + 1)
                with m.If(count == self.delay):
                    m.d.sync += count.eq(0)
                    m.next = "answer"
            with m.State("answer"):
                m.d.comb += self.o.valid.eq(1)
                with m.If(self.o.ready):
                    m.d.sync += [total.eq(total - 1), count.eq(count + 1)]
                    with m.If(self.o.payload.last):
                        m.d.sync += [total.eq(self.machine.bias), count.eq(0)]
                        m.next = "add"
        return m


def sum_model(widths, bias=-300, values=1):
    """Every second feature is signed."""
    features = tuple(Feature(f"x{at}", at, width, signed=bool(at % 2)) for at, width in enumerate(widths))
    schema = Schema(tuple(feature.name for feature in features), features)
    return Model(schema, SumMachine(bias, values), Output("regression" if values == 1 else "search"))


def random_rows(model, count, seed=0):
    """Rows that use the whole of each field."""
    lows = np.array([feature.low for feature in model.schema.features])
    return np.random.default_rng(seed).integers(lows, lows + 2**model.schema.widths, (count, len(lows)))
