"""The polynomial and sigmoid kernels: a dot product, then a multiple of its logarithm."""

import math
from dataclasses import dataclass

import numpy as np

from svmgate.base.arrays import Array, Floats, Ints, check_table, require
from svmgate.models.arithmetic.curve import Curve
from svmgate.models.arithmetic.expansion import Expansion
from svmgate.models.arithmetic.multiplier import Multiplier
from svmgate.models.lns.kernel.parts import Dots, Logarithm
from svmgate.models.reference import KernelReference

# A dot product saturates at no less than this many times the largest one seen.
HEADROOM = 2


@dataclass(frozen=True, eq=False)
class Power:
    """Kernel values `squash(dot)**degree`, as signs and attenuations.

    A dot product's magnitude loses its lowest `drop_bits` and saturates at `magnitude_bits`.
    """

    dots: Dots
    drop_bits: int
    magnitude_bits: int
    squash: Curve | None
    logarithm: Logarithm
    degree: int

    @property
    def count(self) -> int:
        return len(self.dots.weighted.bias)

    def check(self, widths: Ints, multiplier: Multiplier) -> None:
        """Refuse tables with which a kernel value would have no attenuation."""
        self.dots.check(widths)
        bits, logarithm = self.magnitude_bits, self.logarithm
        fitting = logarithm.width == bits and logarithm.fraction_bits >= multiplier.fraction_bits
        require(fitting and self.degree > 0 <= self.drop_bits, "the logarithm must suit the dot products")
        if self.squash is not None:
            knots = (1 << bits - self.squash.low_bits) + 1
            check_table("the squash's knots", self.squash.knots, (knots,), 0, (1 << bits) - 1)

    @staticmethod
    def quantise(
        reference: KernelReference, widths: Ints, levels: Ints, multiplier: Multiplier
    ) -> tuple[Power, Floats | float]:
        """The kernel of `reference`, and the value that attenuation 0 stands for at each vector."""
        vectors, bits = reference.gamma * reference.vectors, multiplier.fraction_bits
        weights = (vectors * reference.scale).T if reference.scale.ndim == 1 else reference.scale @ vectors.T
        shift = np.zeros(vectors.shape[1]) if reference.shift is None else reference.shift
        bias = vectors @ shift + reference.coef0
        seen = np.abs((levels - reference.centre) @ weights + bias)
        # A vector was a row once, so rows to come may meet it head on. They stay within their fields.
        own = np.abs((vectors * reference.vectors).sum(axis=1) + reference.coef0)
        furthest = np.maximum(reference.centre, (1 << widths) - 1 - reference.centre) @ np.abs(
            weights
        ) + np.abs(bias)
        reach = np.minimum(HEADROOM * np.maximum(seen.max(axis=0), own), furthest)
        reach[reach == 0] = 1

        def dots(unit: Floats | float, detail: float) -> Dots:
            exact = Expansion(weights / unit, bias / unit, "argmax")
            return Dots.quantise(reference.centre, exact, widths, levels, bits + 1, detail)

        if reference.kernel == "poly":
            # Each vector's products are scaled to one range, so that none wastes the others' bits.
            degree = reference.degree
            products = dots(reach, float(np.median(seen.mean(axis=0) / reach)) or 1.0)
            width = max(math.ceil(-math.log2(products.weighted.step)), 2)
            logarithm = Logarithm(width, bits + degree.bit_length())
            top = reach * products.weighted.step * 2**width * 2 ** -(0.5**logarithm.fraction_bits / 2)
            return Power(products, 0, width, None, logarithm, degree), top**degree

        # Past `flat`, tanh is 1 to within the format's precision.
        flat, detail = (bits + 3) * math.log(2) / 2, min(float(seen.mean()), 1.0) or 1.0
        products = dots(1.0, detail)
        step = products.weighted.step
        span = max(math.ceil(math.log2(min(reach.max(), flat) / step)), 2)
        width = min(span, bits + 2 + math.ceil(math.log2(step * 2**span / detail + 1)))
        end, full = step * 2**span, 2**width - 1
        squash = Curve.of(
            lambda x: full * np.tanh(end * (x + 0.5 / 2**width)) / np.tanh(end * (1 + 0.5 / 2**width)), width
        )
        logarithm = Logarithm(width, bits + 1)
        top = math.tanh(end) * 2**width / full * 2 ** -(0.5**logarithm.fraction_bits / 2)
        return Power(products, span - width, width, squash, logarithm, 1), top

    def operands(self, levels: Ints, multiplier: Multiplier) -> Array:
        """Rows by support vectors."""
        sums, logarithm = self.dots.sums(levels), self.logarithm
        # One's complement: it needs no carry, and is short by one step at most.
        magnitudes = np.minimum((sums ^ sums >> 63) >> self.drop_bits, (1 << self.magnitude_bits) - 1)
        logs = logarithm(magnitudes if self.squash is None else self.squash(magnitudes))
        attenuation = (logarithm.top - logs) * self.degree
        attenuation >>= logarithm.fraction_bits - multiplier.fraction_bits
        return multiplier.operands(attenuation, sums < 0 if self.degree % 2 else None)
