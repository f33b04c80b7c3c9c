"""The rows of a text file or a sheet, of whatever lengths, become a table."""

import heapq
import re
from collections.abc import Iterable, Iterator
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from svmgate.base.arrays import Array
from svmgate.base.errors import BadInput
from svmgate.data.cells import completed, decimal_mark, mask
from svmgate.data.grid import Block, Grid, Request, shown
from svmgate.data.header import NumberedRow, find_header
from svmgate.models.words import PADDING, clean

# Some rows, in one block for each length that they come in.
Piece = list[Block]

SAMPLE_ROWS, SAMPLE_CELLS = 200, 10_000


def grid_of(pieces: Iterator[Piece], request: Request, remarks: list[str], semicolons: bool = False) -> Grid:
    first = next(pieces, [])
    header = find_header(_sample(first), request)
    own = {at: mark for at in range(header.width) if (mark := decimal_mark(row[at] for row in header.sample))}
    # Semicolons separate cells where the comma is taken, so there 1,234 is a fraction.
    commas = semicolons and any(re.fullmatch(r"[-+]?\d+,\d+", cell) for cell in chain(*header.sample))
    marks = completed(own, header.width, "," if commas else None)
    if header.skipped:
        lines = f"{len(header.skipped)} lines" if len(header.skipped) > 1 else "1 line"
        remarks.append(f"Skipped {lines} above the data, from {shown(header.skipped[0])}.")
    if "," in own.values():
        remarks.append("Read the commas in numbers as decimal marks.")
    blocks = (
        block for piece in chain([first], pieces) if (block := _data(piece, header.start, header.width))
    )
    rows = _without_empty_rows(blocks, header.gaps)
    return Grid(
        header.width, rows, header.names, marks, remarks, marked=frozenset(own), skipped=header.skipped
    )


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
        if odd.any() and (bad := odd & ~mask(pc.starts_with(block.columns[0], "#"))).any():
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
            filled |= np.from_dlpack(pc.binary_length(pc.utf8_trim(column, PADDING))) > 0
    return filled
