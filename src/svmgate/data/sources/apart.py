"""Labels that are kept in a file of their own, one for each row."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import pyarrow as pa

from svmgate.base.errors import BadInput
from svmgate.data.columns import Columns
from svmgate.data.formats.readers import READERS, open_grid, reading, suffix
from svmgate.data.grid import Block, Grid, Request, counted, listed, shown, strings
from svmgate.data.labels import SURE_NAMES, names_label
from svmgate.data.roles import names_ids
from svmgate.data.text.decoding import read_chunks
from svmgate.models.words import MISSING, clean, folded, readings

LABEL = "label"


def label_lines(path: Path) -> list[str] | None:
    """The lines of a text file, unless it is a table. They may hold spaces, which would split a table's."""
    if suffix(path) in READERS:
        return None
    text = "".join(read_chunks(path, [])).rstrip()
    return None if re.search("[,;\t]", text) else [clean(line).strip('"') for line in text.split("\n")]


def without_heading(labels: list[str], count: int, expected: bool = False) -> list[str]:
    """A sure heading goes even from `count` lines, or it would make up for a label that is missing."""
    first, rest = labels[0], labels[1:]
    above_numbers = rest and first not in MISSING and not readings(first) and all(map(readings, rest[:200]))
    spare = len(rest) == count and (expected or names_label(first))
    return rest if first not in rest and (spare or above_numbers or folded(first) in SURE_NAMES) else labels


def _label_table(path: Path, column: str | int | None) -> tuple[list[str], dict[str, list[str]]]:
    """The labels, and by name the other columns."""
    if lines := label_lines(path):
        return lines if len(lines) > 1 else lines[0].split(), {}
    grid = open_grid(path, Request(array=column if isinstance(column, str) else None))
    columns = Columns(grid, spelled=range(grid.width))
    table = {grid.name(at): columns.as_words(at, ()).spelled().tolist() for at in columns}
    if columns.rows == 1 and not grid.names:
        return [cell for (cell,) in table.values()], {}
    named = [name for name in table if names_label(name)] if grid.width > 1 else list(table)
    if column is not None and grid.width > 1:
        named = [grid.name(grid.find(column, "to take as the label"))]
    if len(named) != 1:
        raise BadInput(f"it has the columns {listed(list(table))}; name the label with --label")
    return table.pop(named[0]), table if grid.names else {}


def _is_shuffled_count(cells: list[str]) -> bool:
    numbers = [int(cell) for cell in cells if cell.isdecimal()]
    return any(sorted(numbers) == list(range(first, first + len(cells))) != numbers for first in (0, 1))


def with_label(grid: Grid, blocks: Iterator[Block]) -> Grid:
    """The grid with a last column of labels, which these blocks have."""
    if grid.label or grid.named(LABEL) is not None:
        raise BadInput(f"it has labels of its own, in {shown(grid.label or LABEL)}")
    names = grid.names and (*grid.names, LABEL)
    return replace(grid, width=grid.width + 1, blocks=blocks, names=names, label=LABEL)


def with_labels_from(grid: Grid, path: Path, column: str | int | None) -> Grid:
    """Each row gets its line of the file. Nothing is guessed where their numbers differ."""
    with reading(path):
        labels, keys = _label_table(path, column)
    blocks = list(grid.blocks)
    rows = sum(map(len, blocks))
    labels = labels if keys else without_heading(labels, rows, bool(grid.names))
    if len(labels) != rows:
        faults = [
            f", and line {line} {fault}" for line, fault in (grid.lost.first if grid.lost else {}).items()
        ]
        raise BadInput(
            f"it has {counted(rows, 'row')} for the {len(labels):,} labels of {path}{''.join(faults[:1])}"
        )
    for name, cells in keys.items():
        if (at := grid.named(name)) is not None:
            own = Columns(replace(grid, blocks=iter(blocks)), [at], [at]).as_words(at, ()).spelled().tolist()
            if own != cells:
                raise BadInput(f"its column {shown(name)} is in another order in {path}; sort both by it")
        elif names_ids(name) and _is_shuffled_count(cells):
            raise BadInput(f"column {shown(name)} of {path} is out of order; sort by it, or remove it")

    def labelled() -> Iterator[Block]:
        cells: pa.Array = strings(labels)
        while blocks:
            block = blocks.pop(0)
            yield Block([*block.columns, cells[: len(block)]], block.lines)
            cells = cells[len(block) :]

    return with_label(grid, labelled())
