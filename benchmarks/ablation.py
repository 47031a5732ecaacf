"""What each fast path earns: the CPU time of a job that it serves, on one thread, with the path and without it.

python benchmarks/ablation.py [PATH ...] [--skip PATH ...] [--scale 2]
"""

import argparse
import math
import time

import numpy as np
import scipy.sparse as sp
from measure import run_isolated
from workloads import clusters, documents, friedman, word_counts

from kernelsvm import SVC, SVR, LinearSVC, OneClassSVM, Ridge, RidgeClassifier, RidgeCV
from kernelsvm._runtime.fast_paths import FAST_PATHS

# A brief job is repeated for this long.
LEAST_SECONDS = 0.1


def one_hot(n_rows):
    """Twenty columns of eight categories each."""
    X, y = clusters(n_rows)
    columns = np.clip(X + 4, 0, 7).astype(int) + 8 * np.arange(20)
    return sp.csr_array((np.ones(columns.size), columns.ravel(), 20 * np.arange(n_rows + 1))), y


def hashed(n_rows):
    """Those categories, hashed to a million columns."""
    X, y = one_hot(n_rows)
    columns = np.sort(np.random.default_rng(0).choice(1 << 20, X.shape[1], replace=False))
    return sp.csr_array((X.data, columns[X.indices], X.indptr), (n_rows, 1 << 20)), y


def priced(n_rows):
    """Those categories, beside a price."""
    X, y = one_hot(n_rows)
    return sp.hstack([X, np.random.default_rng(0).lognormal(12, 1, (n_rows, 1))], format="csr"), y


def dummies(n_rows):
    X, y = documents(n_rows, n_features=2_000, n_words=20)
    return X.toarray(), y


def stored_sparse(n_rows):
    X, y = clusters(n_rows, n_features=250)
    return sp.csr_array(X), y


def topics(n_rows):
    """Documents in sixteen classes."""
    X, y = documents(n_rows, n_features=50_000, regression=True)
    return X, y.argsort().argsort() * 16 // n_rows


def timestamped(n_rows):
    X, y = documents(n_rows)
    return sp.hstack([X, 1.7e9 + np.random.default_rng(0).random((n_rows, 1))], format="csr"), y


def dated(n_rows):
    X, y = documents(n_rows)
    return sp.hstack([X, np.random.default_rng(0).integers(1990, 2025, (n_rows, 1))], format="csr"), y


def pixels(n_rows, levels=255):
    X, y = clusters(n_rows, n_features=600)
    return np.rint(levels * np.clip(X / 6 + 0.5, 0, 1)) / levels, y


def unscaled_pixels(n_rows):
    X, y = pixels(n_rows)
    return 255 * X, y


