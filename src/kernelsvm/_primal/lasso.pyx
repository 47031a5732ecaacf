"""The direction of a Newton step under the 1-norm, which is the solution of a lasso problem.

Coordinate descent finds which weights are zero. It is slow where features are correlated, so linear solves settle the
others in between, with their signs held.
"""

import numpy as np

cimport cython
from libc.math cimport INFINITY, copysign, fabs
from libc.string cimport memset
from libcpp.algorithm cimport sort

from kernelsvm._kernels.design cimport Design
from kernelsvm._kernels.points cimport stored_values
from kernelsvm._linalg.cholesky cimport solve_once, workspace_stride
from kernelsvm._linalg.triangles cimport mirror
from kernelsvm._primal.quadratic cimport violation
from kernelsvm._runtime.primitives cimport REGISTER_ROWS

from kernelsvm._kernels.submatrices import weighted_transpose
from kernelsvm._linalg.cholesky import workspace
from kernelsvm._runtime import costs

# The 1-norm adds no curvature of its own, so the diagonal is raised by this share, lest it look indefinite.
cdef double DAMPING = 1e-11
# The search stops at this share of the largest violation that it began with, or after so many rounds.
cdef double FORCING = 0.1
cdef Index ROUNDS = 10
# A round has this many sweeps, and then linear solves until one takes no weight to zero, or at most so many.
cdef Index SWEEPS = 5, SOLVES = 10
# Conjugate gradients stop once this share of the weights would change sign, as the rest of their work would be wasted.
cdef double CROSSING_SHARE = 0.02
# They take at most this many steps on a system that is too large to factor.
cdef Index CG_STEPS = 100


