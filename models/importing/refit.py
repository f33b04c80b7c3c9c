"""Change an SVM's weights by as little as gives some rows the answers that are wanted."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import combinations

import numpy as np
from scipy import optimize, special

from svmgate.base.arrays import Array, Floats, Ints
from svmgate.models.arithmetic.expansion import Expansion
from svmgate.models.decide import VOTES, decide, pair_classes
from svmgate.models.importing.blend import gathered, spread

# Directions in which the items vary less than this share of the most would take large weights.
FLAT = 1e-8
# How strongly the sums are held to their start, and how much more a given row counts than a probe.
STIFFNESS, GIVEN_WEIGHT = 3.0, 5.0
# Rows whose margin is above this many widths of the boundary do not bear on it.
CLEAR = 12
ROUNDS, STEPS = 5, 200


def with_threshold(expansion: Expansion, items: Floats, answers: Ints) -> Expansion:
    """If it decides by a sign: with the bias that gives most rows their `answers`."""
    if expansion.rule != "sign":
        return expansion
    sums = expansion.sums(items)[:, 0]
    order = np.argsort(sums)
    ranked = np.concatenate([[sums.min() - 1], sums[order], [sums.max() + 1]])
    wrong = np.concatenate([[0], np.cumsum(2 * answers[order] - 1)])
    cut = int(np.where(np.diff(ranked) > 0, wrong, len(sums) + 1).argmin())
    return replace(expansion, bias=expansion.bias - ranked[cut : cut + 2].mean())


class Refit:
    """Changes to expansions of one layout, whose size is the RMS change of the sums on rows of `items`."""

    def __init__(self, layout: Expansion, items: Floats) -> None:
        self.items, self.centre = items, items.mean(axis=0)
        size = items.std(axis=0)
        self.size = np.where(size > 1e-12 * np.abs(self.centre), size, np.inf)
        self.scaled = (items - self.centre) / self.size
        products = self.scaled.T @ self.scaled / len(items)
        self.pairs = list(combinations(range(pair_classes(len(layout.bias))), 2))
        every = np.arange(items.shape[1])
        if layout.groups is None:
            self.spans = [(every, _whitening(products))] * len(layout.bias)
        else:
            chosen = (np.flatnonzero(np.isin(layout.groups, pair)) for pair in self.pairs)
            self.spans = [(own, _whitening(products[np.ix_(own, own)])) for own in chosen]

    def projected(self, expansion: Expansion, targets: Floats) -> Expansion:
        """With sums as near to `targets` as the items allow."""
        residuals = targets - expansion.sums(self.items)
        moments = self.scaled.T @ residuals / len(residuals)
        steps = [
            np.append(moments[own, at] @ axes, residuals[:, at].mean())
            for at, (own, axes) in enumerate(self.spans)
        ]
        return self._changed(expansion, steps)

    def taught(self, expansion: Expansion, answers: Ints, given: int, rows: int) -> Expansion:
        """With their `answers` for most of the first `rows`, and if possible for all the first `given`."""
        sums, answers = expansion.sums(self.items[:rows]), answers[:rows]
        is_given, right = np.arange(rows) < given, decide(sums, expansion.rule) == answers
        if expansion.rule not in VOTES:
            step = _toward(answers, sums, self._basis(0, np.arange(rows)), is_given)
            return self._changed(expansion, step.T)
        steps = []
        for at, pair in enumerate(self.pairs):
            # A class that wins all its pairs wins the vote. A row that is right keeps its sides.
            own = np.flatnonzero(np.isin(answers, pair))
            wins = np.where(right[own], sums[own, at] > 0, answers[own] == pair[0]).astype(np.int64)
            steps.append(_toward(wins, sums[own, at, None], self._basis(at, own), is_given[own])[:, 0])
        return self._changed(expansion, steps)

    def _basis(self, at: int, rows: Ints) -> Floats:
        own, axes = self.spans[at]
        return np.column_stack([self.scaled[np.ix_(rows, own)] @ axes, np.ones(len(rows))])

    def _changed(self, expansion: Expansion, steps: Iterable[Floats]) -> Expansion:
        weights, bias = spread(expansion).copy(), expansion.bias.copy()
        for at, (step, (own, axes)) in enumerate(zip(steps, self.spans, strict=True)):
            change = axes @ step[:-1] / self.size[own]
            weights[own, at] += change
            bias[at] += step[-1] - self.centre[own] @ change
        return gathered(replace(expansion, bias=bias), weights)


def _whitening(products: Floats) -> Floats:
    variances, axes = np.linalg.eigh(products)
    return axes / np.sqrt(np.maximum(variances, 0) + FLAT * variances.max(initial=1))


def _toward(labels: Ints, sums: Floats, basis: Floats, given: Array) -> Floats:
    """A step that lessens the logistic loss, with a boundary about as wide as the band of wrong rows."""
    step, importance = np.zeros((basis.shape[1], sums.shape[1])), np.where(given, GIVEN_WEIGHT, 1.0)
    margins = _margins(sums, labels)
    if not (wrong := margins <= 0).any():
        return step
    width = float(np.median(-margins[wrong])) or float(np.abs(margins).mean()) or 1.0
    near = margins < CLEAR * width
    for _ in range(ROUNDS):
        problem = basis[near], sums[near] / width, labels[near], importance[near]
        options = {"maxiter": STEPS}
        found = optimize.minimize(_loss, step.ravel(), problem, "L-BFGS-B", jac=True, options=options)
        step = found.x.reshape(step.shape)
        margins = _margins(sums / width + basis @ step, labels)
        missed, forgotten = given & (margins < 0.5), ~near & (margins < 1)
        if not (missed | forgotten).any():
            break
        importance[missed] *= 4
        near |= margins < CLEAR
    return step * width


def _scores(sums: Floats) -> Floats:
    """A score for each class."""
    return sums if sums.shape[1] > 1 else np.column_stack([np.zeros(len(sums)), sums])


def _margins(sums: Floats, labels: Ints) -> Floats:
    scores = _scores(sums)
    own = np.arange(scores.shape[1]) == labels[:, None]
    return scores[own] - np.where(own, -np.inf, scores).max(axis=1)


def _loss(step: Floats, basis: Floats, sums: Floats, labels: Ints, weights: Floats) -> tuple[float, Floats]:
    logs = special.log_softmax(_scores(sums + basis @ step.reshape(-1, sums.shape[1])), axis=1)
    own = np.arange(logs.shape[1]) == labels[:, None]
    slopes = (weights[:, None] * (np.exp(logs) - own))[:, -sums.shape[1] :]
    loss = STIFFNESS * step @ step / 2 - weights @ logs[own]
    return float(loss), STIFFNESS * step + (basis.T @ slopes).ravel()
