"""LIBSVM's five formulations, and the hard margin, each as a `Dual` (Chang and Lin, ACM TIST 2011).

Every function takes a `DualSolver`, the rows' targets and weights, the tolerance and a start. A row of weight zero
takes no part, but still gets a fitted value. A start is an earlier `Result`, or a guess at the coefficients.
"""

import math
from typing import NamedTuple, TypeAlias

import numpy as np

from kernelsvm._exceptions import NotSeparableError
from kernelsvm._smo import Outcome
from kernelsvm._solver.dual import Dual, Solution, per_row
from kernelsvm._solver.feasible_start import SNAP
from kernelsvm._training.dual_solver import GAP_SLACK, DualSolver
from kernelsvm._types import Floats

# Convex hulls whose squared distance is below this share of the largest K(x, x) are taken to meet. Coefficients
# grow as its inverse, so a narrower margin would be lost in float64's rounding.
LEAST_SEPARATION = 1e-12
TIGHTENING = 1e-2  # how far the gap is cut while the width of the margin is still unknown


class Result(NamedTuple):
    """One fitted function, ``K @ coef + intercept``, and how good it is. Figures are in that function's units."""

    coef: Floats
    intercept: float
    squared_norm: float
    objective: float
    duality_gap: float
    gap: float
    trouble: str | None  # "limit", "rounding" or "no margin" if it is not optimal to tol
    solution: Solution
    scale: float = 1.0  # coef is the solution's beta divided by this

    @property
    def values(self) -> Floats:
        """The function on the machine's rows."""
        return self.solution.fitted[: len(self.coef)] / self.scale + self.intercept


Start: TypeAlias = Result | Floats | None


def c_svc(solver: DualSolver, sign: Floats, weights: Floats, tol: float, start: Start, C: float) -> Result:
    """Minimise ``1/2 |w|^2 + C sum weights * max(0, 1 - sign f)``."""
    if math.isinf(C):
        return _hard_margin(solver, sign, weights, tol, start)
    solution = solver.solve(Dual(sign, _bounds(C, weights) * sign), tol, _origin(start))
    return _result(solver, solution, solution.levels[0], tol)


def nu_svc(solver: DualSolver, sign: Floats, weights: Floats, tol: float, start: Start, nu: float) -> Result:
    """Find the nearest points of the two classes' convex hulls, each reduced so that no row counts too much."""
    total, lighter = weights.sum(), min(weights[sign > 0].sum(), weights[sign < 0].sum())
    if nu * total / 2 > lighter * (1 + SNAP):
        raise ValueError(
            f"The specified nu is infeasible: nu={nu:g}, but it can be at most {2 * lighter / total:.4g}, "
            "twice the smaller class's share of the weight."
        )
    return _nearest_points(solver, sign, sign * weights, min(nu * total / 2, lighter), tol, start)


def _hard_margin(solver: DualSolver, sign: Floats, weights: Floats, tol: float, start: Start) -> Result:
    """Minimise ``1/2 |w|^2`` with ``sign f >= 1``: w joins the nearest points of the classes' convex hulls."""
    never_reached = 2.0
    result = _nearest_points(solver, sign, never_reached * sign * (weights > 0), 1.0, tol, start)
    if result.trouble == "no margin":
        raise NotSeparableError
    # Every row has sign f >= 1 - gap, so w / (1 - gap) is feasible.
    primal = result.squared_norm / 2 / (1 - result.gap) ** 2 if result.gap < 1 else np.inf
    return result._replace(duality_gap=primal + result.objective)


