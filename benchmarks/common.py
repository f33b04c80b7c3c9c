"""What the benchmarks share: the public data, the peers' split, timing and tables."""

import os
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn import datasets
from sklearn.model_selection import train_test_split

ROOT = Path(__file__).resolve().parents[1]
DATA = Path(os.environ.get("SVMGATE_DATA", ROOT.parent / "shared" / "data"))
IMAGES = ROOT / "docs" / "img"
BUNDLED = ("breast_cancer", "digits", "iris", "wine")
# Sets that are no plain `NAME.csv`: their file, and how pandas reads it.
SPELLINGS = {
    "ecoli": ("formats/ecoli.data", {"sep": r"\s+", "header": None, "index_col": 0}),
    "winequality": ("formats/winequality-red.csv", {"sep": ";"}),
}


def data_file(name: str) -> Path:
    """A file of the public data folder. Without it, the benchmark fails."""
    if not (DATA / name).exists():
        raise SystemExit(f"error: no {name} in {DATA}; name the folder that holds it in SVMGATE_DATA")
    return DATA / name


def labelled(name: str) -> tuple[np.ndarray, np.ndarray]:
    """The rows and class numbers of a set of scikit-learn, one of the data folder, or a CSV file."""
    if name in BUNDLED:
        return getattr(datasets, f"load_{name}")(return_X_y=True)
    file, options = SPELLINGS.get(name, (f"{name}.csv", {}))
    table = pd.read_csv(name if name.endswith(".csv") else data_file(file), **options)
    return table.iloc[:, :-1].to_numpy(), np.unique(table.iloc[:, -1].to_numpy(), return_inverse=True)[1]


def split(name: str) -> list[Any]:
    """X_train, X_test, y_train, y_test as the peers were measured: 70/30, stratified, seed 0."""
    X, y = labelled(name)
    return train_test_split(X, y, test_size=0.3, stratify=y, random_state=0)


def best_time(call: Callable[[], object], repeats: int = 3) -> float:
    """The shortest of several runs, in seconds."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return min(times)


def print_table(rows: Sequence[dict[str, object]]) -> None:
    """Print rows as the Markdown table that the docs hold."""
    columns = list(dict.fromkeys(key for row in rows for key in row))
    print("| " + " | ".join(columns) + " |\n" + "|---" * len(columns) + "|")
    for row in rows:
        print("| " + " | ".join(str(row.get(column, "")) for column in columns) + " |")
    print(flush=True)
