"""One reader for each kind of file, each giving a Grid."""

import csv
import io
import lzma
import math
import re
import warnings
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from svmgate.data import text
from svmgate.data.grid import BLOCK_CELLS, Block, Grid, Request, check_size, check_unpacked, listed, strings
from svmgate.data.header import NumberedRow, distinct, find_header, row_blocks, take_sample
from svmgate.models.arrays import Array
from svmgate.models.errors import BadInput
from svmgate.models.files import PathLike

# ARFF, LIBSVM and sheets are parsed whole, into Python objects many times their size.
MAX_PARSED_BYTES = 512 << 20

_LIBSVM_LINE = re.compile(r"\s*([-+]?[\d.][-+.\deE]*(?=\s|$))?((\s*(qid|\d+):[-+.\w]+(?=\s|$))*)\s*")
_DAMAGE = (EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, csv.Error, pa.ArrowException, ValueError)


@contextmanager
def reading(path: PathLike) -> Iterator[None]:
    """Name the file in whatever goes wrong while it is read."""
    try:
        yield
    except BadInput as error:
        raise BadInput(f"{path}: {error}") from error
    except UnicodeError as error:
        raise BadInput(f"{path}: its text is not in one known encoding; save it as UTF-8") from error
    except OSError as error:
        raise BadInput(f"cannot read {path}: {error.strerror or error}") from error
    except _DAMAGE as error:
        raise BadInput(f"{path} is damaged or cut short ({' '.join(str(error).split())[:200]})") from error


def suffix(path: Path) -> str:
    """The ending that names the format: `.csv` for `log.CSV.gz`."""
    return Path(path.stem if path.suffix.lower() in text.COMPRESSED else path.name).suffix.lower()


def open_grid(path: PathLike, request: Request) -> Grid:
    path = Path(path)
    if path.exists() and not (path.is_file() or path.is_dir()):
        raise BadInput("it is a pipe or a device; save the rows to a file first")
    if suffix(path) in _BINARY:
        if path.suffix.lower() in text.COMPRESSED:
            raise BadInput(f"unpack it first: only text files are read through {path.suffix}")
        return _BINARY[suffix(path)](path, request)
    chunks, remarks = text.read_text(path)
    head = next(chunks, "")
    lines = [line for line in head[: 1 << 16].splitlines() if line.strip() and line[0] not in "%#"][:20]
    if lines and lines[0].lstrip().lower().startswith("@relation"):
        return _arff(_whole(head, chunks))
    if lines and lines[0].lstrip().startswith(("{", "[{", "[[", "<?xml")):
        raise BadInput("JSON and XML are not read; save the table as CSV")
    sparse = [_LIBSVM_LINE.fullmatch(line.split("#")[0]) for line in lines[: max(len(lines) - 1, 1)]]
    if all(sparse) and any(match and match[2] for match in sparse):
        return _libsvm(_whole(head, chunks), request)
    return text.delimited(path, head, chunks, remarks, request)


def _whole(head: str, chunks: Iterator[str]) -> str:
    parts = [head]
    for chunk in chunks:
        parts.append(chunk)
        check_unpacked(sum(map(len, parts)), MAX_PARSED_BYTES)
    return "".join(parts)


def _arff(content: str) -> Grid:
    import arff

    # liac-arff knows neither dates nor tabs after a keyword.
    content = re.sub(r"(?im)^[ \t]*(@\w+)[ \t]+", r"\1 ", content)
    content = re.sub(r"""(?im)^(@attribute (?:'.*?'|".*?"|\S+))[ \t]+date\b.*$""", r"\1 string", content)
    width = len(re.findall(r"(?im)^@attribute ", content))
    check_size(content.count("\n") - width, width)
    try:
        document = arff.loads(content)
    except arff.ArffException as error:
        # Formatting the error fails where the offending line holds a percent sign.
        raise BadInput(f"line {error.line} is not valid ARFF ({type(error).__name__})") from error
    columns = [pa.array(column) for column in zip(*document["data"], strict=True)]
    names = distinct(name for name, _ in document["attributes"])
    return Grid(len(names), iter([Block(columns)] if columns else []), names)


def _libsvm(content: str, request: Request) -> Grid:
    from sklearn.datasets import load_svmlight_file

    rows = [row for line in content.splitlines() if (row := line.split("#")[0].strip())]
    labels = [row.split(None, 1)[0] for row in rows]
    labelled = not any(":" in label for label in labels)
    source = "\n".join(rows if labelled else (f"0 {row}" for row in rows))
    try:
        matrix = load_svmlight_file(io.BytesIO(source.encode()), zero_based=True)[0]
    except (ValueError, OverflowError) as error:
        raise BadInput(f"it is not valid LIBSVM data ({error})") from error
    first = 0 if re.search(r"\s0:", source) else 1
    indices = request.indices or range(first, matrix.shape[1])
    if first < indices.start:
        raise BadInput("it numbers its features from 0, but the model's start at 1")
    remarks = []
    if matrix.shape[1] > indices.stop:
        remarks.append(f"Ignored the features after number {indices.stop - 1}, which the model lacks.")
    check_size(len(rows) if request.whole else 0, len(indices))
    matrix.resize(len(rows), indices.stop)
    blocks = _matrix_blocks(matrix[:, indices.start :], np.array(labels) if labelled else None)
    label = "label" if labelled else None
    return Grid(len(indices) + labelled, blocks, remarks=remarks, indices=indices, label=label)


