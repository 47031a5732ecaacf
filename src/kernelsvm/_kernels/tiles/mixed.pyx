"""Tiles among sparse points that have a few dense or large columns, as a table of numbers and categories has.

A distance is a sum over the features, so those columns go to a dense tiler and the rest to a sparse one. The dense
part can be centred, or taken by differences, so large values in it cost no digits.
"""

import numpy as np
import scipy.sparse as sp

from libc.stdint cimport int32_t, int64_t

from kernelsvm._kernels.points cimport Matrix, Points, stored_values
from kernelsvm._kernels.tiles.tiler cimport Packed, Panel, Tiler
from kernelsvm._runtime.primitives cimport LANES, Index, KernelFormula

from kernelsvm._runtime import costs

# C sets this to zero.
cdef double[LANES] NO_SHIFTS


def split_columns(Points points, const Index[::1] chosen):
    """Return the ascending `chosen` columns of sparse points as an array, and the points without those values."""
    cdef const Matrix* X = &points.matrix
    cdef double[:, ::1] dense = np.zeros((X.n_rows, chosen.shape[0]))
    cdef double[::1] values = np.empty(stored_values(X))
    cdef int32_t[::1] columns = np.empty(stored_values(X), np.int32)
    cdef int64_t[::1] starts = np.zeros(X.n_rows + 1, np.int64)
    cdef Index row, k, place, count = 0
    for row in range(X.n_rows):
        place = 0
        for k in range(X.starts[row], X.starts[row + 1]):
            while place < chosen.shape[0] - 1 and chosen[place] < X.columns[k]:
                place += 1
            if chosen[place] == X.columns[k]:
                dense[row, place] = X.values[k]
            else:
                values[count], columns[count] = X.values[k], X.columns[k]
                count += 1
        starts[row + 1] = count
    return dense.base, sp.csr_array((values.base[:count], columns.base[:count], starts.base), (X.n_rows, X.n_features))


def mixed_points(const double[:, ::1] dense, rest):
    """Return both parts as a `MixedTiler` reads them: sparse points whose `dense` field holds the other part."""
    cdef Points points = Points(rest)
    points.arrays, points.matrix.dense = (points.arrays, dense), &dense[0, 0]
    return points


cdef class MixedTiler(Tiler):
    """Kernel values among `mixed_points`, from a new tiler for each part.

    They have the precision of the sparse tiler. The dense one may be float64 even so, if its values are widely spread.
    """

    cdef Tiler dense, sparse

    def __init__(self, Points points, Tiler dense, Tiler sparse):
        super().__init__(points, sparse.ops.itemsize == sizeof(float))
        self.dense, self.sparse = dense, sparse
        # The parts give only their terms of the link's argument.
        self.formula = KernelFormula(sparse.formula.metric, sparse.formula.link, 1, 0, 0, sparse.formula.degree)
        dense.drop_link()
        sparse.drop_link()
        self.entry_cycles = dense.entry_cycles + sparse.entry_cycles - costs.LINK_CYCLES * self.ops.itemsize / 32
        self.measure()

    cdef void measure(self) noexcept nogil:
        """Make room for the parts. In each kind of memory, the dense tiler's share comes first."""
        self.batch = self.sparse.batch
        self.packed_bytes = sizeof(Packed) + self.dense.packed_bytes + self.sparse.packed_bytes
        self.scratch_bytes = self.dense.scratch_bytes + self.sparse.scratch_bytes

    cdef int set_targets(self, const Index* targets, Index count) except -1 nogil:
        self.sparse.set_targets(targets, count)
        self.measure()
        return 0

    cdef int load(self, const Index* sources, Index count) except -1 nogil:
        self.dense.load(sources, count)
        self.sparse.load(sources, count)
        self.measure()
        return Tiler.load(self, sources, count)

    cdef void split_panel(self, const Panel* panel, Panel* dense, Panel* sparse) noexcept nogil:
        dense[0] = sparse[0] = panel[0]
        dense.packed = panel.packed + 1
        sparse.packed = <Packed*>(<char*>dense.packed + self.dense.packed_bytes)
        sparse.scratch += self.dense.scratch_bytes

    cdef void pack(self, Panel* panel) noexcept nogil:
        cdef Panel dense, sparse
        cdef Matrix dense_points = self.dense.points.matrix
        cdef Index lane
        self.split_panel(panel, &dense, &sparse)
        dense_points.dense, dense.points = panel.points.dense, &dense_points
        self.dense.pack(&dense)
        self.sparse.pack(&sparse)
        for lane in range(LANES):
            panel.packed.norms[lane] = dense.packed.norms[lane] + sparse.packed.norms[lane]

    cdef const void* tile(self, Panel* panel, Index first) noexcept nogil:
        cdef Panel dense, sparse
        cdef Index k, count = self.tile_rows(first)
        self.split_panel(panel, &dense, &sparse)
        cdef void* tile = <void*>self.sparse.tile(&sparse, first)
        cdef const void* terms = self.dense.tile(&dense, first)
        if self.dense.ops == self.ops:
            self.ops.add_multiple(tile, terms, count * LANES, 1)
        else:
            for k in range(count * LANES):
                (<float*>tile)[k] += <float>(<const double*>terms)[k]
        self.ops.apply_link(self.formula, NO_SHIFTS, NO_SHIFTS, count, panel.count, tile)
        return tile
