"""Read LIBLINEAR's model files."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy import sparse

from svmgate.base.arrays import Array, Floats
from svmgate.models.arithmetic.expansion import Expansion
from svmgate.models.decide import Rule
from svmgate.models.fitting.svms import linear_svm
from svmgate.models.importing.libsvm import LibsvmModel, Ranges, count_classes, parsing, read_parts
from svmgate.models.importing.original import Original
from svmgate.models.model import Output
from svmgate.models.table import Table

LOGISTIC = ("L2R_LR", "L2R_LR_DUAL", "L1R_LR")
HINGED = ("MCSVM_CS", "L1R_L2LOSS_SVC", "L2R_L2LOSS_SVC", "L2R_L2LOSS_SVC_DUAL", "L2R_L1LOSS_SVC_DUAL")
REGRESSORS = ("L2R_L2LOSS_SVR", "L2R_L2LOSS_SVR_DUAL", "L2R_L1LOSS_SVR_DUAL")
TASKS = dict.fromkeys(LOGISTIC + HINGED, "classification")
TASKS |= dict.fromkeys(REGRESSORS, "regression") | {"ONECLASS_SVM": "anomaly"}
# As a share of the terms of a sum: far above their rounding, and far below anything else.
CLEARANCE = 1e-10


def read_liblinear(path: Path, ranges: Ranges | None) -> LibsvmModel:
    """The file has a line of weights for each feature, and one more for the constant feature `bias`."""
    with parsing(path, "a LIBLINEAR model"):
        header, body = read_parts(path, "w")
        solver, classes = header["solver_type"][0], count_classes(path, header)
        task, features, constant = TASKS[solver], int(header["nr_feature"][0]), float(header["bias"][0])
        if features < 1 or (task != "classification" and classes != 2):
            raise ValueError(f"it has {features} features and {classes} classes")
        shape = features + (constant >= 0), 1 if classes == 2 and solver != "MCSVM_CS" else classes
        numbers = np.array(body.split(), dtype=np.float64)
        if len(numbers) != shape[0] * shape[1]:
            raise ValueError(f"it has {len(numbers)} of {shape[0] * shape[1]} weights")
        # With two classes LIBLINEAR decides on the first sum alone, also where it keeps two.
        weights = numbers.reshape(shape)[:, : 1 if classes == 2 else classes]
        bias = constant * weights[features:].sum(axis=0)
        bias -= float(header["rho"][0]) if task == "anomaly" else 0
        if not np.isfinite([numbers.sum(), bias.sum()]).all():
            raise ValueError("a number is not finite")
        rule, output = _decision(header, task, classes)
    return LibsvmModel(
        sparse.csr_array(weights[:features].T),
        None,
        lambda rows: linear_svm(Expansion(rows.T, bias, rule)),
        output,
        ranges,
    )


def settled(original: Original, table: Table) -> Original:
    """With LIBLINEAR's answers for the rows whose one sum is 0 but for rounding.

    A one-class model's `rho` is often the very sum of a training row, so the order of the additions decides.
    """
    expansion = original.svm.expansion
    if expansion.rule != "sign":
        return original

    def positive(points: Floats) -> Array:
        return np.cumsum(points * expansion.weights.T, axis=1)[:, -1] + expansion.bias > 0

    def predict(rows: Table) -> Array:
        return original.output.decode(positive(original.points(original.values(rows))).astype(np.int64))

    points = original.points(original.values(table))
    sums = expansion.sums(points)[:, 0]
    room = CLEARANCE * (np.abs(points) @ np.abs(expansion.weights[:, 0]) + np.abs(expansion.bias))
    tied = np.abs(sums) < room
    moves = np.where(positive(points[tied]), room[tied], -room[tied]) - sums[tied]
    change = np.linalg.lstsq(np.column_stack([points[tied], np.ones(len(moves))]), moves)[0]
    moved = replace(
        expansion, weights=expansion.weights + change[:-1, None], bias=expansion.bias + change[-1]
    )
    return replace(original, svm=linear_svm(moved), predict=predict)


def _decision(header: dict[str, list[str]], task: str, classes: int) -> tuple[Rule, Output]:
    if task == "regression":
        return "value", Output("regression")
    if task == "anomaly":
        return "sign", Output("anomaly", (-1, 1))
    labels = tuple(map(int, header["label"]))
    if not len(set(labels)) == len(labels) == classes:
        raise ValueError(f"its label line does not match its {classes} classes")
    if classes == 2:
        return "sign", Output("classification", labels[::-1])
    return "argmax", Output("classification", labels)
