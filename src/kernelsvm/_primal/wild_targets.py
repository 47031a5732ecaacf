"""Targets so far out, as a fill value of 1e30 is, that float64 would lose the other rows' losses beside theirs.

Under the plain epsilon-insensitive loss, a row pulls just as hard from anywhere outside the tube. So a target can be
brought nearer without changing the optimum, as long as it stays outside.
"""

import copy
from collections.abc import Callable

import numpy as np

from kernelsvm._primal.aim import typical_targets
from kernelsvm._primal.problem import Control, Features, Objective, Problem, Solution, dot

Work = Callable[[list[Problem], Control], list[Solution]]

# A target is wild past this many typical distances from the median, and is brought in to there.
WILD_DISTANCE = 1e8


def taming_targets(work: Work, features: Features, objective: Objective) -> Work:
    """Return what does the same work, on nearer targets unless the function then follows one of them."""

    def tamed(problems: list[Problem], control: Control) -> list[Solution]:
        (problem,) = problems
        median, distance = typical_targets(problem)
        # Features of ordinary size can reach as far as the costs add up to, even if most targets differ by rounding.
        reach = max(WILD_DISTANCE * (distance + objective.epsilon), len(problem.y) * float(problem.costs.max()))
        (wild,) = (np.abs(problem.y - median) > reach).nonzero()
        if not len(wild):
            return work(problems, control)
        nearer = problem.y.clip(median - reach, median + reach)
        (solution,) = work([problem._replace(y=nearer)], copy.copy(control))
        if not (np.abs(features.project(problem.rows[wild], solution.w[None]) - median) < reach / 2).all():
            return work(problems, control)
        rest = dot(problem.costs[wild], np.abs(problem.y[wild] - nearer[wild]))
        return [solution._replace(objective=solution.objective + rest, bound=solution.bound + rest)]

    return tamed if objective.two_sided and not objective.squared else work
