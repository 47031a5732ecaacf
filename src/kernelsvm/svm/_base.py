"""What every SVM estimator shares: the course of a fit, and the fitted model."""

from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike

from kernelsvm._base.estimator import Estimator, derived
from kernelsvm._base.parameters import COMMON_RULES, FLAG, NONE, NOT_NEGATIVE, POSITIVE, Rule, integer, number, one_of
from kernelsvm._base.validation import check_training_input, check_weights, feature_names
from kernelsvm._exceptions import warn
from kernelsvm._kernels.functions import Kernel, kernel_from_dict, resolve_kernel
from kernelsvm._kernels.matrix import KernelMatrix
from kernelsvm._prediction.expansion import Expansion
from kernelsvm._runtime.threads import make_threads
from kernelsvm._training.diagnosis import explain
from kernelsvm._training.dual_solver import DualSolver
from kernelsvm._training.formulations import Result, Start
from kernelsvm._training.scheduler import Function, Job, Problem, Training, keep
from kernelsvm._types import Array, Floats, Indices, Matrix

MANY_FUNCTIONS = 100  # 15 classes: each support vector is then spread over up to 14 weight vectors

SVM_RULES = COMMON_RULES | {
    "C": POSITIVE,
    "nu": number(lambda value: 0 < value <= 1, "a number in (0, 1]"),
    "epsilon": NOT_NEGATIVE,
    "shrinking": FLAG,
    "warm_start": FLAG,
    "cache_size": number(lambda value: value > 0, "a positive number of megabytes") | one_of("auto"),
    "max_iter": integer(lambda value: value >= -1, "-1 or a number of iterations"),
    "max_time": NONE | number(lambda value: value > 0, "a positive number of seconds"),
}


class Task(NamedTuple):
    """The problems that a fit must solve."""

    problems: list[Problem]
    weights: Floats  # of every row, including its class's weight
    sample_weights: Floats | None
    attributes: dict[str, Any]  # fitted attributes that are known before solving


