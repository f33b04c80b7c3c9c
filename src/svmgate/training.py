"""Train a model from arrays or from a data file."""

import logging
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from svmgate.choice import choose
from svmgate.data import Dataset, describe, read_all, read_dataset, read_frame
from svmgate.data.order import contiguous_blocks
from svmgate.goal import Goal
from svmgate.hardware import estimate
from svmgate.models.errors import BadInput
from svmgate.models.files import PathLike
from svmgate.models.model import Model, Output
from svmgate.models.problem import Problem
from svmgate.models.settings import Values, keys
from svmgate.models.table import Table
from svmgate.scoring import saturated, score
from svmgate.synth.boards import DEFAULT_BOARD, Target, find_board
from svmgate.targets import Targets, classes, read_targets

log = logging.getLogger(__name__)

HELD_BACK = 0.3
TASKS = ("classification", "regression", "anomaly")


def train(
    X: Any,
    y: Any = None,
    *,
    engine: str = "auto",
    task: str = "classification",
    settings: Values | None = None,
    max_cells: int | None = None,
    min_rate: float | None = None,
    board: str = DEFAULT_BOARD,
    prune: bool = False,
    groups: Any = None,
    keep: Sequence[str | int] = (),
    input_formats: Mapping[str, str] | None = None,
    seed: int = 0,
) -> Model:
    """Train on all rows of `X`. Whatever `settings` leaves open is chosen on validation rows among them.

    `engine="auto"` takes the smallest design within one point of the best that fits `board`.
    `max_cells` takes the most accurate one within that many iCE40 cells, and `min_rate` rules out
    cores that give fewer results a second. `prune` shrinks a named engine's model until it fits `board`.
    Rows with equal `groups` are never split between training and validation. Rows without a label are
    left out, and so are those that `y` marks as anomalies where the task is to find them. A data frame is
    read as a file is: columns of ids, names and times are no features, unless they are in `keep`.
    """
    data = read_frame(X, y, groups, keep=keep, task=task)
    for line in data.describe() if data.summary else ():
        log.info("%s", line)
    table, groups = data.table, data.groups
    targets = read_targets(data.y, len(table), task, data.label)
    for remark in targets.remarks:
        log.warning("%s", remark)
    # A threshold that is set on the neighbours of training rows is too tight for any later row.
    if task == "anomaly" and groups is None and (blocks := contiguous_blocks(table, None, None)):
        groups = blocks[0]
    problem = make_problem(table, targets, task, groups, input_formats, seed)
    model = choose(problem, engine, settings or {}, Goal(find_board(board), max_cells, min_rate, prune))
    return model.with_notes(**targets.notes)


def make_problem(
    table: Table, y: Any, task: str, groups: Any, formats: Mapping[str, str] | None, seed: int
) -> Problem:
    """The rows that the labels or `Targets` in `y` leave to train on."""
    if task not in TASKS:
        raise BadInput(f"unknown task {task!r}; choose {', '.join(TASKS)}")
    if not 0 <= seed < 2**32:
        raise BadInput(f"the seed is 0 to {2**32 - 1}; got {seed}")
    if not table.values.size:
        raise BadInput(f"there is nothing to train on: the features have shape {table.values.shape}")
    if groups is not None and np.shape(groups) != (len(table),):
        raise BadInput(f"{len(table)} rows need as many groups; got shape {np.shape(groups)}")
    targets = y if isinstance(y, Targets) else read_targets(y, len(table), task)
    rows = slice(None) if targets.usable.all() else targets.usable
    table = table.take(rows)
    if task == "anomaly":
        output, target = Output("anomaly", (-1, 1)), np.ones(len(table), dtype=np.int64)
    elif targets.y is None:
        raise BadInput(f"{task} needs a label for each row")
    elif task == "regression":
        output, target = Output("regression"), targets.y[rows]
    else:
        labels, target = classes(targets.y[rows], table)
        output = Output("classification", labels)
    numbers = None if groups is None else np.unique(np.asarray(groups)[rows], return_inverse=True)[1]
    return Problem(table, target, output, numbers, dict(formats or {}), seed)


