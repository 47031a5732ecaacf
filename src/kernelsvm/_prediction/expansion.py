"""f(x) = sum_j weights[j] K(x, centre_j) + intercept: the form that every fitted model takes."""

from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from kernelsvm._kernels.evaluator import Evaluator
from kernelsvm._kernels.functions import Kernel
from kernelsvm._kernels.matrix import Space, as_form
from kernelsvm._kernels.points import Points
from kernelsvm._kernels.tiles.tiler import PANEL_SIZE, TILE_SIZE, summation_depth
from kernelsvm._prediction.votes import count_votes
from kernelsvm._runtime.core import Team
from kernelsvm._runtime.threads import make_team
from kernelsvm._types import Array, Floats, Indices, Matrix

FEW_ROWS = 8  # up to here, rows taken one by one beat a mostly empty panel
SCREENED_ROWS = 2 * PANEL_SIZE  # with fewer, settling one doubtful row costs more than float32 saved
SLAB_ENTRIES = 1 << 21  # the most values held at once when queries must be converted or a kernel called (16 MB)

ROUNDOFF = 2.0**-24
LEAST_KERNEL = 2.0**-59  # float32 exponentials stop at half of this
SUM_ROUNDINGS = TILE_SIZE + 8  # the link, the weight and the sum over a tile
METRIC_ROUNDINGS = 8  # beyond the sum over features: the inputs, the scale and the shifts


class Screen(NamedTuple):
    """A bound on float32's error in output p at x: ``(base + growth * norm(x)) ** power * mass``.

    The mass is ``least_mass + sum_j mass_weights[j] K(x, centre_j)``, but at most ``most_mass[p]``.
    """

    base: float
    growth: float
    power: float
    mass_weights: Floats
    least_mass: float
    most_mass: Floats


