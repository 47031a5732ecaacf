"""Every path through the solver ends at the optimum, by a float64 recomputation."""

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from nasty import fit_warns, problem
from numpy.testing import assert_allclose, assert_array_equal
from reference import KERNELS, blobs, coefficients, dense, fitted_kernel, gap, kernel_matrix, wave
from scipy.optimize import linprog

import kernelsvm
from kernelsvm import SVC, SVR, ConvergenceWarning, NuSVC, NuSVR, OneClassSVM
from kernelsvm._kernels.points import Points
from kernelsvm._solver.dual import Dual
from kernelsvm._solver.feasible_start import feasible
from kernelsvm._training.find_duplicates import first_occurrences

pytestmark = pytest.mark.usefixtures("full_solver")
ESTIMATORS = (SVC, NuSVC, SVR, NuSVR, OneClassSVM)


def data_for(estimator, n):
    return blobs(n, n_classes=3) if estimator in (SVC, NuSVC) else wave(n)


@pytest.mark.parametrize("tol", [1e-3, 1e-8])
@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_gap_is_within_tol(estimator, kernel, tol):
    X, y = data_for(estimator, 900)
    weights = np.random.default_rng(0).choice([0, 0.5, 1, 2], size=len(y))
    model = estimator(kernel=kernel, tol=tol, gamma=0.02 if kernel == "sigmoid" else 0.3, coef0=0.5)
    if estimator is NuSVC:
        model.set_params(nu=0.7)
    model.fit(X, y, sample_weight=weights)
    true_gap = gap(model, X, y, weights)
    assert true_gap <= 1.2 * tol
    assert true_gap - 0.3 * tol <= model.fit_report_["gap"] <= tol


@pytest.mark.parametrize("C", [1, 300, 1e5])
@pytest.mark.parametrize("options", [{}, {"shrinking": False}, {"cache_size": 1e-4}, {"cache_size": 0.5}])
def test_large_problems_whatever_the_cache_and_shrinking(options, C):
    X, y = blobs(3000, d=3, seed=3, spread=2)
    assert gap(SVC(C=C, **options).fit(X, y), X, y) <= 1.2e-3


@pytest.mark.parametrize("cache_size", ["auto", 0.3, 1e6])
@pytest.mark.parametrize("estimator", [SVC, SVR])
def test_expensive_kernel_served_from_the_cache(estimator, cache_size):
    X, y = blobs(1500, d=300, spread=10)
    model = estimator(C=5, cache_size=cache_size).fit(X, y)
    assert gap(model, X, y) <= 1.2e-3
    assert (model.fit_report_["cache_hit_rate"] > 0.4) == (cache_size != 0.3)


@pytest.mark.parametrize("kernel", ["rbf", "poly"])
@pytest.mark.parametrize("form", ["whole", "flags", "sparse"])
def test_special_forms_of_data(form, kernel):
    X, y = blobs(1200, d=80, spread=4)
    X = {"whole": np.rint(3 * X) / 20, "flags": 1.0 * (X > 5), "sparse": sp.csr_array(X * (X > 6) / 6)}[form]
    model = SVC(C=3, kernel=kernel).fit(X, y)
    assert gap(model, X, y) <= 1.2e-3
    assert model.fit_report_["precision"] == "float32"


@pytest.mark.parametrize("unit", [1e-9, 1e-6, 1e6, 1e7])
@pytest.mark.parametrize("kernel", ["rbf", "poly", "matern32"])
@pytest.mark.parametrize("form", ["dense", "whole", "flags", "sparse"])
def test_the_unit_of_the_features_changes_neither_the_precision_nor_the_answer(form, kernel, unit):
    X, y = blobs(1200, d=60, spread=4)
    X = {"dense": X, "whole": np.rint(3 * X), "flags": 1.0 * (X > 5), "sparse": sp.csr_array(X * (X > 6))}[form]
    plain, model = SVC(kernel=kernel).fit(X, y), SVC(kernel=kernel).fit(X := unit * X, y)
    assert gap(model, X, y) <= 1.2e-3
    assert model.fit_report_["precision"] == plain.fit_report_["precision"] == "float32"
    assert model.fit_report_["objective"] == pytest.approx(plain.fit_report_["objective"], rel=1e-4)
    for queries in X, 1e-12 * X, 1e12 * X, 1e25 * X:
        assert (model.predict(queries) == (model.decision_function(queries) > 0)).all()


