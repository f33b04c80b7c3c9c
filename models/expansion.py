"""Weighted sums and the decision on them, in floating point: the last two stages of every SVM."""

import math
from dataclasses import dataclass
from functools import cache
from typing import Any, Literal

import numpy as np

from svmgate.models.arrays import Array, Floats, Ints, require
from svmgate.models.compiled import compiled

# sign: class 1 if the one sum is positive. argmax: the first largest sum. value: the one sum itself.
# vote: a sum per pair i < j, positive for i; the first class with most votes wins.
# ranked: as vote, but a tie goes to the class whose sums add up to most.
Rule = Literal["sign", "argmax", "vote", "ranked", "value"]
VOTES = ("vote", "ranked")


def pair_classes(sums: int) -> int:
    """The number of classes that have `sums` pairs."""
    return (1 + math.isqrt(1 + 8 * sums)) // 2


def check_rule(rule: Rule, sums: int) -> None:
    pairs = math.comb(pair_classes(sums), 2)
    wanted = pairs if rule in VOTES else sums if rule == "argmax" else 1
    require(sums == wanted > 0, f"the rule {rule} cannot decide on {sums} sums")


@cache
def pair_table(classes: int) -> tuple[Ints, Array]:
    """For each class and each other class in turn: their pair's sum, and whether it comes second."""
    index = np.zeros((classes, classes), dtype=np.int64)
    index[np.triu_indices(classes, 1)] = np.arange(classes * (classes - 1) // 2)
    others = ~np.eye(classes, dtype=bool)
    second = np.tri(classes, k=-1, dtype=bool)
    return (index + index.T)[others].reshape(classes, -1), second[others].reshape(classes, -1)


def decide(sums: Array, rule: Rule) -> Array:
    """The answer for each row of sums, which may be floats or integers."""
    if rule == "value":
        return sums[:, 0]
    if rule == "sign":
        return (sums[:, 0] > 0).astype(np.int64)
    if rule == "argmax":
        return sums.argmax(axis=1)
    return _vote(np.ascontiguousarray(sums), pair_classes(sums.shape[1]), rule == "ranked")


@compiled
def _vote(sums: Array, classes: int, ranked: bool) -> Ints:
    winners, votes = np.zeros(len(sums), np.int64), np.empty(classes, np.int64)
    margins = np.empty(classes, sums.dtype)
    for row in range(len(sums)):
        for label in range(classes):
            votes[label] = margins[label] = 0
        pair = best = 0
        for first in range(classes):
            for second in range(first + 1, classes):
                total, pair = sums[row, pair], pair + 1
                votes[first] += total > 0
                votes[second] += total <= 0
                margins[first] += total
                margins[second] -= total
            # Every pair with `first` in it has now been counted.
            tied = ranked and votes[first] == votes[best]
            if votes[first] > votes[best] or (tied and margins[first] > margins[best]):
                best = first
        winners[row] = best
    return winners


@dataclass(frozen=True, eq=False)
class Expansion:
    """Sums over items, which are features or kernel values: `values @ weights + bias`.

    With `groups`, the items are support vectors of a one-against-one machine in LIBSVM's layout:
    sorted by class `groups[i]`, each with a weight for its pair with every other class.
    """

    weights: Floats
    bias: Floats
    rule: Rule
    groups: Ints | None = None

    @staticmethod
    def of_svm(svm: Any) -> Expansion:
        """The expansion over `support_vectors_` of a fitted SVC, NuSVC, SVR or OneClassSVM."""
        dual = svm.dual_coef_.toarray() if hasattr(svm.dual_coef_, "toarray") else svm.dual_coef_
        weights, bias = np.array(dual.T, order="C"), np.array(svm.intercept_, dtype=np.float64)
        if len(dual) == 1:
            return Expansion(weights, bias, "value" if "svr" in svm._impl else "sign")
        groups = np.repeat(np.arange(len(svm.n_support_)), svm.n_support_)
        return Expansion(weights, bias, "ranked" if svm.break_ties else "vote", groups)

    def sums(self, values: Floats) -> Floats:
        if self.groups is None:
            return values @ self.weights + self.bias
        # Sums by rows, so that each class adds to whole lines.
        sums = np.repeat(self.bias[:, None], len(values), axis=1)
        pairs, _ = pair_table(self.weights.shape[1] + 1)
        ends = np.searchsorted(self.groups, np.arange(len(pairs) + 1))
        for columns, start, stop in zip(pairs, ends[:-1], ends[1:], strict=True):
            sums[columns] += self.weights[start:stop].T @ values[:, start:stop].T
        return sums.T

    def predict(self, values: Floats) -> Array:
        return decide(self.sums(values), self.rule)
