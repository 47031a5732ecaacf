"""KernelSearchCV."""

import time
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Self

from numpy.typing import ArrayLike

from kernelsvm._base.estimator import check_params, fitted_model, kernel_of, with_params
from kernelsvm._base.folds import CV_RULE, make_folds
from kernelsvm._base.labels import check_labels
from kernelsvm._base.optional_method import OptionalMethod
from kernelsvm._base.parameters import COMMON_RULES, FLAG, NONE, Rule
from kernelsvm._base.scores import shaped_like
from kernelsvm._base.scoring import call_scorer, find_metric
from kernelsvm._base.supervised import Supervised
from kernelsvm._base.validation import (
    check_kernel_input,
    check_precomputed,
    check_targets,
    check_training_input,
    check_weights,
    one_per_row,
)
from kernelsvm._exceptions import NotFittedError, catchable
from kernelsvm._prediction.model import FittedModel
from kernelsvm._runtime.imports import LateModule
from kernelsvm._search._grid import choose_axes, expand, refine
from kernelsvm._search._results import SearchResults
from kernelsvm._types import Array
from kernelsvm.ridge._ridge import Ridge
from kernelsvm.svm._base import SupportVectorMachine
from kernelsvm.svm._linear import LinearMachine

if TYPE_CHECKING:
    from kernelsvm._search import _cross_validation as cross_validation
else:
    # Model files need this class, and loading one should not import the solvers.
    cross_validation = LateModule("kernelsvm._search._cross_validation")

SEARCHABLE = SupportVectorMachine, LinearMachine, Ridge


def _is_grid(value: Any) -> bool:
    grids = value if isinstance(value, Sequence) else [value]
    return len(grids) > 0 and all(isinstance(grid, Mapping) for grid in grids)


def _of_best(name: str) -> OptionalMethod:
    def method(search: "KernelSearchCV", X: ArrayLike) -> Array:
        return getattr(search._best(), name)(X)

    method.__doc__ = f"Return ``best_estimator_.{name}(X)``."
    return OptionalMethod(method, lambda search: getattr(getattr(search, "best_estimator_", search.estimator), name))


