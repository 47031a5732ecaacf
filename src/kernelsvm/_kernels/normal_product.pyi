from kernelsvm._kernels.tiles.tiler import Tiler
from kernelsvm._runtime.core import Threads
from kernelsvm._types import Floats, Indices

class NormalProduct:
    def __init__(self, tiler: Tiler, threads: Threads, rows: Indices, centres: Indices, weights: Floats) -> None: ...
    def multiply(self, vectors: Floats, offsets: Floats) -> Floats: ...
