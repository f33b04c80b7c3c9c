"""Rows of features in memory, whatever they were read from."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import compress
from numbers import Real
from typing import Any

import numpy as np

from svmgate.base.arrays import Array, Floats
from svmgate.base.errors import BadInput
from svmgate.models.words import MISSING_NUMBER, clean, number


@dataclass(frozen=True, eq=False)
class Table:
    """One matrix of floats, with NaN for a missing cell.

    A categorical column holds indices into `categories[column]`. `names` is None when the columns
    have no names, and they are then matched to a model by position.
    """

    values: Floats
    names: tuple[str, ...] | None = None
    categories: dict[int, tuple[str, ...]] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.values)

    def take(self, rows: Array | slice) -> Table:
        """The same columns for some rows."""
        return replace(self, values=self.values[rows])

    def select(self, columns: list[int]) -> Table:
        """The same rows for some columns, in the order given."""
        names = None if self.names is None else tuple(self.names[c] for c in columns)
        categories = {new: self.categories[c] for new, c in enumerate(columns) if c in self.categories}
        return Table(self.values[:, columns], names, categories)

    @staticmethod
    def of(data: Any, spelled: bool = False) -> Table:
        """Take a Table, an array, a sparse matrix, a data frame or a list of rows.

        A column of text that spells numbers becomes those numbers, unless it is to stay `spelled`.
        """
        if isinstance(data, Table):
            return data
        names = tuple(map(str, getattr(data, "columns", []))) or None
        cells = data.toarray() if hasattr(data, "toarray") else data
        cells = np.asarray(cells, dtype=object if isinstance(cells, list | tuple) else None)
        if cells.ndim != 2:
            raise BadInput(f"features must be rows of columns, all of one length; got shape {cells.shape}")
        if cells.dtype.kind in "biuf":
            return Table(cells.astype(np.float64, copy=False), names)
        if cells.dtype.kind not in "OUS":
            raise BadInput(f"features must be real numbers or text; got {cells.dtype}")
        values, categories = np.empty(cells.shape), {}
        for index, column in enumerate(cells.T):
            if all(issubclass(kind, Real) for kind in set(map(type, column))):
                values[:, index] = column
                continue
            words, values[:, index] = _words(column)
            numbers = [None] if spelled else [number_or_gap(word) for word in words]
            if None in numbers:
                categories[index] = words
            else:
                values[:, index] = decoded(values[:, index], numbers)
        return Table(values, names, categories)


def number_or_gap(word: str, mark: str | None = None) -> float | None:
    """The value of a cell in a column of numbers: NaN if it is missing, and None if it is a word."""
    return np.nan if (word := clean(word)) in MISSING_NUMBER else number(word, mark)


def decoded(indices: Floats, values: Sequence[float | None]) -> Floats:
    """The value at each index, and NaN where the index is."""
    return np.array([*values, np.nan], dtype=float)[np.nan_to_num(indices, nan=-1).astype(np.int64)]


def _words(column: Array) -> tuple[tuple[str, ...], Floats]:
    """The distinct words of a column of objects, and each cell's index into them."""
    text = [cell.decode() if isinstance(cell, bytes) else str(cell) for cell in column]
    # The word "None" is a word, and the object None is a gap, as are pandas' and NumPy's own.
    present = [
        isinstance(cell, str) or word not in ("None", "nan", "<NA>", "NaT")
        for cell, word in zip(column, text, strict=True)
    ]
    places = {word: at for at, word in enumerate(sorted(set(compress(text, present)) - {""}))}
    return tuple(places), np.where(present, [places.get(word, np.nan) for word in text], np.nan)
