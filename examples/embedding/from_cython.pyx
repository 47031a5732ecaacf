"""Call a Predictor from Cython, without the GIL. Put kernelsvm.get_include() on Cython's and C's include paths."""

import numpy as np

from kernelsvm_c cimport KERNELSVM_OK, kernelsvm_predict
from libc.stdint cimport int64_t


def predict_rows(predictor, const double[:, ::1] rows):
    """Return the label of each row."""
    cdef kernelsvm_predict predict = <kernelsvm_predict><size_t>predictor.address
    cdef const void* context = <const void*><size_t>predictor.context
    cdef double[::1] values = np.empty(predictor.n_values)
    cdef int64_t[::1] labels = np.empty(rows.shape[0], np.int64)
    cdef Py_ssize_t i
    with nogil:
        for i in range(rows.shape[0]):
            if predict(context, &rows[i, 0], rows.shape[1], &values[0], values.shape[0], &labels[i]) != KERNELSVM_OK:
                raise ValueError(f"Row {i} was refused.")
    return predictor.labels[labels]
