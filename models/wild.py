"""Tell wild readings and sentinels from a column's real tail."""

import logging
from collections.abc import Iterator

import numpy as np

from svmgate.models.arrays import Array, Floats, Ints
from svmgate.models.table import Table

log = logging.getLogger(__name__)

# What loggers write for "no reading": a run of nines, or the end of a machine word.
NINES = [999.9, 9999.9, *(10**n - 1 for n in range(3, 11))]
SENTINELS = [*NINES, 32767, 32768, 65535, 2**31 - 1, 2**31, 2**32 - 1]
# A far value lies this many times as far from the median as any of the rest. A sentinel needs less.
GAP, SENTINEL_GAP = 4, 2
# The gap is also this many times what the tail's last values make likely: a real tail seldom has one.
SURPRISE, TAIL_ROWS = 12, 30
# A tail is light if it ends within rows ** LIGHT_TAIL times the median distance, given enough rows.
LIGHT_TAIL, LIGHT_ROWS = 0.6, 40
# More far rows than this, as a count and as a share, are a mode of the column, unless they are sentinels.
FEW_ROWS, FEW_SHARE = 5, 0.02
# No more than this share of rows is taken for far, or left out.
MOST_SHARE = 0.25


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
        for rows in () if index in table.categories else _far_groups(cells):
            if not _explained(rows, y):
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


def _far_groups(cells: Floats) -> Iterator[Ints]:
    """Each small group of rows that a wide gap sets apart from the rest of the column."""
    rows = np.flatnonzero(np.isfinite(cells))
    if not len(rows):
        return
    # Rows at the median say nothing of the spread, and in a sparse column they are nearly all.
    offsets = cells[rows] - np.quantile(cells[rows], 0.5, method="lower")
    order = np.flatnonzero(offsets)[np.argsort(-np.abs(offsets[offsets != 0]))]
    rows, logs, above = rows[order], np.log(np.abs(offsets[order])), offsets[order] > 0
    gaps = -np.diff(logs[: int(MOST_SHARE * len(rows)) + 1])
    cuts = (np.flatnonzero(gaps > np.log(SENTINEL_GAP)) + 1).tolist()
    for side in above, ~above:
        start = 0
        for cut in cuts:
            far, tail = logs[:cut][side[:cut]], logs[cut:][side[cut:]][:TAIL_ROWS]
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
