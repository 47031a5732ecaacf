"""The kernel cache: rows of K for one set of points, kept only where reading beats recomputing.

A dear kernel keeps every row that the budget allows. A cheap one is recomputed as fast as main memory is read, so
it keeps only the rows of free variables, which are sure to move again, and only what a CPU cache can hold.
Those rows are never evicted: when they outnumber the slots, replacing them in turn would give no hits at all.
"""

import numpy as np

from kernelsvm._runtime.primitives cimport LANES, pieces, real, round_up

cdef double EXPENSIVE_CYCLES = 4  # per entry: about what it costs to store one in fresh memory and read it back
cdef double CHEAP_BYTES = 16 << 20
cdef Index FEW_ROWS = 256  # these are solved in a round or two, so no row is wanted again
cdef Index LEAST_SLOTS = 200  # with fewer, storing cheap rows costs more than their few hits save
cdef double READ_CYCLES_PER_BYTE = 0.15
cdef double INHERIT_CYCLES = 3  # to copy an entry, where a good share of its row is read in order
cdef Index STREAMS = 16  # rows read side by side: as many as hardware prefetchers follow
cdef Index SPAN = 16 * LANES  # values of each row that one task reads


cdef struct Bequest:
    void* parent
    void* heir
    const Index* positions


cdef class KernelCache:
    """Serves the kernel matrix of `K`'s points `rows`, which callers name by their positions in `rows`."""

    def __init__(self, K, const Index[::1] rows, bint float32, Effort effort, double budget):
        self.K, self.rows, self.float32, self.effort, self.budget = K, rows, float32, effort, budget
        self.columns = K.columns(rows, effort.threads, float32)
        self.ops = self.columns.ops
        cdef Index n = rows.shape[0]
        self.row_bytes = round_up(n, LANES) * self.ops.itemsize
        self.is_expensive = self.columns.entry_cycles >= EXPENSIVE_CYCLES
        cdef bint pays = self.is_expensive or (n > FEW_ROWS and LEAST_SLOTS * self.row_bytes <= CHEAP_BYTES)
        if pays and not K.has_weight_vector:  # with a normal, K v needs no rows
            self.capacity = <Index>min(n, (budget if self.is_expensive else min(budget, CHEAP_BYTES)) / self.row_bytes)
        self.store = np.empty((self.capacity, self.row_bytes), np.uint8)  # untouched pages cost nothing
        self.owner, self.last_use = np.empty(self.capacity, np.int32), np.empty(self.capacity, np.int64)
        self.slot_of, self.is_free = np.full(n, -1, np.int32), np.zeros(n, np.uint8)

    cdef int add_rows(self, const Index* positions, const double* weights, Index count, double* sums) except -1 nogil:
        """sums += K[:, positions] @ weights. `sums` is padded to whole panels."""
        cdef vector[Index] hits, misses, computed
        cdef vector[char*] destinations
        cdef Index k
        cdef bint storing = False, has_room = True
        self.clock += 1
        for k in range(count):
            if self.row(positions[k]):
                self.last_use[self.slot_of[positions[k]]] = self.clock  # so that no miss of this call evicts it
                hits.push_back(k)
            else:
                misses.push_back(k)
        balance(misses, weights)
        for k in misses:
            if self.row(positions[k]):  # the other variable of its row has just claimed a slot
                hits.push_back(k)
                continue
            if has_room and (self.is_expensive or self.is_free[positions[k]]):
                has_room = self.claim_slot(positions[k]) >= 0
                storing |= has_room
            computed.push_back(k)
            destinations.push_back(self.row(positions[k]))
        self.add_computed(self.columns, computed, positions, weights, sums, destinations.data() if storing else NULL)
        balance(hits, weights)
        return self.add_cached(hits, positions, weights, sums)

    cdef sum_rows_at(self, const Index* positions, const double* weights, Index count, targets):
        """Return K[targets, positions] @ weights, computed afresh."""
        cdef KernelColumns columns = self.K.columns(np.asarray(self.rows)[targets], self.effort.threads, self.float32)
        cdef double[::1] sums = np.zeros(len(targets))
        cdef vector[Index] order = range(count)
        with nogil:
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
        self.effort.rows_wanted += count
        cdef Sink sink = Sink(source_weights.data(), sums, destinations, self.row_bytes // self.ops.itemsize)
        return self.sweep(columns, sources.data(), count, sink) if count else 0

    cdef int add_cached(self, const vector[Index]& order, const Index* positions, const double* weights,
                        double* sums) except -1 nogil:
        cdef Index k, count = order.size()
        self.hit_slots.resize(count)
        self.hit_weights.resize(count)
        for k in range(count):
            self.hit_slots[k], self.hit_weights[k] = self.slot_of[positions[order[k]]], weights[order[k]]
        cdef double cycles = READ_CYCLES_PER_BYTE * self.row_bytes * count
        self.sums = sums
        self.effort.cycles += cycles
        self.effort.rows_wanted += count
        self.effort.rows_found += count
        return self.effort.threads.run(add_span, <void*>self, pieces(self.rows.shape[0], SPAN), cycles) if count else 0

    cdef int sweep(self, KernelColumns columns, const Index* sources, Index count, Sink sink) except -1 nogil:
        """Run a sweep, and charge it to the effort."""
        columns.evaluations, columns.cycles = 0, 0
        columns.sweep(sources, count, sink)
        self.effort.evaluations += columns.evaluations
        self.effort.cycles += columns.cycles
        return 0

    cdef Index claim_slot(self, Index position) noexcept nogil:
        """Find a slot for a row, evicting that of a variable at its bound if need be. Return -1 if there is none."""
        cdef Index _, slot = -1
        if self.used < self.capacity:
            slot = self.used
            self.used += 1
        else:
            for _ in range(self.capacity):
                self.hand = (self.hand + 1) % self.capacity
                if not self.is_free[self.owner[self.hand]] and self.last_use[self.hand] != self.clock:
                    slot = self.hand
                    self.slot_of[self.owner[slot]] = -1
                    break
        if slot >= 0:
            self.slot_of[position], self.owner[slot], self.last_use[slot] = slot, position, self.clock
        return slot

    cdef inherit(self, KernelCache parent, const Index[::1] positions):
        """Start with the dear rows of free variables, from a cache that has this one's points at `positions`."""
        cdef Index k, n = positions.shape[0]
        for k in range(n if parent.is_expensive else 0):
            if parent.is_free[positions[k]] and parent.row(positions[k]) and self.used < self.capacity:
                self.claim_slot(k)
        cdef Bequest bequest = Bequest(<void*>parent, <void*>self, &positions[0])
        self.effort.cycles += INHERIT_CYCLES * self.used * n
        with nogil:
            self.effort.threads.run(inherit_task, &bequest, self.used, INHERIT_CYCLES * self.used * n)

    cdef bint recomputing_pays(self, const Index* positions, Index count, Index n_targets) noexcept nogil:
        """Whether `sum_rows_at` on so many targets is cheaper than `add_rows`. Dear rows are always worth keeping."""
        cdef Index k, n_missed = 0
        for k in range(count):
            n_missed += not self.row(positions[k])
        return not self.is_expensive and self.columns.sweep_cycles(count, n_targets) < (
            self.columns.sweep_cycles(n_missed, self.rows.shape[0]) + (count - n_missed) * self.row_cycles()
        )

    cdef double row_cycles(self) noexcept nogil:
        """The cost of adding the row of a free variable, at best."""
        if self.capacity:
            return READ_CYCLES_PER_BYTE * self.row_bytes
        return self.columns.sweep_cycles(1, self.rows.shape[0]) - self.columns.sweep_cycles(0, self.rows.shape[0])

    cdef double refill_cycles(self, Index n_free, Index n_rows) noexcept nogil:
        """What a solver for `n_rows` of these rows would spend before its own cache were as good."""
        cdef double computed = self.columns.entry_cycles
        cdef double refilled = INHERIT_CYCLES if self.is_expensive and not self.is_crowded() else computed
        return n_rows * (computed * LANES + refilled * min(n_free, self.used))

    cdef bint is_crowded(self) noexcept nogil:
        return self.used * self.row_bytes > self.budget / 2

    cdef double lend(self) except -1:
        """Return what is left of the budget for a smaller cache, first emptying this one if it holds most of it."""
        if self.is_crowded():
            self.empty()
        return self.budget - self.used * self.row_bytes

    cdef empty(self):
        """Drop every row, and give the memory back."""
        self.store = None
        self.store = np.empty((self.capacity, self.row_bytes), np.uint8)
        self.slot_of[:] = -1
        self.used = 0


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


cdef void add_span(void* cache, Index task, int thread) noexcept nogil:
    add_cached_rows(<KernelCache>cache, task * SPAN)


cdef inline void add_cached_rows(KernelCache cache, Index begin) noexcept nogil:
    cdef Index group, first, count = cache.hit_slots.size(), stride = cache.row_bytes // cache.ops.itemsize
    for group in range(pieces(count, STREAMS)):
        first = group * STREAMS
        cache.ops.add_rows(&cache.store[0, begin * cache.ops.itemsize], stride, &cache.hit_slots[first],
                           &cache.hit_weights[first], min(STREAMS, count - first), min(SPAN, stride - begin),
                           cache.sums + begin)


cdef void inherit_task(void* context, Index slot, int thread) noexcept nogil:
    cdef const Bequest* bequest = <const Bequest*>context
    cdef Index position = (<KernelCache>bequest.heir).owner[slot], count = (<KernelCache>bequest.heir).rows.shape[0]
    cdef const char* whole = (<KernelCache>bequest.parent).row(bequest.positions[position])
    cdef char* part = (<KernelCache>bequest.heir).row(position)
    if (<KernelCache>bequest.heir).float32:
        gather(<const float*>whole, bequest.positions, count, <float*>part)
    else:
        gather(<const double*>whole, bequest.positions, count, <double*>part)


cdef void gather(const real* row, const Index* positions, Index count, real* out) noexcept nogil:
    cdef Index k
    for k in range(count):
        out[k] = row[positions[k]]
    for k in range(count, round_up(count, LANES)):
        out[k] = 0
