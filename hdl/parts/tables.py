"""A core's tables: constants in a fixed core, and writable memories in a reloadable one."""

from dataclasses import dataclass, replace
from functools import cached_property, reduce
from operator import or_
from typing import Any

import numpy as np
from amaranth.hdl import Cat, Const, Module, Mux, Shape, Signal, Value, signed, unsigned
from amaranth.lib import data
from amaranth.lib.memory import Memory
from amaranth.utils import ceil_log2
from numpy.typing import ArrayLike

from svmgate.base.arrays import Array
from svmgate.base.errors import DoesNotFit
from svmgate.hdl.parts.pipeline import Pipeline, register, submodule, wire

# A fixed table this short is logic: block RAM would be slower and mostly empty.
LOGIC_DEPTH = 64
# At other depths, synthesis puts a slow multiplexer behind the block RAM.
BANK_DEPTHS = (2048, 1024, 512, 256)
# Banks whose lines are joined in one clock: two levels of LUTs.
JOINED = 16
WORD_BITS = 32
OFFSET_BITS = 24


def shape_of(contents: Array) -> Shape:
    """The narrowest shape that holds every value."""
    shape = Shape.cast(range(min(int(contents.min()), 0), int(contents.max()) + 1))
    return signed(shape.width) if shape.signed else unsigned(max(shape.width, 1))


def holds(shape: Shape, contents: Array) -> bool:
    half = shape.signed << shape.width >> 1
    return bool(-half <= contents.min() and contents.max() < (1 << shape.width) - half)


def bits_of(contents: Array, width: int) -> Array:
    """Lines by bits, the first field lowest."""
    planes = [(contents >> bit & 1).astype(np.uint8) for bit in range(width)]
    return np.stack(planes, axis=-1).reshape(len(contents), contents.shape[1] * width)


def _integers(bits: Array) -> list[int]:
    return [int.from_bytes(line, "little") for line in np.packbits(bits, axis=1, bitorder="little")]


def _bank_depth(lines: int) -> int:
    return min(next(depth for depth in BANK_DEPTHS if lines > depth - BANK_DEPTHS[-1]), lines)


def logic_table(contents: Array, index: Value) -> Value:
    """`contents[index]` as plain logic, and 0 past the end."""
    shape = shape_of(contents)
    truths = _integers(bits_of(contents.reshape(-1, 1), shape.width).T)
    value = Cat(Const(truth, len(contents)).bit_select(index, 1) for truth in truths)
    return value.as_signed() if shape.signed else value


