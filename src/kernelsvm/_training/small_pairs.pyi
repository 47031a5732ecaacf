from kernelsvm._kernels.matrix import KernelMatrix
from kernelsvm._solver.limits import Limits
from kernelsvm._training.function_table import FunctionTable
from kernelsvm._training.plan import Pairs
from kernelsvm._types import Floats, Indices

class SmallPairSolver:
    def __init__(
        self,
        K: KernelMatrix,
        pairs: Pairs,
        bounds: Floats,
        tol: float,
        most_rows: int,
        folding: tuple[Indices, Floats] | None,
        table: FunctionTable,
        limits: Limits,
    ) -> None: ...
    def solve(self, begin: int, step: int) -> None: ...
