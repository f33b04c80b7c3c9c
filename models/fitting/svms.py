"""The function that a fitted SVM computes of its own features."""

from dataclasses import replace
from typing import Any, Literal

import numpy as np
from scipy import sparse
from sklearn import base

from svmgate.base.arrays import Floats
from svmgate.models.arithmetic.expansion import Expansion
from svmgate.models.decide import Rule
from svmgate.models.reference import KernelName, KernelReference, LinearReference, Svm


def linear_svm(expansion: Expansion) -> LinearReference:
    return LinearReference(np.zeros(len(expansion.weights)), expansion)


def kernel_svm(
    vectors: Floats,
    expansion: Expansion,
    kernel: KernelName | Literal["linear"],
    gamma: float,
    coef0: float = 0.0,
    degree: int = 3,
) -> Svm:
    """An SVM over its own features. With a linear kernel the vectors add up to one weight a feature."""
    features = vectors.shape[1]
    if kernel == "linear":
        weights = replace(expansion, bias=np.zeros_like(expansion.bias)).sums(vectors.T)
        return linear_svm(Expansion(weights, expansion.bias, expansion.rule))
    if not len(vectors) or (kernel, degree) == ("poly", 0):
        constant = expansion.sums(np.ones((1, len(vectors))))[0]
        return linear_svm(Expansion(np.zeros((features, len(constant))), constant, expansion.rule))
    return KernelReference(
        np.zeros(features), np.ones(features), vectors, expansion, gamma, kernel, coef0, degree
    )


def rescaled(model: Svm, scale: float, shift: float) -> Svm:
    """A regressor whose value is `scale` times that of `model`, plus `shift`."""
    old = model.expansion
    return replace(model, expansion=replace(old, weights=old.weights * scale, bias=old.bias * scale + shift))


def read_svm(estimator: Any) -> Svm:
    """For one of scikit-learn's SVMs or linear models."""
    if not hasattr(estimator, "support_vectors_"):
        weights = np.atleast_2d(dense(estimator.coef_)).T
        bias = np.broadcast_to(estimator.intercept_, weights.shape[1]).astype(np.float64)
        rule: Rule = "value" if base.is_regressor(estimator) else "sign" if len(bias) == 1 else "argmax"
        return linear_svm(Expansion(weights, bias, rule))
    expansion = Expansion.of_svm(estimator)
    if base.is_classifier(estimator) and expansion.rule == "sign" and expansion.bias[0] == 0:
        # LIBSVM gives a sum of exactly 0 to the second class, and every kernel value may underflow.
        expansion = replace(expansion, bias=np.array([np.finfo(np.float64).tiny]))
    # `gamma` may be the word "scale" or "auto"; only `_gamma` keeps the number that fitting chose.
    gamma, coef0, degree = float(estimator._gamma), float(estimator.coef0), int(estimator.degree)
    return kernel_svm(dense(estimator.support_vectors_), expansion, estimator.kernel, gamma, coef0, degree)


def dense(matrix: Any) -> Floats:
    return np.array(matrix.toarray() if sparse.issparse(matrix) else matrix, dtype=np.float64, order="C")
