"""Scale the features, search for the best parameters, and save the best model, like easy.py and grid.py.

C, gamma, nu, epsilon and alpha are chosen from the data, except for those that are given.
"""

import argparse
import math
import os
import sys
from collections.abc import Callable
from contextlib import redirect_stdout
from typing import Any, NamedTuple

import numpy as np

from kernelsvm._base.folds import Fold, shuffled_folds
from kernelsvm._base.supervised import Classifier, Regressor
from kernelsvm._cli._data import learn_ranges, scale_in_memory
from kernelsvm._cli._estimators import (
    add_model_options,
    load_training_data,
    make_estimator,
    set_label_order,
    settle_kernel,
)
from kernelsvm._cli._files import check_output, default_model_path, write_model
from kernelsvm._cli._options import FOLDS, UsageError, add_running, add_table_options
from kernelsvm._cli._report import progress, shows_progress
from kernelsvm._kernels.functions import KERNELS
from kernelsvm._search._grid import choose_axes
from kernelsvm._search._search_cv import KernelSearchCV
from kernelsvm._types import Array, Matrix
from kernelsvm.io._atomic import atomic_write
from kernelsvm.ridge._ridge_cv import RidgeCV

# Data with a smaller share of non-zeros is scaled to [0, 1], which keeps its zeros.
SPARSE_DENSITY = 0.1
# Powers of two up to this one are within float64.
MAX_EXPONENT = 1000
MAX_STEPS = 1000
FLAGS = {"C": "-c", "gamma": "-g", "nu": "-n", "epsilon": "-p", "alpha": "-a"}


