from typing import Any

from kernelsvm._kernels.points import Points
from kernelsvm._kernels.tiles.tiler import Tiler
from kernelsvm._types import Floats, Matrix

def is_binary(X: Matrix) -> bool: ...

class BinaryTiler(Tiler):
    def __init__(self, points: Points, formula: Any, norms: Floats, longest: int, float32: bool = True) -> None: ...
