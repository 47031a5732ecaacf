"""A small dual problem, solved without the GIL.

It fits in one working set, so it needs no selection, cache or shrinking: only its block of K and the steps on it. Its
KKT gap is then recomputed from scratch. A problem that is slow to converge, or in which rounding could matter, is left
for the full solver to finish.
"""

cimport cython
from libc.math cimport INFINITY, copysign, fabs, isfinite
from libc.string cimport memcpy, memset

from kernelsvm._kernels.columns cimport Sink
from kernelsvm._runtime.core cimport primitives
from kernelsvm._runtime.primitives cimport LANES, SCAN_STEP, pieces, real, round_up
from kernelsvm._smo cimport solve_block
from kernelsvm._solver.feasible_start cimport snap_groups
from kernelsvm._solver.kernel_cache cimport charged_sweep
from kernelsvm._solver.limits cimport BLOCK
from kernelsvm._solver.variables cimport middle_of
from kernelsvm._solver.working_set cimport DIAGONAL, NEG_GRADIENT, UP_MASK, reset_masks

from kernelsvm._runtime import costs
from kernelsvm._runtime.core import TIER
from kernelsvm._training import dual_solver, float64_range

cdef Index SPARE_STEPS = costs.SMALL_DUAL_STEPS, STEPS_PER_ROW = costs.SMALL_DUAL_STEPS_PER_ROW
cdef double ROUNDOFF = float64_range.ROUNDOFF, TRIVIAL_ERROR = dual_solver.TRIVIAL_ERROR
cdef double MOST_IMBALANCE = dual_solver.MOST_IMBALANCE
cdef int REFRESHES = dual_solver.REFRESHES
cdef bint VECTORISED = TIER != "baseline"
# The steps aim at this share of tol, which leaves room for the rounding of their running gradient.
cdef double AIM = 0.9
# The steps cannot resolve a gap below this share of the largest linear term.
cdef double LEAST_GAP = 16 * ROUNDOFF
# Rounding the block to float32 changes a value by at most the first share. It may move the gap by the second of tol.
cdef double FLOAT32_ROUNDOFF = 2.0 ** -24, FLOAT32_ALLOWANCE = 0.15
# Float32 tells gradients apart only near zero, so they are centred once the gap is down to this.
cdef double CENTRING_GAP = 0.03
# This many rows are read side by side, which is as many as hardware prefetchers follow.
cdef Index STREAMS = 16
# This is indexed by whether a variable is in a set. A branch on that would often be mispredicted.
cdef double[2] BARRED = [INFINITY, 0]


