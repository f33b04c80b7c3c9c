"""Made-up tables of awkward shapes, each at its full size and at a tenth of its rows."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.datasets import make_classification

# Rows, features, classes, and the share of the rarest class.
SHAPES = {
    "small": (2000, 12, 3, None),
    "wide": (5000, 784, 10, None),
    "long": (500_000, 12, 3, None),
    "classes": (10_000, 24, 100, None),
    "rare": (20_000, 12, 2, 0.005),
}
SEED = 2


@dataclass(frozen=True, eq=False)
class Table:
    """Rows, and the CSV file that holds them."""

    X: np.ndarray
    y: np.ndarray
    path: Path

    def first(self, rows: int) -> Table:
        return _saved(self.X[:rows], self.y[:rows], self.path.with_stem(f"{self.path.stem}-{rows}"))


def tables(shape: str, folder: Path) -> tuple[Table, Table]:
    """A tenth of the rows, and all of them."""
    rows, features, classes, rare = SHAPES[shape]
    X, y = make_classification(
        rows,
        features,
        n_informative=min(features * 2 // 3, 24),
        n_redundant=features // 3,
        n_classes=classes,
        weights=rare and [1 - rare, rare],
        class_sep=2.0,
        flip_y=0,
        random_state=SEED,
    )
    whole = _saved(X, y, folder / f"{shape}.csv")
    return whole.first(rows // 10), whole


def _saved(X: np.ndarray, y: np.ndarray, path: Path) -> Table:
    pd.DataFrame(X).add_prefix("x").assign(label=y).to_csv(path, index=False, float_format="%.5g")
    return Table(X, y, path)
