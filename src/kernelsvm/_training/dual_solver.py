"""Solves dual problems on one set of rows, as fast as it can while keeping the KKT gap true.

Float32 kernel values are used while their error is well below the gap. If that error could matter, the rows near the
margin are finished in float64. If that is not enough, the whole problem is.
"""

import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from kernelsvm._kernels.matrix import KernelMatrix
from kernelsvm._runtime import costs
from kernelsvm._runtime.fast_paths import is_on
from kernelsvm._runtime.imports import LateModule
from kernelsvm._smo import Solver
from kernelsvm._solver.dual import GAP_SLACK, Dual, DualSolution, padded, per_row
from kernelsvm._solver.feasible_start import feasible, snap
from kernelsvm._solver.history import History
from kernelsvm._solver.limits import Limits, Outcome
from kernelsvm._solver.variables import Variables
from kernelsvm._training.chunking import solve_in_chunks
from kernelsvm._training.interior_point import interior_point, interior_price
from kernelsvm._training.precision import NEAR, SKIP_ALLOWANCE, Float32Audit, exact_K_beta
from kernelsvm._training.screening import screened_start, screening_pays
from kernelsvm._types import Array, Floats, Indices

if TYPE_CHECKING:
    from kernelsvm._training import descent_start
else:
    descent_start = LateModule("kernelsvm._training.descent_start")

# A problem of up to this many rows costs next to nothing to solve far past tol. A weighted row and a repeated one then
# give the same digits, which is what scikit-learn's estimator checks compare.
TINY_ROWS = 48
TINY_TIGHTENING = 1e-8

# A float32 solve aims at this share of tol, to leave room for its error.
FLOAT32_AIM = 0.9
# Aiming below this share of tol to make more room would cost more than finishing in float64.
LEAST_AIM = 0.4
# Float32 sums stay far from overflow while the coefficients add up to less than this.
FLOAT32_TOTAL = 1e20
# K beta is recomputed at most this often before float64's own rounding is accepted as the limit.
REFRESHES = 3
# An error below this share of tol cannot pile up to matter.
TRIVIAL_ERROR = 1e-3
# Variables that fall from a far greater size lose the last digits of their sum. Beyond this share, it is put right.
MOST_IMBALANCE = 1e-10
# More free variables than this cannot all be off their bounds by rounding alone.
MOST_STRAYS = 8

LIMIT_REACHED = Outcome.OUT_OF_ITERATIONS, Outcome.OUT_OF_TIME


class Stop(NamedTuple):
    """Why and where SMO stopped, and how far rounding may have moved the KKT gap there."""

    outcome: Outcome
    variables: Variables
    gap_error: float


