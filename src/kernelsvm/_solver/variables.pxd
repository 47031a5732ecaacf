from kernelsvm._runtime.primitives cimport Index


cdef class Variables:
    cdef readonly object dual
    cdef const double[::1] target, bound, sqrt_diagonal
    cdef double[::1] beta, fitted, rise, fall
    cdef Index count, n_rows, split
    cdef bint by_sign
    cdef readonly Index n_free, n_support
    cdef readonly double squared_size
    cdef double longest, largest_target
    cdef readonly double gap
    cdef double top[2]
    cdef double bottom[2]

    cdef void tally(self, Index begin, Index end) noexcept nogil
    cdef void assign(self, Index v, double value) noexcept nogil
    cdef void set_gap(self) noexcept nogil
    cdef double middle(self, int group) noexcept nogil
    cdef double objective(self) noexcept nogil
    cdef double rounding(self, bint float32) noexcept nogil
    cdef clearances_from(self, const double* levels)

    cdef inline int group_of(self, Index v) noexcept nogil:
        return self.by_sign and v >= self.split

    cdef inline Index row_of(self, Index v) noexcept nogil:
        return v if v < self.n_rows else v - self.n_rows

    cdef inline double slope(self, Index v) noexcept nogil:
        return self.target[v] - self.fitted[self.row_of(v)]

    cdef inline bint is_free(self, Index v) noexcept nogil:
        return self.beta[v] != 0 and self.beta[v] != self.bound[v]
