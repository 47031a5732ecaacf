from kernelsvm._runtime.core import Threads
from kernelsvm._types import Array

def asymmetry(K: Array, limit: float, threads: Threads) -> float: ...
