"""Choose each column's field from training rows."""

import math
import re
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from svmgate.models.arrays import Floats
from svmgate.models.errors import BadInput
from svmgate.models.schema import Feature, Schema
from svmgate.models.table import Table

MAX_WIDTH = 16
MAX_DECLARED_WIDTH = 32
MAX_CATEGORIES = 64


def fit_schema(
    table: Table, formats: Mapping[str, str] | None = None, resolution: int = 32, headroom: float = 0.0
) -> Schema:
    """Give every column of `table` its features.

    A real column gets at least `resolution` steps across its middle half, so a long tail costs width,
    not precision. Its field reaches `headroom` times its range past each end of the rows seen.
    `formats` declares sensor words such as `u12` or `s16` by column name or position; `*` names all.
    """
    columns = table.names or tuple(f"x{index}" for index in range(table.values.shape[1]))
    declared = _declared(columns, formats or {}, table)
    features: list[Feature] = []
    for index, name in enumerate(columns):
        cells = table.values[:, index]
        if index in table.categories:
            features += _categorical(name, index, cells, table.categories[index])
            continue
        seen = cells[np.isfinite(cells)] if np.isfinite(cells).any() else np.zeros(1)
        blank = Feature(name, index, 1, fill=float(np.quantile(seen, 0.5, method="lower")))
        if index in declared:
            features.append(_sensor_word(blank, declared[index], seen))
            continue
        features.append(_numeric(blank, seen, resolution, headroom))
        if np.isnan(cells).any():
            features.append(Feature(f"{name} is missing", index, 1, marks_missing=True))
    return Schema(columns, tuple(features), named=table.names is not None)


def _declared(columns: tuple[str, ...], formats: Mapping[str, str], table: Table) -> dict[int, str]:
    numeric = [index for index in range(len(columns)) if index not in table.categories]
    declared = dict.fromkeys(numeric, formats["*"]) if "*" in formats else {}
    for key in formats.keys() - {"*"}:
        index = columns.index(key) if key in columns else int(key) if key.isdecimal() else -1
        if index not in numeric:
            raise BadInput(f"the input format names {key!r}, which is not a numeric feature column")
        declared[index] = formats[key]
    return declared


def _sensor_word(blank: Feature, word: str, seen: Floats) -> Feature:
    match = re.fullmatch(r"([us])(\d+)", word)
    if not match or not 1 <= int(match[2]) <= MAX_DECLARED_WIDTH:
        raise BadInput(
            f"an input format is u or s and 1 to {MAX_DECLARED_WIDTH} bits, as in u12; got {word!r}"
        )
    feature = replace(blank, width=int(match[2]), signed=match[1] == "s")
    misfits = seen[seen != np.clip(np.rint(seen), feature.low, feature.low + 2**feature.width - 1)]
    if len(misfits):
        raise BadInput(f"column {blank.name!r} holds {misfits[0]:g}, which is not a {word} word")
    return feature


def _numeric(blank: Feature, seen: Floats, resolution: int, headroom: float) -> Feature:
    least, most = float(seen.min()), float(seen.max())
    margin = headroom * (most - least)
    low, high = least - margin, most + margin
    whole = bool(np.all(seen == np.rint(seen)))
    if whole:
        signed = least < 0
        reach = max(math.ceil(high), -math.floor(low) - 1 if signed else 0)
        width = max(reach.bit_length() + signed, 1)
        if width <= MAX_WIDTH:
            return replace(blank, width=width, signed=signed)
    if high == low:
        return replace(blank, offset=low)
    # Quartiles of the distinct values too, so that a mostly constant column keeps its detail.
    spreads = [float(np.ptp(np.quantile(values, [0.25, 0.75]))) for values in (seen, np.unique(seen))]
    step = min(spread for spread in spreads if spread > 0) / resolution
    # Where a fifth of the values crowd together, as on a logarithmic scale, they too get steps of their own.
    crowd = float(np.diff(np.quantile(np.unique(seen), [0.05, 0.25, 0.5, 0.75, 0.95])).min())
    step = min(step, crowd / (resolution / 4))
    width = max(math.ceil(math.log2((high - low) / step + 1)), 8)
    if width > MAX_WIDTH:
        # The tails saturate: stretching the field over them would flatten every other row.
        width, span = MAX_WIDTH, step * (2**MAX_WIDTH - 1)
        low = min(max(low, blank.fill - span / 2), high - span)
        high = low + span
    step = (high - low) / (2**width - 1)
    if whole and step < 1:
        low, step = math.floor(low), 1.0
        width = math.ceil(high - low).bit_length()
    return replace(blank, width=width, offset=float(low), step=step)


def _categorical(name: str, column: int, cells: Floats, words: tuple[str, ...]) -> list[Feature]:
    """Two words share a field, with missing half way between; more words get a bit each."""
    counts = np.bincount(cells[~np.isnan(cells)].astype(np.int64), minlength=len(words))
    ranked = sorted(zip(-counts, words, strict=True))[:MAX_CATEGORIES]
    common = sorted(word for count, word in ranked if count)
    if len(common) <= 2:
        return [Feature(name, column, 2, fill=1, codes={word: 2 * at for at, word in enumerate(common)})]
    return [Feature(f"{name}={word}", column, 1, codes={word: 1}) for word in common]
