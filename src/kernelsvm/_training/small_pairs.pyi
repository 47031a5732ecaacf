from kernelsvm._kernels.matrix import KernelMatrix
from kernelsvm._solver.limits import Limits
from kernelsvm._training.plan import Pairs
from kernelsvm._training.small_fits import SmallFit
from kernelsvm._types import Floats, Indices

def small_entries(sizes: Indices, most_rows: int) -> int: ...

class SmallPairSolver:
    def __init__(
        self,
        K: KernelMatrix,
        pairs: Pairs,
        fits: list[SmallFit],
        tol: float,
        most_rows: int,
        float32: bool,
        folding: tuple[Indices, Floats] | None,
        limits: Limits,
    ) -> None: ...
    def solve(self, begin: int, end: int) -> None: ...
