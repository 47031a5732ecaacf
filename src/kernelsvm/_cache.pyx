"""The kernel cache: rows of K for one set of points, kept only where reading beats recomputing.

A dear kernel keeps every row that the budget allows. A cheap one is recomputed as fast as main memory is read, so
it keeps only the rows of free variables, which are sure to move again, and only what a CPU cache can hold.
Those rows are never evicted: when they outnumber the slots, replacing them in turn would give no hits at all.
"""

import numpy as np

from kernelsvm._gram cimport Sink
from kernelsvm._primitives cimport LANES, pieces, real, round_up

cdef double DEAR_CYCLES = 4  # per entry: about what it costs to store one in fresh memory and read it back
cdef double CHEAP_BYTES = 16 << 20
cdef Index FEW_ROWS = 256  # these are solved in a round or two, so no row is wanted again
cdef Index LEAST_SLOTS = 200  # with fewer, storing cheap rows costs more than their few hits save
cdef double READ_CYCLES_PER_BYTE = 0.15
cdef double GATHER_CYCLES = 12  # an entry of a cached row, read on its own
cdef Index STREAMS = 16  # rows read side by side: as many as hardware prefetchers follow
cdef Index STRIPE = 16  # rows of a block that one task fills: their mirror images are whole cache lines
cdef Index SPAN = 16 * LANES  # values of each row that one task reads


cdef struct Block:
    void* cache
    const Index* positions
    Index count
    char* out
    Index stride


