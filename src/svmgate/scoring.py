"""How well a model does on rows, beside its float model."""

from typing import Any

import numpy as np

from svmgate.data import label_indices
from svmgate.models.arrays import Array
from svmgate.models.model import Model
from svmgate.models.precision import recalls


def score(model: Model, X: Any, y: Array | None) -> dict[str, Any]:
    """`accuracy`, `float_accuracy` and `agreement` from 0 to 1, with `rows` and a `confusion` matrix.

    For regression the accuracies are R², and the agreement is 1 minus the RMS difference from the float
    model over that model's range. Without labels the accuracies are None. Rows without one are left out.
    """
    fixed, exact = model.predict(X), model.predict_float(X)
    scores: dict[str, Any] = {"rows": len(fixed), "accuracy": None, "float_accuracy": None}
    if model.output.task == "regression":
        scores["agreement"] = 1 - _rms(fixed - exact) / (float(np.ptp(exact)) or 1.0)
        if y is not None and (known := ~np.isnan(y)).any():
            spread = float(np.std(y[known])) or 1.0
            errors = {"": _rms((fixed - y)[known]), "float_": _rms((exact - y)[known])}
            for prefix, error in errors.items():
                scores |= {f"{prefix}rmse": error, f"{prefix}accuracy": 1 - (error / spread) ** 2}
        return scores
    scores["agreement"] = float(np.mean(fixed == exact))
    if y is not None and (known := np.asarray(y).astype(str) != "").any():
        truth, fixed, exact = (label_indices(np.asarray(v)[known], model.labels) for v in (y, fixed, exact))
        # An anomaly model's labels say inlier or outlier, so a file's own classes may not be comparable.
        if model.output.task == "anomaly" and (truth < 0).any():
            return scores
        confusion = np.zeros((len(model.labels),) * 2, dtype=np.int64)
        np.add.at(confusion, (truth[truth >= 0], fixed[truth >= 0]), 1)
        scores |= {
            "rows": len(truth),
            "accuracy": float(np.mean(fixed == truth)),
            "float_accuracy": float(np.mean(exact == truth)),
            "balanced_accuracy": float(recalls(truth, fixed).mean()),
            "unknown_labels": int((truth < 0).sum()),
            "confusion": confusion.tolist(),
        }
    return scores


def _rms(errors: Array) -> float:
    return float(np.sqrt(np.mean(np.square(errors))))
