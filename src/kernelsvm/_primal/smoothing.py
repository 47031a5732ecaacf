"""When a loss's smoothing changes in the course of Newton's method, and by how much.

The duality gap has two parts: that of the smoothing, and that of the gradient. Whenever the first dominates, the course
has settled, and the smoothing shrinks.

A wider smoothing acts as a lower C, and so has a use even under a squared loss. On rows that are nearly separable, a
large C leaves few on the curve, and each step stops short at the next. Such a course is eased: its smoothing widens
until the steps are long, and then returns with care.
"""

import math

import numpy as np

from kernelsvm._primal.losses import SQUARED_SMOOTHING
from kernelsvm._primal.passes import Point, Sums
from kernelsvm._primal.problem import Objective, dot
from kernelsvm._runtime.fast_paths import is_on

# The smoothing shrinks once a step promises less than this share of its gap, and by a factor within these limits.
SETTLED = 0.1
LEAST_SHRINKING, MOST_SHRINKING = 1.5, 8
# It shrinks until its gap is this share of the goal.
SMOOTHING_SHARE = 0.5
# A course is eased after a step of less than this length, by a factor within these limits, at most so many times.
SHORT_STEP, LEAST_EASING, MOST_EASING, MOST_EASINGS = 0.3, 64, 1e12, 4
# It returns by this factor after a step of this length, or one that promised less than this share of the objective.
CAREFUL_SHRINKING, LONG_STEP, SMALL_GAIN = 4, 0.9, 0.02


class Schedule:
    """Steers the smoothing of one course, down to a `least` one.

    Attributes
    ----------
    gap : float
        The smoothing's part of the duality gap at the last point.
    was_eased : bool
    """

    def __init__(self, objective: Objective, start: Point, least: float) -> None:
        self.least, self.gap, self.was_eased = least, 0.0, False
        self._is_squared = objective.squared
        # A hinge that starts from other weights has a narrow smoothing on purpose, and short steps at first.
        may_ease = not objective.l1 and (objective.squared or not start.w.any()) and is_on("easing")
        self._easings_left = MOST_EASINGS if may_ease else 0
        self._is_settled = self._is_crawling = False

    def record(self, point: Point, sums: Sums, value: float, whole_gap: float, gain: float) -> None:
        """Take note of a point's objective and gap, and of what the step to it promised to `gain`."""
        if self._is_squared:
            share = SQUARED_SMOOTHING / point.smoothing
            self.gap, value = (1 - share) ** 2 * sums.loss, dot(point.w, point.w) / 2 + share * sums.loss
            self._is_settled = point.step > LONG_STEP or gain <= SMALL_GAIN * value
        else:
            self.gap = sums.loss - sum(sums.excesses.tolist())
            is_steady = point.step > LONG_STEP or gain <= SMALL_GAIN * min(value, self.gap) or not self.was_eased
            self._is_settled = is_steady and min(gain / SETTLED, whole_gap - self.gap) <= self.gap
        self._is_crawling = point.step < SHORT_STEP and gain > SMALL_GAIN * value

    def next_factor(self, point: Point, sums: Sums, n_steps: int, goal: float) -> float:
        """Return what to divide the smoothing by, given the duality gap that is the `goal`."""
        if self._is_settled:
            if (factor := self._shrinking(point.smoothing, goal)) > 1:
                self._easings_left = 0
            return factor
        # The first step's length shows only how poor the start was.
        if not (self._is_crawling and self._easings_left and n_steps > 1):
            return 1
        self._easings_left, self.was_eased = self._easings_left - 1, True
        # Steps are long once the penalty weighs as much as the loss.
        loss = sums.loss * (SQUARED_SMOOTHING / point.smoothing if self._is_squared else 1)
        return 1 / min(max(LEAST_EASING, np.float64(2 * loss) / dot(point.w, point.w)), MOST_EASING)

    def _shrinking(self, smoothing: float, goal: float) -> float:
        if self._is_squared:
            return min(smoothing / SQUARED_SMOOTHING, CAREFUL_SHRINKING)
        too_large = np.float64(self.gap) / (SMOOTHING_SHARE * goal)
        if not (too_large > 1 and smoothing > self.least):
            return 1
        # The gap grows as the square of the smoothing where rows are many, and in proportion where they are few.
        return min(LEAST_SHRINKING * math.sqrt(too_large), CAREFUL_SHRINKING if self.was_eased else MOST_SHRINKING)
