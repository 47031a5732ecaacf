"""The kernel cache: rows of K for one set of points, kept only where reading beats recomputing.

The rows of free variables are kept, since those are sure to move again. They are never evicted: when they outnumber
the slots, replacing them in turn would give no hits at all. A cheap kernel is recomputed as fast as main memory is
read, so it keeps only what a CPU cache can hold. The most expensive also keep the rows of variables at a bound.
Nothing is kept where K v needs no whole rows: with a weight vector, or where most of its terms are skipped.
"""

import numpy as np

from kernelsvm._runtime.primitives cimport LANES, pieces, real, round_up

from kernelsvm._runtime import costs
from kernelsvm._runtime.core import aligned_matrix
from kernelsvm._runtime.fast_paths import is_on

cdef double READ_CYCLES_PER_BYTE = costs.CACHE_READ_CYCLES_PER_BYTE, COPY_CYCLES = costs.CACHE_COPY_CYCLES
cdef double CHEAP_BYTES = costs.CHEAP_CACHE_BYTES
cdef bint CACHE_IS_ON = is_on("cache")
# This many rows are read side by side, which is as many as hardware prefetchers follow.
cdef Index STREAMS = 16
# One task reads this many values of each row.
cdef Index SPAN = 16 * LANES


# The tasks of `add_cached` add these slots, with these weights, into the sums.
cdef struct CachedSum:
    void* cache
    const int32_t* slots
    const double* weights
    Index count
    double* sums


# The tasks of `inherit` copy rows to the heir, whose points are at `positions` in the parent.
cdef struct RowCopy:
    void* parent
    void* heir
    const Index* positions


