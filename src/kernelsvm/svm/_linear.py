"""The linear SVMs, which are solved in the primal and hold only their weights."""

from collections.abc import Mapping
from typing import Any, ClassVar, Self

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike

from kernelsvm._base.estimator import Estimator
from kernelsvm._base.labels import check_labels, distinct_labels
from kernelsvm._base.parameters import FLAG, POSITIVE, Rule, one_of
from kernelsvm._base.supervised import Classifier, Regressor
from kernelsvm._base.validation import check_matrix, check_targets, check_weights, kept_sparse
from kernelsvm._exceptions import warn
from kernelsvm._prediction.linear import LinearExpansion
from kernelsvm._prediction.model import FittedModel
from kernelsvm._prediction.readout import Readout
from kernelsvm._primal.problem import Control, Objective
from kernelsvm._types import Array, Floats, Matrix
from kernelsvm.svm import _late as late
from kernelsvm.svm._classifier import CLASSIFIER_RULES
from kernelsvm.svm._linear_settings import LinearSettings

LINEAR_RULES = CLASSIFIER_RULES | {"dual": FLAG | one_of("auto"), "fit_intercept": FLAG, "intercept_scaling": POSITIVE}


class LinearMachine(Estimator):
    """The base of LinearSVC and LinearSVR."""

    C: float
    tol: float
    fit_intercept: bool
    intercept_scaling: float
    verbose: bool | int
    max_iter: int
    max_time: float | None
    n_jobs: int | None
    warm_start: bool

    coef_: Matrix
    intercept_: Floats | float
    n_iter_: int
    fit_report_: dict[str, Any]

    def _objective(self) -> Objective:
        raise NotImplementedError

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit the model.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            The values of a C-ordered float32 or float64 array, or of a float64 CSR matrix, are not copied, unless the
            array is nearly all zeros, or the matrix is at least 40% full but has some gaps.
        y : array-like of shape (n_samples,)
        sample_weight : array-like of shape (n_samples,), optional
            A weight of 0 drops the row, and an integer weight repeats it.

        Returns
        -------
        self
        """
        settings, control = linear_settings_of(self)
        data = check_matrix(kept_sparse(X))
        n_rows, n_features = data.shape
        weights = check_weights(sample_weight, n_rows)
        if isinstance(self, Classifier):
            targets = check_labels(y, n_rows)
            labels = distinct_labels(targets)
            settings = settings.with_classes(labels, np.bincount(labels.searchsorted(targets), weights), n_rows)
        else:
            targets = check_targets(y, n_rows)
        settings.require_memory(n_features)
        used = late.used_columns.UsedColumns(late.forms.sparse_if_empty(data))
        design = late.design.Design(late.forms.dense_if_full(used.X), settings.bias, control.threads)
        problems = settings.on_columns(used.columns, n_features).problems(targets, weights, used.X.shape[1])
        solutions = late.primal.solve_linear(design, settings.objective, problems, settings.n_functions, control)
        fitted = settings.attributes(solutions, control)
        self._replace_fit(X, data, **fitted | {"coef_": used.widen(fitted["coef_"])})
        if shortfall := control.explain(solutions):
            warn(shortfall)
        return self

    def _read_model(self, attributes: Mapping[str, Any]) -> FittedModel:
        coef, classes = attributes["coef_"], attributes.get("classes_")
        coef = check_matrix(coef if sp.issparse(coef) else np.atleast_2d(coef), "coef_")
        expansion = LinearExpansion(coef, np.broadcast_to(attributes["intercept_"], coef.shape[:1]))
        return FittedModel(expansion, Readout("target") if classes is None else Readout("classes", np.asarray(classes)))

    def predict(self, X: ArrayLike) -> Array:
        """Return the predictions, computed in float64.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)

        Returns
        -------
        ndarray of shape (n_samples,)
        """
        model, data = self._model_and_queries(X)
        return model.predict(data, self.n_jobs)

    def __sklearn_is_fitted__(self) -> bool:
        return "coef_" in self.__dict__


def linear_settings_of(estimator: LinearMachine) -> tuple[LinearSettings, Control]:
    """Check an estimator's parameters. Return them as settings, and as the limits of a fit that starts now."""
    e, start = estimator, None
    e._check_params()
    bias = float(e.intercept_scaling) if e.fit_intercept else 0.0
    if e.warm_start and e.__sklearn_is_fitted__():
        expansion = e._model(e.__dict__).expansion
        coef = expansion.centres.toarray() if sp.issparse(expansion.centres) else expansion.centres
        start = np.column_stack([coef, expansion.intercept / bias if bias else np.zeros(len(coef))])
    settings = LinearSettings(e._objective(), e.C, bias, getattr(e, "class_weight", None), start)
    return settings, Control(type(e).__name__, e.tol, e.max_iter, e.max_time, e.n_jobs, bool(e.verbose))


