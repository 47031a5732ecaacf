"""scikit-learn's fitted models as ours."""

import copy
from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.sparse as sp

from kernelsvm._base.estimator import check_params
from kernelsvm._base.validation import check_matrix
from kernelsvm._deploy.agreement import require_same_predictions
from kernelsvm._deploy.to_sklearn import with_last_step, with_shared_parameters
from kernelsvm._kernels.forms import as_form
from kernelsvm._kernels.functions import Linear, resolve_kernel, unit_rows
from kernelsvm._runtime.imports import import_late
from kernelsvm.ridge._classifier import RidgeClassifier
from kernelsvm.ridge._kernel_ridge import SYNONYMS, KernelRidge
from kernelsvm.ridge._ridge import Ridge
from kernelsvm.svm._fitted import FittedSVM
from kernelsvm.svm._linear import LinearSVC, LinearSVR
from kernelsvm.svm._one_class import OneClassSVM
from kernelsvm.svm._svc import SVC, NuSVC
from kernelsvm.svm._svr import SVR, NuSVR

Attributes = dict[str, Any]


def from_sklearn(model: Any) -> Any:
    """Convert a model that scikit-learn fitted to ours, without refitting.

    Parameters
    ----------
    model : scikit-learn estimator
        A fitted SVM or ridge model. A search gives its best estimator, and a Pipeline has its last step converted.

    Returns
    -------
    estimator
        It shares no arrays with `model`, and its predictions have been checked.

    Raises
    ------
    ValueError
        If there is no such model here, or the result predicts differently.

    Examples
    --------
    >>> import sklearn.svm
    >>> from kernelsvm import from_sklearn
    >>> from_sklearn(sklearn.svm.SVC().fit([[0], [1]], ["no", "yes"])).predict([[0.9]]).tolist()
    ['yes']
    """
    if isinstance(model, import_late("sklearn.pipeline").Pipeline):
        return with_last_step(model, from_sklearn(model[-1]))
    name, is_theirs = type(model).__name__, type(model).__module__.startswith("sklearn.")
    if is_theirs and hasattr(model, "best_estimator_"):
        return from_sklearn(model.best_estimator_)
    if not is_theirs or name not in COUNTERPARTS:
        raise ValueError(
            f"from_sklearn cannot convert a {type(model).__module__}.{name}. "
            f"It takes scikit-learn's own {', '.join(COUNTERPARTS)}."
        )
    import_late("sklearn.utils.validation").check_is_fitted(model)
    if callable(getattr(model, "kernel", None)):
        raise ValueError(f"from_sklearn cannot convert this {name}: its kernel is a callable.")
    kind, read = COUNTERPARTS[name]
    ours = with_shared_parameters(kind, model)
    try:
        ours.set_params(**({"alpha": model.alpha_} if hasattr(model, "alpha_") else {}))
        check_params(ours)
        attributes = read(model) | {"n_features_in_": int(model.n_features_in_)}
    except (ValueError, AttributeError) as error:
        raise ValueError(f"from_sklearn cannot convert this {name}: {error}") from None
    if hasattr(model, "feature_names_in_"):
        attributes["feature_names_in_"] = model.feature_names_in_
    ours.__setstate__(copy.deepcopy(attributes))
    require_same_predictions(ours, model, "from_sklearn")
    return ours


