"""Files of named arrays: which array holds the rows, and which their labels."""

import math
import re
from collections.abc import Iterator
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from svmgate.base.arrays import Array
from svmgate.base.errors import BadInput
from svmgate.data.formats.binary import plain
from svmgate.data.formats.containers import load_arrays
from svmgate.data.grid import (
    BLOCK_CELLS,
    MAX_CHANNELS,
    Block,
    Grid,
    Request,
    check_size,
    distinct,
    listed,
    shown,
)
from svmgate.data.labels import names_label, spaced
from svmgate.data.roles import names_source, names_time

_PART = re.compile(r"(?:\b|(?<=\b[xy]))(train|test|val)(?:ing|idation|id)?(?=[xy]?\b|set|data|label|image)")
_ROWS = re.compile(r"x|data|features?|images?|inputs?")
_LABELS = re.compile(r"y|targets?|labels?|class(es)?")
_HEADINGS = re.compile(r"(feature|column|variable) ?names|columns")
_RATE = re.compile(r"fs|sr|(sample|sampling)? ?rate")
# A vector that is this short, beside longer ones, holds settings.
SHORT = 16


def _part(name: str) -> str | None:
    return (found := _PART.search(spaced(name))) and found[1]


def _role(name: str) -> str:
    """What is left of `X_train` or `set/train_set_x` without its group and its part."""
    return _PART.sub("", spaced(name.rpartition("/")[2])).replace("set", "").strip()


def counterpart(name: str) -> str:
    """The name of a training array's test array."""
    return re.sub("(T|t)rain", r"\1est", name.replace("TRAIN", "TEST"))


def _length(array: Any) -> int | None:
    """A vector's length, whether it stands or lies."""
    return math.prod(array.shape) if array.ndim == 1 or (array.ndim == 2 and 1 in array.shape) else None


def read_arrays(path: Path, request: Request) -> Grid:
    """A file with training and test arrays gives the first to train on, and the others to a model."""
    everything = load_arrays(path)
    sizes = [f"{shown(key)} {array.shape or ''}".strip() for key, array in everything.items()]
    holds = f"it holds {', '.join(sizes[:20]) or 'no arrays'}"
    arrays = {key: array for key, array in everything.items() if array.ndim and all(array.shape)}
    for key in () if request.array else everything.keys() - arrays.keys():
        if _ROWS.fullmatch(_role(key)) and everything[key].dtype.kind == "U":
            raise BadInput(f"{holds}; save {shown(key)} as a plain array of real numbers, or use --array")
    headings = [arrays.pop(key).ravel() for key in list(arrays) if _HEADINGS.fullmatch(_role(key))]
    arrays, keys = _pick(arrays, request, holds)
    tables = [_upright(arrays.pop(key), request if len(keys) == 1 else Request()) for key in keys]
    label, labels = _labels(arrays, tables[0].shape, request, holds)
    if tables[0].ndim == 2 and len(keys) == 1:
        down, across = tables[0].shape
        # MATLAB's toolboxes keep a sample in each column.
        if len(labels) != down if label else request.signal and across > max(down, MAX_CHANNELS):
            tables = [tables[0].T]
    elif request.signal and tables[0].ndim > 2:
        raise BadInput(f"a recording is samples by channels, but {shown(keys[0])} is {tables[0].shape}")
    width = sum(math.prod(table.shape[1:]) for table in tables)
    check_size(tables[0].shape[0] if request.whole else 0, width)
    names = [key.rpartition("/")[2] for key in keys] if len(keys) > 1 else []
    names = next((words.astype(str).tolist() for words in headings if len(words) == width), names)
    last = [label] if label else []
    return Grid(
        width + len(last),
        matrix_blocks([*tables, *[labels[:, None]] * len(last)]),
        distinct(names + last) if names else None,
        remarks=[f"Read the arrays {listed(keys + last)}."] * (len(keys + last + headings) < len(everything)),
        label=label,
        tested=all(counterpart(key) in everything.keys() - {key} for key in keys),
        step=_step(everything),
    )


def _pick(arrays: dict[str, Any], request: Request, holds: str) -> tuple[dict[str, Any], list[str]]:
    """The arrays of the part that is meant, and the names of those that hold its rows."""
    picked = [key for key in arrays if request.array and _is_meant(key, request.array)]
    tables = [key for key, array in arrays.items() if _length(array) is None or _ROWS.fullmatch(_role(key))]
    parts = [_part(key) for key in picked or tables]
    wishes = ["test"] * request.answered + ["train", *parts[: len(picked)]]
    if part := next((part for part in wishes if part in parts), None):
        arrays = {key: array for key, array in arrays.items() if _part(key) == part}
    keys = [key for key in picked if key in arrays] or _tables(arrays)
    # A trained model remembers an array's name, which a file of no other rows need not share.
    if request.array and not picked and not (request.answered and len(arrays) <= 2 and len(keys) == 1):
        raise BadInput(f"it has no array {shown(request.array)}; {holds}")
    if not keys:
        raise BadInput(f"{holds}; save the rows as a plain array of numbers")
    lengths = {_length(arrays[key]) for key in keys}
    if len(keys) > 1 and (None in lengths or len(lengths) > 1):
        raise BadInput(f"{holds}; pick the one with the rows with --array")
    return arrays, keys