def repeated(n_rows):
    X, y = clusters(n_rows // 4)
    return np.tile(X, (4, 1)), np.tile(y, 4)


def categorised(n_rows):
    """Six numbers beside one column of forty categories."""
    X, y = clusters(n_rows, n_features=6)
    return np.c_[X / 6, np.eye(40)[np.arange(n_rows) % 40]], y


def ripples(n_rows):
    """A smooth target without noise, on which most support vectors are free."""
    X = np.random.default_rng(0).normal(size=(n_rows, 7))
    return X, np.sin(X[:, :3] * X[:, 3:6]).sum(axis=1)


def embeddings(n_rows):
    """Rectified mixtures of a few factors, as a network's last layer gives, in twenty classes that lie well apart."""
    rng, y = np.random.default_rng(0), np.arange(n_rows) % 20
    factors = rng.normal(size=(20, 64))[y] + rng.normal(size=(n_rows, 64))
    return np.maximum(factors @ rng.normal(size=(64, 600)) / 8 + 0.5 * rng.normal(size=(n_rows, 600)), 0), y


def one_signal(n_rows):
    """Five features that tell the classes apart, among many that do not."""
    X, y = clusters(n_rows, n_features=5)
    return np.c_[X, np.random.default_rng(0).normal(size=(n_rows, 295))], y


def spectra(n_rows):
    """Mixtures of a few smooth curves, with a little noise."""
    X, y = friedman(n_rows)
    curves = np.exp(-200 * np.subtract.outer(np.linspace(0, 1, 10), np.linspace(0, 1, 500)) ** 2)
    return X @ curves + 1e-3 * np.random.default_rng(0).normal(size=(n_rows, 500)), y


def single_precision(n_rows):
    X, y = clusters(n_rows)
    return X.astype(np.float32), y


def column_major(n_rows):
    X, y = clusters(n_rows, n_features=100)
    return np.asfortranarray(X), y


def quadratic(A, B):
    products = A @ (B.T / A.shape[1])
    return np.square(products, out=products)


def cosine(A, B):
    return A @ B.T / np.outer(np.linalg.norm(A, axis=1), np.linalg.norm(B, axis=1))


# path: the data, their number of rows, the model, and the method that is timed
JOBS = {
    "rbf_tiles": (lambda n: clusters(n, n_features=3), 10_000, SVR(), "predict"),
    "binary": (one_hot, 15_000, SVC(), "fit"),
    "hamming": (one_hot, 15_000, SVC(), "fit"),
    "integer": (lambda n: pixels(n, levels=1023), 5_000, SVC(), "fit"),
    "bytes": (pixels, 5_000, SVC(), "fit"),
    "amx": (pixels, 10_000, SVC(cache_size=20), "fit"),
    "float64_integers": (pixels, 3_000, Ridge(kernel="rbf", solver="cg"), "fit"),
    "inverted": (documents, 10_000, OneClassSVM(), "fit"),
    "used_columns": (hashed, 5_000, LinearSVC(), "fit"),
    "mixed": (timestamped, 3_000, SVC(gamma=1), "fit"),
    "weight_vector": (lambda n: clusters(n, n_features=300), 4_000, SVC(kernel="linear", C=0.01), "fit"),
    "few_weight_vectors": (lambda n: clusters(n, n_features=100), 5_000, Ridge(), "predict"),
    "full_weights": (lambda n: clusters(n, n_classes=500), 3_000, RidgeClassifier(kernel="rbf"), "predict"),
    "weight_panels": (lambda n: clusters(n, n_features=100, n_classes=100), 5_000, RidgeClassifier(), "predict"),
    "columns": (column_major, 5_000, Ridge(), "predict"),
    "in_place": (hashed, 100, LinearSVC(), "predict"),
    "wide_rows": (lambda n: friedman(n, 30_000), 200, Ridge(kernel="rbf"), "fit"),
    "mirror": (lambda n: clusters(n, n_features=1_200, n_classes=30), 1_500, SVC(), "fit"),
    "called_float32": (single_precision, 5_000, SVC(kernel=quadratic), "fit"),
    "float32_votes": (clusters, 15_000, SVC(), "predict"),
    "exact_votes": (pixels, 5_000, SVC(), "predict"),
    "exact_values": (pixels, 3_000, SVR(), "predict"),
    "skipping": (lambda n: clusters(n, n_features=3), 20_000, SVC(gamma=20), "fit"),
    "float32": (clusters, 15_000, SVC(), "fit"),
    "stored_linear": (lambda n: friedman(n, n_features=1_500), 1_200, SVR(kernel="linear"), "fit"),
    "float32_blocks": (lambda n: clusters(n, n_features=600), 3_000, SVC(kernel="linear", C=0.001), "fit"),
    "cache": (lambda n: clusters(n, n_features=300), 4_000, SVC(C=10), "fit"),
    "completion": (lambda n: clusters(n, n_features=600), 3_000, SVR(), "fit"),
    "symmetric_start": (clusters, 15_000, OneClassSVM(), "fit"),
    "neighbours": (ripples, 10_000, SVR(C=10, gamma=0.3), "fit"),
    "extrapolation": (lambda n: clusters(n, n_features=60), 3_000, SVR(C=100, gamma=0.002), "fit"),
    "newton": (lambda n: clusters(n, n_features=3), 2_000, SVC(C=1e4), "fit"),
    "block_newton": (lambda n: clusters(n, n_features=3, n_classes=6), 400, SVC(C=1e3), "fit"),
    "descent_start": (lambda n: word_counts(n, n_features=20_000), 10_000, SVC(kernel="linear"), "fit"),
    "interior": (clusters, 3_000, SVC(kernel="linear", C=100), "fit"),
    "duplicates": (repeated, 16_000, SVC(), "fit"),
    "screening": (clusters, 40_000, OneClassSVM(nu=0.1), "fit"),
    "chunking": (lambda n: clusters(n, n_features=1_000), 4_000, SVC(kernel=cosine), "fit"),
    "islands": (categorised, 30_000, SVC(C=32, gamma=32), "fit"),
    "small_pairs": (lambda n: clusters(n, n_classes=80), 800, SVC(), "fit"),
    "small_solver": (friedman, 150, SVR(), "fit"),
    "stored": (lambda n: clusters(n, n_features=2_000, n_classes=30), 1_500, SVC(), "fit"),
    "compressed": (dummies, 5_000, LinearSVC(), "fit"),
    "expanded": (stored_sparse, 10_000, LinearSVC(), "fit"),
    "gram_lines": (lambda n: word_counts(n, n_features=3_000), 20_000, Ridge(solver="primal"), "fit"),
    "descent": (documents, 20_000, LinearSVC(loss="hinge"), "fit"),
    "momentum": (documents, 10_000, LinearSVC(C=30), "fit"),
    "review": (lambda n: word_counts(n, n_features=5_000), 8_000, LinearSVC(loss="hinge"), "fit"),
    "heavy_columns": (dated, 4_000, LinearSVC(), "fit"),
    "newton_cg": (lambda n: word_counts(n, n_features=2_000), 10_000, LinearSVC(), "fit"),
    "few_rows": (embeddings, 4_000, LinearSVC(), "fit"),
    "easing": (unscaled_pixels, 1_500, LinearSVC(), "fit"),
    "lasso_columns": (documents, 6_000, LinearSVC(penalty="l1"), "fit"),
    "lasso_few": (one_signal, 3_000, LinearSVC(penalty="l1", C=0.005), "fit"),
    "samples": (clusters, 100_000, SVC(n_centers=300, random_state=0), "fit"),
    "centre_values": (lambda n: clusters(n, n_features=300), 20_000, SVC(n_centers=300, random_state=0), "fit"),
    "centre_smo": (lambda n: clusters(n, n_classes=10), 3_000, SVC(n_centers=500, random_state=0), "fit"),
    "primal_start": (clusters, 30_000, SVC(kernel="linear"), "fit"),
    "column_fits": (column_major, 50_000, Ridge(), "fit"),
    "ordinary": (lambda n: clusters(n, n_features=100), 50_000, Ridge(alpha=0), "fit"),
    "refinement": (spectra, 5_000, Ridge(alpha=0), "fit"),
    "null_vectors": (priced, 20_000, Ridge(alpha=0), "fit"),
    "brief_cg": (documents, 3_000, Ridge(), "fit"),
    "dual_start": (topics, 5_000, RidgeClassifier(), "fit"),
    "common_columns": (word_counts, 6_000, Ridge(), "fit"),
    "block_pivoting": (lambda n: clusters(n, n_features=400), 5_000, Ridge(positive=True), "fit"),
    "positive_copy": (lambda n: clusters(n, n_features=1_500), 3_000, Ridge(positive=True), "fit"),
    "positive_dual": (lambda n: friedman(n, 5_000), 200, Ridge(positive=True), "fit"),
    "scatter_eigenvalues": (lambda n: clusters(n, n_features=400), 10_000, RidgeCV(), "fit"),
    "factored_alphas": (friedman, 2_000, RidgeCV(kernel="rbf"), "fit"),
    "primal_factors": (lambda n: word_counts(n, n_features=1_000), 4_000, RidgeCV(), "fit"),
    "sketched": (friedman, 100_000, Ridge(kernel="rbf", gamma=0.5, n_centers=1000, random_state=0), "fit"),
    "vecchia": (ripples, 10_000, Ridge(1e-2, kernel="rbf", gamma=0.3, solver="cg"), "fit"),
}


def cpu_seconds(path, scale):
    generator, n_rows, model, method = JOBS[path]
    X, y = generator(round(scale * n_rows))
    model, times = model.set_params(n_jobs=1), []
    if method == "predict":
        model.fit(X, y)
    while len(times) < 2 or sum(times) < LEAST_SECONDS:
        start = time.process_time()
        model.fit(X, y) if method == "fit" else model.predict(X)
        times.append(time.process_time() - start)
    return min(times)


def best_outcomes(path, options):
    """Return the best outcome with the path and without it. They take turns, so that a slow spell affects both."""
    job, outcomes = (cpu_seconds, path, options.scale), {"": [], path: []}
    for _ in range(options.repeats):
        for without, found in outcomes.items():
            # BLAS's idle threads would spin after a fit, and add their CPU time to that of the next call.
            environment = {"_KERNELSVM_WITHOUT": without, "OPENBLAS_NUM_THREADS": "1"}
            found.append(run_isolated(*job, time_limit=options.time_limit, environment=environment))
    return [min(found, key=lambda run: math.inf if run.failure else run.value) for found in outcomes.values()]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("paths", nargs="*", default=list(JOBS), help=f"any of {', '.join(JOBS)} (default: all)")
    parser.add_argument("--skip", nargs="+", default=[], choices=list(JOBS), metavar="PATH", help="leave these out")
    parser.add_argument("--scale", type=float, default=1, help="multiply the number of rows by this")
    parser.add_argument("--repeats", type=int, default=5, help="processes for each job, of two runs or more")
    parser.add_argument("--time-limit", type=float, default=120, help="seconds for one process")
    options = parser.parse_args()
    if unknown := set(options.paths) - set(JOBS):
        parser.error(f"there is no job for {', '.join(sorted(unknown))}")
    print("| path | what it is | with, s | without, s | gain |\n|---|---|--:|--:|--:|")
    for path in (path for path in options.paths if path not in options.skip):
        on, off = best_outcomes(path, options)
        cells = [outcome.failure or f"{outcome.value:.3g}" for outcome in (on, off)]
        gain = "" if on.failure or off.failure else f"{off.value / on.value:.1f}x"
        print("|", " | ".join([path, FAST_PATHS[path], *cells, gain]), "|", flush=True)


if __name__ == "__main__":
    main()
