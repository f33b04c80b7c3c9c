"""The text formats of machine-learning tools: Weka's ARFF and LIBSVM's sparse rows."""

import io
import re
from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from svmgate.base.errors import BadInput
from svmgate.data.arrays import matrix_blocks
from svmgate.data.grid import MAX_PARSED_BYTES, Block, Grid, Request, check_size, check_unpacked
from svmgate.data.header import distinct


def whole(head: str, chunks: Iterator[str]) -> str:
    parts = [head]
    for chunk in chunks:
        parts.append(chunk)
        check_unpacked(sum(map(len, parts)), MAX_PARSED_BYTES)
    return "".join(parts)


def read_arff(content: str) -> Grid:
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


def read_libsvm(content: str, request: Request) -> Grid:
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
    blocks = matrix_blocks(matrix[:, indices.start :], np.array(labels) if labelled else None)
    label = "label" if labelled else None
    return Grid(len(indices) + labelled, blocks, remarks=remarks, indices=indices, label=label)
