from kernelsvm._runtime.primitives cimport Index, Primitives, Task

cdef const Primitives* primitives(bint float32) noexcept nogil
cdef double now() noexcept nogil


# Memory in which each thread has a part of its own. The parts begin `stride` bytes apart.
cdef struct Scratch:
    char* data
    Index stride


cdef inline char* own_part(Scratch scratch, int thread) noexcept nogil:
    return scratch.data + thread * scratch.stride


cdef class Buffer:
    cdef char* data
    cdef void* allocation
    cdef Index capacity

    cdef char* reserve(self, Index n_bytes) except NULL nogil
    cdef int divide(self, Scratch* scratch, int n_threads, Index n_bytes) except -1 nogil


cdef class Threads:
    cdef readonly int size
    cdef public int leaders
    cdef public bint cancelled
    cdef public double deadline
    cdef unsigned long owner
    cdef double next_poll

    cdef int poll(self) except -1 nogil
    cdef int run(self, Task task, void* context, Index count, double cycles) except -1 nogil


cdef Index spaced(Index n_bytes) noexcept nogil
cdef Index share_size(double cycles_each) noexcept nogil
cdef Index count_shares(double work, double least_work, Index most) noexcept nogil
