"""The linear kernel's direct solvers: Cholesky factors, which may give up, and orthogonal ones, which do not."""

from kernelsvm._linalg.blocked import require_memory
from kernelsvm._runtime.fast_paths import is_on
from kernelsvm.ridge._primal.design import CentredDesign
from kernelsvm.ridge._primal.duals import by_dual, with_coef
from kernelsvm.ridge._primal.least_squares import PRIMAL_MATRICES, checked
from kernelsvm.ridge._primal.orthogonal import OrthogonalSolver
from kernelsvm.ridge._primal.squared import by_squares
from kernelsvm.ridge._primal.summary import Summary, summarise
from kernelsvm.ridge._problem import Problem, Solution

ADVICE = "Use solver='cg'."


class DirectSolver:
    """Serves `n_solves` problems that differ only in their alphas, and squares their X at most once."""

    def __init__(self, n_solves: int = 1) -> None:
        self.n_solves = n_solves
        self._summary: Summary | None = None

    def in_primal(self, problem: Problem) -> Solution | None:
        """Solve by a Cholesky factor of X'X + alpha I, or return None."""
        X, Y, weights, alphas, fit_intercept, threads, *_ = problem
        n, d = X.shape
        if not (d <= 2 * n if alphas.all() else d <= n and not alphas.any() and is_on("ordinary")):
            return None
        if self._summary is None:
            require_memory(PRIMAL_MATRICES * min(n, d) * d, f"The primal solver on {d:,} features", ADVICE)
            self._summary = checked(summarise(X, Y, weights, fit_intercept, rooted=False, threads=threads))
        return by_squares(problem, self._summary)

    def in_dual(self, problem: Problem) -> Solution | None:
        """Solve by a Cholesky factor of X X' + alpha I, or return None."""
        problem = problem.by_rows()
        return (found := by_dual(problem)) and with_coef(problem, found)

    def by_orthogonal_factors(self, problem: Problem) -> Solution:
        """Solve, however ill-conditioned the problem is."""
        problem = problem.by_rows()
        return OrthogonalSolver(problem, CentredDesign(problem, self._summary), ADVICE).solve(problem.alphas)
