"""Ridge regression on m centres by conjugate gradients, which need only passes over the n x m kernel values.

With K those values less their column means, W the weights and G the kernel matrix of the centres, the system is

    (K' W K + alpha G) a = K' W y.

Forming it costs m^2 for each row, and a pass only m. So it is formed for a `Sketch` of the rows, and that matrix
preconditions the whole, as a sample does in Falkon (Rudi, Carratino and Rosasco, 2017). Unlike a sample, a sketch
cannot miss a row that decides a coefficient alone. The preconditioned residual is about the relative error of the
fitted values.
"""

import math
from functools import partial
from typing import NamedTuple

import numpy as np

from kernelsvm._kernels.matrix import KernelMatrix
from kernelsvm._kernels.normal_product import NormalProduct
from kernelsvm._kernels.nystrom import Basis
from kernelsvm._linalg.blocked import EPSILON, PanelCholesky
from kernelsvm._linalg.cg import MOST_ITERATIONS, CGResult, NotDefiniteError, conjugate_gradients, warn_if_short
from kernelsvm._linalg.matvec import MatVec
from kernelsvm._runtime import costs
from kernelsvm._runtime.core import PANEL_SIZE
from kernelsvm._runtime.imports import blas
from kernelsvm._types import Floats, Indices
from kernelsvm.ridge._primal.sketch import Sketch
from kernelsvm.ridge._problem import Problem, Solution, by_alpha, target_means

# The kernel values are squared as they are if the rounding error of that is below the first share of alpha G's least
# pivot. Otherwise they are whitened first. Above the second share, rounding would spoil the passes too.
SQUARABLE_ROUNDING = 0.1
ITERABLE_ROUNDING = 1e10
# Larger targets than this are left to the direct solver, which refuses them if their sums overflow.
LARGEST_TARGET = 1e150
# A residual that rounding keeps above the tolerance is accepted up to here, which is about the direct solver's error.
STALLED_RESIDUAL = 1e-6
# A round of float32 products is trusted to shrink the residual to this many times their measured error. They are
# used if that is no more than the second figure.
FLOAT32_MARGIN = 2
LEAST_FLOAT32_GAIN = 1e-2


class SketchPlan(NamedTuple):
    """The cost of a fit, the rows of its sketch, and the cost of each iteration."""

    cycles: float
    size: int
    pass_cycles: float


def solve_by_sketch(basis: Basis, centres: Indices, problem: Problem) -> Solution | None:
    """Fit on the rows `centres`, or return None if forming the whole system would be faster or sounder."""
    system = _System(basis, centres, problem)
    plan = system.plan()
    if plan.cycles >= system.direct_cycles or not system.is_iterable:
        return None
    # The iterations stop once they have cost as much as the direct solver would.
    most = min(problem.max_iter or MOST_ITERATIONS, math.ceil(system.direct_cycles / plan.pass_cycles))
    system.prepare(plan.size)
    dual, n_iter = np.empty(system.B.shape), 1
    for alpha, targets in by_alpha(system.alphas):
        result = system.solve(alpha, targets, most)
        if result.n_iter == problem.max_iter:
            warn_if_short(result, problem.tol)
        elif not result.residual <= max(problem.tol, STALLED_RESIDUAL * result.stalled):
            return None
        dual[:, targets], n_iter = result.X, max(n_iter, result.n_iter)
    return Solution("cg", system.y_mean - system.means @ dual, dual=dual, n_iter=n_iter, centres=basis.centres)


