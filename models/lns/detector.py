"""Fit a one-class SVM whose false alarms on unseen rows are the share asked.

The SVM's own threshold suits only the rows that it saw, each of which is near itself. With many
features or few rows, about half of all other normal rows fall outside it.
"""

import math
from dataclasses import replace

import numpy as np
from sklearn.svm import OneClassSVM

from svmgate.models.alarms import threshold
from svmgate.models.arrays import Floats, map_rows
from svmgate.models.expansion import Expansion
from svmgate.models.problem import VALIDATION_ROWS, Problem
from svmgate.models.reference import KERNEL_CELLS, KernelReference

# Folds are scored until about this many of their rows raise an alarm.
ALARM_ROWS = 50
# A threshold at a greater remoteness needs long sums, so the kernel is widened instead.
FURTHEST, WIDENINGS = 4.0, 8
# The greatest remoteness that the widest sums still tell from any other.
LIMIT = 16.0
# Keeps a row that is common, and lies on the boundary, inside it after rounding.
MARGIN = 0.005


def headroom(columns: int) -> float:
    """Room in the fields for one saturated cell to outweigh the noise of all the others."""
    return 3 + math.sqrt(columns) / 2


def fit_detector(problem: Problem, real: Floats, nu: float, gamma: float, widen: bool) -> KernelReference:
    """The detector for the rows `real` of `problem`. To `widen` is to lower `gamma` for a long tail."""
    folds = problem.partition(5)[: math.ceil(5 * max(VALIDATION_ROWS, ALARM_ROWS / nu) / len(problem))]
    # Copies of a row say no more of the tail than the row does.
    once = np.unique(problem.copies[np.concatenate([valid for _, valid in folds])], return_index=True)[1]
    for widening in range(WIDENINGS if widen else 1):
        shape = nu, gamma / 4**widening, 16.0**-widening
        unseen = np.concatenate([_remoteness(_svm(real[fit], *shape), real[valid]) for fit, valid in folds])
        if (level := threshold(unseen[once], nu)) <= FURTHEST:
            break
    svm = _svm(real, *shape)
    level = min(max(level, np.quantile(_remoteness(svm, real), 1 - nu)) + MARGIN, LIMIT)
    return replace(svm, expansion=replace(svm.expansion, bias=svm.expansion.bias * math.exp(-level)))


def outward(probes: Floats, svm: KernelReference, seed: int) -> Floats:
    """The probes, with some moved away from the centre: few normal rows test the boundary."""
    rng = np.random.default_rng(seed)
    stretch = np.where(rng.random(len(probes)) < 0.2, rng.uniform(1, 4, len(probes)), 1)
    return svm.centre + (probes - svm.centre) * stretch[:, None]


def _svm(real: Floats, nu: float, gamma: float, constant: float) -> KernelReference:
    """A column that was constant gets the scale `constant`, so that a change in it is noticed."""
    centre, spread = real.mean(axis=0), real.std(axis=0)
    scale = np.divide(1, spread, out=np.full_like(spread, constant), where=spread > 0)
    # With nu = 1, LIBSVM has no free vector to take its bias from.
    svm = OneClassSVM(nu=min(nu, 0.999), gamma=gamma, tol=1e-3 * min(nu * len(real), 1))
    svm.fit((real - centre) * scale)
    return KernelReference(centre, scale, svm.support_vectors_, Expansion.of_svm(svm), gamma)


def _remoteness(svm: KernelReference, real: Floats) -> Floats:
    """The logarithm of how many times a row's sum falls short of the SVM's own threshold."""
    weights = svm.expansion.weights[:, 0] / -svm.expansion.bias
    sums = map_rows(lambda rows: svm.kernel_values(rows) @ weights, real, KERNEL_CELLS // len(weights) + 1)
    return -np.log(np.maximum(sums, np.finfo(np.float64).tiny))
