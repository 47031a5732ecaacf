"""The small factorisations that make the sparse factor W, one to a thread.

A patch has a kernel block A and rows F of the low-rank factor, its own group of rows last. With A - F F' = U'U,
its rows of W are the last columns of U^-1. BLAS would share each patch among its threads, which is slow at this size.
"""

import numpy as np

from libc.stdint cimport int32_t
from libc.string cimport memcpy, memset

from kernelsvm._linalg.cholesky cimport factorise_strided
from kernelsvm._runtime.primitives cimport (
    DEPTH, LANES, REGISTER_ROWS, TILE_ROWS, Index, Primitives, pieces, real, round_up,
)
from kernelsvm._runtime.core cimport Threads, primitives

# This is added to a stride that is a power of two, lest a column fall into one cache set.
cdef Index SKEW = 16
# Back substitution takes this many rows at a time.
cdef Index BAND = 4 * REGISTER_ROWS


cdef struct Job:
    const Primitives* ops
    # F has `rank` columns. A patch has up to `width` rows, of which up to `most_own` are its own group.
    Index rank, width, stride, most_own
    const void* F
    # For each patch, these hold its rows of F, and then how many of them there are and how many are its own.
    const Index* columns
    const Index* sizes
    const int32_t* every_row
    # For each patch, these hold -A, which becomes U, and its rows of W and of W F.
    void* blocks
    void* values
    void* whitened
    # Each thread has its own part of `scratch`, and each patch its own part of `weights`, which start as zeros.
    void* scratch
    double* weights
    unsigned char* failed


def whiten(Threads threads, F, blocks, columns, n_own):
    """Return each patch's rows of W, transposed, and of W F; or None if some A - F F' is not positive definite.

    F is C-ordered, and a multiple of PANEL_SIZE wide. `blocks` and `columns` list each patch's A and rows of F.
    """
    cdef Index count = len(blocks), rank = F.shape[1], most_own = round_up(max(n_own), LANES)
    cdef Index width = round_up(max(map(len, columns)), LANES), stride = width + SKEW
    if rank % LANES or not F.flags.c_contiguous:
        raise ValueError(f"F must be C-ordered and padded to a multiple of {LANES} columns.")
    negated, rows = np.zeros((count, width + TILE_ROWS, stride), F.dtype), np.zeros((count, width), np.intp)
    for index, (block, chosen) in enumerate(zip(blocks, columns)):
        np.negative(block, out=negated[index, : len(chosen), : len(chosen)])
        rows[index, : len(chosen)] = chosen
    sizes, every_row = np.array([*zip(map(len, columns), n_own)], np.intp), np.arange(width, dtype=np.int32)
    values, failed = np.zeros((count, width, most_own), F.dtype), np.zeros(count, np.uint8)
    whitened = np.zeros((count, most_own + TILE_ROWS, rank), F.dtype)
    scratch, weights = np.zeros((threads.size, stride * (rank + SKEW)), F.dtype), np.zeros((count, width + most_own))
    cdef Job job = Job(
        primitives(F.dtype == np.float32), rank, width, stride, most_own, address(F), <Index*>address(rows),
        <Index*>address(sizes), <int32_t*>address(every_row), address(negated), address(values), address(whitened),
        address(scratch), <double*>address(weights), <unsigned char*>address(failed),
    )
    with nogil:
        threads.run(patch_task, &job, count, <double>count * width * width * rank)
    if failed.any():
        return None
    return [(values[p, :size, :own], whitened[p, :own]) for p, (size, own) in enumerate(sizes)]


cdef void* address(array):
    return <void*><size_t>array.ctypes.data


cdef void patch_task(void* job, Index patch, int thread) noexcept nogil:
    if (<Job*>job).ops.itemsize == sizeof(float):
        solve_patch(<Job*>job, <const float*>(<Job*>job).F, patch, thread)
    else:
        solve_patch(<Job*>job, <const double*>(<Job*>job).F, patch, thread)


