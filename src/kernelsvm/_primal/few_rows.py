"""The direction of a Newton step where far fewer rows are curved than there are features, as on separable data.

With those rows as Z, each times the root of its weight, (I + Z'Z)^-1 = I - Z' (I + Z Z')^-1 Z by Woodbury's identity.
"""

import numpy as np

from kernelsvm._kernels.dense_gram import row_products
from kernelsvm._kernels.design import Design
from kernelsvm._kernels.points import Points
from kernelsvm._kernels.submatrices import weighted_transpose
from kernelsvm._linalg.cholesky import Cholesky, workspace
from kernelsvm._types import Floats, Indices

# The subtraction loses the digits of the largest curvature, which the trace bounds. This leaves six.
MOST_TRACE = 1e10


def few_rows_direction(design: Design, rows: Indices, weights: Floats, descent: Floats) -> Floats | None:
    """Return the direction for the negative gradient `descent`, or None if rounding would spoil it."""
    if not len(rows):
        return descent
    n, roots = len(rows), np.sqrt(weights)
    system = _weighted_products(design, rows, roots)
    if not system[:n, :n].trace() <= MOST_TRACE:
        return None
    system[np.diag_indices(n)] += 1
    pulls = Cholesky(system, n, design.threads).solve(roots * design.project(rows, descent[None])[0])
    return descent - design.combine(rows, (roots * pulls)[None])[0]


def _weighted_products(design: Design, rows: Indices, roots: Floats) -> Floats:
    """Return a Cholesky workspace with Z Z'."""
    n, system = len(rows), workspace(len(rows) + 1, len(rows) + 1)
    if isinstance(design.X, np.ndarray):
        products = row_products(Points(design.X.take(rows, axis=0)), np.zeros(design.width - 1), design.threads)
        system[:n, :n] = roots[:, None] * (products + design.bias**2) * roots
    else:
        columns = Design(weighted_transpose(design, rows, roots), 0, design.threads)
        columns.add_gram(np.arange(design.width, dtype=np.intp), np.ones(design.width), system)
    return system
