"""Bit planes: one signal's value on many rows, 64 rows to a word, the first in the lowest bit."""

from typing import Any

import numpy as np

from svmgate.base.arrays import Array
from svmgate.base.compiled import compiled


@compiled
def _polynomial(table: int) -> int:
    """A table's terms as a sum of products modulo 2, which takes two operations a term."""
    span, mask = 32, 0xFFFFFFFF
    while span:
        table ^= (table & mask) << span
        span >>= 1
        mask ^= mask << span
    return table


@compiled
def _of_two(terms: int, a: Any, b: Any) -> Any:
    return -(terms & 1) ^ a & -(terms >> 1 & 1) ^ b & (-(terms >> 2 & 1) ^ a & -(terms >> 3 & 1))


@compiled(forceinline=True)
def _of_four(terms: int, a: Any, b: Any, c: Any, d: Any) -> Any:
    low = _of_two(terms, a, b) ^ c & _of_two(terms >> 4, a, b)
    return low ^ d & (_of_two(terms >> 8, a, b) ^ c & _of_two(terms >> 12, a, b))


@compiled
def look_up(planes: Array, table: int, pins: Array, out: Array) -> None:
    """Fill `out` with a LUT of four or six `planes`, of which the first pin's is the lowest address bit."""
    terms, i, j, k, m = _polynomial(table), planes[pins[0]], planes[pins[1]], planes[pins[2]], planes[pins[3]]
    if len(pins) == 4:
        for word in range(len(out)):
            out[word] = _of_four(terms, i[word], j[word], k[word], m[word])
        return
    fifth, sixth = planes[pins[4]], planes[pins[5]]
    for word in range(len(out)):
        a, b, c, d, e = i[word], j[word], k[word], m[word], fifth[word]
        low = _of_four(terms, a, b, c, d) ^ e & _of_four(terms >> 16, a, b, c, d)
        high = _of_four(terms >> 32, a, b, c, d) ^ e & _of_four(terms >> 48, a, b, c, d)
        out[word] = low ^ sixth[word] & high


@compiled
def _transpose_squares(squares: Array) -> None:
    """Transpose each column of 64 words of 64 bits in place, by swapping ever smaller corners."""
    span, mask, width = 32, 0xFFFFFFFF, squares.shape[1]
    flat = squares.reshape(-1)
    while span:
        for start in range(0, 64, 2 * span):
            low = flat[start * width : (start + span) * width]
            high = flat[(start + span) * width : (start + 2 * span) * width]
            for at in range(len(low)):
                swap = ((low[at] >> span) ^ high[at]) & mask
                low[at] ^= swap << span
                high[at] ^= swap
        span >>= 1
        mask ^= mask << span


@compiled
def transpose(words: Array, planes: Array, first: int, last: int, to_planes: bool) -> None:
    """Copy between `planes` and the columns of `words` from `first` up to `last`.

    `words` holds the same bits by row and by 64 planes.
    """
    squares = np.zeros((64, 16), np.int64)
    for start in range(0, planes.shape[1], 16):
        count = min(16, planes.shape[1] - start)
        for column in range(first, last):
            for at in range(64):
                rows, plane = words[64 * start + at :], planes[64 * column + at, start:]
                for word in range(count):
                    squares[at, word] = rows[64 * word, column] if to_planes else plane[word]
            _transpose_squares(squares)
            for at in range(64):
                rows, plane = words[64 * start + at :], planes[64 * column + at, start:]
                for word in range(count):
                    if to_planes:
                        plane[word] = squares[at, word]
                    else:
                        rows[64 * word, column] = squares[at, word]
