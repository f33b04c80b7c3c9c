"""Bit planes: one signal's value on many rows, 64 rows to a word, the first in the lowest bit."""

from typing import Any

import numpy as np

from svmgate.base.arrays import Array
from svmgate.base.compiled import compiled


@compiled
def _mux(select: Any, low: Any, high: Any) -> Any:
    return low ^ (select & (low ^ high))


@compiled
def _quarter(table: int, a: Any, b: Any) -> Any:
    low = _mux(a, -(table & 1), -(table >> 1 & 1))
    return _mux(b, low, _mux(a, -(table >> 2 & 1), -(table >> 3 & 1)))


@compiled
def look_up(planes: Array, table: int, i: int, j: int, k: int, m: int, out: int) -> None:
    """Fill plane `out` with a LUT4 of four other planes, of which `i` is the lowest address bit."""
    for word in range(planes.shape[1]):
        a, b, c = planes[i, word], planes[j, word], planes[k, word]
        low = _mux(c, _quarter(table, a, b), _quarter(table >> 4, a, b))
        high = _mux(c, _quarter(table >> 8, a, b), _quarter(table >> 12, a, b))
        planes[out, word] = _mux(planes[m, word], low, high)


@compiled
def _transpose_square(block: Array) -> None:
    """Transpose 64 words of 64 bits in place, by swapping ever smaller corners."""
    span, mask = 32, 0xFFFFFFFF
    while span:
        for start in range(0, 64, 2 * span):
            for at in range(start, start + span):
                swap = ((block[at] >> span) ^ block[at + span]) & mask
                block[at] ^= swap << span
                block[at + span] ^= swap
        span >>= 1
        mask ^= mask << span


@compiled
def transpose(words: Array, planes: Array, to_planes: bool) -> None:
    """Copy between planes and `words`, which hold the same bits by block of 64 planes and by row."""
    square = np.empty(64, np.int64)
    for block in range(len(words)):
        for word in range(planes.shape[1]):
            rows = words[block, 64 * word : 64 * word + 64]
            column = planes[64 * block : 64 * block + 64, word]
            for at in range(64):
                square[at] = rows[at] if to_planes else column[at]
            _transpose_square(square)
            for at in range(64):
                if to_planes:
                    column[at] = square[at]
                else:
                    rows[at] = square[at]
