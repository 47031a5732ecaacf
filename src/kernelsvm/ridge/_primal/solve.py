"""The linear kernel: which solver to use, and the steps between w and the dual coefficients."""

from functools import partial

import numpy as np

from kernelsvm._kernels.functions import Linear
from kernelsvm._linalg.blocked import BRIEF_FLOPS, fits, require_memory, row_blocks
from kernelsvm._linalg.cg import MOST_ITERATIONS, conjugate_gradients, warn_if_short
from kernelsvm._types import Floats
from kernelsvm.ridge._dual.direct import by_cholesky, cholesky_doubles, solve_directly
from kernelsvm.ridge._dual.system import KernelSystem
from kernelsvm.ridge._primal.least_squares import LEAST_EIGENVALUE, Reduced, checked, solve_primal
from kernelsvm.ridge._primal.summary import summarise
from kernelsvm.ridge._problem import Problem, Solution, by_alpha, mean_row

PRIMAL_MATRICES = 6  # the root, its scaled copy, and the singular vectors with their workspace
SPARSE_ITERATIONS = 300  # what CG typically takes on sparse data
SPARSE_FLOPS = 100  # dense operations that take as long as one iteration does on one stored value


class Design:
    """X less its weighted mean, which is never formed in full."""

    def __init__(self, problem: Problem) -> None:
        self.X, (n, d) = problem.X, problem.X.shape
        self.weights = np.ones(n) if problem.weights is None else problem.weights
        self.is_dense = isinstance(self.X, np.ndarray)
        self.blocks = row_blocks(n, d)
        self.mean, self.y_mean = np.zeros(d), np.zeros(problem.Y.shape[1])
        if problem.fit_intercept:
            self.y_mean = mean_row(problem.Y, problem.weights)
            for _ in range(2):  # the second pass removes the rounding error of the first
                self.mean = self.mean + self.combine(self.weights[:, None] / self.weights.sum())[:, 0]

    def block(self, rows: slice) -> Floats:
        """Return some centred rows, dense."""
        return (self.X[rows] if self.is_dense else self.X[rows].toarray()) - self.mean

    def project(self, W: Floats) -> Floats:
        """Return (X - mean) W."""
        if self.is_dense:
            return np.concatenate([self.block(rows) @ W for rows in self.blocks])
        return self.X @ W - np.einsum("i,ij->j", self.mean, W)

    def combine(self, A: Floats) -> Floats:
        """Return (X - mean)' A."""
        if self.is_dense:
            return sum((self.block(rows).T @ A[rows] for rows in self.blocks), np.zeros((1, 1)))
        return self.X.T @ A - self.mean[:, None] * A.sum(axis=0)

    def squares(self) -> Floats:
        """Return the weighted sum of squares of each centred column."""
        if self.is_dense:
            return sum((self.weights[rows] @ self.block(rows) ** 2 for rows in self.blocks), np.zeros(1))
        return np.maximum(0, self.X.power(2).T @ self.weights - self.weights.sum() * self.mean**2)


def solve_linear(problem: Problem, solver: str) -> Solution:
    """Fit the linear kernel. The result has `dual` too, unless "cg" met an alpha of 0."""
    n, d = problem.X.shape
    if solver == "auto":
        solver = _choose(problem)
        if solver == "dual" and isinstance(problem.X, np.ndarray) and fits(PRIMAL_MATRICES * n * d):
            system = KernelSystem(Linear(), problem)
            C = by_cholesky(system, LEAST_EIGENVALUE * system.trace / system.size)
            return _by_primal(problem) if C is None else with_coef(problem, system.solution("dual", C))
    if solver == "dual":
        system = KernelSystem(Linear(), problem)
        return with_coef(problem, system.solution("dual", solve_directly(system)))
    return _by_primal(problem) if solver == "primal" else _by_cg(problem)


