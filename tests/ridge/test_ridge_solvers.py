"""The ridge solvers at sizes where their own machinery matters: iterations, centres, summaries, memory and Ctrl-C."""

import os
import pickle
import signal
import subprocess
import sys
import time
import tracemalloc
from functools import reduce

import numpy as np
import pytest
import scipy.sparse as sp
from folders import ROOT
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from reference import kernel_matrix
from ridge_reference import bordered, weighted_targets

from kernelsvm import ConvergenceWarning, KernelRidge, Ridge, RidgeCV
from kernelsvm._kernels.functions import kernel_class
from kernelsvm._kernels.matrix import KernelMatrix
from kernelsvm._linalg import blocked
from kernelsvm._runtime import costs
from kernelsvm._runtime.core import Threads
from kernelsvm.ridge._dual import vecchia
from kernelsvm.ridge._dual.plan import Planner
from kernelsvm.ridge._primal.summary import Summary, summarise


@pytest.mark.parametrize("store", [False, True])
@pytest.mark.parametrize("float32", [False, True])
@pytest.mark.parametrize(("d", "density"), [(5, 1), (100, 0.05)])
def test_symmetric_products(d, density, float32, store):
    X, V, _ = weighted_targets(1500, d, density=density)
    rows = np.delete(np.arange(1500, dtype=np.intp), np.s_[::7])
    V, K = np.ascontiguousarray(V[rows].T), KernelMatrix(kernel_class("rbf")(0.1), X)
    want = V @ kernel_matrix(X[rows], X[rows], "rbf", 0.1)
    one, two = (K.symmetric_product(rows, Threads(size), float32, store, False) for size in (1, 2))
    assert_allclose(one.multiply(V), want, rtol=1e-6 if float32 else 1e-13)
    assert_array_equal(one.multiply(V), two.multiply(V))


@pytest.mark.parametrize("gamma", [0.1, 30])
def test_a_split_store_gives_rough_and_exact_products(gamma):
    X, V, _ = weighted_targets(1100, 5)
    V, K = np.ascontiguousarray(V.T), KernelMatrix(kernel_class("rbf")(gamma), X)
    kernel = K.symmetric_product(np.arange(1100, dtype=np.intp), Threads(2), float32=False, store=True, split=True)
    first, rough, exact = kernel.multiply(V, rough=True), kernel.multiply(V, rough=True), kernel.multiply(V)
    assert_allclose(first, V @ kernel_matrix(X, X, "rbf", gamma), rtol=1e-11)
    assert_allclose(exact, first, rtol=1e-13)
    assert 1e-10 < np.abs(rough / first - 1).max() < 1e-5


def residual(model, K, y, alpha, weights):
    error = y - K @ model.dual_coef_ - model.intercept_ - alpha * model.dual_coef_ / weights
    return np.sqrt(weights @ error**2 / (weights @ y**2))


@pytest.mark.parametrize("alpha", [0.1, 2e-4], ids=["float32", "float64"])
def test_both_preconditioners_reach_the_tolerance(alpha, monkeypatch):
    X, Y, weights = weighted_targets(1500, 6)
    y, weights, K = Y[:, 0], weights + 0.5, kernel_matrix(X, X, "rbf", 0.5)
    monkeypatch.setattr(costs, "LOW_RANK_LIMIT", 500)
    iterations = []
    for uses_vecchia in False, True:
        plan = Planner._plan
        with monkeypatch.context() as patch:
            patch.setattr(Planner, "_plan", lambda *a, plan=plan, on=uses_vecchia: plan(*a[:-1], on))
            model = Ridge(alpha, kernel="rbf", gamma=0.5, solver="cg").fit(X, y, weights)
        assert residual(model, K, y, alpha, weights) <= 1e-8
        assert abs(model.dual_coef_.sum()) < 1e-12 * np.abs(model.dual_coef_).sum()
        iterations.append(model.n_iter_)
    assert iterations[1] < iterations[0]


