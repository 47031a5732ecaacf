"""All that Newton's method needs of the rows, as sums over them."""

import numpy as np

cimport cython
from libc.string cimport memset

from kernelsvm._primal.losses cimport RowLosses
from kernelsvm._primal.features cimport SPAN_ROWS
from kernelsvm._primal.state cimport Sums
from kernelsvm._runtime.primitives cimport pieces


cdef class Passes:
    """Passes over the rows, which may be in memory or on other machines. Each serves the states of some problems."""

    cpdef measure(self, list states):
        """Set the sums and pulls at each state's point."""
        raise NotImplementedError

    cpdef double[:, ::1] gram(self, State state):
        """Return a Cholesky workspace, only to be read, with the smoothing times the loss's Hessian at the point."""
        raise NotImplementedError

    cpdef set_slopes(self, list states):
        """Set the derivative of the loss at evenly spaced steps along each state's line."""
        raise NotImplementedError


@cython.final
cdef class LocalPasses(Passes):
    """The passes over rows in memory. It keeps f, and after the first pass adds to the pulls only what has changed."""

    def __init__(self, features, objective, problems):
        self.losses = [RowLosses(objective, problem, features.threads) for problem in problems]
        self.grams = [None] * len(problems)
        span = min(max([len(problem.rows) for problem in problems]), SPAN_ROWS)
        n_sharing = sum([problem.rows is problems[0].rows for problem in problems])
        self.products = Products(features, span, 2 * n_sharing)
        self.rows, self.weights = np.empty(span, np.intp), np.empty((3, span))

    def beta(self, Index index):
        """Return a problem's dual variables at its point."""
        return np.array((<RowLosses>self.losses[index]).beta)

    cpdef measure(self, list states):
        cdef State state
        cdef RowLosses losses
        cdef Index span, first, stop, count
        self.project(states, along_lines=False)
        for state in states:
            losses = self.losses[state.index]
            memset(state.sums, 0, sizeof(Sums))
            state.pulls[2, :] = 0
            for span in range(pieces(losses.rows.shape[0], SPAN_ROWS)):
                first, stop = span * SPAN_ROWS, min((span + 1) * SPAN_ROWS, losses.rows.shape[0])
                count = losses.update(state, first, stop, &self.rows[0], self.weights)
                self.products.add_combinations(self.rows[:count], self.weights[:, :count], state.pulls)
            losses.has_change = False

    cpdef double[:, ::1] gram(self, State state):
        cdef Gram gram = self.grams[state.index]
        if gram is None:
            gram = self.grams[state.index] = Gram(self.losses[state.index], state.width)
            if self.newest_gram is not None:
                gram.go_on_from(self.newest_gram)
            self.newest_gram = gram
        gram.update(self.products, self.rows, self.weights[0])
        return gram.matrix

    cpdef set_slopes(self, list states):
        cdef State state
        self.project(states, along_lines=True)
        for state in states:
            (<RowLosses>self.losses[state.index]).set_slopes(state)

    cdef project(self, list states, bint along_lines):
        """Work out f where it is not yet known, and its change too if `along_lines`."""
        cdef State state
        cdef RowLosses losses
        for state in states:
            losses = self.losses[state.index]
            if not losses.has_f:
                self.products.project_soon(losses.rows, state.w, losses.f)
            if along_lines and not losses.has_change:
                self.products.project_soon(losses.rows, state.direction, losses.change)
            losses.has_f, losses.has_change = True, along_lines or losses.has_change
        self.products.project_now()

    cdef tuple curved(self, State state):
        """Return the rows and weights whose Gram matrix is the Hessian of a problem's loss."""
        cdef RowLosses losses = self.losses[state.index]
        cdef Index i, count = 0, n_rows = losses.rows.shape[0]
        cdef Index[::1] rows = np.empty(n_rows, np.intp)
        cdef double[::1] weights = np.empty(n_rows)
        for i in range(n_rows):
            rows[count], weights[count] = losses.rows[i], losses.costs[i] * losses.n_curved[i] / state.smoothing
            count += losses.n_curved[i] != 0
        return rows.base[:count], weights.base[:count]
