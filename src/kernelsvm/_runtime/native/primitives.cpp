// One tier's primitives. Compiled once per instruction set, with TIER, VECTOR_BYTES and VECTOR_REGISTERS defined.
#include "binary.h"
#include "boxes.h"
#include "bytes.h"
#include "integers.h"
#include "packing.h"
#include "rbf_tiles.h"
#include "side_by_side.h"
#include "smo_scans.h"
#include "scatter.h"
#include "tiles.h"

namespace kernelsvm {
namespace {

template <class Real>
class Implementation final : public Primitives {
    using In = const Real*;
    using Out = Real*;

public:
    constexpr Implementation() : Primitives(sizeof(Real)) {}

    void copy_rows(const KernelFormula& formula, const DenseRows& points, void* out, void* shifts) const override {
        if (points.is_double) kernelsvm::copy_rows<Real, double>(formula, points, Out(out), Out(shifts));
        else kernelsvm::copy_rows<Real, float>(formula, points, Out(out), Out(shifts));
    }

    void pack_panel(const KernelFormula& formula, const DenseRows& points, void* panel, void* shifts,
                    double* norms) const override {
        if (points.is_double) kernelsvm::pack_panel<Real, double>(formula, points, Out(panel), Out(shifts), norms);
        else kernelsvm::pack_panel<Real, float>(formula, points, Out(panel), Out(shifts), norms);
    }

    void dense_tile(Metric metric, const void* sources, const int32_t* chosen, Index count, Index n_features,
                    const void* panel, Index n_targets, void* tile) const override {
        with_dense_metric(metric, [&](auto m) {
            kernelsvm::dense_tile<Real, m.value>(In(sources), chosen, count, n_features, In(panel), n_targets,
                                                 Out(tile));
        });
    }

    void rbf_tile(const void* sources, const int32_t* chosen, const void* source_shifts, Index count, Index n_features,
                  const void* panel, const void* target_shifts, Index n_targets, void* tile) const override {
        kernelsvm::rbf_tile(In(sources), chosen, In(source_shifts), count, n_features, In(panel), In(target_shifts),
                            n_targets, Out(tile));
    }

    Sifted sift(const KernelFormula& formula, const Sources& sources, const float* box, float negligible,
                int32_t* kept) const override {
        Sifted result{};
        with_metric<SQUARED_DISTANCE, ABSOLUTE_DISTANCE, CHI2_DISTANCE>(formula.metric, [&](auto m) {
            result = kernelsvm::sift<m.value>(formula, sources, box, negligible, kept);
        });
        return result;
    }

    void sparse_tile(Metric metric, const int32_t* starts, const int32_t* slots, const void* values, Index count,
                     const void* panel, bool add, void* tile) const override {
        // A distance is right here only for a row that lists every feature, as Predictor's does.
        with_metric<PRODUCT, MINIMUM, OVERLAP, HARMONIC, SQUARED_DISTANCE, ABSOLUTE_DISTANCE,
                    CHI2_DISTANCE>(metric, [&](auto m) {
            kernelsvm::sparse_tile<Real, m.value>(starts, slots, In(values), count, In(panel), add, Out(tile));
        });
    }

    void scatter(Metric metric, const ColumnIndex& index, const SparseRows& targets, void* panel,
                 void* tiles) const override {
        if (index.multiplier == 1) kernelsvm::scatter<Real, false>(metric, index, targets, Out(panel), Out(tiles));
        else kernelsvm::scatter<Real, true>(metric, index, targets, Out(panel), Out(tiles));
    }

    void dense_row(Metric metric, const void* point, const void* others, Index count, Index n_features,
                   void* out) const override {
        with_dense_metric(metric, [&](auto m) {
            kernelsvm::dense_row<Real, m.value>(In(point), In(others), count, n_features, Out(out));
        });
    }

    void pack_words(const WordRows& points, int32_t* panel) const override { kernelsvm::pack_words(points, panel); }

    void pair_tile(const WordRows& sources, const int32_t* panel, void* tile) const override {
#if HAS_AVX512
        if (has_vnni()) return kernelsvm::pair_tile<true>(sources, panel, Out(tile));
#endif
        kernelsvm::pair_tile<false>(sources, panel, Out(tile));
    }

    ByteUnit byte_unit(bool wants_amx) const override { return kernelsvm::byte_unit(wants_amx); }

    void byte_tile(ByteUnit unit, const WordRows& sources, const uint32_t* source_terms, const int32_t* panel,
                   const uint32_t* target_terms, void* tile) const override {
        kernelsvm::byte_tile(unit, sources, source_terms, panel, target_terms, Out(tile));
    }

    void pack_binary(const SparseRows& targets, Index longest, uint8_t* panel, uint8_t* sizes) const override {
        kernelsvm::pack_binary(targets, longest, panel, sizes);
    }