@pytest.mark.parametrize("layout", [np.float64, np.float32, sp.csr_array])
@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_repeated_rows_are_solved_once(estimator, layout):
    rng = np.random.default_rng(0)
    X, y = blobs(300, d=50, spread=4)
    X, drawn = X * (rng.random(X.shape) < 0.2), rng.integers(300, size=2500)
    X, y = layout(X[drawn]), np.where(rng.random(2500) < 0.1, 1 - y[drawn], y[drawn])
    weights = rng.choice([0, 0.3, 1, 2], size=2500)
    model = estimator(warm_start=True).fit(X, y, sample_weight=weights + 0.1)
    assert gap(model, X, y, weights + 0.1) <= 1.2e-3
    assert model.fit_report_["kernel_evaluations"] < 2500 * len(model.support_) / 2
    assert gap(model.fit(X, y, sample_weight=weights + (weights < 1)), X, y, weights + (weights < 1)) <= 1.2e-3


@settings(derandomize=True, max_examples=40, deadline=None)
@given(st.integers(1, 45), st.booleans(), st.integers(0, 1000))
def test_duplicates_have_equal_points_and_targets(width, sparse, seed):
    rng = np.random.default_rng(seed)
    X, y = np.zeros((200, width), np.float32), 1.0 * rng.integers(2, size=100)
    X[:, -3:] = rng.integers(-1, 2, size=(200, min(width, 3)))
    rows, points = rng.permutation(200)[:100].astype(np.intp), Points(sp.csr_array(X, dtype=float) if sparse else X)
    first = first_occurrences(points, np.zeros(200), rows, y)
    assert_array_equal(np.c_[X[rows], y][first], np.c_[X[rows], y])
    assert_array_equal(first[first], first)
    assert width > 32 or len(set(first)) == len(np.unique(np.c_[X[rows], y], axis=0))


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.integers(0, 10_000), st.booleans(), st.floats(0, 1))
def test_any_guess_is_made_feasible(seed, by_sign, share):
    rng = np.random.default_rng(seed)
    bound = np.r_[rng.choice([0, 0.1, 3], 20), -rng.choice([0, 0.1, 3], 20)]
    totals = (share * bound[:20].sum(), share * bound[20:].sum()) if by_sign else (share * bound.sum(),)
    beta = feasible(Dual(rng.normal(size=40), bound, totals), 2 * rng.normal(size=40), rng.normal(size=20))
    assert np.all((np.minimum(bound, 0) <= beta) & (beta <= np.maximum(bound, 0)))
    assert_allclose([beta[:20].sum(), beta[20:].sum()] if by_sign else [beta.sum()], totals, rtol=0, atol=1e-13)


def test_heavy_tails_do_not_fool_float32():
    rng = np.random.default_rng(0)
    X = rng.standard_t(2, size=(2500, 6))
    y = X[:, 0] * X[:, 1] + rng.normal(size=2500)
    for C in (3, 100):
        assert gap(SVR(C=C, gamma=0.1).fit(X, y), X, y) <= 1.2e-3
        assert gap(SVC(C=C, gamma=0.1).fit(X, y > 0), X, y > 0) <= 1.2e-3


@settings(derandomize=True, max_examples=250, deadline=None)
@given(st.integers(0, 10**6), st.sampled_from([estimator.__name__ for estimator in ESTIMATORS]))
def test_every_fit_ends_and_is_optimal_or_warns(seed, name):
    model, X, y, weights = problem(seed, name)
    assert fit_warns(model, X, y, weights) == (model.fit_status_ == 1)


def test_few_of_those_fits_warn():
    assert sum(fit_warns(*problem(seed)) for seed in range(200)) <= 12


