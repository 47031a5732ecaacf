from ._points import Points
from ._types import Floats, Indices

def first_twins(points: Points, norms: Floats, rows: Indices, y: Floats) -> Indices: ...
