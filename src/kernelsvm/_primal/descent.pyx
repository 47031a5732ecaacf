"""Dual coordinate descent (Hsieh, Chang, Lin, Keerthi and Sundararajan, 2008; Ho and Lin, 2012, for regression).

Each step maximises the dual over one row's beta, and keeps w = Z' beta. It needs no matrix of features by features,
so it suits wide data. Several problems on the same rows go side by side, and share each visit to a row.

Between epochs, beta goes on by a growing share of its last move, as in Nesterov's method. That share starts again
from zero whenever the dual has fallen (O'Donoghue and Candes, 2015).
"""

import numpy as np

cimport cython
from libc.math cimport INFINITY, copysign, fabs
from libc.stdint cimport uint64_t
from libc.string cimport memcpy

from kernelsvm._kernels.design cimport Design, dense_dot, dense_row
from kernelsvm._kernels.points cimport Matrix
from kernelsvm._kernels.sparse_rows cimport sparse_add, sparse_adds, sparse_dot, sparse_dots
from kernelsvm._runtime.core cimport primitives
from kernelsvm._runtime.primitives cimport CACHE_LINE, SIDE_BY_SIDE, Index, Primitives, pieces, prefetch, round_up

from kernelsvm._runtime import costs
from kernelsvm._runtime.fast_paths import is_on

cdef const Primitives* ops = primitives(False)

cdef enum:
    ROWS_PER_POLL = 256
    # Rows come in a random order, so a row is fetched this many visits ahead, and what locates it earlier still.
    AHEAD = 4
    # The hardware fetches the rest of a dense row by itself.
    LINES_AHEAD = 16

GROUP_SIZE = SIDE_BY_SIDE
# A row is set aside once every beta is held at a bound by this share of the last epoch's largest violation.
cdef double HOLD = 0.05
# Momentum starts once the dual has risen for so many epochs, and reaches one half after so many more.
cdef double WAIT = 4, RAMP = 10


