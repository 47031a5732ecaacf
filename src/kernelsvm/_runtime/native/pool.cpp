#include "pool.h"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>

#ifndef _WIN32
#include <pthread.h>
#endif

namespace kernelsvm {
namespace {

// This is longer than the serial part of a solver round, so workers stay awake through a fit and sleep soon after.
constexpr double SPIN_SECONDS = 1e-3;
constexpr int SPINS_PER_YIELD = 64;
// With more threads than this, several begin on one share of the tasks.
constexpr int MAX_SHARES = 64;

// Wait a moment, now and then offering the core to threads that have real work.
void relax(int spins) {
    if (spins % SPINS_PER_YIELD == 0) return std::this_thread::yield();
#if defined(__x86_64__)
    asm volatile("pause");
#elif defined(__aarch64__)
    asm volatile("yield");
#endif
}

// The tasks that one thread starts with. Any thread may take the next of them.
struct alignas(CACHE_LINE) Share {
    std::atomic<Index> next;
    Index end;
};

// Each thread begins with the same range of tasks in every job, and so finds their data still in its own caches.
class Job {
    Task task;
    void* context;
    Index grain;
    int n_shares;
    Share shares[MAX_SHARES];

public:
    const int n_threads;

    Job(Task task, void* context, Index count, Index grain, int n_threads)
        : task(task), context(context), grain(grain), n_shares(std::min(n_threads, MAX_SHARES)), n_threads(n_threads) {
        for (int k = 0; k < n_shares; ++k) {
            shares[k].next.store(count * k / n_shares, std::memory_order_relaxed);
            shares[k].end = count * (k + 1) / n_shares;
        }
    }

    // Run a thread's own tasks, and then help with those of the others. A non-zero poll drops them all.
    int work(int thread, Poll poll = nullptr, void* poll_context = nullptr) {
        for (int k = 0; k < n_shares; ++k) {
            Share& share = shares[(thread + k) % n_shares];
            for (Index first; share.next < share.end && (first = share.next.fetch_add(grain)) < share.end;) {
                for (Index index = first; index < std::min(first + grain, share.end); ++index)
                    task(context, index, thread);
                if (const int stop = poll ? poll(poll_context) : 0) return drop(), stop;
            }
        }
        return 0;
    }

    void drop() {
        for (int k = 0; k < n_shares; ++k) shares[k].next = shares[k].end;
    }

    bool has_tasks() const {
        return std::any_of(shares, shares + n_shares, [](const Share& share) { return share.next < share.end; });
    }
};

// Each worker has a bell of its own, so that a job wakes only the workers that it can use.
class alignas(CACHE_LINE) Bell {
    std::atomic<bool> rung{false}, asleep{false};
    std::mutex mutex;
    std::condition_variable sound;

public:
    void ring() {
        rung = true;
        if (!asleep) return;
        std::lock_guard<std::mutex> lock(mutex);
        sound.notify_one();
    }

    void await() {
        const double bedtime = monotonic_seconds() + SPIN_SECONDS;
        for (int spins = 1; !rung && monotonic_seconds() < bedtime; ++spins) relax(spins);
        if (rung.exchange(false)) return;
        std::unique_lock<std::mutex> lock(mutex);
        asleep = true;
        sound.wait(lock, [&] { return rung.exchange(false); });
        asleep = false;
    }
};

class Pool {
    std::atomic<Job*> job{nullptr};
    // This counts the workers that may be looking at the job.
    std::atomic<int> working{0};
    // Worker k has bell k - 1. A deque never moves its elements as it grows.
    std::deque<Bell> bells;
    int n_workers = 0;

    void serve(int thread, Bell* bell) {
        for (;;) {
            bell->await();
            // The count rises before the job is read, so that the leader cannot leave while the job is in use.
            ++working;
            if (Job* current = job; current && thread < current->n_threads) current->work(thread);
            --working;
        }
    }

    void grow(int n_wanted) {
        try {
            for (; n_workers < n_wanted; ++n_workers) {
                if (int(bells.size()) == n_workers) bells.emplace_back();
                std::thread(&Pool::serve, this, n_workers + 1, &bells.back()).detach();
            }
        } catch (const std::exception&) {
            // The system has no more threads to give, so those that exist do the work.
        }
    }

public:
    std::atomic<bool> taken{false};

    int run(Job& current, Poll poll, void* poll_context) {
        grow(current.n_threads - 1);
        job = &current;
        // Waking takes time, in which the first workers may already have taken every task.
        for (int k = 0; k < std::min(n_workers, current.n_threads - 1) && current.has_tasks(); ++k) bells[k].ring();
        const int stop = current.work(0, poll, poll_context);
        job = nullptr;
        for (int spins = 1; working; ++spins) relax(spins);
        taken = false;
        return stop;
    }
};

// The pool is never destroyed: its threads outlive the interpreter, and a forked child has none to join.
Pool* pool = [] {
#ifndef _WIN32
    pthread_atfork(nullptr, nullptr, [] { pool = new Pool; });
#endif
    return new Pool;
}();

}  // namespace

int parallel_for(Task task, void* context, Index count, Index grain, int n_threads, Poll poll, void* poll_context) {
    Job job{task, context, count, grain, int(std::min<Index>(n_threads, (count + grain - 1) / grain))};
    if (job.n_threads < 2 || pool->taken.exchange(true)) return job.work(0, poll, poll_context);
    return pool->run(job, poll, poll_context);
}

double monotonic_seconds() {
    return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

}  // namespace kernelsvm

// threadpoolctl tells this library from others of the same file name by this symbol.
#ifdef _WIN32
extern "C" __declspec(dllexport) void kernelsvm_thread_pool() {}
#else
extern "C" __attribute__((visibility("default"))) void kernelsvm_thread_pool() {}
#endif
