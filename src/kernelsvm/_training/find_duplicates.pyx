"""Which points of a problem are repeats of earlier ones."""

import numpy as np

from libc.stdint cimport int32_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memcmp, memcpy

from kernelsvm._kernels.points cimport Matrix, Points
from kernelsvm._runtime.primitives cimport Index

cdef uint64_t GOLDEN_RATIO = 0x9E3779B97F4A7C15ULL  # Knuth's multiplicative hash
cdef size_t HASHED_WORDS = 32  # of a long row. Its norm stands for the rest.
cdef Index PROBES = 8  # a repeat that is missed only costs time, so a crowded table is not searched further


cdef struct Bytes:
    const uint8_t* start
    size_t length


def first_occurrences(Points points, const double[::1] norms, const Index[::1] rows, const double[::1] y):
    """Return, for each of `rows`, the position of the first with the same point and the same y."""
    cdef Index k, probe, place, n = rows.shape[0]
    cdef int bits = int(2 * n).bit_length()
    cdef int32_t[::1] table = np.full((1 << bits) + PROBES, -1, np.int32)
    cdef uint64_t[::1] hashes = np.empty(n, np.uint64)
    cdef Index[::1] first = np.arange(n, dtype=np.intp)
    cdef const Matrix* matrix = &points.matrix
    with nogil:
        for k in range(n):
            hashes[k] = mix(mix(0, values_of(matrix, rows[k])), columns_of(matrix, rows[k]))
            hashes[k] = mix(mix(hashes[k], bytes_of(&norms[rows[k]])), bytes_of(&y[k]))
        for k in range(n):
            for probe in range(PROBES):
                place = (hashes[k] >> (64 - bits)) + probe
                if table[place] < 0:
                    table[place] = k
                    break
                if (hashes[table[place]] == hashes[k] and y[table[place]] == y[k]
                        and are_equal(matrix, rows[table[place]], rows[k])):
                    first[k] = table[place]
                    break
    return first.base


cdef inline Bytes bytes_of(const double* value) noexcept nogil:
    return Bytes(<const uint8_t*>value, sizeof(double))


cdef inline Bytes values_of(const Matrix* points, Index row) noexcept nogil:
    if points.sparse:
        return Bytes(<const uint8_t*>(points.values + points.starts[row]),
                     (points.starts[row + 1] - points.starts[row]) * sizeof(double))
    cdef size_t length = points.n_features * (sizeof(double) if points.is_double else sizeof(float))
    return Bytes(<const uint8_t*>points.dense + row * length, length)


cdef inline Bytes columns_of(const Matrix* points, Index row) noexcept nogil:
    if not points.sparse:
        return Bytes(<const uint8_t*>points.dense, 0)
    return Bytes(<const uint8_t*>(points.columns + points.starts[row]),
                 (points.starts[row + 1] - points.starts[row]) * sizeof(int32_t))


cdef inline uint64_t mix(uint64_t seed, Bytes data) noexcept nogil:
    """Each word's term is independent of the others', so the loop runs at the speed of memory."""
    cdef uint64_t word, total = seed, salt = 0
    cdef uint32_t tail = 0
    cdef size_t k
    for k in range(min(data.length // 8, HASHED_WORDS)):
        memcpy(&word, data.start + 8 * k, 8)
        salt += GOLDEN_RATIO
        total += scramble(word + salt)
    if data.length % 8:
        memcpy(&tail, data.start + data.length - 4, 4)
    return scramble(total + tail) * GOLDEN_RATIO


cdef inline uint64_t scramble(uint64_t word) noexcept nogil:
    word = (word ^ word >> 32) * GOLDEN_RATIO
    return word ^ word >> 29


cdef bint are_equal(const Matrix* points, Index a, Index b) noexcept nogil:
    return equal(values_of(points, a), values_of(points, b)) and equal(columns_of(points, a), columns_of(points, b))


cdef inline bint equal(Bytes a, Bytes b) noexcept nogil:
    return a.length == b.length and (not a.length or memcmp(a.start, b.start, a.length) == 0)