cdef class KernelCache:
    """Serves K[rows, rows] within a budget of bytes. Callers name a row by its position in `rows`."""

    def __init__(self, K, const Index[::1] rows, bint float32, double budget, Threads threads, SolveStats stats):
        self.K, self.rows, self.float32 = K, rows, float32
        self.budget, self.threads, self.stats = budget, threads, stats
        self.columns = K.summing_columns(rows, threads, float32)
        self.ops = self.columns.ops
        cdef Index n = rows.shape[0]
        self.row_bytes = round_up(n, LANES) * self.ops.itemsize
        self.skips = self.columns.cost_share < 1
        self.is_expensive = not self.skips and self.columns.entry_cycles >= costs.EXPENSIVE_ENTRY_CYCLES
        self.keeps_bound_rows = self.is_expensive and self.columns.entry_cycles >= costs.KEPT_ENTRY_CYCLES
        cdef bint pays = self.is_expensive or (
            n > costs.UNCACHED_ROWS and costs.CHEAP_CACHE_SLOTS * self.row_bytes <= CHEAP_BYTES
        )
        if pays and CACHE_IS_ON and not (K.has_weight_vector or self.skips):
            budget = budget if self.is_expensive else min(budget, CHEAP_BYTES)
            self.capacity = <Index>min(n, budget / self.row_bytes)
            self.owner, self.last_call = np.empty(self.capacity, np.int32), np.empty(self.capacity, np.int64)
        self.slot_of, self.is_free = np.empty(n, np.int32), np.zeros(n, np.uint8)
        self.empty()

    cpdef empty(self):
        """Drop every row, and give the memory back. Pages that are never touched cost nothing."""
        self.slot_of[:] = -1
        self.used = 0
        cdef Index capacity = self.capacity, width = round_up(self.rows.shape[0], LANES)
        # If the allocation fails, the cache must have no slots.
        self.capacity, self.float32_slots, self.float64_slots = 0, None, None
        if self.float32:
            self.float32_slots = aligned_matrix(np.empty, capacity, width, np.float32)
        else:
            self.float64_slots = aligned_matrix(np.empty, capacity, width)
        self.capacity = capacity

    @property
    def keeps_every_row(self):
        """Whether no row will ever have to be computed twice."""
        return self.keeps_bound_rows and self.capacity == self.rows.shape[0]

    def fetch(self, positions):
        """Compute some rows in one sweep, before they are needed."""
        self.multiply(positions, np.zeros(len(positions)), self.is_free)
        self.stats.charge("update")

    def multiply(self, const Index[::1] positions, const double[::1] weights, is_free):
        """Return K[:, positions] @ weights, where `is_free` marks the rows of free variables."""
        cdef double[::1] sums = np.zeros(round_up(self.rows.shape[0], LANES))
        self.is_free = np.array(is_free, np.uint8).reshape(self.rows.shape[0])
        self.add_rows(&positions[0], &weights[0], min(positions.shape[0], weights.shape[0]), &sums[0])
        return sums.base[:self.rows.shape[0]]

    cdef int add_rows(self, const Index* positions, const double* weights, Index count, double* sums) except -1 nogil:
        """sums += K[:, positions] @ weights. `sums` is padded to whole panels."""
        cdef vector[Index] hits, misses, computed
        cdef vector[char*] destinations
        cdef Index k, slot
        cdef bint is_filled = False
        self.calls += 1
        for k in range(count):
            if self.holds(positions[k]):
                self.last_call[self.slot_of[positions[k]]] = self.calls
                hits.push_back(k)
            else:
                misses.push_back(k)
        balance(misses, weights)
        cdef Index n_claimed = 0
        try:
            for k in misses:
                if self.holds(positions[k]):
                    # The other variable of this row has just claimed a slot.
                    hits.push_back(k)
                    continue
                slot = -1
                if self.keeps_bound_rows or self.is_free[positions[k]]:
                    slot = self.claim_slot(positions[k])
                    n_claimed += slot >= 0
                computed.push_back(k)
                destinations.push_back(self.address(slot) if slot >= 0 else NULL)
            self.add_computed(self.columns, computed, positions, weights, sums,
                              destinations.data() if n_claimed else NULL)
            is_filled = True
        finally:
            # If the kernel raised or the work was interrupted, the slots that were claimed hold no rows.
            for k in range(0 if is_filled else <Index>misses.size()):
                self.slot_of[positions[misses[k]]] = -1
        balance(hits, weights)
        return self.add_cached(hits, positions, weights, sums)

    cdef sum_rows_at(self, const Index* positions, const double* weights, Index count, targets):
        """Return K[targets, positions] @ weights, computed afresh."""
        cdef KernelColumns columns = self.K.columns(np.asarray(self.rows)[targets], self.threads, self.float32)
        cdef double[::1] sums = np.zeros(len(targets))
        cdef vector[Index] order
        cdef Index k
        with nogil:
            for k in range(count):
                order.push_back(k)
            balance(order, weights)
            self.add_computed(columns, order, positions, weights, &sums[0], NULL)
        return sums.base

    cdef int add_computed(self, KernelColumns columns, const vector[Index]& order, const Index* positions,
                          const double* weights, double* sums, char** destinations) except -1 nogil:
        cdef vector[Index] sources
        cdef vector[double] source_weights
        cdef Index k, count = order.size()
        for k in range(count):
            sources.push_back(self.rows[positions[order[k]]])
            source_weights.push_back(weights[order[k]])
        self.stats.rows_wanted += count
        cdef Sink sink = Sink(source_weights.data(), sums, destinations, self.row_bytes // self.ops.itemsize, False)
        return charged_sweep(columns, sources.data(), count, sink, self.stats) if count else 0

    cdef int add_cached(self, const vector[Index]& order, const Index* positions, const double* weights,
                        double* sums) except -1 nogil:
        cdef vector[int32_t] slots
        cdef vector[double] slot_weights
        cdef Index k, count = order.size()
        for k in range(count):
            slots.push_back(self.slot_of[positions[order[k]]])
            slot_weights.push_back(weights[order[k]])
        cdef CachedSum job = CachedSum(<void*>self, slots.data(), slot_weights.data(), count, sums)
        cdef double cycles = READ_CYCLES_PER_BYTE * self.row_bytes * count
        self.stats.cycles += cycles
        self.stats.rows_wanted += count
        self.stats.rows_found += count
        return self.threads.run(add_span, &job, pieces(self.rows.shape[0], SPAN), cycles) if count else 0

    cdef Index claim_slot(self, Index position) noexcept nogil:
        """Find a slot for a row, or return -1 if there is none.

        Fresh memory is slow to touch, so a cache that has outgrown the CPU's evicts first, unless it keeps bound rows.
        """
        cdef bint may_grow = self.keeps_bound_rows or self.used * self.row_bytes < CHEAP_BYTES
        cdef Index slot = -1 if may_grow and self.used < self.capacity else self.evict()
        if slot < 0 and self.used < self.capacity:
            slot = self.used
            self.used += 1
        if slot >= 0:
            self.slot_of[position], self.owner[slot], self.last_call[slot] = slot, position, self.calls
        return slot

    cdef Index evict(self) noexcept nogil:
        """Return a used slot whose row has been dropped, or -1 if all are needed."""
        cdef Index _, owner
        for _ in range(self.used if self.fruitless_call != self.calls else 0):
            self.hand = (self.hand + 1) % self.used
            owner = self.owner[self.hand]
            if self.slot_of[owner] != self.hand:
                # This slot was claimed for a row that was never computed.
                return self.hand
            if not self.is_free[owner] and self.last_call[self.hand] != self.calls:
                self.slot_of[owner] = -1
                return self.hand
        self.fruitless_call = self.calls
        return -1

    cpdef inherit(self, KernelCache parent, const Index[::1] positions):
        """Start with the expensive rows of free variables, from a cache that has this one's points at `positions`."""
        cdef Index k, n = positions.shape[0]
        for k in range(n if parent.is_expensive else 0):
            if parent.is_free[positions[k]] and parent.holds(positions[k]) and self.used < self.capacity:
                self.claim_slot(k)
        cdef RowCopy job = RowCopy(<void*>parent, <void*>self, &positions[0])
        self.stats.cycles += COPY_CYCLES * self.used * n
        with nogil:
            self.threads.run(copy_task, &job, self.used, COPY_CYCLES * self.used * n)

    cdef bint recomputing_pays(self, const Index* positions, Index count, Index n_targets) noexcept nogil:
        """Tell whether `sum_rows_at` on so many targets is cheaper than `add_rows`, which would keep expensive rows."""
        if self.skips or (self.keeps_bound_rows and not self.is_short_of(count)):
            return False
        cdef Index k, n_missed = 0
        for k in range(count):
            n_missed += not self.holds(positions[k])
        return self.columns.sweep_cycles(count, n_targets) < (
            self.columns.sweep_cycles(n_missed, self.rows.shape[0]) + (count - n_missed) * self.row_cycles()
        )

    cdef double row_cycles(self) noexcept nogil:
        """Return the cost of adding the row of a free variable, at best."""
        if self.capacity:
            return READ_CYCLES_PER_BYTE * self.row_bytes
        return self.columns.sweep_cycles(1, self.rows.shape[0]) - self.columns.sweep_cycles(0, self.rows.shape[0])

    cdef double refill_cycles(self, Index n_free, Index n_rows) noexcept nogil:
        """Return what a solver for `n_rows` of these rows would spend before its own cache were as good."""
        cdef double computed = self.columns.entry_cycles
        cdef double refilled = COPY_CYCLES if self.is_expensive and not self.is_crowded() else computed
        return n_rows * (computed * LANES + refilled * min(n_free, self.used))

    cdef bint is_crowded(self) noexcept nogil:
        return self.used * self.row_bytes > self.budget / 2

    cpdef double spare_bytes(self) except -1:
        """Return what is left of the budget for a smaller cache, first emptying this one if it holds most of it."""
        if self.is_crowded():
            self.empty()
        return self.budget - self.used * self.row_bytes


cdef int charged_sweep(KernelColumns columns, const Index* sources, Index count, Sink sink,
                       SolveStats stats) except -1 nogil:
    """Compute some rows of K, and count the work."""
    columns.evaluations, columns.skipped, columns.cycles = 0, 0, 0
    columns.negligible = stats.negligible(count)
    columns.sweep(sources, count, sink)
    stats.evaluations += columns.evaluations
    stats.skipped += columns.skipped
    stats.skipped_error += columns.skipped_error
    stats.cycles += columns.cycles
    return 0


cdef int balance(vector[Index]& order, const double* weights) except -1 nogil:
    """Reorder so that the running sum of the weights stays near zero. Partial sums, and their rounding, stay small."""
    cdef vector[Index] positive, negative
    cdef Index k
    cdef double total = 0
    for k in range(<Index>order.size()):
        if weights[order[k]] > 0:
            positive.push_back(order[k])
        else:
            negative.push_back(order[k])
    for k in range(<Index>order.size()):
        if negative.empty() or (total <= 0 and not positive.empty()):
            order[k] = positive.back()
            positive.pop_back()
        else:
            order[k] = negative.back()
            negative.pop_back()
        total += weights[order[k]]
    return 0


cdef void add_span(void* context, Index task, int thread) noexcept nogil:
    cdef const CachedSum* job = <const CachedSum*>context
    cdef const Primitives* ops = (<KernelCache>job.cache).ops
    cdef Index group, first, begin = task * SPAN, stride = (<KernelCache>job.cache).row_bytes // ops.itemsize
    for group in range(pieces(job.count, STREAMS)):
        first = group * STREAMS
        ops.add_rows((<KernelCache>job.cache).address(0) + begin * ops.itemsize, stride, job.slots + first,
                     job.weights + first, min(STREAMS, job.count - first), min(SPAN, stride - begin), job.sums + begin)


cdef void copy_task(void* context, Index slot, int thread) noexcept nogil:
    cdef const RowCopy* job = <const RowCopy*>context
    copy_row(<KernelCache>job.parent, <KernelCache>job.heir, slot, job.positions)


cdef inline void copy_row(KernelCache parent, KernelCache heir, Index slot, const Index* positions) noexcept nogil:
    cdef Index source = parent.slot_of[positions[heir.owner[slot]]]
    if heir.float32:
        gather(parent.float32_slots, source, positions, heir.rows.shape[0], heir.float32_slots, slot)
    else:
        gather(parent.float64_slots, source, positions, heir.rows.shape[0], heir.float64_slots, slot)


cdef void gather(real[:, ::1] whole, Index source, const Index* positions, Index count, real[:, ::1] part,
                 Index slot) noexcept nogil:
    cdef Index k
    for k in range(count):
        part[slot, k] = whole[source, positions[k]]
    for k in range(count, part.shape[1]):
        part[slot, k] = 0
