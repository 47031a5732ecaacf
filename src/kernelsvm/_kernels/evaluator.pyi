from typing import Any

from kernelsvm._kernels.tiles.tiler import Tiler
from kernelsvm._runtime.core import Threads
from kernelsvm._types import Floats, Indices, Matrix

class Evaluator:
    def __init__(
        self,
        tiler: Tiler,
        weights: Any,
        intercept: Floats,
        read: Any,
        bound: Any = ...,
        n_ballots: int = ...,
        may_decline: bool = ...,
    ) -> None: ...
    def values(self, X: Matrix, threads: Threads | None) -> Floats: ...
    def winners(self, X: Matrix, threads: Threads | None) -> Indices: ...
