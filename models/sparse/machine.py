"""The sparse engine's tables and golden model."""

from dataclasses import dataclass

import numpy as np

from svmgate.base.arrays import Array, Ints, check_table, require
from svmgate.base.compiled import compiled
from svmgate.models.machine import Machine
from svmgate.models.sparse import ENGINE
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

    kind, engine = "sparse", ENGINE

    classes: int
    taps: Ints
    sources: Ints
    tables: Ints
    votes: Ints

    def __post_init__(self) -> None:
        first, luts = 1 + len(self.taps), len(self.tables)
        require(self.classes > 0, "a network needs a class")
        check_table("taps", self.taps, (len(self.taps), 2), 0, [1 << 31, 62])
        check_table("sources", self.sources, (luts, 4), 0, first - 1 + np.arange(luts)[:, None])
        check_table("tables", self.tables, (luts,), 0, 0xFFFF)
        check_table("votes", self.votes, (len(self.votes), 2), 0, [first + luts - 1, self.classes - 1])

    def check(self, widths: Ints) -> None:
        features, bits = self.taps.T
        require(
            (features < len(widths)).all() and (bits < widths[features]).all(), "a tap is outside the fields"
        )

    @property
    def row_values(self) -> int:
        return self.classes

    def scores(self, levels: Ints) -> Ints:
        """Minus the votes against each class."""
        return _scores(
            np.ascontiguousarray(levels), self.taps, self.sources, self.tables, self.votes, self.classes
        )

    @property
    def cells(self) -> int:
        """The size of its core, which is what training pays for."""
        return ENGINE.core_type(self.kind).cells(self)


@compiled
def _scores(levels: Ints, taps: Ints, sources: Ints, tables: Ints, votes: Ints, classes: int) -> Array:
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
    scores = np.empty((rows, classes), np.int64)
    for row in range(rows):
        for label in range(classes):
            scores[row, label] = -min(counts[label, row], MAX_VOTES)
    return scores
