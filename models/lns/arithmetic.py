"""Logarithmic number system arithmetic, after Khan, Arnold and Pottenger (2005).

A word is a sign bit above a two's-complement base-2 logarithm. Unlike the paper's, the lowest
logarithm stands for an exact zero, and results saturate.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from svmgate.models.arrays import Array, Floats, Ints


@dataclass(frozen=True)
class LnsFormat:
    """Words of `1 + integer_bits + fraction_bits` bits. The default is the paper's ten."""

    integer_bits: int = 5
    fraction_bits: int = 4

    @property
    def log_bits(self) -> int:
        return self.integer_bits + self.fraction_bits

    @property
    def width(self) -> int:
        return self.log_bits + 1

    @property
    def zero_log(self) -> int:
        """The logarithm that stands for zero."""
        return -(1 << (self.log_bits - 1))

    @property
    def max_log(self) -> int:
        return -self.zero_log - 1

    @property
    def largest(self) -> float:
        return 2.0 ** (self.max_log / 2**self.fraction_bits)

    @cached_property
    def tables(self) -> Ints:
        """Rows s(-z) and d(-z) for z = 0, 1, ... units, up to the first z at which both round to 0."""
        unit = 2**self.fraction_bits
        ratio = 2.0 ** (-np.arange(1, unit * (self.fraction_bits + 3)) / unit)
        both = np.rint(unit * np.log2([1 + ratio, 1 - ratio])).astype(np.int64)
        # d(0) is never used: equal magnitudes of opposite sign give an exact zero.
        return np.hstack([[[unit], [0]], both[:, : np.flatnonzero(both.any(axis=0))[-1] + 2]])

    def pack(self, negative: Array, log: Array) -> Ints:
        """Words from signs and logarithms: too large saturates, too small is (positive) zero."""
        log = np.clip(log, self.zero_log, self.max_log).astype(np.int64)
        sign = (negative & (log != self.zero_log)).astype(np.int64)
        return sign << self.log_bits | log & ((1 << self.log_bits) - 1)

    def unpack(self, words: ArrayLike) -> tuple[Array, Ints]:
        """Signs and logarithms of words."""
        bits = np.asarray(words, dtype=np.int64)
        log = ((bits - self.zero_log) & ((1 << self.log_bits) - 1)) + self.zero_log
        return (bits >> self.log_bits & 1).astype(bool), log

    def encode(self, values: ArrayLike) -> Ints:
        """The words nearest to `values`, by logarithm."""
        real = np.asarray(values, dtype=np.float64)
        with np.errstate(divide="ignore"):
            return self.pack(real < 0, np.rint(np.log2(np.abs(real)) * 2**self.fraction_bits))

    def decode(self, words: ArrayLike) -> Floats:
        negative, log = self.unpack(words)
        magnitude = np.where(log == self.zero_log, 0.0, 2.0 ** (log / 2**self.fraction_bits))
        return np.where(negative, -magnitude, magnitude)

    def multiply(self, a: ArrayLike, b: ArrayLike) -> Ints:
        (a_negative, a_log), (b_negative, b_log) = self.unpack(a), self.unpack(b)
        zero = np.minimum(a_log, b_log) == self.zero_log
        return self.pack(a_negative ^ b_negative, np.where(zero, self.zero_log, a_log + b_log))

    def add(self, a: ArrayLike, b: ArrayLike) -> Ints:
        (a_negative, a_log), (b_negative, b_log) = self.unpack(a), self.unpack(b)
        larger, smaller = np.maximum(a_log, b_log), np.minimum(a_log, b_log)
        opposed = a_negative ^ b_negative
        gap = np.minimum(larger - smaller, self.tables.shape[1] - 1)
        log = larger + np.where(smaller == self.zero_log, 0, self.tables[opposed.astype(np.int64), gap])
        log = np.where(opposed & (a_log == b_log), self.zero_log, log)
        return self.pack(np.where(a_log >= b_log, a_negative, b_negative), log)
