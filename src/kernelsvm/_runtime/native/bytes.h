// Products of bytes. VNNI forms twice as many at once as of 16-bit numbers, and AMX multiplies whole matrices of them.
#pragma once
#include "integers.h"

#if HAS_AVX512 && defined(__linux__) && (__GNUC__ >= 11 || __clang_major__ >= 12)
#define BUILDS_AMX 1
#else
#define BUILDS_AMX 0
#endif

namespace kernelsvm {
namespace {

// Each word holds four unsigned bytes. Multiply them by the signed ones in `quad`, and add the products to its sum.
// With AVX-512, the CPU must have VNNI.
INLINE Words add_byte_products(Words sums, int32_t quad, Words words) {
#if HAS_AVX512
    asm("vpdpbusd %2, %1, %0" : "+v"(sums) : "v"(words), "v"(splat(quad)));
#else
    UNROLL for (int shift = 0; shift < 32; shift += 8) sums += int32_t(int8_t(quad >> shift)) * (words >> shift & 255);
#endif
    return sums;
}

#if BUILDS_AMX
// AMX has eight registers, each a matrix of 16 rows of 16 words. This layout makes them all that size.
constexpr Index MATRIX_SIDE = 16;
struct alignas(CACHE_LINE) MatrixLayout {
    uint8_t palette = 1, reserved[15] = {};
    uint16_t row_bytes[16] = {64, 64, 64, 64, 64, 64, 64, 64};
    uint8_t rows[16] = {16, 16, 16, 16, 16, 16, 16, 16};
};

// Registers 0 to 2 hold the sums of a tile's sources on 16 targets, 3 holds those targets, and 4 to 6 the sources.
__attribute__((target("amx-tile,amx-int8"))) inline void amx_products(const WordRows& sources, const int32_t* panel,
                                                                      int32_t* tile) {
    static_assert(TILE_ROWS == 3 * MATRIX_SIDE);
    static constexpr MatrixLayout LAYOUT;
    constexpr Index PANEL_ROW = LANES * sizeof(int32_t);
    const Index d = sources.n_words, source_row = d * sizeof(int32_t);
    const bool has_second = sources.count > MATRIX_SIDE, has_third = sources.count > 2 * MATRIX_SIDE;
    _tile_loadconfig(&LAYOUT);
    for (Index lane = 0; lane < LANES; lane += MATRIX_SIDE) {
        _tile_zero(0);
        _tile_zero(1);
        _tile_zero(2);
        for (Index k = 0; k < d; k += MATRIX_SIDE) {
            _tile_loadd(3, panel + k * LANES + lane, PANEL_ROW);
            _tile_loadd(4, sources.words + k, source_row);
            _tile_dpbsud(0, 4, 3);
            if (!has_second) continue;
            _tile_loadd(5, sources.words + MATRIX_SIDE * d + k, source_row);
            _tile_dpbsud(1, 5, 3);
            if (!has_third) continue;
            _tile_loadd(6, sources.words + 2 * MATRIX_SIDE * d + k, source_row);
            _tile_dpbsud(2, 6, 3);
        }
        _tile_stored(0, tile + lane, PANEL_ROW);
        _tile_stored(1, tile + MATRIX_SIDE * LANES + lane, PANEL_ROW);
        _tile_stored(2, tile + 2 * MATRIX_SIDE * LANES + lane, PANEL_ROW);
    }
    // GCC does not know that those stores wrote to memory.
    asm volatile("" ::: "memory");
    // A thread that keeps these registers in use makes the system save 8 kB more at every switch.
    _tile_release();
}
#endif

inline ByteUnit byte_unit([[maybe_unused]] bool wants_amx) {
#if BUILDS_AMX
    if (wants_amx && may_use_amx()) return AMX;
#endif
#if HAS_AVX512
    if (has_vnni()) return VNNI;
#endif
    return NO_BYTE_UNIT;
}

template <class Real>
void byte_tile([[maybe_unused]] ByteUnit unit, const WordRows& sources, const uint32_t* source_terms,
               const int32_t* panel, const uint32_t* target_terms, Real* tile) {
    const auto finish = [=](Index row, Index lane, Words sums) {
        const Bits<float> total = (Bits<float>)sums + source_terms[row] + load(target_terms + lane);
        store_words(tile + row * LANES + lane, (Words)total);
    };
#if BUILDS_AMX
    if (unit == AMX) {
        alignas(CACHE_LINE) int32_t products[TILE_ROWS * LANES];
        amx_products(sources, panel, products);
        for (Index row = 0; row < sources.count; ++row)
            UNROLL for (Index lane = 0; lane < LANES; lane += WIDTH<float>)
                finish(row, lane, read<Words>(products + row * LANES + lane));
        return;
    }
#endif
    word_tile<add_byte_products>(sources, panel, finish);
}

}  // namespace
}  // namespace kernelsvm
