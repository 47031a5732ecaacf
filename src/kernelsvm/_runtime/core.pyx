"""What compiled code runs on: the chosen instruction set, aligned memory and threads."""

import os

import numpy as np

from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport INFINITY

from kernelsvm._runtime.primitives cimport (
    CACHE_LINE, LANES, Poll, monotonic_seconds, parallel_for, round_up, tier_name, tier_primitives,
)

from kernelsvm._runtime import costs


cdef extern from "pythread.h" nogil:
    unsigned long PyThread_get_thread_ident()

cdef extern from "_runtime/native/spare.h" namespace "kernelsvm" nogil:
    void* take_memory(Index n_bytes)
    void give_memory(void* block, Index n_bytes)

PANEL_SIZE = LANES

# Checking for Ctrl-C this often is prompt to a person, and seldom contends for the GIL.
cdef double POLL_SECONDS = 0.05
# A core fetches past the end of what it reads. Without this gap, it would take the next thread's cache lines away.
cdef Index GAP_BYTES = 4096
cdef double TASK_CYCLES = costs.TASK_CYCLES, GRAIN_CYCLES = costs.GRAIN_CYCLES


def available_tiers():
    """Return the instruction sets that this CPU can run, best first."""
    names = []
    while tier_name(len(names)):
        names.append(tier_name(len(names)).decode())
    return names


TIER = os.environ.get("KERNELSVM_SIMD") or available_tiers()[0]
if TIER not in available_tiers():
    raise ValueError(f"KERNELSVM_SIMD is {TIER!r}, but this CPU runs only {', '.join(available_tiers())}.")
cdef int tier = available_tiers().index(TIER)


cdef const Primitives* primitives(bint float32) noexcept nogil:
    return tier_primitives(tier, float32)


cdef double now() noexcept nogil:
    return monotonic_seconds()


def clock():
    """Return the time in seconds on the clock that deadlines are set by."""
    return now()


cdef Index spaced(Index n_bytes) noexcept nogil:
    """Return how far apart to lay blocks of this size, if different threads write to them."""
    return round_up(n_bytes, CACHE_LINE) + GAP_BYTES


cdef Index share_size(double cycles_each) noexcept nogil:
    """Return how many items of the given cost are worth handing to a thread."""
    return 1 + <Index>(TASK_CYCLES / (1 + cycles_each))


cdef Index count_shares(double work, double least_work, Index most) noexcept nogil:
    """Return how many shares of `least_work` or more to make: a power of two, as thread counts tend to be."""
    cdef Index count = 1
    while 2 * count <= min(<double>most, work / least_work):
        count *= 2
    return count


def aligned_matrix(allocate, Index n_rows, Index n_columns, dtype=np.float64):
    """Return what `np.zeros` or `np.empty` would, but starting on a cache line, so that no vector straddles two."""
    cdef Index size = n_rows * n_columns
    memory = allocate(size + CACHE_LINE, dtype)
    cdef const unsigned char[::1] raw = memory.view(np.uint8)
    cdef Index start = (CACHE_LINE - <size_t>&raw[0] % CACHE_LINE) // <Index>memory.itemsize
    return memory[start:start + size].reshape(n_rows, n_columns)


cdef class Buffer:
    """Scratch memory, aligned to a cache line, that can grow without the GIL."""

    cdef char* reserve(self, Index n_bytes) except NULL nogil:
        """Return room for `n_bytes`. The contents are lost if it has to grow."""
        if n_bytes > self.capacity or not self.data:
            give_memory(self.allocation, self.capacity + CACHE_LINE)
            self.data = NULL
            self.allocation = take_memory(n_bytes + CACHE_LINE)
            if not self.allocation:
                with gil:
                    raise MemoryError(f"Could not allocate {n_bytes / 2**20:.0f} MB of working memory.")
            self.data = <char*>self.allocation + CACHE_LINE - <size_t>self.allocation % CACHE_LINE
            self.capacity = n_bytes
        return self.data

    cdef int divide(self, Scratch* scratch, int n_threads, Index n_bytes) except -1 nogil:
        """Make `scratch` a view of this buffer, with room for `n_bytes` on each thread."""
        scratch.stride = spaced(n_bytes)
        scratch.data = self.reserve((n_threads - 1) * scratch.stride + n_bytes)
        return 0

    def __dealloc__(self):
        give_memory(self.allocation, self.capacity + CACHE_LINE)


class Cancelled(Exception):
    """Another thread of the same call failed or was interrupted."""


class OutOfTime(Exception):
    """The work was abandoned, because its deadline had passed."""


cdef int poll_threads(void* threads) except -1 nogil:
    # The pool hands -1 back to `Threads.run`, with the exception still set.
    return (<Threads>threads).poll()


cdef class Threads:
    """The threads that one call may use, and the means to stop them.

    Attributes
    ----------
    size : int
        The most threads that may run at once.
    leaders : int
        How many of them are Python threads busy with problems of their own. The rest help through the pool.
    cancelled : bool
        Set to make every leader stop.
    deadline : float
        The time on the `clock` after which work is abandoned.
    """

    def __cinit__(self, int size):
        self.size, self.leaders = size, 1
        self.deadline = INFINITY
        self.owner = PyThread_get_thread_ident()
        self.next_poll = now() + POLL_SECONDS

    cdef int poll(self) except -1 nogil:
        """Raise on Ctrl-C, on cancellation, or past the deadline."""
        if self.cancelled:
            with gil:
                raise Cancelled
        if self.deadline < INFINITY and now() > self.deadline:
            with gil:
                raise OutOfTime
        if PyThread_get_thread_ident() == self.owner and now() > self.next_poll:
            with gil:
                PyErr_CheckSignals()
            self.next_poll = now() + POLL_SECONDS
        return 0

    cdef int run(self, Task task, void* context, Index count, double cycles) except -1 nogil:
        """Run `count` tasks that take about `cycles` in all. Short tasks are handed out several at a time."""
        cdef int n_threads = <int>min(self.size - max(self.leaders, 1) + 1, 1 + cycles / TASK_CYCLES)
        cdef Index grain = 1 + <Index>(GRAIN_CYCLES / (1 + cycles / max(count, 1)))
        return parallel_for(task, context, count, grain, n_threads, <Poll>poll_threads, <void*>self)
