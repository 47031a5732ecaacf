// The vector primitives, as an interface with one implementation per instruction set and precision.
//
// Kernel values are made a tile at a time: up to TILE_ROWS source points against a panel of LANES target points,
// one target per vector lane. A `void*` below points to floats or doubles, according to `itemsize`.
#pragma once
#include <cstddef>
#include <cstdint>

namespace kernelsvm {

using Index = std::ptrdiff_t;

constexpr Index CACHE_LINE = 64;
// A panel is a whole number of vectors on every tier.
constexpr Index LANES = 64;
// Six rows of sums, two vectors wide, fill the 16 registers of AVX2 along with their operands.
constexpr Index REGISTER_ROWS = 6;
// A tile of this height shares the L1 cache with a strip of its panel.
constexpr Index TILE_ROWS = 48;
// Features are summed this many at a time, which keeps a strip in the L1 cache and limits the rounding error.
constexpr Index DEPTH = 192;
// Up to this many features, a tile's time does not all go to its products.
constexpr Index FEW_FEATURES = 64;
// This many vectors' float64 entries for one column fill a cache line.
constexpr Index SIDE_BY_SIDE = 8;
// Posting lists, lists of binary columns, the words of 16-bit rows and of byte rows, and scanned arrays are padded to
// multiples of these, so that their loops need no remainder.
constexpr Index POSTING_STEP = 4, BINARY_STEP = 8, WORD_STEP = 4, BYTE_WORD_STEP = 16, SCAN_STEP = 16;
// Binary points count their columns in bytes.
constexpr Index MOST_COUNTED = 255;
// Powers of two stop at these exponents, so that weighted kernel values never become subnormal, which is slow.
constexpr int LEAST_FLOAT_EXPONENT = -60, LEAST_DOUBLE_EXPONENT = -500;
// A scan carries a variable's index in the low bits of its value, which limits the number of variables.
constexpr Index MAX_SCAN = 2048;
// This stands for infinity in scans, where a true infinity would turn into NaN.
constexpr double BLOCKED = 1e30;

// Ask for a cache line early. GCC drops the calls of a function that only prefetches, unless it has the empty assembly.
inline void prefetch(const void* address) {
    __builtin_prefetch(address);
    asm volatile("");
}

inline void prefetch_to_l2(const void* address) {
    __builtin_prefetch(address, 0, 2);
    asm volatile("");
}

// A metric is a term that is summed over the features of a source x and a target z. Sparse tiles need one that is zero
// wherever x or z is, so each distance has such a counterpart, from which the rows' norms recover it.
enum Metric {
    PRODUCT,            // x z
    MINIMUM,            // min(x, z)
    SQUARED_DISTANCE,   // (x - z)^2           = x^2 + z^2 - 2 PRODUCT
    ABSOLUTE_DISTANCE,  // |x - z|             = |x| + |z| - OVERLAP
    CHI2_DISTANCE,      // (x - z)^2 / (x + z) = x + z - 4 HARMONIC
    OVERLAP,            // |x| + |z| - |x - z|
    HARMONIC,           // x z / (x + z)
};

// A link gives the kernel value from m = scale * metric(x, z) and s = shift(x) + shift(z).
enum Link {
    IDENTITY,  // m + s
    POWER,     // (m + s)^degree
    TANH,      // tanh(m + s)
    EXP2,      // 2^(m + s)
    MATERN,    // exp(-t) times the terms of 1 + t + t^2 / 3 up to the degree, where t^2 = -(m + s)
    TANIMOTO,  // m / (s - m), or 1 if that is 0 / 0
};

struct KernelFormula {
    Metric metric;
    Link link;
    double scale, norm_weight, offset;
    int degree;
};

// A point's own part of the link's argument. A norm that the kernel does not use may have overflowed.
static inline double shift_of(const KernelFormula& formula, double norm) {
    return formula.offset + (formula.norm_weight ? formula.norm_weight * norm : 0);
}

// Chosen rows of a row-major matrix, less a centre and times a factor. Their norms leave out the factor.
struct DenseRows {
    const void* data;
    bool is_double;
    Index n_features;
    const double* centre;
    const Index* rows;
    Index count;
    double factor;
};

// Chosen rows of a CSR matrix.
struct SparseRows {
    const int64_t* starts;
    const int32_t* columns;
    const double* values;
    const Index* rows;
    Index count;
};

// Chosen rows of a row-major matrix of words, which each hold two 16-bit numbers or four bytes. Without `rows`, they
// are its first `count`.
struct WordRows {
    const int32_t* words;
    Index n_words;
    const Index* rows;
    Index count;
};

// Rows of binary points. Row r has sizes[r] columns, and places[starts[r]:starts[r + 1]] are their offsets in a panel.
struct BinaryRows {
    const int32_t *starts, *places, *sizes;
    Index count;
};

// The instructions that multiply bytes.
enum ByteUnit { NO_BYTE_UNIT, VNNI, AMX };

// An index of the columns that some sparse sources use. Each has an id, and id 0 stands for all the other columns.
struct ColumnIndex {
    // `table` is a hash table of ids, and `columns` gives each id's column.
    const int32_t *table, *columns;
    // These define the hash function. If the multiplier is 1, a column is its own place in the table.
    uint32_t multiplier, shift;
    // An id has either a slot, or the postings from posted[id] to posted[id + 1]. If `posted` is null, no id has
    // postings, and each is its own slot.
    const int32_t *slot, *posted;
    // A posting is a source that uses the column, and its value there.
    const int32_t* posted_rows;
    const void* posted_values;
};

// The place in the table that holds `column`, or where it would go.
static inline Index place_of(const ColumnIndex& index, int32_t column) {
    if (index.multiplier == 1) return column;
    uint32_t place = uint32_t(column) * index.multiplier >> index.shift;
    while (index.table[place] && index.columns[index.table[place]] != column)
        place = (place + 1) & (~0u >> index.shift);
    return place;
}

// A working set as the scans see it. Adding a mask to a negative gradient keeps a variable out of a maximum over I_up
// or a minimum over I_low: `up_mask` is 0 or -BLOCKED, and `low_mask` is 0 or +BLOCKED.
struct BlockScan {
    void *neg_gradient, *up_mask, *low_mask, *diagonal;
};

// The best j for some i, twice the fall in the objective that their step promises, and the group's KKT gap.
struct Partner {
    Index index;
    double gain, gap;
};

// A pass over variables whose negative gradients are up_term - K_beta in I_up, and low_term - K_beta in I_low.
// The variables are dealt into buckets like cards: v goes to bucket v % n_buckets in deal v / n_buckets.
struct ViolationScan {
    const double *up_term, *low_term, *K_beta;
    Index count, n_buckets;
    // A variable violates if it is on the wrong side of the multiplier, and is near if it is within the margin of that.
    double multiplier, margin;
    // The results are each bucket's extremes with the deals that they came in, and the two counts.
    double *max_up, *max_up_deal, *min_low, *min_low_deal;
    Index n_violating, n_near;
};

// Sources laid out for bounding. A row of `stride` float32 values holds their coordinates along each axis, and one
// more row holds the sizes of their weights. Each row is padded with zeros to whole LANES.
struct Sources {
    const float* coordinates;
    Index n_axes, stride, count;
};

// How many sources were kept, and the sum of the bounds on the terms of the others.
struct Sifted {
    Index n_kept;
    double dropped;
};

class Primitives {
public:
    const Index itemsize;

