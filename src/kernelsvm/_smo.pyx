"""Sequential minimal optimisation, for the one dual problem behind every SVM here:

    minimise 1/2 beta' K beta - target' beta,  each beta[v] between 0 and bound[v],  each group's sum fixed.

Each round of `Solver.run_rounds` chooses a working set of violators and computes its block of K. `take_steps` runs
SMO on that block, with second-order selection (Fan, Chen and Lin, JMLR 2005). The fitted values K beta are then
updated for the variables that moved.

Shrinking hands the rows that still matter to a smaller solver. A Newton step settles all the free variables at
once, where SMO would crawl. `_pacing` says when either is worth its cost.
"""

import numpy as np

cimport cython
from libcpp.vector cimport vector

from kernelsvm._solver.kernel_cache cimport KernelCache
from kernelsvm._solver.limits cimport BLOCK, NEWTON, SELECT, STEPS, UPDATE, Effort
from kernelsvm._solver.strategy cimport Strategy
from kernelsvm._runtime.primitives cimport BLOCKED, LANES, Index, Partner, real, round_up
from kernelsvm._solver.selection cimport Selector
from kernelsvm._solver.variables cimport Variables
from kernelsvm._solver.working_set cimport WorkingSet

from kernelsvm._solver.newton import newton_step

# How far a part of the problem is solved, as a share of the whole's gap. The rest will soon disturb it again.
cdef double PART_REDUCTION = 0.1
cdef double COVER_REDUCTION = 0.01  # for a working set that holds every violator, or a shrunk problem with spare rows
cdef double SPARE_WIDENING = 1.5  # which is to say this many for each that it needs
cdef double FLOAT32_REDUCTION = 1e-3, FLOAT64_REDUCTION = 1e-9  # the least that the scans resolve
# And the least, as a share of tol. Aiming a part just under tol would end in many rounds of few steps.
cdef double PART_AIM = 0.5, WHOLE_AIM = 0.9
cdef Index STEPS_PER_VARIABLE = 8  # a working set that needs more is ill-conditioned, and work for a Newton step

# Nominal cycles: a step's fixed and scanned parts, and selection's per variable and per choice.
cdef double STEP_CYCLES = 150, SCAN_CYCLES_PER_BYTE = 0.25, SURVEY_CYCLES = 2, CHOICE_CYCLES = 100


cpdef enum Outcome:
    CONVERGED  # to the tolerance, or as far as rounding error allows
    STALLED
    SPENT  # a limit of the effort was reached
    WANTS_SHRINKING
    WANTS_NEWTON


cdef long long take_steps(WorkingSet work, const real* block, double goal, long long max_steps) noexcept nogil:
    """Move pairs of variables until the working set's gap is at most `goal`. Return the number of steps."""
    cdef const real* slope = <const real*>work.scan.slope
    cdef const real* diagonal = <const real*>work.scan.diagonal
    cdef Index i = 0, j = 0, stride = work.stride, begin, end, steepest
    cdef double step = 0, gap, gain, curvature, room_i, room_j
    cdef const real* row_i
    cdef const real* row_j
    cdef Partner partner
    cdef long long steps
    cdef int group
    for steps in range(max_steps):
        # Apply the last step to the slopes, and select the pair whose step promises most.
        row_i, row_j, gap, gain = block + i * stride, block + j * stride, 0, -1
        for group in range(2):
            begin, end = work.edges[group], work.edges[group + 1]
            if begin < end:
                steepest = work.ops.step_and_rank(work.scan, row_i, row_j, step / work.unit, begin, end)
                partner = work.ops.best_partner(work.scan, block + steepest * stride, steepest, begin, end)
                gap = max(gap, partner.gap)
                if partner.gain > gain and partner.gap > 0:
                    i, j, gain = steepest, partner.index, partner.gain
        if gap <= goal or not slope[i] > slope[j]:
            return steps

        # Raise i and lower j to the minimum along that line, or to the first bound.
        curvature = <double>diagonal[i] + diagonal[j] - 2.0 * block[i * stride + j]
        room_i, room_j = work.upper[i] - work.beta[i], work.beta[j] - work.lower[j]
        step = min(room_i, room_j)
        if curvature > 0:
            step = min(step, work.unit * (<double>slope[i] - slope[j]) / curvature)
        move(work, i, work.upper[i] if step == room_i else work.beta[i] + step, block)
        move(work, j, work.lower[j] if step == room_j else work.beta[j] - step, block)
    return max_steps


