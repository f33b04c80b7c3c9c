"""LIBSVM's files, against LIBSVM's own answers."""

import numpy as np
import pytest
from libsvm import svmutil
from sklearn.datasets import make_blobs

import svmgate


def rows_of(X, first=1):
    return [{at + first: value for at, value in enumerate(row.tolist()) if value} for row in X]


def write_data(path, X, y, first=1):
    lines = [
        " ".join([f"{label:g}", *(f"{k}:{v!r}" for k, v in row.items())])
        for label, row in zip(y, rows_of(X, first), strict=True)
    ]
    path.write_text("\n".join(lines) + "\n")
    return path


def train(path, X, y, options, first=1):
    svmutil.svm_save_model(str(path), svmutil.svm_train(list(y), rows_of(X, first), f"-q {options}"))
    return path


def answers(path, X, first=1):
    return np.array(svmutil.svm_predict([], rows_of(X, first), svmutil.svm_load_model(str(path)), "-q")[0])


def points(labels, count=400):
    X, y = make_blobs(count, 4, centers=len(labels), cluster_std=3.5, random_state=2)
    # The first rows set the order of the labels in the file.
    order = np.concatenate([[np.flatnonzero(y == at)[0] for at in range(len(labels))], np.arange(count)])
    return np.where(np.abs(X) > 1, X / 10, 0)[order], np.array(labels)[y[order]]


@pytest.mark.parametrize(
    ("labels", "options"),
    [
        ([1, -1], "-t 2"),
        ([0, 5], "-t 0"),
        ([42, 3, 7], "-t 0"),
        ([42, 3, 9, 7], "-t 2 -b 1"),
        ([2, 1, 3], "-t 1 -d 2 -r 1"),
        ([2, 1, 3], "-t 3"),
        # Two classes only: for nu-SVC with more, LIBSVM's Python binding overruns a buffer.
        ([2, 1], "-s 1"),
        ([1, 1], "-s 2 -n 0.2"),
    ],
)
def test_classes(tmp_path, labels, options):
    X, y = points(labels)
    file = train(tmp_path / "model", X[:200], y[:200], options)
    model = svmgate.import_file(file, write_data(tmp_path / "data", X[:200], y[:200]))
    assert np.array_equal(model.predict_float(X[200:]), answers(file, X[200:]))
    assert np.mean(model.predict(X[200:]) == answers(file, X[200:])) >= 0.99
    assert model.notes["scores"]["float_accuracy"] == np.mean(answers(file, X[:200]) == y[:200])


@pytest.mark.parametrize("first", [0, 1])
def test_a_last_feature_that_no_support_vector_has(tmp_path, first):
    X, y = points([1, -1, 2])
    file = train(tmp_path / "model", X[:, :3], y, "-g 4", first)
    assert not np.array_equal(answers(file, X, first), answers(file, X[:, :3], first))
    model = svmgate.import_file(file, write_data(tmp_path / "data", X, y, first))
    assert np.array_equal(model.predict_float(X), answers(file, X, first))


def test_a_last_feature_that_the_data_lacks(tmp_path):
    X, y = points([1, -1])
    file = train(tmp_path / "model", X, y, "")
    X[:, 3] = 0
    model = svmgate.import_file(file, write_data(tmp_path / "data", X, y))
    assert np.mean(model.predict(X) == answers(file, X)) >= 0.995


def test_a_class_without_support_vectors(tmp_path):
    file = tmp_path / "model"
    file.write_text(
        "svm_type c_svc\nkernel_type rbf\ngamma 1\nnr_class 3\ntotal_sv 2\nrho 0.3 0.1 -0.3\n"
        "label 9 4 6\nnr_sv 1 0 1\nSV\n1 1 1:-1\n-1 -1 1:1 2:0.5\n"
    )
    X = np.random.default_rng(0).normal(size=(40, 2))
    expected = answers(file, X)
    model = svmgate.import_file(file, write_data(tmp_path / "data", X, expected))
    assert set(expected) == {4, 6, 9}
    assert np.array_equal(model.predict(X), expected)
    assert svmgate.simulate(model, X)["mismatches"] == 0


@pytest.mark.parametrize("regression", [False, True])
def test_range_file(tmp_path, regression):
    X, y = points([1, -1])
    X = np.insert(X * [1, 1000, 0.01, 5] + [0, 300, 0, -9], 1, 7.0, axis=1)
    y = 500 + X[:, 2] / 3 if regression else y
    least, most = X.min(axis=0), X.max(axis=0)
    # As svm-scale does, this leaves the constant feature out of both files.
    scaled = np.divide(2 * (X - least), most - least, out=np.ones_like(X), where=most > least) - 1
    lines = ["x", "-1 1", *(f"{at + 1} {least[at]} {most[at]}" for at in (0, 2, 3, 4))]
    if regression:
        lines = ["y", "0 2", f"{y.min()} {y.max()}", *lines]
    (tmp_path / "range").write_text("\n".join(lines) + "\n")
    target = 2 * (y - y.min()) / np.ptp(y) if regression else y
    file = train(tmp_path / "model", scaled, target, "-s 3" if regression else "")
    model = svmgate.import_file(file, write_data(tmp_path / "data", X, y), range_file=tmp_path / "range")
    if regression:
        expected = y.min() + answers(file, scaled) * np.ptp(y) / 2
        assert model.predict(X) == pytest.approx(expected, abs=0.01 * np.ptp(expected))
    else:
        assert np.mean(model.predict(X) == answers(file, scaled)) >= 0.995


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (lambda text: text[: len(text) // 2], "damaged"),
        (lambda text: text[: text.rindex("\n", 0, -1) + 1], "support vectors"),
        (lambda text: text.replace("rbf", "precomputed"), "precomputed kernel"),
        (lambda text: text.replace("rbf", "spline"), "spline"),
        (lambda text: text.replace("gamma 0.25", "gamma nan"), "not finite"),
        (lambda text: text.replace("nr_class 2", "nr_class 3"), "damaged"),
        (lambda text: text.replace(" 4:", " 4000000000:"), "too many"),
    ],
)
def test_damaged_models(tmp_path, damage, words):
    X, y = points([1, -1], 40)
    file = train(tmp_path / "model", X, y, "")
    file.write_text(damage(file.read_text()))
    with pytest.raises(svmgate.BadInput, match=words):
        svmgate.import_file(file, write_data(tmp_path / "data", X, y))
