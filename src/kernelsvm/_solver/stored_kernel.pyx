"""All of a linear kernel's matrix, kept for the blocks of working sets and Newton steps.

Its gradient is updated through a weight vector, so no rows are cached from which blocks could be gathered. A hard
problem would compute the same entries many times. So K is stored once the blocks have cost as much as that does.
"""

import numpy as np

cimport cython
from libcpp.vector cimport vector

from kernelsvm._kernels.columns cimport Sink
from kernelsvm._runtime.primitives cimport LANES, pieces, real, round_up
from kernelsvm._solver.kernel_cache cimport charged_sweep

from kernelsvm._runtime import costs
from kernelsvm._runtime.fast_paths import is_on

cdef double GATHER_CYCLES = costs.STORED_GATHER_CYCLES, TOUCH_CYCLES = costs.FIRST_TOUCH_CYCLES_PER_BYTE
# One task gathers this many rows of a block.
cdef Index STRIPE = 16

ctypedef fused stored_real:
    float
    double


cdef struct Gather:
    const char* values
    Index values_stride, values_itemsize
    const Index* places
    Index count
    char* out
    Index stride, itemsize


cdef StoredKernel stored_kernel_for(KernelCache cache):
    """Return None unless the kernel has a weight vector. Half of the cache's budget is left for a Newton step."""
    if not (cache.K.has_weight_vector and is_on("stored_linear")):
        return None
    return StoredKernel(cache.rows, cache.budget / 2, cache.threads, cache.stats)


@cython.final
cdef class StoredKernel:
    """K[rows, rows] within a budget of bytes. Solvers for some of those rows share it."""

    def __init__(self, const Index[::1] rows, double budget, Threads threads, SolveStats stats):
        self.rows, self.budget, self.threads, self.stats = rows, budget, threads, stats

    cdef bint serves(self, KernelColumns columns, Index count) except -1 nogil:
        """Tell whether to `fill` a block of `count` rows, which the columns would otherwise compute."""
        cdef double n = self.rows.shape[0], n_bytes = n * round_up(self.rows.shape[0], LANES) * columns.ops.itemsize
        if self.itemsize < columns.ops.itemsize and n_bytes <= self.budget:
            self.rent += (columns.entry_cycles / 2 - GATHER_CYCLES) * count * count
            if self.rent >= columns.entry_cycles / 2 * n * n + TOUCH_CYCLES * n_bytes:
                with gil:
                    self.store(columns)
        return self.itemsize >= columns.ops.itemsize

    cdef int store(self, KernelColumns columns) except -1:
        cdef Index k, n = self.rows.shape[0]
        cdef vector[char*] destinations
        # If the work is interrupted, nothing is stored.
        self.itemsize, self.rent, self.values, self.stride = 0, 0, Buffer(), round_up(n, LANES)
        self.place_of = np.empty(np.max(self.rows) + 1, np.intp)
        with nogil:
            self.values.reserve(n * self.stride * columns.ops.itemsize)
            for k in range(n):
                self.place_of[self.rows[k]] = k
                destinations.push_back(self.values.data + k * self.stride * columns.ops.itemsize)
            columns.set_targets(&self.rows[0], n)
            charged_sweep(columns, &self.rows[0], n, Sink(NULL, NULL, destinations.data(), self.stride, True),
                          self.stats)
        self.itemsize = columns.ops.itemsize
        return 0

    cdef int fill(self, const Index* rows, Index count, char* out, Index stride, Index itemsize) except -1 nogil:
        """Write K[rows, rows] to `out`, whose rows are `stride` values of `itemsize` bytes apart."""
        cdef vector[Index] places
        cdef Index k
        for k in range(count):
            places.push_back(self.place_of[rows[k]])
        cdef Gather job = Gather(self.values.data, self.stride, self.itemsize, places.data(), count, out, stride,
                                 itemsize)
        self.stats.cycles += GATHER_CYCLES * count * count
        return self.threads.run(gather_task, &job, pieces(count, STRIPE), GATHER_CYCLES * count * count)


cdef void gather_task(void* context, Index task, int thread) noexcept nogil:
    cdef const Gather* job = <const Gather*>context
    if job.values_itemsize == sizeof(float):
        gather(job, <const float*>job.values, <float*>job.out, task * STRIPE)
    elif job.itemsize == sizeof(float):
        gather(job, <const double*>job.values, <float*>job.out, task * STRIPE)
    else:
        gather(job, <const double*>job.values, <double*>job.out, task * STRIPE)


cdef void gather(const Gather* job, const stored_real* values, real* out, Index first) noexcept nogil:
    cdef const stored_real* row
    cdef Index i, j
    for i in range(first, min(first + STRIPE, job.count)):
        row = values + job.places[i] * job.values_stride
        for j in range(job.count):
            out[i * job.stride + j] = <real>row[job.places[j]]
