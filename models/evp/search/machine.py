"""The search core's model: the ids of the k codes with the largest estimated scalar product."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from svmgate.base.arrays import Array, Floats, Ints, check_table, in_parts, require
from svmgate.models.arithmetic.bits import look_up, pack_ternary
from svmgate.models.arithmetic.projection import check_features
from svmgate.models.evp import ENGINE
from svmgate.models.evp.encoder import TernaryEncoder
from svmgate.models.evp.search.scan import top_ids
from svmgate.models.machine import Machine, Reference
from svmgate.models.schema import Schema

# The median gain in steps. Finer steps gain no recall; longer vectors widen the word, up to a limit.
TYPICAL_GAIN = 32
GAIN_BITS = 14
OFFSET_BITS = 31
# Scores held at a time, which bounds the memory whatever the number of queries.
SCORE_CELLS = 1 << 22
SUPPORT_ROWS = 1000


@dataclass(frozen=True, eq=False)
class SearchMachine(Machine):
    """`codes` are packed ternary vectors, and `factors` their gains and offsets: see `basis`.

    The core encodes a query as the vectors were, and takes it to be of their typical length.
    """

    kind, engine = "search", ENGINE

    encoder: TernaryEncoder
    centre: Array
    codes: Array
    factors: Array
    k: int

    def __post_init__(self) -> None:
        count, words = len(self.codes), 2 * -(-self.encoder.dimensions // 64)
        check_table("codes", self.codes, (count, words), 0, 2**64 - 1)
        factors = self.factors.shape == (count, 2) and np.isfinite(self.factors).all()
        require(
            factors and (self.factors[:, 0] >= 0).all(), "each code needs a gain of 0 or more, and an offset"
        )

    def check(self, widths: Ints) -> None:
        check_features(self.encoder.scaler, self.encoder.rotation, widths)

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

    @property
    def row_values(self) -> int:
        return len(self.codes)

    def scores(self, levels: Ints) -> Ints:
        dimensions, (gains, offsets) = self.encoder.dimensions, self.weights
        products = dimensions - np.arange(2 * dimensions + 1)
        queries = pack_ternary(self.encoder.encode(levels))
        return look_up(queries, self._planes, products, dimensions) * gains + offsets

    def decide(self, scores: Ints) -> Ints:
        return top_ids(scores.astype(np.float64), self.k)

    def planes(self, codes: slice = slice(None)) -> Array:
        """Codes by sign plane and mask by dimensions."""
        bits = np.unpackbits(self.codes[codes].view(np.uint8), axis=1, bitorder="little")
        return bits.reshape(len(bits), 2, -1)[:, :, : self.encoder.dimensions]

    def support_rows(self) -> Floats:
        signs, masks = self.planes(slice(None, None, len(self.codes) // SUPPORT_ROWS + 1)).swapaxes(0, 1)
        return self.encoder.decode(masks * (1.0 - 2 * signs))


@dataclass(frozen=True, eq=False)
class SearchReference(Reference):
    """Exact search over the vectors kept for reranking. A query is `origin + step * real`."""

    kind = "search"

    origin: Floats
    step: float
    vectors: Array
    k: int

    @staticmethod
    def of(schema: Schema, vectors: Array, k: int) -> SearchReference:
        origin = np.array([field.offset + field.step * field.low for field in schema.features])
        return SearchReference(origin, schema.features[0].step, vectors, k)

    def predict(self, real: Floats) -> Ints:
        queries = (self.origin + self.step * real).astype(np.float32)
        return in_parts(
            lambda part: top_ids(part @ self.vectors.T, self.k), queries, len(self.vectors), SCORE_CELLS
        )
