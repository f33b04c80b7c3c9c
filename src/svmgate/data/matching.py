"""A file read for a model: its columns are matched to those that the model was trained on."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from svmgate.base.errors import BadInput
from svmgate.base.files import PathLike
from svmgate.data.columns import Columns, completed, decimal_mark, spellings
from svmgate.data.damage import leave_out_damage, tell_damage
from svmgate.data.dataset import Dataset, table_of
from svmgate.data.formats.arrays import counterpart
from svmgate.data.formats.readers import reading
from svmgate.data.grid import Block, Grid, Request
from svmgate.data.labels import MAX_LABEL_LENGTH, read_labels
from svmgate.data.sources.naming import Asked
from svmgate.data.sources.source import open_source
from svmgate.data.totals import total_rows
from svmgate.data.vectors import read_vectors
from svmgate.models.words import MISSING, folded, label_indices

if TYPE_CHECKING:
    # A model brings Numba with it, which reading a file does not need.
    from svmgate.models.model import Model


@dataclass(frozen=True)
class Match:
    """Where the file has each of the model's columns, and the label."""

    features: list[int]
    label: int | None


def read_rows(
    path: PathLike, model: Model, *, label: str | int | None = None, array: str | None = None
) -> Iterator[Dataset]:
    """The file's rows for `model`, a few thousand at a time, with or without labels.

    A row whose label is missing has "" in `y`, or NaN for regression.
    """
    if model.output.task == "search":
        yield read_all(path, model, array=array)
        return
    with reading(path):
        grid, match = _open(path, model, replace(_request(model, label, array), whole=False), label)
        first = 0
        for block in grid.blocks:
            yield _dataset(replace(grid, blocks=iter([block])), match, model, first)
            first += len(block)


def read_all(
    path: PathLike,
    model: Model,
    *,
    label: str | int | None = None,
    labels: PathLike | None = None,
    array: str | None = None,
    tolerant: bool = False,
) -> Dataset:
    """All that `read_rows` gives, in one data set. A `tolerant` reader leaves out damaged lines."""
    request = replace(_request(model, label, array), tolerant=tolerant)
    if model.output.task == "search":
        table = model.schema.align(read_vectors(path, request))
        return Dataset(table, summary={"rows": len(table), "features": len(model.schema.columns)})
    with reading(path):
        grid, match = _open(path, model, request, label, labels)
        return _dataset(grid, match, model, scored=True)


def read_whole_rows(path: PathLike, model: Model, **options: Any) -> Dataset:
    """`read_all` where no answer has to keep its place, so that damaged lines are only logged."""
    rows = read_all(path, model, tolerant=True, **options)
    tell_damage(f"{path}: {remark}" for remark in rows.summary.get("remarks", ()))
    return rows


def _request(model: Model, label: str | int | None, array: str | None) -> Request:
    schema, written = model.schema, model.conventions
    first_index = 1 if written.first_index is None else written.first_index
    return Request(
        names=frozenset(map(folded, schema.columns if schema.named else ())),
        words=_words(model),
        indices=range(first_index, first_index + len(schema.columns)),
        skipped=frozenset(written.skipped),
        array=array or (written.reading.get("array") and counterpart(written.reading["array"])),
        label=model.output.column if label is None else label,
    )


def _words(model: Model) -> frozenset[str]:
    return frozenset(chain(map(str, model.labels), *model.schema.categories.values()))


def _open(
    path: PathLike, model: Model, request: Request, label: str | int | None, labels: PathLike | None = None
) -> tuple[Grid, Match]:
    schema = model.schema
    grid = open_source(path, request, Asked(model.output.task, label, False, model.labels), labels)
    label = None if labels else label
    if (block := next(grid.blocks, None)) is None:
        raise BadInput("it has no rows of data")
    grid = replace(grid, blocks=chain([block], grid.blocks))
    given = grid.find(label, "to take as the label") if label is not None else None
    given = grid.width - 1 if given is None and grid.label else given
    if features := schema.positions(grid.names):
        match = _by_name(grid, block, model, features, given)
    else:
        match = _by_position(grid, block, model, given)
    return replace(grid, blocks=_with_marks(grid, match, model)), match


def _with_marks(grid: Grid, match: Match, model: Model) -> Iterator[Block]:
    """The blocks. Where the file leaves a column's decimal mark in doubt, the model's range settles it."""
    settled = {at: grid.marks[at] for at in grid.marked}
    # A file with decimal points has no points between thousands.
    doubtful = {} if set(settled.values()) == {"."} else dict(enumerate(match.features))
    for block in grid.blocks:
        for column, at in doubtful.items():
            cells = block.columns[at]
            if at in settled or column in model.schema.categories or not pa.types.is_string(cells.type):
                continue
            text = bytes(cells.buffers()[2] or b"")
            if b"." in text or b"," in text:
                words = [word for word in spellings(cells)[0] if "." in word or "," in word][:200]
                if mark := decimal_mark(words) or model.schema.decimal_mark(column, words):
                    settled[at] = mark
        grid.marks.update(settled if grid.marked else completed(settled, grid.width))
        yield block


