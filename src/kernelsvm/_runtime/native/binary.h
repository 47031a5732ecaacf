// Tiles of binary points. Their products and distances are counts, which fit four to a word.
#pragma once
#include "integers.h"

namespace kernelsvm {
namespace {

// Byte b of word w in a row of a binary panel is lane b * COUNT_WORDS + w, so that shifts and masks widen the counts
// in order.
constexpr Index COUNT_WORDS = LANES / 4;

inline void pack_binary(const SparseRows targets, Index longest, uint8_t* panel, uint8_t* sizes) {
    // The rows are short and lie far apart, so all are asked for before any is read.
    for (Index lane = 0; lane < targets.count; ++lane) {
        const int32_t* columns = targets.columns + targets.starts[targets.rows[lane]];
        __builtin_prefetch(columns), __builtin_prefetch((const char*)columns + CACHE_LINE);
    }
    for (Index lane = 0; lane < targets.count; ++lane) {
        const Index row = targets.rows[lane], place = lane % COUNT_WORDS * 4 + lane / COUNT_WORDS;
        const Index begin = targets.starts[row], end = targets.starts[row + 1];
        // A longer row's distances could carry into the byte of another target.
        if (end - begin > longest) continue;
        for (Index k = begin; k < end; ++k) panel[targets.columns[k] * LANES + place] = 1;
        sizes[place] = uint8_t(end - begin);
    }
}

// Count the columns that each source shares with each target. `finish` takes the row, the first word and the counts.
template <class Finish>
INLINE void count_shared(const BinaryRows& sources, const uint8_t* panel, Finish finish) {
    constexpr Index VECTORS = LANES / VECTOR_BYTES;
    const auto [starts, places, sizes, count] = sources;
    for (Index row = 0; row < count; ++row) {
        Bits<float> counts[VECTORS] = {};
        for (Index k = starts[row], end = starts[row + 1]; k < end; k += BINARY_STEP)
            UNROLL for (Index u = 0; u < BINARY_STEP; ++u)
                UNROLL for (Index v = 0; v < VECTORS; ++v)
                    counts[v] += read<Bits<float>>(panel + places[k + u] + v * VECTOR_BYTES);
        UNROLL for (Index v = 0; v < VECTORS; ++v) finish(row, v * WIDTH<float>, counts[v]);
    }
}

template <class Real>
void binary_tile(const BinaryRows& sources, const uint8_t* panel, Real* tile) {
    count_shared(sources, panel, [=](Index row, Index word, Bits<float> counts) {
        UNROLL for (Index b = 0; b < 4; ++b)
            store_words(tile + row * LANES + b * COUNT_WORDS + word, (Words)(counts >> 8 * b & 255));
    });
}

// Looks up the powers of one number, by the lowest byte of each word. Bytes that `are_small` take fewer steps.
#if HAS_AVX512 || (defined(__AVX2__) && VECTOR_BYTES == 32)
class Powers {
    // One instruction reads a table that fills a register. So each digit of the exponent has its own table, and the
    // entries are multiplied.
    static constexpr int DIGIT_BITS = HAS_AVX512 ? 4 : 3, DIGITS = HAS_AVX512 ? 2 : 3;
    static_assert(DIGITS * DIGIT_BITS >= 8 && DIGITS <= 3);
    Vector<float> tables[DIGITS], least;

    INLINE Vector<float> entries(int digit, Bits<float> exponents) const {
#if HAS_AVX512
        return _mm512_permutexvar_ps((__m512i)(exponents >> digit * DIGIT_BITS), tables[digit]);
#else
        return _mm256_permutevar8x32_ps(tables[digit], (__m256i)(exponents >> digit * DIGIT_BITS));
#endif
    }

public:
    INLINE explicit Powers(const float* powers) : least(splat(powers[MOST_COUNTED])) {
        UNROLL for (int digit = 0; digit < DIGITS; ++digit)
            UNROLL for (int k = 0; k < WIDTH<float>; ++k) tables[digit][k] = powers[uint8_t(k << digit * DIGIT_BITS)];
    }

    // AVX2 needs a third digit only from 64 on.
    INLINE static bool are_small([[maybe_unused]] Bits<float> bytes) {
#if HAS_AVX512
        return true;
#else
        return _mm256_testz_si256((__m256i)bytes, (__m256i)splat(0xc0c0c0c0u));
#endif
    }

    INLINE Vector<float> at(Bits<float> exponents, bool are_small) const {
        const auto power = larger(entries(0, exponents) * entries(1, exponents), least);
        return are_small ? power : larger(power * entries(DIGITS - 1, exponents), least);
    }
};
#else
struct Powers {
    const float* powers;

    INLINE static bool are_small(Bits<float>) { return true; }

    INLINE Vector<float> at(Bits<float> exponents, bool) const {
        Vector<float> power;
        UNROLL for (int k = 0; k < WIDTH<float>; ++k) power[k] = powers[uint8_t(exponents[k])];
        return power;
    }
};
#endif

inline void hamming_tile(const BinaryRows& sources, const uint8_t* panel, const uint8_t* target_sizes,
                         const float* values, float* tile) {
    const Powers powers{values};
    count_shared(sources, panel, [=, sizes = sources.sizes](Index row, Index word, Bits<float> counts) {
        // Every distance fits its byte, so whole words can be added without a carry between the bytes.
        const auto distances = read<Bits<float>>(target_sizes + 4 * word) + sizes[row] * 0x01010101u - 2 * counts;
        const bool are_small = Powers::are_small(distances);
        UNROLL for (Index b = 0; b < 4; ++b)
            store(tile + row * LANES + b * COUNT_WORDS + word, powers.at(distances >> 8 * b, are_small));
    });
}

}  // namespace
}  // namespace kernelsvm
