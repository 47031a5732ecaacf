"""Ridge and KernelRidge against closed forms, certified values and scikit-learn."""

import pickle
import tracemalloc
import warnings
from unittest import mock

import numpy as np
import pytest
import scipy.sparse as sp
from folders import DATA
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from reference import KERNELS, kernel_matrix
from ridge_reference import bordered, weighted_targets
from scipy.optimize import nnls
from sklearn import kernel_ridge, linear_model
from sklearn.base import clone
from sklearn.gaussian_process.kernels import Matern
from sklearn.utils.estimator_checks import check_estimator
from switches import without

from kernelsvm import ConvergenceWarning, KernelRidge, Ridge, RidgeCV, load_svmlight_file
from kernelsvm._runtime import costs
from kernelsvm.ridge._primal import positive

SOLVERS = ("auto", "primal", "dual", "cg")


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    "model",
    [
        Ridge(),
        Ridge(kernel="rbf"),
        Ridge(kernel="rbf", solver="cg", tol=1e-11),
        Ridge(kernel="precomputed"),
        KernelRidge(),
        KernelRidge(kernel="rbf"),
        RidgeCV(),
        RidgeCV(kernel="rbf", gammas=[0.01, 0.1]),
    ],
    ids=repr,
)
def test_scikit_learn_checks(model):
    check_estimator(model)


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("form", [np.array, sp.csr_array])
@pytest.mark.parametrize(("n", "d", "density"), [(60, 5, 1), (20, 70, 0.3), (700, 600, 0.02)])
def test_linear_matches_scikit_learn(n, d, density, form, fit_intercept, solver):
    X, Y, weights = weighted_targets(n, d, density=density)
    options = {"alpha": np.array([0.5, 20, 0.5]), "fit_intercept": fit_intercept}
    want = linear_model.Ridge(**options).fit(X, Y, weights)
    got = Ridge(**options, solver=solver, tol=1e-12).fit(form(X), Y, weights)
    assert_allclose(got.coef_, want.coef_, atol=1e-9)
    assert_allclose(got.intercept_, want.intercept_, atol=1e-9)
    assert_allclose(got.dual_coef_.T @ X, want.coef_, atol=1e-8)
    assert_allclose(got.predict(form(X)), want.predict(X), atol=1e-9)
    assert solver in ("auto", got.solver_)


@pytest.mark.parametrize("solver", ["dual", "cg"])
@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize(("n", "d", "density"), [(600, 4, 1), (80, 90, 0.1)])
def test_kernels_meet_the_optimality_conditions(n, d, density, kernel, solver):
    X, Y, weights = weighted_targets(n, d, density=density)
    shape = {"gamma": 0.01 if kernel == "sigmoid" else 0.2, "degree": 2, "coef0": 0.1}
    K, alphas = kernel_matrix(X, X, kernel, **shape), [1.0, 3.0, 1.0]
    model = Ridge(alphas, kernel=kernel, solver=solver, tol=1e-12, **shape)
    model.fit(X if density == 1 else sp.csr_array(X), Y, weights)
    for t, alpha in enumerate(alphas):
        a, b = bordered(K, Y[:, t], alpha, weights)
        assert_allclose(model.dual_coef_[:, t], a, atol=1e-8)
        assert_allclose(model.predict(X)[:, t], K @ a + b, atol=1e-8)


@pytest.mark.parametrize("solver", ["dual", "cg"])
def test_precomputed_and_callable_kernels(solver):
    X, Y, weights = weighted_targets()
    K = kernel_matrix(X, X, "rbf", 0.3)
    a, b = bordered(K, Y[:, 0], 1, weights)
    for kernel, data in ("precomputed", K), (lambda A, B: kernel_matrix(A, B, "rbf", 0.3), X):
        model = Ridge(kernel=kernel, solver=solver).fit(data, Y[:, 0], weights)
        assert_allclose(model.predict(data[:9]), K[:9] @ a + b, atol=1e-7)


