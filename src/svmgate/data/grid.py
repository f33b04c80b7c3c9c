"""What every file format is read into: blocks of cells that have no roles yet."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from svmgate.base.arrays import Array, Ints
from svmgate.base.errors import BadInput
from svmgate.models.words import clean, find_name

# Rows and cells are limited only where a file is held in memory whole.
MAX_ROWS = 20_000_000
MAX_COLUMNS = 32_768
MAX_CHANNELS = 64
MAX_CELLS = 250_000_000
MAX_LINE = 4 << 20
MAX_UNPACKED_BYTES = 4 << 30
# ARFF, LIBSVM and sheets are parsed whole, into Python objects many times their size.
MAX_PARSED_BYTES = 512 << 20
BLOCK_CELLS = 1 << 19
NAMED_LINES = 5
# Lines are numbered through all the files of a folder, with this many for each.
FILE_LINES = 1 << 32


@dataclass(frozen=True)
class Request:
    """What the caller knows. A model's `names` and category `words` tell a header from a row of data.

    `indices` are a model's feature numbers, which a few rows of a sparse file do not reveal, and
    `skipped` are the lines above the data in its training file. A `tolerant` reader counts the lines that
    it cannot read, where another stops at the first. `array` picks one in a file of several.
    """

    whole: bool = True
    names: frozenset[str] = frozenset()
    words: frozenset[str] = frozenset()
    indices: range | None = None
    skipped: frozenset[str] = frozenset()
    tolerant: bool = False
    signal: bool = False
    array: str | None = None
    label: str | int | None = None

    @property
    def answered(self) -> bool:
        """Whether the rows are for a trained model."""
        return self.indices is not None


@dataclass(frozen=True, eq=False)
class Block:
    """Some rows, as one Arrow array a column. `lines` says where a text file or a sheet has them."""

    columns: list[pa.Array]
    lines: Ints = field(default_factory=lambda: np.empty(0, np.int64))

    def __len__(self) -> int:
        return len(self.columns[0])

    def take(self, rows: Array) -> Block:
        """The rows of a mask, or those at some places."""
        if rows.dtype == bool:
            return self if rows.all() else self.take(np.flatnonzero(rows))
        return Block(
            [taken(column, rows) for column in self.columns],
            self.lines[rows] if len(self.lines) else self.lines,
        )


@dataclass(eq=False)
class Lost:
    """The lines among the data that are no whole rows, and what is wrong with the `first` few.

    `spilled` counts what lines that are too long have in the table's last column. `headings` are those of
    the lines that start a new segment as the file started, and so have cost no row.
    """

    lines: list[int] = field(default_factory=list)
    first: dict[int, str] = field(default_factory=dict)
    spilled: Counter[str] = field(default_factory=Counter)
    headings: list[int] = field(default_factory=list)
    # By column, the lines whose first or last cell is empty, as after a cut at a separator.
    open_ends: defaultdict[int, list[Ints]] = field(default_factory=lambda: defaultdict(list))

    def add(self, lines: Ints, fault: Callable[[int], str]) -> None:
        self.lines += lines.tolist()
        found = {int(line): fault(at) for at, line in enumerate(lines[:NAMED_LINES])}
        self.first = dict(sorted((found | self.first).items())[:NAMED_LINES])

    def take_over(self, other: Lost, first: int) -> None:
        """Add another file's lines, numbered from `first`."""
        faults = list(other.first.values())
        self.add(first + np.sort(np.array(other.lines, dtype=np.int64)), faults.__getitem__)
        self.spilled += other.spilled
        self.headings += [first + line for line in other.headings]
        for column, lines in other.open_ends.items():
            self.open_ends[column] += [first + some for some in lines]


