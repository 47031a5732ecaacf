from typing import Any

from kernelsvm._kernels.points import Points
from kernelsvm._kernels.tiles.tiler import Tiler
from kernelsvm._runtime.core import Threads
from kernelsvm._types import Floats, Matrix

def can_invert(X: Matrix) -> bool: ...

class InvertedTiler(Tiler):
    def __init__(self, points: Points, formula: Any, norms: Floats, threads: Threads) -> None: ...
