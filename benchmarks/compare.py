"""Compare kernelsvm with whichever of LIBSVM, scikit-learn and scikit-learn-intelex are installed.

    python benchmarks/compare.py                                   # generated data
    python benchmarks/compare.py --data FILE                       # your own
    python benchmarks/compare.py --data FOLDER --only a9a ijcnn1

Prints a Markdown table, and saves it with a chart. See benchmarks/README.md.
"""

import argparse
import importlib.metadata
import importlib.util
import math
import os
import platform
import re
import sys
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np
import report
import scipy.sparse as sp
import workloads
from contestants import DEFAULTS, KERNELS, MODULES, fit_and_predict, installed
from measure import run_isolated
from optimality import GAPS

import kernelsvm

# This many rows let the solver dominate, and take the slowest peer only seconds.
GENERATED_ROWS = 8000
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
    add("--data", type=Path, metavar="PATH", help="a LIBSVM file, a .npz file with X and y, or a folder of such files")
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
    add("--nu", type=positive(float), default=0.5, help="of NuSVC, NuSVR and OneClassSVM (default: 0.5)")
    add("--epsilon", type=float, default=0.1, help="of SVR (default: 0.1)")
    add("--alpha", type=positive(float), default=1.0, help="of KernelRidge (default: 1)")
    add("--tol", type=positive(float), default=1e-3, help="of the SVMs (default: 0.001)")
    add("--cache-size", type=positive(float), default=1000.0, metavar="MB", help="for every library (default: 1000)")
    add = parser.add_argument_group("run").add_argument
    add("--libraries", nargs="+", choices=list(MODULES), help="default: all that are installed")
    add("--time-limit", type=positive(float), default=300.0, metavar="SECONDS", help="for each fit (default: 300)")
    add("--output", type=Path, default=Path("build/benchmarks"), metavar="FOLDER", help="default: build/benchmarks")
    return parser


def choose_data(options):
    """Map each name to a function that returns its workload."""
    if options.data:
        sources = {
            name: partial(workloads.load, *files) for name, files in workloads.find_data_sets(options.data).items()
        }
    else:
        generators = workloads.REGRESSION if is_regressor(options.model) else workloads.CLASSIFICATION
        n_rows = options.rows or GENERATED_ROWS
        sources = {name: partial(workloads.generate, generator, n_rows) for name, generator in generators.items()}
    if unknown := set(options.only or ()) - set(sources):
        raise ValueError(f"no data set named {', '.join(sorted(unknown))}; there are: {', '.join(sources)}")
    return {name: sources[name] for name in options.only or sources}


def is_regressor(model):
    return model.endswith(("SVR", "Ridge"))


def model_parameters(options, X):
    variance = X.power(2).mean() - X.mean() ** 2 if sp.issparse(X) else X.var()
    names = [*DEFAULTS[options.model], *["cache_size"] * ("tol" in DEFAULTS[options.model])]
    gamma = options.gamma or 1 / (X.shape[1] * float(variance or 1))
    return {name: getattr(options, name) for name in names} | {"gamma": gamma}


def score(model, truth, predictions):
    if not is_regressor(model):
        return np.mean(predictions == truth)
    return 1 - np.mean((predictions - truth) ** 2) / truth.var() if truth.var() else math.nan


def run_contestant(name, library, model, parameters, workload, patience, judge=True):
    """Time one library in a process of its own and, if `judge`, recompute its gap."""
    X = workload.X
    shape = f"{X.shape[0]} x {X.shape[1]}, {'sparse' if sp.issparse(X) else 'dense'}"
    print(f"{name}: {library} ... ", end="", file=sys.stderr, flush=True)
    job = library, model, parameters, workload, patience
    run, _, peak_mb, failure = run_isolated(fit_and_predict, *job)
    print(failure or f"fit in {run.fit_seconds:.3g} s", file=sys.stderr)
    if failure:
        return report.Result(name, shape, library, failure=failure)
    costs = run.fit_seconds, run.predict_seconds, peak_mb, peak_mb - run.mb_before_fit
    gap = GAPS[model](X, workload.y, run.solution, parameters) if judge else math.nan
    return report.Result(name, shape, library, *costs, score(model, workload.y_test, run.predictions), gap)


def describe_model(options):
    unused = {"poly": [], "sigmoid": ["degree"]}.get(options.kernel, ["degree", "coef0"])
    names = [name for name in DEFAULTS[options.model] if name not in ("kernel", *unused)]
    names += ["cache_size"] * ("tol" in names)
    values = (f"{name}={value:g}" for name in names if (value := getattr(options, name)) is not None)
    words = [options.model, f"{options.kernel} kernel", *values, "float32" if options.float32 else "float64"]
    return ", ".join(words + ["standardized"] * options.standardize)


def describe_machine():
    versions = []
    for name in DISTRIBUTIONS:
        with suppress(importlib.metadata.PackageNotFoundError):
            versions.append(f"{name} {importlib.metadata.version(name)}")
    n_cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    processor = platform.processor() or platform.machine()
    with suppress(OSError, TypeError):
        # A virtual machine may give one name to several generations, which their family numbers tell apart.
        found = re.search(r"cpu family\s*: (\d+).*?model name\s*: (.*?)\n", Path("/proc/cpuinfo").read_text(), re.S)
        processor = f"{found[2]}, family {found[1]}"
    tier = kernelsvm.SVC().fit([[0], [1]], [0, 1]).fit_report_["tier"]
    system = f"{platform.system()}, Python {platform.python_version()}"
    return f"{n_cores} cores of {processor} ({tier}), {system}; {', '.join(versions)}"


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
            form = options.rows, options.layout, options.float32, options.standardize
            workload = workloads.prepare_for(options.model, source(), *form)
        except (OSError, ValueError, MemoryError) as error:
            print(f"{name}: skipped: {error}", file=sys.stderr)
        else:
            job = options.model, model_parameters(options, workload.X), workload, options.time_limit
            results += [run_contestant(name, library, *job) for library in libraries]
    if not results:
        sys.exit("no usable data set")

    title, score_name = describe_model(options), "R2" if is_regressor(options.model) else "accuracy"
    score_name = "inliers" if options.model == "OneClassSVM" else score_name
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
