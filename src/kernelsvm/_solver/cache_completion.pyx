"""Fills a kernel cache with all the rows that it lacks, by K's symmetry.

One by one, each of m missing rows costs a whole row of K. Together they cost only half of their own m x m block, since
the rest of that block and their columns in the cached rows hold all their other values.
"""

import numpy as np

from libcpp.vector cimport vector

from kernelsvm._kernels.columns cimport KernelColumns, Sink
from kernelsvm._runtime.primitives cimport LANES, Index, pieces, real, round_up
from kernelsvm._solver.kernel_cache cimport charged_sweep

from kernelsvm._runtime import costs

cdef double SPREAD_CYCLES = costs.CACHE_SPREAD_CYCLES
# One task fills this many rows, so that it reads whole cache lines of the others.
cdef Index STRIPE = 16


# The rows at the `missing` positions, which are in order, go to the slots after the used ones.
cdef struct Completion:
    void* cache
    const Index* missing
    Index count


cdef complete(KernelCache cache):
    """Compute the missing rows of a cache that has room for them all. If that is interrupted, nothing has changed."""
    cdef const Index[::1] missing = np.flatnonzero(np.asarray(cache.slot_of) < 0)
    cdef const Index[::1] rows = np.asarray(cache.rows)[missing]
    cdef Index k, count = missing.shape[0]
    if cache.used + count > cache.capacity:
        # An earlier interruption left some slots without rows.
        return cache.empty()
    cdef KernelColumns columns = cache.K.columns(rows, cache.threads, cache.float32)
    cdef Completion job = Completion(<void*>cache, &missing[0], count)
    cdef double cycles = SPREAD_CYCLES * count * cache.rows.shape[0]
    cdef vector[char*] slots
    with nogil:
        for k in range(count):
            slots.push_back(cache.address(cache.used + k))
        charged_sweep(columns, &rows[0], count, Sink(NULL, NULL, slots.data(), round_up(count, LANES), True),
                      cache.stats)
        cache.threads.run(spread_task, &job, pieces(count, STRIPE), cycles)
        cache.stats.cycles += cycles
        for k in range(count):
            cache.claim_slot(missing[k])


cdef void spread_task(void* context, Index task, int thread) noexcept nogil:
    cdef const Completion* job = <const Completion*>context
    if (<KernelCache>job.cache).float32:
        spread(<KernelCache>job.cache, (<KernelCache>job.cache).float32_slots, job, task * STRIPE)
    else:
        spread(<KernelCache>job.cache, (<KernelCache>job.cache).float64_slots, job, task * STRIPE)


cdef void spread(KernelCache cache, real[:, ::1] slots, const Completion* job, Index first) noexcept nogil:
    """Move a stripe of the block out to its columns, and fill the gaps from the cached rows."""
    cdef Index i, j, slot, used = cache.used, last = min(first + STRIPE, job.count)
    for i in range(first, last):
        # Each value moves towards the end of its row, so going backwards overwrites none that is still needed.
        for j in reversed(range(job.count)):
            slots[used + i, job.missing[j]] = slots[used + i, j]
        for j in range(cache.rows.shape[0], slots.shape[1]):
            slots[used + i, j] = 0
    for j in range(cache.rows.shape[0]):
        if (slot := cache.slot_of[j]) >= 0:
            for i in range(first, last):
                slots[used + i, j] = slots[slot, job.missing[i]]
