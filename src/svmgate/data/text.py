"""Delimited text: chardet names the encoding, CleverCSV the separator, and Arrow parses."""

import bz2
import csv
import gzip
import io
import lzma
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import IO, Any

import chardet
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from svmgate.base.errors import BadInput
from svmgate.data.grid import MAX_LINE, Block, Grid, Request, check_size, check_unpacked
from svmgate.data.header import Header, NumberedRow, find_header, row_blocks, take_sample

COMPRESSED: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
# One code page only: a few accents among numbers are too little to tell code pages apart.
ENCODINGS = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]
SEPARATORS = "\t;,| "
CHUNK = 4 << 20


@dataclass(frozen=True)
class Dialect:
    """A space as `separator` stands for any run of spaces and tabs."""

    separator: str
    quote: str

    def rows(self, text: str, first_line: int = 1) -> Iterator[NumberedRow]:
        lines: Iterator[str] = io.StringIO(text)
        if self.separator == " ":
            lines = (line.replace("\t", " ").strip() + "\n" for line in lines)
        reader = csv.reader(lines, delimiter=self.separator, quotechar=self.quote, skipinitialspace=True)
        line = first_line
        for row in reader:
            span = first_line + reader.line_num - line
            if span > 1 and any("\n" in cell and cell.count(self.separator) >= span for cell in row):
                raise BadInput(f"line {line} opens a quote that swallows the rows below it")
            yield line, row
            line += span


def open_bytes(path: Path) -> IO[bytes]:
    return COMPRESSED.get(path.suffix.lower(), open)(path, "rb")


def read_text(path: Path) -> tuple[Iterator[str], list[str]]:
    """The file as chunks of whole lines, and remarks on how it was decoded."""
    with open_bytes(path) as file:
        # A terminal's colour codes and bells would make a captured log look binary.
        head = file.read(CHUNK).translate(bytes.maketrans(b"\x1b\x07", b"  "))
    encoding = chardet.detect(head, include_encodings=ENCODINGS, max_bytes=CHUNK, compat_names=False)[
        "encoding"
    ]
    if encoding is None:
        raise BadInput("it is not text, and its name does not end in .xlsx, .parquet, .npz or .npy")
    if encoding == "cp1252" and re.search(rb"[\x80-\xff]{4}", head):
        raise BadInput("its text is neither Unicode nor Windows-1252; save it as UTF-8")
    remarks = ["Read the text as Windows-1252, since it is not Unicode."] if encoding == "cp1252" else []
    return _chunks(path, "utf-8" if encoding == "ascii" else encoding), remarks


def delimited(path: Path, head: str, rest: Iterator[str], remarks: list[str], request: Request) -> Grid:
    dialect = _dialect(head)
    header = find_header(take_sample(dialect.rows(head)), request)
    if request.whole and len(head) >= CHUNK:
        _check_lines(path, header.width)
    # Semicolons separate cells where the comma is taken, so there 1,234 is a fraction.
    commas = any(re.fullmatch(r"[-+]?\d+,\d+", cell) for row in header.sample for cell in row)
    presumed = "," if commas and dialect.separator == ";" else None
    return header.grid(_blocks(chain([head], rest), dialect, header), remarks, presumed)


def _chunks(path: Path, encoding: str) -> Iterator[str]:
    with io.TextIOWrapper(open_bytes(path), encoding) as file:
        while chunk := file.read(CHUNK):
            chunk += (end := file.readline(MAX_LINE))
            if len(end) == MAX_LINE:
                raise BadInput(f"it has a line longer than the limit of {MAX_LINE >> 20} MiB")
            # A quoted cell may hold line breaks.
            if '"' in chunk and chunk.count('"') % 2:
                for _ in range(100):
                    chunk += (end := file.readline(MAX_LINE))
                    if end.count('"') % 2 or len(chunk) > 2 * CHUNK:
                        break
            yield chunk


def _check_lines(path: Path, width: int) -> None:
    """Counting lines is many times faster than parsing them, so a file too large is refused early."""
    lines = size = 0
    with open_bytes(path) as file:
        while chunk := file.read(CHUNK):
            lines += int(np.count_nonzero(np.frombuffer(chunk, np.uint8) == ord("\n")))
            size += len(chunk)
            check_size(lines - 1, width)
            check_unpacked(size)


def _dialect(head: str) -> Dialect:
    lines = [line for line in head[: 1 << 18].replace("\0", "").split("\n", 100)[:100] if line.strip()]
    # The later lines are past any title, and a part of a long line shows as much as all of it.
    sample = "\n".join(line[:2000] for line in lines[len(lines) // 2 if len(lines) > 6 else 0 :][:30])
    present = [separator for separator in SEPARATORS if separator in sample] or [","]
    # With one candidate there is nothing to detect, and importing the detector takes longer than all else.
    if len(present) == 1 and not {'"', "'"} & set(sample):
        return Dialect(present[0], '"')
    from clevercsv import Detector

    if (found := Detector().detect(sample, delimiters=present)) is None:
        return Dialect(present[0], '"')
    return Dialect(found.delimiter or ",", "'" if found.quotechar == "'" else '"')


def _blocks(chunks: Iterator[str], dialect: Dialect, header: Header) -> Iterator[Block]:
    line = 1
    for chunk in chunks:
        if line < header.start:
            chunk, line = chunk.split("\n", header.start - 1)[-1], header.start
        encoded = chunk.encode()
        lines = int(np.count_nonzero(np.frombuffer(encoded, np.uint8)[:-1] == ord("\n"))) + 1
        if (columns := _regular(encoded, lines, dialect, header)) is not None:
            yield Block(columns, np.arange(line, line + lines))
        else:
            yield from row_blocks(dialect.rows(chunk, line), header)
        line += lines


def _regular(chunk: bytes, lines: int, dialect: Dialect, header: Header) -> list[pa.Array] | None:
    """The columns of a chunk whose every line is one full row. Other chunks are read row by row."""
    quote = dialect.quote.encode()
    if dialect.separator == " " or (quote in chunk and f"{dialect.separator} ".encode() + quote in chunk):
        return None
    names = [str(column) for column in range(header.fields)]
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(chunk),
            pyarrow.csv.ReadOptions(column_names=names, block_size=len(chunk) + 1, use_threads=False),
            pyarrow.csv.ParseOptions(
                delimiter=dialect.separator, quote_char=dialect.quote, newlines_in_values=True
            ),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()), check_utf8=False),
        )
    except pa.ArrowInvalid:
        return None
    columns = [
        column.chunk(0) if column.num_chunks == 1 else column.combine_chunks() for column in table.columns
    ]
    if len(table) != lines or any(_filled(c).any() for c in columns[header.width :]):
        return None
    return columns[: header.width]


def _filled(column: pa.Array) -> Any:
    return np.from_dlpack(pc.binary_length(pc.utf8_trim_whitespace(column))) > 0