cdef inline void move(WorkingSet work, Index k, double value, const real* block) noexcept nogil:
    work.beta[k] = value = min(max(value, work.lower[k]), work.upper[k])
    (<real*>work.scan.rise)[k] = 0 if value < work.upper[k] else -BLOCKED
    (<real*>work.scan.fall)[k] = 0 if value > work.lower[k] else BLOCKED


cdef void read_variables(WorkingSet work, Variables variables, const real* block) noexcept nogil:
    """Slopes are taken from their group's middle and in units of the gap, so that float32 can hold them."""
    cdef double[2] middle = [variables.middle(0), variables.middle(1)]
    cdef Index k, v
    work.unit = variables.gap
    for k in range(work.edges[2]):
        v = work.members[k]
        (<real*>work.scan.diagonal)[k], (<real*>work.scan.slope)[k] = block[k * work.stride + k], 0
        if v >= 0:
            work.lower[k], work.upper[k] = min(variables.bound[v], 0), max(variables.bound[v], 0)
            (<real*>work.scan.slope)[k] = <real>((variables.slope(v) - middle[variables.group_of(v)]) / work.unit)
        move(work, k, variables.beta[v] if v >= 0 else 0, block)


cdef long long optimise(WorkingSet work, Variables variables, double goal, long long max_steps) noexcept nogil:
    if work.ops.itemsize == sizeof(float):
        read_variables(work, variables, <float*>work.memory.data)
        return take_steps(work, <float*>work.memory.data, max(goal / work.unit, FLOAT32_REDUCTION), max_steps)
    read_variables(work, variables, <double*>work.memory.data)
    return take_steps(work, <double*>work.memory.data, max(goal / work.unit, FLOAT64_REDUCTION), max_steps)


