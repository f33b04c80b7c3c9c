"""The sparse engine's tables and golden model."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from svmgate.models.arrays import Array, Ints
from svmgate.models.compiled import compiled
from svmgate.models.model import Machine
from svmgate.models.sparse.planes import look_up
from svmgate.models.sparse.simd import add_plane

# Votes against a class are counted up to this, in two bits.
MAX_VOTES = 3


@dataclass(frozen=True, eq=False)
class SparseMachine(Machine):
    """A network of LUT4s whose outputs vote against classes. The first class with fewest votes wins.

    Signal 0 is the constant 0. Then comes a signal for each row of `taps`, a feature and a bit of its
    level, and then one for each LUT. A LUT's four `sources` are earlier signals, the first being the
    lowest bit of the address into its entry of `tables`. Each row of `votes` is a signal and a class.
    """

    kind: ClassVar[str] = "sparse"
    engine: ClassVar[str] = "sparse"

    classes: int
    taps: Ints
    sources: Ints
    tables: Ints
    votes: Ints

    def __post_init__(self) -> None:
        # The compiled loops check no index, and these tables may come from a file.
        first, luts = 1 + len(self.taps), len(self.tables)
        limits: list[tuple[Ints, tuple[int, ...], Any]] = [
            (self.taps, (len(self.taps), 2), [1 << 31, 63]),
            (self.sources, (luts, 4), first + np.arange(luts)[:, None]),
            (self.tables, (luts,), 1 << 16),
            (self.votes, (len(self.votes), 2), [first + luts, self.classes]),
        ]
        for array, shape, limit in limits:
            if array.shape != shape or array.dtype != np.int64 or np.any((array < 0) | (array >= limit)):
                raise ValueError("the network refers to a signal or a class that it does not have")

    def predict(self, levels: Ints) -> Ints:
        levels = np.ascontiguousarray(levels)
        return _predict(levels, self.taps, self.sources, self.tables, self.votes, max(self.classes, 1))


@compiled
def _predict(levels: Ints, taps: Ints, sources: Ints, tables: Ints, votes: Ints, classes: int) -> Array:
    rows, first = len(levels), 1 + len(taps)
    words = (rows + 63) // 64
    planes = np.zeros((first + len(tables), words), np.int64)
    for tap in range(len(taps)):
        if taps[tap, 0] >= levels.shape[1]:
            raise ValueError("the network reads a feature that the rows do not have")
    for word in range(words):
        block = levels[64 * word : 64 * word + 64]
        for tap in range(len(taps)):
            feature, bit, plane = taps[tap, 0], taps[tap, 1], 0
            for row in range(len(block)):
                plane |= (block[row, feature] >> bit & 1) << row
            planes[1 + tap, word] = plane
    for lut in range(len(tables)):
        pins = sources[lut]
        look_up(planes, tables[lut], pins[0], pins[1], pins[2], pins[3], first + lut)
    counts = np.zeros((classes, 64 * words), np.int32)
    for vote in range(len(votes)):
        add_plane(counts[votes[vote, 1]], planes[votes[vote, 0]], 1)
    answers, fewest = np.zeros(rows, np.int64), np.full(rows, MAX_VOTES, np.int32)
    for label in range(classes):
        for row in range(rows):
            answers[row] = label if counts[label, row] < fewest[row] else answers[row]
            fewest[row] = min(fewest[row], counts[label, row])
    return answers
