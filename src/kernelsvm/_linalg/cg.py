"""Preconditioned conjugate gradients for many right-hand sides at once."""

import sys
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from kernelsvm._exceptions import warn
from kernelsvm._linalg.blocked import EPSILON, column_lengths, column_peaks
from kernelsvm._linalg.cg_search import Search
from kernelsvm._types import Floats

Operator = Callable[[Floats], Floats]

MOST_ITERATIONS = 10_000
# A round of float32 products can usually be trusted to shrink the residual by this factor.
FLOAT32_GAIN = 1e-3
# The steps aim at this share of the tolerance, since the true residual drifts from the updated one.
AIM = 0.8
# Below this residual there is only rounding error to chase.
LEAST_RESIDUAL = 16 * EPSILON
# A round that leaves more than this share of the residual has met the rounding error.
STALL = 0.5


class NotDefiniteError(ValueError):
    """Conjugate gradients met a direction without positive curvature."""

    def __str__(self) -> str:
        return (
            "Conjugate gradients need K + alpha I to be positive definite, but it is singular or indefinite. "
            "Use solver='dual' if memory allows, a larger alpha or another kernel."
        )


class CGResult(NamedTuple):
    """An approximate solution, and the largest true relative residual of its columns."""

    X: Floats
    n_iter: int
    residual: float
    stalled: bool = False


def conjugate_gradients(
    multiply: Operator,
    precondition: Operator,
    B: Floats,
    tol: float,
    max_iter: int,
    rough: Operator | None = None,
    rough_gain: float = FLOAT32_GAIN,
    start: Floats | None = None,
) -> CGResult:
    """Solve A X = B for a positive definite A, from a `start` or from zero.

    The steps may use a `rough` product in float32, since each round ends by recomputing the residual with `multiply`.
    A round ends once it has shrunk the residual by `rough_gain`.
    The search direction carries over, so a new round is not a restart.
    """
    sizes = column_peaks(B)
    B = np.divide(B, sizes, order="F")
    lengths, aim = np.maximum(column_lengths(B), 1), max(AIM * tol, LEAST_RESIDUAL)
    search, R, n_iter, residual = Search(B.shape, rough or multiply, precondition), np.copy(B), 0, np.inf
    if start is not None:
        R -= multiply(np.divide(start, sizes, out=search.X))
    while True:
        goals = np.maximum(aim * lengths, rough_gain * column_lengths(R) if rough else 0)
        if (steps := search.run(R, goals, min(max_iter - n_iter, sys.maxsize))) is None:
            raise NotDefiniteError
        n_iter += steps
        R, before = np.subtract(B, multiply(search.X), order="F") if steps else R, residual
        residual = float((column_lengths(R) / lengths).max())
        finished = residual <= tol or n_iter >= max_iter
        if finished or not residual < STALL * before:
            return CGResult(search.X * sizes, n_iter, residual, stalled=not finished)


def warn_if_short(result: CGResult, tol: float) -> None:
    """Warn if the tolerance was not reached."""
    if not result.residual <= tol:
        warn(
            f"Conjugate gradients stopped after {result.n_iter} iterations with a relative residual of "
            f"{result.residual:.1e}, above tol={tol:g}. Raise max_iter, alpha or tol, or centre and scale X."
        )
