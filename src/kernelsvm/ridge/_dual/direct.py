"""The dual system solved with its matrix in memory: by Cholesky, or by eigenvalues if it is singular or indefinite."""

from typing import NamedTuple

import numpy as np

from kernelsvm._linalg.blocked import EPSILON, PANEL, interruptible, require_memory, spans
from kernelsvm._types import Floats
from kernelsvm.ridge._dual.system import KernelSystem
from kernelsvm.ridge._problem import by_alpha

NOISE_MARGIN = 4  # eigenvalues within this factor of the matrix's rounding error count as zero
EIGEN_MATRICES = 5  # the matrix, its eigenvectors, and LAPACK's copy and workspace


def noise(system: KernelSystem) -> float:
    """Return how far rounding may have moved an eigenvalue of the system."""
    return NOISE_MARGIN * EPSILON * system.trace


def cholesky_doubles(size: int) -> float:
    """Return the memory that `by_cholesky` takes."""
    return size * (size + PANEL) / 2


def by_cholesky(system: KernelSystem, least_eigenvalue: float) -> Floats | None:
    """Return c, or None if A + alpha I has an eigenvalue below the given one."""
    require_memory(
        cholesky_doubles(system.size), f"The dual solver on {system.size:,} rows", "Use solver='cg' or n_centers."
    )
    C = np.empty(system.B.shape)
    for alpha, targets in by_alpha(system.problem.alphas):
        factor = system.triangle()
        surely_regular = system.K.kernel.is_positive_definite and alpha > least_eigenvalue
        if not (factor.factor(alpha) and (surely_regular or factor.exceeds(least_eigenvalue))):
            return None
        C[:, targets] = factor.solve(system.B[:, targets])
        del factor  # before the next is made
    return C


class Spectrum(NamedTuple):
    """A = vectors diag(values) vectors', without the direction that an intercept removes."""

    values: Floats
    vectors: Floats
    noise: float

    @classmethod
    def of(cls, system: KernelSystem, advice: str) -> "Spectrum":
        """Decompose the system's matrix. `advice` ends the error if memory is short."""
        n = system.size
        require_memory(EIGEN_MATRICES * n * n, f"An eigendecomposition for {n:,} rows", advice)
        A = np.zeros((n, n))
        for rows in spans(n, PANEL):
            A[rows, : rows.stop] = system.panel(rows)
        if system.problem.fit_intercept:
            values, vectors = _eigh_across(A, system.unit[:, 0])
        else:
            values, vectors = interruptible(np.linalg.eigh, A)
        error = max(noise(system), NOISE_MARGIN * EPSILON * np.abs(values).sum())
        values[np.abs(values) <= error] = 0
        return cls(values, vectors, error)

    def inverses(self, alphas: Floats) -> Floats:
        """Return the eigenvalues of the pseudo-inverse of A + alpha I, a column for each alpha."""
        shifted = self.values[:, None] + alphas
        return np.divide(1, shifted, out=np.zeros(shifted.shape), where=np.abs(shifted) > self.noise)

    def solve(self, B: Floats, alphas: Floats) -> Floats:
        """Return the least-squares solutions of least norm, with an alpha for each column of B."""
        return self.vectors @ (self.inverses(alphas) * (self.vectors.T @ B))


def _eigh_across(A: Floats, unit: Floats) -> tuple[Floats, Floats]:
    """Decompose A, given by its lower half, in the space at right angles to its null vector `unit`.

    The reflection I - m m' turns `unit` into the first axis, so no other null vector can mix with it.
    """
    mirror = unit.copy()
    mirror[0] += 1
    mirror /= np.sqrt(mirror[0])
    pull = A[:, 0] / np.sqrt(1 + unit[0])  # A m
    pull -= (pull @ mirror) / 2 * mirror
    blocks = spans(len(A), PANEL)
    for rows in blocks:
        A[rows] -= mirror[rows, None] * pull + pull[rows, None] * mirror
    values, inner = interruptible(np.linalg.eigh, A[1:, 1:])
    vectors, along = A[:, 1:], mirror[1:] @ inner
    vectors[0], vectors[1:] = 0, inner
    for rows in blocks:
        vectors[rows] -= mirror[rows, None] * along
    return values, vectors


def solve_directly(system: KernelSystem) -> Floats:
    """Return c, whatever the matrix."""
    C = by_cholesky(system, noise(system))
    if C is None:
        spectrum = Spectrum.of(system, "K + alpha I is singular or indefinite: raise alpha or use another kernel.")
        C = spectrum.solve(system.B, system.problem.alphas)
    return C
