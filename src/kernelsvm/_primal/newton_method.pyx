"""Newton's method with an exact line search (Keerthi and DeCoste, 2005), on a loss that is smoothed less and less.

The smoothed objective is piecewise quadratic, so a few steps minimise it, however the features are scaled. Its slopes
are a point of the dual, and so bound the error. When the smoothing changes, the next step predicts where the minimum
moves to (Madsen and Nielsen, 1993).
"""

import numpy as np

cimport cython
from cpython.exc cimport PyErr_CheckSignals
from libc.float cimport DBL_EPSILON
from libc.math cimport INFINITY, isfinite
from libc.string cimport memcpy

from kernelsvm._primal.directions cimport Directions
from kernelsvm._primal.passes cimport Passes
from kernelsvm._primal.penalty cimport add_slopes, value_and_gap
from kernelsvm._primal.smoothing cimport Schedule, schedule_for
from kernelsvm._primal.state cimport INTERVALS, State, Terms, terms_of
from kernelsvm._runtime.primitives cimport Index

from kernelsvm._primal.problem import OVERFLOW, Point, Solution
from kernelsvm._runtime.core import OutOfTime

# A step is idle if it takes less than these shares off the objective and the gap. So many in a row end the course,
# or the second number if they promise next to nothing.
cdef double IDLE_OBJECTIVE = 1e-13, IDLE_GAP = 0.1
cdef Index IDLE_STEPS = 60, HOPELESS_STEPS = 5
# A line is first searched up to this many Newton steps. A minimum beyond them, or within the first few of the
# intervals, makes it grow by this factor, or shrink to those intervals. That happens at most so many times.
cdef double FIRST_REACH = 2, GROWTH = 64
cdef Index FEW_INTERVALS = 4, RESCALINGS = 8


