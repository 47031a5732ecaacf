"""Leave-one-out on tall tables, by each of its decompositions, against arithmetic with 160 digits."""

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from ridge_reference import exact, precisely
from switches import without

from kernelsvm import ConvergenceWarning, Ridge, RidgeCV
from kernelsvm.ridge._primal import orthogonal


def table(seed, n=40):
    """Three numbers, two columns of categories of which several occur once, and two targets."""
    rng = np.random.default_rng(seed)
    first, second = np.r_[:4, rng.integers(4, 7, n - 4)], np.r_[rng.integers(3, size=n - 3), 3:6]
    X = np.c_[rng.normal(size=(n, 3)), np.eye(7)[first], np.eye(6)[second]]
    return X, X @ rng.normal(size=(16, 2)) + rng.normal(size=(n, 2))


def exact_errors(X, Y, weights, alpha, fit_intercept):
    """Residuals over one less the leverages, by Gauss-Jordan elimination."""
    with precisely():
        Z, W = exact(np.c_[X, np.ones((len(X), int(fit_intercept)))]), exact(weights)[:, None]
        d = Z.shape[1]
        M = np.hstack([Z.T @ (W * Z) + exact(np.diag(alpha * (np.arange(d) < X.shape[1]))), Z.T])
        for k in range(d):
            pivot = M[k] / M[k, k]
            M -= M[:, [k]] * pivot
            M[k] = pivot
        H = Z @ M[:, d:] * W.T
        return ((exact(Y) - H @ exact(Y)) / (1 - H.diagonal()[:, None])).astype(float)


def assert_exact(X, Y, alpha, weights=None, fit_intercept=True, form=np.asarray, rtol=1e-7):
    weights = np.ones(len(Y)) if weights is None else weights
    model = RidgeCV([alpha], fit_intercept=fit_intercept, store_cv_results=True).fit(form(X), Y, weights)
    want = np.sqrt(weights)[:, None] * np.abs(exact_errors(X, Y, weights, alpha, fit_intercept))
    assert_allclose(np.sqrt(model.cv_results_[:, :, 0]), want, rtol=rtol, atol=rtol)
    return model


@pytest.fixture(scope="module", autouse=True, params=[(), ("factored_alphas",)], ids=["any", "primal"])
def side(request):
    """These tables are so short that the dual would take every alpha that is not tiny."""
    with without(*request.param):
        yield


@pytest.fixture(params=[(), ("scatter_eigenvalues",)], ids=["eigenvalues", "qr"])
def decomposition(request):
    with without(*request.param):
        yield


@settings(max_examples=40)
@given(st.integers(0, 2**32), st.sampled_from([1e-12, 1e-6, 0.1, 100]), st.booleans(), st.booleans(), st.booleans())
def test_an_ordinary_table_needs_no_qr_factorisation(seed, alpha, fit_intercept, is_sparse, is_weighted):
    (X, Y), form = table(seed), sp.csr_array if is_sparse else np.asarray
    weights = np.resize([1, 0.5, 3, 1, 2, 0], len(Y)) if is_weighted else None
    with pytest.MonkeyPatch.context() as patch:
        patch.delattr(orthogonal, "summarise")
        model = assert_exact(X, Y, alpha, weights, fit_intercept, form)
    plain = Ridge(alpha, fit_intercept=fit_intercept).fit(X, Y, weights)
    assert_allclose(model.coef_, plain.coef_, atol=1e-8)
    assert_allclose(model.intercept_, plain.intercept_, atol=1e-8)


@pytest.mark.parametrize("alpha", [1e-9, 1])
def test_independent_columns_of_unlike_size_need_no_qr_factorisation(alpha, monkeypatch):
    monkeypatch.delattr(orthogonal, "summarise")
    X, Y = table(0)
    assert_exact(X[:, :3] * [1e-5, 1, 1e6] + [0, 2000, 0], Y, alpha)


@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
@pytest.mark.parametrize("alpha", [1e-6, 0.1])
def test_unscaled_numbers_beside_categories_need_no_qr_factorisation(alpha, form, monkeypatch):
    X, Y = table(1)
    X[:, :3] *= [1, 1e3, 1e8]
    plain = Ridge(alpha).fit(X, Y)
    monkeypatch.delattr(orthogonal, "summarise")
    assert_allclose(assert_exact(X, Y, alpha, form=form).coef_, plain.coef_, rtol=1e-6)


@pytest.mark.parametrize("size", [1e-7, 1e-3, 1e5, 1e10])
def test_a_repeated_column_shares_its_weight_evenly_whatever_the_others_size(size):
    X, Y = table(2)
    X = np.c_[X[:, :2] * [size, 1], X[:, 2], X[:, 2]]
    coef = assert_exact(X, Y, 1e-12).coef_
    assert_allclose(coef[:, 2], coef[:, 3], rtol=1e-7)


@pytest.mark.parametrize("offset", [1e12, 1e14])
def test_a_vast_offset_costs_no_digits(offset):
    X, Y = table(3)
    assert_exact(X[:, :3] + offset, Y, 10, rtol=1e-10)


def test_very_sparse_rows_are_squared_as_they_are(monkeypatch):
    monkeypatch.delattr(orthogonal, "summarise")
    rng = np.random.default_rng(0)
    X = np.eye(25)[np.r_[:25, rng.integers(5, 25, 35)]]
    assert_exact(X, rng.normal(size=(60, 2)), 1e-8, rng.uniform(0.5, 2, 60), form=sp.csr_array)


