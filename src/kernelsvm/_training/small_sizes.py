"""How many rows a problem may have and still be solved as one working set."""

import math

from kernelsvm._kernels.matrix import KernelMatrix
from kernelsvm._runtime import costs


def most_small_rows(K: KernelMatrix, largest: int, n_fits: int, float32: bool) -> int:
    """Return the most rows of a small problem, up to `largest`. Each fit's share of its block must be cheap."""
    if largest <= costs.SMALL_DUAL_ROWS:
        return largest
    affordable = int(math.sqrt(2 * costs.CHEAP_BLOCK_CYCLES * n_fits / K.entry_cycles))
    most = costs.CHEAP_FLOAT32_PAIR_ROWS if float32 else costs.CHEAP_DUAL_ROWS
    return min(largest, max(affordable, costs.SMALL_DUAL_ROWS), most)


def is_small(K: KernelMatrix, n_rows: int, n_fits: int, float32: bool = False) -> bool:
    """Tell whether so many rows are few enough."""
    return most_small_rows(K, n_rows, n_fits, float32) == n_rows
