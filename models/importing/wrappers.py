"""Open scikit-learn's wrappers down to their SVMs and linear models.

A wrapper is known by the fitted parts that it holds. What is read here is only a first guess at its
answers: `stand_in.py` compares that with the wrapper's own `predict`.
"""

from typing import Any

import numpy as np
from sklearn import compose, feature_selection, frozen, linear_model, pipeline, svm

from svmgate.base.errors import BadInput
from svmgate.models.decide import VOTES, Rule
from svmgate.models.fitting.svms import dense, linear_svm, read_svm
from svmgate.models.importing.affine import read_linear
from svmgate.models.importing.blend import Blend
from svmgate.models.importing.fold import Fold
from svmgate.models.importing.foreign import refuse_foreign_object
from svmgate.models.importing.original import USUAL_SCORE
from svmgate.models.importing.steps import acting_steps, describe, fold_step, require_fitted

KERNEL_MODELS = (svm.SVC, svm.NuSVC, svm.SVR, svm.NuSVR, svm.OneClassSVM)
# These solve for their optimum. Stochastic descent stops anywhere, so its scores have no usual size.
SOLVED = (svm.LinearSVC, linear_model.LogisticRegression, linear_model.RidgeClassifier)


class Unreadable(Exception):
    """Why an estimator cannot be imported; `read_estimator` adds its name."""


def opened(name: str, estimator: Any) -> list[tuple[str, Any]]:
    """The steps that a row passes through, with pipelines and searches opened."""
    if isinstance(estimator, frozen.FrozenEstimator):
        return opened(name, estimator.estimator)
    if isinstance(estimator, pipeline.Pipeline):
        return [*acting_steps(estimator)[:-1], *opened(*estimator.steps[-1])]
    refuse_foreign_object(estimator)
    if isinstance(estimator, type) or not hasattr(estimator, "__sklearn_tags__"):
        raise BadInput(f"{describe(name, estimator)} cannot be imported: it is no estimator of scikit-learn")
    require_fitted(name, estimator)
    if hasattr(estimator, "best_estimator_"):
        return opened(name, estimator.best_estimator_)
    if hasattr(estimator, "cv_results_") and not hasattr(estimator, "predict"):
        raise BadInput(f"{describe(name, estimator)} holds no fitted model; fit it with refit=True")
    return [(name, estimator)]


def read_blend(estimator: Any, fold: Fold) -> Blend:
    """The sums on which a fitted estimator decides, given the outputs of `fold`."""
    *steps, (name, last) = opened("", estimator)
    for step_name, step in steps:
        fold = fold_step(step_name, step, fold)
    if len(fold) != (features := getattr(last, "n_features_in_", len(fold))):
        raise BadInput(f"{describe(name, last)} takes {features} features and gets {len(fold)}")
    if isinstance(last, KERNEL_MODELS):
        return _kernel_model(last, fold)
    for part, reader in WRAPPERS.items():
        if hasattr(last, part):
            return reader(last, fold)
    if expansion := read_linear(last, len(fold)):
        return Blend.of(
            fold, linear_svm(expansion), None, USUAL_SCORE if isinstance(last, SOLVED) else np.inf
        )
    raise Unreadable(f"{type(last).__name__} is no SVM, and its scores are not linear in its features")


def _kernel_model(model: Any, fold: Fold) -> Blend:
    if callable(model.kernel) or model.kernel == "precomputed":
        kind = "callable" if callable(model.kernel) else model.kernel
        raise Unreadable(f"it has a {kind} kernel; use linear, rbf, poly or sigmoid")
    return Blend.of(fold, read_svm(model), dense(model.support_vectors_))


def _scaled_target(wrapper: compose.TransformedTargetRegressor, fold: Fold) -> Blend:
    target = fold_step("transformer", wrapper.transformer_, Fold.identity(1))
    scale = 1 / target.matrix.data[0]
    return read_blend(wrapper.regressor_, fold).scaled(scale, -target.shift[0] * scale)