class LinearSVC(LinearMachine, Classifier):
    """Linear support vector classifier, for many rows or many features.

    Minimises ``penalty(w) + C sum loss(1 - y f(x))`` for each class against the rest. As in LIBLINEAR, the intercept
    is the weight of a constant feature, and is penalised too.

    Parameters
    ----------
    penalty : {"l2", "l1"}, default="l2"
        ``1/2 |w|^2``, or ``sum |w_j|``, which makes many weights zero and needs the squared hinge.
    loss : {"squared_hinge", "hinge"}, default="squared_hinge"
    dual : "auto" or bool, default="auto"
        Accepted, but the method is chosen from the shape of X.
    tol : float, default=1e-4
        The largest duality gap, as a share of the objective. If it is not reached, `fit` warns.
    C : float, default=1.0
        The price of a margin violation.
    multi_class : "ovr", default="ovr"
        "crammer_singer" is not supported.
    fit_intercept : bool, default=True
    intercept_scaling : float, default=1
        The value of the constant feature. A larger one lessens the penalty on the intercept.
    class_weight : dict or "balanced", optional
        Multiplies C. With more than two classes, it does so only in that class's own function.
    verbose : bool, default=False
        Print progress.
    random_state : int or NumPy generator, optional
        Accepted, but a fit always takes the same path.
    max_iter : int, default=1000
        The most Newton steps and epochs of coordinate descent for each function, or -1 for no limit. An epoch counts
        by the share of the rows that it visits, and on large data, the last ones may count twenty to one.
    max_time : float, optional
        About the most seconds that `fit` takes. If they do not suffice, it warns.
    n_jobs : int, optional
        Threads for `fit` and prediction. None and -1 mean every usable core. Results do not depend on it.
    warm_start : bool, default=False
        Start from the weights of the last fit, if they have the right shape.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
    coef_ : ndarray of shape (n_classes, n_features)
        For two classes it has one row, which is positive for the second.
    intercept_ : ndarray of shape (len(coef_),), or 0.0 without `fit_intercept`
    n_iter_ : int
        The most that any function took.
    fit_report_ : dict
        The duality gap, objectives, iterations and time taken.
    n_features_in_, feature_names_in_
        What X was like.

    Examples
    --------
    >>> from kernelsvm import LinearSVC
    >>> model = LinearSVC().fit([[-2, 0], [-1, 1], [1, 0], [2, 1]], ["no", "no", "yes", "yes"])
    >>> model.predict([[-3, 0], [3, 0]]).tolist(), model.fit_report_["converged"]
    (['no', 'yes'], True)
    """

    __module__ = "kernelsvm"
    _rules: ClassVar[dict[str, Rule]] = LINEAR_RULES | {
        "penalty": one_of("l2", "l1"),
        "loss": one_of("squared_hinge", "hinge"),
        "multi_class": one_of("ovr", "crammer_singer"),
    }

    penalty: str
    loss: str
    multi_class: str
    class_weight: Any
    classes_: Array

    def __init__(
        self,
        penalty: str = "l2",
        loss: str = "squared_hinge",
        *,
        dual: str | bool = "auto",
        tol: float = 1e-4,
        C: float = 1.0,
        multi_class: str = "ovr",
        fit_intercept: bool = True,
        intercept_scaling: float = 1,
        class_weight: Mapping[Any, float] | str | None = None,
        verbose: bool | int = 0,
        random_state: Any = None,
        max_iter: int = 1000,
        max_time: float | None = None,
        n_jobs: int | None = None,
        warm_start: bool = False,
    ) -> None:
        self._set_initial(locals())

    def _objective(self) -> Objective:
        if self.multi_class != "ovr":
            raise ValueError("LinearSVC does not support multi_class='crammer_singer'. Use 'ovr'.")
        if (self.penalty, self.loss) == ("l1", "hinge"):
            raise ValueError(
                "Unsupported set of arguments: The combination of penalty='l1' and loss='hinge' is not supported. "
                "Use loss='squared_hinge'."
            )
        return Objective(squared=self.loss == "squared_hinge", l1=self.penalty == "l1")

    def decision_function(self, X: ArrayLike) -> Floats:
        """Return the decision values, computed in float64.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)

        Returns
        -------
        ndarray
            For two classes, of shape (n_samples,) and positive for ``classes_[1]``. For more, a column per class.
        """
        model, data = self._model_and_queries(X)
        return model.readout.decision_values(model.values(data, self.n_jobs))

    def sparsify(self) -> Self:
        """Store `coef_` as a CSR matrix, which is smaller if most weights are zero.

        Returns
        -------
        self
        """
        self._require_fit()
        self.coef_ = sp.csr_array(self.coef_)
        return self

    def densify(self) -> Self:
        """Store `coef_` as an array again.

        Returns
        -------
        self
        """
        self._require_fit()
        self.coef_ = self.coef_.toarray() if sp.issparse(self.coef_) else self.coef_
        return self


