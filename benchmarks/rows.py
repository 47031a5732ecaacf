"""Time, memory and accuracy of each kind of classifier as noisy rows grow, for "Which model for how much data".

python benchmarks/rows.py [--rows 100000 1000000 10000000] [--only LinearSVC ...] [--skip-dask]
"""

import argparse
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
from measure import peak_memory_mb, run_isolated

from kernelsvm import SVC, LinearSVC

N_FEATURES = 10
TEST_ROWS = 100_000
# name: the model, and the most rows that it is given
MODELS = {
    "LinearSVC": (LinearSVC(), np.inf),
    "linear-SVC": (SVC(kernel="linear"), 1_000_000),
    "100-centres": (SVC(n_centers=100, random_state=0), 1_000_000),
    "1000-centres": (SVC(n_centers=1000, random_state=0), np.inf),
    "exact": (SVC(), 100_000),
}


def noisy(n_rows, seed):
    """A curved boundary with noise, made in slabs so that making it leaves no peak of memory."""
    rng, X, y = np.random.default_rng(seed), np.empty((n_rows, N_FEATURES)), np.empty(n_rows, bool)
    for start in range(0, n_rows, 50_000):
        slab = rng.standard_normal(out=X[start : start + 50_000])
        signal = slab[:, 0] + slab[:, 1] * slab[:, 2] + np.sin(2 * slab[:, 3])
        y[start : start + 50_000] = signal + 0.7 * rng.standard_normal(len(slab)) > 0
    return X, y


def fit(name, n_rows):
    (X, y), model = noisy(n_rows, 0), MODELS[name][0]
    before, started = peak_memory_mb(), time.perf_counter()
    model.fit(X, y)
    seconds, added = time.perf_counter() - started, peak_memory_mb() - before
    return seconds, added, model.score(*noisy(TEST_ROWS, 1)), model.fit_report_["converged"]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rows", type=int, nargs="+", default=[100_000, 1_000_000, 10_000_000])
    parser.add_argument("--only", nargs="+", choices=MODELS, default=list(MODELS))
    parser.add_argument("--skip-dask", action="store_true", help="leave out the fits on a local Dask cluster")
    options = parser.parse_args()
    print("| model | rows | fit, s | MB beyond the data | accuracy |\n|---|--:|--:|--:|--:|")
    for name in options.only:
        model, most = MODELS[name]
        for n_rows in (n_rows for n_rows in options.rows if n_rows <= most):
            result, _, _, failure = run_isolated(fit, name, n_rows)
            failure = failure or (None if result[3] else "not converged")
            cells = failure or "{:.2f} | {:.0f} | {:.4f}".format(*result)
            print(f"| `{model}` | {n_rows:,} | {cells} |", flush=True)
    if not options.skip_dask:
        print(flush=True)
        cluster = Path(__file__).with_name("cluster.py")
        subprocess.run([sys.executable, cluster, "--only", "noisy-linear", "noisy-centers"], check=True)


if __name__ == "__main__":
    main()
