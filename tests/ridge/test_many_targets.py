"""Fits and predictions with many targets, which take other routes through memory than a few do."""

import tracemalloc

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from reference import kernel_matrix
from sklearn.base import clone
from switches import without

from kernelsvm import ConvergenceWarning, Ridge, RidgeCV
from kernelsvm._linalg.blocked import PANEL
from kernelsvm._runtime.core import Threads
from kernelsvm.ridge._primal.design import CentredDesign
from kernelsvm.ridge._primal.dual_start import DualStart
from kernelsvm.ridge._problem import Problem


@settings(max_examples=80, deadline=None, derandomize=True)
@given(
    st.sampled_from([1, 5, 63, 65, 200]),
    st.sampled_from([2, 47, 49, 400]),
    st.sampled_from([5, 6, 7, 50, 401]),
    st.sampled_from(["dense", "sparse", "precomputed", "one weightless row"]),
)
def test_predictions_are_the_kernel_times_the_dual_coefficients(n_queries, n, n_targets, form):
    rng = np.random.default_rng([n_queries, n, n_targets])
    X, queries = (rng.normal(size=(rows, 9)) * (rng.random((rows, 9)) < 0.5) for rows in (n, n_queries))
    K = kernel_matrix(queries, X, gamma=0.2)
    if form == "precomputed":
        X, queries = kernel_matrix(X, X, gamma=0.2), K
    elif form == "sparse":
        X, queries = sp.csr_array(X), sp.csr_array(queries)
    model = Ridge(kernel="precomputed" if form == "precomputed" else "rbf", gamma=0.2, n_jobs=3)
    model.fit(X, rng.normal(size=(n, n_targets)), np.arange(n) > 0 if form == "one weightless row" else None)
    values = model.predict(queries)
    assert_allclose(values, K @ model.dual_coef_ + model.intercept_, atol=1e-12)
    assert_array_equal(model.set_params(n_jobs=1).predict(queries), values)


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("n_targets", [1, 2, 70])
def test_a_kernel_matrix_of_several_panels(n_targets, order):
    rng = np.random.default_rng(n_targets)
    n = 2 * PANEL + 1
    X, Y = rng.normal(size=(n, 4)), np.asarray(rng.normal(size=(n, n_targets)), order=order)
    expected = np.linalg.solve(kernel_matrix(X, X, gamma=0.5) + 1e-3 * np.eye(n), Y)
    model = Ridge(1e-3, fit_intercept=False, kernel="rbf", gamma=0.5, solver="dual").fit(X, Y)
    assert_allclose(model.dual_coef_, expected, atol=1e-5)


@pytest.mark.parametrize("is_weighted", [False, True])
@pytest.mark.parametrize("alphas", [[0.1, 3], np.logspace(-2, 2, 12)], ids=["few", "many"])
@pytest.mark.parametrize("shape", [(30, 4), (300, 5), (14, 40)])
def test_leave_one_out_errors_are_those_of_refits(shape, alphas, is_weighted):
    rng = np.random.default_rng(shape)
    X, Y, weights = rng.normal(size=shape), rng.normal(size=(shape[0], 45)), np.ones(shape[0])
    if is_weighted:
        X[1], weights = X[0], np.resize([1, 2, 0.5, 0], len(X))
    model = RidgeCV(alphas, store_cv_results=True).fit(X, Y, weights if is_weighted else None)
    for row in range(5):
        others = weights * (np.arange(len(X)) != row)
        errors = [Y[row] - Ridge(alpha).fit(X, Y, others).predict(X[[row]])[0] for alpha in alphas]
        assert_allclose(model.cv_results_[row], weights[row] * np.transpose(errors) ** 2, rtol=1e-7, atol=1e-10)


