from kernelsvm._kernels.points import Points
from kernelsvm._types import Floats, Indices

def first_occurrences(points: Points, norms: Floats, rows: Indices, y: Floats) -> Indices: ...
