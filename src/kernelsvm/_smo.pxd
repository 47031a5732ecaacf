from kernelsvm._solver.working_set cimport WorkingSet


cdef long long run_steps(WorkingSet work, double goal, long long max_steps, bint vectorised) noexcept nogil
