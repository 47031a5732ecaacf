"""An intercept without centring K, which would spread the rounding errors of a few vast rows over all the others.

Each target is fitted without an intercept, and so is a column of ones. The intercept is the multiple of the second fit
that must be taken from the first, for its coefficients to add up to zero.
"""

import numpy as np

from kernelsvm._types import Floats
from kernelsvm.ridge._problem import Problem, Solution, target_means


def with_ones(problem: Problem) -> Problem:
    """Return the problem without an intercept whose targets are the centred ones, and then as many of ones."""
    Y = problem.Y - target_means(problem)
    return problem._replace(Y=np.hstack([Y, np.ones_like(Y)]), fit_intercept=False)


def solution_with_intercept(problem: Problem, both: Solution) -> Solution:
    """Solve a problem, given the solution of the one `with_ones`."""
    assert both.dual is not None
    of_targets, of_ones = np.hsplit(both.dual, 2)
    shift = of_targets.sum(axis=0) / of_ones.sum(axis=0)
    return both._replace(intercept=target_means(problem) + shift, dual=of_targets - shift * of_ones)


def residuals_with_intercept(problem: Problem, residuals: Floats, diagonal: Floats) -> tuple[Floats, Floats]:
    """Return each alpha's residuals and one less its leverages, given those of the problem `with_ones`."""
    of_targets, of_ones = residuals[:, : problem.Y.shape[1]], residuals[:, -1]
    weights = 1 if problem.weights is None else problem.weights
    shares = of_ones / (weights * of_ones).sum(axis=1, keepdims=True)
    totals = (weights * of_targets).sum(axis=2, keepdims=True)
    return of_targets - totals * shares[:, None], diagonal - weights * of_ones * shares
