"""One table in memory, whose columns have no roles yet."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import pyarrow as pa

from svmgate.base.arrays import Array, Floats
from svmgate.data.columns import Column, Columns
from svmgate.data.damage import leave_out_damage
from svmgate.data.formats.readers import open_grid, reading
from svmgate.data.grid import Block, Grid, Request
from svmgate.data.labels import names_label
from svmgate.data.sources.apart import with_labels_from
from svmgate.data.totals import total_rows
from svmgate.models.words import folded
from svmgate.recordings.recording import Key, Wanted
from svmgate.recordings.stored import Matrix


@dataclass(frozen=True, eq=False)
class Sheet:
    """`values` has NaN where a cell holds no number, and `words` counts each column's cells of text."""

    path: Path
    grid: Grid
    columns: Columns
    values: list[Floats]
    words: list[int]

    @classmethod
    def read(cls, path: Path, wanted: Wanted) -> Self:
        matrix = Matrix.open(path) if path.suffix.lower() == ".npy" else None
        names = frozenset(map(folded, wanted.names or ()))
        request = Request(names=names, tolerant=True, signal=True, array=wanted.array, label=wanted.label)
        with reading(path):
            if matrix:
                grid = Grid(matrix.channels, iter([Block(list(map(pa.array, matrix[:].T)))]))
            else:
                grid = open_grid(path, request)
            if wanted.row_labels:
                grid = with_labels_from(grid, wanted.row_labels, None)
        return cls.of(path, grid, wanted)

    @classmethod
    def of(cls, path: Path, grid: Grid, wanted: Wanted) -> Self:
        with reading(path):
            every = range(grid.width)
            # Labels and groups keep their spelling, as in 007.
            given = {folded(str(key)) for key in (wanted.label, wanted.label_column, wanted.group)}
            spelled = [at for at in every if folded(grid.name(at)) in given or names_label(grid.name(at))]
            columns = Columns(grid, spelled=[*spelled, every[-1]])
            # Only a caption makes a total suspect here: among many files, some sample is a mean by chance.
            if any(columns.numbers(at)[1][-10:].any() for at in every) and len(totals := total_rows(columns)):
                grid.remarks.append(f"Left out the total in {path.name}, {columns.place(int(totals[0]))}.")
                columns.leave_out(totals)
            dropped = {folded(str(key)) for key in wanted.drop}
            used = [at for at in every if not dropped & {folded(grid.name(at)), str(at)}]
            classes = [at for at in spelled if wanted.task != "regression"]
            grid.remarks.extend(f"{path.name}: {line}" for line in leave_out_damage(columns, used, classes))
            parsed = [(values, int(words.sum())) for values, words in map(columns.numbers, every)]
        return cls(path, grid, columns, [values for values, _ in parsed], [words for _, words in parsed])

    @property
    def breaks(self) -> Array:
        """For each sample but the first, whether a line was lost in front of it."""
        if not (self.grid.lost and self.grid.lost.lines):
            return np.zeros(self.columns.rows - 1, dtype=bool)
        return np.diff(np.searchsorted(np.sort(self.grid.lost.lines), self.columns.lines)) > 0

    def samples(self, channels: Iterable[int]) -> Floats:
        return np.column_stack([self.numbers(at) for at in channels])

    def numbers(self, at: int) -> Floats:
        """The column, which must hold nothing else."""
        values = self.columns.as_numbers(at).values if self.words[at] else self.values[at]
        return self.columns.finite(at, Column(self.grid.name(at), values)).values


def has_column(path: Path, key: Key, array: str | None) -> bool:
    if isinstance(key, int) or key.isdecimal():
        return True
    with reading(path):
        return (
            path.suffix.lower() != ".npy"
            and open_grid(path, Request(signal=True, tolerant=True, array=array)).named(key) is not None
        )
