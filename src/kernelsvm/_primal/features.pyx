"""Products with any `Features`, as compiled code asks for them. Those of a `Design` need no interpreter."""

import numpy as np

cimport cython
from libc.string cimport memcpy, memset

from kernelsvm._linalg.vectors cimport is_same, is_zero
from kernelsvm._runtime.core cimport primitives
from kernelsvm._runtime.primitives cimport Primitives, pieces

cdef const Primitives* ops = primitives(False)


@cython.final
cdef class Products:
    """Products with up to `span` rows at a time, of which a pass takes up to `n_vectors` projections."""

    def __init__(self, features, Index span, Index n_vectors):
        self.features, self.design = features, features if isinstance(features, Design) else None
        self.waiting, self.projections = np.empty((n_vectors, features.width)), np.empty((n_vectors, span))
        self.combinations = np.empty((3, features.width))

    cdef project_soon(self, const Index[::1] rows, const double[::1] w, double[::1] out):
        """Have `out` set to Z[rows] w by the end of `project_now`. Successive calls on the same rows share a pass."""
        if is_zero(w):
            memset(&out[0], 0, out.shape[0] * sizeof(double))
            return
        cdef Index count = self.places.size()
        if count and (count == self.waiting.shape[0] or not is_same(rows, self.rows)):
            self.project_now()
        memcpy(&self.waiting[self.places.size(), 0], &w[0], w.shape[0] * sizeof(double))
        self.rows = rows
        self.places.push_back(&out[0])

    cdef project_now(self):
        cdef Index span, k, first, size, count = self.places.size()
        cdef const Index[::1] rows
        for span in range(pieces(self.rows.shape[0], SPAN_ROWS) if count else 0):
            first = span * SPAN_ROWS
            rows = self.rows[first:first + SPAN_ROWS]
            size = rows.shape[0]
            if self.design is not None:
                self.design.project_into(rows, self.waiting[:count], self.projections)
            else:
                W = np.asarray(self.waiting[:count])
                np.asarray(self.projections)[:count, :size] = self.features.project(np.asarray(rows), W)
            for k in range(count):
                memcpy(self.places[k] + first, &self.projections[k, 0], size * sizeof(double))
        self.places.clear()

    cdef add_combinations(self, const Index[::1] rows, const double[:, :] weights, double[:, ::1] out):
        """Add weights Z[rows] to `out`. It is summed apart, so that small changes are not rounded one by one."""
        if self.design is not None:
            self.design.combine_into(rows, weights, self.combinations)
        else:
            self.combinations = self.features.combine(np.asarray(rows), np.asarray(weights))
        ops.add_multiple(&out[0, 0], &self.combinations[0, 0], weights.shape[0] * out.shape[1], 1)

    cdef add_gram(self, const Index[::1] rows, const double[::1] weights, double[:, ::1] gram):
        if self.design is not None:
            self.design.add_gram(rows, weights, gram)
        else:
            self.features.add_gram(np.asarray(rows), np.asarray(weights), np.asarray(gram))
