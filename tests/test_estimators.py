import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_iris
from sklearn.utils.estimator_checks import check_estimator

import svmgate

ESTIMATORS = [
    svmgate.LNSClassifier(),
    svmgate.BitvectorClassifier(),
    # The checks fit some sixty times, and a full annealing takes seconds.
    svmgate.SparseClassifier(cells=60, teacher="svm", effort=0.02),
    svmgate.EVPClassifier(),
    svmgate.FastfoodClassifier(),
    svmgate.FoldedClassifier(vectors=16, noise=0.1),
    svmgate.Binarizer(),
    svmgate.EVPEncoder(),
    svmgate.Fastfood(),
    svmgate.Fastfood(multiplier_free=True),
]


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=repr)
def test_scikit_learns_checks(estimator):
    check_estimator(estimator, on_skip=None)


def test_the_model_keeps_the_users_names_labels_and_settings():
    iris = load_iris()
    X, y = pd.DataFrame(iris.data, columns=iris.feature_names), iris.target_names[iris.target]
    classifier = svmgate.BitvectorClassifier(bits=3, C=2.0).fit(X, y)
    assert classifier.model_.schema.columns == tuple(iris.feature_names)
    assert (classifier.model_.settings["bits"], classifier.model_.settings["C"]) == (3, 2.0)
    assert np.array_equal(classifier.model_.predict(X), classifier.predict(X))


def test_the_binarizer_splits_at_the_median():
    assert svmgate.Binarizer().fit_transform([[5], [1], [9], [3]]).ravel().tolist() == [1, 0, 1, 0]


@pytest.mark.parametrize(
    "transformer",
    [
        svmgate.Binarizer(code="gray"),
        svmgate.EVPEncoder(4),
        svmgate.EVPEncoder(0),
        svmgate.Fastfood(gamma=-1),
    ],
    ids=repr,
)
def test_a_bad_parameter_is_named(transformer):
    with pytest.raises(svmgate.BadInput, match=r"code|nonzeros|gamma"):
        transformer.fit(np.eye(3))


@pytest.mark.parametrize("kind", [np.array, pd.DataFrame])
@pytest.mark.parametrize("y", [[0, 1, np.nan] * 20, ["a", "b", None] * 20, np.linspace(0, 1, 60)])
def test_gaps_and_measurements_are_no_classes(kind, y):
    with pytest.raises(ValueError, match=r"NaN|no label|continuous|regression"):
        svmgate.LNSClassifier().fit(kind(np.random.default_rng(0).normal(size=(60, 2))), y)
