"""How well a model of signals does on recordings, window by window."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from svmgate.base.arrays import Array, Floats
from svmgate.models.frontend.features import Heard
from svmgate.models.frontend.windows import Windows
from svmgate.models.model import Model
from svmgate.recordings import Recording
from svmgate.scoring.scores import score_answers


def window_targets(
    recording: Recording, windows: Windows, count: int, first: float = 0, speed: float = 1
) -> Floats:
    """For regression, the mean of the targets in each window, or NaN where it has none."""
    if recording.targets is None:
        return np.full(count, np.nan if recording.label is None else float(recording.label))
    known, last = ~np.isnan(recording.targets), len(recording.targets)
    starts = first + speed * windows.hop * np.arange(count)
    ends = np.rint([starts, starts + speed * windows.length]).astype(int).clip(0, last)
    total, number = (
        np.diff(np.append(0, np.cumsum(values))[ends], axis=0)[0]
        for values in (np.nan_to_num(recording.targets), known)
    )
    return total / np.where(number > 0, number, np.nan)


def score_recordings(model: Model, recordings: Sequence[Recording]) -> dict[str, Any]:
    """`score`, with a window for a row. The `unknown_windows` count as wrong, and are in no RMS error."""
    front, parts = model.front, list[tuple[Array, Array, Array, Array]]()
    assert front
    for one in recordings:
        heard = Heard.joined(front.hear(front.pieces(one.samples)))
        features, unknown = front.levels(heard), front.unknown(heard)
        fixed = model.decode(np.where(unknown, model.unknown, model.machine.predict(features)))
        exact = model.classifier.predict_float(features) if model.reference else fixed
        if model.output.task == "regression":
            y = window_targets(one, front.windows, len(fixed))
        else:
            y = np.full(len(fixed), one.label, dtype=object)
        parts.append((y, fixed, exact, unknown))
    y, fixed, exact, unknown = map(np.concatenate, zip(*parts, strict=True))
    counts = {"recordings": len(recordings), "windows": len(y), "unknown_windows": int(unknown.sum())}
    if model.output.task == "regression" and not unknown.all():
        y, fixed, exact = y[~unknown], fixed[~unknown], exact[~unknown]
    elif model.output.task == "regression":
        return counts | {"rows": 0, "accuracy": None, "float_accuracy": None, "agreement": 0.0}
    return score_answers(model, y, fixed, exact) | counts
