// Sparse targets, spread out for the tile loops. See _kernels/tiles/sparse.pyx for the index that this reads.
//
// Each loop makes a batch of loads before its stores. Where speculation past stores is disabled, as it is in many
// sandboxes, a load waits for every earlier store's address, and one value at a time would be several times slower.
#pragma once
#include "tiles.h"

namespace kernelsvm {
namespace {

template <class Real, Metric M>
INLINE void walk_postings(const ColumnIndex& index, int32_t id, Real z, Real* column) {
    const Real* values = (const Real*)index.posted_values;
    for (Index p = index.posted[id], end = index.posted[id + 1]; p < end; p += POSTING_STEP) {
        Real *to[POSTING_STEP], sum[POSTING_STEP];
        UNROLL for (Index u = 0; u < POSTING_STEP; ++u) {
            to[u] = column + index.posted_rows[p + u] * LANES;
            sum[u] = add_term<Real, M>(*to[u], values[p + u], z);
        }
        UNROLL for (Index u = 0; u < POSTING_STEP; ++u) *to[u] = sum[u];
    }
}

template <class Real, Metric M, bool Hashed, bool Posted>
void scatter(const ColumnIndex& given, const SparseRows& targets, Real* slots, Real* tiles) {
    // A piece has as many values as `has_postings` has bits.
    constexpr Index BATCH = 8, PIECE = 64;
    const ColumnIndex index = given;
    for (Index lane = 0; lane < targets.count; ++lane) {
        const Index row = targets.rows[lane], end = targets.starts[row + 1];
        for (Index first = targets.starts[row]; first < end; first += PIECE) {
            const Index count = smaller(PIECE, end - first);
            const int32_t* columns = targets.columns + first;
            const double* values = targets.values + first;
            int32_t ids[PIECE];
            uint64_t has_postings = 0;
            for (Index k = 0; k < count; k += BATCH) {
                int32_t slot[BATCH];
                Real z[BATCH];
                UNROLL for (Index u = 0; u < BATCH; ++u) {
                    // Past the end, writing the last value again does no harm.
                    const Index at = smaller(k + u, count - 1);
                    const int32_t id = index.table[Hashed ? place_of(index, columns[at]) : columns[at]];
                    slot[u] = Posted ? index.slot[id] : id, z[u] = Real(values[at]);
                    if (Posted) ids[k + u] = id, has_postings |= uint64_t((id != 0) & (slot[u] == 0)) << at;
                }
                UNROLL for (Index u = 0; u < BATCH; ++u) slots[slot[u] * LANES + lane] = z[u];
            }
            for (; has_postings; has_postings &= has_postings - 1) {
                const int at = __builtin_ctzll(has_postings);
                walk_postings<Real, M>(index, ids[at], Real(values[at]), tiles + lane);
            }
        }
    }
}

template <class Real, bool Hashed>
void scatter(Metric metric, const ColumnIndex& index, const SparseRows& targets, Real* slots, Real* tiles) {
    if (!index.posted) return scatter<Real, PRODUCT, Hashed, false>(index, targets, slots, tiles);
    with_sparse_metric(metric, [&](auto m) { scatter<Real, m.value, Hashed, true>(index, targets, slots, tiles); });
}

}  // namespace
}  // namespace kernelsvm