cdef void solve_patch(const Job* job, const real* F, Index patch, int thread) noexcept nogil:
    cdef Index i, k, piece, first, left, size = job.sizes[2 * patch], own = job.sizes[2 * patch + 1]
    cdef Index rank = job.rank, stride = job.stride
    cdef const Index* columns = job.columns + patch * job.width
    cdef real* U = <real*>job.blocks + patch * (job.width + TILE_ROWS) * stride
    cdef real* values = <real*>job.values + patch * job.width * job.most_own
    cdef real* gathered = <real*>job.scratch + thread * stride * (rank + SKEW)
    cdef double* weights = job.weights + patch * (job.width + job.most_own)
    for piece in range(rank // LANES):
        for i in range(size):
            for k in range(piece * LANES, (piece + 1) * LANES):
                gathered[k * stride + i] = F[columns[i] * rank + k]
    # The upper half of A - F F' is formed a band of rows at a time.
    for piece in range(pieces(size, TILE_ROWS)):
        first = piece * TILE_ROWS
        left = first - first % LANES
        add_product(job.ops, gathered + first, stride, gathered + left, stride, rank,
                    min(<Index>TILE_ROWS, size - first), size - left, U + first * stride + left, stride)
    for i in range(size):
        for k in range(i, size):
            U[i * stride + k] = -U[i * stride + k]
        memset(U + i * stride + size, 0, (stride - size) * sizeof(real))
    # The weights are still zero, so they serve as the least pivots.
    if factorise_strided[real](U, stride, size, weights, gathered, None):
        job.failed[patch] = True
        return
    invert_last_columns(job, U, size, own, values, gathered, weights)
    for i in range(size):
        memcpy(gathered + i * (rank + SKEW), F + columns[i] * rank, rank * sizeof(real))
    add_product(job.ops, values, job.most_own, gathered, rank + SKEW, size, own, rank,
                <real*>job.whitened + patch * (job.most_own + TILE_ROWS) * rank, rank)


cdef void invert_last_columns(const Job* job, const real* U, Index size, Index own, real* out, real* scratch,
                              double* weights) noexcept nogil:
    """Write the last `own` columns of U^-1 to `out`, which starts as zeros, by back substitution."""
    cdef Index band, first, last, i, k, width = job.most_own
    cdef double* sums = weights + job.width
    for band in range(pieces(size, BAND) - 1, -1, -1):
        first, last = band * BAND, min((band + 1) * BAND, size)
        # One product brings in all the rows after the band.
        for i in range(first, last):
            for k in range(last, size):
                scratch[(k - last) * BAND + i - first] = -U[i * job.stride + k]
        add_product(job.ops, scratch, BAND, out + last * width, width, size - last, last - first, width,
                    out + first * width, width)
        for i in range(last - 1, first - 1, -1):
            for k in range(width):
                sums[k] = out[i * width + k]
            if i >= size - own:
                sums[i - (size - own)] += 1
            for k in range(i + 1, last):
                weights[k] = -U[i * job.stride + k]
            job.ops.add_rows(out, width, job.every_row + i + 1, weights + i + 1, last - i - 1, width, sums)
            for k in range(own):
                out[i * width + k] = <real>sums[k] * (1 / U[i * job.stride + i])


cdef void add_product(const Primitives* ops, const real* left, Index left_stride, const real* right, Index right_stride,
                      Index depth, Index count, Index width, real* out, Index out_stride) noexcept nogil:
    """out[:count, :width] += left[:depth, :count]' right[:depth, :width], with the width rounded up to LANES."""
    cdef Index layer, panel, first
    for layer in range(pieces(depth, DEPTH)):
        first = layer * DEPTH
        for panel in range(pieces(width, LANES)):
            ops.add_products(left + first * left_stride, left_stride, right + first * right_stride + panel * LANES,
                             right_stride, min(<Index>DEPTH, depth - first), count, out + panel * LANES, out_stride)
