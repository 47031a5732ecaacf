"""Which variables to work on next: a working set for one round, or the rows for a shrunk problem.

Sorting all the violators would take longer than the rest of a round. Instead one vector pass deals the variables
into buckets and finds the worst of each, and the worst of those are chosen. That also spreads the choice out:
neighbours violate together, and moving one of them mends the rest.
"""

import numpy as np

cimport cython
from libc.math cimport INFINITY

from kernelsvm._runtime.primitives cimport SCAN_STEP, pieces, round_up, trailing_zeros
from kernelsvm._runtime.core cimport primitives
from kernelsvm._solver.kernel_cache cimport KernelCache
from kernelsvm._solver.ranking cimport keep_best, ranked, variable_of

from kernelsvm._runtime import costs

cdef double SCANNED_CYCLES = costs.SCANNED_VARIABLE_CYCLES, CHOSEN_CYCLES = costs.CHOSEN_VARIABLE_CYCLES

# Up to this share of a working set is carried over from the last, which keeps rounds from undoing each other.
cdef double KEPT_SHARE = 0.5
# A working set of neighbours gives this share to the worst violators from anywhere, which keeps distant parts in step.
cdef double DISTANT_SHARE = 0.2
# With this many buckets for each variable that is wanted, few of the worst violators share a bucket.
cdef Index BUCKETS_PER_CHOICE = 2
# This many numbers of buckets are used in turn, so that no two variables keep hiding each other.
cdef Index BUCKET_COUNTS = 3
# A variable that is farther than this many KKT gaps from the multiplier, on its safe side, cannot violate.
cdef double REACH = 0.5
# For each variable that is free or violating, a shrunk problem needs at most the first number of rows, and a working
# set that covers them all takes at most the second.
cdef double WIDENING = 3, COVER_WIDENING = 1.5
# A covering working set also takes this many of the next worst each way, which its steps may turn into violators.
cdef Index COVER_EXTRAS = 16

cdef enum:
    WORD_BITS = 64


