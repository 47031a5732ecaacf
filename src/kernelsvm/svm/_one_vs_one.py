"""Many classes as two-class problems, and LIBSVM's layout of their coefficients.

The function for classes i < j is positive for i. Support vectors are grouped by class, and one of class c keeps its
coefficient against class k in row k of `dual_coef_` if k < c, and otherwise in row k - 1.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
import scipy.sparse as sp

from kernelsvm._prediction.votes import class_pairs, count_votes, sum_by_class
from kernelsvm._training.scheduler import Function, Problem
from kernelsvm._types import Array, Floats, Indices
from kernelsvm.svm._base import Task

SIGNS = np.array([1.0, -1.0])
MAX_CLASSES = 2000  # two million pairs; more is surely a regression target or a column of identifiers


def pose_pairs(y: Array, sample_weights: Floats | None, class_weight: Any) -> Task:
    """Return a problem for each pair of classes. A class with no weight is left out, as if its rows were."""
    classes = _distinct(y)
    labels = classes.searchsorted(y)
    totals = np.bincount(labels, sample_weights)
    factors = class_factors(class_weight, classes, totals)
    weights = factors[labels] if sample_weights is None else factors[labels] * sample_weights
    present = (totals * factors).nonzero()[0]
    if len(present) < 2:
        which = "y has" if len(classes) == 1 else "the sample and class weights leave"
        raise ValueError(f"The number of classes has to be greater than one, but {which} {len(present)} class.")
    if len(present) > MAX_CLASSES:
        raise ValueError(
            f"y has {len(present):,} classes, but the limit is {MAX_CLASSES:,}. Is it a regression target?"
        )
    labels[weights == 0] = -1
    members = [(labels == label).nonzero()[0] for label in present.tolist()]
    problems = []
    for i, j in class_pairs(len(present)):
        rows = np.concatenate([members[i], members[j]])
        sign = SIGNS.repeat((len(members[i]), len(members[j])))
        problems.append(Problem(rows, sign, (i, j)))
    return Task(problems, weights, sample_weights, {"classes_": classes[present], "class_weight_": factors[present]})


def _distinct(y: Array) -> Array:
    """As np.unique, which takes a tenth of a small fit."""
    ordered, is_new = y.copy(), np.empty(len(y), bool)
    ordered.sort()
    is_new[:1], is_new[1:] = True, ordered[1:] != ordered[:-1]
    return ordered[is_new]


def class_factors(class_weight: Any, classes: Array, totals: Array) -> Floats:
    """Return the weight of each class, given the total sample weight in each."""
    if class_weight is None:
        return np.ones(len(classes))
    if not isinstance(class_weight, Mapping):
        return totals.sum() / (np.count_nonzero(totals) * np.where(totals > 0, totals, np.inf))
    labels = classes.tolist()
    # A fold may lack a class that is named, so that is an error only beside a class that is not.
    unknown = [label for label in class_weight if label not in labels]
    if unknown and any(label not in class_weight for label in labels):
        raise ValueError(f"class_weight names {unknown}, but the classes in y are {labels}.")
    return np.array([class_weight.get(label, 1.0) for label in labels], dtype=np.float64)


def lay_out(task: Task, functions: list[Function]) -> tuple[Indices, Array, Floats]:
    """Return the support vectors' rows, their number in each class, and their coefficients."""
    if len(functions) == 1:  # already in order
        support, coef = functions[0][:2]
        n_first = np.count_nonzero(coef > 0)
        return support, np.array([n_first, len(coef) - n_first], dtype=np.int32), coef[None]
    n_classes, n_rows = len(task.attributes["classes_"]), len(task.weights)
    rows, coef = np.concatenate([f.support for f in functions]), np.concatenate([f.coef for f in functions])
    pairs = np.repeat([problem.classes for problem in task.problems], [len(f.coef) for f in functions], axis=0)
    is_first = coef > 0
    label = np.full(n_rows, n_classes)
    label[rows] = np.where(is_first, pairs[:, 0], pairs[:, 1])
    counts = np.bincount(label, minlength=n_classes + 1)[:n_classes]
    support = np.argsort(label, kind="stable")[: counts.sum()]
    column = np.empty(n_rows, np.intp)
    column[support] = np.arange(len(support))
    dual_coef = np.zeros((n_classes - 1, len(support)))
    dual_coef[np.where(is_first, pairs[:, 1] - 1, pairs[:, 0]), column[rows]] = coef
    return support, counts.astype(np.int32), dual_coef


def pair_weights(dual_coef: Any, n_support: Array) -> Any:
    """Return `dual_coef_` as a CSR matrix with a row for each pair of classes."""
    entries, n_classes = sp.coo_array(dual_coef), len(n_support)
    own = np.repeat(np.arange(n_classes), n_support)[entries.col]
    other = entries.row + (entries.row >= own)
    first, second = np.minimum(own, other), np.maximum(own, other)
    pair = first * (2 * n_classes - first - 3) // 2 + second - 1
    return sp.csr_array((entries.data, (pair, entries.col)), shape=(n_classes * (n_classes - 1) // 2, entries.shape[1]))


def one_vs_rest(values: Floats) -> Floats:
    """Return scikit-learn's score for each class: its votes, plus less than a third for its summed confidence."""
    confidence = sum_by_class(values, -values)
    return count_votes(values) + confidence / (3 * (np.abs(confidence) + 1))
