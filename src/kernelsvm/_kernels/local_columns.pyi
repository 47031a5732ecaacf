from typing import Any

from kernelsvm._kernels.cells import Axes
from kernelsvm._kernels.columns import KernelColumns
from kernelsvm._kernels.points import Points
from kernelsvm._kernels.tiles.tiler import Tiler
from kernelsvm._runtime.core import Threads
from kernelsvm._types import Floats, Indices

BELOW_ROUNDING: float

class LocalColumns(KernelColumns):
    def __init__(
        self, tiler: Tiler, threads: Threads, points: Points, targets: Indices, axes: Axes, level: float
    ) -> None: ...
    def multiply_many(self, sources: Indices, weights: Any, level: float) -> tuple[Floats, Floats]: ...