    // Copy points to `out`, row after row, and give their shifts.
    virtual void copy_rows(const KernelFormula&, const DenseRows&, void* out, void* shifts) const = 0;
    // Transpose at most LANES points into a panel of n_features * LANES values, and give LANES shifts and norms.
    virtual void pack_panel(const KernelFormula&, const DenseRows&, void* panel, void* shifts, double* norms) const = 0;

    // The metric between row-major sources and a packed panel of `n_targets`. The tile must have TILE_ROWS rows.
    // The sources are those that are `chosen` or, if that is null, the first `count`.
    virtual void dense_tile(Metric, const void* sources, const int32_t* chosen, Index count, Index n_features,
                            const void* panel, Index n_targets, void* tile) const = 0;
    // The values 2^(x.z + shift(x) + shift(z)), for at most FEW_FEATURES. `chosen` picks the sources' shifts too.
    virtual void rbf_tile(const void* sources, const int32_t* chosen, const void* source_shifts, Index count,
                          Index n_features, const void* panel, const void* target_shifts, Index n_targets,
                          void* tile) const = 0;
    // List the sources whose size times kernel value may exceed `negligible` somewhere in a box, which has a low and
    // a high end for each axis. The formula is a distance kernel's direct one.
    virtual Sifted sift(const KernelFormula&, const Sources&, const float* box, float negligible,
                        int32_t* kept) const = 0;
    // As `dense_tile`, for CSR sources whose `slots` name rows of a [slot][lane] panel. Optionally adds to the tile.
    virtual void sparse_tile(Metric, const int32_t* starts, const int32_t* slots, const void* values, Index count,
                             const void* panel, bool add, void* tile) const = 0;
    // Write sparse targets into a zeroed [slot][lane] panel, and add the posted columns' terms to the tiles.
    virtual void scatter(Metric, const ColumnIndex&, const SparseRows&, void* panel, void* tiles) const = 0;
    // The metric between one point and row-major others, for work too small to fill a panel.
    virtual void dense_row(Metric, const void* point, const void* others, Index count, Index n_features,
                           void* out) const = 0;
    // Transpose at most LANES rows into a panel of n_words * LANES words.
    virtual void pack_words(const WordRows&, int32_t* panel) const = 0;
    // Exact dot products between rows of 16-bit numbers and a panel of them. They must fit 32 bits.
    virtual void pair_tile(const WordRows& sources, const int32_t* panel, void* tile) const = 0;
    // The fastest unit that this tier has on this CPU. Without one, `byte_tile` must not be used.
    virtual ByteUnit byte_unit(bool wants_amx) const = 0;
    // As `pair_tile`, for consecutive rows of signed bytes and a panel of unsigned ones. Each product gains a term for
    // its source and one for its target, modulo 2^32. The sources and their terms must have room for TILE_ROWS.
    virtual void byte_tile(ByteUnit, const WordRows& sources, const uint32_t* source_terms, const int32_t* panel,
                           const uint32_t* target_terms, void* tile) const = 0;
    // Mark the columns that sparse targets use in a zeroed panel, which has LANES bytes for each column.
    // The zeroed `sizes` are one more such row, and get each target's number of columns. A target that has more than
    // `longest` is left empty.
    virtual void pack_binary(const SparseRows&, Index longest, uint8_t* panel, uint8_t* sizes) const = 0;
    // How many columns each source shares with each target, which must be at most MOST_COUNTED.
    virtual void binary_tile(const BinaryRows& sources, const uint8_t* panel, void* tile) const = 0;
    // The entry of `values` at the number of columns in which a source and a target differ, with the same limit.
    // The values must be the falling powers of one number, though they may stop at a floor.
    virtual void hamming_tile(const BinaryRows& sources, const uint8_t* panel, const uint8_t* target_sizes,
                              const float* values, float* tile) const = 0;
    // Turn a tile of metrics into kernel values. Each lane past `n_targets` gets a kernel value or zero.
    virtual void apply_link(const KernelFormula&, const void* source_shifts, const void* target_shifts, Index count,
                            Index n_targets, void* tile) const = 0;

