"""What one cell means: a number, a word, or nothing."""

import re
import unicodedata
from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from svmgate.data.grid import strings
from svmgate.models.arrays import Array, Floats, Ints

BLANK = frozenset({"", "?"})
MISSING = BLANK | {"NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NAN", "NULL", "null", "<NA>"}
# Beside words these are words: "none" is a kind of fault, and "Na" is sodium.
MISSING_NUMBER = MISSING | {"None", "none", "na", "-nan", "-", "."}
TRUTH = {"true": 1.0, "false": 0.0}

_EXPONENT = r"([eE][-+]?\d+)?"
_SPELLINGS = {
    ".": re.compile(rf"[-+]?((\d+|[1-9]\d{{0,2}}(,\d{{3}})+)(\.\d*)?|\.\d+){_EXPONENT}"),
    ",": re.compile(rf"[-+]?((\d+|[1-9]\d{{0,2}}(\.\d{{3}})+)(,\d*)?|,\d+){_EXPONENT}"),
}
_HEX = re.compile(r"0[xX][0-9a-fA-F]{1,16}")
_INFINITE = re.compile(r"[-+]?inf(inity)?", re.IGNORECASE)
_ABSENT = strings(sorted(MISSING_NUMBER))


def clean(text: str) -> str:
    return unicodedata.normalize("NFC", text.strip().strip("\0\ufeff"))


def readings(word: str) -> dict[str, float]:
    """The word's value under each decimal mark that it fits: 1,234 has two values, and 1,5 has one."""
    word = word.replace("\N{MINUS SIGN}", "-")
    if word.lower() in TRUTH:
        return dict.fromkeys(_SPELLINGS, TRUTH[word.lower()])
    if _HEX.fullmatch(word):
        return dict.fromkeys(_SPELLINGS, float(int(word, 16)))
    if _INFINITE.fullmatch(word):
        return dict.fromkeys(_SPELLINGS, float(word))
    return {
        mark: float(word.replace("," if mark == "." else ".", "").replace(",", "."))
        for mark, spelling in _SPELLINGS.items()
        if spelling.fullmatch(word)
    }


def number(word: str, mark: str | None = None) -> float | None:
    """The word's value. Where the file shows no decimal mark, 1.234 has a point and 1,234 is no number."""
    values = readings(word)
    if mark is None:
        mark = "," if "," in word and "." not in values else "."
        if mark == "." and "," in word and "," in values:
            return None
    return values.get(mark)


def decimal_mark(cells: Iterable[str]) -> str | None:
    """The mark of most cells that can be read in only one way."""
    votes = [next(iter(values)) for values in map(readings, cells) if len(values) == 1]
    return max(".,", key=votes.count) if votes else None


def numbers(cells: pa.Array, mark: str | None) -> tuple[Floats, Array | None]:
    """The cells as floats, NaN where they hold none, and a mask of those that hold a word instead."""
    if not pa.types.is_string(cells.type):
        return pc.cast(cells, pa.float64(), safe=False).to_numpy(zero_copy_only=False), None
    if (values := _plain_numbers(cells, mark)) is not None:
        return values, None
    words, codes = spellings(cells)
    parsed = [np.nan if word in MISSING_NUMBER else number(word, mark) for word in words]
    is_word = np.array([value is None for value in parsed])[codes]
    return np.array(parsed, dtype=float)[codes], is_word if is_word.any() else None


def spellings(cells: pa.Array) -> tuple[list[str], Ints]:
    """The distinct words in order, and each cell's index into them. A null is the empty word."""
    encoded = pc.dictionary_encode(pc.cast(cells, pa.string()), null_encoding="encode")
    cleaned = [clean(word or "") for word in encoded.dictionary.to_pylist()]
    words = sorted(set(cleaned))
    index = {word: at for at, word in enumerate(words)}
    return words, np.array([index[word] for word in cleaned], dtype=np.int64)[_view(encoded.indices)]


def _plain_numbers(cells: pa.Array, mark: str | None) -> Floats | None:
    """Arrow's own parser, for the usual column. It is twenty times as fast as `number`."""
    if mark == ",":
        if pc.any(pc.match_substring(cells, ".")).as_py():
            return None
        cells = pc.replace_substring(cells, ",", ".")
    # A cast that fails costs much for each bad cell, so a few cells are tried first.
    if not cells.null_count and _cast(cells[:32]) is not None and (values := _cast(cells)) is not None:
        return values
    cells = pc.utf8_trim_whitespace(cells)
    present = pc.and_(pc.is_valid(cells), pc.invert(pc.is_in(cells, _ABSENT)))
    if (found := _cast(cells.filter(present))) is None:
        return None
    values = np.full(len(cells), np.nan)
    values[_view(pc.cast(present, pa.uint8())).view(bool)] = found
    return values


def _cast(cells: pa.Array) -> Floats | None:
    try:
        return _view(pc.cast(cells, pa.float64()))
    except pa.ArrowInvalid:
        return None


def _view(array: pa.Array) -> Array:
    # `to_numpy` would import pandas.
    return np.from_dlpack(array)
