"""The support vector classifiers."""

from collections.abc import Callable, Mapping
from typing import Any, ClassVar

from numpy.typing import ArrayLike

from kernelsvm._base.parameters import Rule
from kernelsvm.svm import _late as late
from kernelsvm.svm._base import POSITIVE_OR_INFINITE
from kernelsvm.svm._classifier import CLASSIFIER_RULES, SupportVectorClassifier


class SVC(SupportVectorClassifier):
    """Support vector classifier, with a soft or a hard margin.

    Minimises ``1/2 |w|^2 + C sum max(0, 1 - y f(x))`` for each pair of classes.

    Parameters
    ----------
    C : float, default=1.0
        The price of a margin violation. ``float("inf")`` asks for a hard margin, and raises `NotSeparableError`
        if there is none.
    kernel : str or callable, default="rbf"
        One of "rbf", "linear", "poly", "sigmoid", "laplacian", "matern12", "matern32", "matern52", "cosine", "chi2",
        "intersection", "tanimoto" and "precomputed".
        A callable takes two blocks of rows and returns their matrix of kernel values.
    degree : int, default=3
        Of the polynomial kernel ``(gamma x.z + coef0) ** degree``.
    gamma : float, array-like of shape (n_features,), "scale" or "auto", default="scale"
        "scale" is ``1 / (n_features * X.var())``, with rows counted by their weights. "auto" is ``1 / n_features``.
        An array gives each feature its own, under the "rbf", "laplacian", Matern and "chi2" kernels.
    coef0 : float, default=0.0
        The constant in the polynomial and sigmoid kernels.
    shrinking : bool, default=True
        Set aside rows that look settled. It affects only speed.
    probability : bool, default=False
        Also fit what `predict_proba` needs, by five-fold cross-validation.
    tol : float, default=1e-3
        The largest violation of the optimality conditions. In float64 it is at most ``1.2 * tol``, or `fit` warns.
    cache_size : float or "auto", default="auto"
        The most memory for cached kernel rows, in MB, over all threads. "auto" allows up to half of what is free.
    class_weight : dict or "balanced", optional
        Multiplies the sample weights. "balanced" gives each class the same total.
    verbose : bool, default=False
        Print progress.
    max_iter : int, default=-1
        The most steps for each pair of classes, or -1 for no limit.
    decision_function_shape : {"ovr", "ovo"}, default="ovr"
        A column for each class, or for each pair of classes.
    break_ties : bool, default=False
        Settle tied votes by confidence.
    random_state : int or NumPy generator, optional
        Seeds the folds for `probability`, and the draw of the centres. Nothing else is random.
    max_time : float, optional
        About the most seconds that `fit` takes. If they do not suffice it warns, and may fit a sample of the rows.
    n_jobs : int, optional
        Threads for `fit` and prediction. None and -1 mean every usable core. Results do not depend on it.
    warm_start : bool, default=False
        Start from the coefficients of the last fit, matched by row number.
    n_centers : int, optional
        Confine f to at most this many rows, drawn at random, so that time grows only linearly with the rows. They
        become the support vectors, and `dual_coef_` has a row for each pair of classes. With many rows to a centre,
        `tol` bounds the duality gap, as a share of the objective.

    Attributes
    ----------
    classes_, class_weight_ : ndarray of shape (n_classes,)
    support_ : ndarray of shape (n_SV,)
        Row numbers of the support vectors, grouped by class.
    support_vectors_ : ndarray or sparse matrix of shape (n_SV, n_features)
    n_support_ : ndarray of shape (n_classes,)
    dual_coef_ : ndarray or sparse matrix of shape (n_classes - 1, n_SV)
    intercept_, n_iter_ : ndarray of shape (n_pairs,)
    gamma_ : float or ndarray of shape (n_features,)
        The gamma that was used, if the kernel has one.
    coef_ : ndarray or sparse matrix of shape (n_pairs, n_features)
        Only for the linear kernel.
    margin_ : float or ndarray of shape (n_pairs,)
    probA_, probB_ : ndarray of shape (n_pairs,)
        The sigmoids, or empty without `probability`.
    fit_report_ : dict
        The gap, objectives, work done and time taken.
    fit_status_ : int
        1 if `fit` warned, else 0.
    shape_fit_, n_features_in_, feature_names_in_
        What X was like.

    Examples
    --------
    >>> from kernelsvm import SVC
    >>> model = SVC(C=float("inf"), kernel="linear").fit([[0, 0], [4, 0], [6, 1]], ["no", "yes", "yes"])
    >>> model.predict([[1, 5], [3, 5]]).tolist(), round(model.margin_, 6)
    (['no', 'yes'], 2.0)
    """

    __module__ = "kernelsvm"
    _rules: ClassVar[dict[str, Rule]] = CLASSIFIER_RULES | {"C": POSITIVE_OR_INFINITE}

    C: float
    n_centers: int | None

    def __init__(
        self,
        *,
        C: float = 1.0,
        kernel: str | Callable[[Any, Any], Any] = "rbf",
        degree: int = 3,
        gamma: float | str | ArrayLike = "scale",
        coef0: float = 0.0,
        shrinking: bool = True,
        probability: bool = False,
        tol: float = 1e-3,
        cache_size: float | str = "auto",
        class_weight: Mapping[Any, float] | str | None = None,
        verbose: bool | int = False,
        max_iter: int = -1,
        decision_function_shape: str = "ovr",
        break_ties: bool = False,
        random_state: Any = None,
        max_time: float | None = None,
        n_jobs: int | None = None,
        warm_start: bool = False,
        n_centers: int | None = None,
    ) -> None:
        self._set_initial(locals())

    def _formulation(self) -> "late.formulations.Formulation":
        return late.formulations.CClassification(self.C)


class NuSVC(SupportVectorClassifier):
    """Support vector classifier that is told what share of the rows may violate the margin.

    Parameters
    ----------
    nu : float, default=0.5
        In (0, 1]: an upper bound on the fraction of margin violations, and a lower bound on that of support vectors.
        It cannot exceed twice the smaller class's share of any pair.
    kernel, degree, gamma, coef0, tol, shrinking, cache_size, verbose, max_iter, max_time, n_jobs, warm_start
        As in `SVC`.
    probability, class_weight, decision_function_shape, break_ties, random_state
        As in `SVC`.

    Attributes
    ----------
    classes_, support_, dual_coef_, intercept_, margin_, fit_report_
        These and the others are as in `SVC`.

    Examples
    --------
    >>> from kernelsvm import NuSVC
    >>> NuSVC().fit([[-2], [-1], [1], [2]], [0, 0, 1, 1]).predict([[-0.5], [3]]).tolist()
    [0, 1]
    """

    __module__ = "kernelsvm"
    nu: float

    def __init__(
        self,
        *,
        nu: float = 0.5,
        kernel: str | Callable[[Any, Any], Any] = "rbf",
        degree: int = 3,
        gamma: float | str | ArrayLike = "scale",
        coef0: float = 0.0,
        shrinking: bool = True,
        probability: bool = False,
        tol: float = 1e-3,
        cache_size: float | str = "auto",
        class_weight: Mapping[Any, float] | str | None = None,
        verbose: bool | int = False,
        max_iter: int = -1,
        decision_function_shape: str = "ovr",
        break_ties: bool = False,
        random_state: Any = None,
        max_time: float | None = None,
        n_jobs: int | None = None,
        warm_start: bool = False,
    ) -> None:
        self._set_initial(locals())

    def _formulation(self) -> "late.formulations.Formulation":
        return late.formulations.NuClassification(self.nu)
