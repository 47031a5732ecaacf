"""The direction of a Newton step, where a Gram matrix of all the features would be too large.

The loss's Hessian is given as some rows of the design, and their weights.
"""

import numpy as np

from libc.math cimport isfinite
from libcpp.algorithm cimport nth_element, sort
from libcpp.utility cimport pair
from libcpp.vector cimport vector

from kernelsvm._kernels.design cimport dense_row
from kernelsvm._kernels.points cimport Matrix
from kernelsvm._primal.inner_cg cimport InnerCg
from kernelsvm._primal.lasso cimport Lasso, times_transpose
from kernelsvm._primal.quadratic cimport violation
from kernelsvm._runtime.primitives cimport Index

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


cdef by_conjugate_gradients(Design design, rows, weights, const double[::1] w, const double[::1] pull,
                            double[::1] direction):
    """Set the direction under the squared length of w."""
    cdef const Index[::1] chosen = rows
    cdef const double[::1] row_weights = weights
    cdef double[:, ::1] values = np.empty((1, chosen.shape[0]))
    cdef InnerCg cg = InnerCg(design.width)
    cdef double[:, ::1] search = np.atleast_2d(cg.search), image = np.atleast_2d(cg.image)
    cdef Index i, j, _step
    set_gram_diagonal(design, chosen, row_weights, cg.scale)
    for j in range(design.width):
        if not isfinite(cg.scale[j]):
            raise ValueError(OVERFLOW)
        cg.scale[j], cg.residual[j] = 1 / (1 + JACOBI_SHARE * cg.scale[j]), pull[j] - w[j]
    cg.start(design.width)
    cdef double goal = FORCING * FORCING * cg.size
    for _step in range(CG_STEPS):
        design.project_into(chosen, search, values)
        for i in range(chosen.shape[0]):
            values[0, i] *= row_weights[i]
        design.combine_into(chosen, values, image)
        for j in range(design.width):
            cg.image[j] += cg.search[j]
        if not (cg.advance() and cg.size > goal):
            break
    direction[:] = cg.x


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
    cdef bint is_sparse = design.points.matrix.sparse, may_be_many = is_sparse and is_on("lasso_columns")
    cdef Index[::1] chosen = choose(w, pull, design.width if may_be_many else costs.GRAM_FEATURES)
    cdef Index k, n = chosen.shape[0]
    cdef double[:, ::1] part = np.empty((3, n)), upper = None
    cdef Lasso lasso
    for k in range(n):
        part[0, k], part[1, k] = w[chosen[k]], pull[chosen[k]]
    if is_sparse:
        B = design.weighted_columns(rows, np.sqrt(weights), chosen[:n - 1])
        is_thin = costs.LASSO_GRAM_ENTRIES * len(B.data) < n * n or n > costs.GRAM_FEATURES + 1
        if not (is_thin and may_be_many):
            upper = times_transpose(B, np.arange(n, dtype=np.intp), design.threads)
    else:
        upper = dense_gram(design, rows, weights, chosen[:n - 1])
    lasso = Lasso(B if upper is None else np.empty((n, n)), design.threads)
    if upper is not None:
        lasso.set_hessian(upper, 1, part[1])
    lasso.find(part[0], part[1], part[2])
    direction[:] = 0
    for k in range(n):
        direction[chosen[k]] = part[2, k]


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


cdef double[:, ::1] dense_gram(Design design, rows, weights, const Index[::1] features):
    """Return a Cholesky workspace that holds the Gram matrix of some features of a dense design, and its constant."""
    cdef const Matrix* X = &design.points.matrix
    cdef Index i, k, place, n = features.shape[0]
    cdef double[:, ::1] block, upper = workspace(n + 1, n + 1)
    cdef const Index[::1] slab
    for span in slabs(len(rows), n + 1):
        slab = rows[span]
        block = np.empty((slab.shape[0], n))
        with nogil:
            for i in range(slab.shape[0]):
                for k in range(n):
                    place = slab[i] * X.n_features + features[k]
                    block[i, k] = (<const double*>X.dense)[place] if X.is_double else (<const float*>X.dense)[place]
        positions = np.arange(slab.shape[0], dtype=np.intp)
        Design(block.base, design.bias, design.threads).add_gram(positions, weights[span], upper)
    return upper