@pytest.mark.parametrize("sparse", [False, True])
def test_unscaled_linear_fit_reaches_the_least_hinge_loss(sparse):
    """With features this large, the optimum is that of a linear programme."""
    X, y = blobs(1500, d=5, spread=2)
    X, sign = X * [1e3, 10, 300, 30, 100], 2.0 * y - 1
    n, d = X.shape
    constraints = sp.hstack([-sign[:, None] * np.c_[X, np.ones(n)], -sp.identity(n)])
    bounds = [(None, None)] * (d + 1) + [(0, None)] * n
    least = linprog(np.r_[np.zeros(d + 1), np.ones(n)], constraints, -np.ones(n), bounds=bounds).fun
    X = sp.hstack([X, sp.csr_array((n, 60))]).tocsr() if sparse else X
    model = SVC(kernel="linear", C=100).fit(X, y)
    assert_allclose(model.slack(X, y).sum(), least, rtol=1e-5)
    assert model.fit_report_["seconds"]["interior"] > 0


@pytest.mark.parametrize("model", [SVR(C=30), NuSVR(C=30), SVC(C=30)])
def test_unscaled_polynomial_kernel(model):
    X, y = wave(1200)
    X, y = X * [30, 1, 5], y > 0 if isinstance(model, SVC) else y
    model.set_params(kernel="poly", degree=2, gamma=1.0, coef0=1.0).fit(X, y)
    assert gap(model, X, y) <= 1.2e-3


@pytest.mark.parametrize("params", [{"kernel": "linear"}, {"kernel": "poly", "degree": 2, "gamma": 1.0}])
def test_a_huge_constant_column_changes_nothing(params):
    X = np.array([[0.0, 22000.0], [3.0, 22000.0]])
    assert_allclose(SVC(**params).fit(X, [0, 1]).decision_function(X), [-1, 1], atol=1e-5)


def test_an_offset_in_float32_changes_nothing():
    X, y = blobs(600)
    X = np.round(X * 64) / 64
    far = (X + 20000).astype(np.float32)
    want = SVC(gamma=0.5, tol=1e-6).fit(X, y).decision_function(X)
    assert_allclose(SVC(gamma=0.5, tol=1e-6).fit(far, y).decision_function(far), want, atol=1e-4)


@pytest.mark.parametrize("width", [4, 10**6])
def test_the_warning_names_a_sparse_column(width):
    X, y = blobs(300, d=4, spread=1.5)
    X = sp.csr_array(X * [1, 1, 1e5, 1])
    X.resize(300, width)
    with pytest.warns(ConvergenceWarning, match="column 2 is far out"):
        SVC(kernel="linear", max_iter=5).fit(X, y)


def test_beyond_float64_the_model_is_usable_and_the_warning_names_the_column():
    X, y = blobs(300, spread=1.5)
    plain = SVC(kernel="linear").fit(X, y).score(X, y)
    X[:, 2] *= 1e5
    with pytest.warns(ConvergenceWarning, match=r"limit of floating point with a gap of .* column 2 is far out"):
        model = SVC(kernel="linear", C=1e8).fit(X, y)
    assert model.score(X, y) >= plain - 0.02


def test_tolerance_below_rounding_error_warns():
    X, y = blobs()
    with pytest.warns(ConvergenceWarning, match="limit of floating point"):
        assert gap(SVC(tol=1e-300).fit(X, y), X, y) < 1e-12


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_max_iter_gives_a_model_and_a_warning(estimator):
    X, y = data_for(estimator, 900)
    with pytest.warns(ConvergenceWarning, match=r"stopped at max_iter=40.* gap"):
        model = estimator(max_iter=40).fit(X, y)
    assert model.fit_status_ == 1 and np.max(model.n_iter_) == 40
    assert model.predict(X).shape == y.shape


@pytest.mark.filterwarnings("ignore::kernelsvm.ConvergenceWarning")
@pytest.mark.parametrize("n", [20, 600])
@pytest.mark.parametrize("kind", ["symmetric", "negative", "zero"])
def test_bad_precomputed_matrices_terminate(kind, n):
    noise, y = np.random.default_rng(0).normal(size=(n, n)), np.arange(n) % 2
    K = {"symmetric": noise + noise.T, "negative": -noise @ noise.T, "zero": 0 * noise}[kind]
    model = SVC(kernel="precomputed", C=100).fit(K, y)
    assert model.fit_status_ == 1 or gap(model, K.T, y) <= 1.2e-3


