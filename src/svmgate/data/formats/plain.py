"""Text files, whose first lines show their format. Weka's ARFF and LIBSVM's rows have their own parsers."""

import io
import re
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

import numpy as np
import pyarrow as pa

from svmgate.base.errors import BadInput
from svmgate.data.formats.arrays import matrix_blocks
from svmgate.data.grid import MAX_PARSED_BYTES, Block, Grid, Request, check_size, check_unpacked, distinct
from svmgate.data.text.decoding import CHUNK, open_bytes, read_chunks
from svmgate.data.text.delimited import read_delimited

_LIBSVM_LINE = re.compile(r"\s*([-+]?[\d.][-+.\deE]*(?=\s|$))?((\s*(qid|\d+): *[-+.\w]+(?=\s|$))*)\s*")


def read_text(path: Path, request: Request) -> Grid:
    remarks: list[str] = []
    chunks = read_chunks(path, remarks)
    chunks = chain([head := next(chunks, "")], chunks)
    lines = [line for line in head[: 1 << 16].splitlines() if line.strip() and line[0] not in "%#"][:20]
    if lines and lines[0].lstrip().lower().startswith("@relation"):
        return _read_arff(_whole(chunks))
    records = any(re.fullmatch(r"\s*\{[^{}\[]*\}\s*", line) for line in lines)
    if lines and re.match(r"\s*(\[[{\[]|<\?xml" + r"|\{\s*(\"|$)" * (not records) + ")", lines[0]):
        raise BadInput(
            "XML is not read, and JSON only as an object a line or as Edge Impulse's; save it as CSV"
        )
    sparse = [_LIBSVM_LINE.fullmatch(line.split("#")[0]) for line in lines[: max(len(lines) - 1, 1)]]
    if all(sparse) and any(match and match[2] for match in sparse):
        return _read_libsvm(_whole(chunks), request)
    grid = read_delimited(chunks, request, remarks)
    if request.whole and len(head) >= CHUNK:
        _check_lines(path, grid.width)
    return grid


def _check_lines(path: Path, width: int) -> None:
    """Counting lines is many times faster than parsing them, so a file too large is refused early."""
    lines = size = 0
    with open_bytes(path) as file:
        while chunk := file.read(CHUNK):
            lines += int(np.count_nonzero(np.frombuffer(chunk, np.uint8) == ord("\n")))
            size += len(chunk)
            check_size(lines - 1, width)
            check_unpacked(size)


def _whole(chunks: Iterator[str]) -> str:
    parts = []
    for chunk in chunks:
        parts.append(chunk)
        check_unpacked(sum(map(len, parts)), MAX_PARSED_BYTES)
    return "".join(parts)


def _read_arff(content: str) -> Grid:
    import arff

    # liac-arff knows neither dates nor tabs after a keyword.
    content = re.sub(r"(?im)^[ \t]*(@\w+)[ \t]+", r"\1 ", content)
    attribute = r"""(?im)^(@attribute (?:'[^'\n]*'|"[^"\n]*"|[^\s'"]\S*))[ \t]+"""
    content = re.sub(attribute + r"date\b.*$", r"\1 string", content)
    # It would cut the fractions off an integer, which to Weka is a number like any other.
    content = re.sub(attribute + r"integer\b.*$", r"\1 numeric", content)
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


def _read_libsvm(content: str, request: Request) -> Grid:
    from sklearn.datasets import load_svmlight_file

    # LIBSVM's own reader passes over blanks in front of a value.
    content = re.sub(r":[ \t]+", ":", content)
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
    blocks = matrix_blocks([matrix[:, indices.start :], *[np.array(labels)[:, None]] * labelled])
    label = "label" if labelled else None
    return Grid(len(indices) + labelled, blocks, remarks=remarks, indices=indices, label=label)
