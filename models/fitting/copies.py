"""Find rows that are copies of each other, on which a score would only measure memory."""

import numpy as np

from svmgate.base.arrays import Floats, Ints

# A column with no more values than this is a set of states, however they are spaced.
STATES = 16
FEW_PATTERNS = 32
# Near copies are looked for in this many dimensions, among the neighbours of a sample of rows.
DIMENSIONS, PROBES, NEIGHBOURS = 12, 300, 64
# Each row is then linked to at most this many.
LINKS = 12
# They lie within this share of the usual distance between rows, and other rows lie GAP times as far.
NEAR, GAP = 0.12, 2.5
# With fewer clusters than this for each class, the clusters are the classes' own shape.
CLUSTERS = 8


def find_copies(values: Floats, strata: Ints) -> Ints:
    """A number for each row, which it shares with its copies, whatever their labels.

    Repeats that new rows would show too are no copies: those of a table that holds most of the rows
    that its columns allow, and a row that makes up most of its class, such as a sensor's at rest.
    """
    rows = np.arange(len(values))
    # Adding zero gives 0 and -0 the same bytes.
    cells = np.add(values, 0.0, order="C")
    cells[np.isnan(cells)] = np.inf
    whole = cells.view(np.dtype((np.void, cells[0].nbytes))).ravel()
    _, first, copies = np.unique(whole, return_index=True, return_inverse=True)
    if len(first) < len(rows) and _repeats_by_chance(cells, len(first)):
        return rows
    if len(first) >= (least := CLUSTERS * len(np.unique(strata))):
        near = _near_copies(cells[first])
        copies = near[copies] if near.max() >= least else copies
    _, pair, counts = np.unique(strata * len(rows) + copies, return_inverse=True, return_counts=True)
    usual = counts[pair] > np.maximum(np.bincount(strata)[strata] / 2, 4)
    return np.where(np.isin(copies, copies[usual]), len(rows) + rows, copies)


def linked(first: Ints, second: Ints, count: int) -> Ints:
    """A number for each of `count` items, which it shares with all that a chain of pairs leads to."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    pairs = coo_array((np.ones(len(first), bool), (first, second)), shape=(count, count))
    return connected_components(pairs, directed=False)[1].astype(np.int64)


def _repeats_by_chance(cells: Floats, patterns: int) -> bool:
    """Whether the columns hold too little information to tell many more rows apart than there are."""
    # Few patterns leave none to spare, so they get room for columns that depend on each other.
    bits = np.log2(patterns) * (2 if patterns <= FEW_PATTERNS else 1) + 1
    for column in cells.T:
        seen, counts = np.unique(column, return_counts=True)
        bits += counts @ np.log2(counts / len(cells)) / len(cells)
        if len(seen) > STATES:
            steps = np.diff(seen[np.isfinite(seen)])
            bits -= np.log2(np.median(steps) / steps.min())
        if bits < 0:
            return False
    return True


def _near_copies(cells: Floats) -> Ints:
    """Number distinct rows so that those which differ by a trace of noise share a number.

    In any continuous spread, a wider radius holds more neighbours. Around copies it holds no more.
    """
    from scipy.spatial import KDTree

    rng = np.random.default_rng(0)
    probes = rng.permutation(len(cells))[:PROBES]
    known = np.where(np.isfinite(cells[probes]), cells[probes], 0)
    centre = np.median(known, axis=0)
    spread = np.quantile(np.abs(known - centre), 0.9, axis=0)
    spread = np.where(spread > 0, spread, np.ptp(known, axis=0))
    points = cells - centre
    np.clip(np.divide(points, np.where(spread > 0, spread, 1), out=points), -1e6, 1e6, out=points)
    if points.shape[1] > DIMENSIONS:
        points = points @ rng.normal(size=(points.shape[1], DIMENSIONS))
    # A missing cell is as far from any reading as the clip allows, so it must not set the usual distance.
    steps = np.linalg.norm(np.diff(points[probes], axis=0), axis=1)
    usual = np.median(steps[steps < 1e4]) if (steps < 1e4).any() else 0
    tree = KDTree(points, balanced_tree=False)
    distances = tree.query(points[probes], NEIGHBOURS, distance_upper_bound=GAP * NEAR * usual)[0][:, 1:]
    radii = NEAR * usual * 0.8 ** np.arange(60)[::-1]
    inside, around = ((distances[..., None] <= reach).sum(axis=1) for reach in (radii, GAP * radii))
    alone = ((inside > 0) & (inside == around) & (around < NEIGHBOURS - 1)).sum(axis=0)
    clear = alone >= np.maximum(10, 0.8 * (around > 0).sum(axis=0))
    if not clear.any():
        return np.arange(len(cells))
    radius = radii[np.argmax(clear & (alone >= 0.99 * alone[clear].max()))]
    # In the tree's own order, one search finds the memory that the last one read.
    found = tree.query(points[tree.indices], LINKS, distance_upper_bound=1.5 * radius)[1]
    row, rank = np.nonzero(found < len(cells))
    return linked(tree.indices[row], found[row, rank], len(cells))
