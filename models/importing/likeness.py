"""Refuse rows that a model cannot have been fitted on, such as raw rows for a model of scaled ones."""

import numpy as np
from scipy.spatial.distance import cdist

from svmgate.base.arrays import Array, Floats
from svmgate.base.errors import BadInput
from svmgate.models.importing.original import Original
from svmgate.models.reference import KernelReference
from svmgate.models.table import Table

# Fewer rows or support vectors than FEW say little of a spread.
SAMPLE_ROWS, FEW = 300, 10
# Rows are far at this many times the support vectors' radius, or further with fewer other signs.
FAR, VERY_FAR, REMOTE = 2, 5, 25
# An RBF kernel has vanished at this exponent.
VANISHED = 4
# Rows that are scaled twice spread this many times less than the support vectors.
SQUEEZED = 10
# A linear model that merely learnt nothing gives its one answer with less than this score.
SURE_SCORE = 1.5


def require_like_training(original: Original, table: Table, y: Array | None) -> None:
    """One answer alone refuses nothing, as the rows may be few or of one class."""
    rows = np.random.default_rng(0).permutation(len(table))[:SAMPLE_ROWS]
    values, vectors = original.values(table.take(rows)), original.vectors
    points, labels = original.points(values), None if y is None else y[rows].astype(str)
    stuck, wrong = _symptoms(original.output.task, original.answers(values), labels)
    if vectors is None and original.output.task == "regression":
        unlike = bool(np.isfinite(original.usual_score)) and _far_off(original.answers(values), labels)
    elif vectors is None:
        least = np.abs(original.svm.expansion.sums(points)).max(axis=1).min()
        unlike = stuck and least > (SURE_SCORE if wrong else original.usual_score)
    elif len(vectors) < 2:
        unlike = False
    elif (nearest := cdist(points, vectors).min(axis=1)).min() <= 1e-4 * np.median(_radii(vectors)):
        # A support vector among the rows shows that they are the training rows.
        unlike = False
    else:
        unlike = (
            (wrong and not _alike(points, vectors))
            or _far(original, points, vectors, float(np.median(nearest)), stuck)
            or (_scaled_twice(values, points, vectors) and nearest.min() > _radii(points).max())
        )
    if unlike:
        raise BadInput(
            "the rows are unlike those that the model was fitted on, so its answers mean nothing. Give "
            "unscaled rows, and with them the scaling: the file that svm-scale -s saved as --range, or "
            "the whole pipeline. If they are right, add some training rows of each class"
        )


def _symptoms(task: str, answers: Array, labels: Array | None) -> tuple[bool, bool]:
    """Whether the rows get one answer that their labels do not explain, and whether it must be wrong."""
    stuck = len(answers) >= FEW and _commonest(answers) >= 0.95
    if task == "anomaly":
        outliers = labels is not None and np.isin(labels, ["-1", "-1.0"]).mean() > 0.5
        return (bool(stuck and answers.mean() < 0.5 and not outliers),) * 2
    if labels is None:
        return stuck, False
    return (stuck and task == "classification" and _commonest(labels) <= 0.75,) * 2


def _far_off(answers: Floats, labels: Array | None) -> bool:
    """Whether a regressor misses by many times the size of the rows' own values."""
    values = np.empty(0) if labels is None else labels.astype(np.float64)
    if (known := np.isfinite(values)).sum() < FEW:
        return False
    return bool(np.median(np.abs(answers - values)[known]) > VERY_FAR * np.abs(values[known]).max() > 0)


def _far(original: Original, points: Floats, vectors: Floats, nearest: float, stuck: bool) -> bool:
    svm, task = original.svm, original.output.task
    distance, radius = np.median(_radii(points, vectors)), _radii(vectors).max()
    # svm-scale maps to -1..1 or 0..1.
    unscaled = np.abs(vectors).max() <= 1 + 1e-6 and np.median(np.abs(points).max(axis=1)) > FAR
    unseen = isinstance(svm, KernelReference) and svm.kernel == "rbf" and svm.gamma * nearest**2 > VANISHED
    many = len(vectors) >= FEW
    if (unscaled and (stuck or many)) or (unseen and (stuck or task != "anomaly")):
        return bool(distance > FAR * radius)
    return bool(many and distance > (VERY_FAR if stuck or task == "regression" else REMOTE) * radius)


def _scaled_twice(values: Floats, points: Floats, vectors: Floats) -> bool:
    """Whether the rows lie among the support vectors as they stand, and shrink to a dot when scaled."""
    if values.shape != points.shape or len(values) < FEW:
        return False
    raw, scaled, usual = (_radii(rows).max() for rows in (values, points, vectors))
    among = _radii(values, vectors).max() <= VERY_FAR * usual
    return bool(among and SQUEEZED * scaled < min(raw, usual) and usual < SQUEEZED * raw)


def _alike(points: Floats, vectors: Floats) -> bool:
    """Whether both lie about as far from their own middle as from the other's."""
    pairs = [np.median(_radii(rows, others)) for rows in (points, vectors) for others in (points, vectors)]
    return bool(max(pairs) <= FAR * min(pairs))


def _radii(rows: Floats, others: Floats | None = None) -> Floats:
    """Each row's distance from the middle of `others`, or of the rows."""
    return np.linalg.norm(rows - np.median(rows if others is None else others, axis=0), axis=1)


def _commonest(values: Array) -> float:
    return float(np.unique(values, return_counts=True)[1].max() / len(values))
