"""Which of a table's first rows are titles, names or units, and where its data starts."""

import re
from collections import Counter
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from svmgate.base.errors import BadInput
from svmgate.data.grid import Request, distinct, shown
from svmgate.data.labels import names_label
from svmgate.data.text.decoding import CUT
from svmgate.models.words import MISSING_NUMBER, folded, readings

Row = list[str]
NumberedRow = tuple[int, Row]

# What a logger or a spreadsheet writes where a reading failed.
_FAULT = re.compile(
    r"(?i)(.*\b)?(err(or)?|ovf|overflow|fail(ed|ure)?|fault|time.?out|invalid)(\W.*|\d*)|#\w.*[!?]"
)
UNIT = (
    r"[(\[][^,;|\t]+[)\]]|[^\s,;|]*(?:[°%²³µμΩ]|\w/\w)[^\s,;|]*"
    r"|[pnumcdhkMG]?(?:[gsmlLtVAWJNTKCFH]|Hz|Pa|Wh|Ah|Nm|bar|ohm|rad|mol|m[23])"
    r"|(?i:db\w?|deg\w*|rpm|pp[mb]|psi|dps|mph|bpm|lu?x|lsb|raw|counts?|sec(?:onds?)?|min|h|in|ft|lbs?|units?"
    r"|volts?|a\.?u\.?)"
)
_UNIT = re.compile(rf"(?:{UNIT})(?: \S+)?")


@dataclass(frozen=True)
class Header:
    """The first `width` cells of a row are in use, and the data starts on line `start`.

    With `gaps`, an empty row between others is a row of missing cells. `keys` are the words that start the
    lines above the data, if no row starts with a word.
    """

    names: tuple[str, ...] | None
    width: int
    start: int
    sample: list[Row]
    skipped: tuple[str, ...]
    gaps: bool
    keys: tuple[str, ...]


