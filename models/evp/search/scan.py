"""The index's scan: estimate a query's scalar product with every code, and keep the best.

The query is rounded to odd multiples of a step, that is, to a sum of `PLANES` vectors of +1 and -1
with weights 1, 2, 4 and so on. A code's product with each of those is one masked XOR and popcount.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core.cgutils import get_or_insert_function
from numba.extending import intrinsic

from svmgate.base.arrays import Array, Ints
from svmgate.base.compiled import compiled
from svmgate.models.arithmetic.bits import pack, popcount

PLANES = 4
# Codes lie side by side in tiles, word by word, so that one instruction works on several.
TILE = 64
# Tiles that every query of a batch visits before the next are read from memory.
CACHED_TILES = 32
# How far the scan asks for memory ahead of its reads. The processor's own guesses reach half the rate.
PREFETCH_BYTES = 8192
LINE_BYTES = 64


def _prefetch_call(context: Any, address: Any) -> Any:
    """Start loading the cache line at an address. A bad address is ignored."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        pointer, word = ir.IntType(8).as_pointer(), ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [pointer, word, word, word])
        function = get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        # For reading, into every level of cache, as data.
        builder.call(function, [builder.inttoptr(arguments[0], pointer), word(0), word(3), word(1)])

    return types.void(types.intp), emit


_prefetch: Any = intrinsic(_prefetch_call)


def best(scores: Array, ids: Ints, count: int) -> tuple[Array, Ints]:
    """The first `count` of each row in the order of every answer: highest score, then lowest id."""
    order = np.lexsort((ids, -scores))[:, :count]
    return np.take_along_axis(scores, order, axis=1), np.take_along_axis(ids, order, axis=1)


def top_ids(scores: Array, k: int) -> Ints:
    """The columns of each row's `k` best scores, and -1 where there are too few."""
    kept, ids = _top(scores, k)
    return best(kept, ids, k)[1]


def query_planes(values: Array) -> tuple[Array, Array]:
    """Each row as (PLANES, words) of sign bits, and the weight of the least plane."""
    half = np.abs(values).max(axis=1, keepdims=True) / 2**PLANES
    steps = np.divide(values, 2 * half, out=np.zeros_like(values), where=half > 0)
    falling = np.clip(2 ** (PLANES - 1) - steps, 0, 2**PLANES - 1).astype(np.uint8)
    bits = falling[:, None, :] >> np.arange(PLANES, dtype=np.uint8)[:, None] & 1
    return pack(bits.reshape(-1, values.shape[1])).reshape(len(values), PLANES, -1), half[:, 0]


@compiled
def shortlist(
    tiles: Array,
    factors: Array,
    start: int,
    stop: int,
    nonzeros: int,
    planes: Array,
    weights: Array,
    keep: int,
) -> tuple[Array, Ints]:
    """Scores and ids, in no order, of each query's `keep` best among codes `start` to `stop`.

    `tiles` is (tiles, words, 2, TILE), signs then masks, and `start` begins a tile. `factors` is
    (tiles, 2, TILE), gains then offsets. A score is `weights @ (gain * product, offset)`.
    """
    scores = np.full((len(planes), keep), -np.inf, np.float32)
    ids = np.full((len(planes), keep), -1, np.int64)
    opposed, found = np.empty(TILE, np.int64), np.empty(TILE, np.float32)
    most, end = nonzeros * (2**PLANES - 1), -(-stop // TILE)
    for first in range(start // TILE, end, CACHED_TILES):
        for query in range(len(planes)):
            scale, along = weights[query, 0], weights[query, 1]
            for tile in range(first, min(first + CACHED_TILES, end)):
                for lane in range(TILE):
                    opposed[lane] = 0
                for word in range(tiles.shape[1]):
                    if query == 0:
                        here = np.intp(tiles.ctypes.data) + tile * tiles.strides[0] + word * tiles.strides[1]
                        for line in range(2 * TILE * 8 // LINE_BYTES):
                            _prefetch(here + PREFETCH_BYTES + line * LINE_BYTES)
                    p0, p1 = planes[query, 0, word], planes[query, 1, word]
                    p2, p3 = planes[query, 2, word], planes[query, 3, word]
                    for lane in range(TILE):
                        sign, mask = tiles[tile, word, 0, lane], tiles[tile, word, 1, lane]
                        low = popcount((sign ^ p0) & mask) + 2 * popcount((sign ^ p1) & mask)
                        high = popcount((sign ^ p2) & mask) + 2 * popcount((sign ^ p3) & mask)
                        opposed[lane] += low + 4 * high
                worst, better = scores[query, 0], False
                for lane in range(TILE):
                    product = np.float32(most - 2 * opposed[lane])
                    found[lane] = scale * product * factors[tile, 0, lane] + along * factors[tile, 1, lane]
                    better |= found[lane] > worst
                if better:
                    for lane in range(min(TILE, stop - tile * TILE)):
                        if found[lane] > scores[query, 0]:
                            _replace_worst(scores, ids, query, found[lane], tile * TILE + lane)
    return scores, ids


@compiled
def _top(scores: Array, k: int) -> tuple[Array, Ints]:
    kept, ids = np.full((len(scores), k), -np.inf), np.full((len(scores), k), -1, np.int64)
    for row in range(len(scores)):
        for at in range(scores.shape[1]):
            if scores[row, at] > kept[row, 0]:
                _replace_worst(kept, ids, row, scores[row, at], at)
    return kept, ids


@compiled
def _replace_worst(scores: Array, ids: Ints, row: int, score: float, new: int) -> None:
    """A row is a heap whose root has the least score and, among equals, the latest id."""
    at, size = 0, scores.shape[1]
    while 2 * at + 1 < size:
        child = 2 * at + 1
        if child + 1 < size:
            left, right = scores[row, child], scores[row, child + 1]
            if right < left or (right == left and ids[row, child + 1] > ids[row, child]):
                child += 1
        if scores[row, child] >= score:
            break
        scores[row, at], ids[row, at], at = scores[row, child], ids[row, child], child
    scores[row, at], ids[row, at] = score, new
