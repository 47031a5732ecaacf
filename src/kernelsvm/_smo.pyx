"""Sequential minimal optimisation (Platt, 1998), for the one dual problem behind every SVM here:

    minimise   f(beta) = 1/2 beta' K beta - p' beta
    such that  lower[v] <= beta[v] <= upper[v],  and the sum of beta is fixed.

For a classifier, beta[v] = y[v] alpha[v] and p = y. Some formulations fix the sums of two groups of variables, and all
that follows then holds within each group.

Optimality. Write g = p - K beta for the negative gradient. Raising beta[i] and lowering beta[j] by the same small
amount keeps the sum, and lowers f at the rate g[i] - g[j]. Such a step is possible for

    i in I_up = {v: beta[v] < upper[v]}    and    j in I_low = {v: beta[v] > lower[v]}.

So beta is optimal when no such pair has g[i] > g[j]. These are the KKT conditions, and the solver stops when

    the KKT gap,  max(g over I_up) - min(g over I_low),  is at most tol.

A step. SMO takes the i with the largest g. Along the line of a pair, f has the curvature a = K[i, i] + K[j, j] -
2 K[i, j], so its minimum is (g[i] - g[j]) / a away and (g[i] - g[j])^2 / 2a lower. The j that promises most is taken:
this is the second-order selection of Fan, Chen and Lin (JMLR 2005). The step is clipped to the bounds, and g is updated
from two rows of K.

A round. A step on the whole problem would pass over every variable in order to move two. So, as in SVMlight (Joachims,
1999) and ThunderSVM (Wen, Shi, Li, He and Chen, JMLR 2018), each round selects a working set of some hundreds of
violators, takes many steps on its small block of K, and only then updates the whole gradient.

    here    beta        g       max(g over I_up)    min(g over I_low)    multiplier
    LIBSVM  y alpha     -y G    m(alpha)            M(alpha)             -rho
"""

import numpy as np

cimport cython
from libc.math cimport INFINITY

from kernelsvm._runtime.primitives cimport BlockScan, Index, Partner, real
from kernelsvm._solver.block_newton cimport BlockNewton
from kernelsvm._solver.cache_completion cimport complete
from kernelsvm._solver.extrapolation cimport Extrapolator
from kernelsvm._solver.gradient cimport GradientUpdater
from kernelsvm._solver.kernel_cache cimport KernelCache
from kernelsvm._solver.limits cimport BLOCK, CONVERGED, NEWTON, RUNNING, SELECT, STALLED, STEPS, UPDATE, Limits, Outcome
from kernelsvm._solver.selection cimport Selector
from kernelsvm._solver.stored_kernel cimport StoredKernel, stored_kernel_for
from kernelsvm._solver.strategy cimport NewtonRecord, Strategy
from kernelsvm._solver.turns cimport Turns
from kernelsvm._solver.variables cimport Variables
from kernelsvm._solver.working_set cimport DIAGONAL, LOW_MASK, NEG_GRADIENT, UP_MASK, WorkingSet, set_masks

from kernelsvm._runtime.core import TIER
from kernelsvm._solver.dual import padded
from kernelsvm._solver.newton import newton_step

# ----------------------------------------------------------------------------------------------------------------------
# The steps, on a working set. Its variables are numbered from 0, and a group of them is the range [begin, end).
# ----------------------------------------------------------------------------------------------------------------------

# Curvature below this, as between equal points or under an indefinite kernel, counts as barely positive.
cdef double FLAT = 1e-200


cdef Index select_i(WorkingSet work, const real[::1] g, Index begin, Index end) noexcept nogil:
    """Return the variable of I_up with the largest negative gradient, or -1 if I_up is empty."""
    cdef Index v, i = -1
    for v in range(begin, end):
        if work.beta[v] < work.upper[v] and (i < 0 or g[v] > g[i]):
            i = v
    return i


