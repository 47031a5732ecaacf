"""The `Ridge` estimator."""

from collections.abc import Callable
from typing import Any, ClassVar, Self

from numpy.typing import ArrayLike

from kernelsvm._base.parameters import FLAG, Rule, one_of
from kernelsvm._kernels.functions import kernel_class, resolve_kernel
from kernelsvm._runtime.fast_paths import is_on
from kernelsvm._runtime.threads import make_threads
from kernelsvm.ridge import _late as late
from kernelsvm.ridge._base import COUNT, RIDGE_RULES, RidgeModel, RidgeRegressor
from kernelsvm.ridge._problem import Problem
from kernelsvm.ridge._solve import DIRECT_SOLVERS, ITERATIVE_SOLVERS, SOLVERS, alpha_per_target, solve


class GivenAlpha(RidgeModel):
    """The fit that `Ridge` and `RidgeClassifier` share."""

    _rules: ClassVar[dict[str, Rule]] = RIDGE_RULES | {
        "solver": one_of(*SOLVERS, *DIRECT_SOLVERS, *ITERATIVE_SOLVERS),
        "max_iter": COUNT,
        "copy_X": FLAG,
        "positive": FLAG,
    }

    alpha: ArrayLike
    fit_intercept: bool
    positive: bool
    solver: str
    tol: float
    max_iter: int | None
    n_jobs: int | None

    def _check_params(self) -> None:
        super()._check_params()
        is_linear = kernel_class(self.kernel).is_linear
        if self.n_centers is not None and self.solver in ("dual", "cg"):
            raise ValueError(f"n_centers needs solver='auto' or 'primal', not {self.solver!r}.")
        if self.solver == "primal" and not is_linear and self.n_centers is None:
            raise ValueError("solver='primal' needs kernel='linear' or n_centers. Use solver='auto'.")
        if self.positive and not is_linear:
            raise ValueError("positive=True needs kernel='linear', since only that has a coefficient per feature.")
        if self.positive and self.solver not in ("auto", "lbfgs"):
            raise ValueError(f"solver={self.solver!r} does not support positive=True. Use solver='auto'.")

    def _takes_columns(self) -> bool:
        return kernel_class(self.kernel).is_linear and not self.positive and is_on("column_fits")

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit the model.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            Or the square kernel matrix, if it is precomputed.
        y : array-like of shape (n_samples,) or (n_samples, n_targets)
            For a classifier, the class labels, or a column of 0 and 1 for each label.
        sample_weight : array-like of shape (n_samples,), optional
            A row of weight w counts as w rows.

        Returns
        -------
        self
        """
        points, targets = self._check_data(X, y, sample_weight)
        Y, weights, threads = targets.Y, targets.weights, make_threads(self.n_jobs)
        kernel = resolve_kernel(self.kernel, self.gamma, self.degree, self.coef0, points, weights)
        alphas = alpha_per_target(self.alpha, Y.shape[1])
        problem = Problem(points, Y, weights, alphas, bool(self.fit_intercept), threads, self.tol, self.max_iter)
        if self.positive:
            solution = late.positive.solve_positive(problem)
        else:
            solution = solve(kernel, problem, self.solver, self._draw_centres(problem))
        return self._replace_fit(X, points, **targets.fitted_attributes(kernel, points, solution, self.solver))


class Ridge(RidgeRegressor, GivenAlpha):
    """Ridge regression, linear or with a kernel.

    Minimises ``sum_i w_i (f(x_i) + b - y_i)^2 + alpha ||f||^2``. The intercept b is not penalised.

    Parameters
    ----------
    alpha : float or array-like of shape (n_targets,), default=1.0
        The penalty. With 0 the fit is least squares, of least norm if there are many.
    kernel : str or callable, default="linear"
        Any name that `SVC` takes.
        A callable takes two blocks of rows and returns their kernel matrix.
    gamma : {"scale", "auto"} or float, default="scale"
        "scale" is ``1 / (n_features * X.var())`` and "auto" is ``1 / n_features``.
    degree : int, default=3
        Of the "poly" kernel.
    coef0 : float, default=0.0
        The constant in the "poly" and "sigmoid" kernels.
    fit_intercept : bool, default=True
    solver : {"auto", "primal", "dual", "cg"}, default="auto"
        "primal" factors a matrix of features by features, and "dual" one of rows by rows. "cg" is conjugate
        gradients, which needs neither. All give the same model. scikit-learn's names are taken too: "cholesky" and
        "svd" factor a matrix, and "lsqr", "sparse_cg", "sag", "saga" and "lbfgs" stand for "auto".
    positive : bool, default=False
        Allow no negative coefficient. For the linear kernel only.
    copy_X : bool, default=True
        Has no effect, since X is never changed.
    n_centers : int, optional
        Confine a kernel model to this many randomly drawn rows (the Nystrom approximation). With many rows, "auto"
        then iterates, and "primal" does not.
    tol : float, default=1e-8
        The relative residual at which "cg" stops.
    max_iter : int, optional
        The most iterations of "cg"; 10,000 if None, or 50,000 with `positive`. It warns if it stops short of `tol`.
    random_state : int or NumPy generator, optional
        Draws the centres. Without `n_centers`, a fit does not depend on it.
    n_jobs : int, optional
        Threads for the kernel, the normal equations and CG. None and -1 mean every core. BLAS keeps its own setting.

    Attributes
    ----------
    coef_ : ndarray of shape (n_features,) or (n_targets, n_features)
        For the linear kernel.
    dual_coef_ : ndarray of shape (n_rows,) or (n_rows, n_targets)
        The weight of each training row, or of each centre. A linear model has none with `positive`, or with
        ``alpha=0`` if ``solver="cg"`` is asked for, or no other fits in memory.
    intercept_ : float or ndarray of shape (n_targets,)
    X_fit_ : ndarray or sparse matrix of shape (n_rows, n_features)
        A copy of the training rows, or the centres. Absent for the linear and precomputed kernels.
    solver_ : str
        The solver that was used, or scikit-learn's name if one was given.
    gamma_ : float
        For kernels that have one.
    n_iter_ : int
        The iterations in the longest run of an iterative solver; 1 for a direct one.
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features,)
        If X had column names that were all strings.

    Examples
    --------
    >>> from kernelsvm import Ridge
    >>> model = Ridge(alpha=0).fit([[0], [1], [2]], [1, 3, 5])
    >>> model.predict([[3]]).round(6)
    array([7.])
    """

    __module__ = "kernelsvm"

    def __init__(
        self,
        alpha: ArrayLike = 1.0,
        *,
        kernel: str | Callable[[Any, Any], Any] = "linear",
        gamma: str | float | ArrayLike = "scale",
        degree: int = 3,
        coef0: float = 0.0,
        fit_intercept: bool = True,
        solver: str = "auto",
        positive: bool = False,
        copy_X: bool = True,
        n_centers: int | None = None,
        tol: float = 1e-8,
        max_iter: int | None = None,
        random_state: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.alpha = alpha
        self.kernel = kernel
        self.gamma = gamma
        self.degree = degree
        self.coef0 = coef0
        self.fit_intercept = fit_intercept
        self.solver = solver
        self.positive = positive
        self.copy_X = copy_X
        self.n_centers = n_centers
        self.tol = tol
        self.max_iter = max_iter
        self.random_state = random_state
        self.n_jobs = n_jobs
