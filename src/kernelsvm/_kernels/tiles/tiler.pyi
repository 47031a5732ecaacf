from collections.abc import Callable
from typing import Any

from kernelsvm._kernels.points import Points
from kernelsvm._types import Floats, Matrix

TILE_SIZE: int

def summation_depth(n_features: int) -> int: ...

class Tiler:
    entry_cycles: float

class DenseTiler(Tiler):
    def __init__(self, points: Points, float32: bool, formula: Any, centre: Floats) -> None: ...

class StoredTiler(Tiler):
    def __init__(self, matrix: Points, float32: bool) -> None: ...

class CalledTiler(Tiler):
    def __init__(self, function: Callable[[Matrix, Matrix], Floats], X: Matrix) -> None: ...

class ProductsTiler(StoredTiler):
    def __init__(self, products: Floats, formula: Any) -> None: ...
