"""svm-train's options, and the estimator that they describe."""

import argparse
import math
from typing import Any

import numpy as np

from kernelsvm._base.estimator import check_params
from kernelsvm._base.supervised import Classifier, Regressor
from kernelsvm._cli._data import Data, as_numbers, load_data, require_labels, table_options
from kernelsvm._cli._options import COUNT, UsageError, add_probability, list_numbered, numbered
from kernelsvm._cli._report import caution
from kernelsvm._kernels.functions import KERNELS
from kernelsvm._types import Array
from kernelsvm.ridge._ridge import Ridge
from kernelsvm.svm._linear import LinearSVC, LinearSVR
from kernelsvm.svm._one_class import OneClassSVM
from kernelsvm.svm._svc import SVC, NuSVC
from kernelsvm.svm._svr import SVR, NuSVR

# These are numbered as in svm-train, with ours after LIBSVM's.
TYPES: dict[str, Any] = {
    "c-svc": SVC,
    "nu-svc": NuSVC,
    "one-class": OneClassSVM,
    "epsilon-svr": SVR,
    "nu-svr": NuSVR,
    "ridge": Ridge,
    "linear-svc": LinearSVC,
    "linear-svr": LinearSVR,
}
# LIBSVM has no such options, so there is no custom of ignoring them where they do not apply.
OWN_FLAGS = {"n_centers": "--centers", "loss": "--loss", "penalty": "--penalty"}


def add_model_options(parser: argparse.ArgumentParser) -> None:
    """Declare the options that shape a model. Each is stored under the name of its parameter."""
    add = parser.add_argument
    add("-s", "--type", type=numbered(*TYPES), default="c-svc", help=f"{list_numbered(list(TYPES))} (default 0)")
    add("-t", "--kernel", type=numbered(*KERNELS), help=f"{list_numbered(list(KERNELS))} (default 2)")
    add("-d", "--degree", type=int, default=3, metavar="N", help="of the poly kernel (default 3)")
    add("-g", "--gamma", type=_gamma, default="auto", metavar="X", help="a number or 'scale' (default 1/features)")
    add("-r", "--coef0", type=float, default=0.0, metavar="X", help="of the poly and sigmoid kernels (default 0)")
    add("-c", "--cost", dest="C", type=float, metavar="X", help="C of c-svc, linear-svc and the SVRs (default 1)")
    add("-n", "--nu", type=float, metavar="X", help="of nu-svc, one-class and nu-svr (default 0.5)")
    add("-p", "--epsilon", type=float, metavar="X", help="half-width of the tube (default 0.1; linear-svr, 0)")
    add("-a", "--alpha", type=float, metavar="X", help="penalty of ridge (default 1)")
    add("--centers", dest="n_centers", type=COUNT, metavar="N", help="fit c-svc, epsilon-svr or ridge on N random rows")
    add("--loss", metavar="NAME", help="of linear-svc or linear-svr, as LinearSVC and LinearSVR name it")
    add("--penalty", choices=("l2", "l1"), help="of linear-svc (default l2)")
    add("-m", "--cache-size", type=float, metavar="MB", help="most memory for the kernel cache (default: automatic)")
    add("-e", "--tol", type=float, metavar="X", help="tolerance (default 0.001; linear types, 1e-4; ridge, 1e-8)")
    add("-h", "--shrinking", type=int, choices=(0, 1), help="set aside settled rows (default 1)")
    add_probability(parser, "fit probability estimates")
    add(
        "--weight",
        type=_weight,
        action="append",
        default=[],
        metavar="LABEL=X",
        help="multiply C by X for one class; also written -wLABEL X",
    )
    add("--balanced", action="store_true", help="give every class the same total weight")
    add("--max-time", type=float, metavar="SECONDS", help="stop an SVM's fit early, with a warning")
    add("--seed", dest="random_state", type=int, default=0, metavar="N", help="of the folds and centres (default 0)")


def _gamma(word: str) -> float | str:
    try:
        # For svm-train, 0 means the default.
        return word if word in ("scale", "auto") else float(word) or "auto"
    except ValueError:
        raise argparse.ArgumentTypeError(f"{word!r} is not a number, 'scale' or 'auto'") from None


