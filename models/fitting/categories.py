"""Choose the fields of a column of words."""

import logging

import numpy as np

from svmgate.base.arrays import Array, Floats, Ints
from svmgate.models.schema import Feature

log = logging.getLogger(__name__)

# Up to this many words always get a bit each, and no column gets more bits than the second number.
FEW_WORDS, MOST_BITS = 64, 256
MEAN_WIDTH = 8


def word_fields(
    name: str, column: int, cells: Floats, words: tuple[str, ...], y: Array | None
) -> list[Feature]:
    """Two words share a field, with missing half way between. More get a bit each, and many a mean label."""
    present = ~np.isnan(cells)
    used, index, counts = np.unique(cells[present].astype(np.int64), return_inverse=True, return_counts=True)
    seen = [words[at] for at in used]
    if len(seen) <= 2:
        return [
            Feature(name, column, 2, fill=1, codes={word: 2 * at for at, word in enumerate(sorted(seen))})
        ]
    fields, least = [], 1.0
    if len(seen) > FEW_WORDS:
        for at, target in enumerate([] if y is None else _targets(y[present])):
            if coded := _mean_codes(index, counts, target):
                codes = dict(zip(seen, coded[1:], strict=True))
                fields.append(Feature(f"{name} mean {at}", column, MEAN_WIDTH, fill=coded[0], codes=codes))
        # Beside its mean, a common word keeps its bit: it may change what the other columns say.
        least = max(len(index) / (FEW_WORDS / 2) if fields else 0, 2)
    ranked = sorted(zip(-counts, seen, strict=True))[:MOST_BITS]
    common = sorted(word for count, word in ranked if -count >= least)
    if not fields and (rest := sorted(set(seen) - set(common))):
        log.info("Column %r has %s categories; the %s rarest share one bit", name, len(seen), len(rest))
        fields = [Feature(f"{name} is rare", column, 1, codes=dict.fromkeys(rest, 1))]
    return [Feature(f"{name}={word}", column, 1, codes={word: 1}) for word in common] + fields


def _targets(y: Array) -> list[Floats]:
    """The values themselves, or 1 for the rows of each common class. Of two classes, one tells all."""
    if y.dtype.kind == "f":
        return [y]
    classes, counts = np.unique(y, return_counts=True)
    common = np.sort(classes[np.argsort(-counts, kind="stable")[:FEW_WORDS]])
    return [(y == label).astype(np.float64) for label in common[len(common) <= 2 :]]


def _mean_codes(index: Ints, counts: Ints, target: Floats) -> list[int]:
    """Levels for the mean of `target` over all rows, then for each word; none if chance explains them.

    A word's mean holds its own rows' labels, which a model would learn to trust. So the words must differ
    by twice the variance that chance gives, and each mean is shrunk by the share that chance has in it.
    """
    spare = len(index) - len(counts)
    means = np.bincount(index, target - target.mean()) / counts
    between = counts @ means**2 / (len(counts) - 1)
    within = np.sum((target - target.mean() - means[index]) ** 2) / max(spare, 1)
    if spare < FEW_WORDS or between <= 2 * within or not np.ptp(target):
        return []
    shrunk = np.append(0, means * counts / (counts + counts.mean() * within / (between - within)))
    return np.rint((shrunk - shrunk.min()) / np.ptp(shrunk) * (2**MEAN_WIDTH - 1)).astype(int).tolist()
