import numpy as np
import pytest
import scipy.linalg
from hypothesis import given
from hypothesis import strategies as st
from sklearn.datasets import load_digits, make_circles
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import train_test_split

import svmgate
from svmgate import Fastfood
from svmgate.models.arithmetic.projection import Rotation, Scaler


def hadamard(values, block=None):
    rows = np.atleast_2d(values)
    width = rows.shape[1]
    return (
        Rotation(width, width, block or width, np.ones((1, width), np.int8))
        .apply(rows)
        .reshape(np.shape(values))
    )


def test_the_slides_transform():
    assert hadamard([1, 0, 1, 0, 0, 1, 1, 0]).tolist() == [4, 2, 0, -2, 0, 2, 0, 2]


@given(st.integers(0, 9), st.integers(1, 3), st.sampled_from([np.int64, np.float32, np.float64]))
def test_transform_equals_sylvesters_matrix(order, blocks, dtype):
    values = np.random.default_rng(order).integers(-99, 99, (70, blocks << order)).astype(dtype)
    before, matrix = values.copy(), np.kron(np.eye(blocks), scipy.linalg.hadamard(1 << order))
    assert np.array_equal(hadamard(values, 1 << order), values @ matrix)
    assert np.array_equal(values, before)


def test_a_block_is_a_power_of_two():
    with pytest.raises(svmgate.BadInput, match="power of two"):
        hadamard(np.ones(6))


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float32, 2e-5), (np.float64, 1e-11)])
def test_features_are_those_of_the_slides_matrices(dtype, tolerance):
    X = np.random.default_rng(0).standard_normal((5, 100)).astype(dtype)
    fastfood = Fastfood(400, 0.05, 0).fit(X)
    drawn, H = fastfood.map_, scipy.linalg.hadamard(128).astype(float)
    parts = zip(drawn.scale, drawn.gaussian, drawn.order, drawn.signs[:, 0], strict=True)
    Z = np.vstack([np.diag(S) @ H @ np.diag(G) @ np.eye(128)[P] @ H @ np.diag(B) for S, G, P, B in parts])
    phases = 2 * np.pi * X @ Z[:200, :100].T
    features = fastfood.transform(X)
    assert features.dtype == dtype
    assert np.abs(features * np.sqrt(200) - np.hstack([np.cos(phases), np.sin(phases)])).max() < tolerance


def kernel_error(X, gamma, components, **options):
    features = (Fastfood(components, gamma, seed, **options).fit_transform(X) for seed in range(6))
    return np.sqrt(np.mean([(z @ z.T - rbf_kernel(X, gamma=gamma)) ** 2 for z in features]))


@pytest.mark.parametrize("features", [2, 50, 64])
@pytest.mark.parametrize("multiplier_free", [False, True])
def test_kernel_error_falls_as_one_over_root_n(features, multiplier_free):
    X, sizes = np.random.default_rng(0).standard_normal((40, features)), [256, 2048, 16384]
    errors = [kernel_error(X, 0.5 / features, size, multiplier_free=multiplier_free) for size in sizes]
    assert np.polyfit(np.log(sizes), np.log(errors), 1)[0] == pytest.approx(-0.5, abs=0.1)


def test_the_multiplier_free_form_is_nearer_the_kernel_at_few_features():
    X = np.random.default_rng(0).standard_normal((40, 64))
    assert kernel_error(X, 1 / 128, 512, multiplier_free=True) < 0.7 * kernel_error(X, 1 / 128, 512)


@pytest.mark.parametrize("components", [1, 3, 129])
def test_an_odd_number_of_features_is_unbiased(components):
    X = np.array([[0.3, -1.0, 0.2], [0.9, 0.1, 0.4]])
    features = [Fastfood(components, 0.4, seed).fit_transform(X) for seed in range(800)]
    assert features[0].shape == (2, components)
    assert np.mean([z @ z.T for z in features], axis=0) == pytest.approx(rbf_kernel(X, gamma=0.4), abs=0.08)


@pytest.mark.parametrize("row", [[[1.0, np.nan]], [[1.0, np.inf]], [[1.0, 2.0, 3.0]], [1.0, 2.0]])
def test_transform_refuses_a_bad_row(row):
    with pytest.raises(ValueError, match=r"NaN|infinity|features|2D"):
        Fastfood().fit(np.eye(2)).transform(np.array(row))


@given(st.integers(1, 400), st.integers(0, 9))
def test_a_rotation_keeps_scalar_products(features, seed):
    rotation, X = (
        Rotation.filling_words(features, seed),
        np.random.default_rng(seed).normal(size=(3, features)),
    )
    rotated = rotation.apply(X / np.sqrt(rotation.repeats * rotation.block))
    assert rotation.outputs == -(-features // 64) * 64
    assert rotated @ rotated.T == pytest.approx(X @ X.T)


@given(st.floats(1e-3, 1e3), st.integers(0, 2**16 - 1), st.integers(0, 2**16 - 1))
def test_the_scaler_is_near_its_gain(gain, origin, level):
    scaled = Scaler.nearest(np.array([gain]), np.array([origin])).apply(np.array([[level]])).item()
    assert abs(scaled - (level - origin) * gain) <= abs(level - origin) * gain / 16 + 1.5


def test_the_engine_learns_digits_and_repeats_itself(tmp_path):
    X, X_test, y, y_test = train_test_split(*load_digits(return_X_y=True), random_state=0)
    model = svmgate.train(X, y, engine="fastfood")
    answers = model.predict(X_test)
    assert np.mean(answers == y_test) > 0.96
    assert np.mean(answers == model.predict_float(X_test)) > 0.99
    svmgate.train(X, y, engine="fastfood", settings=model.settings).save(tmp_path / "again")
    assert np.array_equal(svmgate.load(tmp_path / "again").predict(X_test), answers)


def test_the_engine_learns_rings_in_unequal_units():
    X, y = make_circles(600, noise=0.05, factor=0.6, random_state=0)
    X = X * [1e-4, 3e5] + [7, -1e9]
    assert np.mean(svmgate.train(X[:400], y[:400], engine="fastfood").predict(X[400:]) == y[400:]) > 0.98