def _two_class_models(wrapper: Any, fold: Fold, codes: Any, rule: Rule) -> Blend:
    """Each member's one score, times its row of `codes`."""
    blends = [read_blend(member, fold) for member in wrapper.estimators_]
    if len(blends) == 1:
        # A regressor learnt 0 and 1.
        return Blend.total([blends[0].scaled(1, -0.5 * (blends[0].rule == "value"))], "sign")
    return Blend.total([blend.mixed(code[None]) for blend, code in zip(blends, codes, strict=True)], rule)


def _against_rest(wrapper: Any, fold: Fold) -> Blend:
    if wrapper.multilabel_:
        raise Unreadable(f"it gives {len(wrapper.classes_)} answers a row, and a core gives one")
    return _two_class_models(wrapper, fold, np.eye(len(wrapper.estimators_)), "argmax")


def _against_one(wrapper: Any, fold: Fold) -> Blend:
    # A member's score is positive for the second class of its pair.
    return _two_class_models(wrapper, fold, -np.eye(len(wrapper.estimators_)), "ranked")


def _output_codes(wrapper: Any, fold: Fold) -> Blend:
    """The nearest code c to the scores s has the largest 2 s.c - c.c."""
    codes = wrapper.code_book_
    kept = [at for at, member in enumerate(wrapper.estimators_) if not hasattr(member, "y_")]
    # A member that saw one class only has the constant score y_.
    constants = np.array([np.ravel(getattr(member, "y_", 0))[0] for member in wrapper.estimators_])
    blends = [read_blend(wrapper.estimators_[at], fold).mixed(2 * codes[None, :, at]) for at in kept]
    return Blend.total(blends, "argmax").scaled(1, 2 * codes @ constants - np.vecdot(codes, codes))


def _calibrated(wrapper: Any, fold: Fold) -> Blend:
    """Sigmoids keep the order of their arguments, and their mean is close to the sigmoid of the mean."""
    blends = []
    for member in wrapper.calibrated_classifiers_:
        blend = read_blend(member.estimator, fold)
        if blend.rule in VOTES:
            blend = Blend.total([blend], "ranked")
        elif member.method == "sigmoid" and (blend.classes == 2 or not _gives_odds(member.estimator)):
            blend = blend.scaled(*(-np.array([(curve.a_, curve.b_) for curve in member.calibrators]).T))
        blends.append(blend)
    return _mean(blends)


def _gives_odds(estimator: Any) -> bool:
    """Then the sigmoids take each class's odds against all others, and not its own sum."""
    return hasattr(estimator, "predict_proba")


def _ensemble(wrapper: Any, fold: Fold) -> Blend:
    members = list(getattr(wrapper.estimators_, "flat", wrapper.estimators_))
    chosen = getattr(wrapper, "estimators_features_", [np.arange(len(fold))] * len(members))
    return _mean([read_blend(m, fold.select(columns)) for m, columns in zip(members, chosen, strict=True)])


def _mean(blends: list[Blend]) -> Blend:
    if len({(blend.rule, len(blend.bias)) for blend in blends}) > 1:
        raise Unreadable("its members decide in different ways")
    return Blend.total(blends, blends[0].rule).scaled(1 / len(blends))


def _delegate(wrapper: Any, fold: Fold) -> Blend:
    """One model, perhaps behind a choice of features or before a threshold."""
    if isinstance(wrapper, feature_selection.SelectorMixin):
        fold = fold.select(wrapper.get_support(indices=True))
    inner = getattr(wrapper, "estimator_", None)
    return read_blend(wrapper.estimator if inner is None else inner, fold)


# By the first of these attributes that an estimator has.
WRAPPERS = {
    "regressor_": _scaled_target,
    "calibrated_classifiers_": _calibrated,
    "label_binarizer_": _against_rest,
    "pairwise_indices_": _against_one,
    "code_book_": _output_codes,
    "estimators_": _ensemble,
    "estimator_": _delegate,
    "estimator": _delegate,
}
