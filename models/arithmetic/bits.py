"""Bit vectors and ternary vectors packed into 64-bit words, and the distances between them."""

from typing import Any

import numpy as np
from numba.extending import intrinsic

from svmgate.base.arrays import Array
from svmgate.base.compiled import compiled


def _popcount(context: Any, word: Any) -> Any:
    """The processor's own population count, for use inside Numba functions."""
    return word(word), lambda context, builder, signature, arguments: builder.ctpop(arguments[0])


popcount: Any = intrinsic(_popcount)


def pack(bits: Array) -> Array:
    """Rows of bits as rows of words, the first bit lowest."""
    words = -(-bits.shape[1] // 64)
    padded = np.zeros((len(bits), 64 * words), dtype=bool)
    padded[:, : bits.shape[1]] = bits
    # All rows in one run, which NumPy packs many times faster than short rows.
    return np.packbits(padded, bitorder="little").view(np.uint64).reshape(len(bits), words)


def pack_ternary(codes: Array) -> Array:
    """Rows of -1, 0 and 1 as the words of a sign plane, then those of a mask."""
    return np.hstack([pack(codes < 0), pack(codes != 0)])


@compiled
def look_up(rows: Array, planes: Array, table: Array, dimensions: int = 0) -> Array:
    """`table[distance]` from every packed row to every packed vector.

    `planes` holds the vectors transposed, a word of all of them at a time, so that the loop vectorises.
    The distance is Hamming's. For ternary vectors give `dimensions`: it is then `dimensions` minus
    the scalar product.
    """
    words, count = planes.shape
    values = np.empty((len(rows), count), dtype=table.dtype)
    distance = np.empty(count, dtype=np.uint32)
    for row in range(len(rows)):
        distance[:] = dimensions
        if dimensions:
            for word in range(words // 2):
                sign, mask = rows[row, word], rows[row, word + words // 2]
                signs, masks = planes[word], planes[word + words // 2]
                for at in range(count):
                    both = mask & masks[at]
                    opposed = popcount((sign ^ signs[at]) & both)
                    distance[at] += opposed + opposed - popcount(both)
        else:
            for word in range(words):
                bits, others = rows[row, word], planes[word]
                for at in range(count):
                    distance[at] += popcount(bits ^ others[at])
        for at in range(count):
            values[row, at] = table[distance[at]]
    return values
