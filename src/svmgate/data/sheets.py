"""Excel workbooks."""

import io
import warnings
from collections.abc import Iterator
from itertools import dropwhile, islice
from pathlib import Path
from typing import Any

from svmgate.base.errors import BadInput
from svmgate.data.grid import MAX_PARSED_BYTES, Grid, Request, check_archive, check_size
from svmgate.data.header import NumberedRow, find_header, row_blocks, take_sample
from svmgate.models.words import readings


def read_sheet(path: Path, request: Request) -> Grid:
    import openpyxl

    check_archive(path, MAX_PARSED_BYTES)
    try:
        with warnings.catch_warnings(action="ignore"):
            book = openpyxl.load_workbook(io.BytesIO(path.read_bytes()), read_only=True, data_only=True)
    except (KeyError, SyntaxError) as error:
        raise BadInput(f"it is not an Excel workbook ({error})") from error
    sizes = [sum(len(row) - row.count("") for _, row in islice(_cells(s), 200)) for s in book.worksheets]
    if not any(sizes):
        raise BadInput("it is empty")
    # A cover sheet or a page of notes is far smaller than the table.
    sheet = next(s for s, size in zip(book.worksheets, sizes, strict=True) if 5 * size > max(sizes))
    sample = take_sample(dropwhile(lambda numbered: not any(numbered[1]), _cells(sheet)))
    # A sheet does not store the empty cells that end a row, and its table may start in any column.
    fields = max(len(row) for _, row in sample)
    indent = min(next(at for at, cell in enumerate(row) if cell) for _, row in sample if any(row))

    def padded(rows: Any) -> Iterator[NumberedRow]:
        return ((line, (row + [""] * (fields - len(row)))[indent:]) for line, row in rows)

    header = find_header(list(padded(sample)), request)
    remarks = [f"Read the sheet {sheet.title!r}."] if len(sizes) - sizes.count(0) > 1 else []
    return header.grid(row_blocks(padded(_cells(sheet)), header), remarks)


def _text(cell: object) -> str:
    text = "" if cell is None else str(cell)
    # Text cells beside it may group thousands with points, so the number 1.234 is spelled 1.2340.
    return text + "0" if isinstance(cell, float) and text[-4:-3] == "." and len(readings(text)) > 1 else text


def _cells(sheet: Any) -> Iterator[NumberedRow]:
    # The size that a sheet declares is often wrong.
    sheet.reset_dimensions()
    try:
        for line, row in enumerate(sheet.iter_rows(values_only=True), 1):
            check_size(line, len(row))
            yield line, [_text(cell) for cell in row]
    except SyntaxError as error:
        raise BadInput(f"the sheet {sheet.title!r} is damaged ({error})") from error
