"""How the lanes go through a support vector: a feature a clock or, unrolled, all features at once."""

from typing import Any

from amaranth.hdl import Cat, Const, Module, Mux, Shape, Signal, Value
from amaranth.lib import data
from amaranth.utils import ceil_log2

from svmgate.base.arrays import Ints
from svmgate.hdl.kernel_machine.schedule import Schedule
from svmgate.hdl.parts.pipeline import Pipeline, register
from svmgate.hdl.parts.rows import drive, held_row, row_stream, stored_row
from svmgate.hdl.parts.tables import Lookup, Tables


def row_parts(m: Module, value: Value, index: Value, valid: Value, last: Value) -> Any:
    """An encoder's stream, whose parts are what `Sweep.pairs` takes: a feature's number, and a value."""
    part = Cat(index, value)
    return drive(m, row_stream(len(part), "part"), part, {"valid": valid, "last": last})


class Sweep:
    """The memory of `vectors`, the word that carries them to the lanes, and each lane's row.

    Each field of the word is sent when the lanes reach the stage that uses it, so that no lane needs
    registers to hold one back.
    """

    def __init__(self, vectors: Ints, room: Shape, schedule: Schedule, tables: Tables) -> None:
        self.features, self.clocks = vectors.shape[1], schedule.kernel_clocks
        self.per_clock = self.features // self.clocks
        lines = schedule.arrange(vectors).reshape(-1, self.per_clock)
        self.vectors = tables.add("vectors", lines, room, schedule.max_slots * self.clocks)

    def fetch(self, pipe: Pipeline, slot: Value, phase: Value, **more: tuple[Lookup, Value]) -> Value:
        """The word: `vector`, the feature's `index`, whether it is the `first`, and `more` tables' lines."""
        m, line = pipe.m, slot
        if self.clocks > 1:
            line = Signal(range(self.vectors.depth), name="line", reset_less=True)
            opens, steps = pipe.cut_all("line_moves", [(slot == 0) & (phase == 0), phase < self.clocks])
            m.d.sync += line.eq(Mux(opens, 0, line + steps))
            pipe.advance()
        fields = self.vectors.stream(pipe, pipe.cut("address", line))
        vector, index = pipe.cut("vector", Cat(fields)), phase[: ceil_log2(self.clocks)]
        # Each field's source, and the clocks that it is ahead of the word.
        self._m, self._more = m, more
        self._sources = {
            "vector": (vector, 0),
            "index": (index, pipe.delay),
            "first": (phase == 0, pipe.delay),
        }
        shapes = {name: source.shape() for name, (source, _) in self._sources.items()}
        for name, (table, line) in more.items():
            self._sources[name], shapes[name] = (line, pipe.delay - 2), table.shape
        self._word = Signal(data.StructLayout(shapes), name="word")
        return self._word.as_value()

    def due(self, name: str, word: Value, pipe: Pipeline) -> Value:
        """A field of a lane's copy of the word, for the present stage of the lane's `pipe`."""
        if name == "first" and self.clocks == 1:
            return Const(1)
        if name in self._sources:
            m, (source, lead) = self._m, self._sources.pop(name)
            value = register(m, source, f"{name}_early", lead + pipe.delay)
            if name in self._more:
                value = register(m, self._more[name][0].read(m, value)[0], f"{name}_read")
            m.d.comb += self._word[name].eq(value)
        return data.View(self._word.shape(), word)[name]

    def pairs(
        self, pipe: Pipeline, part: Value, write: Value, swap: Value, word: Value
    ) -> list[tuple[Value, Value]]:
        """Each clock's values of the lane's row, beside the same features of the vector."""
        index, value = part[: ceil_log2(self.features)], part[ceil_log2(self.features) :]
        if self.clocks == 1:
            row = held_row(pipe.m, value, self.features, write, swap)
        else:
            row = stored_row(pipe, value, index, write, swap, self.due("index", word, pipe))
        own = data.View(data.ArrayLayout(len(value), self.per_clock), row)
        vector = data.View(
            data.ArrayLayout(self.vectors.shape, self.per_clock), self.due("vector", word, pipe)
        )
        return list(zip(own, vector, strict=True))