class _System:
    """The system for all the rows and for a sketch. If G is ill-conditioned, the sketch's is that of the features."""

    def __init__(self, basis: Basis, centres: Indices, problem: Problem) -> None:
        self._basis, self._centres, self._problem = basis, centres, problem
        self._K = KernelMatrix(basis.kernel, problem.X)
        weights = np.ones(len(problem.Y)) if problem.weights is None else problem.weights
        # Weights of at most 1 keep float32 in range.
        self._weights, self.alphas = weights / weights.max(), problem.alphas / weights.max()
        self._G, m = basis.values(basis.centres, problem.threads), len(centres)
        rounding = EPSILON * self._weights.sum() / m * np.einsum("ij,ij->", self._G, self._G)
        least_pivot = self.alphas.min() * basis.root.diagonal().min() ** 2
        self._whitens = not rounding < SQUARABLE_ROUNDING * least_pivot
        self.is_iterable = rounding < ITERABLE_ROUNDING * least_pivot and np.abs(problem.Y).max() < LARGEST_TARGET
        squaring_cycles = 8 * costs.FLOP_CYCLES_PER_BYTE * m**2 + self._K.entry_cycles * m
        self.direct_cycles = costs.WHITENING_FACTOR * squaring_cycles * len(weights)

    def plan(self) -> SketchPlan:
        """Choose the size of the sketch. With r rows to a centre, an iteration gains a factor of about sqrt(r)."""
        (n, n_targets), m = self._problem.Y.shape, len(self._centres)
        per_byte = self._K.entry_cycles / 8 * len(set(self.alphas)) + costs.MATVEC_CYCLES_PER_BYTE * n_targets
        exact_pass = 8 * per_byte * n * m
        one_pass = exact_pass / 2 if self._K.allows_float32 and not self._whitens else exact_pass
        row = 8 * costs.FLOP_CYCLES_PER_BYTE * m**2 * (costs.WHITENING_FACTOR if self._whitens else 1)
        plans = []
        for ratio in costs.SKETCH_ROWS_PER_CENTRE:
            size = min(n, ratio * m)
            passes = 1 if size == n else 1 + math.log(1 / min(self._problem.tol, 1), math.sqrt(ratio))
            cycles = size * row + passes * one_pass + (1 + costs.FLOAT64_RESIDUALS) * exact_pass
            plans.append(SketchPlan(cycles, size, one_pass))
        return min(plans)

    def prepare(self, size: int) -> None:
        """Form the right-hand sides `B` for all the rows, and the system for a sketch of `size` rows."""
        problem, weights, basis = self._problem, self._weights, self._basis
        importance = weights * self._K.sqrt_diagonal**2
        # A centre may be all that holds its own coefficient.
        importance[self._centres] = np.inf
        sketch = Sketch.draw(weights, importance, size)
        self.y_mean = target_means(problem)
        # The sums of K's rows with these columns give the right-hand sides, and then the means.
        shares = np.full(len(weights), problem.fit_intercept / weights.sum())
        columns = weights[:, None] * np.column_stack([problem.Y - self.y_mean, shares])
        sums, square = sketch.square(basis, problem.X, columns, self._whitens, problem.threads)
        self.means = sums[-1]
        self.B = self._centred(np.column_stack([sums, columns.sum(axis=0)])[:-1]).T
        # The means are known only now, so the sketch is centred after it has been squared.
        means = basis.whiten(self.means[None].copy())[0] if self._whitens else self.means
        cross = square[:-1, -1] - square[-1, -1] / 2 * means
        self._scatter = blas.dsyr2(-1, means, cross, a=square[:-1, :-1]).T
        self._whole = self._products(np.arange(len(weights), dtype=np.intp), weights)
        # Float32's error is measured on these rows.
        some = sketch.order[:size]
        self._probed = self._products(some, weights[some] * (weights.sum() / weights[some].sum()))

    def solve(self, alpha: float, targets: slice | Indices, max_iter: int) -> CGResult:
        """Return a for the targets that have this alpha. The iterations are on v, where a = T v."""
        m = len(self._centres)
        # BLAS is kept out of the iterations, as its spinning threads would slow the passes down.
        T = MatVec(_padded(self._change_variables(alpha, np.eye(m))), self._problem.threads)
        L = MatVec(_padded(self._basis.root), self._problem.threads)

        def multiply(product: NormalProduct, V: Floats) -> Floats:
            A = T.project(_padded(V.T))
            sums = self._centred(product.multiply(A, -np.einsum("ij,j->i", A, self.means)[:, None]))
            return T.combine(sums + alpha * L.project(L.combine(A)))[:, :m].T

        rough, gain = None, 0.0
        if self._K.allows_float32:
            probe = np.random.default_rng(0).standard_normal((m, 1))
            exact, rounded = (multiply(product, probe) for product in self._probed)
            gain = FLOAT32_MARGIN * float(np.abs(rounded - exact).sum() / np.abs(exact).sum())
            rough = partial(multiply, self._whole[1]) if gain <= LEAST_FLOAT32_GAIN else None
        B, tol = T.combine(self.B[:, targets].T)[:, :m].T, self._problem.tol
        result = conjugate_gradients(partial(multiply, self._whole[0]), np.copy, B, tol, max_iter, rough, gain)
        return result._replace(X=T.project(_padded(result.X.T)).T)

    def _centred(self, sums: Floats) -> Floats:
        """Turn products with the kernel values and with ones into products with the centred values."""
        return sums[:, :-1] - sums[:, -1:] * self.means

    def _change_variables(self, alpha: float, V: Floats) -> Floats:
        """Return T V, where T' P T = I for the matrix P of the sketch's system."""

        def panel(rows: slice) -> Floats:
            return self._scatter[rows, : rows.stop] + (0 if self._whitens else alpha * self._G[rows, : rows.stop])

        factor = PanelCholesky(len(self._centres), panel)
        if not factor.factor(alpha * self._whitens):
            raise NotDefiniteError
        return self._basis.dual(factor.backward(V)) if self._whitens else factor.backward(V)

    def _products(self, rows: Indices, weights: Floats) -> list[NormalProduct]:
        """Make K' W K for some rows in float64, and then in float32 if the kernel allows it."""
        precisions = [False, True] if self._K.allows_float32 else [False]
        return [self._K.normal_product(rows, self._centres, weights, self._problem.threads, p) for p in precisions]


def _padded(matrix: Floats) -> Floats:
    """Return a matrix as wide as `MatVec` needs."""
    return np.ascontiguousarray(np.pad(matrix, ((0, 0), (0, -matrix.shape[1] % PANEL_SIZE))))
