from typing import Any

from kernelsvm._kernels.points import Points
from kernelsvm._kernels.tiles.tiler import Tiler
from kernelsvm._runtime.core import Team
from kernelsvm._types import Floats, Indices

class Evaluator:
    def __init__(self, tiler: Tiler, weights: Any, intercept: Floats, screen: Any = ...) -> None: ...
    def values(self, queries: Points, team: Team | None) -> Floats: ...
    def winners(self, queries: Points, team: Team | None) -> Indices: ...