    void binary_tile(const BinaryRows& sources, const uint8_t* panel, void* tile) const override {
        kernelsvm::binary_tile(sources, panel, Out(tile));
    }

    void hamming_tile(const BinaryRows& sources, const uint8_t* panel, const uint8_t* target_sizes, const float* values,
                      float* tile) const override {
        kernelsvm::hamming_tile(sources, panel, target_sizes, values, tile);
    }

    void apply_link(const KernelFormula& formula, const void* source_shifts, const void* target_shifts, Index count,
                    Index n_targets, void* tile) const override {
        kernelsvm::apply_link(formula, In(source_shifts), In(target_shifts), count, n_targets, Out(tile));
    }

    void add_rows(const void* matrix, Index stride, const int32_t* rows, const double* weights, Index count,
                  Index width, double* sums) const override {
        kernelsvm::add_rows<Real>(In(matrix), stride, rows, weights, count, width, sums);
    }

    void add_rows_in_float64(const void* matrix, Index stride, const int32_t* rows, const double* weights, Index count,
                             Index width, double* sums) const override {
        kernelsvm::add_rows<double>(In(matrix), stride, rows, weights, count, width, sums);
    }

    void multiply_both_ways(const void* tile, Index count, const double* row_weights, const void* lane_weights,
                            double* lane_sums, double* row_sums, bool is_streamed) const override {
        kernelsvm::multiply_both_ways(In(tile), count, row_weights, In(lane_weights), lane_sums, row_sums, is_streamed);
    }

    void store_rows(const void* tile, char* const* rows, Index count, Index position) const override {
        for (Index k = 0; k < count; ++k)
            if (Real* row = Out(rows[k])) {
                // The rows are too many for the hardware to foresee the next panel's writes.
                UNROLL for (Index lane = LANES; lane < 2 * LANES; lane += CACHE_LINE / sizeof(Real))
                    __builtin_prefetch(row + position + lane, 1, 2);
                UNROLL for (Index lane = 0; lane < LANES; lane += WIDTH<Real>)
                    store(row + position + lane, load(In(tile) + k * LANES + lane));
            }
    }

    void store_columns(const void* tile, Index count, char* const* rows, Index n_lanes, Index position) const override {
        kernelsvm::store_columns(In(tile), count, rows, n_lanes, position);
    }

    void add_products(const void* left, Index left_stride, const void* right, Index right_stride, Index depth,
                      Index count, void* out, Index out_stride, Index n_lanes) const override {
        kernelsvm::add_products(In(left), left_stride, In(right), right_stride, depth, count, Out(out), out_stride,
                                n_lanes);
    }

    void rotate(void* first, void* second, Index count, double cosine, double sine) const override {
        Real *__restrict a = Out(first), *__restrict b = Out(second);
        for (Index k = 0; k < count; ++k) {
            const Real x = a[k], y = b[k];
            a[k] = Real(cosine) * x + Real(sine) * y;
            b[k] = Real(cosine) * y - Real(sine) * x;
        }
    }

    void add_multiple(void* a, const void* b, Index count, double weight) const override {
        for (Index k = 0; k < count; ++k) Out(a)[k] += Real(weight) * In(b)[k];
    }

    void sparse_dots(const int32_t* columns, const double* values, Index count, const double* lines,
                     double* dots) const override {
        kernelsvm::sparse_dots(columns, values, count, lines, dots);
    }

    void sparse_adds(const int32_t* columns, const double* values, Index count, const double* weights,
                     double* lines) const override {
        kernelsvm::sparse_adds(columns, values, count, weights, lines);
    }

    void split(const double* values, Index count, double least, float* high, float* low) const override {
        kernelsvm::split(values, count, least, high, low);
    }

    void join(const float* high, const float* low, Index count, double* values) const override {
        for (Index k = 0; k < count; ++k) values[k] = double(high[k]) + low[k];
    }

    Index update_and_select_i(const BlockScan& scan, const void* row_i, const void* row_j, double step,
                              Index begin, Index end) const override {
        return kernelsvm::update_and_select_i(scan, In(row_i), In(row_j), Real(step), begin, end);
    }

    Partner select_j(const BlockScan& scan, const void* row_i, Index i, Index begin, Index end) const override {
        return kernelsvm::select_j(scan, In(row_i), i, begin, end);
    }

    void scan_violations(ViolationScan& pass) const override { kernelsvm::scan_violations(pass); }

    Index list_near(const ViolationScan& pass, Index* out) const override { return kernelsvm::list_near(pass, out); }
};

constexpr Implementation<float> FLOAT32;
constexpr Implementation<double> FLOAT64;

}  // namespace

const Primitives* TIER(bool float32) { return float32 ? static_cast<const Primitives*>(&FLOAT32) : &FLOAT64; }

}  // namespace kernelsvm
