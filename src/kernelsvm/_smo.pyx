"""Sequential minimal optimisation, for the one dual problem behind every SVM here:

    minimise 1/2 beta' K beta - target' beta,  each beta[v] between 0 and bound[v],  each group's sum fixed.

Each round chooses a working set of violators, computes its block of K, runs SMO with second-order selection on
that block (Fan, Chen and Lin, JMLR 2005), and updates the fitted values K beta for the variables that moved.

Two remedies are bought once their absence has cost as much as they do. Shrinking hands the rows that still matter to
a smaller solver. A Newton step settles all the free variables at once, where SMO would crawl.
"""

import os
import numpy as np

cimport cython
from libc.math cimport INFINITY, fabs, pow, sqrt
from libcpp.vector cimport vector

from kernelsvm._cache cimport KernelCache
from kernelsvm._effort cimport BLOCK, NEWTON, SELECT, STEPS, UPDATE, Effort
from kernelsvm._primitives cimport BLOCKED, LANES, SCAN_STEP, Index, Partner, Primitives, Scan, real, round_up
from kernelsvm._runtime cimport Buffer
from kernelsvm._selection cimport Selector
from kernelsvm._variables cimport Variables

from kernelsvm._newton import newton_step

cdef double INNER_REDUCTION = float(os.environ.get("K_INNER", 0.1))  # a working set is solved to this share of the gap
cdef double SHRUNK_REDUCTION = float(os.environ.get("K_SHRUNK", 0.1))  # and a shrunk problem to this share
cdef double STEPS_PER_VARIABLE = float(os.environ.get("K_STEPS", 4))
cdef double SHRUNK_SHARE = float(os.environ.get("K_SHARE", 0.6))
cdef double SOLVER_CYCLES = 400_000
cdef double NEWTON_PATIENCE = float(os.environ.get("K_NEWTON", 1))
cdef double SIZE = float(os.environ.get("K_SIZE", 2))
cdef double SIZE_FREE = float(os.environ.get("K_FREE", 0.5))
cdef double MOST_SIZE = float(os.environ.get("K_MAX", 1024))
cdef double COVER = float(os.environ.get("K_COVER", 512))
cdef double COVER_REDUCTION = float(os.environ.get("K_CRED", 0.01))
cdef double REWORK_POWER = float(os.environ.get("K_POWER", 4))
cdef double BIAS = float(os.environ.get("K_BIAS", 0.5))
cdef double LEAST_PATIENCE = float(os.environ.get("K_LEAST", 0.06))
cdef Index STALL_ROUNDS = 32
cdef bint TRACE = "K_TRACE" in os.environ


cpdef enum Outcome:
    CONVERGED  # to the tolerance, or as far as rounding error allows
    STALLED
    SPENT  # a limit of the effort was reached
    WANTS_SHRINKING
    WANTS_NEWTON


@cython.final
cdef class WorkingSet:
    """A few variables and their block of K. Each group is a range, padded for the scans with blocked variables."""

    cdef const Primitives* ops
    cdef vector[Index] members, positions
    cdef vector[double] beta, lower, upper
    cdef Index[3] edges
    cdef Index stride
    cdef double unit
    cdef Buffer memory
    cdef Scan scan

    cdef int load(self, const vector[Index]& chosen, Variables variables, KernelCache cache) except -1 nogil:
        cdef Index k, v, size = self.ops.itemsize
        cdef int group
        self.members.clear()
        self.positions.clear()
        for group in range(2):
            for k in range(<Index>chosen.size()):
                v = chosen[k]
                if variables.group_of(v) == group:
                    self.members.push_back(v)
                    self.positions.push_back(variables.row_of(v))
            self.edges[group + 1] = round_up(self.members.size(), SCAN_STEP)
            self.members.resize(self.edges[group + 1], -1)
            self.positions.resize(self.edges[group + 1], variables.row_of(chosen[0]))
        self.beta.assign(self.edges[2], 0)
        self.lower.assign(self.edges[2], 0)
        self.upper.assign(self.edges[2], 0)
        self.stride = round_up(self.edges[2], LANES) + SCAN_STEP  # so that a column does not fall in one cache set
        cdef Index row_bytes = self.stride * size
        cdef char* end = self.memory.reserve((self.edges[2] + 4) * row_bytes) + self.edges[2] * row_bytes
        self.scan = Scan(end, end + row_bytes, end + 2 * row_bytes, end + 3 * row_bytes)
        return cache.block(self.positions.data(), self.edges[2], self.memory.data, self.stride)

    cdef long long optimise(self, Variables variables, double goal, long long max_steps) noexcept nogil:
        if self.ops.itemsize == sizeof(float):
            read_variables(self, variables, <float*>self.memory.data)
            return take_steps(self, <float*>self.memory.data, max(goal / self.unit, 1e-3), max_steps)
        read_variables(self, variables, <double*>self.memory.data)
        return take_steps(self, <double*>self.memory.data, max(goal / self.unit, 1e-9), max_steps)