@cython.final
cdef class Lasso:
    """The search for the minimum of a `Quadratic`. A dense `matrix` is only room, which `set_hessian` fills."""

    def __init__(self, matrix, Threads threads):
        self.matrix, self.threads, self.model = matrix, threads, Quadratic(matrix, threads)
        self.hessian = None if self.model.matrix.sparse else matrix
        self.cg, self.block = InnerCg(self.model.matrix.n_rows), None

    cdef set_hessian(self, const double[:, ::1] upper, double scale, const double[::1] pull):
        """Take a multiple of an upper triangle."""
        cdef Index j
        with nogil:
            mirror(upper, scale, self.hessian)
        # A feature that no curved row has is given a little curvature, and the line search scales its step.
        for j in range(pull.shape[0]):
            if fabs(pull[j]) > 1 and self.hessian[j, j] <= 0:
                self.hessian[j, j] += DAMPING

    cdef find(self, const double[::1] w, const double[::1] pull, double[::1] direction):
        """Set the direction from w to weights that are near the minimum."""
        cdef Index j, _round, _solve
        cdef double largest = -INFINITY
        cdef bint has_stopped_some
        for j in range(w.shape[0]):
            largest = max(largest, violation(w[j], pull[j]))
        self.goal = FORCING * largest
        self.model.begin(w, pull)
        for _round in range(ROUNDS):
            with nogil:
                largest = self.model.sweep(SWEEPS)
            if largest <= max(self.goal, 0.0):
                break
            for _solve in range(SOLVES):
                if not self.list_used():
                    break
                self.solve()
                with nogil:
                    has_stopped_some = self.advance()
                if not has_stopped_some:
                    break
        for j in range(w.shape[0]):
            direction[j] = self.model.w[j] - w[j]

    cdef bint list_used(self) except -1:
        """Set up the linear system of the weights that are not zero, and tell whether there are any."""
        cdef Index j
        self.used.clear()
        self.right.clear()
        for j in range(self.model.w.shape[0]):
            if self.model.w[j]:
                self.used.push_back(j)
                self.right.push_back(self.model.pull_on(j) - copysign(1, self.model.w[j]))
        return not self.used.empty()

    cdef solve(self):
        """Iterate on the weights in use for as long as a factorisation would take, and then factor."""
        cdef Index n = self.used.size()
        if n > costs.GRAM_FEATURES + 1:
            self.iterate(CG_STEPS)
            return
        cdef double value_cycles = costs.LASSO_SPARSE_CYCLES if self.hessian is None else costs.LASSO_DENSE_CYCLES
        cdef double n_values = <double>stored_values(self.model.matrix) * n / self.model.matrix.n_rows
        cdef double step_cycles = <double>costs.LASSO_STEP_CYCLES + value_cycles * n_values
        cdef double entry_cycles = <double>costs.LASSO_GATHER_CYCLES + <double>costs.LASSO_FACTOR_CYCLES * n
        if not self.iterate(<Index>(n * n * entry_cycles / step_cycles)):
            self.factor()

    cdef bint iterate(self, Index n_steps) except -1:
        """Set the step by conjugate gradients, and tell whether more of them would be of no use."""
        cdef InnerCg cg = self.cg
        cdef Index k, n_crossing, _step, n = self.used.size()
        cdef double w, largest
        cdef bint is_done = False
        for k in range(n):
            cg.residual[k], cg.scale[k] = self.right[k], 1 / self.model.diagonal[self.used[k]]
        cg.start(n)
        for _step in range(n_steps):
            with nogil:
                self.model.multiply(self.used.data(), n, &cg.search[0], &cg.image[0])
            is_done, n_crossing, largest = not cg.advance(), 0, 0
            for k in range(n):
                w = self.model.w[self.used[k]]
                n_crossing += w * (w + cg.x[k]) < 0
                largest = max(largest, fabs(cg.residual[k]))
            is_done |= n_crossing > CROSSING_SHARE * n or largest <= self.goal / 2
            if is_done:
                break
        self.step.assign(&cg.x[0], &cg.x[0] + n)
        return is_done

    cdef factor(self):
        """Set the step by a Cholesky factor."""
        cdef Index a, b, n = self.used.size()
        if self.hessian is None:
            self.block = times_transpose(self.matrix, <Index[:n]>self.used.data(), self.threads)
        else:
            if self.block is None or self.block.shape[1] != workspace_stride(n):
                self.block = workspace(workspace_stride(n), n)
            memset(&self.block[0, 0], 0, (n + REGISTER_ROWS) * self.block.strides[0])
            for a in range(n):
                for b in range(a, n):
                    self.block[a, b] = self.hessian[self.used[a], self.used[b]]
        for a in range(n):
            self.block[a, a] = (1 + DAMPING) * self.model.diagonal[self.used[a]]
        self.step = self.right
        solve_once(self.block, n, self.step.data(), self.threads)

    cdef bint advance(self) except -1 nogil:
        """Take the best share of the step, in which weights stop at zero. Tell whether it was taken and stopped any."""
        cdef Index k, n = self.used.size()
        cdef vector[double] reach = vector[double](n), move = reach, image = reach, best, lengths
        cdef double w, length, gain, best_gain = 0
        for k in range(n):
            w = self.model.w[self.used[k]]
            reach[k] = -w / self.step[k] if self.step[k] * w < 0 else INFINITY
            if reach[k] < 1:
                lengths.push_back(reach[k])
        sort(lengths.begin(), lengths.end())
        lengths.push_back(1)
        # Each try lets half as many weights stop as the last, down to the first of them alone.
        cdef Index place = lengths.size() - 1
        while True:
            length, gain = lengths[place], 0
            for k in range(n):
                move[k] = -self.model.w[self.used[k]] if reach[k] <= length else length * self.step[k]
            self.model.multiply(self.used.data(), n, move.data(), image.data())
            for k in range(n):
                gain += move[k] * (self.right[k] - image[k] / 2)
            if gain > best_gain:
                best, best_gain = move, gain
            elif best_gain:
                break
            if not place:
                break
            place //= 2
        for k in range(<Index>best.size()):
            self.model.move(self.used[k], best[k])
        return best_gain > 0 and lengths.size() > 1


cdef double[:, ::1] times_transpose(B, const Index[::1] chosen, Threads threads):
    """Return a Cholesky workspace that holds the product of some rows of a sparse B with their transpose."""
    cdef Index n = chosen.shape[0], depth = B.shape[1]
    cdef double[:, ::1] upper = workspace(n + 1, n + 1)
    transposed = weighted_transpose(Design(B, 0, threads), chosen, np.ones(n))
    Design(transposed, 0, threads).add_gram(np.arange(depth, dtype=np.intp), np.ones(depth), upper)
    return upper