@dataclass(frozen=True, eq=False)
class Lookup:
    """Lines of fields of one shape, with room for `depth` lines. A writable one has a `port`.

    One of several `banks` has the line `first` of the whole table after its blank line.
    """

    name: str
    shape: Shape
    contents: Array
    depth: int
    port: Any = None
    number: int = 0
    first: int | None = None

    @staticmethod
    def fixed(name: str, contents: Array) -> Lookup:
        """A table that is part of the arithmetic, not of the model."""
        return Lookup(name, shape_of(contents), contents.reshape(len(contents), -1), len(contents))

    @property
    def width(self) -> int:
        return self.shape.width * self.contents.shape[1]

    @property
    def word_select_bits(self) -> int:
        """The low address bits that choose among the bus words of one line."""
        return ceil_log2(-(-self.width // WORD_BITS))

    @property
    def constant(self) -> bool:
        return self.port is None and bool((self.contents == self.contents[0]).all())

    @property
    def in_memory(self) -> bool:
        """Whether lines may come from block RAM, whose output leaves little time for logic."""
        return self.port is not None or self.depth > LOGIC_DEPTH

    @cached_property
    def _stored(self) -> tuple[Array, list[int]]:
        """`changing_bits`, and where each bit of a line is among a 0, a 1 and those."""
        columns = np.ascontiguousarray(bits_of(self.contents, self.shape.width).T)
        places = {bytes([bit]) * len(self.contents): bit for bit in range(2)}
        sources = [places.setdefault(column.tobytes(), len(places)) for column in columns]
        return np.frombuffer(b"".join(places), np.uint8).reshape(len(places), -1)[2:], sources

    @property
    def changing_bits(self) -> Array:
        """The distinct bits of a line that are not constant, each over all lines: all that is stored."""
        return self._stored[0]

    @cached_property
    def banks(self) -> list[Lookup]:
        """The table in parts as deep as block RAM is by itself. Of several, each begins with a blank line."""
        if _bank_depth(self.depth) == self.depth:
            return [self]
        banks, first, blank = [], 0, np.zeros_like(self.contents[:1])
        while left := self.depth - first:
            lines = _bank_depth(left + 1) - 1
            contents = np.concatenate([blank, self.contents[first : first + lines]])
            banks.append(replace(self, contents=contents, depth=lines + 1, first=first))
            first += lines
        return banks

    def read(self, m: Module, index: Value) -> list[Value]:
        """The fields of line `index`, one clock later."""
        index = index[: ceil_log2(self.depth)]
        if self.port is not None:
            parts = self._words(self.contents)
            line = Cat(self._memory(m, part, index, word) for word, part in enumerate(parts))
        elif self.constant:
            return [Const(int(value), self.shape) for value in self.contents[0]]
        elif not self.in_memory:
            columns = bits_of(self.contents, self.shape.width).T
            line = register(m, Cat(logic_table(column, index) for column in columns), self.name)
        else:
            columns, sources = self._stored
            known = [Const(0, 1), Const(1, 1), *self._memory(m, columns.T, index, 0)]
            line = wire(m, Cat(known[source] for source in sources), f"{self.name}_bits")
        return self._fields(line)

    def stream(self, pipe: Pipeline, index: Value) -> list[Value]:
        """The fields of line `index` from registers, at full speed however large the table is.

        Block RAM is slow and may be far away, so each bank has registers of its own on both sides.
        A bank that is not addressed rests on its blank line, so no select signal has to reach every bit.
        Takes 2 clocks from one bank, and 8 from up to `JOINED`.
        """
        if len(banks := self.banks) == 1:
            line = Cat(self.read(pipe.m, index))
            pipe.advance()
            return self._fields(pipe.cut(f"{self.name}_line", line))
        lines, index = [], pipe.cut(f"{self.name}_index", index[: ceil_log2(self.depth)])
        for bank in banks:
            own, low = Pipeline(submodule(pipe.m, f"{self.name}_from{bank.first}")), ceil_log2(bank.depth)
            place = own.cut("place", bank._place(index))
            line = Cat(bank.read(own.m, own.cut("address", Mux(place[low:] == 0, place[:low], 0))))
            own.advance()
            # The first register is bare, so that it can move into the RAM.
            lines.append(own.cut("chosen", own.cut("line", line)))
        pipe.follow(own)
        while len(lines) > 1:
            groups = [lines[at : at + JOINED] for at in range(0, len(lines), JOINED)]
            lines = pipe.cut_all(f"{self.name}_joined{pipe.delay}", [reduce(or_, group) for group in groups])
        return self._fields(pipe.cut(f"{self.name}_line", lines[0]))

    def _place(self, line: Value) -> Value:
        """Where this bank has a line of the whole table. It is 0, or past the end, for another bank's."""
        return line if self.first is None else (line + (1 - self.first)).as_unsigned()

    def _fields(self, line: Value) -> list[Value]:
        return list(data.View(data.ArrayLayout(self.shape, self.contents.shape[1]), line))

    def _memory(self, m: Module, bits: Array, index: Value, word: int) -> Value:
        memory = Memory(shape=bits.shape[1], depth=max(self.depth, 2), init=_integers(bits))
        m.submodules[f"{self.name}_{word}" if word else self.name] = memory
        if self.port is not None:
            write, select, low = memory.write_port(), self.word_select_bits, ceil_log2(self.depth)
            part, line = self.port.offset[:select], self._place(self.port.offset[select:])
            chosen = (self.port.table == self.number) & (part == word) & (line[low:] == 0)
            if self.first is not None:
                chosen &= line != 0
            m.d.comb += [write.addr.eq(line[:low]), write.data.eq(self.port.data)]
            m.d.comb += write.en.eq(register(m, self.port.enable & chosen, f"{self.name}_written"))
            # Nothing reads a line while it is written, so synthesis need not order the two.
            memory.attrs["no_rw_check"] = 1
        read = memory.read_port()
        m.d.comb += read.addr.eq(index)
        return read.data

    def _words(self, contents: Array) -> list[Array]:
        return np.split(bits_of(contents, self.shape.width), range(WORD_BITS, self.width, WORD_BITS), axis=1)

    def words(self, contents: Array) -> list[tuple[int, int]]:
        """The word addresses and words that load `contents` into this table."""
        return [
            (self.number << OFFSET_BITS | line << self.word_select_bits | word, value)
            for word, part in enumerate(self._words(contents))
            for line, value in enumerate(_integers(part))
        ]


class Tables:
    """All the tables of a core, and in `shape` whatever else a model must share to be loaded into it."""

    def __init__(self, writable: bool, **shape: object) -> None:
        self.shape = shape
        self.tables: list[Lookup] = []
        layout = data.StructLayout({"data": WORD_BITS, "offset": OFFSET_BITS, "table": 6, "enable": 1})
        self.port: Any = Signal(layout, name="load", reset_less=True) if writable else None

    @property
    def writable(self) -> bool:
        return self.port is not None

    def add(self, name: str, contents: ArrayLike, room: Shape, depth: int = 0) -> Lookup:
        """A table of `contents`: lines, or lines by fields.

        A writable table has fields of shape `room` and at least `depth` lines, for models to come.
        """
        contents = np.asarray(contents, dtype=np.int64)
        contents = contents.reshape(len(contents), -1)
        table = Lookup.fixed(name, contents)
        if self.writable:
            if not holds(room, contents):
                raise DoesNotFit(f"the model's {name} need more than a reloadable core's {room.width} bits")
            table = Lookup(name, room, contents, max(depth, len(contents)), self.port, len(self.tables) + 1)
        self.tables.append(table)
        return table
