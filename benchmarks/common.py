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


def data_file(name: str) -> Path:
    """A file of the public data folder. Without it, the benchmark says so and stops."""
    if not (DATA / name).exists():
        print(f"skipped: no {name} in {DATA}; name the folder that holds it in SVMGATE_DATA")
        raise SystemExit(0)
    return DATA / name


def split(name: str) -> list[Any]:
    """X_train, X_test, y_train, y_test as the peers were measured: 70/30, stratified, seed 0."""
    if hasattr(datasets, f"load_{name}") and name != "diabetes":
        X, y = getattr(datasets, f"load_{name}")(return_X_y=True)
    else:
        table = pd.read_csv(name if name.endswith(".csv") else data_file(f"{name}.csv"))
        X, y = table.iloc[:, :-1].to_numpy(), table.iloc[:, -1].to_numpy()
    y = np.unique(y, return_inverse=True)[1]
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