class KernelSearchCV(Supervised):
    """Find an estimator's best parameters by cross-validation, sharing work between the fits.

    For an exact SVM, folds and values of C, nu and epsilon share one kernel cache, and each fit starts from a
    neighbour's solution. Every fit is still solved to ``tol``, so the scores are those of independent fits.

    Parameters
    ----------
    estimator : SVC, NuSVC, SVR, NuSVR, OneClassSVM, LinearSVC, LinearSVR or Ridge
        It is left unchanged.
    param_grid : dict of lists, list of such dicts, or None, default=None
        The values to try. With None, those of C, alpha, gamma, nu and epsilon that apply are chosen from the scale
        of the data, and refined around the best point.
    cv : int, splitter or iterable of (train, test) indices, default=5
        A number gives the folds of scikit-learn's ``StratifiedKFold`` for a classifier, and otherwise of ``KFold``.
        Neither shuffles the rows.
    scoring : str, callable or None, default=None
        A name such as "balanced_accuracy", "f1_macro", "roc_auc" or "neg_mean_squared_error", or a function
        ``scoring(model, X, y)``. Higher is better. None means accuracy, or R squared for a regressor.
    refit : bool, default=True
        Fit the best parameters to all the rows, as prediction needs.
    n_jobs : int or None, default=None
        Threads for the search. None leaves it to the estimator, which by default uses every core.
    verbose : bool or int, default=False
        Show a progress bar.

    Attributes
    ----------
    best_params_ : dict
    best_score_ : float
        The highest mean score over the folds.
    best_index_ : int
        The best candidate's position in `cv_results_`; of equals, the first.
    best_estimator_ : estimator
        Only with `refit`.
    cv_results_ : dict
        Columns with an entry per candidate, named as in ``GridSearchCV``. A fit that fails scores NaN.
    n_splits_ : int
    refit_time_ : float
        In seconds. Only with `refit`.

    Examples
    --------
    >>> import numpy as np
    >>> from kernelsvm import SVC, KernelSearchCV
    >>> X = np.random.default_rng(0).normal(size=(200, 2))
    >>> search = KernelSearchCV(SVC(), {"C": [0.01, 10], "gamma": [0.001, 1]}).fit(X, X[:, 0] * X[:, 1] > 0)
    >>> search.best_params_
    {'C': 10, 'gamma': 1}
    """

    __module__ = "kernelsvm"
    _rules: ClassVar[dict[str, Rule]] = COMMON_RULES | {
        "estimator": Rule(
            lambda value: isinstance(value, SEARCHABLE),
            "kernelsvm's SVC, NuSVC, SVR, NuSVR, OneClassSVM, LinearSVC, LinearSVR or Ridge "
            "(in a Pipeline, make the search the last step)",
        ),
        "param_grid": NONE | Rule(_is_grid, "a dict of lists, or a list of such dicts"),
        "cv": CV_RULE,
        "scoring": NONE | Rule(lambda value: isinstance(value, str) or callable(value), "one name or a callable"),
        "refit": FLAG,
    }

    best_params_: dict[str, Any]
    best_score_: float
    best_index_: int
    best_estimator_: Any
    cv_results_: dict[str, Any]
    n_splits_: int
    refit_time_: float

    predict = _of_best("predict")
    decision_function = _of_best("decision_function")
    predict_proba = _of_best("predict_proba")
    predict_log_proba = _of_best("predict_log_proba")
    score_samples = _of_best("score_samples")

    def __init__(
        self,
        estimator: Any,
        param_grid: Mapping[str, Any] | Sequence[Mapping[str, Any]] | None = None,
        *,
        cv: Any = 5,
        scoring: str | Callable[..., float] | None = None,
        refit: bool = True,
        n_jobs: int | None = None,
        verbose: bool | int = False,
    ) -> None:
        self.estimator, self.param_grid, self.cv, self.scoring = estimator, param_grid, cv, scoring
        self.refit, self.n_jobs, self.verbose = refit, n_jobs, verbose

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
        *,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Score every candidate on every fold, and refit the best.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            With ``kernel="precomputed"``, the kernel matrix of all the rows.
        y : array-like of shape (n_samples,)
            For a OneClassSVM, 1 for inliers and -1 for outliers, or None if `scoring` is a function of the model and X.
            Ridge also takes a column for each of several targets.
        sample_weight : array-like of shape (n_samples,), optional
            Used in fitting and in scoring.
        groups : array-like of shape (n_samples,), optional
            For a splitter that keeps groups together.

        Returns
        -------
        self
        """
        self._check_params()
        n_jobs = {} if self.n_jobs is None else {"n_jobs": self.n_jobs}
        estimator = with_params(self.estimator, n_jobs)
        check_params(estimator)
        grid = None if self.param_grid is None else expand(self.param_grid)
        # A callable takes any rows, even strings, so X is first checked for one if the grid has any.
        kernel = next((point["kernel"] for point in grid or () if callable(point.get("kernel"))), kernel_of(estimator))
        checked = check_training_input(X, kernel)
        n_rows, kind = checked.shape[0], estimator._estimator_type
        targets, weights = self._check_y(y, n_rows), check_weights(sample_weight, n_rows)
        data = cross_validation.SearchInput(X, kernel, checked, targets, weights)
        scoring = self.scoring if callable(self.scoring) else find_metric(self.scoring, kind, data.y)
        folds = make_folds(self.cv, X, data.y, groups, n_rows, stratify=kind == "classifier")
        check_precomputed(checked, kernel, self.n_jobs)
        record = SearchResults(len(folds), bool(self.verbose))
        validation = cross_validation.CrossValidation(estimator, data, folds, scoring, record)
        if grid is None:
            refine(choose_axes(estimator, checked, data.y, data.weights), validation.evaluate)
        else:
            validation.evaluate(grid)
        # Points of our own grid may be infeasible, which is no news. An error in the user's kernel is.
        record.finish(warn_of_failures=grid is not None or callable(kernel))

        best, results = record.best(), record.table()
        fitted: dict[str, Any] = {"best_index_": best, "best_params_": dict(record.params[best])}
        fitted |= {"best_score_": float(results["mean_test_score"][best]), "n_splits_": len(folds)}
        if self.refit:
            started = time.perf_counter()
            fitted["best_estimator_"] = with_params(estimator, record.params[best]).fit(X, data.y, data.weights)
            fitted["refit_time_"] = time.perf_counter() - started
        return self._replace_fit(X, checked, cv_results_=results, **fitted)

    def _check_y(self, y: Any, n_rows: int) -> Any:
        if y is None and self._estimator_type == "outlier_detector" and callable(self.scoring):
            return None
        if self._estimator_type != "regressor":
            return check_labels(y, n_rows)
        y = check_targets(y, n_rows, many=isinstance(self.estimator, Ridge))
        return y if y.size > n_rows else one_per_row(y, n_rows)

    def score(self, X: ArrayLike, y: ArrayLike | None = None, sample_weight: ArrayLike | None = None) -> float:
        """Return the best estimator's score, as `scoring` defines it.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
        y : array-like of shape (n_samples,)
        sample_weight : array-like of shape (n_samples,), optional

        Returns
        -------
        float
        """
        model = self._best()
        n_rows = check_kernel_input(X, kernel_of(model)).shape[0]
        targets, weights = self._check_y(y, n_rows), check_weights(sample_weight, n_rows)
        if callable(self.scoring):
            return call_scorer(self.scoring, model, X, targets, weights)
        metric = find_metric(self.scoring, self._estimator_type, targets, getattr(model, "classes_", (-1, 1)))
        response = getattr(model, metric.response)(X)
        return metric.measure(shaped_like(response, targets), response, weights)

    def _model(self, state: dict[str, Any]) -> FittedModel:
        return fitted_model(self._best())

    def _best(self) -> Any:
        self._require_fit()
        if "best_estimator_" not in self.__dict__:
            raise catchable(NotFittedError)("This KernelSearchCV was fitted with refit=False, so it has no model.")
        return self.best_estimator_

    @property
    def classes_(self) -> Array:
        """The best estimator's classes."""
        return self._best().classes_

    @property
    def _estimator_type(self) -> str:
        return self.estimator._estimator_type

    def __sklearn_is_fitted__(self) -> bool:
        return "cv_results_" in self.__dict__

    def get_metadata_routing(self) -> Any:
        """Tell scikit-learn's metadata routing to pass on the weights and groups that the estimator and `cv` ask for.

        Returns
        -------
        sklearn.utils.metadata_routing.MetadataRequest
        """
        request, inner = super().get_metadata_routing(), self.estimator.get_metadata_routing()
        for ours, theirs in (request.fit, inner.fit), (request.score, inner.score):
            if ours.requests["sample_weight"] is None:
                ours.add_request(param="sample_weight", alias=theirs.requests.get("sample_weight"))
        if hasattr(self.cv, "get_metadata_routing"):
            for name, alias in self.cv.get_metadata_routing().split.requests.items():
                request.fit.add_request(param=name, alias=alias)
        return request

    def _more_tags(self) -> dict[str, Any]:
        return self.estimator._more_tags()

    def __sklearn_tags__(self) -> Any:
        return self.estimator.__sklearn_tags__()
