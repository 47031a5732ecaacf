"""LIBSVM's five formulations and the hard margin, each as a `Dual` (Chang and Lin, ACM TIST 2011)."""

import math
from typing import ClassVar, Protocol, TypeAlias, cast

import numpy as np

from kernelsvm._exceptions import NotSeparableError
from kernelsvm._solver.dual import GAP_SLACK, SNAP, Dual, DualSolution, DualSolver, per_row
from kernelsvm._solver.limits import Outcome
from kernelsvm._training.decision_function import Quality, ScaledSolution, Status
from kernelsvm._training.plan import FitPlan, Pairs
from kernelsvm._training.small_targets import tol_for_targets
from kernelsvm._types import Floats

# Convex hulls whose squared distance is below this share of the largest K(x, x) are taken to meet. Coefficients
# grow as its inverse, so a narrower margin would be lost in float64's rounding.
LEAST_SEPARATION = 1e-12
# So that one outlier cannot hide a margin, that largest value counts only up to this many times the support vectors'.
MOST_UNUSUAL = 1e4
# Regression with C=inf tries these bounds on the coefficients, in units of y's range over the largest K(x, x). Past
# the last, the fitted values would be lost in float64's rounding.
HARD_TUBE_BOUNDS = np.logspace(1, 9, 5)
# Such a solve counts only if its KKT gap is within tol, or within this share of y's range.
HARD_TUBE_GAP = 1e-4
# While the width of the margin is still unknown, each solve cuts the KKT gap by this factor.
TIGHTENING = 1e-2
# Rounding explains a stall only if the KKT gap is within this factor of its estimated error.
ROUNDING_STALL = 1e3
# Where nu fixes the coefficients' sum, the largest bound must be this large for their squares to keep their digits.
LEAST_WEIGHT = 1e-140
# One-class scores that vary by less than this share of their size may differ only by rounding.
LEAST_SCORE_RANGE = 1e-8
# Rounding makes a prediction differ from the solver's value, by less than this share of the largest possible sum.
PREDICTION_ROUNDING = 1e-11

CUT_SHORT = {Outcome.OUT_OF_ITERATIONS: Status.OUT_OF_ITERATIONS, Outcome.OUT_OF_TIME: Status.OUT_OF_TIME}

# A solve starts from an earlier solution on the same rows, from a guess at each row's coefficient, or from nothing.
Start: TypeAlias = DualSolution | Floats | None


class InfeasibleError(ValueError):
    """No coefficients meet the constraints that nu sets."""


class Formulation(Protocol):
    """An SVM's objective, with its parameters."""

    # Whether the coefficients sum to zero, which allows centring under the linear kernel.
    sums_to_zero: ClassVar[bool]

    def solve(self, solver: DualSolver, y: Floats, weights: Floats, tol: float, start: Start) -> ScaledSolution:
        """Fit the solver's rows. A row of weight zero takes no part, but still gets a value."""


class CClassification:
    """Minimise ``1/2 |w|^2 + C sum weights * max(0, 1 - y f)``."""

    sums_to_zero: ClassVar[bool] = True

    def __init__(self, C: float) -> None:
        self.C = C

    def solve(self, solver: DualSolver, y: Floats, weights: Floats, tol: float, start: Start) -> ScaledSolution:
        if math.isinf(self.C):
            return _hard_margin(solver, y, weights, tol, start)
        solution = solver.solve(Dual(y, _bounds(self.C, weights) * y), tol, start)
        return _scaled(solver, solution, solution.multipliers[0], tol)


class NuClassification:
    """Find the nearest points of the two classes' convex hulls, each reduced so that no row counts too much."""

    sums_to_zero: ClassVar[bool] = True

    def __init__(self, nu: float) -> None:
        self.nu = nu

    def solve(self, solver: DualSolver, y: Floats, weights: Floats, tol: float, start: Start) -> ScaledSolution:
        total, lighter = _total(weights), min(weights[y > 0].sum(), weights[y < 0].sum())
        self._require_feasible(lighter, total)
        return _nearest_points(solver, y * weights, min(self.nu * total / 2, lighter), tol, start)

    def check(self, plan: FitPlan) -> None:
        """Refuse a nu that is infeasible for any pair. The lightest class against the heaviest is the hardest."""
        pairs = cast(Pairs, plan.subproblems)
        with np.errstate(over="ignore"):
            totals = np.add.reduceat(plan.weights[pairs.members], pairs.starts[:-1])
            self._require_feasible(totals.min(), _total(np.array([totals.min(), totals.max()])))

    def _require_feasible(self, lighter: float, total: float) -> None:
        if self.nu * total / 2 > lighter * (1 + SNAP):
            raise InfeasibleError(
                f"The specified nu is infeasible: nu={self.nu:g}, but it can be at most {2 * lighter / total:.4g}, "
                "twice the smaller class's share of the weight."
            )


