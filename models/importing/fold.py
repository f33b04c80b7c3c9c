"""Preprocessing as one affine map from the user's columns to what the SVM saw."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from svmgate.base.arrays import Array, Floats


@dataclass(frozen=True)
class Source:
    """A number taken from one column: the cell itself, a code for its word, or 1 where it is missing.

    `fill` stands in for a missing cell; None means that the original refuses one.
    `numbered` says that the original knows the words of `codes` as numbers.
    """

    column: int
    fill: float | str | None = None
    codes: dict[str, int] | None = None
    marks_missing: bool = False
    numbered: bool = False

    @property
    def numeric(self) -> bool:
        return self.codes is None and not self.marks_missing


@dataclass(frozen=True, eq=False)
class Fold:
    """Outputs `sources @ matrix + shift`. The matrix is sparse, as most steps act on each column alone."""

    sources: tuple[Source, ...]
    matrix: sparse.csc_array
    shift: Floats

    @staticmethod
    def of(sources: Sequence[Source]) -> Fold:
        """The sources themselves."""
        return Fold(tuple(sources), sparse.eye_array(len(sources), format="csc"), np.zeros(len(sources)))

    @staticmethod
    def identity(columns: int) -> Fold:
        return Fold.of([Source(column) for column in range(columns)])

    @staticmethod
    def join(parts: Sequence[Fold]) -> Fold:
        """The outputs of several folds side by side."""
        return Fold(
            tuple(source for part in parts for source in part.sources),
            sparse.block_diag([part.matrix for part in parts], format="csc"),
            np.concatenate([part.shift for part in parts]),
        )

    def __len__(self) -> int:
        return len(self.shift)

    @property
    def columnwise(self) -> bool:
        """Whether each output depends on exactly one source."""
        return bool(np.all(np.diff(self.matrix.indptr) == 1))

    def equals(self, other: Fold) -> bool:
        if self.sources != other.sources or not np.array_equal(self.shift, other.shift):
            return False
        return not (self.matrix != other.matrix).nnz

    def renumbered(self, places: Mapping[int, int]) -> Fold:
        """The same for rows that have each column at another place."""
        return replace(self, sources=tuple(replace(s, column=places[s.column]) for s in self.sources))

    def scaled(self, scale: ArrayLike = 1.0, shift: ArrayLike = 0.0) -> Fold:
        """Each output times `scale`, plus `shift`."""
        factors = np.broadcast_to(np.asarray(scale, dtype=np.float64), len(self))
        return self.projected(sparse.diags_array(factors), shift)

    def projected(self, matrix: Floats | sparse.sparray, shift: ArrayLike = 0.0) -> Fold:
        """The outputs times a matrix, plus `shift`."""
        product = sparse.csc_array(self.matrix @ matrix)
        product.eliminate_zeros()
        return Fold(self.sources, product, self.shift @ matrix + np.asarray(shift, dtype=np.float64))

    def select(self, outputs: Array) -> Fold:
        """Some of the outputs, by index or by mask."""
        return replace(self, matrix=self.matrix[:, outputs], shift=self.shift[outputs])

    def trimmed(self) -> Fold:
        """Without the sources that no output needs. A columnwise fold's matrix becomes diagonal."""
        if self.columnwise:
            kept, matrix = self.matrix.indices, sparse.diags_array(self.matrix.data, format="csc")
        else:
            kept = np.unique(self.matrix.indices)
            matrix = self.matrix[kept]
        return Fold(tuple(self.sources[index] for index in kept), matrix, self.shift)
