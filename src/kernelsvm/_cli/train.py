"""Fit a model, or cross-validate one. Takes the options of svm-train."""

import argparse
import copy
import sys
from contextlib import redirect_stdout
from typing import Any

import numpy as np

from kernelsvm._base.folds import shuffled_folds
from kernelsvm._base.supervised import Classifier, Regressor
from kernelsvm._cli._data import Data, learn_ranges, scale_in_memory
from kernelsvm._cli._estimators import (
    add_model_options,
    load_training_data,
    make_estimator,
    set_label_order,
    settle_kernel,
)
from kernelsvm._cli._files import FORMATS, check_output, default_model_path, write_model
from kernelsvm._cli._options import FOLDS, UsageError, add_running, add_table_options
from kernelsvm._cli._probabilities import NOISE_FOLDS, density_marks, laplace_scale
from kernelsvm._cli._report import caution, progress, regression_scores, shows_progress
from kernelsvm._kernels.functions import KERNELS
from kernelsvm._types import Array, Indices, Matrix
from kernelsvm.svm._linear import LinearMachine


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the options."""
    add = parser.add_argument
    add("training_file", help="in LIBSVM format, CSV or TSV; - for standard input")
    add("model_file", nargs="?", help="default: the training file's name and .model, in the current folder")
    add_model_options(parser)
    add("-v", "--folds", type=FOLDS, metavar="N", help="cross-validate on N folds, and write no model")
    add(
        "--scale", action="store_true", help="scale the features to [-1, 1] or [0, 1], and keep the ranges in the model"
    )
    add("--format", choices=FORMATS, help="of the model file (default: libsvm, unless it cannot hold the model)")
    add_table_options(parser, "--drop", "--one-hot", "--fill")
    add_running(parser)


def run(arguments: argparse.Namespace) -> None:
    """Train on a file."""
    path, quiet = arguments.training_file, arguments.quiet
    model_path = arguments.model_file or default_model_path(path)
    settle_kernel(arguments)
    _check_usage(arguments)
    if arguments.folds is None:
        check_output(model_path, path)
    estimator = make_estimator(arguments)
    data, y = load_training_data(estimator, arguments)
    X, ranges = data.X, None
    if data.serials is not None:
        X = X[:, _kernel_columns(data, path)]
    if arguments.scale:
        ranges = learn_ranges(X, arguments.kernel)
        X = scale_in_memory(X, ranges)
    if arguments.folds is not None:
        _print_validation(estimator, y, _held_out(estimator, X, y, arguments.folds, arguments))
        return

    model = _fit_visibly(estimator, X, y, quiet)
    if arguments.probability and isinstance(estimator, Regressor):
        model.probA_ = laplace_scale(y - _held_out(estimator, X, y, NOISE_FOLDS, arguments))
    elif arguments.probability and not isinstance(model, Classifier):
        if (marks := density_marks(model.decision_function(X))) is None:
            caution("there are too few outliers or inliers to estimate probabilities, so the model has none")
        else:
            model.density_marks_ = marks
    if data.serials is not None:
        _renumber(model, _kernel_columns(data, path), data.X.shape[1])
    obstacle = write_model(model, model_path, data, ranges=ranges, file_format=arguments.format)
    if not quiet:
        _print_summary(model)
        if obstacle:
            print(f"{model_path} is in kernelsvm's format, as LIBSVM's cannot hold {obstacle}")


def _check_usage(arguments: argparse.Namespace) -> None:
    if arguments.scale and KERNELS[arguments.kernel].is_precomputed:
        raise UsageError("--scale does not apply to a precomputed kernel")
    obstacles = {
        arguments.type: arguments.type.startswith(("ridge", "linear")),
        f"the {arguments.kernel} kernel": not KERNELS[arguments.kernel].libsvm_name,
        "scaling ranges": arguments.scale,
    }
    for obstacle, is_present in obstacles.items():
        if is_present and arguments.format == "libsvm":
            raise UsageError(f"LIBSVM's model format cannot hold {obstacle}; use --format kernelsvm")


def _kernel_columns(data: Data, path: str) -> Indices:
    """Return the column of a precomputed kernel that belongs to each row."""
    assert data.serials is not None
    if not np.isin(data.serials, np.arange(1, data.X.shape[1] + 1)).all():
        raise ValueError(f"{path}: each row must start with 0:N, where N is from 1 to {data.X.shape[1]}")
    return data.serials.astype(np.intp) - 1


def _renumber(model: Any, columns: Indices, width: int) -> None:
    """Make a model of a precomputed kernel refer to the file's columns, not to its rows."""
    model.n_features_in_ = width
    if hasattr(model, "support_"):
        model.support_ = columns[model.support_].astype(np.int32)
    else:
        model.dual_coef_ = np.bincount(columns, model.dual_coef_, width)


