from kernelsvm._runtime.core import Threads
from kernelsvm._types import Array, Floats, Indices

def add_dense_gram(
    X: Array,
    rows: Indices,
    weights: Floats,
    gram: Floats,
    bias: float,
    threads: Threads,
    centre: Floats | None = None,
    Y: Floats | None = None,
) -> None: ...
