"""Matrix products and triangular solves on the library's own threads, for C-ordered arrays of one precision.

BLAS would do, but its threads spin for a tenth of a second after each call, and take cores from the kernel work that
follows. Here, too, sums are formed in a fixed order, whatever the number of threads.
"""

import numpy as np

from libc.string cimport memcpy, memset

from kernelsvm._runtime.core cimport Buffer, Scratch, Threads, own_part, primitives
from kernelsvm._runtime.primitives cimport DEPTH, LANES, REGISTER_ROWS, TILE_ROWS, Task, pieces, round_up

from kernelsvm._runtime import costs

cdef double CYCLES_PER_BYTE = costs.MULTIPLY_ADD_CYCLES / sizeof(double)

cdef enum:
    # One task forms this many rows of a product in one panel of columns, which pays for copying that panel.
    TASK_ROWS = 4 * TILE_ROWS
    # Substitution takes this many rows at a time.
    BAND = 2 * REGISTER_ROWS


# `left` has `depth` rows and `height` columns. `right` has `depth` rows and `out` has `height`, of `width` columns.
cdef struct Job:
    const void* left
    const void* right
    void* out
    Index depth, height, width
    bint float32, upper
    # Each thread has `scratch_size` values of its own.
    Index scratch_size
    Scratch scratch


def add_product(real[:, ::1] out, const real[:, ::1] left, const real[:, ::1] right, Threads threads, bint upper=False):
    """out += left' right. With `upper`, only the upper triangle is sure to be changed."""
    if left.shape[0] != right.shape[0] or out.shape[0] != left.shape[1] or out.shape[1] != right.shape[1]:
        raise ValueError("The matrices do not match in size.")
    cdef Job job = Job(&left[0, 0], &right[0, 0], &out[0, 0], left.shape[0], out.shape[0], out.shape[1], real is float,
                       upper, (TASK_ROWS + DEPTH) * LANES, Scratch(NULL, 0))
    run(product_task, &job, pieces(job.height, TASK_ROWS), threads)


def product(A, B, Threads threads):
    """Return A B in float64. NumPy's BLAS would stall if the threads of SciPy's were spinning, and the reverse."""
    out = np.zeros((A.shape[0], B.shape[1]))
    if out.size and len(B):
        add_product(out, np.ascontiguousarray(A.T), np.ascontiguousarray(B), threads)
    return out


def forward_substitute(R, real[:, ::1] B, Threads threads):
    """B = R'^-1 B, for an upper triangular R."""
    if R.shape != (B.shape[0], B.shape[0]):
        raise ValueError("The matrices do not match in size.")
    cdef const real[:, ::1] negated = np.negative(R, order="C")
    cdef Job job = Job(&negated[0, 0], NULL, &B[0, 0], B.shape[0], B.shape[0], B.shape[1], real is float, False,
                       round_up(B.shape[0], BAND) * LANES, Scratch(NULL, 0))
    run(substitution_task, &job, 1, threads)


cdef run(Task task, Job* job, Index tasks_per_panel, Threads threads):
    cdef Index itemsize = primitives(job.float32).itemsize
    cdef Buffer memory = Buffer()
    cdef double cycles = CYCLES_PER_BYTE * itemsize * job.depth * job.height * job.width
    memory.divide(&job.scratch, threads.size, job.scratch_size * itemsize)
    with nogil:
        threads.run(task, job, tasks_per_panel * pieces(job.width, LANES), cycles)


cdef void product_task(void* context, Index task, int thread) noexcept nogil:
    cdef const Job* job = <const Job*>context
    if job.float32:
        add_block(job, task, <float*>own_part(job.scratch, thread))
    else:
        add_block(job, task, <double*>own_part(job.scratch, thread))


cdef void add_block(const Job* job, Index task, real* sums) noexcept nogil:
    cdef Index n_panels = pieces(job.width, LANES), row = task // n_panels * TASK_ROWS, column = task % n_panels * LANES
    cdef Index height = min(<Index>TASK_ROWS, (min(job.height, column + LANES) if job.upper else job.height) - row)
    cdef Index layer, first, depth, i, lane, n_lanes = min(<Index>LANES, job.width - column)
    cdef real* panel = sums + TASK_ROWS * LANES
    cdef real* out = <real*>job.out + row * job.width + column
    memset(sums, 0, TASK_ROWS * LANES * sizeof(real))
    for layer in range(pieces(job.depth, DEPTH) if height > 0 else 0):
        first = layer * DEPTH
        depth = min(<Index>DEPTH, job.depth - first)
        copy_panel(<const real*>job.right + first * job.width + column, job.width, depth, n_lanes, panel)
        add_strided_product(<const real*>job.left + first * job.height + row, job.height, panel, LANES, depth, height,
                            LANES, sums, LANES)
    for i in range(height):
        for lane in range(n_lanes):
            out[i * job.width + lane] += sums[i * LANES + lane]


cdef void substitution_task(void* context, Index task, int thread) noexcept nogil:
    cdef const Job* job = <const Job*>context
    if job.float32:
        substitute_panel(job, task, <float*>own_part(job.scratch, thread))
    else:
        substitute_panel(job, task, <double*>own_part(job.scratch, thread))


cdef void substitute_panel(const Job* job, Index task, real* panel) noexcept nogil:
    cdef Index band, first, i, k, n = job.height, n_lanes = min(<Index>LANES, job.width - task * LANES)
    cdef const real* negated = <const real*>job.left
    cdef real* out = <real*>job.out + task * LANES
    cdef real scale
    memset(panel, 0, job.scratch_size * sizeof(real))
    copy_panel(out, job.width, n, n_lanes, panel)
    for band in range(pieces(n, BAND)):
        first = band * BAND
        # One product brings in all the rows before the band.
        add_strided_product(negated + first, n, panel, LANES, first, min(<Index>BAND, n - first), LANES,
                            panel + first * LANES, LANES)
        for i in range(first, min(first + BAND, n)):
            for k in range(first, i):
                primitives(real is float).add_multiple(panel + i * LANES, panel + k * LANES, LANES, negated[k * n + i])
            scale = -1 / negated[i * n + i]
            for k in range(LANES):
                panel[i * LANES + k] *= scale
            memcpy(out + i * job.width, panel + i * LANES, n_lanes * sizeof(real))


cdef void copy_panel(const real* matrix, Index stride, Index n_rows, Index n_lanes, real* panel) noexcept nogil:
    cdef Index i
    for i in range(n_rows):
        memcpy(panel + i * LANES, matrix + i * stride, n_lanes * sizeof(real))
        memset(panel + i * LANES + n_lanes, 0, (LANES - n_lanes) * sizeof(real))


cdef void add_strided_product(const real* left, Index left_stride, const real* right, Index right_stride, Index depth,
                              Index count, Index width, real* out, Index out_stride) noexcept nogil:
    """out[:count, :width] += left[:depth, :count]' right[:depth, :width], in whole REGISTER_ROWS and LANES."""
    cdef Index layer, panel, first
    for layer in range(pieces(depth, DEPTH)):
        first = layer * DEPTH
        for panel in range(pieces(width, LANES)):
            primitives(real is float).add_products(
                left + first * left_stride, left_stride, right + first * right_stride + panel * LANES, right_stride,
                min(<Index>DEPTH, depth - first), count, out + panel * LANES, out_stride, LANES,
            )
