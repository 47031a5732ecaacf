from kernelsvm._kernels.tiles.tiler import Tiler
from kernelsvm._runtime.core import Team
from kernelsvm._types import Floats, Indices

class SymmetricKernel:
    def __init__(self, tiler: Tiler, team: Team, rows: Indices, store: bool, split: bool = False) -> None: ...
    def multiply(self, vectors: Floats, rough: bool = False) -> Floats: ...
