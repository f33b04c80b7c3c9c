"""The label column: whether it can be one, and which columns could."""

import re
import unicodedata

import numpy as np

from svmgate.base.errors import BadInput
from svmgate.data.columns import Column, Columns
from svmgate.data.grid import Grid, shown
from svmgate.models.table import decoded
from svmgate.models.words import BLANK, MISSING, MISSING_NUMBER, folded, number

MAX_CLASSES = 1000
MAX_LABEL_LENGTH = 250
SURE_NAMES = ("label", "class", "target")
_LABEL_NAME = re.compile(
    r"(.* )?(label(s|led)?|lbl|class(es|e)?|klasse|target|outcome|category|activity|state|status|result|"
    r"type|kind|quality|grade|gesture|species|digit|diagnosis|truth|output|survived)( .*)?|y|(is|has) .*"
)
_ANOMALY_NAME = re.compile(
    r"(.* )?(labels?|class|anomaly|anomalous|abnormal|outlier|fault|faulty|failure|attack|fraud|truth)"
    r"( (id|flag|type|code|name))?|target|outcome|(is )?(normal|ok|anomaly)"
)
_VERDICT = re.compile("(ab)?normal|anomaly|anomalous|outlier|ok|good|fault|healthy|benign")
_SENSOR_NAME = re.compile(
    r"(.* )?(temp\w*|hum\w*|press(ure)?|volt\w*|current|speed|rpm|batt\w*|rssi|light|lux|adc|sensor|"
    r"ch|channel|acc|accel\w*|gyro\w*|mag|button|switch|gear|pin|count|dist\w*|angle|reading|[xyz])\d*( .*)?"
)
# Tools call all columns so, the label too.
_FILLER_STEMS = {"", "v", "a", "c", "col", "column", "var", "field", "attr", "attribute", "unnamed"}


def spaced(name: str) -> str:
    """A name as small words: `patientID` is "patient id"."""
    return " ".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name))).lower()


def names_label(name: str) -> bool:
    return bool(_LABEL_NAME.fullmatch(spaced(name)) or _ANOMALY_NAME.fullmatch(spaced(name)))


def may_mark_anomalies(grid: Grid, at: int) -> bool:
    return at == grid.width - 1 or bool(_ANOMALY_NAME.fullmatch(spaced(grid.name(at))))


def marks_anomalies(columns: Columns, at: int) -> bool:
    """Whether a column says which rows are normal, and so is no feature of an anomaly model."""
    column = columns.as_words(at, MISSING)
    words, name = column.words or (), spaced(column.name)
    if not words or len(words) > min(max(columns.rows / 10, 2), 50):
        return False
    amounts = [number(word) for word in words]
    if any(amount and amount % 1 for amount in amounts):
        return False
    if _ANOMALY_NAME.fullmatch(name):
        return name != "target" or None in amounts or len(words) <= 10
    if None in amounts:
        return names_label(name) or any(_VERDICT.fullmatch(spaced(word)) for word in words)
    return names_label(name) and set(amounts) <= {-1, 0, 1}


def doubt(column: Column, features: list[Column], named: bool) -> str | None:
    """Why a last column of a few numbers, which nobody called the label, may be one more reading."""
    amounts = [number(word) for word in column.words or ()]
    name = spaced(column.name) if named else ""
    before = [spaced(feature.name) for feature in features] if named else [""]
    if None in amounts or (
        names_label(name) and not (name == "y" and before[-1] == "x" and len(amounts) > 2)
    ):
        return None
    if sure := [feature.name for feature in features if named and folded(feature.name) in SURE_NAMES]:
        return f"is less like a label than {shown(sure[0])}"
    stem, other = (re.sub(r" ?\d+$", "", word) for word in (name, before[-1]))
    axes = name[:-1] == before[-1][:-1] and before[-1][-1:] + name[-1:] in ("xy", "yz")
    if axes or (stem not in _FILLER_STEMS and (stem == other or _SENSOR_NAME.fullmatch(name))):
        return "is named like a reading"
    values = decoded(column.present, amounts)
    # Classes are numbered from about 0. A few rows may hold a code for none, such as -9999.
    if np.mean((values % 1 == 0) & (values >= -1) & (values <= max(10, 2 * len(amounts)))) < 0.75:
        return "holds readings, not the numbers of classes"
    own = set(values.tolist())
    seen = [set(feature.present[:2000].tolist()) for feature in features[-20:]]
    alike = sum(len(own & theirs) > 0.75 * len(own | theirs) for theirs in seen)
    return (
        "holds the same values as the columns beside it" if len(own) > 2 and 2 * alike > len(seen) else None
    )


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
    return Column(column.name, decoded(column.values, codes.tolist()), tuple(words[index] for index in kept))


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
    fit.sort(key=lambda c: (not names_label(c.name), np.isnan(c.values).any(), c.words is None))
    return [column.name for column in fit]
