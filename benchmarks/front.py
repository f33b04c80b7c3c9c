"""The sparse engine's accuracy against cells, beside conifer and HGQ2.

    python -m benchmarks.front [DATA ...] [--conifer VENV]

Results are kept in build/front, so a run resumes; delete that folder to measure afresh. With
`--conifer`, conifer is run again in that virtual environment and its new points replace the recorded.
"""

import argparse
import json
import tempfile
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
import numpy as np

import svmgate
from benchmarks import peers
from benchmarks.common import IMAGES, ROOT, print_table, split
from svmgate.models.sparse.training import Settings, Trainer
from svmgate.models.table import Table
from svmgate.training import make_problem

RESULTS = ROOT / "build" / "front"
BUDGETS = (10, 15, 22, 33, 50, 70, 100, 140, 200, 300, 450, 700, 1000, 1600, 2500)
PLOTTED = ("pendigits", "digits", "satimage", "segment", "letter", "breast_cancer")
STYLES = {"conifer": ("#009e73", "s"), "HGQ2": ("#e69f00", "^"), "HGQ-LUT": ("#cc79a7", "D")}


def kept(name: str, measure: Callable[[], Any]) -> Any:
    path = RESULTS / f"{name}.json"
    if not path.exists():
        path.write_text(json.dumps(measure()))
    return json.loads(path.read_text())


def our_front(name: str, rivals: list[peers.Point]) -> list[dict[str, Any]]:
    """A point a budget, until every peer's accuracy is reached or a quarter of its cells is passed."""
    X, X_test, y, y_test = split(name)
    # Each model is the one that `svmgate.train(X, y, engine="sparse", settings={"cells": N})` gives.
    trainer = cache(
        lambda: Trainer(make_problem(Table.of(X), y, "classification", None, None, 0), Settings())
    )

    def measure(budget: int) -> dict[str, Any]:
        model = trainer().fit(budget)
        with tempfile.TemporaryDirectory() as folder:
            cells = peers.area(Path(folder), svmgate.generate(model, folder))
        return {
            "accuracy": round(100 * np.mean(model.predict(X_test) == y_test), 1),
            "teacher": round(100 * np.mean(model.predict_float(X_test) == y_test), 1),
            "cells": cells,
            "estimate": svmgate.estimate(model)["cells"],
        }

    points: list[dict[str, Any]] = []
    for budget in (budget for budget in BUDGETS if budget >= 4 * len(set(y))):
        best = max((point["accuracy"] for point in points), default=0)
        if all(accuracy <= best or cells < 4 * budget for _, accuracy, cells in rivals):
            break
        points.append(kept(f"{Path(name).stem}-{budget}", partial(measure, budget)))
    return points


def ratio(points: list[dict[str, Any]], accuracy: float, cells: int) -> str:
    enough = [point["cells"] for point in points if point["accuracy"] >= accuracy]
    return f"{accuracy} @ {cells}: " + (f"**{cells / min(enough):.1f}x**" if enough else "not reached")


def plot(fronts: dict[str, list[dict[str, Any]]], rivals: dict[str, list[peers.Point]]) -> None:
    figure, axes = plt.subplots(2, 3, figsize=(11, 6.4), layout="constrained")
    for name, axis in zip(PLOTTED, axes.flat, strict=True):
        ours = [(point["cells"], point["accuracy"]) for point in fronts[name]]
        axis.plot(*zip(*ours, strict=True), "o-", color="#0072b2", linewidth=2, label="svmgate")
        for peer, (colour, marker) in STYLES.items():
            if theirs := [(cells, accuracy) for who, accuracy, cells in rivals[name] if who == peer]:
                axis.plot(*zip(*theirs, strict=True), marker=marker, color=colour, linewidth=1, label=peer)
        axis.set(title=name, xscale="log", xlim=(8, 20_000))
        axis.set_xticks([10, 100, 1000, 10_000], ["10", "100", "1,000", "10,000"])
        axis.grid(alpha=0.3)
    figure.legend(*axes[0, 0].get_legend_handles_labels(), loc="outside upper center", ncols=4)
    figure.supxlabel("iCE40 logic cells, at one result a clock")
    figure.supylabel("test accuracy, %")
    figure.savefig(IMAGES / "front.png", dpi=110)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="*", help="data set names or CSV paths; by default the peers' own")
    parser.add_argument("--conifer", type=Path, metavar="VENV")
    arguments = parser.parse_args()
    RESULTS.mkdir(parents=True, exist_ok=True)
    rivals, fronts = peers.recorded(), {}
    for name in arguments.data or list(rivals):
        if arguments.conifer:
            run = partial(peers.run, arguments.conifer.absolute(), "conifer", name, RESULTS)
            others = [point for point in rivals.get(name, []) if point[0] != "conifer"]
            rivals[name] = kept(f"{Path(name).stem}-conifer", lambda run=run: run()[0]) + others
        if name not in rivals:
            parser.error(f"no peer is recorded for {name}; measure one with --conifer")
        fronts[name] = our_front(name, rivals[name])

    print_table(
        [
            {
                "data": name,
                "teacher": points[0]["teacher"],
                "accuracy % @ cells": ", ".join(f"{p['accuracy']} @ {p['cells']}" for p in points),
                "estimate off by": max(abs(p["estimate"] - p["cells"]) for p in points),
            }
            for name, points in fronts.items()
        ]
    )
    print_table(
        [
            {"data": name}
            | {
                peer: "<br>".join(ratio(points, *point) for who, *point in rivals[name] if who == peer)
                for peer in STYLES
            }
            for name, points in fronts.items()
        ]
    )
    if fronts.keys() >= set(PLOTTED):
        plot(fronts, rivals)


if __name__ == "__main__":
    main()
