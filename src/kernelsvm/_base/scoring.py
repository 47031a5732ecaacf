"""Scores by name, with scikit-learn's names and edge cases. Higher is better."""

import inspect
import math
from collections.abc import Callable, Collection
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from kernelsvm._base.scores import accuracy, comparable, r_squared
from kernelsvm._exceptions import warn
from kernelsvm._types import Array, Floats


class Metric(NamedTuple):
    """A function of the truth, a model's response, and the rows' weights. `response` names the model's method."""

    measure: Callable[[Array, Array, Floats | None], float]
    response: str = "predict"
    binary: bool = False


def _tallies(y: Array, predicted: Array, weights: Floats | None) -> tuple[Array, Array, Array, Array]:
    """Return the classes and, for each, the weight that is rightly given it, truly in it, and given it."""
    classes, codes = np.unique(np.concatenate(comparable(y, predicted)), return_inverse=True)
    true, given = codes.reshape(2, -1)
    weights = np.ones(len(y)) if weights is None else weights
    tally = partial(np.bincount, minlength=len(classes))
    return classes, tally(true, weights * (true == given)), tally(true, weights), tally(given, weights)


def _by_class(ratio: str, average: str, y: Array, predicted: Array, weights: Floats | None) -> float:
    classes, right, true, given = _tallies(y, predicted, weights)
    whole = {"precision": given, "recall": true, "f1": (true + given) / 2}[ratio]
    shares = np.divide(right, whole, out=np.zeros(len(classes)), where=whole > 0)
    if average == "binary":
        return float(shares[classes == 1].sum())
    return float(np.average(shares, weights={"macro": None, "weighted": true, "present": true > 0}[average]))


def _matthews(y: Array, predicted: Array, weights: Floats | None) -> float:
    _, right, true, given = _tallies(y, predicted, weights)
    total = true.sum()
    variances = (total**2 - true @ true) * (given.sum() ** 2 - given @ given)
    return float((right.sum() * total - true @ given) / math.sqrt(variances)) if variances > 0 else 0.0


def _ranked(is_positive: Array, values: Floats, weights: Floats | None) -> tuple[Array, Array]:
    """Return the weight of the positive and of the negative rows at each distinct value, highest first."""
    level = np.unique(-values, return_inverse=True)[1]
    weights = np.ones(len(values)) if weights is None else weights
    return np.bincount(level, weights * is_positive), np.bincount(level, weights * ~is_positive)


def _roc_auc(y: Array, values: Floats, weights: Floats | None) -> float:
    positive, negative = _ranked(y == np.unique(y)[-1], values, weights)
    pairs = positive.sum() * negative.sum()
    return float(negative @ (positive.cumsum() - positive / 2) / pairs) if pairs else math.nan


def _average_precision(y: Array, values: Floats, weights: Floats | None) -> float:
    """Score the class 1 or, without one, the greater class. Decision values are high for the greater."""
    classes = np.unique(y).tolist()
    scored = 1 if 1 in classes or len(classes) == 1 else classes[-1]
    positive, negative = _ranked(y == scored, values if scored == classes[-1] else -values, weights)
    if not positive.any():
        return math.nan
    found = positive > 0
    return float(np.average(positive.cumsum()[found] / (positive + negative).cumsum()[found], weights=positive[found]))


def _mean_error(power: int, y: Floats, predicted: Floats, weights: Floats | None, root: int = 1) -> float:
    return -float(np.mean(np.average(np.abs(y - predicted) ** power, axis=0, weights=weights) ** (1 / root)))


def _explained_variance(y: Floats, predicted: Floats, weights: Floats | None) -> float:
    return r_squared(y, predicted + np.average(y - predicted, axis=0, weights=weights), weights)


FOR_LABELS = {
    "accuracy": Metric(accuracy),
    "balanced_accuracy": Metric(partial(_by_class, "recall", "present")),
    "matthews_corrcoef": Metric(_matthews),
    "roc_auc": Metric(_roc_auc, "decision_function", binary=True),
    "average_precision": Metric(_average_precision, "decision_function", binary=True),
}
for _ratio in ("f1", "precision", "recall"):
    FOR_LABELS[_ratio] = Metric(partial(_by_class, _ratio, "binary"), binary=True)
    FOR_LABELS[f"{_ratio}_micro"] = Metric(accuracy)
    for _average in ("macro", "weighted"):
        FOR_LABELS[f"{_ratio}_{_average}"] = Metric(partial(_by_class, _ratio, _average))

# With several targets, each of these is the mean of their scores.
FOR_NUMBERS = {
    "r2": Metric(r_squared),
    "explained_variance": Metric(_explained_variance),
    "neg_mean_absolute_error": Metric(partial(_mean_error, 1)),
    "neg_mean_squared_error": Metric(partial(_mean_error, 2)),
    "neg_root_mean_squared_error": Metric(partial(_mean_error, 2, root=2)),
}


def find_metric(name: str | None, kind: str, y: Array, known_classes: Collection[Any] = ()) -> Metric:
    """Return the named metric, or the default for this kind of estimator, if it suits the targets y.

    A fitted model has `known_classes`, which y need not all show.
    """
    known = FOR_NUMBERS if kind == "regressor" else FOR_LABELS
    name = next(iter(known)) if name is None else name
    if name not in known:
        raise ValueError(f"scoring must be a callable or, for a {kind}, one of {', '.join(known)}; not {name!r}.")
    metric = known[name]
    if kind == "outlier_detector" and not set(y.tolist()) <= {-1, 1}:
        raise ValueError("To score an outlier detector, y must be 1 for inliers and -1 for outliers.")
    if metric.binary:
        classes = np.unique(y).tolist()
        if (n_classes := max(len(classes), len(known_classes))) > 2:
            raise ValueError(f"scoring={name!r} is for two classes, but y has {n_classes}. Try 'f1_macro'.")
        if metric.response == "predict" and 1 not in [*classes, *known_classes]:
            raise ValueError(f"scoring={name!r} scores the class 1, but y has {classes}. Try '{name}_macro'.")
    return metric


def call_scorer(scorer: Callable[..., Any], model: Any, X: Any, y: Any, weights: Floats | None) -> float:
    """Call ``scorer(model, X, y)``, with the weights if there are any and it takes them."""
    options = {}
    if weights is not None:
        # A scorer from scikit-learn's make_scorer takes any keyword, but the function inside it may not.
        parameters = inspect.signature(getattr(scorer, "_score_func", scorer)).parameters.values()
        if any(p.name == "sample_weight" or p.kind == p.VAR_KEYWORD for p in parameters):
            options["sample_weight"] = weights
        else:
            warn("The scoring function takes no sample_weight, so every test row counts the same.", UserWarning)
    score = scorer(model, X, **options) if y is None else scorer(model, X, y, **options)
    if np.ndim(score) or np.asarray(score).dtype.kind not in "biuf":
        raise ValueError(f"scoring must return one number, but returned {score!r}.")
    return float(score)
