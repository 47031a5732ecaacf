"""Wide rows beside a few very large columns, against Newton's method, which ignores the scale of the features."""

import warnings

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from linear_reference import KINDS, make, objective
from numpy.testing import assert_array_equal
from switches import without

from kernelsvm import ConvergenceWarning, LinearSVC, LinearSVR
from kernelsvm._kernels.design import Design
from kernelsvm._primal.heavy_columns import lighten
from kernelsvm._runtime.core import Threads

SMOOTH_KINDS = [kind for kind in KINDS if kind != "l1"]
COLUMNS = {
    "price": lambda rng, n: np.exp(rng.normal(10, 1, (n, 1))),
    "year": lambda rng, n: rng.integers(1990, 2025, (n, 1)),
    "year twice": lambda rng, n: rng.integers(1990, 2025, (n, 1)).repeat(2, axis=1),
    "often missing": lambda rng, n: 5000 * rng.random((n, 2)) * (rng.random((n, 2)) < 0.2),
    "timestamp and age": lambda rng, n: np.column_stack([1.7e9 + 3e7 * rng.random(n), rng.integers(18, 90, n)]),
}


def documents(kind, columns, n=150, n_words=400, n_empty=5000, n_classes=2, seed=0):
    """Return X with and without its empty columns, and y."""
    rng = np.random.default_rng(seed)
    counts = sp.csr_array(rng.integers(1, 4, (n, n_words)) * (rng.random((n, n_words)) < 0.05), dtype=float)
    large = COLUMNS[columns](rng, n)
    y = counts @ rng.normal(size=n_words) / 10 + (large[:, 0] - large[:, 0].mean()) / large[:, 0].std()
    narrow = sp.hstack([counts, sp.csr_array(large)], format="csr")
    y = y if KINDS[kind][0] is LinearSVR else y.argsort().argsort() * n_classes // n
    return sp.hstack([narrow, sp.csr_array((n, n_empty))], format="csr"), narrow, y


def assert_optimal(model, X, narrow, y, weights=1.0):
    # Beside a timestamp, Newton's method may fail to prove its answer, which still bounds the least objective.
    with without("descent"), warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        other = type(model)(**model.get_params()).fit(narrow, y, weights)
    found, least, report = objective(model, X, y, weights), objective(other, narrow, y, weights), model.fit_report_
    assert report["converged"]
    assert report["primal_objective"] == pytest.approx(found, rel=1e-6)
    assert found <= least * (1 + 1.01 * model.tol)
    assert -report["objective"] <= least * (1 + 1e-6)


@pytest.mark.parametrize("C", [0.1, 30])
@pytest.mark.parametrize("columns", COLUMNS)
@pytest.mark.parametrize("kind", SMOOTH_KINDS)
def test_descent_converges_beside_heavy_columns(kind, columns, C):
    X, narrow, y = documents(kind, columns)
    model = make(kind, C=C).fit(X, y)
    assert model.n_iter_ < 400
    assert_optimal(model, X, narrow, y)


@settings(max_examples=25, deadline=None, derandomize=True)
@given(
    st.sampled_from(SMOOTH_KINDS),
    st.sampled_from(["price", "year", "often missing"]),
    st.sampled_from([2, 3, 11]),
    st.sampled_from([{}, {"fit_intercept": False}, {"intercept_scaling": 1000}]),
    st.sampled_from([sp.csr_array, lambda X: X.toarray(), lambda X: X.toarray().astype(np.float32)]),
    st.integers(0, 99),
)
def test_any_form_classes_and_weights(kind, columns, n_classes, params, form, seed):
    X, narrow, y = documents(kind, columns, n=80, n_words=200, n_classes=n_classes, seed=seed)
    X, narrow, weights = form(X), form(narrow), np.random.default_rng(seed).integers(0, 4, len(y)).astype(float)
    model = make(kind, **params, n_jobs=1).fit(X, y, weights)
    assert_optimal(model, X, narrow, y, weights)
    assert_array_equal(make(kind, **params, n_jobs=2).fit(X, y, weights).coef_, model.coef_)


def test_only_columns_that_outweigh_all_the_lighter_ones_are_heavy():
    X = np.ones((40, 100))
    assert lighten(Design(X, 1, Threads(1))) is None
    assert_array_equal(lighten(Design(X, 20, Threads(1))).heavy, [100])
    X[:, [3, 7, 9]] = 5, 30, 1e6
    assert_array_equal(lighten(Design(X, 1, Threads(1))).heavy, [7, 9, 100])


def test_a_fit_that_runs_out_of_iterations_keeps_the_better_of_its_two_attempts():
    X, _, y = documents("hinge", "price")
    with without("heavy_columns"), pytest.warns(ConvergenceWarning):
        model = LinearSVC(loss="hinge", C=1e4, max_iter=40).fit(X, y)
    assert objective(model, X, y) < 1e4 * len(y) / 100


@pytest.mark.filterwarnings("ignore::kernelsvm.ConvergenceWarning")
@pytest.mark.parametrize("size", [1e13, 1e15, 1e18])
@pytest.mark.parametrize("twins", [False, True])
def test_the_reported_objective_is_that_of_the_weights_however_large_the_columns(size, twins):
    X, _, y = documents("squared hinge", "price")
    large = size * np.random.default_rng(0).normal(size=(len(y), 2))
    X = sp.hstack([X, sp.csr_array(large[:, [0, 0]] if twins else large)], format="csr")
    model = LinearSVC(max_iter=200).fit(X, y)
    assert model.fit_report_["primal_objective"] == pytest.approx(objective(model, X, y), rel=1e-6)


@pytest.mark.filterwarnings("ignore::kernelsvm.ConvergenceWarning")
def test_a_fit_that_ends_just_after_descent_starts_again_keeps_what_it_had():
    X, _, y = documents("squared hinge", "price", n=1000)
    X = X @ sp.diags(np.where(np.arange(X.shape[1]) == 400, 3e-4, 1))
    before, after = (objective(LinearSVC(max_iter=n, tol=1e-9).fit(X, y), X, y) for n in (40, 44))
    assert after <= before
