// Register-blocked loops that make and consume tiles of kernel values.
#pragma once
#include "vector.h"

namespace kernelsvm {
namespace {

// A dense panel is stored as strips of [feature][STRIP], each as wide as the block of sums held in registers.
constexpr Index STRIP_VECTORS = VECTOR_REGISTERS / 8;
template <class Real>
constexpr Index STRIP = STRIP_VECTORS * WIDTH<Real>;

// With few features, the multipliers fall idle while a full block's sums are stored, so blocks have fewer rows.
constexpr Index FEW_FEATURES_ROWS = 4;
static_assert(TILE_ROWS % REGISTER_ROWS == 0 && TILE_ROWS % FEW_FEATURES_ROWS == 0);

// Sums along one row go eight vectors at a time, which hides the latency of the multiply-add.
template <class Real>
constexpr Index SPAN = LANES / WIDTH<Real> < 8 ? LANES / WIDTH<Real> : 8;

// A link works on this many vectors together, whose chains of arithmetic hide each other's latency.
constexpr Index TOGETHER = 4;

// Tiles in main memory are asked for this far ahead.
constexpr Index STREAMED_BYTES_AHEAD = 8192;

// The lanes that are worked on in a panel of so many targets. Small problems leave most of their last panel empty.
template <class Real>
INLINE Index lanes_in_use(Index n_targets) {
    constexpr Index STEP = TOGETHER * WIDTH<Real>;
    static_assert(STEP % STRIP<Real> == 0 && LANES % STEP == 0);
    return (n_targets + STEP - 1) / STEP * STEP;
}

template <class Real>
INLINE void zero_spare_lanes(Index count, Index n_lanes, Real* tile) {
    for (Index lane = n_lanes; lane < LANES; lane += WIDTH<Real>)
        for (Index row = 0; row < count; ++row) store(tile + row * LANES + lane, Vector<Real>{});
}

// Add one feature's term of a metric to a sum. T is a vector or a single number.
template <class Real, Metric M, class T>
INLINE T add_term(T sum, T x, T z) {
    // Adding this turns 0 / 0 into 0, and is lost in rounding otherwise.
    [[maybe_unused]] constexpr Real tiny = std::numeric_limits<Real>::min();
    if constexpr (M == PRODUCT) return sum + x * z;
    if constexpr (M == MINIMUM) return sum + smaller(x, z);
    if constexpr (M == SQUARED_DISTANCE) return sum + (x - z) * (x - z);
    if constexpr (M == ABSOLUTE_DISTANCE) return sum + magnitude<Real>(x - z);
    if constexpr (M == CHI2_DISTANCE) return sum + (x - z) * ((x - z) / (x + tiny + z));
    if constexpr (M == OVERLAP) return sum + (magnitude<Real>(x) + magnitude<Real>(z) - magnitude<Real>(x - z));
    if constexpr (M == HARMONIC) return sum + x * (z / (x + tiny + z));
}

// Call `loop` with whichever of the choices the metric is, as a compile-time constant.
template <Metric... Choices, class Loop>
INLINE void with_metric(Metric metric, Loop loop) {
    ((metric == Choices ? loop(std::integral_constant<Metric, Choices>{}) : void()), ...);
}

template <class Loop>
INLINE void with_dense_metric(Metric metric, Loop loop) {
    with_metric<PRODUCT, MINIMUM, SQUARED_DISTANCE, ABSOLUTE_DISTANCE, CHI2_DISTANCE>(metric, loop);
}

template <class Loop>
INLINE void with_sparse_metric(Metric metric, Loop loop) {
    with_metric<PRODUCT, MINIMUM, OVERLAP, HARMONIC>(metric, loop);
}

// sums[r][lane] += sum over k of metric(left[r][k * left_step], right[k * right_step + lane])
template <class Real, Metric M, Index ROWS>
INLINE void add_terms(const Real* const* left, Index left_step, const Real* right, Index right_step, Index depth,
                      Vector<Real> (&sums)[ROWS][STRIP_VECTORS]) {
    _Pragma("GCC unroll 2") for (Index k = 0; k < depth; ++k) {
        Vector<Real> z[STRIP_VECTORS];
        UNROLL for (Index v = 0; v < STRIP_VECTORS; ++v) z[v] = load(right + k * right_step + v * WIDTH<Real>);
        UNROLL for (Index r = 0; r < ROWS; ++r) {
            const auto x = splat(left[r][k * left_step]);
            UNROLL for (Index v = 0; v < STRIP_VECTORS; ++v) sums[r][v] = add_term<Real, M>(sums[r][v], x, z[v]);
        }
    }
}

// Store such sums in `out`, or add them to it.
template <class Real, Metric M, Index ROWS>
INLINE void register_block(const Real* const* left, Index left_step, const Real* right, Index right_step,
                           Index depth, bool add, Real* out, Index out_stride) {
    Vector<Real> sums[ROWS][STRIP_VECTORS];
    UNROLL for (Index r = 0; r < ROWS; ++r)
        UNROLL for (Index v = 0; v < STRIP_VECTORS; ++v) sums[r][v] = Vector<Real>{};
    add_terms<Real, M>(left, left_step, right, right_step, depth, sums);
    UNROLL for (Index r = 0; r < ROWS; ++r)
        UNROLL for (Index v = 0; v < STRIP_VECTORS; ++v) {
            Real* to = out + r * out_stride + v * WIDTH<Real>;
            store(to, add ? sums[r][v] + load(to) : sums[r][v]);
        }
}

template <class Real, Metric M, Index ROWS>
void dense_blocks(const Real* sources, const int32_t* chosen, Index count, Index n_features, const Real* panel,
                  Index n_targets, Real* tile) {
    const Index n_lanes = lanes_in_use<Real>(n_targets);
    for (Index first = 0; first < n_features; first += DEPTH) {
        const Index depth = smaller(DEPTH, n_features - first);
        for (Index row = 0; row < count; row += ROWS) {
            const Real* left[ROWS];
            UNROLL for (Index r = 0; r < ROWS; ++r) {
                const Index k = smaller(row + r, count - 1);
                left[r] = sources + (chosen ? chosen[k] : k) * n_features + first;
            }
            for (Index lane = 0; lane < n_lanes; lane += STRIP<Real>) {
                const Real* strip = panel + lane * n_features + first * STRIP<Real>;
                Real* out = tile + row * LANES + lane;
                if (first) register_block<Real, M, ROWS>(left, 1, strip, STRIP<Real>, depth, true, out, LANES);
                else register_block<Real, M, ROWS>(left, 1, strip, STRIP<Real>, depth, false, out, LANES);
            }
        }
    }
}

template <class Real, Metric M>
void dense_tile(const Real* sources, const int32_t* chosen, Index count, Index n_features, const Real* panel,
                Index n_targets, Real* tile) {
    const auto blocks = n_features <= FEW_FEATURES ? dense_blocks<Real, M, FEW_FEATURES_ROWS>
                                                   : dense_blocks<Real, M, REGISTER_ROWS>;
    blocks(sources, chosen, count, n_features, panel, n_targets, tile);
}

template <class Real>
void add_products(const Real* left, Index left_stride, const Real* right, Index right_stride, Index depth,
                  Index count, Real* out, Index out_stride, Index n_lanes) {
    for (Index row = 0; row < count; row += REGISTER_ROWS) {
        const Real* columns[REGISTER_ROWS];
        UNROLL for (Index r = 0; r < REGISTER_ROWS; ++r) columns[r] = left + smaller(row + r, count - 1);
        for (Index lane = 0; lane < n_lanes; lane += STRIP<Real>) {
            Real* block = out + row * out_stride + lane;
            // The block is seldom in cache, and can arrive while its sums are formed.
            UNROLL for (Index r = 0; r < REGISTER_ROWS; ++r) __builtin_prefetch(block + r * out_stride, 1);
            register_block<Real, PRODUCT, REGISTER_ROWS>(columns, left_stride, right + lane, right_stride, depth, true,
                                                         block, out_stride);
        }
    }
}

template <class Real, Metric M>
void sparse_tile(const int32_t* starts, const int32_t* slots, const Real* values, Index count, const Real* panel,
                 bool add, Real* tile) {
    for (Index lane = 0; lane < LANES; lane += SPAN<Real> * WIDTH<Real>)
        for (Index row = 0; row < count; ++row) {
            Real* out = tile + row * LANES + lane;
            Vector<Real> sums[SPAN<Real>];
            UNROLL for (Index v = 0; v < SPAN<Real>; ++v) sums[v] = add ? load(out + v * WIDTH<Real>) : Vector<Real>{};
            for (Index k = starts[row]; k < starts[row + 1]; ++k) {
                const auto x = splat(values[k]);
                const Real* z = panel + slots[k] * LANES + lane;
                UNROLL for (Index v = 0; v < SPAN<Real>; ++v)
                    sums[v] = add_term<Real, M>(sums[v], x, load(z + v * WIDTH<Real>));
            }
            UNROLL for (Index v = 0; v < SPAN<Real>; ++v) store(out + v * WIDTH<Real>, sums[v]);
        }
}

template <class Real, Metric M>
INLINE void dense_row_loop(const Real* point, const Real* others, Index count, Index n_features, Real* out) {
    constexpr Index W = WIDTH<Real>;
    for (Index row = 0; row < count; ++row, others += n_features) {
        Vector<Real> even{}, odd{};
        Index k = 0;
        for (; k + 2 * W <= n_features; k += 2 * W) {
            even = add_term<Real, M>(even, load(point + k), load(others + k));
            odd = add_term<Real, M>(odd, load(point + k + W), load(others + k + W));
        }
        if (k + W <= n_features) even = add_term<Real, M>(even, load(point + k), load(others + k)), k += W;
        Vector<Real> tail{};
        for (; k < n_features; ++k) tail = add_term<Real, M>(tail, splat(point[k]), splat(others[k]));
        out[row] = lane_sum<Real>(even + odd) + tail[0];
    }
}

template <class Real, Metric M>
void dense_row(const Real* point, const Real* others, Index count, Index n_features, Real* out) {
    // The rows of a tile are so short that the loop's own cost shows, unless their length is a constant.
    if (M == PRODUCT && n_features == LANES) {
        Real copy[LANES];
        std::memcpy(copy, point, sizeof copy);
        dense_row_loop<Real, M>(copy, others, count, LANES, out);
    } else {
        dense_row_loop<Real, M>(point, others, count, n_features, out);
    }
}

// Replace each metric in a tile by link(combine(scale * metric, sum of the two shifts)).
template <class Real, class Combine, class Function>
INLINE void transform_tile(const KernelFormula& formula, const Real* source_shifts, const Real* target_shifts,
                           Index count, Index n_lanes, Real* tile, Combine combine, Function link) {
    const Real scale = Real(formula.scale);
    for (Index row = 0; row < count; ++row, tile += LANES) {
        const Real shift = source_shifts[row];
        for (Index lane = 0; lane < n_lanes; lane += TOGETHER * WIDTH<Real>) {
            Vector<Real> x[TOGETHER];
            UNROLL for (Index v = 0; v < TOGETHER; ++v) {
                const Index at = lane + v * WIDTH<Real>;
                x[v] = combine(scale * load(tile + at), shift + load(target_shifts + at));
            }
            link(x);
            UNROLL for (Index v = 0; v < TOGETHER; ++v) store(tile + lane + v * WIDTH<Real>, x[v]);
        }
    }
}

template <class Real, int N>
INLINE void raise(Vector<Real> (&x)[N], int degree) {
    Vector<Real> power[N];
    UNROLL for (int v = 0; v < N; ++v) power[v] = x[v], x[v] = degree & 1 ? x[v] : splat(Real(1));
    while (degree >>= 1) {
        UNROLL for (int v = 0; v < N; ++v) power[v] *= power[v];
        if (degree & 1) UNROLL for (int v = 0; v < N; ++v) x[v] *= power[v];
    }
}

template <class Real>
void apply_link(const KernelFormula& formula, const Real* source_shifts, const Real* target_shifts, Index count,
                Index n_targets, Real* tile) {
    const Index n_lanes = lanes_in_use<Real>(n_targets);
    zero_spare_lanes(count, n_lanes, tile);
    const auto transform = [&](auto combine, auto link) {
        transform_tile(formula, source_shifts, target_shifts, count, n_lanes, tile, combine, link);
    };
    const auto sum = [](auto m, auto s) { return m + s; };
    const auto ratio = [](auto m, auto s) { return s == 0 ? splat(Real(1)) : m / (s - m); };
    const auto least = splat(LEAST_EXPONENT<Real>);
    const int degree = formula.degree;
    switch (formula.link) {
        case IDENTITY: return transform(sum, [](auto&) {});
        case POWER: return transform(sum, [=](auto& x) { raise<Real>(x, degree); });
        case TANH: return transform(sum, [](auto& x) { tanh_each<Real>(x); });
        case EXP2: return transform(sum, [=](auto& x) { exp2_each<Real>(x, least); });
        case MATERN: return transform(sum, [=](auto& x) { matern_each<Real>(x, least, degree); });
        case TANIMOTO: return transform(ratio, [](auto&) {});
    }
}

template <class Real>
INLINE void add_span(const Vector<Real> (&partial)[SPAN<Real>], double* sums) {
    // Compilers widen an array to double better than they do a vector.
    Real span[SPAN<Real> * WIDTH<Real>];
    UNROLL for (Index v = 0; v < SPAN<Real>; ++v) store(span + v * WIDTH<Real>, partial[v]);
    for (Index k = 0; k < SPAN<Real> * WIDTH<Real>; ++k) sums[k] += span[k];
}

template <class Real, class Stored>
void add_rows(const Stored* matrix, Index stride, const int32_t* rows, const double* weights, Index count, Index width,
              double* sums) {
    for (Index lane = 0; lane < width; lane += SPAN<Real> * WIDTH<Real>) {
        Vector<Real> partial[SPAN<Real>];
        UNROLL for (Index v = 0; v < SPAN<Real>; ++v) partial[v] = Vector<Real>{};
        for (Index k = 0; k < count; ++k) {
            const auto weight = splat(Real(weights[k]));
            const Stored* row = matrix + (rows ? rows[k] : k) * stride + lane;
            UNROLL for (Index v = 0; v < SPAN<Real>; ++v) partial[v] += weight * load_as<Real>(row + v * WIDTH<Real>);
        }
        add_span<Real>(partial, sums + lane);
    }
}

template <class Real>
void multiply_both_ways(const Real* tile, Index count, const double* row_weights, const Real* lane_weights,
                        double* lane_sums, double* row_sums, bool is_streamed) {
    // What follows any other tile is the scratch memory of another thread, which fetching would take from it.
    const Index ahead = is_streamed ? STREAMED_BYTES_AHEAD / sizeof(Real) : 0;
    for (Index lane = 0; lane < LANES; lane += SPAN<Real> * WIDTH<Real>) {
        Vector<Real> partial[SPAN<Real>] = {};
        for (Index row = 0; row < count; ++row) {
            const Real* values = tile + row * LANES + lane;
            const auto weight = splat(Real(row_weights[row]));
            Vector<Real> dot{};
            UNROLL for (Index v = 0; v < SPAN<Real>; ++v) {
                if (v * VECTOR_BYTES % CACHE_LINE == 0) __builtin_prefetch(values + v * WIDTH<Real> + ahead);
                const auto x = load(values + v * WIDTH<Real>);
                partial[v] += weight * x, dot += x * load(lane_weights + lane + v * WIDTH<Real>);
            }
            row_sums[row] += lane_sum<Real>(dot);
        }
        add_span<Real>(partial, lane_sums + lane);
    }
}

}  // namespace
}  // namespace kernelsvm