def _fit(estimator: Any, X: Matrix, y: Array) -> Any:
    model = copy.copy(estimator).fit(X, y)
    if isinstance(model, Classifier):
        set_label_order(model, y)
    return model


def _fit_visibly(estimator: Any, X: Matrix, y: Array, quiet: bool) -> Any:
    if hasattr(estimator, "verbose") and shows_progress(quiet):
        with redirect_stdout(sys.stderr):
            return _fit(copy.copy(estimator).set_params(verbose=True), X, y).set_params(verbose=False)
    with progress(f"fitting {X.shape[0]:,} rows", quiet):
        return _fit(estimator, X, y)


def _held_out(estimator: Any, X: Matrix, y: Array, n_folds: int, arguments: argparse.Namespace) -> Array:
    """Predict each row from the folds that it is not in. Folds of classes are stratified."""
    if len(y) < 2:
        raise ValueError("cross-validation needs at least two rows")
    is_classifier, n_folds = isinstance(estimator, Classifier), min(n_folds, len(y))
    predicted, weights = np.empty_like(y), getattr(estimator, "class_weight", None)
    unweighted = [label for label in weights if not weights[label]] if isinstance(weights, dict) else y[:0]
    for number, fold in enumerate(shuffled_folds(y, n_folds, is_classifier, arguments.random_state), 1):
        train, test = fold
        if is_classifier and len(left := np.setdiff1d(y[train], unweighted)) == 1:
            predicted[test] = left[0]
            continue
        known, unseen = fold.split(X, KERNELS[arguments.kernel].is_precomputed)
        with progress(f"fold {number}/{n_folds}", arguments.quiet):
            model = _fit(estimator, known, y[train])
            if is_classifier and arguments.probability:
                predicted[test] = model.classes_[model.predict_proba(unseen).argmax(axis=1)]
            else:
                predicted[test] = model.predict(unseen)
    return predicted


def _print_validation(estimator: Any, y: Array, predicted: Array) -> None:
    if isinstance(estimator, Regressor):
        for name, value in regression_scores(y, predicted).items():
            print(f"Cross Validation {name} = {value:g}")
    else:
        print(f"Cross Validation Accuracy = {100 * np.mean(predicted == y):g}%")


def _print_summary(model: Any) -> None:
    if isinstance(model, LinearMachine):
        report = model.fit_report_
        print(f"optimization finished, #iter = {model.n_iter_}")
        print(f"Objective value = {report['primal_objective']:f}, duality gap = {report['duality_gap']:g}")
        return
    if not hasattr(model, "support_"):
        print(f"optimization finished, solver = {model.solver_}, #iter = {model.n_iter_}")
        return
    print(f"optimization finished, #iter = {np.sum(model.n_iter_)}")
    if len(model.intercept_) == 1:
        is_reversed = hasattr(model, "classes_") and model.label_order_[0] == model.classes_[0]
        rho = model.intercept_[0] if is_reversed else -model.intercept_[0]
        print(f"obj = {model.fit_report_['objective']:f}, rho = {rho:f}")
    print(f"Total nSV = {len(model.support_)}" if hasattr(model, "classes_") else f"nSV = {len(model.support_)}")
