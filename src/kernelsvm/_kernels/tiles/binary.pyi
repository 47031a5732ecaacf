from typing import Any

from kernelsvm._kernels.points import Points
from kernelsvm._kernels.tiles.tiler import Tiler
from kernelsvm._types import Floats, Matrix

def are_flags(X: Matrix) -> bool: ...

class FlagTiler(Tiler):
    def __init__(self, points: Points, formula: Any, norms: Floats) -> None: ...
