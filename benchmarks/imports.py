"""Imported models: agreement on unseen rows, the cost of `convert`, compression, and rate beside SVC.predict.

Name the parts to run: cost, agreement, compression, rate (four lanes), filled (the whole device).
All run by default.
"""

import resource
import sys
import time
import timeit
import warnings
from typing import Any

import numpy as np
from sklearn.datasets import load_diabetes
from sklearn.linear_model import LogisticRegression, RidgeClassifier, SGDClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, SVR, LinearSVC, LinearSVR, NuSVC, OneClassSVM
from threadpoolctl import threadpool_limits

import svmgate
from benchmarks.common import print_table, split

KERNELS = ("linear", "rbf", "poly", "sigmoid")
SETS = ("breast_cancer", "diabetes")


def fitted(estimator: Any, X: Any, y: Any) -> Any:
    with warnings.catch_warnings(action="ignore"):
        return make_pipeline(StandardScaler(), estimator).fit(X, y)


def agreement() -> None:
    def cell(estimator: Any, X: Any, unseen: Any, y: Any, _: Any = None) -> str:
        pipeline = fitted(estimator, X, y)
        try:
            model = svmgate.convert(pipeline, X)
        except svmgate.CheckFailed:
            return "refused"
        got, expected = model.predict(unseen), pipeline.predict(unseen)
        if model.output.task == "regression":
            share = np.sqrt(np.mean((got - expected) ** 2)) / np.ptp(expected)
        else:
            share = np.mean(got == expected)
        return f"{100 * share:.2f} ({model.settings['fraction_bits']})"

    classifiers = {
        f"{kind.__name__}, {kernel}": kind(kernel=kernel)
        for kind in (SVC, NuSVC, OneClassSVM)
        for kernel in KERNELS
    }
    linear = LinearSVC, LogisticRegression, SGDClassifier, RidgeClassifier
    classifiers |= {kind.__name__: kind(random_state=0) for kind in linear}
    sets = {name: split(name) for name in SETS}
    print("Agreement on unseen rows, % (fraction bits)")
    print_table(
        [
            {"estimator": name} | {key: cell(e, *rows) for key, rows in sets.items()}
            for name, e in classifiers.items()
        ]
    )
    X, y = load_diabetes(return_X_y=True)
    regressors = {f"SVR, {kernel}": SVR(kernel=kernel) for kernel in KERNELS}
    regressors["LinearSVR"] = LinearSVR(random_state=0)
    print("RMS difference on unseen rows, % of the range (fraction bits)")
    print_table([{name: cell(e, X[:300], X[300:], y[:300]) for name, e in regressors.items()}])


def cost() -> None:
    X, unseen, y, _ = split("letter")
    pipeline = fitted(SVC(), X, y)
    start, processor = time.perf_counter(), time.process_time()
    model = svmgate.convert(pipeline, X)
    row = {
        "support vectors": len(pipeline[-1].support_),
        "rows": len(X),
        "seconds": f"{time.perf_counter() - start:.1f}",
        "processor seconds": f"{time.process_time() - processor:.1f}",
        "peak MB of the process": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024,
        "agreement on unseen rows": f"{np.mean(model.predict(unseen) == pipeline.predict(unseen)):.2%}",
    }
    print_table([row])


def compression() -> None:
    X, unseen, y, labels = split("breast_cancer")
    pipeline, table = fitted(SVC(), X, y), []
    for compress in False, True:
        model = svmgate.convert(pipeline, X, compress=compress)
        row = {"engine": model.engine}
        row["agreement"] = f"{np.mean(model.predict(unseen) == pipeline.predict(unseen)):.1%}"
        row["accuracy"] = f"{np.mean(model.predict(unseen) == labels):.1%}"
        table.append(
            row | {key: round(model.notes["estimate"][key]) for key in ("cells", "brams", "interval")}
        )
    print_table(table)


def _rate(name: str, device: str, settings: dict[str, Any]) -> None:
    X, unseen, y, _ = split(name)
    pipeline = fitted(SVC(), X, y)
    rows = np.resize(pipeline[0].transform(unseen), (4000, X.shape[1]))
    with threadpool_limits(1):
        software = len(rows) / min(
            timeit.repeat(lambda: pipeline[-1].predict(rows), timer=time.process_time, repeat=7, number=1)
        )
    result = svmgate.synthesize(svmgate.convert(pipeline, X, settings=settings), device)
    row = {"data": name, "support vectors": len(pipeline[-1].support_), "device": device}
    row |= {key: result[key] for key in ("lanes", "cells", "brams", "fmax_mhz")}
    row |= {"rows a second": f"{result['rate']:,.0f}", "SVC.predict": f"{software:,.0f}"}
    print_table([row | {"times": f"{result['rate'] / software:.1f}"}])


def rate() -> None:
    _rate("pendigits", "ecp5-85k", {"lanes": 4, "unroll": True})


def filled() -> None:
    _rate("breast_cancer", "up5k", {"lanes": "fill"})
    _rate("pendigits", "ecp5-85k", {"lanes": "fill"})


if __name__ == "__main__":
    parts = {part.__name__: part for part in (cost, agreement, compression, rate, filled)}
    for chosen in sys.argv[1:] or parts:
        parts[chosen]()
