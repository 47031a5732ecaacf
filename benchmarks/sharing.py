"""Measure what it costs to have more threads than cores.

python benchmarks/sharing.py [--threads 64] [--processes 4]
"""

import argparse
import multiprocessing
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import workloads
from measure import best_time

from kernelsvm import SVC, LinearSVC, Ridge
from kernelsvm._runtime.cores import default_threads

# name: estimator, method, rows, classes
CASES = {
    "SVC, fit to 300 rows": (SVC, "fit", 300, 2),
    "SVC, fit to 20,000 rows": (SVC, "fit", 20_000, 2),
    "SVC, fit to 10 classes": (SVC, "fit", 20_000, 10),
    "SVC, predict 20,000 rows": (SVC, "predict", 20_000, 2),
    "LinearSVC, fit to 200,000 rows": (LinearSVC, "fit", 200_000, 2),
    "kernel Ridge, fit to 8,000 rows": (partial(Ridge, kernel="rbf"), "fit", 8000, 2),
}


def prepare(name, n_jobs):
    """Return the call to time, which has been made once."""
    estimator, method, n_rows, n_classes = CASES[name]
    X, y = workloads.clusters(n_rows, n_classes=n_classes)
    model = estimator(n_jobs=n_jobs).fit(X, y)
    return partial(model.fit, X, y) if method == "fit" else partial(model.predict, X)


def in_step(name, n_jobs, repeats, barrier):
    call = prepare(name, n_jobs)
    barrier.wait()
    start = time.perf_counter()
    for _ in range(repeats):
        call()
    return time.perf_counter() - start


def side_by_side(name, n_jobs, repeats, n_processes):
    """The time until the last of several processes, which start together, is done."""
    context = multiprocessing.get_context("spawn")
    with context.Manager() as manager, ProcessPoolExecutor(n_processes, context) as pool:
        barrier = manager.Barrier(n_processes)
        runs = [pool.submit(in_step, name, n_jobs, repeats, barrier) for _ in range(n_processes)]
        return max(run.result() for run in runs)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--threads", type=int, default=64, help="too many threads (default: 64)")
    parser.add_argument("--processes", type=int, default=4, help="processes side by side (default: 4)")
    options = parser.parse_args()

    print(
        f"| case | {default_threads()} threads, s | time with {options.threads} threads, over that "
        f"| time of {options.processes} processes with default threads, over one thread each |\n|---|---|---|---|"
    )
    for name in CASES:
        usual, crowded = (best_time(prepare(name, n_jobs), 20)[1] for n_jobs in (None, options.threads))
        repeats = 1 + int(0.5 / usual)
        shared, alone = (side_by_side(name, n_jobs, repeats, options.processes) for n_jobs in (None, 1))
        print(f"| {name} | {usual:.3g} | {crowded / usual:.2f} | {shared / alone:.2f} |", flush=True)


if __name__ == "__main__":
    main()
