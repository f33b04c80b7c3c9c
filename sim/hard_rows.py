"""Rows that users' data lacks, and on which a core is likeliest to differ from its model."""

import numpy as np

from svmgate.base.arrays import Array, Ints
from svmgate.models.model import Model

# Enough to bring two rows of many 32-bit fields to within a step of each other.
HALVINGS = 48


def hard_rows(model: Model, levels: Ints, count: int) -> Ints:
    """`count` rows: the support vectors, pairs astride a decision, and the fields' extremes."""
    rng, tops = np.random.default_rng(0), (1 << model.schema.widths) - 1
    anywhere = rng.integers(tops + 1, size=(count, len(tops)))
    like = rng.choice(levels, count)
    vectors = _support_rows(model, rng)[: count // 3]
    astride = _astride(model, np.vstack([like, anywhere]), count // 6, rng)
    corners = tops * rng.integers(2, size=like.shape)
    one_end = np.where(np.arange(count)[:, None] % len(tops) == rng.permutation(len(tops)), corners, like)
    extremes = np.stack([corners, one_end, anywhere], axis=1).reshape(-1, len(tops))
    return np.vstack([0 * tops, tops, vectors, astride, extremes])[:count]


def _support_rows(model: Model, rng: np.random.Generator) -> Ints:
    rows: Array | None = model.machine.support_rows()
    if rows is None and model.reference:
        rows = model.reference.support_rows()
    rows = np.empty((0, len(model.schema.widths))) if rows is None else rng.permutation(rows)
    return model.schema.quantise(rows)


def _astride(model: Model, rows: Ints, pairs: int, rng: np.random.Generator) -> Ints:
    """Up to `pairs` pairs of rows that are a step apart and have different answers, found by bisection."""

    def answers(levels: Ints) -> Ints:
        return model.machine.predict(levels).reshape(len(levels), -1)

    known, others = answers(rows), rng.permutation(len(rows))
    chosen = np.flatnonzero((known != known[others]).any(axis=1))[:pairs]
    near, far = rows[chosen], rows[others[chosen]]
    for _ in range(HALVINGS * bool(len(chosen))):
        middle = near + far + rng.integers(2, size=near.shape) >> 1
        same = (answers(middle) == known[chosen]).all(axis=1, keepdims=True)
        near, far = np.where(same, middle, near), np.where(same, far, middle)
    return np.vstack([near, far])
