"""Measure a machine's distance from its float model, and choose its precision by that."""

from collections.abc import Callable
from functools import cache

import numpy as np

from svmgate.base.arrays import Array
from svmgate.models.arithmetic.multiplier import Multiplier

# Beyond six fraction bits, each multiplier needs a block RAM for its table.
FRACTION_BITS = (3, 4, 5, 6)
PRODUCT_BITS = (7, 9, 11, 13, 15, 18, 22, 26, 30)

# What training asks for on probe rows. Users' rows lie further from the boundary, and agree better.
TRAINING_AGREEMENT = 0.997


def recalls(expected: Array, got: Array) -> Array:
    """For each class in `expected`, the share of its rows that `got` has right."""
    _, index = np.unique(expected, return_inverse=True)
    return np.bincount(index, expected == got) / np.bincount(index)


def merit(expected: Array, got: Array) -> float:
    """The mean of accuracy and balanced accuracy: what settings are chosen by."""
    return float(np.mean(expected == got) + recalls(expected, got).mean()) / 2


def probe_rows(rows: Array, count: int, seed: int = 0, y: Array | None = None) -> Array:
    """Rows like unseen ones: each takes a quarter of its cells from a second row (of its class in `y`).

    Training pushes its own rows away from the boundary, so they alone would flatter a narrow format.
    """
    rng = np.random.default_rng(seed)
    first, second = rng.integers(len(rows), size=(2, count))
    if y is not None:
        order, sizes = np.argsort(y, kind="stable"), np.bincount(y)
        second = order[(np.cumsum(sizes) - sizes)[y[first]] + second % sizes[y[first]]]
    return np.where(rng.random((count, rows.shape[1])) < 0.25, rows[second], rows[first])


def narrowest[T](
    build: Callable[[Multiplier], T],
    score: Callable[[T], float],
    target: float,
    fraction_bits: int | None = None,
    product_bits: int | None = None,
    ladder: tuple[int, ...] = FRACTION_BITS,
) -> T:
    """What `build` gives for the narrowest multiplier that scores `target`.

    If none does, the one with most fraction bits is returned. A width that is given stays as given.
    """

    @cache
    def attempt(fraction: int, product: int) -> tuple[T, float]:
        built = build(Multiplier(fraction, product))
        return built, score(built)

    fractions = (fraction_bits,) if fraction_bits else ladder
    products = (product_bits,) if product_bits else PRODUCT_BITS
    fraction = next((f for f in fractions if attempt(f, products[-1])[1] >= target), None)
    if fraction is None:
        fraction = fractions[-1]
        # Wider products that gain next to nothing are not worth their cells.
        target = min(target, attempt(fraction, products[-1])[1] - (1 - target) / 4)
    return next(attempt(fraction, p)[0] for p in products if attempt(fraction, p)[1] >= target)