cdef Partner select_j(WorkingSet work, const real[:, ::1] K, const real[::1] g, Index i, Index begin,
                      Index end) noexcept nogil:
    """Return the variable of I_low whose step with i would gain most, twice that gain, and the KKT gap."""
    cdef Partner best = Partner(index=i, gain=-1, gap=0)
    cdef double violation, gain
    cdef Index v
    for v in range(begin, end):
        violation = <double>g[i] - g[v]
        if work.beta[v] > work.lower[v] and violation > 0:
            best.gap = max(best.gap, violation)
            gain = violation * violation / max(curvature(K, i, v), FLAT)
            if gain > best.gain:
                best.index, best.gain = v, gain
    return best


cdef inline double curvature(const real[:, ::1] K, Index i, Index j) noexcept nogil:
    return <double>K[i, i] + K[j, j] - 2.0 * K[i, j]


cdef inline double clipped_step(WorkingSet work, Index i, Index j, double violation, double curvature) noexcept nogil:
    """Raise beta[i] and lower beta[j] to the minimum along their line, or to the first bound. Return how far."""
    cdef double room_i = work.upper[i] - work.beta[i], room_j = work.beta[j] - work.lower[j]
    cdef double step = min(room_i, room_j, violation / curvature if curvature > 0 else INFINITY)
    # A variable that reaches its bound is put exactly there, so that rounding cannot leave it free.
    work.beta[i] = work.upper[i] if step == room_i else min(work.beta[i] + step, work.upper[i])
    work.beta[j] = work.lower[j] if step == room_j else max(work.beta[j] - step, work.lower[j])
    return step


cdef void update_gradient(const real[:, ::1] K, real[::1] g, Index i, Index j, real step, Index size) noexcept nogil:
    cdef Index v
    for v in range(size):
        g[v] -= step * (K[i, v] - K[j, v])


cdef long long take_steps(WorkingSet work, real[:, ::1] K, double goal, long long max_steps) noexcept nogil:
    """Move pairs of variables until the working set's KKT gap is at most `goal`. Return the number of steps."""
    cdef real[::1] g = K[work.capacity + NEG_GRADIENT]
    cdef Index i = 0, j = 0, candidate
    cdef double gap, gain, step
    cdef Partner partner
    cdef long long steps
    cdef int group
    for steps in range(max_steps):
        gap, gain = 0, -1
        for group in range(2):
            candidate = select_i(work, g, work.edges[group], work.edges[group + 1])
            if candidate >= 0:
                partner = select_j(work, K, g, candidate, work.edges[group], work.edges[group + 1])
                gap = max(gap, partner.gap)
                if partner.gain > gain:
                    i, j, gain = candidate, partner.index, partner.gain
        if gap <= goal:
            return steps
        step = clipped_step(work, i, j, <double>g[i] - g[j], curvature(K, i, j))
        update_gradient(K, g, i, j, <real>step, work.edges[2])
    return max_steps


cdef long long take_vector_steps(WorkingSet work, real[:, ::1] K, double goal, long long max_steps) noexcept nogil:
    """Do as `take_steps` does, with the vector scans. One of them updates the gradient while it selects the next i."""
    cdef Index i = 0, j = 0, candidate, last_i, last_j, begin, end, vectors = work.capacity
    cdef real[::1] g = K[vectors + NEG_GRADIENT], diagonal = K[vectors + DIAGONAL]
    cdef BlockScan scan = BlockScan(&g[0], &K[vectors + UP_MASK, 0], &K[vectors + LOW_MASK, 0], &diagonal[0])
    cdef double gap, gain, step = 0
    cdef Partner partner
    cdef long long steps
    cdef int group
    for steps in range(max_steps):
        last_i, last_j, gap, gain = i, j, 0, -1
        for group in range(2):
            begin, end = work.edges[group], work.edges[group + 1]
            if begin < end:
                candidate = work.ops.update_and_select_i(scan, &K[last_i, 0], &K[last_j, 0], step, begin, end)
                partner = work.ops.select_j(scan, &K[candidate, 0], candidate, begin, end)
                gap = max(gap, partner.gap)
                if partner.gain > gain and partner.gap > 0:
                    i, j, gain = candidate, partner.index, partner.gain
        if gap <= goal or not g[i] > g[j]:
            return steps
        step = clipped_step(work, i, j, <double>g[i] - g[j], <double>diagonal[i] + diagonal[j] - 2.0 * K[i, j])
        set_masks(work, K, i)
        set_masks(work, K, j)
    update_gradient(K, g, i, j, <real>step, work.edges[2])
    return max_steps


