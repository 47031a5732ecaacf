cdef void mirror(const double[:, :] upper, double scale, double[:, ::1] whole) noexcept nogil