def _matrix_blocks(matrix: Any, labels: Array | None) -> Iterator[Block]:
    step = max(BLOCK_CELLS // max(matrix.shape[1], 1), 1)
    for start in range(0, matrix.shape[0], step):
        rows = matrix[start : start + step]
        columns = list((rows.toarray() if hasattr(rows, "toarray") else rows).T)
        columns += [] if labels is None else [labels[start : start + step]]
        yield Block([_plain(pa.array(c.astype(c.dtype.newbyteorder("="))), "an array") for c in columns])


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


def _parquet(path: Path, request: Request) -> Grid:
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
    return Grid(len(kept), blocks, distinct(names[at] for at in kept), dict.fromkeys(range(len(kept)), "."))


def _sheet(path: Path, request: Request) -> Grid:
    import openpyxl

    _check_archive(path, MAX_PARSED_BYTES)
    try:
        with warnings.catch_warnings(action="ignore"):
            book = openpyxl.load_workbook(io.BytesIO(path.read_bytes()), read_only=True, data_only=True)
    except (KeyError, SyntaxError) as error:
        raise BadInput(f"it is not an Excel workbook ({error})") from error
    sheets = [sheet for sheet in book.worksheets if any(any(row) for _, row in islice(_cells(sheet), 200))]
    if not sheets:
        raise BadInput("it is empty")
    sample = take_sample(_cells(sheets[0]))
    # A sheet does not store the empty cells that end a row, and its table may start in any column.
    fields = max(len(row) for _, row in sample)
    indent = min(next(at for at, cell in enumerate(row) if cell) for _, row in sample)

    def padded(rows: Any) -> Iterator[NumberedRow]:
        return ((line, (row + [""] * (fields - len(row)))[indent:]) for line, row in rows)

    header = find_header(list(padded(sample)), request)
    remarks = [f"Read the first sheet, {sheets[0].title!r}, of {len(sheets)}."] if len(sheets) > 1 else []
    blocks = row_blocks(padded(_cells(sheets[0])), header)
    return Grid(header.width, blocks, header.names, {}, remarks + header.remarks)


def _cells(sheet: Any) -> Iterator[NumberedRow]:
    # The size that a sheet declares is often wrong.
    sheet.reset_dimensions()
    try:
        for line, row in enumerate(sheet.iter_rows(values_only=True), 1):
            check_size(line, len(row))
            yield line, ["" if cell is None else str(cell) for cell in row]
    except SyntaxError as error:
        raise BadInput(f"the sheet {sheet.title!r} is damaged ({error})") from error


def _check_archive(path: Path, *limit: int) -> None:
    with zipfile.ZipFile(path) as archive:
        check_unpacked(sum(member.file_size for member in archive.infolist()), *limit)


def load_arrays(path: Path) -> dict[str, Array]:
    """The arrays of a .npy or .npz file. Their declared sizes are checked before memory is taken."""
    if suffix(path) == ".npy":
        with path.open("rb") as file:
            _check_array(file, path.stem, path.stat().st_size)
        return {path.stem: np.load(path, mmap_mode="r")}
    _check_archive(path)
    with zipfile.ZipFile(path) as archive:
        for member in archive.infolist():
            with archive.open(member) as stream:
                _check_array(stream, member.filename.removesuffix(".npy"), member.file_size)
    with np.load(path) as arrays:
        return dict(arrays)


def _check_array(file: Any, name: str, size: int) -> None:
    old = np.lib.format.read_magic(file) == (1, 0)
    shape, _, kind = (np.lib.format.read_array_header_1_0 if old else np.lib.format.read_array_header_2_0)(
        file
    )
    if kind.hasobject:
        raise BadInput(f"array {name!r} holds pickled objects; save it as numbers, or text with astype(str)")
    if math.prod(shape) * kind.itemsize > size - file.tell():
        raise BadInput(f"it is cut short: array {name!r} lacks some of its {math.prod(shape):,} values")


def _arrays(path: Path, request: Request) -> Grid:
    arrays = load_arrays(path)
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
    usual = [key for key in labels if key.lower() in ("y", "target", "label", "labels", "class")] or list(
        labels
    )
    if len(usual) > 1 or (not usual and "y" in by_name):
        raise BadInput(f"it must hold one label for each row of X, as y; it holds {listed(list(arrays))}")
    check_size(len(matrix) if request.whole else 0, matrix.shape[1])
    names = None
    if headings is not None and headings.shape == matrix.shape[1:]:
        names = distinct(chain(headings.astype(str).tolist(), usual))
    blocks = _matrix_blocks(matrix, labels[usual[0]] if usual else None)
    return Grid(matrix.shape[1] + len(usual), blocks, names, label=next(iter(usual), None))


def _old_sheet(path: Path, request: Request) -> Grid:
    raise BadInput(f"{path.suffix} sheets are not read; save it as .xlsx or CSV")


_BINARY: dict[str, Callable[[Path, Request], Grid]] = {
    ".xlsx": _sheet,
    ".xlsm": _sheet,
    ".xls": _old_sheet,
    ".ods": _old_sheet,
    ".parquet": _parquet,
    ".pq": _parquet,
    ".npz": _arrays,
    ".npy": _arrays,
}
