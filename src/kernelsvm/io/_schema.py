"""The fitted attributes of each estimator that a model file can hold, and how they must agree.

Files outlive releases: a field is never removed or renamed, and one that is added later must be `optional`.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from kernelsvm._base.estimator import Estimator
from kernelsvm._base.parameters import COMMON_RULES, Rule
from kernelsvm._base.validation import MAX_FEATURES
from kernelsvm._kernels.functions import KERNELS
from kernelsvm._search._search_cv import SEARCHABLE, KernelSearchCV
from kernelsvm.io._fields import (
    COUNT,
    NONE,
    NUMBER,
    Sizes,
    array,
    bits,
    counts,
    floats,
    instance,
    names,
    optional,
    scores,
)
from kernelsvm.io._libsvm_header import N_DENSITY_MARKS
from kernelsvm.io._scaled import ScaledModel
from kernelsvm.ridge._classifier import RidgeClassifier, RidgeClassifierCV
from kernelsvm.ridge._kernel_ridge import KernelRidge
from kernelsvm.ridge._ridge import Ridge
from kernelsvm.ridge._ridge_cv import RidgeCV
from kernelsvm.svm._linear import LinearSVC, LinearSVR
from kernelsvm.svm._one_class import OneClassSVM
from kernelsvm.svm._svc import SVC, NuSVC
from kernelsvm.svm._svr import SVR, NuSVR

State = dict[str, Any]


class Schema(NamedTuple):
    """An estimator's class, its fields, and a check of what the fields cannot say one by one."""

    kind: type[Estimator]
    fields: dict[str, Rule]
    check: Callable[[State, Sizes], None]


def _is_width(value: Any, sizes: Sizes) -> bool:
    return type(value) is int and 0 < value <= MAX_FEATURES and sizes.setdefault("features", value) == value


def _is_kernel(value: Any, sizes: Sizes) -> bool:
    match value:
        case {"name": str(name), "gamma": gamma, "degree": degree, "coef0": float(coef0), "function": None}:
            if not (len(value) == 5 and name in KERNELS):
                return False
            has_shape = (NUMBER | floats("features") if KERNELS[name].is_distance else NUMBER).allows(gamma, sizes)
            parameters = {"gamma": gamma, "degree": degree, "coef0": coef0}
            return has_shape and all(COMMON_RULES[key].allows(given) for key, given in parameters.items())
    return False


def _is_shape(value: Any, _: Sizes) -> bool:
    return type(value) is tuple and len(value) == 2 and all(type(n) is int and 0 <= n <= MAX_FEATURES for n in value)


def _is_table(value: Any, sizes: Sizes) -> bool:
    match value:
        case {"encoding": str() | None, "columns": list(columns)}:
            widths = list(map(_column_width, columns))
            return None not in widths and sum(filter(None, widths)) == sizes["features"]
    return False


def _column_width(column: Any) -> int | None:
    """Count the features that a column of the command line's table becomes, or return None if it is malformed."""
    match column:
        case {"name": str() | None, "number": int(), **rest} if len(rest) == 3:
            match rest:
                case {"kind": "number" | "dropped" as kind, "categories": None, "fill": float() | None}:
                    return int(kind == "number")
                case {"kind": "category", "categories": [_, *_] as texts, "fill": None}:
                    return len(texts) if all(isinstance(text, str) for text in texts) else None
    return None


INPUT = {
    "n_features_in_": Rule(_is_width, f"an integer from 1 to {MAX_FEATURES:,}"),
    "feature_names_in_": optional(names("features")),
    "first_index_": optional(Rule(lambda value, _: type(value) is int and value == 0, "0")),
    "table_": optional(Rule(_is_table, "the encoding and the columns of a table with as many features")),
    "_weight_requests": optional(instance(dict)),
    "compression_report_": optional(instance(dict)),
}
KERNEL = {"_kernel": Rule(_is_kernel, "a built-in kernel with valid gamma, degree and coef0")}

