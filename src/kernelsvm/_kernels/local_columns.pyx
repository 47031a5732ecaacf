"""Weighted sums of the values of a narrow kernel, which leave out the terms that are provably negligible."""

import numpy as np

cimport cython
from libc.stdint cimport int32_t
from libc.string cimport memset
from libcpp.vector cimport vector

from kernelsvm._kernels.cells cimport Axes, Cells
from kernelsvm._kernels.columns cimport KernelColumns, Sink
from kernelsvm._kernels.points cimport Points
from kernelsvm._kernels.tiles.tiler cimport DenseTiler, Panel
from kernelsvm._runtime.core cimport Buffer, Scratch, Threads, own_part
from kernelsvm._runtime.primitives cimport LANES, TILE_ROWS, Index, Sources, pieces

from kernelsvm._runtime import costs

# A term this much smaller than the largest weight is an eighth of what float64 loses in adding that weight.
BELOW_ROUNDING = 2.0 ** -56

cdef double ALWAYS_NEGLIGIBLE = BELOW_ROUNDING, SIFT_SHARE = costs.SIFT_SHARE


# These are the rows of one tile that count in one output, and their weights.
cdef struct Output:
    double weights[TILE_ROWS]
    int32_t rows[TILE_ROWS]
    Index count


@cython.final
cdef class LocalColumns(KernelColumns):
    """The rows `targets` of `points`, as columns that only form sums. They expect to skip terms up to `level`.

    A sweep skips each term that is known to be at most `negligible`, or lost in rounding.
    """

    cdef Cells cells
    # The sums under way have these sources, and skip terms up to `level`.
    cdef Sources sources
    cdef double level
    cdef Buffer source_memory, thread_memory
    cdef Scratch scratch
    # Source k has weights[starts[k]:starts[k + 1]], for those `outputs`. Without `starts`, each has one, for output 0.
    cdef const double* source_weights
    cdef const Index* starts
    cdef const Index* outputs
    # Each target's sums lie side by side, and are in units of `weight_unit`.
    cdef Index n_outputs
    cdef double* sums
    # Each panel used this many sources, and the terms that it skipped add up to at most this.
    cdef vector[Index] n_near
    cdef vector[double] errors
    # Each panel's sums wait here until every thread has finished.
    cdef Buffer panel_sums

    def __init__(self, DenseTiler tiler, Threads threads, Points points, const Index[::1] targets, Axes axes,
                 double level):
        super().__init__(tiler, threads)
        self.cells = Cells(axes)
        self.source_memory, self.thread_memory, self.panel_sums = Buffer(), Buffer(), Buffer()
        with nogil:
            self.cells.build(&points.matrix, &targets[0], targets.shape[0])
        self.targets.points, self.n_targets = points, targets.shape[0]
        self.targets.set(self.cells.rows.data(), self.cells.rows.size())
        self.n_near.resize(self.cells.n_panels)
        self.errors.resize(self.cells.n_panels)
        self.cost_share = SIFT_SHARE + self.cells.near_share(&tiler.points.matrix, level)

    cdef int sweep(self, const Index* sources, Index count, Sink sink) except -1 nogil:
        self.rescale_weights(sink.weights, count)
        self.source_weights, self.n_outputs, self.sums = self.sink.weights, 1, sink.sums
        self.starts = NULL
        return self.add_terms(sources, self.sink.weights, count, self.negligible / self.weight_unit)

    def multiply_many(self, const Index[::1] sources, weights, double level):
        """Return K[targets, sources] @ weights.T for a CSC matrix of weights, and a bound on each sum's error.

        Terms up to `level` times their output's largest weight are skipped.
        """
        sizes, result = abs(weights), np.zeros((self.n_targets, weights.shape[0]))
        units = sizes.max(axis=1).toarray().ravel()
        scaled = weights.data / np.where(units, units, 1)[weights.indices]
        sizes.data = abs(scaled)
        cdef const double[::1] largest = sizes.max(axis=0).toarray().ravel(), source_weights = scaled
        cdef const Index[::1] starts = weights.indptr.astype(np.intp), outputs = weights.indices.astype(np.intp)
        cdef double[:, ::1] sums = result
        if largest.shape[0] != sources.shape[0]:
            raise ValueError("There must be a column of weights for each source.")
        self.source_weights, self.starts, self.outputs = &source_weights[0], &starts[0], &outputs[0]
        self.n_outputs, self.sums, self.weight_unit = sums.shape[1], &sums[0, 0], 1
        with nogil:
            self.add_terms(&sources[0], &largest[0], sources.shape[0], level)
        return result * units, self.skipped_error * units

    cdef int add_terms(self, const Index* sources, const double* sizes, Index count, double level) except -1 nogil:
        cdef Index panel
        cdef long long computed = 0
        self.skipped_error, self.level = 0, max(level, ALWAYS_NEGLIGIBLE)
        if not count:
            return 0
        self.targets.load_sources(sources, count)
        self.sources = self.cells.axes.locate(&self.tiler.points.matrix, sources, sizes, count,
                                              self.source_memory.reserve(self.cells.axes.source_bytes(count)))
        self.thread_memory.divide(&self.scratch, self.threads.size,
                                  self.cells.scratch_bytes(count) + self.n_outputs * sizeof(Output))
        self.panel_sums.reserve(self.cells.n_panels * self.n_outputs * LANES * sizeof(double))
        self.threads.run(sweep_cell, <void*>self, self.cells.n_cells, self.sweep_cycles(count, self.n_targets))
        for panel in range(self.cells.n_panels):
            if self.n_near[panel]:
                self.deliver(panel)
            computed += self.n_near[panel] * self.cells.filled[panel]
            self.skipped_error = max(self.skipped_error, self.weight_unit * self.errors[panel])
        self.evaluations += computed
        self.skipped += count * self.n_targets - computed
        self.cycles += self.entry_cycles * (computed + SIFT_SHARE * count * self.n_targets)
        return 0

    cdef void visit(self, Index cell, int thread) noexcept nogil:
        self.cells.visit(cell, &self.sources, self.level, own_part(self.scratch, thread), sweep_panel, <void*>self,
                         thread)

    cdef void add_near(self, Index index, const int32_t* near, Index n_near, int thread) noexcept nogil:
        """Sum the terms of the sources `near` on one panel."""
        cdef Output* outputs = <Output*>(own_part(self.scratch, thread) + self.cells.scratch_bytes(self.sources.count))
        cdef Panel panel = self.targets.panel(index, thread)
        cdef Index t, p, count
        cdef const void* tile
        memset(self.sums_of(index, 0), 0, self.n_outputs * LANES * sizeof(double))
        for p in range(self.n_outputs):
            outputs[p].count = 0
        for t in range(pieces(n_near, TILE_ROWS)):
            count = min(<Index>TILE_ROWS, n_near - t * TILE_ROWS)
            tile = (<DenseTiler>self.tiler).tile_from(&panel, 0, near + t * TILE_ROWS, count)
            self.deal_weights(near + t * TILE_ROWS, count, outputs)
            for p in range(self.n_outputs):
                if outputs[p].count:
                    self.ops.add_rows(tile, LANES, outputs[p].rows, outputs[p].weights, outputs[p].count, LANES,
                                      self.sums_of(index, p))
                    outputs[p].count = 0

    cdef double* sums_of(self, Index panel, Index output) noexcept nogil:
        return <double*>self.panel_sums.data + (panel * self.n_outputs + output) * LANES

    cdef void deliver(self, Index panel) noexcept nogil:
        """Scatter a panel's sums to its targets. One thread does this, as several would contend for cache lines."""
        cdef const Index* places = &self.cells.places[panel * LANES]
        cdef const double* sums
        cdef Index p, lane
        for p in range(self.n_outputs):
            sums = self.sums_of(panel, p)
            for lane in range(self.cells.filled[panel]):
                self.sums[places[lane] * self.n_outputs + p] += self.weight_unit * sums[lane]

    cdef void deal_weights(self, const int32_t* near, Index count, Output* outputs) noexcept nogil:
        cdef Index row, k
        cdef Output* output
        if not self.starts:
            for row in range(count):
                outputs.rows[row], outputs.weights[row] = row, self.source_weights[near[row]]
            outputs.count = count
            return
        for row in range(count):
            for k in range(self.starts[near[row]], self.starts[near[row] + 1]):
                output = outputs + self.outputs[k]
                output.rows[output.count], output.weights[output.count] = row, self.source_weights[k]
                output.count += 1


cdef void sweep_cell(void* columns, Index cell, int thread) noexcept nogil:
    (<LocalColumns>columns).visit(cell, thread)


cdef void sweep_panel(void* columns, Index panel, const int32_t* near, Index n_near, double skipped,
                      int thread) noexcept nogil:
    (<LocalColumns>columns).n_near[panel] = n_near
    (<LocalColumns>columns).errors[panel] = skipped
    if n_near:
        (<LocalColumns>columns).add_near(panel, near, n_near, thread)
