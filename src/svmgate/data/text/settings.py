"""The settings that an instrument writes above or beside its table."""

import re
from collections import Counter
from itertools import pairwise, takewhile, zip_longest

from svmgate.models.words import number, readings

_NOTE = re.compile(r"(?i)(comment|note|remark)s?")
_STEP = re.compile(r"(?i)(x[ _]?)?increment|delta[ _]?[xt]|sampl(e|ing)[ _]?(interval|period)")
MIN_SETTINGS = 3


def settings_columns(rows: list[list[str]]) -> set[int]:
    """The columns that only the first rows use, for keys and their values or for the name of a comment."""
    body = rows[-(len(rows) // 4 + 1) :]
    if not body:
        return set()
    fields = Counter(map(len, body)).most_common(1)[0][0]
    body = [row for row in body if len(row) == fields]
    columns = list(zip_longest(*rows, fillvalue=""))
    idle = [at >= fields or not any(row[at] for row in body) for at in range(len(columns))]
    # Settings beside the table start in its first rows and share them with its numbers.
    numbered = (any(readings(cell) for at, cell in enumerate(row) if not idle[at]) for row in rows)
    first = next((at for at, has_number in enumerate(numbered) if has_number), 0)
    top = rows[max(first - 1, 0) : first + 2 * MIN_SETTINGS]
    aside: set[int] = set()
    for at in range(len(columns) - 1):
        keys = [row[at] for row in top if len(row) > at + 1 and row[at + 1]]
        if idle[at] and idle[at + 1] and len({key for key in keys if _is_key(key)}) >= MIN_SETTINGS:
            aside |= {*takewhile(idle.__getitem__, range(at, len(columns)))}
            aside |= {*takewhile(lambda left: not any(columns[left]), range(at - 1, -1, -1))}
    used = max((at + 1 for at in range(fields) if not idle[at]), default=0)
    for row, below in pairwise(rows):
        keys, values = ([*filter(None, cells[used:])] for cells in (row, below))
        if keys and all(map(_is_key, row[:used] + keys)):
            noted = len(row) > fields and len(keys) == 1 and _NOTE.fullmatch(keys[0])
            valued = (
                len(values) == len(keys) and all(map(readings, values)) and all(map(_is_key, below[:used]))
            )
            aside |= set(range(used, max(len(row), len(below))) if noted or valued else ())
    return aside


def _is_key(cell: str) -> bool:
    return bool(re.match(r"[^\W\d]", cell)) and not readings(cell)


def sample_step(rows: list[list[str]]) -> float | None:
    """The seconds between samples, where a setting has them to its right or below it."""
    for row, below in pairwise(rows):
        for at in (at for at, cell in enumerate(row) if _STEP.fullmatch(cell)):
            for cell in (*row[at + 1 : at + 2], *below[at : at + 1]):
                if 0 < (step := number(cell) or 0) < 1:
                    return step
    return None
