"""Tell a table that holds the raw samples of a signal, of which no model of single rows can make sense.

Windows also beat rows in any noisy table that is sorted by class, so that alone shows nothing. The rows must
also move as a signal does. The cheap tests come first, and an ordinary table ends at one of them.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from svmgate.base.arrays import Array, Floats, Ints
from svmgate.base.errors import BadInput
from svmgate.data import Dataset
from svmgate.data.grid import MAX_CHANNELS
from svmgate.data.roles import TIME
from svmgate.models.fitting.precision import recalls

LENGTHS = (32, 128, 512, 2048)
FEWEST_WINDOWS, MOST_WINDOWS, MOST_VALUES, PROBED_ROWS = 24, 900, 1 << 20, 6000
# A model is poor that has this error: the share of a class that it misses, or of the variance that it leaves.
POOR = {"classification": 0.2, "regression": 0.5}
# Windows are far better if they take this much off the error, or halve it. They also are if they take
# half as much off and so double the share that is right.
GAIN = 0.2
# By the table's times, rows that come faster than this are samples, and those slower than this are not.
FAST_HZ, SLOW_HZ = 20, 1
BANDS = 12


@dataclass(frozen=True)
class Cuts:
    """Windows by samples by channels, each with its target, in the table's order."""

    samples: Floats
    y: Array

    @property
    def length(self) -> int:
        return self.samples.shape[1]

    @property
    def swings(self) -> Floats:
        return self.samples - self.samples.mean(axis=1, keepdims=True)

    @property
    def strata(self) -> Ints:
        return self.y if self.y.dtype.kind == "i" else np.zeros(len(self.y), np.int64)


def window_advice(data: Dataset, task: str, rate: Callable[[], float | None]) -> str | None:
    """What to tell the user, if the table holds raw samples. `rate` reads it again, as recordings."""
    if task not in POOR or data.y is None or len(data) < FEWEST_WINDOWS:
        return None
    numbers = [at for at in range(data.table.values.shape[1]) if at not in data.table.categories]
    y = data.y if task == "regression" else np.unique(data.y, return_inverse=True)[1]
    try:
        if 0 < len(numbers) <= MAX_CHANNELS and (advice := _down_the_rows(data, numbers, y, task, rate)):
            return advice
    except BadInput:
        # With --window the file would be refused.
        return None
    return _along_a_row(data, numbers, y, task)


def _down_the_rows(
    data: Dataset, numbers: list[int], y: Array, task: str, rate: Callable[[], float | None]
) -> str | None:
    ends = np.diff(y) != 0 if task == "classification" else np.zeros(len(y) - 1, dtype=bool)
    if data.groups is not None and data.summary["split"]["kind"] == "groups":
        ends |= np.diff(data.groups) != 0
    runs = np.concatenate([[0], np.flatnonzero(ends) + 1, [len(y)]])
    found = [cuts for length in LENGTHS if (cuts := _cut(data.table.values, numbers, y, runs, length))]
    if not found:
        return None
    moves, swings = _motion(found[-1])
    # Noise that differs only in loudness moves as shuffled rows do, but no table is one such column.
    level = _has_one_mean(found[0])
    noise = level and len(numbers) == 1
    timed = TIME in data.summary["left_out"].values()
    if not (moves or noise or timed):
        return None
    rows = np.linspace(0, len(y) - 1, min(len(y), PROBED_ROWS)).astype(np.int64)
    if (before := _error(data.table.values[rows], y[rows])) < POOR[task]:
        return None
    errors = [_error(_features(cuts), cuts.y) for cuts in found]
    after, best = next(pair for pair in zip(errors, found, strict=True) if pair[0] <= min(errors) + 0.01)
    if not _is_far_better(after, before, task):
        return None
    hertz = rate()
    if hertz is not None and hertz < SLOW_HZ:
        return None
    if not ((hertz or 0) >= FAST_HZ or noise or swings or (moves and level and _pitch_tells(best, task))):
        return None
    return (
        f"the rows look like samples of a signal: in a quick trial, a model of single rows has"
        f" {_score(before, task)}, and one of {best.length:,} at a time {_score(after, task)};"
        f" give --window {best.length}"
    )


