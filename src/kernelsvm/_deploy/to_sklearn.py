"""Fitted models as scikit-learn's estimators."""

import copy
from typing import Any

import numpy as np
import scipy.sparse as sp

from kernelsvm._base.sparse import RETURNED_CSR
from kernelsvm._deploy.agreement import DENSE_KERNELS, as_libsvm_takes, require_same_predictions
from kernelsvm._deploy.parts import Affine, Parts
from kernelsvm._deploy.rebuild import ties_centres_to_pairs
from kernelsvm._exceptions import warn
from kernelsvm._kernels.forms import as_form
from kernelsvm._runtime.imports import import_late
from kernelsvm._types import Matrix
from kernelsvm.ridge._base import RidgeModel
from kernelsvm.svm._base import SupportVectorMachine
from kernelsvm.svm._fitted import FittedSVM

# These settings steer a fit, and mean something else to scikit-learn's solvers.
SOLVER_PARAMETERS = ("cache_size", "max_iter", "solver", "probability")


def to_sklearn(model: Any) -> Any:
    """Convert a fitted model to scikit-learn's, without refitting, for the tools that know only those.

    Parameters
    ----------
    model : estimator
        Fitted. A search gives its best estimator, and a Pipeline has its last step converted.

    Returns
    -------
    scikit-learn estimator
        Of the same name where there is one. It shares no arrays with `model`, and its predictions have been checked.

    Raises
    ------
    ValueError
        If scikit-learn has no such model, or the result predicts differently.

    Examples
    --------
    >>> from kernelsvm import SVC, to_sklearn
    >>> theirs = to_sklearn(SVC().fit([[0], [1]], ["no", "yes"]))
    >>> type(theirs).__module__, theirs.predict([[0.9]]).tolist()
    ('sklearn.svm._classes', ['yes'])
    """
    pipeline = import_late("sklearn.pipeline").Pipeline
    if isinstance(best := getattr(model, "best_estimator_", None), pipeline):
        model = best
    if isinstance(model, pipeline):
        return with_last_step(model, to_sklearn(model[-1]))
    parts = Parts.of(model, "to_sklearn")
    kernel = parts.model.expansion.kernel
    if kernel.function or kernel.feature_gammas:
        raise _refusal(parts, "a callable kernel" if kernel.function else "a gamma for each feature")
    if isinstance(parts.estimator, SupportVectorMachine):
        theirs = _support_vector_machine(parts)
    elif isinstance(parts.estimator, RidgeModel):
        theirs = _ridge(parts) if parts.model.readout.classes is None else _ridge_classifier(parts)
    else:
        theirs = _linear_machine(parts)
    if parts.target_scaling:
        theirs = _with_target_scaling(theirs, parts.target_scaling, parts)
    first_step = theirs
    if parts.row_scaling:
        first_step = _scaler(parts.row_scaling, parts.n_features)
        theirs = pipeline([("scale", first_step), ("model", theirs)])
    if parts.feature_names is not None:
        for step in first_step, *_inner_regressors(first_step):
            step.feature_names_in_ = parts.feature_names.copy()
    require_same_predictions(model, theirs, "to_sklearn")
    return theirs


def with_last_step(pipeline: Any, estimator: Any) -> Any:
    """Return a copy of a Pipeline that ends in another estimator."""
    result = copy.copy(pipeline)
    result.steps = [*copy.deepcopy(pipeline.steps[:-1]), (pipeline.steps[-1][0], estimator)]
    return result


def with_shared_parameters(kind: Any, source: Any) -> Any:
    """Make an unfitted estimator with those of another's parameters that it has too."""
    estimator, given = kind(), source.get_params(deep=False)
    shared = (given.keys() & estimator.get_params(deep=False).keys()).difference(SOLVER_PARAMETERS)
    return estimator.set_params(**{name: copy.deepcopy(given[name]) for name in shared})