@dataclass(frozen=True, eq=False)
class Grid:
    """An open file. `marks` holds each column's decimal mark; the cells of those `marked` show it."""

    width: int
    blocks: Iterator[Block]
    names: tuple[str, ...] | None = None
    marks: dict[int, str] = field(default_factory=dict)
    remarks: list[str] = field(default_factory=list)
    # A LIBSVM file numbers its features.
    indices: range | None = None
    # LIBSVM and .npz files keep their labels apart. They come as the last column, with this name.
    label: str | None = None
    marked: frozenset[int] = frozenset()
    skipped: tuple[str, ...] = ()
    # Whether the file keeps test rows apart, which are what a model reads of it.
    tested: bool = False
    lost: Lost | None = None
    # For signals: the seconds between samples if a setting gives them, and the time in front of each line.
    step: float | None = None
    stamps: list[pa.Array] = field(default_factory=list)
    # For a folder: its files, and their groups if their paths name them.
    files: tuple[str, ...] = ()
    groups: tuple[str, ...] = ()

    def line(self, number: int) -> str:
        file, line = divmod(number, FILE_LINES)
        return f"line {line}" + (f" of {self.files[file]}" if self.files else "")

    def name(self, column: int) -> str:
        if self.label and column == self.width - 1:
            return self.label
        return self.names[column] if self.names else str(column)

    def find(self, key: str | int, purpose: str) -> int:
        """The column of this name, or else at this position."""
        if isinstance(key, str) and (column := self.named(key)) is not None:
            return column
        if str(key).removeprefix("-").isdecimal() and -self.width <= int(key) < self.width:
            return int(key) % self.width
        choices = f"a position from 0 to {self.width - 1}"
        if self.names:
            choices += f" or one of {listed(list(self.names))}"
        raise BadInput(f"there is no column {key!r} {purpose}; give {choices}")

    def named(self, name: str) -> int | None:
        """The column of this name, or the only one whose name differs just in case and spacing."""
        return self.width - 1 if name == self.label else find_name(name, self.names or ())


def distinct(names: Iterable[str]) -> tuple[str, ...]:
    """Names that tell columns apart: a blank gets the name that pandas gives it, and a repeat a count."""
    result: dict[str, None] = {}
    repeats: Counter[str] = Counter()
    for column, name in enumerate(names):
        name = unique = clean(name) or f"Unnamed: {column}"
        while unique in result:
            repeats[name] += 1
            unique = f"{name}.{repeats[name]}"
        result[unique] = None
    return tuple(result)


def listed(words: list[str], most: int = 12) -> str:
    return ", ".join(map(shown, words[:most])) + (", ..." if len(words) > most else "")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def shown(text: str) -> str:
    """A user's text in a message: quoted, short, and free of control characters."""
    return repr(text if len(text) <= 60 else text[:57] + "...")


def check_size(rows: int, columns: int) -> None:
    for count, limit, what in (
        (columns, MAX_COLUMNS, "columns"),
        (rows, MAX_ROWS, "rows"),
        (rows * columns, MAX_CELLS, "cells"),
    ):
        if count > limit:
            raise BadInput(f"it has more than the limit of {limit:,} {what}")


def check_unpacked(size: int, limit: int = MAX_UNPACKED_BYTES) -> None:
    if size > limit:
        raise BadInput(f"its contents are larger than the limit of {limit >> 20:,} MiB")


def strings(cells: list[str] | tuple[str, ...]) -> pa.Array:
    """An Arrow array of text. `pa.array` would import pandas, which takes a third of a second."""
    encoded = [cell.encode() for cell in cells]
    offsets = np.cumsum([0, *map(len, encoded)], dtype=np.int32)
    return pa.StringArray.from_buffers(len(cells), pa.py_buffer(offsets), pa.py_buffer(b"".join(encoded)))


def taken(column: pa.Array, rows: Ints) -> pa.Array:
    """Some cells of a column, likewise without pandas."""
    return column.take(pa.Array.from_buffers(pa.int64(), len(rows), [None, pa.py_buffer(rows.astype("i8"))]))


def view(array: pa.Array) -> Array:
    """Numbers or flags in NumPy, likewise."""
    flags = pa.types.is_boolean(array.type)
    return np.from_dlpack(array.cast(pa.uint8())).view(bool) if flags else np.from_dlpack(array)
