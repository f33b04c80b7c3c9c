"""The parts of `speed` that are measured for each engine."""

from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.svm import SVC

import svmgate
from benchmarks.common import best_time
from benchmarks.processes import Cost, Failed, command
from benchmarks.shapes import Table
from svmgate.selection.goal import Goal
from svmgate.synth.boards import BOARDS

ESTIMATORS = {
    "lns": "LNSClassifier",
    "sparse": "SparseClassifier",
    "bvm": "BitvectorClassifier",
    "evp": "EVPClassifier",
    "fastfood": "FastfoodClassifier",
}
# Exact SVM training is quadratic, so the peer gets no more rows than our kernel engines take.
PEER_ROWS = 20_000
# A batch is a million rows, or as many as hold this many cells or take about this long.
BATCH_CELLS, BATCH_SECONDS = 25_000_000, 2.0
Row = dict[str, object]


@dataclass(frozen=True)
class Case:
    """An engine on a table. Its models are trained when they are first needed."""

    engine: str
    tenth: Table
    whole: Table

    def path(self, table: Table) -> Path:
        return table.path.with_suffix(f".{self.engine}")

    @cached_property
    def trained(self) -> Cost:
        return self.train(self.whole)

    def train(self, table: Table) -> Cost:
        return command("train", table.path, "-o", self.path(table), "--engine", self.engine)

    @cached_property
    def model(self) -> Path:
        return Path(self.trained.result["model"])

    @cached_property
    def estimator(self) -> tuple[Any, float]:
        """The scikit-learn form on a tenth of the rows, and the seconds that it took to fit."""
        estimator = getattr(svmgate, ESTIMATORS[self.engine])()
        return estimator, best_time(lambda: estimator.fit(self.tenth.X, self.tenth.y), 1)


@cache
def svc(table: Table) -> tuple[SVC, float]:
    """The peer on as many rows as `train` learns from, and the seconds that it took to fit."""
    rows, peer = min(len(table.y) * 7 // 10, PEER_ROWS), SVC()
    return peer, best_time(lambda: peer.fit(table.X[:rows], table.y[:rows]), 1)


def training(case: Case) -> Row:
    return {
        "accuracy": f"{case.trained.result['accuracy']:.1%}",
        "`train`": case.trained,
        "growth": case.trained.growth(case.train(case.tenth)),
        "sampled": "yes" * ("a sample of" in case.trained.errors),
        "`SVC.fit`, s": f"{svc(case.whole)[1]:.2f}",
        "estimator's `fit` on a tenth, s": f"{case.estimator[1]:.1f}",
    }


def prediction(case: Case) -> Row:
    few, model = case.whole.first(100).path, svmgate.load(case.model)
    whole, tenth = (command("predict", case.model, table.path) for table in (case.whole, case.tenth))
    row: Row = {
        "`load`, ms": f"{1e3 * best_time(lambda: svmgate.load(case.model)):.0f}",
        "`predict`, 100 rows, s": f"{command('predict', case.model, few).seconds:.2f}",
        "`predict`, all rows": whole,
        "growth": whole.growth(tenth),
    }
    for name, ours, table in (("model", model, case.whole), ("estimator", case.estimator[0], case.tenth)):
        peer = svc(table)[0]
        for size, timer in {"one row": _one_row, "batch": _batch}.items():
            own, theirs = timer(ours, table.X), _of_peer(timer, peer, table)
            row[f"{name}, {size}"] = f"{1e6 * own:.3g} ({theirs / own:,.1f})"
    return row


def hardware(case: Case) -> Row:
    """One lane, on the HX8K where the estimate fits that, and else on the ECP5-85F."""
    model = svmgate.load(case.model)
    device = "ecp5-85k" if Goal(BOARDS["hx8k-breakout"]).design(model).load > 1 else "hx8k"
    row: Row = {"device": device}
    row["`generate`"] = command("generate", case.model, "-o", case.model.with_suffix(".rtl"))
    try:
        row["`synth`"] = synth = command("synth", case.model, "--device", device)
    except Failed as failure:
        # A tool that breaks has the same exit status as a design that is too large.
        if f"does not fit the {device}" not in str(failure):
            raise
        return row | {"device": "too large"}
    few, more = (command("simulate", case.model, case.whole.first(rows).path) for rows in (30, 300))
    size = synth.result
    return row | {
        "`simulate`, 30 rows": few,
        "300 rows": more,
        "cells": f"{size['cells']:,}",
        "RAMs": size["brams"],
        "MHz": f"{size['fmax_mhz']:.0f}",
        "clocks a row": f"{size['interval_cycles']:,}",
    }


def _one_row(model: Any, X: np.ndarray) -> float:
    return best_time(lambda: model.predict(X[:1]), 100)


def _batch(model: Any, X: np.ndarray) -> float:
    each = best_time(lambda: model.predict(X[:200]), 2) / 200
    batch = np.resize(X, (min(1_000_000, BATCH_CELLS // X.shape[1], int(BATCH_SECONDS / each)), X.shape[1]))
    return best_time(lambda: model.predict(batch), 1) / len(batch)


@cache
def _of_peer(timer: Any, peer: SVC, table: Table) -> float:
    return timer(peer, table.X)