SVM = {
    **INPUT,
    **KERNEL,
    "support_": counts("vectors"),
    "intercept_": floats("functions"),
    "support_vectors_": floats(0, 0) | floats("vectors", "features", sparse=True) | bits("vectors", "features"),
    "dual_coef_": floats("rivals", "vectors", sparse=True),
    "_coef": NONE | floats("functions", "features", sparse=True),
    "n_support_": counts(1),
    "n_iter_": COUNT,
    "shape_fit_": Rule(_is_shape, "the shape of a matrix"),
    "fit_status_": COUNT,
    "fit_report_": instance(dict),
}
ONE_CLASS = SVM | {"density_marks_": optional(floats(N_DENSITY_MARKS))}
REGRESSOR = SVM | {"probA_": optional(floats(1))}
CLASSIFIER = SVM | {
    "classes_": array(("classes",), lambda a: len(a) > 1 and (a[1:] > a[:-1]).all(), "two or more sorted labels"),
    "label_order_": optional(array(("classes",))),
    "class_weight_": floats("classes"),
    "n_support_": counts("classes"),
    "n_iter_": counts("functions"),
    "probA_": floats("sigmoids"),
    "probB_": floats("sigmoids"),
    "_squared_norms": scores("functions"),
}

LINEAR = INPUT | {"intercept_": NUMBER | floats("functions"), "n_iter_": COUNT, "fit_report_": instance(dict)}
LINEAR_CLASSIFIER = LINEAR | {"classes_": CLASSIFIER["classes_"], "coef_": floats("functions", "features", sparse=True)}

RIDGE = {
    **INPUT,
    **KERNEL,
    "intercept_": NUMBER | floats("targets"),
    "coef_": optional(floats("features") | floats("targets", "features")),
    "dual_coef_": optional(floats("rows") | floats("rows", "targets")),
    "X_fit_": optional(floats("rows", "features", sparse=True, float32=True) | bits("rows", "features")),
    "gamma_": optional(NUMBER | floats("features")),
    "solver_": instance(str),
    "n_iter_": COUNT,
}
RIDGE_CV = RIDGE | {
    "alpha_": NUMBER | floats("targets"),
    "best_score_": NUMBER | scores("targets"),
    "mse_path_": scores("alphas") | scores("gammas", "alphas"),
    "cv_results_": optional(scores("samples", "alphas") | scores("samples", "targets", "alphas")),
}
ONE_VS_REST = {"classes_": CLASSIFIER["classes_"], "_is_multilabel": instance(bool)}

FITTED = Rule(lambda value, _: isinstance(value, Estimator) and value.__sklearn_is_fitted__(), "a fitted estimator")
SEARCH = INPUT | {
    "best_estimator_": optional(FITTED),
    "best_params_": instance(dict),
    "best_score_": instance(float),
    "best_index_": COUNT,
    "cv_results_": instance(dict),
    "n_splits_": COUNT,
    "refit_time_": optional(NUMBER),
}
SCALED = INPUT | {
    "estimator_": FITTED,
    "columns_": counts("columns"),
    "minimum_": floats("columns"),
    "maximum_": floats("columns"),
    "limits_": floats(2),
    "target_range_": NONE | floats(4),
}


def _require(holds: Any, otherwise: str) -> None:
    if not holds:
        raise ValueError(otherwise)


def _check_svm(state: State, sizes: Sizes) -> None:
    kernel, n_classes = KERNELS[state["_kernel"]["name"]], sizes.get("classes", 2)
    _require(
        sizes["rivals"] in (n_classes - 1, sizes["functions"]) and sizes["functions"] == math.comb(n_classes, 2),
        "dual_coef_ or intercept_ does not match the number of classes",
    )
    _require(sum(state["n_support_"].tolist()) == sizes["vectors"], "n_support_ does not add up to the support vectors")
    _require(state["_coef"] is None or kernel.is_linear, "_coef is only for the linear kernel")
    n_rows = sizes["features"] if kernel.is_precomputed else state["shape_fit_"][0]
    _require(int(state["support_"].max(initial=-1)) < n_rows, "support_ points past the training rows")
    _require(kernel.is_precomputed or state["support_vectors_"].shape[1], "support_vectors_ is empty")


def _check_classifier(state: State, sizes: Sizes) -> None:
    _check_svm(state, sizes)
    _require(sizes["sigmoids"] in (0, sizes["functions"]), "probA_ must be empty, or have a value per pair of classes")
    if "label_order_" in state:
        _require(np.array_equal(np.sort(state["label_order_"]), state["classes_"]), "label_order_ must hold classes_")


