"""Newton's method with an exact line search (Keerthi and DeCoste, 2005), on a loss that is smoothed less and less.

The smoothed objective is piecewise quadratic, so a few steps minimise it, however the features are scaled. Its slopes
are a point of the dual, and so bound the error. When the smoothing changes, the next step predicts where the minimum
moves to (Madsen and Nielsen, 1993).
"""

import math
from collections.abc import Sequence

import numpy as np

from kernelsvm._linalg.blocked import EPSILON
from kernelsvm._primal.aim import Aim
from kernelsvm._primal.directions import direction
from kernelsvm._primal.passes import Line, Passes, Point, Sums
from kernelsvm._primal.penalty import add_slopes, value_and_gap
from kernelsvm._primal.problem import OVERFLOW, Control, Objective, Shortfall, Solution
from kernelsvm._primal.smoothing import HingeSchedule, SquaredSchedule
from kernelsvm._runtime.core import OutOfTime
from kernelsvm._types import Floats

# A step is idle if it takes less than these shares off the objective and the gap. So many in a row end the course,
# or the second number if they promise next to nothing.
IDLE_OBJECTIVE, IDLE_GAP = 1e-13, 0.1
IDLE_STEPS, HOPELESS_STEPS = 60, 5
# A line is first searched up to this many Newton steps. A minimum beyond them, or within the first few of the
# intervals, makes it grow by this factor, or shrink to those intervals. That happens at most so many times.
FIRST_REACH, GROWTH, FEW_INTERVALS, RESCALINGS = 2.0, 64, 4, 8


class Newton:
    """One problem's course from a starting `point` to the duality gap that is its `aim`.

    A `rough` solution, which is only a start for another, needs no proof: it ends when steps promise less than that.
    A course also ends at the minimum for its `least_smoothing`. One that `may_ease` a squared loss can make no
    progress for a while, in order to finish sooner.
    """

    def __init__(
        self,
        objective: Objective,
        point: Point,
        aim: Aim,
        rough: bool = False,
        least_smoothing: float = 0,
        may_ease: bool = False,
    ) -> None:
        self.objective, self.point, self.aim, self.rough = objective, point, aim, rough
        self.best = Solution(point.w, math.inf, 0.0, 0)
        self.iterations = 0
        # This is what the quadratic model promised to gain by the last step.
        self._gain = math.inf
        self.least_smoothing = least_smoothing
        self._schedule = SquaredSchedule(may_ease) if objective.squared else HingeSchedule()
        self._idle_steps = self._rescalings = 0

    def judge(self, sums: Sums) -> bool:
        """Take in the state of the rows at `point`, and tell whether to go on."""
        (w, smoothing, _), best = self.point, self.best
        value, gap = value_and_gap(self.objective, w, smoothing, sums)
        if not math.isfinite(value):
            raise ValueError(OVERFLOW)
        lowest = (w, value) if value <= best.objective * (1 + 16 * EPSILON) else (best.w, best.objective)
        self.best = Solution(*lowest, max(best.bound, value - gap), 0)
        is_idle = self.best.gap >= (1 - IDLE_GAP) * best.gap and value >= (1 - IDLE_OBJECTIVE) * best.objective
        self._idle_steps = self._idle_steps + 1 if is_idle else 0
        self._schedule.record(self.point, sums, gap, self._gain)
        aim = self.aim.relative(self.best.objective)
        if self.rough and max(self._gain, self._schedule.gap) <= aim * value:
            return False
        # Under a tiny C, zero weights are within any tolerance, but they tell no rows apart.
        if gap > 0 and not (self.iterations or w.any()):
            return True
        patience = HOPELESS_STEPS if self._gain <= IDLE_OBJECTIVE * value else IDLE_STEPS
        return self.best.gap > aim and self._idle_steps < patience and not self.is_at_least_smoothing()

    def is_at_least_smoothing(self) -> bool:
        """Tell whether `point` is the minimum for the least smoothing, or for any, to within rounding."""
        is_least = self.point.smoothing <= self.least_smoothing and self._gain <= IDLE_OBJECTIVE * self.best.objective
        return is_least or self.best.gap == 0

    def line(self, passes: Passes, index: int, sums: Sums, control: Control) -> Line:
        """Choose the smoothing and the direction of the next step."""
        (w, smoothing, _), pull = self.point, sums.pulls[0] + sums.pulls[1]
        goal = self.aim.relative(self.best.objective) * self.best.objective
        factor = self._schedule.next_factor(self.point, self.iterations, goal)
        if factor != 1 and smoothing > self.least_smoothing:
            varying = pull if self.objective.squared else sums.varying
            smoothing, pull = smoothing / factor, pull + (factor - 1) * varying
        mass = sums.pulls[0, -1] - sums.pulls[1, -1]
        d = direction(self.objective, passes, index, Point(w, smoothing), pull, mass, control.threads)
        self._rescalings = 0
        return Line(w, smoothing, d, 0.0, 1.0 if self.objective.l1 else FIRST_REACH)

    def search(self, line: Line, slopes: Floats) -> Line | None:
        """Step to the minimum along a line, given the loss's slopes. Or return a better stretch of it to look at."""
        w, smoothing, d, _, high = line
        slopes, spacing = slopes.copy(), high / (len(slopes) - 1)
        add_slopes(self.objective, w, d, high, slopes)
        k = int((slopes >= 0).argmax()) if slopes[-1] >= 0 else len(slopes)
        self._rescalings += 1
        if self._rescalings <= RESCALINGS and 0 < k <= FEW_INTERVALS:
            return line._replace(high=k * spacing)
        if self._rescalings <= RESCALINGS and k == len(slopes) and not self.objective.l1:
            return line._replace(high=GROWTH * high)
        if not slopes[0] < 0:
            step = 0.0
        elif k == len(slopes) or (self.objective.l1 and high == 1 and slopes.sum() < slopes[:k].sum() / 2):
            # Only a whole step takes weights exactly to zero, which is worth half of the gain.
            step = high
        else:
            step = spacing * (k - slopes[k] / (slopes[k] - slopes[k - 1]))
        # A step that was meant for another smoothing shows nothing about how near the minimum is.
        is_predicted = smoothing != self.point.smoothing
        self._gain = math.inf if is_predicted else -slopes[0] / 2
        self.point = Point(w + step * d if step else w, smoothing, step)
        self.iterations += 1
        return None


def minimise(passes: Passes, courses: Sequence[Newton], control: Control) -> list[Solution]:
    """Run the courses side by side, so that they share each pass."""
    active = dict(enumerate(courses))
    stops: dict[int, Shortfall] = {}
    try:
        with np.errstate(all="ignore"):
            while active:
                lines = {}
                for index, sums in passes.measure({index: course.point for index, course in active.items()}).items():
                    course = active[index]
                    goes_on = course.judge(sums)
                    if goes_on and not (limit := control.limit_reached(course.iterations)):
                        lines[index] = course.line(passes, index, sums, control)
                    else:
                        stops[index] = limit if goes_on and limit else "rounding"
                        del active[index]
                control.show(max(c.best.gap for c in courses), sum(c.iterations for c in courses))
                while lines:
                    searched = {k: active[k].search(lines[k], slopes) for k, slopes in passes.slopes(lines).items()}
                    lines = {index: line for index, line in searched.items() if line}
    except OutOfTime:
        stops |= dict.fromkeys(active, "max_time")
    return [
        course.best._replace(
            iterations=course.iterations, shortfall=stops[k] if course.best.gap > control.tol else None
        )
        for k, course in enumerate(courses)
    ]
