"""Files that are not text: Excel workbooks, Parquet, .npz and .npy."""

import io
import warnings
from collections.abc import Iterator
from itertools import chain, dropwhile, islice, zip_longest
from pathlib import Path
from typing import Any
from zipfile import ZipFile

import numpy as np
import pyarrow as pa

from svmgate.base.arrays import Array
from svmgate.base.errors import BadInput
from svmgate.data.columns import completed, decimal_mark
from svmgate.data.grid import (
    BLOCK_CELLS,
    MAX_PARSED_BYTES,
    MAX_UNPACKED_BYTES,
    Block,
    Grid,
    Request,
    check_size,
    check_unpacked,
    distinct,
    listed,
    strings,
)
from svmgate.data.rows import SAMPLE_ROWS, Piece, grid_of
from svmgate.models.table import Table
from svmgate.models.words import clean, readings


def _check_archive(path: Path, limit: int) -> None:
    with ZipFile(path) as archive:
        check_unpacked(sum(member.file_size for member in archive.infolist()), limit)


def _load(path: Path) -> dict[str, Array]:
    try:
        if path.suffix.lower() == ".npy":
            return {path.stem: np.lib.format.open_memmap(path, "r")}
        _check_archive(path, MAX_UNPACKED_BYTES)
        with np.load(path) as arrays:
            return {name: np.asarray(array) for name, array in arrays.items()}
    except ValueError as error:
        if "object" not in str(error).lower():
            raise
        raise BadInput("it holds pickled objects; save them as numbers, or text with astype(str)") from error


def read_arrays(path: Path, request: Request) -> Grid:
    arrays = _load(path)
    headings = next((arrays.pop(key) for key in ("feature_names", "columns") if key in arrays), None)
    by_name = {key.lower(): array for key, array in arrays.items()}
    tables = [by_name[key] for key in ("x", "data", "features") if key in by_name and by_name[key].ndim == 2]
    tables = tables or [array for array in arrays.values() if array.ndim == 2]
    if len(tables) != 1:
        raise BadInput(f"it must hold one matrix X and may hold labels y; it holds {listed(list(arrays))}")
    matrix = tables[0]
    labels = {
        key: array.ravel()
        for key, array in arrays.items()
        if array is not matrix and array.shape in ((len(matrix),), (len(matrix), 1))
    }
    usual = [key for key in labels if key.lower() in ("y", "target", "label", "labels", "class")] or [*labels]
    if len(usual) > 1 or (not usual and "y" in by_name):
        raise BadInput(f"it must hold one label for each row of X, as y; it holds {listed(list(arrays))}")
    check_size(len(matrix) if request.whole else 0, matrix.shape[1])
    names = None
    if headings is not None and headings.shape == matrix.shape[1:]:
        names = distinct(chain(headings.astype(str).tolist(), usual))
    blocks = matrix_blocks(matrix, labels[usual[0]] if usual else None)
    return Grid(matrix.shape[1] + len(usual), blocks, names, label=next(iter(usual), None))


def matrix_blocks(matrix: Any, labels: Array | None) -> Iterator[Block]:
    step = max(BLOCK_CELLS // max(matrix.shape[1], 1), 1)
    for start in range(0, matrix.shape[0], step):
        rows = matrix[start : start + step]
        columns = list((rows.toarray() if hasattr(rows, "toarray") else rows).T)
        columns += [] if labels is None else [labels[start : start + step]]
        yield Block([_plain(pa.array(c.astype(c.dtype.newbyteorder("="))), "an array") for c in columns])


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


def _plain(column: pa.Array, name: str) -> pa.Array:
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
        Block([_plain(batch.column(at), f"column {names[at]!r}") for at in kept])
        for batch in file.iter_batches(max(BLOCK_CELLS // max(len(kept), 1), 1))
    )
    return Grid(len(kept), blocks, distinct(names[at] for at in kept))


def read_sheet(path: Path, request: Request) -> Grid:
    import openpyxl

    _check_archive(path, MAX_PARSED_BYTES)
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
