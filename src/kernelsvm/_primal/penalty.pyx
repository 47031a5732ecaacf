"""The penalty's part in a Newton step: in the objective and its duality gap, in the system, and along the line."""

from libc.float cimport DBL_EPSILON
from libc.math cimport NAN, copysign, fabs, isfinite
from libc.string cimport memset

from kernelsvm._linalg.vectors cimport dot
from kernelsvm._primal.state cimport INTERVALS
from kernelsvm._runtime.primitives cimport Index

# The diagonal is raised by this share, so that rounding cannot make dependent features look indefinite.
cdef double DAMPING = 64 * DBL_EPSILON


cdef (double, double) value_and_gap(Terms terms, State state) noexcept:
    """Return the objective at w, which is NaN if the pulls overflowed, and the duality gap between w and beta.

    Beta's positive and negative parts are first scaled down to be feasible.
    """
    cdef const double[:, ::1] pulls = state.pulls
    cdef const double* w = &state.w[0]
    cdef bint is_finite = True
    cdef Index j, side, last = state.width - 1
    cdef double[2] scales = [1, 1]
    cdef double pull, largest = 1, penalty = 0, gap = 0, error, noise = 0
    for j in range(state.width):
        is_finite &= isfinite(pulls[0, j]) and isfinite(pulls[1, j])
        largest = max(largest, fabs(pulls[0, j] + pulls[1, j]))
    if terms.free_intercept:
        side = fabs(pulls[1, last]) > fabs(pulls[0, last])
        scales[side] = fabs(pulls[1 - side, last] / pulls[side, last]) if pulls[side, last] else 1
    elif terms.l1:
        scales[0] = scales[1] = 1 / largest
    for j in range(state.width - terms.free_intercept):
        pull = scales[0] * pulls[0, j] + scales[1] * pulls[1, j]
        error = DBL_EPSILON * min(fabs(scales[0] * pulls[0, j]), fabs(scales[1] * pulls[1, j]))
        noise += error * error / 2
        penalty += fabs(w[j]) if terms.l1 else w[j] * w[j] / 2
        gap += fabs(w[j]) - w[j] * pull if terms.l1 else (w[j] - pull) * (w[j] - pull) / 2
    cdef double loss = state.sums.loss, dual_loss = 0, share
    for side in range(2):
        share = scales[side] - terms.squared * scales[side] * scales[side] / (4 * state.smoothing)
        dual_loss += share * state.sums.excesses[side]
    # Vast rows of opposite signs can round away the pull of all the others, and then beta proves nothing.
    if noise > loss + penalty:
        gap = max(gap, loss + penalty)
    # The loss's part is never negative but for rounding, which under a tiny C would swamp the penalty's.
    return loss + penalty if is_finite else NAN, max(loss - dual_loss, 0.0) + gap


cdef void penalise_system(Terms terms, State state, double[:, ::1] hessian, double* right) noexcept:
    """Add half of w's squared length to a system that holds the loss's `hessian`, and its pull on the `right`."""
    cdef Index j, last = state.width - 1
    for j in range(state.width - terms.free_intercept):
        hessian[j, j] += DAMPING * hessian[j, j] + 1
        right[j] -= state.w[j]
    if terms.free_intercept:
        hessian[last, last] *= 1 + DAMPING


cdef void add_slopes(Terms terms, State state) noexcept:
    """Add the penalty's derivative along the state's line to its slopes."""
    if terms.l1:
        add_norm_slopes(state)
        return
    cdef const double* d = &state.direction[0]
    cdef double* slopes = &state.slopes[0]
    cdef Index n_penalised = state.width - terms.free_intercept
    cdef double level = dot(&state.w[0], d, n_penalised), rise = dot(d, d, n_penalised)
    cdef double spacing = state.reach / INTERVALS
    cdef int k
    for k in range(INTERVALS + 1):
        slopes[k] += level + spacing * k * rise


cdef void add_norm_slopes(State state) noexcept:
    """Add the derivative of the 1-norm: from the left, except at t = 0."""
    cdef const double* w = &state.w[0]
    cdef const double* d = &state.direction[0]
    cdef double* slopes = &state.slopes[0]
    # A weight that passes through zero turns its slope round from the next t on.
    cdef double[INTERVALS + 1] turns
    cdef double passed, level = 0, spacing = state.reach / INTERVALS
    cdef Index j, k
    memset(turns, 0, sizeof(turns))
    for j in range(state.width):
        level += copysign(d[j], w[j] * d[j]) if w[j] * d[j] else fabs(d[j])
        if w[j] * d[j] < 0:
            passed = -w[j] / d[j] / spacing
            if passed < INTERVALS:
                turns[1 + <Index>passed] += 2 * fabs(d[j])
    for k in range(INTERVALS + 1):
        level += turns[k]
        slopes[k] += level
