"""Preconditioned conjugate gradients for many right-hand sides at once."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from .._exceptions import warn
from .._types import Floats
from ._linalg import column_dots

Operator = Callable[[Floats], Floats]

OVERSHOOT = 0.8  # aim below the tolerance, since the true residual drifts from the updated one
STALL = 0.5  # a round that leaves more than this share of the residual has met the rounding error


class NotDefiniteError(ValueError):
    """Conjugate gradients met a direction without positive curvature."""


class Iterate(NamedTuple):
    """An approximate solution, and the largest true relative residual of its columns."""

    X: Floats
    n_iter: int
    residual: float


def conjugate_gradients(multiply: Operator, precondition: Operator, B: Floats, tol: float, max_iter: int) -> Iterate:
    """Solve A X = B for a positive definite A. Each round ends by recomputing the residual from scratch."""
    sizes = np.abs(B).max(axis=0)
    sizes[sizes == 0] = 1
    B = B / sizes  # keeps the squares in range
    lengths = np.maximum(_lengths(B), 1)
    X, R, n_iter, residual = np.zeros(B.shape), B, 0, np.inf
    while True:
        step, taken = _descend(multiply, precondition, R, OVERSHOOT * tol * lengths, max_iter - n_iter)
        X += step
        R, n_iter, before = B - multiply(X), n_iter + taken, residual
        residual = float((_lengths(R) / lengths).max())
        if residual <= tol or n_iter >= max_iter or not residual < STALL * before:
            return Iterate(X * sizes, n_iter, residual)


def _lengths(V: Floats) -> Floats:
    return np.sqrt(column_dots(V, V))


def _descend(multiply: Operator, precondition: Operator, R: Floats, goals: Floats, most: int) -> tuple[Floats, int]:
    """Take at most `most` steps from zero, until each column's residual is within its goal."""
    X, active = np.zeros(R.shape), np.flatnonzero(goals)
    direction, image, curvature = np.zeros(R.shape), np.zeros(R.shape), np.ones(R.shape[1])
    for taken in range(most):
        unfinished = _lengths(R) > goals[active]
        if not unfinished.any():
            return X, taken
        if not unfinished.all():
            active, curvature = active[unfinished], curvature[unfinished]
            R, direction, image = R[:, unfinished], direction[:, unfinished], image[:, unfinished]
        Z = precondition(R)
        # Conjugacy is imposed directly, which tolerates a preconditioner that rounds (Notay, 2000).
        direction = Z - column_dots(Z, image) / curvature * direction
        image = multiply(direction)
        curvature = column_dots(direction, image)
        if not (curvature > 0).all():
            raise NotDefiniteError(
                "solver='cg' needs a positive definite matrix, but this one is singular or indefinite. "
                "Use solver='dual', a larger alpha or another kernel."
            )
        length = column_dots(direction, R) / curvature
        X[:, active] += length * direction
        R = R - length * image
    return X, most


def warn_if_short(result: Iterate, tol: float) -> None:
    """Warn if the tolerance was not reached."""
    if not result.residual <= tol:
        warn(
            f"Conjugate gradients stopped after {result.n_iter} iterations with a relative residual of "
            f"{result.residual:.1e}, above tol={tol:g}. Raise max_iter, alpha or tol, or scale X."
        )
