"""Searches whose class pairs go through the compiled loop, judged by the KKT conditions of every fit."""

import tracemalloc

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from reference import blobs, gap, kernel_matrix

from kernelsvm import SVC, KernelSearchCV, NuSVC
from kernelsvm._runtime import costs
from kernelsvm._search import _cross_validation

TOL = 1e-3


@pytest.fixture(autouse=True)
def only_the_compiled_loop(monkeypatch):
    monkeypatch.delattr(_cross_validation, "solve_bundle")


def worst_gap(estimator, path, X, y, weights):
    """Search on two folds, with a scorer that recomputes each fit's gap on its own training rows."""
    is_held = np.arange(len(y)) % 7 == 0, np.arange(len(y)) % 7 > 4
    by_size = {held.sum(): held for held in is_held}
    assert len(by_size) == 2

    def scorer(model, X_test, y_test, sample_weight=None):
        return gap(model, X, y, weights * ~by_size[len(y_test)])

    grid = {"nu" if isinstance(estimator, NuSVC) else "C": path}
    search = KernelSearchCV(estimator, grid, cv=[(~held, held) for held in is_held], scoring=scorer, refit=False)
    results = search.fit(X, y, sample_weight=weights).cv_results_
    return np.max([results["split0_test_score"], results["split1_test_score"]])


@settings(max_examples=40, deadline=None, derandomize=True)
@given(
    seed=st.integers(0, 1000),
    n_classes=st.sampled_from([3, 4, 6]),
    kernel=st.sampled_from(["rbf", "poly", "linear", "laplacian"]),
    Cs=st.lists(st.floats(-4, 3).map(lambda exponent: 10**exponent), min_size=1, max_size=5),
    sparse=st.booleans(),
)
def test_every_fit_on_a_path_is_optimal(seed, n_classes, kernel, Cs, sparse):
    X, y = blobs(150, n_classes=n_classes, seed=seed)
    weights = np.random.default_rng(seed).choice([0, 0.3, 1, 1, 7], len(y))
    assert worst_gap(SVC(kernel=kernel, gamma=0.2), Cs, sp.csr_array(X) if sparse else X, y, weights) <= 1.2 * TOL


@settings(max_examples=25, deadline=None, derandomize=True)
@given(
    seed=st.integers(0, 1000),
    n_rows=st.sampled_from([250, 1300]),
    kernel=st.sampled_from(["rbf", "poly", "laplacian", "sigmoid"]),
    least_C=st.sampled_from([1e-4, 0.1, 3]),
    tol=st.sampled_from([1e-4, 1e-3, 0.1]),
)
def test_blocks_that_are_rounded_to_float32_give_optimal_fits(seed, n_rows, kernel, least_C, tol):
    X, y = blobs(n_rows, n_classes=3, seed=seed)
    # Repeated rows round alike, so their errors do not cancel.
    X[::3], y[::3], weights = X[0], y[0], np.random.default_rng(seed).choice([0, 0.3, 1, 1, 7], len(y))
    model = SVC(kernel=kernel, gamma=0.05, tol=tol)
    assert worst_gap(model, least_C * 5.0 ** np.arange(4), X, y, weights) <= 1.2 * tol


def test_every_fit_on_a_path_of_nu_is_optimal():
    X, y = blobs(200, n_classes=4)
    assert worst_gap(NuSVC(), [0.2, 0.4, 0.6], X, y, np.ones(len(y))) <= 1.2 * TOL


def test_the_full_solver_finishes_slow_pairs():
    X, y = blobs(300, d=2, n_classes=3, spread=0.3)
    assert worst_gap(SVC(gamma=0.5), [1, 1, 100, 1e4, 1e6, 1e6], X, y, np.ones(len(y))) <= 1.2 * TOL


@pytest.mark.parametrize("scoring", ["accuracy", "f1_macro"])
def test_threads_and_the_way_of_scoring_change_nothing(monkeypatch, scoring):
    X, y = blobs(600, n_classes=7)
    grid = {"C": [0.3, 3, 30], "gamma": [0.1, 1]}
    joint = KernelSearchCV(SVC(), grid, scoring=scoring, n_jobs=1).fit(X, y)
    monkeypatch.setattr(costs, "JOINTLY_SCORED_FUNCTIONS", 0)
    apart = KernelSearchCV(SVC(), grid, scoring=scoring, n_jobs=3).fit(X, y)
    assert_array_equal(apart.cv_results_["mean_test_score"], joint.cv_results_["mean_test_score"])
    assert (joint.cv_results_["mean_fit_time"] > 0).all()


def test_a_kernel_that_fails_in_the_loop_loses_only_its_own_fits():
    def fails_on_many_rows(A, B):
        return kernel_matrix(A, B) * (1 if len(A) < 100 else np.nan)

    with pytest.warns(UserWarning, match="10 of 20 fits failed.*NaN"):
        search = KernelSearchCV(SVC(), {"kernel": [fails_on_many_rows, "rbf"], "C": [1, 2]}).fit(*blobs(n_classes=3))
    assert search.best_params_["kernel"] == "rbf"


def test_many_linear_pairs_keep_no_weight_vectors():
    X, y = blobs(120, d=4000, n_classes=40)
    search = KernelSearchCV(SVC(kernel="linear"), {"C": [0.1, 1]}, cv=3, refit=False)
    tracemalloc.start()
    search.fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert search.best_score_ == 1
    assert peak < 780 * X[0].nbytes  # the size of one fit's weight vectors