def _nearest_points(solver: DualSolver, sign: Floats, bound: Floats, mass: float, tol: float, start: Start) -> Result:
    """Give each class coefficients that sum to `mass`, and scale the solution so that its margins are at -1 and 1.

    The gap grows with that scaling, so the tolerance is tightened as the margin's width becomes known.
    """
    dual = Dual(np.zeros(len(sign)), bound, (mass, -mass))
    narrowest = LEAST_SEPARATION * solver.longest**2 * mass / 2
    origin = _origin(start)
    if isinstance(origin, np.ndarray) and origin.any():
        origin = origin * (2 * mass / np.abs(origin).sum())
    goal = max(tol, TIGHTENING) * min(1, solver.longest**2 * mass)
    while True:
        origin = solution = solver.solve(dual, goal, origin)
        half_width = (solution.levels[1] - solution.levels[0]) / 2
        wanted = tol * min(1, half_width) / 2  # the two groups' gaps may add up
        error = solution.gap + solution.doubt
        at_limit = solution.outcome != Outcome.CONVERGED or error > GAP_SLACK * goal
        if at_limit or half_width + error <= narrowest or min(goal, error) <= wanted:
            break
        goal = wanted if half_width > 10 * error else max(wanted, TIGHTENING * error)
    if solution.outcome == Outcome.SPENT:
        half_width = max(half_width, solution.squared_norm / (2 * mass))
    if half_width <= narrowest:
        result = _result(solver, solution, sum(solution.levels) / 2, tol)
        return result._replace(trouble="limit" if solution.outcome == Outcome.SPENT else "no margin")
    result = _result(solver, solution._replace(gap=2 * solution.gap), sum(solution.levels) / 2, tol, half_width)
    return result._replace(objective=result.objective - 2 * mass / half_width)


def epsilon_svr(
    solver: DualSolver, y: Floats, weights: Floats, tol: float, start: Start, C: float, epsilon: float
) -> Result:
    """Minimise ``1/2 |w|^2 + C sum weights * max(0, |y - f| - epsilon)``."""
    bound = _bounds(C, weights)
    dual = Dual(np.concatenate([y - epsilon, y + epsilon]), np.concatenate([bound, -bound]))
    solution = solver.solve(dual, tol, _origin(start, sides=2))
    return _result(solver, solution, solution.levels[0], tol)


def nu_svr(solver: DualSolver, y: Floats, weights: Floats, tol: float, start: Start, C: float, nu: float) -> Result:
    """As `epsilon_svr`, with the epsilon that leaves at most a share nu of the weight outside the tube."""
    bound = _bounds(C, weights)
    mass = nu * bound.sum() / 2
    dual = Dual(np.concatenate([y, y]), np.concatenate([bound, -bound]), (mass, -mass))
    solution = solver.solve(dual, tol, _origin(start, sides=2))
    return _result(solver, solution, sum(solution.levels) / 2, tol)


def one_class(solver: DualSolver, weights: Floats, tol: float, start: Start, nu: float) -> Result:
    """Find the point of the rows' reduced convex hull that is nearest the origin."""
    mass = nu * weights.sum()
    tol *= min(1, mass)  # a smaller mass only scales the solution down
    solution = solver.solve(Dual(np.zeros(len(weights)), weights, (mass,)), tol, _origin(start))
    # Rows on the boundary are put just inside it, so that at most a share nu of the training weight is outside.
    inside = solution.gap + solution.doubt if solution.outcome == Outcome.CONVERGED else 0
    return _result(solver, solution, solution.levels[0] + inside, tol)


def _bounds(C: float, weights: Floats) -> Floats:
    if not float(C) * float(weights[weights.argmax()]) < np.inf:
        raise ValueError("C times the largest weight overflows.")
    return float(C) * weights


def _origin(start: Start, sides: int = 1) -> Solution | Floats | None:
    if isinstance(start, Result):
        return start.solution
    return start if start is None or sides == 1 else np.concatenate([start, start])


def _result(solver: DualSolver, solution: Solution, level: float, tol: float, scale: float = 1.0) -> Result:
    trouble = None
    if solution.gap > tol * scale or solution.gap + solution.doubt > GAP_SLACK * tol * scale:
        trouble = "limit" if solution.outcome == Outcome.SPENT else "rounding"
    return Result(
        coef=per_row(solution.beta, len(solver.rows)) / scale,
        intercept=level / scale,
        squared_norm=solution.squared_norm / scale / scale,
        objective=solution.objective / scale / scale,
        duality_gap=solution.duality_gap / scale / scale,
        gap=solution.gap / scale,
        trouble=trouble,
        solution=solution,
        scale=scale,
    )
