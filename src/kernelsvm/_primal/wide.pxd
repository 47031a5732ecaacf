from kernelsvm._kernels.design cimport Design
from kernelsvm._runtime.primitives cimport Index

cdef Index by_conjugate_gradients(Design design, rows, weights, const double[::1] w, const double[::1] pull,
                                  double[::1] direction) except -1
cdef on_some_features(Design design, rows, weights, const double[::1] w, const double[::1] pull, double[::1] direction)
