from typing import Any

from kernelsvm._kernels.points import Points
from kernelsvm._kernels.tiles.tiler import Tiler

class SparseTiler(Tiler):
    def __init__(self, points: Points, float32: bool, formula: Any, careful: bool) -> None: ...
