"""Read fitted scikit-learn estimators."""

import warnings
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from sklearn import base

from svmgate.base.arrays import Array
from svmgate.base.errors import BadInput
from svmgate.models.importing.blend import Blend
from svmgate.models.importing.fold import Fold
from svmgate.models.importing.original import Original
from svmgate.models.importing.steps import describe
from svmgate.models.importing.wrappers import Unreadable, opened, read_blend
from svmgate.models.model import Output
from svmgate.models.table import Table


def read_estimator(estimator: Any) -> Original:
    """A fitted SVM or linear model, alone or in pipelines, searches and other wrappers."""
    name, last = opened("", estimator)[-1]
    try:
        first = _first(estimator)
        blend = read_blend(estimator, Fold.identity(getattr(first, "n_features_in_", 0)))
        output = _output(last, blend)
        if len({m.kernel for m in blend.members if m.svm.expansion.weights.any()}) > 1:
            raise Unreadable("its members have different kernels, and a core has one")
    except Unreadable as reason:
        raise BadInput(f"{describe(name, last)} cannot be imported: {reason}") from None
    names, columns = None, tuple(f"x{index}" for index in range(first.n_features_in_))
    if hasattr(first, "feature_names_in_"):
        # Named columns that a ColumnTransformer drops, such as an id, need not be in the data.
        names = [str(column) for column in first.feature_names_in_]
        used = sorted({source.column for member in blend.members for source in member.fold.sources})
        columns, places = tuple(names[column] for column in used), {old: at for at, old in enumerate(used)}
        members = tuple(replace(member, fold=member.fold.renumbered(places)) for member in blend.members)
        blend = replace(blend, members=members)
    whole, predict = blend.merged(), partial(_predict, estimator, blend, names)
    return Original(
        columns, bool(names), whole.fold, whole.svm, output, predict, whole.vectors, whole.usual_score, blend
    )


def _first(estimator: Any) -> Any:
    """The first part that knows the columns of a row."""
    steps = [step for _, step in opened("", estimator)]
    for step in steps:
        if hasattr(step, "n_features_in_"):
            return step
    return _first(steps[-1].estimators_[0]) if hasattr(steps[-1], "estimators_") else steps[-1]


def _output(estimator: Any, blend: Blend) -> Output:
    if base.is_regressor(estimator):
        if len(blend.bias) > 1:
            raise Unreadable(f"it has {len(blend.bias)} outputs, and a core has one")
        return Output("regression")
    if base.is_outlier_detector(estimator):
        return Output("anomaly", (-1, 1))
    if not base.is_classifier(estimator):
        raise Unreadable("it is no classifier, regressor or outlier detector")
    if isinstance(estimator.classes_, list) and np.ndim(estimator.classes_[0]):
        raise Unreadable(f"it has {len(estimator.classes_)} outputs, and a core has one")
    if (classes := len(estimator.classes_)) != blend.classes or blend.rule == "value":
        raise Unreadable(f"its scores are not those of its {classes} classes")
    return Output("classification", tuple(np.array(np.asarray(estimator.classes_).tolist()).tolist()))


def _predict(estimator: Any, blend: Blend, names: list[str] | None, table: Table) -> Array:
    """The estimator's own answers."""
    try:
        rows: Any = _cells(blend, table)
        if names is not None:
            import pandas

            rows = pandas.DataFrame(rows, columns=table.names).infer_objects()
            rows = rows.reindex(columns=names, fill_value=0)
        with warnings.catch_warnings(action="ignore"):
            return np.asarray(estimator.predict(rows))
    except (ValueError, TypeError) as error:
        raise BadInput(f"the estimator refuses these rows: {str(error).splitlines()[0]}") from error


def _cells(blend: Blend, table: Table) -> Array:
    """The rows with each category as a word or as a number, whichever the estimator was fitted on."""
    sources = (source for member in blend.members for source in member.fold.sources)
    numbered = {source.column: source.numbered for source in sources if source.codes is not None}
    cells = table.values.astype(object if numbered else np.float64)
    for column, as_number in numbered.items():
        present = ~np.isnan(table.values[:, column])
        values, words = table.values[present, column], table.categories.get(column)
        spelled = [f"{value:.15g}" if words is None else words[int(value)] for value in values]
        cells[present, column] = list(map(float, spelled)) if as_number else spelled
    return cells
