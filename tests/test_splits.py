"""Copies stay on one side of every split, and repeats that are the data's nature do not."""

import numpy as np
import pytest
from sklearn.model_selection import train_test_split

import svmgate
from svmgate.models.table import Table
from svmgate.selection.split import make_problem


def problem_of(X, y, groups=None):
    return make_problem(Table.of(X), y, "classification", groups, None, 0)


def splits(problem):
    return [problem.hold_back(0.3), *problem.folds()]


def repeated(features, noise=0.0, distinct=120):
    """Rows with random labels, up to six times each, and the original of each row."""
    rng = np.random.default_rng(features)
    origin = rng.permutation(np.repeat(np.arange(distinct), rng.integers(1, 7, distinct)))
    X = rng.normal(size=(distinct, features)).round(2)[origin]
    return X + noise * rng.integers(-1, 2, X.shape), rng.integers(2, size=distinct)[origin], origin


@pytest.mark.parametrize("features, noise", [(2, 0), (6, 0), (3, 1e-6), (6, 0.01), (100, 0.01), (30, 0.05)])
def test_copies_stay_together_in_splits_of_the_asked_share(features, noise):
    X, y, origin = repeated(features, noise)
    X[origin % 9 == 0, 0] = np.nan
    problem = problem_of(X, y)
    for train, valid in splits(problem):
        assert not set(origin[train]) & set(origin[valid])
        assert len(train) + len(valid) == len(y)
    fit, held = problem.hold_back(0.3)
    assert np.bincount(y[held]) / np.bincount(y) == pytest.approx(0.3, abs=0.02)
    for train, valid in problem.take(fit).sample(200).folds():
        inner = problem.take(fit).sample(200).copies
        assert not set(inner[train]) & set(inner[valid])


@pytest.mark.parametrize("chained", [False, True])
def test_copies_and_groups_both_stay_together(chained):
    X, y, origin = repeated(6)
    rows = np.arange(len(y))
    groups = np.where(origin < 20, rows, origin) % 12 if chained else origin // 4 * 2 + rows % 2
    for train, valid in splits(problem_of(X, y, groups)):
        assert len(valid) > len(y) / 10
        assert not set(origin[train]) & set(origin[valid])
        assert not set(groups[train]) & set(groups[valid])


def natural_tables():
    rng = np.random.default_rng(0)
    bits, states = rng.integers(2, size=(400, 3)), rng.integers(3, size=(400, 3))
    reading, digit = rng.normal(500, 20, (2000, 1)).round(), rng.integers(10, size=400)
    resting = rng.normal(size=(400, 4)) * bits[:, :1]
    return {
        "three bits": (bits, bits.sum(axis=1) % 2),
        "one-hot": (np.eye(3)[states].reshape(400, 9), states.sum(axis=1) % 2),
        "one reading": (reading, reading[:, 0] > 500),
        "a pattern a class": (rng.normal(size=(10, 7))[digit], digit),
        "tight classes": (rng.normal(size=(10, 7))[digit] + rng.normal(0, 0.01, (400, 7)), digit),
        "at rest": (resting, bits[:, 0]),
        "no repeats": (rng.normal(size=(400, 2)), bits[:, 0]),
    }


@pytest.mark.parametrize("name", natural_tables())
def test_a_table_without_copies_gets_the_plain_stratified_split(name):
    X, y = natural_tables()[name]
    expected = train_test_split(np.arange(len(y)), test_size=0.3, stratify=y, random_state=0)[1]
    assert problem_of(X, y).hold_back(0.3)[1].tolist() == sorted(expected)


def test_repeated_rows_with_random_labels_score_as_chance(tmp_path):
    X, y, _ = repeated(6)
    path = tmp_path / "rows.csv"
    np.savetxt(path, np.c_[X, y], "%g", ",", header="a,b,c,d,e,f,label", comments="")
    model = svmgate.train_file(path, engine="bvm", settings={"bits": 4, "C": 10, "gamma": 1})
    assert 0.3 < model.notes["scores"]["accuracy"] < 0.7
