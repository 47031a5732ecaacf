from kernelsvm._kernels.matrix import KernelMatrix
from kernelsvm._solver.dual import Dual, DualSolution
from kernelsvm._solver.limits import Limits
from kernelsvm._types import Floats, Indices

class SmallSolver:
    K: KernelMatrix
    rows: Indices
    limits: Limits
    largest_diagonal: float
    def __init__(self, K: KernelMatrix, rows: Indices, limits: Limits, n_solves: int) -> None: ...
    def solve(self, dual: Dual, tol: float, start: DualSolution | Floats | None) -> DualSolution: ...
