"""An import takes any rows that its model could have been fitted on, and no others."""

import numpy as np
import pandas as pd
import pytest
import skops.io
from libsvm import svmutil
from scipy import stats
from sklearn import compose, model_selection, preprocessing, svm
from sklearn.datasets import dump_svmlight_file, load_wine
from sklearn.metrics import make_scorer
from sklearn.pipeline import make_pipeline

import svmgate
from svmgate.models.importing.estimators import read_estimator
from svmgate.models.importing.likeness import require_like_training
from svmgate.models.importing.saved import open_saved
from svmgate.models.table import Table

X, Y = load_wine(return_X_y=True)
KINDS = [
    svm.SVC(),
    svm.SVC(kernel="linear"),
    svm.SVC(kernel="poly"),
    svm.OneClassSVM(nu=0.1),
    svm.LinearSVC(),
]


def fitted(kind):
    return make_pipeline(preprocessing.StandardScaler(), kind).fit(X[::2], Y[::2])


@pytest.mark.parametrize("options", ["-t 0", "-t 2", "-s 2", "-s 3"])
def test_a_forgotten_range_file_is_named(tmp_path, options):
    scaled = preprocessing.minmax_scale(X, (-1, 1))
    svmutil.svm_save_model(str(tmp_path / "model"), svmutil.svm_train(Y, scaled, f"-q {options}"))
    dump_svmlight_file(X, Y, str(tmp_path / "data"), zero_based=False)
    with pytest.raises(svmgate.BadInput, match="--range"):
        svmgate.import_file(tmp_path / "model", tmp_path / "data")


@pytest.mark.parametrize("kind", KINDS, ids=repr)
def test_raw_rows_for_a_model_of_scaled_ones_are_refused(kind):
    with pytest.raises(svmgate.BadInput, match="unlike"):
        svmgate.convert(fitted(kind)[-1], X)


@pytest.mark.parametrize("kind", KINDS[:-1], ids=repr)
def test_rows_that_would_be_scaled_twice_are_refused(kind):
    rows = preprocessing.scale(X)
    with pytest.raises(svmgate.BadInput, match="unlike"):
        svmgate.convert(make_pipeline(preprocessing.StandardScaler(), kind).fit(100 * rows + 50, Y), rows)


@pytest.mark.parametrize("kind", KINDS, ids=repr)
def test_few_rows_and_rows_of_one_class_are_taken(kind):
    original, unseen, y = read_estimator(fitted(kind)), X[1::2], Y[1::2]
    for rows in slice(1), slice(12), y == 2, slice(None):
        for labels in None, y[rows]:
            require_like_training(original, Table(unseen[rows]), labels)


@pytest.mark.parametrize("kind", [svm.SVC(), svm.OneClassSVM(nu=0.05)], ids=repr)
def test_long_tails_get_fields_that_hold_them(kind):
    rows = np.random.default_rng(0).lognormal(0, 3.5, (150, 3))
    model = svmgate.convert(kind.fit(rows, rows[:, 0] > np.median(rows[:, 0])), rows)
    assert (model.predict(rows) == kind.predict(rows)).all()


def own_score(expected, got):
    return np.mean(expected == got)


def test_what_only_fitting_reads_needs_no_trust(tmp_path):
    frame = pd.DataFrame(X).add_prefix("c")
    numbers = compose.make_column_selector(dtype_include=np.number)
    steps = compose.make_column_transformer((preprocessing.StandardScaler(), numbers))
    search = model_selection.RandomizedSearchCV(
        make_pipeline(steps, svm.SVC()),
        {"svc__C": stats.loguniform(1, 10), "svc__degree": range(2, 4)},
        n_iter=2,
        cv=model_selection.StratifiedKFold(2),
        scoring=make_scorer(own_score),
        random_state=0,
    ).fit(frame, Y)
    skops.io.dump(search, tmp_path / "search.skops")
    frame.to_csv(tmp_path / "rows.csv", index=False)
    model = svmgate.import_file(tmp_path / "search.skops", tmp_path / "rows.csv")
    assert (model.predict(frame) == search.predict(frame)).all()

    search.best_estimator_.steps.insert(0, ("own", preprocessing.FunctionTransformer(own_score)))
    skops.io.dump(search, tmp_path / "search.skops")
    with pytest.raises(svmgate.BadInput, match=r"own_score.*could run code"):
        open_saved(tmp_path / "search.skops", None, trust_pickle=False)
