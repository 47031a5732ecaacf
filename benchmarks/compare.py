"""Compare kernelsvm with whichever of LIBSVM, scikit-learn and scikit-learn-intelex are installed.

    python benchmarks/compare.py                                   # generated data
    python benchmarks/compare.py --data FOLDER --only a9a ijcnn1   # your own

Prints a Markdown table, and saves it with a chart. See benchmarks/README.md.
"""

import argparse
import importlib.metadata
import importlib.util
import math
import os
import platform
import sys
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np
import report
import scipy.sparse as sp
import workloads
from contestants import KERNELS, MODULES, fit_and_predict, installed
from measure import run_isolated
from optimality import GAPS

GENERATED_ROWS = 8000  # enough for the solver to dominate, few enough for the slowest peer to take seconds
MAX_CLASSES = 1000  # more distinct targets than this are a regression problem
DISTRIBUTIONS = ("kernelsvm", "libsvm-official", "scikit-learn", "scikit-learn-intelex", "numpy", "scipy")


def positive(kind):
    def number(text):
        if not 0 < kind(text) < math.inf:
            raise argparse.ArgumentTypeError(f"{text} is not a positive number")
        return kind(text)

    return number


def make_parser():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add = parser.add_argument_group("data").add_argument
    add("--data", type=Path, metavar="FOLDER", help="LIBSVM files NAME[.gz] and NAME.t[.gz], or NAME.npz with X and y")
    add("--only", nargs="+", metavar="NAME", help="data sets to run (default: all)")
    add("--rows", type=positive(int), help=f"most rows to train and test on (default: all; {GENERATED_ROWS} generated)")
    add("--layout", choices=("auto", "dense", "sparse"), default="auto", help="auto: sparse if under 10%% is non-zero")
    add("--float32", action="store_true", help="give the libraries float32 features")
    add("--standardize", action="store_true", help="give features, and regression targets, unit variance")
    add = parser.add_argument_group("model").add_argument
    add("--model", choices=list(GAPS), default="SVC", help="default: SVC")
    add("--kernel", choices=KERNELS, default="rbf", help="default: rbf")
    add("-C", "--C", type=positive(float), default=1.0, help="default: 1")
    add("--gamma", type=positive(float), help="default: 1 / (features x variance)")
    add("--degree", type=positive(int), default=3, help="default: 3")
    add("--coef0", type=float, default=0.0, help="default: 0")
    add("--epsilon", type=float, default=0.1, help="of SVR (default: 0.1)")
    add("--alpha", type=positive(float), default=1.0, help="of KernelRidge (default: 1)")
    add("--tol", type=positive(float), default=1e-3, help="of SVC and SVR (default: 0.001)")
    add("--cache-size", type=positive(float), default=1000.0, metavar="MB", help="for every library (default: 1000)")
    add = parser.add_argument_group("run").add_argument
    add("--libraries", nargs="+", choices=list(MODULES), help="default: all that are installed")
    add("--time-limit", type=positive(float), default=300.0, metavar="SECONDS", help="for each process (default: 300)")
    add("--repeats", type=positive(int), default=3, help="quick calls take the best of this many (default: 3)")
    add("--output", type=Path, default=Path("build/benchmarks"), metavar="FOLDER", help="default: build/benchmarks")
    return parser


def choose_data(options):
    """Map each name to a function that returns its workload."""
    if options.data:
        sources = {
            name: partial(workloads.load, *files) for name, files in workloads.find_data_sets(options.data).items()
        }
    else:
        generators = workloads.CLASSIFICATION if options.model == "SVC" else workloads.REGRESSION
        n_rows = options.rows or GENERATED_ROWS
        sources = {name: partial(workloads.generate, generator, n_rows) for name, generator in generators.items()}
    if unknown := set(options.only or ()) - set(sources):
        raise ValueError(f"no data set named {', '.join(sorted(unknown))}; there are: {', '.join(sources)}")
    return {name: sources[name] for name in options.only or sources}


def prepare(workload, options):
    classes = np.unique(workload.y)
    if options.model == "SVC" and (len(classes) > MAX_CLASSES or (classes.dtype.kind == "f" and np.any(classes % 1))):
        raise ValueError("its targets are not classes; try --model SVR")
    dtype = np.float32 if options.float32 else np.float64
    workload = workloads.prepare(workload, options.rows, options.layout, dtype, options.standardize)
    n_train, labels = len(workload.y), np.concatenate([workload.y, workload.y_test])
    if n_train < 2 or not len(workload.y_test):
        raise ValueError("it has too few rows")
    if options.model == "SVC":
        labels = np.unique(labels, return_inverse=True)[1]
    else:
        labels = labels.astype(np.float64)
        if options.standardize:
            labels = (labels - labels[:n_train].mean()) / (labels[:n_train].std() or 1)
    return workload._replace(y=labels[:n_train], y_test=labels[n_train:])


