"""Data for benchmarks: generated from a seed, or read from files."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from kernelsvm import load_svmlight_file

# This share of a data set is held out if it has no test file.
TEST_SHARE = 0.2
# The automatic layout is sparse if less than this share of the entries is non-zero.
SPARSE_BELOW = 0.1
# More distinct targets than this are a regression problem.
MAX_CLASSES = 1000
PACKINGS = (".gz", ".bz2", ".xz", ".npz")
NOT_DATA = (".md", ".rst", ".png", ".py", ".json", ".csv", ".html")


class Workload(NamedTuple):
    X: Any
    y: np.ndarray
    X_test: Any
    y_test: np.ndarray


def clusters(n_rows, n_features=20, n_classes=2, seed=0):
    """Classes of four overlapping Gaussian clusters each."""
    rng = np.random.default_rng(seed)
    centres = rng.normal(size=(4 * n_classes, n_features)) * 3 / np.sqrt(n_features)
    cluster = rng.integers(len(centres), size=n_rows)
    return centres[cluster] + rng.normal(size=(n_rows, n_features)), cluster % n_classes


def friedman(n_rows, n_features=10, seed=0):
    """Friedman's first regression problem (1991), in which five features matter."""
    rng = np.random.default_rng(seed)
    X = rng.random((n_rows, n_features))
    y = 10 * np.sin(np.pi * X[:, 0] * X[:, 1]) + 20 * (X[:, 2] - 0.5) ** 2 + 10 * X[:, 3] + 5 * X[:, 4]
    return X, y + rng.normal(size=n_rows)


