"""Positive coefficients by projected conjugate gradients, against SciPy's active set method."""

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import nnls
from switches import without

from kernelsvm import ConvergenceWarning, Ridge
from kernelsvm._runtime import costs


@pytest.fixture(autouse=True, scope="module")
def always_iterate():
    with pytest.MonkeyPatch.context() as patch, without("positive_dual"):
        patch.setattr(costs, "ACTIVE_SET_FEATURES", 0)
        yield


def spectra(n, d, seed):
    """Mixtures of a few smooth peaks, so that neighbouring columns are nearly the same."""
    rng = np.random.default_rng(seed)
    shares, peaks = rng.random((n, 5)), np.exp(-((np.linspace(0, 1, d) - rng.random((5, 1))) ** 2) / 0.01)
    return shares @ peaks + 0.01 * rng.normal(size=(n, d)), shares[:, 0] - shares[:, 1] + 0.1 * rng.normal(size=n)


@settings(derandomize=True, max_examples=60, deadline=None)
@given(
    st.integers(0, 1000),
    st.sampled_from([(200, 40), (60, 60), (15, 80)]),
    st.sampled_from([0, 1e-3, 1]),
    st.sampled_from([np.asarray, np.asfortranarray, sp.csr_array]),
    st.booleans(),
)
def test_the_fit_is_that_of_the_active_set_method(seed, shape, alpha, form, fit_intercept):
    (X, y), rng = spectra(*shape, seed), np.random.default_rng(seed)
    X, weights = X * rng.choice([0, 1, 1, 100], shape[1]), rng.choice([0, 0.5, 1, 2], shape[0])
    model = Ridge(alpha, positive=True, fit_intercept=fit_intercept).fit(form(X), y, weights)
    rows = np.c_[X, y]
    rows = np.sqrt(weights)[:, None] * (rows - fit_intercept * np.average(rows, axis=0, weights=weights))
    A, b = np.vstack([rows[:, :-1], np.sqrt(alpha) * np.eye(shape[1])]), np.r_[rows[:, -1], np.zeros(shape[1])]
    assert model.solver_ == "cg"
    assert model.coef_.min() >= 0
    assert_allclose(A @ model.coef_, A @ nnls(A, b, maxiter=10_000)[0], atol=1e-5)


def test_a_constant_target_and_one_that_no_column_helps_get_zeros():
    X = np.random.default_rng(0).normal(size=(100, 1)) + np.zeros(8)
    model = Ridge(positive=True).fit(X, np.c_[np.full(100, 3.0), -X[:, 0], X[:, 0]])
    assert_array_equal(model.coef_[:2], 0)
    assert_allclose(model.coef_[2], 1 / 8, rtol=0.01)


def test_stopping_short_of_tol_always_warns():
    X, y = spectra(200, 40, 0)
    n_iter = Ridge(positive=True, tol=1e-6).fit(X, y).n_iter_
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        assert Ridge(positive=True, tol=1e-12, max_iter=n_iter).fit(X, y).n_iter_ == n_iter


@pytest.mark.parametrize("shape", [(3000, 300), (100, 3000)])
def test_the_result_does_not_depend_on_the_threads(shape):
    X, y = spectra(*shape, 0)
    assert_array_equal(*(Ridge(positive=True, n_jobs=n_jobs).fit(X, y).coef_ for n_jobs in (1, 2)))


@pytest.mark.parametrize("offset", [1e2, 1e3, 1e4])
def test_offsets_without_an_intercept_do_not_end_the_fit_early(offset):
    rng = np.random.default_rng(0)
    X = offset + rng.normal(size=(300, 40))
    y = X[:, :5].sum(axis=1) + rng.normal(size=300)
    expected = nnls(np.vstack([X, np.eye(40)]), np.r_[y, np.zeros(40)])[0]
    assert_allclose(Ridge(positive=True, fit_intercept=False).fit(X, y).coef_, expected, atol=1e-3)
