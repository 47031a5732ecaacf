"""The SMO solver on its own: the plain steps against a textbook, and the vector steps against the plain ones."""

import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from reference import blobs, gap, kernel_matrix, violation
from switches import without

from kernelsvm import SVC, _smo
from kernelsvm._kernels.functions import RBF
from kernelsvm._kernels.matrix import KernelMatrix
from kernelsvm._runtime.core import Threads
from kernelsvm._smo import Solver
from kernelsvm._solver.dual import Dual, padded, per_row
from kernelsvm._solver.feasible_start import feasible
from kernelsvm._solver.limits import Limits, Outcome

GAMMA = 0.4


def solve(X, dual, *, vectorised=True, float32=False, tol=1e-6, max_steps=10**9, shrinking=True):
    limits = Limits(Threads(2), 1e8, shrinking, max_steps, math.inf, None)
    solver = Solver(KernelMatrix(RBF(GAMMA), X), np.arange(len(X)), float32, limits, 1e8)
    solver.vectorised = vectorised
    zero, K_beta = np.zeros(len(dual.bound)), padded(np.zeros(len(X)))
    beta = feasible(dual, zero, K_beta[: len(X)])
    solver.add_change(zero, beta, K_beta)
    outcome, _ = solver.solve(dual, beta, K_beta, tol)
    return beta, K_beta[: len(X)], outcome, limits.stats


