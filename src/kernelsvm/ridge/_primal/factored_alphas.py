"""Leave-one-out on tall rows Z, from a Cholesky factor L of Z'Z + alpha I for each of a few alphas.

Row z has the leverage |L^-1 z|^2. Unlike an eigendecomposition, a factor loses nothing to columns of unlike size.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from kernelsvm._linalg.blocked import column_dots, has_room, thin_slabs
from kernelsvm._runtime import costs
from kernelsvm._runtime.fast_paths import is_on
from kernelsvm._types import Floats
from kernelsvm.ridge._primal.design import CentredDesign
from kernelsvm.ridge._primal.duals import with_dual
from kernelsvm.ridge._primal.eigen import LEAST_DAMPING, are_even
from kernelsvm.ridge._primal.least_squares import PRIMAL_MATRICES
from kernelsvm.ridge._primal.normal_equations import LEAST_EIGENVALUE, factor_shifted
from kernelsvm.ridge._primal.orthogonal import SMALL_DIAGONAL
from kernelsvm.ridge._problem import Errors, Problem, Solution


@dataclass
class FactoredAlphas:
    """For each of a problem's alphas, the coefficients of every target, and one less each row's leverage."""

    problem: Problem
    design: CentredDesign
    coefs: Floats
    diagonals: Floats

    def errors(self) -> Iterator[Errors]:
        """Yield the errors a slab at a time."""
        n_alphas, d, n_targets = self.coefs.shape
        fit = self.design.projector(np.hstack(list(self.coefs)))
        for rows in thin_slabs(len(self.design.Y), d + n_alphas * n_targets):
            residuals = self.design.Y[rows].T - fit(rows).T.reshape(n_alphas, n_targets, -1)
            yield Errors(rows, residuals / self.diagonals[:, None, rows])

    def solve(self, chosen: Floats) -> Solution:
        """Fit with one of the alphas for each target."""
        numbers = (chosen[:, None] == self.problem.alphas).argmax(axis=1)
        coef = self.coefs[numbers, :, np.arange(len(chosen))].T
        return with_dual(self.problem._replace(alphas=chosen), self.design.solution("primal", coef))


def factor_alphas(problem: Problem, design: CentredDesign) -> FactoredAlphas | None:
    """Return None if a decomposition would be quicker, or if the equations or a row's leverage would lose digits."""
    alphas, (n, d) = problem.alphas, problem.X.shape
    if not (is_on("primal_factors") and has_room(PRIMAL_MATRICES * d * d)):
        return None
    squares = design.squares()
    if not _is_quicker(problem, are_even(squares, is_damped=alphas.min() >= LEAST_DAMPING * squares.sum())):
        return None
    scatter, cross = design.scatter
    coefs, diagonals = np.empty((len(alphas), d, problem.Y.shape[1])), np.empty((len(alphas), n))
    # The least alpha is the likeliest to fail.
    for k in alphas.argsort():
        if not (factor := factor_shifted(scatter, alphas[k], problem.threads, LEAST_EIGENVALUE)):
            return None
        coefs[k], whiten = factor.solve(cross), design.projector(factor.whitener())
        lengths = np.concatenate([column_dots(scores.T, scores.T) for scores in map(whiten, design.slabs)])
        diagonals[k] = 1 - design.weights * (lengths + problem.fit_intercept / design.weights.sum())
        if not diagonals[k].min() >= SMALL_DIAGONAL:
            return None
    return FactoredAlphas(problem, design, coefs, diagonals)


def _is_quicker(problem: Problem, is_even: bool) -> bool:
    """Compare the costs, in units of one factor and its inverse. Each alpha has its own pass over the rows."""
    X, d = problem.X, problem.X.shape[1]
    one_pass = (2 * X.size if isinstance(X, np.ndarray) else costs.SPARSE_PASS_FLOPS * X.nnz) / d**2
    decomposition = costs.FACTORED_ALPHAS * (1 if is_even else costs.UNEVEN_DECOMPOSITIONS)
    return bool(len(problem.alphas) * (1 + one_pass) <= decomposition + one_pass)