@cython.final
cdef class SmallDual:
    """Holds one block of up to `most_variables` at a time, and the variables from one solve to the next.

    With `float32` the block is computed in float64 and kept in float32, which halves the cost of a step and leaves an
    error with a simple bound.
    """

    def __init__(self, K, Index most_variables, bint by_sign, bint float32, Limits limits):
        self.columns, self.work, self.limits = K.columns(None, limits.threads), WorkingSet(None, float32), limits
        self.columns.row_ops, self.sqrt_diagonal, self.by_sign = primitives(float32), K.sqrt_diagonal, by_sign
        self.newton = BlockNewton(self.work)
        self.work.grow(most_variables + by_sign * SCAN_STEP)
        self.rows.resize(self.work.capacity)
        self.linear_term.resize(self.work.capacity)
        self.bounds.resize(self.work.capacity)
        self.K_beta.resize(self.work.capacity)
        self.support.resize(self.work.capacity)
        self.support_beta.resize(self.work.capacity)
        cdef Index v
        for v in range(self.work.capacity):
            self.block_rows.push_back(self.work.address(v))

    cdef int load(self, const Index* first, Index n_first, const Index* second, Index n_second) except -1 nogil:
        """Take up the rows of two runs of variables, and compute their block of K. A NULL `second` repeats `first`."""
        self.is_repeated = second == NULL
        if self.is_repeated:
            second = first
        self.n_first, self.split = n_first, round_up(n_first, SCAN_STEP) if self.by_sign else n_first
        self.count = self.split + n_second
        cdef Index v, size = round_up(self.count, SCAN_STEP)
        cdef Index n_computed = self.split if self.is_repeated else self.count
        cdef double longest = 0
        for v in range(self.count):
            self.rows[v] = first[min(v, n_first - 1)] if v < self.split else second[v - self.split]
            self.linear_term[v] = self.bounds[v] = 0
            longest = max(longest, self.sqrt_diagonal[self.rows[v]])
        self.largest_value, self.total = longest * longest, 0
        self.columns.set_targets(self.rows.data(), n_computed)
        charged_sweep(self.columns, self.rows.data(), n_computed,
                      Sink(NULL, NULL, self.block_rows.data(), round_up(n_computed, LANES), True), self.limits.stats)
        if self.is_repeated:
            repeat_block(self)
        for v in range(self.count, size):
            memset(self.block_rows[v], 0, size * self.work.ops.itemsize)
            self.work.beta[v] = self.work.lower[v] = self.work.upper[v] = 0
        self.work.edges[1], self.work.edges[2] = self.split if self.by_sign else size, size
        if self.work.float32:
            read_diagonal(self, self.work.float32_block)
        else:
            read_diagonal(self, self.work.float64_block)
        self.limits.stats.lap(BLOCK)
        return 0

    cdef void start_from_zero(self) noexcept nogil:
        """Take up the problem that the owner has stated."""
        cdef Index v
        self.largest_term = 0
        for v in range(self.count):
            self.work.beta[v] = self.K_beta[v] = 0
            self.largest_term = max(self.largest_term, fabs(self.linear_term[v]))
        set_bounds(self)
        self.is_fresh, self.multipliers[:] = False, [0, 0]

    cdef void start_from_last(self, double growth) noexcept nogil:
        """Take up wider bounds. The last solution grows with them if most of its support vectors are bounded."""
        cdef double* beta = &self.work.beta[0]
        cdef const double* lower = &self.work.lower[0]
        cdef const double* upper = &self.work.upper[0]
        cdef Index v, n_support = 0, n_bounded = 0
        cdef bint is_bounded
        for v in range(self.count):
            n_support += beta[v] != 0
            n_bounded += (beta[v] != 0) & (beta[v] == lower[v] + upper[v])
        if 2 * n_bounded > n_support:
            self.is_fresh = False
            for v in range(self.count):
                # Rounding must neither free a bounded variable nor take one past its bound.
                is_bounded = (beta[v] == lower[v] + upper[v]) | (growth * fabs(beta[v]) > fabs(self.bounds[v]))
                beta[v] = self.bounds[v] if is_bounded else growth * beta[v]
                self.K_beta[v] *= growth
        set_bounds(self)

    cdef int fill(self, double mass, double tol) except -1 nogil:
        """Take each group's variables from zero to their bounds in turn, until their sizes sum to `mass`."""
        cdef double[2] left = [mass, mass]
        cdef double size
        cdef Index v
        for v in range(self.count):
            size = min(left[v >= self.split], fabs(self.bounds[v]))
            self.work.beta[v] = copysign(size, self.bounds[v])
            left[v >= self.split] -= size
        return self.recompute(tol)

    cdef bint optimise(self, double tol, double tightening, long long max_steps, Figures* figures) except -1 nogil:
        """Take SMO's steps, and add them to the figures' iterations. Tell whether the result is surely optimal."""
        cdef long long most = min(SPARE_STEPS + STEPS_PER_ROW * self.count, max_steps), steps, left
        cdef double goal = AIM * max(tightening * tol, min(tol, LEAST_GAP * self.largest_term))
        cdef int _
        for _ in range(REFRESHES):
            left = most - <long long>figures.iterations
            if self.work.float32:
                steps = take_steps(self, self.work.float32_block, goal, left)
            else:
                steps = take_steps(self, self.work.float64_block, goal, left)
            figures.iterations += steps
            if steps or not self.is_fresh:
                self.recompute(tol)
            if steps == left or not self.is_accurate(tol):
                return False
            self.summarise(figures)
            if figures.kkt_gap <= tol:
                return isfinite(figures.intercept + figures.duality_gap)
        return False

    cdef bint is_accurate(self, double tol) noexcept nogil:
        """Tell whether rounding cannot matter to a KKT gap of `tol`."""
        return self.rounding <= TRIVIAL_ERROR * tol

    cdef int recompute(self, double tol) except -1 nogil:
        """Snap beta to its bounds, compute K beta afresh, and bound its error."""
        cdef const double* beta = &self.work.beta[0]
        cdef double coef, total = 0, size = 0
        cdef Index v, n_support = 0
        snap_groups(&self.work.beta[0], self.bounds.data(), self.count, self.by_sign)
        for v in range(self.count):
            total, size = total + beta[v], size + fabs(beta[v])
        for v in range(self.n_first if self.is_repeated else self.count):
            coef = beta[v] + beta[self.split + v] if self.is_repeated else beta[v]
            self.support[n_support], self.support_beta[n_support] = <int32_t>v, coef
            n_support += coef != 0
        self.is_fresh, self.n_support = True, n_support
        # The factor 4 is that of `Variables.worst_rounding`.
        self.rounding = 4 * ROUNDOFF * (size * self.largest_value + self.largest_term)
        if not fabs(total - self.total) <= MOST_IMBALANCE * size:
            self.rounding = INFINITY
        # The gap is the difference of two gradients.
        cdef double float32_error = 2 * FLOAT32_ROUNDOFF * size * self.largest_value * self.work.float32
        return self.add_support(float32_error > FLOAT32_ALLOWANCE * tol)

    cdef int add_support(self, bint in_float64) except -1 nogil:
        """Set K beta from the block's rows or, `in_float64`, from kernel values that are computed again."""
        cdef Index k, first, n_support = self.n_support, width = round_up(self.count, LANES)
        cdef vector[Index] sources
        memset(self.K_beta.data(), 0, width * sizeof(double))
        if in_float64:
            for k in range(n_support):
                sources.push_back(self.rows[self.support[k]])
            return charged_sweep(self.columns, sources.data(), n_support,
                                 Sink(self.support_beta.data(), self.K_beta.data(), NULL, 0, False), self.limits.stats)
        for k in range(pieces(n_support, STREAMS)):
            first = k * STREAMS
            self.work.ops.add_rows_in_float64(
                self.block_rows[0], self.work.capacity + SCAN_STEP, &self.support[first], &self.support_beta[first],
                min(STREAMS, n_support - first), width, self.K_beta.data(),
            )
        return 0

    cdef double measure_gap(self, int group, Index begin, Index end) noexcept nogil:
        """Return the KKT gap of some variables, and set their multiplier as `Variables.summarise` does."""
        cdef const double* beta = &self.work.beta[0]
        cdef const double* lower = &self.work.lower[0]
        cdef const double* upper = &self.work.upper[0]
        cdef double g, max_up = -INFINITY, min_low = INFINITY, free_total = 0
        cdef Index v, n_free = 0
        cdef bint is_up, is_low
        for v in range(begin, end):
            g, is_up, is_low = self.linear_term[v] - self.K_beta[v], beta[v] < upper[v], beta[v] > lower[v]
            max_up, min_low = max(max_up, g - BARRED[is_up]), min(min_low, g + BARRED[is_low])
            free_total, n_free = free_total + (is_up & is_low) * g, n_free + (is_up & is_low)
        self.multipliers[group] = free_total / n_free if n_free else middle_of(max_up, min_low)
        return max(max_up - min_low, 0)

    cdef void summarise(self, Figures* figures) noexcept nogil:
        cdef const double* beta = &self.work.beta[0]
        cdef const double* lower = &self.work.lower[0]
        cdef const double* upper = &self.work.upper[0]
        cdef double g, slack, squared_norm = 0, reward = 0, duality_gap = 0
        cdef Index v
        figures.kkt_gap = self.measure_gap(0, 0, self.split if self.by_sign else self.count)
        if self.by_sign:
            figures.kkt_gap = max(figures.kkt_gap, self.measure_gap(1, self.split, self.count))
        else:
            self.multipliers[1] = self.multipliers[0]
        for v in range(self.count):
            g = self.linear_term[v] - self.K_beta[v] - self.multipliers[v >= self.split]
            slack = (lower[v] + upper[v]) * g
            squared_norm, reward = squared_norm + beta[v] * self.K_beta[v], reward + beta[v] * self.linear_term[v]
            duality_gap += (slack + fabs(slack)) / 2 - beta[v] * g
        figures.intercept = (self.multipliers[0] + self.multipliers[1]) / 2
        figures.squared_norm, figures.duality_gap = squared_norm, duality_gap
        figures.objective = squared_norm / 2 - reward


