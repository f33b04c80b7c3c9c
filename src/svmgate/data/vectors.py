"""Embeddings: one vector a row, and no labels."""

from pathlib import Path

import numpy as np

from svmgate.base.arrays import Array
from svmgate.base.errors import BadInput
from svmgate.base.files import PathLike
from svmgate.data.columns import Columns
from svmgate.data.dataset import table_of
from svmgate.data.formats.containers import CONTAINERS
from svmgate.data.formats.readers import open_grid, reading, suffix
from svmgate.data.grid import Request, check_size
from svmgate.data.roles import names_ids

# TEXMEX files: each vector is its length as an int32, then its values.
PACKED = {".fvecs": "<f4", ".ivecs": "<i4", ".bvecs": "u1"}


def read_vectors(path: PathLike, request: Request | None = None) -> Array:
    """A float32 matrix from .npy, .fvecs or any table. A table's first or last column may hold ids."""
    with reading(path):
        kind = PACKED.get(suffix(Path(path)))
        with np.errstate(over="ignore"):
            vectors = (_packed(Path(path), kind) if kind else _table(path, request)).astype(
                np.float32, order="C"
            )
        if not (finite := np.isfinite(vectors)).all():
            row, column = np.argwhere(~finite)[0]
            raise BadInput(f"row {row + 1}, dimension {column} is missing, NaN or infinite")
        return vectors


def _packed(path: Path, kind: str) -> Array:
    size = path.stat().st_size
    width = int(np.fromfile(path, "<i4", 1)[0]) if size >= 4 else 0
    if width < 1:
        raise BadInput("it does not start with the length of a vector")
    check_size(0, width)
    record = np.dtype([("length", "<i4"), ("values", kind, (width,))])
    rows, extra = divmod(size, record.itemsize)
    if extra:
        raise BadInput(f"it is cut short: row {rows + 1} lacks some of its {width} values")
    check_size(rows, width)
    records = np.fromfile(path, record)
    if (odd := records["length"] != width).any():
        raise BadInput(f"row {odd.argmax() + 1} does not have the {width} values of the first row")
    return records["values"]


def _table(path: PathLike, request: Request | None) -> Array:
    grid = open_grid(path, request if suffix(Path(path)) in CONTAINERS else None)
    kept = list(range(grid.width - bool(grid.label)))
    columns = Columns(grid, kept)
    # Arrays hold nothing but vectors.
    for end in (0, -1) if suffix(Path(path)) not in CONTAINERS else ():
        if len(kept) > 1 and _holds_ids(columns, kept[end]):
            kept.pop(end)
    return table_of([columns.as_numbers(at) for at in kept], columns.rows, named=False).values


def _holds_ids(columns: Columns, at: int) -> bool:
    named = columns.grid.names is not None and names_ids(columns.grid.name(at))
    if named or (column := columns.as_found(at)).words is not None:
        return True
    steps = np.diff(column.values)
    if len(steps) < 2 or (column.values != np.rint(column.values)).any():
        return False
    return bool((steps == 1).all() or (len(steps) >= 20 and (steps > 0).all()))
