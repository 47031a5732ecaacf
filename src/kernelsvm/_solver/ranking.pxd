# Variables ranked by a key, where the least is the best. Each round ranks thousands of them on one thread.

from libc.stdint cimport uint32_t, uint64_t
from libc.string cimport memcpy
from libcpp.vector cimport vector

from kernelsvm._runtime.primitives cimport Index

# The high half holds the key to six digits, and the low half the variable. So no two are equal, and one comparison of
# integers orders them.
ctypedef uint64_t Ranked


cdef inline Ranked ranked(double key, Index v) noexcept nogil:
    cdef uint64_t bits, sign = <uint64_t>1 << 63
    memcpy(&bits, &key, sizeof(bits))
    # This makes the bits count up from the most negative number to the most positive.
    bits = ~bits if bits & sign else bits | sign
    return bits >> 32 << 32 | <uint32_t>v


cdef inline Index variable_of(Ranked entry) noexcept nogil:
    return <uint32_t>entry


cdef inline int keep_best(vector[Ranked]& entries, Index wanted) except -1 nogil:
    """Drop all but the `wanted` best, by Hoare's selection. `nth_element` mispredicts half of its branches."""
    cdef Index k, split, begin = 0, end = entries.size()
    cdef Ranked* values = entries.data()
    cdef Ranked pivot, value
    while begin < wanted < end:
        # Sorted data would defeat a pivot from a fixed place, so the place is a hash of the last entry.
        k = begin + <uint32_t>(values[end - 1] * 0x9E3779B97F4A7C15ULL >> 32) % <uint32_t>(end - begin)
        pivot, values[k], split = values[k], values[end - 1], begin
        for k in range(begin, end - 1):
            value, values[k] = values[k], values[split]
            values[split] = value
            split += value < pivot
        values[end - 1] = values[split]
        values[split] = pivot
        if split < wanted:
            begin = split + 1
        else:
            end = split
    entries.resize(min(max(wanted, 0), <Index>entries.size()))
    return 0
