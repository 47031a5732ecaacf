"""Time and peak memory of SVC at two sizes, one ten times the other.

python benchmarks/growth.py [FILE] [--rows 500000] [-C 1]   # a .npz or LIBSVM file; generated data without one
"""

import argparse
from pathlib import Path

import workloads
from measure import best_time, run_isolated

from kernelsvm import SVC


def fit(X, y, C):
    model, seconds = best_time(lambda: SVC(C=C).fit(X, y), 1)
    return seconds, len(model.support_)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("file", nargs="?", type=Path)
    parser.add_argument("--rows", type=int, default=500_000, help="the larger size (default: 500000)")
    parser.add_argument("-C", type=float, default=1.0, help="default: 1")
    options = parser.parse_args()
    X, y = workloads.read(options.file) if options.file else workloads.clusters(options.rows, n_features=10)
    print("| rows | support vectors | fit, s | peak MB |\n|---|---|---|---|")
    for n_rows in (min(options.rows, len(y)) // 10, min(options.rows, len(y))):
        result, _, peak_mb, failure = run_isolated(fit, X[:n_rows].astype(float), y[:n_rows], options.C)
        cells = failure or f"{result[1]:,} | {result[0]:.2f} | {peak_mb:.0f}"
        print(f"| {n_rows:,} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
