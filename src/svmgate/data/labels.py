"""The label column: whether it can be one, and which columns could."""

import unicodedata
from collections.abc import Sequence

import numpy as np

from svmgate.data.cells import BLANK, MISSING_NUMBER, number
from svmgate.data.columns import Column, Columns
from svmgate.data.grid import folded, shown
from svmgate.models.arrays import Array, Ints
from svmgate.models.errors import BadInput

MAX_CLASSES = 1000
MAX_LABEL_LENGTH = 250
SURE_NAMES = ("label", "class", "target")
LABEL_NAMES = (*SURE_NAMES, "outcome", "category", "activity", "state", "y")


def read_labels(columns: Columns, at: int) -> Column:
    """The labels as the file spells them. Beside words, "NA" and "none" are classes too."""
    column = columns.as_words(at, BLANK)
    if max(map(len, column.words or ()), default=0) > MAX_LABEL_LENGTH:
        raise BadInput(f"column {shown(column.name)} holds a label of over {MAX_LABEL_LENGTH} characters")
    words = set(column.words or ()) - MISSING_NUMBER
    if len(words) > 1 and all(number(word) is not None for word in words):
        return columns.as_words(at, MISSING_NUMBER)
    return column


def one_spelling_each(column: Column, columns: Columns, at: int) -> Column:
    """Join 1 and 1.0 into one class, and stop at a label that looks like a slip for another."""
    words = column.words or ()
    counts = np.bincount(column.present.astype(np.int64), minlength=len(words))
    commonest: dict[float | str, int] = {}
    target = np.arange(len(words))
    for index in np.argsort(-counts, kind="stable").tolist():
        value = number(words[index])
        # Past 2**53, different whole numbers share a float.
        value = None if value is not None and abs(value) >= 2**53 else value
        key = unicodedata.normalize("NFKC", words[index]).casefold().rstrip(".") if value is None else value
        usual = commonest.setdefault(key, index)
        if value is not None:
            target[index] = usual
        elif usual != index and len(words[usual]) > 1 and 10 * counts[index] <= counts[usual]:
            place = columns.place(int(np.argmax(column.values == index)), at)
            raise BadInput(
                f"{place}: the label {shown(words[index])}"
                f" looks like {shown(words[usual])} spelled another way; use one spelling for each class"
            )
    kept, codes = np.unique(target, return_inverse=True)
    values = np.append(codes, np.nan)[np.nan_to_num(column.values, nan=-1).astype(np.int64)]
    return Column(column.name, values, tuple(words[index] for index in kept))


def objection(column: Column, chosen: bool) -> str | None:
    """Why the column cannot hold classes. One that the user has `chosen` gets the benefit of a doubt."""
    values, counts = np.unique(column.present, return_counts=True)
    rows = int(counts.sum())
    if len(values) < 2:
        return "holds one value only" if rows else "is empty"
    if len(values) > MAX_CLASSES:
        return f"has {len(values):,} different values, and the limit is {MAX_CLASSES:,} classes"
    many = f"has {len(values)} different values in {rows:,} rows"
    if len(values) > max(rows / 2, 10):
        return many
    if chosen:
        return None
    if rows < 0.9 * len(column.values):
        return f"is empty in {len(column.values) - rows:,} of {len(column.values):,} rows"
    amounts = [number(word) for word in column.words] if column.words is not None else values.tolist()
    if None in amounts:
        return None
    fractions = any(amount % 1 for amount in amounts if amount is not None)
    measured = len(values) > (10 if fractions else 20) and (
        fractions or np.median(counts) < 10 or counts.min() < 2
    )
    return many if measured else None


def likely_labels(candidates: list[Column]) -> list[str]:
    """Those with a label's name come first, then complete ones, then those that hold words."""
    fit = [column for column in candidates if objection(column, chosen=False) is None]
    fit.sort(key=lambda c: (folded(c.name) not in LABEL_NAMES, np.isnan(c.values).any(), c.words is None))
    return [column.name for column in fit]


def label_indices(y: Array, labels: Sequence[object]) -> Ints:
    """Each label's index in a model's `labels`, or -1.

    The same spelling wins. Failing that, "+1", "1.0" and "True" are the one label whose value is 1.
    """
    exact = {str(label): index for index, label in enumerate(labels)}
    meanings = [_meaning(str(label)) for label in labels]

    def find(word: str) -> int:
        if word in exact:
            return exact[word]
        return meanings.index(_meaning(word)) if meanings.count(_meaning(word)) == 1 else -1

    words, cells = np.unique(np.asarray(y).astype(str), return_inverse=True)
    return np.array([find(word) for word in words.tolist()], dtype=np.int64)[cells]


def _meaning(word: str) -> float | str:
    value = number(word.strip())
    return unicodedata.normalize("NFC", word.strip()) if value is None else value
