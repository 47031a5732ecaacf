"""Repeated rows, solved as one row whose bound is the sum of theirs. The optimal function is the same."""

import numpy as np

from kernelsvm._kernels.matrix import KernelMatrix
from kernelsvm._runtime import costs
from kernelsvm._runtime.fast_paths import is_on
from kernelsvm._solver.dual import Dual, DualSolution, DualSolver, padded
from kernelsvm._solver.limits import Limits
from kernelsvm._training.find_duplicates import first_occurrences
from kernelsvm._training.islands import solver_for_islands
from kernelsvm._types import Floats, Indices


def make_solver(K: KernelMatrix, rows: Indices, y: Floats, limits: Limits, n_solves: int) -> DualSolver:
    """Return a solver for problems in which the linear term and the sign of a row's variables depend only on its y."""
    if len(rows) >= costs.MERGING_ROWS and K.kernel.is_builtin and is_on("duplicates") and _norms_repeat(K, rows):
        first = first_occurrences(K.points, K.norms, rows, y)
        is_first = first == np.arange(len(rows))
        if np.count_nonzero(~is_first) >= costs.MERGING_SHARE * len(rows):
            return MergingSolver(solver_for_islands(K, rows[is_first], limits, n_solves), rows, first)
    return solver_for_islands(K, rows, limits, n_solves)


def _norms_repeat(K: KernelMatrix, rows: Indices) -> bool:
    """Tell whether enough rows could be repeats, without reading the rows themselves."""
    norms = np.sort(K.norms[rows])
    return bool(np.count_nonzero(norms[1:] == norms[:-1]) >= costs.MERGING_SHARE * len(rows))


class MergingSolver:
    """A `DualSolver` for `rows`, where row k repeats row ``first[k]``. It wraps one for the distinct rows."""

    def __init__(self, inner: DualSolver, rows: Indices, first: Indices) -> None:
        self.K, self.rows, self.limits = inner.K, rows, inner.limits
        self.largest_diagonal = inner.largest_diagonal
        is_first = first == np.arange(len(rows))
        self._inner = inner
        # These are the positions of the distinct rows, and each row's number among them.
        self._distinct, self._merged = np.flatnonzero(is_first), (is_first.cumsum() - 1)[first]

    def solve(self, dual: Dual, tol: float, start: DualSolution | Floats | None) -> DualSolution:
        """Solve the merged problem, and share out each of its variables."""
        distinct, merged = self._distinct, self._merged
        if len(dual.bound) > len(merged):
            distinct, merged = np.r_[distinct, distinct + len(merged)], np.r_[merged, merged + len(distinct)]
        if isinstance(start, DualSolution):
            start = start._replace(beta=_sums(merged, start.beta), K_beta=padded(start.K_beta[self._distinct]))
        elif start is not None:
            start = _sums(merged, np.clip(start, np.minimum(dual.bound, 0), np.maximum(dual.bound, 0)))
        bound = _sums(merged, dual.bound)
        solution = self._inner.solve(Dual(dual.linear_term[distinct], bound, dual.totals), tol, start)
        beta = _share_out(solution.beta, bound, merged, dual.bound)
        return solution._replace(beta=beta, K_beta=padded(solution.K_beta[self._merged]))


def _sums(merged: Indices, values: Floats) -> Floats:
    return np.asarray(np.bincount(merged, values), dtype=np.float64)


def _share_out(totals: Floats, total_bounds: Floats, merged: Indices, bound: Floats) -> Floats:
    """Fill each variable to its bound before the next of its duplicates, so that few are free or support vectors."""
    is_full = totals == total_bounds
    beta = np.where(is_full[merged], bound, totals[merged])
    members = np.flatnonzero(((totals != 0) & ~is_full & (np.bincount(merged) > 1))[merged])
    left = dict(zip(merged[members].tolist(), totals[merged[members]].tolist(), strict=True))
    for v, group, most in zip(members.tolist(), merged[members].tolist(), bound[members].tolist(), strict=True):
        beta[v] = share = min(left[group], most, key=abs)
        left[group] -= share
    return beta
