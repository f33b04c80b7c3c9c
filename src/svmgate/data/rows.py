"""Where the table is in a text file or a sheet: under which titles and names, and in which rows."""

import heapq
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from svmgate.base.arrays import Array
from svmgate.base.errors import BadInput
from svmgate.data.columns import completed, decimal_mark
from svmgate.data.grid import Block, Grid, Request, distinct, shown, view
from svmgate.data.labels import names_label
from svmgate.models.words import MISSING_NUMBER, PADDING, clean, folded, readings

Row = list[str]
NumberedRow = tuple[int, Row]

# What a logger or a spreadsheet writes where a reading failed.
_FAULT = re.compile(
    r"(?i)(.*\b)?(err(or)?|ovf|overflow|fail(ed|ure)?|fault|time.?out|invalid)(\W.*|\d*)|#\w.*[!?]"
)
_UNIT = re.compile(
    r"[(\[].+[)\]]|.*([°%²³µμΩ]|\w/\w).*|[pnumcdhkMG]?([gsmlLtVAWJNTKCFH]|Hz|Pa|Wh|Ah|Nm|bar|ohm|rad|mol|m[23])"
    r"|(?i:db.?|deg.*|rpm|pp[mb]|psi|dps|mph|bpm|lu?x|lsb|raw|counts?|sec|min|h|in|ft|lbs?|units?|volts?|a\.?u\.?)"
)
# Some rows, in one block for each length that they come in.
Piece = list[Block]

SAMPLE_ROWS, SAMPLE_CELLS = 200, 10_000


@dataclass(frozen=True)
class Header:
    """The first `width` cells of a row are in use, and the data starts on line `start`.

    With `gaps`, an empty row between others is a row of missing cells.
    """

    names: tuple[str, ...] | None
    width: int
    start: int
    sample: list[Row]
    skipped: tuple[str, ...]
    gaps: bool


def grid_of(pieces: Iterator[Piece], request: Request, remarks: list[str], semicolons: bool = False) -> Grid:
    first = next(pieces, [])
    header = _find_header(_sample(first), request)
    width, skipped = header.width, header.skipped
    own = {at: mark for at in range(width) if (mark := decimal_mark(row[at] for row in header.sample))}
    # Semicolons separate cells where the comma is taken, so there 1,234 is a fraction.
    commas = semicolons and any(re.fullmatch(r"[-+]?\d+,\d+", cell) for cell in chain(*header.sample))
    marks = completed(own, width, "," if commas else None)
    if skipped:
        lines = f"{len(skipped)} lines" if len(skipped) > 1 else "1 line"
        remarks.append(f"Skipped {lines} above the data, from {shown(skipped[0])}.")
    if "," in own.values():
        remarks.append("Read the commas in numbers as decimal marks.")
    blocks = filter(None, (_data(piece, header.start, width) for piece in chain([first], pieces)))
    rows = _without_empty_rows(blocks, header.gaps)
    return Grid(width, rows, header.names, marks, remarks, marked=frozenset(own), skipped=skipped)


def _sample(piece: Piece) -> list[NumberedRow]:
    """The first rows, with enough that hold anything."""

    def rows(block: Block) -> Iterator[NumberedRow]:
        for start in range(0, len(block), 16):
            columns = (map(clean, column[start : start + 16].to_pylist()) for column in block.columns)
            yield from zip(block.lines[start:], map(list, zip(*columns, strict=True)), strict=False)

    sample, filled, cells = [], 0, 0
    for line, row in heapq.merge(*map(rows, piece)):
        sample.append((int(line), row))
        filled, cells = filled + any(row), cells + len(row) * any(row)
        if filled >= SAMPLE_ROWS or (cells > SAMPLE_CELLS and filled > 12):
            break
    return sample


