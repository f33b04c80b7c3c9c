"""Training rows, and the one way that they are split."""

import math
import warnings
from dataclasses import dataclass, field, replace

import numpy as np

from svmgate.models.arrays import Array, Ints
from svmgate.models.fields import fit_schema
from svmgate.models.model import Output
from svmgate.models.schema import Schema
from svmgate.models.table import Table

Split = tuple[Ints, Ints]

# Folds are scored until this many rows have been, so small sets get all five and large sets one.
VALIDATION_ROWS = 1000
# Unless the set is large, they also go on until this many rows of the rarest class have been.
RARE_VALIDATION_ROWS, RARE_FOLDS_ROWS = 20, 20_000
SEARCH_CLASSES = 26


@dataclass(frozen=True, eq=False)
class Problem:
    """What an engine trains on.

    `y` holds indices into `output.labels`, or values for regression. Rows with the same number in
    `groups` stay on one side of every split. `formats` declares sensor words by column.
    """

    table: Table
    y: Array
    output: Output
    groups: Ints | None = None
    formats: dict[str, str] = field(default_factory=dict)
    seed: int = 0

    def __len__(self) -> int:
        return len(self.table)

    @property
    def classes(self) -> int:
        return len(self.output.labels)

    def schema(self, resolution: int = 32, headroom: float = 0.0) -> Schema:
        """Fields for these rows: see `fit_schema`."""
        return fit_schema(self.table, self.formats, resolution, headroom)

    def take(self, rows: Ints) -> "Problem":
        groups = None if self.groups is None else self.groups[rows]
        return replace(self, table=self.table.take(rows), y=self.y[rows], groups=groups)

    def sample(self, count: int) -> "Problem":
        """At most `count` rows. Common classes give up rows first, so a rare one stays whole."""
        if len(self) <= count:
            return self
        order = np.random.default_rng(self.seed).permutation(len(self))
        strata = self._strata[order]
        rank = np.empty(len(self))
        for stratum in np.unique(strata):
            members = strata == stratum
            rank[members] = np.arange(members.sum()) / np.sqrt(members.sum())
        return self.take(np.sort(order[np.argsort(rank, kind="stable")[:count]]))

    def for_search(self, count: int) -> "Problem":
        """A sample to choose a one-against-one SVM's settings on.

        That SVM's work grows with its pairs of classes, and some of the pairs show what suits them all.
        """
        if self.output.task != "classification" or self.classes <= SEARCH_CLASSES:
            return self.sample(count)
        kept = np.sort(np.random.default_rng(self.seed).permutation(np.unique(self.y))[:SEARCH_CLASSES])
        some = self.take(np.flatnonzero(np.isin(self.y, kept)))
        output = replace(self.output, labels=tuple(self.output.labels[label] for label in kept))
        return replace(some, y=np.searchsorted(kept, some.y), output=output).sample(count)

    def hold_back(self, share: float) -> Split:
        """Rows to train on and rows to score, stratified."""
        from sklearn.model_selection import train_test_split

        counts = np.bincount(self._strata)
        if self.groups is not None or counts[counts > 0].min() < 2 or len(self) * share < len(counts):
            return self._partition(round(1 / share))[0]
        rows = np.arange(len(self))
        train, test = train_test_split(rows, test_size=share, stratify=self._strata, random_state=self.seed)
        return np.sort(train), np.sort(test)

    def folds(self) -> list[Split]:
        """Training and validation rows for choosing settings: up to five folds."""
        wanted = VALIDATION_ROWS / len(self)
        if len(self) <= RARE_FOLDS_ROWS:
            wanted = max(wanted, RARE_VALIDATION_ROWS / np.unique(self._strata, return_counts=True)[1].min())
        return self._partition(5)[: math.ceil(5 * wanted)]

    @property
    def _strata(self) -> Ints:
        return self.y if self.output.task == "classification" else np.zeros(len(self), dtype=np.int64)

    def _partition(self, parts: int) -> list[Split]:
        """Folds that each train on every class. With too few rows for that, rows score themselves."""
        from sklearn.model_selection import StratifiedGroupKFold, StratifiedKFold

        rows, strata = np.arange(len(self)), self._strata
        parts = min(parts, np.bincount(strata).max(), len(rows if self.groups is None else set(self.groups)))
        folds = []
        if parts > 1:
            splitter = StratifiedKFold if self.groups is None else StratifiedGroupKFold
            with warnings.catch_warnings(action="ignore", category=UserWarning):
                splits = list(
                    splitter(parts, shuffle=True, random_state=self.seed).split(rows, strata, self.groups)
                )
            for train, valid in splits:
                lone = ~np.isin(strata[valid], strata[train])
                if not lone.all():
                    folds.append((np.union1d(train, valid[lone]), valid[~lone]))
        return folds or [(rows, rows)]
