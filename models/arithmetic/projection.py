"""The front end that `evp` and `fastfood` share: scale each feature, then rotate with Hadamard blocks."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from svmgate.base.arrays import Array, Floats, Ints, check_table, require
from svmgate.base.compiled import compiled
from svmgate.base.errors import BadInput
from svmgate.models.arithmetic.hadamard import butterflies, gather, next_power_of_two, random_signs

MANTISSA_BITS = 4
# A feature this many halvings weaker than the strongest is dropped: nothing of a 32-bit level is left.
MAX_SHIFT = 40
# Short rows are rotated side by side, this many values at a time: short loops do not vectorise.
RUN_VALUES = 1024


@dataclass(frozen=True, eq=False)
class Scaler:
    """`floor(level * mantissa * 2**exponent) - centre` for each feature: a few adders and a shifter."""

    mantissas: Ints
    exponents: Ints
    centres: Ints

    def __post_init__(self) -> None:
        shape = self.mantissas.shape[:1]
        check_table("mantissas", self.mantissas, shape, 0, 2**MANTISSA_BITS - 1)
        check_table("exponents", self.exponents, shape, -63, 62)
        check_table("centres", self.centres, shape, -(1 << 62), 1 << 62)

    @staticmethod
    def nearest(gains: Floats, origin: Floats) -> Scaler:
        """The scaler nearest to `(level - origin) * gains`."""
        live = gains > 2.0**-MAX_SHIFT
        fractions, exponents = np.frexp(np.where(live, gains, gains.max() if live.any() else 1))
        mantissas = np.rint(fractions * 2**MANTISSA_BITS).astype(np.int64) * live
        carry = mantissas >> MANTISSA_BITS
        mantissas, exponents = mantissas >> carry, exponents + carry - MANTISSA_BITS
        return Scaler(mantissas, exponents, np.rint(origin * np.ldexp(mantissas, exponents)).astype(np.int64))

    def apply(self, levels: Ints) -> Ints:
        left, right = np.maximum(self.exponents, 0), np.maximum(-self.exponents, 0)
        return (levels * (self.mantissas << left) >> right) - self.centres

    def apply_real(self, real: Array) -> Floats:
        # Rounding down takes half a step off on average, where there is a fraction to lose.
        gains = np.ldexp(self.mantissas, self.exponents)
        return real * gains - (self.centres + (gains % 1 > 0) / 2)

    def reach(self, widths: Ints) -> Ints:
        """The largest magnitude that each feature can take."""
        return np.abs(self.apply(np.array([0 * widths, (1 << widths) - 1]))).max(axis=0)


@dataclass(frozen=True, eq=False)
class Rotation:
    """Rounds of sign flips and Hadamard transforms; `signs` is (rounds, outputs).

    The features are padded with zeros to `period` and repeated until they fill the outputs.
    """

    features: int
    period: int
    block: int
    signs: Array

    def __post_init__(self) -> None:
        # The compiled loop checks no index, and these numbers may come from a file.
        if self.block != next_power_of_two(self.block) or self.outputs % self.block or self.period < 1:
            raise BadInput(
                f"a Hadamard block is a power of two that divides {self.outputs}; got {self.block}"
            )
        require((np.abs(self.signs) == 1).all(), "a rotation's signs are 1 and -1")
        fits = self.features <= min(self.period, self.outputs)
        require(
            fits and (len(self.signs) or self.features == self.outputs), "a rotation must take every feature"
        )

    @staticmethod
    def none(features: int) -> Rotation:
        return Rotation(features, features, 1, np.empty((0, features), dtype=np.int8))

    @staticmethod
    def filling_words(features: int, seed: int, least: int = 1) -> Rotation:
        """One round that fills whole 64-bit words, so that a code is no longer than without it.

        Features repeat to fill the last block, as zeros there would leave it too weak to be selected.
        """
        outputs = -(-max(features, least) // 64) * 64
        signs = random_signs(np.random.default_rng(seed), 1, outputs)
        return Rotation(features, features, 64 if outputs % 128 else 128, signs)

    @property
    def outputs(self) -> int:
        return self.signs.shape[1]

    @cached_property
    def sources(self) -> Ints:
        """The feature at each position before the first round; `features` stands for a zero."""
        return np.minimum(np.arange(self.outputs) % self.period, self.features)

    @cached_property
    def repeats(self) -> Ints:
        """How often each feature enters. Dividing it by the root of this keeps scalar products."""
        return np.bincount(self.sources)[: self.features]

    def apply(self, values: Array) -> Array:
        """Rows of features as rows of outputs, of the same type: int64, float32 or float64."""
        if not len(self.signs):
            return values
        group, *tables = self._run
        runs = np.zeros((-(-len(values) // group) * group, self.features + 1), values.dtype)
        runs[: len(values), :-1] = values
        rotated = _rotate(runs.reshape(-1, group * runs.shape[1]), *tables, self.block)
        return rotated.reshape(-1, self.outputs)[: len(values)]

    @cached_property
    def _run(self) -> tuple[int, Array, Array, Array]:
        """How many rows are rotated as one, and for them: the inputs, `butterflies`' order and the signs."""
        group = max(RUN_VALUES // self.outputs, 1)
        sources = np.add.outer(np.arange(group) * (self.features + 1), self.sources)
        places = np.arange(sources.size).reshape(self.block, -1).T
        return group, sources.ravel().astype("u4"), places.ravel().astype("u4"), np.tile(self.signs, group)

    def reach(self, reach: Ints) -> int:
        """A bound on the outputs' magnitudes, from one on each feature's."""
        bounds = np.append(reach, 0)[self.sources].reshape(-1, self.block).sum(axis=1)
        return int(bounds.max()) * self.block ** max(len(self.signs) - 1, 0)


def check_features(scaler: Scaler, rotation: Rotation, widths: Ints) -> None:
    require(len(widths) == len(scaler.mantissas) == rotation.features, "each feature needs one scale")


@compiled
def _rotate(rows: Array, sources: Array, places: Array, signs: Array, block: int) -> Array:
    rotated = np.empty((len(rows), len(places)), rows.dtype)
    values, spare = np.empty(len(places), rows.dtype), np.empty(len(places), rows.dtype)
    for row in range(len(rows)):
        for turn in range(len(signs)):
            gather(values if turn else rows[row], places if turn else sources, signs[turn], spare)
            values, spare = butterflies(spare, values, block)
        for at in range(len(places)):
            rotated[row, at] = values[places[at]]
    return rotated
