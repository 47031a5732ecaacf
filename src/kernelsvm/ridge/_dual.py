"""Kernel ridge regression: which solver to use, and conjugate gradients on the dual system."""

import numpy as np

from .._kernels import Kernel
from .._types import Floats
from ._cg import conjugate_gradients, warn_if_short
from ._direct import cholesky_doubles, solve_directly
from ._linalg import fits
from ._problem import Problem, Solution, by_alpha
from ._system import KernelSystem


def solve_dual(kernel: Kernel, problem: Problem, solver: str) -> Solution:
    """Fit any kernel."""
    system = KernelSystem(kernel, problem)
    if solver == "dual" or (solver == "auto" and fits(cholesky_doubles(system.size))):
        return system.solution("dual", solve_directly(system))
    gram, C, n_iter = system.gram(system.rows), np.empty(system.B.shape), 1
    for alpha, targets in by_alpha(problem.alphas):

        def multiply(V: Floats, alpha: float = alpha) -> Floats:
            products = [gram.multiply(system.rows, column.copy()) for column in (system.scale * V).T]
            return system.project(system.scale * np.column_stack(products)) + alpha * V

        most = problem.max_iter or 10_000
        result = conjugate_gradients(multiply, system.project, system.B[:, targets], problem.tol, most)
        warn_if_short(result, problem.tol)
        C[:, targets], n_iter = result.X, max(n_iter, result.n_iter)
    return system.solution("cg", C, n_iter)
