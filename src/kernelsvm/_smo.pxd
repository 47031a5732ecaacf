from kernelsvm._solver.block_newton cimport BlockNewton


cdef long long solve_block(BlockNewton newton, double goal, long long max_steps, bint vectorised) except -1 nogil
