// One small pool of threads for the process. It spins briefly, then sleeps, and is rebuilt after a fork.
#pragma once
#include "primitives.h"

namespace kernelsvm {

using Task = void (*)(void* context, Index task, int thread);
using Poll = int (*)(void* context);

// Run tasks 0 to count - 1, in any order, on up to n_threads threads, which take `grain` of them at a time. The caller
// is thread 0, and works alone if another caller holds the pool. It polls as it goes; a non-zero poll drops the rest
// and is returned.
int parallel_for(Task task, void* context, Index count, Index grain, int n_threads, Poll poll, void* poll_context);

double monotonic_seconds();

}  // namespace kernelsvm
