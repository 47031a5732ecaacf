"""Ridge on centres by conjugate gradients, against its optimality conditions and the direct solver."""

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from reference import kernel_matrix
from ridge_reference import weighted_targets

from kernelsvm import ConvergenceWarning, Ridge
from kernelsvm._kernels.functions import RBF
from kernelsvm._kernels.matrix import KernelMatrix
from kernelsvm._kernels.nystrom import Basis
from kernelsvm._runtime import costs
from kernelsvm._runtime.core import Threads
from kernelsvm.ridge._primal.sketch import Sketch


@pytest.fixture
def iterating(monkeypatch):
    """Make conjugate gradients seem the faster way on small problems too."""
    monkeypatch.setattr(costs, "ALWAYS_SQUARED_FLOPS", 0)
    monkeypatch.setattr(costs, "FLOP_CYCLES_PER_BYTE", 1)


@pytest.mark.parametrize("float32", [False, True])
@pytest.mark.parametrize(("d", "density", "n_full"), [(5, 1, 0), (100, 0.05, 0), (100, 0.05, 4)])
def test_normal_products(d, density, n_full, float32):
    X, Y, weights = weighted_targets(2500, d, density=density)
    X[:, :n_full] = 5 + Y[:, :1] * np.arange(n_full)
    rows, centres = np.delete(np.arange(2500, dtype=np.intp), np.s_[::7]), np.arange(0, 2500, 19, dtype=np.intp)
    V, offsets = Y[centres].T - 2, Y[rows].T
    K, values = KernelMatrix(RBF(0.1), X), kernel_matrix(X[rows], X[centres], "rbf", 0.1)
    want = ((V @ values.T + offsets) * weights[rows]) @ np.c_[values, np.ones(len(rows))]
    one, two = (K.normal_product(rows, centres, weights[rows], Threads(size), float32) for size in (1, 2))
    assert_allclose(one.multiply(V, offsets), want, atol=(1e-5 if float32 else 1e-13) * np.abs(want).max())
    assert_array_equal(one.multiply(V, offsets), two.multiply(V, offsets))


@pytest.mark.parametrize("whitens", [False, True])
@pytest.mark.parametrize("n_buckets", [70, 1000])
def test_a_sketch_adds_up_each_bucket_with_its_signs(n_buckets, whitens, monkeypatch):
    monkeypatch.setattr(costs, "SLAB_ENTRIES", 900)
    X, Y, weights = weighted_targets(600)
    basis, sketch = Basis.of(RBF(0.5), X[:20], Threads(1)), Sketch.draw(weights, weights, n_buckets)
    assert_array_equal(np.sort(sketch.order), np.flatnonzero(weights))
    assert (np.diff(weights[sketch.order]) <= 0).all()
    S, K = np.zeros((sketch.n_buckets, 600)), kernel_matrix(X, basis.centres, "rbf", 0.5)
    S[np.arange(len(sketch.order)) % sketch.n_buckets, sketch.order] = sketch.signed_roots[sketch.order]
    assert_allclose((S**2).sum(axis=0), weights)
    Z = S @ np.c_[np.linalg.solve(basis.root, K.T).T if whitens else K, np.ones(600)]
    sums, square = sketch.square(basis, X, weights[:, None] * Y, whitens, Threads(2))
    assert_allclose(sums, (weights * Y.T) @ K, atol=1e-10)
    assert_allclose(np.triu(square), np.triu(Z.T @ Z), atol=1e-9)


