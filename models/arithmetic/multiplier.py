"""The weight multiplier of every engine: add two logarithms, then look up the antilogarithm.

Operands are *attenuations*: `-log2|value|` in units of `2**-fraction_bits`, so 0 is the largest value.
Products are plain integers, and their sums are exact.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from svmgate.base.arrays import Array, Floats, Ints
from svmgate.base.compiled import compiled
from svmgate.models.arithmetic.curve import Curve


@dataclass(frozen=True)
class Multiplier:
    """Products of `product_bits` bits from logarithms with `fraction_bits` fraction bits."""

    fraction_bits: int = 4
    product_bits: int = 12

    @property
    def log_bits(self) -> int:
        """The width of an attenuation."""
        return self.fraction_bits + self.product_bits.bit_length()

    @property
    def zero(self) -> int:
        """The attenuation that stands for zero: every product with it is 0."""
        return (1 << self.log_bits) - 1

    @property
    def mantissa_bits(self) -> int:
        return min(self.fraction_bits + 2, self.product_bits)

    @property
    def unit(self) -> int:
        """The largest product, which stands for 1."""
        return ((1 << self.mantissa_bits) - 1) << (self.product_bits - self.mantissa_bits)

    @cached_property
    def curve(self) -> Curve:
        """The antilogarithm over one octave."""
        return Curve.of(lambda fraction: ((1 << self.mantissa_bits) - 1) * 2.0**-fraction, self.fraction_bits)

    @cached_property
    def mantissas(self) -> Ints:
        return self.curve(np.arange(1 << self.fraction_bits))

    @property
    def narrow(self) -> bool:
        """Whether codes are few enough for software to look every product up."""
        return self.log_bits <= 13

    def antilog(self, attenuation: Array) -> Ints:
        """The product's magnitude for the sum of two attenuations."""
        octave, fraction = np.divmod(attenuation, 1 << self.fraction_bits)
        mantissa = self.mantissas[fraction] << (self.product_bits - self.mantissa_bits)
        return mantissa >> np.minimum(octave, self.product_bits)

    def attenuate(self, values: Floats) -> Ints:
        """The nearest attenuations for magnitudes of at most 1."""
        with np.errstate(divide="ignore"):
            steps = np.rint(-np.log2(np.abs(values)) * 2**self.fraction_bits)
        vanishes = steps >= self.product_bits << self.fraction_bits
        return np.where(vanishes, self.zero, np.maximum(steps, 0)).astype(np.int64)

    def operands(self, attenuation: Array, negative: Array | None = None) -> Array:
        """Attenuations and signs as the codes that `WeightedSum` takes."""
        codes = np.empty(attenuation.shape, np.uint16 if self.narrow else np.uint32)
        signs = np.zeros(codes.shape, bool) if negative is None else negative
        _encode(attenuation.astype(np.int64, copy=False).ravel(), signs.ravel(), self.zero, codes.ravel())
        return codes

    @cached_property
    def products(self) -> Array:
        """The signed product for every sum of two codes."""
        magnitudes = self.antilog(np.arange(2 << self.log_bits))
        return np.concatenate([magnitudes, -magnitudes, magnitudes])


@compiled
def _encode(attenuation: Ints, negative: Array, zero: int, codes: Array) -> None:
    for at in range(len(codes)):
        codes[at] = min(attenuation[at], zero) + negative[at] * 2 * (zero + 1)
