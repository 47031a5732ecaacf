// The vector primitives against scalar arithmetic, without Python, for tiers that this CPU cannot run natively.
#include <algorithm>
#include <cmath>
#include <cstdio>
#include <random>
#include <vector>

#include "primitives.cpp"

using namespace kernelsvm;

static int checks = 0, failures = 0;
static std::mt19937 generator(0);

static void expect(const char* what, double got, double want, double tolerance) {
    ++checks;
    if (!(std::fabs(got - want) <= tolerance * (1 + std::fabs(want))) && ++failures < 10)
        std::printf("%s: %.17g, expected %.17g\n", what, got, want);
}

template <class Real>
static std::vector<Real> noise(Index count) {
    std::vector<Real> values(count);
    for (auto& value : values) value = std::uniform_real_distribution<Real>(-1, 1)(generator);
    return values;
}

static double term(Metric metric, double x, double z) {
    if (metric == PRODUCT) return x * z;
    if (metric == MINIMUM) return std::min(x, z);
    if (metric == CHI2_DISTANCE) return (x - z) * (x - z) / (x + z);
    if (metric == HARMONIC) return x * z / (x + z);
    if (metric == SQUARED_DISTANCE) return (x - z) * (x - z);
    return metric == ABSOLUTE_DISTANCE ? std::fabs(x - z) : std::fabs(x) + std::fabs(z) - std::fabs(x - z);
}

static double link_value(const KernelFormula& formula, double m, double s) {
    const double x = m + s, t = std::sqrt(std::fabs(x));
    switch (formula.link) {
        case IDENTITY: return x;
        case POWER: return std::pow(x, formula.degree);
        case TANH: return std::tanh(x);
        case EXP2: return std::exp2(x);
        case MATERN: return (1 + (formula.degree > 0) * t + (formula.degree > 1) * t * t / 3) * std::exp(-t);
        default: return m / (s - m);
    }
}

template <class Real>
static void check_tiles(const Primitives& ops, const KernelFormula& formula, Index d, double tolerance) {
    const Index m = 47;
    const Metric kind = formula.metric;
    const bool sparse_only = kind == OVERLAP || kind == HARMONIC, has_sparse = sparse_only || kind <= MINIMUM;
    auto X = noise<double>(LANES * d), centre = noise<double>(d), weights = noise<double>(m);
    // These two metrics need positive values.
    if (kind == CHI2_DISTANCE || kind == HARMONIC) centre.assign(d, -1.5);
    std::vector<Index> rows(LANES);
    std::vector<int32_t> every(std::max(d, m)), starts = {0, int32_t(d)};
    for (Index i = 0; i < LANES; ++i) rows[i] = i;
    for (size_t i = 0; i < every.size(); ++i) every[i] = int32_t(i);
    std::vector<Real> sources(m * d), panel(LANES * d), tile(TILE_ROWS * LANES), row(m), own(m), shifts(LANES);
    std::vector<Real> slots(d * LANES), sparse(LANES);
    std::vector<double> norms(LANES), sums(LANES);
    for (Index k = 0; k < d * LANES; ++k) slots[k] = Real(X[k % LANES * d + k / LANES] - centre[k / LANES]);
    ops.copy_rows(formula, {X.data(), true, d, centre.data(), rows.data(), m, 1}, sources.data(), own.data());
    ops.pack_panel(formula, {X.data(), true, d, centre.data(), rows.data(), LANES, 1}, panel.data(), shifts.data(), norms.data());
    ops.dense_tile(formula.metric, sources.data(), nullptr, m, d, panel.data(), LANES, tile.data());
    ops.dense_row(formula.metric, sources.data(), sources.data(), m, d, row.data());
    ops.sparse_tile(formula.metric, starts.data(), every.data(), sources.data(), 1, slots.data(), false, sparse.data());
    ops.apply_link(formula, own.data(), shifts.data(), m, LANES, tile.data());
    ops.add_rows(tile.data(), LANES, every.data(), weights.data(), m, LANES, sums.data());
    double wide_sums[LANES] = {};
    ops.add_rows_in_float64(tile.data(), LANES, every.data(), weights.data(), m, LANES, wide_sums);
    for (Index at = 0; at < m * LANES; ++at) wide_sums[at % LANES] -= weights[at / LANES] * tile[at];
    if (!sparse_only)
        for (const double left : wide_sums) expect("add_rows_in_float64", left, 0, 1e-12);
    for (Index lane = 0; lane < LANES; ++lane) {
        double sum = 0;
        for (Index r = 0; r < m; ++r) {
            double metric = 0, squares = 0;
            for (Index k = 0; k < d; ++k) {
                const double x = X[r * d + k] - centre[k], z = X[lane * d + k] - centre[k];
                metric += term(formula.metric, x, z), squares += x * x + z * z;
            }
            if (r == 0 && has_sparse) expect("sparse_tile", sparse[lane], metric, tolerance);
            if (sparse_only) continue;
            const double want = link_value(formula, formula.scale * metric, formula.norm_weight * squares + 2 * formula.offset);
            expect("tile", tile[r * LANES + lane], want, tolerance);
            if (lane == 0) expect("dense_row", row[r], metric, tolerance);
            sum += weights[r] * want;
        }
        if (!sparse_only) expect("add_rows", sums[lane], sum, 10 * tolerance);
    }
}