cdef long long run_steps(WorkingSet work, double goal, long long max_steps, bint vectorised) noexcept nogil:
    """Take the steps in the working set's own precision."""
    if work.float32 and vectorised:
        return take_vector_steps(work, work.float32_block, goal, max_steps)
    if vectorised:
        return take_vector_steps(work, work.float64_block, goal, max_steps)
    if work.float32:
        return take_steps(work, work.float32_block, goal, max_steps)
    return take_steps(work, work.float64_block, goal, max_steps)


cdef long long solve_block(BlockNewton newton, double goal, long long max_steps, bint vectorised) except -1 nogil:
    """Do as `run_steps` on a working set that is a whole problem, with a Newton step whenever SMO is slow."""
    cdef long long allowed, taken, steps = 0
    newton.begin()
    while steps < max_steps:
        allowed = min(newton.steps_to_wait(), max_steps - steps)
        taken = run_steps(newton.work, goal, allowed, vectorised)
        steps += taken
        if taken < allowed or steps == max_steps:
            break
        steps += newton.step_if_due(taken, max_steps - steps)
    return steps


# ----------------------------------------------------------------------------------------------------------------------
# The rounds, on the whole problem.
# ----------------------------------------------------------------------------------------------------------------------

# A part of the problem is solved only to this share of the whole's KKT gap, since the rest will soon disturb it again.
cdef double PART_REDUCTION = 0.1
# A working set that holds every violator is seldom disturbed, so it is solved further.
cdef double COVER_REDUCTION = 0.01
# The rest of a solve seldom makes a violator of a row whose clearance is this share of the KKT gap.
cdef double SAFE_CLEARANCE = 0.3
# A shrunk problem is solved further if its parent cannot keep the free variables' rows, as each return is then costly.
cdef double UNCACHED_REDUCTION = 1e-3
# The gradient of a working set cannot resolve less than this share of the gap, in float32 and in float64.
cdef double FLOAT32_REDUCTION = 1e-3, FLOAT64_REDUCTION = 1e-9
# A working set aims well below tol, or the last rounds would take only a few steps each. The whole problem need not.
cdef double PART_AIM = 0.5, WHOLE_AIM = 0.9
# A working set that needs more steps than this for each variable is ill-conditioned, and is work for a Newton step.
cdef Index STEPS_PER_VARIABLE = 8