class EpsilonRegression:
    """Minimise ``1/2 |w|^2 + C sum weights * max(0, |y - f| - epsilon)``."""

    sums_to_zero: ClassVar[bool] = True

    def __init__(self, C: float, epsilon: float) -> None:
        self.C, self.epsilon = C, float(epsilon)

    def solve(self, solver: DualSolver, y: Floats, weights: Floats, tol: float, start: Start) -> ScaledSolution:
        if math.isinf(self.C):
            return _hard_tube(solver, y, weights, self.epsilon, tol, start)
        bound = _bounds(self.C, weights)
        tol = tol_for_targets(tol, y, bound)
        dual = Dual(np.concatenate([y - self.epsilon, y + self.epsilon]), np.concatenate([bound, -bound]))
        solution = solver.solve(dual, tol, _for_both_sides(start))
        return _scaled(solver, solution, solution.multipliers[0], tol)


class NuRegression:
    """As `EpsilonRegression`, with the epsilon that leaves at most a share nu of the weight outside the tube."""

    sums_to_zero: ClassVar[bool] = True

    def __init__(self, C: float, nu: float) -> None:
        self.C, self.nu = C, nu

    def solve(self, solver: DualSolver, y: Floats, weights: Floats, tol: float, start: Start) -> ScaledSolution:
        bound = _bounds(self.C, weights)
        tol = tol_for_targets(tol, y, bound)
        mass = self.nu * _total(bound) / 2
        dual = Dual(np.concatenate([y, y]), np.concatenate([bound, -bound]), (mass, -mass))
        solution = solver.solve(dual, tol, _for_both_sides(start))
        # A row on both edges means a tube of no width. The edges' gaps may then add up, so each gets half of tol.
        if np.logical_and(*solution.beta.reshape(2, -1)).any():
            if solution.outcome == Outcome.CONVERGED and solution.kkt_gap + solution.gap_error > tol / 2:
                solution = solver.solve(dual, tol / 2, solution)
            solution = solution._replace(kkt_gap=2 * solution.kkt_gap)
        return _scaled(solver, solution, sum(solution.multipliers) / 2, tol)


class OneClass:
    """Find the point of the rows' reduced convex hull that is nearest the origin."""

    sums_to_zero: ClassVar[bool] = False

    def __init__(self, nu: float) -> None:
        self.nu = nu

    def solve(self, solver: DualSolver, y: Floats, weights: Floats, tol: float, start: Start) -> ScaledSolution:
        mass = self.nu * _total(weights)
        dual, most = Dual(np.zeros(len(weights)), weights, (mass,)), mass * solver.largest_diagonal
        # A smaller mass only scales the solution down, so it must not make the tolerance easier to meet.
        goal = promised = tol * min(1, mass)
        # The goal is tightened further if the scores turn out to vary by less than 1.
        while True:
            start = solution = solver.solve(dual, goal, start)
            wanted = tol * _score_scale(-solution.multipliers[0], most, len(weights))
            if solution.outcome != Outcome.CONVERGED or min(goal, solution.kkt_gap + solution.gap_error) <= wanted:
                break
            goal = wanted / 2
        # Rows on the boundary are put just inside it, so that at most a share nu of the training weight is outside.
        rounding = min(PREDICTION_ROUNDING * most, goal / 10)
        is_solved = solution.outcome == Outcome.CONVERGED or _is_optimal(solution, promised)
        # A larger gap than this is that of an outlier that was left out.
        gap = min(solution.kkt_gap, max(promised, solution.gap_error))
        inside = max(gap + solution.gap_error, rounding) if is_solved else 0
        return _scaled(solver, solution, solution.multipliers[0] + inside, promised)


def _score_scale(offset: float, most: float, n_rows: int) -> float:
    """Return how far a one-class model's scores can differ from its offset, given the `most` that a score can be.

    A narrow kernel leaves the offset near 0, though never below a row's own term. A wide one leaves it near the most.
    """
    return min(max(abs(offset), most / n_rows), max(most - offset, LEAST_SCORE_RANGE * most))


def hard_margin_primal(squared_norm: float, kkt_gap: float) -> float:
    """Bound the hard margin's primal objective. Every row has y f >= 1 - gap, so w / (1 - gap) is feasible."""
    return squared_norm / 2 / (1 - kkt_gap) ** 2 if kkt_gap < 1 else math.inf


def _hard_margin(solver: DualSolver, y: Floats, weights: Floats, tol: float, start: Start) -> ScaledSolution:
    """Minimise ``1/2 |w|^2`` with ``y f >= 1``. That w joins the nearest points of the classes' convex hulls."""
    never_reached = 2.0
    solution = _nearest_points(solver, never_reached * y * (weights > 0), 1.0, tol, start)
    quality = solution.quality
    if quality.status == Status.NO_MARGIN:
        raise NotSeparableError
    duality_gap = hard_margin_primal(quality.squared_norm, quality.kkt_gap) + quality.objective
    return solution._replace(quality=quality._replace(duality_gap=duality_gap))


