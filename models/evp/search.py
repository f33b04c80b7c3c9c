"""The search core's model: the ids of the k codes with the largest estimated scalar product."""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np

from svmgate.models.arrays import Array, Floats, Ints
from svmgate.models.bits import look_up, pack_ternary
from svmgate.models.evp.codes import TernaryEncoder
from svmgate.models.evp.scan import top_ids
from svmgate.models.model import Machine, Reference
from svmgate.models.schema import Schema

# The median gain in steps. Finer steps gain no recall; longer vectors widen the word, up to a limit.
TYPICAL_GAIN = 32
GAIN_BITS = 14
OFFSET_BITS = 31
# Scores held at a time, which bounds the memory whatever the number of queries.
SCORE_CELLS = 1 << 22


@dataclass(frozen=True, eq=False)
class SearchMachine(Machine):
    """`codes` are packed ternary vectors, and `factors` their gains and offsets: see `evp.basis`.

    The core encodes a query as the vectors were, and takes it to be of their typical length.
    """

    kind: ClassVar[str] = "search"
    engine: ClassVar[str] = "evp"

    encoder: TernaryEncoder
    centre: Array
    codes: Array
    factors: Array
    k: int

    @cached_property
    def weights(self) -> tuple[Ints, Ints]:
        """Integer gains and offsets. A code's score is `gain * product + offset`."""
        gains, offsets = self.factors.astype(np.float64).T
        if not gains.any():
            return np.zeros_like(gains, np.int64), np.zeros_like(gains, np.int64)
        typical = np.median(gains[gains > 0])
        step = max(typical / TYPICAL_GAIN, gains.max() / (2**GAIN_BITS - 1))
        offsets = offsets * np.linalg.norm(self.centre.astype(np.float64)) / typical
        # Offsets that dwarf every product decide alone; a coarser step keeps them in their word.
        step = max(step, np.abs(offsets).max() / (2 ** (OFFSET_BITS - 1) - 1))
        return np.rint(gains / step).astype(np.int64), np.rint(offsets / step).astype(np.int64)

    @cached_property
    def _planes(self) -> Array:
        return np.ascontiguousarray(self.codes.T)

    def predict(self, levels: Ints) -> Ints:
        dimensions, (gains, offsets) = self.encoder.dimensions, self.weights
        products = dimensions - np.arange(2 * dimensions + 1, dtype=np.float64)
        parts = _parts(pack_ternary(self.encoder.encode(levels)), len(gains))
        scores = (look_up(part, self._planes, products, dimensions) * gains + offsets for part in parts)
        return np.concatenate([top_ids(part, self.k) for part in scores])


@dataclass(frozen=True, eq=False)
class SearchReference(Reference):
    """Exact search over the vectors kept for reranking. A query is `origin + step * real`."""

    kind: ClassVar[str] = "search"

    origin: Floats
    step: float
    vectors: Array
    k: int

    @staticmethod
    def of(schema: Schema, vectors: Array, k: int) -> "SearchReference":
        origin = np.array([field.offset + field.step * field.low for field in schema.features])
        return SearchReference(origin, schema.features[0].step, vectors, k)

    def predict(self, real: Floats) -> Ints:
        parts = _parts((self.origin + self.step * real).astype(np.float32), len(self.vectors))
        return np.concatenate([top_ids(part @ self.vectors.T, self.k) for part in parts])


def _parts(queries: Array, vectors: int) -> list[Array]:
    return np.array_split(queries, len(queries) * vectors // SCORE_CELLS + 1)