class Found(NamedTuple):
    """A finished search, and its best model and parameters."""

    search: Any
    model: Any
    params: dict[str, Any]
    n_candidates: int


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the options."""
    add = parser.add_argument
    add("training_file", help="in LIBSVM format, CSV or TSV; - for standard input")
    add("model_file", nargs="?", help="default: the training file's name and .model, in the current folder")
    add("-log2c", "--log2c", type=_powers, metavar="BEGIN,END,STEP", help="try these powers of two for C")
    add("-log2g", "--log2g", type=_powers, metavar="BEGIN,END,STEP", help="try these powers of two for gamma")
    add("-v", "--folds", type=FOLDS, default=5, metavar="N", help="of cross-validation (default 5)")
    add("--scoring", metavar="NAME", help="such as balanced_accuracy or roc_auc (default: accuracy, or r2)")
    add("--no-scale", dest="scale", action="store_false", help="leave the features as they are")
    add("--heat-map", metavar="FILE", help="draw the scores in a .png, .svg or .pdf file; needs matplotlib")
    add_model_options(parser)
    add_table_options(parser, "--drop", "--one-hot", "--fill")
    add_running(parser)
    parser.set_defaults(gamma=None)
    for action in parser._actions:
        if action.dest in FLAGS:
            action.help = f"fix {action.dest} (default: search for it)"


def _powers(word: str) -> list[float]:
    try:
        begin, end, step = map(float, word.split(","))
        steps = (end - begin) / step
        if 0 <= steps < MAX_STEPS and max(abs(begin), abs(end), abs(step)) <= MAX_EXPONENT:
            return [2.0 ** (begin + k * step) for k in range(math.floor(round(steps, 9)) + 1)]
    except (ValueError, ZeroDivisionError):
        pass
    raise argparse.ArgumentTypeError(
        f"{word!r} does not lead from BEGIN to END in under {MAX_STEPS} steps, as -5,15,2 does"
    )


def run(arguments: argparse.Namespace) -> None:
    """Tune on a file."""
    path, quiet = arguments.training_file, arguments.quiet
    model_path = arguments.model_file or default_model_path(path)
    settle_kernel(arguments)
    _check_usage(arguments)
    check_output(model_path, path)
    draw = _prepare_heat_map(arguments.heat_map, path, model_path) if arguments.heat_map else None
    estimator = make_estimator(arguments)
    data, y = load_training_data(estimator, arguments)
    ranges = learn_ranges(data.X, arguments.kernel, keeps_zeros=_is_sparse(data.X)) if arguments.scale else None
    X = scale_in_memory(data.X, ranges) if ranges else data.X

    folds = shuffled_folds(y, arguments.folds, isinstance(estimator, Classifier), arguments.random_state)
    search = _search_ridge if arguments.type == "ridge" and arguments.n_centers is None else _search_grid
    with redirect_stdout(sys.stderr):
        found = search(estimator, X, y, folds, arguments)
    if isinstance(found.model, Classifier):
        set_label_order(found.model, y)
    write_model(found.model, model_path, data, ranges=ranges)
    if draw:
        draw(found.search)
    if not quiet:
        if ranges:
            print(f"Scaled the features to [{ranges.x.lower:g}, {ranges.x.upper:g}]")
        print(f"Tried {found.n_candidates} candidates on {len(folds)} folds")
        print("Best parameters:", *(f"{FLAGS[name]} {value}" for name, value in found.params.items()))
        scoring = arguments.scoring or ("r2" if isinstance(estimator, Regressor) else "accuracy")
        print(f"Cross-validated {scoring} = {found.search.best_score_:g}\nSaved {model_path}")


def _search_grid(estimator: Any, X: Matrix, y: Array, folds: list[Fold], arguments: argparse.Namespace) -> Found:
    given = _given_values(arguments)
    grid = _grid(given, estimator, X, y) if given else None
    search = KernelSearchCV(
        estimator, grid, cv=folds, scoring=arguments.scoring, verbose=shows_progress(arguments.quiet)
    )
    search.fit(X, y)
    return Found(search, search.best_estimator_, search.best_params_, len(search.cv_results_["params"]))


def _search_ridge(estimator: Any, X: Matrix, y: Array, folds: list[Fold], arguments: argparse.Namespace) -> Found:
    grid = _grid(_given_values(arguments), estimator, X, y)
    shared = {name: getattr(estimator, name) for name in ("kernel", "degree", "coef0", "n_jobs")}
    # A gamma that is fixed may be "scale" or "auto", which `gammas` does not take.
    gammas = {"gammas": grid.get("gamma")} if arguments.gamma is None else {"gamma": arguments.gamma}
    search = RidgeCV(grid["alpha"], cv=folds, **shared, **gammas)
    if arguments.scoring:
        search.set_params(scoring=arguments.scoring)
    with progress("searching", arguments.quiet):
        search.fit(X, y)
        params = {name: getattr(search, f"{name}_") for name in grid}
        return Found(search, estimator.set_params(**params).fit(X, y), params, math.prod(map(len, grid.values())))


def _check_usage(arguments: argparse.Namespace) -> None:
    if arguments.type == "one-class" or KERNELS[arguments.kernel].is_precomputed:
        raise UsageError("tune does not take one-class or a precomputed kernel")
    if arguments.probability and arguments.type.endswith("svr"):
        raise UsageError("tune has no -b for regression; give the best parameters to 'kernelsvm train'")
    if (arguments.log2c and arguments.C is not None) or (arguments.log2g and arguments.gamma is not None):
        raise UsageError("a parameter cannot be both fixed, by -c or -g, and searched, by -log2c or -log2g")
    if (arguments.log2c and arguments.type in ("nu-svc", "ridge")) or (
        arguments.log2g and "gamma" not in KERNELS[arguments.kernel].parameters
    ):
        raise UsageError("nu-svc and ridge have no C to search, and some kernels have no gamma")


def _prepare_heat_map(path: str, data_path: str, model_path: str) -> Callable[[Any], None]:
    """Check that the picture can be made, before the long work, and return the function that makes it."""
    check_output(path, data_path)
    suffix = os.path.splitext(path)[1][1:].lower()
    if suffix not in ("png", "svg", "pdf") or os.path.realpath(path) == os.path.realpath(model_path):
        raise UsageError("--heat-map needs a file of its own, whose name ends in .png, .svg or .pdf")
    try:
        from kernelsvm.plot import error_curve, search_heat_map
    except ImportError as error:
        raise ValueError(error) from None

    def draw(search: Any) -> None:
        from matplotlib.figure import Figure

        figure = Figure(layout="constrained")
        (error_curve if isinstance(search, RidgeCV) else search_heat_map)(search, ax=figure.subplots())
        with atomic_write(path) as stream:
            figure.savefig(stream, format=suffix)

    return draw


def _is_sparse(X: Matrix) -> bool:
    return not isinstance(X, np.ndarray) and X.nnz < SPARSE_DENSITY * X.shape[0] * X.shape[1]


def _given_values(arguments: argparse.Namespace) -> dict[str, list[Any]]:
    given = {name: [value] for name in FLAGS if (value := getattr(arguments, name)) is not None}
    return given | {name: values for name, values in (("C", arguments.log2c), ("gamma", arguments.log2g)) if values}


def _grid(given: dict[str, list[Any]], estimator: Any, X: Matrix, y: Array) -> dict[str, list[Any]]:
    """Return the values that were given, with the coarse grid for the other parameters."""
    return {
        axis.name: given.get(axis.name) or list(map(axis.value, axis.first))
        for axis in choose_axes(estimator, X, y, None)
    }
