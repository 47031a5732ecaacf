"""Kernel matrices in which a few rows dwarf the others, against their solutions in 160-digit decimals."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from ridge_reference import exact, exact_dual, precisely, weighted_targets

from kernelsvm import ConvergenceWarning, KernelRidge, Ridge, RidgeCV
from kernelsvm.ridge._dual import direct

# The fitted value of a vast row is itself lost to rounding, of which a fit rightly warns.
pytestmark = pytest.mark.filterwarnings("ignore:Ridge regression met the limit")

CUBIC = {"kernel": "poly", "degree": 3, "gamma": 0.5, "coef0": 1}


def cubic(A, B):
    return (A @ B.T / 2 + 1) ** 3


def with_outliers(seed, size, n=30, d=5):
    """Rows of which the first two have a vast value, and the last two are equal."""
    X, Y, weights = weighted_targets(n, d, 2, seed)
    X[0, 0], X[1, 1], X[-1], weights[:2] = size, -size / 30, X[-2], 1
    return X, Y, weights


def exact_values(X, y, alpha, weights, fit_intercept, queries):
    with precisely():
        dual, intercept = exact_dual(cubic(exact(X), exact(X)), y[:, None], alpha, weights, fit_intercept)
        return (cubic(exact(queries), exact(X)) @ dual + intercept).astype(float)[:, 0]


@settings(derandomize=True, max_examples=20, deadline=None)
@given(st.integers(0, 1000), st.sampled_from([1e2, 1e4, 1e7]), st.booleans(), st.sampled_from([3, 5]))
def test_outliers_do_not_spoil_the_fit_to_other_rows(seed, size, fit_intercept, d):
    (X, Y, weights), alphas = with_outliers(seed, size, d=d), [0.1, 2]
    found = Ridge(alphas, fit_intercept=fit_intercept, **CUBIC).fit(X, Y, weights).predict(X[2:] + 0.1)
    for values, y, alpha in zip(found.T, Y.T, alphas, strict=True):
        assert_allclose(values, exact_values(X, y, alpha, weights, fit_intercept, X[2:] + 0.1), atol=1e-7)


@pytest.mark.parametrize("kernel", ["precomputed", lambda a, b: (a @ b / 2 + 1) ** 3])
def test_nor_do_they_under_a_kernel_of_the_users(kernel):
    X, Y, _ = with_outliers(0, 1e6)
    rows = cubic(X, X) if kernel == "precomputed" else X
    found = KernelRidge(kernel=kernel).fit(rows, Y[:, 0]).predict(rows[2:])
    assert_allclose(found, exact_values(X, Y[:, 0], 1, np.ones(30), False, X[2:]), atol=1e-8)


@pytest.mark.parametrize("is_weighted", [False, True])
@pytest.mark.parametrize("fit_intercept", [False, True])
def test_leave_one_out_is_that_of_refits(fit_intercept, is_weighted):
    (X, Y, weights), alphas = with_outliers(1, 1e6, n=16), np.logspace(-1, 1, 15)
    weights = weights if is_weighted else np.ones(16)
    model = RidgeCV(alphas, fit_intercept=fit_intercept, scoring="r2", store_cv_results=True, **CUBIC)
    model.fit(X, Y, weights if is_weighted else None)
    for row in range(2, 16):
        others = weights * (np.arange(16) != row)
        refitted = exact_values(X, Y[:, 1], alphas[3], others, fit_intercept, X[[row]])
        assert_allclose(model.cv_results_[row, 1, 3], refitted, atol=1e-8)
    chosen = exact_values(X, Y[:, 0], model.alpha_, weights, fit_intercept, X[2:])
    assert_allclose(model.predict(X[2:])[:, 0], chosen, atol=1e-8)


@pytest.mark.parametrize("fit_intercept", [False, True])
def test_one_vast_weight_is_lopsided_too(fit_intercept):
    X, Y, weights = weighted_targets(30, 5, 1)
    weights[0] = 1e18
    found = Ridge(fit_intercept=fit_intercept, **CUBIC).fit(X, Y[:, 0], weights).predict(X)
    assert_allclose(found, exact_values(X, Y[:, 0], 1, weights, fit_intercept, X), atol=1e-8)


def test_eigenvalues_are_not_sought_where_they_could_not_help(monkeypatch):
    monkeypatch.delattr(direct, "Spectrum")
    X, Y, _ = with_outliers(0, 1e7, n=200, d=3)
    with pytest.warns(ConvergenceWarning, match="largest kernel values"):
        KernelRidge(**CUBIC).fit(X, Y)


@pytest.mark.parametrize("weight", [1e8, 1e10])
def test_eigenvalues_still_serve_where_they_show_the_kernels_rank(weight):
    X, Y, _ = weighted_targets(30, 2, 1)
    weights = np.append([weight, weight], np.ones(28))
    found = Ridge(1e-12, **CUBIC).fit(X, Y[:, 0], weights).predict(X)
    assert_allclose(found, exact_values(X, Y[:, 0], 1e-12, weights, True, X), atol=1e-5)
