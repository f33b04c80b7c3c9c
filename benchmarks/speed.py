"""Time everything that a user waits for, on made-up tables that nothing was tuned to.

python -m benchmarks.speed [--shapes NAME...] [--engines NAME...] [--parts NAME...]

Commands run as a user runs them, with an empty build cache, and report seconds / peak MB. Each table is
also run at a tenth of its rows, which gives the growth. The whole run takes about two hours on two cores.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import skops.io
from sklearn.datasets import make_classification
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import svmgate
from benchmarks.common import best_time, print_table

# Rows, features, classes, and the share of the rarest class.
SHAPES = {
    "small": (2000, 12, 3, None),
    "wide": (5000, 784, 10, None),
    "long": (500_000, 12, 3, None),
    "classes": (10_000, 24, 100, None),
    "rare": (20_000, 12, 2, 0.005),
}
ESTIMATORS = {
    "lns": "LNSClassifier",
    "sparse": "SparseClassifier",
    "bvm": "BitvectorClassifier",
    "evp": "EVPClassifier",
    "fastfood": "FastfoodClassifier",
}
PARTS = ("train", "predict", "hardware", "estimator", "others")
# Exact SVM training is quadratic, so the peer gets at most this many rows.
PEER_ROWS = 10_000
Row = dict[str, object]


def table(shape: str, rows: int) -> tuple[np.ndarray, np.ndarray]:
    _, features, classes, rare = SHAPES[shape]
    informative = min(features * 2 // 3, 24)
    weights = rare and [1 - rare, rare]
    return make_classification(
        rows, features, n_informative=informative, n_redundant=features // 3, n_classes=classes,
        weights=weights, class_sep=2.0, flip_y=0, random_state=1,
    )  # fmt: skip


def save(path: Path, X: np.ndarray, y: np.ndarray) -> Path:
    pd.DataFrame(X).add_prefix("x").assign(label=y).to_csv(path, index=False, float_format="%.5g")
    return path


def command(folder: Path, *arguments: object) -> tuple[float, float, dict]:
    """Seconds, peak megabytes, and the JSON result (empty if the command failed)."""
    line = [Path(sys.executable).with_name("svmgate"), *map(str, arguments), "--json"]
    with (folder / "result.json").open("w+") as output:
        start = time.perf_counter()
        process = subprocess.Popen(line, stdout=output, stderr=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        seconds, process.returncode = time.perf_counter() - start, status
        output.seek(0)
        return seconds, usage.ru_maxrss / 1024, {} if status else json.load(output)


def cost(seconds: float, megabytes: float, result: dict) -> str:
    return f"{seconds:.1f} / {megabytes:.0f}" if result else "failed"


def beside(ours, peer, X: np.ndarray) -> Row:
    """Microseconds a row, alone and in a batch, and how many times faster than the peer that is."""
    batch = np.resize(X, (min(1_000_000, 20_000_000 // X.shape[1]), X.shape[1]))
    one = [best_time(lambda model=model: model.predict(X[:1]), 200) for model in (ours, peer)]
    many = (
        best_time(lambda: ours.predict(batch), 1) / len(batch),
        best_time(lambda: peer.predict(batch[:2000])) / 2000,
    )
    return {
        "one row, us": f"{1e6 * one[0]:.0f} ({one[1] / one[0]:.1f}x)",
        "batch, us": f"{1e6 * many[0]:.2f} ({many[1] / many[0]:.0f}x)",
    }


def engine_rows(folder: Path, shape: str, engines: list[str], parts: list[str]) -> Iterator[Row]:
    X, y = table(shape, SHAPES[shape][0])
    whole, tenth = save(folder / "whole.csv", X, y), save(folder / "tenth.csv", X[::10], y[::10])
    few, model = save(folder / "few.csv", X[:100], y[:100]), folder / "model"
    peer = SVC().fit(X[:PEER_ROWS], y[:PEER_ROWS]) if {"predict", "estimator"} & set(parts) else None
    for engine in engines:
        row: Row = {"shape": shape, "engine": engine}
        less = command(folder, "train", tenth, "-o", model, "--engine", engine) if "train" in parts else None
        trained = command(folder, "train", whole, "-o", model, "--engine", engine)
        row |= {"accuracy": f"{trained[2].get('accuracy', 0):.1%}", "train": cost(*trained)}
        if less:
            row["growth"] = f"{trained[0] / less[0]:.1f}x / {trained[1] / less[1]:.1f}x"
        if "predict" in parts:
            command(folder, "predict", model, few)
            row |= {"predict 100 rows": f"{command(folder, 'predict', model, few)[0]:.2f}"}
            row |= {"predict file": cost(*command(folder, "predict", model, whole))}
            row |= beside(svmgate.load(model), peer, X)
        if "hardware" in parts:
            row["generate"] = cost(*command(folder, "generate", model, "-o", folder / "rtl"))
            row["simulate"] = cost(*command(folder, "simulate", model, few))
            synth = command(folder, "synth", model, "--device", "ecp5-85k", "--set", "lanes=1")
            row |= {"synth": cost(*synth), "cells": synth[2].get("cells"), "MHz": synth[2].get("fmax_mhz")}
        if "estimator" in parts and engine in ESTIMATORS:
            estimator = getattr(svmgate, ESTIMATORS[engine])()
            row["estimator fit"] = f"{best_time(lambda estimator=estimator: estimator.fit(X, y), 1):.1f}"
            row |= {f"estimator {key}": value for key, value in beside(estimator, peer, X).items()}
        yield row


def other_rows(folder: Path, shape: str) -> Iterator[Row]:
    """The commands that are not one engine's."""
    for rows in (SHAPES[shape][0] // 10, SHAPES[shape][0]):
        X, y = table(shape, rows)
        data, vectors, index = save(folder / "data.csv", X, y), folder / "vectors.npy", folder / "index"
        skops.io.dump(
            make_pipeline(StandardScaler(), SVC()).fit(X[:PEER_ROWS], y[:PEER_ROWS]), folder / "svc.skops"
        )
        np.save(vectors, X.astype(np.float32))
        np.save(folder / "queries.npy", X[:100].astype(np.float32))
        yield {
            "shape": shape,
            "rows": rows,
            "import": cost(
                *command(folder, "import", folder / "svc.skops", "--data", data, "-o", folder / "model")
            ),
            "index": cost(*command(folder, "index", vectors, "-o", index)),
            "query": cost(*command(folder, "query", index, folder / "queries.npy")),
            "search": cost(
                *command(folder, "search", data, "-o", folder / f"front{rows}", "--max-cells", 128)
            ),
        }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    for name, known in {"shapes": SHAPES, "engines": [*ESTIMATORS, "auto"], "parts": PARTS}.items():
        parser.add_argument(f"--{name}", nargs="+", choices=known, default=list(known))
    given = parser.parse_args()
    for shape in given.shapes:
        with tempfile.TemporaryDirectory() as name:
            os.environ["SVMGATE_CACHE"] = name
            if set(given.parts) - {"others"}:
                print_table(list(engine_rows(Path(name), shape, given.engines, given.parts)))
            if "others" in given.parts:
                print_table(list(other_rows(Path(name), shape)))


if __name__ == "__main__":
    main()
