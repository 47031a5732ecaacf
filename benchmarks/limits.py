"""Measure how far kernelsvm is from the hardware's limit.

python benchmarks/limits.py [FILE ...] [-C 10] [--rows 20000]   # generated data without a file
"""

import argparse
from pathlib import Path

import numpy as np
import workloads
from measure import best_time, run_isolated

from kernelsvm import SVC
from kernelsvm._kernels.functions import kernel_class
from kernelsvm._kernels.matrix import KernelMatrix
from kernelsvm._runtime.core import Threads

SOURCES, TARGETS = 480, 8192  # about one round of the solver


def tile_rates(n_features):
    """GFLOP/s of float32 RBF rows, counting only their dot products, and of sgemm on the same shapes."""
    X = np.random.default_rng(0).normal(size=(TARGETS, n_features)).astype(np.float32)
    columns = KernelMatrix(kernel_class("rbf")(1 / n_features), X).columns(np.arange(TARGETS), Threads(1), float32=True)
    out = np.empty((SOURCES, TARGETS), np.float32)
    calls = lambda: columns.multiply(np.arange(SOURCES), np.ones(SOURCES)), lambda: np.matmul(X[:SOURCES], X.T, out=out)
    return [2e-9 * SOURCES * TARGETS * n_features / best_time(call, 10)[1] for call in calls]


def describe_fit(name, workload, C):
    """A row of the table. Amdahl's law gives the serial share from the times on one thread and on two."""
    (model, alone), (_, shared) = (
        best_time(lambda n=n: SVC(C=C, n_jobs=n).fit(workload.X, workload.y), 3) for n in (1, 2)
    )
    # Each class pair needs its rows against its support vectors: each vector against its own class and its rivals.
    sizes = np.unique(workload.y, return_counts=True)[1]
    own = np.repeat(np.arange(len(sizes)), model.n_support_)
    rival, vector = model.dual_coef_.nonzero()
    needed = sizes[own[vector]].sum() + sizes[rival + (rival >= own[vector])].sum()
    computed = model.fit_report_["kernel_evaluations"] / needed
    shape = " x ".join(map(str, workload.X.shape))
    serial = max(0, 2 * shared / alone - 1)
    return f"| {name} | {shape} | {computed:.2f} | {alone:.2f} | {alone / shared:.2f}x | {serial:.0%} |"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("files", nargs="*", type=Path, metavar="FILE", help="LIBSVM or .npz files")
    parser.add_argument("-C", type=float, default=10.0, help="default: 10")
    parser.add_argument("--rows", type=int, default=20_000, help="the most rows to train on (default: 20000)")
    options = parser.parse_args()

    print("| features | kernel tiles, GFLOP/s | sgemm, GFLOP/s | share |\n|---|---|---|---|")
    for n_features in (64, 256, 784, 2048):
        ours, sgemm = run_isolated(tile_rates, n_features, environment={"OPENBLAS_NUM_THREADS": "1"}).value
        print(f"| {n_features} | {ours:.0f} | {sgemm:.0f} | {ours / sgemm:.0%} |", flush=True)

    print("\n| data | shape | entries / needed | one thread, s | two threads | serial share |\n" + "|---" * 6 + "|")
    given = {path.name.split(".")[0]: workloads.load(path) for path in options.files}
    data = given or {name: workloads.generate(make, options.rows) for name, make in workloads.CLASSIFICATION.items()}
    for name, workload in data.items():
        print(describe_fit(name, workloads.prepare(workload, options.rows), options.C), flush=True)


if __name__ == "__main__":
    main()
