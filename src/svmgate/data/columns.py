"""Whole columns, gathered from a grid's blocks and read as numbers or as words."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from itertools import compress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from svmgate.base.arrays import Array, Floats, Ints
from svmgate.base.errors import BadInput
from svmgate.data.grid import Grid, check_size, shown, strings, taken, view
from svmgate.models.words import MISSING, MISSING_NUMBER, PADDING, clean, number, readings

# Numbers and words together are categories, as in 2, 3, 4, 5more, only if they are this few.
MAX_MIXED_CATEGORIES = 12
MIN_MIXED_SHARE = 0.1
# Whatever fails this is a word, which spares a million timestamps the slow path.
_MAYBE_NUMBER = r"(?i)^[-+\x{2212}]?([\d.,'\x{a0}\x{202f}]+(e[-+]?\d+)?|0x[\da-f]+|inf|infinity|true|false)$"
_USUAL_NUMBER = r"^-?\d+([{}]\d+)?([eE][-+]?\d\d?)?$"
_ABSENT = strings(sorted(MISSING_NUMBER))


@dataclass(frozen=True, eq=False)
class Column:
    """Numbers, or indices into `words`, with NaN for a missing cell."""

    name: str
    values: Floats
    words: tuple[str, ...] | None = None

    @property
    def present(self) -> Floats:
        return self.values[~np.isnan(self.values)]

    def spelled(self) -> Array:
        """Each cell's word, and "" for a missing cell."""
        return np.array([*(self.words or ()), ""])[np.nan_to_num(self.values, nan=-1).astype(np.int64)]


@dataclass(eq=False)
class _Part:
    """One block of a column. Its `cells` are kept only if they are wanted as text, or some are words."""

    cells: pa.Array | None
    parsed: tuple[Floats, Array | None] | None = None

    def text(self) -> pa.Array:
        cells: pa.Array = pa.array(self.parsed[0]) if self.cells is None and self.parsed else self.cells
        return cells.cast(pa.string())


class Columns:
    """A grid's columns, or those `wanted`. All but the `spelled` are parsed at once, to free their text."""

    def __init__(
        self, grid: Grid, wanted: Iterable[int] = (), spelled: Collection[int] = (), first: int = 0
    ) -> None:
        self.grid, self.first, self.rows = grid, first, 0
        self._parts: dict[int, list[_Part]] = {at: [] for at in wanted or range(grid.width)}
        lines = []
        for block in grid.blocks:
            self.rows += len(block)
            check_size(self.rows, len(self._parts))
            lines.append(block.lines)
            for column, parts in self._parts.items():
                cells = block.columns[column]
                parsed = None if column in spelled else _numbers(cells, grid.marks.get(column))
                parts.append(_Part(None if parsed and parsed[1] is None else cells, parsed))
        if not self.rows:
            raise BadInput("it has no rows of data")
        self.kept, self._lines = np.arange(self.rows), np.concatenate(lines)

    def __iter__(self) -> Iterator[int]:
        return iter(self._parts)

    @property
    def lines(self) -> Ints:
        """Each row's line, if the file has lines."""
        return self._lines[self.kept] if len(self._lines) else self._lines

    def leave_out(self, rows: Ints) -> None:
        self.kept = np.delete(self.kept, rows)
        self.rows = len(self.kept)

    def words(self, column: int) -> tuple[Ints, pa.Array]:
        """The rows that hold a word instead of a number, and those words."""
        rows, words, first = [np.empty(0, np.int64)], [strings([])], 0
        for part in self._parts[column]:
            values, is_word = self._parsed(column, part)
            if is_word is not None:
                rows.append(first + np.flatnonzero(is_word))
                words.append(part.text() if is_word.all() else taken(part.text(), rows[-1] - first))
            first += len(values)
        found, text = np.concatenate(rows), pa.concat_arrays(words)
        if self.rows == first:
            return found, text
        kept = np.flatnonzero(np.isin(found, self.kept, kind="table"))
        return np.searchsorted(self.kept, found[kept]), taken(text, kept)

    def place(self, row: int, column: int | None = None) -> str:
        row = int(self.kept[row])
        line = f" ({self.grid.line(int(self._lines[row]))})" if len(self._lines) else ""
        name = "" if column is None else f", column {shown(self.grid.name(column))}"
        return f"row {self.first + row + 1}{line}{name}"

    def as_numbers(self, column: int) -> Column:
        values, is_word = self.numbers(column)
        if is_word.any():
            raise self._stray(column, is_word)
        return Column(self.grid.name(column), values)

    def finite(self, at: int, column: Column) -> Column:
        if (infinite := np.isinf(column.values)).any():
            advice = "correct it, or empty the cell to mark it as missing"
            raise BadInput(f"{self.place(int(infinite.argmax()), at)}: the value is infinite; {advice}")
        return column

    def as_words(self, column: int, missing: Collection[str] = MISSING) -> Column:
        words, codes = self._spellings(column)
        kept = np.array([word not in missing for word in words])
        values = np.where(kept, np.cumsum(kept) - 1, np.nan)[codes]
        return Column(self.grid.name(column), values, tuple(compress(words, kept.tolist())))

    def as_found(self, column: int, loose: bool = False) -> Column:
        """Numbers if every cell holds one, and words if many do not.

        A few words among numbers are a fault, except in a `loose` column, such as one of ids.
        """
        values, is_word = self.numbers(column)
        words, numbers = int(is_word.sum()), values[~np.isnan(values)]
        if not words:
            return Column(self.grid.name(column), values)
        found = self.as_words(column)
        if loose:
            return found
        kinds, mark = found.words or (), self.grid.marks.get(column)
        often = words > 1 and words >= MIN_MIXED_SHARE * (words + len(numbers))
        mixed = often and len(kinds) <= MAX_MIXED_CATEGORIES
        wordy = words > len(numbers) and 2 * len(np.unique(numbers)) <= len(kinds)
        # Categories made of numbers that failed to parse would lose their order without a sign.
        if not (mixed or wordy) or any(readings(word) and number(word, mark) is None for word in kinds[:100]):
            raise self._stray(column, is_word)
        return found

    def release(self, column: int) -> None:
        del self._parts[column]

    def numbers(self, column: int) -> tuple[Floats, Array]:
        """The values, and a mask of the cells that hold a word instead."""
        parsed = [self._parsed(column, part) for part in self._parts[column]]
        masks = [np.zeros(len(values), dtype=bool) if mask is None else mask for values, mask in parsed]
        values, is_word = np.concatenate([values for values, _ in parsed]), np.concatenate(masks)
        return (values, is_word) if len(values) == self.rows else (values[self.kept], is_word[self.kept])

    def _parsed(self, column: int, part: _Part) -> tuple[Floats, Array | None]:
        part.parsed = part.parsed or _numbers(part.cells, self.grid.marks.get(column))
        return part.parsed

    def _spellings(self, column: int) -> tuple[list[str], Ints]:
        text = pa.concat_arrays([part.text() for part in self._parts[column]])
        return spellings(text if len(text) == self.rows else taken(text, self.kept))

    def _stray(self, column: int, is_word: Array) -> BadInput:
        row = int(is_word.argmax())
        words, codes = self._spellings(column)
        word = words[codes[row]]
        if len(values := readings(word)) == 2:
            problem = f"could be {values[',']:g} or {values['.']:g}; write it with a decimal point or no mark"
        elif values:
            problem = "has another decimal mark than the numbers above it"
        else:
            problem = "is not a number; correct it, or empty the cell to mark it as missing"
        return BadInput(f"{self.place(row, column)}: {shown(word)} {problem}")


