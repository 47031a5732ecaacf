"""The direction of a Newton step, where a Gram matrix of all the features would be too large, or mostly unused.

The loss's Hessian is given as some rows of the design, and their weights.
"""

import numpy as np

from libc.math cimport isfinite
from libcpp.algorithm cimport nth_element, sort
from libcpp.utility cimport pair
from libcpp.vector cimport vector

from kernelsvm._kernels.design cimport dense_row
from kernelsvm._kernels.points cimport Matrix, stored_values
from kernelsvm._primal.inner_cg cimport InnerCg
from kernelsvm._primal.lasso cimport Lasso
from kernelsvm._primal.quadratic cimport violation
from kernelsvm._runtime.primitives cimport Index

from kernelsvm._kernels.submatrices import submatrix, weighted_transpose
from kernelsvm._linalg.blocked import slabs
from kernelsvm._linalg.cholesky import workspace
from kernelsvm._primal.problem import OVERFLOW
from kernelsvm._runtime import costs
from kernelsvm._runtime.fast_paths import is_on

# Conjugate gradients stop at this share of the error that they began with, or after so many steps.
cdef double FORCING = 0.03
cdef Index CG_STEPS = 500
# LIBLINEAR's preconditioner takes this share of the diagonal (Hsia, Chiang and Lin, 2018).
cdef double JACOBI_SHARE = 0.01

# This is minus a feature's violation, and its number, so that the worst sort first.
ctypedef pair[double, Index] Candidate


cdef Index by_conjugate_gradients(Design design, rows, weights, const double[::1] w, const double[::1] pull,
                                  double[::1] direction) except -1:
    """Set the direction under the squared length of w, and return the number of steps."""
    cdef const Index[::1] chosen = rows
    cdef const double[::1] row_weights = weights
    cdef double[:, ::1] values = np.empty((1, chosen.shape[0]))
    cdef InnerCg cg = InnerCg(design.width)
    cdef double[:, ::1] search = np.atleast_2d(cg.search), image = np.atleast_2d(cg.image)
    cdef Index i, j, n_steps = 0
    set_gram_diagonal(design, chosen, row_weights, cg.scale)
    for j in range(design.width):
        if not isfinite(cg.scale[j]):
            raise ValueError(OVERFLOW)
        cg.scale[j], cg.residual[j] = 1 / (1 + JACOBI_SHARE * cg.scale[j]), pull[j] - w[j]
    cg.start(design.width)
    cdef double goal = FORCING * FORCING * cg.size
    while n_steps < CG_STEPS:
        n_steps += 1
        design.project_into(chosen, search, values)
        for i in range(chosen.shape[0]):
            values[0, i] *= row_weights[i]
        design.combine_into(chosen, values, image)
        for j in range(design.width):
            cg.image[j] += cg.search[j]
        if not (cg.advance() and cg.size > goal):
            break
    direction[:] = cg.x
    return n_steps


cdef set_gram_diagonal(Design design, const Index[::1] rows, const double[::1] weights, double[::1] diagonal):
    cdef const Matrix* X = &design.points.matrix
    cdef vector[double] scratch = vector[double](0 if X.sparse else X.n_features)
    cdef const double* x
    cdef Index i, k
    diagonal[:] = 0
    with nogil:
        for i in range(rows.shape[0]):
            diagonal[X.n_features] += weights[i] * design.bias * design.bias
            if X.sparse:
                for k in range(X.starts[rows[i]], X.starts[rows[i] + 1]):
                    diagonal[X.columns[k]] += weights[i] * (X.values[k] * X.values[k])
            else:
                x = dense_row(X, rows[i], scratch.data())
                for k in range(X.n_features):
                    diagonal[k] += weights[i] * (x[k] * x[k])


cdef on_some_features(Design design, rows, weights, const double[::1] w, const double[::1] pull, double[::1] direction):
    """Under the 1-norm, move only the intercept, the weights in use, and the zeros that most want to change."""
    cdef bint may_be_many = design.points.matrix.sparse and is_on("lasso_columns")
    cdef Index[::1] chosen = choose(w, pull, design.width if may_be_many else costs.GRAM_FEATURES)
    cdef Index k, n = chosen.shape[0]
    cdef double[:, ::1] part = np.empty((3, n))
    for k in range(n):
        part[0, k], part[1, k] = w[chosen[k]], pull[chosen[k]]
    lasso_on(design, rows, weights, chosen[:n - 1], part[1], may_be_many).find(part[0], part[1], part[2])
    direction[:] = 0
    for k in range(n):
        direction[chosen[k]] = part[2, k]


cdef Lasso lasso_on(Design design, rows, weights, features, const double[::1] pull, bint may_be_many):
    """Return the lasso of some features and the constant: on their Gram matrix, or on their columns if that is less."""
    cdef Index n = len(features) + 1
    cdef Design block = None
    if may_be_many:
        block = block_of(design, rows, features)
        n_values = stored_values(&block.points.matrix) + len(rows)
        if costs.LASSO_GRAM_ENTRIES * n_values < n * n or n > costs.GRAM_FEATURES + 1:
            return Lasso(weighted_transpose(block, every(rows), np.sqrt(weights)), design.threads)
    upper = workspace(n, n)
    if block is not None:
        block.add_gram(every(rows), weights, upper)
    else:
        for span in slabs(len(rows), n):
            block_of(design, rows[span], features).add_gram(every(rows[span]), weights[span], upper)
    cdef Lasso lasso = Lasso(np.empty((n, n)), design.threads)
    lasso.set_hessian(upper, 1, pull)
    return lasso


cdef Design block_of(Design design, rows, features):
    return Design(submatrix(design, rows, features), design.bias, design.threads)


cdef every(rows):
    return np.arange(len(rows), dtype=np.intp)


cdef Index[::1] choose(const double[::1] w, const double[::1] pull, Index most):
    """Return the features in use and some new ones, or else the `most` furthest from optimal. The intercept follows."""
    cdef vector[Candidate] used, new
    cdef Index j, last = w.shape[0] - 1
    cdef double size
    for j in range(last):
        size = violation(w[j], pull[j])
        if w[j]:
            used.push_back(Candidate(-size, j))
        elif size > 0:
            new.push_back(Candidate(-size, j))
    keep_worst(new, max(<Index>costs.LASSO_NEW_FEATURES, <Index>used.size() // 2))
    used.insert(used.end(), new.begin(), new.end())
    keep_worst(used, most)
    # A design needs at least one feature.
    cdef Index[::1] chosen = np.zeros(max(<Index>used.size(), 1) + 1, np.intp)
    for j in range(<Index>used.size()):
        chosen[j] = used[j].second
    chosen[chosen.shape[0] - 1] = last
    sort(&chosen[0], &chosen[0] + chosen.shape[0])
    return chosen


cdef void keep_worst(vector[Candidate]& candidates, Index count) noexcept:
    if <Index>candidates.size() > count:
        nth_element(candidates.begin(), candidates.begin() + count, candidates.end())
        candidates.erase(candidates.begin() + count, candidates.end())
