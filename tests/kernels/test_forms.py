"""Linear models are fitted from a dense or sparse copy where that is quicker, with the same result."""

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from switches import without

from kernelsvm import LinearSVC, LinearSVR, Ridge, RidgeClassifier, RidgeCV
from kernelsvm._kernels import forms


def rows(density, dtype=np.float64):
    rng = np.random.default_rng(0)
    X = (rng.normal(size=(2500, 40)) * (rng.random((2500, 40)) < density)).astype(dtype)
    return X, (X[:, 0] + rng.normal(size=2500) > 0).astype(float)


@pytest.mark.parametrize(("density", "dtype"), [(0.6, np.float32), (0.6, np.float64), (1, np.float64)])
@pytest.mark.parametrize(
    "model",
    [LinearSVC(tol=1e-10), LinearSVR(tol=1e-10), Ridge(), Ridge(positive=True), RidgeClassifier(), RidgeCV(cv=3)],
    ids=repr,
)
def test_the_fit_is_that_of_the_sparse_rows(model, density, dtype):
    X, y = rows(density, dtype)
    given = sp.csr_array(X)
    coef = model.fit(given, y).coef_
    assert_array_equal(given.toarray(), X)
    with without("expanded"):
        assert_allclose(coef, model.fit(given, y).coef_, atol=1e-5)


def test_leave_one_out_errors_are_those_of_the_array():
    X, y = rows(0.6)
    assert_array_equal(RidgeCV().fit(sp.csr_array(X), y).mse_path_, RidgeCV().fit(X, y).mse_path_)


@pytest.mark.parametrize(
    ("density", "has_room", "is_dense"), [(0.6, True, True), (0.3, True, False), (0.6, False, False)]
)
def test_the_copy_is_made_only_if_it_is_small_and_fits(density, has_room, is_dense, monkeypatch):
    monkeypatch.setattr(forms, "has_room", lambda _: has_room)
    assert isinstance(forms.dense_if_full(sp.csr_array(rows(density)[0])), np.ndarray) == is_dense


@pytest.mark.parametrize("form", [np.asarray, np.asfortranarray, lambda X: np.asfortranarray(X, np.float32)])
@pytest.mark.parametrize("alpha", [0, 1])
def test_ridge_squares_an_array_of_dummies_as_sparse_rows_and_keeps_its_digits(form, alpha):
    rng = np.random.default_rng(0)
    X = np.c_[np.eye(200)[np.arange(1000) % 200, 1:], rng.integers(1990, 2025, 1000)]
    y, weights = rng.normal(size=1000), rng.uniform(0.5, 2, 1000)
    assert_array_equal(forms.sparse_if_empty(form(X)).toarray(), X)
    model = Ridge(alpha).fit(form(X), y, weights)
    Z = X - np.average(X, axis=0, weights=weights)
    expected = np.linalg.solve(Z.T @ (weights[:, None] * Z) + alpha * np.eye(200), Z.T @ (weights * y))
    assert model.solver_ == "primal"
    assert_allclose(model.coef_, expected, atol=1e-10)
    with without("compressed"):
        errors = RidgeCV().fit(form(X), y, weights).mse_path_
    assert_allclose(RidgeCV().fit(form(X), y, weights).mse_path_, errors, rtol=1e-10)
