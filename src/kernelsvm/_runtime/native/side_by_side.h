// Products of one sparse row with SIDE_BY_SIDE vectors, whose entries for a column make up one line of a matrix.
#pragma once
#include "vector.h"

namespace kernelsvm {
namespace {

constexpr Index LINE_VECTORS = SIDE_BY_SIDE / WIDTH<double>;

void sparse_dots(const int32_t* columns, const double* values, Index count, const double* lines, double* dots) {
    Vector<double> sums[LINE_VECTORS] = {};
    for (Index k = 0; k < count; ++k) {
        const double* line = lines + columns[k] * SIDE_BY_SIDE;
        UNROLL for (Index v = 0; v < LINE_VECTORS; ++v) sums[v] += values[k] * load(line + v * WIDTH<double>);
    }
    UNROLL for (Index v = 0; v < LINE_VECTORS; ++v) store(dots + v * WIDTH<double>, sums[v]);
}

void sparse_adds(const int32_t* columns, const double* values, Index count, const double* weights, double* lines) {
    Vector<double> factors[LINE_VECTORS];
    UNROLL for (Index v = 0; v < LINE_VECTORS; ++v) factors[v] = load(weights + v * WIDTH<double>);
    for (Index k = 0; k < count; ++k) {
        const double value = values[k];
        double* line = lines + columns[k] * SIDE_BY_SIDE;
        UNROLL for (Index v = 0; v < LINE_VECTORS; ++v)
            store(line + v * WIDTH<double>, load(line + v * WIDTH<double>) + value * factors[v]);
    }
}

}  // namespace
}  // namespace kernelsvm
