"""Smooth functions as tables. A wide argument is interpolated, so that no table outgrows a block RAM."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from svmgate.base.arrays import Array, Floats, Ints

# Arguments of up to this many bits have an entry each.
DIRECT_BITS = 10


@dataclass(frozen=True, eq=False)
class Curve:
    """An argument's top bits choose a knot, and its `low_bits` a point on the line to the next one."""

    knots: Ints
    low_bits: int

    @staticmethod
    def of(function: Callable[[Floats], Floats], bits: int) -> Curve:
        """`function`, rounded, at `argument / 2**bits` for arguments of `bits` bits."""
        # A line's error falls with the square of its length, so half the bits are enough for the knots.
        top_bits = bits if bits <= DIRECT_BITS else max(-(-bits // 2), 8)
        knots = np.rint(function(np.linspace(0, 1, 2**top_bits + 1))).astype(np.int64)
        return Curve(knots, bits - top_bits)

    @property
    def bits(self) -> int:
        """The width of the argument."""
        return (len(self.knots) - 2).bit_length() + self.low_bits

    @cached_property
    def slopes(self) -> Ints:
        return np.diff(self.knots)

    def __call__(self, argument: Array) -> Ints:
        knot, rest = argument >> self.low_bits, argument & ((1 << self.low_bits) - 1)
        return self.knots[knot] + (self.slopes[knot] * rest >> self.low_bits)
