"""An exact RBF SVC on the forest cover types, as the literature sets it: features in [0, 1], and C = gamma = 32.

python benchmarks/covtype.py covtype.npz [--rows 46481 150000 464810]
"""

import argparse
import time
from pathlib import Path

import numpy as np
import workloads
from measure import peak_memory_mb, run_isolated

from kernelsvm import SVC

# The binary task of the LIBSVM collection is this class against the rest.
POSITIVE_CLASS = 2
TEST_ROWS = 100_000


def fit(path, n_rows, is_binary):
    """Return the cells of a table row. Rows are scaled in slabs, so that loading leaves no peak of memory."""
    stored, labels = workloads.read(path)
    order, low, span = np.random.default_rng(0).permutation(len(labels)), stored.min(axis=0), np.ptp(stored, axis=0)
    X, y = np.empty((len(order[: n_rows + TEST_ROWS]), stored.shape[1])), labels[order[: n_rows + TEST_ROWS]]
    for rows in np.array_split(np.arange(len(X)), 100):
        X[rows] = (stored[order[rows]] - low) / np.maximum(span, 1)
    y = y == POSITIVE_CLASS if is_binary else y
    started = time.perf_counter()
    model = SVC(C=32, gamma=32).fit(X[:n_rows], y[:n_rows])
    fitted, peak = time.perf_counter(), peak_memory_mb()
    accuracy, report = model.score(X[n_rows:], y[n_rows:]), model.fit_report_
    cells = [len(model.classes_), f"{n_rows:,}", f"{len(model.support_):,}", f"{fitted - started:.1f}", f"{peak:.0f}"]
    cells += [f"{report['skipped_share']:.1%}", f"{report['gap']:.1e}", f"{time.perf_counter() - fitted:.1f}"]
    return " | ".join(map(str, [*cells, f"{accuracy:.2%}"]))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("file", type=Path, help="UCI's table, with the arrays X and y")
    parser.add_argument("--rows", type=int, nargs="+", default=[46_481, 150_000, 464_810])
    options = parser.parse_args()
    print("| classes | rows | support vectors | fit, s | peak MB | skipped | gap | predict, s | accuracy |")
    print("|--:" * 9 + "|")
    for n_rows, is_binary in [*((n_rows, True) for n_rows in options.rows), (max(options.rows), False)]:
        outcome = run_isolated(fit, options.file, n_rows, is_binary)
        print(f"| {outcome.failure or outcome.value} |", flush=True)


if __name__ == "__main__":
    main()