def _along_a_row(data: Dataset, numbers: list[int], y: Array, task: str) -> str | None:
    """Each row may be a whole window. Unlike a picture's or a spectrum's, its columns are then all alike."""
    if len(numbers) < LENGTHS[0]:
        return None
    count = int(np.clip(MOST_VALUES // len(numbers), FEWEST_WINDOWS, min(MOST_WINDOWS, len(y))))
    rows = np.linspace(0, len(y) - 1, count).astype(np.int64)
    values = np.nan_to_num(data.table.values[rows][:, numbers])
    low, high = np.quantile(values.std(axis=0), [0.05, 0.95])
    cuts = Cuts(values[:, :, None], y[rows])
    if high > 2 * low or values.mean(axis=0).std() > low / 3 or not _is_enough(cuts.strata):
        return None
    if not _motion(cuts)[1] or (before := _error(values, cuts.y)) < POOR[task]:
        return None
    # Such a model learns much from more rows, so only a sample that is nearly all of them can condemn it.
    if count < len(y) / 2 and before < _error(np.ones((count, 1)), cuts.y) / 2:
        return None
    if not _is_far_better(after := _error(_features(cuts), cuts.y), before, task):
        return None
    return (
        f"each row looks like {len(numbers):,} samples of a signal: in a quick trial, a model of them has"
        f" {_score(before, task)}, and one of their spectrum {_score(after, task)}; write a sample a row,"
        f" each with its label, and give --window {len(numbers)}"
    )


def _cut(values: Floats, numbers: list[int], y: Array, runs: Ints, length: int) -> Cuts | None:
    """A bounded sample of the windows that lie within the runs, if those hold half of the rows."""
    counts = np.diff(runs) // length
    if 2 * counts.sum() * length < len(y):
        return None
    starts = np.repeat(runs[:-1] - length * (np.cumsum(counts) - counts), counts)
    starts += length * np.arange(len(starts))
    most = int(np.clip(MOST_VALUES // (length * len(numbers)), 4 * FEWEST_WINDOWS, MOST_WINDOWS))
    starts = starts[np.linspace(0, len(starts) - 1, min(most, len(starts))).astype(np.int64)]
    samples = values[(starts[:, None] + np.arange(length))[:, :, None], numbers]
    # A missing sample takes its window's mean.
    means = np.nansum(samples, axis=1, keepdims=True) / (~np.isnan(samples)).sum(1, keepdims=True).clip(1)
    cuts = Cuts(np.where(np.isnan(samples), means, samples), y[starts + length // 2])
    return cuts if _is_enough(cuts.strata) else None


def _is_enough(strata: Ints) -> bool:
    counts = np.bincount(strata)
    return bool(len(strata) >= FEWEST_WINDOWS and np.median(counts[counts > 0]) >= 6)


def _motion(cuts: Cuts) -> tuple[bool, bool]:
    """Whether half of the channels follow on from their past, in some class, and whether they swing.

    A channel that swings comes back after it has been on the other side. One that a table is sorted by does
    neither.
    """
    steps, length = np.diff(cuts.samples, axis=1), cuts.length
    ups, downs = (steps > 0).mean(axis=(0, 1)), (steps < 0).mean(axis=(0, 1))
    power = np.abs(np.fft.rfft(cuts.swings, 2 * length, axis=1)) ** 2
    # Each window counts the same, however loud it is.
    power /= power.sum(axis=1, keepdims=True).clip(np.finfo(float).tiny)
    moves, swings = np.zeros((2, len(ups)), dtype=bool)
    for stratum in np.unique(cuts.strata):
        own = power[cuts.strata == stratum]
        lags = np.fft.irfft(own.mean(axis=0), axis=0)[: length // 2]
        likeness = lags[1:] / lags[0].clip(np.finfo(float).tiny)
        least = max(0.15, 6 / np.sqrt(len(own) * length))
        moves |= (np.abs(likeness) > least).any(axis=0)
        swings |= ((np.minimum.accumulate(likeness) < -least) & (likeness > least)).any(axis=0)
    unsorted, varying = np.minimum(ups, downs) > (ups + downs) / 4, int(np.sum(ups + downs > 0)) or 1
    return bool(2 * np.sum(moves & unsorted) >= varying), bool(2 * np.sum(swings & unsorted) >= varying)


def _has_one_mean(cuts: Cuts) -> bool:
    """In a table, some column's mean differs from class to class. A sound's or a vibration's does not."""
    means = [cuts.samples[cuts.strata == stratum].mean(axis=(0, 1)) for stratum in np.unique(cuts.strata)]
    return bool(len(means) > 1 and np.all(np.ptp(means, axis=0) <= cuts.samples.std(axis=(0, 1)) / 6))


def _bands(cuts: Cuts) -> Floats:
    """The logarithms of the energies, as windows by bands by channels."""
    power = np.abs(np.fft.rfft(cuts.swings, axis=1)) ** 2
    edges = np.unique(np.geomspace(1, power.shape[1], 2 * BANDS, endpoint=False).astype(np.int64))
    return np.log(np.add.reduceat(power, edges, axis=1) + 1e-30)


def _features(cuts: Cuts) -> Floats:
    parts = [_bands(cuts), cuts.samples.mean(axis=1, keepdims=True), cuts.samples.std(axis=1, keepdims=True)]
    return np.concatenate(parts, axis=1).reshape(len(cuts.y), -1)


def _pitch_tells(cuts: Cuts, task: str) -> bool:
    """Whether the shape of the spectrum says much on its own, as it cannot where order means nothing."""
    bands = _bands(cuts)
    shapes = (bands - bands.mean(axis=1, keepdims=True)).reshape(len(bands), -1)
    return _is_far_better(_error(shapes, cuts.y), _error(np.ones((len(bands), 1)), cuts.y), task)


def _error(X: Floats, y: Array) -> float:
    """That of a small forest on the last third of each class, when it is trained on the rest."""
    from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

    is_class, fit = y.dtype.kind == "i", np.zeros(len(y), dtype=bool)
    for members in [np.flatnonzero(y == label) for label in np.unique(y)] if is_class else [range(len(y))]:
        fit[members[: 2 * len(members) // 3]] = True
    X = X.clip(-1e30, 1e30)
    options: dict[str, Any] = {"n_estimators": 20, "max_leaf_nodes": 100, "random_state": 0}
    if is_class:
        forest = RandomForestClassifier(class_weight="balanced", **options).fit(X[fit], y[fit])
        return 1 - float(recalls(y[~fit], forest.predict(X[~fit])).mean())
    got = RandomForestRegressor(max_features=0.3, **options).fit(X[fit], y[fit]).predict(X[~fit])
    return min(float(np.mean((got - y[~fit]) ** 2) / (y[~fit].var() or 1)), 1)


def _is_far_better(after: float, before: float, task: str) -> bool:
    doubled = task == "classification" and 1 - after > 2 * (1 - before)
    return after < max(before - GAIN / (1 + doubled), before / 2)


def _score(error: float, task: str) -> str:
    return f"an R2 of {1 - error:.2f}" if task == "regression" else f"{1 - error:.0%} right"
