"""Several fitted models whose sums are added up, and the one SVM that does the same."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from svmgate.base.arrays import Floats
from svmgate.models.arithmetic.expansion import Expansion
from svmgate.models.decide import VOTES, Rule, pair_classes, pair_table
from svmgate.models.fitting.svms import linear_svm
from svmgate.models.importing.fold import Fold, Source
from svmgate.models.reference import KernelReference, Svm

# Two members' copies of a support vector differ by less than this share of a feature's range.
SAME_VECTOR = 2.0**-20


@dataclass(frozen=True, eq=False)
class Member:
    """`svm` takes the outputs of `fold`, and `mix` takes its sums to those of the blend.

    `vectors` and `usual_score` are as in `Original`.
    """

    fold: Fold
    svm: Svm
    mix: Floats
    vectors: Floats | None = None
    usual_score: float = np.inf

    @property
    def kernel(self) -> str:
        return self.svm.kernel if isinstance(self.svm, KernelReference) else "linear"


@dataclass(frozen=True, eq=False)
class Blend:
    """`rule` decides on the members' mixed sums, plus `bias`."""

    members: tuple[Member, ...]
    bias: Floats
    rule: Rule

    @staticmethod
    def of(fold: Fold, svm: Svm, vectors: Floats | None = None, usual_score: float = np.inf) -> Blend:
        sums = len(svm.expansion.bias)
        member = Member(fold, svm, np.eye(sums), vectors, usual_score)
        return Blend((member,), np.zeros(sums), svm.expansion.rule)

    @staticmethod
    def total(blends: Sequence[Blend], rule: Rule) -> Blend:
        members = tuple(member for blend in blends for member in blend.members)
        return Blend(members, np.sum([blend.bias for blend in blends], axis=0), rule)

    @property
    def classes(self) -> int:
        return pair_classes(len(self.bias)) if self.rule in VOTES else max(len(self.bias), 2)

    def mixed(self, matrix: Floats, shift: ArrayLike = 0.0) -> Blend:
        """The sums times a matrix, plus `shift`."""
        members = tuple(replace(member, mix=member.mix @ matrix) for member in self.members)
        return Blend(members, self.bias @ matrix + np.asarray(shift, dtype=np.float64), self.rule)

    def scaled(self, scale: ArrayLike, shift: ArrayLike = 0.0) -> Blend:
        return self.mixed(np.eye(len(self.bias)) * np.asarray(scale, dtype=np.float64), shift)

    def merged(self) -> Member:
        """One SVM. It is exact for linear members, and for those that share a kernel and a fold."""
        first = self.members[0]
        bias = self.bias + sum(member.svm.expansion.bias @ member.mix for member in self.members)
        if len(self.members) == 1 and np.array_equal(first.mix, np.eye(len(bias))):
            expansion = replace(first.svm.expansion, bias=bias, rule=self.rule)
            return replace(first, svm=replace(first.svm, expansion=expansion))
        # A member without support vectors is a constant, whatever its kernel.
        kernels = [(m, m.svm) for m in self.members if isinstance(m.svm, KernelReference)]
        if not kernels:
            return self._linear(bias)
        fold, model = kernels[0][0].fold, kernels[0][1]
        kernels = [(member, svm) for member, svm in kernels if member.fold.equals(fold)]
        vectors = np.vstack([svm.vectors for _, svm in kernels])
        weights = np.vstack([spread(svm.expansion) @ member.mix for member, svm in kernels])
        vectors, expansion = _without_copies(vectors, Expansion(weights, bias, self.rule))
        gamma = float(np.median([svm.gamma for _, svm in kernels]))
        model = replace(model, vectors=vectors, expansion=expansion, gamma=gamma)
        return Member(fold, model, np.eye(len(bias)), vectors)

    def _linear(self, bias: Floats) -> Member:
        """Each member's steps go into the weights, which then apply to the sources themselves."""
        sources: dict[str, Source] = {}
        rows: dict[str, Floats] = {}
        for member in self.members:
            fold, weights = member.fold.trimmed(), member.svm.expansion.weights @ member.mix
            bias = bias + fold.shift @ weights
            for source, row in zip(fold.sources, fold.matrix @ weights, strict=True):
                sources[key := repr(source)] = source
                rows[key] = rows.get(key, 0) + row
        svm = linear_svm(Expansion(np.array(list(rows.values())), bias, self.rule))
        return Member(Fold.of(list(sources.values())), svm, np.eye(len(bias)))


def spread(expansion: Expansion) -> Floats:
    """A weight for each item and each sum, also where an item has weights only for its class's pairs."""
    if expansion.groups is None:
        return expansion.weights
    weights = np.zeros((len(expansion.weights), len(expansion.bias)))
    pairs = pair_table(pair_classes(len(expansion.bias)))[0]
    np.put_along_axis(weights, pairs[expansion.groups], expansion.weights, axis=1)
    return weights


def gathered(expansion: Expansion, weights: Floats) -> Expansion:
    """`expansion` with the `weights` that `spread` lays out."""
    if expansion.groups is not None:
        pairs = pair_table(pair_classes(len(expansion.bias)))[0]
        weights = np.take_along_axis(weights, pairs[expansion.groups], axis=1)
    return replace(expansion, weights=weights)


def _without_copies(vectors: Floats, dense: Expansion) -> tuple[Floats, Expansion]:
    """Each support vector once, and for a vote in the order of their classes."""
    voting, groups = dense.rule in VOTES, np.zeros(len(vectors), np.int64)
    if voting:
        # A vector's weights speak for its own class in each pair.
        pairs, second = pair_table(pair_classes(len(dense.bias)))
        sides = np.zeros((len(pairs), len(dense.bias)))
        np.put_along_axis(sides, pairs, np.where(second, -1.0, 1.0), axis=1)
        groups = (dense.weights @ sides.T).argmax(axis=1)
    # Cells of an odd size, so that values which are round do not lie on their edges.
    cells = np.rint((vectors - vectors[0]) / (np.pi * SAME_VECTOR * np.ptp(vectors, axis=0) + 1e-12))
    keys = np.column_stack([groups, cells]).astype(np.int64)
    _, kept, copies = np.unique(keys, axis=0, return_index=True, return_inverse=True)
    weights = np.zeros((len(kept), len(dense.bias)))
    np.add.at(weights, copies, dense.weights)
    return vectors[kept], gathered(replace(dense, groups=groups[kept] if voting else None), weights)
