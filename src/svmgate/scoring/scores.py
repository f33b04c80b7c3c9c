"""How well a model does on rows or on recordings, beside its float model."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from svmgate.base.arrays import CHUNK_CELLS, Array, rms
from svmgate.data import label_indices
from svmgate.models.fitting.precision import recalls
from svmgate.models.model import Model
from svmgate.models.table import Table
from svmgate.recordings import Recording
from svmgate.recordings.given import given_recordings
from svmgate.scoring.normality import anomalies
from svmgate.scoring.targets import labelled, missing_codes
from svmgate.scoring.windows import window_answers


def score(model: Model, X: Any, y: Any = None) -> dict[str, Any]:
    """`accuracy`, `float_accuracy` and `agreement` from 0 to 1, `rows`, and the count of `saturated` cells.

    Classes add a `confusion` matrix and the labels `never_found`. Regression adds `rms`, `r2`, and
    `baseline_rms` for always answering the mean; its accuracies are R², and its agreement is 1 minus the
    RMS difference from the float model over that model's range. An anomaly model adds `false_alarms`,
    the share of `normal_rows` that raise one, and the `recall` of the `anomalous_rows`: a row is normal
    unless its label says otherwise. Without labels the accuracies are None. Rows without one are left out.

    A model of signals takes recordings and labels as `train` does, and a row is then a window. It adds the
    counts of `recordings`, `windows` and `unknown_windows`, and for classes `unknown_by_label`. An unknown
    window is a wrong class, or an alarm. It is in no confusion matrix, agreement or RMS error.
    """
    if model.front:
        return score_recordings(model, given_recordings(X, y, None, model.output.task))
    table = model.schema.align(X)
    fixed = model.predict(table)
    exact = model.predict_float(table) if model.reference else fixed
    return score_answers(model, y, fixed, exact) | {"saturated": saturated(model, table)}


def score_recordings(model: Model, recordings: Sequence[Recording]) -> dict[str, Any]:
    parts = [window_answers(model, one) for one in recordings]
    y, fixed, exact, unknown = map(np.concatenate, zip(*parts, strict=True))
    counts = {"recordings": len(recordings), "windows": len(y), "unknown_windows": int(unknown.sum())}
    if model.output.task == "regression":
        if unknown.all():
            return {"rows": 0, "accuracy": None, "float_accuracy": None, "agreement": 1.0} | counts
        return score_answers(model, y[~unknown], fixed[~unknown], exact[~unknown]) | counts
    scores = score_answers(model, y, fixed, exact) | counts
    scores["agreement"] = 1 - float(np.sum((fixed != exact) & ~unknown) / max(np.sum(~unknown), 1))
    if "confusion" in scores and model.output.task == "classification":
        truth, confusion = label_indices(y[unknown], model.labels), np.array(scores["confusion"])
        unanswered = np.bincount(truth[truth >= 0], minlength=len(model.labels))
        lost = np.flatnonzero((confusion.sum(axis=1) + unanswered > 0) & (confusion.diagonal() == 0))
        scores |= {"unknown_by_label": unanswered.tolist(), "never_found": [model.labels[at] for at in lost]}
    return scores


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
