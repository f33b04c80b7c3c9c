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


def thread_count() -> int:
    """Threads to use: `NUMBA_NUM_THREADS` if set, else one a core."""
    return int(os.environ.get("NUMBA_NUM_THREADS", os.cpu_count() or 1))


def map_rows(function: Callable[[Array], Array], rows: Array, chunk: int) -> Array:
    """Apply `function` to `chunk` rows at a time, in threads, and join the results.

    The chunks bound the memory; the threads help where `function` releases the GIL.
    """
    if len(rows) <= chunk:
        return function(rows)
    with ThreadPoolExecutor(thread_count()) as pool:
        return np.concatenate(list(pool.map(function, np.split(rows, range(chunk, len(rows), chunk)))))
