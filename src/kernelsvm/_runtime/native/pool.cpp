#include "pool.h"

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <mutex>
#include <thread>

#ifndef _WIN32
#include <pthread.h>
#endif

namespace kernelsvm {
namespace {

// Longer than the serial part of a solver round, so workers stay awake through a fit and sleep soon after it.
constexpr double SPIN_SECONDS = 1e-3;
constexpr int SPINS_PER_YIELD = 64;

// Wait a moment, now and then offering the core to threads that have real work.
void relax(int spins) {
    if (spins % SPINS_PER_YIELD == 0) return std::this_thread::yield();
#if defined(__x86_64__)
    asm volatile("pause");
#elif defined(__aarch64__)
    asm volatile("yield");
#endif
}

struct Job {
    Task task;
    void* context;
    Index count;
    int n_threads;
    std::atomic<Index> next{0};

    bool run_one(int thread) {
        const Index index = next++;
        if (index < count) task(context, index, thread);
        return index < count;
    }

    int lead(Poll poll, void* poll_context) {
        while (run_one(0))
            if (const int stop = poll(poll_context)) return next = count, stop;
        return 0;
    }
};

class Pool {
    std::atomic<Job*> job{nullptr};
    std::atomic<unsigned> generation{0};
    std::atomic<int> working{0}, sleeping{0};
    std::mutex mutex;
    std::condition_variable posted;
    int size = 1;

    void await_change(unsigned seen, bool spin) {
        const double bedtime = monotonic_seconds() + (spin ? SPIN_SECONDS : 0);
        for (int spins = 1; generation == seen && monotonic_seconds() < bedtime; ++spins) relax(spins);
        if (generation != seen) return;
        std::unique_lock<std::mutex> lock(mutex);
        ++sleeping;
        posted.wait(lock, [&] { return generation != seen; });
        --sleeping;
    }

    void serve(int thread) {
        for (bool wanted = true;;) {
            const unsigned seen = generation;
            ++working;  // before the job is read, so that the leader cannot leave while it is in use
            if (Job* current = job) {
                wanted = thread < current->n_threads;
                while (wanted && current->run_one(thread)) {}
            }
            --working;
            await_change(seen, wanted);
        }
    }

    void grow(int n_threads) {
        try {
            for (; size < n_threads; ++size) std::thread(&Pool::serve, this, size).detach();
        } catch (const std::exception&) {
            // Out of threads: those that exist do the work.
        }
    }

public:
    std::atomic<bool> taken{false};

    int run(Job& current, Poll poll, void* poll_context) {
        grow(current.n_threads);
        job = &current;
        ++generation;
        if (sleeping) {
            std::lock_guard<std::mutex> lock(mutex);
            posted.notify_all();
        }
        const int stop = current.lead(poll, poll_context);
        job = nullptr;
        for (int spins = 1; working; ++spins) relax(spins);
        taken = false;
        return stop;
    }
};

// Never destroyed: its threads outlive the interpreter, and a forked child has none of them to join.
Pool* pool = [] {
#ifndef _WIN32
    pthread_atfork(nullptr, nullptr, [] { pool = new Pool; });
#endif
    return new Pool;
}();

}  // namespace

int parallel_for(Task task, void* context, Index count, int n_threads, Poll poll, void* poll_context) {
    Job job{task, context, count, n_threads};
    if (n_threads < 2 || count < 2 || pool->taken.exchange(true)) return job.lead(poll, poll_context);
    return pool->run(job, poll, poll_context);
}

double monotonic_seconds() {
    return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

}  // namespace kernelsvm
