// One small pool of threads for the process. It spins briefly, then sleeps, and is rebuilt after a fork.
#pragma once
#include "primitives.h"

namespace kernelsvm {

using Task = void (*)(void* context, Index task, int thread);
using Poll = int (*)(void* context);

// Run tasks 0 to count - 1 on up to n_threads threads, the caller being thread 0. If another caller holds the pool,
// this one works alone. The caller polls between its tasks; a non-zero poll drops the rest and is returned.
int parallel_for(Task task, void* context, Index count, int n_threads, Poll poll, void* poll_context);

double monotonic_seconds();

}  // namespace kernelsvm
