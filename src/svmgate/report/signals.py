"""The geometry of the pictures for a model of signals: its bands, and recordings with their answers."""

from collections.abc import Mapping
from itertools import groupby
from typing import Any

import numpy as np

from svmgate.base.arrays import Floats, Ints
from svmgate.base.units import si
from svmgate.models.frontend import filters
from svmgate.models.frontend.features import FrontEnd
from svmgate.models.model import UNKNOWN, Model
from svmgate.report.charts import LEFT, RIGHT

# The bands' plotting area, in SVG units, and how many decibels it is high.
TOP, BOTTOM, DECIBELS = 10, 130, 24


def gains(bands: Ints, shares: Floats) -> Floats:
    """Each band's gain at these shares of the sample rate."""
    f, damping = (values[:, None] for values in filters.coefficients(bands))
    delay = np.exp(-2j * np.pi * shares)
    return np.abs(f * (1 - delay) / ((1 - delay) * (1 - delay + f * damping * delay) + f * f * delay))


def bands(front: FrontEnd) -> dict[str, Any]:
    """Each band's response below its peak, over a logarithmic axis of frequency."""
    centres, rate = filters.centres(front.bands), front.rate or 1
    least = centres.min() / 3
    shares = np.union1d(np.geomspace(least, 0.5, 160), centres)

    def x(share: Any) -> Any:
        return LEFT + (RIGHT - LEFT) * np.log(share / least) / np.log(0.5 / least)

    def named(share: float) -> str:
        return f"{float(f'{share * rate:.3g}'):g}"

    response = gains(front.bands, shares)
    drops = -20 * np.log10(response / response.max(axis=1, keepdims=True))
    heights = TOP + (BOTTOM - TOP) * np.minimum(drops / DECIBELS, 1)
    ticks = [digit * 10.0**power / rate for power in range(-6, 10) for digit in (1, 2, 5)]
    return {
        "curves": [(named(centres[at]), _line(x(shares), heights[at])) for at in np.argsort(centres)],
        "x_ticks": [(round(x(tick), 1), si(tick * rate)) for tick in ticks if least <= tick <= 0.5],
        "y_ticks": [(TOP + (BOTTOM - TOP) * drop / DECIBELS, -drop) for drop in range(0, DECIBELS + 1, 12)],
    }


def timeline(model: Model, trace: Mapping[str, Any]) -> dict[str, Any]:
    """One of a model's `traces`, in hundredths of the picture. An answer lies under its newest samples."""
    assert model.front
    windows, answers = model.front.windows, trace["answers"]
    total = max(trace["samples"], windows.length)
    ends = 100 * (windows.length + windows.hop * np.arange(len(answers))) / total
    starts = np.maximum(ends - 100 * min(windows.hop, windows.length) / total, 0)
    across = np.linspace(0, 100 * trace["samples"] / total, len(trace["least"]))
    outline = _heights([*trace["greatest"], *trace["least"][::-1]])
    picture = {
        **trace,
        "outline": _line(np.append(across, across[::-1]), outline) + "z",
        "length": f"{total / model.front.rate:.3g} s" if model.front.rate else f"{total:,} samples",
    }
    if model.output.task == "regression":
        values = np.array([answers, trace["expected"]], dtype=float)
        known = values[~np.isnan(values)]
        got, expected = (
            "".join(f"M{a:.1f} {y:.1f}H{b:.1f}" for a, b, y in zip(starts, ends, own, strict=True) if y == y)
            for own in _heights(values)
        )
        limits = (known.min(), known.max()) if len(known) else None
        picture |= {"answer_line": got, "label_line": expected, "limits": limits}
    return picture | {"runs": _runs(model, trace, starts, ends)}


def _runs(model: Model, trace: Mapping[str, Any], starts: Floats, ends: Floats) -> list[dict[str, Any]]:
    """Stretches of one answer. Of values, only those that are unknown."""
    runs, task = [], model.output.task
    for answer, same in groupby(range(len(starts)), trace["answers"].__getitem__):
        own = list(same)
        expected, text = trace["expected"][own[0]], UNKNOWN if answer is None else str(answer)
        kind = "unknown" if text == UNKNOWN else "plain" if expected is None else "right"
        if task == "regression" and kind != "unknown":
            continue
        runs.append({
            "left": round(starts[own[0]], 2),
            "width": round(ends[own[-1]] - starts[own[0]], 2),
            "text": ("normal" if answer == 1 else "anomaly") if task == "anomaly" else text,
            "kind": "wrong" if kind == "right" and answer != expected else kind,
            "windows": len(own),
        })  # fmt: skip
    return runs


def _heights(values: Any) -> Floats:
    """From 95 for the least up to 5, and in the middle if all are the same."""
    values = np.asarray(values, dtype=float)
    low, high = np.fmin.reduce(values, axis=None), np.fmax.reduce(values, axis=None)
    return 50 - 90 * (values - (low + high) / 2) / (high - low or 1)


def _line(xs: Floats, ys: Floats) -> str:
    return "M" + " ".join(f"{x:.1f} {y:.1f}" for x, y in zip(xs, ys, strict=True))
