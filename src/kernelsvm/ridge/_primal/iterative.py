"""Linear ridge regression by conjugate gradients on the normal equations (X'X + alpha I) w = X'y.

The equations are scaled to a unit diagonal, so that every column counts alike in the residual that ends the run.

The solution lies in the span of the rows, and so do plain CG's iterates. A preconditioner leaves that span, and only
alpha pulls it back. The smaller alpha is beside the columns, the smaller a residual it takes to see that pull.
"""

from functools import partial

import numpy as np

from kernelsvm._linalg.cg import MOST_ITERATIONS, CGResult, conjugate_gradients
from kernelsvm._types import Floats
from kernelsvm.ridge._primal.design import CentredDesign
from kernelsvm.ridge._problem import Problem, by_alpha

# A column whose sum of squares is this many times the median is an outlier, such as a timestamp among word counts.
OUTLIER_RATIO = 1e6
# Where alpha is less than this share of the ordinary columns' squares, the tolerance shrinks in proportion.
VISIBLE_ALPHA = 1e-4
# Below this share no residual that float64 can reach shows alpha's pull, and CG runs without a preconditioner.
INVISIBLE_ALPHA = 1e-10


def iterate(problem: Problem, design: CentredDesign) -> CGResult:
    """Return w for every target, with the most iterations and the largest residual that any of them had."""
    (n, d), weights = problem.X.shape, design.weights[:, None]
    squares = design.squares()[:, None]
    median = np.median(squares[squares > 0]) if squares.any() else 0
    largest_ordinary = squares[squares / OUTLIER_RATIO <= median].max()
    B = design.combine(weights * design.Y)
    coef, n_iter, residual = np.empty(B.shape), 1, 0.0
    for alpha, targets in by_alpha(problem.alphas):
        diagonal = np.where(squares + alpha > 0, squares + alpha, 1)
        scale = 1 / np.sqrt(diagonal)
        # The preconditioner shrinks the columns that are above this size down to it. Shrinking all those of a wide X
        # would scatter the many eigenvalues that it leaves at alpha.
        size, tol = (0 if d <= n else largest_ordinary + alpha), problem.tol
        if alpha <= INVISIBLE_ALPHA * largest_ordinary:
            size = diagonal.max()
        elif size < diagonal.max() and alpha < VISIBLE_ALPHA * largest_ordinary:
            tol *= alpha / (VISIBLE_ALPHA * largest_ordinary)

        def multiply(V: Floats, alpha: float = alpha, scale: Floats = scale) -> Floats:
            return scale * (design.combine(weights * design.project(scale * V)) + alpha * scale * V)

        precondition = partial(np.multiply, diagonal / np.maximum(diagonal, size))
        most = problem.max_iter or MOST_ITERATIONS
        result = conjugate_gradients(multiply, precondition, scale * B[:, targets], tol, most)
        coef[:, targets] = scale * result.X
        n_iter, residual = max(n_iter, result.n_iter), max(residual, result.residual)
    return CGResult(coef, n_iter, residual)