@cython.final
cdef class Solver:
    """Solves dual problems on the points `rows` of K. Its kernel cache lasts from one `solve` to the next.

    With `vectorised` false, as on the baseline tier, the steps are those of the plain `take_steps`.
    """

    cdef object K, rows, sqrt_diagonal
    cdef bint float32
    cdef public bint vectorised
    cdef Limits limits
    cdef readonly KernelCache cache
    cdef StoredKernel stored
    cdef WorkingSet work
    cdef BlockNewton block_newton
    cdef GradientUpdater updater
    cdef NewtonRecord newton_record
    cdef Turns turns
    # These four belong to the problem that is being solved.
    cdef Variables variables
    cdef Selector selector
    cdef Strategy strategy
    cdef Extrapolator extrapolator

    def __init__(self, K, rows, bint float32, Limits limits, double cache_bytes, StoredKernel stored=None):
        self.K, self.rows, self.sqrt_diagonal = K, rows, K.sqrt_diagonal.take(rows)
        self.float32, self.vectorised = float32, TIER != "baseline"
        self.limits, self.newton_record, self.turns = limits, NewtonRecord(), Turns()
        self.cache = KernelCache(K, rows, float32, cache_bytes, limits.threads, limits.stats)
        self.stored = stored or stored_kernel_for(self.cache)
        self.work = WorkingSet(self.cache, float32, self.stored)
        self.updater = GradientUpdater(self.cache, self.work, self.sqrt_diagonal)

    def solve(self, dual, beta, K_beta, double tol):
        """Improve a feasible `beta`, and `K_beta` with it, in place. Return the `Outcome` and the `Variables`."""
        cdef Outcome outcome
        cdef Index newton_size
        self.variables = Variables(dual, beta, K_beta, self.sqrt_diagonal)
        self.selector = Selector(self.variables, self.cache)
        self.strategy = Strategy(self.variables, self.cache, self.limits, self.newton_record, self.turns)
        if self.K.has_weight_vector and self.work.float32 != self.strategy.float32_blocks_suffice(tol):
            self.work = self.updater.work = WorkingSet(self.cache, not self.work.float32, self.stored)
        self.block_newton = BlockNewton(self.work)
        self.updater.begin(self.variables)
        self.extrapolator = Extrapolator(self.variables, self.updater)
        with nogil:
            while (outcome := self.select(tol)) == RUNNING:
                if self.strategy.completion_pays(self.selector.n_violating):
                    self.complete_cache()
                if self.strategy.shrinking_pays(self.selector.n_contenders):
                    self.solve_shrunk(tol)
                elif newton_size := self.strategy.newton_size():
                    self.take_newton_step(newton_size)
                else:
                    self.run_round(tol)
                    if self.extrapolator.ends_epoch():
                        self.extrapolate()
        return outcome, self.variables

    cdef Outcome select(self, double tol) except? STALLED nogil:
        """Measure the KKT gap and select the next working set, in one pass. Tell whether to go on."""
        self.selector.select(self.strategy.working_set_size(), self.strategy.covering_size(), self.strategy.is_local())
        self.strategy.record_selection(self.selector.n_contenders)
        self.limits.stats.lap(SELECT)
        self.limits.check_in(self.variables.kkt_gap, self.variables.n_support)
        if self.variables.kkt_gap <= max(tol, self.variables.least_gap(self.float32)):
            return CONVERGED
        if self.limits.reached() != RUNNING:
            return self.limits.reached()
        return STALLED if self.strategy.has_stalled() else RUNNING

    cdef int run_round(self, double tol) except -1 nogil:
        """Gather the working set's block of K, take steps on it, and update the whole gradient."""
        cdef double spent = self.limits.stats.cycles
        self.work.load(self.selector.chosen, self.variables)
        self.limits.stats.lap(BLOCK)

        cdef bint is_settled = self.solve_working_set(self.working_set_goal(tol))
        self.limits.stats.lap(STEPS)

        cdef double gain = self.updater.commit(self.work.members.data(), self.work.values(self.variables),
                                               self.work.edges[2], self.selector.multipliers)
        cdef double reworked = self.updater.n_reworked / max(<double>self.updater.moved.size(), 1) if is_settled else 1
        self.limits.stats.cycles += self.selector.cycles()
        self.strategy.record_round(self.limits.stats.cycles - spent, gain, reworked)
        return 0

    cdef bint working_set_is_whole(self) noexcept nogil:
        return <Index>self.selector.chosen.size() == self.variables.count

    cdef double working_set_goal(self, double tol) noexcept nogil:
        cdef double goal, gap = self.variables.kkt_gap
        if not self.variables.has_fixed_sum:
            # The problem's gap is then up to twice the working set's.
            tol, gap = tol / 2, gap / 2
        if self.working_set_is_whole():
            goal = WHOLE_AIM * tol
        else:
            goal = max(PART_AIM * tol, (COVER_REDUCTION if self.selector.covers else PART_REDUCTION) * gap)
        return max(goal, (FLOAT32_REDUCTION if self.work.float32 else FLOAT64_REDUCTION) * gap)

    cdef bint solve_working_set(self, double goal) except -1 nogil:
        """Take steps towards a KKT gap of `goal`, and tell whether they reached it."""
        cdef long long most = min(STEPS_PER_VARIABLE * self.work.edges[2], self.limits.steps_left()), steps
        if self.working_set_is_whole():
            steps = solve_block(self.block_newton, goal / self.work.unit, most, self.vectorised)
        else:
            steps = run_steps(self.work, goal / self.work.unit, most, self.vectorised)
        self.limits.stats.iterations += steps
        self.limits.stats.cycles += steps * self.work.step_cycles()
        return steps < most

    cdef int extrapolate(self) except -1 with gil:
        """Go on in the direction in which the last rounds have moved the free variables."""
        if self.extrapolator.extrapolate(self.selector.multipliers):
            self.strategy.record_extrapolation()
        return 0

    cdef int complete_cache(self) except -1 with gil:
        """Compute all the rest of K at once, which takes half the work of asking for it row by row."""
        complete(self.cache)
        self.limits.stats.lap(UPDATE)
        return 0

    cdef int solve_shrunk(self, double tol) except -1 with gil:
        """Shrink: solve for only the rows that still matter, then update the others once for the net change."""
        positions, least_clearance = self.selector.contenders(self.strategy.shrunk_size(self.selector.n_contenders))
        dual, members = self.variables.dual.restrict(positions, self.variables.n_rows)
        beta, K_beta = np.asarray(self.variables.beta)[members], padded(np.asarray(self.variables.K_beta)[positions])
        cdef double goal = self.shrunk_goal(least_clearance, tol)
        self.strategy.record_shrinking()
        cdef Solver shrunk = self.for_rows(self.rows[positions], self.float32, self.spare_bytes())
        shrunk.cache.inherit(self.cache, positions)
        cdef Index set_aside = self.variables.n_support - np.count_nonzero(beta)
        self.limits.support_set_aside += set_aside
        shrunk.solve(dual, beta, K_beta, goal)
        self.limits.support_set_aside -= set_aside
        # Its cache must go before this one's grows again.
        shrunk = None
        self.updater.commit_shrunk(members, beta, positions, K_beta)
        self.extrapolator.forget()
        return 0

    cdef double shrunk_goal(self, double least_clearance, double tol) noexcept nogil:
        """A return costs an update of every row, so it waits until the end if those that are left out look safe."""
        cdef double reduction = PART_REDUCTION
        if least_clearance >= SAFE_CLEARANCE * self.variables.kkt_gap:
            reduction = 0
        elif self.cache.is_short_of(self.variables.n_free):
            reduction = UNCACHED_REDUCTION
        return max(tol, reduction * self.variables.kkt_gap, self.variables.least_gap(self.float32))

    cdef int take_newton_step(self, Index size) except -1 with gil:
        """Settle `size` free variables at once, where SMO would crawl."""
        cdef double spent = self.limits.stats.cycles, gain
        cdef const Index[::1] members
        cdef const double[::1] values
        cdef Index n_free = self.variables.n_free
        if size * size * sizeof(double) > self.spare_bytes():
            self.cache.empty()
        members, values = newton_step(self.variables, size, self.work.blocks, self.limits)
        self.limits.stats.lap(NEWTON)
        with nogil:
            gain = self.updater.commit(&members[0], &values[0], members.shape[0], self.selector.multipliers)
        self.extrapolator.forget()
        if size < n_free:
            self.strategy.record_partial_newton(n_free - self.variables.n_free)
        else:
            self.strategy.record_newton(self.limits.stats.cycles - spent, gain)
        return 0

    def for_rows(self, rows, bint float32, double cache_bytes):
        """Return a solver for some of the rows or another precision, within the same limits."""
        cdef Solver solver = Solver(self.K, rows, float32, self.limits, cache_bytes, self.stored)
        solver.newton_record, solver.turns, solver.vectorised = self.newton_record, self.turns, self.vectorised
        return solver

    def add_change(self, before, after, K_beta):
        """K_beta += K @ (after - before), for two values of beta."""
        self.updater.add_change(before, after, K_beta)

    def product_at(self, beta, positions):
        """Return K beta at some of the rows, computed afresh."""
        return self.updater.product_at(beta, positions)

    def spare_bytes(self):
        """Return the bytes of the cache's budget that another solver may use."""
        return self.cache.spare_bytes()
