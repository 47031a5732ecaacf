"""A preconditioner for the dual system of sparse rows that differ in length and share a few common columns.

Word counts are like that. Their system is close to H H' + D, where H has the common columns, and the diagonal D has
alpha and what the others add to each row's squares. Woodbury's identity inverts that through a matrix of H's width.
"""

import math

import numpy as np

from kernelsvm._kernels.csr import with_values
from kernelsvm._kernels.design import Design
from kernelsvm._kernels.submatrices import submatrix
from kernelsvm._linalg.cg import Operator
from kernelsvm._linalg.cholesky import Cholesky, workspace
from kernelsvm._runtime import costs
from kernelsvm._types import Floats


def by_common_columns(rows: Design, weights: Floats, alpha: float) -> Operator:
    """Return the preconditioner for weighted rows. Their constant column, unless it is zero, has no penalty."""
    X, (n, d) = rows.X, rows.X.shape
    squares, every, roots = with_values(X, np.square(X.data)), np.arange(n, dtype=np.intp), np.sqrt(weights)
    shares = squares.T @ (weights / (weights * (squares @ np.ones(d)) + alpha))
    count = 1 + int(min(math.sqrt(X.nnz), costs.COMMON_COLUMNS, n / 4))
    common, is_rare = np.sort(shares.argpartition(-count)[-count:]), np.ones(d)
    is_rare[common] = 0
    diagonal = weights * (squares @ is_rare) + alpha
    H, core = Design(submatrix(rows, every, common), rows.bias, rows.threads), workspace(count + 1, count + 1)
    H.add_gram(every, weights / diagonal, core)
    core[np.diag_indices(count + (not rows.bias))] += 1
    factor = Cholesky(core, count + 1, rows.threads)

    def precondition(V: Floats) -> Floats:
        scaled = np.divide(V.T, diagonal, order="C")
        pulls = factor.solve(H.combine(every, roots * scaled).T)
        scaled -= H.project(every, np.ascontiguousarray(pulls.T)) * (roots / diagonal)
        return scaled.T

    return precondition
