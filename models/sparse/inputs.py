"""What the network may read: each feature's top bits, which are free, and thresholds, which are not."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
from sklearn.ensemble import RandomForestClassifier

from svmgate.models.arrays import Array, Ints, thread_count
from svmgate.models.bits import pack

TOP_BITS = 4
MAX_FEATURES = 256
THRESHOLDS = 192


@dataclass(frozen=True, eq=False)
class Inputs:
    """Input `i` is 1 where `level & masks[i] >= thresholds[i]` for feature `features[i]`.

    A mask of one bit reads that bit. A threshold's mask runs from the top of the field down to the
    threshold's lowest set bit. Input 0 is the constant 0.
    """

    features: Ints
    masks: Ints
    thresholds: Ints

    def __len__(self) -> int:
        return len(self.features)

    def words(self, levels: Ints) -> Array:
        """Every input's value, by row and by block of 64 inputs."""
        return pack(levels[:, self.features] & self.masks >= self.thresholds).view(np.int64)

    def chain(self, index: int) -> list[tuple[list[int], int]]:
        """The LUTs of a threshold, each as the bits it reads and its table. A bit needs none.

        The first compares the lowest four bits. Each other reads the LUT before it, then three more.
        """
        mask, threshold = int(self.masks[index]), int(self.thresholds[index])
        bits = [bit for bit in range(mask.bit_length()) if mask >> bit & 1]
        luts = []
        for start in range(0, len(bits) - 1, 3):
            group = bits[start + (start > 0) : start + 4]
            part = threshold >> group[0] & (1 << len(group)) - 1
            least, pins = (2 * part + 1, len(group) + 1) if start else (part, len(group))
            luts.append((group, sum((address % (1 << pins) >= least) << address for address in range(16))))
        return luts


def choose_inputs(levels: Ints, labels: Ints, widths: Ints, seed: int) -> Inputs:
    """The features that a small forest finds useful, and its best splits rounded to each price."""
    forest = RandomForestClassifier(
        12,
        max_features=min(levels.shape[1] // 3 + 1, 48),
        max_leaf_nodes=96,
        max_samples=len(levels) // 2,
        random_state=seed,
        n_jobs=thread_count(),
    ).fit(levels, labels)
    gains: Counter[tuple[int, int]] = Counter()
    for tree in (estimator.tree_ for estimator in forest.estimators_):
        impurity = tree.impurity * tree.weighted_n_node_samples
        for node in np.flatnonzero(tree.children_left >= 0):
            gain = impurity[node] - impurity[tree.children_left[node]] - impurity[tree.children_right[node]]
            feature = int(tree.feature[node])
            width = int(widths[feature])
            steps = [1 << max(width - bits, 0) for bits in range(4, width + 3, 3)]
            for threshold in {step * round((tree.threshold[node] + 0.5) / step) for step in steps}:
                if 0 < threshold < 1 << width and threshold != 1 << width - 1:
                    gains[feature, threshold] += gain

    rows = [(0, 0, 1)]
    ranked = np.argsort(-forest.feature_importances_, kind="stable")
    for feature in sorted(ranked[np.ptp(levels, axis=0)[ranked] > 0][:MAX_FEATURES].tolist()):
        rows += [(feature, 1 << bit, 1) for bit in range(max(widths[feature] - TOP_BITS, 0), widths[feature])]
    for feature, threshold in sorted(split for split, _ in gains.most_common(THRESHOLDS + -len(rows) % 64)):
        rows.append((feature, (1 << widths[feature]) - (threshold & -threshold), threshold))
    return Inputs(*np.array(rows, np.int64).T.copy())
