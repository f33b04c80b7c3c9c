"""LIBLINEAR's files, against LIBLINEAR's own answers; and the files of tools that cannot be imported."""

import ctypes
import gzip
from pathlib import Path

import numpy as np
import pytest
from liblinear import liblinearutil
from liblinear.liblinear import feature_node, liblinear
from sklearn.datasets import load_wine
from sklearn.preprocessing import minmax_scale
from test_import_libsvm import points, rows_of, write_data

import svmgate
from svmgate.models.importing.saved import open_saved

CASES = Path(__file__).parent / "cases"
CLASSIFIERS, REGRESSORS, ONE_CLASS = range(8), (11, 12, 13), 21


def train(path, X, y, options):
    ctypes.CDLL(None).srand(1)
    liblinearutil.save_model(str(path), liblinearutil.train(list(y), rows_of(X), f"-q {options}"))
    return path


def answers(path, X):
    """As the program `predict` calls the library. The Python binding overruns a buffer for solver 4."""
    model = liblinearutil.load_model(str(path))
    count, found = model.get_nr_feature(), []
    for row in rows_of(X[:, :count]):
        cells = [*row.items(), *[(count + 1, model.bias)] * (model.bias >= 0), (-1, 0)]
        found.append(
            liblinear.predict(model, (feature_node * len(cells))(*(feature_node(*c) for c in cells)))
        )
    return np.array(found)


@pytest.mark.parametrize("bias", [-1, 0, 2.5])
@pytest.mark.parametrize("solver", [*CLASSIFIERS, *REGRESSORS, ONE_CLASS])
def test_every_solver(tmp_path, solver, bias):
    for labels in [3, -8], [-8, 3], [42, 3, 9, 7]:
        X, y = points(labels, 80)
        options = f"-s {solver}" if solver == ONE_CLASS else f"-s {solver} -B {bias}"
        file = train(tmp_path / "model", X[:50], y[:50], options)
        original, X = open_saved(file, None, False).original(4), np.vstack([X[50:], np.zeros(4)])
        assert original.output.decode(original.answers(X)) == pytest.approx(answers(file, X))


@pytest.mark.parametrize(
    ("labels", "options"),
    [([0, 5], "-s 4 -B 1"), ([42, 3, 9, 7], "-s 6"), ([1, 9], "-s 11")],
)
def test_the_core_answers_as_liblinear(tmp_path, labels, options):
    X, y = points(labels)
    file = train(tmp_path / "model", X[:200], y[:200], options)
    model = svmgate.import_file(file, write_data(tmp_path / "data", X[:200], y[:200]))
    assert np.mean(np.abs(model.predict(X) - answers(file, X)) < 0.05) >= 0.99


@pytest.mark.parametrize(("shift", "options"), [(0, "-s 21"), (2, "-s 21 -n 0.1")])
def test_rows_right_on_the_boundary_keep_their_answers(tmp_path, shift, options):
    X, y = points([1, 1])[0][:200] + shift, np.ones(200)
    file = train(tmp_path / "model", X, y, options)
    assert np.abs(open_saved(file, None, False).original(4).svm.expansion.sums(X)).min() < 1e-12
    model = svmgate.import_file(file, write_data(tmp_path / "data", X, y), min_agreement=1)
    assert np.array_equal(model.predict(X), answers(file, X))


def test_a_model_written_by_hand():
    file, data = (CASES / "liblinear-model" / name for name in ("linear.model", "rows.libsvm"))
    X = liblinearutil.svm_read_problem(str(data), return_scipy=True)[1].toarray()
    assert np.array_equal(svmgate.import_file(file, data).predict(X), answers(file, X))


@pytest.mark.parametrize(("trained", "given", "first"), [(3, 4, 1), (4, 3, 1), (4, 4, 0)])
def test_features_that_only_the_model_or_the_data_has(tmp_path, trained, given, first):
    X, y = points([1, -1, 2], 100)
    file = train(tmp_path / "model", X[:, :trained], y, "-B 1")
    X[:, given:] = 0
    model = svmgate.import_file(file, write_data(tmp_path / "data", X, y, first))
    assert np.array_equal(model.predict(X), answers(file, X))