cdef inline void set_bounds(SmallDual dual) noexcept nogil:
    cdef double* lower = &dual.work.lower[0]
    cdef double* upper = &dual.work.upper[0]
    cdef Index v
    for v in range(dual.count):
        lower[v], upper[v] = min(dual.bounds[v], 0), max(dual.bounds[v], 0)


cdef void repeat_block(SmallDual dual) noexcept nogil:
    """Fill the whole block from its first quarter, where the two runs have the same rows."""
    cdef Index v, itemsize = dual.work.ops.itemsize, width = round_up(dual.count, LANES) * itemsize
    for v in range(dual.split):
        memcpy(dual.block_rows[v] + dual.split * itemsize, dual.block_rows[v], dual.n_first * itemsize)
        memset(dual.block_rows[v] + dual.count * itemsize, 0, width - dual.count * itemsize)
    for v in range(dual.n_first):
        memcpy(dual.block_rows[dual.split + v], dual.block_rows[v], width)


cdef void read_diagonal(SmallDual dual, real[:, ::1] block) noexcept nogil:
    cdef Index v
    for v in range(dual.work.edges[2]):
        block[dual.work.capacity + DIAGONAL, v] = block[v, v]
        # A user's kernel has only an estimate of its largest value.
        dual.largest_value = max(dual.largest_value, fabs(block[v, v]))


cdef long long take_steps(SmallDual dual, real[:, ::1] block, double goal, long long most) except -1 nogil:
    cdef real* g = &block[dual.work.capacity + NEG_GRADIENT, 0]
    cdef double level = dual.multipliers[0] if real is float else 0
    cdef long long steps = 0
    cdef real highest = -INFINITY
    cdef Index v
    for v in range(dual.count):
        g[v] = <real>(dual.linear_term[v] - dual.K_beta[v] - level)
    for v in range(dual.count, dual.work.edges[2]):
        g[v] = 0
    reset_masks(dual.work, block)
    if real is float:
        steps = solve_block(dual.newton, max(goal, CENTRING_GAP), most, VECTORISED)
        for v in range(dual.count):
            highest = max(highest, g[v] + block[dual.work.capacity + UP_MASK, v])
        for v in range(dual.count):
            g[v] -= highest
    return steps + solve_block(dual.newton, goal, most - steps, VECTORISED)
