"""A forest of decision trees as a floating-point model."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from svmgate.base.arrays import Array, Floats, Ints
from svmgate.base.compiled import compiled
from svmgate.models.machine import Reference


@dataclass(frozen=True, eq=False)
class ForestReference(Reference):
    """Trees that each vote for one class, stored one after another from `roots`.

    A node is a leaf of class `~split` if its `splits` entry is negative. Otherwise it compares that
    feature with its threshold, and `jumps` say how far ahead its lower and its upper child are.
    """

    kind = "forest"

    classes: int
    roots: Ints
    splits: Array
    thresholds: Array
    jumps: Array

    def __post_init__(self) -> None:
        # The compiled loop checks no index, and these tables may come from a file.
        nodes, inner = len(self.splits), np.flatnonzero(self.splits >= 0)
        if (
            (self.thresholds.shape, self.jumps.shape) != ((nodes,), (nodes, 2))
            or np.any((self.roots < 0) | (self.roots >= nodes))
            or np.any((self.jumps[inner] < 1) | (self.jumps[inner] + inner[:, None] >= nodes))
            or ~self.splits.min() >= self.classes
        ):
            raise ValueError("the forest refers to a node or a class that it does not have")

    @staticmethod
    def of(forest: Any, classes: int) -> ForestReference:
        """Take a fitted scikit-learn forest whose labels are class indices."""
        trees = [estimator.tree_ for estimator in forest.estimators_]
        splits, jumps = [], []
        for tree in trees:
            children = np.stack([tree.children_left, tree.children_right], axis=1)
            labels = forest.classes_[tree.value[:, 0].argmax(axis=1)]
            splits.append(np.where(tree.children_left < 0, ~labels, tree.feature))
            jumps.append(np.maximum(children - np.arange(len(children))[:, None], 0))
        return ForestReference(
            classes,
            np.cumsum([0, *(tree.node_count for tree in trees[:-1])]),
            np.concatenate(splits).astype(np.int32),
            np.concatenate([tree.threshold for tree in trees]).astype(np.float32),
            np.concatenate(jumps).astype(np.uint16),
        )

    def votes(self, real: Floats) -> Array:
        """By row and class, the trees that choose it."""
        votes = np.zeros((len(real), self.classes), np.int32)
        points = np.ascontiguousarray(real.clip(-1e30, 1e30), np.float32)
        _vote(points, self.roots, self.splits, self.thresholds, self.jumps, votes)
        return votes

    def predict(self, real: Floats) -> Array:
        return self.votes(real).argmax(axis=1)


@compiled
def _vote(points: Array, roots: Ints, splits: Array, thresholds: Array, jumps: Array, votes: Array) -> None:
    for root in roots:
        for row in range(len(points)):
            node = root
            while splits[node] >= 0:
                if splits[node] >= points.shape[1]:
                    raise ValueError("the forest reads a feature that the rows do not have")
                node += jumps[node, np.int64(points[row, splits[node]] > thresholds[node])]
            votes[row, ~splits[node]] += 1