def _refusal(parts: Parts, what: str) -> ValueError:
    name = type(parts.estimator).__name__
    return ValueError(f"to_sklearn cannot convert this {name}: its counterpart in scikit-learn does not have {what}.")


def _namesake(module: str, parts: Parts) -> Any:
    """Make scikit-learn's estimator of the same name, as far as its parameters and its width."""
    name = next(kind.__name__ for kind in type(parts.estimator).__mro__ if kind.__module__ == "kernelsvm")
    return _make(module, name, parts)


def _make(module: str, name: str, parts: Parts) -> Any:
    theirs = with_shared_parameters(getattr(import_late(f"sklearn.{module}"), name), parts.estimator)
    theirs.n_features_in_ = parts.n_features
    return theirs


def _support_vector_machine(parts: Parts) -> Any:
    fitted, theirs = copy.deepcopy(FittedSVM.of(parts.estimator)), _namesake("svm", parts)
    kernel, shown, is_sparse = fitted.kernel, fitted.attributes(), sp.issparse(fitted.vectors)
    if not kernel.libsvm_name:
        raise _refusal(parts, f"the {kernel.name} kernel")
    if len(fitted.intercept) > 1 and not ties_centres_to_pairs(parts.estimator):
        raise _refusal(parts, "n_centers with more than two classes")
    if not len(fitted.support):
        raise _refusal(parts, "models without support vectors")
    theirs.set_params(kernel=kernel.name, **{name: getattr(kernel, name) for name in kernel.parameters})
    has_sigmoids = len(fitted.sigmoids[0]) > 0
    vars(theirs).update(
        support_=fitted.support.astype(np.int32),
        support_vectors_=as_libsvm_takes(fitted.vectors),
        dual_coef_=_every_entry(shown["dual_coef_"], is_sparse),
        intercept_=shown["intercept_"],
        shape_fit_=fitted.shape,
        fit_status_=shown["fit_status_"],
        n_iter_=shown["n_iter_"],
        _dual_coef_=_every_entry(fitted.dual_coef, is_sparse),
        _intercept_=fitted.intercept,
        # LIBSVM counts two classes where there are none.
        _n_support=np.resize(fitted.n_support, max(2, len(fitted.n_support))).astype(np.int32),
        _probA=np.ascontiguousarray(fitted.sigmoids[0]),
        _probB=np.ascontiguousarray(fitted.sigmoids[1]),
        _effective_probability=has_sigmoids,
        _gamma=kernel.gamma,
        _sparse=is_sparse,
    )
    if fitted.classes is not None:
        theirs.classes_, theirs.class_weight_ = fitted.classes, fitted.class_weights
        if has_sigmoids:
            theirs.probability = True
        order = parts.model.libsvm_order
        if order is not None and len(order) > 2 and (np.diff(order) < 0).any():
            warn("scikit-learn gives a tied vote to the first of classes_, and not of label_order_.", UserWarning)
    elif parts.model.readout.outputs == "inliers":
        theirs.offset_ = -fitted.intercept
    return theirs


def _every_entry(dual_coef: Matrix, sparse: bool) -> Matrix:
    """LIBSVM reads the values of sparse coefficients as if they were dense, so their zeros must be stored."""
    dense = np.array(as_form(dual_coef, sparse=False), dtype=np.float64, order="C")
    if not sparse:
        return dense
    stored = RETURNED_CSR(np.ones(dense.shape))
    stored.data = dense.ravel()
    return stored


def _linear_machine(parts: Parts) -> Any:
    theirs, model = _namesake("svm", parts), parts.model
    coef = np.array(as_form(model.expansion.centres, sparse=False))
    theirs.coef_ = coef[0] if model.readout.classes is None else coef
    theirs.intercept_, theirs.n_iter_ = model.expansion.intercept.copy(), parts.estimator.n_iter_
    if model.readout.classes is not None:
        theirs.classes_ = model.readout.classes.copy()
    return theirs


