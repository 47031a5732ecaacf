"""The cost of probability=True, and its held-out log-loss against LIBSVM's.

python benchmarks/probabilities.py FILE [TEST_FILE] [-C 10] [--standardize]
"""

import argparse
from pathlib import Path

import numpy as np
import workloads
from libsvm import svmutil
from measure import best_time

from kernelsvm import SVC


def log_loss(probabilities, labels):
    return -np.log(probabilities[np.arange(len(labels)), labels]).mean()


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("file", type=Path)
    parser.add_argument("test_file", type=Path, nargs="?")
    parser.add_argument("-C", type=float, default=10.0, help="default: 10")
    parser.add_argument("--standardize", action="store_true")
    options = parser.parse_args()
    workload = workloads.load(options.file, options.test_file)
    X, y, X_test, y_test = workloads.prepare(workload, layout="dense", standardize=options.standardize)
    gamma = 1 / (X.shape[1] * X.var())

    _, plain = best_time(lambda: SVC(C=options.C, gamma=gamma).fit(X, y))
    ours, seconds = best_time(lambda: SVC(C=options.C, gamma=gamma, probability=True, random_state=0).fit(X, y))
    labels = np.searchsorted(ours.classes_, y_test)
    loss = log_loss(ours.predict_proba(X_test), labels)

    theirs = svmutil.svm_train(y.astype(float), X, f"-q -b 1 -c {options.C} -g {gamma}")
    probabilities = np.array(svmutil.svm_predict([], X_test, theirs, "-q -b 1")[2])[:, np.argsort(theirs.get_labels())]
    print("| held-out log-loss | LIBSVM's | time, in plain fits |\n|--:|--:|--:|")
    print(f"| {loss:.4f} | {log_loss(probabilities, labels):.4f} | {seconds / plain:.1f} |")


if __name__ == "__main__":
    main()
