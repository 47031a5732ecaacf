"""Fewer columns for a linear problem, or another form of them, so that it can be factored."""

from collections.abc import Callable

import numpy as np

from kernelsvm._kernels.forms import dense_if_full, sparse_if_empty
from kernelsvm._kernels.functions import Linear
from kernelsvm._kernels.used_columns import UsedColumns
from kernelsvm._linalg.blocked import has_room, require_columns
from kernelsvm._runtime import costs
from kernelsvm._types import Floats
from kernelsvm.ridge._dual.direct import Spectrum
from kernelsvm.ridge._dual.system import KernelSystem
from kernelsvm.ridge._primal.design import CentredDesign
from kernelsvm.ridge._primal.least_squares import PRIMAL_MATRICES
from kernelsvm.ridge._problem import Problem, Solution

# A column with this many times the squares of the others would drown them in a kernel matrix.
DOMINANCE = 1e4


def without_empty_columns(
    problem: Problem, share: float | None = None
) -> tuple[Problem, Callable[[Solution], Solution]]:
    """Return the problem on its `UsedColumns`, and the map from its solutions to those of the whole."""
    require_columns(problem.X.shape[1], problem.Y.shape[1])
    used = UsedColumns(problem.X, share, may_be_factored=True)

    def widen(solution: Solution) -> Solution:
        assert solution.coef is not None
        return solution._replace(coef=used.widen(solution.coef.T).T)

    return problem._replace(X=used.X), widen


def ready_to_square(problem: Problem) -> Problem:
    """Return the problem with X dense or sparse, whichever a direct solver is quicker on."""
    X, (n, d) = problem.X, problem.X.shape
    if isinstance(X, np.ndarray):
        return problem._replace(X=sparse_if_empty(X)) if n > d else problem
    return problem._replace(X=dense_if_full(X)) if min(n, d) <= costs.FULL_ROWS_SIDE else problem


def condense(problem: Problem, design: CentredDesign, advice: str) -> tuple[Problem, Callable[[Floats], Floats]]:
    """Return an equivalent problem that is not too wide to factor, and the map from its w to that of `problem`.

    Empty columns go, and the largest stay. The rest give way to at most n columns with the same kernel matrix.
    """
    X, (n, d) = problem.X, problem.X.shape
    if (used := UsedColumns(X, costs.USED_SHARE)).columns is not None:
        narrow = problem._replace(X=used.X)
        condensed, expand_used = condense(narrow, CentredDesign(narrow), advice)
        return condensed, lambda coef: used.widen(expand_used(coef).T).T
    affordable = int(costs.BRIEF_FLOPS / PRIMAL_MATRICES / n / max(n, 1000))
    if d <= max(2 * n, affordable) or (isinstance(X, np.ndarray) and has_room(PRIMAL_MATRICES * n * d)):
        return problem, lambda coef: coef
    sizes = design.squares() + design.weights.sum() * design.mean**2
    order = np.argsort(-sizes)
    count = max(affordable, np.count_nonzero(sizes / DOMINANCE > sizes[order[n]]))
    large, small = np.sort(order[:count]), np.sort(order[count:])
    rest = problem._replace(X=np.ascontiguousarray(X[:, small]) if isinstance(X, np.ndarray) else X[:, small])
    system = KernelSystem(Linear(), rest, may_merge=False)
    spectrum = Spectrum.of(system, advice)
    # The rest is U diag(s) V'. With D = sqrt(weights) U / s, its columns times V are X X' D, and V z is X' D z.
    kept = spectrum.values > spectrum.noise
    D = np.zeros((n, np.count_nonzero(kept)))
    D[system.rows] = system.scale * spectrum.vectors[:, kept] / np.sqrt(spectrum.values[kept])
    centred = CentredDesign(rest)
    columns = D * spectrum.values[kept] / np.where(design.weights > 0, design.weights, 1)[:, None]
    if len(unused := np.flatnonzero(design.weights == 0)):
        columns[unused] = system.centred_values(unused, D[system.rows])

    def expand(coef: Floats) -> Floats:
        whole = np.empty((d, coef.shape[1]))
        whole[large], whole[small] = coef[:count], centred.combine(D @ coef[count:])
        return whole

    kept_columns = X[:, large] if isinstance(X, np.ndarray) else X[:, large].toarray()
    return problem._replace(X=np.hstack([kept_columns, columns])), expand
