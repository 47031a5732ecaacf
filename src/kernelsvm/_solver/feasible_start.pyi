from kernelsvm._solver.dual import Dual
from kernelsvm._types import Floats

def feasible(dual: Dual, guess: Floats, K_beta: Floats) -> Floats: ...
