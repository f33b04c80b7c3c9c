"""Make a model of an SVM that was fitted elsewhere."""

import logging
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from svmgate.base.errors import BadInput, CheckFailed
from svmgate.base.files import PathLike
from svmgate.data import read_all, read_dataset
from svmgate.hardware import estimate
from svmgate.models import sparse
from svmgate.models.importing.estimators import read_estimator
from svmgate.models.importing.liblinear import settled
from svmgate.models.importing.libsvm import LibsvmModel
from svmgate.models.importing.likeness import require_like_training
from svmgate.models.importing.original import Original
from svmgate.models.importing.quantising import Widths, quantise_original
from svmgate.models.importing.saved import open_saved
from svmgate.models.importing.stand_in import checked
from svmgate.models.importing.trials import require_close
from svmgate.models.machine import Machine
from svmgate.models.model import Conventions, Model
from svmgate.models.settings import CoreOptions, Values, check_keys, check_seed, keys, parse
from svmgate.scoring.scores import score

log = logging.getLogger(__name__)

MIN_AGREEMENT = 0.995


def convert(
    estimator: Any,
    X: Any,
    y: Any = None,
    *,
    min_agreement: float | None = None,
    compress: bool = False,
    settings: Values | None = None,
    input_formats: Mapping[str, str] | None = None,
    seed: int = 0,
) -> Model:
    """A model that answers as a fitted scikit-learn estimator does, from the same raw features.

    Its format is the narrowest that agrees with the estimator on `min_agreement` (0.995) of the rows
    `X`, within each class too, with a margin for other rows. If none does, CheckFailed is raised.
    `compress` teaches a far smaller `sparse` model instead, which need only reach a `min_agreement`
    that is given. `notes["scores"]` has the agreement, and the accuracy if `y` holds the rows' labels.
    Its `stand_in` says that the estimator is not one SVM, and that the nearest was fitted to its answers.
    """
    if min_agreement is not None and not 0 < min_agreement <= 1:
        raise BadInput(f"the least agreement is a share from 0 to 1, as in 0.995; got {min_agreement}")
    check_seed(seed)
    original = estimator if isinstance(estimator, Original) else read_estimator(estimator)
    table, formats = original.blank_schema.align(X), dict(input_formats or {})
    if not len(table):
        raise BadInput("there are no rows to measure the model's precision on")
    if y is not None and np.shape(y) != (len(table),):
        raise BadInput(f"{len(table)} rows need as many labels; got shape {np.shape(y)}")
    table = replace(table, names=original.columns if original.named else None)
    values = dict(settings or {})
    declaration: Any = sparse.ENGINE.settings_type if compress else Widths
    check_keys(values, keys(declaration) + keys(CoreOptions))
    core = vars(parse(CoreOptions, {key: values.pop(key) for key in keys(CoreOptions) if key in values}))
    chosen = parse(declaration, values)
    agreement = min_agreement or MIN_AGREEMENT
    original = checked(original, table, agreement, seed)
    require_like_training(original, table, None if y is None else np.asarray(y))
    if original.stands_in:
        require_close(original, table, agreement, seed)
        log.warning("The model is a fitted stand-in for the estimator, so some of its answers will differ")

    if compress:
        from svmgate.models.importing.compression import compress_original

        model = compress_original(original, table, min_agreement, formats, chosen, seed)
        # A model that no format imports faithfully can still be compressed, but has no size to compare.
        with suppress(CheckFailed):
            faithful = quantise_original(original, table, MIN_AGREEMENT, formats, Widths(), seed)
            model = model.with_notes(uncompressed=estimate(faithful))
    else:
        model = quantise_original(original, table, agreement, formats, chosen, seed)
    model = model.with_options(core)
    scores = {"rows": len(table), "accuracy": None, "float_accuracy": None}
    if y is not None:
        scores = score(model, table, np.asarray(y))
    scores |= {"scored_on": "given rows", "stand_in": original.stands_in} | model.notes["scores"]
    return model.with_notes(scores=scores, estimate=estimate(model))


def import_file(
    path: PathLike,
    data: PathLike,
    *,
    range_file: PathLike | None = None,
    trust_pickle: bool = False,
    label: str | int | None = None,
    **options: Any,
) -> Model:
    """`convert` for a skops file or a model of LIBSVM or LIBLINEAR, with the rows of the file `data`.

    `range_file` is what `svm-scale -s` saved; `data` is then unscaled. A pickle runs code when it is
    opened, so it is refused without `trust_pickle`.
    """
    saved = open_saved(Path(path), None if range_file is None else Path(range_file), trust_pickle)
    width, first_index = 0, None
    if isinstance(saved, LibsvmModel) or not saved.named:
        width, first_index = _extent(data, label, saved.output.task)
    if not isinstance(saved, LibsvmModel):
        original = saved
    elif saved.of_liblinear:
        # LIBLINEAR passes over later features. A table's spare column may be anywhere.
        original = saved.original(0 if first_index is None else width)
    else:
        original, first_index = saved.original(width), saved.first_index
    blank = Model(
        original.blank_schema, Machine(), original.output, conventions=Conventions(first_index=first_index)
    )
    rows = read_all(data, blank, label=label)
    for line in rows.describe():
        log.info("%s", line)
    if isinstance(saved, LibsvmModel) and saved.of_liblinear:
        original = settled(original, rows.table)
    model = convert(original, rows.table, rows.y, **options)
    return replace(model, conventions=blank.conventions).with_notes(data=rows.summary)


def _extent(data: PathLike, label: str | int | None, task: str) -> tuple[int, int | None]:
    """The number of features in a file, and the first one's index if they are numbered.

    A file that cannot be read on its own, as for want of labels, may still be read for a model.
    """
    with suppress(BadInput):
        summary = read_dataset(data, label=label, task=task).summary
        return summary["features"], summary["layout"]["first_index"]
    return 0, None