class SupportVectorMachine(Estimator):
    """The base of the SVM estimators. Each says what problems its data pose, and what dual solves one."""

    _rules: ClassVar[dict[str, Rule]] = SVM_RULES
    _sums_to_zero = True  # of the coefficients, which allows centring under the linear kernel

    kernel: Any
    gamma: Any
    degree: int
    coef0: float
    tol: float
    n_jobs: int | None
    warm_start: bool

    support_: Array
    support_vectors_: Matrix
    n_support_: Array
    dual_coef_: Matrix
    intercept_: Floats
    shape_fit_: tuple[int, ...]
    fit_report_: dict[str, Any]
    _kernel: dict[str, Any]
    _coef: Floats | None  # w from centred points, where rebuilding it from the support vectors would lose digits

    def _set_initial(self, arguments: dict[str, Any]) -> None:
        """Store a constructor's arguments, given its `locals()`."""
        self.__dict__.update(arguments)
        del self.__dict__["self"]

    def _pose(self, y: Any, n_rows: int, weights: Floats | None) -> Task:
        raise NotImplementedError

    def _solve(self, solver: DualSolver, problem: Problem, weights: Floats, start: Start, tol: float) -> Result:
        raise NotImplementedError

    def _fit(self, X: ArrayLike, y: Any, sample_weight: ArrayLike | None) -> Self:
        self._check_params()
        training = Training(self, make_threads(self.n_jobs))
        data = check_training_input(X, self.kernel)
        task = self._pose(y, data.shape[0], check_weights(sample_weight, data.shape[0]))
        K = KernelMatrix(self._resolve_kernel(data, task.sample_weights), data, self._sums_to_zero)
        functions, extras = self._train(training, K, task)
        fitted = self._attributes(K, data, task, functions)
        report = training.report(functions, len(fitted["support_"]))
        self._replace_fit(X, data, **fitted, **extras, fit_report_=report)
        if not report["converged"]:
            names = feature_names(X)
            warn(explain(self, K, functions, None if names is None else list(names)))
        return self

    def _resolve_kernel(self, data: Matrix, sample_weights: Floats | None) -> Kernel:
        return resolve_kernel(self.kernel, self.gamma, self.degree, self.coef0, data, sample_weights)

    def _train(self, training: Training, K: KernelMatrix, task: Task) -> tuple[list[Function], dict[str, Any]]:
        """Return a function for each problem, and any further fitted attributes."""
        starts = self._warm_starts(task)

        def work(solver: DualSolver, index: int) -> Function:
            problem = task.problems[index]
            return keep(solver, self._solve(solver, problem, task.weights[problem.rows], starts[index], self.tol))

        return training.run(work, [Job(K, problem, i) for i, problem in enumerate(task.problems)]), {}

    def _warm_starts(self, task: Task) -> list[Floats | None]:
        """Take each row's last coefficient as a guess. Any guess is safe, so the data may have changed."""
        if not (self.warm_start and self.__sklearn_is_fitted__()) or len(self.intercept_) != len(task.problems):
            return [None] * len(task.problems)
        weights, starts = self._weights(), []
        guess = np.zeros(max(len(task.weights), self.shape_fit_[0]))
        for problem, begin, end in zip(task.problems, weights.indptr, weights.indptr[1:], strict=False):
            rows = self.support_[weights.indices[begin:end]]
            guess[rows] = weights.data[begin:end]
            starts.append(guess[problem.rows])
            guess[rows] = 0
        return list(starts)

    def _attributes(self, K: KernelMatrix, data: Matrix, task: Task, functions: list[Function]) -> dict[str, Any]:
        """Return the fitted attributes, laid out as scikit-learn lays them out."""
        support, fitted = self._lay_out(task, functions)
        vectors = np.empty((0, 0)) if K.kernel.is_precomputed else _take_rows(data, support)
        if sp.issparse(data):
            fitted["dual_coef_"] = type(data)(fitted["dual_coef_"])
        elif vectors.dtype == np.float32:
            vectors = vectors.astype(np.float64)
        return {
            **task.attributes,
            **fitted,
            "support_": support.astype(np.int32),
            "support_vectors_": vectors,
            "fit_status_": int(any(function.trouble for function in functions)),
            "shape_fit_": data.shape,
            "_kernel": K.kernel.as_dict(),
            "_coef": None if functions[0].w is None else np.array([function.w for function in functions]),
        }

    def _lay_out(self, task: Task, functions: list[Function]) -> tuple[Indices, dict[str, Any]]:
        """Return the support vectors' rows, and the attributes that hold the coefficients."""
        (function,) = functions
        return function.support, {
            "dual_coef_": function.coef[None],
            "intercept_": np.array([function.intercept]),
            "n_support_": np.array([len(function.coef)], dtype=np.int32),
            "n_iter_": function.iterations,
        }

    def __sklearn_is_fitted__(self) -> bool:
        return "support_" in self.__dict__

    @property
    def coef_(self) -> Matrix:
        """The weights of the features, a row per function. Only for the linear kernel."""
        self._require_fit()
        if not kernel_from_dict(self._kernel).is_linear:
            raise AttributeError("coef_ is only available when using a linear kernel")
        coef = self._sign * self._normals
        return type(self.support_vectors_)(coef) if sp.issparse(self.support_vectors_) else coef

    @derived
    def _normals(self) -> Matrix:
        """The weight vectors of linear functions."""
        if self._coef is not None:
            return self._coef
        weights, vectors = self._weights(), self.support_vectors_
        return _sparse_product(weights, vectors) if sp.issparse(vectors) else weights @ vectors

    @property
    def _sign(self) -> float:
        """The factor between the functions as solved and as shown in the public attributes."""
        return 1.0

    def _weights(self) -> Any:
        """Return the functions' coefficients, as a CSR matrix with a column per support vector."""
        return sp.csr_array(self.dual_coef_)

    @derived
    def _expansion(self) -> Expansion:
        kernel, intercept = kernel_from_dict(self._kernel), self._sign * self.intercept_
        centres = self.support_ if kernel.is_precomputed else self.support_vectors_
        if kernel.is_linear and not (self._coef is None and _outgrow(len(intercept), centres)):
            return Expansion.linear(self._normals, intercept)
        return Expansion(kernel, centres, self._weights(), intercept)

    def _values(self, X: ArrayLike) -> Floats:
        data = self._check_queries(X)
        return self._expansion.values(data, self.n_jobs)


def _take_rows(X: Matrix, rows: Indices) -> Matrix:
    return X.take(rows, axis=0) if isinstance(X, np.ndarray) else X[rows]


def _outgrow(n_functions: int, vectors: Matrix) -> bool:
    """Tell whether weight vectors could be far larger than the support vectors, as for many classes of text."""
    return sp.issparse(vectors) and n_functions > MANY_FUNCTIONS and n_functions * vectors.shape[1] > vectors.nnz


def _sparse_product(weights: Any, X: Any) -> Any:
    """Return ``weights @ X`` in canonical CSR form, with no work in proportion to the width of X."""
    columns, narrow = np.unique(X.indices, return_inverse=True)
    product = weights @ sp.csr_array((X.data, narrow, X.indptr), shape=(X.shape[0], max(1, len(columns))))
    product.sum_duplicates()
    return sp.csr_array((product.data, columns[product.indices], product.indptr), shape=(weights.shape[0], X.shape[1]))


def pose_single(y: Floats, weights: Floats | None) -> Task:
    """Return the task of fitting one function to every row that has weight."""
    rows = np.arange(len(y)) if weights is None else np.flatnonzero(weights)
    return Task([Problem(rows, y[rows])], np.ones(len(y)) if weights is None else weights, weights, {})
