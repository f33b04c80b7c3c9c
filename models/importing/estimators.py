"""Read fitted scikit-learn estimators."""

import warnings
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from sklearn import base, compose, linear_model, model_selection, pipeline, svm

from svmgate.base.arrays import Array
from svmgate.base.errors import BadInput
from svmgate.models.fitting.svms import dense, read_svm, rescaled
from svmgate.models.importing.fold import Fold
from svmgate.models.importing.original import Original
from svmgate.models.importing.steps import describe, fold_step, require_fitted
from svmgate.models.model import Output
from svmgate.models.table import Table

KERNEL_MODELS = (svm.SVC, svm.NuSVC, svm.SVR, svm.NuSVR, svm.OneClassSVM)
LINEAR_MODELS: tuple[Any, ...] = (svm.LinearSVC, svm.LinearSVR, linear_model.LogisticRegression)
LINEAR_MODELS += (linear_model.SGDClassifier, linear_model.RidgeClassifier, linear_model.RidgeClassifierCV)
LINEAR_MODELS += (linear_model.Perceptron, linear_model.LinearRegression, linear_model.Ridge)
LINEAR_MODELS += (linear_model.SGDRegressor,)
USUAL_SCORE = 20.0


def read_estimator(estimator: Any) -> Original:
    """A fitted estimator, alone, at the end of a pipeline, or as the winner of a search."""
    *steps, (name, last) = _chain("", estimator)
    target = None
    if isinstance(last, compose.TransformedTargetRegressor):
        require_fitted(name, last)
        target = fold_step("transformer", last.transformer_, Fold.identity(1))
        *inner, (name, last) = _chain("regressor", last.regressor_)
        steps += inner
    if not isinstance(last, KERNEL_MODELS + LINEAR_MODELS):
        known = ", ".join(kind.__name__ for kind in KERNEL_MODELS + LINEAR_MODELS)
        raise BadInput(f"{describe(name, last)} cannot be imported; these can: {known}")
    require_fitted(name, last)
    if callable(kernel := getattr(last, "kernel", None)) or kernel == "precomputed":
        kind = "callable" if callable(kernel) else kernel
        raise BadInput(f"{describe(name, last)} has a {kind} kernel; use linear, rbf, poly or sigmoid")
    model = read_svm(last)
    if model.expansion.rule == "value" and (outputs := len(model.expansion.bias)) > 1:
        raise BadInput(f"{describe(name, last)} has {outputs} outputs, and a core has one")
    first = next((step for _, step in steps if hasattr(step, "n_features_in_")), last)
    fold = Fold.identity(first.n_features_in_)
    for step_name, step in steps:
        fold = fold_step(step_name, step, fold)
    if len(fold) != last.n_features_in_:
        raise BadInput(f"{describe(name, last)} takes {last.n_features_in_} features and gets {len(fold)}")
    if target is not None:
        model = rescaled(model, 1 / target.matrix.data[0], -target.shift[0] / target.matrix.data[0])
    vectors = dense(last.support_vectors_) if isinstance(last, KERNEL_MODELS) else None
    # Stochastic descent stops anywhere, so its scores have no usual size.
    exact = isinstance(last, svm.LinearSVC | linear_model.LogisticRegression | linear_model.RidgeClassifier)
    usual = USUAL_SCORE if exact else np.inf
    original = partial(Original, svm=model, output=_output(last), vectors=vectors, usual_score=usual)
    if not hasattr(first, "feature_names_in_"):
        columns = tuple(f"x{index}" for index in range(first.n_features_in_))
        return original(columns, False, fold, predict=partial(_predict, estimator, fold, None))
    # Named columns that a ColumnTransformer drops, such as an id, need not be in the data.
    names = [str(column) for column in first.feature_names_in_]
    used = sorted({source.column for source in fold.sources})
    position = {column: index for index, column in enumerate(used)}
    fold = replace(fold, sources=tuple(replace(s, column=position[s.column]) for s in fold.sources))
    columns = tuple(names[column] for column in used)
    return original(columns, True, fold, predict=partial(_predict, estimator, fold, names))


def _chain(name: str, estimator: Any) -> list[tuple[str, Any]]:
    """The steps that a row passes through, with pipelines and searches opened."""
    if isinstance(estimator, pipeline.Pipeline):
        return [*estimator.steps[:-1], *_chain(*estimator.steps[-1])]
    if not isinstance(estimator, model_selection.GridSearchCV | model_selection.RandomizedSearchCV):
        return [(name, estimator)]
    require_fitted(name, estimator)
    if not hasattr(estimator, "best_estimator_"):
        raise BadInput(f"{describe(name, estimator)} holds no fitted model; fit it with refit=True")
    return _chain(name, estimator.best_estimator_)


def _output(estimator: Any) -> Output:
    if base.is_regressor(estimator):
        return Output("regression")
    if base.is_outlier_detector(estimator):
        return Output("anomaly", (-1, 1))
    return Output("classification", tuple(np.array(estimator.classes_.tolist()).tolist()))


def _predict(estimator: Any, fold: Fold, names: list[str] | None, table: Table) -> Array:
    """The estimator's own answers."""
    try:
        rows: Any = _cells(fold, table)
        if names is not None:
            import pandas

            rows = pandas.DataFrame(rows, columns=table.names).infer_objects()
            rows = rows.reindex(columns=names, fill_value=0)
        with warnings.catch_warnings(action="ignore"):
            return np.asarray(estimator.predict(rows))
    except (ValueError, TypeError) as error:
        raise BadInput(f"the estimator refuses these rows: {str(error).splitlines()[0]}") from error


def _cells(fold: Fold, table: Table) -> Array:
    """The rows with each category as a word or as a number, whichever the estimator was fitted on."""
    numbered = {source.column: source.numbered for source in fold.sources if source.codes is not None}
    cells = table.values.astype(object if numbered else np.float64)
    for column, as_number in numbered.items():
        present = ~np.isnan(table.values[:, column])
        values, words = table.values[present, column], table.categories.get(column)
        spelled = [f"{value:.15g}" if words is None else words[int(value)] for value in values]
        cells[present, column] = list(map(float, spelled)) if as_number else spelled
    return cells
