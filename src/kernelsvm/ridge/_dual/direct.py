"""The dual system solved with its matrix in memory: by Cholesky, or by eigenvalues if it is singular or indefinite."""

from typing import NamedTuple

import numpy as np

from kernelsvm._linalg.blocked import EPSILON, PANEL, interruptible, require_memory, spans
from kernelsvm._types import Floats
from kernelsvm.ridge._dual.bordered import solution_with_intercept, with_ones
from kernelsvm.ridge._dual.system import NOISE_MARGIN, KernelSystem
from kernelsvm.ridge._problem import ACCURACY, Solution, by_alpha, relative_error, warn_if_inexact

# The matrix, its eigenvectors, and LAPACK's copy and workspace take this many matrices.
EIGEN_MATRICES = 5
SINGULAR = "K + alpha I is singular or nearly so, beside the largest kernel values. Raise alpha, or scale X."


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
        factor = system.lower_half()
        diagonal = factor.diagonal() + alpha
        surely_regular = system.K.kernel.is_positive_definite and alpha > least_eigenvalue
        if not factor.factor(alpha):
            return None
        if not (surely_regular or system.clears(factor.solve, diagonal, least_eigenvalue)):
            return None
        C[:, targets] = factor.solve(system.B[:, targets])
        # This factor must be freed before the next is made.
        del factor
    return C


class Spectrum(NamedTuple):
    """A = vectors diag(values) vectors', without the direction that an intercept removes."""

    system: KernelSystem
    values: Floats
    vectors: Floats
    # These are the right-hand sides in terms of the vectors.
    loadings: Floats
    # Rounding may have moved a value this far.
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
        noise = max(system.noise, NOISE_MARGIN * EPSILON * np.abs(values).sum())
        return cls(system, values, vectors, (system.B.T @ vectors).T, noise)

    def shifted(self, alphas: Floats) -> Floats:
        """Return the eigenvalues of A + alpha I, a column for each alpha. Noise that would drown alpha is left out."""
        is_noise = np.abs(self.values[:, None]) <= self.noise
        return np.where(is_noise & (alphas <= self.noise), 0, self.values[:, None]) + alphas

    def shows_rank(self) -> bool:
        """Tell whether the kernel's rank leaves no room for an eigenvalue that rounding hides."""
        return bool(np.count_nonzero(np.abs(self.values) > self.noise) >= _most_rank(self.system))

    def solve(self, alphas: Floats) -> Floats:
        """Return c for an alpha per target, without the directions that rounding hides. Warn if that is inexact."""
        # If the targets share their alpha, one column of eigenvalues serves them all.
        alphas = alphas[:1] if (alphas == alphas[0]).all() else alphas
        system, shifted = self.system, self.shifted(alphas)
        is_dropped, is_noise = np.abs(shifted) <= self.noise, np.abs(self.values) <= self.noise
        # A hidden direction might have been fitted in full, unless the kernel's rank leaves no room for it.
        # Then it moves no prediction, and is better left out under a tiny alpha.
        uncertainty = 1.0
        if self.shows_rank():
            is_dropped |= is_noise[:, None] & (alphas <= system.tiny_alpha)
            uncertainty = self.noise / np.abs(self.values[~is_noise]).min(initial=np.inf)
        C = self.vectors @ (self.loadings / np.where(is_dropped, np.inf, shifted))
        if is_dropped.any():
            dropped = self.vectors @ (is_dropped * self.loadings)
            error = system.error(C, system.B - dropped, alphas) + uncertainty * relative_error(dropped, system.B)
        else:
            error = system.error(C, system.B, alphas)
        warn_if_inexact(error, SINGULAR)
        return C


def _most_rank(system: KernelSystem) -> float:
    """Return the number of the kernel's features, less the constant one if an intercept removes it."""
    kernel = system.K.kernel
    if not kernel.is_builtin:
        return np.inf
    return kernel.feature_count(system.K.X.shape[1]) - (system.problem.fit_intercept and kernel.coef0 > 0)


def _eigh_across(A: Floats, unit: Floats) -> tuple[Floats, Floats]:
    """Decompose A, given by its lower half, in the space at right angles to its null vector `unit`.

    The reflection I - m m' turns `unit` into the first axis, so no other null vector can mix with it.
    """
    mirror = unit.copy()
    mirror[0] += 1
    mirror /= np.sqrt(mirror[0])
    # As A takes `unit` to zero, A m is a multiple of its first column. The reflected matrix is A - m p' - p m'.
    pull = A[:, 0] / np.sqrt(1 + unit[0])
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


def _may_show_rank(system: KernelSystem) -> bool:
    """Tell whether some eigenvalues are known to be zero, and all the others may be clear of the noise."""
    if (rank := _most_rank(system)) >= system.size:
        return False
    # By interlacing, the smaller half of them add up to no more than the trace without as many of the largest rows.
    half = int(rank) // 2
    return bool(np.sort(system.row_squares())[: system.size - half].sum() > half * system.noise)


def _by_factor(system: KernelSystem) -> tuple[Solution, float] | None:
    """Return the solution from a Cholesky factor, and its error, or None if the matrix is singular."""
    given = system.given
    if given.fit_intercept and system.is_lopsided():
        bordered = KernelSystem(system.K.kernel, with_ones(given)._replace(alphas=np.tile(given.alphas, 2)))
        if found := _by_factor(bordered):
            return solution_with_intercept(given, found[0]), found[1]
    C = by_cholesky(system, system.noise)
    return None if C is None else (system.solution("dual", C, given.alphas), system.error(C, system.B, given.alphas))


def solve_directly(system: KernelSystem) -> Solution:
    """Solve the system, whatever its matrix, and warn if that is inexact."""
    solution, error = _by_factor(system) or (None, np.inf)
    # Eigenvalues do better than a Cholesky factor only where some are known to be zero.
    if solution is None or (not error <= ACCURACY and _may_show_rank(system)):
        spectrum = Spectrum.of(system, "K + alpha I is singular or indefinite: raise alpha or use another kernel.")
        if solution is None or spectrum.shows_rank():
            return system.solution("dual", spectrum.solve(system.given.alphas), system.given.alphas)
    warn_if_inexact(error, SINGULAR)
    return solution
