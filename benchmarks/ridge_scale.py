"""Fit RBF ridge regression where the kernel matrix would not fit in memory, and check the peak memory.

exact     every row of FILE (or generated rows), standardised, to a relative residual of 1e-8
centres   generated rows, with the Nystrom approximation
solvers   each solver, at sizes where a single call to LAPACK's Cholesky can crash; only if asked for
"""

import argparse
import sys
from itertools import product
from pathlib import Path

import numpy as np
import workloads
from measure import best_time, peak_memory_mb, run_isolated
from scipy.spatial.distance import cdist

from kernelsvm import Ridge, load_svmlight_file

LIMITS_MB = {"exact": 2e9 / 2**20, "centres": 1e9 / 2**20}
MOST_RESIDUAL = 1e-8
TEST_ROWS = 10_000
CHECKED_ROWS = 200  # at a time


def standardised(A):
    spread = A.std(axis=0)
    return (A - A.mean(axis=0)) / np.where(spread > 0, spread, 1)


def exact(options):
    if options.file:
        X, y = load_svmlight_file(options.file)
        X = X.toarray()
    else:
        X, y = workloads.friedman(options.exact_rows)
    X, y = standardised(X), standardised(y)
    model, seconds = best_time(lambda: Ridge(options.alpha, kernel="rbf", gamma=options.gamma).fit(X, y), repeats=1)
    peak, a = peak_memory_mb(), model.dual_coef_
    blocks = (X[start : start + CHECKED_ROWS] for start in range(0, len(y), CHECKED_ROWS))
    fitted = np.concatenate([np.exp(-options.gamma * cdist(block, X, "sqeuclidean")) @ a for block in blocks])
    residual = np.linalg.norm(fitted + model.intercept_ + options.alpha * a - y) / np.linalg.norm(y)
    result = f"{model.solver_}, {model.n_iter_} iterations, residual {residual:.1e}"
    return X.shape, seconds, peak, result, residual <= MOST_RESIDUAL


def centres(options):
    X, y = workloads.friedman(options.rows)
    model = Ridge(options.alpha, kernel="rbf", n_centers=options.centres, random_state=0)
    seconds = best_time(lambda: model.fit(X, y), repeats=1)[1]
    score = model.score(*workloads.friedman(TEST_ROWS, seed=1))
    return X.shape, seconds, peak_memory_mb(), f"{len(model.dual_coef_)} centres, test R2 {score:.4f}", score > 0


def by_solver(solver, n_rows):
    X, y = workloads.friedman(n_rows)
    model = Ridge(0.1, kernel="linear" if solver == "primal" else "rbf", solver=solver)
    return best_time(lambda: model.fit(X, y), repeats=1)[1], model.score(*workloads.friedman(TEST_ROWS, seed=1))


def compare_solvers(sizes):
    print("| rows | solver | seconds | peak MB | test R2 |\n|--:|---|--:|--:|--:|")
    for n_rows, solver in product(sizes, ("auto", "cg", "dual", "primal")):
        result, _, peak, failure = run_isolated(by_solver, solver, n_rows)
        if failure:
            sys.exit(f"{solver} on {n_rows:,} rows: {failure}")
        print(f"| {n_rows:,} | {solver} | {result[0]:.1f} | {peak:.0f} | {result[1]:.6f} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("file", nargs="?", type=Path, help="regression data in LIBSVM format, such as kin40k")
    parser.add_argument("--only", choices=[*LIMITS_MB, "solvers"])
    parser.add_argument("--sizes", type=int, nargs="+", default=[16_000, 25_000], help="default: 16000 25000")
    parser.add_argument("--alpha", type=float, default=0.01, help="default: 0.01")
    parser.add_argument("--gamma", type=float, default=0.2, help="of the exact fit (default: 0.2)")
    parser.add_argument("--exact-rows", type=int, default=40_000, help="without a file (default: 40000)")
    parser.add_argument("--rows", type=int, default=1_000_000, help="of the fit with centres (default: 1000000)")
    parser.add_argument("--centres", type=int, default=2000, help="default: 2000")
    options, passed = parser.parse_args(), True
    if options.only == "solvers":
        return compare_solvers(options.sizes)
    print("| fit | data | seconds | peak MB | limit MB | K alone, MB | result |\n|---|---|--:|--:|--:|--:|---|")
    for job in exact, centres:
        name = job.__name__
        if options.only in (None, name):
            outcome = run_isolated(job, options)
            if outcome.failure:
                sys.exit(f"{name}: {outcome.failure}")
            (n, d), seconds, peak, result, right = outcome.value
            memory = f"{peak:.0f} | {LIMITS_MB[name]:.0f} | {8 * n * n / 2**20:,.0f}"
            print(f"| {name} | {n:,} x {d} | {seconds:.1f} | {memory} | {result} |", flush=True)
            passed &= right and not peak > LIMITS_MB[name]
    sys.exit(0 if passed else "a fit was wrong or over its memory limit")


if __name__ == "__main__":
    main()
