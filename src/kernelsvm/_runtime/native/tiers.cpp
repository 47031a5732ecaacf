// Which instruction sets this CPU and operating system can run.
#include <vector>

#include "primitives.h"

#if defined(__x86_64__)
#include <cpuid.h>
#endif
#ifdef __linux__
#include <sys/syscall.h>
#include <unistd.h>
#endif

namespace kernelsvm {

const Primitives* avx512(bool float32);
const Primitives* avx2(bool float32);
const Primitives* neon(bool float32);
const Primitives* baseline(bool float32);

namespace {

struct Tier {
    const char* name;
    const Primitives* (*primitives)(bool float32);
};

std::vector<Tier> detect() {
    std::vector<Tier> tiers;
#if defined(__x86_64__)
    // These bits of XCR0 say that the operating system saves the wide registers.
    constexpr unsigned YMM_SAVED = 0x06, ZMM_SAVED = 0xe6;
    const auto all = [](unsigned bits, unsigned wanted) { return (bits & wanted) == wanted; };
    unsigned a, b, c, d, saved;
    if (__get_cpuid(1, &a, &b, &c, &d) && all(c, bit_OSXSAVE | bit_FMA) && __get_cpuid_count(7, 0, &a, &b, &c, &d)) {
        asm volatile("xgetbv" : "=a"(saved), "=d"(d) : "c"(0));
        if (all(saved, ZMM_SAVED) && all(b, bit_AVX512F | bit_AVX512BW | bit_AVX512DQ | bit_AVX512VL))
            tiers.push_back({"avx512", avx512});
        if (all(saved, YMM_SAVED) && all(b, bit_AVX2)) tiers.push_back({"avx2", avx2});
    }
#elif defined(__aarch64__)
    tiers.push_back({"neon", neon});
#endif
    tiers.push_back({"baseline", baseline});
    return tiers;
}

bool detect_vnni() {
#if defined(__x86_64__)
    unsigned a, b, c, d;
    return __get_cpuid_count(7, 0, &a, &b, &c, &d) && (c & bit_AVX512VNNI);
#else
    return false;
#endif
}

bool request_amx() {
#if defined(__x86_64__) && defined(__linux__)
    // These are CPUID's bits for AMX-TILE and AMX-INT8, and Linux's ARCH_REQ_XCOMP_PERM and XFEATURE_XTILEDATA.
    constexpr unsigned AMX_BITS = 3u << 24;
    constexpr long REQUEST_PERMISSION = 0x1023, TILE_DATA = 18;
    unsigned a, b, c, d;
    return __get_cpuid_count(7, 0, &a, &b, &c, &d) && (d & AMX_BITS) == AMX_BITS &&
           syscall(SYS_arch_prctl, REQUEST_PERMISSION, TILE_DATA) == 0;
#else
    return false;
#endif
}

const std::vector<Tier> TIERS = detect();
const bool HAS_VNNI = detect_vnni();

}  // namespace

const char* tier_name(int tier) { return tier < int(TIERS.size()) ? TIERS[tier].name : nullptr; }

const Primitives* tier_primitives(int tier, bool float32) { return TIERS[tier].primitives(float32); }

bool has_vnni() { return HAS_VNNI; }

bool may_use_amx() {
    static const bool is_granted = request_amx();
    return is_granted;
}

}  // namespace kernelsvm
