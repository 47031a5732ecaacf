"""Linear `Ridge` and `RidgeCV` against scikit-learn's, on generated data of several shapes.

python benchmarks/linear_ridge.py [--scale 1]
"""

import argparse
import importlib
import warnings

import numpy as np
import scipy.sparse as sp
from measure import best_time, run_isolated
from workloads import documents, friedman

SMALL_ALPHAS = {"alphas": np.logspace(-8, 2, 11)}
REPEATS = 50


def rare_categories(n_rows):
    """Four one-hot columns of up to 300 categories each, of which many occur once."""
    rng = np.random.default_rng(0)
    categories = np.minimum(rng.zipf(1.5, (n_rows, 4)), 300) + 300 * np.arange(4)
    columns = np.unique(categories.ravel(), return_inverse=True)[1]
    X = sp.csr_matrix((np.ones(columns.size), columns, 4 * np.arange(n_rows + 1)))
    return X, X @ rng.normal(size=X.shape[1]) + rng.normal(size=n_rows)


def many_targets(n_rows):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_rows, 100))
    return X, X @ rng.normal(size=(100, 2_000)) + rng.normal(size=(n_rows, 2_000))


# description: the data, and their number of rows
DATA = {
    "tall": (lambda n: friedman(n, 100), 20_000),
    "wide": (lambda n: friedman(n, 3_000), 1_000),
    "2,000 targets": (many_targets, 1_000),
    "rare categories, sparse": (rare_categories, 5_000),
    "text, sparse": (lambda n: documents(n, regression=True), 3_000),
}
MODELS = {
    "`Ridge`": ("Ridge", {}),
    "`RidgeCV`": ("RidgeCV", {}),
    "`RidgeCV`, 11 alphas from 1e-8": ("RidgeCV", SMALL_ALPHAS),
}


def fit_seconds(module, model, parameters, X, y):
    warnings.simplefilter("ignore")
    kind = getattr(importlib.import_module(module), model)
    return best_time(lambda: kind(**parameters).fit(X, y), REPEATS)[1]


def speed(*job):
    ours, theirs = (run_isolated(fit_seconds, module, *job) for module in ("kernelsvm", "sklearn.linear_model"))
    return ours.failure or theirs.failure or f"{theirs.value / ours.value:.1f}x"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--scale", type=float, default=1, help="multiply the number of rows by this")
    scale = parser.parse_args().scale
    print(f"| data | shape | {' | '.join(MODELS)} |\n|---|---|{'--:|' * len(MODELS)}")
    for description, (generator, n_rows) in DATA.items():
        X, y = generator(round(scale * n_rows))
        cells = [description, "{:,} x {:,}".format(*X.shape), *(speed(*model, X, y) for model in MODELS.values())]
        print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
