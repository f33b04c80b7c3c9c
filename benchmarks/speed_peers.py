"""The part of `speed` that runs conifer and HGQ2, with a sparse core as accurate beside each design."""

from collections.abc import Iterator
from functools import cache
from pathlib import Path

import svmgate
from benchmarks import peers
from benchmarks.common import split
from benchmarks.front import BUDGETS
from benchmarks.processes import Cost, command
from benchmarks.shapes import Table
from benchmarks.speed_engines import Row


def beside(environment: Path, table: Table) -> Iterator[Row]:
    _, X_test, _, y_test = split(str(table.path))

    @cache
    def ours(budget: int) -> tuple[float, svmgate.Model, Cost]:
        """Accuracy on the peers' test rows, which are the ones that `train` holds back."""
        path = table.path.with_suffix(f".sparse{budget}")
        cost = command("train", table.path, "-o", path, "--engine", "sparse", "--set", f"cells={budget}")
        accuracy = svmgate.score(model := svmgate.load(path), X_test, y_test)["accuracy"]
        assert accuracy == cost.result["accuracy"]
        return round(100 * accuracy, 1), model, cost

    for peer in peers.SCRIPTS:
        (folder := table.path.with_name(peer)).mkdir()
        points, cost = peers.run(environment, peer, str(table.path), folder)
        for (_, accuracy, cells), mhz in zip(points, peers.clocks(folder), strict=True):
            row: Row = {"peer": peer, "all its designs": cost, "accuracy %": accuracy, "cells": cells}
            row["MHz"] = f"{mhz:.0f}" if mhz else "too large"
            budget = next((b for b in BUDGETS if b <= cells and ours(b)[0] >= accuracy), None)
            if budget is None:
                yield row | {"our accuracy %": "not reached"}
                continue
            reached, model, training = ours(budget)
            size = svmgate.synthesize(model, "hx8k")
            yield row | {
                "our accuracy %": reached,
                "our cells": size["cells"],
                "our MHz": f"{size['fmax_mhz']:.0f}",
                "our `train`": training,
                "times fewer cells": f"{cells / size['cells']:.1f}",
            }
