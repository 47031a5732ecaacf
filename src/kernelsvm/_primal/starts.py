"""Where Newton's method starts: at zero, at a warm start, or at the solution for a sample of the rows."""

from collections.abc import Sequence

import numpy as np

from kernelsvm._primal.aim import TINY_ROWS, Aim, ceiling
from kernelsvm._primal.newton_method import Newton, minimise
from kernelsvm._primal.passes import LocalPasses
from kernelsvm._primal.problem import Control, Features, Objective, Point, Problem, dot
from kernelsvm._primal.state import SQUARED_SMOOTHING
from kernelsvm._runtime import costs
from kernelsvm._runtime.fast_paths import is_on
from kernelsvm._types import Floats, Indices

# A warm start begins with this share of the smoothing of a cold one.
WARM_SMOOTHING = 0.02
# Easing needs room for this many of Newton's steps.
EASED_STEPS = 100
# A sample's optimum is worse than the whole's by about width / rows of the objective. It is solved to this share of it.
SAMPLE_ACCURACY = 0.3


def has_sample(n_rows: int, width: int) -> bool:
    """Tell whether there are enough rows to start from a sample of them."""
    least = max(costs.SAMPLE_ROWS, costs.SAMPLE_ROWS_PER_FEATURE * width)
    return n_rows // costs.SAMPLE_RATIO >= least and is_on("samples")


def may_ease(objective: Objective, problem: Problem, control: Control) -> bool:
    """Tell whether a course may begin with a lower C."""
    # A tiny problem has too few rows to crawl over, and a brief fit might end before C had returned.
    is_worthwhile = len(problem.rows) > TINY_ROWS and control.max_iter >= EASED_STEPS
    return is_worthwhile and not objective.l1 and is_on("easing")


def starting_points(
    features: Features, objective: Objective, problems: Sequence[Problem], control: Control
) -> list[Point]:
    """Return where to start. With many rows, that is the solution for a random sample, which starts from its own."""
    n_rows = min(len(problem.rows) for problem in problems)
    has_start = (one.start is not None or _constant_in_tube(objective, one) is not None for one in problems)
    if not has_sample(n_rows, features.width) or any(has_start):
        return [_first_point(objective, problem, features.width) for problem in problems]
    return rough_points(features, objective, _samples(problems), control)


def rough_points(features: Features, objective: Objective, samples: Sequence[Problem], control: Control) -> list[Point]:
    """Solve problems on a sample of the rows about as closely as they resemble the whole."""
    courses = []
    for sample, point in zip(samples, starting_points(features, objective, samples, control), strict=True):
        share = max(SAMPLE_ACCURACY * features.width / (len(sample.rows) + 1), control.tol)
        aim = Aim(share, ceiling(objective, sample))
        courses.append(Newton(objective, point, aim, rough=True, may_ease=may_ease(objective, sample, control)))
    minimise(LocalPasses(features, objective, samples), courses, control)
    return [course.point for course in courses]


def _samples(problems: Sequence[Problem]) -> list[Problem]:
    """Draw a row from each run of SAMPLE_RATIO rows, and give it the cost of the run."""
    samples, ratio = [], costs.SAMPLE_RATIO
    # What the problems share, their samples share too.
    drawn: dict[int, tuple[Indices, Indices]] = {}
    drawn_costs: dict[tuple[int, int], Floats] = {}
    for rows, y, row_costs, _ in problems:
        if id(rows) not in drawn:
            count = len(rows) // ratio
            positions = ratio * np.arange(count) + np.random.default_rng(0).integers(ratio, size=count)
            drawn[id(rows)] = positions, rows[positions]
        positions, sampled_rows = drawn[id(rows)]
        sampled_costs = drawn_costs.setdefault((id(rows), id(row_costs)), ratio * row_costs[positions])
        samples.append(Problem(sampled_rows, y[positions], sampled_costs))
    return samples


def _first_point(objective: Objective, problem: Problem, width: int) -> Point:
    """Start with a smoothing so wide that most rows are on its curve."""
    w, smoothing, constant = np.zeros(width), 4.0, _constant_in_tube(objective, problem)
    if constant is not None:
        w[-1] = constant
    elif objective.two_sided:
        with np.errstate(all="ignore"):
            shares = problem.costs / problem.costs.sum()
            w[-1] = dot(shares, problem.y) if objective.free_intercept else 0
            smoothing *= dot(shares, np.abs(problem.y - w[-1])) or 1
    if problem.start is not None and constant is None:
        w, smoothing = problem.start, WARM_SMOOTHING * smoothing
    return Point(w, SQUARED_SMOOTHING if objective.squared else smoothing)


def _constant_in_tube(objective: Objective, problem: Problem) -> float | None:
    """Return a constant function that has no loss and no penalty, if there is one.

    The least objective is then 0, and no other start could come within a share of it.
    """
    if not objective.two_sided:
        return None
    y = problem.y[problem.costs > 0]
    middle = float(y.min() / 2 + y.max() / 2) if objective.free_intercept and len(y) else 0.0
    return middle if (np.abs(y - middle) <= objective.epsilon).all() else None
