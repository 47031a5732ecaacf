from kernelsvm._primal.state cimport State, Terms

cdef (double, double) value_and_gap(Terms terms, State state) noexcept
cdef void penalise_system(Terms terms, State state, double[:, ::1] hessian, double* right) noexcept
cdef void add_slopes(Terms terms, State state) noexcept