def model_parameters(options, X):
    """One set of explicit values, because the libraries' defaults differ."""
    variance = X.power(2).mean() - X.mean() ** 2 if sp.issparse(X) else X.var()
    names = ["kernel", "degree", "coef0"]
    names += ["alpha"] if options.model == "KernelRidge" else ["C", "tol", "cache_size"]
    names += ["epsilon"] if options.model == "SVR" else []
    gamma = options.gamma or 1 / (X.shape[1] * float(variance or 1))
    return {name: getattr(options, name) for name in names} | {"gamma": gamma}


def score(model, truth, predictions):
    if model == "SVC":
        return np.mean(predictions == truth)
    return 1 - np.mean((predictions - truth) ** 2) / truth.var() if truth.var() else math.nan


def compete(name, workload, libraries, options):
    X = workload.X
    parameters = model_parameters(options, X)
    shape = f"{X.shape[0]} x {X.shape[1]}, {'sparse' if sp.issparse(X) else 'dense'}"
    for library in libraries:
        print(f"{name}: {library} ... ", end="", file=sys.stderr, flush=True)
        job = (library, options.model, parameters, workload, options.repeats)
        run, _, peak_mb, failure = run_isolated(fit_and_predict, *job, time_limit=options.time_limit)
        print(failure or f"fit in {run.fit_seconds:.3g} s", file=sys.stderr)
        if failure:
            yield report.Result(name, shape, library, failure=failure)
            continue
        yield report.Result(
            name,
            shape,
            library,
            fit=run.fit_seconds,
            predict=run.predict_seconds,
            peak_mb=peak_mb,
            added_mb=peak_mb - run.mb_before_fit,
            score=score(options.model, workload.y_test, run.predictions),
            gap=GAPS[options.model](X, workload.y, run.solution, parameters),
        )


def describe_model(options):
    names = ["alpha"] if options.model == "KernelRidge" else ["C", "tol", "cache_size"]
    names += ["epsilon"] * (options.model == "SVR") + ["gamma"] * bool(options.gamma)
    names += {"poly": ["degree", "coef0"], "sigmoid": ["coef0"]}.get(options.kernel, [])
    words = [options.model, f"{options.kernel} kernel", *(f"{name}={getattr(options, name):g}" for name in names)]
    return ", ".join(words + ["float32" if options.float32 else "float64"] + ["standardized"] * options.standardize)


def describe_machine():
    versions = []
    for name in DISTRIBUTIONS:
        with suppress(importlib.metadata.PackageNotFoundError):
            versions.append(f"{name} {importlib.metadata.version(name)}")
    n_cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return f"{platform.system()} {platform.machine()}, {n_cores} cores; {', '.join(versions)}"


def main():
    parser = make_parser()
    options = parser.parse_args()
    libraries = options.libraries or installed(options.model)
    if missing := set(libraries) - set(installed(options.model)):
        parser.error(f"not installed, or without {options.model}: {', '.join(sorted(missing))}")
    try:
        sources = choose_data(options)
        options.output.mkdir(parents=True, exist_ok=True)
    except (OSError, ValueError) as error:
        parser.error(str(error))

    results = []
    for name, source in sources.items():
        try:
            workload = prepare(source(), options)
        except (OSError, ValueError, MemoryError) as error:
            print(f"{name}: skipped: {error}", file=sys.stderr)
        else:
            results += compete(name, workload, libraries, options)
    if not results:
        sys.exit("no usable data set")

    title, score_name = describe_model(options), "accuracy" if options.model == "SVC" else "R2"
    text = f"{title}\n\n{describe_machine()}\n\n{report.markdown(results, score_name)}"
    print(text, end="")
    stem = options.output / options.model.lower()
    stem.with_suffix(".md").write_text(text, encoding="utf-8")
    if importlib.util.find_spec("matplotlib"):
        report.chart(results, score_name, title, stem.with_suffix(".png"))
        print(f"saved {stem}.md and {stem}.png", file=sys.stderr)
    else:
        print(f"saved {stem}.md; install matplotlib for a chart", file=sys.stderr)
    if all(result.failure for result in results):
        sys.exit("no library finished")


if __name__ == "__main__":
    main()
