"""Excel workbooks."""

import io
import warnings
from collections.abc import Iterator
from itertools import dropwhile, islice, zip_longest
from pathlib import Path
from typing import Any

import numpy as np

from svmgate.base.errors import BadInput
from svmgate.data.grid import (
    BLOCK_CELLS,
    MAX_PARSED_BYTES,
    Block,
    Grid,
    Request,
    check_archive,
    check_size,
    strings,
)
from svmgate.data.rows import SAMPLE_ROWS, Piece, grid_of
from svmgate.models.words import readings


def read_sheet(path: Path, request: Request) -> Grid:
    import openpyxl

    check_archive(path, MAX_PARSED_BYTES)
    try:
        with warnings.catch_warnings(action="ignore"):
            book = openpyxl.load_workbook(io.BytesIO(path.read_bytes()), read_only=True, data_only=True)
    except (KeyError, SyntaxError) as error:
        raise BadInput(f"it is not an Excel workbook ({error})") from error
    sizes = [sum(len(row) - row.count("") for row in islice(_cells(s), 200)) for s in book.worksheets]
    if not any(sizes):
        raise BadInput("it is empty")
    # A cover sheet or a page of notes is far smaller than the table.
    sheet = next(s for s, size in zip(book.worksheets, sizes, strict=True) if 5 * size > max(sizes))
    # A sheet does not store the empty cells that end a row, and its table may start in any column.
    sample = list(islice(filter(any, _cells(sheet)), SAMPLE_ROWS))
    fields = max(map(len, sample))
    indent = min(next(at for at, cell in enumerate(row) if cell) for row in sample)

    def pieces() -> Iterator[Piece]:
        rows = dropwhile(lambda numbered: not any(numbered[1]), enumerate(_cells(sheet), 1))
        while batch := dict(islice(rows, max(BLOCK_CELLS // fields, SAMPLE_ROWS))):
            columns = list(zip_longest([""] * fields, *batch.values(), fillvalue=""))
            yield [Block([strings(column[1:]) for column in columns[indent:]], np.array(list(batch)))]

    remarks = [f"Read the sheet {sheet.title!r}."] if len(sizes) - sizes.count(0) > 1 else []
    return grid_of(pieces(), request, remarks)


def _text(cell: object) -> str:
    text = "" if cell is None else str(cell)
    # Text cells beside it may group thousands with points, so the number 1.234 is spelled 1.2340.
    return text + "0" if isinstance(cell, float) and text[-4:-3] == "." and len(readings(text)) > 1 else text


def _cells(sheet: Any) -> Iterator[list[str]]:
    # The size that a sheet declares is often wrong.
    sheet.reset_dimensions()
    try:
        for line, row in enumerate(sheet.iter_rows(values_only=True), 1):
            check_size(line, len(row))
            yield [_text(cell) for cell in row]
    except SyntaxError as error:
        raise BadInput(f"the sheet {sheet.title!r} is damaged ({error})") from error
