// Arithmetic on one vector register, in the vector extensions of GCC and Clang.
// Everything has internal linkage, so the linker cannot swap in code built for another tier.
#pragma once
#include <cstring>
#include <limits>
#include <type_traits>
#include <utility>

#include "primitives.h"

#ifdef __x86_64__
#include <immintrin.h>
#elif defined(__aarch64__)
#include <arm_neon.h>
#endif

// The tests also build 64-byte vectors from narrower instructions.
#if defined(__AVX512BW__) && VECTOR_BYTES == 64
#define HAS_AVX512 1
#else
#define HAS_AVX512 0
#endif

#define INLINE inline __attribute__((always_inline))
#define UNROLL _Pragma("GCC unroll 16")

namespace kernelsvm {
namespace {

template <class T, int Bytes>
struct VectorOf {
    typedef T type __attribute__((vector_size(Bytes)));
};

template <class T, int Bytes = VECTOR_BYTES>
using Vector = typename VectorOf<T, Bytes>::type;
template <class Real>
using Integer = std::conditional_t<sizeof(Real) == 4, uint32_t, uint64_t>;
template <class Real>
using Bits = Vector<Integer<Real>>;
template <class Real>
constexpr Index WIDTH = VECTOR_BYTES / sizeof(Real);

template <class To>
INLINE To read(const void* from) {
    To value;
    std::memcpy(&value, from, sizeof value);
    return value;
}

template <class Real>
INLINE Vector<Real> load(const Real* from) { return read<Vector<Real>>(from); }
template <class Real>
INLINE void store(Real* to, Vector<Real> value) { std::memcpy(to, &value, sizeof value); }
template <class Real>
INLINE Vector<Real> splat(Real value) { return value - Vector<Real>{}; }

// Load one vector of `Real` from numbers of either precision. GCC would widen a vector in two halves.
template <class Real, class Stored>
INLINE Vector<Real> load_as(const Stored* from) {
    const auto stored = read<Vector<Stored, WIDTH<Real> * sizeof(Stored)>>(from);
#if HAS_AVX512
    if constexpr (sizeof(Stored) < sizeof(Real)) return _mm512_cvtps_pd(stored);
#elif defined(__AVX2__) && VECTOR_BYTES == 32
    if constexpr (sizeof(Stored) < sizeof(Real)) return _mm256_cvtps_pd(stored);
#endif
    return __builtin_convertvector(stored, Vector<Real>);
}

// Both give `b` when `a` is NaN.
template <class T>
INLINE T larger(T a, T b) { return a > b ? a : b; }
template <class T>
INLINE T smaller(T a, T b) { return a < b ? a : b; }

// One x86 instruction does just that, but GCC often compiles a comparison and a blend, which take three times as long.
#define EXTREMES(Real, max, min) \
    INLINE Vector<Real> larger(Vector<Real> a, Vector<Real> b) { return max(a, b); } \
    INLINE Vector<Real> smaller(Vector<Real> a, Vector<Real> b) { return min(a, b); }
#if HAS_AVX512
EXTREMES(float, _mm512_max_ps, _mm512_min_ps)
EXTREMES(double, _mm512_max_pd, _mm512_min_pd)
#elif defined(__AVX2__) && VECTOR_BYTES == 32
EXTREMES(float, _mm256_max_ps, _mm256_min_ps)
EXTREMES(double, _mm256_max_pd, _mm256_min_pd)
#elif defined(__x86_64__) && VECTOR_BYTES == 16
EXTREMES(float, _mm_max_ps, _mm_min_ps)
EXTREMES(double, _mm_max_pd, _mm_min_pd)
#endif

// The absolute value of a vector or of a single number.
template <class Real, class T>
INLINE T magnitude(T x) {
    if constexpr (std::is_same_v<T, Real>) return larger(x, -x);
    else return (T)((Bits<Real>)x & (~Integer<Real>(0) >> 1));
}

// The vector extensions have no square root, but compilers make one instruction of this loop.
template <class Real>
INLINE Vector<Real> square_root(Vector<Real> x) {
    Real lanes[WIDTH<Real>];
    store(lanes, x);
    for (Real& lane : lanes) lane = sizeof(Real) == 4 ? __builtin_sqrtf(lane) : __builtin_sqrt(lane);
    return load(lanes);
}

// A quotient that is good to 14 bits or better. AVX-512 estimates a reciprocal in a fifth of the time of a division.
template <class Real>
INLINE Vector<Real> rough_quotient(Vector<Real> a, Vector<Real> b) {
#if HAS_AVX512
    if constexpr (sizeof(Real) == 4) return a * _mm512_rcp14_ps(b);
    else return a * _mm512_rcp14_pd(b);
#else
    return a / b;
#endif
}

// Taking a vector's address would be simpler, but GCC then keeps it in memory throughout the loop that made it.
template <class Real, size_t First, class Whole, size_t... Lane>
INLINE Vector<Real, sizeof(Whole) / 2> half_of(Whole x, std::index_sequence<Lane...>) {
    return Vector<Real, sizeof(Whole) / 2>{x[First + Lane]...};
}

// Combine the lanes of a vector by repeated halving.
template <class Real, int Bytes = VECTOR_BYTES, class Combine>
INLINE Real fold(Vector<Real, Bytes> x, Combine combine) {
    if constexpr (Bytes == 2 * sizeof(Real)) {
        return combine(Real(x[0]), Real(x[1]));
    } else {
        constexpr size_t HALF = Bytes / 2 / sizeof(Real);
        constexpr std::make_index_sequence<HALF> lanes;
        return fold<Real, Bytes / 2>(combine(half_of<Real, 0>(x, lanes), half_of<Real, HALF>(x, lanes)), combine);
    }
}

template <class Real>
INLINE Real lane_sum(Vector<Real> x) { return fold<Real>(x, [](auto a, auto b) { return a + b; }); }
template <class Real>
INLINE Real lane_max(Vector<Real> x) { return fold<Real>(x, [](auto a, auto b) { return larger(a, b); }); }

// Minimax coefficients of (2^r - 1) / r on [-1/2, 1/2], highest first. 2^r is good to 9e-8 and 2e-16.
constexpr float EXP2_FLOAT[] = {0.0013264708f, 0.009671514f, 0.055507338f, 0.24022242f, 0.693147f};
constexpr double EXP2_DOUBLE[] = {
    7.038183678439454e-09, 1.0208323792209512e-07, 1.3215653576687206e-06, 1.5252659423067633e-05,
    0.00015403529994264457, 0.0013333558225809333, 0.009618129107983146, 0.05550410866448175,
    0.240226506959091, 0.6931471805599492};

template <class Real>
constexpr Real LEAST_EXPONENT = sizeof(Real) == 4 ? LEAST_FLOAT_EXPONENT : LEAST_DOUBLE_EXPONENT;

template <class Real>
constexpr int MANTISSA = sizeof(Real) == 4 ? 23 : 52;

template <class Real>
constexpr const auto& exp2_coefficients() {
    if constexpr (sizeof(Real) == 4) return EXP2_FLOAT;
    else return EXP2_DOUBLE;
}

// 2^x = 2^n (1 + r * ratio), for an integer n and |r| <= 1/2. N vectors go in step, to hide latency.
template <class Real, int N>
class Exponentials {
    // AVX-512 takes n as a number. Elsewhere these are its bits, shifted into the exponent field.
    Vector<Real> n[N];

