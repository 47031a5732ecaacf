"""Solves dual problems on one set of rows, as fast as it can while keeping the gap honest.

Float32 kernel values are used while their error is well below the gap. That error is then measured against float64
on the rows most at risk. If it could matter, the rows near the margin are finished in float64; if that is not
enough, the whole problem is.
"""

import math

import numpy as np

from kernelsvm._kernels.matrix import KernelMatrix
from kernelsvm._runtime.core import PANEL_SIZE
from kernelsvm._smo import Outcome, Solver, padded
from kernelsvm._solver.dual import Dual, Solution, per_row
from kernelsvm._solver.feasible_start import feasible
from kernelsvm._solver.limits import Effort
from kernelsvm._solver.variables import Variables
from kernelsvm._training.interior_point import interior_point, interior_price
from kernelsvm._types import Floats, Indices

GAP_SLACK = 1.2  # the true gap is at most this times tol

# A tiny problem costs next to nothing to finish. Then weighted and repeated rows give the same digits.
TINY_ROWS = 48
TINY_TIGHTENING = 1e-8

FLOAT32_ROWS = 320  # on fewer rows, measuring float32's error costs more than float32 saves; each solve adds a panel
FLOAT32_AIM = 0.9  # of tol, which leaves more room for that error
LEAST_AIM = 0.4  # of tol: aiming lower still to make room costs more than finishing in float64
AUDIT_SAFETY = 6  # two slopes make a gap, and unmeasured rows may be off by three times the worst measured
UNAUDITED_DOUBT = 0.02  # of tol: a fifteenth of the room that the error has
NEAR = 20  # in gaps or errors: rows farther than this from violating are unlikely to be brought back
REFRESHES = 3  # of the fitted values, before float64's own rounding is accepted as the limit
TRIVIAL_DOUBT = 1e-3  # of tol: rounding this small cannot pile up to matter
MOST_STRAYS = 8  # more free variables than this are not all off their bounds by rounding alone

# No variable may put more rounding error than this into a decision value. It binds only when C times the kernel's
# size is beyond float64, and then gives a usable model, with a large gap, in place of noise.
NOISE_PER_VARIABLE = 5e-4
ROUNDOFF = 2.0**-53


