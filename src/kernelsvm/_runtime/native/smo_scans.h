// The passes that select variables: two over the working set for each SMO step, and one over them all each round.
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

// Flags are gathered in one word before any is acted on, so that the comparisons need no branches.
inline Index list_near(const Survey& given, Index* out) {
    constexpr Index W = WIDTH<double>, PIECE = 64;
    const Survey s = given;
    const auto is_near = [&](auto rise, auto fall, auto fitted) {
        return larger(rise - fitted - s.level, s.level - (fall - fitted)) >= -s.margin;
    };
    Bits<double> first_bits;
    UNROLL for (Index k = 0; k < W; ++k) first_bits[k] = uint64_t(1) << k;
    Index count = 0, first = 0;
    for (; first + PIECE <= s.count; first += PIECE) {
        Bits<double> flags{}, bits = first_bits;
        for (Index v = first; v < first + PIECE; v += W, bits <<= W)
            flags |= bits & (Bits<double>)is_near(load(s.rise + v), load(s.fall + v), load(s.fitted + v));
        for (uint64_t word = lane_sum<uint64_t>(flags); word; word &= word - 1)
            out[count++] = first + __builtin_ctzll(word);
    }
    for (Index v = first; v < s.count; ++v)
        if (is_near(s.rise[v], s.fall[v], s.fitted[v])) out[count++] = v;
    return count;
}

// n_buckets must be a multiple of SCAN_STEP.
inline void survey(Survey& result) {
    using Doubles = Vector<double>;
    constexpr Index W = WIDTH<double>;
    constexpr double INFINITE = std::numeric_limits<double>::infinity();
    const Survey s = result;  // a copy, which the stores below cannot alias
    for (Index b = 0; b < s.n_buckets; ++b) s.top[b] = -INFINITE, s.bottom[b] = INFINITE;
    Bits<double> beyond{}, near{};
    const auto visit = [&](Index b, double deal, Doubles up, Doubles down) {
        const Doubles top = load(s.top + b), bottom = load(s.bottom + b);
        store(s.top_deal + b, up > top ? splat(deal) : load(s.top_deal + b));
        store(s.bottom_deal + b, down < bottom ? splat(deal) : load(s.bottom_deal + b));
        store(s.top + b, larger(up, top));
        store(s.bottom + b, smaller(down, bottom));
        const Doubles excess = larger(up - s.level, s.level - down);
        beyond -= (Bits<double>)(excess >= 0);
        near -= (Bits<double>)(excess >= -s.margin);
    };
    double deal = 0;
    for (Index first = 0; first < s.count; first += s.n_buckets, ++deal) {
        const Index end = smaller(s.count, first + s.n_buckets);
        Index v = first;
        for (; v + W <= end; v += W)
            visit(v - first, deal, load(s.rise + v) - load(s.fitted + v), load(s.fall + v) - load(s.fitted + v));
        if (v < end) {
            Doubles up = splat(-INFINITE), down = splat(INFINITE);
            for (Index k = 0; v + k < end; ++k)
                up[k] = s.rise[v + k] - s.fitted[v + k], down[k] = s.fall[v + k] - s.fitted[v + k];
            visit(v - first, deal, up, down);
        }
    }
    result.n_beyond = result.n_near = 0;
    for (Index k = 0; k < W; ++k) result.n_beyond += beyond[k], result.n_near += near[k];
}

}  // namespace
}  // namespace kernelsvm
