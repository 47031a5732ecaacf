from collections.abc import Callable
from typing import Any

from kernelsvm._kernels.points import Points
from kernelsvm._types import Floats, Indices

PANEL_SIZE: int
TILE_SIZE: int

def summation_depth(n_features: int) -> int: ...

class Tiler:
    entry_cycles: float

class DenseTiler(Tiler):
    def __init__(self, points: Points, single: bool, formula: Any, centre: Floats) -> None: ...

class StoredTiler(Tiler):
    def __init__(self, matrix: Points, single: bool) -> None: ...

class CalledTiler(Tiler):
    def __init__(self, function: Callable[[Indices, Indices], Floats]) -> None: ...
