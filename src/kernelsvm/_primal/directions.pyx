"""The direction of a Newton step: the d that minimises a quadratic model of the loss, plus the penalty at w + d.

The model is ``-pull . d + d' G d / (2 smoothing)``, where G is the Gram matrix of the rows whose loss is curved.
"""

import numpy as np

cimport cython
from libc.math cimport isfinite

from kernelsvm._linalg.cholesky cimport solve_once
from kernelsvm._primal.passes cimport LocalPasses
from kernelsvm._primal.penalty cimport penalise_system
from kernelsvm._primal.state cimport terms_of
from kernelsvm._primal.wide cimport by_conjugate_gradients, on_some_features
from kernelsvm._runtime.primitives cimport Index

from kernelsvm._linalg.cholesky import workspace
from kernelsvm._primal.problem import OVERFLOW
from kernelsvm._runtime import costs

# With no row on a curve, the loss is linear in a free intercept. It is given the curvature of this share of the rows,
# so that its step is long enough to reach the next row, and yet rounding alone does not move it.
cdef double FLAT_SHARE = 1e-6


def has_gram(objective, Index width):
    """Tell whether the Gram matrix of all the features is small enough to form. That of kernel centres always is."""
    return objective.free_intercept or width <= (costs.LASSO_FEATURES if objective.l1 else costs.GRAM_FEATURES)


cdef bint forms_gram(objective, Design design) except -1:
    """Do as `has_gram`, unless a lasso's rows hold far fewer values than their Gram matrix would."""
    # Even a step on some of the features would form a matrix of the first term's size.
    most_entries = costs.LASSO_NEW_FEATURES ** 2 + costs.LASSO_WHOLE_GRAM_ENTRIES * design.X.size
    return has_gram(objective, design.width) and not (objective.l1 and design.width * design.width > most_entries)


@cython.final
cdef class Directions:
    """Finds directions for the problems of some passes, which take turns with its memory."""

    def __init__(self, Passes passes, objective, Index width, Threads threads):
        self.passes, self.terms, self.threads, self.pull = passes, terms_of(objective), threads, np.empty(width)
        cdef Design design = (<LocalPasses>passes).products.design if isinstance(passes, LocalPasses) else None
        if design is not None and not forms_gram(objective, design):
            self.wide = design
        elif self.terms.l1:
            self.lasso = Lasso(np.empty((width, width)), threads)
        else:
            self.hessian = workspace(width, width)

    cdef find(self, State state):
        """Set the direction of a state, whose point was the last that its problem was measured at."""
        if self.wide is not None:
            rows, weights = (<LocalPasses>self.passes).curved(state)
            if self.terms.l1:
                on_some_features(self.wide, rows, weights, state.w, self.pull, state.direction)
            else:
                by_conjugate_gradients(self.wide, rows, weights, state.w, self.pull, state.direction)
        elif self.terms.l1:
            self.lasso.set_hessian(self.passes.gram(state), 1 / state.smoothing, self.pull)
            self.lasso.find(state.w, self.pull, state.direction)
        else:
            self.solve_system(state)

    cdef solve_system(self, State state):
        cdef const double[:, ::1] gram = self.passes.gram(state)
        cdef double[:, ::1] hessian = self.hessian
        cdef Index i, j, last = state.width - 1
        cdef double steepness = 1 / state.smoothing, mass = state.pulls[0, last] - state.pulls[1, last]
        with nogil:
            for i in range(hessian.shape[0]):
                for j in range(hessian.shape[1]):
                    hessian[i, j] = steepness * gram[i, j]
        for j in range(state.width):
            if not isfinite(hessian[j, j]):
                raise ValueError(OVERFLOW)
            state.direction[j] = self.pull[j]
        if self.terms.free_intercept and not hessian[last, last] > 0:
            hessian[last, last] = FLAT_SHARE * mass * steepness if mass else 1
        penalise_system(self.terms, state, hessian, &state.direction[0])
        solve_once(hessian, state.width, &state.direction[0], self.threads)