@cython.final
cdef class Descent:
    """The state of up to GROUP_SIZE problems that have the same rows and loss.

    Parameters
    ----------
    design : Design
    objective : Objective
    problems : list of Problem
    squared_norms : ndarray
        Of the rows of Z.
    """

    cdef Design design
    cdef const Matrix* X
    cdef const Index[::1] rows
    cdef const double[::1] squared_norms
    cdef bint two_sided, squared
    cdef double epsilon
    cdef Index n_problems
    # These have a row for each row of the problems, and a column for each problem.
    cdef double[:, ::1] y, costs
    cdef readonly double[:, ::1] beta
    # The weight of feature j in problem p is w[j * feature_stride + p * problem_stride].
    cdef double[::1] w
    cdef Index feature_stride, problem_stride
    cdef double[::1] scratch
    # The first `n_active` positions in `order` are still visited.
    cdef Index[::1] order
    cdef readonly Index n_active
    # This is the most by which the last epoch found a row to break the KKT conditions.
    cdef readonly double violation
    # The others are reviewed once there have been `review_visits` for each of them since the last review.
    cdef double visits, review_visits
    cdef uint64_t random
    # Each problem's dual objective.
    cdef double[SIDE_BY_SIDE] dual
    # These are beta, w and the duals as they were just before the last extrapolation.
    cdef double[:, ::1] old_beta
    cdef double[::1] old_w
    cdef double[SIDE_BY_SIDE] old_dual
    # Each problem's dual has risen for this many epochs.
    cdef double[SIDE_BY_SIDE] streaks
    # The last epoch began with the first `n_visited` of these positions. If that is 0, the old state is out of date.
    cdef Index[::1] visited
    cdef Index n_visited
    # Momentum needs at least this many active rows.
    cdef double least_rows

    def __init__(self, Design design, objective, problems, const double[::1] squared_norms):
        self.design, self.X = design, &design.points.matrix
        self.rows, self.squared_norms = problems[0].rows, squared_norms
        self.two_sided, self.squared, self.epsilon = objective.two_sided, objective.squared, objective.epsilon
        self.n_problems = len(problems)
        self.y = np.column_stack([problem.y for problem in problems])
        self.costs = np.column_stack([problem.costs for problem in problems])
        self.beta = np.zeros_like(self.y)
        interleaved = self.X.sparse and self.n_problems > 1
        self.feature_stride = SIDE_BY_SIDE if interleaved else 1
        self.problem_stride = 1 if interleaved else round_up(design.width, SIDE_BY_SIDE)
        size = design.width * SIDE_BY_SIDE if interleaved else self.problem_stride * self.n_problems
        room = np.zeros(size + SIDE_BY_SIDE)
        self.w = room[-room.ctypes.data // 8 % SIDE_BY_SIDE:][:size]
        self.scratch = np.empty(1 if self.X.sparse else design.width)
        self.order = np.arange(self.rows.shape[0], dtype=np.intp)
        self.n_active = self.rows.shape[0]
        self.violation = INFINITY
        self.review_visits = costs.REVIEW_VISITS if is_on("review") else INFINITY
        self.random = 1
        self.old_beta, self.old_w = np.zeros_like(self.y), np.zeros(size)
        self.visited = np.empty_like(self.order)
        row_cycles = costs.DESCENT_ROW_CYCLES + costs.DESCENT_SPARSE_CYCLES * design.row_size
        self.least_rows = size * costs.MOMENTUM_WEIGHT_CYCLES / row_cycles if is_on("momentum") else INFINITY
        for p, problem in enumerate(problems):
            if self.squared and problem.start is not None:
                self.start_from(p, problem)

    cdef start_from(self, Index p, problem):
        """Begin at the multiple of the loss's slopes at `problem.start` that has the highest dual.

        If those weights were optimal for another C, one such multiple is the beta that gave them.
        """
        with np.errstate(all="ignore"):
            residuals = problem.y - self.design.project(problem.rows, problem.start[None])[0]
            sides = np.sign(residuals) if self.two_sided else problem.y
            excesses = np.maximum(sides * residuals - self.epsilon, 0)
            beta = 2 * problem.costs * sides * excesses
            w = self.design.combine(problem.rows, beta[None])[0]
            # The dual at t beta is t rise - t^2 curvature / 2.
            rise = (beta * (problem.y - self.epsilon * sides)).sum()
            curvature = (w * w).sum() + (beta * sides * excesses).sum()
            share = rise / curvature
        if 0 < share < INFINITY:
            self.beta.base[:, p], self.weights[p], self.dual[p] = share * beta, share * w, share * rise / 2

    @property
    def weights(self):
        """A view of w, with a row for each problem."""
        w = np.asarray(self.w)
        if self.feature_stride == 1:
            return w.reshape(self.n_problems, -1)[:, :self.design.width]
        return w.reshape(-1, SIDE_BY_SIDE).T[:self.n_problems]

    def add_to_duals(self, const double[::1] changes):
        """Account for a change that the caller has made to the `weights`."""
        cdef Index p
        for p in range(self.n_problems):
            self.dual[p] += changes[p]
            self.old_dual[p] += changes[p]

    def epoch(self):
        """Visit the active rows in a random order. Return the largest relative gap that they seem to leave."""
        cdef double[SIDE_BY_SIDE] f, steps, gaps, unused
        cdef Index p, i, k = 0
        cdef double largest = 0, violation, least_hold
        cdef const double* x
        cdef bint moved
        gaps[:] = [0, 0, 0, 0, 0, 0, 0, 0]
        steps[:] = gaps
        unused[:] = gaps
        with nogil:
            # Otherwise the active rows would settle without those that were wrongly set aside, and have to start over.
            if self.visits >= self.review_visits * (self.rows.shape[0] - self.n_active):
                self.review(self.n_active, unused)
            self.visits += self.n_active
            self.extrapolate()
            self.shuffle()
            while k < self.n_active:
                if k % ROWS_PER_POLL == 0:
                    self.design.threads.poll()
                if k + 3 * AHEAD < self.n_active:
                    self.fetch(&self.order[k])
                i = self.order[k]
                x = self.evaluate(self.rows[i], f)
                moved, least_hold = False, INFINITY
                for p in range(self.n_problems):
                    gaps[p] += self.row_gap(i, p, f[p])
                    violation = self.maximise(i, p, f[p], &steps[p])
                    largest = max(largest, violation)
                    least_hold = min(least_hold, -violation)
                    moved |= steps[p] != 0
                if moved:
                    self.add(&self.w[0], self.rows[i], x, steps)
                if least_hold > HOLD * self.violation:
                    self.n_active -= 1
                    self.order[k], self.order[self.n_active] = self.order[self.n_active], i
                else:
                    k += 1
        self.violation = largest
        return max([gaps[p] / self.dual[p] if self.dual[p] > 0 else 0 for p in range(self.n_problems)])

    def measure(self):
        """Return each problem's objective and duality gap, from all the rows. Those with a gap become active."""
        cdef double[::1] gaps = np.zeros(self.n_problems)
        with nogil:
            self.review(0, &gaps[0])
        return gaps.base + [self.dual[p] for p in range(self.n_problems)], gaps.base

    cdef int review(self, Index first, double* gaps) except -1 nogil:
        """Add up the gaps of the rows from a position in `order` on, and make those active that have one."""
        cdef double[SIDE_BY_SIDE] f
        cdef Index p, k, i
        cdef double gap, largest
        for k in range(first, self.rows.shape[0]):
            if k % ROWS_PER_POLL == 0:
                self.design.threads.poll()
            if k + 3 * AHEAD < self.rows.shape[0]:
                self.fetch(&self.order[k])
            i, largest = self.order[k], 0
            self.evaluate(self.rows[i], f)
            for p in range(self.n_problems):
                gap = self.row_gap(i, p, f[p])
                gaps[p] += gap
                largest = max(largest, gap)
            if largest > 0 and k >= self.n_active:
                self.order[k], self.order[self.n_active] = self.order[self.n_active], i
                self.n_active += 1
        self.visits = 0
        return 0

    cdef void extrapolate(self) noexcept nogil:
        """Go on along the last epoch's move, unless so few rows are active that a pass over w would cost too much."""
        cdef double[SIDE_BY_SIDE] momenta
        cdef double age
        cdef Index p, k
        if self.n_active < self.least_rows:
            self.n_visited = 0
            return
        for p in range(SIDE_BY_SIDE):
            self.streaks[p] = self.streaks[p] + 1 if self.n_visited and self.dual[p] > self.old_dual[p] else 0
            age = max(0.0, self.streaks[p] - WAIT)
            momenta[p] = age / (age + RAMP)
            self.old_dual[p] = self.dual[p]
        for k in range(self.n_visited or self.rows.shape[0]):
            self.extrapolate_beta(self.visited[k] if self.n_visited else k, momenta)
        self.extrapolate_w(momenta)
        self.n_visited = self.n_active
        memcpy(&self.visited[0], &self.order[0], self.n_active * sizeof(Index))

    cdef inline void extrapolate_beta(self, Index i, const double* momenta) noexcept nogil:
        """Move a row's betas. Where one is stopped short, shift the old w so that w will be stopped in the same way."""
        cdef double[SIDE_BY_SIDE] shifts = [0, 0, 0, 0, 0, 0, 0, 0]
        cdef double beta, cost, aim, new
        cdef const double* x = NULL
        cdef bint is_stopped = False
        cdef Index p, row = self.rows[i]
        for p in range(self.n_problems):
            beta, cost = self.beta[i, p], self.costs[i, p]
            aim = beta + momenta[p] * (beta - self.old_beta[i, p])
            self.old_beta[i, p] = beta
            if aim == beta:
                continue
            new = 0 if aim * beta <= 0 else aim if self.squared else copysign(min(fabs(aim), cost), aim)
            self.beta[i, p] = new
            self.dual[p] += (new - beta) * self.y[i, p] - self.epsilon * (fabs(new) - fabs(beta))
            if self.squared:
                self.dual[p] -= (new - beta) * (new + beta) / (4 * cost)
            if new != aim:
                shifts[p], is_stopped = (aim - new) / momenta[p], True
        if is_stopped:
            if not self.X.sparse:
                x = dense_row(self.X, row, &self.scratch[0])
            self.add(&self.old_w[0], row, x, shifts)

    cdef void extrapolate_w(self, const double* momenta) noexcept nogil:
        """Move the weights. Each dual falls by the rise in half of their squared length."""
        cdef Index p, k, first
        cdef double[SIDE_BY_SIDE] same, rises
        if self.feature_stride > 1:
            extrapolate_lines(&self.w[0], &self.old_w[0], self.w.shape[0], momenta, rises)
            for p in range(self.n_problems):
                self.dual[p] -= rises[p]
            return
        for p in range(self.n_problems):
            for k in range(SIDE_BY_SIDE):
                same[k] = momenta[p]
            first = p * self.problem_stride
            extrapolate_lines(&self.w[first], &self.old_w[first], self.problem_stride, same, rises)
            for k in range(SIDE_BY_SIDE):
                self.dual[p] -= rises[k]

    cdef inline void fetch(self, const Index* order) noexcept nogil:
        """Ask for the memory of coming visits, in three stages so that none waits for the address of the next."""
        cdef const Matrix* X = self.X
        cdef Index line, size, i = order[3 * AHEAD], row = self.rows[order[2 * AHEAD]]
        prefetch(&self.rows[i])
        prefetch(&self.y[i, 0])
        prefetch(&self.costs[i, 0])
        prefetch(&self.beta[i, 0])
        prefetch(&self.squared_norms[row])
        if X.sparse:
            prefetch(&X.starts[row])
        row = self.rows[order[AHEAD]]
        if X.sparse:
            for line in range(1 + pieces(X.starts[row + 1] - X.starts[row], CACHE_LINE // sizeof(double))):
                prefetch(<const char*>(X.values + X.starts[row]) + line * CACHE_LINE)
                prefetch(<const char*>(X.columns + X.starts[row]) + line * CACHE_LINE // 2)
        else:
            size = X.n_features * (sizeof(double) if X.is_double else sizeof(float))
            for line in range(min(pieces(size, CACHE_LINE), <Index>LINES_AHEAD)):
                prefetch(<const char*>X.dense + row * size + line * CACHE_LINE)

    cdef inline double row_gap(self, Index i, Index p, double f) noexcept nogil:
        """Return a row's part of the duality gap, by the Fenchel-Young inequality."""
        cdef double residual = self.y[i, p] - f, beta = self.beta[i, p], cost = self.costs[i, p]
        cdef double excess = max(0.0, (fabs(residual) if self.two_sided else self.y[i, p] * residual) - self.epsilon)
        cdef double gap = self.epsilon * fabs(beta) - beta * residual
        if self.squared:
            return gap + cost * excess * excess + (beta * beta / (4 * cost) if beta != 0 else 0)
        return gap + cost * excess

    cdef inline double maximise(self, Index i, Index p, double f, double* step) noexcept nogil:
        """Move one beta to its best value. Return how far it was from optimal, or minus how hard a bound holds it."""
        cdef double residual = self.y[i, p] - f, old = self.beta[i, p], cost = self.costs[i, p]
        cdef double norm = self.squared_norms[self.rows[i]], pull = residual + norm * old
        cdef double side = copysign(1, pull) if self.two_sided else self.y[i, p]
        cdef double excess = side * pull - self.epsilon
        step[0] = 0
        if cost == 0:
            return -INFINITY
        if old == 0 and excess <= 0:
            return excess
        cdef double ridge = 0.5 / cost if self.squared else 0, curvature = norm + ridge
        cdef double size = excess / curvature if excess > 0 else 0
        cdef double new = side * (size if self.squared else min(size, cost))
        if new == old:
            return min(0.0, fabs(old) * curvature - excess)
        step[0] = new - old
        self.beta[i, p] = new
        self.dual[p] += step[0] * (pull - 0.5 * curvature * (new + old)) - self.epsilon * (fabs(new) - fabs(old))
        return fabs(step[0]) * curvature

    cdef inline const double* evaluate(self, Index row, double* f) noexcept nogil:
        """Set f to every problem's value at a row. Return the row, if it is dense."""
        cdef const Matrix* X = self.X
        cdef const double* x = NULL
        cdef const double* w = &self.w[0]
        cdef Index p, d = X.n_features
        if not X.sparse:
            x = dense_row(X, row, &self.scratch[0])
            for p in range(self.n_problems):
                f[p] = dense_dot(ops, x, w + p * self.problem_stride, d)
                f[p] += self.design.bias * w[p * self.problem_stride + d]
        elif self.n_problems == 1:
            f[0] = sparse_dot(X, row, w) + self.design.bias * w[d]
        else:
            sparse_dots(ops, X, row, w, f)
            for p in range(SIDE_BY_SIDE):
                f[p] += self.design.bias * w[d * SIDE_BY_SIDE + p]
        return x

    cdef inline void add(self, double* w, Index row, const double* x, const double* steps) noexcept nogil:
        """Add a multiple of a row to each problem's w."""
        cdef const Matrix* X = self.X
        cdef Index p, d = X.n_features
        for p in range(self.n_problems):
            w[d * self.feature_stride + p * self.problem_stride] += self.design.bias * steps[p]
            if not X.sparse and steps[p] != 0:
                ops.add_multiple(w + p * self.problem_stride, x, d, steps[p])
        if X.sparse and self.n_problems == 1:
            sparse_add(X, row, steps[0], w)
        elif X.sparse:
            sparse_adds(ops, X, row, steps, w)

    cdef void shuffle(self) noexcept nogil:
        """Shuffle the active rows, by Knuth's linear congruential generator."""
        cdef Index k, other
        for k in range(1, self.n_active):
            self.random = self.random * 6364136223846793005ULL + 1442695040888963407ULL
            other = (self.random >> 32) * <uint64_t>(k + 1) >> 32
            self.order[k], self.order[other] = self.order[other], self.order[k]


cdef void extrapolate_lines(double* w, double* old_w, Index size, const double* momenta, double* rises) noexcept nogil:
    """Move lines of SIDE_BY_SIDE weights, each place by its own momentum. Set the rise in half of their squares."""
    cdef double[SIDE_BY_SIDE] shares, weights, steps, sums
    cdef Index _line, k
    for k in range(SIDE_BY_SIDE):
        shares[k], sums[k] = momenta[k], 0
    for _line in range(size // SIDE_BY_SIDE):
        # A line is read before any of it is written, which lets the compiler use vectors.
        for k in range(SIDE_BY_SIDE):
            weights[k], steps[k] = w[k], shares[k] * (w[k] - old_w[k])
        for k in range(SIDE_BY_SIDE):
            w[k] = weights[k] + steps[k]
            sums[k] += steps[k] * (weights[k] + steps[k] / 2)
        memcpy(old_w, weights, sizeof(weights))
        w, old_w = w + SIDE_BY_SIDE, old_w + SIDE_BY_SIDE
    memcpy(rises, sums, sizeof(sums))