def documents(n_rows, n_features=20_000, n_words=60, regression=False, seed=0):
    """Sparse rows of unit length with word-like frequencies, and a noisy linear target."""
    rng = np.random.default_rng(seed)
    words = (n_features ** rng.random(n_rows * n_words)).astype(int) - 1
    X = sp.csr_matrix((np.log(2.0 + words), (np.arange(len(words)) // n_words, words)), shape=(n_rows, n_features))
    X.data /= np.repeat(np.sqrt(X.power(2) @ np.ones(n_features)), np.diff(X.indptr))
    y = X @ rng.normal(size=n_features) + 0.2 * rng.normal(size=n_rows)
    return X, y if regression else (y > np.median(y)).astype(int)


def word_counts(n_rows, n_features=50_000, seed=0):
    """Raw counts of words in documents of very different lengths, and two noisy classes."""
    rng = np.random.default_rng(seed)
    lengths = np.ceil(rng.lognormal(4.5, 1, n_rows)).astype(int)
    words = (n_features ** rng.random(lengths.sum())).astype(int) - 1
    X = sp.csr_matrix((np.ones(len(words)), (np.arange(n_rows).repeat(lengths), words)), shape=(n_rows, n_features))
    y = X @ rng.normal(size=n_features) / np.sqrt(lengths) + rng.normal(size=n_rows)
    return X, (y > np.median(y)).astype(int)


CLASSIFICATION = {
    "narrow": clusters,
    "wide": lambda n_rows: clusters(n_rows, n_features=300),
    "ten-classes": lambda n_rows: clusters(n_rows, n_classes=10),
    "sparse": documents,
}
REGRESSION = {
    "narrow": friedman,
    "wide": lambda n_rows: friedman(n_rows, n_features=300),
    "sparse": lambda n_rows: documents(n_rows, regression=True),
}


def generate(generator, n_rows):
    """A workload with `n_rows` training rows."""
    return split(*generator(round(n_rows / (1 - TEST_SHARE))))


def split(X, y, n_train=None):
    order = np.random.default_rng(0).permutation(len(y))
    train, test = np.split(order, [n_train or round(len(y) * (1 - TEST_SHARE))])
    return Workload(X[train], y[train], X[test], y[test])


def find_data_sets(source):
    """Map the name of each data set in a folder, or of one file, to its training file and its test file or None."""
    source, training, testing = Path(source), {}, {}
    for path in sorted((source.parent if source.is_file() else source).iterdir()):
        is_data = not path.name.startswith((".", "README", "LICENSE")) and path.suffix not in NOT_DATA
        if path.is_file() and is_data:
            (testing if "t" in path.name.split(".")[1:] else training)[_name(path)] = path
    if source.is_file():
        training, testing = {_name(source): source}, {name: path for name, path in testing.items() if path != source}
    return {name: (path, testing.get(name)) for name, path in training.items()}


def _name(path):
    first, *rest = (path.stem if path.suffix in PACKINGS else path.name).split(".")
    return ".".join([first, *(part for part in rest if part != "t")])


def load(training_file, test_file=None):
    parts = read_together(*filter(None, (training_file, test_file)))
    return Workload(*parts[0], *parts[1]) if test_file else split(*parts[0])


def read_together(*paths):
    parts = [read(path) for path in paths]
    if all(sp.issparse(X) for X, _ in parts):
        # The files share their columns, even if only one of them mentions index 0 or the highest index.
        first = min(X.indices.min(initial=1) for X, _ in parts)
        width = max(X.shape[1] for X, _ in parts) - first
        parts = [(sp.csr_matrix((X.data, X.indices - first, X.indptr), (len(y), width)), y) for X, y in parts]
    return parts


def read(path):
    if path.suffix != ".npz":
        return load_svmlight_file(path, zero_based=True)
    with np.load(path) as archive:
        if not {"X", "y"} <= set(archive):
            raise ValueError(f"{path} must hold arrays named X and y")
        return archive["X"], archive["y"]


def prepare(workload, max_rows=None, layout="auto", dtype=np.float64, standardize=False):
    """Sample the rows, and give the features their layout, scale and type."""
    X, y = _sample(workload.X, workload.y, max_rows)
    X_test, y_test = _sample(workload.X_test, workload.y_test, max_rows)
    if layout == "auto":
        layout = "sparse" if sp.issparse(X) and X.nnz < SPARSE_BELOW * X.shape[0] * X.shape[1] else "dense"
    if layout == "sparse":
        X, X_test = (sp.csr_matrix(part, dtype=np.float64) for part in (X, X_test))
    else:
        X, X_test = (np.array(part.toarray() if sp.issparse(part) else part, np.float64) for part in (X, X_test))
    if standardize:
        _standardize(X, X_test)
    return Workload(X.astype(dtype, copy=False), y, X_test.astype(dtype, copy=False), y_test)


def prepare_for(model, workload, max_rows, layout, float32, standardize):
    """Prepare the features, and give the targets the form that every library takes for this model."""
    classes, classifies = np.unique(workload.y), model.endswith("SVC")
    if classifies and (len(classes) > MAX_CLASSES or (classes.dtype.kind == "f" and np.any(classes % 1))):
        raise ValueError("its targets are not classes; try --model SVR")
    workload = prepare(workload, max_rows, layout, np.float32 if float32 else np.float64, standardize)
    n_train, targets = len(workload.y), np.concatenate([workload.y, workload.y_test])
    if n_train < 2 or not len(workload.y_test):
        raise ValueError("it has too few rows")
    if model == "OneClassSVM":
        targets = np.ones(len(targets))
    elif classifies:
        targets = np.unique(targets, return_inverse=True)[1]
    else:
        targets = targets.astype(np.float64)
        if standardize:
            targets = (targets - targets[:n_train].mean()) / (targets[:n_train].std() or 1)
    return workload._replace(y=targets[:n_train], y_test=targets[n_train:])


def _sample(X, y, max_rows):
    rows = np.sort(np.random.default_rng(0).permutation(len(y))[:max_rows])
    return X[rows], y[rows]


def _standardize(X, X_test):
    """Scale in place. Sparse data is not centred, which would fill it."""
    mean = np.asarray(X.mean(axis=0)).ravel()
    variance = np.asarray(X.power(2).mean(axis=0)).ravel() - mean**2 if sp.issparse(X) else X.var(axis=0)
    constant = variance <= 1e-14 * mean**2  # what is left is rounding error
    deviation = np.sqrt(np.where(constant, 1, variance))
    for part in (X, X_test):
        if sp.issparse(part):
            part.data /= deviation[part.indices]
        else:
            part -= mean
            part /= deviation