def _hard_tube(
    solver: DualSolver, y: Floats, weights: Floats, epsilon: float, tol: float, start: Start
) -> ScaledSolution:
    """Minimise ``1/2 |w|^2`` with every row in the tube. That is the solution for any C that no coefficient reaches."""
    counted = (weights > 0).astype(np.float64)
    spread = float(np.ptp(y[weights > 0])) or 1.0
    for C in HARD_TUBE_BOUNDS * spread / (solver.largest_diagonal or 1.0):
        solution = EpsilonRegression(C, epsilon).solve(solver, y, counted, tol, start)
        # A solve that rounding ended far from the optimum shows nothing, even if no coefficient is at the bound.
        is_solved = solution.quality.kkt_gap <= max(tol, HARD_TUBE_GAP * spread)
        if solution.dual.outcome in CUT_SHORT or (is_solved and np.abs(solution.coef).max() < (1 - SNAP) * C):
            return solution
        start = solution.dual
    raise NotSeparableError(
        f"No function that float64 can resolve keeps every row within epsilon={epsilon:g}, as C=inf demands. "
        "Use a finite C or a larger epsilon."
    )


def _nearest_points(solver: DualSolver, bound: Floats, mass: float, tol: float, start: Start) -> ScaledSolution:
    """Give each class coefficients that sum to `mass`, and scale the solution so that its margins are at -1 and 1.

    The KKT gap grows with that scaling, so the tolerance is tightened as the margin's width becomes known.
    """
    dual = Dual(np.zeros(len(bound)), bound, (mass, -mass))
    largest_value = solver.largest_diagonal * mass
    lengths = solver.K.sqrt_diagonal.take(solver.rows)
    if isinstance(start, np.ndarray) and start.any():
        start = start * (2 * mass / np.abs(start).sum())
    goal = max(tol, TIGHTENING) * min(1, largest_value)
    while True:
        start = solution = solver.solve(dual, goal, start)
        half_width = (solution.multipliers[1] - solution.multipliers[0]) / 2
        usual_length = float((np.abs(solution.beta) * lengths).sum()) / (2 * mass)
        narrowest = LEAST_SEPARATION * min(largest_value, MOST_UNUSUAL * usual_length**2 * mass) / 2
        # The gaps of the two classes may add up, so each gets half of the tolerance.
        wanted = tol * min(1, half_width) / 2
        error = solution.kkt_gap + solution.gap_error
        at_limit = solution.outcome != Outcome.CONVERGED or error > GAP_SLACK * goal
        if at_limit or half_width + error <= narrowest or min(goal, error) <= wanted:
            break
        goal = wanted if half_width > 10 * error else max(wanted, TIGHTENING * error)
    if solution.outcome in CUT_SHORT:
        half_width = max(half_width, solution.squared_norm / (2 * mass))
    middle = sum(solution.multipliers) / 2
    if half_width <= narrowest:
        scaled = _scaled(solver, solution, middle, tol)
        return scaled._replace(
            quality=scaled.quality._replace(status=CUT_SHORT.get(solution.outcome, Status.NO_MARGIN))
        )
    scaled = _scaled(solver, solution._replace(kkt_gap=2 * solution.kkt_gap), middle, tol, half_width)
    return scaled._replace(quality=scaled.quality._replace(objective=scaled.quality.objective - 2 * mass / half_width))


def _bounds(C: float, weights: Floats) -> Floats:
    if not float(C) * float(weights[weights.argmax()]) < np.inf:
        raise ValueError("C times the largest weight overflows.")
    return float(C) * weights


def _total(weights: Floats) -> float:
    largest = float(weights[weights.argmax()])
    if not len(weights) * largest < np.inf:
        raise ValueError("The sum of the weights overflows. Scale sample_weight down.")
    if largest < LEAST_WEIGHT:
        raise ValueError("The weights are so small that the coefficients underflow. Scale sample_weight up.")
    return float(weights.sum())


def _for_both_sides(start: Start) -> Start:
    """Offer a guess to both of a row's variables. Clipping to their bounds leaves it with the one of its sign."""
    return np.concatenate([start, start]) if isinstance(start, np.ndarray) else start


def _is_optimal(dual: DualSolution, tol: float) -> bool:
    return dual.kkt_gap <= tol and dual.kkt_gap + dual.gap_error <= GAP_SLACK * tol


def _scaled(
    solver: DualSolver, dual: DualSolution, multiplier: float, tol: float, scale: float = 1.0
) -> ScaledSolution:
    if _is_optimal(dual, tol * scale):
        status = Status.OPTIMAL
    elif dual.outcome == Outcome.STALLED and dual.kkt_gap > ROUNDING_STALL * dual.gap_error:
        status = Status.STALLED
    else:
        status = CUT_SHORT.get(dual.outcome, Status.ROUNDING)
    squares = dual.objective / scale / scale, dual.duality_gap / scale / scale, dual.squared_norm / scale / scale
    quality = Quality(status, dual.kkt_gap / scale, *squares)
    return ScaledSolution(per_row(dual.beta, len(solver.rows)) / scale, multiplier / scale, quality, dual, scale)
