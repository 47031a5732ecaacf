"""Skipping a narrow kernel's negligible terms changes no answer. Each case is judged on the whole of K in float64."""

import tracemalloc

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from reference import DISTANCE_KERNELS, fitted_kernel, gap, kernel_matrix
from switches import without

from kernelsvm import SVC, SVR, ConvergenceWarning, KernelSearchCV, NuSVC, NuSVR, OneClassSVM, Ridge
from kernelsvm._kernels.functions import resolve_kernel
from kernelsvm._kernels.matrix import KernelMatrix
from kernelsvm._runtime import costs
from kernelsvm._runtime.core import Threads

ROWS = 1400
# Under each gamma, a point of `field` has a few dozen neighbours that matter.
GAMMAS = {"rbf": 8, "laplacian": 8, "matern12": 30, "matern32": 15, "matern52": 10, "chi2": 200}


@pytest.fixture(autouse=True, scope="module")
def _skip_in_small_problems():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(costs, "NARROW_ROWS", 500)
        patch.setattr(costs, "SKIPPING_TARGETS", 256)
        patch.setattr(costs, "ISLAND_ROWS", 64)
        yield


def field(n=ROWS, seed=0, n_islands=0):
    """Return points on a wide square, perhaps beside one-hot columns, and a noisy wave over it."""
    rng = np.random.default_rng(seed)
    X = rng.uniform(0, 20 / np.sqrt(n_islands or 1), size=(n, 2))
    y = np.sin(2 * X[:, 0]) * np.cos(X[:, 1]) + 0.3 * rng.normal(size=n)
    return (np.c_[X, np.eye(n_islands)[rng.integers(n_islands, size=n)]] if n_islands else X), y


def fit(model, X, y, weights=None):
    return model.fit(X, y > 0 if isinstance(model, SVC | NuSVC) else y, sample_weight=weights)


def assert_optimal(model, X, y, weights=None):
    assert model.fit_report_["skipped_share"] > 0.3
    assert gap(model, X, y > 0 if hasattr(model, "classes_") else y, weights) <= 1.2 * model.tol


@pytest.mark.parametrize("kernel", DISTANCE_KERNELS)
@pytest.mark.parametrize("float32", [False, True])
def test_what_a_sum_leaves_out_is_within_its_bound(kernel, float32):
    (X, weights), rows = field(), np.arange(ROWS)
    K = KernelMatrix(resolve_kernel(kernel, GAMMAS[kernel], 3, 0, X), X)
    columns, exact = K.summing_columns(rows, Threads(2), float32), kernel_matrix(X, X, kernel, GAMMAS[kernel])
    columns.negligible, rounding = 1e-2, 1e-3 if float32 else 1e-7
    # Terms of one sign cannot cancel, so they come nearest to the bound.
    lost = exact @ abs(weights) - columns.multiply(rows, abs(weights))
    assert columns.skipped > ROWS**2 / 2 and lost.min() > -rounding
    assert 2 * rounding < lost.max() <= columns.skipped_error + rounding


@pytest.mark.parametrize("n_islands", [0, 6])
@pytest.mark.parametrize("estimator", [SVC, NuSVC, SVR, NuSVR, OneClassSVM])
def test_every_formulation_is_optimal_and_the_same_for_any_threads(estimator, n_islands):
    X, y = field(n_islands=n_islands)
    weights = np.random.default_rng(1).choice([0, 0.5, 1, 4], ROWS)
    one, three = (fit(estimator(gamma=8, n_jobs=n_jobs), X, y, weights) for n_jobs in (1, 3))
    assert_optimal(one, X, y, weights)
    assert_array_equal(one.dual_coef_, three.dual_coef_)
    assert_array_equal(one.intercept_, three.intercept_)


@pytest.mark.parametrize("kernel", DISTANCE_KERNELS)
def test_every_distance_kernel_skips(kernel):
    X, y = field()
    assert_optimal(fit(SVR(kernel=kernel, gamma=GAMMAS[kernel], tol=1e-7), X, y), X, y)


def with_outliers(X, y, rng):
    X[:12] = rng.normal(size=(12, X.shape[1])) * 10.0 ** rng.integers(1, 7, (12, 1))


def with_duplicates(X, y, rng):
    X[:300], y[:200] = X[300:600], y[300:500]


def just_under_the_threshold(X, y, rng):
    """Crowd a third of the rows into two clumps, so far apart that each term between them is barely negligible."""
    n, distance = len(X) // 6, np.sqrt(rng.uniform(12, 22) / 8)
    X[: 2 * n] = X[0] + 0.02 * rng.normal(size=(2 * n, 1)) * (np.arange(X.shape[1]) == 1)
    X[n : 2 * n, 0] += distance
    y[:n], y[n : 2 * n] = 1, -1


