"""One row through Predictor, against ONNX Runtime and a batch. With data, also what compress reaches.

python benchmarks/deploy.py [--data FOLDER]

The folder must hold a9a, ijcnn1 and cod-rna_std, as for manual.py.
"""

import argparse
import os
import time
import timeit
from pathlib import Path

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import numba
import numpy as np
import onnxruntime
import skl2onnx
import workloads

import kernelsvm

N_FEATURES, N_ROWS = 20, 2000
COMPRESSED = {
    "a9a": (["a9a.gz", "a9a.t.gz"], {"C": 1, "gamma": 1 / 123}),
    "cod-rna": (["cod-rna_std.gz"], {"C": 1, "gamma": 0.125}),
    "ijcnn1": (["ijcnn1.gz", "ijcnn1.t.gz"], {"C": 32, "gamma": 2}),
}


@numba.njit
def call_each(predict, context, rows, values, label):
    for i in range(len(rows)):
        predict(context, rows[i].ctypes, rows.shape[1], values.ctypes, len(values), label.ctypes)


def microseconds(call, calls=1):
    return min(timeit.repeat(call, number=calls, repeat=9)) / calls * 1e6


def time_one_row(n_support):
    X, y = workloads.clusters(n_support, N_FEATURES)
    # So small a C makes every row a support vector.
    model = kernelsvm.SVC(C=0.01, n_jobs=1).fit(X, np.arange(len(y)) % 2)
    rows = workloads.clusters(N_ROWS, N_FEATURES, seed=1)[0]
    predictor, row, feed = kernelsvm.Predictor(model), rows[0], {"X": rows[:1].astype(np.float32)}
    exported = skl2onnx.to_onnx(kernelsvm.to_sklearn(model), feed["X"], options={"zipmap": False})
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(exported.SerializeToString(), options, ["CPUExecutionProvider"])
    arguments = predictor.function, predictor.context, rows, np.empty(1), np.empty(1, np.int64)

    ours, theirs = (
        microseconds(lambda: predictor.predict_one(row), 500),
        microseconds(lambda: session.run(None, feed), 100),
    )
    call = microseconds(lambda: call_each(*arguments)) / N_ROWS
    batch = microseconds(lambda: model.decision_function(rows)) / N_ROWS
    cells = f"{ours:.2f} | {theirs:.1f} | {theirs / ours:.1f}x | {call:.2f} | {batch:.2f} | {call / batch:.1f}"
    print(f"| {len(model.support_):,} | {cells} |")


def time_compress(name, folder):
    files, parameters = COMPRESSED[name]
    X, y, X_test, _ = workloads.load(*(folder / file for file in files))
    started = time.perf_counter()
    model = kernelsvm.SVC(**parameters).fit(X, y)
    fitted = time.perf_counter()
    small = kernelsvm.compress(model, X)
    ratio = (time.perf_counter() - fitted) / (fitted - started)
    before, after, reported = len(model.support_), len(small.support_), small.compression_report_["agreement"]
    agreement = np.mean(small.predict(X_test) == model.predict(X_test))
    error = np.sqrt(agreement * (1 - agreement) / X_test.shape[0])
    cells = f"{before:,} | {after:,} | {before / after:.1f}x | {ratio:.1f} | {reported:.2%}"
    print(f"| {name} | {cells} | {agreement:.2%} ± {error:.2%} |")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data", type=Path, metavar="FOLDER")
    folder = parser.parse_args().data
    print(f"| support vectors of {N_FEATURES} features | `predict_one`, µs | ONNX Runtime, µs | speed ", end="")
    print("| C call, µs | batch, µs a row | call / batch |\n" + "|--:" * 7 + "|")
    for n_support in 20, 200, 2000:
        time_one_row(n_support)
    if folder:
        print("\n| data | support vectors | kept | smaller | time / fit's | reported agreement | on the test rows |")
        print("|---" + "|--:" * 6 + "|")
        for name in COMPRESSED:
            time_compress(name, folder)


if __name__ == "__main__":
    main()