def _ridge_classifier(parts: Parts) -> Any:
    expansion = parts.model.expansion
    if not expansion.kernel.is_linear:
        raise _refusal(parts, "kernels")
    theirs, classes = _make("linear_model", "RidgeClassifier", parts), parts.model.readout.labels.copy()
    theirs.coef_, theirs.intercept_ = np.array(expansion.centres), expansion.intercept.copy()
    theirs._label_binarizer = import_late("sklearn.preprocessing").LabelBinarizer(neg_label=-1).fit(classes)
    # In older releases of scikit-learn, classes_ is a property, which reads the binarizer.
    vars(theirs).update(classes_=classes, alpha=copy.deepcopy(getattr(parts.estimator, "alpha_", theirs.alpha)))
    return theirs


def _ridge(parts: Parts) -> Any:
    model, estimator = parts.model, parts.estimator
    expansion, kernel = model.expansion, model.expansion.kernel
    targets = 0 if model.readout.outputs == "target" else slice(None)
    intercept = expansion.intercept.copy()[targets]
    if kernel.is_linear and "fit_intercept" in estimator.get_params():
        theirs = _make("linear_model", "Ridge", parts)
        theirs.coef_, theirs.intercept_ = np.array(expansion.centres)[targets], intercept
    else:
        name = "cosine" if model.unit_rows else kernel.name
        if name not in ("precomputed", *import_late("sklearn.metrics.pairwise").kernel_metrics()):
            raise _refusal(parts, f"the {name} kernel")
        theirs = _make("kernel_ridge", "KernelRidge", parts)
        theirs.set_params(kernel=name, gamma=None)
        theirs.set_params(**{name: getattr(kernel, name) for name in kernel.parameters})
        # Only the shape of a precomputed kernel is read.
        rows = RETURNED_CSR((parts.n_features,) * 2) if kernel.is_precomputed else expansion.centres
        rows = as_form(rows, sparse=False) if name in DENSE_KERNELS else rows
        weights = expansion.weights.toarray().T
        if model.unit_rows:
            weights = weights * np.linalg.norm(rows, axis=1, keepdims=True)
        theirs.X_fit_, theirs.dual_coef_ = rows.astype(np.float64), np.ascontiguousarray(weights[:, targets])
    theirs.alpha = copy.deepcopy(getattr(estimator, "alpha_", theirs.alpha))
    if hasattr(theirs, "intercept_") or not expansion.intercept.any():
        return theirs
    return _with_target_scaling(theirs, Affine(0.0, 1.0, expansion.intercept), parts)


def _with_target_scaling(regressor: Any, scaling: Affine, parts: Parts) -> Any:
    """Wrap a regressor so that `scaling` is applied to its predictions."""
    n_targets = len(parts.model.expansion.intercept)
    scaler = import_late("sklearn.preprocessing").StandardScaler(with_std=scaling.factor != 1)
    clone = import_late("sklearn.base").clone
    theirs = import_late("sklearn.compose").TransformedTargetRegressor(clone(regressor), transformer=clone(scaler))
    scaler.mean_, scaler.scale_ = scaling.apply(np.zeros(n_targets)), np.full(n_targets, scaling.factor)
    scaler.n_features_in_ = n_targets
    theirs.regressor_, theirs.transformer_ = regressor, scaler
    theirs._training_dim = 1 if parts.model.readout.outputs == "target" else 2
    return theirs


def _inner_regressors(estimator: Any) -> list[Any]:
    inner = getattr(estimator, "regressor_", None)
    return [] if inner is None else [inner, *_inner_regressors(inner)]


def _scaler(scaling: Affine, n_features: int) -> Any:
    scaler = import_late("sklearn.preprocessing").MinMaxScaler()
    scaler.scale_, scaler.min_, scaler.n_features_in_ = scaling.factor, scaling.apply(np.zeros(n_features)), n_features
    return scaler
