"""One table from what a user gives: a file or a folder of files, with the labels in them or apart."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from pathlib import Path

import numpy as np
import pyarrow as pa

from svmgate.base.errors import BadInput
from svmgate.base.files import PathLike
from svmgate.data.columns import Columns
from svmgate.data.formats.readers import open_grid, reading
from svmgate.data.grid import FILE_LINES, Block, Grid, Lost, Request, counted, listed, strings
from svmgate.data.labels import SURE_NAMES, names_label
from svmgate.data.sources.apart import with_label, with_labels_from
from svmgate.data.sources.folder import files_beside, is_sound, skipped_remark
from svmgate.data.sources.naming import (
    Asked,
    Naming,
    check_sides,
    full_names,
    listed_labels,
    path_groups,
    path_labels,
)
from svmgate.models.words import folded


def open_source(
    path: PathLike,
    request: Request,
    asked: Asked,
    labels: PathLike | None = None,
    group: str | int | None = None,
) -> Grid:
    """`labels` is a file of them. In a folder, a `group` that is no column is a pattern in the paths."""
    if Path(path).is_dir():
        return _open_folder(Path(path), request, asked, labels, group)
    if is_sound(Path(path)):
        raise BadInput("it is a recording, and needs --window")
    grid = open_grid(path, request)
    return grid if labels is None else with_labels_from(grid, Path(labels), asked.label)


def _open_folder(
    root: Path, request: Request, asked: Asked, labels: PathLike | None, group: str | int | None
) -> Grid:
    _, files, skipped = files_beside(root, labels)
    if any(map(is_sound, files)):
        raise BadInput("it is a folder of recordings, and needs --window")
    names = [file.relative_to(root).as_posix() for file in files]
    if not request.answered:
        check_sides(root, names)
    with reading(names[0]):
        lead = open_grid(files[0], request)
        if (top := next(lead.blocks, None)) is None:
            raise BadInput("it has no rows of data")
    lead = replace(lead, blocks=chain([top], lead.blocks))
    by_path = isinstance(group, str) and not group.isdecimal() and lead.named(group) is None
    groups = path_groups(names, str(group)) if by_path else None
    if labels is not None:
        naming = listed_labels(Path(labels), full_names(root, files), asked)
    else:
        naming = path_labels(root, names, groups, asked)
    remarks = [f"Joined {counted(len(files), 'file')}.", *lead.remarks, *skipped_remark(root, skipped)]
    grid = replace(lead, remarks=remarks, lost=Lost() if request.tolerant else None, tested=False)
    grid = replace(grid, files=tuple(names), groups=tuple(groups or ()))
    if not (request.tolerant and any(naming.labels)) or (not labels and _has_label(lead, top, naming, asked)):
        return replace(grid, blocks=_joined(grid, lead, files, request, None))
    remarks.append(f"Took the labels from the {naming.source}.")
    return with_label(grid, _joined(grid, lead, files, request, naming.labels))


def _has_label(grid: Grid, block: Block, naming: Naming, asked: Asked) -> bool:
    last, names = grid.width - 1, [folded(name) for name in grid.names or ()]
    if grid.label or asked.label is not None or set(names) & set(SURE_NAMES):
        return True
    if names and names_label(grid.name(last)) and names[-2:] != ["x", "y"]:
        return True
    is_word = Columns(replace(grid, blocks=iter([block])), [last]).numbers(last)[1]
    return not naming.settled and bool(is_word.mean() > 0.5)


def _joined(
    whole: Grid, lead: Grid, files: list[Path], request: Request, labels: list[str | None] | None
) -> Iterator[Block]:
    """Columns are matched to the first file's by name. Files are opened one at a time."""
    for at, (file, name) in enumerate(zip(files, whole.files, strict=True)):
        with reading(name):
            grid, first = open_grid(file, request) if at else lead, at * FILE_LINES
            order = _order(grid, lead, whole.files[0])
            whole.marks.update({new: grid.marks[old] for new, old in enumerate(order) if old in grid.marks})
            whole.remarks.extend(f"{name}: {r}" for r in grid.remarks if r not in lead.remarks and at < 20)
            rows = 0
            for block in grid.blocks:
                columns = [block.columns[column] for column in order]
                columns += [pa.repeat(strings([labels[at] or ""])[0], len(block))] if labels else []
                lines = block.lines if len(block.lines) else np.arange(rows, rows + len(block)) + 1
                rows += len(block)
                yield Block(columns, first + lines)
            if whole.lost and grid.lost:
                whole.lost.take_over(grid.lost, first)


def _order(grid: Grid, lead: Grid, other: str) -> list[int]:
    if grid.width != lead.width:
        raise BadInput(f"it has {counted(grid.width, 'column')}, but {other} has {lead.width}")
    if not (grid.names and lead.names):
        return list(range(grid.width))
    places = {name: grid.named(name) for name in lead.names}
    if absent := [name for name, at in places.items() if at is None]:
        raise BadInput(f"it has no column {listed(absent)}, which {other} has")
    return [at for at in places.values() if at is not None]
