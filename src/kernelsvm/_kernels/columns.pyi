from kernelsvm._kernels.tiles.tiler import Tiler
from kernelsvm._runtime.core import Threads
from kernelsvm._types import Array, Floats, Indices

class KernelColumns:
    evaluations: int
    skipped: int
    cycles: float
    cost_share: float
    negligible: float
    skipped_error: float
    def __init__(self, tiler: Tiler, threads: Threads, targets: Indices | None = ...) -> None: ...
    def multiply(self, sources: Indices, weights: Floats) -> Floats: ...
    def rows(self, sources: Indices, out: Array | None = ...) -> Array: ...
