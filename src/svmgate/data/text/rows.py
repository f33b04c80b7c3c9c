"""The rows of a text file or a sheet, without the titles, settings and broken lines around them."""

import heapq
import re
from collections.abc import Iterable, Iterator
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from svmgate.base.arrays import Array
from svmgate.base.errors import BadInput
from svmgate.data.columns import completed, decimal_mark
from svmgate.data.grid import Block, Grid, Lost, Request, counted, shown, strings, view
from svmgate.data.text.decoding import CUT
from svmgate.data.text.headers import Header, NumberedRow, find_header
from svmgate.data.text.settings import sample_step, settings_columns
from svmgate.models.words import PADDING, clean, readings

# Some rows, in one block for each length that they come in.
Piece = list[Block]

SAMPLE_ROWS, SAMPLE_CELLS = 200, 10_000


def grid_of(pieces: Iterator[Piece], request: Request, remarks: list[str], separator: str = ",") -> Grid:
    first = next(pieces, [])
    top = sample = _sample(first)
    pieces = chain([first], pieces)
    if aside := settings_columns([row for _, row in top if any(row)]):
        remarks.append(f"Skipped {counted(len(aside), 'column')} of settings or notes beside the table.")
        sample = [(line, _without(row, aside)) for line, row in top]
        pieces = ([Block(_without(b.columns, aside), b.lines) for b in piece] for piece in pieces)
    header = find_header(sample, request, separator)
    width, skipped = header.width, header.skipped
    own = {at: mark for at in range(width) if (mark := decimal_mark(row[at] for row in header.sample))}
    # Semicolons separate cells where the comma is taken, so there 1,234 is a fraction.
    commas = separator == ";" and any(re.fullmatch(r"[-+]?\d+,\d+", cell) for cell in chain(*header.sample))
    marks = completed(own, width, "," if commas else None)
    if skipped:
        remarks.append(f"Skipped {counted(len(skipped), 'line')} above the data, from {shown(skipped[0])}.")
    if "," in own.values():
        remarks.append("Read the commas in numbers as decimal marks.")
    lost = Lost() if request.tolerant else None
    rows = _without_empty_rows(filter(None, (_data(piece, header, lost) for piece in pieces)), header.gaps)
    step = sample_step([row for _, row in top]) if request.signal and (skipped or aside) else None
    return Grid(
        width,
        rows,
        header.names,
        marks,
        remarks,
        marked=frozenset(own),
        skipped=skipped,
        lost=lost,
        step=step,
    )


def _without[T](cells: list[T], aside: set[int]) -> list[T]:
    return [cell for at, cell in enumerate(cells) if at not in aside] or cells[:1]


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


def _data(piece: Piece, header: Header, lost: Lost | None) -> Block | None:
    """The rows of data, in order. One of another length is blank, a comment, `lost` or else refused."""
    parts, faults, width = [], lost or Lost(), header.width
    for block in piece:
        block = block.take(block.lines >= header.start)
        if header.keys and (again := view(pc.is_in(block.columns[0], strings(header.keys)))).any():
            faults.headings += block.lines[again].tolist()
            faults.add(block.lines[again], lambda _: "is the header again")
            block = block.take(~again)
        count = len(block.columns)
        odd = _filled(block.columns[width if count >= width else 0 :], len(block))
        if odd.any() and (bad := odd & ~view(pc.starts_with(block.columns[0], "#"))).any():
            broken = block.take(bad)
            faults.add(broken.lines, lambda row: _fault(broken, row, width))  # noqa: B023
            if count > width > 1:
                numbered = pc.match_substring_regex(broken.columns[0], r"^\s*[-+.]?\d")
                faults.spilled.update(broken.columns[width - 1].filter(numbered).to_pylist())
        if count >= width and lost and (again := _repeats(block, header.names or ())).any():
            faults.add(block.lines[again], lambda _: "is the header again")
            odd |= again
        if count >= width and not odd.all():
            parts.append(Block(block.columns[:width], block.lines).take(~odd))
            for end in {0, width - 1} if lost else ():
                faults.open_ends[end].append(block.lines[~odd & ~_filled([block.columns[end]], len(block))])
    if faults.first and not lost:
        raise BadInput("line {} {}".format(*min(faults.first.items())))
    if len(parts) < 2:
        return next(iter(parts), None)
    lines = np.concatenate([part.lines for part in parts])
    columns = [pa.concat_arrays([part.columns[at] for part in parts]) for at in range(width)]
    return Block(columns, lines).take(np.argsort(lines))


def _fault(block: Block, row: int, width: int) -> str:
    cells = [column[row].as_py() for column in block.columns]
    if len(cells) == 1:
        return f"is {shown(cells[0].removeprefix(CUT))}, and no row of the table"
    return f"has {len(cells)} cells, but the table has {width} columns"


def _repeats(block: Block, names: tuple[str, ...]) -> Array:
    """Which rows spell the header, unless that is all numbers."""
    same = np.full(len(block), not all(map(readings, names)))
    for column, name in zip(reversed(block.columns[: len(names)]), reversed(names), strict=True):
        if same.any():
            same &= view(pc.equal(column, strings([name])[0]))
    return same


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
