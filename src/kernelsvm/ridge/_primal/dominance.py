"""How far one row of a linear problem outweighs the others."""

import numpy as np

from kernelsvm._kernels.points import Points
from kernelsvm._types import Floats
from kernelsvm.ridge._problem import Problem


def row_dominance(problem: Problem) -> float:
    """Return the weighted square of the heaviest row's second largest value, as a multiple of a typical row's squares.

    One large value does little harm, since solvers scale its column. Two make a direction in which the row hides the
    others. The second may also be the row's target, or its share of the intercept.
    """
    X, weights = problem.X, np.ones(len(problem.Y)) if problem.weights is None else problem.weights
    is_dense = isinstance(X, np.ndarray)
    with np.errstate(over="ignore", invalid="ignore"):
        squares = weights * Points(X).norms(np.zeros(X.shape[1]) if is_dense else None)
        row = squares.argmax()
        values = X[row] if is_dense else X.data[X.indptr[row] : X.indptr[row + 1]]
        largest = weights[row] * np.sort(np.concatenate([values, [0, 0]]) ** 2)[-2:]
        second, first = (largest / (_typical(squares) + problem.alphas.min())).tolist()
        of_targets = weights * np.abs(problem.Y).max(axis=1) ** 2
        beside = max(of_targets[row] / _typical(of_targets), problem.fit_intercept * weights[row] / _typical(weights))
    return float(max(second, min(first, beside)))


def _typical(sizes: Floats) -> float:
    """Return the median of those that are not zero."""
    used = np.sort(sizes[sizes > 0])
    return float(used[len(used) // 2]) if len(used) else 1.0
