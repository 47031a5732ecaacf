"""A few directions of X, such as offsets without an intercept, must not hide the rest of a fit from iterations."""

import warnings

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.optimize import nnls
from switches import without

from kernelsvm import ConvergenceWarning, Ridge
from kernelsvm._runtime import costs


def dominated(shape, size, n_factors, seed=0):
    """Noise on top of large common factors. With none of those, the columns have large offsets instead."""
    (n, d), rng = shape, np.random.default_rng(seed)
    factors = rng.normal(size=(n, n_factors)) if n_factors else np.ones((n, 1))
    X = size * factors @ rng.uniform(0.5, 1.5, (factors.shape[1], d)) + rng.normal(size=shape)
    return X, X @ rng.exponential(size=d) + rng.normal(size=n)


def excess(model, X, y):
    """The share by which the objective exceeds the least, which orthogonal factors find."""
    X, y = X - model.fit_intercept * X.mean(axis=0), y - model.fit_intercept * y.mean()
    A, b = np.vstack([X, np.sqrt(model.alpha) * np.eye(X.shape[1])]), np.r_[y, np.zeros(X.shape[1])]
    best = nnls(A, b, maxiter=10_000)[0] if model.positive else np.linalg.lstsq(A, b, rcond=0)[0]
    return ((A @ model.coef_ - b) ** 2).sum() / ((A @ best - b) ** 2).sum() - 1


def iterate(X, y, positive, fit_intercept, **options):
    with pytest.MonkeyPatch.context() as patch, without("positive_dual"):
        patch.setattr(costs, "ACTIVE_SET_FEATURES", 0)
        model = Ridge(positive=positive, solver="auto" if positive else "cg", fit_intercept=fit_intercept, **options)
        model.fit(X, y)
    assert model.solver_ == "cg"
    return model


@pytest.mark.parametrize("positive", [False, True])
@pytest.mark.parametrize("n_factors", [0, 1, 5])
@pytest.mark.parametrize("shape", [(300, 40), (40, 120)])
def test_iterations_go_on_until_they_have_seen_the_rest(shape, n_factors, positive):
    X, y = dominated(shape, 1e3, n_factors)
    assert excess(iterate(X, y, positive, n_factors > 0), X, y) < 1e-5


@settings(derandomize=True, max_examples=60, deadline=None)
@given(
    st.integers(0, 1000),
    st.sampled_from([(300, 8), (300, 40), (40, 120)]),
    st.integers(0, 9),
    st.sampled_from([0, 1, 3, 6, 25]),
    st.booleans(),
)
def test_iterations_are_right_or_warn(seed, shape, digits, n_factors, positive):
    X, y = dominated(shape, 10.0**digits, n_factors, seed)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", ConvergenceWarning)
        model = iterate(X, y, positive, n_factors > 0)
    is_exact = np.linalg.norm(model.predict(X) - y) < 2e-6 * np.linalg.norm(y - y.mean())
    assert digits > 3 if caught else is_exact or excess(model, X, y) < 1e-3


@pytest.mark.parametrize("size", [1e4, 1e6, 1e8])
def test_the_default_solver_leaves_such_sparse_rows_to_a_factor(size, monkeypatch):
    monkeypatch.setattr(costs, "BRIEF_CG_ITERATIONS", 0)
    monkeypatch.setattr(costs, "BRIEF_CG_SHARE", 1e3)
    X, y = dominated((300, 100), size, 0)
    assert excess(Ridge(fit_intercept=False).fit(sp.csr_array(X), y), X, y) < 1e-4


@pytest.mark.parametrize("alpha", [0, 1e-9, 1])
def test_rows_that_lie_wholly_in_a_few_directions_hide_nothing(alpha):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(200, 3)) @ rng.normal(size=(3, 50))
    y = X[:, 0] + rng.normal(size=200)
    expected = Ridge(alpha, solver="primal").fit(X, y).predict(X)
    assert_allclose(Ridge(alpha, solver="cg").fit(X, y).predict(X), expected, atol=1e-6)


@pytest.mark.parametrize("positive", [False, True])
def test_an_exact_fit_does_not_chase_the_rounding_of_float32(positive):
    rng = np.random.default_rng(0)
    X = (rng.normal(size=(200, 3)) @ rng.normal(size=(3, 30))).astype(np.float32)
    model = iterate(X, X[:, 0], positive, True, alpha=0)
    assert model.n_iter_ < 50
    assert_allclose(model.predict(X), X[:, 0], atol=1e-5)


@pytest.mark.parametrize("fit_intercept", [False, True])
@pytest.mark.parametrize("rank", [1, 2, 3])
def test_repeated_columns_do_not_pass_rounding_error_off_as_a_direction(rank, fit_intercept):
    for seed in range(100):
        rng = np.random.default_rng(seed)
        X = rng.integers(-3, 4, size=(14, rank)) @ rng.integers(-2, 3, size=(rank, 8))
        y = rng.normal(size=14)
        model = Ridge(0, solver="cg", fit_intercept=fit_intercept, tol=1e-12).fit(X, y)
        centred = X - fit_intercept * X.mean(axis=0)
        assert_allclose(model.coef_, np.linalg.pinv(centred, 1e-11) @ y, atol=1e-9)


@pytest.mark.parametrize("positive", [False, True])
def test_a_tiny_tol_that_is_met_brings_no_warning(positive):
    X, y = dominated((300, 40), 300, 0)
    assert excess(iterate(X, y, positive, False, tol=1e-13), X, y) < 1e-10


@pytest.mark.parametrize("positive", [False, True])
def test_the_warning_names_the_directions(positive):
    X, y = dominated((300, 40), 1e7, 0)
    with pytest.warns(ConvergenceWarning, match="A few directions of X"):
        iterate(X, y, positive, False)
