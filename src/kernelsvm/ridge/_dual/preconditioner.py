"""An approximate inverse of the dual system: S K S + alpha I ~ F F' + (W'W)^-1.

The low-rank F holds the smooth part of the kernel. What it leaves is local, so its inverse has a nearly sparse
Cholesky factor W. Without that step, W is I / sqrt(alpha). With G = W F, Woodbury's identity gives

    W' (I - G (I + G'G)^-1 G') W.
"""

import numpy as np

from kernelsvm._linalg.blocked import column_peaks, slabs_to_square, spans
from kernelsvm._linalg.cg import NotDefiniteError
from kernelsvm._linalg.cholesky import Cholesky, workspace
from kernelsvm._linalg.matvec import MatVec
from kernelsvm._linalg.products import add_product, forward_substitute
from kernelsvm._runtime.core import PANEL_SIZE, Threads
from kernelsvm._types import Array, Floats
from kernelsvm.ridge._dual.system import KernelSystem
from kernelsvm.ridge._dual.vecchia import GROUP, Neighbourhood, VecchiaFactor


class Preconditioner:
    """The approximate inverse for one alpha, in the precision of F. Without `neighbourhoods`, W is a multiple of I."""

    def __init__(self, system: KernelSystem, F: Array, alpha: float, neighbourhoods: list[Neighbourhood]) -> None:
        self._system, (n, rank) = system, F.shape
        G = np.zeros((n, rank + -rank % PANEL_SIZE), F.dtype)
        for rows in spans(n, GROUP):
            G[rows, :rank] = F[rows]
        self._W = VecchiaFactor(system, G, alpha, neighbourhoods) if neighbourhoods else None
        inverse_root = _inverse_root(G, 1 if neighbourhoods else alpha, threads := system.problem.threads)
        self._G, self._core = MatVec(G, threads), MatVec(inverse_root, threads)
        # Confined to the vectors that P keeps, the inverse loses a term of rank one.
        self._excess = self._invert(system.unit) if system.problem.fit_intercept else None

    def _invert(self, R: Floats) -> Floats:
        # Columns of size 1 keep float32 in range.
        sizes = column_peaks(R)
        V = (R / sizes).T
        V = self._W.multiply(V) if self._W else V
        V = V - self._G.project(self._core.combine(self._core.project(self._G.combine(V))))
        V = self._W.multiply_transposed(V) if self._W else V
        return V.T * sizes

    def __call__(self, R: Floats) -> Floats:
        """Return the approximate solution for each column of R, up to a constant factor."""
        Z = self._invert(R)
        if self._excess is not None:
            unit = self._system.unit
            Z -= self._excess * ((unit * Z).sum(axis=0) / (unit * self._excess).sum())
        return Z


def _inverse_root(G: Array, shift: float, threads: Threads) -> Floats:
    """Return R'^-1, where R' R = G'G + shift I."""
    rank = G.shape[1]
    matrix = workspace(rank, rank)
    core = matrix[:rank, :rank]
    # Each slab is squared in G's own precision, and the slabs are added up in float64.
    for rows in slabs_to_square(*G.shape):
        square = np.zeros((rank, rank), G.dtype)
        add_product(square, G[rows], G[rows], threads, upper=True)
        core += square
    np.einsum("ii->i", core)[:] += shift
    if Cholesky(matrix, rank, threads).n_bad_pivots:
        raise NotDefiniteError
    inverse = np.eye(rank)
    forward_substitute(core, inverse, threads)
    return inverse
