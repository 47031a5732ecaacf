"""What each way of solving the dual system would cost, in the nominal cycles of _runtime/costs.py.

For n rows, half of K has n^2 / 2 entries. A Cholesky factorisation computes and stores them, and then takes n^3 / 3
operations. Conjugate gradients take about sqrt(c) log(2 / tol) / 2 iterations at a condition number c, and pay:

- To set up a low-rank factor of rank r: n r kernel values, n r^2 operations to pivot, and as many for its core.
- To set up Vecchia's factor, whose n / GROUP patches have w = GROUP + NEIGHBOURS rows: half of K to find neighbours,
  and for each patch w^2 kernel values, w^2 r operations to take out the low-rank part, w^3 / 3 to factor what is left,
  and 2 w r GROUP to whiten.
- In each iteration: half of K, read or computed, and the factors' n (r + w) values, read once each way.
- Once: storing half of K if that is planned, and the float64 residuals that correct float32 iterations.
"""

import math
from itertools import product
from typing import NamedTuple

from kernelsvm._linalg.blocked import has_room
from kernelsvm._runtime import costs
from kernelsvm._runtime.fast_paths import is_on
from kernelsvm.ridge._dual.system import KernelSystem
from kernelsvm.ridge._dual.vecchia import GROUP, NEIGHBOURS

# Half of K is stored only if there is room for this many times its size.
STORING_MARGIN = 1.5
# These multiples of the rank are looked at, since Vecchia's factor may cease to be needed only well ahead.
GROWTHS = 1.3, 2, 3
# At this condition number, a larger factor has next to no iterations left to save.
WELL_CONDITIONED = 2


class Plan(NamedTuple):
    """How to run conjugate gradients, and what that is expected to take.

    Attributes
    ----------
    setup_cycles, iteration_cycles : float
        The cost of the preconditioner, and of all that follows.
    iterations : float
    float32 : bool
        Whether the iterations use float32.
    stored_bytes : int
        The bytes kept for each value in half of K: 0, 4 or 8.
    vecchia : bool
        Whether the preconditioner has Vecchia's factor.
    """

    setup_cycles: float
    iteration_cycles: float
    iterations: float
    float32: bool
    stored_bytes: int
    vecchia: bool

    @property
    def cycles(self) -> float:
        """The whole cost."""
        return self.setup_cycles + self.iteration_cycles


class Planner:
    """Estimates for one alpha with `n_targets` targets. `float32` says that float32 is accurate enough to help."""

    def __init__(self, system: KernelSystem, n_targets: int, float32: bool, may_store: bool) -> None:
        self._n, self._tol, self._n_targets = system.size, system.problem.tol, n_targets
        self._entries, self._bytes = self._n**2 / 2, 4 if float32 else 8
        # This is the cost of computing an entry, for each of its bytes.
        self._compute = system.K.entry_cycles / 8 + costs.MATVEC_CYCLES_PER_BYTE
        self._storable = [
            size for size in {self._bytes, 8} if may_store and has_room(STORING_MARGIN * self._entries * size / 8)
        ]

    def cholesky_cycles(self) -> float:
        """Return the cost of the direct solver."""
        filling = self._entries * (self._compute + costs.FIRST_TOUCH_CYCLES_PER_BYTE)
        return 8 * (filling + self._n**3 / 3 * costs.FLOP_CYCLES_PER_BYTE)

    def best_plan(self, rank: int, condition: float) -> Plan:
        """Return the cheapest plan, if a factor of this rank leaves the given condition number."""
        iterations = 1 + math.sqrt(condition) / 2 * math.log(2 / min(self._tol, 1))
        choices = product({self._bytes, 8}, (0, *self._storable), {False, is_on("vecchia")})
        plans = [self._plan(rank, iterations, *choice) for choice in choices if not 0 < choice[1] < choice[0]]
        plans.sort(key=lambda plan: plan.cycles)
        best, unstored = plans[0], next(plan for plan in plans if not plan.stored_bytes)
        is_large = self._entries * best.stored_bytes > costs.FREELY_STORED_BYTES
        return unstored if is_large and unstored.cycles < costs.STORING_GAIN * best.cycles else best

    def growth_pays(self, plan: Plan, history: list[tuple[int, float]]) -> bool:
        """Tell whether a larger factor promises to beat the plan, given each rank so far and the condition it left.

        The condition number is taken to go on falling as a power of the rank, as it has since half of this rank.
        """
        rank, condition = history[-1]
        earlier = [step for step in history if 2 * step[0] <= rank]
        if not earlier or plan.setup_cycles < costs.TRIFLING_SETUP_SHARE * plan.iteration_cycles:
            return condition > WELL_CONDITIONED
        power = min(0, math.log(condition / earlier[-1][1]) / math.log(rank / earlier[-1][0]))
        larger = (self.best_plan(int(rank * growth), max(1, condition * growth**power)) for growth in GROWTHS)
        return min(other.cycles for other in larger) < costs.GROWTH_SAVING * plan.cycles

    def _plan(self, rank: int, iterations: float, itemsize: int, stored_bytes: int, vecchia: bool) -> Plan:
        n, entries, compute, read = self._n, self._entries, self._compute, costs.READ_CYCLES_PER_BYTE
        values, flops, width = float(n * rank), 2.0 * n * rank**2, 0
        if vecchia:
            width, iterations = GROUP + NEIGHBOURS, costs.VECCHIA_ITERATIONS + iterations / costs.VECCHIA_GAIN
            values += entries + n / GROUP * width**2
            flops += n / GROUP * (width**2 * rank + width**3 / 3 + 2 * width * rank * GROUP)
        setup = self._bytes * (flops * costs.FLOP_CYCLES_PER_BYTE + values * compute)
        setup += vecchia * entries * costs.NEIGHBOUR_SEARCH_CYCLES

        multiply = costs.MATVEC_CYCLES_PER_BYTE * self._n_targets
        iteration = entries * itemsize * ((read if stored_bytes else compute) + multiply)
        iteration += 2 * n * (rank + width) * self._bytes * (read + multiply)

        once = entries * stored_bytes * (compute + costs.FIRST_TOUCH_CYCLES_PER_BYTE)
        if itemsize < 8:
            once += costs.FLOAT64_RESIDUALS * entries * 8 * (read if stored_bytes == 8 else compute)
        return Plan(setup, once + iterations * iteration, iterations, itemsize < 8, stored_bytes, vecchia)
