"""Hunt for inputs on which a peer fits faster: draw seeded problems of every kind, and list our worst ratios.

python benchmarks/sweep.py [--seed 0] [--problems 200] [--rows 5000] [--show 10] [--from-python]
"""

import argparse
import faulthandler
import math
import multiprocessing
import os
import sys
import time
import warnings
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from statistics import geometric_mean
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
from contestants import DEFAULTS, OURS, Estimator, Libsvm, LibsvmFromPython, installed
from measure import UNSET_VARIABLES
from optimality import GAPS

MODELS = {"SVC": 0.45, "SVR": 0.2, "NuSVC": 0.08, "NuSVR": 0.07, "OneClassSVM": 0.08, "KernelRidge": 0.12}
KERNELS = {"rbf": 0.6, "linear": 0.2, "poly": 0.2}
LEAST_ROWS, MOST_FEATURES, MOST_SPARSE_FEATURES, MOST_CLASSES = 20, 1000, 20_000, 50
# A fit is repeated for this long, and a peer is stopped at this many times our time, or else these seconds.
REPEAT_SECONDS = 0.1
PATIENCE, LEAST_PATIENCE, MOST_PATIENCE = 5, 2, 300
# An answer is right if its gap is within this many times tol. Ours must meet the tighter limit.
PEER_SLACK, OUR_SLACK = 2, 1.2
RIDGE_TOL = 1e-8


class Problem(NamedTuple):
    model: str
    parameters: dict
    X: object
    y: np.ndarray

    def __str__(self):
        words = [self.model, "{:,} x {:,}".format(*self.X.shape), *["sparse"] * sp.issparse(self.X)]
        words += [f"{len(set(self.y))} classes"] * self.model.endswith("SVC") + [self.parameters["kernel"]]
        shown = [name for name in ("C", "nu", "alpha", "gamma") if name in self.parameters]
        return ", ".join(words + [f"{name}={self.parameters[name]:.2g}" for name in shown])


