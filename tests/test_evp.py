import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from sklearn.datasets import load_digits, load_wine
from sklearn.model_selection import train_test_split

import svmgate
from svmgate import BadInput, EVPEncoder
from svmgate.models.evp.encoder import scalar_products


def test_the_posters_worked_example():
    u = [
        [0.32, 0.4, -0.38, -0.19, 0.29, 0.45, 0.44, -0.16, 0.23, -0.02],
        [-0.16, -0.4, 0.38, 0.45, 0.14, 0.19, -0.38, -0.04, 0.4, -0.35],
    ]
    codes = EVPEncoder(5).fit_transform(u)
    assert codes.tolist() == [[1, 1, -1, 0, 0, 1, 1, 0, 0, 0], [0, -1, 1, 1, 0, 0, -1, 0, 1, 0]]
    assert scalar_products(codes, codes).tolist() == [[5, -3], [-3, 5]]


@given(arrays(np.float64, (3, 9), elements=st.integers(-2, 2)), st.integers(1, 9))
def test_the_largest_magnitudes_are_kept_and_the_first_of_equals(X, nonzeros):
    for row, code in zip(X, EVPEncoder(nonzeros).fit_transform(X), strict=True):
        kept = sorted(range(9), key=lambda at: -abs(row[at]))[:nonzeros]
        assert code.tolist() == [(-1 if row[at] < 0 else 1) * (at in kept) for at in range(9)]


@given(st.integers(1, 200))
def test_the_masked_product_is_the_scalar_product(dimensions):
    a, b = np.random.default_rng(dimensions).integers(-1, 2, (2, 4, dimensions))
    assert np.array_equal(scalar_products(a, b), a @ b.T)


def test_the_engine_learns_digits_and_repeats_itself(tmp_path):
    X, X_test, y, y_test = train_test_split(*load_digits(return_X_y=True), random_state=0)
    model = svmgate.train(X, y, engine="evp")
    assert np.mean(model.predict(X_test) == y_test) > 0.96
    assert np.mean(model.predict(X_test) == model.predict_float(X_test)) > 0.98
    svmgate.train(X, y, engine="evp", settings=model.settings).save(tmp_path / "again")
    assert np.array_equal(svmgate.load(tmp_path / "again").predict(X_test), model.predict(X_test))


def test_pruned_vectors_are_vertices_too():
    settings = {"vectors": 12, "nonzeros": 20}
    model = svmgate.train(*load_wine(return_X_y=True), engine="evp", settings=settings)
    vectors = model.machine.svm.vectors.rows
    assert len(vectors) <= 12
    assert set(np.count_nonzero(vectors, axis=1)) == {20}


@pytest.mark.parametrize("settings", [{"nonzeros": 14, "rotate": False}, {"dimensions": 64, "rotate": False}])
def test_impossible_settings_are_refused(settings):
    with pytest.raises(BadInput, match=next(iter(settings))):
        svmgate.train(*load_wine(return_X_y=True), engine="evp", settings=settings)