def test_auto_iterates_only_where_that_works():
    X, Y, _ = weighted_targets(2300, 3)
    y, K, ones = Y[:, 0], kernel_matrix(X, X, "rbf", 0.1), np.ones(2300)
    for model, data in (KernelRidge(0.1, kernel="rbf", gamma=0.1), X), (Ridge(0.1, kernel="precomputed"), K):
        assert residual(model.fit(data, y), K, y, 0.1, ones) <= 1e-8
        assert model.solver_ == "cg"
    model = Ridge(1e-6, kernel="laplacian", gamma=0.1).fit(X, y)
    assert residual(model, kernel_matrix(X, X, "laplacian", 0.1), y, 1e-6, ones) <= 1e-8


def test_indefinite_kernels_are_solved_or_refused(monkeypatch):
    X, Y, weights = weighted_targets(300)
    K = kernel_matrix(X, X, "sigmoid", 1, coef0=-1)
    assert np.linalg.eigvalsh(K)[0] < -10
    a, b = bordered(K, Y[:, 0], 0.1, weights)
    monkeypatch.setattr(costs, "ALWAYS_FACTORED_ROWS", 0)
    monkeypatch.setattr(Planner, "cholesky_cycles", lambda self: 1e30)
    for model, data in (Ridge(0.1, kernel="sigmoid", gamma=1, coef0=-1), X), (Ridge(0.1, kernel="precomputed"), K):
        assert_allclose(model.fit(data, Y[:, 0], weights).predict(data), K @ a + b, atol=1e-7)
        with pytest.raises(ValueError, match="indefinite"):
            model.set_params(solver="cg").fit(data, Y[:, 0], weights)
    with pytest.raises(ValueError, match="symmetric"):
        Ridge(kernel="precomputed").fit(np.tril(K), Y)


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
@pytest.mark.parametrize("options", [{"max_iter": 2}, {"tol": 1e-30}], ids=str)
def test_stopping_short_warns(kernel, options):
    X, Y, _ = weighted_targets(400, 20)
    with pytest.warns(ConvergenceWarning, match="relative residual"):
        model = Ridge(kernel=kernel, solver="cg", **options).fit(X, Y)
    assert model.n_iter_ <= options.get("max_iter", 500)
    assert model.score(X, Y) > 0


@pytest.mark.parametrize("kernel", ["linear", "rbf", "poly"])
@pytest.mark.parametrize("solver", ["dual", "cg"])
def test_nothing_to_learn(kernel, solver):
    X, Y, _ = weighted_targets()
    model = Ridge(kernel=kernel, solver=solver)
    assert_allclose(model.fit(0 * X, Y).predict(X[:1]), [Y.mean(axis=0)])
    assert_allclose(model.fit(X, np.full(60, 0.1)).predict(X), 0.1)
    assert_allclose(model.fit(X[:1], Y[:1]).predict(X[:1]), Y[:1])


