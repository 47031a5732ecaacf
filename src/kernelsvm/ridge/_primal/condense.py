"""Fewer columns for a linear problem, so that it can be factored."""

from collections.abc import Callable

import numpy as np

from kernelsvm._kernels.csr import with_arrays
from kernelsvm._kernels.functions import Linear
from kernelsvm._linalg.blocked import has_room, require_columns
from kernelsvm._runtime import costs
from kernelsvm._types import Floats
from kernelsvm.ridge._dual.direct import Spectrum
from kernelsvm.ridge._dual.system import KernelSystem
from kernelsvm.ridge._primal.design import CentredDesign
from kernelsvm.ridge._primal.least_squares import PRIMAL_MATRICES
from kernelsvm.ridge._problem import Problem

# If no more than this share of the columns hold any value, a copy without the others pays.
USED_SHARE = 0.9
# A column with this many times the squares of the others would drown them in a kernel matrix.
DOMINANCE = 1e4


def without_empty_columns(problem: Problem) -> tuple[Problem, Callable[[Floats], Floats]]:
    """Return the problem on the columns in use, if enough are empty, and the map from its w to the whole."""
    X, (n, d) = problem.X, problem.X.shape
    # The estimator transposes the whole w, which copies it unless there is only one target.
    require_columns(d, 1 if problem.Y.shape[1] == 1 else 2 * problem.Y.shape[1])
    if isinstance(X, np.ndarray):
        is_used = X.any(axis=0)
    else:
        is_used = np.zeros(d, bool)
        is_used[X.indices] = True
    used = np.flatnonzero(is_used)
    if not 0 < len(used) <= USED_SHARE * d:
        return problem, lambda coef: coef

    def widen(coef: Floats) -> Floats:
        whole = np.zeros((d, coef.shape[1]))
        whole[used] = coef
        return whole

    if isinstance(X, np.ndarray):
        return problem._replace(X=X.take(used, axis=1)), widen
    numbers = np.empty(d, X.indices.dtype)
    numbers[used] = np.arange(len(used))
    return problem._replace(X=with_arrays(X, X.data, numbers.take(X.indices), X.indptr, (n, len(used)))), widen


def condense(problem: Problem, design: CentredDesign, advice: str) -> tuple[Problem, Callable[[Floats], Floats]]:
    """Return an equivalent problem that is not too wide to factor, and the map from its w to that of `problem`.

    Empty columns go, and the largest stay. The rest give way to at most n columns with the same kernel matrix.
    """
    X, (n, d) = problem.X, problem.X.shape
    narrow, widen = without_empty_columns(problem)
    if narrow is not problem:
        condensed, expand_used = condense(narrow, CentredDesign(narrow), advice)
        return condensed, lambda coef: widen(expand_used(coef))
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
