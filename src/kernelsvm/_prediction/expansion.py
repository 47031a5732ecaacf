"""f(x) = sum_j weights[j] K(x, centre_j) + intercept: the form that every fitted model takes."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse as sp

from kernelsvm._kernels.evaluator import Evaluator
from kernelsvm._kernels.functions import Kernel, Linear
from kernelsvm._kernels.matrix import KernelMatrix, as_form
from kernelsvm._kernels.points import Points
from kernelsvm._prediction.votes import count_votes
from kernelsvm._runtime.core import PANEL_SIZE, Threads
from kernelsvm._runtime.threads import make_threads
from kernelsvm._types import Array, Floats, Indices, Matrix

FEW_ROWS = 8  # up to here, rows taken one by one beat a mostly empty panel
SCREENED_ROWS = 2 * PANEL_SIZE  # with fewer, settling one doubtful row costs more than float32 saved
SLAB_ENTRIES = 1 << 21  # the most values held at once when queries must be converted or a kernel called (16 MB)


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
        self._is_compiled = kernel.is_builtin and centres.shape[0] > 0

    @classmethod
    def linear(cls, coef: Matrix, intercept: Floats) -> "Expansion":
        """Return the functions ``X @ coef.T + intercept``."""
        return cls(Linear(), coef, sp.identity(coef.shape[0], format="csr"), intercept)

    def values(self, X: Matrix, n_jobs: int | None) -> Floats:
        """Return every output at every row of X, computed in float64."""
        if not self._runs_compiled(X):
            return self._by_slab(X, self._values_in_python, max(self.weights.shape))
        threads = self._team(X, n_jobs)
        try:
            return self._in_own_form(X, lambda slab: self._exact.values(Points(slab), threads))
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
        threads = self._team(X, n_jobs)
        return self._in_own_form(X, lambda slab: self._settle(slab, threads))

    def _runs_compiled(self, X: Matrix) -> bool:
        """Sparse rows meet dense linear centres in SciPy's product, so that they need not be made dense."""
        if self._is_compiled and self.kernel.is_linear and not isinstance(X, np.ndarray):
            return self._K.sparse
        return self._is_compiled

    def _settle(self, X: Matrix, threads: Threads | None) -> Indices:
        if X.shape[0] >= SCREENED_ROWS and self._screened:
            winners = self._screened.winners(Points(X), threads)
            doubtful = np.flatnonzero(winners < 0)
            if len(doubtful):
                winners[doubtful] = self._exact.winners(Points(X[doubtful]), threads)
        else:
            winners = self._exact.winners(Points(X), threads)
        if (winners[0] if len(winners) == 1 else winners.min()) < 0:
            raise self._overflow()
        return winners

    def _team(self, X: Matrix, n_jobs: int | None) -> Threads | None:
        return None if X.shape[0] <= FEW_ROWS and not self._K.sparse else make_threads(n_jobs)

    def _in_own_form(self, X: Matrix, evaluate: Callable[[Matrix], Array]) -> Array:
        """Evaluate on X, made dense or sparse like the centres."""
        sparse = self._K.sparse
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
        if self.kernel.is_linear:
            block = X @ self._K.X.T
        else:
            block = X[:, self.centres] if self.kernel.is_precomputed else self.kernel.call(X, self.centres)
        values = np.ascontiguousarray((self.weights @ block.T).T) + self.intercept
        if not np.isfinite(values).all():
            raise self._overflow()
        return values

    def _overflow(self) -> ValueError:
        return ValueError(f"The {self.kernel.name} kernel overflows on X, whose values are too large for this model.")

    @cached_property
    def _K(self) -> KernelMatrix:
        return KernelMatrix(self.kernel, self.centres)

    @cached_property
    def _exact(self) -> Evaluator:
        return self._K.evaluator(self.weights, self.intercept)

    @cached_property
    def _screened(self) -> Evaluator | None:
        return self._K.float32_evaluator(self.weights, self.intercept)