def test_a_callable_kernel_on_strings():
    def shared_letters(A, B):
        return [[len(set(a) & set(b)) for b in B] for a in A]

    words, y = ["kernel", "ridge", "margin", "vector", "dual"], np.arange(5.0)
    K = np.array(shared_letters(words, words), dtype=float)
    a, b = bordered(K, y, 1, np.ones(5))
    for n_centers in None, 5:
        assert_allclose(Ridge(kernel=shared_letters, n_centers=n_centers).fit(words, y).predict(words), K @ a + b)


@pytest.mark.parametrize("options", [{}, {"solver": "cg"}, {"n_centers": 20, "random_state": 0}])
def test_the_intercept_is_not_penalised(options):
    X, Y, _ = weighted_targets()
    low, high = (Ridge(kernel="rbf", **options).fit(X, Y + shift).predict(X + 1) for shift in (0, 1000))
    assert_allclose(high - low, 1000, rtol=0, atol=1e-7)


@pytest.mark.skipif(not DATA.exists(), reason="needs the data folder")
@pytest.mark.parametrize("dense", [True, False])
def test_longley_to_ten_digits(dense):
    X, y = load_svmlight_file(DATA / "longley.gz")
    certified = [-3482258.63459582, 15.0618722713733, -0.0358191792925910, -2.02022980381683]
    certified += [-1.03322686717359, -0.0511041056535807, 1829.15146461355]  # NIST StRD
    model = Ridge(alpha=0).fit(X.toarray() if dense else X, y)
    assert_allclose([model.intercept_, *model.coef_], certified, rtol=1e-11)


@pytest.mark.parametrize("solver", SOLVERS)
@settings(derandomize=True, max_examples=25, deadline=None)
@given(st.integers(1, 25), st.integers(1, 25), st.integers(1, 25), st.booleans())
def test_least_squares_has_the_least_norm(solver, n, d, rank, fit_intercept):
    rng = np.random.default_rng(n + d)
    X, y = rng.integers(-3, 4, size=(n, rank)) @ rng.integers(-3, 4, size=(rank, d)), rng.normal(size=n)
    want = np.linalg.pinv(X - fit_intercept * X.mean(axis=0), 1e-11) @ (y - fit_intercept * y.mean())
    model = Ridge(0, solver=solver, fit_intercept=fit_intercept, tol=1e-12).fit(X, y)
    assert_allclose(model.coef_, want, atol=1e-6 * (1e-6 + np.abs(want).max()))
    if solver != "cg":
        centred = X - fit_intercept * X.mean(axis=0)
        assert_allclose(model.dual_coef_, np.linalg.pinv(centred.T, 1e-11) @ want, rtol=1e-5, atol=1e-8)


@pytest.mark.parametrize(
    "model", [Ridge(0), Ridge(0, kernel="rbf"), KernelRidge(0, kernel="rbf", gamma=0.05)], ids=repr
)
def test_a_repeated_row_gets_its_mean_target(model):
    for seed in range(30):  # whether Cholesky notices the singularity depends on rounding
        rng = np.random.default_rng(seed)
        X, y = rng.normal(size=(7, 15)), rng.normal(size=7)
        X[6] = X[0]
        want = np.where(np.arange(7) % 6, y, y[[0, 6]].mean())
        assert_allclose(model.fit(X, y).predict(X), want, atol=1e-9)


@pytest.mark.parametrize("alpha", [0, 1e-40])
def test_columns_of_very_different_sizes(alpha):
    X, _, _ = weighted_targets(d=4)
    sizes = np.array([1e-9, 1, 1e9, 1e3])
    model = Ridge(alpha).fit(np.c_[X * sizes, np.full(60, 0.1)], X @ [1, 2, 3, 4] + 5)
    assert_allclose(model.coef_[:4] * sizes, [1, 2, 3, 4], rtol=1e-10)
    assert model.coef_[4] == 0


