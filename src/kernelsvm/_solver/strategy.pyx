"""The solver's heuristics: how large a working set is, and when to shrink, take a Newton step or give up.

A remedy is bought once going without it has cost as much as it does, so a wrong guess at most doubles the work.
"""

cimport cython
from libc.math cimport INFINITY, fabs, pow, sqrt

from kernelsvm._linalg.cholesky cimport factor_cycles
from kernelsvm._runtime.primitives cimport LANES, round_up

from kernelsvm._kernels.functions import in_float32_range
from kernelsvm._runtime import costs
from kernelsvm._runtime.fast_paths import is_on

cdef double SIZE_PER_ROOT_ROW = costs.WORKING_SET_PER_ROOT_ROW, SIZE_PER_FREE = costs.WORKING_SET_PER_FREE
cdef double MAX_SIZE = costs.WORKING_SET_LIMIT, COVERING_SIZE = costs.COVERING_WORKING_SET
cdef double MAX_SKIPPING_SIZE = costs.SKIPPING_WORKING_SET_LIMIT
cdef double SHRINKING_CYCLES = costs.SHRINKING_CYCLES
cdef double NEWTON_CYCLES = costs.NEWTON_CYCLES, NEWTON_BYTES = costs.UNCACHED_MATRIX_BYTES
cdef double LOCAL_FREE = costs.LOCAL_FREE_VARIABLES, LOCAL_FREE_PER_ROOT_ROW = costs.LOCAL_FREE_PER_ROOT_ROW
cdef double LOCAL_REWORKED_SHARE = costs.LOCAL_REWORKED_SHARE, MAX_LOCAL_SIZE = costs.LOCAL_WORKING_SET_LIMIT
cdef double KNOWN_SHARE = costs.COMPLETION_KNOWN_SHARE, NEEDED_SHARE = costs.COMPLETION_NEEDED_SHARE
cdef double SPREAD_CYCLES = costs.CACHE_SPREAD_CYCLES
cdef bint NEWTON_IS_ON = is_on("newton")

# A shrunk problem has at most this share of its parent's rows, so all the nested solvers together fit in its memory.
cdef double SHRUNK_SHARE = 0.5
# With a cheap kernel it has at least this share. Returning to the parent means recomputing the other rows' values,
# and a wider problem is seldom upset by the rows that it left out.
cdef double LEAST_SHRUNK_SHARE = 1 / 8.0

# A variable that crosses its whole range may mislead the later steps of its round by this many times tol. The last
# rounds make far smaller moves.
cdef double BLOCK_ROUNDING = 20

# A Newton step helps only once nearly every move is of a variable that stays free, so that share is raised to a power.
cdef double REWORK_POWER = 4
# A step breaks even at this share of SMO's rate of gain, because it also speeds up the rounds after it.
cdef double NEWTON_BREAK_EVEN = 0.5
# Most problems need no Newton step, so the first waits twice its price. Patience then changes within these limits.
cdef double FIRST_PATIENCE = 2, PATIENCE_STEP = 4, LEAST_PATIENCE = 1 / 8.0, MOST_PATIENCE = 16
# Far more variables may be free than their block's rank allows at the optimum. Dropping one costs the square of a
# step's size, so many are first taken in parts, which grow by this factor when they drop less than this share.
cdef Index FIRST_PART_SIZE = 1024
cdef double PART_GROWTH = 1.5, PART_DROPPED_SHARE = 0.1
# Parts are of no use to most problems, so they wait this many times their price.
cdef double PART_PATIENCE = 32

# The solver has stalled if this many rounds improve neither the KKT gap nor the objective by these amounts.
cdef Index STALL_ROUNDS = 32
cdef double GAP_PROGRESS = 0.99, OBJECTIVE_PROGRESS = 1e-14
# With an indefinite kernel the objective can creep down for hours, so there is also a limit on the steps without a
# better gap. Its fixed part is LIBSVM's limit on a whole fit.
cdef double HOPELESS_STEPS = 1e7, HOPELESS_STEPS_PER_VARIABLE = 5e3


cdef inline double clip(double value, double least, double most) noexcept nogil:
    return min(value, most) if value > least else least


@cython.final
cdef class NewtonRecord:
    """How well Newton steps have paid on one subproblem. All of its solvers share this."""

    def __cinit__(self):
        self.patience, self.part_size = FIRST_PATIENCE, FIRST_PART_SIZE


