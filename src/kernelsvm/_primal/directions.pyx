"""The direction of a Newton step: the d that minimises a quadratic model of the loss, plus the penalty at w + d.

The model is ``-pull . d + d' G d / (2 smoothing)``, where G is the Gram matrix of the rows whose loss is curved.
"""

import numpy as np

cimport cython
from libc.math cimport INFINITY, isfinite

from kernelsvm._linalg.cholesky cimport solve_once
from kernelsvm._primal.losses cimport RowLosses
from kernelsvm._primal.passes cimport LocalPasses
from kernelsvm._primal.penalty cimport penalise_system
from kernelsvm._primal.quadratic cimport violation
from kernelsvm._primal.state cimport terms_of
from kernelsvm._primal.wide cimport by_conjugate_gradients, on_some_features
from kernelsvm._runtime.primitives cimport Index

from kernelsvm._linalg.cholesky import workspace
from kernelsvm._primal.few_rows import few_rows_direction
from kernelsvm._primal.prices import trial_iterations
from kernelsvm._primal.problem import OVERFLOW
from kernelsvm._runtime import costs
from kernelsvm._runtime.fast_paths import is_on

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
        self.design = (<LocalPasses>passes).products.design if isinstance(passes, LocalPasses) else None
        self.hessian = None
        if self.design is not None and not forms_gram(objective, self.design):
            self.cg_steps = INFINITY
        elif self.terms.l1:
            self.lasso = Lasso(np.empty((width, width)), threads)
        elif self.design is not None and self.design.points.matrix.sparse:
            row_counts = [(<RowLosses>losses).rows.shape[0] for losses in (<LocalPasses>passes).losses]
            self.cg_steps = trial_iterations(self.design, objective, row_counts)

    cdef find(self, State state):
        """Set the direction of a state, whose point was the last that its problem was measured at."""
        if not self.terms.l1:
            if not self.finds_without_gram(state):
                self.solve_system(state)
        elif self.lasso is None or self.moves_few(state):
            rows, weights = (<LocalPasses>self.passes).curved(state)
            on_some_features(self.design, rows, weights, state.w, self.pull, state.direction)
        else:
            self.lasso.set_hessian(self.passes.gram(state), 1 / state.smoothing, self.pull)
            self.lasso.find(state.w, self.pull, state.direction)

    cdef bint finds_without_gram(self, State state) except -1:
        """Try a system with an unknown for each curved row, and then conjugate gradients. Tell if either served."""
        cdef bint is_broad = self.design is not None and state.width >= costs.FEW_ROWS_FEATURES
        if self.terms.free_intercept or not (is_broad or self.cg_steps > 0):
            return False
        rows, weights = (<LocalPasses>self.passes).curved(state)
        if is_broad and len(rows) <= min(costs.FEW_ROWS_SHARE * state.width, costs.FEW_ROWS) and is_on("few_rows"):
            direction = few_rows_direction(self.design, rows, weights, np.subtract(self.pull, state.w))
            if direction is not None:
                np.asarray(state.direction)[:] = direction
                return True
        if self.cg_steps <= 0:
            return False
        self.cg_steps -= by_conjugate_gradients(self.design, rows, weights, state.w, self.pull, state.direction)
        return True

    cdef bint moves_few(self, State state) except -1:
        """Tell whether a step under the 1-norm can move so few of many weights that the others are best left out."""
        if self.design is None or state.width <= costs.LASSO_NEW_FEATURES or not is_on("lasso_few"):
            return False
        cdef Index j, count = 0
        for j in range(state.width):
            count += state.w[j] != 0 or violation(0, self.pull[j]) > 0
        return count < costs.LASSO_FEW_SHARE * state.width

    cdef solve_system(self, State state):
        if self.hessian is None:
            self.hessian = workspace(state.width, state.width)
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