def test_ill_conditioned_data_keep_their_digits():
    powers = np.vander(np.arange(21.0), 6, increasing=True)  # NIST's Wampler1
    model = Ridge(0).fit(powers[:, 1:], powers.sum(axis=1))
    assert_allclose([model.intercept_, *model.coef_], 1, rtol=1e-8)
    rng = np.random.default_rng(0)
    wide = np.logspace(0, -9, 10)[:, None] * np.linalg.qr(rng.normal(size=(40, 10)))[0].T
    coef = wide[-1] * 1e9
    model = Ridge(0, fit_intercept=False).fit(wide, wide @ coef)
    assert model.solver_ == "primal"
    assert_allclose(model.coef_, coef, atol=1e-5)


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_large_offsets_cost_nothing(kernel, solver):
    X, Y, _ = weighted_targets()
    X = np.round(X * 64) / 64  # so that the offsets round nothing
    options = {"kernel": kernel, "gamma": 0.5, "solver": solver}
    if (kernel, solver) == ("rbf", "primal"):
        options |= {"n_centers": 30, "random_state": 0}
    want = Ridge(**options).fit(X, Y).predict(X)
    for far in (X + 20000).astype(np.float32), X + 1e8, sp.csr_array(X + 1e4):
        assert_allclose(Ridge(**options).fit(far, Y).predict(far), want, atol=1e-6)


@pytest.mark.parametrize("model", [Ridge(), KernelRidge(kernel="rbf"), RidgeCV()], ids=repr)
def test_untidy_sparse_input(model):
    X, Y, _ = weighted_targets()
    S = sp.csr_matrix(X)
    halves = sp.csr_matrix((np.repeat(S.data / 2, 2), np.repeat(S.indices, 2), S.indptr * 2), shape=S.shape)
    halves.indices, halves.indptr = halves.indices.astype(np.int64), halves.indptr.astype(np.int64)
    for part in halves.data, halves.indices, halves.indptr:
        part.setflags(write=False)
    assert_allclose(model.fit(halves, Y).predict(halves), model.fit(X, Y).predict(X), atol=1e-10)


@pytest.mark.parametrize(
    "options",
    [{"kernel": name} for name in (*KERNELS, "polynomial", "cosine")]
    + [
        {"kernel": "poly", "degree": 2.0, "gamma": 0.5, "coef0": -1},
        {"kernel": lambda x, z, power: (x @ z.T).sum() ** power, "kernel_params": {"power": 2}},
    ],
)
@pytest.mark.parametrize("form", [np.array, sp.csr_matrix])
@pytest.mark.filterwarnings("ignore:Singular matrix")
def test_kernel_ridge_matches_scikit_learn(form, options):
    X, Y, weights = weighted_targets(20)
    got, want = (model(0.5, **options).fit(form(X), Y, weights) for model in (KernelRidge, kernel_ridge.KernelRidge))
    assert_allclose(got.dual_coef_, want.dual_coef_, atol=1e-8)
    assert_allclose(got.predict(form(X + 1)), want.predict(form(X + 1)), atol=1e-8)
    assert got.X_fit_.shape == X.shape


def test_kernel_ridge_has_scikit_learns_defaults():
    assert KernelRidge().get_params() == kernel_ridge.KernelRidge().get_params()


def test_kernel_ridge_takes_a_gaussian_process_kernel_and_keeps_its_own_copy():
    X, Y, _ = weighted_targets(20)
    got, want = (model(kernel=2 * Matern(1.5)).fit(X, Y) for model in (KernelRidge, kernel_ridge.KernelRidge))
    got.set_params(kernel__k2__length_scale=9.0)
    assert_allclose(got.predict(X + 1), want.predict(X + 1), atol=1e-12)


@pytest.mark.parametrize("solver", ["cholesky", "svd", "lsqr", "sparse_cg", "sag", "saga"])
@pytest.mark.parametrize("d", [5, 80])
def test_scikit_learns_parameters_are_taken(d, solver):
    X, Y, _ = weighted_targets(d=d)
    model = Ridge(**linear_model.Ridge(solver=solver, copy_X=False).get_params()).fit(X, Y[:, 0])
    assert_allclose(model.coef_, linear_model.Ridge().fit(X, Y[:, 0]).coef_, atol=1e-12)
    assert (model.solver_, type(model.intercept_)) == (solver, np.float64)


