"""When a loss's smoothing changes in the course of Newton's method, and by how much.

A schedule's `record` is told of each point, and its `next_factor` then says what to divide the smoothing by. Its `gap`
is the smoothing's part of the duality gap at that point.
"""

import math

import numpy as np

from kernelsvm._primal.losses import SQUARED_SMOOTHING
from kernelsvm._primal.passes import Point, Sums
from kernelsvm._primal.problem import dot

# A hinge's smoothing shrinks once a step promises less than this share of its gap.
SETTLED = 0.1
LEAST_SHRINKING, MOST_SHRINKING = 1.5, 8
# It shrinks until its gap is this share of the goal.
SMOOTHING_SHARE = 0.5

# These are lengths of a step, as shares of Newton's whole one.
SHORT_STEP, LONG_STEP = 0.3, 0.9
# A step that promised less than this share of the eased objective began near its minimum.
SMALL_GAIN = 0.02
# One easing divides C by a factor within these limits.
LEAST_EASING, MOST_EASING = 64, 1e12
MOST_EASINGS = 4
# C returns by this factor at a time.
RETURN = 4


class HingeSchedule:
    """Shrinks the smoothing whenever its part of the duality gap outweighs the gradient's."""

    def __init__(self) -> None:
        self.gap, self._is_settled = 0.0, False

    def record(self, point: Point, sums: Sums, whole_gap: float, gain: float) -> None:
        """Take note of a point's duality gap, and of what the step to it promised to `gain`."""
        self.gap = sums.loss - sum(sums.excesses.tolist())
        self._is_settled = min(gain / SETTLED, whole_gap - self.gap) <= self.gap

    def next_factor(self, point: Point, n_steps: int, goal: float) -> float:
        """Return what to divide the smoothing by, on the way to the duality gap that is the `goal`."""
        too_large = np.divide(self.gap, SMOOTHING_SHARE * goal)
        if not (self._is_settled and too_large > 1):
            return 1
        # The gap grows as the square of the smoothing where rows are many, and in proportion where they are few.
        return min(LEAST_SHRINKING * math.sqrt(too_large), MOST_SHRINKING)


class SquaredSchedule:
    """Eases a squared loss, for which a wider smoothing is only a lower C.

    On rows that are nearly separable, a large C leaves few on the curve, and each step stops short at the next. So C
    falls until the penalty weighs as much as the loss, which makes the steps long, and then returns by degrees.
    """

    def __init__(self, may_ease: bool) -> None:
        self.gap, self._easings_left = 0.0, MOST_EASINGS * may_ease
        self._is_settled, self._loss, self._penalty = False, 0.0, 0.0

    def record(self, point: Point, sums: Sums, whole_gap: float, gain: float) -> None:
        """Do as `HingeSchedule.record`."""
        share_of_C = SQUARED_SMOOTHING / point.smoothing
        self.gap = (1 - share_of_C) ** 2 * sums.loss
        self._loss, self._penalty = share_of_C * sums.loss, dot(point.w, point.w) / 2
        self._is_settled = point.step > LONG_STEP or gain <= SMALL_GAIN * (self._loss + self._penalty)

    def next_factor(self, point: Point, n_steps: int, goal: float) -> float:
        """Do as `HingeSchedule.next_factor`. Once C has begun to return, it falls no more."""
        if self._is_settled and point.smoothing > SQUARED_SMOOTHING:
            self._easings_left = 0
            return min(point.smoothing / SQUARED_SMOOTHING, RETURN)
        # The first step's length shows only how poor the start was.
        is_crawling = n_steps > 1 and point.step < SHORT_STEP and not self._is_settled
        if not (is_crawling and self._easings_left and self._penalty):
            return 1
        self._easings_left -= 1
        return 1 / min(max(LEAST_EASING, self._loss / self._penalty), MOST_EASING)
