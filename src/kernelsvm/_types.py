"""Names for the kinds of array that pass between modules."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Indices: TypeAlias = NDArray[np.intp]
Array: TypeAlias = NDArray[Any]

# Checked input: a C-ordered float32 or float64 array, or a float64 CSR matrix with sorted, unique indices.
# A non-linear kernel also takes a uint8 array of zeros and ones, and a callable takes any array or `FrameRows`.
Matrix: TypeAlias = Any
