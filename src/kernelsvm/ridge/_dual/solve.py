"""Kernel ridge regression: the choice of solver, and conjugate gradients on the dual system."""

import contextlib
import math
from functools import cache, partial

import numpy as np

from kernelsvm._kernels.functions import Kernel
from kernelsvm._kernels.locality import LocalProduct
from kernelsvm._kernels.matrix import in_float32_range
from kernelsvm._kernels.pivoted_cholesky import PartialCholesky
from kernelsvm._kernels.symmetric_product import SymmetricProduct
from kernelsvm._linalg.blocked import has_room
from kernelsvm._linalg.cg import MOST_ITERATIONS, CGResult, NotDefiniteError, conjugate_gradients, warn_if_short
from kernelsvm._runtime import costs
from kernelsvm._runtime.memory import available_bytes
from kernelsvm._types import Array, Floats
from kernelsvm.ridge._dual.direct import cholesky_doubles, solve_directly
from kernelsvm.ridge._dual.plan import Plan, Planner
from kernelsvm.ridge._dual.preconditioner import Preconditioner
from kernelsvm.ridge._dual.system import KernelSystem
from kernelsvm.ridge._dual.vecchia import find_neighbourhoods
from kernelsvm.ridge._problem import Problem, Solution, by_alpha

# Up to this ratio of the trace to alpha, float32's rounding stays below alpha.
FLOAT32_CONDITION = 5e6
# The preconditioner's alpha is at least this many times the matrix's rounding error.
LEAST_SHIFT = 1e3


def solve_dual(kernel: Kernel, problem: Problem, solver: str) -> Solution:
    """Fit any kernel. "auto" tries conjugate gradients for as long as they promise to beat a factorisation."""
    system = KernelSystem(kernel, problem)
    if solver == "cg" or (solver == "auto" and not has_room(cholesky_doubles(system.size))):
        result = _iterate(system, may_store=solver == "auto", competes=False)
        assert result is not None
        warn_if_short(result, problem.tol)
        return system.solution("cg", result.X, problem.alphas, result.n_iter)
    if solver == "auto" and system.size > costs.ALWAYS_FACTORED_ROWS and problem.alphas.min() > system.noise:
        with contextlib.suppress(NotDefiniteError):
            if result := _iterate(system, may_store=True, competes=True):
                return system.solution("cg", result.X, problem.alphas, result.n_iter)
    return solve_directly(system)


def _iterate(system: KernelSystem, may_store: bool, competes: bool) -> CGResult | None:
    """Solve for every alpha. If it `competes` with the direct solver, give up where that would be better."""
    C, n_iter, residual = np.empty(system.B.shape), 1, 0.0
    system.K.detect_structure(system.problem.threads)
    for alpha, targets in by_alpha(system.problem.alphas):
        attempt = partial(_attempt, system, alpha, system.B[:, targets], may_store, competes)
        result = None
        if system.K.allows_float32 and in_float32_range(alpha) and system.trace < FLOAT32_CONDITION * alpha:
            with contextlib.suppress(NotDefiniteError):
                result = attempt(float32=True)
                if result is None:
                    return None
        if result is None or result.stalled:
            result = attempt(float32=False)
        if result is None or (competes and not result.residual <= system.problem.tol):
            return None
        C[:, targets], n_iter, residual = result.X, max(n_iter, result.n_iter), max(residual, result.residual)
    return CGResult(C, n_iter, residual)


def _attempt(
    system: KernelSystem, alpha: float, B: Floats, may_store: bool, competes: bool, float32: bool
) -> CGResult | None:
    """Plan and run conjugate gradients for one alpha. With `float32`, use float32 where it is faster."""
    problem, planner = system.problem, Planner(system, B.shape[1], float32, may_store)
    shift = max(alpha, LEAST_SHIFT * system.noise) or 1.0
    budget = planner.cholesky_cycles() if competes else math.inf
    F, plan = _low_rank_factor(system, shift, planner, budget, float32)
    if plan.iteration_cycles > budget:
        return None
    neighbourhoods = find_neighbourhoods(system, F) if plan.vecchia else []
    precondition = Preconditioner(system, F, shift, neighbourhoods)
    del F

    @cache
    def kernel(float32: bool) -> SymmetricProduct | LocalProduct:
        store = plan.stored_bytes == (4 if float32 else 8)
        return system.K.symmetric_product(system.rows, problem.threads, float32, store, split=plan.float32)

    def multiply(V: Floats, rough: bool = False) -> Floats:
        vectors = np.ascontiguousarray((system.scale * system.project(V)).T)
        product = kernel(rough and plan.stored_bytes < 8).multiply(vectors, rough)
        return system.project(system.scale * product.T) + alpha * V

    # The iterations stop once they have cost as much as the direct solver would.
    most = int(min(problem.max_iter or MOST_ITERATIONS, plan.iterations * budget / plan.iteration_cycles + 1))
    rough = partial(multiply, rough=True) if plan.float32 else None
    return conjugate_gradients(multiply, precondition, B, problem.tol, most, rough)


def _low_rank_factor(
    system: KernelSystem, alpha: float, planner: Planner, budget: float, float32: bool
) -> tuple[Array, Plan]:
    """Grow the factor while that saves more than it costs."""
    n = system.size
    room = min(costs.LOW_RANK_BYTES, int(costs.LOW_RANK_MEMORY_SHARE * available_bytes()))
    most = max(1, min(n, costs.LOW_RANK_LIMIT, room // (n * (4 if float32 else 8))))
    cholesky = PartialCholesky(system.K, system.rows, system.scale[:, 0], most, system.problem.threads, float32)
    plan, history = planner.best_plan(0, 1), []
    while added := cholesky.grow():
        # The newest columns are about as long as the largest eigenvalue that is left.
        newest = cholesky.factor[:, -added:]
        left = min(np.einsum("ij,ij->", newest, newest) / added, np.abs(cholesky.unexplained).sum())
        history.append((len(cholesky.pivots), 1 + float(left) / alpha))
        plan = planner.best_plan(*history[-1])
        if plan.setup_cycles > costs.PRECONDITIONER_SHARE * budget or not planner.growth_pays(plan, history):
            break
    return cholesky.factor if len(cholesky.pivots) else np.zeros((n, 1), cholesky.factor.dtype), plan