cdef long long take_steps(WorkingSet work, const real* K, double goal, long long max_steps) noexcept nogil:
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
        row_i, row_j, gap, gain = K + i * stride, K + j * stride, 0, -1
        for group in range(2):
            begin, end = work.edges[group], work.edges[group + 1]
            if begin < end:
                steepest = work.ops.step_and_rank(work.scan, row_i, row_j, step / work.unit, begin, end)
                partner = work.ops.best_partner(work.scan, K + steepest * stride, steepest, begin, end)
                gap = max(gap, partner.gap)
                if partner.gain > gain and partner.gap > 0:
                    i, j, gain = steepest, partner.index, partner.gain
        if gap <= goal or not slope[i] > slope[j]:
            return steps

        # Raise i and lower j to the minimum along that line, or to the first bound.
        curvature = <double>diagonal[i] + diagonal[j] - 2.0 * K[i * stride + j]
        room_i, room_j = work.upper[i] - work.beta[i], work.beta[j] - work.lower[j]
        step = min(room_i, room_j)
        if curvature > 0:
            step = min(step, work.unit * (<double>slope[i] - slope[j]) / curvature)
        move(work, i, work.upper[i] if step == room_i else work.beta[i] + step, K)
        move(work, j, work.lower[j] if step == room_j else work.beta[j] - step, K)
    return max_steps


cdef inline void move(WorkingSet work, Index k, double value, const real* K) noexcept nogil:
    work.beta[k] = value = min(max(value, work.lower[k]), work.upper[k])
    (<real*>work.scan.rise)[k] = 0 if value < work.upper[k] else -BLOCKED
    (<real*>work.scan.fall)[k] = 0 if value > work.lower[k] else BLOCKED


cdef void read_variables(WorkingSet work, Variables variables, const real* K) noexcept nogil:
    """Slopes are taken from their group's middle and in units of the gap, so that float32 can hold them."""
    cdef double[2] middle = [variables.middle(0), variables.middle(1)]
    cdef Index k, v
    work.unit = variables.gap
    for k in range(work.edges[2]):
        v = work.members[k]
        (<real*>work.scan.diagonal)[k], (<real*>work.scan.slope)[k] = K[k * work.stride + k], 0
        if v >= 0:
            work.lower[k], work.upper[k] = min(variables.bound[v], 0), max(variables.bound[v], 0)
            (<real*>work.scan.slope)[k] = <real>((variables.slope(v) - middle[variables.group_of(v)]) / work.unit)
        move(work, k, variables.beta[v] if v >= 0 else 0, K)


