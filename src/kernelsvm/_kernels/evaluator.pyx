"""Kernel expansions evaluated at new points, and the one-vs-one vote among their outputs.

A panel of queries meets every centre while it is in cache, so memory does not grow with queries x centres.
"""

import numpy as np

cimport cython
from libc.math cimport NAN, fabs, isfinite, pow, sqrt
from libc.stdint cimport int32_t
from libc.string cimport memset
from libcpp.vector cimport vector

from kernelsvm._kernels.points cimport Matrix, Points
from kernelsvm._kernels.tiles.tiler cimport Packed, Panel, Tiler
from kernelsvm._runtime.core cimport Buffer, Scratch, Threads, own_part
from kernelsvm._runtime.primitives cimport CACHE_LINE, LANES, REGISTER_ROWS, TILE_ROWS, Index, pieces, round_up

from kernelsvm._runtime import costs
from kernelsvm._runtime.fast_paths import is_on

cdef double MULTIPLY_ADD_CYCLES = costs.MULTIPLY_ADD_CYCLES

cdef enum:
    UNSURE = -1


# A stretch of weights that lie in one output and one tile.
cdef struct Run:
    Index output, begin, end


# The state of one call. It is kept apart from the evaluator, which many threads may call at once.
cdef struct Call:
    void* evaluator
    const Matrix* queries
    Scratch scratch
    # One of these two receives the result, and the other is NULL.
    double* values
    Index* winners


