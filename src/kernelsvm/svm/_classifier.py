"""What SVC and NuSVC share: one-vs-one training, prediction and probabilities."""

from collections.abc import Callable, Mapping
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from kernelsvm._base.estimator import Classifier, derived
from kernelsvm._base.parameters import FLAG, NONE, NOT_NEGATIVE, Rule, make_generator, one_of
from kernelsvm._base.validation import check_labels
from kernelsvm._exceptions import NotFittedError, NotSeparableError, catchable
from kernelsvm._kernels.matrix import KernelMatrix
from kernelsvm._prediction.expansion import Expansion
from kernelsvm._training.dual_solver import DualSolver
from kernelsvm._training.formulations import Result, Start
from kernelsvm._training.platt import fit_sigmoid
from kernelsvm._training.scheduler import Function, Job, Problem, Training, keep
from kernelsvm._types import Array, Floats, Indices
from kernelsvm.svm import _libsvm_order, _one_vs_one, _probability
from kernelsvm.svm._base import SVM_RULES, Task
from kernelsvm.svm._margins import Margins

FOLD_TOL = 0.05  # decision values this close are ample for fitting a sigmoid

CLASSIFIER_RULES = SVM_RULES | {
    "probability": FLAG,
    "break_ties": FLAG,
    "decision_function_shape": one_of("ovr", "ovo"),
    "class_weight": NONE
    | one_of("balanced")
    | Rule(
        lambda value: isinstance(value, Mapping) and all(map(NOT_NEGATIVE.allows, value.values())),
        "a dict of finite weights that are not negative",
    ),
}


class _IfProbability:
    """A method that exists only with ``probability=True``, which is how scikit-learn looks for it."""

    def __init__(self, method: Callable[..., Floats]) -> None:
        self.method, self.__doc__ = method, method.__doc__

    def __get__(self, estimator: Any, owner: type) -> Callable[..., Floats]:
        if estimator is not None and not estimator.probability:
            raise AttributeError(f"{self.method.__name__} is not available when probability=False")
        return self.method.__get__(estimator, owner)


