"""SVC with the Tanimoto kernel on binary fingerprints, against scikit-learn's with a callable.

python benchmarks/fingerprints.py FILE [--rows 10000] [-C 10]

The file is a .npz with arrays X, of zeros and ones, and y. scikit-learn needs 12 bytes for each pair of rows.
"""

import argparse
import pickle
from pathlib import Path

import numpy as np
import workloads
from measure import best_time
from sklearn import svm

import kernelsvm

TEST_ROWS = 5000


def tanimoto(A, B):
    """Counts of bits are exact in float32, where BLAS is fastest."""
    left = A.astype(np.float32)
    # NumPy computes only half of the product of a matrix with itself.
    right = left if B is A else B.astype(np.float32)
    K, in_left, in_right = left @ right.T, left.sum(axis=1), right.sum(axis=1)
    for row, count in zip(K, in_left, strict=True):
        row /= np.maximum(count + in_right - row, 1)
    return K


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("file", type=Path)
    parser.add_argument("--rows", type=int, default=10_000, help="to train on (default: 10000)")
    parser.add_argument("-C", type=float, default=10.0, help="default: 10")
    options = parser.parse_args()
    X, y, X_test, _ = workloads.split(*workloads.read(options.file), options.rows)

    def measure(model):
        fit = best_time(lambda: model.fit(X, y))[1]
        values, predict = best_time(lambda: model.decision_function(X_test[:TEST_ROWS]))
        return values, fit, predict, len(pickle.dumps(model)) / 1e6

    ours = measure(kernelsvm.SVC(kernel="tanimoto", C=options.C))
    theirs = measure(svm.SVC(kernel=tanimoto, C=options.C))
    if (difference := np.abs(ours[0] - theirs[0]).max()) > 0.01:
        raise SystemExit(f"The decision values differ by {difference:.2g}.")
    print("| shape | fit | predict | fit, s | pickle, MB (scikit-learn's) |\n|---" + "|--:" * 4 + "|")
    cells = f"{theirs[1] / ours[1]:.1f}x | {theirs[2] / ours[2]:.1f}x | {ours[1]:.2f} | {ours[3]:.1f} ({theirs[3]:.1f})"
    print(f"| {X.shape[0]:,} x {X.shape[1]:,} | {cells} |")


if __name__ == "__main__":
    main()