def _data(piece: Piece, start: int, width: int) -> Block | None:
    """The rows from line `start` on, in order. One of another length must be blank or a comment."""
    parts, faults = [], []
    for block in piece:
        block = block.take(block.lines >= start)
        count = len(block.columns)
        odd = _filled(block.columns[width if count >= width else 0 :], len(block))
        if odd.any() and (bad := odd & ~view(pc.starts_with(block.columns[0], "#"))).any():
            faults.append((block.lines[bad][0], count))
        if count >= width and not odd.all():
            parts.append(Block(block.columns[:width], block.lines).take(~odd))
    if faults:
        line, count = min(faults)
        cells = f"{count} cells" if count > 1 else "one cell"
        raise BadInput(f"line {line} has {cells}, but the table has {width} columns")
    if len(parts) < 2:
        return next(iter(parts), None)
    lines = np.concatenate([part.lines for part in parts])
    columns = [pa.concat_arrays([part.columns[at] for part in parts]) for at in range(width)]
    return Block(columns, lines).take(np.argsort(lines))


def _without_empty_rows(blocks: Iterable[Block], gaps: bool) -> Iterator[Block]:
    """With `gaps`, only those that end the table go: a spreadsheet pads it with them."""
    waiting: list[Block] = []
    for block in blocks:
        if (kept := _filled(block.columns, len(block))).any():
            kept[: np.flatnonzero(kept)[-1]] |= gaps
            yield from (*waiting, block.take(kept))
            waiting = []
        if gaps and not kept.all():
            waiting.append(block.take(~kept))


def _filled(columns: list[pa.Array], rows: int) -> Array:
    """Which rows hold anything in these columns."""
    filled = np.zeros(rows, dtype=bool)
    for column in columns:
        if not filled.all():
            filled |= view(pc.binary_length(pc.utf8_trim(column, PADDING))) > 0
    return filled


def _find_header(rows: list[NumberedRow], request: Request) -> Header:
    sample = [(line, row) for line, row in rows if any(row)]
    if not sample:
        raise BadInput("it is empty")
    # The later half of the sample is past any title, so it shows what a row of data is like.
    body = [row for _, row in sample[len(sample) // 2 :]]
    fields = Counter(len(row) for row in reversed(body)).most_common(1)[0][0]
    body = [row for row in body if len(row) == fields]
    width = max(_used(row) for _, row in sample if len(row) == fields)
    numeric = [column for column in range(width) if _mostly_numbers([row[column] for row in body])]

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
        elif len(row) == fields and not _is_title(row, numeric):
            break
    after = headings[-1][0] if headings else 0
    start = next(
        (line for line, row in sample if line > after and (headings or _starts_data(row, fields, numeric))),
        None,
    )
    if start is None:
        raise BadInput("it has no rows of data")
    # Of several headings, such as groups, names and units, the names are the most varied.
    line, names = known or max(headings, key=lambda heading: len(set(heading[1]) - {""}), default=(0, None))
    skipped = [(at, row) for at, row in sample if at < start and at != line]
    if names is None and skipped and len(last := skipped[-1][1]) > max(width * 2 / 3, 2) and all(last):
        raise BadInput(f"line {skipped[-1][0]} has {len(last)} cells, but the rows below it have {width}")
    for at, row in skipped if request.answered else ():
        if at > line and (not _is_under_header(row, numeric, request) if line else _is_cut(row, request)):
            raise BadInput(f"line {at} is not a row that can be answered: {shown(_joined(row))}")
    # Where every other line is empty, none of them is a row.
    spaced = len(sample) > 2 and all(b - a > 1 for (a, _), (b, _) in pairwise(sample))
    if (gaps := request.answered and not spaced) and (headings or not skipped):
        start = next(at for at, row in rows if at > after and (at == start or len(row) == fields))
    data = [row for at, row in sample if at >= start and len(row) == fields]
    above = tuple(_joined(row) for _, row in skipped)
    return Header(None if names is None else distinct(names), width, start, data, above, gaps)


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
    if row[0].startswith("#") or _joined(row) in request.skipped:
        return False
    first = next(filter(None, row))
    return not _is_word(first) or first in request.words or any(map(_FAULT.fullmatch, row))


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


def _starts_data(row: Row, fields: int, numeric: list[int]) -> bool:
    return len(row) == fields and not (_is_title(row, numeric) and 0 in numeric and _is_word(row[0]))
