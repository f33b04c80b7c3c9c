"""Know a linear model or step by what it computes."""

import warnings
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np
from sklearn import base

from svmgate.base.arrays import Floats
from svmgate.models.arithmetic.expansion import Expansion
from svmgate.models.fitting.svms import dense

# So far along an axis, the rounding of the bias does not show in the weight.
FAR = 2.0**40
# The sizes of the rows on which the weights must give the function's own values.
SIZES = (1e-6, 1e-3, 1.0, 1e3, 1e6, FAR)
# As a share of the terms of a sum. Some models work in single precision.
TOLERANCE = 1e-5
AXES_AT_ONCE = 256


def read_linear(estimator: Any, features: int) -> Expansion | None:
    """The weights and biases of a fitted estimator's scores, or None if they are not linear."""
    regressor = base.is_regressor(estimator)
    names = ["predict"] if regressor else ["decision_function", "predict_joint_log_proba"]
    scores = next((getattr(estimator, name) for name in names if hasattr(estimator, name)), None)
    if scores is None or (found := affine_map(scores, features)) is None:
        return None
    weights, bias = found
    if regressor:
        return Expansion(weights, bias, "value")
    if len(bias) == 2:
        weights, bias = np.diff(weights), np.diff(bias)
    return Expansion(weights, bias, "sign" if len(bias) == 1 else "argmax")


def affine_map(function: Callable[[Floats], Any], features: int) -> tuple[Floats, Floats] | None:
    """`weights` and `bias` such that `function(rows)` is `rows @ weights + bias`, if there are any."""

    def values(rows: Floats) -> Floats:
        return dense(function(rows.copy())).reshape(len(rows), -1)

    # A linear map refuses no row of numbers.
    with (
        warnings.catch_warnings(action="ignore"),
        suppress(AttributeError, TypeError, ValueError, LookupError),
    ):
        bias = values(np.zeros((1, features)))[0]
        starts = range(0, features, AXES_AT_ONCE)
        axes = (FAR * np.eye(min(AXES_AT_ONCE, features - start), features, start) for start in starts)
        weights = (np.vstack([values(rows) for rows in axes]) - bias) / FAR
        sizes = np.repeat(SIZES, 16)[:, None]
        rows = sizes * np.random.default_rng(0).normal(size=(len(sizes), features))
        allowed = TOLERANCE * (np.abs(rows) @ np.abs(weights) + np.abs(bias))
        close = (np.abs(rows @ weights + bias - values(rows)) <= allowed) & np.isfinite(allowed)
        if close.all() and not _fills_gaps(values, weights):
            return weights, bias
    return None


def _fills_gaps(values: Callable[[Floats], Floats], weights: Floats) -> bool:
    """An imputer changes nothing in whole rows, and must not pass for that."""
    with suppress(ValueError):
        return bool(np.isfinite(values(np.full((1, len(weights)), np.nan))[0, weights.any(axis=0)]).any())
    return False
