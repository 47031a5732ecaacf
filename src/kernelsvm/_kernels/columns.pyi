from kernelsvm._kernels.tiles.tiler import Tiler
from kernelsvm._runtime.core import Threads
from kernelsvm._types import Array, Floats, Indices

class KernelColumns:
    evaluations: int
    cycles: float
    def __init__(self, tiler: Tiler, threads: Threads, targets: Indices | None = ...) -> None: ...
    def multiply(self, sources: Indices, weights: Floats) -> Floats: ...
    def rows(self, sources: Indices, out: Array | None = ...) -> Array: ...
