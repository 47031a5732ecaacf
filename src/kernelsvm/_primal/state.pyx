"""What Newton's method and the passes over the rows tell each other about one problem."""

import numpy as np

cimport cython

# The share of a squared hinge is its excess / smoothing, so this smoothing leaves it as it is.
SQUARED_SMOOTHING = 0.5

cdef Index N_SUMS = sizeof(Sums) // sizeof(double)


@cython.final
cdef class State:
    """A point and a line from it, which Newton's method sets, and what the passes find there.

    Parameters
    ----------
    index : int
        The problem's number in the passes.
    w : ndarray
        The weights.
    smoothing : float
    direction : ndarray, optional
    reach : float
        The line holds the weights ``w + t * direction``, for t from 0 to this.

    Attributes
    ----------
    findings : ndarray
        The memory of `sums`, `pulls` and `slopes`, all of which add up over the rows. A pass may overwrite what the
        last one found.
    """

    def __init__(self, Index index, w, double smoothing, direction=None, double reach=0):
        self.index, self.width, self.smoothing, self.reach = index, len(w), smoothing, reach
        self.w = np.array(w)
        self.direction = np.zeros(self.width) if direction is None else np.array(direction)
        self.findings = np.zeros(3 * self.width + INTERVALS + 1 + N_SUMS)
        cdef double[::1] findings = self.findings
        self.pulls = self.findings[:3 * self.width].reshape(3, -1)
        self.slopes = findings[3 * self.width:3 * self.width + INTERVALS + 1]
        self.sums = <Sums*>&findings[findings.shape[0] - N_SUMS]

    def arguments(self):
        """Return plain data from which another process can make this point and line."""
        return self.index, np.array(self.w), self.smoothing, np.array(self.direction), self.reach
