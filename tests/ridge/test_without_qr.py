"""Singular and ill-conditioned linear problems that are solved without a QR factorisation, against NumPy's SVD."""

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from reference import dense

from kernelsvm import KernelRidge, Ridge
from kernelsvm._runtime import costs
from kernelsvm.ridge._primal import eigen, summary


def assert_is_least(model, X, Y, weights, rtol):
    """Check the coefficients, and for an alpha of 0 the dual ones, against the solutions of least norm."""
    with pytest.MonkeyPatch.context() as patch:
        patch.delattr(summary, "add_to_root")
        model.fit(X, Y, weights)
    roots = np.sqrt(weights)[:, None]
    Z, B = (roots * (A - model.fit_intercept * np.average(A, axis=0, weights=weights)) for A in (dense(X), Y))
    U, values, Vt = np.linalg.svd(Z, full_matrices=False)
    values[values < 1e-12 * values[0]] = np.inf
    coef = Vt.T @ (U.T @ B / (values + model.alpha / values)[:, None])
    assert_allclose(model.coef_.T, coef, atol=rtol * np.abs(coef).max())
    if not model.alpha:
        dual = roots * (U @ (Vt @ coef / values[:, None]))
        assert_allclose(model.dual_coef_, dual, atol=100 * rtol * np.abs(dual).max())


def targets_and_weights(n, seed):
    rng = np.random.default_rng(seed)
    return rng.normal(size=(n, 2)) + 3, rng.choice([0, 0.5, 1, 2], n)


def dummies(n, n_columns, n_categories, seed=0):
    categories = np.random.default_rng(seed).integers(n_categories, size=(n, n_columns))
    columns = categories + n_categories * np.arange(n_columns)
    return sp.csr_array((np.ones(columns.size), columns.ravel(), n_columns * np.arange(n + 1)))


@settings(derandomize=True, max_examples=20, deadline=None)
@given(st.integers(0, 1000), st.sampled_from([0, 1e-8]), st.sampled_from([3e-3, 3e-4]), st.booleans())
def test_nearly_dependent_columns_keep_their_digits(seed, alpha, noise, fit_intercept):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(400, 5)) @ rng.normal(size=(5, 60)) + noise * rng.normal(size=(400, 60))
    assert_is_least(Ridge(alpha, fit_intercept=fit_intercept), X, *targets_and_weights(400, seed), 1e-10)


@pytest.mark.parametrize("form", [sp.csr_array, dense])
@pytest.mark.parametrize("alpha", [0, 1e-7, 1e-11])
def test_dummy_variables(alpha, form):
    assert_is_least(Ridge(alpha), form(dummies(600, 4, 15)), *targets_and_weights(600, 0), 1e-6 if alpha else 1e-10)


@settings(derandomize=True, max_examples=30, deadline=None)
@given(st.integers(0, 1000), st.sampled_from([0, 1e-12]), st.sampled_from([sp.csr_array, dense]), st.booleans())
def test_dependent_columns_of_unlike_size_need_no_decomposition(seed, alpha, form, fit_intercept):
    rng = np.random.default_rng(seed)
    numbers = rng.integers(-1000, 1000, (300, 4)) * 2.0 ** np.array([-10, -10, -3, 4])
    sums = np.c_[numbers[:, 0] + numbers[:, 1], 1024 * numbers[:, 2], numbers[:, 3], np.zeros(300)]
    X = rng.permutation(np.c_[dense(dummies(300, 3, 5, seed)), numbers, sums], axis=1)
    with pytest.MonkeyPatch.context() as patch:
        patch.delattr(eigen, "interruptible")
        assert_is_least(Ridge(alpha, fit_intercept=fit_intercept), form(X), *targets_and_weights(300, seed), 1e-8)


def test_a_repeated_timestamp_beside_dummy_variables_shares_its_weight():
    rng = np.random.default_rng(0)
    levels, time = dense(dummies(200, 2, 3)), 2.0**44 + 2**20 * rng.integers(1000, size=200)
    model = Ridge(0).fit(np.c_[time, levels, time], (time - 2**44) / 2**30 + levels @ [1, 0, -1, 2, -1, -1])
    assert_allclose(model.coef_[[0, -1]], 2.0**-31, rtol=1e-10)
    assert_allclose(model.coef_[1:-1], [1, 0, -1, 2, -1, -1], atol=1e-10)


