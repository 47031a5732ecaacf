"""Newton steps within a working set that is a whole problem.

SMO soon finds which variables are free, and then spends most of its steps settling them. Their block of K is at hand,
so a Newton step settles them at once. It is taken when SMO has spent as much as it costs.
"""

cimport cython
from libc.float cimport FLT_EPSILON
from libc.limits cimport LLONG_MAX
from libc.math cimport INFINITY

from kernelsvm._linalg.cholesky cimport factor_cycles
from kernelsvm._runtime.primitives cimport LANES, Index, real, round_up
from kernelsvm._solver.face cimport Member, pivot_cycles
from kernelsvm._solver.working_set cimport NEG_GRADIENT, set_masks

from kernelsvm._runtime import costs
from kernelsvm._runtime.fast_paths import is_on

cdef double FIXED_CYCLES = costs.BLOCK_NEWTON_CYCLES, MEMBER_CYCLES = costs.BLOCK_NEWTON_MEMBER_CYCLES
cdef double ENTRY_CYCLES = costs.BLOCK_NEWTON_ENTRY_CYCLES
# A step is expected to take this share of its members to a bound.
cdef double DROPPED_SHARE = 0.2
# Where one step was not enough, the next waits until SMO has spent this many times what that one cost.
cdef double PATIENCE = 3


@cython.final
cdef class BlockNewton:
    """Decides when a Newton step on a working set is due, and takes it."""

    def __init__(self, WorkingSet work):
        self.work, self.face, self.is_on = work, Face(), is_on("block_newton")

    cdef void begin(self) noexcept nogil:
        """Take up a new problem."""
        self.waited = self.last_cycles = 0

    cdef long long steps_to_wait(self) noexcept nogil:
        """Return how many steps SMO should take before `step_if_due` is asked."""
        if not self.is_on:
            return LLONG_MAX
        return <long long>max((price(self) - self.waited) / self.work.step_cycles(), self.work.edges[2] / 2.0)

    cdef long long step_if_due(self, long long steps_taken, long long most) except -1 nogil:
        """Take note of SMO's steps. If it is time, take a Newton step of at most `most` pivots. Return their number."""
        self.waited += steps_taken * self.work.step_cycles()
        if self.waited < price(self):
            return 0
        self.waited = 0
        if self.work.float32:
            return take_step(self, self.work.float32_block, most)
        return take_step(self, self.work.float64_block, most)


cdef inline bint is_free(WorkingSet work, Index v) noexcept nogil:
    return (work.lower[v] < work.beta[v]) & (work.beta[v] < work.upper[v])


cdef inline Member member(WorkingSet work, Index v, double neg_gradient) noexcept nogil:
    return Member(v, v >= work.edges[1], work.beta[v], work.lower[v], work.upper[v], neg_gradient)


cdef double newton_cycles(WorkingSet work, double n, double pivots) noexcept nogil:
    cdef double setup = FIXED_CYCLES + (MEMBER_CYCLES + work.step_cycles() / 2) * n + ENTRY_CYCLES * n * n
    return setup + factor_cycles(n) + pivots * pivot_cycles(n)


cdef double price(BlockNewton newton) noexcept nogil:
    """Return the cycles that a step is likely to take now."""
    cdef Index v, n = 0
    for v in range(newton.work.edges[2]):
        n += is_free(newton.work, v)
    return max(newton_cycles(newton.work, n, 1 + DROPPED_SHARE * n), PATIENCE * newton.last_cycles)


cdef long long take_step(BlockNewton newton, real[:, ::1] K, long long most) except -1 nogil:
    cdef Index v, i, j, n
    cdef long long pivots = 1
    cdef const real* row
    newton.face.members.clear()
    for v in range(newton.work.edges[2]):
        if is_free(newton.work, v):
            newton.face.members.push_back(member(newton.work, v, K[newton.work.capacity + NEG_GRADIENT, v]))
    n = newton.face.members.size()
    if n < 2:
        return 0
    newton.face.arrange(n)
    newton.moved.resize(n)
    for i in range(n):
        newton.moved[i] = <int32_t>newton.face.members[i].number
    for i in range(n):
        row = &K[newton.moved[i], 0]
        for j in range(i, n):
            newton.face.R[i * newton.face.stride + j] = row[newton.moved[j]]
    newton.face.begin(True, FLT_EPSILON / 2 if real is float else 0, None)
    while newton.face.advance() and pivots < most:
        pivots += 1
    newton.last_cycles = newton_cycles(newton.work, n, pivots)
    commit(newton, K)
    return pivots


cdef int commit(BlockNewton newton, real[:, ::1] K) except -1 nogil:
    """Give the working set the face's values, unless rounding or an indefinite kernel has made them worse."""
    cdef real* g = &K[newton.work.capacity + NEG_GRADIENT, 0]
    cdef Index i, v, n = newton.face.n, size = newton.work.edges[2]
    cdef double gain = 0
    newton.moves.resize(n)
    newton.K_moves.assign(round_up(size, LANES), 0)
    for i in range(n):
        newton.moves[i] = newton.face.members[i].beta - newton.work.beta[newton.moved[i]]
    newton.work.ops.add_rows_in_float64(&K[0, 0], K.shape[1], newton.moved.data(), newton.moves.data(), n,
                                        newton.K_moves.size(), newton.K_moves.data())
    for i in range(n):
        gain += newton.moves[i] * (g[newton.moved[i]] - newton.K_moves[newton.moved[i]] / 2)
    if not 0 < gain < INFINITY:
        return 0
    for v in range(size):
        g[v] -= <real>newton.K_moves[v]
    for i in range(n):
        newton.work.beta[newton.moved[i]] = newton.face.members[i].beta
        set_masks(newton.work, K, newton.moved[i])
    return 0
