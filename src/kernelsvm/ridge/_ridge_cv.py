"""The `RidgeCV` estimator."""

from collections.abc import Callable
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from kernelsvm._base.folds import CV_RULE, Fold, make_folds
from kernelsvm._base.parameters import COMMON_RULES, FLAG, NONE, POSITIVE, Rule
from kernelsvm._base.scores import r_squared
from kernelsvm._kernels.functions import Kernel, kernel_class, resolve_kernel
from kernelsvm._runtime.threads import make_threads
from kernelsvm._types import Floats
from kernelsvm.ridge._base import RidgeModel, each, solve
from kernelsvm.ridge._leave_one_out import leave_one_out
from kernelsvm.ridge._problem import Problem, Solution
from kernelsvm.ridge._ridge import Ridge


class Trial(NamedTuple):
    """How one kernel did. `scores` and `mse` have shape (n_targets, n_alphas)."""

    scores: Floats
    mse: Floats
    squared_errors: Floats | None
    fit: Callable[[Floats], Solution]


class RidgeCV(RidgeModel):
    """`Ridge`, with alpha and optionally gamma chosen by exact leave-one-out cross-validation.

    One decomposition for each gamma serves every alpha.

    Parameters
    ----------
    alphas : array-like of shape (n_alphas,), default=(0.1, 1.0, 10.0)
        Positive values to try.
    kernel, gamma, degree, coef0, fit_intercept, n_jobs
        As in `Ridge`.
    gammas : array-like of shape (n_gammas,), optional
        Values to try in place of `gamma`.
    cv : int, scikit-learn splitter or iterable of (train, test) indices, optional
        Refit on these folds and score by R squared, in place of leave-one-out. An integer cuts the rows in order.
    store_cv_results : bool, default=False
        Keep every row's errors in `cv_results_`. For leave-one-out only.
    alpha_per_target : bool, default=False
        Choose an alpha for each target. They still share one gamma.

    Attributes
    ----------
    alpha_ : float or ndarray of shape (n_targets,)
    gamma_ : float
        For kernels that have one.
    best_score_ : float or ndarray of shape (n_targets,)
        Minus the mean of the weighted squared errors, or with `cv` the mean R squared.
    mse_path_ : ndarray of shape (n_alphas,), or (n_gammas, n_alphas) with `gammas`
        The mean of the weighted squared errors, over rows and targets.
    cv_results_ : ndarray of shape (n_samples, n_alphas) or (n_samples, n_targets, n_alphas)
        The weighted squared errors at `gamma_`, if `store_cv_results`.
    coef_, dual_coef_, intercept_, X_fit_, solver_, n_iter_, n_features_in_, feature_names_in_
        As in `Ridge`.

    Examples
    --------
    >>> from kernelsvm import RidgeCV
    >>> RidgeCV(alphas=[0.01, 100]).fit([[0], [1], [2], [3]], [0.1, 0.9, 2.1, 2.9]).alpha_
    0.01
    """

    __module__ = "kernelsvm"
    _rules: ClassVar[dict[str, Rule]] = COMMON_RULES | {
        "alphas": each(POSITIVE),
        "gammas": NONE | each(POSITIVE),
        "cv": CV_RULE,
        **dict.fromkeys(("fit_intercept", "store_cv_results", "alpha_per_target"), FLAG),
    }

    def __init__(
        self,
        alphas: ArrayLike = (0.1, 1.0, 10.0),
        *,
        kernel: str | Callable[[Any, Any], Any] = "linear",
        gamma: str | float = "scale",
        gammas: ArrayLike | None = None,
        degree: int = 3,
        coef0: float = 0.0,
        fit_intercept: bool = True,
        cv: Any = None,
        store_cv_results: bool = False,
        alpha_per_target: bool = False,
        n_jobs: int | None = None,
    ) -> None:
        self.alphas = alphas
        self.kernel = kernel
        self.gamma = gamma
        self.gammas = gammas
        self.degree = degree
        self.coef0 = coef0
        self.fit_intercept = fit_intercept
        self.cv = cv
        self.store_cv_results = store_cv_results
        self.alpha_per_target = alpha_per_target
        self.n_jobs = n_jobs

    def _check_params(self) -> None:
        super()._check_params()
        if self.gammas is not None and "gamma" not in kernel_class(self.kernel).parameters:
            raise ValueError(f"gammas was given, but kernel={self.kernel!r} has no gamma.")
        if self.cv is not None and self.store_cv_results:
            raise ValueError("store_cv_results=True needs leave-one-out, that is cv=None.")

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Choose the parameters, and fit all the rows with them.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            Or the square kernel matrix, if it is precomputed.
        y : array-like of shape (n_samples,) or (n_samples, n_targets)
        sample_weight : array-like of shape (n_samples,), optional
            Weighs both the fits and their errors. A row is left out with all of its weight.

        Returns
        -------
        self
        """
        points, y, weights = self._check_data(X, y, sample_weight)
        Y, alphas = y.reshape(len(y), -1), np.array(self.alphas, dtype=np.float64, ndmin=1)
        problem = Problem(points, Y, weights, np.ones(Y.shape[1]), bool(self.fit_intercept), make_threads(self.n_jobs))
        folds = None if self.cv is None else make_folds(self.cv, points, y, None, len(y), stratify=False)
        gammas = [self.gamma] if self.gammas is None else np.array(self.gammas, ndmin=1).tolist()
        best, curves, fitted = -np.inf, [], dict[str, Any]()
        for gamma in gammas:
            kernel = resolve_kernel(self.kernel, gamma, self.degree, self.coef0, points, weights)
            trial = _try_on_folds(kernel, problem, alphas, folds) if folds else _try_each_row(kernel, problem, alphas)
            scores = trial.scores if self.alpha_per_target else trial.scores.mean(axis=0, keepdims=True)
            if not np.isfinite(scores).all():
                raise ValueError("The cross-validation errors overflow. Scale X and y, or raise the alphas.")
            curves.append(trial.mse.mean(axis=0))
            if (score := scores.max(axis=1).mean()) > best:
                best, chosen = score, alphas[scores.argmax(axis=1)]
                fitted = self._refit(kernel, points, trial, chosen, scores, y.ndim == 1)
            del trial  # its decomposition, before the next is made
        mse_path = curves[0] if self.gammas is None else np.array(curves)
        return self._replace_fit(X, points, mse_path_=mse_path, **fitted)

    def _refit(
        self, kernel: Kernel, X: Any, trial: Trial, chosen: Floats, scores: Floats, is_vector: bool
    ) -> dict[str, Any]:
        fitted = self._attributes(kernel, X, trial.fit(np.resize(chosen, len(trial.scores))), is_vector)
        for name, values in ("alpha_", chosen), ("best_score_", scores.max(axis=1)):
            fitted[name] = values if len(values) > 1 else float(values[0])
        if "gamma" in kernel.parameters:
            fitted["gamma_"] = kernel.gamma
        if self.store_cv_results and trial.squared_errors is not None:
            fitted["cv_results_"] = trial.squared_errors[:, 0] if is_vector else trial.squared_errors
        return fitted


def _try_each_row(kernel: Kernel, problem: Problem, alphas: Floats) -> Trial:
    errors, fit = leave_one_out(kernel, problem, alphas)
    with np.errstate(over="ignore"):
        errors **= 2
        if problem.weights is not None:
            errors *= problem.weights[:, None, None]
        mse = errors.mean(axis=0)
    return Trial(-mse, mse, errors, fit)


def _try_on_folds(kernel: Kernel, problem: Problem, alphas: Floats, folds: list[Fold]) -> Trial:
    X, Y = problem.X, problem.Y
    weights = np.ones(len(Y)) if problem.weights is None else problem.weights
    model = Ridge(
        kernel=kernel.function or kernel.name,
        gamma=kernel.gamma,
        degree=kernel.degree,
        coef0=kernel.coef0,
        fit_intercept=problem.fit_intercept,
        n_jobs=problem.threads.size,
    )
    scores, mse = np.zeros((2, Y.shape[1], len(alphas)))
    for fold in folds:
        train, test = fold
        if not (weights[train].any() and weights[test].any()):
            raise ValueError("In one fold of cv, every training row or every test row has a sample_weight of zero.")
        known, unseen = fold.split(X, kernel.is_precomputed)
        for index, alpha in enumerate(alphas):
            predicted = model.set_params(alpha=alpha).fit(known, Y[train], weights[train]).predict(unseen)
            scores[:, index] += [r_squared(*pair, weights[test]) for pair in zip(Y[test].T, predicted.T, strict=True)]
            mse[:, index] += weights[test] @ (Y[test] - predicted) ** 2 / len(test)
    return Trial(
        scores / len(folds), mse / len(folds), None, lambda chosen: solve(kernel, problem._replace(alphas=chosen))
    )
