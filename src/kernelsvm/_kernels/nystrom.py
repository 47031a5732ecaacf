"""The Nystrom approximation: f is confined to the span of K(., c) for a few centres c.

With K(C, C) = L L', that is a linear model of the features L^-1 K(C, x).
"""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from kernelsvm._kernels.forms import as_form
from kernelsvm._kernels.functions import Kernel
from kernelsvm._kernels.matrix import KernelMatrix
from kernelsvm._kernels.pivoted_cholesky import PartialCholesky
from kernelsvm._linalg.blocked import require_memory, row_sum
from kernelsvm._runtime.core import Threads
from kernelsvm._runtime.imports import blas
from kernelsvm._types import Floats, Indices, Matrix

# The factor, a solver's scatter matrix and their copies make this many matrices of centres by centres.
SQUARE_MATRICES = 4
# L L' misses K(C, C) by more than this share only if that is indefinite.
MISFIT = 1e-5


def choose_centres(n_rows: int, count: int, weights: Floats | None, generator: "np.random.Generator") -> Indices:
    """Draw distinct rows, in proportion to their weights."""
    if weights is None:
        return np.sort(generator.choice(n_rows, min(count, n_rows), replace=False))
    chances = weights / weights.sum()
    count = min(count, int(np.count_nonzero(chances)))
    return np.sort(generator.choice(n_rows, count, replace=False, p=chances))


class Basis(NamedTuple):
    """Centres whose kernel functions are independent, and the lower Cholesky factor of their kernel matrix."""

    kernel: Kernel
    centres: Matrix
    root: Floats
    # These are the centres' positions among the candidates.
    kept: Indices

    @classmethod
    def of(cls, kernel: Kernel, candidates: Matrix, threads: Threads) -> "Basis":
        """Keep those of the checked rows `candidates` that are not, to rounding, combinations of the others."""
        m = candidates.shape[0]
        require_memory(SQUARE_MATRICES * m * m, f"n_centers={m:,}", "Use fewer centres.")
        K, rows = KernelMatrix(kernel, candidates), np.arange(m, dtype=np.intp)
        cholesky = PartialCholesky(K, rows, np.ones(m), m, threads)
        while cholesky.grow():
            pass
        F, probe = cholesky.factor, np.random.default_rng(0).standard_normal(m)
        product = K.columns(rows, threads).multiply(rows, probe)
        if not F.size and not product.any():
            return cls(kernel, candidates[:1].copy(), np.ones((1, 1)), rows[:1])
        misfit = product - row_sum(row_sum(probe, F), F.T)
        if not np.abs(misfit).max() <= MISFIT * np.abs(product).max():
            raise ValueError(
                f"n_centers needs a positive semi-definite kernel, and this {kernel.name} kernel is not. "
                "Use another kernel, or n_centers=None."
            )
        return cls(kernel, candidates[cholesky.pivots], np.asfortranarray(F[cholesky.pivots]), cholesky.pivots)

    def values(self, X: Matrix, threads: Threads, out: Floats | None = None) -> Floats:
        """Return K(X, C) for a block of rows, in `out` or in a new C-ordered array."""
        out = np.empty((X.shape[0], len(self.root))) if out is None else out
        if self.kernel.function:
            out[:] = self.kernel.call(X, self.centres)
            return out
        m, sparse = len(self.root), sp.issparse(self.centres)
        parts = [self.centres, as_form(X, sparse)]
        points = sp.vstack(parts, format="csr") if sparse else np.vstack(parts)
        rows = np.arange(points.shape[0], dtype=np.intp)
        return KernelMatrix(self.kernel, points).columns(rows[:m], threads).rows(rows[m:], out)

    def features(self, X: Matrix, threads: Threads) -> Floats:
        """Return the features of a block of rows."""
        return self.whiten(self.values(X, threads))

    def whiten(self, values: Floats) -> Floats:
        """Turn rows of kernel values, which may be overwritten, into features."""
        return blas.dtrsm(1, self.root, values.T, lower=True, overwrite_b=True).T

    def dual(self, coef: Floats) -> Floats:
        """Turn weights on the features into weights on the centres."""
        return blas.dtrsm(1, self.root, coef, lower=True, trans_a=True)
