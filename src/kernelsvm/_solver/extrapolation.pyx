"""A long step in the direction in which the last rounds have been creeping.

With more free variables than a working set holds, the rounds are a block Gauss-Seidel method. That soon removes the
error along the large eigenvalues of K, and then shrinks the rest a little in each epoch, a run of rounds over them.
So the last few epochs' displacements span most of the error, and the minimum over their span removes it, as in
Anderson acceleration (Bertrand and Massias, AISTATS 2021). K times a displacement is a difference of two values of
K beta, so that takes no kernel values.

The step ignores the bounds. The few variables that it takes past one, or off one, are put back, and only their rows of
K are computed. That may raise the objective, but along large eigenvalues, which the next round mends.
"""

import numpy as np

cimport cython
from libc.math cimport INFINITY, sqrt

from kernelsvm._solver.limits cimport UPDATE

from kernelsvm._linalg.cholesky import Cholesky, workspace
from kernelsvm._runtime import costs
from kernelsvm._runtime.fast_paths import is_on

cdef double LEAST_FREE = costs.EXTRAPOLATED_FREE_VARIABLES, CYCLES = costs.EXTRAPOLATED_VARIABLE_CYCLES

# A step combines the displacements since this many epochs.
cdef Index MEMORY = 3
# At first an epoch has this many moves for each free variable.
cdef double EPOCH_LENGTH = 0.5
# The free variables have settled enough for a step if this share of an epoch's moves only reworked them.
cdef double SETTLED_SHARE = 0.75
# Putting variables back may seem to cost this many times the step's gain, since most of that is soon regained.
cdef double MOST_SETBACK = 100
# Weights whose sizes add up to more than this come from rounding error.
cdef double MOST_WEIGHT = 20


