"""Fields hold what matters of a column: its tail, its fractions, both its sides and all its words."""

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_digits
from sklearn.svm import OneClassSVM

import svmgate
from svmgate.models.fitting.fields import fit_schema
from svmgate.models.fitting.wild import tame_rows
from svmgate.models.table import Table

ROWS = 400


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def column(values):
    return Table(np.array(values, dtype=float)[:, None])


def saturated(table, **options):
    return fit_schema(table, **options).surprises(table)["saturated"]


@pytest.mark.parametrize("decimals", [0, 2])
@pytest.mark.parametrize("wild", [[998], [-700, 2500], [9999, -9999, 65535, 1e9], [-9999] * 40])
def test_wild_readings_neither_stretch_a_field_nor_are_trained_on(rng, wild, decimals):
    table, y = column([*wild, *rng.uniform(18, 30, ROWS).round(decimals)]), np.arange(len(wild) + ROWS) % 2
    levels = fit_schema(table, y=y).levels(table)[:, 0]
    assert np.ptp(levels[len(wild) :]) > levels.max() / 6
    assert not np.isin(levels[: len(wild)], levels[len(wild) :]).any()
    assert tame_rows(table, y).tolist() == list(range(len(wild), len(y)))


@pytest.mark.parametrize("engine", ["lns", "fastfood"])
def test_one_wild_reading_costs_no_accuracy(rng, engine):
    X = rng.normal([23, 50], [3, 10], (ROWS, 2)).round(1)
    y, wild = X[:, 0] > 23, X.copy()
    wild[7, 0] = 998
    model = svmgate.train(wild, y, engine=engine)
    assert min(np.mean(model.predict(X) == y), np.mean(model.predict_float(X) == y)) >= 0.95


@pytest.mark.parametrize("task", ["classification", "regression", "anomaly"])
def test_a_wild_reading_in_a_long_tail_does_not_hide_the_column(rng, task):
    X = np.column_stack([rng.lognormal(0, 1, ROWS), rng.normal(size=ROWS)])
    y, wild = X[:, 0] > 1 if task == "classification" else X.sum(axis=1), X.copy()
    wild[np.argmin(X[:, 0]), 0] = 2500
    model = svmgate.train(wild, None if task == "anomaly" else y, task=task, engine="lns")
    if task == "anomaly":
        assert model.predict([[100, 0], [-30, 0], [1, 0]]).tolist() == [-1, -1, 1]
    else:
        assert np.mean(np.abs(model.predict(X) - 1.0 * y) < 0.2) >= 0.95


@pytest.mark.parametrize("tail", ["lognormal", "pareto"])
def test_a_heavy_tail_keeps_every_row(rng, tail):
    table = Table(rng.lognormal(0, 1.5, (ROWS, 30)) if tail == "lognormal" else rng.pareto(1.2, (ROWS, 30)))
    assert len(tame_rows(table, np.arange(ROWS) % 2)) == ROWS
    assert saturated(table, resolution=128, headroom=1.0) == 0


def test_far_rows_that_their_labels_explain_are_kept_and_told_apart(rng):
    x = np.concatenate([rng.normal(20, 3, ROWS), [500, 510, 520], [900, 910, 920]])
    for y in np.repeat([0, 1, 2], [ROWS, 3, 3]), 2 * x:
        assert len(tame_rows(column(x), y)) == len(x)
        assert saturated(column(x), y=y) == 0


def test_a_rare_class_far_out_is_found_and_spoils_no_other(rng):
    x = np.append(rng.uniform(18, 30, ROWS), rng.normal(2000, 50, 5))[:, None]
    y = np.digitize(x[:, 0], [24, 100])
    got = svmgate.train(x, y, engine="lns").predict(x)
    assert (got[ROWS:] == 2).all() and np.mean(got == y) >= 0.95


@pytest.mark.parametrize("kind", ["counts", "flag", "constant", "wide"])
def test_a_reading_far_to_either_side_is_an_anomaly(rng, kind):
    first = {"counts": rng.poisson(0.8, ROWS), "flag": rng.random(ROWS) < 0.3, "constant": np.zeros(ROWS)}
    X = np.column_stack([first.get(kind, rng.poisson(4000, ROWS) % 300), rng.normal(25, 2, ROWS)])
    usual = np.median(X[:, 0])
    model = svmgate.train(X, task="anomaly", engine="lns")
    assert model.predict([[-9000, 25], [9000, 25], [usual, 25]]).tolist() == [-1, -1, 1]


def test_a_long_tail_leaves_a_detector_room_on_both_sides(rng):
    X = rng.lognormal(0, 3, (ROWS, 2))
    far = 10 * X.max()
    for model in svmgate.train(X, task="anomaly"), svmgate.convert(OneClassSVM(nu=0.05).fit(X), X):
        assert model.predict([[-far, 1], [far, 1]]).tolist() == [-1, -1]


def test_whole_numbers_leave_room_for_fractions(rng):
    x = rng.integers(20, 23, (ROWS, 1))
    model = svmgate.train(x, 10.0 * x[:, 0], task="regression", engine="lns")
    assert model.predict([[20.4], [21], [21.7]]) == pytest.approx([204, 210, 217], abs=0.3)


def test_pixels_and_declared_words_stay_whole():
    pixels = Table(load_digits().data)
    for schema in (
        fit_schema(pixels),
        fit_schema(pixels, headroom=1.0),
        fit_schema(pixels, {"*": "u5"}, 128, 1.0),
    ):
        assert {(f.offset, f.step, f.signed) for f in schema.features} == {(0, 1, False)}
    busy = fit_schema(pixels, headroom=1.0, task="regression").features[20]
    assert busy.step < 1 and busy.offset < 0


def parts(rng, words, rows):
    index = rng.integers(words, size=rows)
    return index, pd.DataFrame({"part": [f"P{at}x" for at in index], "load": rng.integers(100, size=rows)})


def test_a_hundred_categories_are_all_learnt(rng):
    index, frame = parts(rng, 100, 1200)
    assert np.mean(svmgate.train(frame, index % 2, engine="lns").predict(frame) == index % 2) >= 0.97


def test_thousands_of_categories_take_a_field_for_each_class(rng):
    index, frame = parts(rng, 2000, 8000)
    schema = fit_schema(Table.of(frame), y=index % 3)
    assert len(schema.features) == 4
    assert (schema.levels(frame)[:, :3].argmax(axis=1) == index % 3).all()


def test_categories_that_tell_nothing_do_not_carry_the_labels(rng):
    _, frame = parts(rng, 2000, 8000)
    schema = fit_schema(Table.of(frame), y=rng.integers(2, size=8000))
    assert schema.widths[:-1].tolist() == [1] * 257
    assert schema.surprises(frame)["unseen"] == 0
