"""The sparse engine in a tenth of the cells of each conifer and HGQ2 design.

    python -m benchmarks.front [DATA ...]

A core's budget follows from the peer's cells alone. It is scored on the peers' test rows. The picture is
drawn when all sets are run.
"""

import argparse
import math
import sys
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache
from typing import Any

import matplotlib.pyplot as plt
import numpy as np

import svmgate
from benchmarks import peers
from benchmarks.common import IMAGES, print_table, split
from benchmarks.peers import Point
from svmgate.models.sparse import ENGINE
from svmgate.models.table import Table
from svmgate.selection.candidates import Job
from svmgate.selection.split import make_problem

TIMES = 10
BUDGETS = (12, 20, 30, 48, 70, 98, 140, 200, 300, 430, 600, 1000)
# The sets that the engine's constants were tuned on.
TUNED = ("pendigits", "digits", "satimage", "segment", "letter")
STYLES = {"conifer": ("#009e73", "s"), "HGQ2": ("#e69f00", "^"), "HGQ-LUT": ("#cc79a7", "D")}


def picker(X: Any, y: Any) -> Callable[[int], svmgate.Model | None]:
    """A function from a limit of cells to the core for it, or None if none is so small.

    That is the model of `svmgate.train(X, y, engine="sparse", max_cells=budget)` for the largest budget.
    """
    problem = make_problem(Table.of(X), y, "classification", None, None, 0)
    fit = cache(Job(ENGINE, {}, {}).prepare(problem.tamed()))

    def pick(limit: int) -> svmgate.Model | None:
        budget = max((budget for budget in BUDGETS if budget <= limit), default=None)
        return budget and fit(budget)

    return pick


@dataclass(frozen=True)
class Match:
    """A peer's design, and the core that was picked for it, on `rows` test rows. No core has 0 cells."""

    theirs: Point
    rows: int
    accuracy: float = 0.0
    cells: int = 0

    def within(self, points: float) -> bool:
        small = 0 < self.cells * TIMES <= self.theirs.cells
        return small and self.accuracy >= self.theirs.accuracy - points

    @property
    def reached(self) -> bool:
        return self.within(0)

    @property
    def near(self) -> bool:
        """Reached, or short by no more than the binomial standard error of the peer's accuracy."""
        return self.within(math.sqrt(self.theirs.accuracy * (100 - self.theirs.accuracy) / self.rows))

    def __str__(self) -> str:
        ours = f"{self.accuracy} @ {self.cells}" if self.cells else "no core"
        verdict = "" if self.reached else ", **near**" if self.near else ", **missed**"
        return f"{self.theirs.accuracy} @ {self.theirs.cells}: {ours}{verdict}"


def compare(rivals: list[Point], X: Any, X_test: Any, y: Any, y_test: Any) -> list[tuple[Match, Any]]:
    """Each rival's match, with our model."""
    pick = picker(X, y)

    def match(rival: Point) -> tuple[Match, svmgate.Model | None]:
        if not (model := pick(rival.cells // TIMES)):
            return Match(rival, len(y_test)), None
        accuracy = round(100 * float(np.mean(model.predict(X_test) == y_test)), 1)
        cells = svmgate.synthesize(model, "hx8k", place=False)["cells"]
        return Match(rival, len(y_test), accuracy, cells), model

    return list(map(match, rivals))


def of_peer(matches: list[Match], peer: str) -> list[Match]:
    return [match for match in matches if match.theirs.peer == peer]


def best(matches: list[Match]) -> list[Match]:
    """Each peer's most accurate design on one set, the smallest on a tie."""
    return [
        min(own, key=lambda match: (-match.theirs.accuracy, match.theirs.cells))
        for peer in STYLES
        if (own := of_peer(matches, peer))
    ]


def tally(results: dict[str, list[Match]]) -> Iterable[dict[str, object]]:
    for tuned, title in {False: "not tuned on", True: "tuned on"}.items():
        sets = [matches for name, matches in results.items() if (name in TUNED) == tuned]
        for designs, select in {"each peer's best on a set": best, "all": list}.items():
            counted = [match for matches in sets for match in select(matches)]
            yield {
                "sets": f"{len(sets)} {title}",
                "peers' designs": designs,
                "count": len(counted),
                "reached": sum(match.reached for match in counted),
                "reached, or within one standard error": sum(match.near for match in counted),
            }


def plot(results: dict[str, list[Match]]) -> None:
    figure = plt.figure(figsize=(12, 8), layout="constrained")
    panels = figure.subfigures(2, height_ratios=(2, 1.1))
    for tuned, panel in zip((False, True), panels, strict=True):
        names = [name for name in results if (name in TUNED) == tuned]
        panel.suptitle(f"Sets that the engine was {'' if tuned else 'not '}tuned on", weight="bold")
        panel.supylabel("test accuracy, %", size="medium")
        for place, name in enumerate(names, 1):
            axis, matches = panel.add_subplot(math.ceil(len(names) / 5), 5, place), results[name]
            ours = sorted({(match.cells, match.accuracy) for match in matches if match.cells})
            axis.plot(*zip(*ours, strict=True), "o-", color="#0072b2", label="svmgate")
            for peer, (colour, marker) in STYLES.items():
                theirs = [match.theirs for match in of_peer(matches, peer)]
                points = [point.cells for point in theirs], [point.accuracy for point in theirs]
                axis.plot(*points, marker=marker, markersize=5, color=colour, linewidth=1, label=peer)
            short = [match.theirs for match in matches if not match.reached]
            points = [point.cells for point in short], [point.accuracy for point in short]
            axis.plot(*points, "o", markersize=12, fillstyle="none", color="#d00000", label="not reached")
            axis.set(title=f"{name}, {matches[0].rows:,} test rows", xscale="log", xlim=(5, 25_000))
            axis.title.set_size("medium")
            axis.set_xticks([10, 100, 1000, 10_000], ["10", "100", "1k", "10k"])
            axis.margins(y=0.12)
            axis.grid(alpha=0.3)
    panels[0].legend(*axis.get_legend_handles_labels(), loc="lower right", borderaxespad=4)
    panels[1].supxlabel("iCE40 logic cells, at one result a clock", size="medium")
    figure.savefig(IMAGES / "front.png", dpi=100)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", nargs="*", help="sets of peers.csv; by default, all")
    rivals, results = peers.recorded(), {}
    names = parser.parse_args().data or list(rivals)
    if unknown := [name for name in names if name not in rivals]:
        parser.error(f"peers.csv has no design for {', '.join(unknown)}; it has {', '.join(rivals)}")
    # All are read first, so that a missing file stops the run before any training.
    for name, rows in {name: split(name) for name in names}.items():
        results[name] = [match for match, _ in compare(rivals[name], *rows)]
        print(name, results[name], file=sys.stderr, flush=True)
    print_table(list(tally(results)))
    print_table(
        [
            {"data": name, "test rows": f"{matches[0].rows:,}"}
            | {peer: "<br>".join(map(str, of_peer(matches, peer))) for peer in STYLES}
            for name, matches in results.items()
        ]
    )
    if results.keys() == rivals.keys():
        plot(results)


if __name__ == "__main__":
    main()