@cython.final
cdef class Evaluator:
    """Computes f_p(x) = sum_j weights[p, j] K(x, centre_j) + intercept[p] for every output p.

    Parameters
    ----------
    tiler : Tiler
        Over the centres.
    weights : CSR matrix of shape (n_outputs, n_centres)
        With sorted indices.
    intercept : ndarray of shape (n_outputs,)
    read : callable or None
        Turns queries into `Points` like the tiler's own. None takes them as they are.
    bound : Float32Bound, optional
        Bounds the tiler's rounding error, so that a vote can tell when it is unsure. The last row of `weights` is
        then not an output but the bound's mass.
    n_ballots : int
        The outputs are those of so many classifiers, one after another, and each has a vote of its own.
    may_decline : bool
        A query to which the tiler gives an infinite norm is left open: its first value is NaN, and its vote unsure.
    """

    cdef Tiler tiler
    cdef object read
    cdef bint may_decline
    # There is a sum for each output, and one for the mass. A vote takes its outputs as the pairs of `n_classes`.
    cdef Index n_outputs, n_sums, n_ballots, n_classes
    cdef const Index[::1] centres
    cdef const double[::1] intercept
    # These are the weights in CSR form, and the row that each one's centre has in its tile.
    cdef const Index[::1] starts, columns
    cdef const double[::1] weights
    cdef const int32_t[::1] row_in_tile
    # Each tile has a list of runs.
    cdef vector[vector[Run]] runs
    # If many outputs each weigh every centre, these are the weights with a row for each centre, and there are no runs.
    cdef const double[:, ::1] by_centre
    # These are the fields of the bound, if there is one.
    cdef bint has_bound
    cdef double base, growth, power, least_mass
    cdef const double[::1] most_mass

    def __init__(self, Tiler tiler, weights, const double[::1] intercept, read, bound=None, Index n_ballots=1,
                 bint may_decline=False):
        self.tiler, self.read, self.n_ballots = tiler, read, n_ballots
        self.may_decline = may_decline or bound is not None
        self.intercept = intercept
        self.n_outputs, self.n_sums = intercept.shape[0], weights.shape[0]
        # This solves n_outputs / n_ballots = n_classes (n_classes - 1) / 2.
        self.n_classes = 1 + <Index>sqrt(2 * self.n_outputs // n_ballots)
        self.centres = np.arange(weights.shape[1], dtype=np.intp)
        self.tiler.load(&self.centres[0], self.centres.shape[0])
        self.starts, self.columns = weights.indptr.astype(np.intp), weights.indices.astype(np.intp)
        self.weights, self.by_centre = weights.data, None
        is_full = self.n_sums >= REGISTER_ROWS and self.weights.shape[0] == self.n_sums * self.centres.shape[0]
        if is_full and tiler.ops.itemsize == sizeof(double) and is_on("full_weights"):
            self.by_centre = np.ascontiguousarray(weights.data.reshape(weights.shape).T)
        else:
            self.cut_into_runs()
        self.has_bound = bound is not None
        if self.has_bound:
            self.base, self.growth, self.power = bound.base, bound.growth, bound.power
            self.least_mass, self.most_mass = bound.least_mass, bound.most_mass

    cdef cut_into_runs(self):
        cdef const Index[::1] starts = self.starts, columns = self.columns
        cdef int32_t[::1] row_in_tile = np.empty(columns.shape[0], np.int32)
        cdef vector[vector[Run]] by_tile
        cdef Index output, k, tile
        by_tile.resize(self.tiler.n_tiles())
        for output in range(self.n_sums):
            k = starts[output]
            while k < starts[output + 1]:
                tile = columns[k] // TILE_ROWS
                by_tile[tile].push_back(Run(output, k, k))
                while k < starts[output + 1] and 0 <= columns[k] - tile * TILE_ROWS < TILE_ROWS:
                    row_in_tile[k] = <int32_t>(columns[k] - tile * TILE_ROWS)
                    k += 1
                by_tile[tile].back().end = k
        self.runs.swap(by_tile)
        self.row_in_tile = row_in_tile

    cdef Points points_of(self, X):
        return Points(X) if self.read is None else self.read(X)

    def values(self, X, Threads threads):
        """Return f, of shape (n_queries, n_outputs). Without threads, dense queries are taken one by one."""
        cdef Points queries = self.points_of(X)
        result = np.empty((queries.matrix.n_rows, self.n_outputs))
        cdef double[:, ::1] values = result
        self.evaluate(queries, threads, &values[0, 0], NULL)
        cdef Index row, p
        for row in range(0 if self.may_decline else values.shape[0]):
            for p in range(self.n_outputs):
                if not isfinite(values[row, p]):
                    raise OverflowError
        return result

    def winners(self, X, Threads threads):
        """Return the winning class of each query's ballots in turn, or -1 where rounding or overflow leaves it open."""
        cdef Points queries = self.points_of(X)
        result = np.empty(queries.matrix.n_rows * self.n_ballots, np.intp)
        cdef Index[::1] winners = result
        self.evaluate(queries, threads, NULL, &winners[0])
        return result

    cdef int evaluate(self, Points queries, Threads threads, double* values, Index* winners) except -1:
        cdef Call call = Call(<void*>self, &queries.matrix, Scratch(NULL, 0), values, winners)
        cdef Buffer memory = Buffer.__new__(Buffer)
        cdef Index n_panels = pieces(call.queries.n_rows, LANES)
        cdef double panel_cycles = LANES * (self.tiler.entry_cycles * (self.tiler.count + TILE_ROWS) + self.n_sums
                                            + MULTIPLY_ADD_CYCLES * self.weights.shape[0])
        self.tiler.check_queries(call.queries)
        if threads is None:
            assert self.tiler.row_bytes()
            memory.divide(&call.scratch, 1, self.tiler.row_bytes() + self.tally_bytes(1))
            with nogil:
                self.evaluate_rows(&call)
            return 0
        memory.divide(&call.scratch, threads.size,
                      self.tiler.packed_bytes + self.tiler.scratch_bytes + self.tally_bytes(LANES))
        with nogil:
            threads.run(evaluate_task, &call, n_panels, panel_cycles * n_panels)
        return 0

    cdef Index tally_bytes(self, Index lanes) noexcept nogil:
        """Return the room for the sums, for two counts of votes per class, and for a product's last rows to spill."""
        return round_up((self.n_sums + 2 * self.n_classes + REGISTER_ROWS) * lanes * sizeof(double), CACHE_LINE)

    cdef void evaluate_rows(self, const Call* call) noexcept nogil:
        cdef double* sums = <double*>call.scratch.data
        cdef const double* kernel_row
        cdef Index row, p, k
        cdef double total
        for row in range(call.queries.n_rows):
            kernel_row = self.tiler.row(call.queries, row, call.scratch.data + self.tally_bytes(1))
            for p in range(self.n_outputs):
                total = 0
                for k in range(self.starts[p], self.starts[p + 1]):
                    total += self.weights[k] * kernel_row[self.columns[k]]
                sums[p] = total
            self.deliver(call, row, 1, 1, sums, NULL)

    cdef void evaluate_panel(self, const Call* call, Index index, int thread) noexcept nogil:
        cdef char* memory = own_part(call.scratch, thread)
        cdef double* sums = <double*>(memory + self.tiler.packed_bytes + self.tiler.scratch_bytes)
        cdef Index[LANES] rows
        cdef Index lane, t, position = index * LANES
        cdef Panel panel = Panel(call.queries, &rows[0], min(<Index>LANES, call.queries.n_rows - position), position,
                                 <Packed*>memory, memory + self.tiler.packed_bytes)
        cdef bint any_can_settle = False
        for lane in range(LANES):
            rows[lane] = position + lane
        self.tiler.pack(&panel)
        memset(sums, 0, round_up(self.n_sums, REGISTER_ROWS) * LANES * sizeof(double))
        for lane in range(panel.count):
            if self.may_decline and not isfinite(panel.packed.norms[lane]):
                sums[lane] = NAN
            else:
                any_can_settle = True
        for t in range(self.tiler.n_tiles() if any_can_settle else 0):
            self.add_tile(t, self.tiler.tile(&panel, t * TILE_ROWS), panel.count, sums)
        self.deliver(call, position, panel.count, LANES, sums, panel.packed.norms)

    cdef void add_tile(self, Index t, const void* tile, Index n_lanes, double* sums) noexcept nogil:
        cdef Run run
        if self.by_centre is not None:
            self.tiler.ops.add_products(&self.by_centre[t * TILE_ROWS, 0], self.n_sums, tile, LANES,
                                        self.tiler.tile_rows(t * TILE_ROWS), self.n_sums, sums, LANES, n_lanes)
            return
        for run in self.runs[t]:
            self.tiler.ops.add_rows(tile, LANES, &self.row_in_tile[run.begin], &self.weights[run.begin],
                                    run.end - run.begin, LANES, sums + run.output * LANES)

    cdef void deliver(self, const Call* call, Index position, Index count, Index stride, double* sums,
                      const double* norms) noexcept nogil:
        """Write out the results for `count` queries from `sums[output * stride + lane]`."""
        cdef Index lane, group, p, ballot
        cdef double* values
        if call.winners:
            for ballot in range(self.n_ballots):
                self.vote(ballot, count, stride, sums, norms, call.winners + position * self.n_ballots + ballot)
            return
        # The sums of a group of outputs stay in cache until every lane has been read.
        for group in range(pieces(self.n_outputs, TILE_ROWS)):
            for lane in range(count):
                values = call.values + (position + lane) * self.n_outputs
                for p in range(group * TILE_ROWS, min(self.n_outputs, (group + 1) * TILE_ROWS)):
                    values[p] = sums[p * stride + lane] + self.intercept[p]

    cdef void vote(self, Index ballot, Index count, Index stride, double* sums, const double* norms,
                   Index* winners) noexcept nogil:
        """The output for classes i < j votes for j if it is negative, else for i. The first of equals wins."""
        # These count the votes that each class has surely won, and those that it has surely lost.
        cdef double* won = sums + self.n_sums * stride
        cdef double* lost = won + self.n_classes * stride
        cdef double[LANES] factor, mass, finite
        cdef Index lane, i, j, p = ballot * self.n_outputs // self.n_ballots
        cdef double value, error, most_mass, for_i, for_j
        memset(won, 0, 2 * self.n_classes * stride * sizeof(double))
        for lane in range(count):
            factor[lane], mass[lane], finite[lane] = 0, 0, 0
            if self.has_bound:
                factor[lane] = pow(self.base + self.growth * norms[lane], self.power)
                mass[lane] = self.least_mass + fabs(sums[self.n_outputs * stride + lane])
        for i in range(self.n_classes):
            for j in range(i + 1, self.n_classes):
                most_mass = self.most_mass[p] if self.has_bound else 0
                for lane in range(count):
                    value = sums[p * stride + lane] + self.intercept[p]
                    error = factor[lane] * min(mass[lane], most_mass)
                    for_i, for_j = 1.0 if value >= error else 0.0, 1.0 if value < -error else 0.0
                    won[i * stride + lane] += for_i
                    lost[j * stride + lane] += for_i
                    won[j * stride + lane] += for_j
                    lost[i * stride + lane] += for_j
                    # This stays zero unless a value is infinite or NaN.
                    finite[lane] += value - value
                p += 1
        for lane in range(count):
            winners[lane * self.n_ballots] = UNSURE
            if finite[lane] == 0:
                winners[lane * self.n_ballots] = sure_winner(won + lane, lost + lane, self.n_classes, stride)


cdef inline Index sure_winner(const double* won, const double* lost, Index n_classes, Index stride) noexcept nogil:
    """Return the leading class, unless another could beat it by winning all of its open votes."""
    cdef Index c, best = 0
    cdef double possible
    for c in range(n_classes):
        if won[c * stride] > won[best * stride]:
            best = c
    for c in range(n_classes):
        possible = n_classes - 1 - lost[c * stride]
        if c != best and (possible >= won[best * stride] if c < best else possible > won[best * stride]):
            return UNSURE
    return best


cdef void evaluate_task(void* call, Index index, int thread) noexcept nogil:
    (<Evaluator>(<Call*>call).evaluator).evaluate_panel(<Call*>call, index, thread)