def random_dual(rng, n, kind):
    bound = rng.uniform(0.1, 3, n)
    sign = np.where(np.arange(n) < n // 2, 1.0, -1.0)
    p = sign + 0.3 * rng.normal(size=n)
    if kind == "one group":
        return Dual(p, sign * bound)
    if kind == "no sum":
        return Dual(p, sign * bound, ())
    if kind == "two groups":
        return Dual(p, sign * bound, (0.04 * n, -0.04 * n))
    return Dual(np.r_[p - 0.1, p + 0.1], np.r_[bound, -bound])


def true_gap(K, dual, beta):
    g = dual.linear_term - np.resize(K @ per_row(beta, len(K)), len(beta))
    if not dual.totals:
        # A variable without bounds and with a gradient of zero stands for the fixed multiplier.
        return violation(np.r_[g, 0], np.r_[beta, 1], np.r_[dual.bound, 2])
    groups = [dual.bound > 0, dual.bound < 0] if dual.by_sign else [dual.bound != 0]
    return max(violation(g[group], beta[group], dual.bound[group]) for group in groups)


def textbook_steps(K, dual, count):
    """Take steps as in algorithm 2 of Fan, Chen and Lin (2005)."""
    beta, lower, upper = np.zeros(len(K)), np.minimum(dual.bound, 0), np.maximum(dual.bound, 0)
    for _ in range(count):
        g = dual.linear_term - K @ beta
        i = np.where(beta < upper - 1e-14, g, -np.inf).argmax()
        curvature = np.maximum(K[i, i] + K.diagonal() - 2 * K[i], 1e-12)
        j = np.where((beta > lower + 1e-14) & (g < g[i]), (g[i] - g) ** 2 / curvature, -1).argmax()
        step = min((g[i] - g[j]) / curvature[j], upper[i] - beta[i], beta[j] - lower[j])
        beta[[i, j]] += step, -step
    return beta


@pytest.mark.parametrize("vectorised", [False, True])
@pytest.mark.parametrize("seed", range(5))
def test_steps_are_those_of_the_textbook(seed, vectorised):
    rng = np.random.default_rng(seed)
    X, dual = rng.normal(size=(90, 3)), random_dual(rng, 90, "one group")
    beta, _, outcome, _ = solve(X, dual, vectorised=vectorised, max_steps=25)
    assert outcome == Outcome.OUT_OF_ITERATIONS
    assert_allclose(beta, textbook_steps(kernel_matrix(X, X, gamma=GAMMA), dual, 25), atol=1e-10)


@settings(derandomize=True, max_examples=40, deadline=None)
@given(
    st.integers(0, 10**6), st.integers(4, 700), st.sampled_from(["one group", "two groups", "two sides"]), st.booleans()
)
def test_plain_and_vector_steps_reach_the_same_optimum(seed, n, kind, float32):
    rng = np.random.default_rng(seed)
    X, dual, tol = rng.normal(size=(n, 3)), random_dual(rng, n, kind), 1e-3 if float32 else 1e-8
    K, objectives = kernel_matrix(X, X, gamma=GAMMA), []
    for vectorised in False, True:
        beta, K_beta, outcome, _ = solve(X, dual, vectorised=vectorised, float32=float32, tol=tol)
        assert outcome == Outcome.CONVERGED and true_gap(K, dual, beta) <= 1.2 * tol
        assert_allclose(K_beta, K @ per_row(beta, n), atol=tol / 10)
        assert_allclose(beta.sum(), sum(dual.totals), atol=1e-10)
        objectives.append(dual.objective(beta, K_beta, n))
    assert_allclose(*objectives, rtol=tol, atol=tol)


@pytest.mark.parametrize(("float32", "rtol"), [(False, 1e-14), (True, 1e-6)])
@pytest.mark.parametrize(("n_sides", "share", "size"), [(1, 0.8, 1), (1, 1, 1e-60), (2, 0.5, 1e60)])
def test_a_large_change_uses_symmetry_and_gives_the_same_product(n_sides, share, size, float32, rtol):
    rng, n = np.random.default_rng(0), 2100
    X, rows, limits = rng.normal(size=(3000, 5)), rng.permutation(3000)[:n], Limits(Threads(2), 1e8, True, 0, 0, None)
    before = size * rng.normal(size=n_sides * n)
    change = size * rng.normal(size=n_sides * n) * (rng.random(n_sides * n) < share)
    K_beta = padded(np.full(n, size * 1.0))
    Solver(KernelMatrix(RBF(GAMMA), X), rows, float32, limits, 1e8).add_change(before, before + change, K_beta)
    want = size + kernel_matrix(X[rows], X[rows], gamma=GAMMA) @ per_row(change, n)
    assert_allclose(K_beta, padded(want), rtol=0, atol=rtol * np.linalg.norm(change))
    assert limits.stats.evaluations < 0.8 * n * np.count_nonzero(change)


def test_shrinking_saves_kernel_values(monkeypatch):
    X, y = blobs(12_000, d=3, seed=3, spread=1)
    dual, shares, restrict = Dual(2.0 * y - 1, 30 * (2.0 * y - 1)), [], Dual.restrict
    monkeypatch.setattr(Dual, "restrict", lambda dual, rows, n: shares.append(len(rows) / n) or restrict(dual, rows, n))
    whole = solve(X, dual, float32=True, tol=1e-3, shrinking=False)
    assert not shares
    shrunk = solve(X, dual, float32=True, tol=1e-3)
    assert shrunk[3].cycles < whole[3].cycles and whole[2] == shrunk[2] == Outcome.CONVERGED
    assert_allclose(dual.objective(*shrunk[:2], len(X)), dual.objective(*whole[:2], len(X)), rtol=1e-6)
    # Were a shrunk problem larger than half its parent, solvers could nest until the stack ran out.
    assert 0 < max(shares) <= 0.5


def creeping_problem(kind, seed=0):
    """Return points and a dual problem in which over a thousand variables are free, and K is ill-conditioned."""
    rng = np.random.default_rng(seed)
    X, dual = 0.12 * rng.normal(size=(1500, 40)), random_dual(rng, 1500, kind)
    return X, dual._replace(bound=300 * dual.bound, totals=tuple(1000 * total for total in dual.totals))


def assert_consistent(K, dual, beta, K_beta, atol):
    assert (np.minimum(dual.bound, 0) <= beta).all() and (beta <= np.maximum(dual.bound, 0)).all()
    sums = [beta[beta > 0].sum(), beta[beta < 0].sum()] if dual.by_sign else [beta.sum()][: len(dual.totals)]
    assert_allclose(sums, dual.totals, atol=1e-8)
    assert_allclose(K_beta, K @ per_row(beta, len(K)), atol=atol)


@pytest.mark.parametrize("float32", [False, True])
@pytest.mark.parametrize("kind", ["one group", "two groups", "two sides", "no sum"])
def test_extrapolation_saves_steps_and_adds_little_rounding_error(kind, float32):
    X, dual = creeping_problem(kind)
    K = kernel_matrix(X, X, gamma=GAMMA)
    with without("extrapolation"):
        beta, K_beta, _, plain_stats = solve(X, dual, float32=float32, tol=2e-3)
    error = 3 * np.abs(K_beta - K @ per_row(beta, len(K))).max()
    beta, K_beta, outcome, stats = solve(X, dual, float32=float32, tol=2e-3)
    assert outcome == Outcome.CONVERGED and true_gap(K, dual, beta) <= 2e-3 + error
    assert_consistent(K, dual, beta, K_beta, error)
    assert stats.iterations < 0.85 * plain_stats.iterations


@settings(derandomize=True, max_examples=12, deadline=None)
@given(st.integers(0, 10**6), st.sampled_from(["one group", "two groups", "two sides"]), st.integers(3000, 20_000))
def test_a_solve_that_stops_among_extrapolations_is_feasible(seed, kind, max_steps):
    X, dual = creeping_problem(kind, seed)
    beta, K_beta, outcome, _ = solve(X, dual, max_steps=max_steps)
    assert outcome == Outcome.OUT_OF_ITERATIONS
    assert_consistent(kernel_matrix(X, X, gamma=GAMMA), dual, beta, K_beta, 1e-10)


def test_newton_steps_settle_an_ill_conditioned_problem():
    X, y = blobs(400, d=2, spread=2)
    dual = Dual(2.0 * y - 1, 1e6 * (2.0 * y - 1))
    beta, _, outcome, stats = solve(X, dual, tol=1e-4)
    assert outcome == Outcome.CONVERGED and true_gap(kernel_matrix(X, X, gamma=GAMMA), dual, beta) <= 1.2e-4
    # Steps on pairs alone need tens of millions.
    assert stats.phase_seconds["newton"] > 0 and stats.iterations < 500_000


def test_newton_steps_on_parts_of_a_large_face_reach_the_optimum(monkeypatch):
    X, y = blobs(6000, seed=1, spread=1.2)
    left_out, newton_step = [], _smo.newton_step

    def spy(variables, size, *others):
        left_out.append(variables.n_free - size)
        return newton_step(variables, size, *others)

    monkeypatch.setattr(_smo, "newton_step", spy)
    assert gap(SVC(C=1e6).fit(X, y), X, y) <= 1.2e-3
    assert max(left_out) > 0


@pytest.mark.parametrize("vectorised", [False, True])
@pytest.mark.parametrize("kind", ["one group", "two groups", "two sides", "no sum"])
def test_newton_steps_within_a_whole_working_set_save_steps(kind, vectorised):
    rng = np.random.default_rng(0)
    X, dual = rng.normal(size=(40, 2)), random_dual(rng, 40, kind)
    dual = dual._replace(bound=300 * dual.bound, totals=tuple(1000 * total for total in dual.totals))
    with without("block_newton"):
        plain_stats = solve(X, dual, vectorised=vectorised)[3]
    beta, K_beta, outcome, stats = solve(X, dual, vectorised=vectorised)
    K = kernel_matrix(X, X, gamma=GAMMA)
    assert outcome == Outcome.CONVERGED and true_gap(K, dual, beta) <= 1.2e-6
    assert_consistent(K, dual, beta, K_beta, 1e-10)
    assert stats.iterations < 0.75 * plain_stats.iterations