class SupportVectorClassifier(Classifier, Margins):
    """The base of SVC and NuSVC."""

    _rules: ClassVar[dict[str, Rule]] = CLASSIFIER_RULES

    class_weight: Any
    probability: bool
    break_ties: bool
    decision_function_shape: str
    random_state: Any

    label_order_: Array  # only on a model that must predict as LIBSVM does
    probA_: Floats
    probB_: Floats

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit the model.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            With ``kernel="precomputed"``, the kernel matrix, of shape (n_samples, n_samples).
        y : array-like of shape (n_samples,)
            Class labels of any one type.
        sample_weight : array-like of shape (n_samples,), optional
            A weight of 0 drops the row, and an integer weight repeats it.

        Returns
        -------
        self
        """
        return self._fit(X, y, sample_weight)

    def _pose(self, y: Any, n_rows: int, weights: Floats | None) -> Task:
        return _one_vs_one.pose_pairs(check_labels(y, n_rows), weights, self.class_weight)

    def _train(self, training: Training, K: KernelMatrix, task: Task) -> tuple[list[Function], dict[str, Any]]:
        starts, classes = self._warm_starts(task), task.attributes["classes_"]
        shuffle = make_generator(self.random_state).permutation(len(task.weights)) if self.probability else None

        def work(solver: DualSolver, index: int) -> tuple[Function, tuple[float, float] | None]:
            problem = task.problems[index]
            result = self._solve_pair(solver, problem, task.weights[problem.rows], starts[index], classes)
            function = keep(solver, result)
            return function, None if shuffle is None else self._calibrate(solver, problem, task, result, shuffle)

        done = training.run(work, [Job(K, problem, i) for i, problem in enumerate(task.problems)])
        A, B = np.array([sigmoid for _, sigmoid in done]).T.copy() if self.probability else np.empty((2, 0))
        return [function for function, _ in done], {"probA_": A, "probB_": B}

    def _solve_pair(
        self, solver: DualSolver, problem: Problem, weights: Floats, start: Start, classes: Array
    ) -> Result:
        try:
            return self._solve(solver, problem, weights, start, self.tol)
        except NotSeparableError:
            first, second = classes[list(problem.classes)].tolist()
            raise NotSeparableError(
                f"Classes {first!r} and {second!r} cannot be separated with the {solver.K.kernel.name} kernel, "
                "so there is no hard margin. Use a finite C."
            ) from None

    def _calibrate(
        self, solver: DualSolver, problem: Problem, task: Task, full: Result, shuffle: Indices
    ) -> tuple[float, float]:
        weights, sign = task.weights[problem.rows], problem.y

        def refit(mask: Array) -> Result:
            solver.effort.renew()
            return self._solve(solver, problem, weights * mask, full, max(self.tol, FOLD_TOL))

        folds = _probability.stratified_folds(sign, shuffle[problem.rows])
        values = _probability.held_out_values(full, sign, folds, refit)
        counts = np.ones(len(sign)) if task.sample_weights is None else task.sample_weights[problem.rows]
        return fit_sigmoid(values, sign, counts)

    def _lay_out(self, task: Task, functions: list[Function]) -> tuple[Indices, dict[str, Any]]:
        support, n_support, dual_coef = _one_vs_one.lay_out(task, functions)
        sign = _shown_sign(len(n_support))
        return support, {
            "dual_coef_": sign * dual_coef,
            "intercept_": np.array([sign * function.intercept for function in functions]),
            "n_support_": n_support,
            "n_iter_": np.array([function.iterations for function in functions]),
            "_squared_norms": np.array([function.squared_norm for function in functions]),
        }

    @property
    def _sign(self) -> float:
        return _shown_sign(len(self.classes_))

    def _weights(self) -> Any:
        return self._sign * _one_vs_one.pair_weights(self.dual_coef_, self.n_support_)

    def decision_function(self, X: ArrayLike) -> Floats:
        """Return the decision values, computed in float64.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            With ``kernel="precomputed"``, the kernel values against every training row.

        Returns
        -------
        ndarray
            For two classes, of shape (n_samples,) and positive for ``classes_[1]``. For more, a column per class,
            or with ``decision_function_shape="ovo"`` a column per pair of classes, positive for the pair's first.
        """
        values = self._values(X)
        if values.shape[1] == 1:
            return -values[:, 0]
        return values if self.decision_function_shape == "ovo" else _one_vs_one.one_vs_rest(values)

    def predict(self, X: ArrayLike) -> Array:
        """Return the class that wins most of its pairs.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)

        Returns
        -------
        ndarray of shape (n_samples,)
            Ties go to the first class or, with `break_ties`, to the most confident.
        """
        if self.break_ties and self.decision_function_shape == "ovo":
            raise ValueError("break_ties must be False when decision_function_shape is 'ovo'")
        data = self._check_queries(X)
        if self.break_ties and len(self.classes_) > 2:
            return self.classes_[_one_vs_one.one_vs_rest(self._expansion.values(data, self.n_jobs)).argmax(axis=1)]
        if "label_order_" in self.__dict__:
            return self.label_order_[self._libsvm_voter.winners(data, self.n_jobs)]
        return self.classes_[self._expansion.winners(data, self.n_jobs)]

    @derived
    def _libsvm_voter(self) -> Expansion:
        return _libsvm_order.make_voter(self._expansion, np.searchsorted(self.classes_, self.label_order_))

    @_IfProbability
    def predict_proba(self, X: ArrayLike) -> Floats:
        """Return the probability of each class. Needs ``probability=True``.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            With columns in the order of `classes_`. The likeliest class need not be that of `predict`.
        """
        values = self._values(X)
        if not len(self.probA_):
            raise catchable(NotFittedError)("predict_proba is not available when fitted with probability=False")
        if "label_order_" in self.__dict__ and len(self.classes_) > 2:
            order = np.searchsorted(self.classes_, self.label_order_)
            return _libsvm_order.probabilities(values, self.probA_, self.probB_, order)
        return _probability.probabilities(values, self.probA_, self.probB_, len(self.classes_))

    @_IfProbability
    def predict_log_proba(self, X: ArrayLike) -> Floats:
        """Return the logarithm of `predict_proba`.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
        """
        return np.log(self.predict_proba(X))


def _shown_sign(n_classes: int) -> float:
    """With two classes, scikit-learn shows the function that is positive for the second."""
    return -1.0 if n_classes == 2 else 1.0
