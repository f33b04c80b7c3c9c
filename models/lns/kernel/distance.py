"""The RBF kernel. Its logarithm is a weighted sum of squares, and a square doubles a logarithm."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from svmgate.base.arrays import Array, Floats, Ints, check_table, require
from svmgate.base.compiled import compiled
from svmgate.models.arithmetic.expansion import Expansion
from svmgate.models.arithmetic.multiplier import Multiplier
from svmgate.models.lns.kernel.parts import Dots, Logarithm, log_of
from svmgate.models.reference import KernelReference

# A support vector this close to a level, as undoing a scaler leaves it, is on that level.
ON_LEVEL = 1e-3
# Up to this many squares are worked out once, and then looked up.
TABLE_CELLS = 1 << 21


@dataclass(frozen=True, eq=False)
class Distance:
    """Attenuations `sum(w * (point - vector)**2)`, one feature a step.

    A point is a row's levels, or its sums under `projection`, shifted left by `shift` bits (right if
    negative). A square is `squarer.antilog(weights - logarithm(difference))`: the logarithm has one
    fraction bit more than the squarer, which doubles it. The sum has `guard_bits` below its result.
    """

    vectors: Ints
    weights: Ints
    logarithm: Logarithm
    squarer: Multiplier
    guard_bits: int
    shift: int
    projection: Dots | None = None

    @property
    def count(self) -> int:
        return len(self.vectors)

    def check(self, widths: Ints, multiplier: Multiplier) -> None:
        """Refuse tables with which a difference, a square or their sum would overflow its word."""
        bits, width = multiplier.fraction_bits, self.logarithm.width
        formats = (self.logarithm.fraction_bits - 1, self.squarer)
        wanted = (bits, Multiplier(bits, multiplier.log_bits + self.guard_bits))
        require(formats == wanted, "the squares' format must follow from the multiplier's")
        if self.projection is None:
            require(0 <= self.shift == width - widths.max(), "a difference must be as wide as a point")
            features, low, high = len(widths), 0, (1 << width) - 1
        else:
            self.projection.check(widths)
            require(self.shift <= 0, "a projection is only shifted right")
            high = (1 << width) - 2 - (self.projection.weighted.bound() >> -self.shift)
            features, low = len(self.projection.weighted.bias), -high
        check_table("vectors", self.vectors, (self.count, features), low, high)
        check_table("scales", self.weights, (features,), -1, self.squarer.product_bits + 2 * width << bits)

    @staticmethod
    def quantise(reference: KernelReference, widths: Ints, levels: Ints, multiplier: Multiplier) -> Distance:
        """The kernel of `reference` as attenuations of `multiplier`, trimmed on the rows `levels`."""
        bits, octaves = multiplier.fraction_bits, reference.gamma * math.log2(math.e)
        vectors = reference.vectors - (0 if reference.shift is None else reference.shift)
        projection = None
        if reference.scale.ndim == 1:
            units = reference.scale
            # A feature that the kernel ignores has no scale to undo.
            vectors = np.divide(vectors, units, out=np.zeros_like(vectors), where=units != 0)
            vectors = np.clip(vectors + reference.centre, 0, (1 << widths) - 1)
            shift = _vector_fraction_bits(vectors, octaves * units**2, bits)
            vectors, units = np.rint(vectors * 2**shift), units / 2**shift
            points, reach = levels << shift, (1 << int(widths.max()) + shift) - 1
        else:
            detail = min(float(vectors.std(axis=0).max()) or 1.0, 1 / math.sqrt(octaves or 1.0)) / 2
            exact = Expansion(reference.scale, np.zeros(vectors.shape[1]), "argmax")
            projection = Dots.quantise(reference.centre, exact, widths, levels, bits + 1, detail)
            step, bound = projection.weighted.step, projection.weighted.bound()
            shift = -max(math.floor(math.log2(detail / 2**bits / step)), 0)
            units = np.full(vectors.shape[1], step / 2**shift)
            # Dropping bits rounds a point down, so the vectors are rounded down too.
            vectors = np.floor(np.clip(vectors / step + 0.5, -bound, bound) * 2.0**shift)
            points = projection.sums(levels) >> -shift
            reach = (bound >> -shift) + 1 + int(np.abs(vectors).max())
        whole = vectors.astype(np.int64)
        logarithm = Logarithm(reach.bit_length(), bits + 1)
        # Each square is rounded down, so the sum needs a guard bit for each doubling of their number.
        guard_bits = max((len(units) - 1).bit_length() - 1, 1)
        squarer = Multiplier(bits, multiplier.log_bits + guard_bits)
        gain = logarithm.gain(np.abs(points - whole[np.arange(len(points)) % len(whole)]), 2)
        with np.errstate(divide="ignore"):
            weights = -np.log2(octaves * units**2 * gain * 2.0 ** (bits + guard_bits) / squarer.unit)
        weights = np.clip(np.rint(weights * 2**bits), -1, squarer.product_bits + 2 * logarithm.width << bits)
        return Distance(whole, weights.astype(np.int64), logarithm, squarer, guard_bits, shift, projection)

    def operands(self, levels: Ints, multiplier: Multiplier) -> Array:
        """Rows by support vectors."""
        points = levels if self.projection is None else self.projection.sums(levels)
        points = points << self.shift if self.shift >= 0 else points >> -self.shift
        if len(self.weights) << self.logarithm.width <= TABLE_CELLS:
            sums = _look_up(points, self._columns, self.squares)
        else:
            sums = self._sums(points, self._columns, self.weights)
        return multiplier.operands(sums >> self.guard_bits)

    @cached_property
    def squares(self) -> Ints:
        """Each feature's square for each magnitude of its difference, or 1 more than fits."""
        magnitudes, origin = np.arange(1 << self.logarithm.width)[None], np.zeros((1, 1), dtype=np.int64)
        return np.concatenate([self._sums(origin, magnitudes, weight) for weight in self.weights[:, None]])

    @cached_property
    def _columns(self) -> Ints:
        return np.ascontiguousarray(self.vectors.T)

    def _sums(self, points: Ints, columns: Ints, weights: Ints) -> Ints:
        logarithm, squarer = self.logarithm, self.squarer
        formats = logarithm.index_bits, squarer.fraction_bits, squarer.product_bits, squarer.mantissa_bits
        return _add_squares(points, columns, weights, logarithm.table, squarer.mantissas, formats)