@pytest.mark.parametrize(
    ("most_features", "off"),
    [(1000, ()), (1000, ("block_pivoting",)), (0, ()), (0, ("positive_dual",)), (0, ("positive_copy",))],
    ids=["pivoting", "active set", "many features", "iterations", "iterations in place"],
)
@settings(derandomize=True, max_examples=15, deadline=None)
@given(n=st.integers(5, 40), d=st.integers(1, 30), fit_intercept=st.booleans(), sparse=st.booleans())
def test_positive_coefficients_are_optimal(most_features, off, n, d, fit_intercept, sparse):
    X, Y, weights = weighted_targets(n, d, density=0.6)
    X, weights, alphas = X * np.logspace(-2, 4, d), weights + 0.1, np.array([0.1, 30, 1])
    with mock.patch.object(costs, "ACTIVE_SET_FEATURES", most_features), without(*off):
        model = Ridge(alphas, positive=True, fit_intercept=fit_intercept)
        model.fit(sp.csr_array(X) if sparse else X, Y, weights)
    errors = weights[:, None] * (model.predict(X) - Y)
    gradient = (X.T @ errors + alphas * model.coef_.T) / np.sqrt(weights @ X**2 + 1)[:, None]
    assert model.coef_.min() >= 0
    assert_allclose(np.where(model.coef_.T > 0, gradient, np.minimum(gradient, 0)), 0, atol=1e-5)
    assert_allclose(errors.sum(axis=0) * fit_intercept, 0, atol=1e-8)


@pytest.mark.parametrize("size", [1, 1e4, 1e7, 1e9])
def test_a_huge_row_does_not_hide_which_coefficients_are_positive(size):
    for seed in range(20):
        rng = np.random.default_rng(seed)
        X, w = rng.normal(size=(30, 6)), np.array([1, 2, 3, 0, 0, 0.5])
        X[0] *= size
        assert_allclose(Ridge(1e-9, positive=True, fit_intercept=False).fit(X, X @ w).coef_, w, atol=1e-4)


@pytest.mark.parametrize("alpha", [0, 1])
def test_ordinary_positive_fits_need_no_qr_factorisation(alpha, monkeypatch):
    monkeypatch.delattr(positive, "_by_active_set")
    X, Y, _ = weighted_targets(300, 80)
    X, model = X + X[:, :1], Ridge(alpha, positive=True, fit_intercept=False)
    want = [nnls(np.vstack([X, alpha * np.eye(80)]), np.r_[y, np.zeros(80)])[0] for y in Y.T]
    assert_allclose(model.fit(X, Y).coef_, want, atol=1e-9)


@settings(max_examples=150, derandomize=True)
@given(
    st.integers(0, 2**32),
    st.sampled_from([(5, 12), (12, 11), (60, 8)]),
    st.sampled_from(["plain", "copied", "nearly copied", "opposite", "constant", "empty", "tiny", "huge"]),
    st.booleans(),
)
def test_positive_fits_without_a_penalty_leave_the_least_residual(seed, shape, first_column, fit_intercept):
    rng = np.random.default_rng(seed)
    X, y = rng.normal(size=shape), rng.normal(size=shape[0])
    own, other = X[:, :2].T
    columns = {"copied": other, "nearly copied": other + 1e-6 * own, "opposite": -other, "constant": 3, "empty": 0}
    X[:, 0] = columns.get(first_column, own)
    least = nnls(X - fit_intercept * X.mean(axis=0), y - fit_intercept * y.mean())[1]
    X[:, 0] *= {"tiny": 1e-100, "huge": 1e100}.get(first_column, 1)
    model = Ridge(0, positive=True, fit_intercept=fit_intercept).fit(X, y)
    assert model.coef_.min() >= 0
    assert np.linalg.norm(model.predict(X) - y) <= least + 1e-7


