"""Quantile thresholds that turn each feature into a few bits."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from svmgate.base.arrays import Array
from svmgate.base.compiled import compiled
from svmgate.base.errors import BadInput

Code = Literal["binary", "thermometer"]
MAX_THRESHOLDS = 63


@dataclass(frozen=True, eq=False)
class QuantileCode:
    """Features by ascending thresholds. A feature's *rank* is the number of thresholds it has reached.

    The binary code is the rank's own bits, as in the paper. The thermometer code has a bit for each
    threshold, which makes the Hamming distance the distance between ranks.
    """

    thresholds: Array
    code: Code = "thermometer"

    @staticmethod
    def fit(values: Array, bits: int = 1, code: Code = "thermometer") -> QuantileCode:
        """Thresholds at the quantiles of `values` for `bits` bits a feature: for one bit, the medians."""
        count = bits if code == "thermometer" else (1 << min(bits, 16)) - 1
        if not 1 <= count <= MAX_THRESHOLDS:
            raise BadInput(
                f"a feature takes 1 to {MAX_THRESHOLDS} thresholds; a {code} code of {bits} bits does not"
            )
        return QuantileCode(np.array([_quantiles(np.sort(column), count) for column in values.T]), code)

    @property
    def bits(self) -> int:
        """Bits for each feature."""
        count: int = self.thresholds.shape[1]
        return count if self.code == "thermometer" else count.bit_length()

    @cached_property
    def codebook(self) -> Array:
        """The bits of each rank."""
        ranks, places = np.arange(self.thresholds.shape[1] + 1)[:, None], np.arange(self.bits)
        return ranks > places if self.code == "thermometer" else (ranks >> places & 1).astype(bool)

    def ranks(self, values: Array) -> Array:
        return _ranks(np.ascontiguousarray(values), self._steps)

    @cached_property
    def _steps(self) -> Array:
        """The thresholds with the features last, so that the loop over features vectorises."""
        return np.ascontiguousarray(self.thresholds.T)

    def expand(self, ranks: Array) -> Array:
        """Rows of ranks as rows of bits, feature by feature."""
        return self.codebook.take(ranks, axis=0).reshape(len(ranks), ranks.shape[1] * self.bits)

    def rank(self, bits: Array) -> Array:
        """Rows of bits as rows of ranks. In a thermometer code, only the number of ones counts."""
        worth = 1 << np.arange(self.bits) * (self.code == "binary")
        return (bits.reshape(len(bits), -1, self.bits) @ worth).astype(np.uint8)

    def transform(self, values: Array) -> Array:
        return self.expand(self.ranks(values))


@compiled
def _ranks(values: Array, steps: Array) -> Array:
    ranks = np.zeros(values.shape, dtype=np.uint8)
    for row in range(len(values)):
        for step in range(len(steps)):
            for at in range(values.shape[1]):
                ranks[row, at] += values[row, at] >= steps[step, at]
    return ranks


def _quantiles(ordered: Array, count: int) -> list[float]:
    """Thresholds that each split off an equal share of the rows still above the last.

    A quantile that splits nothing (the median of a mostly zero column) moves up to the next value.
    """
    thresholds, start = [], 0
    for parts in range(count + 1, 1, -1):
        above = int(np.searchsorted(ordered, ordered[start], side="right"))
        if above < len(ordered):
            quantile = ordered[max(start + (len(ordered) - start) // parts, above)]
            start = int(np.searchsorted(ordered, quantile))
        thresholds.append(ordered[start])
    return thresholds
