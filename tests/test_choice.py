"""The automatic choice, budgets, and the search of the front."""

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_wine

import svmgate
from svmgate.selection import front
from svmgate.synth.boards import BOARDS
from svmgate.synth.sizing import fitted

X, Y = load_wine(return_X_y=True)


def test_auto_takes_the_smallest_within_a_point_of_the_best():
    model = svmgate.train(X, Y)
    points = model.notes["front"]
    assert {point["engine"] for point in points} == {"lns", "sparse", "bvm", "evp", "fastfood", "folded"}
    (chosen,) = [point for point in points if point["chosen"]]
    best = max(point["accuracy"] + point["balanced_accuracy"] for point in points)
    assert chosen["engine"] == model.engine
    assert chosen["accuracy"] + chosen["balanced_accuracy"] >= best - 0.02
    assert all(
        p["accuracy"] < chosen["accuracy"] for p in points if p["cells"] < chosen["cells"] and not p["brams"]
    )


def test_a_budget_holds_in_synthesis():
    model = svmgate.train(X, Y, max_cells=25)
    assert svmgate.synthesize(model, "hx8k", place=False)["cells"] <= 25
    assert np.mean(model.predict(X) == Y) > 0.9


def test_a_budget_that_nothing_fits_names_the_smallest_size():
    with pytest.raises(
        svmgate.DoesNotFit, match=r"no design fits 100 cells; the smallest .* takes [\d,]{3,5}$"
    ):
        svmgate.train(X, Y, engine="lns", max_cells=100)


def test_a_rate_adds_lanes_or_is_refused():
    model = svmgate.train(X, Y, engine="bvm", settings={"bits": 1}, min_rate=1.5e6)
    assert model.options.lanes > 1 and svmgate.estimate(model)["interval"] <= 45 / 1.5
    with pytest.raises(svmgate.DoesNotFit, match="results a second"):
        svmgate.train(X, Y, engine="lns", min_rate=2e7)


def test_lanes_fill_the_device_only_when_asked():
    model = svmgate.train(X, Y, engine="bvm", settings={"bits": 1})
    assert fitted(model, BOARDS["ulx3s"]).options.lane_count == 1
    filling = model.with_options({"lanes": "fill"})
    small, large = (fitted(filling, BOARDS[board]).options.lanes for board in ("icebreaker", "ulx3s"))
    assert 1 < small < large
    assert svmgate.core(filling).interval < svmgate.core(model).interval


@pytest.fixture
def table(tmp_path):
    rows = np.random.default_rng(0).permutation(len(X))
    pd.DataFrame(X[rows]).add_prefix("x").assign(kind=Y[rows]).to_csv(tmp_path / "wine.csv", index=False)
    return tmp_path / "wine.csv"


def test_an_interrupted_search_resumes(table, tmp_path, monkeypatch):
    options = {"engine": "sparse", "settings": {"effort": 0.05}, "max_cells": 64, "jobs": 1}
    train_point, trained = front._point, []

    def point(name, *rest):
        trained.append(name)
        if trained == ["sparse-16", "sparse-32"]:
            raise KeyboardInterrupt
        return train_point(name, *rest)

    monkeypatch.setattr(front, "_point", point)
    with pytest.raises(KeyboardInterrupt):
        svmgate.search(table, tmp_path / "front", **options)
    result = svmgate.search(table, tmp_path / "front", **options)
    assert (result["resumed"], trained[2:]) == (1, ["sparse-32", "sparse-64"])
    for row in result["points"]:
        model = svmgate.load(tmp_path / "front" / row["model"])
        assert svmgate.synthesize(model, place=False)["cells"] == row["cells"]
    assert (tmp_path / "front" / "front.png").read_bytes().startswith(b"\x89PNG")
    # Another seed holds other rows back, so nothing finished counts.
    assert svmgate.search(table, tmp_path / "front", **options | {"max_cells": 16}, seed=1)["resumed"] == 0


def test_a_search_on_a_local_dask_cluster(table, tmp_path):
    from distributed import LocalCluster

    with LocalCluster(n_workers=1, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as cluster:
        remote = svmgate.search(table, tmp_path / "remote", engine="lns", scheduler=cluster.scheduler_address)
    assert remote == svmgate.search(table, tmp_path / "local", engine="lns", jobs=1)