@pytest.mark.parametrize("size", [1e-4, 1e-7, 1e-12])
def test_a_small_column_is_not_taken_for_an_empty_one(size):
    X, Y = table(1)
    X[:, 0] *= size
    model = assert_exact(X, Y, 1e-3)
    assert_allclose(model.coef_[:, 0], Ridge(1e-3).fit(X, Y).coef_[:, 0], rtol=1e-5)


@pytest.mark.parametrize("alpha", [1e-8, 1e-5, 1])
@pytest.mark.parametrize("difference", [1e-5, 1e-7, 1e-9])
def test_a_rounded_copy_of_a_column_does_not_spoil_rare_categories(difference, alpha):
    X, Y = table(2)
    copy = X[:, 0] + difference * np.random.default_rng(0).normal(size=len(Y))
    assert_exact(np.c_[X, copy], Y, alpha, rtol=1e-5)


@pytest.mark.parametrize("others", [1e-4, 1e-7, 1e-9])
@pytest.mark.usefixtures("decomposition")
def test_a_column_that_is_almost_one_rows_own(others):
    X, Y = table(3)
    X[:, 0] += 1e6
    column = (np.arange(len(Y)) == 9) + others * np.random.default_rng(0).normal(size=len(Y))
    assert_exact(np.c_[X, column], Y, 1e-10, rtol=1e-5)


@pytest.mark.parametrize("alpha", [1e-7, 0.1])
def test_a_huge_cell_where_the_other_rows_vary_only_by_rounding_warns(alpha):
    X, Y = table(4)
    X[:, 0] = 1e9 + 1e-6 * X[:, 0]
    X[5, 0] = 1e15
    with pytest.warns(ConvergenceWarning, match="leave-one-out errors are unreliable"):
        RidgeCV([alpha]).fit(X, Y)


def test_columns_that_differ_by_little_more_than_rounding_warn_unless_alpha_hides_that():
    X, Y = table(4)
    copy = X[:, 0] + 1e-12 * np.random.default_rng(0).normal(size=len(Y))
    with pytest.warns(ConvergenceWarning, match="leave-one-out errors are unreliable"):
        RidgeCV([1e-6]).fit(np.c_[X, copy], Y)
    assert_exact(np.c_[X, copy], Y, 0.1)


@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
@pytest.mark.parametrize("alpha", [1e-4, 1])
def test_dependent_columns_of_unlike_size_need_no_qr_factorisation_under_an_ordinary_alpha(alpha, form, monkeypatch):
    monkeypatch.delattr(orthogonal, "summarise")
    X, Y = table(5)
    X *= np.resize([1, 1e-4, 0.1], X.shape[1])
    model = assert_exact(X, Y, alpha, form=form)
    assert_allclose(model.coef_, Ridge(alpha).fit(X, Y).coef_, rtol=1e-5)


@pytest.mark.parametrize("weight", [1e8, 1e14, 1e17])
def test_a_row_with_nearly_all_the_weight(weight):
    rng = np.random.default_rng(0)
    X, Y = 1e-7 * rng.normal(size=(12, 20)), rng.normal(size=(12, 1))
    assert_exact(X, Y, max(1, weight / 1e14), np.r_[weight, np.ones(11)])


@pytest.mark.parametrize("weight", [1, 1e10])
@pytest.mark.parametrize("seed", range(3))
def test_the_rounding_of_a_large_mean_does_not_reach_rare_categories(seed, weight):
    X, Y = table(seed)
    X[:, 2] = 1e7 + 0.01 * X[:, 2]
    assert_exact(X, Y + 1e7, 2e-4, np.r_[np.ones(20), weight, np.ones(19)], rtol=1e-6)


@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
@pytest.mark.parametrize("fit_intercept", [False, True])
@pytest.mark.parametrize("shape", [(6, 10), (12, 10), (40, 16)])
def test_a_row_without_weight_gets_the_prediction_of_the_whole_fit(shape, fit_intercept, form):
    rng, (n, d) = np.random.default_rng(0), shape
    X, y, weights = rng.normal(size=shape) * np.logspace(4, 0, d), rng.normal(size=n), 1.0 * (np.arange(n) % 3 > 0)
    X[weights > 0, -1] = X[weights > 0, 0]
    model = RidgeCV([1e-3], fit_intercept=fit_intercept, store_cv_results=True, scoring="r2").fit(form(X), y, weights)
    assert_allclose(model.cv_results_[weights == 0, 0], model.predict(X[weights == 0]), rtol=1e-6)


def test_nearly_square_rows_whose_kernel_would_overflow():
    rng = np.random.default_rng(0)
    assert_exact(1e150 * rng.normal(size=(14, 10)), rng.normal(size=(14, 1)), 1e290)


@pytest.mark.parametrize("seed", range(4))
def test_a_huge_constant_that_one_wide_row_lacks(seed):
    rng = np.random.default_rng(seed)
    X, Y = rng.normal(size=(20, 22)), rng.normal(size=(20, 1))
    X[:, seed] = 1e13 * (np.arange(20) > 0)
    assert_exact(X, Y, 0.1)