def find_header(rows: list[NumberedRow], request: Request, separator: str) -> Header:
    sample = [(line, row) for line, row in rows if any(row)]
    if not sample:
        raise BadInput("it is empty")
    # The later half of the sample is past any title, so it shows what a row of data is like.
    body = [row for _, row in sample[len(sample) // 2 :]]
    fields = Counter(len(row) for row in reversed(body)).most_common(1)[0][0]
    body = [row for row in body if len(row) == fields]
    width = max(_used(row) for _, row in sample if len(row) == fields)
    numeric = [column for column in range(width) if _mostly_numbers([row[column] for row in body])]
    lowest, later_names = _names_below(sample, body, width, numeric, request, separator)

    headings: list[NumberedRow] = []
    known = None
    for at, (line, row) in enumerate(sample):
        names = _fitted(row, width, body)
        below = [later for _, later in sample[at + 1 :] if len(later) == fields]
        if names and not known and _names_the_model(line, names, below, request):
            headings.append(known := (line, names))
        elif known and not (names and _is_under_header(names, numeric, request)):
            break
        elif names and (known or _is_heading(names, numeric, below, request, first=not headings)):
            headings.append((line, names))
        elif line >= lowest and len(row) == fields and not _is_title(row, numeric):
            break
    after = headings[-1][0] if headings else 0
    starts = (line for line, row in sample if headings or _starts_data(row, fields, numeric, request))
    start = next((line for line in starts if line > after), None)
    if start is None:
        raise BadInput("it has no rows of data")
    # A key and its value look like two names, but settings come first. So does a banner.
    apart = max((at for at, _ in sample if at < after and at not in dict(headings)), default=0)
    order = headings[::-1] if width == 2 and sum(at < start for at, _ in sample) > 2 else headings
    best = max(order, key=lambda heading: (*_rank(heading[1]), heading[0] > apart), default=(0, later_names))
    line, names = known or best
    skipped = [(at, row) for at, row in sample if at < start and at != line]
    last = skipped[-1][1] if skipped and names is None else []
    # To a reader of logs, a line with numbers is a broken row, and one with blanks a message.
    noise = request.tolerant and (separator == " " or re.search(r"\b\d", _joined(last)))
    if len(last) > max(width * 2 / 3, 2) and all(last) and not noise:
        raise BadInput(f"line {skipped[-1][0]} has {len(last)} cells, but the rows below it have {width}")
    for at, row in skipped if request.answered and not request.tolerant else ():
        if at > line and (not _is_under_header(row, numeric, request) if line else _is_cut(row, request)):
            raise BadInput(f"line {at} is not a row that can be answered: {shown(_joined(row))}")
    # Where every other line is empty, none of them is a row.
    spaced = len(sample) > 2 and all(b - a > 1 for (a, _), (b, _) in pairwise(sample))
    if (gaps := request.answered and not spaced) and (headings or not skipped):
        start = next(at for at, row in rows if at > after and (at == start or len(row) == fields))
    data = [row for at, row in sample if at >= start and len(row) == fields]
    above = tuple(_joined(row) for _, row in skipped)
    fronts = (row[0] for at, row in sample if at < start and not row[0].startswith("#"))
    keys = tuple(cell for cell in fronts if _is_word(cell) and not _FAULT.fullmatch(cell))
    keys = keys if skipped and 2 * sum(_is_word(row[0]) for row in data) < len(data) else ()
    return Header(None if names is None else distinct(names), width, start, data, above, gaps, keys)


def _names_below(
    sample: list[NumberedRow],
    body: list[Row],
    width: int,
    numeric: list[int],
    request: Request,
    separator: str,
) -> tuple[int, Row | None]:
    """The last line of names above the data, and names among the data, as a device prints after a reset.

    Whatever is above that line is no row, even if it is as long as one.
    """
    wordless = [at for at in range(width) if at in numeric or 2 * sum(bool(r[at]) for r in body) < len(body)]
    lowest, rows = 0, 0
    for line, row in sample if numeric else ():
        cells = _fitted(row, width, body) or []
        if rows < 2 and len(row) == len(body[0]) and not any(_is_word(row[column]) for column in wordless):
            rows += 1
        elif cells and all(_is_word(cells[c]) and not _FAULT.fullmatch(cells[c]) for c in numeric):
            plain = len(set(cells)) == width > 1 and all(re.fullmatch(r"[^\W\d][^\s:=]*", c) for c in cells)
            plain &= request.tolerant and (separator != " " or any(map(names_label, cells)))
            plain &= not any(
                cell == other[at] for other in body if other != row for at, cell in enumerate(cells)
            )
            # A capture's first line may have lost only some digits.
            if rows <= (plain and not lowest):
                lowest = line
            elif plain:
                return lowest, cells
    return lowest, None


def _rank(row: Row) -> tuple[bool, int, bool, bool]:
    """Of several headings, such as settings, groups, names and units, the names are the most varied."""
    settings = 2 * sum(bool(re.search(r"[:=] ?\w", cell)) for cell in row) > len(row)
    units = 2 * sum(bool(_UNIT.fullmatch(cell)) for cell in row) > len(row)
    return not settings, len(set(row) - {""}), not units, len(row) > 2 and names_label(row[-1])


def _joined(row: Row) -> str:
    return " ".join(filter(None, row))


def _used(row: Row) -> int:
    return max((column + 1 for column, cell in enumerate(row) if cell), default=0)


def _is_word(cell: str) -> bool:
    return cell not in MISSING_NUMBER and not readings(cell)


def _mostly_numbers(cells: list[str]) -> bool:
    present = [cell for cell in cells if cell not in MISSING_NUMBER]
    return bool(present) and 2 * sum(map(_is_word, present)) <= len(present)


def _fitted(row: Row, width: int, body: list[Row]) -> Row | None:
    """The row as one name a column, if it can be that."""
    # NumPy writes its header as a comment.
    if row[0] == "#" and _used(row) == width + 1:
        return row[1 : width + 1]
    if row[0].startswith("# "):
        row = [row[0][2:], *row[1:]]
    if _used(row) <= width <= len(row):
        return row[:width]
    # R gives its column of row names no heading.
    first = [cells[0] for cells in body]
    if len(row) == width - 1 > 1 and len(set(first)) == len(first) and not any("." in cell for cell in first):
        return ["", *row]
    return None


def _names_the_model(line: int, row: Row, below: list[Row], request: Request) -> bool:
    """Whether the row holds all the names of the model's columns, which may be numbers."""
    if not request.names or not request.names <= set(map(folded, row)):
        return False
    if any(map(_is_word, (set(row) - request.words) | request.names)) or _chance(row, below) < 1 / 1000:
        return True
    raise BadInput(f"line {line} could be the header or a row; put a column headed id in front")


def _chance(row: Row, below: list[Row]) -> float:
    """How likely a row of data is to hold just these whole numbers."""
    chance = 1.0
    for column, cell in enumerate(row):
        values = [value for cells in (row, *below) for value in list(readings(cells[column]).values())[:1]]
        if readings(cell):
            chance /= 100 if any(value % 1 for value in values) else max(values) - min(values) + 1
    return chance


def _is_under_header(row: Row, numeric: list[int], request: Request) -> bool:
    """Whether a line under the header is surely no row to answer: units, a comment, or what training had."""
    if _joined(row) in request.skipped or (request.names and request.names <= set(map(folded, row))):
        return any(map(_is_word, row)) and not any(map(_FAULT.fullmatch, set(row) - request.names))
    cells = [row[column] for column in numeric if column < len(row) and row[column] not in MISSING_NUMBER]
    units = sum(bool(_UNIT.fullmatch(cell)) for cell in cells)
    return units > sum(bool(readings(cell)) for cell in cells) and not any(map(_FAULT.fullmatch, cells))


def _is_cut(row: Row, request: Request) -> bool:
    """Whether a line above a table without a header is a damaged row, not a title."""
    first = next(filter(None, row))
    if first.startswith("#") or first.startswith(CUT):
        return first.startswith(CUT)
    if first == _joined(row) and any(word.endswith(first) for word in request.words):
        return True
    if _joined(row) in request.skipped and not (
        request.words & set(row) or all(map(readings, filter(None, row)))
    ):
        return False
    return not _is_word(first) or bool(request.words & {first, row[-1]}) or any(map(_FAULT.fullmatch, row))


def _is_heading(row: Row, numeric: list[int], below: list[Row], request: Request, first: bool) -> bool:
    words = [column for column, cell in enumerate(row) if _is_word(cell)]
    recurring = [column for column in words if any(later[column] == row[column] for later in below)]
    if request.answered and first and not request.names & {folded(row[column]) for column in words}:
        # Names differ from each other, and from the model's categories and labels.
        strays = [row[column] for column in words if column in numeric or not numeric]
        strays = [word for word in strays if word not in request.words]
        if len(set(strays)) < len(strays) or (strays and all(map(_FAULT.fullmatch, strays))):
            return False
        if any(readings(row[column]) for column in numeric):
            return not recurring and _numbered(row, words, numeric, below, request)
        if words and 2 * sum(row[column] in request.words for column in words) >= len(words):
            return False
    faults = [row[column] for column in numeric if _FAULT.fullmatch(row[column])]
    if len(set(faults)) < len(faults):
        return False
    if not numeric:
        varied = len(set(row)) == len(words) + ("" in row) and 2 * len(words) > len(row)
        return first and varied and 2 * len(recurring) < len(words)
    # In a row of units, a dash stands for a column that has none.
    if not first and "-" in row and not recurring and not any(readings(row[column]) for column in numeric):
        return True
    if 2 * len(set(words) & set(numeric)) > len(numeric):
        return not recurring or (len(numeric) > 1 and not any(readings(row[column]) for column in numeric))
    return first and not recurring and _numbered(row, words, numeric, below, request)


def _numbered(row: Row, words: list[int], numeric: list[int], below: list[Row], request: Request) -> bool:
    """Whether the row names columns by number: pandas' 0, 1, 2, or a spectrum's wavelengths."""
    cells = [cell for cell in row if readings(cell)]
    counted = len(cells) > 1 and cells == [str(count) for count in range(len(cells))]
    if counted and (len(cells) > 5 or _chance(row, below) <= 1 / 10_000):
        return True
    if not cells or not words or len(set(cells)) < len(cells):
        return False
    if any(names_label(row[column]) for column in words):
        return True
    # For a model, a row with a word that it does not know is still a row.
    steps = np.diff([next(iter(readings(cell).values())) for cell in cells])
    if request.answered or len(cells) < 3 or not ((steps > 0).all() or (steps < 0).all()):
        return False
    # A damaged row has numbers like those below it.
    seen = [[value for r in below for value in readings(r[c]).values()] or [0] for c in range(len(row))]
    spans = zip(map(readings, row), map(min, seen), map(max, seen), strict=True)
    if all(2 * low - high <= value <= 2 * high - low for own, low, high in spans for value in own.values()):
        return False
    repeats = len(below) >= 10 and any(4 * len({later[c] for later in below}) <= len(below) for c in words)
    return repeats or bool(set(words) & set(numeric))


def _is_title(row: Row, numeric: list[int]) -> bool:
    """A spreadsheet pads a title, or a line such as `Exported, 2024`, to the table's width."""
    filled = sum(map(bool, row))
    sparse = 2 * filled < len(row) or (filled == 1 and len(row) > 1)
    # Names of groups of columns have gaps between them.
    if filled < len(row) and not any(map(readings, row)) and any(_is_word(row[c]) for c in numeric):
        return True
    return sparse and _is_word(next(filter(None, row))) and (0 in numeric or filled == 1 or not row[0])


def _starts_data(row: Row, fields: int, numeric: list[int], request: Request) -> bool:
    alone = len(numeric) > 1 and not any(row[1:]) and not request.answered
    title = len(row) != fields or (_is_title(row, numeric) and (0 in numeric or alone) and _is_word(row[0]))
    return not title
