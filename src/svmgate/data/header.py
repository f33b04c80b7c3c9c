"""Where the table is in a text file or a sheet: under which titles, with which column names."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice, pairwise

import numpy as np

from svmgate.data.cells import MISSING, MISSING_NUMBER, clean, readings
from svmgate.data.grid import BLOCK_CELLS, Block, Request, check_size, folded, shown, strings
from svmgate.models.errors import BadInput

Row = list[str]
NumberedRow = tuple[int, Row]

SAMPLE_ROWS = 200
SAMPLE_CELLS = 10_000


@dataclass(frozen=True)
class Header:
    """Rows have `fields` cells, of which the first `width` are in use. The data starts on line `start`."""

    names: tuple[str, ...] | None
    width: int
    fields: int
    start: int
    sample: list[Row]
    remarks: list[str]


def take_sample(rows: Iterable[NumberedRow]) -> list[NumberedRow]:
    """The first rows that hold anything."""
    sample, cells = [], 0
    for line, row in rows:
        check_size(0, len(row))
        if any(row := [clean(cell) for cell in row]):
            sample.append((line, row))
            cells += len(row)
        if len(sample) >= SAMPLE_ROWS or (cells > SAMPLE_CELLS and len(sample) > 12):
            break
    if not sample:
        raise BadInput("it is empty")
    return sample


def find_header(sample: list[NumberedRow], request: Request) -> Header:
    # The later half of the sample is past any title, so it shows what a row of data is like.
    body = [row for _, row in sample[len(sample) // 2 :]]
    fields = Counter(len(row) for row in reversed(body)).most_common(1)[0][0]
    body = [row for row in body if len(row) == fields]
    width = max(_used(row) for _, row in sample if len(row) == fields)
    numeric = [column for column in range(width) if _mostly_numbers([row[column] for row in body])]

    headings: list[NumberedRow] = []
    for at, (line, row) in enumerate(sample):
        names = _fitted(row, width, body)
        below = [later for _, later in sample[at + 1 :] if len(later) == fields]
        if names is not None and _is_heading(names, numeric, below, request, first=not headings):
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
    line, names = max(headings, key=lambda heading: len(set(heading[1]) - {""}), default=(0, None))
    skipped = [(at, row) for at, row in sample if at < start and at != line]
    if names is None and skipped and len(last := skipped[-1][1]) > max(width * 2 / 3, 2) and all(last):
        raise BadInput(f"line {skipped[-1][0]} has {len(last)} cells, but the rows below it have {width}")
    remarks = []
    if skipped:
        lines = f"{len(skipped)} lines" if len(skipped) > 1 else "1 line"
        remarks.append(f"Skipped {lines} above the data, from {shown(' '.join(skipped[0][1]).strip())}.")
    data = [row for at, row in sample if at >= start and len(row) == fields]
    return Header(None if names is None else distinct(names), width, fields, start, data, remarks)


def distinct(names: Iterable[str]) -> tuple[str, ...]:
    """Names that tell columns apart: a blank gets the name that pandas gives it, and a repeat a count."""
    result: dict[str, None] = {}
    repeats: Counter[str] = Counter()
    for column, name in enumerate(names):
        name = unique = clean(name) or f"Unnamed: {column}"
        while unique in result:
            repeats[name] += 1
            unique = f"{name}.{repeats[name]}"
        result[unique] = None
    return tuple(result)


def row_blocks(rows: Iterable[NumberedRow], header: Header) -> Iterator[Block]:
    """Blocks of the rows below the header, without empty rows and comments."""
    checked = (row for row in rows if row[0] >= header.start and _holds_data(*row, header))
    while batch := list(islice(checked, max(BLOCK_CELLS // header.width, 1))):
        columns = zip(*(row[: header.width] for _, row in batch), strict=True)
        yield Block([strings(column) for column in columns], np.array([line for line, _ in batch]))


def _holds_data(line: int, row: Row, header: Header) -> bool:
    if not any(map(clean, row)):
        return False
    if len(row) >= header.width and not any(map(clean, row[header.width :])):
        return True
    if row[0].startswith("#"):
        return False
    count = len(row) if len(row) < header.width else _used(row)
    cells = f"{count} cells" if count > 1 else "one cell"
    raise BadInput(f"line {line} has {cells}, but the table has {header.width} columns")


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


def _is_heading(row: Row, numeric: list[int], below: list[Row], request: Request, first: bool) -> bool:
    known = request.names & set(map(folded, row))
    if first and request.names and known == request.names and any(map(_is_word, known)):
        return True
    words = [column for column, cell in enumerate(row) if _is_word(cell)]
    recurring = [column for column in words if any(later[column] == row[column] for later in below)]
    if not numeric:
        varied = len(set(row)) == len(words) + ("" in row) and 2 * len(words) > len(row)
        return (
            first and varied and 2 * len(recurring) < len(words) and not request.words >= set(row) - MISSING
        )
    # In a row of units, a dash stands for a column that has none.
    if not first and "-" in row and not recurring and not any(readings(row[column]) for column in numeric):
        return True
    if 2 * len(set(words) & set(numeric)) > len(numeric):
        return len(numeric) > 1 or not recurring
    return first and not recurring and _numbered(row, words, numeric, below)


def _numbered(row: Row, words: list[int], numeric: list[int], below: list[Row]) -> bool:
    """Whether the row names columns by number: pandas' 0, 1, 2, or a spectrum's wavelengths."""
    values = [next(iter(readings(cell).values())) for cell in row if readings(cell)]
    if len(values) < 2 or any(a >= b for a, b in pairwise(values)):
        return False
    if [cell for cell in row if readings(cell)] == [str(count) for count in range(len(values))]:
        fractions = any(not later[c].lstrip("-").isdecimal() for later in below for c in numeric if later[c])
        if fractions or len(values) > 5:
            return True
    repeats = len(below) >= 10 and any(4 * len({later[c] for later in below}) <= len(below) for c in words)
    return len(values) > 3 and (repeats or bool(set(words) & set(numeric)))


def _is_title(row: Row, numeric: list[int]) -> bool:
    """A spreadsheet pads a title, or a line such as `Exported, 2024`, to the table's width."""
    filled = sum(map(bool, row))
    sparse = 2 * filled < len(row) or (filled == 1 and len(row) > 1)
    return sparse and _is_word(next(filter(None, row))) and (0 in numeric or filled == 1 or not row[0])


def _starts_data(row: Row, fields: int, numeric: list[int]) -> bool:
    return len(row) == fields and not (_is_title(row, numeric) and 0 in numeric and _is_word(row[0]))
