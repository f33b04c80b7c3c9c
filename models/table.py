"""Rows of features in memory, whatever they were read from."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from svmgate.models.arrays import Array, Floats
from svmgate.models.errors import BadInput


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

    def take(self, rows: Array | slice) -> "Table":
        """The same columns for some rows."""
        return replace(self, values=self.values[rows])

    def select(self, columns: list[int]) -> "Table":
        """The same rows for some columns, in the order given."""
        names = None if self.names is None else tuple(self.names[c] for c in columns)
        categories = {new: self.categories[c] for new, c in enumerate(columns) if c in self.categories}
        return Table(self.values[:, columns], names, categories)

    @staticmethod
    def of(data: Any) -> "Table":
        """Take a Table, an array, a sparse matrix, a data frame or a list of rows."""
        if isinstance(data, Table):
            return data
        header = list(getattr(data, "columns", []))
        names = tuple(header) if header and all(isinstance(name, str) for name in header) else None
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
            try:
                values[:, index] = column.astype(np.float64)
            except (TypeError, ValueError):
                values[:, index], words = _parse(column)
                if words:
                    categories[index] = words
        return Table(values, names, categories)


def _parse(column: Array) -> tuple[Floats, tuple[str, ...]]:
    """A column of mixed objects as numbers, or else as indices into its words."""
    text = column.astype(str)
    present = ~np.isin(text, ["", "None", "nan", "<NA>"])
    values = np.full(len(column), np.nan)
    try:
        values[present] = text[present].astype(np.float64)
    except ValueError:
        words, values[present] = np.unique(text[present], return_inverse=True)
        return values, tuple(words.tolist())
    return values, ()