def _weight(word: str) -> tuple[str, float]:
    label, _, factor = word.rpartition("=")
    try:
        if label and 0 <= float(factor) < math.inf:
            return label, float(factor)
    except ValueError:
        pass
    raise argparse.ArgumentTypeError("expected a label and a weight that is not negative, as in -w1 5 or --weight 1=5")


def settle_kernel(arguments: argparse.Namespace) -> None:
    """Fill in the default kernel, which depends on the type."""
    is_linear = TYPES[arguments.type] in (LinearSVC, LinearSVR)
    if is_linear and arguments.kernel not in (None, "linear"):
        raise UsageError(f"{arguments.type} has no kernel; for one on many rows, use -s 0 or 3 with --centers")
    arguments.kernel = arguments.kernel or ("linear" if is_linear else "rbf")


def make_estimator(arguments: argparse.Namespace) -> Any:
    """Return the estimator, with checked parameters. Like svm-train, it ignores those of other types."""
    kind = TYPES[arguments.type]
    given = vars(arguments) | {"n_jobs": arguments.jobs, "probability": bool(arguments.probability)}
    if arguments.probability and kind in (Ridge, LinearSVC, LinearSVR):
        raise ValueError(f"{arguments.type} has no probability estimates")
    for name, flag in OWN_FLAGS.items():
        if given[name] is not None and name not in kind().get_params():
            raise UsageError(f"{arguments.type} does not take {flag}")
    if (arguments.weight or arguments.balanced) and kind not in (SVC, LinearSVC):
        caution(f"class weights apply to c-svc and linear-svc, so {arguments.type} ignores them")
    if kind is Ridge and arguments.C is not None:
        caution("ridge ignores -c; its penalty is --alpha")
    estimator = kind(**{name: given[name] for name in kind().get_params() if given.get(name) is not None})
    check_params(estimator)
    return estimator


def load_training_data(estimator: Any, arguments: argparse.Namespace) -> tuple[Data, Array]:
    """Return the training file and its targets, and set the estimator's parameters that depend on them."""
    path, precomputed = arguments.training_file, KERNELS[arguments.kernel].is_precomputed
    data = load_data(path, table_options(arguments), quiet=arguments.quiet, precomputed=precomputed)
    y = _targets(estimator, data, path)
    if (arguments.weight or arguments.balanced) and isinstance(estimator, SVC | LinearSVC):
        estimator.class_weight = _class_weights(arguments.weight, arguments.balanced, y)
    # The default of svm-train is 1 over the highest index, which does not count a feature 0.
    if data.first_index == 0 and getattr(estimator, "gamma", None) == "auto":
        estimator.gamma = 1 / max(1, data.X.shape[1] - 1)
    return data, y


def _targets(estimator: Any, data: Data, path: str) -> Array:
    if isinstance(estimator, OneClassSVM):
        return data.y if data.y is not None and data.y.dtype.kind == "f" else np.ones(data.X.shape[0])
    y = require_labels(data, path)
    if isinstance(estimator, Regressor) and (y := as_numbers(y)).dtype.kind != "f":
        raise ValueError(f"{path}: regression needs numeric labels, but these are text")
    if isinstance(estimator, Classifier) and y.dtype.kind == "f" and (y % 1).any():
        raise ValueError(f"{path}: the label {y[(y % 1).argmax()]:g} is not a class; for regression, use -s 3, 4 or 5")
    return y


def _class_weights(weights: list[tuple[str, float]], balanced: bool, y: Array) -> dict[Any, float]:
    """Return a weight for each class. As in svm-train, those given for one class multiply."""
    classes, counts = np.unique(y, return_counts=True)
    shares = counts.mean() / counts if balanced else np.ones(len(classes))
    factors = dict(zip(classes.tolist(), shares.tolist(), strict=True))
    for word, factor in weights:
        try:
            factors[word if y.dtype.kind == "U" else float(word)] *= factor
        except (KeyError, ValueError):
            caution(f"a weight is given for the label {word}, which no row has")
    return factors


def set_label_order(model: Any, y: Array) -> None:
    """Order a fitted classifier's labels as svm-train does: by first appearance, but +1 before -1."""
    if isinstance(model, LinearSVC):
        return
    labels, first = np.unique(y, return_index=True)
    order = labels[::-1] if labels.tolist() == [-1, 1] else labels[np.argsort(first)]
    model.label_order_ = order[np.isin(order, model.classes_)]
