from kernelsvm._kernels.tiles.tiler import Tiler
from kernelsvm._runtime.core import Threads
from kernelsvm._types import Floats, Indices

class SymmetricProduct:
    def __init__(self, tiler: Tiler, threads: Threads, rows: Indices, store: bool, split: bool = False) -> None: ...
    def multiply(self, vectors: Floats, rough: bool = False) -> Floats: ...