template <class Real>
static void check_rbf_tile(const Primitives& ops, Index d, Index n_targets, double tolerance) {
    const Index m = 47;
    const double rate = 3.0 / d, factor = std::sqrt(2 * rate);
    const KernelFormula formula = {PRODUCT, EXP2, 1, -rate, 0, 1};
    const auto X = noise<double>(LANES * d), centre = noise<double>(d);
    std::vector<Index> rows(LANES);
    std::vector<int32_t> chosen(m);
    for (Index i = 0; i < LANES; ++i) rows[i] = i;
    for (auto& source : chosen) source = int32_t(generator() % LANES);
    std::vector<Real> sources(LANES * d), panel(LANES * d), tile(TILE_ROWS * LANES), own(LANES), shifts(LANES);
    std::vector<double> norms(LANES);
    ops.copy_rows(formula, {X.data(), true, d, centre.data(), rows.data(), LANES, factor}, sources.data(), own.data());
    ops.pack_panel(formula, {X.data(), true, d, centre.data(), rows.data(), n_targets, factor}, panel.data(),
                   shifts.data(), norms.data());
    ops.rbf_tile(sources.data(), chosen.data(), own.data(), m, d, panel.data(), shifts.data(), n_targets, tile.data());
    for (Index r = 0; r < m; ++r)
        for (Index lane = 0; lane < n_targets; ++lane) {
            double distance = 0;
            for (Index k = 0; k < d; ++k) distance += term(SQUARED_DISTANCE, X[chosen[r] * d + k], X[lane * d + k]);
            expect("rbf_tile", tile[r * LANES + lane], std::exp2(-rate * distance), tolerance);
        }
}

template <class Real>
static void check_scans(const Primitives& ops, double tolerance) {
    const Index n = 5 * SCAN_STEP, begin = SCAN_STEP;
    auto neg_gradient = noise<Real>(n), a = noise<Real>(n), b = noise<Real>(n);
    const auto before = neg_gradient;
    std::vector<Real> rise(n), fall(n), diagonal(n, 2);
    for (Index k = 0; k < n; ++k) rise[k] = Real(k % 3 ? 0 : -BLOCKED), fall[k] = Real(k % 4 ? 0 : BLOCKED);
    const BlockScan scan = {neg_gradient.data(), rise.data(), fall.data(), diagonal.data()};
    const Index i = ops.update_and_select_i(scan, a.data(), b.data(), 0.25, begin, n);
    const Partner partner = ops.select_j(scan, a.data(), i, begin, n);
    double top = -BLOCKED, best = 0, gap = 0;
    Index j = -1;
    for (Index k = begin; k < n; ++k) {
        expect("step", neg_gradient[k], before[k] - 0.25 * (a[k] - b[k]), tolerance);
        const double violation = std::max<double>(neg_gradient[i] - neg_gradient[k] - fall[k], 0);
        const double gain = violation * violation / (4 - 2 * a[k]);
        top = std::max<double>(top, neg_gradient[k] + rise[k]), gap = std::max(gap, violation);
        if (gain > best) best = gain, j = k;
    }
    expect("steepest", neg_gradient[i], top, 0), expect("partner", partner.index, j, 0), expect("gap", partner.gap, gap, tolerance);
}