@cython.final
cdef class Solver:
    """Solves dual problems on the points `rows` of `K`, with kernel values in float32 if `float32`.

    The cache lasts from one `solve` to the next.
    """

    cdef object K, rows, sqrt_diagonal
    cdef bint float32, reads_block
    cdef Effort effort
    cdef KernelCache cache
    cdef WorkingSet work
    cdef Variables variables
    cdef Selector selector
    cdef Strategy strategy
    # The last commit: the variables that moved, their rows and changes, and how many were and stayed free.
    cdef vector[Index] moved, moved_rows
    cdef vector[double] changes
    cdef Index n_reworked

    def __init__(self, K, rows, bint float32, Effort effort, budget=None):
        self.K, self.rows, self.sqrt_diagonal = K, rows, K.sqrt_diagonal[rows]
        self.float32, self.effort = float32, effort
        self.cache = KernelCache(K, rows, float32, effort, effort.cache_bytes if budget is None else budget)
        self.work = WorkingSet(self.cache)
        self.reads_block = not (float32 or K.has_weight_vector)  # those have more accurate ways to form their sums

    def solve(self, dual, beta, fitted, double tol):
        """Improve a feasible `beta`, and `fitted` with it, in place. Return the `Outcome` and the `Variables`."""
        cdef Outcome outcome
        cdef Index v
        self.variables = Variables(dual, beta, fitted, self.sqrt_diagonal)
        self.selector, self.strategy = Selector(self.variables), Strategy(self.variables, self.cache, self.effort)
        self.cache.is_free[:] = False
        for v in range(self.variables.count):
            if self.variables.is_free(v):
                self.mark_free(v)
        while True:
            with nogil:
                outcome = self.run_rounds(tol)
            if outcome == WANTS_SHRINKING:
                self.solve_shrunk(tol)
            elif outcome == WANTS_NEWTON:
                self.take_newton_step()
            else:
                return outcome, self.variables

    cdef Outcome run_rounds(self, double tol) except? SPENT nogil:
        while True:
            self.selector.select(self.strategy.working_set_size(), self.strategy.covering_size())
            self.effort.lap(SELECT)
            self.effort.check_in(self.variables.gap, self.variables.n_support)
            if self.variables.gap <= max(tol, self.variables.rounding(self.float32)):
                return CONVERGED
            if self.effort.is_spent():
                return SPENT
            if self.strategy.has_stalled():
                return STALLED
            if self.strategy.shrinking_pays(self.selector.n_contenders):
                return WANTS_SHRINKING
            if self.strategy.newton_pays():
                return WANTS_NEWTON
            self.run_round(tol)

    cdef int run_round(self, double tol) except -1 nogil:
        cdef Index size = self.selector.chosen.size()
        cdef double spent = self.effort.cycles
        self.work.load(self.selector.chosen, self.variables)
        self.effort.lap(BLOCK)

        cdef double reduction = COVER_REDUCTION if self.selector.covers else PART_REDUCTION
        cdef double goal = max(PART_AIM * tol, reduction * self.variables.gap)
        if size == self.variables.count:
            goal = WHOLE_AIM * tol
        cdef long long max_steps = min(STEPS_PER_VARIABLE * self.work.edges[2],
                                       self.effort.max_iterations - self.effort.iterations)
        cdef long long steps = optimise(self.work, self.variables, goal, max_steps)
        self.effort.iterations += steps
        self.effort.cycles += (steps * (STEP_CYCLES + SCAN_CYCLES_PER_BYTE * size * self.work.ops.itemsize)
                               + SURVEY_CYCLES * self.variables.count + CHOICE_CYCLES * size)
        self.effort.lap(STEPS)

        cdef double gain = self.commit(self.work.members.data(), self.work.beta.data(), self.work.edges[2])
        cdef double reworked_share = 1 if steps == max_steps else self.n_reworked / max(<double>self.moved.size(), 1)
        self.strategy.record_round(self.effort.cycles - spent, gain, reworked_share)
        return 0

    cdef solve_shrunk(self, double tol):
        """Solve for the rows that still matter, then update the others once for the net change."""
        cdef Index size = self.strategy.shrunk_size(self.selector.n_contenders)
        positions = self.selector.contenders(size)
        dual, members = self.variables.dual.restrict(positions, self.variables.n_rows)
        beta, fitted = np.asarray(self.variables.beta)[members], padded(np.asarray(self.variables.fitted)[positions])
        reduction = COVER_REDUCTION if size > SPARE_WIDENING * self.selector.n_contenders else PART_REDUCTION
        tol = max(tol, reduction * self.variables.gap, self.variables.rounding(self.float32))
        cdef Index set_aside = self.variables.n_support - np.count_nonzero(beta)
        self.effort.support_set_aside += set_aside
        self.shrunk_to(positions).solve(dual, beta, fitted, tol)
        self.effort.support_set_aside -= set_aside
        self.adopt_shrunk(members, beta, positions, fitted)

    cdef Solver shrunk_to(self, positions):
        cdef Solver shrunk = Solver(self.K, self.rows[positions], self.float32, self.effort, self.lend())
        shrunk.cache.inherit(self.cache, positions)
        return shrunk

    cdef adopt_shrunk(self, const Index[::1] members, const double[::1] values, positions, fitted):
        """Commit a shrunk problem's solution. The fitted values of its own rows are already known."""
        self.assign(&members[0], &values[0], members.shape[0])
        all_fitted, n_rows = np.asarray(self.variables.fitted), self.variables.n_rows
        if self.cache.recomputing_pays(self.moved_rows.data(), self.moved.size(), n_rows - len(positions)):
            outside = np.delete(np.arange(n_rows), positions)
            all_fitted[outside] += self.cache.sum_rows_at(self.moved_rows.data(), self.changes.data(),
                                                          self.moved.size(), outside)
        else:
            with nogil:
                self.update_fitted()
        all_fitted[positions] = fitted[:len(positions)]
        self.effort.lap(UPDATE)

    cdef take_newton_step(self):
        cdef double spent = self.effort.cycles, gain
        cdef const Index[::1] members
        cdef const double[::1] values
        if self.variables.n_free * self.variables.n_free * sizeof(double) > self.lend():
            self.cache.empty()
        members, values = newton_step(self.variables, self.cache, self.work.blocks)
        self.effort.lap(NEWTON)
        with nogil:
            gain = self.commit(&members[0], &values[0], members.shape[0])
        self.strategy.record_newton(self.effort.cycles - spent, gain)

    cdef double commit(self, const Index* members, const double* values, Index count) except? -1 nogil:
        """Give variables new values, and bring the fitted values up to date. Return the fall in the objective."""
        self.assign(members, values, count)
        cdef double rate_before = self.rate_of_gain()
        self.update_fitted()
        return (rate_before + self.rate_of_gain()) / 2

    cdef int assign(self, const Index* members, const double* values, Index count) except -1 nogil:
        cdef Index k, v
        cdef bint was_free
        self.moved.clear()
        self.moved_rows.clear()
        self.changes.clear()
        self.n_reworked = 0
        for k in range(count):
            v = members[k]
            if v >= 0 and values[k] != self.variables.beta[v]:
                self.moved.push_back(v)
                self.moved_rows.push_back(self.variables.row_of(v))
                self.changes.push_back(values[k] - self.variables.beta[v])
                was_free = self.variables.is_free(v)
                self.variables.assign(v, values[k])
                self.n_reworked += was_free and self.variables.is_free(v)
                self.mark_free(v)
        return 0

    cdef int update_fitted(self) except -1 nogil:
        cdef double* fitted = &self.variables.fitted[0]
        if self.reads_block and not self.work.places.empty():
            self.work.add_rows(self.moved_rows, self.changes.data(), fitted)
        else:
            self.cache.add_rows(self.moved_rows.data(), self.changes.data(), self.moved.size(), fitted)
        self.effort.lap(UPDATE)
        return 0

    cdef double rate_of_gain(self) noexcept nogil:
        """The slope along the last commit's change."""
        cdef double rate = 0
        cdef Index k, v
        for k in range(<Index>self.moved.size()):
            v = self.moved[k]
            rate += self.changes[k] * (self.variables.slope(v) - self.selector.levels[self.variables.group_of(v)])
        return rate

    cdef void mark_free(self, Index v) noexcept nogil:
        cdef Index row = self.variables.row_of(v), twin = row + self.variables.count - self.variables.n_rows
        self.cache.is_free[row] = self.variables.is_free(row) or self.variables.is_free(twin)

    def add_change(self, const double[::1] before, const double[::1] after, double[::1] fitted):
        """fitted += K @ (after - before), for two values of beta."""
        cdef Index v, n_rows = self.cache.rows.shape[0]
        self.moved_rows.clear()
        self.changes.clear()
        with nogil:
            for v in range(min(before.shape[0], after.shape[0])):
                if after[v] != before[v]:
                    self.moved_rows.push_back(v if v < n_rows else v - n_rows)
                    self.changes.push_back(after[v] - before[v])
            self.cache.add_rows(self.moved_rows.data(), self.changes.data(), self.changes.size(), &fitted[0])
        self.effort.lap(UPDATE)

    def lend(self):
        """Return the bytes of the cache's budget that another solver may use."""
        return self.cache.lend()


def padded(values):
    """Return a copy of `values` with zeros added to fill whole panels."""
    result = np.zeros(round_up(len(values), LANES))
    result[:len(values)] = values
    return result
