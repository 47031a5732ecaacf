# The declarations of native/, where each is documented.
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t

ctypedef fused real:
    float
    double


cdef extern from * nogil:
    int trailing_zeros "__builtin_ctzll"(unsigned long long bits)
    int count_ones "__builtin_popcountll"(unsigned long long bits)


cdef extern from "_runtime/native/primitives.h" namespace "kernelsvm" nogil:
    ctypedef Py_ssize_t Index

    void prefetch(const void* address)
    void prefetch_to_l2(const void* address)

    enum:
        CACHE_LINE
        LANES
        REGISTER_ROWS
        TILE_ROWS
        DEPTH
        FEW_FEATURES
        SIDE_BY_SIDE
        POSTING_STEP
        BINARY_STEP
        WORD_STEP
        BYTE_WORD_STEP
        SCAN_STEP
        MAX_SCAN
        MOST_COUNTED
        LEAST_FLOAT_EXPONENT
    const double BLOCKED

    enum Metric:
        PRODUCT
        MINIMUM
        SQUARED_DISTANCE
        ABSOLUTE_DISTANCE
        CHI2_DISTANCE
        OVERLAP
        HARMONIC

    enum Link:
        IDENTITY
        POWER
        TANH
        EXP2
        MATERN
        TANIMOTO

    struct KernelFormula:
        Metric metric
        Link link
        double scale, norm_weight, offset
        int degree

    double shift_of(const KernelFormula&, double norm)

    struct DenseRows:
        const void* data
        bint is_double
        Index n_features
        const double* centre
        const Index* rows
        Index count
        double factor

    struct SparseRows:
        const int64_t* starts
        const int32_t* columns
        const double* values
        const Index* rows
        Index count

    struct WordRows:
        const int32_t* words
        Index n_words
        const Index* rows
        Index count

    struct BinaryRows:
        const int32_t* starts
        const int32_t* places
        const int32_t* sizes
        Index count

    enum ByteUnit:
        NO_BYTE_UNIT
        VNNI
        AMX

    struct ColumnIndex:
        const int32_t* table
        const int32_t* columns
        uint32_t multiplier, shift
        const int32_t* slot
        const int32_t* posted
        const int32_t* posted_rows
        const void* posted_values

    Index place_of(const ColumnIndex&, int32_t column)

    struct BlockScan:
        void* neg_gradient
        void* up_mask
        void* low_mask
        void* diagonal

    struct Partner:
        Index index
        double gain, gap

    struct ViolationScan:
        const double* up_term
        const double* low_term
        const double* K_beta
        Index count, n_buckets
        double multiplier, margin
        double* max_up
        double* max_up_deal
        double* min_low
        double* min_low_deal
        Index n_violating, n_near

    struct Sources:
        const float* coordinates
        Index n_axes, stride, count

    struct Sifted:
        Index n_kept
        double dropped

    cppclass Primitives:
        Index itemsize
        void copy_rows(const KernelFormula&, const DenseRows&, void* out, void* shifts) const
        void pack_panel(const KernelFormula&, const DenseRows&, void* panel, void* shifts, double* norms) const
        void dense_tile(Metric, const void* sources, const int32_t* chosen, Index count, Index n_features,
                        const void* panel, Index n_targets, void* tile) const
        void rbf_tile(const void* sources, const int32_t* chosen, const void* source_shifts, Index count,
                      Index n_features, const void* panel, const void* target_shifts, Index n_targets, void* tile) const
        Sifted sift(const KernelFormula&, const Sources&, const float* box, float negligible, int32_t* kept) const
        void sparse_tile(Metric, const int32_t* starts, const int32_t* slots, const void* values, Index count,
                         const void* panel, bint add, void* tile) const
        void scatter(Metric, const ColumnIndex&, const SparseRows&, void* panel, void* tiles) const
        void dense_row(Metric, const void* point, const void* others, Index count, Index n_features, void* out) const
        void pack_words(const WordRows&, int32_t* panel) const
        void pair_tile(const WordRows& sources, const int32_t* panel, void* tile) const
        ByteUnit byte_unit(bint wants_amx) const
        void byte_tile(ByteUnit, const WordRows& sources, const uint32_t* source_terms, const int32_t* panel,
                       const uint32_t* target_terms, void* tile) const
        void pack_binary(const SparseRows&, Index longest, uint8_t* panel, uint8_t* sizes) const
        void binary_tile(const BinaryRows& sources, const uint8_t* panel, void* tile) const
        void hamming_tile(const BinaryRows& sources, const uint8_t* panel, const uint8_t* target_sizes,
                          const float* values, float* tile) const
        void apply_link(const KernelFormula&, const void* source_shifts, const void* target_shifts, Index count,
                        Index n_targets, void* tile) const
        void add_rows(const void* matrix, Index stride, const int32_t* rows, const double* weights, Index count,
                      Index width, double* sums) const
        void add_rows_in_float64(const void* matrix, Index stride, const int32_t* rows, const double* weights,
                                 Index count, Index width, double* sums) const
        void multiply_both_ways(const void* tile, Index count, const double* row_weights, const void* lane_weights,
                                double* lane_sums, double* row_sums, bint is_streamed) const
        void store_rows(const void* tile, char** rows, Index count, Index position) const
        void store_columns(const void* tile, Index count, char** rows, Index n_lanes, Index position) const
        void add_products(const void* left, Index left_stride, const void* right, Index right_stride, Index depth,
                          Index count, void* out, Index out_stride, Index n_lanes) const
        void rotate(void* a, void* b, Index count, double cosine, double sine) const
        void add_multiple(void* a, const void* b, Index count, double weight) const
        void sparse_dots(const int32_t* columns, const double* values, Index count, const double* lines,
                         double* dots) const
        void sparse_adds(const int32_t* columns, const double* values, Index count, const double* weights,
                         double* lines) const
        void split(const double* values, Index count, double least, float* high, float* low) const
        void join(const float* high, const float* low, Index count, double* values) const
        Index update_and_select_i(const BlockScan&, const void* row_i, const void* row_j, double step, Index begin,
                                  Index end) const
        Partner select_j(const BlockScan&, const void* row_i, Index i, Index begin, Index end) const
        void scan_violations(ViolationScan&) const
        Index list_near(const ViolationScan&, Index* out) const

    const char* tier_name(int tier)
    const Primitives* tier_primitives(int tier, bint float32)


cdef extern from "_runtime/native/pool.h" namespace "kernelsvm" nogil:
    ctypedef void (*Task)(void* context, Index task, int thread) noexcept nogil
    ctypedef int (*Poll)(void* context) noexcept nogil
    int parallel_for(Task task, void* context, Index count, Index grain, int n_threads, Poll poll, void* poll_context)
    double monotonic_seconds()


cdef inline Index pieces(Index count, Index size) noexcept nogil:
    return (count + size - 1) // size


cdef inline Index round_up(Index count, Index size) noexcept nogil:
    return pieces(count, size) * size
