from kernelsvm._kernels.design cimport Design

cdef by_conjugate_gradients(Design design, rows, weights, const double[::1] w, const double[::1] pull,
                            double[::1] direction)
cdef on_some_features(Design design, rows, weights, const double[::1] w, const double[::1] pull, double[::1] direction)
