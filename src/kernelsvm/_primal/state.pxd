cimport cython

from kernelsvm._runtime.primitives cimport Index

cdef enum:
    # A line search looks at the ends of this many equal intervals at once.
    INTERVALS = 512


# This is an `Objective`, as compiled code reads it.
cdef struct Terms:
    bint two_sided, squared, l1, free_intercept
    double epsilon


cdef inline Terms terms_of(objective):
    return Terms(objective.two_sided, objective.squared, objective.l1, objective.free_intercept, objective.epsilon)


# These are sums over the rows, where the slopes of their smoothed losses are the dual variables beta.
cdef struct Sums:
    # The loss has no smoothing.
    double loss
    # These add up |beta| * excess over the positive beta, and over the negative ones.
    double[2] excesses


@cython.final
cdef class State:
    cdef readonly Index index
    cdef Index width
    cdef double[::1] w, direction
    cdef double smoothing, reach
    # The weights lie this far along the last line that was searched, if any was.
    cdef double step
    cdef Sums* sums
    # These are Z' beta over the positive and the negative beta, and its term that varies as 1 / smoothing.
    cdef double[:, ::1] pulls
    cdef double[::1] slopes
    cdef readonly object findings

    cdef inline double pull(self, Index j) noexcept nogil:
        return self.pulls[0, j] + self.pulls[1, j]
