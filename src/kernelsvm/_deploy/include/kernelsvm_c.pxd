# The declarations of kernelsvm.h, which documents them.

from libc.stdint cimport int64_t

cdef extern from "kernelsvm.h" nogil:
    enum kernelsvm_status:
        KERNELSVM_OK
        KERNELSVM_NULL_POINTER
        KERNELSVM_WRONG_SIZE
        KERNELSVM_NOT_FINITE
        KERNELSVM_NEGATIVE
        KERNELSVM_OVERFLOW

    ctypedef int (*kernelsvm_predict)(const void* context, const double* row, int64_t n_features, double* values,
                                      int64_t n_values, int64_t* label) noexcept nogil
