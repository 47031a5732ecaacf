from kernelsvm._runtime.core import Threads
from kernelsvm._types import Array, Floats

def dense_moments(X: Array, Y: Floats, centre: Floats, weights: Floats, threads: Threads) -> tuple[Floats, Floats]: ...
