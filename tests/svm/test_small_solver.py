"""A small problem of any formulation gives what the full solver gives, and leaves it whatever is hard."""

from unittest import mock

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from nasty import fit_warns, problem
from numpy.testing import assert_allclose
from reference import blobs, gap, kernel_matrix, wave
from switches import without

from kernelsvm import SVC, SVR, ConvergenceWarning, NuSVC, NuSVR, OneClassSVM
from kernelsvm._runtime import costs
from kernelsvm._training.dual_solver import CheckedSolver

ESTIMATORS = (SVC, NuSVC, SVR, NuSVR, OneClassSVM)


def values(model, X):
    return getattr(model, "decision_function", model.predict)(X)


@settings(max_examples=120, deadline=None, derandomize=True)
@given(
    seed=st.integers(0, 999),
    kind=st.sampled_from(ESTIMATORS),
    n=st.sampled_from([6, 15, 16, 17, 32, 49, 130]),
    kernel=st.sampled_from(["rbf", "poly", "laplacian", "linear"]),
    form=st.sampled_from([np.asarray, sp.csr_array]),
    is_warm=st.booleans(),
)
def test_it_agrees_with_the_full_solver(seed, kind, n, kernel, form, is_warm):
    X, y = blobs(n, d=45, seed=seed, spread=3) if kind in (SVC, NuSVC) else wave(n, d=45, seed=seed)
    X, weights = X / 7 + 0.1, np.random.default_rng(seed).choice([0.7, 1, 1.2], n)
    model, full = (kind(kernel=kernel, gamma=0.3, coef0=1, tol=1e-7, warm_start=is_warm) for _ in "ab")
    with without("small_pairs", "small_solver"):
        full.fit(form(X), y, weights)
    with without("small_pairs"), mock.patch.object(CheckedSolver, "solve", None):
        model.fit(form(X), y).fit(form(X), y, weights)
    assert gap(model, X, y, weights) <= 1.2e-7
    assert_allclose(values(model, X), values(full, X), rtol=1e-4, atol=1e-4)
    for figure in "objective", "primal_objective":
        assert model.fit_report_[figure] == pytest.approx(full.fit_report_[figure], rel=1e-5)


@settings(derandomize=True, max_examples=250, deadline=None)
@given(st.integers(0, 10**6), st.sampled_from([kind.__name__ for kind in ESTIMATORS]))
def test_every_fit_ends_and_is_optimal_or_warns(seed, name):
    model, X, y, weights = problem(seed, name)
    assert fit_warns(model, X, y, weights) == (model.fit_status_ == 1)


@pytest.mark.parametrize("kind", [SVR, NuSVR])
def test_regression_computes_each_kernel_value_once_for_both_sides(kind):
    X, y = wave(200)
    assert kind().fit(X, y).fit_report_["kernel_evaluations"] < 208**2


def test_targets_far_from_zero_need_no_more_steps():
    X, y = wave(40)
    near, far = SVR().fit(X, y), SVR().fit(X, y + 1e7)
    assert_allclose(far.predict(X) - 1e7, near.predict(X), atol=1e-6)
    assert far.n_iter_ <= 2 * near.n_iter_


def test_nu_regression_keeps_coefficients_far_below_C():
    X, y = wave(16, d=60, seed=21)
    model = NuSVR(kernel="linear", C=100).fit(X, 1e-6 * y, np.random.default_rng(21).choice([0.1, 1, 7], 16))
    assert abs(model.dual_coef_.sum()) < 1e-5 * np.abs(model.dual_coef_).sum()
    assert_allclose(model.predict(X), 1e-6 * y, rtol=0, atol=1e-10)


@pytest.mark.parametrize("level", [0, 3])
def test_nu_regression_fits_a_constant_exactly(level):
    X, y = wave(20, d=5)[0], np.full(20, level)
    assert NuSVR().fit(X, y).score(X, y) == 1


@pytest.mark.parametrize("n", [30, 700])
@pytest.mark.parametrize("kind", [SVC, SVR, NuSVR])
def test_rounding_is_not_hidden_by_a_diagonal_of_zeros(kind, n):
    X, y = blobs(n)
    distances = -np.log(kernel_matrix(X, X))
    np.fill_diagonal(distances, 0)
    assert fit_warns(kind(kernel="precomputed", C=1e16), distances, y, np.ones(n))


def test_the_full_solver_goes_on_from_where_a_slow_problem_stopped():
    X, y = wave(100, d=2)
    allowed = costs.SMALL_DUAL_STEPS + costs.SMALL_DUAL_STEPS_PER_ROW * 2 * len(y)
    with without("block_newton"):
        model = SVR(C=1e5).fit(X, y)
        with pytest.warns(ConvergenceWarning, match="max_iter"):
            stopped, later = (SVR(C=1e5, max_iter=allowed + more).fit(X, y) for more in (0, 5))
    assert model.n_iter_ > allowed and gap(model, X, y) <= 1.2e-3
    assert later.n_iter_ == allowed + 5 and later.fit_report_["objective"] < stopped.fit_report_["objective"]


@pytest.mark.parametrize("kind", ESTIMATORS)
def test_max_iter_holds_among_newton_steps(kind):
    X, y = blobs(60, d=2)
    K = kernel_matrix(X, X, gamma=2)
    model = kind(kernel="precomputed", tol=1e-9)
    for max_iter in range(1, int(np.max(model.fit(K, y).n_iter_)) // 2, 3):
        with pytest.warns(ConvergenceWarning, match="max_iter"):
            assert model.set_params(max_iter=max_iter).fit(K, y).n_iter_ == max_iter
