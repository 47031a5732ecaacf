// The passes that select variables: two over the working set for each SMO step, and one over them all each round.
// The first two are tested against their plain forms in _smo.pyx.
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
Index update_and_select_i(const BlockScan& scan, const Real* row_i, const Real* row_j, Real step, Index begin,
                          Index end) {
    Real* neg_gradient = (Real*)scan.neg_gradient;
    const Real* up_mask = (const Real*)scan.up_mask;
    Leader<Real> highest(begin);
    for (Index k = begin; k < end; k += WIDTH<Real>) {
        const auto moved = load(neg_gradient + k) - step * (load(row_i + k) - load(row_j + k));
        store(neg_gradient + k, moved);
        highest.consider(moved + load(up_mask + k));
    }
    return highest.position(begin, end);
}

template <class Real>
Partner select_j(const BlockScan& scan, const Real* row_i, Index i, Index begin, Index end) {
    const Real *neg_gradient = (const Real*)scan.neg_gradient, *low_mask = (const Real*)scan.low_mask;
    const Real* diagonal = (const Real*)scan.diagonal;
    const Real max_up = neg_gradient[i] + ((const Real*)scan.up_mask)[i], own = diagonal[i];
    // Curvature below rounding error, or negative, counts as barely positive.
    const Real tiny = Real(sizeof(Real) == 4 ? 1e-20 : 1e-200);
    const auto flat = splat(std::numeric_limits<Real>::epsilon() * larger(own, -own) + tiny);
    const auto zero = Vector<Real>{};
    Vector<Real> gap = zero;
    Leader<Real> gain(begin);
    for (Index k = begin; k < end; k += WIDTH<Real>) {
        const auto violation = larger(max_up - (load(neg_gradient + k) + load(low_mask + k)), zero);
        const auto curvature = larger(own + load(diagonal + k) - 2 * load(row_i + k), flat);
        gap = larger(violation, gap);
        gain.consider(rough_quotient<Real>(violation * violation, curvature));
    }
    return {gain.position(begin, end), gain.value(), lane_max<Real>(gap)};
}

// How far a variable is on the wrong side of the multiplier, given its negative gradient in I_up and in I_low.
template <class T>
INLINE T excess(const ViolationScan& s, T up, T low) { return larger(up - s.multiplier, s.multiplier - low); }

INLINE Vector<double> excess_at(const ViolationScan& s, Index v) {
    return excess(s, load(s.up_term + v) - load(s.K_beta + v), load(s.low_term + v) - load(s.K_beta + v));
}

// Flags are gathered in one word before any is acted on, so that the comparisons need no branches.
inline Index list_near(const ViolationScan& given, Index* out) {
    constexpr Index W = WIDTH<double>, PIECE = 64;
    const ViolationScan s = given;
    Bits<double> first_bits;
    UNROLL for (Index k = 0; k < W; ++k) first_bits[k] = uint64_t(1) << k;
    Index count = 0, first = 0;
    for (; first + PIECE <= s.count; first += PIECE) {
        Bits<double> flags{}, bits = first_bits;
        for (Index v = first; v < first + PIECE; v += W, bits <<= W)
            flags |= bits & (Bits<double>)(excess_at(s, v) >= -s.margin);
        for (uint64_t word = lane_sum<uint64_t>(flags); word; word &= word - 1)
            out[count++] = first + __builtin_ctzll(word);
    }
    for (Index v = first; v < s.count; ++v)
        if (excess(s, s.up_term[v] - s.K_beta[v], s.low_term[v] - s.K_beta[v]) >= -s.margin) out[count++] = v;
    return count;
}

// n_buckets must be a multiple of SCAN_STEP.
inline void scan_violations(ViolationScan& result) {
    using Doubles = Vector<double>;
    constexpr Index W = WIDTH<double>;
    constexpr double INFINITE = std::numeric_limits<double>::infinity();
    const ViolationScan s = result;  // a copy, which the stores below cannot alias
    for (Index b = 0; b < s.n_buckets; ++b) s.max_up[b] = -INFINITE, s.min_low[b] = INFINITE;
    Bits<double> violating{}, near{};
    const auto visit = [&](Index b, double deal, Doubles up, Doubles down) {
        const Doubles top = load(s.max_up + b), bottom = load(s.min_low + b);
        store(s.max_up_deal + b, up > top ? splat(deal) : load(s.max_up_deal + b));
        store(s.min_low_deal + b, down < bottom ? splat(deal) : load(s.min_low_deal + b));
        store(s.max_up + b, larger(up, top));
        store(s.min_low + b, smaller(down, bottom));
        const Doubles beyond = excess(s, up, down);
        violating -= (Bits<double>)(beyond >= 0);
        near -= (Bits<double>)(beyond >= -s.margin);
    };
    double deal = 0;
    for (Index first = 0; first < s.count; first += s.n_buckets, ++deal) {
        const Index end = smaller(s.count, first + s.n_buckets);
        Index v = first;
        for (; v + W <= end; v += W)
            visit(v - first, deal, load(s.up_term + v) - load(s.K_beta + v),
                  load(s.low_term + v) - load(s.K_beta + v));
        if (v < end) {
            Doubles up = splat(-INFINITE), down = splat(INFINITE);
            for (Index k = 0; v + k < end; ++k)
                up[k] = s.up_term[v + k] - s.K_beta[v + k], down[k] = s.low_term[v + k] - s.K_beta[v + k];
            visit(v - first, deal, up, down);
        }
    }
    result.n_violating = result.n_near = 0;
    for (Index k = 0; k < W; ++k) result.n_violating += violating[k], result.n_near += near[k];
}

}  // namespace
}  // namespace kernelsvm