@cython.final
cdef class Strategy:
    """Steers one solve. The `record_` methods tell it what has happened, and the others only answer."""

    def __init__(self, Variables variables, KernelCache cache, Limits limits, NewtonRecord newton, Turns turns):
        self.variables, self.cache, self.limits, self.newton = variables, cache, limits, newton
        self.turns, self.best_gap, self.best_objective = turns, INFINITY, INFINITY
        self.size_factor = 1
        # Through a weight vector, an update costs about the same however many rows moved.
        if cache.is_expensive and not cache.K.has_weight_vector:
            self.size_factor = max(costs.EXPENSIVE_WORKING_SET_FACTOR,
                                   costs.EXPENSIVE_ENTRY_CYCLES / cache.columns.entry_cycles)
        self.may_shrink = limits.shrinking
        # A callable is asked for the whole of any block, so symmetry saves it nothing.
        self.may_complete = cache.keeps_every_row and not cache.K.kernel.function and is_on("completion")
        # Under the linear kernel no points are close, and a callable would be called for one row.
        self.may_be_local = is_on("neighbours") and not (cache.K.kernel.is_linear or cache.K.kernel.function)
        if cache.K.kernel.function and not cache.keeps_every_row:
            self.size_factor = costs.CALLED_WORKING_SET_FACTOR
        elif cache.K.kernel.function:
            # A row that a shrunk problem asks for must be asked for again in full, so it is better kept from the start.
            self.may_shrink = False

    cdef bint float32_blocks_suffice(self, double tol) except -1:
        """Tell whether a linear kernel's blocks should be float32. They guide the steps, but never enter K beta."""
        cdef double longest = self.variables.longest
        if self.cache.columns.entry_cycles < costs.FLOAT32_BLOCK_ENTRY_CYCLES or not in_float32_range(longest ** 2):
            return False
        cdef double largest_move = abs(self.variables.dual.bound).max() * longest
        return self.variables.rounding(largest_move, True) <= BLOCK_ROUNDING * tol and is_on("float32_blocks")

    cdef Index working_set_size(self) noexcept nogil:
        cdef double size = SIZE_PER_ROOT_ROW * sqrt(self.variables.n_rows) + SIZE_PER_FREE * self.variables.n_free
        size = min(size, MAX_SKIPPING_SIZE if self.cache.skips else MAX_SIZE)
        return round_up(<Index>min(size * self.size_factor, MAX_LOCAL_SIZE if self.is_local() else MAX_SIZE) + 1, LANES)

    cdef bint is_local(self) noexcept nogil:
        """Tell whether the next working set should be one of neighbours."""
        return self.turns.is_local and self.local_may_pay()

    cdef bint local_may_pay(self) noexcept nogil:
        """Tell whether the free variables are too many for one working set, and reworking them is most of the work."""
        cdef double many = max(LOCAL_FREE, LOCAL_FREE_PER_ROOT_ROW * sqrt(self.variables.n_rows))
        # Unless the free variables' rows are kept, the extra row of an expensive kernel costs more than it saves.
        if self.cache.is_short_of(self.variables.n_free):
            return False
        return self.may_be_local and self.variables.n_free > many and self.reworked_share >= LOCAL_REWORKED_SHARE

    cdef Index covering_size(self) noexcept nogil:
        """Return how large a working set may grow in order to hold every violator."""
        return max(self.working_set_size(), <Index>min(COVERING_SIZE * self.size_factor, MAX_SIZE))

    cdef void record_selection(self, Index n_contenders) noexcept nogil:
        """Take note of a new KKT gap, and of how many rows still matter."""
        cdef double objective, share = n_contenders / <double>self.variables.n_rows
        self.has_choice = self.local_may_pay()
        if share <= SHRUNK_SHARE:
            self.idle_cycles += (1 - share) * self.round_cycles
        self.barren_rounds += 1
        if self.variables.kkt_gap < GAP_PROGRESS * self.best_gap:
            self.best_gap, self.best_gap_iteration = self.variables.kkt_gap, self.limits.stats.iterations
            self.barren_rounds = 0
        elif self.barren_rounds >= STALL_ROUNDS:
            objective = self.variables.objective()
            if objective + OBJECTIVE_PROGRESS * fabs(objective) < self.best_objective:
                self.best_objective, self.barren_rounds = objective, 0

    cdef void record_round(self, double cycles, double gain, double reworked_share) noexcept nogil:
        self.round_cycles, self.reworked_share = cycles, reworked_share
        if self.has_choice:
            self.turns.record(gain / cycles)
        else:
            self.turns.skip()
        self.newton.rework_cycles += cycles * pow(reworked_share, REWORK_POWER)
        self.newton.recent_gain = self.newton.recent_gain / 2 + gain
        self.newton.recent_cycles = self.newton.recent_cycles / 2 + cycles

    cdef void record_extrapolation(self) noexcept nogil:
        """The objective may have risen, and the rounds that regain that are not a stall."""
        self.best_objective = INFINITY

    cdef void record_shrinking(self) noexcept nogil:
        self.idle_cycles = 0

    cdef void record_newton(self, double cycles, double gain) noexcept nogil:
        """Wait less for the next step if this one outpaced SMO, and more if it did not."""
        cdef double pace = gain / (cycles + NEWTON_CYCLES) * self.newton.recent_cycles / self.newton.recent_gain
        cdef double change = clip(pace / NEWTON_BREAK_EVEN, 1 / PATIENCE_STEP, PATIENCE_STEP)
        self.newton.patience = clip(self.newton.patience / change, LEAST_PATIENCE, MOST_PATIENCE)
        self.newton.rework_cycles = 0

    cdef void record_partial_newton(self, Index n_dropped) noexcept nogil:
        """Go on with parts of this size for as long as they drop variables, and then try larger ones."""
        if n_dropped < PART_DROPPED_SHARE * self.newton.part_size:
            self.newton.part_size = <Index>(PART_GROWTH * self.newton.part_size)

    cdef bint has_stalled(self) noexcept nogil:
        cdef double hopeless = HOPELESS_STEPS + HOPELESS_STEPS_PER_VARIABLE * self.variables.count
        return self.barren_rounds >= STALL_ROUNDS or self.limits.stats.iterations - self.best_gap_iteration > hopeless

    cdef bint completion_pays(self, Index n_violating) noexcept nogil:
        """Tell whether the rows that the cache lacks cost less all together than the needed ones do one by one."""
        cdef double n = self.variables.n_rows, n_cached = self.cache.used, n_missing = n - n_cached
        if not (self.may_complete and n_missing and max(n_cached, self.variables.n_free) >= KNOWN_SHARE * n):
            return False
        cdef double n_wanted = min(n, n_violating + self.variables.n_support - self.variables.n_free)
        cdef double entry = self.cache.columns.entry_cycles, n_needed = NEEDED_SHARE * (n_wanted - n_cached)
        return n_missing * (entry * n_missing / 2 + SPREAD_CYCLES * n) < n_needed * n * entry

    cdef bint shrinking_pays(self, Index n_contenders) noexcept nogil:
        return (self.may_shrink and n_contenders <= SHRUNK_SHARE * self.variables.n_rows
                and self.idle_cycles > SHRINKING_CYCLES + self.cache.refill_cycles(self.variables.n_free, n_contenders))

    cdef Index shrunk_size(self, Index n_contenders) noexcept nogil:
        return max(n_contenders, 0 if self.cache.is_expensive else <Index>(LEAST_SHRUNK_SHARE * self.variables.n_rows))

    cdef Index newton_size(self) noexcept nogil:
        """Return how many of the free variables a Newton step should take now, which is mostly none."""
        cdef Index n_free = self.variables.n_free, size = self.newton.part_size
        cdef double wait = self.newton.patience * self.newton_price(n_free)
        if n_free > PART_GROWTH * size:
            wait = min(wait, PART_PATIENCE * self.newton_price(size))
        else:
            size = n_free
        cdef bint has_room = <double>size * size * sizeof(double) <= max(self.cache.budget, NEWTON_BYTES)
        return size if NEWTON_IS_ON and size >= 2 and has_room and self.newton.rework_cycles > wait else 0

    cdef double newton_price(self, double size) noexcept nogil:
        return (NEWTON_CYCLES + size * self.cache.row_cycles() + size * size * 2 * self.cache.columns.entry_cycles
                + factor_cycles(size))
