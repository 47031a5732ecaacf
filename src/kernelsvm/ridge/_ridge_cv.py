"""The `RidgeCV` estimator."""

from collections.abc import Callable
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from kernelsvm._base.estimator import fitted_model, replace_fit
from kernelsvm._base.folds import CV_RULE, Fold, make_folds, rows_as_given
from kernelsvm._base.parameters import FLAG, NONE, NOT_NEGATIVE, POSITIVE, Rule, one_of
from kernelsvm._exceptions import warn
from kernelsvm._kernels.functions import Kernel, kernel_class, resolve_kernel
from kernelsvm._runtime.threads import make_threads
from kernelsvm._types import Floats, Indices
from kernelsvm.ridge import _late as late
from kernelsvm.ridge._base import RIDGE_RULES, RidgeModel, RidgeRegressor, each
from kernelsvm.ridge._problem import Problem, Solution
from kernelsvm.ridge._ridge import GivenAlpha, Ridge
from kernelsvm.ridge._scoring import Scorer
from kernelsvm.ridge._solve import solve, solve_for_each_alpha
from kernelsvm.ridge._targets import Targets

# This is a fold, and the positions of the centres among its training rows, if there are any.
CentredFold = tuple[Fold, Indices | None]


class Validation(NamedTuple):
    """How one kernel did with each alpha.

    Attributes
    ----------
    mse : ndarray of shape (n_targets, n_alphas)
    scores : ndarray of shape (n_targets, n_alphas) or (1, n_alphas), or None
        None where the alphas are judged by `mse`.
    results : ndarray or None
        What `cv_results_` would hold.
    fit : callable
        Fits all the rows, given an alpha for each target.
    """

    mse: Floats
    scores: Floats | None
    results: Floats | None
    fit: Callable[[Floats], Solution]

    @property
    def is_scored(self) -> bool:
        """Whether there are `scores`, and none is undefined."""
        return self.scores is not None and not np.isnan(self.scores).any()


