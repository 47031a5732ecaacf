"""Chooses the method for some primal problems, and which of them share their passes over the data."""

import copy
import functools
import math
from collections.abc import Callable, Sequence

import numpy as np

from kernelsvm._kernels.design import Design
from kernelsvm._linalg.blocked import spans
from kernelsvm._primal.aim import Aim, aim_of, aims_of
from kernelsvm._primal.descent import GROUP_SIZE, Descent
from kernelsvm._primal.descent_budget import Allowance, Budget, descent_budget
from kernelsvm._primal.directions import has_gram
from kernelsvm._primal.heavy_columns import Lightened, ProximalDescent, lighten
from kernelsvm._primal.newton_method import Newton, minimise
from kernelsvm._primal.passes import LocalPasses
from kernelsvm._primal.prices import epoch_cycles, gram_newton_cycles
from kernelsvm._primal.problem import Control, Features, Objective, Problem, Solution
from kernelsvm._primal.starts import may_ease, starting_points
from kernelsvm._primal.wild_targets import Work, taming_targets
from kernelsvm._runtime import costs
from kernelsvm._runtime.core import OutOfTime, clock
from kernelsvm._runtime.fast_paths import is_on
from kernelsvm._runtime.threads import parallel_map
from kernelsvm._types import Floats

# Newton's method goes on from where descent gave up, if the relative duality gap there is below this.
USEFUL_GAP = 0.5
# The problems that share passes hold at most this many bytes: so many for each row, and two Gram matrices.
GROUP_BYTES = 256 << 20
ROW_BYTES = 42


def solve_linear(
    design: Design, objective: Objective, problem_of: Callable[[int], Problem], count: int, control: Control
) -> list[Solution]:
    """Solve `count` problems that have the same rows of a design matrix. Each is made only when its turn comes."""
    budget = descent_budget(design, objective, problem_of(0), control)
    if budget is None:
        return solve(design, objective, problem_of, count, control)

    # Every group of problems shares one search for heavy columns, which is made only if descent is slow.
    lightened = functools.cache(functools.partial(lighten, design))

    def work(problems: list[Problem], control: Control) -> list[Solution]:
        # The problems of a group have the same rows and differ little in their costs, so one aim serves for all.
        aim = aim_of(objective, problems[0], control.tol)
        solutions = _by_descent(design, lightened, objective, problems, budget, aim, control)
        slow = [k for k, solution in enumerate(solutions) if _is_unfinished(solution, aim._replace(share=control.tol))]
        for k in slow if control.max_iter > 0 else ():
            start = solutions[k].w.copy() if solutions[k].gap < USEFUL_GAP else problems[k].start
            (second,) = _newton(design, objective, [problems[k]._replace(start=start)], control)
            solutions[k] = _best_of(solutions[k], second, control)
        return solutions

    groups = spans(count, GROUP_SIZE)
    return _by_group(taming_targets(work, design, objective), problem_of, groups, control, control.threads.size)


def solve(
    features: Features, objective: Objective, problem_of: Callable[[int], Problem], count: int, control: Control
) -> list[Solution]:
    """Solve `count` problems of about the same size by Newton's method."""
    size = group_size(objective, features.width, len(problem_of(0).rows) if count > 1 else 1)
    n_at_once = 1
    if objective.l1 and isinstance(features, Design) and not has_gram(objective, features.width):
        # The sweeps of a wide lasso are serial and share no pass, so its problems take a thread each.
        size, n_at_once = 1, control.threads.size if features.X.size >= costs.THREADED_LASSO_VALUES else 1

    def work(problems: list[Problem], control: Control) -> list[Solution]:
        return _newton(features, objective, problems, control)

    return _by_group(taming_targets(work, features, objective), problem_of, spans(count, size), control, n_at_once)


def is_tall(design: Design, objective: Objective, n_rows: int) -> bool:
    """Tell whether there are so many rows to a feature that Newton's method beats any on the dual."""
    if design.width > costs.GRAM_FEATURES or n_rows < max(costs.TALL_ROWS, costs.TALL_ROWS_PER_FEATURE * design.width):
        return False
    epochs = gram_newton_cycles(design, objective, n_rows) / epoch_cycles(design, n_rows)
    return isinstance(design.X, np.ndarray) or epochs < costs.DESCENT_EPOCHS


def dual_solution(
    design: Design, objective: Objective, problem: Problem, smoothing: float, control: Control
) -> Floats | None:
    """Return beta at the minimum of the objective with the given smoothing, or None if that was not reached."""
    passes = LocalPasses(design, objective, [problem])
    try:
        (point,) = starting_points(design, objective, [problem], control)
        course = Newton(objective, point, Aim(0), least_smoothing=smoothing)
        minimise(passes, [course], control)
    except ValueError:
        return None
    return passes.beta(0) if course.is_at_least_smoothing() else None


