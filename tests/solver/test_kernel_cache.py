"""The kernel cache on its own: what it keeps, what it evicts, and that what it serves is K."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from reference import kernel_matrix

from kernelsvm._kernels.functions import RBF, UserFunction
from kernelsvm._kernels.matrix import KernelMatrix
from kernelsvm._runtime.core import Threads
from kernelsvm._solver.kernel_cache import KernelCache
from kernelsvm._solver.limits import SolveStats

N = 128
# So many features make the kernel expensive, and every row worth keeping.
X = np.random.default_rng(0).normal(size=(N, 200))
K = kernel_matrix(X, X, gamma=0.005)
NONE_FREE = np.zeros(N, bool)


def make_cache(n_slots, kernel=None, float32=False, rows=None):
    rows, stats = np.arange(N) if rows is None else rows, SolveStats()
    budget = n_slots * len(rows) * (4 if float32 else 8)
    return KernelCache(KernelMatrix(kernel or RBF(0.005), X), rows, float32, budget, Threads(1), stats), stats


def hits(cache, stats, positions, is_free=NONE_FREE):
    """Ask for the sum of some rows, check it, and return how many of them the cache had."""
    before, positions = stats.rows_found, np.array(positions)
    assert_allclose(cache.multiply(positions, np.ones(len(positions)), is_free), K[positions].sum(axis=0), rtol=1e-12)
    return stats.rows_found - before


@settings(derandomize=True, max_examples=40, deadline=None)
@given(st.integers(0, 10**6), st.integers(0, N), st.booleans())
def test_any_sequence_of_requests_gets_the_right_sums(seed, n_slots, float32):
    rng, (cache, _) = np.random.default_rng(seed), make_cache(n_slots, float32=float32)
    for _ in range(12):
        positions = rng.integers(N, size=rng.integers(1, 60))
        weights = rng.normal(size=len(positions))
        sums = cache.multiply(positions, weights, rng.random(N) < 0.2)
        assert_allclose(sums, weights @ K[positions], atol=1e-4 if float32 else 1e-12)
        assert cache.used <= cache.capacity == n_slots


def test_a_row_is_computed_once_while_there_is_room():
    cache, stats = make_cache(10)
    assert [hits(cache, stats, rows) for rows in ([1, 2, 3], [2, 3, 4], [1, 2, 3, 4])] == [0, 2, 4]
    assert stats.evaluations == 4 * N


def test_rows_of_free_variables_outlast_the_others():
    cache, stats = make_cache(4)
    is_free = np.arange(N) < 2
    for rows in [0, 1, 2, 3], [4, 5], [6, 7], [8, 9]:
        hits(cache, stats, rows, is_free)
    assert [hits(cache, stats, rows, is_free) for rows in ([8, 9], [0, 1], [2, 3])] == [2, 2, 0]


def test_a_smaller_cache_inherits_the_rows_of_free_variables():
    (parent, stats), positions = make_cache(N), np.arange(0, N, 2)
    hits(parent, stats, range(12), np.arange(N) < 8)
    heir, stats = make_cache(N, rows=positions)
    heir.inherit(parent, positions)
    sums = heir.multiply(np.arange(6), np.ones(6), np.zeros(len(positions)))
    assert_allclose(sums, K[np.ix_(positions[:6], positions)].sum(axis=0), rtol=1e-12)
    assert stats.rows_found == 4


@pytest.mark.parametrize("n_slots", [3, N])
def test_rows_are_not_served_after_the_kernel_failed_to_compute_them(n_slots):
    failures = []

    def kernel(A, B):
        if failures:
            raise failures.pop()
        return kernel_matrix(A, B, gamma=0.005)

    cache, stats = make_cache(n_slots, UserFunction(function=kernel))
    hits(cache, stats, [0, 1])
    failures.append(ZeroDivisionError())
    with pytest.raises(ZeroDivisionError):
        hits(cache, stats, [1, 5, 6])
    assert hits(cache, stats, [1, 5, 6]) == 1
    assert hits(cache, stats, [1, 5, 6]) == 3


def test_a_kernel_of_middling_cost_takes_memory_only_for_the_rows_of_free_variables():
    n, step = 6000, 300
    points = np.random.default_rng(0).normal(size=(n, 30))
    cache = KernelCache(KernelMatrix(RBF(0.03), points), np.arange(n), False, 1e9, Threads(1), stats := SolveStats())

    def ask_for_free_rows(first, count):
        positions = np.arange(first, first + count)
        sums = cache.multiply(positions, np.ones(count), np.isin(np.arange(n), positions))
        assert_allclose(sums, kernel_matrix(points[positions], points, gamma=0.03).sum(axis=0), rtol=1e-12)

    for first in range(0, 5 * step, step):
        ask_for_free_rows(first, step)
    assert cache.used < 2 * step
    ask_for_free_rows(2000, 3 * step)
    ask_for_free_rows(2000, 3 * step)
    assert cache.used == stats.rows_found == 3 * step