cdef class KernelCache:
    """Serves the kernel matrix of `space`'s points `rows`, which callers name by their positions in `rows`."""

    def __init__(self, space, const Index[::1] rows, bint single, Effort effort, double budget):
        self.gram, self.block_gram = space.gram(rows, effort.team, single), space.gram(None, effort.team, single)
        self.rows, self.effort, self.ops, self.fresh_block = rows, effort, self.gram.tiler.ops, Buffer()
        cdef Index n = rows.shape[0]
        self.budget = budget
        self.row_bytes = round_up(n, LANES) * self.ops.itemsize
        self.is_dear = self.gram.tiler.entry_cycles >= DEAR_CYCLES
        cdef bint pays = self.is_dear or (n > FEW_ROWS and LEAST_SLOTS * self.row_bytes <= CHEAP_BYTES)
        if pays and not space.has_normal:  # with a normal, K v needs no rows
            self.capacity = <Index>min(n, (budget if self.is_dear else min(budget, CHEAP_BYTES)) / self.row_bytes)
        self.store = np.empty((self.capacity, self.row_bytes), np.uint8)  # untouched pages cost nothing
        self.owner, self.last_use = np.empty(self.capacity, np.int32), np.empty(self.capacity, np.int64)
        self.slot_of, self.is_free = np.full(n, -1, np.int32), np.zeros(n, np.uint8)

    cdef int add_rows(self, const Index* positions, const double* weights, Index count, double* sums) except -1 nogil:
        """sums += K[:, positions] @ weights. `sums` is padded to whole panels."""
        cdef vector[Index] hits, misses
        cdef Index k, slot
        cdef bint storing = False, has_room = True
        self.clock += 1
        for k in range(count):
            slot = self.slot_of[positions[k]]
            if slot >= 0:
                self.last_use[slot] = self.clock  # so that no miss of this call evicts it
                hits.push_back(k)
            else:
                misses.push_back(k)
        self.missed.clear()
        self.missed_weights.clear()
        self.destinations.assign(misses.size(), NULL)
        self.hit_slots.clear()
        self.hit_weights.clear()
        balance(misses, weights)
        for k in misses:
            if self.slot_of[positions[k]] >= 0:  # the other variable of its row has just claimed a slot
                hits.push_back(k)
                continue
            if has_room and (self.is_dear or self.is_free[positions[k]]):
                slot = self.claim_slot(positions[k])
                has_room = slot >= 0
                if has_room:
                    self.destinations[self.missed.size()], storing = <char*>&self.store[slot, 0], True
            self.missed.push_back(self.rows[positions[k]])
            self.missed_weights.push_back(weights[k])
        balance(hits, weights)
        for k in hits:
            self.hit_slots.push_back(self.slot_of[positions[k]])
            self.hit_weights.push_back(weights[k])
        cdef Sink sink = Sink(self.missed_weights.data(), sums, NULL, self.row_bytes // self.ops.itemsize)
        if storing:
            sink.rows = self.destinations.data()
        if not self.missed.empty():
            sweep(self.gram, self.missed.data(), self.missed.size(), sink, self.effort)
        self.effort.rows_wanted += count
        self.effort.rows_found += self.hit_slots.size()
        return self.add_hits(sums)

    cdef int add_rows_at(self, const Index* positions, const double* weights, Index count, const Index* targets,
                         Index n_targets, double* sums) except -1 nogil:
        """sums[targets] += K[targets, positions] @ weights, computed afresh."""
        cdef vector[Index] order, target_rows
        cdef vector[double] target_sums
        cdef Index k
        self.missed.clear()
        self.missed_weights.clear()
        for k in range(count):
            order.push_back(k)
        balance(order, weights)
        for k in order:
            self.missed.push_back(self.rows[positions[k]])
            self.missed_weights.push_back(weights[k])
        for k in range(n_targets):
            target_rows.push_back(self.rows[targets[k]])
        target_sums.resize(n_targets)
        self.block_gram.aim(target_rows.data(), n_targets)
        cdef Sink sink = Sink(self.missed_weights.data(), target_sums.data(), NULL, 0)
        sweep(self.block_gram, self.missed.data(), count, sink, self.effort)
        for k in range(n_targets):
            sums[targets[k]] += target_sums[k]
        self.effort.rows_wanted += count
        return 0

    cdef bint recomputing_pays(self, const Index* positions, Index count, Index n_targets) noexcept nogil:
        """Whether `add_rows_at` on so many targets is cheaper than `add_rows`. Dear rows are always worth keeping."""
        cdef Index k, n_missed = 0
        for k in range(count):
            n_missed += self.slot_of[positions[k]] < 0
        return not self.is_dear and self.gram.sweep_cycles(count, n_targets) < (
            self.gram.sweep_cycles(n_missed, self.rows.shape[0]) + (count - n_missed) * self.row_cycles()
        )

    cdef int add_hits(self, double* sums) except -1 nogil:
        if self.hit_slots.empty():
            return 0
        cdef double cycles = READ_CYCLES_PER_BYTE * self.row_bytes * self.hit_slots.size()
        self.sums = sums
        self.effort.cycles += cycles
        return self.effort.team.run(add_span, <void*>self, pieces(self.rows.shape[0], SPAN), cycles)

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

    cdef int block(self, const Index* positions, Index count, char* out, Index stride) except -1 nogil:
        """Write K[positions, positions] to `out`, whose rows are `stride` values apart."""
        cdef bint gathers = self.gram.tiler.entry_cycles > GATHER_CYCLES
        cdef Index k
        self.missed.clear()
        self.places.resize(count)
        for k in range(count):
            self.places[k] = -1
            if not gathers or self.slot_of[positions[k]] < 0:
                self.places[k] = self.missed.size()
                self.missed.push_back(self.rows[positions[k]])
        if <Index>self.missed.size() == count:
            return self.square(out, stride)
        self.square(self.fresh_block.reserve(self.missed.size() * stride * self.ops.itemsize), stride)
        cdef Block block = Block(<void*>self, positions, count, out, stride)
        cdef double cycles = GATHER_CYCLES * (count - self.missed.size()) * count / 2
        self.effort.cycles += cycles
        return self.effort.team.run(assemble_task, &block, pieces(count, STRIPE), cycles)

    cdef int square(self, char* out, Index stride) except -1 nogil:
        """Compute K[missed, missed]."""
        cdef Index k, count = self.missed.size()
        if not count:
            return 0
        self.destinations.resize(count)
        for k in range(count):
            self.destinations[k] = out + k * stride * self.ops.itemsize
        self.block_gram.aim(self.missed.data(), count)
        cdef Sink sink = Sink(NULL, NULL, self.destinations.data(), round_up(count, LANES))
        return sweep(self.block_gram, self.missed.data(), count, sink, self.effort)

    cdef double row_cycles(self) noexcept nogil:
        """The cost of adding the row of a free variable, at best."""
        if self.capacity:
            return READ_CYCLES_PER_BYTE * self.row_bytes
        return self.gram.sweep_cycles(1, self.rows.shape[0]) - self.gram.sweep_cycles(0, self.rows.shape[0])

    cdef double refill_cycles(self, Index n_free, Index n_rows) noexcept nogil:
        """What a solver for `n_rows` of these rows would spend before its own cache were as good."""
        return self.gram.tiler.entry_cycles * n_rows * (LANES + min(n_free, self.used))

    cdef double lend(self) except -1:
        """Return what is left of the budget for a smaller cache, first emptying this one if it holds most of it."""
        if self.used * self.row_bytes > self.budget / 2:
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


cdef int sweep(Gram gram, const Index* sources, Index count, Sink sink, Effort effort) except -1 nogil:
    gram.evaluations, gram.cycles = 0, 0
    gram.sweep(sources, count, sink)
    effort.evaluations += gram.evaluations
    effort.cycles += gram.cycles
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


cdef void assemble_task(void* context, Index task, int thread) noexcept nogil:
    cdef const Block* block = <const Block*>context
    if (<KernelCache>block.cache).ops.itemsize == sizeof(float):
        assemble(<KernelCache>block.cache, block, task * STRIPE, <float*>block.out)
    else:
        assemble(<KernelCache>block.cache, block, task * STRIPE, <double*>block.out)


cdef void assemble(KernelCache cache, const Block* block, Index first, real* out) noexcept nogil:
    """Fill a stripe of the block from the diagonal on, and its mirror image. Each pair is read from one row."""
    cdef const Index* positions = block.positions
    cdef const Index* places = cache.places.data()
    cdef const real* fresh = <const real*>cache.fresh_block.data
    cdef const real* row = NULL
    cdef Index i, j, count = block.count, stride = block.stride, last = min(first + STRIPE, count)
    for i in range(first, last):
        if places[i] < 0:
            row = <const real*>&cache.store[cache.slot_of[positions[i]], 0]
            for j in range(first, count):
                out[i * stride + j] = row[positions[j]]
    for j in range(first, count):
        if places[j] < 0:
            row = <const real*>&cache.store[cache.slot_of[positions[j]], 0]
        for i in range(first, last):
            if places[i] >= 0:
                out[i * stride + j] = row[positions[i]] if places[j] < 0 else fresh[places[j] * stride + places[i]]
        if j >= last:
            for i in range(first, last):
                out[j * stride + i] = out[i * stride + j]