static void check_survey(const Primitives& ops) {
    const Index n = 103, buckets = SCAN_STEP;
    const auto rise = noise<double>(n), fall = noise<double>(n), K_beta = noise<double>(n);
    double top[buckets], top_deal[buckets], bottom[buckets], bottom_deal[buckets];
    ViolationScan s = {rise.data(), fall.data(), K_beta.data(), n, buckets, 0.1, 0.2, top, top_deal, bottom, bottom_deal, 0, 0};
    ops.scan_violations(s);
    Index beyond = 0, near = 0, listed[n] = {};
    const Index n_listed = ops.list_near(s, listed);
    for (Index v = 0; v < n; ++v) {
        const Index b = v % buckets;
        const double up = rise[v] - K_beta[v], down = fall[v] - K_beta[v];
        expect("top", up < top[b] || (up == top[b] && top_deal[b] == v / buckets), 1, 0);
        expect("bottom", down > bottom[b] || (down == bottom[b] && bottom_deal[b] == v / buckets), 1, 0);
        beyond += up >= 0.1 || down <= 0.1;
        if (up >= -0.1 || down <= 0.3) expect("listed", listed[near++], v, 0);
    }
    expect("beyond", s.n_violating, beyond, 0), expect("near", s.n_near, near, 0), expect("listed", n_listed, near, 0);
}

static void check_split(const Primitives& ops) {
    const auto values = noise<double>(LANES);
    float high[LANES], low[LANES];
    double joined[LANES];
    ops.split(values.data(), LANES, 0.25, high, low), ops.join(high, low, LANES, joined);
    for (Index k = 0; k < LANES; ++k) {
        const bool is_small = std::fabs(values[k]) < 0.25;
        expect("high part", high[k], is_small ? 0 : float(values[k]), 0);
        expect("joined", joined[k], is_small ? float(values[k]) : values[k], 2e-15);
    }
}

template <class Real>
static void check_products(const Primitives& ops, double tolerance) {
    const auto A = noise<Real>(9 * LANES);
    std::vector<Real> out(2 * REGISTER_ROWS * LANES, 1);
    ops.add_products(A.data(), LANES, A.data(), LANES, 9, 7, out.data(), LANES, LANES);
    for (Index at = 0; at < 7 * LANES; ++at) {
        double want = 1;
        for (Index k = 0; k < 9; ++k) want += double(A[k * LANES + at / LANES]) * A[k * LANES + at % LANES];
        expect("add_products", out[at], want, tolerance);
    }
}

template <class Real>
static void check_both_ways(const Primitives& ops, double tolerance) {
    const Index m = 47;
    const auto tile = noise<Real>(m * LANES), by_lane = noise<Real>(LANES);
    const auto by_row = noise<double>(m);
    double lanes[LANES] = {}, rows[m] = {};
    ops.multiply_both_ways(tile.data(), m, by_row.data(), by_lane.data(), lanes, rows, true);
    for (Index at = 0; at < m * LANES; ++at)
        lanes[at % LANES] -= by_row[at / LANES] * tile[at], rows[at / LANES] -= double(by_lane[at % LANES]) * tile[at];
    for (const double left : lanes) expect("lane sums", left, 0, tolerance);
    for (const double left : rows) expect("row sums", left, 0, tolerance);
}

template <class Real>
static void check_integers(const Primitives& ops) {
    const Index d = 2 * WORD_STEP * BINARY_STEP, m = 47;
    std::vector<int16_t> X(LANES * d);
    std::vector<Index> rows(LANES);
    std::vector<int64_t> starts = {0};
    std::vector<int32_t> pairs(LANES * d / 2), panel(pairs.size()), columns, places, place_starts = {0}, sizes;
    for (Index i = 0; i < LANES; ++i) {
        rows[i] = i;
        for (Index k = 0; k < d; ++k) {
            X[i * d + k] = int16_t(generator() % 801 - 400);
            if (X[i * d + k] > 0) columns.push_back(int32_t(k)), places.push_back(int32_t(k * LANES));
        }
        while (places.size() % BINARY_STEP) places.push_back(d * LANES);
        sizes.push_back(int32_t(columns.size() - starts.back()));
        starts.push_back(columns.size()), place_starts.push_back(int32_t(places.size()));
    }
    std::memcpy(pairs.data(), X.data(), X.size() * sizeof(int16_t));
    std::vector<uint8_t> flags((d + 1) * LANES), target_sizes(LANES);
    std::vector<Real> products(TILE_ROWS * LANES), counts(products);
    ops.pack_words({pairs.data(), d / 2, rows.data(), LANES}, panel.data());
    ops.pair_tile({pairs.data(), d / 2, rows.data(), m}, panel.data(), products.data());
    ops.pack_binary({starts.data(), columns.data(), nullptr, rows.data(), LANES}, MOST_COUNTED, flags.data(),
                    target_sizes.data());
    const BinaryRows sources = {place_starts.data(), places.data(), sizes.data(), m};
    std::vector<float> powers(MOST_COUNTED + 1), values(TILE_ROWS * LANES);
    for (Index k = 0; k <= MOST_COUNTED; ++k) powers[k] = float(std::pow(0.98, k));
    ops.binary_tile(sources, flags.data(), counts.data());
    ops.hamming_tile(sources, flags.data(), target_sizes.data(), powers.data(), values.data());
    for (Index at = 0; at < m * LANES; ++at) {
        const int16_t *x = &X[at / LANES * d], *z = &X[at % LANES * d];
        double product = 0, count = 0, distance = 0;
        for (Index k = 0; k < d; ++k)
            product += x[k] * z[k], count += x[k] > 0 && z[k] > 0, distance += (x[k] > 0) != (z[k] > 0);
        expect("hamming_tile", values[at], std::pow(0.98, distance), 4e-7);
        expect("pair_tile", products[at], product, 0), expect("binary_tile", counts[at], count, 0);
    }
}