class CheckedSolver:
    """The `DualSolver` that runs SMO and checks its rounding. It expects to be asked about `n_solves` times.

    One that `only_finishes` has little to do but to compute K beta once, so float32 and a large cache would not pay.
    """

    def __init__(
        self, K: KernelMatrix, rows: Indices, limits: Limits, n_solves: int = 1, only_finishes: bool = False
    ) -> None:
        self.K, self.rows, self.limits = K, rows, limits
        self.sqrt_diagonal = K.sqrt_diagonal.take(rows)
        self.largest_diagonal = float(self.sqrt_diagonal.max()) ** 2
        least_rows = costs.FLOAT32_ROWS + costs.FLOAT32_ROWS_PER_SOLVE * (n_solves - 1)
        self._float32 = not only_finishes and K.allows_float32 and len(rows) >= least_rows and is_on("float32")
        cache_bytes = min(limits.cache_bytes, costs.FINISHING_CACHE_BYTES) if only_finishes else limits.cache_bytes
        self._smo = Solver(K, rows, self._float32, limits, cache_bytes)
        self._audit = Float32Audit(K, rows, limits)
        self._descent: descent_start.DescentStart | None = None

    def solve(self, dual: Dual, tol: float, start: DualSolution | Floats | None) -> DualSolution:
        """Do as `DualSolver.solve` says, for a problem within float64's range."""
        if self._float32 and max(dual.totals, default=0) * max(self.largest_diagonal, 1) > FLOAT32_TOTAL:
            self._leave_float32()
        if len(self.rows) <= TINY_ROWS:
            tol *= TINY_TIGHTENING
        stats = self.limits.stats
        stats.skip_allowance = SKIP_ALLOWANCE * tol if self.K.locality else 0
        for _ in range(REFRESHES):
            beta, K_beta = self._begin_afresh(dual, tol) if start is None else self._begin(dual, start)
            stop = self._solve_in_float32(dual, beta, K_beta, tol) if self._float32 else None
            outcome, variables, gap_error = stop or self._solve_in_float64(dual, beta, K_beta, tol)
            if outcome in LIMIT_REACHED or variables.imbalance() <= MOST_IMBALANCE:
                break
            start = beta
        if (variables.n_free <= MOST_STRAYS or dual.by_sign) and snap(dual, beta):
            variables = self._variables(dual, beta, K_beta)
        figures = *variables.summarise(), variables.kkt_gap, gap_error + 2 * stats.skipped_error, outcome
        return DualSolution(beta, K_beta, *figures, self._float32, stats.history)

    def _begin_afresh(self, dual: Dual, tol: float) -> tuple[Floats, Floats]:
        """Return a feasible beta and K beta, from a shortcut towards the optimum if one applies."""
        n, smo = len(self.rows), self._smo
        if self._float32 and screening_pays(self.K, n, smo, dual, self.limits):
            self.limits.stats.history = History()
            if screened := screened_start(self.K, self.rows, smo, dual, tol, self.limits):
                return screened
        beta, K_beta = self._begin(dual, None)
        if self.K.kernel.function and smo.cache.keeps_every_row and n > costs.ONE_CALL_ROWS and is_on("chunking"):
            solve_in_chunks(smo, dual, beta, K_beta, n, tol)
        return beta, K_beta

    def _begin(self, dual: Dual, start: DualSolution | Floats | None) -> tuple[Floats, Floats]:
        """Return a feasible beta near the start, and K beta."""
        n = len(self.rows)
        if isinstance(start, DualSolution) and not self._can_build_on(start):
            start = start.beta
        if isinstance(start, DualSolution):
            known, K_beta = start.beta, start.K_beta.copy()
            self.limits.stats.history = start.history
        else:
            known = np.zeros(len(dual.bound))
            K_beta = padded(known[:n])
            self.limits.stats.history = History()
        if start is None and not any(dual.totals):
            return known, K_beta
        beta = feasible(dual, start if isinstance(start, np.ndarray) else known, K_beta[:n])
        self._smo.add_change(known, beta, K_beta)
        return beta, K_beta

    def _can_build_on(self, start: DualSolution) -> bool:
        """Tell whether a solution's K beta is accurate enough for this solve."""
        has_allowance_left = start.history.skipped_error <= self.limits.stats.skip_allowance / 2
        return has_allowance_left and (self._float32 or not start.float32)

    def _room(self, tol: float, rounding_error: float) -> float:
        """Return the largest KKT gap that is still within the promise when every error is added."""
        return GAP_SLACK * tol - rounding_error - 2 * self.limits.stats.skip_allowance

    def _variables(self, dual: Dual, beta: Floats, K_beta: Floats) -> Variables:
        return Variables(dual, beta, K_beta, self.sqrt_diagonal)

    def _refresh(self, beta: Floats, K_beta: Floats) -> None:
        self.limits.stats.history = History()
        K_beta[: len(self.rows)] = exact_K_beta(self.K, self.rows, beta, self.rows, self.limits)

    def _leave_float32(self) -> None:
        self._smo, self._float32 = self._smo.for_rows(self.rows, False, self.limits.cache_bytes), False

    def _solve_in_float32(self, dual: Dual, beta: Floats, K_beta: Floats, tol: float) -> Stop | None:
        """Solve with float32 kernel values, or switch to float64 for good and return None."""
        outcome, variables = self._smo.solve(dual, beta, K_beta, FLOAT32_AIM * tol)
        if outcome in LIMIT_REACHED:
            return Stop(outcome, variables, math.inf)
        error = self._audit.gap_error(variables, beta, K_beta, tol)
        room = self._room(tol, error)
        if LEAST_AIM * tol <= room < variables.kkt_gap <= tol:
            outcome, variables = self._smo.solve(dual, beta, K_beta, room)
        if variables.kkt_gap <= min(tol, room):
            return Stop(outcome, variables, error)
        is_near = variables.clearances() <= NEAR * max(variables.kkt_gap, error)
        if 0 < 2 * np.count_nonzero(is_near) <= len(is_near):
            outcome, variables = self._polish(dual, beta, K_beta, np.flatnonzero(is_near), tol)
            if variables.kkt_gap <= tol and variables.clearances()[~is_near].min() > error:
                self._correct_far_support(beta, K_beta, ~is_near, error / tol)
                return Stop(outcome, self._variables(dual, beta, K_beta), variables.worst_rounding())
        self._leave_float32()
        self._refresh(beta, K_beta)
        return None

    def _polish(self, dual: Dual, beta: Floats, K_beta: Floats, near: Indices, tol: float) -> tuple[Outcome, Variables]:
        """Solve again in float64, moving only the rows `near`."""
        part, members = dual.restrict(near, len(self.rows))
        before, moving = beta.copy(), beta[members]
        exact = padded(exact_K_beta(self.K, self.rows, beta, self.rows[near], self.limits))
        smo = self._smo.for_rows(self.rows[near], False, self._smo.spare_bytes())
        outcome, _ = smo.solve(part, moving, exact, FLOAT32_AIM * tol)
        beta[members] = moving
        self._smo.add_change(before, beta, K_beta)
        K_beta[near] = exact[: len(near)]
        return outcome, self._variables(dual, beta, K_beta)

    def _correct_far_support(self, beta: Floats, K_beta: Floats, is_far: Array, error_in_tols: float) -> None:
        """Recompute K beta at the support vectors that a polish left out, unless |w|^2 is within a share tol as it is.

        Their error cannot change the KKT gap, but it counts in the objective and the margin. Rows round
        independently, so their errors add up in squares.
        """
        coef = per_row(beta, len(self.rows))
        (far,) = (is_far & (coef != 0)).nonzero()
        if len(far) and error_in_tols * math.hypot(*coef[far].tolist()) > (coef * K_beta[: len(coef)]).sum():
            K_beta[far] = exact_K_beta(self.K, self.rows, beta, self.rows[far], self.limits)

    def _solve_in_float64(self, dual: Dual, beta: Floats, K_beta: Floats, tol: float) -> Stop:
        outcome, variables = self._smo_with_restarts(dual, beta, K_beta, tol)
        for refreshes_left in reversed(range(REFRESHES)):
            error = variables.worst_rounding()
            if (
                max(error, variables.rounding_of(self.limits.stats.history.path_length, float32=False))
                <= TRIVIAL_ERROR * tol
            ):
                break
            self._refresh(beta, K_beta)
            variables = self._variables(dual, beta, K_beta)
            error = variables.worst_rounding()
            is_met = variables.kkt_gap <= min(tol, self._room(tol, error))
            if is_met or outcome != Outcome.CONVERGED or not refreshes_left:
                break
            outcome, variables = self._smo.solve(dual, beta, K_beta, max(tol - 2 * error, tol / 10))
        return Stop(outcome, variables, error)

    def _smo_with_restarts(self, dual: Dual, beta: Floats, K_beta: Floats, tol: float) -> tuple[Outcome, Variables]:
        """Run SMO. Each time that it has cost as much as another method would, restart it from that one's answer."""
        limits, stats, n = self.limits, self.limits.stats, len(self.rows)
        for price, other_method in self._other_methods(dual, tol):
            limits.max_cycles = stats.cycles + price
            try:
                outcome, variables = self._smo.solve(dual, beta, K_beta, tol)
            finally:
                limits.max_cycles = math.inf
            if outcome != Outcome.TOO_SLOW:
                return outcome, variables
            history = stats.history
            restart = self._begin(dual, other_method())
            if dual.objective(*restart, n) < dual.objective(beta, K_beta, n):
                beta[:], K_beta[:] = restart
            else:
                stats.history = history
        return self._smo.solve(dual, beta, K_beta, tol)

    def _other_methods(self, dual: Dual, tol: float) -> Iterator[tuple[float, Callable[[], Floats]]]:
        """Yield the price of each method that a linear or small polynomial kernel allows, and what runs it."""
        K, rows, limits = self.K, self.rows, self.limits
        interior = interior_price(K, len(rows), limits.cache_bytes)
        if K.sparse and K.has_weight_vector and len(rows) >= costs.DESCENT_START_ROWS and is_on("descent_start"):
            self._descent = self._descent or descent_start.DescentStart(K, rows, limits, interior)
            if (price := self._descent.price(dual)) < math.inf:
                yield price, partial(self._descent, dual, tol)
        yield interior, partial(interior_point, K, rows, dual, limits)
