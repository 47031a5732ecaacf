"""From a problem to the fitted attributes of its solution. Nothing here knows an estimator."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike

from kernelsvm._kernels.frame_rows import as_given
from kernelsvm._kernels.functions import Kernel
from kernelsvm._runtime import costs
from kernelsvm._types import Floats, Indices, Matrix
from kernelsvm.ridge import _late as late
from kernelsvm.ridge._problem import Problem, Solution

SOLVERS = ("auto", "primal", "dual", "cg")
# These are scikit-learn's names. Its direct solvers stand for a direct one here, and the rest for "auto".
DIRECT_SOLVERS = ("cholesky", "svd")
ITERATIVE_SOLVERS = ("lsqr", "sparse_cg", "sag", "saga", "lbfgs")


def alpha_per_target(alpha: ArrayLike, n_targets: int) -> Floats:
    """Return a checked `alpha` parameter as one value for each target."""
    alphas = np.array(alpha, dtype=np.float64, ndmin=1)
    if len(alphas) not in (1, n_targets):
        raise ValueError(f"alpha has {len(alphas)} values, but y has {n_targets} target(s).")
    return alphas.repeat(n_targets // len(alphas))


def solve(kernel: Kernel, problem: Problem, solver: str = "auto", drawn: Indices | None = None) -> Solution:
    """Solve a problem exactly, on the rows `drawn` as centres if there are any."""
    if solver in ITERATIVE_SOLVERS:
        solver = "auto"
    elif solver in DIRECT_SOLVERS:
        is_tall = kernel.is_linear and problem.X.shape[0] >= problem.X.shape[1]
        solver = "primal" if is_tall or drawn is not None else "dual"
    if drawn is not None:
        return late.centres.solve_on_centres(kernel, problem, drawn, solver)
    if kernel.is_linear:
        return late.primal.solve_linear(problem, solver)
    return late.dual.solve_dual(kernel, problem, solver)


def solve_for_each_alpha(kernel: Kernel, problem: Problem, drawn: Indices | None) -> Iterator[Solution]:
    """Yield a solution for each of `problem.alphas`. Several go at once, as copies of the targets, and share work."""
    if kernel.is_linear and drawn is None and sp.issparse(problem.X):
        yield from late.primal.solve_each_alpha(problem)
        return
    n_targets = problem.Y.shape[1]
    n_at_once = max(1, costs.SHARED_ALPHA_TARGETS // n_targets)
    for first in range(0, len(problem.alphas), n_at_once):
        alphas = problem.alphas[first : first + n_at_once]
        copies = problem._replace(Y=np.tile(problem.Y, len(alphas)), alphas=alphas.repeat(n_targets))
        solution = solve(kernel, copies, drawn=drawn)
        yield from (solution.part(slice(k * n_targets, (k + 1) * n_targets)) for k in range(len(alphas)))


def fitted_attributes(
    kernel: Kernel, X: Matrix, solution: Solution, is_vector: bool, solver: str = "auto"
) -> dict[str, Any]:
    """Name the parts of a solution on the rows X. With `is_vector`, they have no axis for the targets."""
    if not all(part is None or np.isfinite(part).all() for part in (solution.intercept, solution.coef, solution.dual)):
        raise ValueError("The coefficients overflow. Scale X and y, or raise alpha.")
    fitted: dict[str, Any] = {"_kernel": kernel.as_dict(), "n_iter_": solution.n_iter}
    fitted["solver_"] = solution.solver if solver in SOLVERS else solver
    fitted["intercept_"] = solution.intercept[0] if is_vector else solution.intercept
    if solution.dual is not None:
        fitted["dual_coef_"] = np.ascontiguousarray(solution.dual[:, 0] if is_vector else solution.dual)
    if solution.coef is not None:
        fitted["coef_"] = np.ascontiguousarray(solution.coef[:, 0] if is_vector else solution.coef.T)
    elif not kernel.is_precomputed:
        fitted["X_fit_"] = as_given(X.copy() if solution.centres is None else solution.centres)
    if "gamma" in kernel.parameters:
        fitted["gamma_"] = kernel.public_gamma
    return fitted
