"""Square blocks of the kernel matrix: gathered from cached rows where that is faster, and otherwise computed."""

from kernelsvm._kernels.columns cimport Sink
from kernelsvm._runtime.primitives cimport LANES, pieces, real, round_up

cdef double GATHER_CYCLES = 12  # an entry of a cached row, read on its own
cdef Index STRIPE = 16  # rows of a block that one task fills: their mirror images are whole cache lines


cdef class BlockMaker:
    """Makes blocks for the points of `cache`, in its precision."""

    def __init__(self, KernelCache cache):
        self.cache, self.fresh = cache, Buffer()
        self.columns = cache.K.columns(None, cache.effort.threads, cache.float32)

    cdef int fill(self, const Index* positions, Index count, char* out, Index stride) except -1 nogil:
        """Write K[positions, positions] to `out`, whose rows are `stride` values apart and hold whole panels."""
        cdef bint gathers = self.columns.entry_cycles > GATHER_CYCLES
        cdef Index k
        self.positions, self.count, self.out, self.stride = positions, count, out, stride
        self.missed.clear()
        self.places.assign(count, -1)
        for k in range(count):
            if not (gathers and self.cache.row(positions[k])):
                self.places[k] = self.missed.size()
                self.missed.push_back(self.cache.rows[positions[k]])
        if <Index>self.missed.size() == count:
            return self.compute_missed(out)
        self.compute_missed(self.fresh.reserve(self.missed.size() * stride * self.cache.ops.itemsize))
        cdef double cycles = GATHER_CYCLES * (count - self.missed.size()) * count / 2
        self.cache.effort.cycles += cycles
        return self.cache.effort.threads.run(assemble_task, <void*>self, pieces(count, STRIPE), cycles)

    cdef int compute_missed(self, char* out) except -1 nogil:
        """Write K[missed, missed] to `out`."""
        cdef Index k, count = self.missed.size()
        if not count:
            return 0
        self.destinations.resize(count)
        for k in range(count):
            self.destinations[k] = out + k * self.stride * self.cache.ops.itemsize
        self.columns.set_targets(self.missed.data(), count)
        cdef Sink sink = Sink(NULL, NULL, self.destinations.data(), round_up(count, LANES))
        return self.cache.sweep(self.columns, self.missed.data(), count, sink)


cdef void assemble_task(void* maker, Index task, int thread) noexcept nogil:
    if (<BlockMaker>maker).cache.float32:
        assemble(<BlockMaker>maker, task * STRIPE, <float*>(<BlockMaker>maker).out)
    else:
        assemble(<BlockMaker>maker, task * STRIPE, <double*>(<BlockMaker>maker).out)


cdef void assemble(BlockMaker maker, Index first, real* out) noexcept nogil:
    """Fill a stripe of the block from the diagonal on, and its mirror image. Each pair is read from one row."""
    cdef const Index* positions = maker.positions
    cdef const Index* places = maker.places.data()
    cdef const real* fresh = <const real*>maker.fresh.data
    cdef const real* row
    cdef Index i, j, count = maker.count, stride = maker.stride, last = min(first + STRIPE, count)
    for i in range(first, last):
        if places[i] < 0:
            row = <const real*>maker.cache.row(positions[i])
            for j in range(first, count):
                out[i * stride + j] = row[positions[j]]
    for j in range(first, count):
        row = <const real*>maker.cache.row(positions[j])
        for i in range(first, last):
            if places[i] >= 0:
                out[i * stride + j] = row[positions[i]] if places[j] < 0 else fresh[places[j] * stride + places[i]]
        if j >= last:
            for i in range(first, last):
                out[j * stride + i] = out[i * stride + j]