def _choose(problem: Problem) -> str:
    X, (n, d) = problem.X, problem.X.shape
    direct, doubles = ("primal", PRIMAL_MATRICES * d * d) if d <= n else ("dual", cholesky_doubles(n))
    if not fits(doubles):
        return "cg"
    if isinstance(X, np.ndarray) or not problem.alphas.all():
        return direct
    iterative_flops = SPARSE_ITERATIONS * SPARSE_FLOPS * (X.nnz + n + d) * len(problem.alphas)
    return direct if min(n, d) ** 3 / 3 <= max(iterative_flops, BRIEF_FLOPS) else "cg"


def _by_primal(problem: Problem) -> Solution:
    X, Y, weights, (n, d) = problem.X, problem.Y, problem.weights, problem.X.shape
    require_memory(PRIMAL_MATRICES * min(n, d) * d, f"The primal solver on {d:,} features", "Use solver='cg'.")
    summary_of, alphas = partial(summarise, X, Y, weights, problem.fit_intercept), problem.alphas
    if alphas.all():
        return with_dual(problem, solve_primal(summary_of, alphas, only_rooted=d > 2 * n))
    reduced, design = Reduced.of(checked(summary_of(True)), len(alphas)), Design(problem)
    coef, (values, vectors, _) = reduced.solve(alphas), reduced.spectrum()
    solution = Solution("primal", design.y_mean - design.mean @ coef, coef)
    dual = with_dual(problem._replace(alphas=np.where(alphas, alphas, 1)), solution).dual
    assert dual is not None
    # Without a penalty, the least a with X'a = w is W X (X'W X)^+ w.
    inverted = vectors @ (vectors.T @ coef[:, alphas == 0] / values[:, None] / values[:, None])
    dual[:, alphas == 0] = design.weights[:, None] * design.project(inverted)
    return solution._replace(dual=dual)


def _by_cg(problem: Problem) -> Solution:
    """Solve the normal equations by products with X, which from a start at zero gives the least norm."""
    design, (n, d) = Design(problem), problem.X.shape
    weights, coef, n_iter = design.weights[:, None], np.empty((d, len(problem.alphas))), 1
    with np.errstate(over="ignore", invalid="ignore"):
        squares, B = design.squares()[:, None], design.combine(weights * (problem.Y - design.y_mean))
    if not (np.isfinite(squares).all() and np.isfinite(B).all()):
        raise ValueError("The sums of squares overflow. Scale X, y or sample_weight.")
    for alpha, targets in by_alpha(problem.alphas):
        # Scaling the columns would change the least norm, and scatter the eigenvalues that a wide X leaves at alpha.
        scale = 1 / np.sqrt(squares + alpha) if alpha and d <= n else 1 / np.sqrt(squares.max() + alpha or 1)

        def multiply(V: Floats, alpha: float = alpha, scale: Floats = scale) -> Floats:
            return scale * (design.combine(weights * design.project(scale * V)) + alpha * scale * V)

        most = problem.max_iter or MOST_ITERATIONS
        result = conjugate_gradients(multiply, lambda R: R, scale * B[:, targets], problem.tol, most)
        warn_if_short(result, problem.tol)
        coef[:, targets], n_iter = scale * result.X, max(n_iter, result.n_iter)
    return with_dual(problem, Solution("cg", design.y_mean - design.mean @ coef, coef, n_iter=n_iter))


def with_coef(problem: Problem, solution: Solution) -> Solution:
    """Add w = X'a to a dual solution."""
    assert solution.dual is not None
    design = Design(problem)
    coef = design.combine(solution.dual)
    return solution._replace(coef=coef, intercept=design.y_mean - design.mean @ coef)


def with_dual(problem: Problem, solution: Solution) -> Solution:
    """Add the dual coefficients to a primal solution. At the optimum, alpha a = W (y - f(X))."""
    if not problem.alphas.all():
        return solution
    X = problem.X
    parts = [X[rows] for rows in row_blocks(*X.shape)] if X.dtype == np.float32 else [X]  # converted one by one
    fitted = np.concatenate([part @ solution.coef for part in parts])
    residuals = problem.Y - solution.intercept - fitted
    weights = 1 if problem.weights is None else problem.weights[:, None]
    with np.errstate(over="ignore"):
        return solution._replace(dual=weights * residuals / problem.alphas)