@dataclass(frozen=True)
class Source:
    """How to read a training file: see `svmgate.data.read_dataset`. `test` is a file that is only scored."""

    label: str | int | None = None
    drop: Sequence[str | int] = ()
    keep: Sequence[str | int] = ()
    group: str | int | None = None
    test: PathLike | None = None


@dataclass(frozen=True)
class Split:
    """A file's rows to train on, and those held back for the score unless a test file is."""

    problem: Problem
    notes: dict[str, Any]
    held_back: Dataset | None
    source: Source

    def rows_to_score(self, model: Model) -> Dataset:
        if self.source.test is not None:
            return read_all(self.source.test, model)
        assert self.held_back is not None
        return self.held_back

    def scored(self, model: Model) -> Model:
        """The model with the file's layout, its scores and its estimated size in its notes."""
        model = model.with_notes(**self.notes)
        rows = self.rows_to_score(model)
        scores = score(model, rows.table, rows.y)
        scores["scored_on"] = "held-back rows" if self.source.test is None else "rows of the test file"
        scores["saturated_in_training"] = saturated(model, self.problem.table)
        return model.with_notes(scores=scores, estimate=estimate(model))


def split_file(
    path: PathLike, source: Source, task: str, formats: Mapping[str, str] | None, seed: int
) -> Split:
    if source.test is not None and not Path(source.test).is_file():
        raise BadInput(f"the test file {source.test} does not exist")
    data = read_dataset(
        path, label=source.label, drop=source.drop, keep=source.keep, group=source.group, task=task
    )
    targets = read_targets(data.y, len(data), task, data.label)
    summary = data.summary | {"remarks": [*data.summary["remarks"], *targets.remarks]}
    for line in describe(summary):
        log.info("%s", line)
    y, usable, notes = targets.y, targets.usable, {"data": summary, **targets.notes}
    if y is not None and task == "classification" and all(map(_is_plain_integer, np.unique(y[usable]))):
        y = np.where(usable, y, "0").astype(np.int64)
    problem = make_problem(data.table, replace(targets, y=y), task, data.groups, formats, seed)
    problem = replace(problem, output=replace(problem.output, column=data.label))
    if source.test is not None:
        return Split(problem, notes, None, source)
    fit, held = problem.hold_back(HELD_BACK)
    if len(fit) == len(problem):
        raise BadInput(f"{len(problem)} rows are too few to hold some back for a score; give a --test file")
    held = np.union1d(np.flatnonzero(usable)[held], np.flatnonzero(targets.anomalous))
    held_back = Dataset(data.table.take(held), None if y is None else y[held])
    return Split(problem.take(fit), notes, held_back, source)


def _is_plain_integer(word: str) -> bool:
    """Whether the label prints the same as a number, so that Python users get numbers back."""
    return re.fullmatch(r"0|-?[1-9][0-9]{0,17}", word) is not None


def train_file(path: PathLike, **options: Any) -> Model:
    """Train on a data file, and score on 30% of its rows, held back, or on the file `test`.

    Takes `train`'s options, and `label`, `drop`, `keep`, `group` and `test`. The scores are in
    `notes["scores"]`.
    """
    return train_and_hold_back(path, **options)[0]


def train_and_hold_back(
    path: PathLike,
    *,
    engine: str = "auto",
    task: str = "classification",
    settings: Values | None = None,
    input_formats: Mapping[str, str] | None = None,
    seed: int = 0,
    board: str | Target = DEFAULT_BOARD,
    **options: Any,
) -> tuple[Model, Dataset]:
    """`train_file`, and the rows that the model was scored on."""
    goal = Goal(find_board(board), **{key: options.pop(key) for key in keys(Goal) if key in options})
    split = split_file(path, Source(**options), task, input_formats, seed)
    model = split.scored(choose(split.problem, engine, settings or {}, goal))
    return model, split.rows_to_score(model)
