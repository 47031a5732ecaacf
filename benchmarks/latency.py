"""Small calls against scikit-learn's: one-row prediction and tiny fits. Also the cost of importing.

python benchmarks/latency.py
"""

import subprocess
import sys
import timeit

import sklearn.svm
import workloads

import kernelsvm

N_SUPPORT, N_FEATURES = 500, 20
IMPORT = "import time, numpy, scipy.sparse; t = time.perf_counter(); {}; print(time.perf_counter() - t)"
FIRST_FIT = "from kernelsvm import SVC; SVC().fit([[0], [1]], [0, 1])"


def compare(title, call, calls):
    """`call(library)` returns the function to time."""
    ours, theirs = (min(timeit.repeat(call(lib), number=calls, repeat=9)) / calls for lib in (kernelsvm, sklearn.svm))
    print(f"| {title} | {ours * 1e6:.1f} | {theirs * 1e6:.1f} | {theirs / ours:.1f}x |")


def one_row(library):
    X, y = workloads.clusters(N_SUPPORT, N_FEATURES)
    model, row = library.SVC(gamma=1).fit(X, y), X[:1]
    assert len(model.support_) == N_SUPPORT
    return lambda: model.predict(row)


def main():
    print("| call | kernelsvm, µs | scikit-learn, µs | speed |\n|---|---|---|---|")
    compare(f"predict one row: {N_SUPPORT} support vectors, {N_FEATURES} features", one_row, 500)
    for n_rows, n_classes in ((20, 2), (150, 3), (500, 2)):
        X, y = workloads.clusters(n_rows, 4, n_classes)
        compare(f"fit {n_rows} rows, {n_classes} classes", lambda lib, X=X, y=y: lambda: lib.SVC().fit(X, y), 20)
    print()
    for statement in ("import kernelsvm", "from kernelsvm import SVC", FIRST_FIT, "from kernelsvm import *"):
        code = IMPORT.format(statement)
        seconds = min(float(subprocess.check_output([sys.executable, "-c", code])) for _ in range(15))
        print(f"- `{statement}`: {seconds * 1e3:.0f} ms beyond NumPy and `scipy.sparse`")


if __name__ == "__main__":
    main()
