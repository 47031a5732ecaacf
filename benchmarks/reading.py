"""Time load_svmlight_file against scikit-learn's, on the given files or on generated ones.

Compressed files are unpacked first, so that the readers are compared and not the decompressor.
"""

import argparse
import bz2
import gzip
import lzma
import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np
import workloads
from measure import best_time
from sklearn import datasets

import kernelsvm

OPENERS = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}


def generated_files(folder, n_rows):
    dense, labels = workloads.clusters(n_rows, n_features=40)
    sparse = workloads.documents(n_rows)[0]
    for name, X in {"6 decimals": dense.round(6), "17 digits": dense, "sparse, binary": sparse.sign()}.items():
        kernelsvm.dump_svmlight_file(X, labels, folder / name, zero_based=False)
        yield folder / name


def unpacked_files(folder, paths):
    for path in paths:
        with OPENERS.get(path.suffix, open)(path, "rb") as source, open(folder / path.stem, "wb") as copy:
            shutil.copyfileobj(source, copy)
        yield folder / path.stem


def table_row(path):
    (X, y), ours = best_time(lambda: kernelsvm.load_svmlight_file(path), repeats=5)
    (X_peer, y_peer), theirs = best_time(lambda: datasets.load_svmlight_file(path), repeats=5)
    if X.shape != X_peer.shape or (X_peer != X).nnz or not np.array_equal(y, y_peer):
        sys.exit(f"the readers disagree on {path.name}")
    return f"| {path.name} | {path.stat().st_size / 2**20:.1f} | {ours:.4f} | {theirs:.4f} | {theirs / ours:.1f}x |"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", type=Path, help="data files in LIBSVM format")
    parser.add_argument("--rows", type=int, default=20_000, help="of each generated file (default: 20000)")
    options = parser.parse_args()
    print("| file | MB | kernelsvm (s) | scikit-learn (s) | speed |\n|---|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        try:
            for path in (
                unpacked_files(folder, options.files) if options.files else generated_files(folder, options.rows)
            ):
                print(table_row(path), flush=True)
        except (OSError, ValueError) as error:
            sys.exit(str(error))


if __name__ == "__main__":
    main()