def test_a_spare_column_of_a_table_shifts_nothing(tmp_path):
    X, y = points([1, -1], 100)
    np.savetxt(tmp_path / "rows.csv", np.column_stack([X[::-1, 0], X, y]), delimiter=",")
    with pytest.raises(svmgate.BadInput, match="takes 4 feature columns"):
        svmgate.import_file(train(tmp_path / "model", X, y, ""), tmp_path / "rows.csv")


@pytest.mark.parametrize("options", ["-s 0", "-s 2 -B 1", "-s 11 -B 1"])
def test_a_range_file_is_used_and_is_missed(tmp_path, options):
    X, y = load_wine(return_X_y=True)
    scaled, data = minmax_scale(X, (-1, 1)), write_data(tmp_path / "data", X, y)
    file = train(tmp_path / "model", scaled, y, options)
    with pytest.raises(svmgate.BadInput, match="--range"):
        svmgate.import_file(file, data)
    lines = [f"{at + 1} {column.min()} {column.max()}\n" for at, column in enumerate(X.T)]
    (tmp_path / "range").write_text("".join(["x\n-1 1\n", *lines]))
    model = svmgate.import_file(file, data, range_file=tmp_path / "range")
    assert model.predict(X) == pytest.approx(answers(file, scaled), abs=0.05)


def test_a_forgotten_range_of_libsvm():
    with pytest.raises(svmgate.BadInput, match="--range"):
        svmgate.import_file(
            *(CASES / "forgotten-range" / name for name in ("scaled.model", "unscaled.libsvm"))
        )


TEXT = (CASES / "liblinear-model" / "linear.model").read_text()


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + TEXT.replace("\n", "\r\n"),
        "\n" + TEXT.replace("\n", " \n\n").replace(" ", "\t"),
        "nr_feature 3\n" + TEXT.replace("nr_feature 3\n", ""),
        TEXT.replace(" \n", " "),
    ],
)
def test_other_spellings(tmp_path, text):
    (tmp_path / "model").write_bytes(text.encode())
    expansion = open_saved(tmp_path / "model", None, False).original(3).svm.expansion
    assert [*expansion.weights[:, 0], *expansion.bias] == [0.8, -1.1, 0.3, 0.2]


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("0.2 \n", "", "3 of 4 weights"),
        ("0.2 \n", "0.", "ends early"),
        ("bias 1", "bias -1", "4 of 3 weights"),
        ("0.3", "nan", "not finite"),
        ("0.3", "0,3", "0,3"),
        ("L2R_L2LOSS_SVC_DUAL", "L3R", "L3R"),
        ("L2R_L2LOSS_SVC_DUAL", "ONECLASS_SVM", "rho"),
        ("label 1 -1", "label 1 1", "label line"),
        ("nr_class 2", "nr_class 1", "one class"),
    ],
)
def test_damaged_models(tmp_path, old, new, words):
    (tmp_path / "model").write_text(TEXT.replace(old, new))
    with pytest.raises(svmgate.BadInput, match=words):
        open_saved(tmp_path / "model", None, False)


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize(
    ("start", "tool"),
    [
        (b"\xac\xed\x00\x05sr\x00\x1eweka.classifiers.functions.SMO", "Weka"),
        (b"\nSMO\n\nKernel used:\n  Linear Kernel: K(x,y) = <x,y>\n", "Weka"),
        (b'<?xml version="1.0"?>\n<opencv_storage>\n<opencv_ml_svm>\n', "OpenCV"),
        (b"%YAML:1.0\n---\nopencv_ml_svm:\n   format: 3\n", "OpenCV"),
        (b'{\n    "opencv_ml_svm": {\n', "OpenCV"),
    ],
)
def test_models_of_other_tools_are_named(tmp_path, start, tool, pack):
    (tmp_path / "model.sav").write_bytes(pack(start))
    with pytest.raises(svmgate.BadInput, match=f"a model of {tool}.*svmgate train"):
        open_saved(tmp_path / "model.sav", None, trust_pickle=True)
