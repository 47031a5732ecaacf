from enum import IntEnum
from typing import Any

from kernelsvm._kernels.matrix import KernelMatrix
from kernelsvm._solver.limits import Effort
from kernelsvm._solver.variables import Variables
from kernelsvm._types import Floats, Indices

class Outcome(IntEnum):
    CONVERGED = 0
    STALLED = 1
    SPENT = 2

class Solver:
    def __init__(
        self, K: KernelMatrix, rows: Indices, float32: bool, effort: Effort, budget: float | None = ...
    ) -> None: ...
    def add_change(self, before: Floats, after: Floats, fitted: Floats) -> None: ...
    def lend(self) -> float: ...
    def solve(self, dual: Any, beta: Floats, fitted: Floats, tol: float) -> tuple[Outcome, Variables]: ...

def padded(values: Floats) -> Floats: ...
