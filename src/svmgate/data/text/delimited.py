"""Delimited text. CleverCSV names the separator, and Arrow cuts the cells."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from svmgate.base.arrays import Ints
from svmgate.base.errors import BadInput
from svmgate.data.grid import Block, Grid, Request, check_size, strings, view
from svmgate.data.text.decoding import CUT
from svmgate.data.text.rows import Piece, grid_of
from svmgate.data.text.wrapping.pattern import find_wrapping

SEPARATORS = "\t;,| "
_ALL_LINES = {"newlines_in_values": True, "ignore_empty_lines": False}


def read_delimited(chunks: Iterator[str], request: Request, remarks: list[str]) -> Grid:
    chunks = chain([head := next(chunks, "")], chunks)
    stamps: list[pa.Array] = []
    if wrapping := find_wrapping(head, request):
        remarks.append(wrapping.remark)
        chunks = (wrapping.remove(chunk, stamps if request.signal else None) for chunk in chunks)
        chunks = chain([head := next(chunks)], chunks)
    elif request.tolerant:
        chunks = _marking_cuts(chunks)
    separator, quote, width = _dialect(head, "\t" if wrapping and wrapping.separator == "\t" else SEPARATORS)
    if wrapping and wrapping.names:
        request = replace(request, names=frozenset())
    grid = grid_of(_pieces(chunks, separator, quote, width), request, remarks, separator)
    return replace(grid, stamps=stamps, names=(wrapping and wrapping.names) or grid.names)


def _marking_cuts(chunks: Iterator[str]) -> Iterator[str]:
    """Where all numbers have as many decimals, a first or last one with fewer was cut. It is made a word."""

    def is_cut(line: str, others: list[str], pattern: str) -> bool:
        own, *rest = ((found := re.search(pattern, one)) and len(found[1] or "") for one in (line, *others))
        usual = rest[0] if len(rest) >= 20 and len(set(rest)) == 1 else None
        return usual is not None and (own is None or own < usual)

    for at, chunk in enumerate(chunks):
        if not at and re.match(r"\.?\d", chunk):
            first, *others = chunk.split("\n", 100)[:-1] or [""]
            chunk = CUT * is_cut(first, others[:-1], r"^-?\d+(\.\d\d+)?") + chunk
        if not chunk.endswith("\n"):
            *others, last = chunk.rsplit("\n", 100)[1:] or [""]
            chunk += CUT * is_cut(last, others, r"(?:(\.\d\d+)|\d)$")
        yield chunk


def _dialect(head: str, separators: str) -> tuple[str, str, int]:
    """The separator, where a space stands for any run of blanks; the quote; and a likely number of cells."""
    lines = [line for line in head[: 1 << 18].replace("\0", "").split("\n", 200)[:200] if line.strip()]
    if not lines:
        raise BadInput("it is empty")
    # The later lines are past any title, and a part of a long line shows as much as all of it.
    top, lines = lines[0], lines[len(lines) // 2 if len(lines) > 6 else 0 :][:30]
    present = [mark for mark in separators if 2 * sum(mark in line for line in lines) >= len(lines)]
    # A message or a broken line shows nothing.
    lines = [line for line in lines if all(mark in line for mark in present)] or lines
    # Blanks lie within cells, as in a date, if the header fits the rows only when tabs alone separate.
    tabs_fit = all(x.count("\t") == top.count("\t") and len(x.split()) != len(top.split()) for x in lines)
    present = [mark for mark in present if not (mark == " " and "\t" in top and tabs_fit)]
    # Between tabs, a cell's only comma among its digits is a decimal mark.
    if "\t" in present and not any(re.search(r"(?<!\d),|,(?!\d)|,[^\t]*,", line) for line in lines):
        present = [mark for mark in present if mark != ","]
    sample, present = "\n".join(line[:2000] for line in lines), present or [","]
    separator, quote = present[0], '"'
    # With one candidate there is nothing to detect, and importing the detector takes longer than all else.
    if len(present) > 1 or {'"', "'"} & set(sample):
        from clevercsv import Detector

        if found := Detector().detect(sample, delimiters=present):
            separator, quote = found.delimiter or ",", "'" if found.quotechar == "'" else '"'
    return separator, quote, len(lines[len(lines) // 2].split(separator.strip(" ") or None))


def _pieces(chunks: Iterator[str], separator: str, quote: str, width: int) -> Iterator[Piece]:
    first, cell = 1, f"{quote}(?:[^{quote}]|{quote}{quote})*+{quote}?"
    for chunk in chunks:
        # Arrow knows no runs of blanks, and no blanks before a quote.
        if separator == " ":
            chunk = re.sub(rf"(?m)((?<!\S){cell})|^ +| +$|(?<= ) +", r"\1", chunk.replace("\t", " "))
        elif quote in chunk and f" {quote}" in chunk:
            chunk = re.sub(rf"(?m)(^|[{separator}]) *({cell})", r"\1\2", chunk)
        text = chunk.removesuffix("\n").encode() + b"\n"
        blank = np.diff(np.flatnonzero(np.frombuffer(text, np.uint8) == ord("\n")), prepend=-1) == 1
        blocks = _parse(text, separator, quote, width)
        lines = (
            np.arange(len(blank)) if sum(map(len, blocks)) == len(blank) else _lines(blocks, separator, first)
        )
        usual, *piece = (Block(block.columns, first + lines[block.lines]) for block in blocks)
        # Arrow gives a blank line all its cells, but it is no row of missing ones.
        empty = blank[usual.lines - first]
        yield [usual.take(~empty), Block(usual.columns[:1], usual.lines).take(empty), *piece]
        first, width = first + len(blank), len(max(blocks, key=len).columns)


def _parse(text: bytes, separator: str, quote: str, width: int) -> Piece:
    """A block of the rows of `width` cells, and one for each other length. `lines` counts rows from 0."""
    check_size(0, width)
    names, others = list(map(str, range(width))), defaultdict[int, dict[int, str]](dict)

    def set_aside(row: Any) -> str:
        others[row.actual_columns][row.number - 1] = row.text + "\n"
        return "skip"

    table = csv.read_csv(
        pa.BufferReader(text),
        csv.ReadOptions(column_names=names, block_size=len(text) + 1, use_threads=False),
        csv.ParseOptions(delimiter=separator, quote_char=quote, invalid_row_handler=set_aside, **_ALL_LINES),
        csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()), check_utf8=False),
    )
    aside = list(chain(*others.values()))
    columns = [column.chunk(0) if len(table) else strings([]) for column in table.columns]
    piece = [Block(columns, np.delete(np.arange(len(table) + len(aside)), aside))]
    for count, rows in others.items():
        (block,) = _parse("".join(rows.values()).encode(), separator, quote, count)
        piece.append(Block(block.columns, np.array(list(rows))))
    return piece


def _lines(blocks: Piece, separator: str, first: int) -> Ints:
    """The line that each row starts on, from 0, where quoted cells hold line breaks."""
    spans, widest = np.ones((2, sum(map(len, blocks))), dtype=np.int64)
    for block in blocks:
        for column in block.columns:
            breaks, cells = (view(pc.count_substring(column, mark)) for mark in ("\n", separator))
            spans[block.lines] += breaks.astype(np.int64)
            widest[block.lines] = np.maximum(widest[block.lines], cells * (breaks > 0))
    lines = np.cumsum(spans) - spans
    if (open_ended := (spans > 1) & (widest >= spans)).any():
        raise BadInput(f"line {first + lines[open_ended][0]} opens a quote that swallows the rows below it")
    return lines
