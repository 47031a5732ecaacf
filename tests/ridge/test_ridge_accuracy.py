"""Every route on awkward data, against arithmetic with 160 digits: a fit is right, or else it warns."""

import warnings

import numpy as np
import pytest
import scipy.linalg
import scipy.sparse as sp
from numpy.testing import assert_allclose
from ridge_reference import exact, exact_dual, precisely, weighted_targets

from kernelsvm import ConvergenceWarning, KernelRidge, Ridge, RidgeCV
from kernelsvm._runtime import costs
from kernelsvm.ridge._primal import iterative, orthogonal, summary

SEEDS = range(60)


def awkward(seed, most_rows=10, most_columns=14):
    """Return X with some of the faults of real tables, two targets, weights, an alpha and fit_intercept."""
    rng = np.random.default_rng(seed)
    n, d = rng.integers(4, most_rows), rng.integers(2, most_columns)
    X = np.round(rng.normal(size=(n, d)) * 64) / 64 * (rng.random((n, d)) < rng.choice([0.5, 1]))
    Y = X @ rng.normal(size=(d, 2)) + rng.normal(size=(n, 2))
    weights = rng.choice([0, 0.5, 1, 30], n) if rng.random() < 0.5 else np.ones(n)
    weights[:3] += 1
    faults = rng.random(7) < 0.3
    if faults[0]:
        X[:, 0] = np.arange(n) == 2
    if faults[1]:
        X[:, -1] = X[:, 0]
    if faults[2]:
        X[:, 1] *= 2.0 ** rng.choice([14, 24, 60])
    if faults[3]:
        X[:, rng.integers(d)] *= 2.0**-27
    if faults[4]:
        X[:, d // 2] += 2.0 ** rng.choice([10, 24])
    if faults[5]:
        X[1] = X[0]
    alpha, fit_intercept = rng.choice([0, 1e-15, 1e-10, 1e-5, 1, 1e3]), bool(rng.random() < 0.7)
    if faults[6]:
        # Errors count beside the weighted y, which is little but this row unless an intercept absorbs it.
        weights[0] = 1e10 if fit_intercept else 1e3
    return X, Y, weights, alpha, fit_intercept


def fit_warns(model, *data):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", ConvergenceWarning)
        model.fit(*data)
    return bool(caught)


def exact_kernel(kernel, A, B):
    A, B = exact(A), exact(B)
    if kernel == "rbf":
        return np.exp(-((A[:, None] - B) ** 2).sum(axis=2) / 16)
    return A @ B.T if kernel == "linear" else (A @ B.T / 16 + 1) ** 2


def exact_errors(K, Y, alpha, weights, fit_intercept):
    errors = []
    for row in range(len(Y)):
        a, b = exact_dual(K, Y, alpha, weights * (np.arange(len(Y)) != row), fit_intercept)
        errors.append(exact(Y[row]) - K[row] @ a - b)
    return np.array(errors, dtype=float)


def assert_fits(model, X, Y, weights, want, seed):
    assert np.abs(model.predict(X) - want.astype(float))[weights > 0].max() < 1e-3 * np.abs(Y).max(), seed


@pytest.mark.parametrize("form", [np.array, sp.csr_array])
@pytest.mark.parametrize("solver", ["auto", "primal", "dual", "cg"])
def test_linear_fits(solver, form):
    warned = []
    for seed in SEEDS:
        X, Y, weights, alpha, fit_intercept = awkward(seed)
        model = Ridge(alpha, solver=solver, fit_intercept=fit_intercept, max_iter=300 if solver == "cg" else None)
        if fit_warns(model, form(X), Y, weights):
            warned.append(seed)
            continue
        with precisely():
            a, b = exact_dual(exact_kernel("linear", X, X), Y, alpha, weights, fit_intercept)
            coef = exact(X).T @ a
            assert_fits(model, X, Y, weights, exact(X) @ coef + b, seed)
        effects = np.ptp(X, axis=0)[:, None] * np.abs([model.coef_.T - coef.astype(float), coef.astype(float)])
        assert effects[0].max() <= 1e-3 * effects[1].max() + 1e-9, seed
    assert len(warned) <= (len(SEEDS) / 4 if solver == "cg" else 0), warned


@pytest.mark.parametrize("form", [np.array, sp.csr_array])
@pytest.mark.parametrize("scales", [[2.0**-20], [2.0**-27], [2.0**-15, 2.0**-30], [2.0**-27, 2.0**6]])
def test_small_columns_do_not_lead_cg_from_the_least_norm(scales, form):
    for seed in range(12):
        rng = np.random.default_rng(seed)
        X = np.round(rng.normal(size=(16, 7)) * 64) / 64
        Y, weights = X @ rng.normal(size=(7, 2)) + rng.normal(size=(16, 2)), np.ones(16)
        X[:, -1] = X[:, 0] + seed % 2 * X[:, 3]
        X[:, 1 : 1 + len(scales)] *= scales
        # The last column depends on the others, so the fit of least norm has no part along this direction.
        null, others = np.array([1, 0, 0, seed % 2, 0, 0, -1]), X[:, :-1] - X[:, :-1].mean(axis=0)
        lengths = np.linalg.norm(others, axis=0)
        want = np.c_[np.linalg.lstsq(others / lengths, Y, rcond=None)[0].T / lengths, np.zeros(2)]
        want -= np.outer(want @ null, null) / (null @ null)
        got, spread = Ridge(0, solver="cg").fit(form(X), Y, weights).coef_, np.ptp(X, axis=0)
        assert np.abs(spread * (got - want)).max() <= 1e-5 * np.abs(spread * want).max(), seed


def test_every_run_of_cg_on_columns_of_unlike_size_obeys_max_iter(monkeypatch):
    rng, limits, run = np.random.default_rng(0), [], iterative.conjugate_gradients
    monkeypatch.setattr(
        iterative, "conjugate_gradients", lambda *given, start: limits.append(given[-1]) or run(*given, start=start)
    )
    Ridge(0, solver="cg", max_iter=90).fit(rng.normal(size=(16, 4)) * [1, 1, 1, 2.0**-20], rng.normal(size=16))
    assert len(limits) > 1 and set(limits) == {90}


@pytest.mark.parametrize("solver", ["auto", "cg"])
def test_a_column_that_differs_only_in_its_last_digit_warns(solver):
    X, y = 2.0**24 + 2.0**-28 * np.arange(4)[:, None], np.array([0.3, 1.1, 2.4, 2.9])
    assert fit_warns(Ridge(0, solver=solver), X, y)


@pytest.mark.parametrize(("solver", "n_centers"), [("auto", None), ("cg", None), ("auto", 16)])
@pytest.mark.parametrize("kernel", ["rbf", "poly"])
def test_kernel_fits(kernel, solver, n_centers):
    right = 0
    for seed in SEEDS:
        X, Y, weights, alpha, fit_intercept = awkward(seed, 16, 5)
        options = {"kernel": kernel, "gamma": 1 / 16, "degree": 2, "coef0": 1, "fit_intercept": fit_intercept}
        model = Ridge(alpha, solver=solver, n_centers=n_centers, max_iter=300, **options)
        try:
            if fit_warns(model, sp.csr_array(X) if seed % 2 else X, Y, weights):
                continue
        except ValueError as error:
            assert solver == "cg" and "positive definite" in str(error)
            continue
        with precisely():
            K = exact_kernel(kernel, X, X)
            a, b = exact_dual(K, Y, alpha, weights, fit_intercept)
            assert_fits(model, X, Y, weights, K @ a + b, seed)
        right += 1
    assert right > len(SEEDS) / 4


@pytest.mark.parametrize("kernel", ["linear", "rbf", "poly"])
def test_leave_one_out(kernel):
    warned = []
    for seed in SEEDS:
        X, Y, weights, alpha, fit_intercept = awkward(seed)
        options = {"kernel": kernel, "gamma": 1 / 16, "degree": 2, "coef0": 1, "fit_intercept": fit_intercept}
        model = RidgeCV([alpha or 1e-20], store_cv_results=True, **options)
        if fit_warns(model, sp.csr_array(X) if seed % 2 else X, Y, weights):
            warned.append(seed)
            continue
        with precisely():
            K = exact_kernel(kernel, X, X)
            a, b = exact_dual(K, Y, alpha or 1e-20, weights, fit_intercept)
            assert_fits(model, X, Y, weights, K @ a + b, seed)
            want = np.sqrt(weights)[:, None] * np.abs(exact_errors(K, Y, alpha or 1e-20, weights, fit_intercept))
        assert np.abs(np.sqrt(model.cv_results_[:, :, 0]) - want).max() < 1e-2 * want.max(), seed
    assert len(warned) <= {"linear": 0, "rbf": 0.2, "poly": 0.7}[kernel] * len(SEEDS), warned


def text_with_a_timestamp(n, d, stamp):
    """Return the rows, their targets, and the fitted values, for which the timestamp is as good as unpenalised."""
    rng = np.random.default_rng(0)
    words = sp.csr_array((np.full(10 * n, 0.3), (np.repeat(np.arange(n), 10), rng.integers(d, size=10 * n))), (n, d))
    time, y = rng.random(n), words @ rng.normal(size=d)
    free = np.c_[np.ones(n), time]
    matrix = np.block([[(words @ words.T).toarray() + np.eye(n), free], [free.T, np.zeros((2, 2))]])
    inverse = np.linalg.inv(matrix)[:n, :n]
    X = sp.hstack([words, stamp * (85 + time[:, None])], format="csr")
    return X, y, inverse @ y, inverse.diagonal()


@pytest.mark.parametrize("stamp", [2e7, 2e16], ids=["seconds", "nanoseconds"])
@pytest.mark.parametrize("d", [70, 600])
@pytest.mark.parametrize("condensed", [False, True])
def test_one_huge_column_hides_no_other(condensed, d, stamp, monkeypatch):
    if condensed:
        monkeypatch.setattr(costs, "BRIEF_FLOPS", 0)
    X, y, residuals, diagonal = text_with_a_timestamp(100, d, stamp)
    search = RidgeCV([1.0], store_cv_results=True)
    for data in X, X.toarray():
        for model in *(Ridge(solver=solver) for solver in ("auto", "primal", "dual", "cg")), search:
            assert_allclose(y - model.fit(data, y).predict(data), residuals, atol=1e-6)
        assert_allclose(search.cv_results_[:, 0], (residuals / diagonal) ** 2, atol=1e-6)


@pytest.mark.parametrize("alpha", [1e-6, 1e-8, 1e-10, 1e-12, 1e-20])
def test_linear_kernel_ridge_has_the_interpolating_dual_or_warns(alpha, monkeypatch):
    monkeypatch.setattr(costs, "BRIEF_FLOPS", 0)
    monkeypatch.setattr(costs, "SPARSE_CG_ITERATIONS", 0)
    X, y = sp.random(300, 3000, 0.01, "csr", random_state=0), np.random.default_rng(0).normal(size=300)
    if alpha < 1e-16:
        with pytest.warns(ConvergenceWarning, match="dual_coef_"):
            model = KernelRidge(alpha).fit(X, y)
    else:
        model = KernelRidge(alpha).fit(X, y)
        assert_allclose(model.dual_coef_, np.linalg.solve((X @ X.T).toarray() + alpha * np.eye(300), y), atol=1e-7)
    assert model.solver_ == "cg"
    assert_allclose(model.predict(X), y, atol=1e-5)


def test_large_residuals_give_an_accurate_dual_at_any_alpha(monkeypatch):
    monkeypatch.setattr(costs, "BRIEF_FLOPS", 0)
    monkeypatch.setattr(costs, "SPARSE_CG_ITERATIONS", 0)
    X, y = sp.random(900, 100, 0.1, "csr", random_state=0), np.random.default_rng(0).normal(size=900)
    model = KernelRidge(1e-14).fit(X, y)
    assert model.solver_ == "cg"
    assert_allclose(1e-14 * model.dual_coef_, y - X @ np.linalg.lstsq(X.toarray(), y, rcond=None)[0], atol=1e-7)


@pytest.mark.parametrize("alpha", [1e-3, 1e-2])
def test_linear_kernel_ridge_solves_its_dual_system_when_it_iterates(alpha, monkeypatch):
    monkeypatch.setattr(costs, "BRIEF_FLOPS", 0)
    monkeypatch.setattr(costs, "SPARSE_CG_ITERATIONS", 0)
    rng = np.random.default_rng(0)
    X = sp.csr_array((rng.random(2400), (np.arange(2400) // 4, (3000 ** rng.random(2400)).astype(int))), (600, 3000))
    y, weights = rng.normal(size=600), np.resize([1, 0, 2.5, 1], 600)
    model = KernelRidge(alpha).fit(X, y, weights)
    assert model.solver_ == "cg"
    fitted = X @ (X.T @ model.dual_coef_)
    assert np.linalg.norm(weights * (fitted - y) + alpha * model.dual_coef_) <= 1e-8 * np.linalg.norm(weights * y)
    assert_allclose(model.predict(X)[weights > 0], fitted[weights > 0], atol=1e-5)


def test_large_sparse_rows_with_a_huge_column_are_iterated():
    X, y, residuals, _ = text_with_a_timestamp(1000, 5000, 2e7)
    model = Ridge().fit(X, y)
    assert model.solver_ == "cg"
    assert_allclose(y - model.predict(X), residuals, atol=1e-6)


@pytest.mark.parametrize("size", [1e6, 1e15])
def test_leaving_out_a_row_with_a_huge_value(size):
    X, Y, weights = weighted_targets(12, 3)
    X[0, 0], weights[0] = size, 1
    with precisely():
        want = exact_errors(exact_kernel("linear", X, X), Y, 0.1, weights, True)
    model = RidgeCV([0.1], store_cv_results=True).fit(X, Y, weights)
    assert_allclose(model.cv_results_[:, :, 0], weights[:, None] * want**2, rtol=1e-6)


def test_rare_categories_need_no_refits(monkeypatch):
    monkeypatch.delattr(orthogonal.OrthogonalSolver, "_refit_without")
    X, y = np.eye(9)[np.r_[:6, [6, 7, 8] * 4]], np.random.default_rng(0).normal(size=(18, 1))
    model = RidgeCV([1e-14, 1e-6, 1], store_cv_results=True).fit(X, y)
    with precisely():
        want = [exact_errors(exact(X @ X.T), y, alpha, np.ones(18), True) for alpha in model.alphas]
    assert_allclose(model.cv_results_, np.dstack(want) ** 2, rtol=1e-8)


@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
def test_categories_that_never_occur_get_no_weight_and_change_nothing(form):
    used = np.arange(0, 45, 5)
    X, y = np.eye(45)[used[np.r_[:6, [6, 7, 8] * 4]]], np.random.default_rng(0).normal(size=(18, 1))
    model = RidgeCV([1e-14, 1e-6, 1], store_cv_results=True).fit(form(X), y)
    with precisely():
        want = [exact_errors(exact(X @ X.T), y, alpha, np.ones(18), True) for alpha in model.alphas]
    assert_allclose(model.cv_results_, np.dstack(want) ** 2, rtol=1e-8)
    assert_allclose(model.coef_[:, used], Ridge(model.alpha_).fit(X[:, used], y).coef_, atol=1e-9)
    assert not np.delete(model.coef_, used, axis=1).any()


@pytest.mark.parametrize("alpha", [0, 1e-15, 1e-12, 1e-9])
@pytest.mark.parametrize("solver", ["dual", "cg"])
def test_repeated_rows_under_a_tiny_alpha(solver, alpha):
    X, Y, _ = weighted_targets(40)
    X[20:] = X[:20]
    model = Ridge(alpha, kernel="rbf", solver=solver).fit(X, Y)
    assert_allclose(model.predict(X[:20]), (Y[:20] + Y[20:]) / 2, atol=1e-7)


def test_a_kernel_that_rounding_has_emptied_is_named():
    X, Y, _ = weighted_targets()
    X[:, 0] *= 1e9
    with pytest.warns(ConvergenceWarning, match="Raise alpha, or scale X"):
        KernelRidge(kernel="precomputed").fit(X @ X.T, Y)


@pytest.mark.parametrize(("size", "weight"), [(1e3, 1), (1e6, 1), (1e8, 1), (1, 1e13)])
@pytest.mark.parametrize("solver", ["auto", "cg"])
def test_one_sparse_row_cannot_hide_the_others_from_the_iterations(size, weight, solver):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1000, 400)) * (rng.random((1000, 400)) < 0.02)
    y, weights = X @ rng.normal(size=400) + 0.1 * rng.normal(size=1000), np.r_[weight, np.ones(999)]
    X[0], y[0] = size * X[0], size * y[0]
    # Householder's method is accurate for every row if the large one comes first and it pivots.
    stacked = np.vstack([np.sqrt(weights)[:, None] * X, np.eye(400)]), np.r_[np.sqrt(weights) * y, np.zeros(400)]
    want = scipy.linalg.lstsq(*stacked, lapack_driver="gelsy")[0]
    model = Ridge(solver=solver, fit_intercept=False)
    if fit_warns(model, sp.csr_array(X), y, weights):
        assert solver == "cg" and size**2 * weight > 1e10
    else:
        assert_allclose(model.coef_, want, atol=1e-4 if solver == "cg" else 1e-6)


def with_huge_rows(seed, shape, size, kind):
    """Half of X is zero, so that the columns differ in whether the first two rows reach them."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=shape) * (rng.random(shape) < 0.5)
    Y, weights = X.mean(axis=1, keepdims=True) + rng.normal(size=(len(X), 1)), np.ones(len(X))
    if kind == "weights":
        weights[:2] = size**2
    else:
        X[:2] *= size
        Y[:2] *= size if kind == "rows and targets" else 1
    return X, Y, weights


@pytest.mark.parametrize("kind", ["rows", "rows and targets", "weights"])
@pytest.mark.parametrize("shape", [(12, 11), (12, 12), (12, 13), (12, 30)])
def test_huge_rows_do_not_spoil_the_fit_of_the_others(shape, kind):
    for seed in range(10):
        X, Y, weights = with_huge_rows(seed, shape, 1e8, kind)
        with precisely():
            K = exact_kernel("linear", X, X)
            a, b = exact_dual(K, Y, 0.1, weights, True)
            want = (K @ a + b).astype(float)
        assert_allclose(Ridge(0.1).fit(X, Y, weights).predict(X[2:]), want[2:], atol=1e-5)


@pytest.mark.parametrize("kind", ["rows", "rows and targets", "weights"])
@pytest.mark.parametrize("shape", [(12, 6), (12, 12), (12, 30)])
@pytest.mark.parametrize("size", [1e5, 1e8, 1e11])
def test_leave_one_out_beside_huge_rows_is_right_or_warns(shape, kind, size):
    for seed in range(3):
        X, Y, weights = with_huge_rows(seed, shape, size, kind)
        model = RidgeCV([0.01], store_cv_results=True)
        if fit_warns(model, X, Y, weights):
            assert size > 1e6
            continue
        with precisely():
            want = np.abs(exact_errors(exact_kernel("linear", X, X), Y, 0.01, weights, True))
        assert_allclose(np.sqrt(model.cv_results_[:, :, 0] / weights[:, None]), want, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("second", ["target", "intercept"])
def test_one_huge_value_hides_no_column_from_cg_with_the_help_of_a_second(second):
    rng = np.random.default_rng(0)
    X, Y, weights = rng.normal(size=(12, 4)), rng.normal(size=(12, 1)), np.ones(12)
    X[:2] = [[3, 0, 0, 0], [0, 1, 1, 0]]
    if second == "target":
        X[0], Y[0] = 1e10 * X[0], 1e10
    else:
        weights[:2], Y[0] = 1e16, 0
    model = Ridge(0.1, solver="cg", fit_intercept=second == "intercept")
    if not fit_warns(model, X, Y, weights):
        with precisely():
            K = exact_kernel("linear", X, X)
            a, b = exact_dual(K, Y, 0.1, weights, model.fit_intercept)
            assert_allclose(model.predict(X[2:]), (K @ a + b).astype(float)[2:], atol=1e-4)


def test_a_tiny_alpha_does_not_spoil_another_on_repeated_rows_with_an_offset():
    rng = np.random.default_rng(0)
    X = np.repeat(rng.normal(size=(12, 2)), 3, axis=0)
    y = np.sin(X[:, 0]) + 0.1 * rng.normal(size=36) + 1e9
    both = Ridge([1e-6, 1e-9], kernel="rbf", gamma=1).fit(X, np.c_[y, y])
    assert_allclose(
        both.predict(X)[:, 0] - 1e9, Ridge(1e-6, kernel="rbf", gamma=1).fit(X, y - 1e9).predict(X), atol=1e-5
    )


@pytest.mark.parametrize("offset", [1e9, 1e13])
def test_an_offset_costs_nothing_across_blocks_of_rows(offset):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(5000, 50)) + offset, rng.normal(size=5000)
    assert_allclose(Ridge().fit(X, y).coef_, Ridge().fit(X - offset, y).coef_, rtol=0, atol=1e-14)


@pytest.mark.parametrize("offset", [0, 2.0**30])
@pytest.mark.parametrize("sampled_weight", [1, 1e-12, 0])
def test_dense_rows_are_centred_well_whichever_rows_are_sampled(offset, sampled_weight):
    """The rows that give the rough centre lie far from all the others."""
    rng = np.random.default_rng(0)
    X, weights = np.round(rng.normal(size=(600, 4)) * 64) / 64, np.ones(600)
    sampled = slice(None, None, 1 + len(X) // summary.CENTRING_ROWS)
    X[sampled, 0] += 2.0**20
    y, weights[sampled] = X[:, 1:] @ [1, 2, 3] + rng.normal(size=600), sampled_weight
    Z, centred = X - np.average(X, axis=0, weights=weights), y - np.average(y, weights=weights)
    expected = np.linalg.solve(Z.T * weights @ Z + np.eye(4), Z.T * weights @ centred)
    assert_allclose(Ridge().fit(X + offset, y, weights).coef_, expected, rtol=1e-8, atol=1e-14)


@pytest.mark.parametrize("unit", [1, 1e3, 1e9])
def test_a_repeated_timestamp_does_not_stand_in_for_dummy_variables(unit):
    rng = np.random.default_rng(0)
    time, levels = np.round(unit * (1.7e9 + 3e7 * rng.random(300))), np.eye(4)[rng.integers(4, size=300)]
    y, X = levels @ [1, 2, 3, 4] + time / (3e7 * unit) + rng.normal(size=300), np.c_[time, levels, time]
    # Two equal columns act as one that is larger by the root of two.
    merged = np.sqrt(2) * (time - time.mean())
    A = np.c_[merged / merged.std(), levels - levels.mean(axis=0)]
    w = np.linalg.solve(A.T @ A + np.diag([merged.std() ** -2, 1, 1, 1, 1]), A.T @ y)
    shared = w[0] / merged.std() / np.sqrt(2)
    assert_allclose(RidgeCV([1]).fit(X, y).coef_, np.r_[shared, w[1:], shared], rtol=1e-8)


@pytest.mark.parametrize("alphas", [0, 1, [1, 2]])
def test_a_row_of_fill_values_that_hides_the_others_warns(alphas):
    rng = np.random.default_rng(0)
    X, Y = rng.normal(size=(400, 4)), rng.normal(size=(400, 2))
    X[3, :2] = 1e20
    with pytest.warns(ConvergenceWarning, match="fill values"):
        Ridge(alphas).fit(X, Y)
