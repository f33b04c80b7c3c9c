"""A file read for training: every column gets a role."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from svmgate.data import labels, roles
from svmgate.data.columns import Column, Columns
from svmgate.data.dataset import Dataset, table_of
from svmgate.data.formats import open_grid, reading
from svmgate.data.grid import Grid, Request, folded, listed, shown
from svmgate.data.order import contiguous_blocks
from svmgate.models.arrays import Array, Ints
from svmgate.models.errors import BadInput
from svmgate.models.files import PathLike
from svmgate.models.table import Table

Key = str | int


def read_dataset(
    path: PathLike,
    *,
    label: Key | None = None,
    drop: Sequence[Key] = (),
    keep: Sequence[Key] = (),
    group: Key | None = None,
    task: str = "classification",
) -> Dataset:
    """Read a table for training. Columns are given by name, or by position counted from 0.

    The label is the last column unless `label` names another; the task "anomaly" needs none. Columns
    of ids, names and times are left out unless they are in `keep`. Rows with the same value in the
    `group` column stay on one side of every split.
    """
    with reading(path):
        grid = open_grid(path, Request())
        target = None if label is None else grid.find(label, "to take as the label")
        if target is None and (task != "anomaly" or grid.label):
            target = grid.width - 1
        grouping = None if group is None else grid.find(group, "to group by")
        left_out = {grid.find(key, "to drop"): "you dropped it" for key in drop}
        if label is None and target in left_out:
            target = max(set(range(grid.width)) - set(left_out), default=target)
        if target is not None and (target in left_out or target == grouping):
            raise BadInput(
                f"column {shown(grid.name(target))} is the label, so it cannot be dropped or grouped by"
            )
        if grouping is not None:
            left_out[grouping] = "it groups the rows"
        others = [at for at in range(grid.width) if at != target and at not in left_out]
        special = [at for at in (target, grouping) if at is not None]
        columns = Columns(grid, grid.blocks, others + special, special)

        forced = {grid.find(key, "to keep") for key in keep}
        features, reasons, time = _features(columns, others, forced)
        left_out |= reasons
        if not features:
            why = "; ".join(f"{shown(grid.name(at))}: {reason}" for at, reason in list(left_out.items())[:4])
            raise BadInput(f"it has no column to use as a feature ({why or 'it has one column only'})")
        remarks = list(grid.remarks)
        answers = None
        if target is not None:
            answers = _answers(columns, target, task, label is not None, list(features.values()))
            remarks += _other_label(grid, features) if label is None else []
        rows = np.ones(columns.rows, dtype=bool) if answers is None else ~np.isnan(answers.values)
        table = table_of(list(features.values()), columns.rows, grid.names is not None)
        if not rows.all():
            remarks.append(f"Left out {(~rows).sum():,} rows that have no label.")
            table, time = table.take(rows), time and replace(time, values=time.values[rows])
        classes = answers.values[rows].astype(np.int64) if answers and task == "classification" else None
        if grouping is None:
            groups, split = _split(table, classes, time)
        else:
            groups, split = _groups(columns, grouping, rows)

        y = (
            None
            if answers is None
            else (answers.values if answers.words is None else answers.spelled())[rows]
        )
        summary = {
            "rows": len(table),
            "features": len(features),
            "classes": len(answers.words) if answers and answers.words else None,
            "label": answers and answers.name,
            "left_out": {grid.name(at): left_out[at] for at in sorted(left_out)},
            "missing": int(np.isnan(table.values).sum()),
            "remarks": remarks,
            "split": split,
            "layout": {
                "width": grid.width,
                "label": target,
                "left_out": sorted(left_out),
                "first_index": None if grid.indices is None else grid.indices.start,
            },
        }
        return Dataset(table, y, None if answers is None else answers.name, groups, summary)


def _features(
    columns: Columns, candidates: list[int], forced: set[int]
) -> tuple[dict[int, Column], dict[int, str], Column | None]:
    """The feature columns, the reason for leaving out each other one, and the first column of times."""
    grid, found, reasons = columns.grid, {}, {}
    for at in candidates:
        loose = grid.names is not None and at not in forced and roles.names_ids(grid.name(at))
        found[at] = columns.as_found(at, loose)
        if (infinite := np.isinf(found[at].values)).any():
            place = columns.place(int(infinite.argmax()), at)
            raise BadInput(
                f"{place}: the value is infinite; correct it, or empty the cell to mark it as missing"
            )
        columns.release(at)
    # Arrow keeps the memory of the parsed blocks, a third of the peak, unless it is asked for it.
    pa.default_memory_pool().release_unused()
    # A format that keeps its labels apart holds nothing but features.
    for at in [] if grid.label and not grid.names else candidates:
        rivals = [column for other, column in found.items() if other != at] if at == 0 else []
        reason = at not in forced and roles.reason_to_leave_out(
            found[at], bool(grid.names), len(found) == 1, rivals
        )
        if reason:
            reasons[at] = reason
    time = next((found[at] for at, reason in reasons.items() if reason == roles.TIME), None)
    return {at: column for at, column in found.items() if at not in reasons}, reasons, time


def _answers(columns: Columns, at: int, task: str, chosen: bool, features: list[Column]) -> Column:
    if task == "regression":
        column = columns.as_numbers(at)
        if (infinite := np.isinf(column.values)).any():
            raise BadInput(f"{columns.place(int(infinite.argmax()), at)}: the value to predict is infinite")
        if not len(column.present):
            raise BadInput(f"the label column {shown(column.name)} is empty")
        return column
    column = labels.read_labels(columns, at)
    chosen = chosen or columns.grid.label is not None
    problem = labels.objection(column, chosen or folded(column.name) in labels.SURE_NAMES)
    if problem and (task == "classification" or not len(column.present)):
        advice = "name the label column with --label"
        if likely := labels.likely_labels(features):
            advice += f" (likely: {listed(likely, 4)})"
        if "different values" in problem:
            advice += ", or predict a number with --task regression"
        subject = "the label column" if chosen else "the last column,"
        raise BadInput(f"{subject} {shown(column.name)}{'' if chosen else ','} {problem}; {advice}")
    return labels.one_spelling_each(column, columns, at)


def _other_label(grid: Grid, features: dict[int, Column]) -> list[str]:
    names = [c.name for c in features.values() if folded(c.name) in labels.SURE_NAMES]
    if not names or folded(grid.name(grid.width - 1)) in labels.LABEL_NAMES:
        return []
    return [f"Column {shown(names[0])} is a feature; if it is the label, say so with --label."]


def _split(table: Table, classes: Ints | None, time: Column | None) -> tuple[Ints | None, dict[str, str]]:
    if found := contiguous_blocks(table, classes, time):
        return found[0], {"kind": "contiguous blocks", "reason": found[1]}
    return None, {"kind": "shuffled", "reason": "neighbouring rows show no sign of being alike"}


def _groups(columns: Columns, at: int, rows: Array) -> tuple[Ints, dict[str, str]]:
    column = columns.as_words(at, {""})
    if (absent := np.isnan(column.values) & rows).any():
        raise BadInput(f"{columns.place(int(absent.argmax()), at)}: the row has no group")
    groups = column.values[rows].astype(np.int64)
    if (count := len(np.unique(groups))) < 2:
        raise BadInput(f"column {shown(column.name)} has one group only, so none can be held back")
    return groups, {"kind": "groups", "reason": f"column {column.name!r} has {count:,}"}