@settings(max_examples=60, deadline=None, derandomize=True)
@given(
    st.integers(0, 2**32),
    st.sampled_from([1e-2, 1, 1e3]),
    st.sampled_from(["plain", "far", "alike", "repeated", "hopeless"]),
    st.booleans(),
    st.booleans(),
)
def test_positive_coefficients_of_wide_rows(seed, alpha, rows, fit_intercept, is_weighted):
    rng = np.random.default_rng(seed)
    X, Y, weights = rng.normal(size=(20, 90)), rng.normal(size=(20, 2)), np.r_[1, 2, rng.integers(0, 3, 18)]
    X = {"far": X + 10, "alike": X[:, :1] + X / 10, "repeated": X[np.arange(20) // 2], "hopeless": X**2}.get(rows, X)
    Y, weights = -(Y**2) if rows == "hopeless" else Y, weights if is_weighted else np.ones(20)
    Z, T = (np.sqrt(weights)[:, None] * (A - fit_intercept * np.average(A, 0, weights)) for A in (X, Y))
    want = [nnls(np.vstack([Z, alpha**0.5 * np.eye(90)]), np.r_[y, np.zeros(90)], maxiter=10_000)[0] for y in T.T]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(costs, "ACTIVE_SET_FEATURES", 0)
        model = Ridge(alpha, positive=True, fit_intercept=fit_intercept).fit(X, Y, weights if is_weighted else None)
    assert model.solver_ == "dual"
    assert_allclose(model.coef_, want, atol=1e-9)


def test_empty_sparse_columns_change_no_positive_coefficient():
    X, Y, _ = weighted_targets(d=6)
    wide = np.zeros((len(X), 3000))
    wide[:, ::500] = X
    model, narrow = Ridge(positive=True).fit(sp.csr_array(wide), Y), Ridge(positive=True).fit(X, Y)
    assert_allclose(model.coef_[:, ::500], narrow.coef_, atol=1e-12)
    assert_allclose(model.intercept_, narrow.intercept_, atol=1e-12)
    assert np.count_nonzero(model.coef_) == np.count_nonzero(narrow.coef_)


def test_a_positive_fit_that_stops_short_warns(monkeypatch):
    monkeypatch.setattr(costs, "ACTIVE_SET_FEATURES", 0)
    with pytest.warns(ConvergenceWarning, match="Raise max_iter"):
        Ridge(positive=True, max_iter=1).fit(*weighted_targets(d=30))


def is_plain(value):
    if isinstance(value, dict):
        return all(map(is_plain, value.values()))
    return value is None or sp.issparse(value) or isinstance(value, (np.ndarray, int, float, str, tuple))


@pytest.mark.parametrize(
    "model",
    [
        Ridge(),
        Ridge(kernel="rbf"),
        Ridge(kernel="rbf", n_centers=9),
        KernelRidge(kernel="cosine"),
        RidgeCV(kernel="poly"),
    ],
    ids=repr,
)
@pytest.mark.parametrize("form", [np.array, sp.csr_array])
def test_a_model_is_plain_data_of_its_own(form, model):
    X, Y, weights = weighted_targets()
    data = form(X)
    model.fit(data, Y, weights)
    saved = pickle.dumps(model)
    (data if form is np.array else data.data)[:] = 0
    assert_array_equal(model.predict(X), pickle.loads(saved).predict(X))
    assert is_plain(model.__getstate__())


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (Ridge(-1), "'alpha' parameter"),
        (Ridge([1, np.nan, 1]), "'alpha' parameter"),
        (Ridge([[1, 1, 1]]), "'alpha' parameter"),
        (Ridge([1, 2]), "alpha has 2 values, but y has 3"),
        (Ridge(solver="newton"), "'solver' parameter"),
        (Ridge(kernel="rbf", solver="primal"), "needs kernel='linear' or n_centers"),
        (Ridge(kernel="rbf", positive=True), "needs kernel='linear'"),
        (Ridge(solver="dual", positive=True), "does not support positive"),
        (Ridge(n_centers=5), "does not apply"),
        (Ridge(kernel="rbf", n_centers=0), "'n_centers' parameter"),
        (Ridge(kernel="rbf", n_centers=5, solver="cg"), "needs solver="),
        (Ridge(kernel="sigmoid", gamma=1, n_centers=30), "positive semi-definite"),
        (Ridge(kernel="precomputed"), "square"),
        (Ridge(kernel=lambda A, B: A @ (B + 1).T), "symmetric"),
        (Ridge(kernel="poly", gamma=1e200), "overflows"),
        (KernelRidge(kernel="additive_chi2"), "'kernel' parameter"),
        (KernelRidge(degree=2.5), "whole number"),
        (KernelRidge(kernel=lambda x, z: x * z), "one number"),
    ],
)
def test_bad_parameters(model, message):
    X, Y, _ = weighted_targets()
    with pytest.raises(ValueError, match=message):
        model.fit(X, Y)
    assert not hasattr(model, "intercept_")


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("form", [np.array, sp.csr_array])
def test_bad_data(form, solver):
    X, Y, weights = weighted_targets()
    for arguments, message in [
        ((form(X * 1e200), Y), "overflow"),
        ((form(X), Y * 1e200, weights * 1e200), "overflow"),
        ((form(X), Y, -weights), "negative"),
        ((form(X), Y, 0 * weights), "zero"),
        ((form(X), Y * np.nan), "NaN"),
    ]:
        with pytest.raises(ValueError, match=message):
            Ridge(solver=solver).fit(*arguments)