@cython.final
cdef class Extrapolator:
    """Follows the rounds of one solve."""

    def __init__(self, Variables variables, GradientUpdater updater):
        self.variables, self.updater, self.epoch_length = variables, updater, EPOCH_LENGTH
        self.stats = updater.cache.stats
        K = updater.cache.K
        # A singular linear kernel needs Newton steps, which these would only put off.
        cdef bint is_singular = K.kernel.is_linear and K.X.shape[1] < K.X.shape[0]
        # A step would magnify the terms that a narrow kernel skips, and void their bound.
        self.is_on = not (is_singular or updater.cache.skips) and is_on("extrapolation")

    cdef bint ends_epoch(self) noexcept nogil:
        """Count the moves of the round that has just ended, and tell whether it is time to `extrapolate`."""
        self.n_reworked += self.updater.n_reworked
        self.n_moved += self.updater.moved.size()
        if self.n_reworked < self.epoch_length * self.variables.n_free:
            return False
        self.has_settled = self.n_reworked >= SETTLED_SHARE * self.n_moved and self.variables.n_free >= LEAST_FREE
        self.n_reworked = self.n_moved = 0
        # An epoch that follows a step is checked even if it cannot lead to another.
        return self.is_on and (self.has_settled or self.n_kept > 0)

    cdef void forget(self) noexcept nogil:
        """Drop the past epochs, after a move that does not continue them."""
        self.n_kept = 0

    cdef bint extrapolate(self, const double* multipliers) except -1:
        """Take a step if a good one can be found, and tell whether it was."""
        self.keep_snapshot()
        cdef double gain = self.find_weights(multipliers) if self.n_kept > 1 else 0
        cdef bint is_good = self.has_settled and gain > 0 and self.find_values() < MOST_SETBACK * gain
        if is_good:
            with nogil:
                self.commit(multipliers)
        elif not self.has_settled:
            self.forget()
        self.stats.cycles += CYCLES * self.variables.count
        self.stats.lap(UPDATE)
        return is_good

    cdef int keep_snapshot(self) except -1:
        """Put the present beta, K beta and drift in front of the earlier ones, and drop the oldest."""
        cdef Index j, v
        self.n_kept = min(self.n_kept + 1, MEMORY + 1)
        self.betas.resize(self.n_kept)
        self.K_betas.resize(self.n_kept)
        self.drifts.resize(self.n_kept)
        for j in reversed(range(1, self.n_kept)):
            self.betas[j].swap(self.betas[j - 1])
            self.K_betas[j].swap(self.K_betas[j - 1])
            self.drifts[j] = self.drifts[j - 1]
        self.betas[0].resize(self.variables.count)
        self.K_betas[0].resize(self.variables.n_rows)
        for v in range(self.variables.count):
            self.betas[0][v] = self.variables.beta[v]
        for v in range(self.variables.n_rows):
            self.K_betas[0][v] = self.variables.K_beta[v]
        # Each update has rounded in proportion to its change and, in float64, to K beta itself.
        self.drift += sqrt(max(self.stats.squared_path - self.squared_path, 0))
        self.drift += 0 if self.updater.cache.float32 else self.variables.coefficient_size()
        self.drifts[0], self.squared_path = self.drift, self.stats.squared_path
        return 0

    cdef double find_weights(self, const double* multipliers) except? -1:
        """List the `members` that have moved, and minimise over their displacements. Return the gain, or else 0."""
        cdef Index i, j, v, row, size = self.n_kept - 1
        cdef double[:, ::1] curvatures = workspace(size, size)
        cdef double[::1] slopes = np.zeros(size)
        cdef double moved, neg_gradient, last_gain = 0
        self.members.clear()
        for v in range(self.variables.count):
            for i in range(size):
                if not (moved := self.betas[0][v] - self.betas[i + 1][v]):
                    continue
                if self.members.empty() or self.members.back() != v:
                    self.members.push_back(v)
                row = self.variables.row_of(v)
                neg_gradient = self.variables.neg_gradient(v) - multipliers[self.variables.group_of(v)]
                # A variable at its bound will stay there, so its gradient promises nothing.
                slopes[i] += moved * neg_gradient * self.variables.is_free(v)
                last_gain += moved * neg_gradient * (i == 0)
                for j in range(i, size):
                    curvatures[i, j] += moved * (self.K_betas[0][row] - self.K_betas[j + 1][row])
        last_gain += curvatures[0, 0] / 2
        if not last_gain > 0:
            # The epoch did not make up for the last step. Ever longer ones ensure that the solve converges.
            self.n_kept, self.epoch_length = 1, 2 * self.epoch_length
            return 0
        self.weights = Cholesky(curvatures.base, size, None).solve(slopes)
        return np.dot(self.weights, slopes) / 2 if np.abs(self.weights).sum() <= MOST_WEIGHT else 0

    cdef double find_values(self) except? -1:
        """Set the members' `targets`, and feasible `values` near them. Estimate what that adds to the objective."""
        cdef Index j, k, v, count = self.members.size()
        cdef double beta, bound, miss, setback = 0
        self.targets.resize(count)
        self.values.resize(count)
        for k in range(count):
            v = self.members[k]
            self.targets[k] = self.values[k] = beta = self.variables.beta[v]
            for j in range(self.weights.shape[0]):
                self.targets[k] += self.weights[j] * (beta - self.betas[j + 1][v])
            if self.variables.is_free(v):
                bound = self.variables.bound[v]
                self.values[k] = min(max(self.targets[k], min(bound, 0)), max(bound, 0))
        if self.variables.has_fixed_sum and not (self.restore_sum(0) and self.restore_sum(1)):
            return INFINITY
        for k in range(count):
            miss = self.values[k] - self.targets[k]
            miss *= self.variables.sqrt_diagonal[self.variables.row_of(self.members[k])]
            setback += miss * miss / 2
        return setback

    cdef bint restore_sum(self, int group) noexcept:
        """Make a group's `values` sum to what its variables do, if its free ones have the room."""
        cdef Index k, v
        cdef double bound, most, share, excess = 0
        for k in range(<Index>self.members.size()):
            if self.variables.group_of(v := self.members[k]) == group:
                excess += self.values[k] - self.variables.beta[v]
        for k in range(<Index>self.members.size()):
            if excess and self.variables.group_of(v := self.members[k]) == group:
                # Going at most halfway to its nearest bound, a variable stays free.
                bound = self.variables.bound[v]
                most = min(abs(self.values[k]), abs(bound - self.values[k])) / 2
                share = min(max(excess, -most), most)
                self.values[k] -= share
                excess -= share
        return excess == 0

    cdef int commit(self, const double* multipliers) except -1 nogil:
        """Move to the targets, where K beta is known, and from there to the values."""
        cdef Index j, row, count = self.members.size()
        cdef double inherited = 0
        self.updater.assign(self.members.data(), self.targets.data(), count)
        for j in range(self.weights.shape[0]):
            inherited += self.weights[j] * (self.drifts[0] - self.drifts[j + 1])
            for row in range(self.variables.n_rows):
                self.variables.K_beta[row] += self.weights[j] * (self.K_betas[0][row] - self.K_betas[j + 1][row])
        # The displacements bring their rounding errors along, and a run of steps can compound those.
        self.drift += inherited
        self.stats.squared_path += inherited * inherited
        self.squared_path = self.stats.squared_path
        self.updater.commit(self.members.data(), self.values.data(), count, multipliers)
        return 0
