"""A detector's false alarms on unseen rows, and what its labels mean."""

import numpy as np
import pandas as pd
import pytest

import svmgate
from svmgate.cli.summary import model_lines
from svmgate.models.fitting.alarms import threshold
from svmgate.scoring.normality import anomalies, meanings


@pytest.mark.parametrize("features", [5, 100])
@pytest.mark.parametrize("rows, nu", [(50, 0.02), (200, 0.002), (200, 0.1), (1500, 0.02)])
def test_false_alarms_are_as_asked_and_anomalies_are_found(features, rows, nu):
    rng = np.random.default_rng(rows)
    X, later = np.split(rng.normal(500, 20, (rows + 2000, features)).round(), [rows])
    model = svmgate.train(X, task="anomaly", settings={"nu": nu})
    assert (nu / 3 if rows * nu >= 20 else 0) <= svmgate.score(model, later)["false_alarms"] <= 2 * nu + 0.01
    shifted = later[:200] + rng.choice([-200, 200], (200, features)) / features**0.35
    spiked = later[:200] + 600 * np.eye(features)[-1]
    assert min(np.mean(model.predict(rows) == -1) for rows in (shifted, spiked)) > 0.95


def test_a_long_tail_is_normal_and_what_lies_beyond_it_is_not():
    X, later = np.split(np.random.default_rng(0).lognormal(size=(2300, 20)), [300])
    model = svmgate.train(X, task="anomaly")
    assert svmgate.score(model, later)["false_alarms"] <= 0.05
    assert np.all(model.predict(later[:100] + 25) == -1)


def test_rare_flags_are_normal():
    flags = np.random.default_rng(0).random((2100, 100)) < np.geomspace(0.003, 0.5, 100)
    assert svmgate.score(svmgate.train(flags[:100], task="anomaly"), flags[100:])["false_alarms"] <= 0.05


def test_a_change_in_a_constant_column_is_an_alarm():
    X = np.c_[np.random.default_rng(0).normal(size=(200, 30)), np.zeros(200)]
    assert np.all(svmgate.train(X, task="anomaly").predict(X + np.eye(31)[-1]) == -1)


def test_a_stray_among_the_normal_rows_does_not_blind_the_detector():
    X = np.random.default_rng(0).normal(size=(200, 40))
    X[99:] += 2
    assert np.all(svmgate.train(X[:100], task="anomaly").predict(X[99:]) == -1)


def test_a_log_is_not_scored_on_its_neighbours():
    rng = np.random.default_rng(0)
    X = np.repeat(rng.normal(size=(100, 30)), 8, axis=0) + rng.normal(0, 0.25, (800, 30))
    model = svmgate.train(X, task="anomaly")
    assert svmgate.score(model, rng.normal(0, 1.03, (2000, 30)))["false_alarms"] <= 0.05


@pytest.mark.parametrize("rows, share", [(50, 0.02), (140, 0.02), (300, 0.001), (100, 0.2), (5000, 0.01)])
def test_the_threshold_seldom_passes_twice_the_share_and_a_point(rows, share):
    samples = np.random.default_rng(0).exponential(size=(300, rows))
    alarms = np.exp([-threshold(scores, share) for scores in samples])
    assert np.mean(alarms > 2 * share + 0.01) <= 0.02
    assert alarms.mean() == pytest.approx(share, rel=0.1) or rows * share < 10


@pytest.mark.parametrize(
    "counts, column, normal",
    [
        ({"Normal": 2, "inner race": 5, "ball": 5}, None, ["Normal"]),
        ({"no_fault": 5, "fault": 5}, None, ["no_fault"]),
        ({"OK": 5, "not OK": 5}, None, ["OK"]),
        ({"idle": 8, "running": 8, "motor failure": 1}, None, ["idle", "running"]),
        ({"0": 5, "1": 5}, "label", ["0"]),
        ({"False": 4, "True": 6}, "isNormal", ["True"]),
        ({"0": 1, "1": 9}, "is_attack", ["0"]),
        ({"0": 1, "1": 9}, "label", ["1"]),
        ({"1": 5, "-1": 5}, None, ["1"]),
        ({"0": 6, "1": 2, "2": 2}, None, ["0"]),
        ({"0": 3, "1": 3, "2": 3}, None, None),
        ({"a": 5, "b": 5}, None, None),
    ],
)
def test_which_labels_mean_normal(counts, column, normal):
    meant = meanings(np.repeat(list(counts), list(counts.values())), column, training=True)
    assert meant == ({label: label in normal for label in counts} if normal else {})


def test_later_labels_are_read_as_in_training_or_as_the_answers_are():
    trained = {"0": True, "1": False}
    assert anomalies(np.array([1.0, 1.0]), trained).tolist() == [True, True]
    assert anomalies(np.array([0, 2]), trained).tolist() == [False, True]
    assert anomalies(np.array([1, -1]), trained).tolist() == [False, True]


@pytest.mark.parametrize("normal, fault", [("normal", "fault"), (0, 1), (1, -1)])
def test_labels_keep_anomalies_out_of_training_and_score_the_model(normal, fault, tmp_path):
    rng = np.random.default_rng(0)
    faulty = rng.random(400) < 0.3
    X = pd.DataFrame(rng.normal(size=(400, 3)) + 6 * faulty[:, None], columns=["ax", "ay", "az"])
    y = np.where(faulty, fault, normal)
    X.assign(label=y).to_csv(tmp_path / "rows.csv", index=False)
    model = svmgate.train_file(tmp_path / "rows.csv", task="anomaly", label="label")
    scores = model.notes["scores"]
    assert (scores["recall"], scores["anomalous_rows"]) == (1, faulty.sum())
    assert scores["false_alarms"] <= 0.05 and scores["normal_rows"] == pytest.approx(
        0.3 * sum(~faulty), abs=1
    )
    assert f"{scores['false_alarms']:.1%} false alarms" in "".join(model_lines(model))
    assert svmgate.score(svmgate.train(X, y, task="anomaly"), X, y)["recall"] == 1


def test_anomalies_alone_are_refused():
    with pytest.raises(svmgate.BadInput, match="normal rows"):
        svmgate.train(np.eye(20), ["fault"] * 20, task="anomaly")
