"""When a loss's smoothing changes in the course of Newton's method, and by how much."""

from libc.math cimport sqrt

from kernelsvm._linalg.vectors cimport dot

from kernelsvm._primal.state import SQUARED_SMOOTHING as _SQUARED_SMOOTHING

cdef double SQUARED_SMOOTHING = _SQUARED_SMOOTHING

# A hinge's smoothing shrinks once a step promises less than this share of its gap.
cdef double SETTLED = 0.1
cdef double LEAST_SHRINKING = 1.5, MOST_SHRINKING = 8
# It shrinks until its gap is this share of the goal.
cdef double SMOOTHING_SHARE = 0.5

# These are lengths of a step, as shares of Newton's whole one.
cdef double SHORT_STEP = 0.3, LONG_STEP = 0.9
# A step that promised less than this share of the eased objective began near its minimum.
cdef double SMALL_GAIN = 0.02
# One easing divides C by a factor within these limits.
cdef double LEAST_EASING = 64, MOST_EASING = 1e12
cdef int MOST_EASINGS = 4
# C returns by this factor at a time.
cdef double RETURN = 4


cdef Schedule schedule_for(bint squared, bint may_ease):
    return SquaredSchedule(may_ease) if squared else HingeSchedule()


cdef class Schedule:
    cdef void record(self, State state, double whole_gap, double gain) noexcept:
        """Take note of a point's duality gap, and of what the step to it promised to `gain`."""

    cdef double next_factor(self, State state, Index n_steps, double goal) noexcept:
        """Return what to divide the smoothing by, on the way to the duality gap that is the `goal`."""
        return 1


cdef class HingeSchedule(Schedule):
    """Shrinks the smoothing whenever its part of the duality gap outweighs the gradient's."""

    cdef void record(self, State state, double whole_gap, double gain) noexcept:
        self.gap = state.sums.loss - (state.sums.excesses[0] + state.sums.excesses[1])
        self.is_settled = min(gain / SETTLED, whole_gap - self.gap) <= self.gap

    cdef double next_factor(self, State state, Index n_steps, double goal) noexcept:
        cdef double too_large = self.gap / (SMOOTHING_SHARE * goal)
        if not (self.is_settled and too_large > 1):
            return 1
        # The gap grows as the square of the smoothing where rows are many, and in proportion where they are few.
        return min(LEAST_SHRINKING * sqrt(too_large), MOST_SHRINKING)


cdef class SquaredSchedule(Schedule):
    """Eases a squared loss, for which a wider smoothing is only a lower C.

    On rows that are nearly separable, a large C leaves few on the curve, and each step stops short at the next. So C
    falls until the penalty weighs as much as the loss, which makes the steps long, and then returns by degrees. Once
    it has begun to return, it falls no more.
    """

    cdef int easings_left
    cdef double loss, penalty

    def __init__(self, bint may_ease):
        self.easings_left = MOST_EASINGS * may_ease

    cdef void record(self, State state, double whole_gap, double gain) noexcept:
        cdef double share_of_C = SQUARED_SMOOTHING / state.smoothing
        self.gap = (1 - share_of_C) * (1 - share_of_C) * state.sums.loss
        self.loss, self.penalty = share_of_C * state.sums.loss, dot(&state.w[0], &state.w[0], state.width) / 2
        self.is_settled = state.step > LONG_STEP or gain <= SMALL_GAIN * (self.loss + self.penalty)

    cdef double next_factor(self, State state, Index n_steps, double goal) noexcept:
        if self.is_settled and state.smoothing > SQUARED_SMOOTHING:
            self.easings_left = 0
            return min(state.smoothing / SQUARED_SMOOTHING, RETURN)
        # The first step's length shows only how poor the start was.
        cdef bint is_crawling = n_steps > 1 and state.step < SHORT_STEP and not self.is_settled
        if not (is_crawling and self.easings_left and self.penalty):
            return 1
        self.easings_left -= 1
        return 1 / min(max(LEAST_EASING, self.loss / self.penalty), MOST_EASING)
