"""Many cells at a time, as numbers or as words."""

from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from svmgate.base.arrays import Array, Floats, Ints
from svmgate.data.grid import strings
from svmgate.models.words import MISSING_NUMBER, PADDING, clean, number, readings

# Whatever fails this is a word, which spares a million timestamps the slow path.
_MAYBE_NUMBER = r"(?i)^[-+\x{2212}]?([\d.,'\x{a0}\x{202f}]+(e[-+]?\d+)?|0x[\da-f]+|inf|infinity|true|false)$"
_ABSENT = strings(sorted(MISSING_NUMBER))


def completed(marks: dict[int, str], width: int, presumed: str | None = None) -> dict[int, str]:
    """A column that shows no mark takes the one that most columns show, or else the one `presumed`."""
    usual = max(".,", key=list(marks.values()).count) if marks else presumed
    return dict.fromkeys(range(width), usual) | marks if usual else {}


def decimal_mark(cells: Iterable[str]) -> str | None:
    """The mark of most cells that can be read in only one way."""
    votes = [next(iter(values)) for values in map(readings, cells) if len(values) == 1]
    return max(".,", key=votes.count) if votes else None


def numbers(cells: pa.Array, mark: str | None) -> tuple[Floats, Array | None]:
    """The cells as floats, NaN where they hold none, and a mask of those that hold a word instead."""
    if not pa.types.is_string(cells.type):
        return pc.cast(cells, pa.float64(), safe=False).to_numpy(zero_copy_only=False), None
    if not cells.null_count and (values := _plain_numbers(cells, mark)) is not None:
        return values, None
    cells = pc.utf8_trim(cells, PADDING)
    present = pc.and_(pc.is_valid(cells), pc.invert(pc.is_in(cells, _ABSENT)))
    values = np.full(len(cells), np.nan)
    if (found := _plain_numbers(cells.filter(present), mark)) is not None:
        values[mask(present)] = found
        return values, None
    maybe = pc.and_kleene(present, pc.match_substring_regex(cells, _MAYBE_NUMBER))
    words, codes = spellings(cells.filter(maybe))
    values[mask(maybe)] = np.array([number(word, mark) for word in words], dtype=float)[codes]
    is_word = mask(present) & np.isnan(values)
    return values, is_word if is_word.any() else None


def spellings(cells: pa.Array) -> tuple[list[str], Ints]:
    """The distinct words in order, and each cell's index into them. A null is the empty word."""
    text = pc.utf8_trim(pc.cast(cells, pa.string()), PADDING)
    encoded = pc.dictionary_encode(pc.coalesce(text, strings([""])[0]))
    words, codes = encoded.dictionary, _view(encoded.indices)
    if pc.all(pc.string_is_ascii(words)).as_py() is False:
        encoded = pc.dictionary_encode(strings([clean(word) for word in words.to_pylist()]))
        words, codes = encoded.dictionary, _view(encoded.indices)[codes]
    order = pc.sort_indices(words)
    return words.take(order).to_pylist(), np.argsort(_view(order))[codes]


def _plain_numbers(cells: pa.Array, mark: str | None) -> Floats | None:
    """Arrow's own parser, for the usual column."""
    if mark == ",":
        if pc.any(pc.match_substring(cells, ".")).as_py():
            return None
        cells = pc.replace_substring(cells, ",", ".")
    # A cast that fails costs much for each bad cell, so a few cells are tried first.
    return None if _cast(cells[:32]) is None else _cast(cells)


def mask(flags: pa.Array) -> Array:
    return _view(pc.cast(flags, pa.uint8())).view(bool)


def _cast(cells: pa.Array) -> Floats | None:
    try:
        return _view(pc.cast(cells, pa.float64()))
    except pa.ArrowInvalid:
        return None


def _view(array: pa.Array) -> Array:
    # `to_numpy` would import pandas.
    return np.from_dlpack(array)