    INLINE void split(Vector<Real> x, int v) {
#if HAS_AVX512
        constexpr int NEAREST = _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC;
        if constexpr (sizeof(Real) == 4) r[v] = _mm512_reduce_ps(x, NEAREST);
        else r[v] = _mm512_reduce_pd(x, NEAREST);
        n[v] = x - r[v];
#else
        constexpr Real rounder = Real(1.5) * Real(Integer<Real>(1) << MANTISSA<Real>);
        const Vector<Real> rounded = x + rounder;
        n[v] = (Vector<Real>)((Bits<Real>)rounded << MANTISSA<Real>);
        r[v] = x - (rounded - rounder);
#endif
    }

public:
    Vector<Real> r[N], ratio[N];

    INLINE explicit Exponentials(const Vector<Real> (&x)[N]) {
        constexpr auto& coefficients = exp2_coefficients<Real>();
        UNROLL for (int v = 0; v < N; ++v) split(x[v], v), ratio[v] = splat(coefficients[0]);
        UNROLL for (size_t k = 1; k < sizeof coefficients / sizeof(Real); ++k)
            UNROLL for (int v = 0; v < N; ++v) ratio[v] = ratio[v] * r[v] + coefficients[k];
    }

    // Multiply by the 2^n of vector v.
    INLINE Vector<Real> scale(Vector<Real> x, int v) const {
#if HAS_AVX512
        if constexpr (sizeof(Real) == 4) return _mm512_scalef_ps(x, n[v]);
        else return _mm512_scalef_pd(x, n[v]);
#else
        return (Vector<Real>)((Bits<Real>)x + (Bits<Real>)n[v]);
#endif
    }
};

#if HAS_AVX512
// These are 2^(k / 16), and minimax coefficients of (2^r - 1) / r on [-1/32, 1/32]. The result is good to 4e-16.
constexpr double SIXTEENTHS[] = {
    1.0, 1.0442737824274138, 1.0905077326652577, 1.1387886347566916, 1.189207115002721, 1.241857812073484,
    1.2968395546510096, 1.3542555469368927, 1.4142135623730951, 1.4768261459394993, 1.5422108254079407,
    1.6104903319492543, 1.681792830507429, 1.7562521603732995, 1.8340080864093424, 1.9152065613971474};
constexpr double EXP2_SIXTEENTH[] = {0.00015403348264729112, 0.001333381852662183, 0.009618129112192354,
                                     0.05550410865213355, 0.24022650695909906, 0.6931471805599468};

// One instruction looks up a table of sixteen doubles, which saves four terms of the polynomial (Tang, 1989).
template <int N>
INLINE void exp2_by_table(Vector<double> (&x)[N]) {
    // Adding this rounds to sixteenths, and leaves their count in the lowest bits.
    constexpr double rounder = 0x1.8p48;
    Vector<double> power[N], ratio[N];
    UNROLL for (int v = 0; v < N; ++v) {
        const Vector<double> rounded = x[v] + rounder, nearest = rounded - rounder;
        const auto entry = _mm512_permutex2var_pd(load(SIXTEENTHS), (__m512i)rounded, load(SIXTEENTHS + 8));
        power[v] = _mm512_scalef_pd(entry, nearest), x[v] -= nearest, ratio[v] = splat(EXP2_SIXTEENTH[0]);
    }
    UNROLL for (size_t k = 1; k < sizeof EXP2_SIXTEENTH / sizeof(double); ++k)
        UNROLL for (int v = 0; v < N; ++v) ratio[v] = ratio[v] * x[v] + EXP2_SIXTEENTH[k];
    UNROLL for (int v = 0; v < N; ++v) x[v] = (ratio[v] * x[v] + 1) * power[v];
}
#endif

// No exponent may be below LEAST_EXPONENT.
template <class Real, int N>
INLINE void exp2_each(Vector<Real> (&x)[N]) {
#if HAS_AVX512
    if constexpr (sizeof(Real) == 8) return exp2_by_table(x);
#endif
    const Exponentials<Real, N> e(x);
    UNROLL for (int v = 0; v < N; ++v) x[v] = e.scale(e.r[v] * e.ratio[v] + 1, v);
}

template <class Real, int N>
INLINE void exp2_each(Vector<Real> (&x)[N], Vector<Real> least) {
    UNROLL for (int v = 0; v < N; ++v) x[v] = larger(x[v], least);
    exp2_each<Real>(x);
}

// Turn -t^2 into exp(-t) times the terms of 1 + t + t^2 / 3 up to the degree. NaN counts as far away.
template <class Real, int N>
INLINE void matern_each(Vector<Real> (&x)[N], Vector<Real> least, int degree) {
    constexpr Real log2_e = Real(1.4426950408889634), farthest = LEAST_EXPONENT<Real> / -log2_e;
    const Real linear = degree >= 1, quadratic = Real(degree >= 2) / 3;
    Vector<Real> t[N];
    UNROLL for (int v = 0; v < N; ++v) {
        t[v] = square_root<Real>(larger(smaller(-x[v], splat(farthest * farthest)), Vector<Real>{}));
        x[v] = t[v] * -log2_e;
    }
    exp2_each<Real>(x, least);
    UNROLL for (int v = 0; v < N; ++v) x[v] *= (quadratic * t[v] + linear) * t[v] + 1;
}

// tanh x = g / (g + 2), with g = exp(2x) - 1 formed so that it stays accurate near zero.
template <class Real, int N>
INLINE void tanh_each(Vector<Real> (&x)[N]) {
    const Vector<Real> saturated = splat(Real(20));
    const Real two_log2_e = Real(2.8853900817779268);
    // The operands are in the order that lets NaN through.
    UNROLL for (int v = 0; v < N; ++v) x[v] = smaller(saturated, larger(-saturated, x[v])) * two_log2_e;
    const Exponentials<Real, N> e(x);
    UNROLL for (int v = 0; v < N; ++v) {
        const auto power = e.scale(splat(Real(1)), v);
        const auto grown = power * (e.r[v] * e.ratio[v]) + (power - 1);
        x[v] = grown / (grown + 2);
    }
}

}  // namespace
}  // namespace kernelsvm
