"""Whole columns, gathered from a grid's blocks and read as numbers or as words."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from itertools import compress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from svmgate.base.arrays import Array, Floats, Ints
from svmgate.base.errors import BadInput
from svmgate.data import cells
from svmgate.data.grid import Block, Grid, check_size, shown, taken
from svmgate.models.words import MISSING, number, readings

# Numbers and words together are categories, as in 2, 3, 4, 5more, only if they are this few.
MAX_MIXED_CATEGORIES = 12
MIN_MIXED_SHARE = 0.1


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


class Columns:
    """Some of a grid's columns. All but those `spelled` are parsed as they come, which frees their text."""

    def __init__(
        self,
        grid: Grid,
        blocks: Iterable[Block],
        wanted: Iterable[int],
        spelled: Collection[int],
        first: int = 0,
    ) -> None:
        self.grid, self.first, self.rows = grid, first, 0
        self._parts: dict[int, list[Floats | pa.Array]] = {column: [] for column in wanted}
        self._lines: list[Ints] = []
        for block in blocks:
            self.rows += len(block)
            check_size(self.rows, len(self._parts))
            self._lines += [block.lines] if len(block.lines) else []
            for column, parts in self._parts.items():
                parts.append(block.columns[column])
                if column not in spelled:
                    values, words = cells.numbers(parts[-1], grid.marks.get(column))
                    parts[-1] = values if words is None else parts[-1]
        if not self.rows:
            raise BadInput("it has no rows of data")
        self.kept = np.arange(self.rows)

    def __iter__(self) -> Iterator[int]:
        return iter(self._parts)

    def leave_out(self, rows: Ints) -> None:
        self.kept = np.delete(self.kept, rows)
        self.rows = len(self.kept)

    def matching(self, column: int, pattern: str) -> dict[int, str]:
        """The cells of text that hold the pattern, by row."""
        found: dict[int, str] = {}
        first = 0
        for part in self._parts[column]:
            if not isinstance(part, np.ndarray) and pa.types.is_string(part.type):
                rows = pc.indices_nonzero(pc.match_substring_regex(part, pattern))
                found |= {first + row: part[row].as_py() for row in rows.to_pylist()}
            first += len(part)
        return found

    def place(self, row: int, column: int | None = None) -> str:
        row = int(self.kept[row])
        line = f" (line {np.concatenate(self._lines)[row]})" if self._lines else ""
        name = "" if column is None else f", column {shown(self.grid.name(column))}"
        return f"row {self.first + row + 1}{line}{name}"

    def as_numbers(self, column: int) -> Column:
        values, is_word = self.numbers(column)
        if is_word.any():
            raise self._stray(column, is_word)
        return Column(self.grid.name(column), values)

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
        words, numbers = int(is_word.sum()), int((~np.isnan(values)).sum())
        if not words:
            return Column(self.grid.name(column), values)
        found = self.as_words(column)
        if loose:
            return found
        spellings = found.words or ()
        few = len(spellings) <= MAX_MIXED_CATEGORIES
        mixed = few and words > 1 and words >= MIN_MIXED_SHARE * (words + numbers)
        distinct_numbers = len(np.unique(values[~np.isnan(values)]))
        if not (mixed or (words > numbers and 2 * distinct_numbers <= len(spellings))):
            raise self._stray(column, is_word)
        # Categories made of numbers that failed to parse would lose their order without a sign.
        if any(
            readings(word) and number(word, self.grid.marks.get(column)) is None for word in spellings[:100]
        ):
            raise self._stray(column, is_word)
        return found

    def release(self, column: int) -> None:
        del self._parts[column]

    def numbers(self, column: int) -> tuple[Floats, Array]:
        """The values, and a mask of the cells that hold a word instead."""
        mark = self.grid.marks.get(column)
        parsed = [
            (part, None) if isinstance(part, np.ndarray) else cells.numbers(part, mark)
            for part in self._parts[column]
        ]
        masks = [np.zeros(len(values), dtype=bool) if mask is None else mask for values, mask in parsed]
        values, is_word = np.concatenate([values for values, _ in parsed]), np.concatenate(masks)
        return (values, is_word) if len(values) == self.rows else (values[self.kept], is_word[self.kept])

    def _spellings(self, column: int) -> tuple[list[str], Ints]:
        parts = [pa.array(part) if isinstance(part, np.ndarray) else part for part in self._parts[column]]
        text = pa.concat_arrays([part.cast(pa.string()) for part in parts])
        return cells.spellings(text if len(text) == self.rows else taken(text, self.kept))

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
