"""Engine `fastfood`: Hadamard blocks give phases, a table gives their cosines, and those are weighed.

Only a phase's fraction of a turn matters, and adders commute with wrapping. So the whole transform
runs modulo 2**phase_bits: it is exact, and nothing can overflow.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np

from svmgate.models.arrays import Array, Floats, Ints
from svmgate.models.expansion import Expansion
from svmgate.models.fastfood.projection import Rotation, Scaler
from svmgate.models.model import Machine, Reference
from svmgate.models.weighted import WeightedSum

# The top bits of a phase that index the cosine table.
TABLE_BITS = 8
# Features held at a time, which bounds the memory whatever the number of rows.
FEATURE_CELLS = 1 << 18


def wave(turns: Floats, dtype: type = np.float64) -> Array:
    """cos + sin, scaled to 1. Frequencies are symmetric about zero, so this one feature does for both."""
    return np.cos((2 * np.pi * (turns - np.rint(turns)) - np.pi / 4).astype(dtype))


@dataclass(frozen=True, eq=False)
class Phases:
    """Random projections of a row, in units of 2**-bits turns."""

    scaler: Scaler
    rotation: Rotation
    bits: int

    @property
    def table(self) -> Floats:
        """The wave in the middle of each entry's phases."""
        middle = (1 - 2.0 ** (TABLE_BITS - self.bits)) / 2
        return wave((np.arange(2**TABLE_BITS) + middle) / 2**TABLE_BITS)

    def indices(self, levels: Ints) -> Ints:
        """Where each phase falls in the cosine table."""
        return self.rotation.apply(self.scaler.apply(levels)) >> (self.bits - TABLE_BITS) & (
            2**TABLE_BITS - 1
        )

    def features(self, real: Array) -> Array:
        return wave(self.rotation.apply(self.scaler.apply_real(real) / 2**self.bits), np.float32)

    def chunks(self, rows: Array) -> list[Array]:
        return np.array_split(rows, len(rows) * self.rotation.outputs // FEATURE_CELLS + 1)


@dataclass(frozen=True, eq=False)
class FastfoodMachine(Machine):
    kind: ClassVar[str] = "fastfood"
    engine: ClassVar[str] = "fastfood"

    phases: Phases
    weighted: WeightedSum

    @cached_property
    def cosines(self) -> tuple[Ints, Array]:
        """The attenuation and the sign of each table entry."""
        return self.weighted.multiplier.attenuate(self.phases.table), self.phases.table < 0

    def operands(self, indices: Ints) -> Array:
        return self.weighted.multiplier.operands(*self.cosines)[indices]

    def predict(self, levels: Ints) -> Ints:
        parts = map(self.phases.indices, self.phases.chunks(levels))
        return np.concatenate([self.weighted.predict(self.operands(part)) for part in parts])


@dataclass(frozen=True, eq=False)
class FastfoodReference(Reference):
    """The same projections, with the phases, cosines and weights in floating point."""

    kind: ClassVar[str] = "fastfood"

    phases: Phases
    expansion: Expansion

    def predict(self, real: Floats) -> Ints:
        parts = map(self.phases.features, self.phases.chunks(real))
        return np.concatenate([self.expansion.predict(part) for part in parts])
