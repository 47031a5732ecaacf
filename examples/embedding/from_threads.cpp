// Call one Predictor from several C++ threads. Put kernelsvm.get_include() on the include path.
#include <atomic>
#include <thread>
#include <vector>

#include "kernelsvm.h"

// Label every row, and return how many were refused.
extern "C" int predict_rows(kernelsvm_predict predict, const void* context, const double* rows, int64_t n_rows,
                            int64_t n_features, int64_t n_values, int64_t* labels) {
    constexpr int N_THREADS = 4;
    std::atomic<int> refused{0};
    std::vector<std::thread> threads;
    for (int thread = 0; thread < N_THREADS; ++thread)
        threads.emplace_back([&, thread] {
            // The threads share the context, and each has its own values.
            std::vector<double> values(n_values);
            for (int64_t i = thread; i < n_rows; i += N_THREADS)
                if (predict(context, rows + i * n_features, n_features, values.data(), n_values, labels + i)) ++refused;
        });
    for (auto& thread : threads) thread.join();
    return refused;
}
