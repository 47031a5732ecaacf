from typing import Any

from kernelsvm._kernels.points import Points
from kernelsvm._kernels.tiles.tiler import Tiler
from kernelsvm._runtime.core import Threads
from kernelsvm._types import Floats, Indices

class Evaluator:
    def __init__(self, tiler: Tiler, weights: Any, intercept: Floats, screen: Any = ...) -> None: ...
    def values(self, queries: Points, threads: Threads | None) -> Floats: ...
    def winners(self, queries: Points, threads: Threads | None) -> Indices: ...