@settings(max_examples=20, deadline=None, derandomize=True)
@given(
    seed=st.integers(0, 999),
    hazard=st.sampled_from([with_outliers, with_duplicates, just_under_the_threshold]),
    C=st.sampled_from([0.01, 1, 1e3, 1e6]),
    n_islands=st.sampled_from([0, 6]),
    weight_range=st.sampled_from([0, 3]),
)
def test_skipping_agrees_with_computing_every_term(seed, hazard, C, n_islands, weight_range):
    (X, y), rng = field(900, seed, n_islands), np.random.default_rng(seed)
    hazard(X, y, rng)
    weights = 10 ** rng.uniform(-weight_range, 0, len(y))
    skipping = fit(SVC(C=C, gamma=8), X, y, weights)
    with without("skipping"):
        plain = fit(SVC(C=C, gamma=8), X, y, weights)
    assert plain.fit_report_["skipped_share"] == 0 < skipping.fit_report_["skipped_share"]
    assert gap(skipping, X, y > 0, weights) <= 1.2e-3
    assert skipping.fit_report_["objective"] == pytest.approx(plain.fit_report_["objective"], rel=1e-4)


@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
def test_prediction_keeps_its_digits_and_its_votes(form):
    (X, y), (queries, _) = field(n_islands=4), field(seed=1, n_islands=4)
    queries[:5] *= 1e4
    model = SVC(C=100, gamma=8, decision_function_shape="ovo").fit(form(X), np.digitize(y, [-0.3, 0.3]))
    with without("skipping"):
        plain = SVC.__new__(SVC)
        plain.__dict__.update(model.__getstate__())
        expected, votes = plain.decision_function(form(queries)), plain.predict(form(queries))
    assert_allclose(model.decision_function(form(queries)), expected, rtol=0, atol=1e-11)
    assert_array_equal(model.predict(form(queries)), votes)


def test_regression_predicts_the_whole_sum():
    (X, y), (queries, _) = field(), field(seed=1)
    model = SVR(C=10, gamma=8).fit(X, y)
    expected = fitted_kernel(model, queries, model.support_vectors_) @ model.dual_coef_[0] + model.intercept_
    assert_allclose(model.predict(queries), expected, rtol=0, atol=1e-11)


def test_kernel_ridge_solves_the_whole_system():
    X, y = field(2500)
    model = Ridge(0.1, kernel="rbf", gamma=30, solver="cg", fit_intercept=False).fit(X, y)
    assert_allclose(kernel_matrix(X, X, gamma=30) @ model.dual_coef_ + 0.1 * model.dual_coef_, y, atol=1e-6)


@pytest.mark.parametrize("n_islands", [0, 6])
def test_searches_warm_starts_and_probabilities_agree(n_islands):
    X, y = field(n_islands=n_islands)

    def results():
        search = KernelSearchCV(SVR(gamma=8), {"C": [0.1, 1, 30]}, cv=3, refit=False).fit(X, y)
        calibrated = fit(SVC(gamma=8, probability=True, random_state=0), X, y)
        return search.cv_results_["mean_test_score"], calibrated.predict_proba(X)

    with without("skipping"):
        scores, probabilities = results()
    for found, expected, tolerance in zip(results(), (scores, probabilities), (1e-3, 1e-2), strict=True):
        assert_allclose(found, expected, atol=tolerance)
    model = SVC(gamma=8, warm_start=True)
    for C in 1e4, 0.1:
        assert_optimal(fit(model.set_params(C=C), X, y), X, y)


@pytest.mark.parametrize("limit", [{"max_iter": 50}, {"max_time": 1e-3}])
def test_limits_stop_the_islands(limit):
    X, y = field(n_islands=6)
    with pytest.warns(ConvergenceWarning, match=next(iter(limit))):
        model = fit(SVC(gamma=8, **limit), X, y)
    assert model.n_iter_[0] <= limit.get("max_iter", np.inf) and abs(model.dual_coef_.sum()) < 1e-9


def test_finishing_the_islands_does_not_store_the_whole_kernel_matrix():
    n, rng = 6000, np.random.default_rng(0)
    X, y = np.c_[rng.normal(size=(n, 6)) / 6, np.eye(50)[np.arange(n) % 50]], rng.choice([-1, 1], n)
    tracemalloc.start()
    model = SVC(C=32, gamma=32, cache_size=2000).fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 3 * n**2 and model.fit_report_["converged"]


def test_a_wide_kernel_skips_nothing():
    X, y = field()
    assert fit(SVC(gamma=0.02), X, y).fit_report_["skipped_share"] == 0
