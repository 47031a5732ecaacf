from kernelsvm._runtime.core import Threads
from kernelsvm._types import Array

def is_symmetric(K: Array, tolerance: float, threads: Threads) -> bool: ...
