"""Rows that sum up the others. A spreadsheet's total is no sample, and it ruins a fit."""

from collections import defaultdict
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pyarrow.compute as pc

from svmgate.base.arrays import Array, Floats, Ints
from svmgate.data.columns import Columns
from svmgate.data.grid import view

_CAPTION = (
    r"(?i)(^|[^\pL])((sub|grand)?tota(l|ls|le|al|ux)|sum(s|me|ma|a)?|somme|soma|gesamt\w*|overall|all|mean|"
    r"average|avg|mittel\w*|durchschnitt|moyenne|media|promedio|median|min(imum)?|max(imum)?|"
    r"std?\.? ?(dev)?|sd|count|Σ|итого|合計|合计)($|[^\pL])"
)
_STATISTICS: list[Callable[[Floats], Any]] = [np.mean, np.median, np.min, np.max, np.std]
_STATISTICS += [partial(np.std, ddof=1), len]
MIN_ROWS = FEW_VALUES = 5
MAX_CAPTIONS = 2000
# So many columns from each end are evidence enough.
END_COLUMNS = 6


def total_rows(columns: Columns) -> Ints:
    """The rows that hold the others' sums, means or the like. A caption alone never makes one."""
    captions: dict[str, set[int]] = defaultdict(set)
    for column in columns:
        places, words = columns.words(column)
        hits = pc.match_substring_regex(words, _CAPTION)
        for row, word in zip(places[view(hits)].tolist(), words.filter(hits).to_pylist(), strict=True):
            captions[word].add(row)
    # A word on many rows is a category.
    groups = [rows for rows in captions.values() if len(rows) <= min(columns.rows / 3, MAX_CAPTIONS)]
    groups = sorted(groups, key=max)[-MAX_CAPTIONS:]
    order = list(columns)
    ends = dict.fromkeys(order[:END_COLUMNS] + order[-END_COLUMNS:])
    numbers = [values for values, is_word in map(columns.numbers, ends) if is_word.mean() < 0.5]

    found: set[int] = set()
    captioned = np.array(sorted(set().union(*groups)), dtype=np.int64)
    for rows in groups:
        if all(_is_subtotal(numbers, row, captioned) for row in rows):
            found |= rows
    # The total of a whole table is at one of its ends, among other rows of its kind or not.
    edge = [row for row in captioned.tolist() if row < 3 or row >= columns.rows - 10]
    for rows in groups:
        # Rows with a caption may be real, or may be totals too.
        bodies = (_body(columns.rows, suspects, found) for suspects in (edge, list(rows)))
        if rows <= set(edge) and any(all(_sums_up(numbers, r, body, True) for r in rows) for body in bodies):
            found |= rows
    last = columns.rows - 1
    for rows in ({last - 2, last - 1, last}, {last - 1, last}, {last}, {0}):
        if last >= MIN_ROWS and all(
            row in found or _sums_up(numbers, row, _body(columns.rows, list(rows), found), False)
            for row in rows
        ):
            found |= rows
    return np.array(sorted(found), dtype=np.int64)


def _body(count: int, suspects: list[int], found: set[int]) -> Array:
    body = np.ones(count, dtype=bool)
    body[[*suspects, *found]] = False
    return body


def _is_subtotal(numbers: list[Floats], row: int, captioned: Ints) -> bool:
    """Whether the row sums up those since the last caption."""
    first = int(captioned[captioned < row].max(initial=-1)) + 1
    return row - first > 1 and _sums_up(numbers, row, slice(first, row), False)


def _sums_up(numbers: list[Floats], row: int, body: Array | slice, captioned: bool) -> bool:
    """Whether most of the row's numbers are sums or means of `body`; under a caption, any statistic."""
    filled = [values for values in numbers if np.isfinite(values[row])]
    sums = others = misses = 0
    for values in filled:
        value, rest = float(values[row]), values[body]
        rest = rest[np.isfinite(rest)]
        if len(rest) < 2 or not (value or rest.any()):
            continue
        # Among a few small numbers, some are the sum or the mean of others by chance.
        if len(np.unique(values[:200])) <= FEW_VALUES and abs(value) < 10:
            continue
        decimals = len(np.format_float_positional(value).partition(".")[2])
        rounding = 0.501 * 10.0**-decimals + 1e-12 * abs(value)
        total, novel = rest.sum(), not (rest == value).any()
        # A total may be of unrounded values, and a captioned one of rows that have since been removed.
        stale = captioned and abs(value) > 3 * np.abs(rest).max() and abs(value) > abs(total) / 2
        if stale or (novel and abs(value - total) <= (rounding + 1e-3 * abs(total) if decimals else 0.5)):
            sums += 1
        elif any(abs(value - f(rest)) <= rounding for f in (_STATISTICS if captioned else [np.mean] * novel)):
            others += 1
        elif 2 * (misses := misses + 1) > len(filled):
            return False
    if captioned:
        return sums + others > misses or (sums > 0 and sums + others == misses)
    return sums + others > misses and (sums > 0 or (others > 2 and not misses))