@cython.final
cdef class Newton:
    """One problem's course from a starting `point` to the duality gap that is its `aim`.

    A `rough` solution, which is only a start for another, needs no proof: it ends when steps promise less than that.
    A course also ends at the minimum for its `least_smoothing`. One that `may_ease` a squared loss can make no
    progress for a while, in order to finish sooner.
    """

    cdef object objective, aim
    cdef Terms terms
    cdef State state
    cdef Schedule schedule
    cdef bint rough
    cdef double least_smoothing
    # These are the best weights so far, their objective, the best bound on it, and the relative gap between the two.
    cdef double[::1] best_w
    cdef double best_value, bound, gap
    # This is the relative gap that the aim now comes to.
    cdef double goal
    # This is what the quadratic model promised to gain by the last step. One that `is_predicted` for another
    # smoothing shows nothing about how near the minimum is.
    cdef double gain
    cdef bint is_predicted
    cdef Index iterations, idle_steps, rescalings
    # This is why the course ended, in case that was short of tol.
    cdef str stop

    def __init__(self, objective, point, aim, bint rough=False, double least_smoothing=0, bint may_ease=False):
        self.objective, self.terms, self.aim = objective, terms_of(objective), aim
        self.rough, self.least_smoothing = rough, least_smoothing
        self.state, self.schedule = State(0, point.w, point.smoothing), schedule_for(self.terms.squared, may_ease)
        self.best_w = np.array(point.w)
        self.best_value = self.gap = self.gain = INFINITY

    @property
    def point(self):
        """The last point."""
        return Point(self.state.w.base, self.state.smoothing)

    cpdef bint is_at_least_smoothing(self) noexcept:
        """Tell whether `point` is the minimum for the least smoothing, or for any, to within rounding."""
        cdef bint is_minimum = self.gain <= IDLE_OBJECTIVE * self.best_value
        return (is_minimum and self.state.smoothing <= self.least_smoothing) or self.gap == 0

    cdef bint judge(self) except -1:
        """Take in what the passes found at the point, and tell whether to go on."""
        cdef double value, gap, last_value = self.best_value, last_gap = self.gap
        value, gap = value_and_gap(self.terms, self.state)
        if not isfinite(value):
            raise ValueError(OVERFLOW)
        # Rounding may make even a point without a gap look worse than the last.
        if value <= self.best_value * (1 + 16 * DBL_EPSILON) or gap <= IDLE_OBJECTIVE * value:
            self.best_value = value
            memcpy(&self.best_w[0], &self.state.w[0], self.state.width * sizeof(double))
        self.bound = max(self.bound, value - gap)
        self.gap = max(1 - self.bound / self.best_value, 0.0) if self.best_value else 0
        cdef bint is_idle = self.gap >= (1 - IDLE_GAP) * last_gap and value >= (1 - IDLE_OBJECTIVE) * last_value
        self.idle_steps = self.idle_steps + 1 if is_idle else 0
        self.schedule.record(self.state, gap, self.gain)
        self.goal = self.aim.relative(self.best_value)
        if self.rough and max(self.gain, self.schedule.gap) <= self.goal * value:
            return False
        # Under a tiny C, any start is within the tolerance, though it may be zero or know only a sample of the rows.
        if gap > 0 and not self.iterations:
            return True
        cdef Index patience = HOPELESS_STEPS if self.gain <= IDLE_OBJECTIVE * value else IDLE_STEPS
        return self.gap > self.goal and self.idle_steps < patience and not self.is_at_least_smoothing()

    cdef choose_line(self, Directions directions):
        """Choose the smoothing and the direction of the next step."""
        cdef State state = self.state
        cdef double factor = self.schedule.next_factor(state, self.iterations, self.goal * self.best_value)
        cdef Index j
        self.is_predicted = factor != 1 and state.smoothing > self.least_smoothing
        for j in range(state.width):
            directions.pull[j] = state.pull(j)
        if self.is_predicted:
            state.smoothing, self.gain = state.smoothing / factor, INFINITY
            for j in range(state.width):
                directions.pull[j] += (factor - 1) * (state.pull(j) if self.terms.squared else state.pulls[2, j])
        directions.find(state)
        state.reach, self.rescalings = 1 if self.terms.l1 else FIRST_REACH, 0

    cdef bint search(self) noexcept:
        """Step to the minimum along the line, given the loss's slopes. Or return False, with a better reach to try."""
        cdef State state = self.state
        cdef Index j, k = 0
        add_slopes(self.terms, state)
        if state.slopes[INTERVALS] >= 0:
            while not state.slopes[k] >= 0:
                k += 1
        else:
            k = INTERVALS + 1
        self.rescalings += 1
        if self.rescalings <= RESCALINGS and 0 < k <= FEW_INTERVALS:
            state.reach *= k / <double>INTERVALS
            return False
        if self.rescalings <= RESCALINGS and k > INTERVALS and not self.terms.l1:
            state.reach *= GROWTH
            return False
        state.step = self.best_step(k)
        for j in range(state.width if state.step else 0):
            state.w[j] += state.step * state.direction[j]
        self.gain = INFINITY if self.is_predicted else -state.slopes[0] / 2
        self.iterations += 1
        return True

    cdef double best_step(self, Index k) noexcept:
        """Return the step to take, given the number of the first slope that is not negative."""
        cdef const double[::1] slopes = self.state.slopes
        cdef double reach = self.state.reach
        if not slopes[0] < 0:
            return 0
        # Only a whole step takes weights exactly to zero, which is worth half of the gain.
        if k > INTERVALS or (self.terms.l1 and reach == 1 and total(slopes) < total(slopes[:k]) / 2):
            return reach
        return reach / INTERVALS * (k - slopes[k] / (slopes[k] - slopes[k - 1]))

    cdef solution(self, double tol):
        shortfall = self.stop if self.gap > tol else None
        return Solution(self.best_w.base, self.best_value, self.bound, self.iterations, shortfall)


def minimise(Passes passes, list courses, control):
    """Run the courses side by side, so that they share each pass. Return their solutions."""
    cdef Newton course, first = courses[0]
    cdef Index index
    for index, course in enumerate(courses):
        course.state.index = index
    cdef Directions directions = Directions(passes, first.objective, first.state.width, control.threads)
    active = courses
    try:
        with np.errstate(all="ignore"):
            while active:
                PyErr_CheckSignals()
                passes.measure([course.state for course in active])
                active = [course for course in active if goes_on(course, directions, control)]
                show(courses, control)
                searching = active
                while searching:
                    passes.set_slopes([course.state for course in searching])
                    searching = [course for course in searching if not course.search()]
    except OutOfTime:
        for course in courses:
            course.stop = course.stop or "max_time"
    return [course.solution(control.tol) for course in courses]


cdef bint goes_on(Newton course, Directions directions, control) except -1:
    """Choose a course's next line, or else note why it ends."""
    stop = control.limit_reached(course.iterations) if course.judge() else "rounding"
    if stop:
        course.stop = stop
    else:
        course.choose_line(directions)
    return not stop


cdef show(list courses, control):
    cdef Newton course
    cdef double gap = 0
    cdef Index iterations = 0
    for course in courses:
        gap, iterations = max(gap, course.gap), iterations + course.iterations
    control.show(gap, iterations)


cdef double total(const double[::1] values) noexcept:
    cdef double result = 0
    cdef Index k
    for k in range(values.shape[0]):
        result += values[k]
    return result
