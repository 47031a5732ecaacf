from kernelsvm._runtime.primitives cimport Index, real

cdef void add_strided_product(const real* left, Index left_stride, const real* right, Index right_stride, Index depth,
                              Index count, Index width, real* out, Index out_stride) noexcept nogil
