"""Adding rows Z to a scatter matrix Z'Z, or to a triangular root of it.

The matrix may have more columns than rows, so that it does not grow as the square of the number of targets. Its last
row then stands for all those that are left out. It keeps each further column's own square, but not their products.
"""

import numpy as np

from kernelsvm._linalg.blocked import column_dots, slabs_to_square
from kernelsvm._runtime.imports import blas, lapack
from kernelsvm._types import Floats

# OpenBLAS's threaded symmetric routines can crash on matrices twice this size.
LARGEST_SYRK = 8192
# LAPACK eliminates this many columns at once.
QR_BLOCK = 32


def add_to_scatter(scatter: Floats, Z: Floats) -> Floats:
    """Add Z'Z to the upper half of `scatter`, which may be overwritten."""
    scatter, size = np.asfortranarray(scatter), len(scatter)
    square, further, A, B = scatter[:, :size], scatter[:, size:], Z[:, :size], Z[:, size:]
    # BLAS copies neither of the two contiguous orders, if it is told which one it has.
    A, transposed = (A, True) if A.flags.f_contiguous else (np.asfortranarray(A.T), False)
    if size > LARGEST_SYRK:
        blas.dgemm(1, A, A, 1, square, transposed, not transposed, overwrite_c=True)
    else:
        blas.dsyrk(1, A, 1, square, transposed, overwrite_c=True)
    if B.size:
        squares = further[-1] + column_dots(B, B)
        blas.dgemm(1, A, B.T, 1, further, transposed, True, overwrite_c=True)
        further[-1] = squares
    return scatter


def add_to_root(root: Floats, Z: Floats, size: int) -> Floats:
    """Return a root of up to `size` rows, with Z added. A `root` of that size is triangular, and is overwritten."""
    if len(root) + len(Z) < size:
        # So few rows are their own smallest root.
        return np.vstack([root, Z])
    if len(root) != size:
        root, Z = np.zeros((size, root.shape[1]), order="F"), np.vstack([root, Z])
    root = np.asfortranarray(root)
    square, further = root[:, :size], root[:, size:]
    for rows in slabs_to_square(len(Z), root.shape[1]):
        _, reflectors, factors, _ = lapack.dtpqrt(0, min(QR_BLOCK, size), square, Z[rows, :size], overwrite_a=True)
        if further.size:
            # From the right, the reflections take the rows of Z in the order that they lie in memory.
            top, rest, _ = lapack.dtpmqrt(0, reflectors, factors, further.T, Z[rows, size:].T, side="R")
            further[:] = top.T
            further[-1] = np.sqrt(further[-1] ** 2 + column_dots(rest.T, rest.T))
    return root
