"""Which rows belong on one side of a split: those of one id, or of one stretch of a log."""

import numpy as np

from svmgate.base.arrays import Array, Ints
from svmgate.data.columns import Column
from svmgate.data.order import contiguous_blocks
from svmgate.models.fitting.copies import linked
from svmgate.models.table import Table

# One each for training, validation and the score.
MIN_GROUPS = 3
# Ids that explain less of the rows' variance give way to a log's blocks.
TELLING = 0.02


def find_groups(
    table: Table, target: Array | None, ids: list[Column], time: Column | None
) -> tuple[Ints | None, dict[str, str]]:
    """Each row's group, and an account of the split. `target` holds class numbers, or floats to predict."""
    classes = target if target is not None and target.dtype.kind == "i" else None
    numbered = {
        column.name: np.unique(column.values, return_inverse=True, equal_nan=False)[1] for column in ids
    }
    usable = {name: groups for name, groups in numbered.items() if _can_split(groups, classes)}
    telling = {name: _explained(groups, table, target) for name, groups in usable.items()}
    blocks = contiguous_blocks(table, classes, time)
    if usable:
        best, *rivals = sorted(usable, key=lambda name: -telling[name])
        groups = usable[best]
        if not blocks or (telling[best] > TELLING and 2 * (groups.max() + 1) <= len(table)):
            for rival in rivals:
                joined = linked(groups, len(table) + usable[rival], 2 * len(table))[groups]
                joined = np.unique(joined, return_inverse=True)[1]
                # Sessions within patients join up into patients, but trials across them would join all.
                if np.bincount(joined).max() <= len(table) / 5 and _can_split(joined, classes):
                    groups = joined
            reason = f"column {best!r} repeats its ids, which make {groups.max() + 1:,}"
            return groups, {"kind": "groups", "reason": reason}
    if blocks:
        return blocks[0], {"kind": "contiguous blocks", "reason": blocks[1]}
    return None, {"kind": "shuffled", "reason": "neighbouring rows show no sign of being alike"}


def _can_split(groups: Ints, classes: Ints | None) -> bool:
    """Whether groups repeat, and can be held back without taking most classes with them."""
    count = groups.max() + 1
    if not MIN_GROUPS <= count < len(groups) or np.bincount(groups).max() > 0.8 * len(groups):
        return False
    if classes is None:
        return True
    spread = np.bincount(np.unique(classes * count + groups) // count)
    return bool((spread[classes] > 1).mean() > 0.5)


def _explained(groups: Ints, table: Table, target: Array | None) -> float:
    """The share of the variance that the groups explain beyond chance, in the label and some features."""
    sizes, shares = np.bincount(groups), []
    for values in [*table.values.T[:20], *([] if target is None else [target])]:
        centred = np.nan_to_num(values - np.nanmean(values))
        if total := centred @ centred:
            shares.append((np.bincount(groups, centred) ** 2 / sizes).sum() / total)
    return float(np.mean(shares or [0])) - (len(sizes) - 1) / (len(groups) - 1)