class LinearSVR(LinearMachine, Regressor):
    """Linear support vector regression, for many rows or many features.

    Minimises ``1/2 |w|^2 + C sum loss(|y - f(x)| - epsilon)``. The intercept is penalised as in `LinearSVC`.

    Parameters
    ----------
    epsilon : float, default=0.0
        The half-width of the tube within which errors are free.
    loss : {"epsilon_insensitive", "squared_epsilon_insensitive"}, default="epsilon_insensitive"
    tol, C, fit_intercept, intercept_scaling, dual, verbose, random_state, max_iter, max_time, n_jobs, warm_start
        As in `LinearSVC`.

    Attributes
    ----------
    coef_ : ndarray of shape (n_features,)
    intercept_ : ndarray of shape (1,), or 0.0 without `fit_intercept`
    n_iter_, fit_report_, n_features_in_, feature_names_in_
        As in `LinearSVC`.

    Examples
    --------
    >>> from kernelsvm import LinearSVR
    >>> LinearSVR(C=10).fit([[0], [1], [2], [3]], [1, 3, 5, 70]).predict([[1]]).round(1).tolist()
    [3.0]
    """

    __module__ = "kernelsvm"
    _rules: ClassVar[dict[str, Rule]] = LINEAR_RULES | {
        "loss": one_of("epsilon_insensitive", "squared_epsilon_insensitive")
    }

    epsilon: float
    loss: str

    def __init__(
        self,
        *,
        epsilon: float = 0.0,
        tol: float = 1e-4,
        C: float = 1.0,
        loss: str = "epsilon_insensitive",
        fit_intercept: bool = True,
        intercept_scaling: float = 1.0,
        dual: str | bool = "auto",
        verbose: bool | int = 0,
        random_state: Any = None,
        max_iter: int = 1000,
        max_time: float | None = None,
        n_jobs: int | None = None,
        warm_start: bool = False,
    ) -> None:
        self._set_initial(locals())

    def _objective(self) -> Objective:
        return Objective(two_sided=True, squared=self.loss != "epsilon_insensitive", epsilon=float(self.epsilon))
