"""Files of named arrays: which array holds the rows, and which their labels."""

import math
import re
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from svmgate.base.arrays import Array
from svmgate.base.errors import BadInput
from svmgate.data.binary import check_archive, plain
from svmgate.data.grid import (
    BLOCK_CELLS,
    MAX_UNPACKED_BYTES,
    Block,
    Grid,
    Request,
    check_size,
    distinct,
    listed,
)
from svmgate.data.labels import spaced

_PART = re.compile(r"(train|test|val)(?:ing|idation|id)?(?![b-df-hjkm-rt-w]|al|ue)")
_ROWS = re.compile(r"x|data|features?|images?|inputs?")
_LABELS = re.compile(r"y|targets?|labels?|class(es)?")


def _numpy(path: Path) -> dict[str, Any]:
    try:
        if path.suffix.lower() == ".npy":
            return {path.stem: np.lib.format.open_memmap(path, "r")}
        check_archive(path, MAX_UNPACKED_BYTES)
        with np.load(path) as arrays:
            return {name: np.asarray(array) for name, array in arrays.items()}
    except ValueError as error:
        if "object" not in str(error).lower():
            raise
        raise BadInput("it holds pickled objects; save them as numbers, or text with astype(str)") from error


def _part(name: str) -> str | None:
    return (found := _PART.search(spaced(name))) and found[1]


def _role(name: str) -> str:
    """What is left of `X_train` or `train_set_x` without its part."""
    return _PART.sub("", spaced(name)).replace("set", "").strip()


def read_arrays(path: Path, request: Request) -> Grid:
    """A file with training and test arrays gives the first to train on, and the others to a model."""
    arrays = _numpy(path)
    holds = listed(list(arrays))
    headings = next((arrays.pop(key) for key in ("feature_names", "columns") if key in arrays), None)
    parts = {_part(key) for key, array in arrays.items() if array.ndim > 1}
    part = "test" if request.answered and "test" in parts else "train"
    if part in parts:
        arrays = {key: array for key, array in arrays.items() if _part(key) == part}
    tables = [key for key, array in arrays.items() if array.ndim > 1]
    tables = [key for key in tables if _ROWS.fullmatch(_role(key))] or tables
    if len(tables) != 1:
        raise BadInput(f"it must hold one matrix X and may hold labels y; it holds {holds}")
    matrix = arrays.pop(tables[0])
    rows, width = matrix.shape[0], math.prod(matrix.shape[1:])
    labels = [key for key, array in arrays.items() if array.shape in ((rows,), (rows, 1))]
    labels = [key for key in labels if _LABELS.fullmatch(_role(key))] or labels
    if len(labels) > 1 or (not labels and "y" in map(_role, arrays)):
        raise BadInput(f"it must hold one label for each row of X, as y; it holds {holds}")
    check_size(rows if request.whole else 0, width)
    names = None
    if headings is not None and headings.shape == (width,):
        names = distinct(chain(headings.astype(str).tolist(), labels))
    blocks = matrix_blocks(matrix, arrays[labels[0]].ravel() if labels else None)
    remarks = [f"Read the arrays {listed(tables + labels)}."] if len(parts) > 1 else []
    tested = {"train", "test"} <= parts
    label = next(iter(labels), None)
    return Grid(width + len(labels), blocks, names, remarks=remarks, label=label, tested=tested)


def matrix_blocks(matrix: Any, labels: Array | None) -> Iterator[Block]:
    """A picture becomes a row in C order."""
    # Each column of a block costs as much as thousands of its cells, so these blocks are long.
    step = max(8 * BLOCK_CELLS // max(math.prod(matrix.shape[1:]), 1), 1)
    for start in range(0, matrix.shape[0], step):
        rows = matrix[start : start + step]
        rows = rows.toarray() if hasattr(rows, "toarray") else rows
        columns = list(np.ascontiguousarray(rows.reshape(len(rows), -1).T, rows.dtype.newbyteorder("=")))
        if labels is not None:
            columns.append(labels[start : start + step].astype(labels.dtype.newbyteorder("=")))
        yield Block([plain(pa.array(column), "an array") for column in columns])
