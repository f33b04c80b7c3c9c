"""Files that are not text: Excel workbooks and Parquet."""

import io
import warnings
from collections.abc import Iterator
from itertools import dropwhile, islice, zip_longest
from pathlib import Path
from typing import Any
from zipfile import ZipFile

import numpy as np
import pyarrow as pa

from svmgate.base.errors import BadInput
from svmgate.data.columns import completed, decimal_mark
from svmgate.data.grid import (
    BLOCK_CELLS,
    MAX_PARSED_BYTES,
    Block,
    Grid,
    Request,
    check_size,
    check_unpacked,
    distinct,
    strings,
)
from svmgate.data.text.rows import SAMPLE_ROWS, Piece, grid_of
from svmgate.models.table import Table
from svmgate.models.words import clean, readings


def check_archive(path: Path, limit: int) -> None:
    with ZipFile(path) as archive:
        check_unpacked(sum(member.file_size for member in archive.infolist()), limit)


def table_grid(table: Table, labels: Table | None) -> Grid:
    """A table in memory, with its words as a file would hold them."""
    columns, marks = [], {}
    for part in (table, labels) if labels else (table,):
        for at, values in enumerate(part.values.T):
            columns.append(pa.array(values, from_pandas=True))
            if words := part.categories.get(at):
                columns[-1] = strings(words).take(columns[-1].cast(pa.int64()))
                if mark := decimal_mark(map(clean, columns[-1][:200].drop_null().to_pylist())):
                    marks[len(columns) - 1] = mark
    names, label = table.names and distinct(table.names), "y" if labels else None
    return Grid(len(columns), iter([Block(columns)]), names, completed(marks, len(columns)), label=label)


def plain(column: pa.Array, name: str) -> pa.Array:
    """Numbers stay numbers, and every other type becomes text."""
    if pa.types.is_dictionary(column.type):
        column = column.dictionary_decode()
    if pa.types.is_nested(column.type):
        raise BadInput(f"{name} holds lists or records; give each value a column of its own")
    numeric = pa.types.is_integer(column.type) or pa.types.is_floating(column.type)
    if pa.types.is_boolean(column.type):
        return strings(["False", "True"]).take(column.cast(pa.uint8()))
    return column if numeric else column.cast(pa.string())


def read_parquet(path: Path, request: Request) -> Grid:
    from pyarrow.parquet import ParquetFile

    file = ParquetFile(path, pre_buffer=False, buffer_size=1 << 20)
    names = file.schema_arrow.names
    # pandas stores its row index as a last column.
    kept = [at for at, name in enumerate(names) if not name.startswith("__index_level_")]
    check_size(file.metadata.num_rows if request.whole else 0, len(kept))
    blocks = (
        Block([plain(batch.column(at), f"column {names[at]!r}") for at in kept])
        for batch in file.iter_batches(max(BLOCK_CELLS // max(len(kept), 1), 1))
    )
    return Grid(len(kept), blocks, distinct(names[at] for at in kept))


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