def _upright(array: Any, request: Request) -> Any:
    """A vector is a column, unless it is as long as a model's row."""
    if (length := _length(array)) is None:
        return array
    is_row = length == len(request.indices or ()) and array.shape != (length, 1)
    return array.reshape((1, length) if is_row else (length, 1))


def _step(arrays: dict[str, Any]) -> float | None:
    rates = (array for key, array in arrays.items() if _RATE.fullmatch(_role(key)) and array.size == 1)
    return next((1 / rate.item() for rate in rates if rate.dtype.kind in "iuf" and rate > 0), None)


def _is_meant(key: str, pattern: str) -> bool:
    return any(name == pattern or fnmatchcase(name, pattern) for name in (key, key.rpartition("/")[2]))


def _tables(arrays: dict[str, Any]) -> list[str]:
    """The arrays that could hold the rows: a matrix, or else a vector for each column."""
    keys = [key for key in arrays if not _LABELS.fullmatch(_role(key))] or list(arrays)
    usual = [key for key in keys if _ROWS.fullmatch(_role(key))]
    if matrices := [key for key in keys if _length(arrays[key]) is None]:
        return [key for key in matrices if key in usual] or matrices
    longest = max((_length(arrays[key]) or 0 for key in keys), default=0)
    keys = [key for key in keys if (_length(arrays[key]) or 0) >= min(longest, SHORT + 1)]
    # Between x and z, y is an axis.
    axes = any(_role(key) == "z" for key in keys)
    if len(usual) == 1 and not axes and (len(keys) < 3 or arrays[usual[0]].ndim > 1):
        return usual
    keys = [key for key in arrays if key in keys or (axes and _role(key) == "y")]
    return sorted(keys, key=lambda key: names_label(key) and _role(key) != "y")


def _labels(
    arrays: dict[str, Any], shape: tuple[int, ...], request: Request, holds: str
) -> tuple[str | None, Array]:
    """The array with a label for each row, or with a 1 in each row's class."""
    counts = shape[:2] if len(shape) == 2 else shape[:1]
    fitting = {
        key: array.ravel()
        for key, array in arrays.items()
        if _length(array) in counts and not hasattr(array, "toarray")
    }
    usual = [key for key in arrays if _LABELS.fullmatch(_role(key))]
    for key in (key for key in usual if key not in fitting and isinstance(arrays[key], np.ndarray)):
        for hot in (arrays[key], arrays[key].T) if arrays[key].ndim == 2 else ():
            if len(hot) in counts and np.isin(hot, (0, 1)).all() and (hot.sum(axis=1) == 1).all():
                fitting[key] = hot.argmax(axis=1)
    wanted = str(request.label)
    keys = [key for key in fitting if _is_meant(key, wanted) or _is_meant(key, counterpart(wanted))]
    keys = keys or [key for key in usual if key in fitting]
    if not keys and not request.signal:
        keys = [key for key, labels in fitting.items() if len(labels) == shape[0]]
        keys = [key for key in keys if not (names_source(_role(key)) or names_time(_role(key)))]
    if len(keys) == 1:
        return keys[0], fitting[keys[0]]
    if keys and not (request.answered or wanted.removeprefix("-").isdecimal()):
        raise BadInput(f"{holds}; pick the labels with --label")
    if not (keys or request.answered) and "y" in map(_role, usual):
        raise BadInput(f"{holds}; y must have a label for each of the {shape[0]:,} rows")
    return None, np.empty(0)


def matrix_blocks(tables: list[Any]) -> Iterator[Block]:
    """The tables side by side. A picture becomes a row in C order."""
    # Each column of a block costs as much as thousands of its cells, so these blocks are long.
    step = max(8 * BLOCK_CELLS // max(sum(math.prod(table.shape[1:]) for table in tables), 1), 1)
    for start in range(0, tables[0].shape[0], step):
        columns: list[Array] = []
        for rows in (table[start : start + step] for table in tables):
            rows = rows.toarray() if hasattr(rows, "toarray") else rows
            columns += list(np.ascontiguousarray(rows.reshape(len(rows), -1).T, rows.dtype.newbyteorder("=")))
        yield Block([plain(pa.array(column), "an array") for column in columns])
