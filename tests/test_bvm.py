"""The Bitvector Machine in software."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from sklearn.datasets import load_digits
from sklearn.svm import SVC

import svmgate
from svmgate.models.arithmetic.codes import Codes
from svmgate.models.bvm.binarizer import QuantileCode
from svmgate.models.fitting.code_svm import fit_svm

X, Y = load_digits(return_X_y=True)


def test_one_bit_is_zero_below_the_median():
    values = np.array([[5, 1, 9, 3, 7], [0, 0, 0, 0, 4]]).T
    assert QuantileCode.fit(values).transform(values).T.tolist() == [[1, 0, 1, 0, 1], [0, 0, 0, 0, 1]]


def test_both_codes_of_four_quantiles():
    values = np.arange(8)[:, None]
    assert QuantileCode.fit(values, 2, "binary").transform(values[::2]).tolist() == [
        [0, 0],
        [1, 0],
        [0, 1],
        [1, 1],
    ]
    assert QuantileCode.fit(values, 3).transform(values[::2]).tolist() == [
        [0, 0, 0],
        [1, 0, 0],
        [1, 1, 0],
        [1, 1, 1],
    ]


@given(arrays(np.int8, st.tuples(st.integers(1, 5), st.integers(1, 150)), elements=st.integers(-1, 1)))
def test_distances_equal_their_definitions(rows):
    table, wide = np.arange(301), rows.astype(int)
    bits, ternary = Codes(rows > 0), Codes(rows)
    assert np.array_equal(bits.look_up(bits, table), ((rows[:, None] > 0) != (rows > 0)).sum(axis=2))
    assert np.array_equal(ternary.look_up(ternary, table), rows.shape[1] - wide @ wide.T)


@pytest.mark.parametrize("classes", [2, 10])
def test_the_golden_model_answers_as_svc_on_the_same_bits(classes):
    settings = {"bits": 3, "code": "thermometer", "C": 10, "gamma": 0.02}
    model = svmgate.train(X[::2], Y[::2] % classes, engine="bvm", settings=settings)
    bits = model.machine.binarizer.transform(model.schema.levels(X))
    expected = SVC(C=10, gamma=0.02).fit(bits[::2], Y[::2] % classes).predict(bits[1::2])
    assert np.mean(model.predict(X[1::2]) == expected) >= 0.995
    assert np.mean(model.predict_float(X[1::2]) == expected) >= 0.998


def test_equal_vectors_merge_without_changing_the_sums():
    rng = np.random.default_rng(0)
    rows = rng.random((400, 4)) > 0.5
    y = (rows[:, 0] ^ (rng.random(400) < 0.2)).astype(int)
    merged, whole = fit_svm(rows, y, 1.0, 0.5), SVC(C=1.0, gamma=0.5).fit(rows, y)
    assert len(merged.vectors) <= 16 < len(whole.support_)
    assert merged.sums(rows)[:, 0] == pytest.approx(whole.decision_function(rows), abs=0.01)


def test_pruning_fits_the_board_and_shows_its_cost():
    settings = {"bits": 7, "code": "thermometer", "C": 10, "gamma": 0.01}
    model = svmgate.train(X[::2], Y[::2], engine="bvm", settings=settings, prune=True)
    assert model.notes["vectors"] < model.notes["unpruned_vectors"]
    assert svmgate.estimate(model, "up5k")["brams"] <= 30
    scores = svmgate.score(model, X[1::2], Y[1::2])
    assert scores["accuracy"] > 0.95 and scores["agreement"] < 1


def test_the_checkerboard_defeats_one_bit_and_validation_mends_it():
    points = np.random.default_rng(0).random((1200, 2))
    y = (points * 4).astype(int).sum(axis=1) % 2
    one, chosen = (svmgate.train(points[:800], y[:800], engine="bvm", settings=s) for s in ({"bits": 1}, {}))
    assert np.mean(one.predict(points[800:]) == y[800:]) < 0.6
    assert np.mean(chosen.predict(points[800:]) == y[800:]) > 0.85
