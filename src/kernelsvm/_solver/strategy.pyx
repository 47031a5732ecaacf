"""The solver's strategy: how large a working set is, and when to shrink, take a Newton step or give up.

A remedy is bought once going without it has cost as much as it does, so a wrong guess at most doubles the work.
Costs are nominal cycles and not seconds, so that the same input always takes the same path.
"""

cimport cython
from libc.math cimport INFINITY, fabs, pow, sqrt

from kernelsvm._linalg.cholesky cimport factor_cycles
from kernelsvm._runtime.primitives cimport LANES, round_up

from kernelsvm._solver.limits import SMALL_BYTES

# A working set's block costs its size squared, and its update the size times the rows. Free variables converge
# only together, so it should also hold a good share of them.
cdef double SIZE_PER_ROOT_ROW = 2
cdef double SIZE_PER_FREE = 0.5
cdef double MAX_SIZE = 1024  # the steps are serial, and a larger block leaves the CPU's caches
cdef double COVERING_SIZE = 512  # up to here, taking every violator at once saves rounds
cdef double EXPENSIVE_SIZE_FACTOR = 0.5  # extra rounds then cost less than rows that turn out not to matter

cdef double SHRUNK_SHARE = 0.5  # halving keeps the nested solvers' memory within that of the first
cdef double LEAST_SHRUNK_SHARE = 1 / 8.0  # a wider problem is seldom upset by the rows that it left out
cdef double SOLVER_CYCLES = 4e6  # to set up a smaller solver, and for the rounds that it takes to settle

cdef double NEWTON_CYCLES = 2e5  # to set up a step
cdef double NEWTON_BYTES = SMALL_BYTES
cdef double REWORK_POWER = 4  # Newton helps only once nearly every move is of a variable that stays free
cdef double NEWTON_BREAK_EVEN = 0.5  # of SMO's rate of gain: a step also speeds up the rounds after it
cdef double PATIENCE_STEP = 4, LEAST_PATIENCE = 1 / 8.0, MOST_PATIENCE = 16

cdef Index STALL_ROUNDS = 32
cdef double GAP_PROGRESS = 0.99, OBJECTIVE_PROGRESS = 1e-14
# Steps without a better gap, whatever the objective does. With an indefinite kernel it can creep down for hours.
cdef double HOPELESS_STEPS = 1e7, HOPELESS_STEPS_PER_VARIABLE = 5e3  # the first is LIBSVM's limit on a whole fit


cdef inline double clip(double value, double least, double most) noexcept nogil:
    return min(value, most) if value > least else least


@cython.final
cdef class Strategy:
    """Steers one solve. What it learns about Newton steps is kept in the `Effort`, for every nested solver."""

    def __init__(self, Variables variables, KernelCache cache, Effort effort):
        self.variables, self.cache, self.effort = variables, cache, effort
        self.best_gap = self.best_objective = INFINITY
        self.size_factor = EXPENSIVE_SIZE_FACTOR if cache.is_expensive else 1

    cdef Index working_set_size(self) noexcept nogil:
        cdef double size = SIZE_PER_ROOT_ROW * sqrt(self.variables.n_rows) + SIZE_PER_FREE * self.variables.n_free
        return round_up(<Index>(min(size, MAX_SIZE) * self.size_factor) + 1, LANES)

    cdef Index covering_size(self) noexcept nogil:
        """How large a working set may grow in order to hold every violator."""
        return max(self.working_set_size(), <Index>(COVERING_SIZE * self.size_factor))

    cdef void record_round(self, double cycles, double gain, double reworked_share) noexcept nogil:
        self.round_cycles = cycles
        self.effort.rework_cycles += cycles * pow(reworked_share, REWORK_POWER)
        self.effort.recent_gain = self.effort.recent_gain / 2 + gain
        self.effort.recent_cycles = self.effort.recent_cycles / 2 + cycles

    cdef bint has_stalled(self) noexcept nogil:
        """Whether neither the gap nor the objective has improved for many rounds, or the gap for very many."""
        cdef double objective
        self.barren_rounds += 1
        if self.variables.gap < GAP_PROGRESS * self.best_gap:
            self.best_gap, self.barren_rounds, self.best_gap_step = self.variables.gap, 0, self.effort.iterations
        if (self.effort.iterations - self.best_gap_step
                > HOPELESS_STEPS + HOPELESS_STEPS_PER_VARIABLE * self.variables.count):
            return True
        if self.barren_rounds < STALL_ROUNDS:
            return False
        objective = self.variables.objective()
        if not objective + OBJECTIVE_PROGRESS * fabs(objective) < self.best_objective:
            return True
        self.best_objective, self.barren_rounds = objective, 0
        return False

    cdef bint shrinking_pays(self, Index n_kept) noexcept nogil:
        cdef double share = n_kept / <double>self.variables.n_rows
        if not self.effort.shrinking or share > SHRUNK_SHARE:
            return False
        self.idle_cycles += (1 - share) * self.round_cycles
        if self.idle_cycles <= SOLVER_CYCLES + self.cache.refill_cycles(self.variables.n_free, n_kept):
            return False
        self.idle_cycles = 0
        return True

    cdef Index shrunk_size(self, Index n_contenders) noexcept nogil:
        """Spare rows are kept where recomputing the others' fitted values is what a return would cost."""
        return max(n_contenders, 0 if self.cache.is_expensive else <Index>(LEAST_SHRUNK_SHARE * self.variables.n_rows))

    cdef bint newton_pays(self) noexcept nogil:
        cdef double n_free = self.variables.n_free
        if n_free < 2 or n_free * n_free * sizeof(double) > max(self.cache.budget, NEWTON_BYTES):
            return False
        cdef double price = (NEWTON_CYCLES + n_free * self.cache.row_cycles()
                             + n_free * n_free * 2 * self.cache.columns.entry_cycles + factor_cycles(n_free))
        return self.effort.rework_cycles > self.effort.patience * price

    cdef void record_newton(self, double cycles, double gain) noexcept nogil:
        """Wait less for the next step if this one outpaced SMO, and more if it did not."""
        cdef double pace = gain / (cycles + NEWTON_CYCLES) * self.effort.recent_cycles / self.effort.recent_gain
        cdef double change = clip(pace / NEWTON_BREAK_EVEN, 1 / PATIENCE_STEP, PATIENCE_STEP)
        self.effort.patience = clip(self.effort.patience / change, LEAST_PATIENCE, MOST_PATIENCE)
        self.effort.rework_cycles = 0
