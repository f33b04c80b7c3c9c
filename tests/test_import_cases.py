"""Ways in which model converters go wrong. Every expected value is scikit-learn's or LIBSVM's own."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import sparse
from sklearn.datasets import load_breast_cancer, load_iris, load_wine, make_blobs, make_moons
from sklearn.model_selection import GridSearchCV, train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, LinearSVC

import svmgate
from svmgate.sim import check, run
from svmgate.synth.verilog import core_rtl


def halves(X, y):
    return train_test_split(X, y, test_size=0.5, stratify=y, random_state=0)


def blobs(sizes, features=3, spread=3.0):
    return make_blobs(sizes, features, cluster_std=spread, random_state=1)


def agrees(estimator, X, y, share=0.99):
    """Fit and import on half of the rows, and compare on the other half."""
    given, unseen, labels, _ = halves(X, y)
    model = svmgate.convert(estimator.fit(given, labels), given)
    expected = estimator.predict(unseen)
    assert np.array_equal(model.predict_float(unseen), expected)
    assert np.mean(model.predict(unseen) == expected) >= share
    assert np.mean(model.predict(given) == estimator.predict(given)) >= 0.995
    return model, unseen


def sums(model, X):
    machine = model.machine
    return machine.weighted.sums(machine.operands(model.schema.levels(X))) * machine.weighted.step


def hardware(model, X, **options):
    return model.output.decode(check.simulate_rtl(model, model.schema.levels(X), **options).answers)


@pytest.mark.parametrize("gamma", ["scale", "auto"])
def test_gamma_given_as_a_word(gamma):
    svm = SVC(gamma=gamma, decision_function_shape="ovo")
    model, unseen = agrees(svm, *load_iris(return_X_y=True))
    assert sums(model, unseen) == pytest.approx(svm.decision_function(unseen), abs=0.02)


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_signs_of_two_classes(kernel):
    svm = SVC(kernel=kernel)
    model, unseen = agrees(svm, *blobs([300, 100], spread=5))
    assert sums(model, unseen)[:, 0] == pytest.approx(svm.decision_function(unseen), abs=0.1)


@pytest.mark.parametrize("labels", [[3, 7, 42], [-1, 1], ["pear", "apple", "fig"], [False, True]])
def test_answers_are_labels_and_not_indices(labels):
    X, y = blobs([60] * len(labels))
    model, unseen = agrees(SVC(), X, np.array(labels)[y])
    assert set(model.predict(unseen).tolist()) == set(labels)


def test_layout_of_many_unequal_classes():
    svm = SVC(decision_function_shape="ovo")
    model, unseen = agrees(svm, *blobs([200, 30, 120, 60, 16]))
    assert len(set(svm.n_support_)) > 3
    assert sums(model, unseen) == pytest.approx(svm.decision_function(unseen), abs=0.03)


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_votes_in_a_cycle(kernel):
    rng = np.random.default_rng(3)
    X, y = rng.normal(size=(60, 2)), np.arange(60) % 3
    X[:, 0] += y == 1
    X[:, 1] += y == 2
    pairs = SVC(kernel=kernel, decision_function_shape="ovo").fit(X, y)
    grid = np.rint(rng.uniform(-2, 2, (30_000, 2)) * 64) / 64
    votes = pairs.decision_function(grid)
    cycle = (votes[:, 0] * votes[:, 2] > 0) & (votes[:, 0] * votes[:, 1] < 0)
    rows = grid[cycle][np.argsort(-np.abs(votes[cycle]).min(axis=1))][:16]
    answers = []
    for break_ties in False, True:
        svm = SVC(kernel=kernel, break_ties=break_ties).fit(X, y)
        model = svmgate.convert(svm, np.vstack([X, rows]))
        answers.append(svm.predict(rows))
        assert np.array_equal(hardware(model, rows), answers[-1])
    assert not answers[0].any()
    assert answers[1].any()


@pytest.mark.parametrize("estimator", [SVC(), SVC(kernel="linear"), LinearSVC()])
def test_fitted_on_a_sparse_matrix(estimator):
    X, y = blobs([80] * 3, features=8)
    agrees(estimator, sparse.csr_matrix(X * (X > 0)), y)


@pytest.mark.parametrize("searched", [False, True])
def test_preprocessing_is_kept(searched):
    pipeline = make_pipeline(StandardScaler(), SVC())
    agrees(
        GridSearchCV(pipeline, {"svc__C": [0.1, 10]}) if searched else pipeline, *load_wine(return_X_y=True)
    )


@pytest.mark.parametrize("load", [load_wine, load_breast_cancer])
def test_columns_of_very_different_size(load):
    model, unseen = agrees(SVC(), *load(return_X_y=True))
    assert len(set(model.predict(unseen))) == len(model.labels)


def test_kernel_values_that_underflow():
    X, y = load_wine(return_X_y=True)
    model, unseen = agrees(SVC(gamma=10), X, y)
    assert len(set(model.predict(unseen))) == 1
    assert len(set(model.predict(X))) == 3


def test_a_sum_of_exactly_zero():
    X, y = np.array([[0.0], [100], [200], [300]]), [0, 1, 0, 1]
    svm = SVC(gamma=1e4).fit(X, y)
    rows = np.array([[50.0], [100], [200], [250]])
    assert svm.decision_function(rows)[0] == 0
    assert np.array_equal(svmgate.convert(svm, X).predict(rows), svm.predict(rows))


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
@pytest.mark.parametrize(("offset", "scale"), [(0.005, 0.0002), (1e6, 0.01)])
def test_fractions_are_not_cut_off(kernel, offset, scale):
    X, y = blobs([200, 200], spread=5)
    svm = SVC(kernel=kernel)
    model, unseen = agrees(make_pipeline(StandardScaler(), svm), offset + scale * X, y)
    assert len(set(model.predict(unseen))) == 2


def test_large_weights_that_nearly_cancel():
    svm = SVC(C=1e4)
    model, unseen = agrees(svm, *make_moons(300, noise=0.3, random_state=0))
    assert np.abs(svm.dual_coef_).max() == 1e4
    assert np.array_equal(hardware(model, unseen[:20]), svm.predict(unseen[:20]))


def test_scores_far_beyond_the_training_rows_keep_their_order():
    X, y = blobs([60] * 4, spread=1.0)
    svm = LinearSVC().fit(X, y)
    far = np.random.default_rng(0).normal(size=(400, 3)) * 300
    scores = np.sort(svm.decision_function(far))
    assert np.sum(scores[:, -2] > 20) > 50
    assert np.mean(svmgate.convert(svm, far[:200]).predict(far[200:]) == svm.predict(far[200:])) >= 0.99


@pytest.fixture(scope="module")
def small():
    X, y = blobs([20, 20, 20])
    svm = SVC().fit(X, y)
    return svm, svmgate.convert(svm, X, settings={"fraction_bits": 5}, min_agreement=0.9), X[:8]


def test_a_wrong_expected_value_fails_the_simulation(small):
    svm, model, X = small
    weighted = model.machine.weighted
    skewed = replace(
        model, machine=replace(model.machine, weighted=replace(weighted, bias=weighted.bias + 10**6))
    )
    result = check.simulate_rtl(skewed, model.schema.levels(X), rtl=core_rtl(model))
    assert np.array_equal(result.answers, svm.predict(X))
    assert np.array_equal(result.wrong, np.flatnonzero(svm.predict(X) != 0))
    assert len(result.wrong)


def test_a_dropped_result_fails_the_simulation(small, monkeypatch):
    def lossy(*arguments, **options):
        trace = run.run(*arguments, **options)
        return replace(
            trace, **{key: getattr(trace, key)[:-1] for key in ("data", "clocks", "last", "error")}
        )

    monkeypatch.setattr(check, "run", lossy)
    with pytest.raises(svmgate.CheckFailed, match="answers"):
        svmgate.simulate(small[1], small[2])


def test_the_netlist_answers_as_the_original(small):
    svm, model, X = small
    result = svmgate.hardware.simulation(model, X[:4], level="netlist")
    assert np.array_equal(result.answers, svm.predict(X[:4]))


@pytest.mark.parametrize(("features", "classes"), [(1, 2), (2, 3), (3, 5), (5, 7), (7, 2)])
@pytest.mark.parametrize("estimator", [SVC, LinearSVC])
def test_odd_trees(estimator, features, classes):
    X, y = blobs([8] * classes, features, spread=1.0)
    svm = estimator().fit(X, y)
    assert np.array_equal(hardware(svmgate.convert(svm, X), X[:16]), svm.predict(X[:16]))
