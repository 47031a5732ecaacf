"""A problem's objective at some weights, from all of its rows or, when time is short, from a few."""

import numpy as np

from kernelsvm._primal.problem import Features, Objective, Problem, dot
from kernelsvm._types import Floats, Indices

# At most this many rows stand in for those of a class, or for those of a regression.
STAND_INS = 500


def objective_at(features: Features, objective: Objective, problem: Problem, w: Floats) -> float:
    """Return the objective, where the penalty is half the squared length of w."""
    residuals = problem.y - features.project(problem.rows, w[None])[0]
    losses = np.maximum(np.abs(residuals) - objective.epsilon if objective.two_sided else problem.y * residuals, 0)
    penalised = w[:-1] if objective.free_intercept else w
    return dot(problem.costs * losses if objective.squared else problem.costs, losses) + dot(penalised, penalised) / 2


def estimated_objective(features: Features, objective: Objective, problem: Problem, w: Floats) -> float:
    """Do as `objective_at`, from the `stand_ins`."""
    positions, counts = stand_ins(objective, problem)
    sample = Problem(problem.rows[positions], problem.y[positions], counts * problem.costs[positions])
    return objective_at(features, objective, sample, w)


def stand_ins(objective: Objective, problem: Problem) -> tuple[Indices, Indices]:
    """Return the positions of a fixed sample that has rows of each class, and for how many rows each stands."""
    positions, counts, generator = [], [], np.random.default_rng(0)
    for is_member in [np.ones(len(problem.y), bool)] if objective.two_sided else [problem.y > 0, problem.y < 0]:
        (members,) = is_member.nonzero()
        ends = np.linspace(0, len(members), min(len(members), STAND_INS) + 1).round().astype(np.intp)
        positions.append(members[generator.integers(ends[:-1], ends[1:])])
        counts.append(np.diff(ends))
    return np.concatenate(positions), np.concatenate(counts)