class Expansion:
    """One or more functions that are weighted sums of kernel values.

    Parameters
    ----------
    kernel : Kernel
    centres : Matrix
        The points x_j. For a precomputed kernel, their column numbers.
    weights : array or sparse matrix of shape (n_outputs, n_centres)
    intercept : ndarray of shape (n_outputs,)
    """

    def __init__(self, kernel: Kernel, centres: Matrix, weights: Any, intercept: Floats) -> None:
        self.kernel, self.centres = kernel, centres
        self.weights = sp.csr_array(weights, dtype=np.float64, copy=True)
        self.weights.sum_duplicates()
        self.intercept = np.array(intercept, dtype=np.float64)
        if self.weights.shape != (len(self.intercept), centres.shape[0]):
            raise ValueError("The model's coefficients, support vectors and intercepts do not match in size.")
        self._is_compiled = kernel.name not in ("precomputed", "callable") and centres.shape[0] > 0

    @classmethod
    def linear(cls, coef: Matrix, intercept: Floats) -> "Expansion":
        """Return the functions ``X @ coef.T + intercept``."""
        return cls(Kernel("linear"), coef, sp.identity(coef.shape[0], format="csr"), intercept)

    def values(self, X: Matrix, n_jobs: int | None) -> Floats:
        """Return every output at every row of X, computed in float64."""
        if not self._runs_compiled(X):
            return self._by_slab(X, self._values_in_python, max(self.weights.shape))
        team = self._team(X, n_jobs)
        try:
            return self._in_own_form(X, lambda slab: self._exact.values(Points(slab), team))
        except OverflowError:
            raise self._overflow() from None

    def winners(self, X: Matrix, n_jobs: int | None) -> Indices:
        """Take the outputs as those of the class pairs (0, 1), (0, 2), ..., and return each row's most voted class.

        The result is always that of `values`. Most rows are settled in float32, and the doubtful ones in float64.
        """
        if not self._runs_compiled(X):
            return self._by_slab(
                X, lambda slab: count_votes(self._values_in_python(slab)).argmax(axis=1), max(self.weights.shape)
            )
        team = self._team(X, n_jobs)
        return self._in_own_form(X, lambda slab: self._settle(slab, team))

    def _runs_compiled(self, X: Matrix) -> bool:
        """Sparse rows meet dense linear centres in SciPy's product, so that they need not be made dense."""
        if self._is_compiled and self.kernel.name == "linear" and not isinstance(X, np.ndarray):
            return self._space.sparse
        return self._is_compiled

    def _settle(self, X: Matrix, team: Team | None) -> Indices:
        if X.shape[0] >= SCREENED_ROWS and self._screened:
            winners = self._screened.winners(Points(X), team)
            doubtful = np.flatnonzero(winners < 0)
            if len(doubtful):
                winners[doubtful] = self._exact.winners(Points(X[doubtful]), team)
        else:
            winners = self._exact.winners(Points(X), team)
        if (winners[0] if len(winners) == 1 else winners.min()) < 0:
            raise self._overflow()
        return winners

    def _team(self, X: Matrix, n_jobs: int | None) -> Team | None:
        return None if X.shape[0] <= FEW_ROWS and not self._space.sparse else make_team(n_jobs)

    def _in_own_form(self, X: Matrix, evaluate: Callable[[Matrix], Array]) -> Array:
        """Evaluate on X, made dense or sparse like the centres."""
        sparse = self._space.sparse
        if sparse != isinstance(X, np.ndarray):
            return evaluate(X)
        return self._by_slab(X, lambda slab: evaluate(as_form(slab, sparse)), X.shape[1])

    @staticmethod
    def _by_slab(X: Matrix, evaluate: Callable[[Matrix], Array], entries_per_row: int) -> Array:
        rows = max(1, SLAB_ENTRIES // entries_per_row)
        if X.shape[0] <= rows:
            return evaluate(X)
        return np.concatenate([evaluate(X[start : start + rows]) for start in range(0, X.shape[0], rows)])

    def _values_in_python(self, X: Matrix) -> Floats:
        if not self.centres.shape[0]:
            return np.tile(self.intercept, (X.shape[0], 1))
        if self.kernel.name == "linear":
            block = X @ self._space.X.T
        else:
            block = X[:, self.centres] if self.kernel.name == "precomputed" else self.kernel.call(X, self.centres)
        values = np.ascontiguousarray((self.weights @ block.T).T) + self.intercept
        if not np.isfinite(values).all():
            raise self._overflow()
        return values

    def _overflow(self) -> ValueError:
        return ValueError(f"The {self.kernel.name} kernel overflows on X, whose values are too large for this model.")

    @cached_property
    def _space(self) -> Space:
        return Space(self.kernel, self.centres)

    @cached_property
    def _exact(self) -> Evaluator:
        return Evaluator(self._space.tiler(), self.weights, self.intercept)

    @cached_property
    def _screened(self) -> Evaluator | None:
        if self.kernel.name not in ("rbf", "poly") or not self._space.allows_single:
            return None
        screen = _screen(self._space, abs(self.weights))
        weights = sp.vstack([self.weights, sp.csr_array(screen.mass_weights[None])], format="csr")
        return Evaluator(self._space.tiler(single=True), weights, self.intercept, screen)


def _screen(space: Space, sizes: Any) -> Screen:
    """Bound the worst-case error of float32, given the absolute weights."""
    kernel = space.kernel
    depth = int(np.diff(space.X.indptr).max()) if space.sparse else summation_depth(space.X.shape[1])
    roundings = depth + METRIC_ROUNDINGS
    underflow = float(np.finfo(np.float32).tiny) / ROUNDOFF * sizes.shape[1]
    if kernel.name == "poly":
        # The error is a few roundings of lengths[j] * length(x).
        error = ROUNDOFF * (kernel.degree * roundings + SUM_ROUNDINGS)
        most = error * (sizes @ space.lengths) + underflow * space.lengths.max()
        return Screen(abs(kernel.coef0), kernel.gamma, kernel.degree / 2, np.zeros(sizes.shape[1]), np.inf, most)
    # K is off by at most own[j] + growth * norm(x) of itself, and that is at most stretch[j] * (base + growth * norm).
    growth = ROUNDOFF * roundings * kernel.gamma
    own = ROUNDOFF * SUM_ROUNDINGS + growth * space.norms
    base = float(own.mean())
    stretch = np.maximum(1, own / base)
    mass_weights = sizes.max(axis=0).toarray().ravel() * stretch
    least = LEAST_KERNEL / ROUNDOFF * float(mass_weights.sum()) + underflow
    return Screen(base, growth, 1.0, mass_weights, least, sizes @ stretch + least)