def draw(seed, number, most_rows):
    """Rows of about unit length that depend on a few hidden factors, with a noisy, curved target."""
    rng = np.random.default_rng([seed, number])

    def between(least, most):
        return math.exp(rng.uniform(math.log(least), math.log(most)))

    model, kernel = (str(rng.choice(list(odds), p=list(odds.values()))) for odds in (MODELS, KERNELS))
    n, is_sparse = round(between(LEAST_ROWS, most_rows)), rng.random() < 0.3
    if is_sparse:
        d = round(between(20, MOST_SPARSE_FEATURES))
        each = round(between(3, min(100, d / 2)))
        columns = (d ** rng.random(n * each)).astype(np.int32)
        X = sp.csr_matrix((rng.random(n * each), (np.arange(n * each) // each, columns)), shape=(n, d))
        X /= math.sqrt(X.power(2).sum() / n)
    else:
        d, rank = round(between(2, MOST_FEATURES)), round(between(2, 20))
        X = rng.normal(size=(n, rank)) @ rng.normal(size=(rank, d)) + rng.normal(size=(n, d))
        X = (X / math.sqrt((rank + 1) * d)) + (model == "OneClassSVM") / math.sqrt(d)
    factors = X @ rng.normal(size=(d, 3))
    factors = (factors - factors.mean(axis=0)) / factors.std(axis=0)
    y = factors[:, 0] + np.sin(2 * factors[:, 1]) * factors[:, 2] + between(0.01, 1) * rng.normal(size=n)
    if model.endswith("SVC"):
        n_classes = 2 if rng.random() < 0.5 else round(between(3, min(MOST_CLASSES, n / 4)))
        y = y.argsort().argsort() * n_classes // n
    drawn = {"C": between(0.1, 1000), "nu": rng.uniform(0.1, 0.6), "alpha": between(1e-3, 10), "kernel": kernel}
    drawn |= {"gamma": between(0.1, 10 if kernel == "rbf" else 1), "coef0": 1.0}
    return Problem(model, {name: drawn.get(name, usual) for name, usual in DEFAULTS[model].items()}, X, y)


def time_fit(name, problem, patience, from_python):
    """Return the shortest time, and the solution. The process ends if a fit takes more than `patience` seconds."""
    warnings.simplefilter("ignore")
    kind = Estimator if name != "LIBSVM" else LibsvmFromPython if from_python else Libsvm
    library = kind(name, problem.model, problem.parameters)
    data, times = library.convert(problem.X, problem.y), []
    with open(os.devnull, "w") as silence:
        while len(times) < 2 or sum(times[1:]) < REPEAT_SECONDS:
            faulthandler.dump_traceback_later(patience, exit=True, file=silence)
            start = time.perf_counter()
            fitted = library.fit(data)
            times.append(time.perf_counter() - start)
            faulthandler.cancel_dump_traceback_later()
            if times[0] > 5 * REPEAT_SECONDS and name != OURS:
                break
    # The library's threads may still be spinning, and would slow the next one.
    time.sleep(REPEAT_SECONDS)
    return min(times), library.solution(fitted)


class Contest:
    """Keeps a process for each library."""

    def __init__(self, from_python=False):
        self.processes, self.from_python = {}, from_python

    def run(self, name, problem, patience):
        """Return the time and the solution, which is None if the library was stopped. Both are None if it failed."""
        if name not in self.processes:
            self.processes[name] = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
        try:
            return self.processes[name].submit(time_fit, name, problem, patience, self.from_python).result()
        except BrokenExecutor:
            del self.processes[name]
            return patience, None
        except (ValueError, RuntimeError):
            return None, None

    def ratio(self, problem):
        """Return the time of the fastest right peer over ours, our time, and that peer."""
        seconds, solution = self.run(OURS, problem, MOST_PATIENCE)
        if solution is None or not is_right(problem, solution, OUR_SLACK):
            seconds = math.inf
        patience = min(max(LEAST_PATIENCE, PATIENCE * seconds), MOST_PATIENCE)
        runs = {name: self.run(name, problem, patience) for name in installed(problem.model) if name != OURS}
        for name in sorted((name for name in runs if runs[name][0]), key=lambda name: runs[name][0]):
            theirs, solution = runs[name]
            if solution is None or is_right(problem, solution, PEER_SLACK):
                return theirs / seconds, seconds, name + ", stopped" * (solution is None)
        return None


def is_right(problem, solution, slack):
    gap = GAPS[problem.model](problem.X, problem.y, solution, problem.parameters)
    return gap <= slack * problem.parameters.get("tol", RIDGE_TOL)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--problems", type=int, default=200, help="default: 200")
    parser.add_argument("--rows", type=int, default=5000, help="the most in a problem (default: 5000)")
    parser.add_argument("--show", type=int, default=10, help="how many of the worst to list (default: 10)")
    parser.add_argument("--from-python", action="store_true", help="time LIBSVM's conversion of the data too")
    options = parser.parse_args()
    for name in UNSET_VARIABLES:
        os.environ.pop(name, None)
    contest, rows = Contest(options.from_python), []
    for number in range(options.problems):
        problem = draw(options.seed, number, options.rows)
        if outcome := contest.ratio(problem):
            rows.append((*outcome, f"{number}: {problem}"))
            print(f"{outcome[0]:.1f}x on {rows[-1][-1]}", file=sys.stderr)
    print("| problem | fit | fit, ms | fastest peer |\n|---|--:|--:|---|")
    for ratio, seconds, peer, description in sorted(rows)[: options.show]:
        print(f"| {description} | {ratio:.2f}x | {1e3 * seconds:.3g} | {peer} |")
    ratios = [row[0] for row in rows]
    print(
        f"\nA peer is faster on {sum(ratio < 1 for ratio in ratios)} of the {len(rows)} problems that one got right. "
        f"We got {ratios.count(0)} of those wrong. On the others, the geometric mean is "
        f"{geometric_mean(filter(None, ratios)):.1f}x."
    )


if __name__ == "__main__":
    main()
