"""Blocks of the kernel matrix K, and products K v, over dense, sparse or stored data.

Each target's sum is formed by one thread in a fixed order, so results do not depend on the number of threads.
"""

import numpy as np

from libc.math cimport fabs, frexp, ldexp
from libc.string cimport memcmp, memcpy, memset

from kernelsvm._runtime.primitives cimport LANES, SCAN_STEP, TILE_ROWS, pieces

from kernelsvm._runtime import costs
from kernelsvm._runtime.fast_paths import is_on

cdef double OWN_BLOCK_BYTES = costs.OWN_BLOCK_BYTES, HANDOVER_CYCLES_PER_BYTE = costs.HANDOVER_CYCLES_PER_BYTE
cdef bint MIRRORS = is_on("mirror")
# Smaller values are rounded to a float32 zero, since subnormal numbers are slow.
cdef double LEAST_FLOAT32 = 1e-30


cdef class KernelColumns:
    """The columns `targets` of a kernel matrix, whose rows are computed on demand.

    Attributes
    ----------
    evaluations, skipped : int
        Kernel values computed so far, and those that were not needed.
    cycles : float
        Their nominal cost.
    cost_share : float
        The cost of a sweep, as a share of computing all of its values. It is below 1 only for `LocalColumns`.
    negligible, skipped_error : float
        The size of a term that a sum may leave out, and the most that the last sweep left out of any sum.
    """

    def __init__(self, Tiler tiler, Threads threads, const Index[::1] targets=None):
        self.tiler, self.threads = tiler, threads
        self.ops, self.row_ops, self.entry_cycles = tiler.ops, tiler.ops, tiler.entry_cycles
        self.targets, self.weights, self.cost_share = Targets(tiler, threads), Buffer(), 1
        if targets is not None and targets.shape[0]:
            self.set_targets(&targets[0], targets.shape[0])

    def multiply(self, const Index[::1] sources, const double[::1] weights):
        """Return K[targets, sources] @ weights."""
        result = np.zeros(self.n_targets)
        cdef double[::1] sums = result
        if weights.shape[0] != sources.shape[0]:
            raise ValueError("There must be one weight for each source.")
        if self.n_targets:
            with nogil:
                self.sweep(&sources[0], sources.shape[0], Sink(&weights[0], &sums[0], NULL, 0, False))
        return result

    def rows(self, const Index[::1] sources, out=None):
        """Return K[sources, targets] in the tiler's precision. `out` must have contiguous rows."""
        dtype = np.float32 if self.ops.itemsize == sizeof(float) else np.float64
        shape = sources.shape[0], self.targets.count
        if out is None:
            out = np.empty(shape, dtype)
        if not out.size:
            return out
        if out.shape != shape or out.dtype != dtype or not (out[0].flags.c_contiguous and out.flags.writeable):
            raise ValueError(f"out must be a writeable {dtype.__name__} array of shape {shape} with contiguous rows.")
        cdef Index[::1] addresses = out.ctypes.data + out.strides[0] * np.arange(shape[0], dtype=np.intp)
        cdef bint is_square = shape[0] == shape[1] and not memcmp(&sources[0], self.targets.rows.data(), sources.nbytes)
        cdef Sink sink = Sink(NULL, NULL, <char**>&addresses[0], self.targets.count, is_square)
        with nogil:
            self.sweep(&sources[0], sources.shape[0], sink)
        return out

    cdef int set_targets(self, const Index* targets, Index count) except -1 nogil:
        self.n_targets = count
        return self.targets.set(targets, count)

    cdef double sweep_cycles(self, Index n_sources, Index n_targets) noexcept nogil:
        """Return the nominal cost of a sweep that only sums."""
        return self.cost_share * self.entry_cycles * n_sources * n_targets

    cdef int sweep(self, const Index* sources, Index count, Sink sink) except -1 nogil:
        """Compute the rows `sources` and hand them to `sink`."""
        cdef Index batch, first, size
        cdef double cycles, share = 1
        # Mirroring moves whole vectors, so no batch may end within one.
        sink.is_square = sink.is_square and self.tiler.batch % SCAN_STEP == 0 and MIRRORS
        if sink.is_square:
            share = min(1, (count + LANES) / (2.0 * count))
        cdef bint is_for_one_core = sink.is_square and self.suits_one_core(count)
        for batch in range(pieces(count, self.tiler.batch)):
            first = batch * self.tiler.batch
            size = min(self.tiler.batch, count - first)
            self.targets.load_sources(sources + first, size)
            self.sink, self.first_source = sink, first
            if sink.weights:
                self.rescale_weights(sink.weights + first, size)
            if sink.rows:
                self.sink.rows += first
            cycles = share * self.entry_cycles * size * LANES * self.targets.n_panels
            self.threads.run(sweep_task, <void*>self, self.targets.n_panels, 0 if is_for_one_core else cycles)
            self.evaluations += <long long>(share * size * self.targets.count)
            self.cycles += cycles
        return 0

    cdef bint suits_one_core(self, Index count) noexcept nogil:
        """Tell whether the caller would compute a square block sooner than it could fetch it from other cores."""
        cdef double size = self.row_ops.itemsize
        return size * count * count <= OWN_BLOCK_BYTES and self.entry_cycles < HANDOVER_CYCLES_PER_BYTE * size

    cdef int rescale_weights(self, const double* weights, Index count) except -1 nogil:
        """Give the sink these weights in units of a power of two, so that float32 holds them whatever their size."""
        cdef double* scaled = <double*>self.weights.reserve(count * sizeof(double))
        cdef double largest = 0
        cdef int exponent
        cdef Index k
        for k in range(count):
            largest = max(largest, fabs(weights[k]))
        frexp(largest, &exponent)
        self.weight_unit = ldexp(0.5, exponent)
        for k in range(count):
            scaled[k] = weights[k] / self.weight_unit
        self.sink.weights = scaled
        return 0

    cdef void sweep_panel(self, Index index, int thread) noexcept nogil:
        cdef Index t, lane, first, count, n_sources = self.tiler.count
        cdef const char* tile
        cdef double[LANES] sums
        cdef Panel panel = self.targets.panel(index, thread)
        memset(sums, 0, sizeof(sums))
        if self.sink.is_square:
            # The sources past the panel's own are left to the mirror.
            n_sources = min(n_sources, panel.position - self.first_source + LANES)
        for t in range(pieces(n_sources, TILE_ROWS)):
            first = t * TILE_ROWS
            count = min(<Index>TILE_ROWS, n_sources - first)
            self.targets.fetch_early(index + 1, t, self.tiler.n_tiles())
            tile = <const char*>self.tiler.tile(&panel, first)
            if self.sink.weights:
                self.ops.add_rows(tile, LANES, NULL, self.sink.weights + first, count, LANES, sums)
            if self.sink.rows:
                self.store_tile(tile, &panel, first, count)
        if self.sink.weights:
            for lane in range(panel.count):
                self.sink.sums[panel.position + lane] += self.weight_unit * sums[lane]

    cdef void store_tile(self, const char* tile, const Panel* panel, Index first, Index count) noexcept nogil:
        """Copy a tile to the sink's rows."""
        cdef Index r, size = self.row_ops.itemsize, position = panel.position
        cdef Index copied = min(<Index>LANES, self.sink.width - position) * size
        cdef float[TILE_ROWS * LANES] rounded, remainders
        if self.row_ops != self.ops:
            self.ops.split(<const double*>tile, count * LANES, LEAST_FLOAT32, rounded, remainders)
            tile = <const char*>rounded
        # In a square, the sources before `above` are mirrored.
        cdef Index above = position - self.first_source
        if self.sink.is_square and first < above:
            self.row_ops.store_columns(tile, min(count, above - first), self.sink.rows + above, panel.count,
                                       self.first_source + first)
        if copied == LANES * size:
            self.row_ops.store_rows(tile, self.sink.rows + first, count, position)
            return
        for r in range(count):
            if self.sink.rows[first + r]:
                memcpy(self.sink.rows[first + r] + position * size, tile + r * LANES * size, copied)


cdef void sweep_task(void* columns, Index index, int thread) noexcept nogil:
    (<KernelColumns>columns).sweep_panel(index, thread)
