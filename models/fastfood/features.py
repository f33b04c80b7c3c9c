"""Random Fourier features for the RBF kernel, from Hadamard transforms in place of a dense matrix.

A block is the Fastfood slides' S H G P H B or, with no multiplier, H D H D H D (structured orthogonal
random features).
"""

import math
from dataclasses import dataclass

import numpy as np

from svmgate.base.arrays import Array, map_rows
from svmgate.base.compiled import compiled
from svmgate.models.arithmetic.hadamard import butterflies, gather, next_power_of_two, random_signs

# A short input is padded this far, since shorter blocks do not fill the processor's vectors.
MIN_BLOCK = 64
CHUNK_CELLS = 1 << 20


def _series(terms: int, dtype: type) -> tuple[tuple[float, float], ...]:
    """Coefficients of cos(2 pi t) and sin(2 pi t) / t in t^2, highest first, for |t| <= 1/2."""
    curves = [lambda u: np.cos(2 * np.pi * np.sqrt(u)), lambda u: 2 * np.pi * np.sinc(2 * np.sqrt(u))]
    fits = [np.polynomial.Chebyshev.interpolate(curve, terms - 1, [0, 0.25]) for curve in curves]
    columns: Array = np.array([fit.convert(kind=np.polynomial.Polynomial).coef[::-1] for fit in fits], dtype)
    return tuple(zip(*columns, strict=True))


_SINGLE, _DOUBLE = _series(7, np.float32), _series(11, np.float64)


@dataclass(frozen=True, eq=False)
class FeatureMap:
    """`count` features whose scalar product estimates exp(-gamma |x - y|^2).

    `signs` is (blocks, rounds, block). The Gaussian form has one round of signs (B), then `order` (P)
    and `gaussian` (G); the multiplier-free form has three and leaves those two empty. `scale` takes
    the last transform's output to a phase in turns.
    """

    count: int
    signs: Array
    order: Array
    gaussian: Array
    scale: Array

    @staticmethod
    def draw(
        dimensions: int, count: int, gamma: float, multiplier_free: bool, rng: np.random.Generator
    ) -> FeatureMap:
        # Rows of H D H D H D all have one length, where a Gaussian's vary. That biases the kernel by
        # about 1 / block, which must stay below the noise of 1 / sqrt(count).
        block = next_power_of_two(max(dimensions, MIN_BLOCK, 2 * math.isqrt(count) * multiplier_free))
        blocks = -(-count // (2 * block))
        turns = math.sqrt(2 * gamma) / (2 * math.pi)
        if multiplier_free:
            order, gaussian = np.empty((blocks, 0)), np.empty((blocks, 0))
            scale = np.full((blocks, block), turns / block)
        else:
            order = rng.permuted(np.tile(np.arange(block), (blocks, 1)), axis=1)
            gaussian = rng.standard_normal((blocks, block))
            lengths = np.sqrt(rng.chisquare(block, (blocks, block)))
            scale = turns / math.sqrt(block) * lengths / np.linalg.norm(gaussian, axis=1, keepdims=True)
        signs = random_signs(rng, blocks, 3 if multiplier_free else 1, block)
        return FeatureMap(
            count, signs, order.astype(np.uint32), gaussian.astype(np.float32), scale.astype(np.float32)
        )

    @property
    def nbytes(self) -> int:
        return self.signs.nbytes + self.order.nbytes + self.gaussian.nbytes + self.scale.nbytes

    def transform(self, rows: Array) -> Array:
        """The cosines, then the sines, in the type of `rows`: float32 or float64."""
        return map_rows(self._transform, np.ascontiguousarray(rows), CHUNK_CELLS // self.count + 1)

    def _transform(self, rows: Array) -> Array:
        features = np.empty((len(rows), self.count), rows.dtype)
        (_single if rows.itemsize == 4 else _double)(
            rows, self.signs, self.order, self.gaussian, self.scale, features
        )
        return features


# Each series is compiled in as a constant: Numba takes microseconds to type a tuple argument.
@compiled
def _single(rows: Array, signs: Array, order: Array, gaussian: Array, scale: Array, out: Array) -> None:
    _features(rows, signs, order, gaussian, scale, out, _SINGLE)


@compiled
def _double(rows: Array, signs: Array, order: Array, gaussian: Array, scale: Array, out: Array) -> None:
    _features(rows, signs, order, gaussian, scale, out, _DOUBLE)


@compiled(fastmath={"contract"})
def _features(
    rows: Array,
    signs: Array,
    order: Array,
    gaussian: Array,
    scale: Array,
    out: Array,
    series: tuple[tuple[float, float], ...],
) -> None:
    blocks, rounds, block = signs.shape
    pairs = out.shape[1] // 2
    length = rows.dtype.type(math.sqrt(2 / out.shape[1]))
    work = np.zeros((3, block), rows.dtype)
    padded, values, spare = work[0], work[1], work[2]
    phases = np.empty((blocks, block), rows.dtype)
    for row in range(len(rows)):
        for at in range(rows.shape[1]):
            padded[at] = rows[row, at]
        for which in range(blocks):
            for turn in range(rounds):
                _multiply(values if turn else padded, signs[which, turn], spare)
                values, spare = butterflies(spare, values, block)
            if order.shape[1]:
                gather(values, order[which], gaussian[which], spare)
                values, spare = butterflies(spare, values, block)
            _multiply(values, scale[which], phases[which])
        turns, cosines, sines = phases.ravel(), out[row], out[row, pairs:]
        for at in range(pairs):
            cosine, sine = _circle(turns[at], series)
            cosines[at], sines[at] = length * cosine, length * sine
        if out.shape[1] % 2:
            # Frequencies are symmetric about zero, so cos + sin alone is an unbiased feature.
            cosine, sine = _circle(turns[pairs], series)
            out[row, -1] = (cosine + sine) / math.sqrt(out.shape[1])


@compiled
def _multiply(source: Array, diagonal: Array, target: Array) -> None:
    for at in range(len(target)):
        target[at] = source[at] * diagonal[at]


@compiled(fastmath={"contract"}, inline="always")
def _circle(turns: float, series: tuple[tuple[float, float], ...]) -> tuple[float, float]:
    """Cosine and sine by polynomials, since calls of the C library do not vectorise."""
    turns -= np.rint(turns)
    square = turns * turns
    cosine, sine = series[0]
    for term in range(1, len(series)):
        cosine, sine = cosine * square + series[term][0], sine * square + series[term][1]
    return cosine, sine * turns
