"""The fast Walsh-Hadamard transform, unnormalised and in Sylvester's order, on floats or integers.

Every pass combines neighbours and writes the results a quarter of the array apart (Pease's constant
geometry). The usual in-place order has strides of 1, 2 and 4, which do not vectorise.
"""

import numpy as np
from numba import uint64

from svmgate.base.arrays import Array
from svmgate.base.compiled import compiled


def next_power_of_two(count: int) -> int:
    return 1 << (count - 1).bit_length()


def random_signs(rng: np.random.Generator, *shape: int) -> Array:
    return rng.choice(np.array([-1, 1], dtype=np.int8), shape)


@compiled(inline="always")
def butterflies(values: Array, spare: Array, block: int) -> tuple[Array, Array]:
    """Transform each run of `block` values, overwriting both arrays. Returns the result, then the other.

    The result holds the first value of every block, then the second of every block, and so on.
    """
    while block > 1:
        if block == 2:
            _pairs(values, spare)
        else:
            _fours(values, spare)
        values, spare, block = spare, values, block >> 2
    return values, spare


@compiled(inline="always")
def gather(source: Array, order: Array, diagonal: Array, target: Array) -> None:
    """A permutation and a diagonal matrix in one step."""
    for at in range(len(target)):
        target[at] = source[order[at]] * diagonal[at]


# Unsigned indices spare Numba the test for a negative index, which would stop vectorisation.
@compiled(inline="always")
def _pairs(source: Array, target: Array) -> None:
    half = uint64(len(source) >> 1)
    for at in range(half):
        a, b = source[uint64(2) * at], source[uint64(2) * at + uint64(1)]
        target[at], target[at + half] = a + b, a - b


@compiled(inline="always")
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
