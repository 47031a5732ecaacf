from kernelsvm._kernels.tiles.tiler import Tiler
from kernelsvm._runtime.core import Team
from kernelsvm._types import Array, Floats, Indices

class Gram:
    evaluations: int
    cycles: float
    def __init__(self, tiler: Tiler, team: Team, targets: Indices | None = ...) -> None: ...
    def multiply(self, sources: Indices, weights: Floats) -> Floats: ...
    def rows(self, sources: Indices, out: Array | None = ...) -> Array: ...
