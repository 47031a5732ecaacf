"""Square blocks of the kernel matrix: gathered from cached rows where that is faster, and otherwise computed."""

from kernelsvm._kernels.columns cimport Sink
from kernelsvm._runtime.primitives cimport LANES, pieces, real, round_up
from kernelsvm._solver.kernel_cache cimport charged_sweep

from kernelsvm._runtime import costs

cdef double GATHER_CYCLES = costs.CACHE_GATHER_CYCLES

cdef enum:
    # One task fills this many rows of a block, so that their mirror images are whole cache lines.
    STRIPE = 16


cdef class BlockMaker:
    """Makes blocks for the points of `cache`, in float32 or float64.

    If there is a `stored` kernel, the cache holds no rows.
    """

    def __init__(self, KernelCache cache, StoredKernel stored, bint float32):
        self.cache, self.stored, self.fresh = cache, stored, Buffer()
        self.columns = cache.K.columns(None, cache.threads, float32)
        self.gathers = float32 == cache.float32 and self.columns.entry_cycles > GATHER_CYCLES

    cdef int fill(self, const Index* positions, Index count, char* out, Index stride) except -1 nogil:
        """Write K[positions, positions] to `out`, whose rows are `stride` values apart and hold whole panels."""
        cdef Index k
        self.positions, self.count = positions, count
        self.out, self.stride = out, stride
        self.missed.clear()
        self.missed_number.resize(count)
        for k in range(count):
            if self.gathers and self.cache.holds(positions[k]):
                self.missed_number[k] = -1
            else:
                self.missed_number[k] = self.missed.size()
                self.missed.push_back(self.cache.rows[positions[k]])
        if self.stored is not None and self.stored.serves(self.columns, count):
            return self.stored.fill(self.missed.data(), count, out, stride, self.columns.ops.itemsize)
        if <Index>self.missed.size() == count:
            return self.compute_missed(out)
        self.compute_missed(self.fresh.reserve(self.missed.size() * stride * self.columns.ops.itemsize))
        cdef double cycles = GATHER_CYCLES * (count - self.missed.size()) * count / 2
        self.cache.stats.cycles += cycles
        return self.cache.threads.run(assemble_task, <void*>self, pieces(count, STRIPE), cycles)

    cdef int compute_missed(self, char* out) except -1 nogil:
        """Write K[missed, missed] to `out`."""
        cdef Index k, count = self.missed.size()
        cdef vector[char*] destinations
        if not count:
            return 0
        destinations.resize(count)
        for k in range(count):
            destinations[k] = out + k * self.stride * self.columns.ops.itemsize
        self.columns.set_targets(self.missed.data(), count)
        cdef Sink sink = Sink(NULL, NULL, destinations.data(), round_up(count, LANES), True)
        return charged_sweep(self.columns, self.missed.data(), count, sink, self.cache.stats)


cdef void assemble_task(void* maker, Index task, int thread) noexcept nogil:
    if (<BlockMaker>maker).cache.float32:
        assemble(<BlockMaker>maker, (<BlockMaker>maker).cache.float32_slots, task * STRIPE)
    else:
        assemble(<BlockMaker>maker, (<BlockMaker>maker).cache.float64_slots, task * STRIPE)


cdef void assemble(BlockMaker maker, real[:, ::1] cached, Index first) noexcept nogil:
    """Fill a stripe of the block from the diagonal on, and its mirror image. Each pair is read from one row."""
    cdef Index i, j, count = maker.count, stride = maker.stride, last = min(first + <Index>STRIPE, count)
    cdef const Index* positions = maker.positions
    cdef const Index* number = maker.missed_number.data()
    cdef real* out = <real*>maker.out
    cdef const real* row
    cdef Index[STRIPE] uncached
    cdef Index n_uncached = 0
    for i in range(first, last):
        if number[i] < 0:
            row = &cached[maker.cache.slot_of[positions[i]], 0]
            for j in range(first, count):
                out[i * stride + j] = row[positions[j]]
        else:
            uncached[n_uncached] = i
            n_uncached += 1
    # The entries of the other rows lie in their columns' cached rows, or else among the fresh values.
    for j in range(first, count if n_uncached else 0):
        if number[j] < 0:
            row = &cached[maker.cache.slot_of[positions[j]], 0]
            for i in uncached[:n_uncached]:
                out[i * stride + j] = row[positions[i]]
        else:
            row = <const real*>maker.fresh.data + number[j] * stride
            for i in uncached[:n_uncached]:
                out[i * stride + j] = row[number[i]]
    for j in range(first, count):
        for i in range(first, min(j, last)):
            out[j * stride + i] = out[i * stride + j]
