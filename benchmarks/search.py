"""Time KernelSearchCV against GridSearchCV around kernelsvm's SVC and around scikit-learn's.

Each searches 6 values of C by 5 of gamma on 5 folds, on every core, with features scaled to [-1, 1] and no refit.
"""

import argparse
import sys
from pathlib import Path

import numpy as np
import workloads
from measure import best_time, run_isolated

import kernelsvm

CONTESTANTS = {
    "search": "KernelSearchCV",
    "grid": "GridSearchCV, kernelsvm",
    "scikit-learn": "GridSearchCV, scikit-learn",
}
N_FOLDS = 5


def make_grid(X):
    """Steps of 4 in C and gamma, around the gamma that "scale" stands for."""
    gamma = 2.0 ** np.round(-np.log2(X.shape[1] * X.var()))
    return {"C": 4.0 ** np.arange(-1, 5), "gamma": gamma * 4.0 ** np.arange(-2, 3)}


def make_search(contestant, grid):
    if contestant == "search":
        return kernelsvm.KernelSearchCV(kernelsvm.SVC(), grid, cv=N_FOLDS, refit=False)
    from sklearn import model_selection, svm

    estimator = kernelsvm.SVC() if contestant == "grid" else svm.SVC()
    return model_selection.GridSearchCV(estimator, grid, cv=N_FOLDS, refit=False, n_jobs=-1)


def run(contestant, X, y, repeats):
    """Return the mean scores and the seconds. A tiny search comes first, to start any worker processes."""
    make_search(contestant, {"C": [1, 2]}).fit(*workloads.clusters(100))
    search, seconds = best_time(lambda: make_search(contestant, make_grid(X)).fit(X, y), repeats)
    return search.cv_results_["mean_test_score"], seconds


def scaled(X):
    low, high = X.min(axis=0), X.max(axis=0)
    return (2 * X - low - high) / np.where(high > low, high - low, 1)


def data_sets(options):
    if options.data:
        found = workloads.find_data_sets(options.data)
        names = options.only or ["svmguide1", "usps"]
    else:
        found = workloads.CLASSIFICATION
        names = options.only or ["narrow", "ten-classes"]
    if missing := [name for name in names if name not in found]:
        raise ValueError(f"no data set named {', '.join(missing)}; there are {', '.join(found)}")
    for name in names:
        whole = workloads.load(*found[name]) if options.data else workloads.generate(found[name], options.rows or 2000)
        X, y, _, _ = workloads.prepare(whole, options.rows, layout="dense")
        yield name, scaled(X), y


def table_rows(name, X, y, options):
    ours = None
    for contestant in (contestant for contestant in CONTESTANTS if contestant not in options.skip):
        outcome = run_isolated(run, contestant, X, y, options.repeats, time_limit=options.time_limit)
        start = f"| {name} | {X.shape[0]} x {X.shape[1]} | {CONTESTANTS[contestant]} |"
        if outcome.failure:
            yield f"{start} {outcome.failure} | | | |"
            if ours is None:
                return
            continue
        scores, seconds = outcome.value
        ours = ours or outcome.value
        difference = np.abs(scores - ours[0]).max()
        yield f"{start} {seconds:.2f} | {seconds / ours[1]:.1f}x | {scores.max():.4f} | {difference:.4f} |"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="a folder of data sets (default: generated ones)")
    parser.add_argument("--only", nargs="+", help="data sets by name (default with --data: svmguide1 usps)")
    parser.add_argument("--rows", type=int, help="sample this many rows (default: all, or 2000 generated)")
    parser.add_argument("--skip", nargs="+", default=[], choices=list(CONTESTANTS)[1:], help="leave these out")
    parser.add_argument("--repeats", type=int, default=3, help="the most, of a quick search (default: 3)")
    parser.add_argument("--time-limit", type=float, help="in seconds, for each contestant")
    options = parser.parse_args()
    print("| data | size | search | seconds | relative time | best score | largest difference in score |")
    print("|---|--:|---|--:|--:|--:|--:|")
    try:
        for name, X, y in data_sets(options):
            for row in table_rows(name, X, y, options):
                print(row, flush=True)
    except (OSError, ValueError) as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
