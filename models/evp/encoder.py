"""Vertices of the equi-Voronoi polytope: ternary codes with a fixed number of non-zeros."""

from dataclasses import dataclass

import numpy as np

from svmgate.base.arrays import Array, Floats, Ints, require
from svmgate.base.compiled import compiled
from svmgate.models.arithmetic.codes import Codes
from svmgate.models.arithmetic.projection import Rotation, Scaler

# The core selects among magnitudes of this width. Larger ones saturate, and are selected all the same.
MAGNITUDE_BITS = 8
# The root mean square that values have when they reach the selector.
SPREAD = 32


def default_nonzeros(dimensions: int) -> int:
    """9/16 of the dimensions: a Gaussian vector is nearest to its vertex at a share of 0.54."""
    return -(-9 * dimensions // 16)


def nearest_vertices(values: Array, nonzeros: int) -> Array:
    """Keep the signs of each row's largest magnitudes, as int8, and zero the rest.

    Among equal magnitudes the first wins, and a selected zero counts as positive.
    """
    least = np.partition(np.abs(values), -nonzeros, axis=1)[:, -nonzeros]
    return _select(np.ascontiguousarray(values), least.copy(), nonzeros)


def scalar_products(rows: Array, others: Array) -> Array:
    """Every row's scalar product with every other, for ternary codes, by masks and popcounts."""
    dimensions = rows.shape[1]
    products = dimensions - np.arange(2 * dimensions + 1, dtype=np.int32)
    return Codes(others.astype(np.int8)).look_up(Codes(rows.astype(np.int8)), products)


@compiled
def _select(values: Array, least: Array, nonzeros: int) -> Array:
    codes = np.empty(values.shape, np.int8)
    for row in range(len(values)):
        value, code, bound, missing = values[row], codes[row], least[row], nonzeros
        for at in range(len(value)):
            code[at] = np.int8(value[at] > bound) - np.int8(value[at] < -bound)
            missing -= abs(value[at]) > bound
        for at in range(len(value)):
            if abs(value[at]) == bound:
                code[at] = -1 if value[at] < 0 else 1
                missing -= 1
                if not missing:
                    break
    return codes


@dataclass(frozen=True, eq=False)
class TernaryEncoder:
    """A core's way from levels to a code: scale and centre, rotate, saturate, select."""

    scaler: Scaler
    rotation: Rotation
    nonzeros: int

    def __post_init__(self) -> None:
        require(1 <= self.nonzeros <= self.dimensions, f"a code cannot have {self.nonzeros} non-zeros")

    @staticmethod
    def fit(real: Array, gains: Floats, origin: Floats, rotation: Rotation, nonzeros: int) -> TernaryEncoder:
        """The encoder of `(real - origin) * gains`, at the scale that suits the selector."""
        gains = gains / np.sqrt(rotation.repeats)
        if spread := np.sqrt(np.mean(((real - origin) * gains) ** 2)):
            # Only ratios matter, so make the commonest gain a power of two, which needs no multiplier.
            values, counts = np.unique(gains[gains > 0], return_counts=True)
            common = values[counts.argmax()]
            gains = gains / common * 2.0 ** np.round(np.log2(SPREAD * common / spread))
        return TernaryEncoder(Scaler.nearest(gains, origin), rotation, nonzeros)

    @property
    def dimensions(self) -> int:
        return self.rotation.outputs

    @property
    def shift(self) -> int:
        """Bits dropped after the rotation, which grows values by the root of its block."""
        return (self.rotation.block.bit_length() - 1) // 2

    def encode(self, levels: Ints) -> Array:
        values = self.rotation.apply(self.scaler.apply(levels)) >> self.shift
        most = 2**MAGNITUDE_BITS - 1
        return nearest_vertices(np.clip(values, -most, most).astype(np.int32), self.nonzeros)

    def decode(self, codes: Array) -> Floats:
        """Unrounded levels whose codes are these, or near them where the rotation adds dimensions."""
        rotation = self.rotation.apply(np.eye(self.rotation.features))
        values = codes @ np.linalg.pinv(rotation) * (SPREAD << self.shift) + self.scaler.centres
        gains = np.ldexp(self.scaler.mantissas, self.scaler.exponents)
        return values / np.where(gains > 0, gains, np.inf)

    def encode_real(self, real: Floats) -> Array:
        return nearest_vertices(self.rotation.apply(self.scaler.apply_real(real)), self.nonzeros)
