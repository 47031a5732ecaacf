"""A low-rank factor S K S ~ F F', by randomly pivoted Cholesky.

Pivots are drawn in proportion to the diagonal that is still unexplained (Chen, Epperly, Tropp and Webber,
arXiv 2207.06503). They are drawn a block at a time, and those that nearly repeat others of their block are dropped.
"""

from functools import partial

import numpy as np

from kernelsvm._kernels.matrix import KernelMatrix
from kernelsvm._linalg.blocked import spans
from kernelsvm._linalg.products import add_product, forward_substitute
from kernelsvm._runtime.core import Threads
from kernelsvm._runtime.imports import scipy_linalg
from kernelsvm._types import Array, Floats, Indices

# This many pivots are drawn at once: enough for fast matrix products, and few enough to stay adaptive.
CANDIDATES = 128
# A candidate is dropped if the others of its block leave less than this share of it unexplained.
REDUNDANT = 0.01
# The unexplained diagonal may be off by this many units in the last place.
ROUNDINGS = 64


class PartialCholesky:
    """Columns of F, added on demand.

    Parameters
    ----------
    K : KernelMatrix
    rows : ndarray
        The rows and columns of K to use.
    scale : ndarray
        The diagonal of S.
    most : int
        The largest rank. Memory is touched only as the rank grows.
    float32 : bool
        Work in float32.
    """

    def __init__(
        self, K: KernelMatrix, rows: Indices, scale: Floats, most: int, threads: Threads, float32: bool = False
    ) -> None:
        dtype = np.float32 if float32 else np.float64
        self._rows, self._scale, self._threads = rows, scale.astype(dtype), threads
        self._make_columns = partial(K.columns, threads=threads, float32=float32)
        self._factor = np.empty((len(rows), most), dtype, order="F")
        self._columns = self._make_columns(rows)
        self._generator = np.random.default_rng(0)
        self.pivots = np.zeros(0, np.intp)
        if K.kernel.is_radial or K.kernel.is_linear:
            diagonal = K.sqrt_diagonal[rows] ** 2
        else:
            diagonal = np.concatenate(
                [self._block(part).diagonal().copy() for part in map(rows.__getitem__, spans(len(rows), CANDIDATES))]
            )
        self.unexplained = diagonal * scale**2
        self._noise = ROUNDINGS * np.finfo(dtype).eps * np.abs(self.unexplained)

    @property
    def factor(self) -> Array:
        """F, in Fortran order. Its rows `pivots` form a lower triangle."""
        return self._factor[:, : len(self.pivots)]

    def _block(self, points: Indices) -> Array:
        return self._make_columns(points).rows(points)

    def grow(self) -> int:
        """Add a block of columns and return their number, which is 0 once F is full or exact."""
        rank, added = len(self.pivots), 0
        while not added:
            chances = np.where(self.unexplained > self._noise, self.unexplained, 0)
            count = min(CANDIDATES, self._factor.shape[1] - rank, int(np.count_nonzero(chances)))
            if not count:
                return 0
            pivots, triangle = self._sift(self._generator.choice(len(chances), count, False, chances / chances.sum()))
            added = len(pivots)
        new = self._factor[:, rank : rank + added]
        self._columns.rows(self._rows[pivots], new.T)
        if (self._scale != 1).any():
            new *= self._scale[:, None]
            new *= self._scale[pivots]
        if rank:
            add_product(new.T, -self.factor.T.take(pivots, axis=1), self.factor.T, self._threads)
        forward_substitute(triangle.T, new.T, self._threads)
        self.unexplained -= np.einsum("ij,ij->i", new, new)
        self.unexplained[pivots] = 0
        self.pivots = np.concatenate([self.pivots, pivots])
        return added

    def _sift(self, candidates: Indices) -> tuple[Indices, Array]:
        """Return the candidates worth keeping, and the Cholesky factor of their unexplained block."""
        known, scale = self.factor.T.take(candidates, axis=1), self._scale[candidates]
        block = scale[:, None] * self._block(self._rows[candidates]) * scale
        if known.size:
            add_product(block, -known, known, self._threads)
        self.unexplained[candidates] = block.diagonal()
        real = np.flatnonzero(block.diagonal() > self._noise[candidates])
        if not len(real):
            return real, block
        block = block[np.ix_(real, real)]
        pstrf = scipy_linalg.get_lapack_funcs("pstrf", (block,))
        least = max(REDUNDANT * block.diagonal().mean(), self._noise[candidates[real]].min())
        triangle, order, count, _ = pstrf(block, tol=least, lower=True)
        return candidates[real[order[:count] - 1]], triangle[:count, :count]