def _check_linear(state: State, sizes: Sizes) -> None:
    n_classes = sizes.get("classes", 2)
    n_functions = 1 if n_classes == 2 else n_classes
    _require(sizes.get("functions", 1) == n_functions, "coef_ or intercept_ does not match the number of classes")


def _check_ridge(state: State, sizes: Sizes) -> None:
    kernel = KERNELS[state["_kernel"]["name"]]
    on_rows = ["dual_coef_"] if kernel.is_precomputed else ["dual_coef_", "X_fit_"]
    for name in ["coef_"] if kernel.is_linear else on_rows:
        _require(name in state, f"the attribute {name!r} is missing")
    for name in state.keys() & {"coef_", "dual_coef_"}:
        _require(state[name].size, f"{name} is empty")
        # A classifier's one output has an axis in `intercept_` alone.
        is_vector = np.size(state["intercept_"]) == 1 if "classes_" in state else np.ndim(state["intercept_"]) == 0
        _require(state[name].ndim == 2 - is_vector, f"{name} and intercept_ differ in their targets")
    _require(
        not kernel.is_precomputed or sizes["rows"] == sizes["features"], "dual_coef_ must have a row per column of X"
    )


def _check_one_vs_rest(state: State, sizes: Sizes) -> None:
    _check_ridge(state, sizes)
    shares_an_output = sizes["classes"] == 2 and not state["_is_multilabel"]
    n_outputs = 1 if shares_an_output else sizes["classes"]
    _require(np.size(state["intercept_"]) == n_outputs, "intercept_ does not match the number of classes")


def _check_search(state: State, sizes: Sizes) -> None:
    _require(state["best_index_"] < len(state["cv_results_"].get("params", ())), "best_index_ points past cv_results_")
    if best := state.get("best_estimator_"):
        _require(isinstance(best, SEARCHABLE), "best_estimator_ must be an SVM or a Ridge")
        _require(best.n_features_in_ == sizes["features"], "the search and best_estimator_ differ in width")


def _check_scaled(state: State, sizes: Sizes) -> None:
    columns, (lower, upper) = state["columns_"], state["limits_"]
    _require(not isinstance(state["estimator_"], ScaledModel), "estimator_ is scaled already")
    _require(state["estimator_"].n_features_in_ == sizes["features"], "the scaling and the estimator differ in width")
    _require((np.diff(columns) > 0).all(), "columns_ must ascend")
    _require(int(columns.max(initial=0)) < sizes["features"], "columns_ points past the features")
    _require(lower < upper and (state["minimum_"] < state["maximum_"]).all(), "a scaling range is empty")


SCHEMAS = {
    "SVC": Schema(SVC, CLASSIFIER, _check_classifier),
    "NuSVC": Schema(NuSVC, CLASSIFIER, _check_classifier),
    "SVR": Schema(SVR, REGRESSOR, _check_svm),
    "NuSVR": Schema(NuSVR, REGRESSOR, _check_svm),
    "OneClassSVM": Schema(OneClassSVM, ONE_CLASS, _check_svm),
    "LinearSVC": Schema(LinearSVC, LINEAR_CLASSIFIER, _check_linear),
    "LinearSVR": Schema(LinearSVR, LINEAR | {"coef_": floats("features")}, _check_linear),
    "Ridge": Schema(Ridge, RIDGE, _check_ridge),
    "KernelRidge": Schema(KernelRidge, RIDGE | {"_normalises": instance(bool)}, _check_ridge),
    "RidgeCV": Schema(RidgeCV, RIDGE_CV, _check_ridge),
    "RidgeClassifier": Schema(RidgeClassifier, RIDGE | ONE_VS_REST, _check_one_vs_rest),
    "RidgeClassifierCV": Schema(RidgeClassifierCV, RIDGE_CV | ONE_VS_REST, _check_one_vs_rest),
    "KernelSearchCV": Schema(KernelSearchCV, SEARCH, _check_search),
    "ScaledModel": Schema(ScaledModel, SCALED, _check_scaled),
}
