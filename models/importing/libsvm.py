"""Read LIBSVM's model files and `svm-scale`'s range files."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from svmgate.base.arrays import Floats
from svmgate.base.errors import BadInput
from svmgate.base.files import readable
from svmgate.models.arithmetic.expansion import Expansion
from svmgate.models.fitting.svms import kernel_svm, rescaled
from svmgate.models.importing.fold import Fold
from svmgate.models.importing.original import USUAL_SCORE, Original
from svmgate.models.model import Output
from svmgate.models.reference import Svm

KERNELS: dict[str, Any] = {"linear": "linear", "polynomial": "poly", "rbf": "rbf", "sigmoid": "sigmoid"}
TASKS = {"c_svc": "classification", "nu_svc": "classification", "one_class": "anomaly"}
TASKS |= {"epsilon_svr": "regression", "nu_svr": "regression"}
# The most cells that the support vectors may take once their zeros are written out.
MAX_CELLS = 1 << 26


@dataclass(frozen=True, eq=False)
class Ranges:
    """What `svm-scale` does: feature `indices[i]` becomes `scale[i] * x + shift[i]`, and any other 0.

    `target` is the same pair for the values that a regressor learnt.
    """

    indices: list[int]
    scale: Floats
    shift: Floats
    target: tuple[float, float]


@dataclass(frozen=True, eq=False)
class LibsvmModel:
    """A model file of LIBSVM or LIBLINEAR. Rows may have more features than it shows.

    `svm_of` gives the model for its `vectors` once they are written out. LIBLINEAR's are its weights, and
    have no `first_index`.
    """

    vectors: sparse.csr_array
    first_index: int | None
    svm_of: Callable[[Floats], Svm]
    output: Output
    ranges: Ranges | None

    @property
    def of_liblinear(self) -> bool:
        return self.first_index is None

    def original(self, columns: int) -> Original:
        """The model for rows of `columns` features, or of as many as it needs."""
        columns = max(columns, self.vectors.shape[1], max(self.ranges.indices) + 1 if self.ranges else 1)
        if columns * max(self.vectors.shape[0], 1) > MAX_CELLS:
            raise BadInput(f"{self.vectors.shape[0]} support vectors of {columns} features are too many")
        vectors = np.zeros((self.vectors.shape[0], columns))
        vectors[:, : self.vectors.shape[1]] = self.vectors.toarray()
        fold = Fold.identity(columns)
        if self.ranges:
            for index in np.setdiff1d(np.flatnonzero(vectors.any(axis=0)), self.ranges.indices):
                raise BadInput(f"the model uses feature {index + 1}, which its range file lacks")
            fold = fold.select(np.array(self.ranges.indices)).scaled(self.ranges.scale, self.ranges.shift)
            vectors = vectors[:, self.ranges.indices]
        svm = self.svm_of(vectors)
        if self.ranges and self.output.task == "regression":
            scale, shift = self.ranges.target
            svm = rescaled(svm, 1 / scale, -shift / scale)
        names = tuple(f"x{index}" for index in range(columns))
        if self.of_liblinear:
            return Original(names, False, fold, svm, self.output, usual_score=USUAL_SCORE)
        return Original(names, False, fold, svm, self.output, vectors=vectors)


def read_libsvm(path: Path, ranges: Ranges | None) -> LibsvmModel:
    with parsing(path, "a LIBSVM model"):
        header, body = read_parts(path, "SV")
        if header["kernel_type"] == ["precomputed"]:
            raise BadInput(f"{path} has a precomputed kernel; use linear, rbf, polynomial or sigmoid")
        weights, vectors, first_index = _read_vectors(body, count_classes(path, header) - 1)
        if len(weights) != int(header["total_sv"][0]):
            raise ValueError(f"it has {len(weights)} of {header['total_sv'][0]} support vectors")
        expansion, output = _decision(header, weights)
        kernel = KERNELS[header["kernel_type"][0]]
        gamma = 1.0 if kernel == "linear" else float(header["gamma"][0])
        coef0 = float(header["coef0"][0]) if kernel in ("poly", "sigmoid") else 0.0
        degree = int(header["degree"][0]) if kernel == "poly" else 3
        if not np.isfinite([gamma, coef0, weights.sum(), vectors.sum(), expansion.bias.sum()]).all():
            raise ValueError("a number is not finite")
        if min(gamma, degree) < 0:
            raise ValueError("gamma or the degree is negative")
    svm_of = partial(kernel_svm, expansion=expansion, kernel=kernel, gamma=gamma, coef0=coef0, degree=degree)
    return LibsvmModel(vectors, first_index, svm_of, output, ranges)


def read_parts(path: Path, divider: str) -> tuple[dict[str, list[str]], str]:
    """The values of each key in the lines above `divider`, and the text below."""
    head, *body = re.split(rf"(?m)^[ \t]*{divider}[ \t]*$", path.read_text("utf-8-sig"), maxsplit=1)
    # A file that was cut within its last number would otherwise give another number.
    if not body or not body[0][-1:].isspace():
        raise ValueError("it ends early, or its last line has no end")
    return {key: values for key, *values in map(str.split, filter(str.strip, head.splitlines()))}, body[0]


def count_classes(path: Path, header: dict[str, list[str]]) -> int:
    if (classes := int(header["nr_class"][0])) < 2:
        raise BadInput(f"{path} was trained on one class, so it has nothing to decide")
    return classes


@contextmanager
def parsing(path: Path, kind: str) -> Iterator[None]:
    try:
        with readable(path):
            yield
    except BadInput:
        raise
    except KeyError as error:
        raise BadInput(f"{path} is damaged or is not {kind} ({error} is missing or unknown)") from error
    except (ValueError, IndexError, ArithmeticError) as error:
        raise BadInput(f"{path} is damaged or is not {kind} ({error})") from error


def _read_vectors(body: str, weights_each: int) -> tuple[Floats, sparse.csr_array, int]:
    """Lines of weights followed by `index:value` pairs: the weights, the vectors, and the first index."""
    lines = [line.split() for line in body.splitlines() if line.strip()]
    weights = np.array([line[:weights_each] for line in lines], float).reshape(len(lines), weights_each)
    pairs = [pair.split(":") for line in lines for pair in line[weights_each:]]
    indices = np.array([int(index) for index, _ in pairs], dtype=np.int64)
    # LIBSVM also accepts files that count from 0, as scikit-learn writes them.
    first_index = int(indices.min(initial=1) > 0)
    indices -= first_index
    ends = np.cumsum([0, *(len(line) - weights_each for line in lines)])
    values = np.array([value for _, value in pairs], dtype=np.float64)
    if indices.min(initial=0) < 0:
        raise ValueError("a feature's index is negative")
    shape = len(lines), indices.max(initial=0) + 1
    return weights, sparse.csr_array((values, indices, ends), shape=shape), first_index


def _decision(header: dict[str, list[str]], weights: Floats) -> tuple[Expansion, Output]:
    bias = -np.array(header["rho"], dtype=np.float64)
    classes = weights.shape[1] + 1
    if len(bias) != classes * (classes - 1) // 2:
        raise ValueError(f"{classes} classes and {len(bias)} values of rho")
    task = TASKS[header["svm_type"][0]]
    if task == "regression":
        return Expansion(weights, bias, "value"), Output("regression")
    if task == "anomaly":
        return Expansion(weights, bias, "sign"), Output("anomaly", (-1, 1))
    # Labels keep the file's order, as a tied vote goes to the first.
    labels, counts = tuple(map(int, header["label"])), list(map(int, header["nr_sv"]))
    if len(set(labels)) != classes or len(counts) != classes or sum(counts) != len(weights):
        raise ValueError("its label and nr_sv lines do not match its classes and support vectors")
    if classes == 2:
        return Expansion(weights, bias, "sign"), Output("classification", labels[::-1])
    groups = np.repeat(np.arange(classes), counts)
    return Expansion(weights, bias, "vote", groups), Output("classification", labels)


def read_ranges(path: Path) -> Ranges:
    with parsing(path, "an svm-scale range file"):
        words = path.read_text("utf-8-sig").split()
        if not words:
            raise ValueError("it is empty")
        target = (1.0, 0.0)
        if words[0] == "y":
            target = _line_through(*map(float, words[1:5]))
            words = words[5:]
        if words[0] != "x":
            raise ValueError("it has no line 'x'")
        lower, upper = map(float, words[1:3])
        rows = np.array(words[3:], dtype=np.float64).reshape(-1, 3)
        if not np.isfinite(rows).all() or rows[:, 0].min() < 1 or not lower < upper:
            raise ValueError("an index or a limit is out of range")
        spans = {int(index) - 1: (least, most) for index, least, most in rows.tolist() if least != most}
        scale, shift = np.array([_line_through(lower, upper, *span) for span in spans.values()]).T
    return Ranges(list(spans), scale, shift, target)


def _line_through(lower: float, upper: float, least: float, most: float) -> tuple[float, float]:
    """The scale and shift that take `least` to `lower` and `most` to `upper`."""
    scale = (upper - lower) / (most - least)
    return scale, lower - scale * least