class ChosenAlpha(RidgeModel):
    """The search that `RidgeCV` and `RidgeClassifierCV` share."""

    _rules: ClassVar[dict[str, Rule]] = RIDGE_RULES | {
        "alphas": each(NOT_NEGATIVE),
        "gammas": NONE | each(POSITIVE),
        "cv": CV_RULE,
        "scoring": NONE | Rule(lambda value: isinstance(value, str) or callable(value), "a name or a callable"),
        "gcv_mode": NONE | one_of("auto", "svd", "eigen"),
        "store_cv_results": FLAG,
        "alpha_per_target": FLAG,
    }
    # This is the class of the models that are scored.
    _plain: ClassVar[type[GivenAlpha]]

    alphas: ArrayLike
    gammas: ArrayLike | None
    fit_intercept: bool
    cv: Any
    scoring: Any
    store_cv_results: bool
    n_jobs: int | None

    def _check_params(self) -> None:
        super()._check_params()
        if self.gammas is not None and "gamma" not in kernel_class(self.kernel).parameters:
            raise ValueError(f"gammas was given, but kernel={self.kernel!r} has no gamma.")
        if self.cv is None and not np.all(self.alphas):
            raise ValueError("The 'alphas' parameter must be positive for leave-one-out. To try 0, pass cv.")
        if self.cv is not None and self.store_cv_results:
            raise ValueError("cv!=None and store_cv_results=True do not go together: that needs leave-one-out.")

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Choose the parameters, and fit all the rows with them.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            Or the square kernel matrix, if it is precomputed.
        y : array-like of shape (n_samples,) or (n_samples, n_targets)
            For a classifier, the class labels, or a column of 0 and 1 for each label.
        sample_weight : array-like of shape (n_samples,), optional
            Weighs both the fits and their scores. A row is left out with all of its weight.

        Returns
        -------
        self
        """
        points, targets = self._check_data(X, y, sample_weight)
        Y, alphas = targets.Y, np.array(self.alphas, dtype=np.float64, ndmin=1)
        problem = Problem(points, Y, targets.weights, alphas, bool(self.fit_intercept), make_threads(self.n_jobs))
        per_target, folds = getattr(self, "alpha_per_target", False), self._folds(problem, targets)
        scorer = Scorer(self.scoring, targets, self._plain, per_target) if folds or self.scoring is not None else None
        # The gammas share their centres, or the choice among them would be partly luck.
        drawn, best, curves, fitted = self._draw_centres(problem), (False, -np.inf), [], dict[str, Any]()
        for gamma in [self.gamma] if self.gammas is None else np.array(self.gammas, ndmin=1).tolist():
            kernel = resolve_kernel(self.kernel, gamma, self.degree, self.coef0, points, targets.weights)
            if folds and scorer:
                validation = self._on_folds(X, kernel, problem, drawn, scorer, folds)
            else:
                validation = self._on_each_row(kernel, problem, drawn, scorer)
            curves.append(validation.mse.mean(axis=0))
            scores = _usable_scores(validation, per_target)
            # An error that stands in for a score cannot be compared with a true one, so it ranks below.
            if (rank := (validation.is_scored, scores.max(axis=1).mean())) > best or not fitted:
                best, chosen = rank, alphas[scores.argmax(axis=1)]
                solution = validation.fit(np.resize(chosen, Y.shape[1]))
                fitted = targets.fitted_attributes(kernel, points, solution)
                for name, values in ("alpha_", chosen), ("best_score_", scores.max(axis=1)):
                    fitted[name] = values if len(values) > 1 else float(values[0])
                if self.store_cv_results and (results := validation.results) is not None:
                    fitted["cv_results_"] = results[:, 0] if targets.is_vector and not targets.is_classes else results
            # Its decomposition must be freed before the next is made.
            del validation
        mse_path = curves[0] if self.gammas is None else np.array(curves)
        return self._replace_fit(X, points, mse_path_=mse_path, **fitted)

    def _folds(self, problem: Problem, targets: Targets) -> list[CentredFold]:
        """Return the folds of `cv`, which are none for leave-one-out."""
        if self.cv is None:
            return []
        stratify = targets.is_classes and targets.y.ndim == 1
        folds = make_folds(self.cv, problem.X, targets.y, None, len(targets.y), stratify=stratify)
        if problem.weights is not None and not all(problem.weights[rows].any() for fold in folds for rows in fold):
            raise ValueError("In one fold of cv, every training row or every test row has a sample_weight of zero.")
        # A draw reads only the rows' count and weights, so X need not be cut.
        return [(fold, self._draw_centres(problem.on_rows(problem.X, fold.train))) for fold in folds]

    def _on_each_row(
        self, kernel: Kernel, problem: Problem, drawn: Indices | None, scorer: Scorer | None
    ) -> Validation:
        """Leave out each row in turn. `problem.alphas` are the alphas to try."""
        path = late.leave_one_out.leave_one_out(kernel, problem, drawn)
        (n, n_targets), n_alphas = problem.Y.shape, len(problem.alphas)
        mse = np.zeros((n_targets, n_alphas))
        results = np.empty((n, n_targets, n_alphas)) if scorer or self.store_cv_results else None
        for rows, errors in path.errors:
            with np.errstate(over="ignore", invalid="ignore"):
                weighted = errors if problem.weights is None else errors * problem.weights[rows]
                mse += np.einsum("ati,ati->at", errors, weighted).T / n
                if results is not None:
                    results[rows] = (problem.Y[rows].T - errors if scorer else errors * weighted).T
        if scorer is None or results is None or not np.isfinite(mse).all():
            return Validation(mse, None, results, path.fit)
        scores = [scorer(np.arange(n), values) for values in np.moveaxis(results, 2, 0)]
        return Validation(mse, np.transpose(scores), results, path.fit)

    def _on_folds(
        self,
        given: Any,
        kernel: Kernel,
        problem: Problem,
        drawn: Indices | None,
        scorer: Scorer,
        folds: list[CentredFold],
    ) -> Validation:
        """Refit on each fold. `problem.alphas` are the alphas to try, and `given` is X as the user has it."""
        Y, weights = problem.Y, np.ones(len(problem.Y)) if problem.weights is None else problem.weights
        scores, mse = [], []
        for fold, centres in folds:
            train, test = fold
            known, unseen = fold.split(problem.X, kernel.is_precomputed)
            solutions = solve_for_each_alpha(kernel, problem.on_rows(known, train), centres)
            # A scorer gets the rows of a data frame, but a kernel matrix has lost columns too.
            shown = unseen if kernel.is_precomputed else rows_as_given(given, problem.X, test)
            for alpha, solution in zip(problem.alphas, solutions, strict=True):
                models = [
                    replace_fit(self._plain_model(alpha, kernel), shown, known, fitted)
                    for fitted in scorer.fitted_attributes(kernel, known, solution)
                ]
                values = np.hstack([fitted_model(model).values(unseen, self.n_jobs) for model in models])
                scores.append(scorer(test, values, models, shown))
                mse.append(weights[test] @ (Y[test] - values) ** 2 / len(test))

        def mean_of_folds(figures: list[Floats]) -> Floats:
            return np.reshape(figures, (len(folds), len(problem.alphas), -1)).mean(axis=0).T

        def fit(chosen: Floats) -> Solution:
            return solve(kernel, problem._replace(alphas=chosen), drawn=drawn)

        return Validation(mean_of_folds(mse), mean_of_folds(scores), None, fit)

    def _plain_model(self, alpha: float, kernel: Kernel) -> GivenAlpha:
        """Return the unfitted estimator that a scorer sees as one of the candidates."""
        model, own = self._plain(), self.get_params(deep=False)
        shared = {name: own[name] for name in model.get_params(deep=False) if name in own}
        chosen = {} if self.gammas is None else {"gamma": kernel.gamma}
        return model.set_params(**shared | chosen, alpha=alpha)


def _usable_scores(validation: Validation, per_target: bool) -> Floats:
    """Return the scores by which to choose, with a row for each alpha that is to be chosen."""
    if not np.isfinite(validation.mse).all():
        raise ValueError("The cross-validation errors overflow. Scale X and y, or raise the alphas.")
    if validation.scores is not None:
        if validation.is_scored:
            return validation.scores
        warn(
            "A score is undefined, as R squared is on a fold of one row, so the mean squared error chose alpha. "
            "Use larger folds or another scoring.",
            UserWarning,
        )
    return -validation.mse if per_target else -validation.mse.mean(axis=0, keepdims=True)


class RidgeCV(RidgeRegressor, ChosenAlpha):
    """`Ridge`, with alpha and optionally gamma chosen by exact leave-one-out cross-validation.

    Many alphas share one decomposition for each gamma.

    Parameters
    ----------
    alphas : array-like of shape (n_alphas,), default=(0.1, 1.0, 10.0)
        The values to try. An alpha of 0 needs `cv`.
    kernel, gamma, degree, coef0, fit_intercept, n_centers, random_state, n_jobs
        As in `Ridge`. Leave-one-out keeps the centres fixed, and holds a value for each row and centre.
    gammas : array-like of shape (n_gammas,), optional
        Values to try in place of `gamma`.
    cv : int, scikit-learn splitter or iterable of (train, test) indices, optional
        Refit on these folds, in place of leave-one-out. An integer cuts the rows in order.
    scoring : str or callable, optional
        A name that `KernelSearchCV` takes, or ``scorer(model, X, y)``. By default it is minus the mean squared error,
        or with `cv` R squared. Leave-one-out scores all its predictions at once.
    gcv_mode : {"auto", "svd", "eigen"}, optional
        Has no effect: the decomposition is chosen for its accuracy and speed.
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
        The score of `alpha_`.
    mse_path_ : ndarray of shape (n_alphas,), or (n_gammas, n_alphas) with `gammas`
        The mean of the weighted squared errors, over rows and targets.
    cv_results_ : ndarray of shape (n_samples, n_alphas) or (n_samples, n_targets, n_alphas)
        If `store_cv_results`, the weighted squared errors at `gamma_`, or with `scoring` the predictions.
    coef_, dual_coef_, intercept_, X_fit_, solver_, n_iter_, n_features_in_, feature_names_in_
        As in `Ridge`.

    Examples
    --------
    >>> from kernelsvm import RidgeCV
    >>> RidgeCV(alphas=[0.01, 100]).fit([[0], [1], [2], [3]], [0.1, 0.9, 2.1, 2.9]).alpha_
    0.01
    """

    __module__ = "kernelsvm"
    _plain = Ridge

    def __init__(
        self,
        alphas: ArrayLike = (0.1, 1.0, 10.0),
        *,
        kernel: str | Callable[[Any, Any], Any] = "linear",
        gamma: str | float | ArrayLike = "scale",
        gammas: ArrayLike | None = None,
        degree: int = 3,
        coef0: float = 0.0,
        fit_intercept: bool = True,
        n_centers: int | None = None,
        cv: Any = None,
        scoring: str | Callable[..., float] | None = None,
        gcv_mode: str | None = None,
        store_cv_results: bool = False,
        alpha_per_target: bool = False,
        random_state: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.alphas = alphas
        self.kernel = kernel
        self.gamma = gamma
        self.gammas = gammas
        self.degree = degree
        self.coef0 = coef0
        self.fit_intercept = fit_intercept
        self.n_centers = n_centers
        self.cv = cv
        self.scoring = scoring
        self.gcv_mode = gcv_mode
        self.store_cv_results = store_cv_results
        self.alpha_per_target = alpha_per_target
        self.random_state = random_state
        self.n_jobs = n_jobs
