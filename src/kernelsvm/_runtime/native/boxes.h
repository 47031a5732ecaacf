// Bounds on the kernel values between some sources and all the points in a box.
#pragma once
#include "tiles.h"

namespace kernelsvm {
namespace {

// Give the distances from LANES sources to the point of the box that is nearest to each.
template <Metric M>
INLINE void box_distances(const Sources& sources, Index first, const float* box, float* out) {
    constexpr Index N = SPAN<float>, W = WIDTH<float>;
    for (Index lane = 0; lane < LANES; lane += N * W) {
        Vector<float> sums[N] = {};
        for (Index axis = 0; axis < sources.n_axes; ++axis) {
            const auto low = splat(box[2 * axis]), high = splat(box[2 * axis + 1]);
            const float* coordinates = sources.coordinates + axis * sources.stride + first + lane;
            UNROLL for (Index v = 0; v < N; ++v) {
                const auto x = load(coordinates + v * W);
                sums[v] = add_term<float, M>(sums[v], x, smaller(larger(x, low), high));
            }
        }
        UNROLL for (Index v = 0; v < N; ++v) store(out + lane + v * W, sums[v]);
    }
}

template <Metric M>
Sifted sift(const KernelFormula& formula, const Sources& sources, const float* box, float negligible, int32_t* kept) {
    constexpr Index W = WIDTH<float>, WORD = 32;
    alignas(CACHE_LINE) static constexpr float no_shifts[LANES] = {};
    alignas(CACHE_LINE) float bounds[LANES];
    const float* sizes = sources.coordinates + sources.n_axes * sources.stride;
    Bits<float> first_bits;
    UNROLL for (Index k = 0; k < W; ++k) first_bits[k] = uint32_t(1) << k;
    Sifted result{0, 0};
    for (Index first = 0; first < sources.count; first += LANES) {
        box_distances<M>(sources, first, box, bounds);
        apply_link(formula, no_shifts, no_shifts, 1, LANES, bounds);
        Vector<float> dropped{};
        for (Index half = 0; half < LANES; half += WORD) {
            Bits<float> flags{}, bits = first_bits;
            for (Index lane = half; lane < half + WORD; lane += W, bits <<= W) {
                const auto term = load(bounds + lane) * load(sizes + first + lane);
                const auto is_large = (Bits<float>)(term > negligible);
                flags |= bits & is_large;
                dropped += (Vector<float>)((Bits<float>)term & ~is_large);
            }
            for (uint32_t word = lane_sum<uint32_t>(flags); word; word &= word - 1)
                kept[result.n_kept++] = int32_t(first + half + __builtin_ctz(word));
        }
        result.dropped += lane_sum<float>(dropped);
    }
    return result;
}

}  // namespace
}  // namespace kernelsvm