def _by_name(grid: Grid, block: Block, model: Model, features: list[int], label: int | None) -> Match:
    if label is None and model.output.column is not None:
        label = grid.named(model.output.column)
    elif label is None:
        # An imported model does not know what its label column is called.
        spare = sorted(set(range(grid.width)) - set(features))
        fitting = [at for at in spare if _label_share(block, Match(features, at), model) > 0.5]
        label = fitting[-1] if fitting and (len(fitting) == 1 or fitting[-1] == grid.width - 1) else None
    return Match(features, label)


def _by_position(grid: Grid, block: Block, model: Model, label: int | None) -> Match:
    """The file is laid out as the training file was, with or without its label and its unused columns."""
    count, written = len(model.schema.columns), model.conventions
    trained, unused = written.label if written.width else count, set(written.left_out)
    everything = range(written.width or count + 1)
    matches: list[Match] = []
    for absent in (set(), {trained}, unused, unused | {trained}):
        present = [at for at in everything if at not in absent]
        features = [new for new, at in enumerate(present) if at != trained and at not in unused]
        if len(present) == grid.width:
            matches.append(Match(features, present.index(trained) if trained in present else None))
    if grid.width == count + 1:
        for at in (count, 0) if label is None else (label,):
            matches.append(Match([column for column in range(grid.width) if column != at], at))
    matches = [match for match in matches if label in (None, match.label)]
    if not matches:
        have = grid.width - (label is not None)
        raise BadInput(
            f"the model takes {count} feature columns, with or without a label; the file has {have}"
        )
    # One spare column may be the label or an unused one, and only the values can say which.
    shares = [1.0 if m.label in (None, label) else _label_share(block, m, model) for m in matches]
    likely = [match for match, share in zip(matches, shares, strict=True) if share >= min(max(shares), 0.9)]
    if not max(shares):
        raise BadInput(
            f"it has {grid.width} columns for the model's {count} features, and none holds the model's"
            " labels; name the label with --label, or remove the spare column"
        )
    best, rivals = likely[0], [match for match in likely if match.features != likely[0].features]
    if best.label is not None or not rivals:
        return likely[-1] if model.labels and not rivals else best
    own, other = (_misfits(grid, block, match, model) for match in (best, rivals[0]))
    if own == other < math.inf:
        raise BadInput(
            "its one spare column could be the label or an unused column;"
            " name the label with --label, or remove the spare column"
        )
    return best if own <= other else rivals[0]


def _misfits(grid: Grid, block: Block, match: Match, model: Model) -> float:
    """How many cells the model would find strange, were the file laid out as `match` says."""
    try:
        rows = _dataset(replace(grid, blocks=iter([block])), match, model)
        return sum(model.schema.surprises(rows.table).values())
    except BadInput:
        return math.inf


def _label_share(block: Block, match: Match, model: Model) -> float:
    """The share of cells in the supposed label column that could be this model's labels."""
    assert match.label is not None
    if model.output.task != "classification":
        return float(match.label in (len(block.columns) - 1, model.conventions.label))
    words, codes = spellings(block.columns[match.label])
    words = [word[:MAX_LABEL_LENGTH] for word in words]
    known = (label_indices(np.array(words), model.labels) >= 0) | np.isin(words, list(MISSING))
    return float(known[codes].mean())


def _dataset(grid: Grid, match: Match, model: Model, first: int = 0, scored: bool = False) -> Dataset:
    categories = {match.features[at]: words for at, words in model.schema.categories.items()}
    labelled = [] if match.label is None else [match.label]
    columns = Columns(grid, match.features + labelled, {*categories, *labelled}, first)
    # A total keeps its place among the rows, but it has no label to be scored on.
    totals = total_rows(columns) if scored and labelled else np.empty(0, np.int64)
    totals = columns.kept[totals]
    classes = [*categories, *labelled * (model.output.task != "regression")]
    remarks = grid.remarks + (leave_out_damage(columns, [*columns], classes, _words(model)) if scored else [])
    totals = np.flatnonzero(np.isin(columns.kept, totals))
    features = []
    for at, name in zip(match.features, model.schema.columns, strict=True):
        known = set(categories.get(at, ()))
        column = columns.as_words(at, MISSING - known) if at in categories else columns.as_numbers(at)
        features.append(replace(column, name=name))
        if at != match.label:
            columns.release(at)
    y, label = None, None
    if match.label is not None:
        label = grid.name(match.label)
        if model.output.task == "regression":
            y = columns.as_numbers(match.label).values
        else:
            y = read_labels(columns, match.label).spelled()
        if len(totals):
            y = y.copy()
            y[totals] = np.nan if y.dtype.kind == "f" else ""
    spare = sorted(set(range(grid.width)) - {*match.features, *labelled})
    summary = {
        "rows": columns.rows,
        "features": len(features),
        "label": label,
        "left_out": {grid.name(at): "the model does not use it" for at in spare},
        "remarks": remarks,
    }
    return Dataset(table_of(features, columns.rows, model.schema.named), y, label, None, summary)
