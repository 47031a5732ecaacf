"""The losses of a problem's rows: their slopes, their curvature, and their course along a line.

A row has one hinge, or two in regression, each a function of its excess e. The slope of a hinge is a share of the
row's cost. For a squared hinge the share is 2 e where e is positive. A plain hinge is smoothed: its share rises evenly
from 0 to 1 as e goes from ``-smoothing / 2`` to ``smoothing / 2``. The slopes, with their signs, are the dual
variables beta.
"""

import numpy as np

cimport cython
from libc.math cimport INFINITY, copysign, fabs
from libc.string cimport memmove, memset

from kernelsvm._primal.state cimport INTERVALS, Sums, terms_of
from kernelsvm._runtime.core cimport Buffer, count_shares, primitives
from kernelsvm._runtime.primitives cimport Primitives

cdef const Primitives* ops = primitives(False)

cdef enum:
    # The rows are dealt into at most so many shares, of at least so many. Each has its own sums, which are added up
    # in order, so results do not depend on the number of threads.
    MOST_SHARES = 16
    SHARE_ROWS = 2048
    ROW_CYCLES = 25


cdef struct Line:
    # The slope at step t is the sum of `level - t * fall` over the entries up to t's interval.
    double[INTERVALS + 1] level
    double[INTERVALS + 1] fall


cdef struct Job:
    void* losses
    double smoothing, step, reach
    # The shares divide these positions.
    Index first, stop, n_shares
    # In an update, each share lists its rows from its own first position on. Rows of weights are `stride` apart.
    Index* changed
    double* weights
    Index stride
    Index[MOST_SHARES] counts
    Sums[MOST_SHARES] sums
    # In a line search, each share has one of these.
    Line* lines


