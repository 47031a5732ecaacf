from kernelsvm._solver.kernel_cache cimport KernelCache


cdef complete(KernelCache cache)
