"""How far one row of a linear problem outweighs the others."""

import numpy as np

from kernelsvm._exceptions import warn
from kernelsvm._kernels.points import Points
from kernelsvm._types import Floats
from kernelsvm.ridge._problem import Problem

# Beside a row with this many times their squares, the others may be taken for its rounding error.
HIDING_ROW = 1e26


def row_dominance(problem: Problem) -> float:
    """Return the weighted square of the heaviest row's second largest value, as a multiple of a typical row's squares.

    One large value does little harm, since solvers scale its column. Two make a direction in which the row hides the
    others. The second may also be the row's target, or its share of the intercept.
    """
    X, weights = problem.X, np.ones(len(problem.Y)) if problem.weights is None else problem.weights
    is_dense = isinstance(X, np.ndarray)
    with np.errstate(over="ignore", invalid="ignore"):
        squares = weights * (np.einsum("ij,ij->i", X, X, dtype=np.float64) if is_dense else Points(X).norms(None))
        row = squares.argmax()
        values = X[row] if is_dense else X.data[X.indptr[row] : X.indptr[row + 1]]
        largest = weights[row] * np.sort(np.concatenate([values, [0, 0]]) ** 2)[-2:]
        second, first = (largest / (_typical(squares) + problem.alphas.min())).tolist()
        of_targets = weights * np.abs(problem.Y).max(axis=1) ** 2
        beside = max(of_targets[row] / _typical(of_targets), problem.fit_intercept * weights[row] / _typical(weights))
    return float(max(second, min(first, beside)))


def warn_if_hidden(problem: Problem) -> None:
    """Warn if columns that were found to be dependent may only look so, because of one vast row."""
    if row_dominance(problem) > HIDING_ROW:
        warn("One row, with its weight, is so large that float64 may have lost the others. Check it for fill values.")


def _typical(sizes: Floats) -> float:
    """Return the median of those that are not zero."""
    used = np.sort(sizes[sizes > 0])
    return float(used[len(used) // 2]) if len(used) else 1.0
