"""What each way of solving the dual system would cost, in nominal CPU cycles.

The figures are fixed, so that a fit never depends on the clock.
"""

import math
from typing import NamedTuple

from kernelsvm._linalg.blocked import fits
from kernelsvm._runtime.memory import MEGABYTE
from kernelsvm.ridge._dual.system import KernelSystem
from kernelsvm.ridge._dual.vecchia import GROUP, NEIGHBOURS

FLOP_PER_BYTE = 0.01  # a matrix product's cycles per operation, for each byte of the numbers
READ_PER_BYTE = 0.2  # from main memory
FIRST_TOUCH_PER_BYTE = 3.0  # the system must find and clear each page
USE_PER_BYTE = 0.05  # multiplying an entry in cache by one vector, both ways
EXACT_PRODUCTS = 3  # float64 residuals that correct a float32 iteration
PATCH_GAIN = 5  # the sparse factor typically leaves this many times fewer iterations,
PATCH_FLOOR = 8  # plus these
FREELY_STORED = 1024 * MEGABYTE  # a larger half of K is kept only if that is
STORING_GAIN = 5  # this many times faster


class Plan(NamedTuple):
    """How to run conjugate gradients, and the cost of the iterations."""

    cycles: float
    iterations: float
    float32: bool  # iterate in float32
    stored_bytes: int  # for each value in half of K: 0, 4 or 8
    patches: bool  # use the sparse factor
    setup: float  # the preconditioner's cost


class Costs:
    """Estimates for one alpha with `n_targets` targets. With `float32`, float32 is accurate enough to help."""

    def __init__(self, system: KernelSystem, n_targets: int, float32: bool, may_store: bool) -> None:
        self._n, self._tol, self._n_targets = system.size, system.problem.tol, n_targets
        self._entry_per_byte = system.K.entry_cycles / 8 + USE_PER_BYTE
        self._entries, self._bytes = self._n**2 / 2, 4 if float32 else 8
        self._storable = [size for size in {self._bytes, 8} if may_store and fits(1.5 * self._entries * size / 8)]

    def direct(self) -> float:
        """Return the cost of a Cholesky factorisation."""
        return 8 * (self._n**3 / 3 * FLOP_PER_BYTE + self._entries * (self._entry_per_byte + FIRST_TOUCH_PER_BYTE))

    def best_plan(self, rank: int, condition: float) -> Plan:
        """Return the cheapest plan, if a factor of this rank leaves the given condition number."""
        iterations = 1 + math.sqrt(condition) / 2 * math.log(2 / min(self._tol, 1))
        plans = [
            self._plan(rank, PATCH_FLOOR + iterations / PATCH_GAIN if patches else iterations, size, stored, patches)
            for patches in (False, True)
            for size in {self._bytes, 8}
            for stored in (0, *self._storable)
            if not 0 < stored < size
        ]
        best = min(plans, key=_total)
        lean = min((plan for plan in plans if not plan.stored_bytes), key=_total)
        is_large = self._entries * best.stored_bytes > FREELY_STORED
        return lean if is_large and _total(lean) < STORING_GAIN * _total(best) else best

    def _plan(self, rank: int, iterations: float, size: int, stored: int, patches: bool) -> Plan:
        n, entry, use = self._n, self._entry_per_byte, USE_PER_BYTE * self._n_targets
        width = GROUP + NEIGHBOURS if patches else 0
        flops = n * (2 * rank**2 + rank * width * (width / GROUP + 2) + width**3 / GROUP / 3)
        values = n * rank + (self._entries + n * width**2 / GROUP) * patches
        setup = self._bytes * (flops * FLOP_PER_BYTE + values * entry)
        step = self._entries * size * ((READ_PER_BYTE if stored else entry) + use)
        step += 2 * n * (rank + width) * self._bytes * (READ_PER_BYTE + use)
        exact_product = 8 * (READ_PER_BYTE if stored == 8 else entry)
        once = self._entries * (stored * (entry + FIRST_TOUCH_PER_BYTE) + exact_product * EXACT_PRODUCTS * (size < 8))
        return Plan(once + iterations * step, iterations, size < 8, stored, patches, setup)


def _total(plan: Plan) -> float:
    return plan.setup + plan.cycles
