// RBF tiles in one pass. With few features, storing the products and loading them again for the link is a good part of
// the work, so each block of them becomes kernel values while it is still in registers.
#pragma once
#include "tiles.h"

namespace kernelsvm {
namespace {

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
                UNROLL for (Index v = 0; v < STEP; ++v) x[v] = sums[r + v / STRIP_VECTORS][v % STRIP_VECTORS];
                exp2_each<Real>(x, least);
                UNROLL for (Index v = 0; v < STEP; ++v)
                    store(tile + (row + r + v / STRIP_VECTORS) * LANES + lane + v % STRIP_VECTORS * WIDTH<Real>, x[v]);
            }
        }
    }
}

}  // namespace
}  // namespace kernelsvm
