"""What the solvers are given, and what they return."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from kernelsvm._exceptions import warn
from kernelsvm._runtime.core import Threads
from kernelsvm._types import Floats, Indices, Matrix

# A direct solver warns if rounding may have moved the fitted values by more than this share of y.
ACCURACY = 1e-5


class Problem(NamedTuple):
    """Minimise ``sum_i weights[i] (f(X[i]) + b - Y[i, t])^2 + alphas[t] ||f||^2`` for each target t."""

    X: Matrix
    Y: Floats
    weights: Floats | None
    alphas: Floats
    fit_intercept: bool
    threads: Threads
    tol: float = 1e-8
    max_iter: int | None = None


class Solution(NamedTuple):
    """f(x) = x coef, or sum_i dual[i] K(x, X[i]). Both have a column per target."""

    solver: str
    intercept: Floats
    coef: Floats | None = None
    dual: Floats | None = None
    n_iter: int = 1


def by_alpha(alphas: Floats) -> Iterator[tuple[float, Indices]]:
    """Yield each distinct alpha, least first, with the targets that have it."""
    for alpha in sorted(set(alphas.tolist())):
        yield alpha, np.flatnonzero(alphas == alpha)


def mean_row(A: Floats, weights: Floats | None) -> Floats:
    """Return the weighted mean of the rows, which is exact for a constant column."""
    origin = A[0 if weights is None else weights.argmax()]
    return origin + np.average(A - origin, axis=0, weights=None if weights is None else weights / weights.max())


def relative_error(errors: Floats, Y: Floats) -> float:
    """Return the largest ratio of the length of a column of `errors` to that of the same column of Y, unless zero."""
    sizes = np.abs(Y).max(axis=0)
    errors, Y = (A[:, sizes > 0] / sizes[sizes > 0] for A in (errors, Y))
    with np.errstate(over="ignore"):
        return float((np.linalg.norm(errors, axis=0) / np.linalg.norm(Y, axis=0)).max(initial=0))


def warn_if_inexact(error: float, cause: str) -> None:
    """Warn if a direct solver's relative error is too large."""
    if not error <= ACCURACY:
        warn(f"Ridge regression met the limit of floating point, with a relative error of about {error:.0e}. {cause}")
