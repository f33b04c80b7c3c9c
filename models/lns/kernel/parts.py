"""What the kernels are made of: logarithms of integers, and dot products taken with them."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from svmgate.base.arrays import Array, Floats, Ints, check_table, require
from svmgate.base.compiled import compiled
from svmgate.models.arithmetic.curve import Curve
from svmgate.models.arithmetic.expansion import Expansion
from svmgate.models.arithmetic.multiplier import Multiplier
from svmgate.models.arithmetic.weighted import WeightedSum

# Sums of products, and a bias beside them, must stay exact in a double.
MAX_PRODUCT_BITS = 40
MAX_SUM_BITS = 50


@compiled(inline="always")
def log_of(magnitude: int, table: Array, index_bits: int, fraction_bits: int) -> int:
    """A double's exponent and mantissa are the leading one's place and the bits after it."""
    bits = np.float64(magnitude).view(np.int64)
    index = np.uint64(bits >> (52 - index_bits) & (1 << index_bits) - 1)
    return ((bits >> 52) - 1023 << fraction_bits) + table[index]


@compiled
def _logs(magnitudes: Ints, table: Array, index_bits: int, fraction_bits: int) -> Ints:
    logs = np.empty_like(magnitudes)
    for at in range(len(magnitudes)):
        logs[at] = log_of(magnitudes[at], table, index_bits, fraction_bits)
    return logs


@dataclass(frozen=True)
class Logarithm:
    """Base-2 logarithms of integers of `width` bits. That of 0 is far below every other."""

    width: int
    fraction_bits: int

    @property
    def index_bits(self) -> int:
        """The bits after the leading one that choose the fraction."""
        return max(min(self.width - 1, self.fraction_bits), 1)

    @property
    def top(self) -> int:
        """No logarithm is larger."""
        return (self.width << self.fraction_bits) - 1

    @cached_property
    def curve(self) -> Curve:
        unit = 1 << self.fraction_bits
        return Curve.of(lambda rest: np.minimum(unit * np.log2(1 + rest), unit - 1), self.index_bits)

    @cached_property
    def table(self) -> Array:
        return self.curve(np.arange(1 << self.index_bits)).astype(np.int32)

    def __call__(self, magnitudes: Ints) -> Ints:
        logs = _logs(magnitudes.ravel(), self.table, self.index_bits, self.fraction_bits)
        return logs.reshape(magnitudes.shape)

    def gain(self, magnitudes: Ints, power: int) -> Floats:
        """For each column, the true sum of this `power` of its magnitudes over what logarithms give."""
        rounded = np.exp2(self(magnitudes) * power / 2**self.fraction_bits).sum(axis=0)
        exact = (magnitudes.astype(np.float64) ** power).sum(axis=0)
        return np.divide(exact, rounded, out=np.ones_like(exact), where=exact > 0)


@dataclass(frozen=True, eq=False)
class Dots:
    """Many dot products of one centred row. `ceiling` is each feature's largest logarithm."""

    centre: Ints
    ceiling: Ints
    logarithm: Logarithm
    weighted: WeightedSum

    def check(self, widths: Ints) -> None:
        """Refuse tables with which a level's attenuation would be negative."""
        tops, logarithm = (1 << widths) - 1, self.logarithm
        wanted = Logarithm(int(widths.max()), self.weighted.multiplier.fraction_bits)
        require(logarithm == wanted, "the logarithm must suit the fields and the multiplier")
        self.weighted.check_items(len(widths), by_class=False)
        check_table("centres", self.centre, widths.shape, 0, tops)
        largest = logarithm(np.maximum(self.centre, tops - self.centre))
        check_table("ceilings", self.ceiling, widths.shape, largest, logarithm.top)

    @staticmethod
    def quantise(
        centre: Floats, exact: Expansion, widths: Ints, levels: Ints, fraction_bits: int, detail: float
    ) -> Dots:
        """Near `exact.sums(levels - centre)`, in steps fine enough for sums of the size `detail`."""
        tops = (1 << widths) - 1
        whole = np.clip(np.rint(centre), 0, tops).astype(np.int64)
        bias = exact.sums((whole - centre)[None])[0]
        logarithm = Logarithm(int(widths.max()), fraction_bits)
        ceiling = logarithm(np.maximum(whole, tops - whole))
        scale = np.exp2(ceiling / 2**fraction_bits) * logarithm.gain(np.abs(levels - whole), 1)
        largest = np.abs(exact.weights * scale[:, None]).max()
        step = max(detail / 2**fraction_bits / math.sqrt(len(tops)), np.abs(bias).max() / 2**MAX_SUM_BITS)
        product_bits = int(np.clip(math.ceil(math.log2(largest / step + 1)), 4, MAX_PRODUCT_BITS))
        multiplier = Multiplier(fraction_bits, product_bits)
        weighted = WeightedSum.quantise(Expansion(exact.weights, bias, "argmax"), multiplier, scale)
        return Dots(whole, ceiling, logarithm, weighted)

    def sums(self, levels: Ints) -> Ints:
        centred = levels - self.centre
        attenuation = self.ceiling - self.logarithm(np.abs(centred))
        return self.weighted.sums(self.weighted.multiplier.operands(attenuation, centred < 0))
