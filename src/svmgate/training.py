"""Train a model from arrays or from a data file."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from svmgate.base.errors import BadInput, CheckFailed
from svmgate.base.files import PathLike
from svmgate.data import Dataset, read_frame
from svmgate.data.groups import contiguous_blocks
from svmgate.hdl.build import NO_RELOAD
from svmgate.models.model import Model
from svmgate.models.settings import CoreOptions, Values, keys, parse
from svmgate.recordings import Recording
from svmgate.recordings.given import given_recordings, with_channels
from svmgate.recordings.recording import Wanted
from svmgate.scoring.targets import read_targets
from svmgate.selection.candidates import jobs_for
from svmgate.selection.choice import choose
from svmgate.selection.goal import Goal
from svmgate.selection.signals.training import split_folder, split_recordings
from svmgate.selection.split import FileOptions, Image, check_task, make_problem, split_file
from svmgate.synth.boards import DEFAULT_BOARD, Target

log = logging.getLogger(__name__)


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
    window: int | str | None = None,
    hop: int | str | None = None,
    rate: float | None = None,
    device: str | None = None,
    max_luts: int | None = None,
    image: Image | None = None,
) -> Model:
    """Train on all rows of `X`. Whatever `settings` leaves open is chosen on validation rows among them.

    `engine="auto"` takes the smallest design that ties with the best and fits `board`, or else `device`.
    `max_cells` takes the most accurate one within that many iCE40 cells, or cells of `device`; `max_luts`
    within that many LUTs of the part. `min_rate` rules out cores that give fewer results a second. `prune`
    shrinks a named engine's model until it fits. With `image`, such as `"28x28"`, a row is a picture.
    Rows with equal `groups` are never split between training and validation. Rows without a label are
    left out, and so are those that `y` marks as anomalies where the task is to find them. A data frame is
    read as a file is: columns of ids, names and times are no features, unless they are in `keep`.

    With a `window`, `X` is a list of recordings, each of samples by channels, with a label and a group each.
    Or it is one long log, with a label and a group for each sample.
    """
    goal = Goal.of(board, device, max_cells=max_cells, max_luts=max_luts, min_rate=min_rate, prune=prune)
    source = FileOptions(window=window, hop=hop, rate=rate, image=image)
    if window is not None:
        _check_job(engine, settings, task)
        found = with_channels(given_recordings(X, y, groups, task), Wanted(task, None, (), keep, None, rate))
        return split_recordings(found, source, task, input_formats, seed, goal).train(engine, settings or {})
    if image is not None and np.ndim(X) > 2:
        X = np.reshape(X, (len(X), -1))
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
    problem = make_problem(table, targets, task, groups, input_formats, seed, image)
    model = choose(problem, engine, settings or {}, goal)
    return replace(model, conventions=targets.conventions)


def train_file(path: PathLike, **options: Any) -> Model:
    """Train on a data file, and score on 30% of its rows, held back, or on the file `test`.

    Takes `train`'s options, and `label`, `drop`, `keep`, `group`, `labels` and `test`. With a `window`,
    `path` is a folder or a file of recordings. The scores are in `notes["scores"]`.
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
    refuse_samples: bool = False,
    **options: Any,
) -> tuple[Model, Dataset | list[Recording]]:
    """`train_file`, and the rows that the model was scored on. A table of raw samples may be refused."""
    goal = Goal.of(board, **{key: options.pop(key) for key in keys(Goal) if key in options})
    source = FileOptions(**options)
    if source.window is not None:
        _check_job(engine, settings, task)
    split = (split_file if source.window is None else split_folder)(
        path, source, task, input_formats, seed, goal
    )
    if refuse_samples and (advice := split.summary.get("window_advice")):
        raise CheckFailed(f"{path}: {advice}")
    model = split.scored(split.train(engine, settings or {}))
    return model, split.rows_to_score(model)


def _check_job(engine: str, settings: Values | None, task: str) -> None:
    """A wrong task or setting is refused before recordings are read and a front end is searched for."""
    check_task(task)
    if parse(CoreOptions, jobs_for(engine, settings or {}, task)[0].options).reload:
        raise BadInput(NO_RELOAD)