def _read_support_vector_machine(model: Any) -> Attributes:
    vectors = model.support_vectors_
    fitted = FittedSVM(
        resolve_kernel(model.kernel, float(model._gamma), model.degree, model.coef0, vectors),
        tuple(map(int, model.shape_fit_)),
        model.support_,
        check_matrix(vectors) if vectors.shape[0] else vectors,
        np.array(model.n_support_ if hasattr(model, "classes_") else [len(model.support_)], np.int32),
        model._dual_coef_,
        model._intercept_,
        np.ravel(model.n_iter_).astype(np.int64),
    )
    if sp.issparse(vectors):
        fitted.dual_coef = type(fitted.vectors)(as_form(fitted.dual_coef, sparse=False))
    if not hasattr(model, "classes_"):
        return fitted.attributes() | {"fit_status_": int(model.fit_status_)}
    if len(model.n_support_) < len(model.classes_):
        raise ValueError("a class had no weight in the fit, which leaves its classes and its functions out of step.")
    # scikit-learn votes and couples with LIBSVM's code, on its sorted classes.
    fitted.classes = fitted.label_order = model.classes_
    fitted.class_weights, fitted.sigmoids = model.class_weight_, (model._probA, model._probB)
    fitted.squared_norms = np.full(len(fitted.intercept), np.nan)
    return fitted.attributes() | {"fit_status_": int(model.fit_status_), "probability": len(model._probA) > 0}


def _read_ridge(model: Any) -> Attributes:
    coef = np.asarray(model.coef_, dtype=np.float64)
    intercepts = np.zeros(coef.shape[:-1] or 1) + model.intercept_
    intercept = intercepts if coef.ndim == 2 else float(intercepts[0])
    return {"_kernel": Linear().as_dict(), "coef_": coef, "intercept_": intercept, "solver_": "primal", "n_iter_": 1}


def _read_ridge_classifier(model: Any) -> Attributes:
    if model._label_binarizer.y_type_.startswith("multilabel"):
        raise ValueError("it is multilabel.")
    attributes: Attributes = _read_ridge(model) | {"classes_": model.classes_, "_is_multilabel": False}
    # Releases of scikit-learn differ in the axes that they give to the one output of two classes.
    coef = attributes["coef_"].ravel() if len(model.classes_) == 2 else attributes["coef_"]
    return attributes | {"coef_": coef, "intercept_": np.atleast_1d(attributes["intercept_"])}


def _read_linear_machine(model: Any) -> Attributes:
    coef = as_form(model.coef_, sparse=False).astype(np.float64)
    intercept = np.zeros(len(np.atleast_2d(coef))) + model.intercept_
    attributes = {"coef_": coef, "intercept_": intercept, "n_iter_": int(model.n_iter_), "fit_report_": {}}
    return attributes | ({"classes_": model.classes_} if hasattr(model, "classes_") else {})


def _read_kernel_ridge(model: Any) -> Attributes:
    rows, dual = check_matrix(model.X_fit_), np.asarray(model.dual_coef_, dtype=np.float64)
    kernel = resolve_kernel(SYNONYMS.get(model.kernel, model.kernel), model.gamma, model.degree, model.coef0, rows)
    normalises = model.kernel == "cosine"
    attributes = {"_kernel": kernel.as_dict(), "_normalises": normalises, "solver_": "dual", "n_iter_": 1}
    attributes |= {"dual_coef_": dual, "intercept_": np.zeros(dual.shape[1]) if dual.ndim == 2 else 0.0}
    if kernel.is_linear:
        attributes["coef_"] = np.ascontiguousarray(((unit_rows(rows) if normalises else rows).T @ dual).T)
    return attributes if kernel.is_precomputed else attributes | {"X_fit_": rows}


# Each of scikit-learn's estimators has one of ours, and a function that returns the fitted attributes for it.
COUNTERPARTS: dict[str, tuple[Any, Callable[[Any], Attributes]]] = {
    **{kind.__name__: (kind, _read_support_vector_machine) for kind in (SVC, NuSVC, SVR, NuSVR, OneClassSVM)},
    **{kind.__name__: (kind, _read_linear_machine) for kind in (LinearSVC, LinearSVR)},
    "Ridge": (Ridge, _read_ridge),
    "RidgeCV": (Ridge, _read_ridge),
    "RidgeClassifier": (RidgeClassifier, _read_ridge_classifier),
    "RidgeClassifierCV": (RidgeClassifier, _read_ridge_classifier),
    "KernelRidge": (KernelRidge, _read_kernel_ridge),
}
