// Dense input, centred and rounded to the working precision, in the layouts that the tile loops read.
#pragma once
#include "tiles.h"

#ifdef __clang__
#define SHUFFLE(a, b, ...) __builtin_shufflevector(a, b, __VA_ARGS__)
#else
#define SHUFFLE(a, b, ...) __builtin_shuffle(a, b, Vector<int32_t, 16>{__VA_ARGS__})
#endif

namespace kernelsvm {
namespace {

// Copy one row less the centre and times a factor, and return its squared distance from the centre.
template <class Real, class Input>
INLINE double copy_centred(const Input* from, const double* centre, double factor, Index count, Real* to) {
    constexpr Index W = WIDTH<double>;
    using Rounded = Vector<Real, W * sizeof(Real)>;
    Vector<double> squares{};
    Index k = 0;
    for (; k + W <= count; k += W) {
        const auto centred = load_as<double>(from + k) - load(centre + k);
        const Rounded rounded = __builtin_convertvector(factor * centred, Rounded);
        std::memcpy(to + k, &rounded, sizeof rounded);
        squares += centred * centred;
    }
    double norm = lane_sum<double>(squares);
    for (; k < count; ++k) {
        const double centred = from[k] - centre[k];
        to[k] = Real(factor * centred);
        norm += centred * centred;
    }
    return norm;
}

template <class Real, class Input>
void copy_rows(const KernelFormula& formula, const DenseRows& points, Real* out, Real* shifts) {
    const Index d = points.n_features;
    for (Index i = 0; i < points.count; ++i) {
        const Input* row = (const Input*)points.data + points.rows[i] * d;
        shifts[i] = Real(shift_of(formula, copy_centred(row, points.centre, points.factor, d, out + i * d)));
    }
}

// `count` must be a whole number of vectors.
inline void split(const double* values, Index count, double least, float* high, float* low) {
    using Doubles = Vector<double>;
    using Floats = Vector<float, VECTOR_BYTES / 2>;
    for (Index k = 0; k < count; k += WIDTH<double>) {
        const Doubles value = load(values + k);
        const Floats first = __builtin_convertvector(magnitude<double>(value) < least ? Doubles{} : value, Floats);
        const Floats second = __builtin_convertvector(value - __builtin_convertvector(first, Doubles), Floats);
        std::memcpy(high + k, &first, sizeof first), std::memcpy(low + k, &second, sizeof second);
    }
}

// Transpose a square whose rows are 16 bytes long.
template <class Real>
INLINE void transpose(const Real* from, Index from_stride, Real* to, Index to_stride) {
    using Row = Vector<Real, 16>;
    const auto put = [=](Index i, Row row) { std::memcpy(to + i * to_stride, &row, sizeof row); };
    const Row a = read<Row>(from), b = read<Row>(from + from_stride);
    if constexpr (sizeof(Real) == 8) {
        put(0, Row{a[0], b[0]}), put(1, Row{a[1], b[1]});
    } else {
        const Row c = read<Row>(from + 2 * from_stride), d = read<Row>(from + 3 * from_stride);
        const Row ab0 = SHUFFLE(a, b, 0, 4, 1, 5), ab1 = SHUFFLE(a, b, 2, 6, 3, 7);
        const Row cd0 = SHUFFLE(c, d, 0, 4, 1, 5), cd1 = SHUFFLE(c, d, 2, 6, 3, 7);
        put(0, SHUFFLE(ab0, cd0, 0, 1, 4, 5)), put(1, SHUFFLE(ab0, cd0, 2, 3, 6, 7));
        put(2, SHUFFLE(ab1, cd1, 0, 1, 4, 5)), put(3, SHUFFLE(ab1, cd1, 2, 3, 6, 7));
    }
}

// rows[lane][position + k] = tile[k][lane], for the first `n_lanes` lanes. `count` must be a multiple of SCAN_STEP.
template <class Real>
void store_columns(const Real* tile, Index count, char* const* rows, Index n_lanes, Index position) {
    constexpr Index SQUARE = 16 / sizeof(Real);
    for (Index lane = 0; lane < n_lanes; lane += SQUARE)
        for (Index first = 0; first < count; first += SCAN_STEP) {
            Real columns[SQUARE][SCAN_STEP];
            UNROLL for (Index k = 0; k < SCAN_STEP; k += SQUARE)
                transpose(tile + (first + k) * LANES + lane, LANES, &columns[0][k], SCAN_STEP);
            UNROLL for (Index i = 0; i < SQUARE; ++i)
                if (lane + i < n_lanes)
                    std::memcpy((Real*)rows[lane + i] + position + first, columns[i], sizeof columns[i]);
        }
}

// Lanes past the last point repeat it, so they hold nothing that could overflow.
template <class Real, class Input>
void pack_panel(const KernelFormula& formula, const DenseRows& points, Real* panel, Real* shifts, double* norms) {
    // This many features are transposed at once, within the L1 cache.
    constexpr Index PIECE = 64;
    constexpr Index SQUARE = 16 / sizeof(Real);
    const Index d = points.n_features;
    std::memset(norms, 0, LANES * sizeof(double));
    for (Index lane = 0; lane < lanes_in_use<Real>(points.count); lane += STRIP<Real>) {
        for (Index first = 0; first < d; first += PIECE) {
            const Index count = smaller(PIECE, d - first);
            Real piece[STRIP<Real>][PIECE];
            for (Index i = 0; i < STRIP<Real>; ++i) {
                const Input* row = (const Input*)points.data + points.rows[smaller(lane + i, points.count - 1)] * d;
                norms[lane + i] += copy_centred(row + first, points.centre + first, points.factor, count, piece[i]);
            }
            Real* to = panel + lane * d + first * STRIP<Real>;
            Index k = 0;
            for (; k + SQUARE <= count; k += SQUARE)
                UNROLL for (Index i = 0; i < STRIP<Real>; i += SQUARE)
                    transpose(&piece[i][k], PIECE, to + k * STRIP<Real> + i, STRIP<Real>);
            for (; k < count; ++k)
                UNROLL for (Index i = 0; i < STRIP<Real>; ++i) to[k * STRIP<Real> + i] = piece[i][k];
        }
    }
    for (Index lane = 0; lane < LANES; ++lane) shifts[lane] = Real(shift_of(formula, norms[lane]));
}

}  // namespace
}  // namespace kernelsvm