def group_size(objective: Objective, width: int, n_rows: int) -> int:
    """Return how many problems may share their passes."""
    matrices = 16 * width * (width if has_gram(objective, width) else 8)
    return max(1, GROUP_BYTES // (ROW_BYTES * n_rows + matrices))


def _by_group(
    work: Work,
    problem_of: Callable[[int], Problem],
    groups: list[slice],
    control: Control,
    n_at_once: int,
) -> list[Solution]:
    """Work on each group of problems. One that is slow cannot take the time of those that follow."""
    started = clock()
    seconds = max(control.deadline - started, 0)

    def run(number: int) -> list[Solution]:
        own = copy.copy(control)
        own.deadline = started + seconds * min(1, (number + n_at_once) / len(groups))
        return work([problem_of(k) for k in range(groups[number].start, groups[number].stop)], own)

    with control.abandoning_late_work():
        results = parallel_map(control.threads, run, range(len(groups)), n_at_once)
    return [solution for solutions in results for solution in solutions]


def _newton(features: Features, objective: Objective, problems: Sequence[Problem], control: Control) -> list[Solution]:
    points = starting_points(features, objective, problems, control)
    courses = []
    for problem, point, aim in zip(problems, points, aims_of(objective, problems, control.tol), strict=True):
        courses.append(Newton(objective, point, aim, may_ease=may_ease(objective, problem, control)))
    return minimise(LocalPasses(features, objective, problems), courses, control)


def _by_descent(
    design: Design,
    lightened: Callable[[], Lightened | None],
    objective: Objective,
    problems: list[Problem],
    budget: Budget,
    aim: Aim,
    control: Control,
) -> list[Solution]:
    """Run coordinate descent within a budget. If heavy columns make it slow, start again with those scaled down."""
    # Descent gets half of the iterations and any overtime. The rest are for Newton's method, where that was slow.
    epochs = min(budget.epochs, control.max_iter / 2, costs.MOST_DESCENT_EPOCHS)
    descent: Descent | ProximalDescent = Descent(design, objective, problems, budget.squared_norms)
    first = Allowance(min(epochs, costs.HEAVY_COLUMN_EPOCHS), budget.least, most_support=budget.most_support)
    solutions = _descend(descent, first, aim, control)
    epochs -= solutions[0].iterations
    is_done = all(solution.gap <= aim.relative(solution.objective) for solution in solutions)
    if is_done or epochs <= 0 or first.is_crowded or control.limit_reached(0):
        return solutions
    if not budget.newton_is_cheap and is_on("heavy_columns") and (light := lightened()):
        descent = ProximalDescent(light, objective, problems)
    earlier = [solution._replace(w=solution.w.copy()) for solution in solutions]
    later = _descend(descent, Allowance(epochs, budget.least, patience=budget.patience), aim, control)
    return [_best_of(*attempts, control) for attempts in zip(earlier, later, strict=True)]


def _is_unfinished(solution: Solution, aim: Aim) -> bool:
    return solution.shortfall != "max_time" and solution.gap > aim.relative(solution.objective)


def _best_of(first: Solution, second: Solution, control: Control) -> Solution:
    """Return the lower objective and the higher bound of two attempts. The second says why the work stopped."""
    w, value, *_ = min(second, first, key=lambda solution: solution.objective)
    best = Solution(w, value, max(first.bound, second.bound), first.iterations + second.iterations)
    return best._replace(shortfall=second.shortfall if best.gap > control.tol else None)


def _descend(descent: Descent | ProximalDescent, allowance: Allowance, aim: Aim, control: Control) -> list[Solution]:
    """Run coordinate descent for as long as it is allowed, and take its iterations from the control's `max_iter`."""
    goal, measures = aim.share, [(math.inf, math.inf)] * len(descent.weights)
    try:
        while True:
            allowance.spend(descent.n_active / len(descent.beta))
            gap = descent.epoch()
            control.show(gap, allowance.iterations)
            may_go_on = allowance.may_go_on(descent.beta, gap, goal)
            limit = control.limit_reached(allowance.iterations) if may_go_on else "max_iter"
            if limit or gap <= goal:
                measures = list(zip(*descent.measure(), strict=True))
                goal = aim.relative(max(measures)[0])
                if limit or all(gap <= goal * value for value, gap in measures):
                    break
    except OutOfTime:
        limit, measures = "max_time", [(math.inf, math.inf)] * len(measures)
    control.max_iter -= allowance.iterations
    solutions = [
        Solution(w, float(value), float(value - gap) if gap < math.inf else 0.0, allowance.iterations)
        for w, (value, gap) in zip(descent.weights, measures, strict=True)
    ]
    return [solution._replace(shortfall=limit if solution.gap > control.tol else None) for solution in solutions]