@cython.final
cdef class RowLosses:
    """The rows of a problem, with the beta that the last `update` gave them."""

    def __init__(self, objective, problem, Threads threads):
        self.terms, self.rows, self.y, self.costs = terms_of(objective), problem.rows, problem.y, problem.costs
        self.threads = threads
        self.middle = 0.0 if self.terms.squared else 0.5
        self.cap = INFINITY if self.terms.squared else 1.0
        cdef double[:, ::1] vectors = np.zeros((3, self.rows.shape[0]))
        self.f, self.change, self.beta = vectors[0], vectors[1], vectors[2]
        self.n_curved.resize(self.rows.shape[0])

    cdef Index update(self, State state, Index first, Index stop, Index* changed, double[:, ::1] weights) except -1:
        """Move the positions from `first` up to `stop` to the state's point, and add to its sums.

        List the rows whose beta `changed` or is on the curve of a smoothed hinge, and return their number. Each gets a
        column of `weights`, which is its multiple in the change of each of the state's pulls.
        """
        cdef Job job = new_job(self, state, first, stop)
        cdef Index share, k, offset, count = 0
        job.changed, job.weights, job.stride = changed, &weights[0, 0], weights.shape[1]
        with nogil:
            self.threads.run(update_share, &job, job.n_shares, ROW_CYCLES * (stop - first))
        for share in range(job.n_shares):
            state.sums.loss += job.sums[share].loss
            for k in range(2):
                state.sums.excesses[k] += job.sums[share].excesses[k]
            offset = start_of(&job, share) - first
            if offset != count:
                memmove(changed + count, changed + offset, job.counts[share] * sizeof(Index))
                for k in range(3):
                    memmove(&weights[k, count], &weights[k, offset], job.counts[share] * sizeof(double))
            count += job.counts[share]
        return count

    cdef set_slopes(self, State state):
        """Set the derivative of the smoothed loss at f + t * change, for evenly spaced t from 0 to the state's reach.

        It is piecewise linear in t. Each row adds its kinks to the intervals they fall in, so one pass gives all.
        """
        cdef Job job = new_job(self, state, 0, self.rows.shape[0])
        cdef Buffer memory = Buffer()
        cdef Line* lines = <Line*>memory.reserve(job.n_shares * sizeof(Line))
        cdef double* slopes = &state.slopes[0]
        cdef double level = 0, fall = 0
        cdef Index k
        job.lines = lines
        with nogil:
            self.threads.run(search_share, &job, job.n_shares, ROW_CYCLES * job.stop)
        for k in range(1, job.n_shares):
            ops.add_multiple(lines, lines + k, sizeof(Line) // sizeof(double), 1)
        for k in range(INTERVALS + 1):
            level += lines.level[k]
            fall += lines.fall[k]
            slopes[k] = level - fall * k / <double>INTERVALS


cdef Job new_job(RowLosses losses, State state, Index first, Index stop) noexcept:
    cdef Job job
    job.losses, job.smoothing, job.step, job.reach = <void*>losses, state.smoothing, state.step, state.reach
    job.first, job.stop, job.n_shares = first, stop, count_shares(stop - first, SHARE_ROWS, MOST_SHARES)
    return job


cdef inline Index start_of(const Job* job, Index share) noexcept nogil:
    return job.first + (job.stop - job.first) * share // job.n_shares


cdef void update_share(void* job, Index share, int thread) noexcept nogil:
    update_rows(<RowLosses>(<Job*>job).losses, <Job*>job, share)


cdef void search_share(void* job, Index share, int thread) noexcept nogil:
    search_rows(<RowLosses>(<Job*>job).losses, <Job*>job, share)


cdef void update_rows(RowLosses losses, Job* job, Index number) noexcept nogil:
    """Set f, beta and `n_curved` in one share of a job."""
    cdef Index i, count = 0, first = start_of(job, number), stop = start_of(job, number + 1), stride = job.stride
    cdef Index* changed = job.changed + (first - job.first)
    cdef double* weights = job.weights + (first - job.first)
    cdef int8_t* n_curved = losses.n_curved.data()
    cdef const Index* rows = &losses.rows[0]
    cdef const double* y = &losses.y[0]
    cdef const double* costs = &losses.costs[0]
    cdef double* f = &losses.f[0]
    cdef double* betas = &losses.beta[0]
    cdef double steepness = 1 / job.smoothing, epsilon = losses.terms.epsilon, middle = losses.middle, cap = losses.cap
    cdef double residual, side, excess, rise, share, varying, beta, old, upward
    cdef double loss = 0, positive = 0, negative = 0
    cdef int curved, far_curved
    cdef bint two_sided = losses.terms.two_sided, squared = losses.terms.squared
    if losses.has_change:
        ops.add_multiple(f + first, &losses.change[first], stop - first, job.step)
    # The loop has no branch that depends on the data, which would be mispredicted for every other row.
    for i in range(first, stop):
        residual = y[i] - f[i]
        side = copysign(1, residual) if two_sided else y[i]
        excess = side * residual - epsilon
        rise = excess * steepness
        share, curved = clip(middle + rise, cap), (rise > -middle) & (rise < cap - middle)
        varying = rise * curved
        if two_sided and not squared:
            # The hinge on the far side is curved too, if the smoothing is wider than the tube.
            rise = -(excess + 2 * epsilon) * steepness
            far_curved = rise > -middle
            share -= positive_part(middle + rise)
            varying -= rise * far_curved
            curved += far_curved
        beta, old = side * costs[i] * share, betas[i]
        upward = positive_part(beta)
        loss += costs[i] * positive_part(excess) * (excess if squared else 1)
        positive += upward * excess
        negative += (upward - beta) * excess
        betas[i], n_curved[i] = beta, curved
        changed[count] = rows[i]
        weights[count] = upward - positive_part(old)
        weights[stride + count] = (beta - upward) - (old - positive_part(old))
        weights[2 * stride + count] = varying = 0 if squared else side * costs[i] * varying
        count += (beta != old) | (varying != 0)
    job.counts[number], job.sums[number].loss = count, loss
    job.sums[number].excesses[0], job.sums[number].excesses[1] = positive, negative


cdef void search_rows(RowLosses losses, Job* job, Index number) noexcept nogil:
    """Set the line of one share of a job."""
    cdef Line* line = job.lines + number
    cdef Index i, k, first = start_of(job, number), stop = start_of(job, number + 1)
    cdef const double* y = &losses.y[0]
    cdef const double* f = &losses.f[0]
    cdef const double* change = &losses.change[0]
    cdef const double* costs = &losses.costs[0]
    cdef double steepness = 1 / job.smoothing, epsilon = losses.terms.epsilon, middle = losses.middle, cap = losses.cap
    cdef double side, start, end, drop, weight, reach = job.reach, level = 0, fall = 0
    cdef bint rising, full, two_sided = losses.terms.two_sided
    memset(line, 0, sizeof(Line))
    for k in range(1 + two_sided):
        for i in range(first, stop):
            side = 1 - 2 * k if two_sided else y[i]
            # Along the line, the share would go from `start` to `end` if it were not clipped.
            start = middle + (side * (y[i] - f[i]) - epsilon) * steepness
            drop = side * change[i] * (reach * steepness)
            end = start - drop
            weight = -side * change[i] * costs[i]
            rising, full = start > 0, start > cap
            level += weight * clip(start, cap)
            fall += weight * drop * (rising - full)
            if rising != (end > 0):
                add_kink(line, weight, start, drop)
            if full != (end > cap):
                add_kink(line, -weight, start - cap, drop)
    line.level[0], line.fall[0] = level, fall


cdef inline double positive_part(double x) noexcept nogil:
    return 0.5 * (x + fabs(x))


cdef inline double clip(double x, double cap) noexcept nogil:
    return min(positive_part(x), cap)


cdef inline void add_kink(Line* line, double weight, double start, double drop) noexcept nogil:
    """Switch the term ``weight * (start - t * drop)`` on or off at the t in [0, 1] where it is zero."""
    cdef double place = INTERVALS * start / drop
    cdef Index k = 1 + <Index>place if 0 <= place < INTERVALS else INTERVALS
    weight *= -copysign(1, drop)
    line.level[k] += weight * start
    line.fall[k] += weight * drop
