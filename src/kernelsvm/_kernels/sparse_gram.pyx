"""The Gram matrix of long sparse rows, a line at a time.

A row adds to every line for which it has a value, so going row by row would write all over a matrix that fits no cache.
Here the stored values are first sorted by column. Each line is then summed by one thread, in the order of the rows.
"""

import numpy as np

from libc.stdint cimport int32_t, int64_t

from kernelsvm._kernels.points cimport find_column_starts, values_in_rows
from kernelsvm._kernels.sparse_rows cimport add_values
from kernelsvm._runtime.primitives cimport prefetch

cdef enum:
    # The rows that a line needs lie anywhere, so each is fetched this many values ahead.
    AHEAD = 4


# This is a stored value: its row's number among those chosen, and its place within that row.
cdef struct Entry:
    int32_t number, place


# Column j has the entries from `starts[j]` up to `starts[j + 1]`.
cdef struct Job:
    const Matrix* X
    double bias
    const Index* rows
    const double* weights
    const Entry* entries
    const int64_t* starts
    double* gram
    Index stride


cdef add_gram_by_lines(const Matrix* X, double bias, const Index[::1] rows, const double[::1] weights,
                       double[:, ::1] gram, Threads threads):
    """Do as `Design.add_gram`, for fewer than 2 ** 31 rows."""
    cdef Index i, k, first, d = X.n_features, n_values = values_in_rows(X, &rows[0], rows.shape[0])
    cdef int64_t[::1] starts = np.zeros(d + 2, np.int64)
    cdef int32_t[:, ::1] room = np.empty((n_values + 1, 2), np.int32)
    cdef Entry* entries = <Entry*>&room[0, 0]
    cdef Job job = Job(X, bias, &rows[0], &weights[0], entries, &starts[0], &gram[0, 0], gram.shape[1])
    with nogil:
        # Each starts[column + 1] begins at its column's start, and advances to its end.
        find_column_starts(X, &rows[0], rows.shape[0], &starts[1])
        for i in range(rows.shape[0]):
            gram[d, d] += weights[i] * bias * bias
            first = X.starts[rows[i]]
            for k in range(first, X.starts[rows[i] + 1]):
                entries[starts[X.columns[k] + 1]] = Entry(<int32_t>i, <int32_t>(k - first))
                starts[X.columns[k] + 1] += 1
        threads.run(line_task, &job, d, <double>n_values * n_values / max(rows.shape[0], 1))


cdef void line_task(void* context, Index column, int thread) noexcept nogil:
    cdef const Job* job = <const Job*>context
    cdef const Matrix* X = job.X
    cdef double* line = job.gram + column * job.stride
    cdef double weighted, total = 0
    cdef Index k, at, end = job.starts[column + 1]
    cdef Entry entry
    for k in range(job.starts[column], end):
        entry = job.entries[min(k + AHEAD, end - 1)]
        at = X.starts[job.rows[entry.number]] + entry.place
        prefetch(X.values + at)
        prefetch(X.columns + at)
        entry = job.entries[k]
        at = X.starts[job.rows[entry.number]] + entry.place
        weighted = job.weights[entry.number] * X.values[at]
        add_values(X, at, X.starts[job.rows[entry.number] + 1], weighted, line)
        total += weighted
    line[X.n_features] += total * job.bias
