"""Linear ridge regression by conjugate gradients on the normal equations (X'X + alpha I) w = X'y.

The equations are scaled to a unit diagonal, so that every column counts alike in the residual that ends the run.

The solution lies in the span of the rows, and so do plain CG's iterates. A preconditioner leaves that span, and only
alpha pulls it back. The smaller alpha is beside the columns, the smaller a residual it takes to see that pull.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from kernelsvm._linalg.blocked import column_dots, column_lengths, column_peaks, row_sum, spans
from kernelsvm._linalg.cg import MOST_ITERATIONS, CGResult, NotDefiniteError, conjugate_gradients
from kernelsvm._runtime import costs
from kernelsvm._types import Floats, Indices
from kernelsvm.ridge._primal.design import CentredDesign
from kernelsvm.ridge._primal.dual_start import DualStart, has_cheaper_steps, has_fewer_steps
from kernelsvm.ridge._primal.tolerance import ResidualGauge, Tightening
from kernelsvm.ridge._problem import Problem, by_alpha

# A column whose sum of squares is this many times the median is an outlier, such as a timestamp among word counts.
OUTLIER_RATIO = 1e6
# Where alpha is less than this share of the ordinary columns' squares, the tolerance shrinks in proportion.
VISIBLE_ALPHA = 1e-4
# Below this share no residual that float64 can reach shows alpha's pull, and CG runs without a preconditioner.
INVISIBLE_ALPHA = 1e-10
# Rounding leaves that span too, but by next to nothing while the columns' squares are within this ratio of each other.
DRIFT_RATIO = 1e9
# Where alpha is visible, the preconditioner shrinks any column of a wide X that has the squares of this many rows.
HEAVY_COLUMN_ROWS = 10
# A row with more than this many times the squares of a typical one hides the others' part of the residual.
DOMINANT_ROW = 1e4
# Dual coefficients a that are found from w have X'a = w to within this share.
DUAL_TOL = 1e-8


def iterate(problem: Problem, design: CentredDesign, dominance: float) -> tuple[CGResult, float]:
    """Return w for every target, with the most iterations and the largest residual that any of them had.

    The second result is the largest residual that may be hidden. `dominance` is the problem's `row_dominance`.
    """
    (n, d), squares = problem.X.shape, design.squares()[:, None]
    median = np.median(squares[squares > 0]) if squares.any() else 0
    is_ordinary = squares / OUTLIER_RATIO <= median
    largest_ordinary = squares[is_ordinary].max()
    B = design.combine(design.weights[:, None] * design.Y)
    coef, n_iter, residual, hidden, max_iter = np.empty(B.shape), 1, 0.0, 0.0, problem.max_iter or MOST_ITERATIONS
    strictness, gauge = max(1.0, dominance / DOMINANT_ROW), ResidualGauge(design, squares, problem.tol)
    for alpha, targets in by_alpha(problem.alphas):
        diagonal = np.where(squares + alpha > 0, squares + alpha, 1)
        # The preconditioner shrinks the columns that are above this size down to it. Shrinking all those of a wide X
        # would scatter the many eigenvalues that it leaves at alpha.
        size, tol = (0 if d <= n else largest_ordinary + alpha), problem.tol / strictness
        if is_invisible := alpha <= INVISIBLE_ALPHA * largest_ordinary:
            size = diagonal.max()
        elif size < diagonal.max() and alpha < VISIBLE_ALPHA * largest_ordinary:
            tol *= alpha / (VISIBLE_ALPHA * largest_ordinary)
        elif n < d and alpha >= VISIBLE_ALPHA * largest_ordinary:
            size = min(size, HEAVY_COLUMN_ROWS * (squares[is_ordinary] / n).sum() + alpha)
        equations = _Equations(design, alpha, 1 / np.sqrt(diagonal), diagonal / np.maximum(diagonal, size))
        is_easy, dual = is_ordinary.all() and alpha >= VISIBLE_ALPHA * largest_ordinary, None
        if alpha > INVISIBLE_ALPHA * squares.max() and has_fewer_steps(problem.X, float(squares.sum()), alpha):
            dual = DualStart(design, alpha, preconditioned=True)
        elif is_easy and has_cheaper_steps(problem.X, len(problem.alphas[targets])):
            dual = DualStart(design, alpha, preconditioned=False)
        for batch in _batches(problem, targets):
            result = equations.solve(B[:, batch], tol, max_iter, dual.solve(batch, tol, max_iter) if dual else None)
            if result.residual <= tol:
                tightening = _most_tightening(equations, gauge, batch, B[:, batch], result.X)
                if (finer := tightening.applied_to(tol)) < tol:
                    result = equations.solve(B[:, batch], finer, max_iter, result)
                    tightening = _most_tightening(equations, gauge, batch, B[:, batch], result.X)
                if is_invisible:
                    result = _without_drift(result, equations, squares, B[:, batch], finer, max_iter)
                hidden = max(hidden, strictness * tightening.hidden(result.residual))
            coef[:, batch] = result.X
            n_iter, residual = max(n_iter, result.n_iter), max(residual, strictness * result.residual)
    return CGResult(coef, n_iter, residual), hidden


def least_dual(design: CentredDesign, coef: Floats) -> Floats | None:
    """Return the least dual coefficients for an alpha of 0, W X (X'W X)^+ w, or None if they were not reached."""
    squares = design.squares()[:, None]
    diagonal = np.where(squares > 0, squares, 1)
    equations = _Equations(design, 0, 1 / np.sqrt(diagonal), diagonal / diagonal.max())
    try:
        pull = equations.solve(coef / (peaks := column_peaks(coef)), DUAL_TOL, MOST_ITERATIONS)
    except NotDefiniteError:
        return None
    return design.weights[:, None] * design.project(pull.X) * peaks if pull.residual <= DUAL_TOL else None


def _batches(problem: Problem, targets: slice | Indices) -> list[slice | Indices]:
    """Give sparse rows so few targets at a time that their vectors stay in the cache."""
    most = costs.CG_TARGETS * max(1, costs.CG_BATCH_ENTRIES // (costs.CG_TARGETS * problem.X.shape[1]))
    numbers = np.arange(len(problem.alphas))[targets]
    if isinstance(problem.X, np.ndarray) or len(numbers) <= most:
        return [targets]
    return [numbers[part] for part in spans(len(numbers), most)]


class _Equations(NamedTuple):
    """The normal equations, multiplied on both sides by `scale`, and the diagonal of their preconditioner."""

    design: CentredDesign
    alpha: float
    scale: Floats
    preconditioner: Floats

    def image(self, W: Floats) -> Floats:
        """Return (X'X + alpha I) W."""
        return self.design.scatter_times(W) + self.alpha * W

    def solve(self, B: Floats, tol: float, max_iter: int, earlier: CGResult | None = None) -> CGResult:
        """Solve for the right-hand sides B, going on from any `earlier` result. All are in X's own units."""
        scale, precondition = self.scale, partial(np.multiply, self.preconditioner)
        start, spent = (earlier.X / scale, earlier.n_iter) if earlier else (None, 0)
        result = conjugate_gradients(
            lambda V: scale * self.image(scale * V), precondition, scale * B, tol, max_iter, start=start
        )
        return result._replace(X=scale * result.X, n_iter=max(spent, result.n_iter))


def _most_tightening(
    equations: _Equations, gauge: ResidualGauge, targets: slice | Indices, B: Floats, W: Floats
) -> Tightening:
    """Return the most that some targets need, whose residuals are relative to their right-hand sides B."""
    design, scale, most = equations.design, equations.scale, Tightening()
    sizes = np.sqrt(row_sum(design.weights, design.Y[:, targets] ** 2)).tolist()
    gains, lengths = column_dots(W, B).tolist(), column_lengths(scale * B).tolist()
    numbers = np.arange(design.Y.shape[1])[targets].tolist()
    for target, parts, size, gain, length in zip(numbers, (W / scale).T, sizes, gains, lengths, strict=True):
        if size and length:
            own = gauge.tightening(target, equations.alpha, parts / size, 1 - gain / size / size, length / size)
            most = Tightening(*map(max, most, own))
    return most


def _without_drift(
    result: CGResult, equations: _Equations, squares: Floats, B: Floats, tol: float, max_iter: int
) -> CGResult:
    """Remove from w what rounding added in directions that change no prediction.

    The long steps that a small column needs also magnify the rounding errors of large ones. So the weights of each
    band of columns of like size are found afresh from their own predictions, by a solve that takes no such steps.
    """
    W, n_iter, top, least = result.X, result.n_iter, squares.max(), squares[squares > 0].min(initial=np.inf)
    while top / DRIFT_RATIO > least:
        in_band = (squares <= top) & (squares > top / DRIFT_RATIO)
        band = equations._replace(alpha=0, scale=in_band * equations.scale)
        afresh = band.solve(band.image(in_band * W), tol / 10, max_iter)
        W, n_iter = np.where(in_band, afresh.X, W), max(n_iter, afresh.n_iter)
        # The bands overlap, so that none of their edges parts two columns of like size.
        top = squares[squares < top / np.sqrt(DRIFT_RATIO)].max()
    if W is result.X:
        return result
    errors, sizes = (np.linalg.norm(equations.scale * V, axis=0) for V in (B - equations.image(W), B))
    return CGResult(W, n_iter, float((errors / np.where(sizes > 0, sizes, 1)).max()))
