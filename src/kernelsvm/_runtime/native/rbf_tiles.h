// RBF tiles of few features, where the link is a good part of the work. The points carry the kernel's scale, and each
// sum starts from the two shifts, so it ends as the exponent itself.
#pragma once
#include "tiles.h"

namespace kernelsvm {
namespace {

// AVX-512 finishes a block while it is in registers. AVX2 would spill the sums, so other tiers take a second pass.
constexpr bool IS_ONE_PASS = HAS_AVX512;

template <class Real>
void exponentiate(Index count, Index n_lanes, Real* tile) {
    for (Index row = 0; row < count; ++row, tile += LANES)
        for (Index lane = 0; lane < n_lanes; lane += TOGETHER * WIDTH<Real>) {
            Vector<Real> x[TOGETHER];
            UNROLL for (Index v = 0; v < TOGETHER; ++v) x[v] = load(tile + lane + v * WIDTH<Real>);
            exp2_each<Real>(x);
            UNROLL for (Index v = 0; v < TOGETHER; ++v) store(tile + lane + v * WIDTH<Real>, x[v]);
        }
}

template <class Real>
void rbf_tile(const Real* sources, const int32_t* chosen, const Real* source_shifts, Index count, Index n_features,
              const Real* panel, const Real* target_shifts, Index n_targets, Real* tile) {
    // The exponentials of two rows go in step, to hide each other's latency.
    constexpr Index ROWS = FEW_FEATURES_ROWS, STEP = 2 * STRIP_VECTORS;
    const Index n_lanes = lanes_in_use<Real>(n_targets);
    const auto least = splat(LEAST_EXPONENT<Real>);
    zero_spare_lanes(count, n_lanes, tile);
    for (Index row = 0; row < count; row += ROWS) {
        const Real* left[ROWS];
        Real shifts[ROWS];
        UNROLL for (Index r = 0; r < ROWS; ++r) {
            const Index k = smaller(row + r, count - 1), source = chosen ? chosen[k] : k;
            left[r] = sources + source * n_features, shifts[r] = source_shifts[source];
        }
        for (Index lane = 0; lane < n_lanes; lane += STRIP<Real>) {
            Vector<Real> sums[ROWS][STRIP_VECTORS];
            UNROLL for (Index r = 0; r < ROWS; ++r)
                UNROLL for (Index v = 0; v < STRIP_VECTORS; ++v)
                    sums[r][v] = shifts[r] + load(target_shifts + lane + v * WIDTH<Real>);
            add_terms<Real, PRODUCT>(left, 1, panel + lane * n_features, STRIP<Real>, n_features, sums);
            UNROLL for (Index r = 0; r < ROWS; r += 2) {
                Vector<Real> x[STEP];
                UNROLL for (Index v = 0; v < STEP; ++v)
                    x[v] = larger(sums[r + v / STRIP_VECTORS][v % STRIP_VECTORS], least);
                if constexpr (IS_ONE_PASS) exp2_each<Real>(x);
                UNROLL for (Index v = 0; v < STEP; ++v)
                    store(tile + (row + r + v / STRIP_VECTORS) * LANES + lane + v % STRIP_VECTORS * WIDTH<Real>, x[v]);
            }
        }
    }
    if constexpr (!IS_ONE_PASS) exponentiate(count, n_lanes, tile);
}

}  // namespace
}  // namespace kernelsvm
