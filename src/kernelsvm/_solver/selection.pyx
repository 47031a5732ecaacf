"""Which variables to work on next: a working set for one round, or the rows for a shrunk problem.

Sorting all the violators would take longer than the rest of a round. Instead one vector pass deals the variables
into buckets and finds the worst of each, and the worst of those are chosen. That also spreads the choice out:
neighbours violate together, and moving one of them mends the rest.
"""

import numpy as np

cimport cython
from libc.math cimport INFINITY
from libcpp.algorithm cimport nth_element, sort

from kernelsvm._runtime.primitives cimport SCAN_STEP, round_up
from kernelsvm._runtime.core cimport primitives

cdef double KEPT_SHARE = 0.5  # of a working set, at most, is carried over, which keeps rounds from undoing each other
cdef Index BUCKETS_PER_CHOICE = 2  # then few of the worst violators share a bucket
cdef Index BUCKET_COUNTS = 3  # used in turn, so that no two variables keep hiding each other
cdef double REACH = 0.5  # in gaps: a variable farther than this from its level cannot violate
cdef double WIDENING = 3  # a shrunk problem needs at most this many rows for each that is free or violating
cdef double COVER_WIDENING = 1.5  # and a covering working set this many
cdef Index COVER_EXTRAS = 16  # the next worst each way, which the covered variables' moves may turn into violators


