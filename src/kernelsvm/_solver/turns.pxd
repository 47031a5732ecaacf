cdef class Turns:
    # This says whose turn it is.
    cdef readonly bint is_local
    # Each round adds the chance of a local one to the credit, and each local round takes 1 from it.
    cdef double log_odds, credit
    # These describe the round before, if it took a turn. Otherwise the pace is zero.
    cdef bint was_local
    cdef double last_pace

    cpdef void record(self, double pace) noexcept nogil
    cpdef void skip(self) noexcept nogil
