from typing import Any

from kernelsvm._kernels.tiles.tiler import Tiler
from kernelsvm._runtime.core import Threads
from kernelsvm._types import Array, Floats

class IntegerPoints: ...

def find_integer_points(X: Array, centre: Floats, threads: Threads) -> IntegerPoints | None: ...

class IntegerTiler(Tiler):
    def __init__(self, integers: IntegerPoints, formula: Any) -> None: ...