template <class Real>
static void check_bytes(const Primitives& ops) {
    const Index n_words = 2 * BYTE_WORD_STEP, m = 47;
    std::vector<int32_t> words(LANES * n_words), panel(words.size());
    std::vector<uint32_t> terms(LANES);
    std::vector<Index> rows(LANES);
    std::vector<Real> products(TILE_ROWS * LANES);
    for (auto& word : words) word = int32_t(generator());
    for (Index i = 0; i < LANES; ++i) rows[i] = i, terms[i] = uint32_t(generator() % 2001) - 1000;
    ops.pack_words({words.data(), n_words, rows.data(), LANES}, panel.data());
    ops.byte_tile(VNNI, {words.data(), n_words, nullptr, m}, terms.data(), panel.data(), terms.data(), products.data());
    for (Index at = 0; at < m * LANES; ++at) {
        const auto* x = (const int8_t*)&words[at / LANES * n_words];
        const auto* z = (const uint8_t*)&words[at % LANES * n_words];
        double product = int32_t(terms[at / LANES]) + int32_t(terms[at % LANES]);
        for (Index k = 0; k < 4 * n_words; ++k) product += x[k] * z[k];
        expect("byte_tile", products[at], product, 0);
    }
}

template <class Real>
static void check(double tolerance) {
    const Primitives& ops = *tier(sizeof(Real) == 4);
    const KernelFormula shapes[] = {
        {PRODUCT, EXP2, 0.02, -0.01, 0, 1}, {SQUARED_DISTANCE, EXP2, -0.01, 0, 0, 1}, {PRODUCT, POWER, 0.01, 0, 0.25, 3},
        {ABSOLUTE_DISTANCE, EXP2, -0.01, 0, 0, 1}, {OVERLAP, EXP2, -0.01, 0, 0, 1}, {PRODUCT, TANH, 0.02, 0, -0.5, 1},
        {SQUARED_DISTANCE, MATERN, -0.02, 0, 0, 0}, {PRODUCT, MATERN, 0.04, -0.02, 0, 2}, {PRODUCT, TANIMOTO, 1, 1, 0, 1},
        {CHI2_DISTANCE, EXP2, -0.01, 0, 0, 1}, {HARMONIC, EXP2, 0.01, 0, 0, 1}, {MINIMUM, IDENTITY, 0.5, 0, 0, 1},
    };
    for (const KernelFormula& formula : shapes)
        for (const Index n_features : {11, 203}) check_tiles<Real>(ops, formula, n_features, tolerance);
    check_rbf_tile<Real>(ops, 3, 5, tolerance), check_rbf_tile<Real>(ops, FEW_FEATURES, LANES, tolerance);
    check_scans<Real>(ops, tolerance), check_products<Real>(ops, tolerance), check_survey(ops);
    check_both_ways<Real>(ops, tolerance), check_integers<Real>(ops), check_bytes<Real>(ops), check_split(ops);
}

int main() {
    check<float>(1e-5), check<double>(1e-13);
    std::printf("%d of %d values agree\n", checks - failures, checks);
    return failures != 0;
}
