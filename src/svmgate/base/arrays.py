"""Array types, and the one way that work is spread over rows and threads."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Ints = NDArray[np.int64]
Floats = NDArray[np.float64]


# Values that a step handles at a time: they stay in the processor's cache, and bound its memory.
CHUNK_CELLS = 1 << 17


def check_table(name: str, table: Array, shape: tuple[int, ...], low: Any, high: Any) -> None:
    """Refuse a table of another shape, or with anything but whole numbers from `low` to `high`.

    Neither the compiled loops nor a core check an index or a width, and tables may come from a file.
    """
    if table.shape != shape or table.dtype.kind not in "biu":
        raise ValueError(f"{name} must be whole numbers of shape {shape}; got {table.dtype} of {table.shape}")
    if (outside := (table < low) | (table > high)).any():
        raise ValueError(f"{name} hold {table[outside][0]}, which a core cannot")


def require(holds: object, rule: str) -> None:
    """Refuse tables that break a `rule` which their core relies on."""
    if not holds:
        raise ValueError(rule)


def rms(values: Array) -> float:
    return float(np.sqrt(np.mean(np.square(values, dtype=np.float64))))


def thread_count() -> int:
    """Threads to use: `NUMBA_NUM_THREADS` if set, else one a core."""
    return int(os.environ.get("NUMBA_NUM_THREADS", os.cpu_count() or 1))


def in_parts(function: Callable[[Array], Array], rows: Array, width: int, cells: int = CHUNK_CELLS) -> Array:
    """Apply `function`, which holds `width` values for each row, to a few rows at a time."""
    size = max(cells // max(width, 1) // 4, 4) * 4
    if len(rows) <= size:
        return function(rows)
    return np.concatenate([function(rows[start : start + size]) for start in range(0, len(rows), size)])


def map_rows(function: Callable[[Array], Array], rows: Array, chunk: int) -> Array:
    """Apply `function` to `chunk` rows at a time, in threads, and join the results.

    The chunks bound the memory; the threads help where `function` releases the GIL.
    """
    if len(rows) <= chunk:
        return function(rows)
    with ThreadPoolExecutor(thread_count()) as pool:
        return np.concatenate(list(pool.map(function, np.split(rows, range(chunk, len(rows), chunk)))))
