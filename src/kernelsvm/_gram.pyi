from ._runtime import Team
from ._tiles import Tiler
from ._types import Array, Floats, Indices

class Gram:
    evaluations: int
    cycles: float
    def __init__(self, tiler: Tiler, team: Team, targets: Indices | None = ...) -> None: ...
    def multiply(self, sources: Indices, weights: Floats) -> Floats: ...
    def rows(self, sources: Indices, out: Array | None = ...) -> Array: ...
