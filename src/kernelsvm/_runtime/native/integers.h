// Products of whole numbers, which fit more to a vector than floats do, and are exact.
#pragma once
#include "packing.h"

namespace kernelsvm {
namespace {

using Words = Vector<int32_t>;

INLINE void store_words(float* to, Words x) { store(to, __builtin_convertvector(x, Vector<float>)); }

// GCC would pass a vector of twice a register's width through the stack, so each half is widened on its own.
INLINE void store_words(double* to, Words x) {
    constexpr size_t HALF = WIDTH<double>;
    constexpr std::make_index_sequence<HALF> lanes;
    store(to, __builtin_convertvector(half_of<int32_t, 0>(x, lanes), Vector<double>));
    store(to + HALF, __builtin_convertvector(half_of<int32_t, HALF>(x, lanes), Vector<double>));
}

// Each word holds two 16-bit numbers. Multiply them by those in `pair`, and add both products to the word's sum.
// With `Fused`, the CPU must have VNNI, which does that in one instruction.
template <bool Fused>
INLINE Words add_pair_products(Words sums, int32_t pair, Words words) {
#if HAS_AVX512
    if constexpr (Fused) {
        // The intrinsic would need a compiler flag that lets VNNI into the rest of this tier.
        asm("vpdpwssd %2, %1, %0" : "+v"(sums) : "v"(splat(pair)), "v"(words));
        return sums;
    }
    return sums + (Words)_mm512_madd_epi16((__m512i)splat(pair), (__m512i)words);
#elif defined(__AVX2__) && VECTOR_BYTES == 32
    return sums + (Words)_mm256_madd_epi16((__m256i)splat(pair), (__m256i)words);
#elif defined(__x86_64__) && VECTOR_BYTES == 16
    return sums + (Words)_mm_madd_epi16((__m128i)splat(pair), (__m128i)words);
#elif defined(__aarch64__) && VECTOR_BYTES == 16
    // NEON multiplies half a vector by one number. The rows of a block share the shuffle that sorts the halves.
    const uint8x16_t order = {0, 1, 4, 5, 8, 9, 12, 13, 2, 3, 6, 7, 10, 11, 14, 15};
    const auto halves = (int16x8_t)vqtbl1q_u8((uint8x16_t)words, order);
    const auto factors = (int16x4_t)vdup_n_s32(pair);
    const int32x4_t first = vmlal_lane_s16((int32x4_t)sums, vget_low_s16(halves), factors, 0);
    return (Words)vmlal_high_lane_s16(first, halves, factors, 1);
#else
    const auto low = [](Words x) { return (Words)((Vector<uint32_t>)x << 16) >> 16; };
    return sums + low(splat(pair)) * low(words) + (pair >> 16) * (words >> 16);
#endif
}

// Hold a running sum in its register. GCC otherwise regroups integer sums, and spills them.
INLINE void pin([[maybe_unused]] Words& sum) {
#if HAS_AVX512 || (defined(__AVX2__) && VECTOR_BYTES == 32)
    asm("" : "+v"(sum));
#endif
}

// A panel is stored as strips of [word][STRIP], as a float32 one is. Spare lanes repeat the last point.
inline void pack_words(const WordRows& points, int32_t* panel) {
    // The points are read together, enough of them to write whole cache lines.
    constexpr Index W = STRIP<float>, SQUARE = 4, LINE = W < 16 ? W : 16;
    const Index d = points.n_words;
    for (Index lane = 0; lane < LANES; lane += LINE) {
        const int32_t* rows[LINE];
        for (Index i = 0; i < LINE; ++i) rows[i] = points.words + points.rows[smaller(lane + i, points.count - 1)] * d;
        int32_t* to = panel + lane / W * W * d + lane % W;
        for (Index k = 0; k < d; k += SQUARE)
            UNROLL for (Index first = 0; first < LINE; first += SQUARE) {
                // The floats are only carriers of bits, for the sake of `transpose`.
                float square[SQUARE][SQUARE];
                UNROLL for (Index i = 0; i < SQUARE; ++i) std::memcpy(square[i], rows[first + i] + k, sizeof square[i]);
                transpose(square[0], SQUARE, (float*)(to + k * W + first), W);
            }
    }
}

// Sum the products of whole REGISTER_ROWS of sources with a panel, and hand each vector of sums to `finish`.
template <auto add_products, class Finish>
INLINE void word_tile(const WordRows& sources, const int32_t* panel, Finish finish) {
    const Index d = sources.n_words;
    for (Index lane = 0; lane < LANES; lane += STRIP<float>)
        for (Index row = 0; row < sources.count; row += REGISTER_ROWS) {
            const int32_t* left[REGISTER_ROWS];
            UNROLL for (Index r = 0; r < REGISTER_ROWS; ++r) {
                const Index k = smaller(row + r, sources.count - 1);
                left[r] = sources.words + (sources.rows ? sources.rows[k] : k) * d;
            }
            const int32_t* strip = panel + lane * d;
            Words sums[REGISTER_ROWS][STRIP_VECTORS] = {};
            for (Index k = 0; k < d; ++k) {
                Words z[STRIP_VECTORS];
                UNROLL for (Index v = 0; v < STRIP_VECTORS; ++v)
                    z[v] = load(strip + k * STRIP<float> + v * WIDTH<float>);
                UNROLL for (Index r = 0; r < REGISTER_ROWS; ++r) {
                    const int32_t x = left[r][k];
                    UNROLL for (Index v = 0; v < STRIP_VECTORS; ++v)
                        sums[r][v] = add_products(sums[r][v], x, z[v]), pin(sums[r][v]);
                }
            }
            UNROLL for (Index r = 0; r < REGISTER_ROWS; ++r)
                UNROLL for (Index v = 0; v < STRIP_VECTORS; ++v) finish(row + r, lane + v * WIDTH<float>, sums[r][v]);
        }
}

template <bool Fused, class Real>
void pair_tile(const WordRows& sources, const int32_t* panel, Real* tile) {
    const auto finish = [=](Index row, Index lane, Words sums) { store_words(tile + row * LANES + lane, sums); };
    word_tile<add_pair_products<Fused>>(sources, panel, finish);
}

}  // namespace
}  // namespace kernelsvm
