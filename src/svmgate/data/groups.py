"""Which rows belong on one side of a split: those of one id, or of one stretch of a log.

Where neighbouring rows are alike, a shuffled split scores a model on rows it has all but seen.
"""

import re

import numpy as np

from svmgate.base.arrays import Array, Floats, Ints
from svmgate.data.columns import Column
from svmgate.models.fitting.copies import linked
from svmgate.models.table import Table

# One each for training, validation and the score.
MIN_GROUPS = 3
# Ids that explain less of the rows' variance give way to a log's blocks.
TELLING = 0.02
BLOCKS = 30
MIN_ROWS = 40
LONG_RUN = 4
# Neighbours count as near copies when they are this much closer than two rows of one class.
NEAR = 0.4
# A class with fewer runs cannot give one to each of training, validation and the score.
MIN_RUNS = 3
PIECES = 6
# The name under which a folder's files compete with columns of ids.
FILES = "(file)"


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
            reason = f"the files make {groups.max() + 1:,}" if best == FILES else reason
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


def contiguous_blocks(table: Table, classes: Ints | None, time: Column | None) -> tuple[Ints, str] | None:
    """Each row's block and the reason for blocks, or None where rows may be shuffled."""
    rows = len(table)
    if rows < MIN_ROWS:
        return None
    order = np.arange(rows) if time is None else _time_order(time)
    labels = np.zeros(rows, dtype=np.int64) if classes is None else classes[order]
    changes = np.append(True, labels[1:] != labels[:-1])
    runs, counts = int(changes.sum()), np.bincount(labels)
    by_chance = 1 + rows - (counts.astype(float) ** 2).sum() / rows
    # With about one run a class, the file is only sorted by class.
    in_runs = 2 * len(counts) <= runs < by_chance / 2 and rows / runs >= LONG_RUN
    if time is not None:
        reason = f"column {time.name!r} holds times"
    elif in_runs:
        reason = "the labels come in runs"
    elif neighbour_distance(table, labels) < NEAR:
        reason = "neighbouring rows are near copies"
    else:
        return None

    starts = np.flatnonzero(changes)
    # Blocks end where runs end, so that no run is on both sides.
    cuts = starts[np.unique(starts * BLOCKS // rows, return_index=True)[1]].tolist()
    scarce = np.flatnonzero(np.bincount(labels[starts]) < MIN_RUNS)
    for label in scarce:
        members = np.flatnonzero(labels == label)
        pieces = PIECES if classes is not None else BLOCKS
        cuts += members[np.arange(pieces) * len(members) // pieces].tolist()
    if classes is not None and counts[scarce].sum() > rows / 10:
        reason += f"; a class with under {MIN_RUNS} runs had them cut, so new recordings may score lower"
    blocks = np.empty(rows, dtype=np.int64)
    blocks[order] = np.searchsorted(np.unique(cuts), np.arange(rows), side="right") - 1
    return blocks, reason


def neighbour_distance(table: Table, labels: Ints) -> float:
    """The distance between neighbours of one class, as a share of that between any two rows of one class."""
    random = np.random.default_rng(0)
    pairs = np.flatnonzero(labels[1:] == labels[:-1])
    if len(pairs) < MIN_ROWS / 2:
        return 1.0
    rows = random.permutation(pairs)[:2000]
    rows = rows[np.argsort(labels[rows], kind="stable")]
    alike = labels[rows[1:]] == labels[rows[:-1]]
    if not alike.any():
        return 1.0
    here = np.nan_to_num(table.values[rows])
    spread = np.where(np.ptp(here, axis=0) > 0, np.abs(here - here.mean(axis=0)).mean(axis=0), 1)

    def distance(steps: Floats) -> float:
        return float(np.abs(steps / spread).sum(axis=1).mean())

    strangers = distance((here[1:] - here[:-1])[alike])
    return distance(np.nan_to_num(table.values[rows + 1]) - here) / strangers if strangers else 1.0


def _time_order(time: Column) -> Ints:
    """The file's own order, unless it is shuffled and its times sort as numbers or ISO dates do."""
    sortable = time.words is None or re.match(r"\d{4}-\d\d-\d\d", time.words[0])
    steps = np.diff(time.present)
    if sortable and min((steps < 0).sum(), (steps > 0).sum()) > len(steps) / 5:
        return np.argsort(time.values, kind="stable")
    return np.arange(len(time.values))
