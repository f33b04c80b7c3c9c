"""What one cell means, in a file or in a data frame: a number, a word, or nothing."""

import re
import unicodedata
from collections.abc import Sequence

import numpy as np

from svmgate.base.arrays import Array, Ints

BLANK = frozenset({"", "?"})
MISSING = BLANK | {"NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NAN", "NULL", "null", "<NA>"}
# Beside words these are words: "none" is a kind of fault, and "Na" is sodium.
MISSING_NUMBER = MISSING | {"None", "none", "na", "-nan", "-", "."}
TRUTH = {"true": 1.0, "false": 0.0}

_EXPONENT = r"([eE][-+]?\d+)?"
_SPELLINGS = {
    ".": re.compile(rf"[-+]?((\d+|[1-9]\d{{0,2}}(,\d{{3}})+)(\.\d*)?|\.\d+){_EXPONENT}", re.ASCII),
    ",": re.compile(rf"[-+]?((\d+|[1-9]\d{{0,2}}(\.\d{{3}})+)(,\d*)?|,\d+){_EXPONENT}", re.ASCII),
}
# The usual number, which needs one look only: a whole one, or one whose point cannot group thousands.
_PLAIN = re.compile(r"-?\d+(\.(?!\d{3}$)\d+)?", re.ASCII)
_HEX = re.compile(r"0[xX][0-9a-fA-F]{1,16}")
_INFINITE = re.compile(r"[-+]?inf(inity)?", re.IGNORECASE)
_GROUPED = re.compile(r"[-+]?\d{1,3}([\xa0\u202f']\d{3})+([.,]\d+)?", re.ASCII)
_NO_BREAK = re.compile(r"[\xa0\u202f](?!(?<=\d.)\d)")
PADDING = " \t\r\n\0\xa0\u3000\ufeff"


def clean(text: str) -> str:
    """Text that looks the same is the same. Between digits, a no-break space groups thousands and stays."""
    return unicodedata.normalize("NFC", _NO_BREAK.sub(" ", text.strip(PADDING)))


def readings(word: str) -> dict[str, float]:
    """The word's value under each decimal mark that it fits: 1,234 has two values, and 1,5 has one."""
    if plain := _PLAIN.fullmatch(word):
        return {".": float(word)} if plain[1] else dict.fromkeys(_SPELLINGS, float(word))
    word = word.replace("\N{MINUS SIGN}", "-")
    if _GROUPED.fullmatch(word):
        word = re.sub(r"[^-+.,\d]", "", word)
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


def folded(name: str) -> str:
    return " ".join(clean(name).casefold().replace("_", " ").split())


def find_name(name: str, names: Sequence[str]) -> int | None:
    """The place of this name, or of the only one that differs just in case and spacing."""
    if name in names:
        return names.index(name)
    alike = [at for at, own in enumerate(names) if folded(own) == folded(name)]
    return alike[0] if len(alike) == 1 else None


def label_indices(y: Array, labels: Sequence[object]) -> Ints:
    """Each label's index in a model's `labels`, or -1.

    The same spelling wins. Failing that, "+1", "1.0" and "True" are the one label whose value is 1.
    """
    exact = {str(label): index for index, label in enumerate(labels)}
    alike: dict[float | str, int] = {}
    for index, label in enumerate(labels):
        meaning = _meaning(str(label))
        alike[meaning] = -1 if meaning in alike else index
    words, cells = np.unique(np.asarray(y).astype(str), return_inverse=True)
    found = [exact[word] if word in exact else alike.get(_meaning(word), -1) for word in words.tolist()]
    return np.array(found, dtype=np.int64)[cells]


def _meaning(word: str) -> float | str:
    value = number(clean(word))
    return clean(word) if value is None else value