class DualSolver:
    """The points `rows` of a space. Successive problems on them, about `n_solves`, share one kernel cache."""

    def __init__(self, K: KernelMatrix, rows: Indices, effort: Effort, n_solves: int = 1) -> None:
        self.K, self.rows, self.effort = K, rows, effort
        self.sqrt_diagonal = K.sqrt_diagonal[rows]
        self.longest = float(self.sqrt_diagonal[self.sqrt_diagonal.argmax()])  # quicker than max() on a small problem
        self._float32 = K.allows_float32 and len(rows) >= FLOAT32_ROWS + PANEL_SIZE * (n_solves - 1)
        self._solver = Solver(K, rows, self._float32, effort)
        self._last_audit: tuple[float, float] | None = None  # the doubt, and the size of the coefficients

    def solve(self, dual: Dual, tol: float, start: Solution | Floats | None = None) -> Solution:
        """Solve to a gap of `tol`, from an earlier solution on these rows or a guess at beta, feasible or not."""
        if len(self.rows) <= TINY_ROWS:
            tol *= TINY_TIGHTENING
        capped = self._capped(dual)
        beta, fitted = self._begin(capped, start)
        settled = self._solve_single(capped, beta, fitted, tol) if self._float32 else None
        outcome, state, doubt = settled or self._solve_double(capped, beta, fitted, tol)
        snapped = (state.n_free <= MOST_STRAYS or dual.by_sign) and dual.snap(beta)
        if snapped or capped is not dual:
            state = Variables(dual, beta, fitted, self.sqrt_diagonal)
        return Solution(beta, fitted, *state.summarise(), state.gap, doubt, outcome, self._float32)

    def _capped(self, dual: Dual) -> Dual:
        """Lower C to what float64 can carry, and further for rows that are longer than most."""
        largest = float(max(dual.bound[dual.bound.argmax()], -dual.bound[dual.bound.argmin()]))
        if dual.totals != (0.0,) or ROUNDOFF * self.longest**2 * largest <= NOISE_PER_VARIABLE:
            return dual
        sqrt_diagonal = np.maximum(np.resize(self.sqrt_diagonal, len(dual.bound)), 2 * self.sqrt_diagonal.mean())
        cap = NOISE_PER_VARIABLE / (ROUNDOFF * self.longest * sqrt_diagonal)
        return dual._replace(bound=dual.bound * np.minimum(1, cap / largest))

    def _begin(self, dual: Dual, start: Solution | Floats | None) -> tuple[Floats, Floats]:
        n = len(self.rows)
        known = np.zeros(len(dual.bound))
        fitted = padded(known[:n])
        if start is None and dual.totals == (0.0,):
            return known, fitted
        if isinstance(start, Solution):
            known, fitted = start.beta, start.fitted.copy()
        guess = start if isinstance(start, np.ndarray) else known
        beta = feasible(dual, guess, fitted[:n])
        self._solver.add_change(known, beta, fitted)
        return beta, fitted

    def _exact(self, beta: Floats, rows: Indices) -> Floats:
        """Return K[rows] @ beta, computed afresh in float64."""
        coef = per_row(beta, len(self.rows))
        (support,) = (coef != 0).nonzero()
        columns = self.K.columns(rows, self.effort.threads)
        values = columns.multiply(self.rows[support], coef[support])
        self.effort.evaluations += columns.evaluations
        self.effort.charge("verify")
        return values

    def _solve_single(
        self, dual: Dual, beta: Floats, fitted: Floats, tol: float
    ) -> tuple[Outcome, Variables, float] | None:
        """Solve with float32 kernel values, or switch to float64 for good and return None."""
        outcome, state = self._solver.solve(dual, beta, fitted, FLOAT32_AIM * tol)
        if outcome == Outcome.SPENT:
            return outcome, state, 0.0
        doubt = self._doubt(beta, fitted, state, tol)
        room = GAP_SLACK * tol - doubt
        if LEAST_AIM * tol <= room < state.gap <= tol:
            outcome, state = self._solver.solve(dual, beta, fitted, room)
        if state.gap <= min(tol, room):
            return outcome, state, doubt
        is_near = state.clearances() <= NEAR * max(state.gap, doubt)
        if 0 < 2 * np.count_nonzero(is_near) <= len(is_near):
            outcome, state = self._polish(dual, beta, fitted, np.flatnonzero(is_near), tol)
            if state.gap <= tol and state.clearances()[~is_near].min() > doubt:
                return outcome, state, state.worst_rounding()
        self._float32 = False
        self._solver = Solver(self.K, self.rows, False, self.effort)
        fitted[: len(self.rows)] = self._exact(beta, self.rows)
        return None

    def _doubt(self, beta: Floats, fitted: Floats, state: Variables, tol: float) -> float:
        """Return how far float32 may have moved the gap. It is measured, unless the last audit found far too little."""
        size = math.sqrt(max(state.squared_size, 0))
        if self._last_audit:
            doubt, audited_size = self._last_audit
            if doubt * max(size, audited_size) < UNAUDITED_DOUBT * tol * audited_size:
                return UNAUDITED_DOUBT * tol
        self._last_audit = AUDIT_SAFETY * self._audit(beta, fitted, state, tol), size
        return self._last_audit[0]

    def _audit(self, beta: Floats, fitted: Floats, state: Variables, tol: float) -> float:
        """Return the worst error among a panel of fitted values: half the most exposed, half spread over the margin."""
        sample = state.riskiest_rows(self.K.error_scale(self.rows), NEAR * max(state.gap, tol), PANEL_SIZE // 2)
        return float(np.abs(self._exact(beta, self.rows[sample]) - fitted[sample]).max())

    def _polish(self, dual: Dual, beta: Floats, fitted: Floats, near: Indices, tol: float) -> tuple[Outcome, Variables]:
        """Solve again in float64, moving only the rows `near`."""
        n = len(self.rows)
        part, members = dual.restrict(near, n)
        before, moving, exact = beta.copy(), beta[members], padded(self._exact(beta, self.rows[near]))
        solver = Solver(self.K, self.rows[near], False, self.effort, self._solver.lend())
        outcome, _ = solver.solve(part, moving, exact, FLOAT32_AIM * tol)
        beta[members] = moving
        self._solver.add_change(before, beta, fitted)
        fitted[near] = exact[: len(near)]
        return outcome, Variables(dual, beta, fitted, self.sqrt_diagonal)

    def _solve_double(self, dual: Dual, beta: Floats, fitted: Floats, tol: float) -> tuple[Outcome, Variables, float]:
        outcome, state = self._run_double(dual, beta, fitted, tol)
        for refreshes_left in reversed(range(REFRESHES)):
            doubt = state.worst_rounding()
            if doubt <= TRIVIAL_DOUBT * tol:
                break
            fitted[: len(self.rows)] = self._exact(beta, self.rows)
            state = Variables(dual, beta, fitted, self.sqrt_diagonal)
            if outcome != Outcome.CONVERGED or not refreshes_left or state.gap <= min(tol, GAP_SLACK * tol - doubt):
                break
            outcome, state = self._solver.solve(dual, beta, fitted, max(tol - 2 * doubt, tol / 10))
        return outcome, state, doubt

    def _run_double(self, dual: Dual, beta: Floats, fitted: Floats, tol: float) -> tuple[Outcome, Variables]:
        """Run SMO. If the kernel has few features and SMO is slow, restart it from an interior point method."""
        effort = self.effort
        effort.max_cycles = limit = effort.cycles + interior_price(self.K, len(self.rows), effort)
        outcome, state = self._solver.solve(dual, beta, fitted, tol)
        effort.max_cycles = math.inf
        if outcome != Outcome.SPENT or effort.cycles <= limit:
            return outcome, state
        restart = self._begin(dual, interior_point(self.K, self.rows, dual, effort))
        if dual.objective(*restart, len(self.rows)) < dual.objective(beta, fitted, len(self.rows)):
            beta[:], fitted[:] = restart
        return self._solver.solve(dual, beta, fitted, tol)