@pytest.mark.parametrize("model", [Ridge(), Ridge(0), Ridge(solver="cg"), RidgeCV(), KernelRidge()], ids=repr)
def test_empty_columns_cost_only_their_weights_and_too_many_are_refused(model, monkeypatch):
    X, Y, _ = weighted_targets(30)
    narrow, y, width = sp.csr_array(np.c_[X, np.eye(30)]), Y[:, 0], 2_000_000
    wide = sp.csr_array((narrow.data, narrow.indices * 1000, narrow.indptr), shape=(30, width))
    want = model.fit(narrow, y).predict(narrow)
    tracemalloc.start()
    model.fit(wide, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 3 * 8 * width
    assert_allclose(model.predict(wide), want, atol=1e-6)
    monkeypatch.setattr(costs, "UNASKED_SOLVER_BYTES", 0)
    monkeypatch.setattr(blocked, "available_bytes", lambda: 8 * width)
    with pytest.raises(ValueError, match="2,000,000 features needs"):
        model.fit(wide, y)


def test_short_memory_changes_the_solver_or_is_named(monkeypatch):
    X, Y, _ = weighted_targets(300)
    want = Ridge(kernel="rbf").fit(X, Y).predict(X)
    monkeypatch.setattr(costs, "UNASKED_SOLVER_BYTES", 0)
    monkeypatch.setattr(blocked, "available_bytes", lambda: 10**5)
    model = Ridge(kernel="rbf").fit(X, Y)
    assert model.solver_ == "cg"
    assert_allclose(model.predict(X), want, atol=1e-7)
    for model in Ridge(kernel="rbf", solver="dual"), Ridge(kernel="rbf", n_centers=200), RidgeCV(kernel="rbf"):
        with pytest.raises(ValueError, match="GB of memory"):
            model.fit(X, Y)


@pytest.mark.parametrize(("n", "solver"), [(300, "dual"), (20_000, "cg")])
def test_wide_sparse_rows_stay_sparse(n, solver):
    rng = np.random.default_rng(0)
    X = sp.csr_array((rng.random(10 * n), (np.repeat(np.arange(n), 10), rng.integers(200_000, size=10 * n))))
    y = rng.normal(size=n)
    tracemalloc.start()
    model = Ridge().fit(X, y)
    errors = y - model.predict(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert model.solver_ == solver
    assert peak < 60e6
    assert_allclose(X.T @ errors, model.coef_, atol=1e-6)
    assert abs(errors.mean()) < 1e-12


@pytest.mark.parametrize("form", [np.array, sp.csr_array])
@pytest.mark.parametrize("kernel", ["rbf", "laplacian", "poly"])
def test_centres_give_the_best_model_in_their_span(kernel, form):
    X, Y, weights = weighted_targets(500)
    shape = {"gamma": 0.3, "degree": 2, "coef0": 1.0}
    model = Ridge(0.5, kernel=kernel, n_centers=150, random_state=0, **shape).fit(form(X), Y, weights)
    assert model.X_fit_.shape[0] == (21 if kernel == "poly" else 150)  # quadratics in 5 variables
    errors = weights[:, None] * (Y - model.predict(X))
    penalty = kernel_matrix(model.X_fit_, model.X_fit_, kernel, **shape) @ model.dual_coef_
    assert_allclose(kernel_matrix(model.X_fit_, X, kernel, **shape) @ errors, 0.5 * penalty, atol=1e-7)
    assert_allclose(errors.sum(axis=0), 0, atol=1e-8)


@pytest.mark.parametrize("alpha", [0, 0.01])
def test_every_row_as_a_centre_is_exact(alpha):
    X, Y, weights = weighted_targets(200)
    X[100:] = X[:100]
    exact, full = (Ridge(alpha, kernel="rbf", gamma=1, n_centers=m).fit(X, Y, weights) for m in (None, 10**6))
    assert_allclose(full.predict(X[weights > 0]), exact.predict(X[weights > 0]), atol=1e-7)


@pytest.mark.parametrize("rooted", [True, False])
@pytest.mark.parametrize("fit_intercept", [True, False])
def test_merged_summaries_hold_the_mean_and_scatter_of_all_the_rows(fit_intercept, rooted):
    X, Y, weights = weighted_targets(300)
    X = X[np.argsort(X[:, 0])] + 1e6 * fit_intercept
    weights[40:50] = 0
    blocks = np.split(np.arange(300), [1, 3, 40, 40, 50, 200])
    parts = [summarise(X[rows], Y[rows], weights[rows], fit_intercept, rooted) for rows in blocks]
    merged = reduce(Summary.merge, pickle.loads(pickle.dumps(parts)))
    mean = np.average(np.c_[X, Y], axis=0, weights=weights) * fit_intercept
    Z = np.sqrt(weights)[:, None] * (np.c_[X, Y] - mean)
    assert_allclose(merged.mean, mean, rtol=1e-14)
    scatter, d = merged.matrix.T @ merged.matrix if rooted else merged.matrix, X.shape[1]
    assert_allclose(np.triu(scatter[:d]), np.triu(Z.T[:d] @ Z), atol=1e-6)
    assert_allclose(merged.squares(), (Z**2).sum(axis=0), atol=1e-6)


LONG_FIT = """
import signal, numpy as np, scipy.linalg
from kernelsvm import *
signal.signal(signal.SIGINT, signal.default_int_handler)
X = np.random.default_rng(0).normal(size=({rows}, 20))
try:
    print(flush=True)
    {model}.fit(X, X[:, 0])
except KeyboardInterrupt:
    raise SystemExit(42)
"""


@pytest.mark.skipif(os.name != "posix", reason="needs signals")
@pytest.mark.parametrize(
    ("model", "rows"),
    [
        ("Ridge(1e-3, kernel='rbf', solver='cg')", 100_000),
        ("Ridge(kernel='rbf', solver='dual')", 12_000),
        ("Ridge(kernel='rbf', n_centers=1500)", 300_000),
        ("RidgeCV(kernel='rbf', gammas=[0.1] * 100)", 2500),
    ],
)
def test_ctrl_c_stops_a_fit(model, rows):
    command = [sys.executable, "-c", LONG_FIT.format(model=model, rows=rows)]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as child:
        try:
            child.stdout.readline()
            time.sleep(0.6)
            child.send_signal(signal.SIGINT)
            assert child.wait(timeout=20) == 42
        finally:
            child.kill()


def test_the_scale_benchmark_runs():
    script = ROOT / "benchmarks" / "ridge_scale.py"
    command = [sys.executable, script, "--exact-rows", "300", "--rows", "1000", "--centres", "100"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "100 centres" in done.stdout


ABANDONED = """
import os, signal, sys, time, numpy as np
from kernelsvm._linalg.blocked import interruptible
signal.signal(signal.SIGINT, signal.default_int_handler)

def decompose(A):
    os.kill(os.getpid(), signal.SIGINT)
    time.sleep({seconds})
    print("finished", flush=True)

try:
    interruptible(decompose, np.empty((2000, 2000)))
except {caught}:
    pass
"""


@pytest.mark.skipif(os.name != "posix", reason="needs signals")
@pytest.mark.parametrize(
    ("caught", "seconds", "ending"), [("KeyboardInterrupt", 1, (0, "finished\n")), ("()", 100, (-signal.SIGINT, ""))]
)
def test_only_a_normal_exit_waits_for_an_abandoned_decomposition(caught, seconds, ending):
    command = [sys.executable, "-c", ABANDONED.format(caught=caught, seconds=seconds)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=50)
    assert (done.returncode, done.stdout) == ending


@pytest.mark.parametrize(("d", "alpha", "solver"), [(1300, 3, "cg"), (1300, 1e-4, "dual"), (1100, 1e-4, "primal")])
def test_sparse_rows_of_middling_size_are_iterated_only_if_that_is_brief(d, alpha, solver):
    rng = np.random.default_rng(0)
    X = sp.csr_array((rng.random(9000), (np.arange(9000) % 1200, rng.integers(d, size=9000))), (1200, d))
    y, weights = rng.normal(size=1200), rng.uniform(0.5, 2, 1200)
    # The limits that a user sets for "cg" must not make this fit any less exact than a direct one.
    model, direct = Ridge(alpha, tol=0.1, max_iter=2).fit(X, y, weights), Ridge(alpha, solver="svd").fit(X, y, weights)
    assert model.solver_ == solver
    for name in "coef_", "dual_coef_", "intercept_":
        assert_allclose(getattr(model, name), getattr(direct, name), rtol=0, atol=1e-9)


@pytest.fixture
def with_vecchia(monkeypatch):
    plan = Planner._plan
    monkeypatch.setattr(costs, "LOW_RANK_LIMIT", 200)
    monkeypatch.setattr(Planner, "_plan", lambda *a: plan(*a[:-1], True))


@pytest.mark.usefixtures("with_vecchia")
def test_iterations_do_not_depend_on_the_threads():
    X, Y, weights = weighted_targets(2000, 6)
    one, three = (Ridge(0.1, kernel="rbf", gamma=0.5, solver="cg", n_jobs=n).fit(X, Y, weights) for n in (1, 3))
    assert np.array_equal(one.dual_coef_, three.dual_coef_)


@pytest.mark.usefixtures("with_vecchia")
def test_a_patch_that_fails_in_float32_leaves_the_threads_fit_for_float64(monkeypatch):
    whiten, precisions = vecchia.whiten, set()

    def only_in_float64(F, *patch):
        precisions.add(F.itemsize)
        return whiten(F, *patch) if F.itemsize == 8 else None

    monkeypatch.setattr(vecchia, "whiten", only_in_float64)
    X, Y, _ = weighted_targets(1000, 6)
    model = Ridge(0.1, kernel="rbf", gamma=0.5, solver="cg", n_jobs=3).fit(X, Y[:, 0])
    assert precisions == {4, 8}
    assert residual(model, kernel_matrix(X, X, "rbf", 0.5), Y[:, 0], 0.1, np.ones(1000)) <= 1e-8


@settings(derandomize=True, max_examples=25, deadline=None)
@given(st.integers(0, 2**32), st.sampled_from([0.03, 1, 30]), st.sampled_from([1, 3, 11]), st.booleans())
def test_iterations_on_text_like_rows_reach_the_closed_form(seed, alpha, n_targets, fit_intercept):
    """A few columns are in most rows, and most are in none."""
    rng, (n, d) = np.random.default_rng(seed), (150, 4000)
    X = sp.csr_array((rng.random(6 * n), (np.arange(6 * n) // 6, (d ** rng.random(6 * n)).astype(int))), (n, d))
    Y, weights = rng.normal(size=(n, n_targets)), rng.integers(4, size=n) / 2
    model = Ridge(alpha, solver="cg", tol=1e-12, fit_intercept=fit_intercept).fit(X, Y, weights)
    Z = X.toarray() - fit_intercept * (weights @ X) / weights.sum()
    centred = Y - fit_intercept * (weights @ Y) / weights.sum()
    a = np.linalg.solve(weights[:, None] * (Z @ Z.T) + alpha * np.eye(n), weights[:, None] * centred)
    assert_allclose(model.coef_, a.T @ Z, atol=1e-8)
    assert_allclose(model.dual_coef_, a, atol=1e-7)


@pytest.mark.parametrize("options", [{"solver": "cg"}, {"positive": True}])
@pytest.mark.parametrize("span", [3e7, 1e9])
def test_a_column_that_is_nearly_y_does_not_hide_the_others(options, span):
    rng = np.random.default_rng(0)
    words, start = sp.random(3000, 1100, 0.01, "csr", random_state=0), span * rng.random(3000)
    duration = words @ rng.random(1100) + 0.1 * rng.normal(size=3000)
    X = sp.hstack([words, start[:, None]], format="csr")
    # The start's own coefficient is next to free, so taking the start out of y changes no other.
    assert_allclose(
        Ridge(**options).fit(X, start + duration).coef_[:-1], Ridge(**options).fit(X, duration).coef_[:-1], atol=0.01
    )


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_wide_rows_far_from_the_origin(kernel):
    rng = np.random.default_rng(0)
    near, y, weights = rng.integers(-64, 64, (40, 3000)) / 64, rng.normal(size=40), rng.integers(0, 3, 40)
    model = Ridge(0.5, kernel=kernel, gamma=1e-3).fit(near + 2**20, y, weights)
    assert_allclose(model.dual_coef_, bordered(kernel_matrix(near, near, kernel, 1e-3), y, 0.5, weights)[0], atol=1e-11)
