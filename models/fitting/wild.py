"""Tell wild readings and sentinels from a column's real tail."""

import logging
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from numpy.linalg import norm

from svmgate.base.arrays import Array, Floats, Ints
from svmgate.models.table import Table

log = logging.getLogger(__name__)

# What loggers write for "no reading": a run of nines, or the end of a machine word.
NINES = [999.9, 9999.9, *(10**n - 1 for n in range(3, 11))]
SENTINELS = [*NINES, 32767, 32768, 65535, 2**31 - 1, 2**31, 2**32 - 1]
# A far value lies this many times as far from the median as any of the rest. A sentinel needs less.
GAP, SENTINEL_GAP = 4, 2
# The gap is also this many times what the tail's last values make likely: a real tail seldom has one.
SURPRISE, TAIL_ROWS = 12, (10, 30)
# A tail is light if it ends within rows ** LIGHT_TAIL times the median distance, given enough rows.
LIGHT_TAIL, LIGHT_ROWS = 0.6, 40
# More far rows than this, as a count and as a share, are a mode of the column, unless they are sentinels.
FEW_ROWS, FEW_SHARE = 5, 0.02
# No more than this share of rows is taken for far, or left out.
MOST_SHARE = 0.25
# Rows swamp a column if they multiply its standard deviation by about this.
SWAMP = 3


def beyond_field(cells: Floats, y: Array | None) -> Array:
    """The cells that may saturate: the wild ones, and far ones that all have one label."""
    beyond = np.zeros(len(cells), dtype=bool)
    for rows in _far_groups(cells):
        beyond[rows] = y is None or not _explained(rows, y) or not np.ptp(y[rows]) or _sentinels(cells[rows])
    return beyond


def tame_rows(table: Table, y: Array) -> Ints:
    """The rows to train on: those without a wild reading, unless that leaves too few or loses a class."""
    tame, examples = np.ones(len(table), dtype=bool), []
    for index, cells in enumerate(table.values.T):
        if index not in table.categories:
            wild = [rows for rows in _far_groups(cells) if not _explained(rows, y)]
            for rows in wild or _off_the_trend(cells, y):
                tame[rows] = False
                examples.append(
                    f"{cells[rows[0]]:g} in column {table.names[index] if table.names else index}"
                )
    if y.dtype.kind != "f":
        tame |= ~np.isin(y, y[tame])
    if tame.all() or tame.mean() < 1 - MOST_SHARE:
        return np.arange(len(table))
    log.info("Rows not trained on for a wild reading: %s (%s)", np.sum(~tame), "; ".join(examples[:3]))
    return np.flatnonzero(tame)


def shortened(table: Table, y: Array) -> Table:
    """`table` with the few cells that swamp a long-tailed column drawn in, where that costs no class.

    They may be real, so their rows stay. A regressor needs their true size.
    """
    values = table.values
    for index, cells in enumerate(() if y.dtype.kind == "f" else table.values.T):
        rows = _swamping(cells)[0]
        if index not in table.categories and len(rows) and not (np.ptp(y[rows]) and _explained(rows, y)):
            values = values.copy() if values is table.values else values
            values[rows, index] = drawn_in(np.delete(cells, rows), cells[rows])
    return replace(table, values=values)


def drawn_in(rest: Floats, far: Floats) -> Floats:
    """`far`, moved to a little past the ends of `rest`, so that they stay apart from it."""
    rest = rest[np.isfinite(rest)]
    margin = np.ptp(rest) / 4
    margin = np.ceil(margin) if np.all(rest == np.rint(rest)) else margin
    return far.clip(rest.min() - margin, rest.max() + margin)


def _by_distance(cells: Floats) -> tuple[Ints, Floats]:
    """Rows and their offsets from the median, furthest first."""
    cells = np.ascontiguousarray(cells)
    rows = np.flatnonzero(np.isfinite(cells))
    offsets = cells[rows] - (np.quantile(cells[rows], 0.5, method="lower") if len(rows) else 0)
    # Rows at the median say nothing of the spread, and in a sparse column they are nearly all.
    order = np.flatnonzero(offsets)[np.argsort(-np.abs(offsets[offsets != 0]))]
    return rows[order], offsets[order]


def _swamping(cells: Floats) -> tuple[Ints, Ints]:
    """The few rows past a gap that make nearly all of a column's variance, and those next to them."""
    rows, offsets = _by_distance(cells)
    sizes = np.abs(offsets)
    for cut in range(FEW_ROWS if len(rows) >= LIGHT_ROWS else 0, 0, -1):
        if sizes[cut - 1] > GAP * sizes[cut] and norm(sizes[:cut]) > SWAMP * norm(sizes[cut:]):
            return rows[:cut], rows[cut : cut + TAIL_ROWS[0]]
    return rows[:0], rows[:0]


def _off_the_trend(cells: Floats, y: Array) -> list[Ints]:
    """Swamping rows that break with the rest of the tail, where that has one class or only extreme values."""
    rows, tail = _swamping(cells)
    if not len(rows):
        return []
    if y.dtype.kind != "f":
        breaks = (y[rows] != y[tail[0]]) & (not np.ptp(y[tail]) and not _explained(rows, y))
    else:
        rising = y if y[tail[0]] > np.median(y) else -y
        breaks = (rising[rows] < rising[tail].min()) & (rising[tail].min() > np.median(rising))
    return list(rows[breaks, None])


def _far_groups(cells: Floats) -> Iterator[Ints]:
    """Each small group of rows that a wide gap sets apart from the rest of the column."""
    rows, offsets = _by_distance(cells)
    logs, above = np.log(np.abs(offsets)), offsets > 0
    gaps = -np.diff(logs[: int(MOST_SHARE * len(rows)) + 1])
    cuts = (np.flatnonzero(gaps > np.log(SENTINEL_GAP)) + 1).tolist()
    for side in above, ~above:
        start = 0
        for cut in cuts:
            far, tail = logs[:cut][side[:cut]], logs[cut:][side[cut:]]
            tail = tail[: np.clip(len(tail) // 3, *TAIL_ROWS)]
            group = rows[start:cut][side[start:cut]]
            if not len(group):
                continue
            # In a power-law tail, the k-th gap of the logarithms times k has the mean that Hill estimates.
            odd = not len(tail) or len(far) * (far[-1] - tail[0]) > SURPRISE * np.mean(tail - tail[-1])
            # Where the rest ends too soon for a heavy tail, a gap as wide as its own reach is enough.
            reach = logs[cut] - np.median(logs[cut:])
            odd |= len(logs) >= LIGHT_ROWS and reach < min(gaps[cut - 1], LIGHT_TAIL * np.log(len(logs)))
            few = np.sum(~np.isin(np.abs(cells[group]), SENTINELS)) <= max(FEW_ROWS, FEW_SHARE * len(cells))
            if _sentinels(cells[group]) or (gaps[cut - 1] > np.log(GAP) and odd and few):
                yield group
                start = cut


def _sentinels(values: Floats) -> bool:
    return bool(np.isin(np.abs(values), SENTINELS).all())


def _explained(rows: Ints, y: Array) -> bool:
    """Whether the labels of `rows` stand out too: values beyond the others', or a class beyond chance."""
    from scipy.special import bdtrc

    if y.dtype.kind == "f":
        others = np.delete(y, rows)
        return bool(abs(np.median(y[rows]) - np.median(others)) > np.ptp(others))
    classes, counts = np.unique(y[rows], return_counts=True)
    return bool(bdtrc(counts - 1, len(rows), np.bincount(y)[classes] / len(y)).min() * len(classes) < 0.01)
