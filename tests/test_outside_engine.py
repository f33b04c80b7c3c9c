"""An engine from another package, `tests/toy`, works wherever ours do."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import svmgate

TOY = Path(__file__).parent / "toy"
X = np.random.default_rng(0).integers(0, 100, (80, 3))
X[:, 1] += 20 * (X[:, 1] > 40)
Y = np.where(X[:, 1] > 40, "high", "low")


@pytest.fixture
def table(monkeypatch, tmp_path):
    monkeypatch.syspath_prepend(TOY)
    pd.DataFrame(X, columns=list("abc")).assign(label=Y).to_csv(tmp_path / "rows.csv", index=False)
    return tmp_path / "rows.csv"


def test_from_a_file_to_a_bitstream(table, tmp_path):
    report = svmgate.build(table, tmp_path / "out", engine="stumps", settings={"stumps": "3"})
    assert report["train"]["accuracy"] > 0.9 and "vote counters" in (tmp_path / "out/report.html").read_text()
    model = svmgate.load(tmp_path / "out/model.safetensors")
    assert svmgate.generate(model, tmp_path / "rtl")["engine"] == "stumps"
    result = svmgate.simulate(model, X)
    assert (result["mismatches"], result["scores_compared"]) == (0, 2 * (80 + result["added_rows"]))


def test_auto_and_search_try_it(table, tmp_path):
    front = svmgate.train(X, Y).notes["front"]
    assert next(point["cells"] for point in front if point["engine"] == "stumps") == 4
    assert svmgate.train(X, Y, settings={"stumps": 3}).engine == "stumps"
    points = svmgate.search(table, tmp_path / "front", engine="stumps", jobs=2)["points"]
    assert sorted(point["model"] for point in points) == ["stumps-2.safetensors", "stumps-4.safetensors"]


def test_its_file_opens_only_where_it_is_installed(table, tmp_path):
    svmgate.train(X, Y, engine="stumps").save(tmp_path / "m")
    command = [Path(sys.executable).with_name("svmgate"), "predict", tmp_path / "m", table]
    without = subprocess.run(command, capture_output=True, text=True)
    assert without.returncode == 2 and "'stumps' machine" in without.stderr
    path = os.pathsep.join([str(TOY), *filter(None, [os.environ.get("PYTHONPATH")])])
    assert subprocess.check_output(command, text=True, env=os.environ | {"PYTHONPATH": path}).split() == list(
        Y
    )