@pytest.mark.parametrize("noise", [1e-6, 1e-8])
def test_a_column_that_is_only_near_another_is_not_merged_with_it(noise):
    rng = np.random.default_rng(0)
    x, wobble = rng.normal(size=(2, 200))
    X = np.c_[x, x + noise * wobble, dense(dummies(200, 1, 3))]
    assert_allclose(Ridge(0).fit(X, wobble).predict(X), wobble, atol=1e-6)


@pytest.mark.parametrize("form", [sp.csr_array, np.asfortranarray, dense])
def test_an_empty_column_among_unscaled_ones(form):
    X = np.random.default_rng(0).normal(size=(200, 20)) * np.logspace(0, 4, 20)
    X[:, 7] = 0
    assert_is_least(Ridge(0), form(X), *targets_and_weights(200, 0), 1e-10)


@pytest.mark.parametrize("n", [150, 2500])
@pytest.mark.parametrize("fit_intercept", [False, True])
def test_large_sparse_rows_iterate_without_a_penalty(n, fit_intercept, monkeypatch):
    monkeypatch.setattr(costs, "BRIEF_FLOPS", 1e5)
    monkeypatch.setattr(costs, "SPARSE_SQUARE_FLOPS", 1e5)
    model = Ridge(0, fit_intercept=fit_intercept)
    assert_is_least(model, dummies(n, 8, 50), *targets_and_weights(n, 0), 1e-7)
    assert model.solver_ == "cg"


@pytest.mark.parametrize("brief_flops", [costs.BRIEF_FLOPS, 1e7])
def test_sparse_columns_that_differ_in_the_sixth_digit_are_told_apart(brief_flops, monkeypatch):
    monkeypatch.setattr(costs, "BRIEF_FLOPS", brief_flops)
    rng, X = np.random.default_rng(0), sp.random(3000, 900, 0.01, format="csc", random_state=0)
    twin = X[:, :1].multiply(1 + 1e-6 * rng.normal(size=(3000, 1)))
    X, y = sp.hstack([X, twin], format="csr"), rng.normal(size=3000)
    expected = X @ np.linalg.lstsq(X.toarray(), y, rcond=None)[0]
    assert_allclose(Ridge(0, fit_intercept=False).fit(X, y).predict(X), expected, atol=1e-5)


def test_an_offset_costs_the_dual_coefficients_no_digits():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(400, 60)), rng.normal(size=400) + 1e10
    X[:, 3] = X[:, 2] + 2e-4 * X[:, 3]
    model = Ridge(1e-5).fit(X, y)
    assert_allclose((X - X.mean(axis=0)).T @ model.dual_coef_, model.coef_, atol=1e-6)


def test_kernel_ridge_predicts_from_those_dual_coefficients(monkeypatch):
    monkeypatch.setattr(costs, "BRIEF_FLOPS", 1e7)
    X, (Y, _) = dummies(4000, 10, 100), targets_and_weights(4000, 0)
    model = KernelRidge(0).fit(X, Y)
    assert model.solver_ == "cg"
    assert_allclose(X.T @ (Y - X @ (X.T @ model.dual_coef_)), 0, atol=1e-4)


@pytest.mark.parametrize("independence", [1, 1e-3, 1e-7, 0])
def test_least_dual_coefficients_do_not_underflow_on_the_way(independence):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(200, 60)), rng.normal(size=200)
    X[:, 0] = X[:, 1] + independence * X[:, 0]
    expected = Ridge(0).fit(X, y).dual_coef_ * 2.0**-800
    assert_allclose(Ridge(0).fit(X * 2.0**300, y * 2.0**-200).dual_coef_, expected, rtol=1e-6)


def test_the_dual_coefficients_of_faint_rows_do_not_overflow_on_the_way():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(10, 40)), rng.normal(size=10)
    assert_allclose(Ridge(solver="primal").fit(1e-158 * X, y).dual_coef_, y - y.mean())


def test_empty_columns_need_no_null_vectors(monkeypatch):
    monkeypatch.delattr("kernelsvm.ridge._primal.squared.least_norm_map")
    X = np.random.default_rng(0).normal(size=(300, 100)) * (np.arange(100) % 5 == 0)
    assert_is_least(Ridge(0), X, *targets_and_weights(300, 0), 1e-10)
