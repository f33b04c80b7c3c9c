"""Data files as users have them."""

import csv
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from svmgate.data.dataset import Dataset, label_indices
from svmgate.data.vectors import read_vectors
from svmgate.models.files import PathLike
from svmgate.models.model import Model
from svmgate.models.table import Table

__all__ = ["Dataset", "label_indices", "read_all", "read_dataset", "read_rows", "read_vectors"]


def _read(path: PathLike) -> tuple[list[str], np.ndarray]:
    with Path(path).open(newline="") as file:
        names, *rows = csv.reader(file)
    return names, np.array(rows)


def _table(names: list[str], cells: np.ndarray, kept: list[int]) -> Table:
    table = Table.of(cells[:, kept])
    return Table(table.values, tuple(names[c] for c in kept), table.categories)


def read_dataset(
    path: PathLike,
    *,
    label: str | int | None = None,
    drop: Sequence[str | int] = (),
    group: str | int | None = None,
    task: str = "classification",
) -> Dataset:
    names, cells = _read(path)
    at = len(names) - 1 if label is None else names.index(label) if label in names else int(label)
    y = cells[:, at].astype(float) if task == "regression" else cells[:, at]
    kept = [c for c in range(len(names)) if c != at and names[c] not in drop]
    summary = {"rows": len(y), "features": len(kept), "classes": len(set(y)), "label": names[at]}
    summary |= {"left_out": {}, "split": {"kind": "shuffled", "reason": "the rows are in no order"}}
    return Dataset(_table(names, cells, kept), y, names[at], None, summary)


def read_all(path: PathLike, model: Model, *, label: str | int | None = None) -> Dataset:
    names, cells = _read(path)
    kept = [names.index(name) for name in model.schema.columns] if model.schema.named else None
    kept = kept or list(range(len(model.schema.columns)))
    y = cells[:, -1] if len(names) > len(kept) else None
    summary = {"rows": len(cells), "features": len(kept)}
    return Dataset(_table(names, cells, kept), y, None if y is None else names[-1], None, summary)


def read_rows(path: PathLike, model: Model, *, label: str | int | None = None) -> Iterator[Dataset]:
    yield read_all(path, model, label=label)
