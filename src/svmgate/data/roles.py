"""Which columns only identify or date a row. As features they would learn the file, not the task."""

import re

import numpy as np

from svmgate.base.arrays import Floats
from svmgate.base.errors import BadInput
from svmgate.data.columns import Column
from svmgate.data.grid import shown
from svmgate.data.labels import spaced

TIME, IDS, NAMES, TEXT = "it holds times", "it holds ids", "it holds names", "it holds names or free text"
# Fewer rows than this can rise, or differ, by chance.
MIN_ROWS = 20

# Many rows may come from one of these.
_SOURCE = "patient|subject|participant|person|speaker|user|volunteer|customer|specimen|recording"
_MIN_SOURCES = 5
_COUNTER_NAME = re.compile(
    r"unnamed 0|idx|index|rownames|seq|(row|line|record)( (no|nr|num|number))?|sequence (no|nr|num|number)"
)
_ID_NAME = re.compile(
    rf"(.* )?(id|uuid|guid)|id .*|{_COUNTER_NAME.pattern}|({_SOURCE}|device|sensor|session)id"
    rf"|({_SOURCE}) code"
    rf"|({_SOURCE}|serial|sample|sample code|case|device|unit|machine|session|run|trial) (no|nr|num|number)"
)
_NAME = re.compile(r"(.* )?(file)?name")
_CLOCK_NAME = re.compile(r"(.* )?(timestamp|time stamp|datetime|date time)( .*)?|date|unix ?time")
_TIME_NAME = re.compile(
    r"(.* )?(time|date|millis|micros|uptime|elapsed|epoch|ticks?)( .*)?|(t|ts|ms|seconds)( [mun]?s)?"
)
_DATE = re.compile(
    r"(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/. ](\d\d?|[A-Za-z]{3,9})[-/. ](\d\d|\d{4})"
    r"|[A-Za-z]{3,9} \d\d?,? \d{4})([ T,].*)?"
    r"|.*\b\d\d?:\d\d(:\d\d)?\b.*"
)
_QUANTITY = re.compile(r"(\D*[:=>] ?)?[-+$€£]?\s?[.,]?\d[\d.,;|'\s+-]*\s?(?P<unit>[^\d\s]{0,5})")


def reason_to_leave_out(column: Column, named: bool, alone: bool, rest: list[Column]) -> str | None:
    """A column that is `alone` has no other beside it. `rest` is given for the first column only."""
    present = column.present
    name = spaced(column.name) if named else ""
    if not len(present):
        return "it is empty"
    if re.fullmatch(_SOURCE, name) and len(np.unique(present)) >= _MIN_SOURCES and not (present % 1).any():
        return IDS
    if column.words is not None:
        if len(column.words) == 1 and len(present) == len(column.values) >= MIN_ROWS and not (named or alone):
            return "it is the same word on every row"
        return _for_words(column, name, len(present))
    steps = np.diff(present)
    rising = len(present) >= MIN_ROWS and bool((steps > 0).all())
    ordered = (steps >= 0).mean() > 0.9 and (steps > 0).sum() > 4 * (steps < 0).sum() if len(steps) else False
    if _CLOCK_NAME.fullmatch(name) or (ordered and (_TIME_NAME.fullmatch(name) or _since_1970(present))):
        return TIME
    if (present != np.rint(present)).any():
        # A clock ticks evenly, and a column that the file is merely sorted by does not.
        return TIME if rising and rest and np.quantile(steps, 0.75) < 2 * np.quantile(steps, 0.25) else None
    if _ID_NAME.fullmatch(name) and (present.min() >= 0):
        return IDS
    if len(present) < MIN_ROWS or alone:
        return None
    if np.ptp(present) + 1 == len(present) and len(np.unique(present)) == len(present):
        return "it numbers the rows"
    if rising and rest:
        return "it rises on every row, like a clock or a row number"
    if rest and not named and _serial_numbers(present, rest):
        return IDS
    return None


def names_ids(name: str) -> bool:
    return bool(_ID_NAME.fullmatch(spaced(name)) or re.fullmatch(_SOURCE, spaced(name)))


def names_source(name: str) -> bool:
    return names_ids(name) or bool(_NAME.fullmatch(spaced(name)))


def names_time(name: str) -> bool:
    return bool(_CLOCK_NAME.fullmatch(spaced(name)) or _TIME_NAME.fullmatch(spaced(name)))


def names_counter(name: str) -> bool:
    """A count that starts again repeats, but its rows have nothing in common."""
    return bool(_COUNTER_NAME.fullmatch(spaced(name)))


def _for_words(column: Column, name: str, cells: int) -> str | None:
    words = column.words or ()
    some = words[:: max(len(words) // 200, 1)]
    if 2 * sum(bool(_DATE.fullmatch(word)) for word in some) > len(some) or _CLOCK_NAME.fullmatch(name):
        return TIME
    if _ID_NAME.fullmatch(name):
        return IDS
    if _NAME.fullmatch(name):
        return NAMES
    units = [
        match["unit"]
        for word in some
        if (match := _QUANTITY.fullmatch(word)) and not re.search(r"\d.*-", word)
    ]
    if len(words) > MIN_ROWS and 2 * len(units) > len(some) and len(set(units)) <= 2:
        raise BadInput(
            f"column {shown(column.name)} holds values such as {shown(some[len(some) // 2])}, which are not"
            " plain numbers; remove the units or spaces, or leave it out with --drop"
        )
    if 2 * len(words) > cells >= MIN_ROWS:
        return TEXT
    return None


def _since_1970(values: Floats) -> bool:
    """Unix times of this century's first decades, in seconds down to nanoseconds."""
    return any(values.min() > 0.9 * unit and values.max() < 2.5 * unit for unit in (1e9, 1e12, 1e15, 1e18))


def _serial_numbers(values: Floats, rivals: list[Column]) -> bool:
    """Large, nearly all different, and unlike the readings beside them, as a raw sensor word is not."""
    if values.min() < 1000 or len(np.unique(values)) < 0.8 * len(values):
        return False
    middle = float(np.median(values))
    others = max(float(np.abs(rival.present).max(initial=0)) for rival in rivals)
    return middle >= 1e5 and middle > 100 * others and float(np.ptp(values)) > middle / 2