@settings(max_examples=60, deadline=None, derandomize=True)
@given(
    st.sampled_from([(200, 7), (30, 40), (10, 90)]),
    st.sampled_from(["auto", "primal", "dual", "cg", "svd"]),
    st.sampled_from([0, 1e-12, 1]),
    st.sampled_from([np.float32, np.float64]),
    st.booleans(),
)
def test_every_solver_takes_a_column_major_array(shape, solver, alpha, dtype, has_outlier):
    rng = np.random.default_rng(0)
    X, y, weights = rng.normal(size=shape).astype(dtype), rng.normal(size=shape[0]), rng.integers(0, 3, shape[0])
    X[1, 0] += 1e4 * has_outlier
    model = Ridge(alpha, solver=solver)
    assert_array_equal(model.fit(np.asfortranarray(X), y, weights).coef_.copy(), model.fit(X, y, weights).coef_)


@settings(max_examples=150, deadline=None, derandomize=True)
@given(
    st.integers(0, 10**6),
    st.sampled_from([1, 1e-3, 1e-9, 0]),
    st.sampled_from([0, 1e3, 1e9]),
    st.sampled_from([(1, 1), (1e-60, 1e-270), (1e-90, 1), (1e100, 1e-9)]),
    st.sampled_from([np.asarray, np.asfortranarray, sp.csr_array]),
    st.booleans(),
)
def test_least_squares_is_the_same_as_by_qr(seed, independence, offset, sizes, form, fit_intercept):
    rng = np.random.default_rng(seed)
    X, Y, weights = rng.normal(size=(60, 5)), rng.normal(size=(60, 2)), rng.integers(3, size=60)
    X[:, 0], X[:, 2] = X[:, 1] + independence * X[:, 0], X[:, 2] + offset
    X, Y, model = form(X * sizes[0]), Y * sizes[1], Ridge(alpha=0, fit_intercept=fit_intercept)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        quick = clone(model).fit(X, Y, weights)
        with without("ordinary"):
            model.fit(X, Y, weights)
    for name in ("coef_", "dual_coef_", "intercept_"):
        expected = getattr(model, name)
        assert_allclose(getattr(quick, name), expected, atol=1e-10 * np.abs(expected).max(), rtol=0)


def test_a_column_that_varies_only_by_rounding_gets_no_weight():
    X, y = np.random.default_rng(0).normal(size=(2, 50))
    with pytest.warns(ConvergenceWarning, match="all but constant"):
        model = Ridge(alpha=0).fit(np.c_[X, np.resize([0.3, 0.1 * 3], 50)], y)
    assert_allclose(model.coef_, [np.polyfit(X, y, 1)[0], 0], atol=1e-12)


def test_a_tall_column_major_array_is_not_copied():
    X = np.random.default_rng(0).normal(size=(100, 20_000)).T
    model = Ridge(n_jobs=1).fit(X[:500], X[:500, 0])
    tracemalloc.start()
    model.fit(X, X[:, 0])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.nbytes / 3