def completed(marks: dict[int, str], width: int, presumed: str | None = None) -> dict[int, str]:
    """A column that shows no mark takes the one that most columns show, or else the one `presumed`."""
    usual = max(".,", key=list(marks.values()).count) if marks else presumed
    return dict.fromkeys(range(width), usual) | marks if usual else {}


def decimal_mark(cells: Iterable[str]) -> str | None:
    """The mark of most cells that can be read in only one way."""
    votes = [next(iter(values)) for values in map(readings, cells) if len(values) == 1]
    return max(".,", key=votes.count) if votes else None


def _numbers(cells: pa.Array, mark: str | None) -> tuple[Floats, Array | None]:
    """The cells as floats, NaN where they hold none, and a mask of those that hold a word instead."""
    if not pa.types.is_string(cells.type):
        return pc.cast(cells, pa.float64(), safe=False).to_numpy(zero_copy_only=False), None
    if not cells.null_count and (values := _plain_numbers(cells, mark)) is not None:
        return values, None
    cells = pc.utf8_trim(pc.coalesce(cells, strings([""])[0]), PADDING)
    values, is_word = np.full(len(cells), np.nan), np.zeros(len(cells), dtype=bool)
    usual = pc.match_substring_regex(cells, _USUAL_NUMBER.format(mark or "."))
    values[view(usual)] = _plain_numbers(cells.filter(usual), mark)
    rest = np.flatnonzero(~view(usual))
    encoded = pc.dictionary_encode(taken(cells, rest))
    words, codes = encoded.dictionary, view(encoded.indices)
    maybe, found = pc.match_substring_regex(words, _MAYBE_NUMBER), np.full(len(words), np.nan)
    found[view(maybe)] = np.array([number(clean(w), mark) for w in words.filter(maybe).to_pylist()], float)
    values[rest], is_word[rest] = found[codes], (np.isnan(found) & ~view(pc.is_in(words, _ABSENT)))[codes]
    return values, is_word if is_word.any() else None


def spellings(cells: pa.Array) -> tuple[list[str], Ints]:
    """The distinct words in order, and each cell's index into them. A null is the empty word."""
    text = pc.utf8_trim(pc.cast(cells, pa.string()), PADDING)
    encoded = pc.dictionary_encode(pc.coalesce(text, strings([""])[0]))
    words, codes = encoded.dictionary, view(encoded.indices)
    if pc.all(pc.string_is_ascii(words)).as_py() is False:
        encoded = pc.dictionary_encode(strings([clean(word) for word in words.to_pylist()]))
        words, codes = encoded.dictionary, view(encoded.indices)[codes]
    order = pc.sort_indices(words)
    return words.take(order).to_pylist(), np.argsort(view(order))[codes]


def _plain_numbers(cells: pa.Array, mark: str | None) -> Floats | None:
    """Arrow's own parser, for the usual column."""
    if mark == ",":
        if pc.any(pc.match_substring(cells, ".")).as_py():
            return None
        cells = pc.replace_substring(cells, ",", ".")
    try:
        # A cast that fails costs much for each bad cell, so a few cells are tried first.
        cells[:32].cast(pa.float64())
        return view(cells.cast(pa.float64()))
    except pa.ArrowInvalid:
        return None
