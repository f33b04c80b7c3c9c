"""How an index turns vectors into codes: its centre and rotation, chosen from the vectors themselves.

With centre m, a query q = t m + r (r at right angles to m) has the scalar product
t m.x + r.(x - m) with a vector x. The first term is exact from one number a vector, its *offset*.
The second is estimated from the code c of x - m, as *gain* times r.c, where the gain
|x - m|^2 / (x - m).c makes the estimate unbiased (the idea is RaBitQ's).
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from svmgate.base.arrays import Array, rms
from svmgate.models.arithmetic.projection import Rotation
from svmgate.models.evp.encoder import SPREAD, TernaryEncoder, default_nonzeros, nearest_vertices
from svmgate.models.fitting.fields import MAX_WIDTH
from svmgate.models.schema import Feature, Schema

SAMPLE_ROWS = 4096
# The mean of fewer vectors says little about those to come.
MIN_CENTRE_ROWS = 16
# A vector this many times further out than the median one would drag the centre and the scale with it.
OUTLYING = 8


def typical_sample(vectors: Array, seed: int) -> Array:
    """Some of the vectors, without outliers."""
    rows = np.random.default_rng(seed).choice(len(vectors), min(len(vectors), SAMPLE_ROWS), replace=False)
    sample = vectors[rows]
    distances = np.linalg.norm(sample.astype(np.float64) - np.median(sample, axis=0), axis=1)
    return sample[distances <= OUTLYING * (np.median(distances) or np.inf)]


@dataclass(frozen=True, eq=False)
class Basis:
    """`centre` is in the vectors' units; `rotation` applies to vectors less the centre."""

    centre: Array
    rotation: Rotation

    @staticmethod
    def fit(sample: Array, centre: bool | None, rotate: bool | None, seed: int) -> Basis:
        """None centres unless the vectors are few, and rotates unless that makes their codes worse."""
        features = sample.shape[1]
        mean = sample.mean(axis=0, dtype=np.float64).astype(np.float32)
        mean *= len(sample) >= MIN_CENTRE_ROWS if centre is None else centre
        plain = Basis(mean, Rotation.none(features))
        rotated = Basis(mean, Rotation.filling_words(features, seed))
        if rotate is None:
            rotate = len(sample) < MIN_CENTRE_ROWS or rotated._noise(sample) <= plain._noise(sample)
        return rotated if rotate else plain

    @property
    def nonzeros(self) -> int:
        return default_nonzeros(self.rotation.outputs)

    @cached_property
    def length(self) -> float:
        return float(np.linalg.norm(self.centre.astype(np.float64)))

    @cached_property
    def direction(self) -> Array:
        return self.centre / np.float32(self.length or 1)

    @cached_property
    def _scale(self) -> Array:
        return ((self.rotation.repeats * self.rotation.block) ** -0.5).astype(np.float32)

    def rotate(self, vectors: Array) -> Array:
        """The vectors in the codes' space, with their scalar products unchanged."""
        return self.rotation.apply(vectors * self._scale)

    def encode(self, vectors: Array) -> tuple[Array, Array]:
        """Ternary codes, and (rows, 2) of gains and offsets."""
        centred = vectors - self.centre
        rotated = self.rotate(centred)
        codes = nearest_vertices(rotated, self.nonzeros)
        # Dividing first keeps the squares of very small or large vectors inside float32.
        along = np.vecdot(rotated, codes.astype(np.float32))[:, None]
        gains = np.vecdot(rotated, rotated / np.where(along > 0, along, np.inf))
        return codes, np.stack([gains, np.vecdot(centred, self.direction)], axis=1)

    def front_end(self, sample: Array) -> tuple[Schema, TernaryEncoder]:
        """The fields in which a core takes queries like `sample`, and its encoder for them."""
        centred = sample.astype(np.float64) - self.centre
        whole = bool(np.all(sample == np.rint(sample))) and np.abs(sample).max() < 2 ** (MAX_WIDTH - 1)
        # One step for every field: the core then scales nothing, and a column that is quiet here may wake.
        step = 1.0 if whole else (rms(centred) or rms(sample)) / SPREAD
        offsets = np.zeros(len(self.centre)) if whole else self.centre.astype(np.float64)
        reach = np.abs(sample - offsets).max() / step * (1 if whole else 1.5)
        signed = not whole or bool(sample.min() < 0)
        width = min(max(int(reach).bit_length() + signed, 8), MAX_WIDTH)
        names = tuple(f"x{column}" for column in range(len(offsets)))
        fields = tuple(
            Feature(name, at, width, signed, float(offsets[at]), step, fill=float(self.centre[at]))
            for at, name in enumerate(names)
        )
        schema = Schema(names, fields)
        origin = schema.real(self.centre[None])[0]
        gains = np.ones(len(names))
        return schema, TernaryEncoder.fit(schema.real(sample), gains, origin, self.rotation, self.nonzeros)

    def _noise(self, sample: Array) -> float:
        """The mean variance of an estimate, for a query of unit length in a random direction."""
        gains = self.encode(sample)[1][:, 0].astype(np.float64)
        squares = np.mean(gains**2) * self.nonzeros - rms(sample - self.centre) ** 2 * sample.shape[1]
        return float(squares / self.rotation.outputs)
