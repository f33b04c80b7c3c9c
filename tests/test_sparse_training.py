"""Training the sparse engine."""

from itertools import islice

import numpy as np
import pytest
from sklearn.datasets import load_wine
from sklearn.ensemble import ExtraTreesClassifier

import svmgate
from svmgate.base.errors import DoesNotFit
from svmgate.models.forest import ForestReference
from svmgate.models.sparse.graph import tidy
from svmgate.models.sparse.sweep import sweep
from svmgate.models.sparse.training import LADDER, Settings, Trainer, fit
from svmgate.models.sparse.translate import grown_graph, recipes, to_machine
from svmgate.models.sparse.window import TOTAL_WEIGHT, Scratch, Window, evaluate, load
from svmgate.models.table import Table
from svmgate.selection.split import make_problem


def problem_of(X, y, formats=None):
    return make_problem(Table.of(X), y, "classification", None, formats, 0)


def quick(X, y, cells, formats=None):
    return fit(problem_of(X, y, formats), Settings(cells, effort=0.3))


@pytest.fixture(scope="module")
def wine():
    X, y = load_wine(return_X_y=True)
    return Trainer(problem_of(X[::2], y[::2]), Settings(effort=0.3)), X[1::2], y[1::2]


@pytest.mark.parametrize("cells", [6, 9, 17, 60])
def test_no_budget_is_exceeded(wine, cells):
    assert svmgate.estimate(wine[0].fit(cells))["cells"] <= cells


def test_a_small_set_is_learned_and_survives_its_file(wine, tmp_path):
    school, X, y = wine
    model = school.fit(school.sensible_size())
    model.save(tmp_path / "model")
    again = svmgate.load(tmp_path / "model")
    assert np.mean(again.predict(X) == y) > 0.9
    assert np.array_equal(again.predict_float(X), model.predict_float(X))


def test_a_budget_below_the_smallest_core_names_it(wine):
    with pytest.raises(DoesNotFit, match="the smallest takes 6"):
        fit(wine[0].problem, Settings(5))


def test_the_recorded_settings_repeat_the_file_on_any_number_of_threads(wine, tmp_path, monkeypatch):
    settings = Settings(30, effort=0.1)
    for threads in "13":
        monkeypatch.setattr("svmgate.base.arrays.os.environ", {"NUMBA_NUM_THREADS": threads})
        model = fit(wine[0].problem, settings)
        model.save(tmp_path / threads)
        settings = Settings(**model.settings)
    assert (tmp_path / "1").read_bytes() == (tmp_path / "3").read_bytes()


def test_moves_keep_the_window_equal_to_a_fresh_evaluation(wine):
    lessons = wine[0].lessons
    graph, rows = grown_graph(lessons.inputs, 100), np.arange(2048)
    window = Window.empty(len(rows), 2 * len(graph.role), 3)._replace(sharpness=4.0)
    scratch = Scratch.empty(len(rows), len(graph.role), 3)
    window.labels[:], window.weights[:] = lessons.labels[rows], TOTAL_WEIGHT / len(rows)
    load(graph, window, scratch, lessons.words, rows)
    before = window.losses.mean()
    sweep(graph, window, scratch, recipes(lessons.inputs), 0, 3000, 0.3, 80.0, TOTAL_WEIGHT / 2000)
    votes, losses = window.votes.copy(), window.losses.copy()
    evaluate(graph, window)
    assert np.array_equal(votes, window.votes)
    assert losses == pytest.approx(window.losses, abs=0.02)
    assert losses.mean() < before / 5
    assert 20 < len(to_machine(graph, lessons.inputs, 3).tables) < tidy(graph)


def test_the_ladder_copies_a_given_teacher_on_fixed_budgets():
    def teacher(table):
        return (table.values[:, 0] > table.values[:, 1]).astype(np.int64)

    X = np.random.default_rng(0).random((2000, 3))
    models = list(
        islice(Trainer(problem_of(X[:300], teacher(Table(X[:300]))), Settings(), teacher).ladder(), 5)
    )
    assert tuple(model.settings["cells"] for model in models) == LADDER[:5]
    assert np.mean(models[-1].predict(X) == teacher(Table(X))) > 0.95


def test_a_rare_fault_among_skewed_columns_is_found():
    X = np.random.default_rng(0).lognormal(0, 1.5, (60_000, 6))
    y = (X[:, 0] > 10) & (X[:, 3] < 0.13)
    answers = quick(X[:15_000], y[:15_000], 40).predict(X[15_000:])
    assert 0.003 < y.mean() < 0.006
    assert answers[y[15_000:]].mean() > 0.9
    assert answers[~y[15_000:]].mean() < 0.003


def test_categories_and_missing_cells_are_learned():
    random = np.random.default_rng(0)
    colour, size = random.choice(["red", "green", "blue", "grey"], 1500), random.normal(size=1500)
    size[random.random(1500) < 0.2] = np.nan
    y = np.where(np.isnan(size), 2, (colour == "red") ^ (size > 0))
    X = np.array([colour, size, np.full(1500, np.nan)], dtype=object).T
    assert np.mean(quick(X[:500], y[:500], 40).predict(X[500:]) == y[500:]) > 0.96


@pytest.mark.parametrize(
    ("word", "centre", "spread", "ends"),
    [("u12", 2048, 20, (0, 4096)), ("s16", 0, 300, (-32768, 32768)), ("u12", 1500, 350, (0, 4096))],
)
def test_a_sensor_word_beyond_the_rows_seen_keeps_the_nearest_answer(word, centre, spread, ends):
    X = np.rint(np.random.default_rng(0).normal(centre, spread, (1000, 3)))
    limit = centre + spread
    model = quick(X, X[:, 0] > limit, 30, {"*": word})
    words = np.arange(*ends)
    answers = model.predict(np.column_stack([words, np.full((len(words), 2), centre)]))
    clear = np.abs(words - limit) > 0.1 * spread
    assert np.array_equal(answers[clear], (words > limit)[clear])


def test_columns_that_say_nothing_give_the_commonest_class():
    assert set(quick(np.ones((9, 2)), np.arange(9) % 3 > 0, 20).predict([[1, 1], [0, 1]])) == {True}


def test_a_forest_votes_as_its_trees_do():
    X, y = load_wine(return_X_y=True)
    forest = ExtraTreesClassifier(15, random_state=0).fit(X[::2], 2 * y[::2])
    assert np.array_equal(ForestReference.of(forest, 5).predict(X), forest.predict(X))
