"""How well a model does on rows, beside its float model."""

from typing import Any

import numpy as np

from svmgate.base.arrays import CHUNK_CELLS, Array, rms
from svmgate.data import label_indices
from svmgate.models.fitting.precision import recalls
from svmgate.models.model import Model
from svmgate.models.table import Table
from svmgate.scoring.normality import anomalies
from svmgate.scoring.targets import labelled, missing_codes


def score(model: Model, X: Any, y: Any = None) -> dict[str, Any]:
    """`accuracy`, `float_accuracy` and `agreement` from 0 to 1, `rows`, and the count of `saturated` cells.

    Classes add a `confusion` matrix and the labels `never_found`. Regression adds `rms`, `r2`, and
    `baseline_rms` for always answering the mean; its accuracies are R², and its agreement is 1 minus the
    RMS difference from the float model over that model's range. An anomaly model adds `false_alarms`,
    the share of `normal_rows` that raise one, and the `recall` of the `anomalous_rows`: a row is normal
    unless its label says otherwise. Without labels the accuracies are None. Rows without one are left out.
    """
    table = model.schema.align(X)
    fixed = model.predict(table)
    exact = model.predict_float(table) if model.reference else fixed
    return score_answers(model, y, fixed, exact) | {"saturated": saturated(model, table)}


def score_answers(model: Model, y: Any, fixed: Array, exact: Array) -> dict[str, Any]:
    task = model.output.task
    scores: dict[str, Any] = {"rows": len(fixed), "accuracy": None, "float_accuracy": None}
    y, known = labelled(np.full(len(fixed), np.nan) if y is None else y, len(fixed), task)
    if task == "regression":
        scores["agreement"] = 1 - rms(fixed - exact) / (float(np.ptp(exact)) or 1.0)
        known &= ~np.isin(y, [*model.conventions.missing_codes, *missing_codes(y[known])])
    else:
        scores["agreement"] = float(np.mean(fixed == exact))
    if task == "anomaly":
        marked = np.zeros(len(y), dtype=bool)
        said = anomalies(y[known], model.conventions.normal_labels)
        known &= said is not None
        marked[known] = said
        scores |= _alarms(fixed == -1, marked)
        y = np.where(marked, -1, 1)
    if not known.any():
        return scores
    rest = (_errors if task == "regression" else _classes)(model, y[known], fixed[known], exact[known])
    return scores | {"rows": int(known.sum()), "unlabelled": int(np.sum(~known))} | rest


def saturated(model: Model, table: Table) -> int:
    """The number of cells that lie outside their input field."""
    step = CHUNK_CELLS // len(model.schema.features) + 1
    parts = (table.take(slice(start, start + step)) for start in range(0, len(table), step))
    return sum(model.schema.surprises(part)["saturated"] for part in parts)


def _errors(model: Model, y: Array, fixed: Array, exact: Array) -> dict[str, Any]:
    scores = {"baseline_rms": float(np.std(y))}
    for prefix, error in {"": rms(fixed - y), "float_": rms(exact - y)}.items():
        r2 = 1 - (error / (scores["baseline_rms"] or 1.0)) ** 2
        scores |= {f"{prefix}rmse": error, f"{prefix}accuracy": r2}
    return scores | {"rms": scores["rmse"], "r2": scores["accuracy"]}


def _classes(model: Model, y: Array, fixed: Array, exact: Array) -> dict[str, Any]:
    truth, fixed, exact = (label_indices(labels, model.labels) for labels in (y, fixed, exact))
    confusion = np.zeros((len(model.labels),) * 2, dtype=np.int64)
    both = (truth >= 0) & (fixed >= 0)
    np.add.at(confusion, (truth[both], fixed[both]), 1)
    lost = np.flatnonzero(confusion.any(axis=1) & (confusion.diagonal() == 0))
    return {
        "accuracy": float(np.mean((fixed == truth) & both)),
        "float_accuracy": float(np.mean(exact == truth)),
        "balanced_accuracy": float(recalls(truth, fixed).mean()),
        "unknown_labels": int((truth < 0).sum()),
        "confusion": confusion.tolist(),
        "never_found": [model.labels[at] for at in lost],
    }


def _alarms(raised: Array, anomalous: Array) -> dict[str, Any]:
    return {
        "normal_rows": int(np.sum(~anomalous)),
        "false_alarms": None if anomalous.all() else float(raised[~anomalous].mean()),
        "anomalous_rows": int(anomalous.sum()),
        "recall": float(raised[anomalous].mean()) if anomalous.any() else None,
    }