@cython.final
cdef class Solver:
    """Solves dual problems on the points `rows` of `space`, with kernel values in float32 if `single`.

    The cache lasts from one `solve` to the next.
    """

    cdef object space, rows, lengths
    cdef bint single
    cdef double budget
    cdef Effort effort
    cdef KernelCache cache
    cdef Variables variables
    cdef Selector selector
    cdef WorkingSet work
    cdef vector[Index] moved, moved_rows
    cdef Index n_reworked
    cdef vector[double] changes
    cdef double round_cycles, idle_cycles, newton_price
    cdef double best_gap, best_objective
    cdef Index barren_rounds

    def __init__(self, space, rows, bint single, Effort effort, budget=None):
        self.space, self.rows, self.lengths, self.single = space, rows, space.lengths[rows], single
        self.effort, self.budget = effort, effort.cache_bytes if budget is None else budget
        self.cache = KernelCache(space, rows, single, effort, self.budget)
        self.work = WorkingSet()
        self.work.ops, self.work.memory = self.cache.ops, Buffer()

    def add_rows(self, const Index[::1] positions, const double[::1] weights, double[::1] fitted):
        """fitted += K[:, positions] @ weights."""
        with nogil:
            self.cache.add_rows(&positions[0], &weights[0], positions.shape[0], &fitted[0])
        self.effort.lap(UPDATE)

    def lend(self):
        """Return the bytes of the cache's budget that another solver may use."""
        return self.cache.lend(self.budget)

    def solve(self, dual, beta, fitted, double tol):
        """Improve a feasible `beta`, and `fitted` with it, in place. Return the `Outcome` and the `Variables`."""
        cdef Outcome outcome
        cdef Index v
        self.variables = Variables(dual, beta, fitted, self.lengths)
        self.selector = Selector(self.variables)
        self.best_gap, self.best_objective, self.barren_rounds = INFINITY, INFINITY, 0
        for v in range(self.variables.count):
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
        cdef double gap, goal, spent, gain
        cdef long long max_steps, steps
        cdef Index size
        while True:
            size = self.working_set_size()
            self.selector.select(size, <Index>max(size, COVER))
            self.effort.lap(SELECT)
            gap = self.variables.gap
            self.effort.check_in(gap)
            if gap <= max(tol, self.variables.rounding(self.single)):
                return CONVERGED
            if self.effort.is_spent():
                return SPENT
            if self.has_stalled():
                return STALLED
            if self.shrinking_pays():
                return WANTS_SHRINKING
            if self.newton_pays():
                return WANTS_NEWTON

            spent = self.effort.cycles
            self.work.load(self.selector.chosen, self.variables, self.cache)
            self.effort.lap(BLOCK)

            goal = max(0.9 * tol, gap * (0 if <Index>self.selector.chosen.size() == self.variables.count else COVER_REDUCTION if self.selector.covers else INNER_REDUCTION))
            max_steps = <long long>(STEPS_PER_VARIABLE * self.work.edges[2])
            steps = self.work.optimise(self.variables, goal,
                                       min(max_steps, self.effort.max_iterations - self.effort.iterations))
            self.effort.iterations += steps
            self.effort.cycles += steps * (150 + self.work.edges[2] * self.work.ops.itemsize / 4.0)
            self.effort.cycles += 2 * self.variables.count + 100 * size
            self.effort.lap(STEPS)

            self.effort.n_support -= self.variables.n_support
            gain = self.commit(self.work.members.data(), self.work.beta.data(), self.work.edges[2])
            self.effort.n_support += self.variables.n_support
            self.round_cycles = self.effort.cycles - spent
            self.effort.recent_gain = self.effort.recent_gain / 2 + gain
            self.effort.recent_cycles = self.effort.recent_cycles / 2 + self.round_cycles
            self.effort.rework_cycles += self.round_cycles * (1 if steps == max_steps else pow(self.n_reworked / max(<double>self.moved.size(), 1), REWORK_POWER))
            if TRACE:
                with gil:
                    print(f"n={self.variables.n_rows} f32={self.single} gap={gap:.2e} ws={self.selector.chosen.size()} steps={steps} moved={self.moved.size()} free={self.variables.n_free} sv={self.variables.n_support} cont={self.selector.n_contenders}")

    cdef double commit(self, const Index* members, const double* values, Index count) except? -1 nogil:
        """Give variables new values, and bring the fitted values up to date. Return the fall in the objective."""
        cdef Index k, v
        cdef double gain = 0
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
        gain = self.first_order_gain()
        self.cache.add_rows(self.moved_rows.data(), self.changes.data(), self.moved.size(), &self.variables.fitted[0])
        self.effort.lap(UPDATE)
        return (gain + self.first_order_gain()) / 2

    cdef double first_order_gain(self) noexcept nogil:
        cdef double gain = 0
        cdef Index k, v
        for k in range(<Index>self.moved.size()):
            v = self.moved[k]
            gain += self.changes[k] * (self.variables.slope(v) - self.selector.levels[self.variables.group_of(v)])
        return gain

    cdef void mark_free(self, Index v) noexcept nogil:
        cdef Index row = self.variables.row_of(v), twin = row + self.variables.count - self.variables.n_rows
        self.cache.is_free[row] = self.variables.is_free(row) or self.variables.is_free(twin)

    cdef Index working_set_size(self) noexcept nogil:
        cdef double size = SIZE * sqrt(self.variables.n_rows) + SIZE_FREE * self.variables.n_free
        return round_up(<Index>min(size, MOST_SIZE), LANES)

    cdef bint has_stalled(self) noexcept nogil:
        """Whether neither the gap nor the objective has improved for many rounds."""
        cdef double objective
        self.barren_rounds += 1
        if self.variables.gap < 0.99 * self.best_gap:
            self.best_gap, self.barren_rounds = self.variables.gap, 0
        if self.barren_rounds < STALL_ROUNDS:
            return False
        objective = self.variables.objective()
        if not objective + 1e-14 * fabs(objective) < self.best_objective:
            return True
        self.best_objective, self.barren_rounds = objective, 0
        return False

    cdef bint shrinking_pays(self) noexcept nogil:
        cdef Index kept = self.selector.n_contenders
        cdef double share = kept / <double>self.variables.n_rows
        if not self.effort.shrinking or share > SHRUNK_SHARE:
            return False
        self.idle_cycles += (1 - share) * self.round_cycles
        return self.idle_cycles > SOLVER_CYCLES + self.cache.refill_cycles(self.variables.n_free, kept)

    cdef solve_shrunk(self, double tol):
        """Solve for the rows that still matter, then update the others once for the net change."""
        positions = self.selector.contenders()
        dual, members = self.variables.dual.restrict(positions, self.variables.n_rows)
        beta, fitted = np.asarray(self.variables.beta)[members], padded(np.asarray(self.variables.fitted)[positions])
        tol = max(tol, SHRUNK_REDUCTION * self.variables.gap, self.variables.rounding(self.single))
        Solver(self.space, self.rows[positions], self.single, self.effort, self.lend()).solve(dual, beta, fitted, tol)
        self.adopt(members, beta)
        self.idle_cycles = 0

    cdef double adopt(self, const Index[::1] members, const double[::1] values) except? -1:
        with nogil:
            return self.commit(&members[0], &values[0], members.shape[0])

    cdef bint newton_pays(self) noexcept nogil:
        cdef double n_free = self.variables.n_free
        cdef double price = (SOLVER_CYCLES + n_free * self.cache.row_cycles()
                             + n_free * n_free * (2 * self.cache.gram.tiler.entry_cycles + 4 + n_free / 20))
        return (2 <= n_free and 8 * n_free * n_free <= max(self.budget, 16 << 20)
                and self.effort.rework_cycles > NEWTON_PATIENCE * self.effort.patience * price)

    cdef take_newton_step(self):
        self.lend()
        cdef double spent = self.effort.cycles
        members, values = newton_step(self.space, self.rows, self.variables, self.effort)
        self.effort.lap(NEWTON)
        self.effort.n_support -= self.variables.n_support
        cdef double gain = self.adopt(members, values)
        self.effort.n_support += self.variables.n_support
        cdef double ratio = gain * self.effort.recent_cycles / (self.effort.recent_gain * (self.effort.cycles - spent))
        self.effort.patience = min(max(self.effort.patience * (0.5 if ratio > BIAS else 4), LEAST_PATIENCE), 16)
        self.effort.rework_cycles = 0
        if TRACE:
            print("newton", len(members), "->", self.variables.n_free, f"ratio {ratio:.2f} patience {self.effort.patience} gap {self.variables.gap:.1e} cost {(self.effort.cycles-spent)/1e6:.0f}")


def padded(values):
    """Return a copy of `values` with zeros added to fill whole panels."""
    result = np.zeros(round_up(len(values), LANES))
    result[:len(values)] = values
    return result