@cython.final
cdef class Selector:
    """Chooses working sets, and measures the variables' gap on the way."""

    def __init__(self, Variables variables):
        self.variables = variables
        self.is_chosen.resize(variables.count)

    cdef int select(self, Index size, Index covering_size) except -1 nogil:
        """Replace `chosen` with the worst violators each way, and those of its own variables that are free.

        If no more than `covering_size` variables are free or violating, they are all chosen, and `covers` is set.
        """
        cdef Index k, v
        cdef int group
        self.estimate_levels()
        self.kept.clear()
        for v in self.admitted:
            if self.variables.is_free(v) and self.kept.size() < KEPT_SHARE * size:
                self.kept.push_back(v)
        cdef Index wanted = (size - <Index>self.kept.size()) // 2 - 1 - self.variables.by_sign
        self.survey(wanted)

        self.admitted.clear()
        for group in range(2):
            if self.variables.top[group] > self.variables.bottom[group]:
                self.admit(self.steepest[group])
                self.admit(self.flattest[group])
        self.covers = self.n_beyond <= covering_size
        if self.variables.count <= covering_size // 2:
            for v in range(self.variables.count):
                self.admit(v)
        elif self.covers:
            self.admit_beyond(self.margin if self.n_near <= min(covering_size, COVER_WIDENING * self.n_beyond) else 0)
            wanted = COVER_EXTRAS
        keep_best(self.risers, wanted)
        keep_best(self.fallers, wanted)
        for k in range(wanted):
            if k < <Index>self.risers.size():
                self.admit(self.risers[k].second)
            if k < <Index>self.fallers.size():
                self.admit(self.fallers[k].second)
        for v in self.kept:
            self.admit(v)

        for v in self.admitted:
            self.is_chosen[v] = False
        self.chosen = self.admitted
        sort(self.chosen.begin(), self.chosen.end())  # so that cached rows are read in order
        self.n_contenders = max(self.n_contenders, <Index>self.chosen.size())
        return 0

    cdef int admit_beyond(self, double margin) except -1 nogil:
        cdef Index k, begin
        cdef int run
        cdef Survey s
        self.listed.resize(self.variables.count)
        s.margin = margin
        for run in range(2):
            begin = self.aim(&s, run)
            for k in range(primitives(False).list_near(s, self.listed.data())):
                self.admit(begin + self.listed[k])
        return 0

    cdef Index aim(self, Survey* s, int run) noexcept nogil:
        """Point a survey at one of the two runs of variables, and return where that begins."""
        cdef Index begin = self.variables.split if run else 0
        s.count = (self.variables.count if run else self.variables.split) - begin
        s.rise, s.fall = &self.variables.rise[0] + begin, &self.variables.fall[0] + begin
        s.fitted = &self.variables.fitted[self.variables.row_of(begin)]
        s.level = self.levels[self.variables.group_of(begin)]
        return begin

    cdef int admit(self, Index v) except -1 nogil:
        if not self.is_chosen[v]:
            self.is_chosen[v] = True
            self.admitted.push_back(v)
        return 0

    cdef void estimate_levels(self) noexcept nogil:
        """The last working set's free variables were left level, near the slope that all will have in the end."""
        cdef double[2] total = [0, 0]
        cdef Index[2] n_free = [0, 0]
        cdef Index v
        cdef int group
        for v in self.chosen:
            if self.variables.is_free(v):
                total[self.variables.group_of(v)] += self.variables.slope(v)
                n_free[self.variables.group_of(v)] += 1
        for group in range(2):
            self.levels[group] = total[group] / n_free[group] if n_free[group] else self.variables.middle(group)

    cdef int survey(self, Index wanted) except -1 nogil:
        """Find the gap and the candidates, and count the rows that a shrunk problem would need."""
        cdef Index b, v, begin, n_beyond = 0, n_near = 0
        cdef int run, group
        cdef Survey s
        self.rounds += 1
        s.n_buckets = round_up(BUCKETS_PER_CHOICE * wanted, SCAN_STEP) + SCAN_STEP * (self.rounds % BUCKET_COUNTS)
        self.buckets.resize(4 * s.n_buckets)
        s.top = self.buckets.data()
        s.top_deal, s.bottom, s.bottom_deal = s.top + s.n_buckets, s.top + 2 * s.n_buckets, s.top + 3 * s.n_buckets
        s.margin = self.margin = REACH * self.variables.gap
        self.variables.top[:], self.variables.bottom[:] = [-INFINITY, -INFINITY], [INFINITY, INFINITY]
        self.risers.clear()
        self.fallers.clear()
        for run in range(2):
            begin = self.aim(&s, run)
            if not s.count:
                continue
            group = self.variables.group_of(begin)
            primitives(False).survey(s)
            n_beyond, n_near = n_beyond + s.n_beyond, n_near + s.n_near
            for b in range(s.n_buckets):
                if s.top[b] > -INFINITY:
                    v = begin + <Index>s.top_deal[b] * s.n_buckets + b
                    if s.top[b] > self.variables.top[group]:
                        self.variables.top[group], self.steepest[group] = s.top[b], v
                    if s.top[b] >= s.level - s.margin:
                        self.risers.push_back(Candidate(s.level - s.top[b], v))
                if s.bottom[b] < INFINITY:
                    v = begin + <Index>s.bottom_deal[b] * s.n_buckets + b
                    if s.bottom[b] < self.variables.bottom[group]:
                        self.variables.bottom[group], self.flattest[group] = s.bottom[b], v
                    if s.bottom[b] <= s.level + s.margin:
                        self.fallers.push_back(Candidate(s.bottom[b] - s.level, v))
        self.variables.set_gap()
        self.n_beyond, self.n_near = n_beyond, n_near
        self.n_contenders = min(n_near, <Index>(WIDENING * n_beyond)) + wanted
        return 0

    cdef contenders(self, Index count):
        """Return, in order, the `count` rows nearest to violating, starting with those of the working set."""
        clearances = self.variables.clearances_from(self.levels)
        cdef double[::1] clearance = clearances
        cdef Index v
        for v in self.chosen:
            clearance[self.variables.row_of(v)] = -INFINITY
        return np.sort(np.argpartition(clearances, count - 1)[:count])  # never more, whatever the ties


cdef inline int keep_best(vector[Candidate]& candidates, Index wanted) except -1 nogil:
    if <Index>candidates.size() > wanted:
        nth_element(candidates.begin(), candidates.begin() + wanted, candidates.end())
        candidates.resize(wanted)
    return 0
