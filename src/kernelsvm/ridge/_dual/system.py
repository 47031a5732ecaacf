"""The dual problem as one symmetric linear system.

With S = diag(sqrt(weights)), and P the projection that removes the direction S 1 if there is an intercept,

    (P S K S P + alpha I) c = P S y,    a = S c,    b = the weighted mean of y - K a.

Rows without weight are left out.
"""

from functools import cached_property

import numpy as np

from kernelsvm._kernels.columns import KernelColumns
from kernelsvm._kernels.functions import Kernel
from kernelsvm._kernels.matrix import KernelMatrix
from kernelsvm._linalg.blocked import PANEL, Triangle, column_dots, spans
from kernelsvm._types import Array, Floats, Indices
from kernelsvm.ridge._problem import Problem, Solution, mean_row

SYMMETRY_SAMPLE = 32  # rows on which a callable kernel is checked
ASYMMETRY = 1e-5  # relative to the largest entry; a kernel computed in float32 stays within it


class KernelSystem:
    """The matrix A = P S K S P and the right-hand sides `B`."""

    def __init__(self, kernel: Kernel, problem: Problem) -> None:
        self.problem, weights = problem, problem.weights
        self.K = KernelMatrix(kernel, problem.X, centre_linear=problem.fit_intercept)
        self.rows = np.arange(len(problem.Y)) if weights is None else np.flatnonzero(weights)
        self.size = len(self.rows)
        self.scale = np.ones((self.size, 1)) if weights is None else np.sqrt(weights[self.rows, None])
        self.total_weight = float(column_dots(self.scale, self.scale)[0])
        self.unit = self.scale / np.sqrt(self.total_weight)
        self.y_mean = mean_row(problem.Y, weights) * problem.fit_intercept
        with np.errstate(over="ignore", invalid="ignore"):
            self.B = self.project(self.scale * (problem.Y[self.rows] - self.y_mean))
            self.trace = float(((self.scale[:, 0] * self.K.sqrt_diagonal[self.rows]) ** 2).sum())  # or a bound on it
        if not np.isfinite([self.trace, self.total_weight, *column_dots(self.B, self.B)]).all():
            raise ValueError("The sums of squares overflow. Scale X, y or sample_weight.")
        if not kernel.is_builtin:
            self._require_symmetry()

    def _require_symmetry(self) -> None:
        """Check all of a stored kernel, and a sample of a callable one."""
        if self.K.kernel.is_precomputed:
            stored = self.K.X
        else:
            sample = self.rows[:: 1 + self.size // SYMMETRY_SAMPLE].copy()
            stored = self.columns(sample).rows(sample)
        largest = max(stored.max(), -stored.min())
        self.trace = max(self.trace, float(largest * self.scale.max() ** 2))
        blocks = spans(len(stored), PANEL)
        for index, rows in enumerate(blocks):
            if any(
                np.abs(stored[rows, other] - stored[other, rows].T).max() > ASYMMETRY * largest
                for other in blocks[: index + 1]
            ):
                raise ValueError("The kernel matrix must be symmetric, but K[i, j] differs from K[j, i].")

    def columns(self, targets: Indices) -> KernelColumns:
        """Make some columns of K, numbered as in X."""
        return self.K.columns(targets, self.problem.threads)

    def block(self, rows: Indices, columns: Indices, float32: bool) -> Array:
        """Return a block of K, numbered as in the system, and in float32 if `float32`."""
        return self.K.columns(self.rows[columns], self.problem.threads, float32).rows(self.rows[rows])

    def project(self, V: Floats) -> Floats:
        """Return P V."""
        return V - self.unit * np.einsum("i,ij->j", self.unit[:, 0], V) if self.problem.fit_intercept else V

    def kernel_panel(self, rows: slice) -> Floats:
        """Return some rows of K, up to the diagonal."""
        return self.columns(self.rows[rows]).rows(self.rows[: rows.stop]).T

    @cached_property
    def _mean_column(self) -> Floats:
        """K times the weights, over their sum."""
        return self.K.columns(self.rows, self.problem.threads).multiply(self.rows, self.unit[:, 0] ** 2)

    def panel(self, rows: slice, lift: float = 0.0) -> Floats:
        """Return some rows of A, up to the diagonal. The direction that P removes gets the eigenvalue `lift`."""
        panel, columns = self.kernel_panel(rows), slice(rows.stop)
        if self.problem.fit_intercept:
            means = self._mean_column
            panel -= means[columns]
            panel -= means[rows, None] - (means * self.unit[:, 0] ** 2).sum() - lift / self.total_weight
        if self.problem.weights is not None:
            panel *= self.scale[rows]
            panel *= self.scale[columns].T
        return panel

    def triangle(self) -> Triangle:
        """Return A, lifted so that the intercept does not make it singular."""
        return Triangle(self.size, lambda rows: self.panel(rows, lift=self.trace / self.size))

    def solution(self, solver: str, C: Array, n_iter: int = 1) -> Solution:
        """Turn the solutions c into a model."""
        dual = np.zeros(self.problem.Y.shape)
        dual[self.rows] = coefficients = self.scale * self.project(C)
        intercept = self.y_mean - self._mean_column @ coefficients if self.problem.fit_intercept else self.y_mean
        return Solution(solver, intercept, dual=dual, n_iter=n_iter)