@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
@pytest.mark.parametrize(
    "model",
    [Ridge(), Ridge(alpha=0), Ridge(positive=True), Ridge(kernel="rbf", n_centers=5, random_state=0), RidgeCV([1.0])],
    ids=repr,
)
def test_memory_does_not_grow_as_the_square_of_the_targets(model, form):
    rng = np.random.default_rng(0)
    X, Y = form(rng.random((40, 3))), rng.normal(size=(40, 3000))
    few, many = clone(model).fit(X, Y[:, -2:]), clone(model)
    tracemalloc.start()
    many.fit(X, Y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 12 * Y.nbytes
    assert_allclose(many.predict(X)[:, -2:], few.predict(X), atol=1e-9)


def wide_sparse(n_targets, offset=0):
    """Return rows with one column that is full, but for a row without weight."""
    rng = np.random.default_rng(n_targets)
    X, weights = rng.random((60, 900)) * (rng.random((60, 900)) < 0.05), np.r_[0, rng.integers(1, 4, 59)]
    X[1:, 0] = offset + rng.random(59)
    return X, 5 + rng.normal(size=(60, n_targets)), weights


def least_squares(X, Y, weights, alphas, fit_intercept):
    Z, T = (A - fit_intercept * np.average(A, axis=0, weights=weights) for A in (X, Y))
    U, s, Vt = np.linalg.svd(np.sqrt(weights)[:, None] * Z, full_matrices=False)
    return (Vt.T @ (s[:, None] / (s[:, None] ** 2 + alphas) * (U.T @ (np.sqrt(weights)[:, None] * T)))).T


@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("is_weighted", [True, False])
@pytest.mark.parametrize("alphas", [np.ones(4), np.ones(41), np.resize([0.5, 3, 3], 60)], ids=len)
def test_wide_sparse_rows_in_batches_of_targets(alphas, is_weighted, fit_intercept, monkeypatch):
    monkeypatch.setattr("kernelsvm._runtime.costs.CG_BATCH_ENTRIES", 0)
    X, Y, weights = wide_sparse(len(alphas))
    model = Ridge(alphas, fit_intercept=fit_intercept, solver="cg", tol=1e-11, n_jobs=3)
    given = sp.csr_array(X), Y, weights if is_weighted else None
    coef = model.fit(*given).coef_
    assert_allclose(
        coef, least_squares(X, Y, weights if is_weighted else np.ones(60), alphas, fit_intercept), atol=1e-9
    )
    assert_array_equal(model.set_params(n_jobs=1).fit(*given).coef_, coef)


@pytest.mark.parametrize("n_targets", [1, 9])
@pytest.mark.parametrize("preconditioned", [True, False])
@pytest.mark.parametrize("fit_intercept", [True, False])
def test_the_dual_start_solves_the_problem_by_itself(fit_intercept, preconditioned, n_targets):
    X, Y, weights = wide_sparse(n_targets)
    problem = Problem(sp.csr_array(X), Y, weights.astype(float), np.ones(n_targets), fit_intercept, Threads(1))
    start = DualStart(CentredDesign(problem), 1.0, preconditioned).solve(slice(None), 1e-11, 1000)
    assert_allclose(start.X.T, least_squares(X, Y, weights, 1, fit_intercept), atol=1e-9)


@pytest.mark.parametrize("offset", [1e2, 1e3])
def test_an_offset_that_the_dual_start_cannot_centre(offset):
    X, Y, weights = wide_sparse(5, offset)
    model = Ridge(solver="cg").fit(sp.csr_array(X), Y, weights)
    assert_allclose(model.coef_, least_squares(X, Y, weights, 1, True), atol=1e-6)


@pytest.mark.parametrize("max_iter", [1, 2, 5])
def test_the_dual_start_obeys_max_iter(max_iter):
    X, Y, _ = wide_sparse(5)
    with pytest.warns(ConvergenceWarning, match=f"after {max_iter} iterations"):
        assert Ridge(solver="cg", max_iter=max_iter).fit(sp.csr_array(X), Y).n_iter_ == max_iter


def test_the_dual_start_needs_no_larger_max_iter():
    X, Y, _ = wide_sparse(5)
    X[:, 1:40] *= np.arange(1, 40) / 2
    with without("dual_start"):
        plain = Ridge(solver="cg").fit(sp.csr_array(X), Y)
    assert_allclose(Ridge(solver="cg", max_iter=plain.n_iter_).fit(sp.csr_array(X), Y).coef_, plain.coef_, atol=1e-6)
