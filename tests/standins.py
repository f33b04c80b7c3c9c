"""Tiny cores and models, for testing what surrounds a core."""

from dataclasses import dataclass
from functools import cache
from typing import ClassVar

import numpy as np
from amaranth.hdl import Array, Module, Signal, signed

from svmgate.hdl.core import Core
from svmgate.models.engine import Engine, find_engine
from svmgate.models.fitting.problem import Problem
from svmgate.models.machine import Machine
from svmgate.models.model import Model, Output
from svmgate.models.packing import Packing
from svmgate.models.schema import Feature, Schema
from svmgate.models.table import Table


@dataclass(frozen=True, eq=False)
class SumMachine(Machine):
    """Answers `bias` plus the sum of the levels, then that less one, and so on, `values` times."""

    kind: ClassVar[str] = "sum"
    engine: ClassVar[Engine] = Engine(
        "sum", "", {"sum": ("standins:SumMachine", "standins:SumCore")}, ("",) * 3
    )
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
            packing, signed(24), interval=clocks, deadline=clocks, answer_beats=self.machine.values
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


@cache
def small_model(engine, seed=0, top=16, **settings):
    """The smallest model of an engine, with one lane, on four columns of integers below `top`."""
    X = np.random.default_rng(seed).integers(0, top, (24, 4))
    y = (X[:, 0] + X[:, 1] > X[:, 2] + X[:, 3]).astype(np.int64) ^ seed % 2
    engine, problem = find_engine(engine), Problem(Table.of(X), y, Output(labels=("low", "high")))
    return next(engine.trainer(problem, engine.settings_type(**settings)).ladder()).with_options({"lanes": 1})


class BadLine:
    """Applies `faults`, a mapping from (direction, byte number) to what that byte becomes."""

    def __init__(self, cable, faults=None, reset_at=None):
        self.cable, self.faults, self.reset_at = cable, faults or {}, reset_at
        self.counts = {"out": 0, "in": 0}
        self.seconds = cable.seconds

    def spoil(self, direction, data):
        start = self.counts[direction]
        self.counts[direction] += len(data)
        keep = lambda byte: [byte]  # noqa: E731
        return bytes(
            b for at, old in enumerate(data, start) for b in self.faults.get((direction, at), keep)(old)
        )

    def send(self, data):
        self.cable.send(self.spoil("out", data))

    def receive(self):
        if self.reset_at and self.counts["out"] - len(self.cable.unsent) >= self.reset_at:
            self.cable.reset()
            self.reset_at = None
        return self.spoil("in", self.cable.receive())


def drop(byte):
    return []


def flip(mask):
    return lambda byte: [byte ^ mask]


def insert(extra):
    return lambda byte: [extra, byte]