def _vector_fraction_bits(vectors: Floats, weights: Floats, fraction_bits: int) -> int:
    """Bits below a level that keep the rounding of the vectors within that of a logarithm."""
    between = np.abs(vectors - np.rint(vectors)).max(axis=0) > ON_LEVEL
    needed = math.ceil(math.log2(2 * math.sqrt(weights.max(initial=1e-30, where=between))) + fraction_bits)
    # Narrow formats keep vectors on the levels, where a training row meets its own vector exactly.
    return max(min(needed, fraction_bits - 4), 0)


@compiled
def _add_squares(
    points: Ints, columns: Ints, weights: Ints, logs: Array, mantissas: Ints, formats: tuple[int, ...]
) -> Ints:
    index_bits, fraction_bits, product_bits, mantissa_bits = formats
    sums = np.empty((len(points), columns.shape[1]), dtype=np.int64)
    for row in range(len(points)):
        # An array made here overlaps no table, so the loop over vectors can use SIMD gathers.
        totals = np.zeros(columns.shape[1], dtype=np.int64)
        for at in range(len(columns)):
            point, weight, column = points[row, at], weights[at], columns[at]
            for vector in range(len(column)):
                attenuation = weight - log_of(
                    abs(point - column[vector]), logs, index_bits, fraction_bits + 1
                )
                mantissa = (
                    mantissas[np.uint64(attenuation & len(mantissas) - 1)] << product_bits - mantissa_bits
                )
                square = mantissa >> min(max(attenuation, 0) >> fraction_bits, 63)
                totals[vector] += 1 << product_bits if attenuation < 0 else square
        sums[row] = totals
    return sums


@compiled
def _look_up(points: Ints, columns: Ints, squares: Ints) -> Ints:
    sums = np.empty((len(points), columns.shape[1]), dtype=np.int64)
    for row in range(len(points)):
        totals = np.zeros(columns.shape[1], dtype=np.int64)
        for at in range(len(columns)):
            point, column, table = points[row, at], columns[at], squares[at]
            for vector in range(len(column)):
                totals[vector] += table[np.uint64(abs(point - column[vector]))]
        sums[row] = totals
    return sums
