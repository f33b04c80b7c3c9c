"""The kernel over bit vectors and ternary vectors: XOR, popcount, table."""

from collections.abc import Callable

import numpy as np
from amaranth.hdl import Cat, Const, Signal, Value, unsigned

from svmgate.hdl import costs
from svmgate.hdl.core import Family
from svmgate.hdl.multiplier import Log
from svmgate.hdl.pipeline import Pipeline, extend
from svmgate.hdl.schedule import Schedule
from svmgate.hdl.tables import Tables
from svmgate.hdl.trees import add_planes
from svmgate.models.arrays import Array
from svmgate.models.bvm.codes import CodeMachine


def distance(pipe: Pipeline, a: Value, b: Value, ternary: bool = False) -> Value:
    """`models.bits.look_up`'s distance. A ternary vector is its sign plane, then its mask.

    Either way, each bit of the first stage is one LUT of two bits from each vector.
    """
    half = len(a) // 2
    if ternary:
        both = a[half:] & b[half:]
        ones, twos = ~both, both & (a[:half] ^ b[:half])
    else:
        differ = a ^ b
        low, high = differ[:half], differ[half : 2 * half]
        ones, twos = Cat(low ^ high, differ[2 * half :]), low & high
    return add_planes(pipe, pipe.cut_all("pairs", [ones, twos]), len(a))


class Scan:
    """A `Kernel` with a vector a clock from memory, against a row in each lane's register.

    `stored` has the memory's fields for each vector, `field_bits` wide, and `expand` makes them the
    vector's `bits`. It runs once for all lanes, so the memory can hold a denser code. A row arrives
    in `parts` equal parts, the first lowest, and `arrange` puts their bits in the order of a vector's.
    """

    def __init__(
        self,
        machine: CodeMachine,
        schedule: Schedule,
        tables: Tables,
        stored: Array,
        field_bits: int,
        parts: int,
        expand: Callable[[list[Value]], Value] | None = None,
        arrange: Callable[[Value], Value] = Cat,
    ) -> None:
        self.ternary, self.parts, self.field_bits = machine.vectors.ternary, parts, field_bits
        self.expand, self.arrange = expand, arrange
        self.vectors = tables.add(
            "vectors", schedule.arrange(stored), unsigned(field_bits), schedule.max_slots
        )
        self.table = tables.add("kernel_table", machine.table, unsigned(machine.weighted.multiplier.log_bits))

        # Where gamma is ln 2 times a power of two, the table only moves the distance's bits.
        multiplier, distances = machine.weighted.multiplier, np.arange(len(machine.table))
        exact = [
            shift
            for shift in range(multiplier.log_bits)
            if np.array_equal(
                multiplier.antilog(distances << shift), multiplier.antilog(machine.table.astype(np.int64))
            )
        ]
        self.shift = exact[0] if exact and not tables.writable else None

    def shared_cost(self, family: Family, bits: int) -> costs.Cost:
        """The memory, and the vector of `bits` bits that it gives."""
        return costs.stream(self.vectors, family) + costs.Cost(bits * (self.expand is not None))

    def lane_cost(self, family: Family, bits: int) -> costs.Cost:
        """Two rows, the first stage of the distance, its sum, and the table."""
        table = (costs.table(self.table, family, smooth=True) + costs.Cost(self.table.width)) * (
            self.shift is None
        )
        return costs.Cost((3 if family == "ice40" else 1) * bits) + costs.add_planes(bits) + table

    def fetch(self, pipe: Pipeline, slot: Value, phase: Value) -> Value:
        fields = [extend(field, self.field_bits) for field in self.vectors.stream(pipe, slot)]
        return Cat(fields) if self.expand is None else pipe.cut("vector", self.expand(fields))

    def evaluate(self, pipe: Pipeline, part: Value, write: Value, swap: Value, word: Value) -> Log:
        m = pipe.m
        waiting, row = Signal(len(part) * self.parts, reset_less=True), Signal(len(word), reset_less=True)
        with m.If(write):
            m.d.sync += waiting.eq(Cat(waiting[len(part) :], part))
        with m.If(swap):
            m.d.sync += row.eq(self.arrange(waiting))
        apart = distance(pipe, row, word, self.ternary)
        if self.shift is not None:
            return Log(Cat(Const(0, self.shift), apart))
        return Log(*self.table.stream(pipe, apart))
