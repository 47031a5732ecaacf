"""Compare a square matrix with its transpose, in one pass along its rows.

Reading a large matrix down its columns takes several times as long as a fit. So K v - K' v is formed for a random v,
as in Freivalds' test, and only the rows where that is largest are compared with their columns.
"""

import numpy as np

from kernelsvm._runtime.core cimport Threads, primitives
from kernelsvm._runtime.primitives cimport PRODUCT, Index, Primitives, pieces, real

from kernelsvm._runtime import costs

cdef const Primitives* ops = primitives(False)
# This many rows are compared with their columns, and the pass is made in this many shares.
cdef Index SUSPECTS = 64, SHARES = 16
# A row whose sum is below this share of the limit is no suspect. A larger difference could hide there only by
# cancelling this well against others, in its column's sum too.
cdef double INNOCENT_SHARE = 1e-4


# Each share has two vectors of n values in `memory`: its part of K v - K' v, and room for a row in float64.
cdef struct Pass:
    const void* K
    bint is_double
    Index n
    const double* v
    double* memory


def asymmetry(K, double limit, Threads threads):
    """Return the largest ``|K[i, j] - K[j, i]|`` in the rows that may exceed `limit`. It is finite only if K is."""
    suspects = slice(None)
    if len(K) > SUSPECTS:
        v = np.random.default_rng(0).uniform(1, 2, len(K))
        skew = skew_product[double](K, v, threads) if K.dtype == np.float64 else skew_product[float](K, v, threads)
        # NaN sorts last, so its rows are among these.
        suspects = np.argsort(np.abs(skew))[-SUSPECTS:]
        suspects = suspects[~(np.abs(skew[suspects]) < INNOCENT_SHARE * limit)]
    return float(np.abs(K[suspects] - K[:, suspects].T).max(initial=0))


cdef skew_product(const real[:, ::1] K, const double[::1] v, Threads threads):
    cdef Index n = K.shape[0]
    cdef double[:, :, ::1] memory = np.zeros((SHARES, 2, n))
    cdef Pass job = Pass(&K[0, 0], real is double, n, &v[0], &memory[0, 0, 0])
    cdef double cycles = costs.READ_CYCLES_PER_BYTE * sizeof(real) * n * n
    with nogil:
        threads.run(pass_task, &job, SHARES, cycles)
    return memory.base[:, 0].sum(axis=0)


cdef void pass_task(void* context, Index share, int thread) noexcept nogil:
    cdef const Pass* job = <const Pass*>context
    cdef Index i, j, n = job.n, size = pieces(n, SHARES)
    cdef double* skew = job.memory + 2 * share * n
    cdef double* widened = skew + n
    cdef const double* row = widened
    cdef double dot
    for i in range(share * size, min((share + 1) * size, n)):
        if job.is_double:
            row = <const double*>job.K + i * n
        else:
            for j in range(n):
                widened[j] = (<const float*>job.K)[i * n + j]
        ops.dense_row(PRODUCT, job.v, row, 1, n, &dot)
        ops.add_multiple(skew, row, n, -job.v[i])
        skew[i] += dot
