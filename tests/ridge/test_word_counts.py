"""Ridge regression on raw counts, whose rows and columns both differ greatly in size."""

from unittest import mock

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from reference import word_counts
from sklearn.base import clone
from switches import without

from kernelsvm import Ridge, RidgeCV
from kernelsvm.ridge._primal import direct_solver


@settings(derandomize=True, max_examples=40, deadline=None)
@given(st.integers(2, 200), st.sampled_from([1e-3, 1]), st.sampled_from([1, 5]), st.booleans(), st.booleans())
def test_iterations_end_at_the_closed_form(n, alpha, n_targets, fit_intercept, is_weighted):
    X, rng = word_counts(n, 3000, seed=n)[0], np.random.default_rng(n)
    Y, weights = rng.normal(size=(n, n_targets)), np.r_[1, 1, rng.choice([0, 0.1, 3] if is_weighted else [1], n - 2)]
    Z, T = (A - fit_intercept * np.average(A, axis=0, weights=weights) for A in (X.toarray(), Y))
    U, s, Vt = np.linalg.svd(np.sqrt(weights)[:, None] * Z, full_matrices=False)
    want = Vt.T @ ((s / (s**2 + alpha))[:, None] * (U.T @ (np.sqrt(weights)[:, None] * T)))
    model = Ridge(alpha, fit_intercept=fit_intercept, solver="cg").fit(X, Y, weights if is_weighted else None)
    assert_allclose(np.atleast_2d(model.coef_).T, want, atol=1e-6 * np.abs(want).max())


@pytest.mark.parametrize("fit_intercept", [True, False])
def test_the_common_columns_save_most_iterations(fit_intercept):
    X, y = word_counts(1000, 10_000)
    with without("common_columns"):
        plain = Ridge(solver="cg", fit_intercept=fit_intercept).fit(X, y)
    model, alone = (Ridge(solver="cg", fit_intercept=fit_intercept, n_jobs=n_jobs).fit(X, y) for n_jobs in (3, 1))
    assert model.n_iter_ < plain.n_iter_ / 5
    assert_array_equal(model.coef_, alone.coef_)


@pytest.mark.parametrize("form", [sp.csr_array, sp.csr_array.toarray], ids=["sparse", "dense"])
@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("is_weighted", [True, False])
def test_leave_one_out_on_tall_rows_needs_no_decomposition(form, fit_intercept, is_weighted, monkeypatch):
    (X, y), rng, alphas = word_counts(1500, 260), np.random.default_rng(0), [10, 0.1, 1e3]
    X = sp.hstack([X, rng.lognormal(10, 1, (1500, 1)), np.eye(1500, 2)], format="csr")
    X, Y = form(sp.csr_array(X)), np.c_[y, rng.normal(size=1500)]
    weights = rng.choice([0, 0.5, 2], 1500) if is_weighted else np.ones(1500)
    model = RidgeCV(alphas, fit_intercept=fit_intercept, alpha_per_target=True, store_cv_results=True)
    with without("primal_factors"):
        plain = clone(model).fit(X, Y, weights)
    monkeypatch.delattr("kernelsvm.ridge._leave_one_out.OrthogonalSolver")
    model.fit(X, Y, weights)
    for name in "cv_results_", "alpha_", "coef_", "intercept_", "dual_coef_":
        assert_allclose(getattr(model, name), getattr(plain, name), rtol=1e-6, atol=1e-9)
    for row in 0, 7:
        refit = Ridge(alphas[1], fit_intercept=fit_intercept).fit(X, Y, weights * (np.arange(1500) != row))
        assert_allclose(model.cv_results_[row, :, 1], weights[row] * (Y - refit.predict(X))[row] ** 2, rtol=1e-6)


def test_a_row_with_its_own_word_under_a_tiny_alpha_keeps_its_digits():
    X, y = word_counts(1500, 260)
    X = sp.hstack([X, np.eye(1500, 1)], format="csr")
    error = y[0] - Ridge(1e-12).fit(X[1:], y[1:]).predict(X[:1])[0]
    assert_allclose(RidgeCV([1e-12], store_cv_results=True).fit(X, y).cv_results_[0, 0], error**2, rtol=1e-6)


def test_a_price_beside_wide_rows_is_not_tried_in_the_dual(monkeypatch):
    X, y = word_counts(1000, 5000)
    X = sp.hstack([X, np.random.default_rng(0).lognormal(12, 2, (1000, 1))], format="csr")
    want = Ridge(solver="primal").fit(X, y).predict(X)
    monkeypatch.delattr("kernelsvm.ridge._primal.direct_solver.by_dual")
    assert_allclose(Ridge().fit(X, y).predict(X), want, atol=1e-5)


def test_repeated_rows_with_different_targets_take_no_more_iterations():
    X, y = word_counts(150, 50_000)[0][np.arange(1200) % 150], np.random.default_rng(0).normal(size=1200)
    with without("common_columns"):
        plain = Ridge(1e-3, solver="cg").fit(X, y)
    assert Ridge(1e-3, solver="cg").fit(X, y).n_iter_ <= plain.n_iter_


def test_many_features_whose_squares_overflow_without_their_weights():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(900, 200)), rng.normal(size=900)
    model = RidgeCV([1e120], fit_intercept=False).fit(1e160 * X, y, np.full(900, 1e-200))
    assert_allclose(1e160 * model.coef_, Ridge(fit_intercept=False).fit(X, y).coef_, rtol=1e-8)


@pytest.mark.parametrize("shape", [(6000, 2000), (2000, 20_000)])
def test_a_heavy_tailed_price_does_not_prevent_iterations(shape):
    rng, X = np.random.default_rng(0), sp.random(*shape, 5 / shape[1], format="csr", random_state=0)
    X, y = sp.hstack([X, rng.lognormal(8, 2, (shape[0], 1))], format="csr"), rng.normal(size=shape[0])
    model = Ridge().fit(X, y)
    assert model.solver_ == "cg"
    residuals = y - model.predict(X)
    assert_allclose((X.T @ residuals - model.coef_) / np.sqrt(X.power(2).T @ np.ones(len(y)) + 1), 0, atol=1e-8)


def test_the_alphas_of_a_fold_square_sparse_rows_once():
    (X, y), alphas = word_counts(400, 50), np.logspace(-2, 3, 6)
    with mock.patch.object(direct_solver, "summarise", wraps=direct_solver.summarise) as squaring:
        model = RidgeCV(alphas, cv=3).fit(X, y)
    assert squaring.call_count == 3 + 1
    assert_allclose(model.mse_path_, RidgeCV(alphas, cv=3).fit(X.toarray(), y).mse_path_, rtol=1e-9)