    // sums[:width] += sum over k of weights[k] * matrix[rows[k], :width], for a width in whole LANES. Without `rows`,
    // the first `count` are taken.
    virtual void add_rows(const void* matrix, Index stride, const int32_t* rows, const double* weights, Index count,
                          Index width, double* sums) const = 0;
    // The same, with every product and sum in float64 even if the matrix is float32.
    virtual void add_rows_in_float64(const void* matrix, Index stride, const int32_t* rows, const double* weights,
                                     Index count, Index width, double* sums) const = 0;
    // lane_sums += row_weights @ tile, and row_sums += tile @ lane_weights. A tile `is_streamed` if it lies in main
    // memory, just before the next.
    virtual void multiply_both_ways(const void* tile, Index count, const double* row_weights, const void* lane_weights,
                                    double* lane_sums, double* row_sums, bool is_streamed) const = 0;
    // Copy each row of a tile to rows[k] + position, unless rows[k] is null.
    virtual void store_rows(const void* tile, char* const* rows, Index count, Index position) const = 0;
    // Copy each of the first lanes of a tile to rows[lane] + position. `count` must be a multiple of SCAN_STEP.
    virtual void store_columns(const void* tile, Index count, char* const* rows, Index n_lanes,
                               Index position) const = 0;
    // out[:count, :n_lanes] += left[:depth, :count]' right[:depth, :n_lanes]. Rows go in whole REGISTER_ROWS, and
    // lanes in whole registers' worth, which is at most LANES floats or half as many doubles.
    virtual void add_products(const void* left, Index left_stride, const void* right, Index right_stride,
                              Index depth, Index count, void* out, Index out_stride, Index n_lanes) const = 0;
    // (a, b) = (cosine a + sine b, cosine b - sine a)
    virtual void rotate(void* a, void* b, Index count, double cosine, double sine) const = 0;
    // a += weight * b
    virtual void add_multiple(void* a, const void* b, Index count, double weight) const = 0;
    // dots = values @ lines[columns], and lines[columns] += values' weights, for lines of SIDE_BY_SIDE entries.
    virtual void sparse_dots(const int32_t* columns, const double* values, Index count, const double* lines,
                             double* dots) const = 0;
    virtual void sparse_adds(const int32_t* columns, const double* values, Index count, const double* weights,
                             double* lines) const = 0;

    // Float64 values as sums of two float32 parts, and back. Those smaller than `least` have no high part.
    virtual void split(const double* values, Index count, double least, float* high, float* low) const = 0;
    virtual void join(const float* high, const float* low, Index count, double* values) const = 0;

    // These two are _smo.pyx's update_gradient with select_i, and its select_j, on the variables [begin, end).
    virtual Index update_and_select_i(const BlockScan&, const void* row_i, const void* row_j, double step, Index begin,
                                      Index end) const = 0;
    virtual Partner select_j(const BlockScan&, const void* row_i, Index i, Index begin, Index end) const = 0;
    virtual void scan_violations(ViolationScan&) const = 0;
    // List, in order, the variables that a scan counts as near, and return their number.
    virtual Index list_near(const ViolationScan&, Index* out) const = 0;

protected:
    constexpr explicit Primitives(Index size) : itemsize(size) {}
};

// Instruction sets that this build has and this CPU runs, best first. Null past the last.
const char* tier_name(int tier);
const Primitives* tier_primitives(int tier, bool float32);
// Whether the CPU has AVX-512's instructions for sums of integer products.
bool has_vnni();
// Whether it has AMX, and Linux grants the process its use. The first call asks for that.
bool may_use_amx();

}  // namespace kernelsvm
