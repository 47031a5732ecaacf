// The two passes over the working set that each SMO step makes.
#pragma once
#include <limits>

#include "vector.h"

namespace kernelsvm {
namespace {

// A running argmax. Each value gives up its lowest bits to its index, so a plain maximum finds both.
template <class Real>
class Leader {
    static constexpr Integer<Real> INDEX_BITS = MAX_SCAN - 1;
    Vector<Real> best = splat(-std::numeric_limits<Real>::max());
    Bits<Real> index;

public:
    INLINE explicit Leader(Index begin) {
        UNROLL for (Index i = 0; i < WIDTH<Real>; ++i) index[i] = Integer<Real>(i);
        index += Integer<Real>(begin);
    }

    INLINE void consider(Vector<Real> values) {
        best = larger((Vector<Real>)(((Bits<Real>)values & ~INDEX_BITS) | index), best);
        index += Integer<Real>(WIDTH<Real>);
    }

    INLINE Real value() const { return lane_max<Real>(best); }

    INLINE Index position(Index begin, Index end) const {
        const Real winner = value();
        const Index found = Index(read<Integer<Real>>(&winner) & INDEX_BITS);
        return found >= begin && found < end ? found : begin;  // out of range only if every value was NaN
    }
};

template <class Real>
Index step_and_rank(const Scan& scan, const Real* row_i, const Real* row_j, Real step, Index begin, Index end) {
    Real* slope = (Real*)scan.slope;
    const Real* rise = (const Real*)scan.rise;
    Leader<Real> steepest(begin);
    for (Index k = begin; k < end; k += WIDTH<Real>) {
        const auto moved = load(slope + k) - step * (load(row_i + k) - load(row_j + k));
        store(slope + k, moved);
        steepest.consider(moved + load(rise + k));
    }
    return steepest.position(begin, end);
}

template <class Real>
Partner best_partner(const Scan& scan, const Real* row_i, Index i, Index begin, Index end) {
    const Real *slope = (const Real*)scan.slope, *fall = (const Real*)scan.fall;
    const Real* diagonal = (const Real*)scan.diagonal;
    const Real top = slope[i] + ((const Real*)scan.rise)[i], own = diagonal[i];
    // Curvature below rounding error, or negative, counts as barely positive.
    const Real tiny = Real(sizeof(Real) == 4 ? 1e-20 : 1e-200);
    const auto flat = splat(std::numeric_limits<Real>::epsilon() * larger(own, -own) + tiny);
    const auto zero = opaque(Vector<Real>{});
    Vector<Real> gap = zero;
    Leader<Real> gain(begin);
    for (Index k = begin; k < end; k += WIDTH<Real>) {
        const auto violation = larger(top - (load(slope + k) + load(fall + k)), zero);
        const auto curvature = larger(own + load(diagonal + k) - 2 * load(row_i + k), flat);
        gap = larger(violation, gap);
        gain.consider(violation * violation / curvature);
    }
    return {gain.position(begin, end), gain.value(), lane_max<Real>(gap)};
}

}  // namespace
}  // namespace kernelsvm
