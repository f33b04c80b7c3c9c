"""The fast Walsh-Hadamard transform, unnormalised and in Sylvester's order, on floats or integers.

Every pass combines neighbours and writes the results a quarter of the array apart (Pease's constant
geometry). The usual in-place order has strides of 1, 2 and 4, which do not vectorise.
"""

import numpy as np
from numba import njit, uint64
from numpy.typing import ArrayLike

from svmgate.models.arrays import Array
from svmgate.models.errors import BadInput


def next_power_of_two(count: int) -> int:
    return 1 << (count - 1).bit_length()


def random_signs(rng: np.random.Generator, *shape: int) -> Array:
    return rng.choice(np.array([-1, 1], dtype=np.int8), shape)


def hadamard(values: ArrayLike, block: int | None = None) -> Array:
    """Transform each run of `block` values along the last axis; by default, the whole axis."""
    array = np.asarray(values)
    block = block or array.shape[-1]
    if block != next_power_of_two(block) or array.shape[-1] % block:
        raise BadInput(f"a Hadamard block is a power of two that divides {array.shape[-1]}; got {block}")
    result = array.astype(np.result_type(array, np.float32) if array.dtype.kind == "f" else np.int64, "C")
    _each_block(result.reshape(-1, block))
    return result


@njit(cache=True, nogil=True)
def _each_block(blocks: Array) -> None:
    spare = np.empty(blocks.shape[1], blocks.dtype)
    for row in range(len(blocks)):
        result, _ = butterflies(blocks[row], spare)
        for index in range(len(result)):
            blocks[row, index] = result[index]


@njit(cache=True, nogil=True)
def butterflies(values: Array, spare: Array) -> tuple[Array, Array]:
    """Transform `values`, overwriting both arrays. Return the one with the result, then the other."""
    left = len(values)
    while left > 1:
        if left == 2:
            _pairs(values, spare)
        else:
            _fours(values, spare)
        values, spare, left = spare, values, left >> 2
    return values, spare


# Unsigned indices spare Numba the test for a negative index, which would stop vectorisation.
@njit(cache=True, nogil=True, inline="always")
def _pairs(source: Array, target: Array) -> None:
    half = uint64(len(source) >> 1)
    for at in range(half):
        a, b = source[uint64(2) * at], source[uint64(2) * at + uint64(1)]
        target[at], target[at + half] = a + b, a - b


@njit(cache=True, nogil=True, inline="always")
def _fours(source: Array, target: Array) -> None:
    quarter = uint64(len(source) >> 2)
    for at in range(quarter):
        first = uint64(4) * at
        a, b = source[first], source[first + uint64(1)]
        c, d = source[first + uint64(2)], source[first + uint64(3)]
        target[at] = (a + b) + (c + d)
        target[at + quarter] = (a - b) + (c - d)
        target[at + uint64(2) * quarter] = (a + b) - (c + d)
        target[at + uint64(3) * quarter] = (a - b) - (c - d)
