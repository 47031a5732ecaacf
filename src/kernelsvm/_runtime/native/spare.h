// Memory for scratch buffers. A few middle-sized blocks are kept for reuse: malloc would hand them back to the
// system, and faulting them in again takes longer than a small fit does.
#pragma once
#include <atomic>
#include <cstdlib>

#include "primitives.h"

namespace kernelsvm {

constexpr Index LEAST_SPARE = 32 << 10;
constexpr int SPARE_SIZES = 7, SPARES_PER_SIZE = 4;  // doubling up to 2 MB: at most 16 MB in all

inline std::atomic<void*> spares[SPARE_SIZES][SPARES_PER_SIZE];

// Which size of spare serves a request; SPARE_SIZES if none does.
inline int spare_size(Index n_bytes) {
    int size = 0;
    while (size < SPARE_SIZES && LEAST_SPARE << size < n_bytes) ++size;
    return 2 * n_bytes > LEAST_SPARE ? size : SPARE_SIZES;
}

inline void* take_memory(Index n_bytes) {
    const int size = spare_size(n_bytes);
    if (size == SPARE_SIZES) return std::malloc(n_bytes);
    for (auto& spare : spares[size])
        if (void* block = spare.exchange(nullptr)) return block;
    return std::malloc(LEAST_SPARE << size);
}

inline void give_memory(void* block, Index n_bytes) {
    const int size = spare_size(n_bytes);
    if (size < SPARE_SIZES)
        for (auto& spare : spares[size])
            if (block) block = spare.exchange(block);
    std::free(block);
}

}  // namespace kernelsvm