@pytest.mark.parametrize("uneven", ["weights", "outliers", "narrow"])
def test_rows_that_decide_a_coefficient_alone_do_not_slow_the_iterations(uneven, iterating):
    rng = np.random.default_rng(0)
    X, y, weights = rng.normal(size=(6000, 6)), rng.normal(size=6000), np.ones(6000)
    options = {"kernel": "rbf", "gamma": 30 if uneven == "narrow" else 0.2, "n_centers": 80, "random_state": 0}
    if uneven == "weights":
        weights[:60] = 1e5
    elif uneven == "outliers":
        X[:60] *= 10
        options |= {"kernel": "poly", "coef0": 1.0}
    got, want = (Ridge(0.1, solver=name, **options).fit(X, y, weights) for name in ("auto", "primal"))
    assert got.solver_ == "cg"
    # With four buckets to a centre, an iteration halves the residual.
    assert got.n_iter_ <= 1.25 * np.log2(1 / got.tol)
    assert_allclose(got.predict(X), want.predict(X), atol=2e-6)


@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize(
    ("kernel", "gamma", "d", "alpha"),
    [
        ("rbf", 0.3, 5, [0.1, 5, 0.1]),
        ("rbf", 0.1, 3, 1e-2),
        ("rbf", 0.1, 100, 1),
        ("laplacian", 0.2, 5, 1e-3),
        ("poly", 0.3, 5, 1),
    ],
)
def test_iterations_reach_the_direct_solvers_model(kernel, gamma, d, alpha, fit_intercept, iterating):
    X, Y, weights = weighted_targets(4000, d, density=1 if d < 100 else 0.05)
    X = X if d < 100 else sp.csr_array(X)
    options = {"kernel": kernel, "gamma": gamma, "coef0": 1.0, "fit_intercept": fit_intercept, "random_state": 0}
    got, want = (Ridge(alpha, n_centers=90, solver=name, **options).fit(X, Y, weights) for name in ("auto", "primal"))
    assert (got.solver_, want.solver_) == ("cg", "primal")
    assert got.n_iter_ > 2
    assert_allclose(got.predict(X)[weights > 0], want.predict(X)[weights > 0], atol=2e-6)


@pytest.mark.parametrize("size", [1e-100, 1e100])
def test_weights_and_targets_beyond_float32(size, iterating):
    X, Y, weights = weighted_targets(3000)
    want = Ridge(kernel="rbf", n_centers=50, random_state=0, solver="primal").fit(X, Y, weights).predict(X)
    model = Ridge(size, kernel="rbf", n_centers=50, random_state=0).fit(X, size * Y, size * weights)
    assert model.solver_ == "cg"
    assert_allclose(model.predict(X) / size, want, atol=1e-6)


@pytest.mark.parametrize("fit_intercept", [True, False])
def test_rounding_that_stalls_the_iterations_does_not_reach_the_model(fit_intercept, iterating):
    X, Y, weights = weighted_targets(4000, 3)
    options = {"kernel": "rbf", "gamma": 0.02, "n_centers": 90, "fit_intercept": fit_intercept, "random_state": 0}
    got, want = (Ridge(1e-4, solver=name, **options).fit(X, Y, weights) for name in ("auto", "primal"))
    # These centres are so nearly dependent that either solver is 2e-5 from the answer in extended precision.
    assert np.std(got.predict(X) - want.predict(X)) < 4e-5


def test_targets_whose_sums_overflow_are_refused(iterating):
    X = weighted_targets(3000)[0]
    with pytest.raises(ValueError, match="overflow"):
        Ridge(kernel="rbf", n_centers=50, random_state=0).fit(X, 1.7e308 * np.sign(X[:, 0]))


def test_stopping_short_warns(iterating):
    X, Y, _ = weighted_targets(3000)
    with pytest.warns(ConvergenceWarning, match="after 2 iterations"):
        model = Ridge(kernel="rbf", n_centers=50, random_state=0, max_iter=2).fit(X, Y)
    assert model.score(X, Y) > 0


def test_a_preconditioner_that_fails_hands_over_to_the_direct_solver(iterating, monkeypatch):
    monkeypatch.setattr("kernelsvm.ridge._primal.sketched.MOST_ITERATIONS", 2)
    X, Y, _ = weighted_targets(3000)
    assert Ridge(kernel="rbf", n_centers=50, random_state=0).fit(X, Y).solver_ == "primal"