@pytest.mark.parametrize("seed", [3, 12, 150])
def test_an_indefinite_kernel_cannot_creep_on(seed):
    rng = np.random.default_rng(seed)
    n = rng.choice([100, 400])
    X = rng.normal(size=(n, 3)) * (rng.random((n, 3)) < rng.choice([0.012, 0.05, 1]))
    with pytest.warns(ConvergenceWarning, match="no margin"):
        model = NuSVC(nu=0.47, kernel="sigmoid", tol=1e-6, max_iter=100_000_000).fit(X, rng.integers(2, size=n))
    assert model.n_iter_[0] < 40_000_000  # ten million each in float32, near the margin, and in float64


def test_rows_with_both_labels_give_a_constant():
    X, y = blobs(200)
    model = SVC(C=1e6).fit(np.r_[X, X], np.r_[y, 1 - y])
    assert np.ptp(model.decision_function(X)) < 1e-2
    with pytest.warns(ConvergenceWarning, match="no margin"):
        assert np.ptp(NuSVC().fit(np.r_[X, X], np.r_[y, 1 - y]).decision_function(X)) < 1e-2


def test_constant_features_predict_the_majority():
    assert_array_equal(SVC().fit(np.full((30, 3), 0.1), np.arange(30) < 20).predict(np.zeros((2, 3))), [True, True])


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_warm_start(estimator):
    X, y = data_for(estimator, 900)
    model = estimator(warm_start=True).fit(X, y)
    cold = model.fit_report_["iterations"]
    assert model.fit(X, y).fit_report_["iterations"] <= cold / 5
    model.set_params(**{"nu": 0.4} if hasattr(model, "nu") else {"C": 0.5})
    for rows in (slice(None), slice(700), slice(100, None)):
        assert gap(model.fit(X[rows], y[rows]), X[rows], y[rows]) <= 1.2e-3


@pytest.mark.parametrize("model", [SVC(C=3), SVR(C=3, epsilon=0.2)])
def test_report_gives_both_objectives(model):
    X, y = blobs(700) if isinstance(model, SVC) else wave(700)
    report = model.fit(X, y).fit_report_
    (beta,) = coefficients(model, len(y))
    half_norm = beta @ fitted_kernel(model, X, X) @ beta / 2
    if isinstance(model, SVC):
        loss, gain = model.slack(X, y).sum(), np.abs(beta).sum()
    else:
        loss, gain = np.maximum(0, np.abs(y - model.predict(X)) - 0.2).sum(), y @ beta - 0.2 * np.abs(beta).sum()
    assert_allclose(report["objective"], half_norm - gain, rtol=1e-5)
    assert_allclose(report["primal_objective"], half_norm + 3 * loss, rtol=1e-5)
    assert 0 <= report["duality_gap"] < 1e-3 * report["primal_objective"]
    assert report["kernel_evaluations"] >= len(y) * len(model.support_) and report["converged"]


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("sparse", [False, True])
def test_decision_function_matches_the_attributes(kernel, sparse):
    X, y = blobs(500, d=70, spread=4)
    X = sp.csr_array(X * (np.abs(X) > 6)) if sparse else X + 50 * (kernel in ("rbf", "laplacian"))
    model = kernelsvm.SVC(kernel=kernel, gamma=1e-3).fit(X, y)
    want = kernel_matrix(X, model.support_vectors_, kernel, 1e-3) @ dense(model.dual_coef_)[0] + model.intercept_
    assert_allclose(model.decision_function(X), want, rtol=0, atol=1e-11 * np.abs(want).max())
    assert_array_equal(model.predict(X), want > 0)


@pytest.mark.parametrize("sparse", [False, True])
@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_many_small_classes_share_one_kernel_matrix(kernel, sparse):
    X, y = blobs(400, d=1500, n_classes=20, spread=3)
    X = sp.csr_array(X * (np.abs(X) > 5)) if sparse else X
    shared, separate = (SVC(kernel=kernel, cache_size=size).fit(X, y) for size in ("auto", 0.5))
    assert gap(shared, X, y) <= 1.2e-3
    assert shared.fit_report_["kernel_evaluations"] == 400**2 < separate.fit_report_["kernel_evaluations"]
    assert_allclose(shared.decision_function(X), separate.decision_function(X), atol=1e-6)
    if kernel == "linear":
        want = dense(X) @ dense(shared.coef_).T + shared.intercept_
        assert_allclose(shared.set_params(decision_function_shape="ovo").decision_function(X), want, atol=1e-10)