@cython.final
cdef class Selector:
    """Chooses working sets, and measures the KKT gap on the way."""

    def __init__(self, Variables variables, KernelCache cache):
        self.variables, self.neighbours = variables, Neighbours(variables, cache)
        self.chosen_bits.resize(pieces(variables.count, WORD_BITS))

    cdef int select(self, Index size, Index covering_size, bint is_local) except -1 nogil:
        """Replace `chosen` with the worst violators each way, and those of its own variables that are free.

        If it `is_local`, the neighbours of the worst violator take the place of most of those.
        If no more than `covering_size` variables are free or violating, they are all chosen, and `covers` is set.
        """
        cdef Index k, v
        cdef int group
        cdef bint has_room
        self.estimate_multipliers()
        self.kept.clear()
        for v in self.admitted:
            if self.variables.is_free(v) and self.kept.size() < KEPT_SHARE * size and not is_local:
                self.kept.push_back(v)
        cdef Index n_worst = <Index>(DISTANT_SHARE * size) if is_local else size - <Index>self.kept.size()
        cdef Index wanted = n_worst // 2 - 1 - self.variables.by_sign
        self.scan(wanted)

        self.admitted.clear()
        for group in range(2):
            if self.variables.max_up[group] > self.variables.min_low[group]:
                self.admit(self.max_up_variable[group])
                self.admit(self.min_low_variable[group])
        self.covers = self.n_violating <= covering_size
        if self.variables.count <= covering_size // 2:
            for v in range(self.variables.count):
                self.admit(v)
        elif self.covers:
            has_room = self.n_near <= min(covering_size, COVER_WIDENING * self.n_violating)
            self.list_near(self.margin if has_room else 0)
            for v in self.listed:
                self.admit(v)
            wanted = COVER_EXTRAS
        keep_best(self.up_violators, wanted)
        keep_best(self.low_violators, wanted)
        for k in range(wanted):
            if k < <Index>self.up_violators.size():
                self.admit(variable_of(self.up_violators[k]))
            if k < <Index>self.low_violators.size():
                self.admit(variable_of(self.low_violators[k]))
        for v in self.kept:
            self.admit(v)
        if is_local and not (self.covers or self.admitted.empty()):
            self.admit_neighbours(size)
        self.list_chosen()
        self.n_contenders = max(self.n_contenders, <Index>self.chosen.size())
        return 0

    cdef int admit_neighbours(self, Index size) except -1 nogil:
        """Fill the working set with the free or violating variables that lie closest to the worst violator."""
        cdef Index k, v, worst = self.admitted[0]
        for v in self.admitted:
            if self.violation(v) > self.violation(worst):
                worst = v
        self.neighbours.start_at(worst)
        self.list_near(0)
        for v in self.listed:
            if not self.is_chosen(v):
                self.neighbours.consider(v)
        keep_best(self.neighbours.nearest, size - self.admitted.size())
        for k in range(<Index>self.neighbours.nearest.size()):
            self.admit(variable_of(self.neighbours.nearest[k]))
        return 0

    cdef double violation(self, Index v) noexcept nogil:
        """Return how far a variable is on the wrong side of the multiplier."""
        cdef double level = self.multipliers[self.variables.group_of(v)]
        level += self.variables.K_beta[self.variables.row_of(v)]
        return max(self.variables.up_term[v] - level, level - self.variables.low_term[v])

    cdef int list_near(self, double margin) except -1 nogil:
        """Put in `listed` the variables that are free, violating, or within the margin of being so."""
        cdef Index k, begin, n_found, count = 0
        cdef int run
        cdef ViolationScan s
        self.listed.resize(self.variables.count)
        s.margin = margin
        for run in range(2):
            begin = self.point_at_run(&s, run)
            n_found = primitives(False).list_near(s, self.listed.data() + count)
            for k in range(count, count + n_found):
                self.listed[k] += begin
            count += n_found
        self.listed.resize(count)
        return 0

    cdef Index point_at_run(self, ViolationScan* s, int run) noexcept nogil:
        """Point a scan at one of the two runs of variables, and return where that begins."""
        cdef Index begin = self.variables.split if run else 0
        s.count = (self.variables.count if run else self.variables.split) - begin
        s.up_term, s.low_term = &self.variables.up_term[0] + begin, &self.variables.low_term[0] + begin
        s.K_beta = &self.variables.K_beta[self.variables.row_of(begin)]
        s.multiplier = self.multipliers[self.variables.group_of(begin)]
        return begin

    cdef bint is_chosen(self, Index v) noexcept nogil:
        return self.chosen_bits[v // WORD_BITS] >> v % WORD_BITS & 1

    cdef int admit(self, Index v) except -1 nogil:
        if not self.is_chosen(v):
            self.chosen_bits[v // WORD_BITS] |= <uint64_t>1 << v % WORD_BITS
            self.admitted.push_back(v)
        return 0

    cdef int list_chosen(self) except -1 nogil:
        """Empty the bits into `chosen`. In their order, the entries of a cached row are read from front to back."""
        cdef Index word
        self.chosen.clear()
        for word in range(<Index>self.chosen_bits.size()):
            while self.chosen_bits[word]:
                self.chosen.push_back(word * WORD_BITS + trailing_zeros(self.chosen_bits[word]))
                self.chosen_bits[word] &= self.chosen_bits[word] - 1
        return 0

    cdef void estimate_multipliers(self) noexcept nogil:
        """The last working set's free variables were left with equal gradients, near the final multiplier."""
        cdef double[2] total = [0, 0]
        cdef Index[2] n_free = [0, 0]
        cdef Index v
        cdef int group
        for v in self.chosen:
            if self.variables.is_free(v) and self.variables.has_fixed_sum:
                total[self.variables.group_of(v)] += self.variables.neg_gradient(v)
                n_free[self.variables.group_of(v)] += 1
        for group in range(2):
            self.multipliers[group] = total[group] / n_free[group] if n_free[group] else self.variables.middle(group)

    cdef int scan(self, Index wanted) except -1 nogil:
        """Find the KKT gap and the worst violators, and count the rows that a shrunk problem would need."""
        cdef Index b, v, begin, n_violating = 0, n_near = 0
        cdef int run, group
        cdef ViolationScan s
        self.rounds += 1
        s.n_buckets = round_up(BUCKETS_PER_CHOICE * wanted, SCAN_STEP) + SCAN_STEP * (self.rounds % BUCKET_COUNTS)
        self.buckets.resize(4 * s.n_buckets)
        s.max_up = self.buckets.data()
        s.max_up_deal = s.max_up + s.n_buckets
        s.min_low, s.min_low_deal = s.max_up + 2 * s.n_buckets, s.max_up + 3 * s.n_buckets
        s.margin = self.margin = REACH * self.variables.kkt_gap
        self.variables.max_up[:], self.variables.min_low[:] = [-INFINITY, -INFINITY], [INFINITY, INFINITY]
        self.up_violators.clear()
        self.low_violators.clear()
        for run in range(2):
            begin = self.point_at_run(&s, run)
            if not s.count:
                continue
            group = self.variables.group_of(begin)
            primitives(False).scan_violations(s)
            n_violating, n_near = n_violating + s.n_violating, n_near + s.n_near
            for b in range(s.n_buckets):
                if s.max_up[b] > -INFINITY:
                    v = begin + <Index>s.max_up_deal[b] * s.n_buckets + b
                    if s.max_up[b] > self.variables.max_up[group]:
                        self.variables.max_up[group], self.max_up_variable[group] = s.max_up[b], v
                    if s.max_up[b] >= s.multiplier - s.margin:
                        self.up_violators.push_back(ranked(s.multiplier - s.max_up[b], v))
                if s.min_low[b] < INFINITY:
                    v = begin + <Index>s.min_low_deal[b] * s.n_buckets + b
                    if s.min_low[b] < self.variables.min_low[group]:
                        self.variables.min_low[group], self.min_low_variable[group] = s.min_low[b], v
                    if s.min_low[b] <= s.multiplier + s.margin:
                        self.low_violators.push_back(ranked(s.min_low[b] - s.multiplier, v))
        self.variables.set_kkt_gap()
        self.n_violating, self.n_near = n_violating, n_near
        self.n_contenders = min(n_near, <Index>(WIDENING * n_violating)) + wanted
        return 0

    cdef double cycles(self) noexcept nogil:
        """Return the nominal cost of the last selection."""
        return SCANNED_CYCLES * self.variables.count + CHOSEN_CYCLES * self.chosen.size()

    cdef contenders(self, Index count):
        """Return, in order, the `count` rows nearest to violating, and the least clearance among the others.

        The working set's rows count as the nearest.
        """
        clearances = self.variables.clearances_from(self.multipliers)
        cdef double[::1] clearance = clearances
        cdef Index v
        for v in self.chosen:
            clearance[self.variables.row_of(v)] = -INFINITY
        order = np.argpartition(clearances, count)
        return np.sort(order[:count]), clearances[order[count]]
