"""What the kernels' datapaths are made of."""

from typing import Any

import numpy as np
from amaranth.hdl import Cat, Const, Module, Mux, Signal, Value, signed
from amaranth.lib import data, stream
from amaranth.lib.memory import Memory
from amaranth.utils import ceil_log2

from svmgate.hdl.curve import look_up
from svmgate.hdl.multiplier import Log, multiply
from svmgate.hdl.pipeline import Pipeline, add_with_carry, extend, register
from svmgate.hdl.tables import Table
from svmgate.models.lns.kernel_parts import Dots, Logarithm


def absolute(pipe: Pipeline, a: Value, b: Value, width: int) -> tuple[Value, Value]:
    """`|a - b|`, which must fit `width` bits, and whether `a < b`. Takes 2 clocks."""
    difference = pipe.cut("difference", extend(a - b, width + 1))
    below = difference[-1]
    magnitude = pipe.cut("magnitude", ((difference[:-1] ^ below.replicate(width)) + below)[:width])
    return magnitude, register(pipe.m, below, "below")


def log_below_top(pipe: Pipeline, logarithm: Logarithm, magnitude: Value) -> tuple[Value, Value]:
    """`logarithm.top - logarithm(magnitude)`, and whether the magnitude is 0, which has no logarithm."""
    m, bits = pipe.m, logarithm.index_bits
    magnitude, zeros = extend(magnitude, logarithm.width), Cat()
    for power in reversed(range(ceil_log2(logarithm.width))):
        shift = 1 << power
        empty = magnitude[-shift:] == 0
        shifted = Mux(empty, Cat(Const(0, shift), magnitude[:-shift]), magnitude)
        # Later shifts bring up at most `shift - 1` more bits.
        magnitude = pipe.cut(f"normal_{shift}", shifted[-(bits + shift) :])
        zeros = register(m, Cat(empty, zeros), f"zeros_{shift}")
    start = pipe.delay
    fraction = look_up(
        pipe, "log_table", logarithm.curve, Cat(Const(0, bits + 1 - len(magnitude)), magnitude[:-1])
    )
    rest = register(m, Cat(zeros, ~magnitude[-1]), "octaves", pipe.delay - start)
    return Cat(~extend(fraction, logarithm.fraction_bits), rest[:-1]), rest[-1]


def operand(pipe: Pipeline, dots: Dots, level: Value, index: Value) -> Log:
    """A level of feature number `index`, centred, as `dots` multiplies it."""
    m, logarithm, multiplier = pipe.m, dots.logarithm, dots.weighted.multiplier
    start = pipe.delay
    (centre,) = Table.fixed("centres", dots.centre).read(m, index)
    level, centre = pipe.cut_all("operand", [pipe.cut("level", level), centre])
    magnitude, negative = absolute(pipe, level, centre, logarithm.width)
    signed_at = pipe.delay
    below_top, is_zero = log_below_top(pipe, logarithm, magnitude)
    # A feature that is always at its centre has no ceiling, and its levels are all caught as zeros.
    gaps = Table.fixed("ceilings", logarithm.top - np.maximum(dots.ceiling, 0))
    (gap,) = gaps.read(m, register(m, index, "ceiling_index", pipe.delay - start - 2))
    attenuation = pipe.cut(
        "below_ceiling", Cat(extend(below_top - register(m, gap, "gap"), len(below_top)), is_zero)
    )
    attenuation = pipe.cut("attenuation", saturate(attenuation[:-1], multiplier.log_bits, attenuation[-1]))
    return Log(attenuation, register(m, negative, "negative", pipe.delay - signed_at))


def saturate(value: Value, width: int, also: Value | int = 0) -> Value:
    """`value` in `width` bits, or all ones if it needs more or `also` is set."""
    return extend(value, width) | (value[width:].any() | also).replicate(width)


def sum_width(dots: Dots) -> int:
    return dots.weighted.bound().bit_length() + 1


def add_product(pipe: Pipeline, dots: Dots, a: Log, b: Log, due: Any) -> Value:
    """The running sum of `a * b`. `due(name)` gives `first`, `bias` and `valid` for the present stage."""
    term = multiply(pipe, dots.weighted.multiplier, a, b)
    total = Signal(signed(sum_width(dots)), name="dot", reset_less=True)
    with pipe.m.If(due("valid")):
        pipe.m.d.sync += total.eq(add_with_carry(Mux(due("first"), due("bias"), total), *term, len(total)))
    pipe.advance()
    return total


def row_parts(m: Module, value: Value, index: Value, valid: Value, last: Value) -> Any:
    """An encoder's stream, whose parts are what `hold_row` takes: a feature's number, and a value."""
    parts = stream.Signature(data.StructLayout({"data": len(index) + len(value), "last": 1})).create(
        path=("part",)
    )
    m.d.comb += [parts.p.data.eq(Cat(index, value)), parts.valid.eq(valid), parts.p.last.eq(last)]
    return parts


def hold_row(pipe: Pipeline, part: Value, write: Value, swap: Value, index: Value) -> Value:
    """Value number `index` of the row in use. The next row is written to the memory's other half."""
    m, bank = pipe.m, Signal()
    m.d.sync += bank.eq(bank ^ swap)
    value = part[len(index) :]
    m.submodules.rows = rows = Memory(
        shape=len(value), depth=2 << len(index), init=[], attrs={"no_rw_check": 1}
    )
    writing, reading = rows.write_port(), rows.read_port()
    m.d.comb += [
        writing.addr.eq(Cat(part[: len(index)], ~bank)),
        writing.data.eq(value),
        writing.en.eq(write),
    ]
    m.d.comb += reading.addr.eq(Cat(index, bank))
    pipe.advance()
    return pipe.cut("own", reading.data)


def read_vectors(pipe: Pipeline, table: Table, features: int, slot: Value, phase: Value) -> list[Value]:
    """Line `slot * features + phase` of `table`, for a `slot` and `phase` that count through a pass."""
    address = Signal(range(table.depth), name="address", reset_less=True)
    opens, steps = pipe.cut_all("address_moves", [(slot == 0) & (phase == 0), phase < features])
    pipe.m.d.sync += address.eq(Mux(opens, 0, address + steps))
    pipe.advance()
    fields = table.read(pipe.m, pipe.cut("vector_address", address))
    pipe.advance()
    return pipe.cut_all("vector", pipe.cut_all("vector_read", fields))


class Broadcast:
    """The word that all lanes get. Each field is sent when the lanes' stage that uses it is reached.

    So a lane needs no registers to hold a field back.
    """

    def __init__(self, m: Module, **fields: Value) -> None:
        self.m, self.fields = m, fields
        self.word = Signal(
            data.StructLayout({name: value.shape() for name, value in fields.items()}), name="word"
        )
        self._sent: set[str] = set()

    def field(self, name: str, word: Value, pipe: Pipeline) -> Value:
        """A field of a lane's copy of the word, due at the present stage of the lane's `pipe`."""
        if name not in self._sent:
            self._sent.add(name)
            self.m.d.comb += self.word[name].eq(register(self.m, self.fields[name], name, pipe.delay))
        return data.View(self.word.shape(), word)[name]
