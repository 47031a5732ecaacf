"""A fitted SVM, and the only code that knows how scikit-learn's attributes lay one out.

The function for classes i < j is positive for i. Support vectors are grouped by class, and one of class c keeps its
coefficient against class k in row k of `dual_coef` if k < c, and otherwise in row k - 1. That is LIBSVM's layout.
With two classes, scikit-learn shows the opposite signs. In a model with `n_centers`, every function uses every centre,
so `dual_coef` has a row for each function.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import scipy.sparse as sp

from kernelsvm._base.estimator import Estimator, require_fit
from kernelsvm._kernels.csr import as_csr, compressed, with_arrays
from kernelsvm._kernels.frame_rows import as_given
from kernelsvm._kernels.functions import Kernel, kernel_from_dict
from kernelsvm._kernels.points import Points
from kernelsvm._prediction.expansion import Expansion
from kernelsvm._prediction.linear import LinearExpansion
from kernelsvm._prediction.model import FittedModel
from kernelsvm._prediction.readout import Readout
from kernelsvm._prediction.votes import pairs_of_coefficients
from kernelsvm._training.function_table import INTERCEPT, ITERATIONS, SIGMOID_A, SIGMOID_B, SQUARED_NORM, FunctionTable
from kernelsvm._training.plan import FitPlan, Pairs
from kernelsvm._types import Array, Floats, Indices, Matrix

# This many functions mean 15 classes, where each support vector is spread over up to 14 weight vectors.
MANY_FUNCTIONS = 100
# Weight vectors that differ by less than this share of the sizes of their terms differ only by rounding.
SAME_WEIGHTS = 1e-9


@dataclass
class FittedSVM:
    """The decision functions of an SVM, with their signs as they were solved.

    Attributes
    ----------
    kernel : Kernel
    shape : tuple
        Of the training data.
    support : ndarray
        The support vectors' rows in the training data.
    vectors : Matrix
        The support vectors themselves. For a precomputed kernel it is empty.
    n_support, dual_coef : ndarray
        The number of support vectors in each class, and their coefficients.
    intercept, iterations : ndarray
        A value for each function.
    w : ndarray or None
        The weight vectors of a linear kernel, from centred points. Rebuilt from `vectors`, they would lose digits.
    classes, class_weights : ndarray or None
        These and the next three are only for classifiers.
    label_order : ndarray or None
        The classes in LIBSVM's order, if the model must predict exactly as LIBSVM does.
    squared_norms : ndarray or None
        Each function's ``|w|^2``.
    sigmoids : tuple of two ndarrays
        A and B for each function, or two empty arrays.
    report : dict
        What `fit_report_` shows.
    """

    kernel: Kernel
    shape: tuple[int, ...]
    support: Array
    vectors: Matrix
    n_support: Array
    dual_coef: Matrix
    intercept: Floats
    iterations: Array
    w: Floats | None = None
    classes: Array | None = None
    class_weights: Floats | None = None
    label_order: Array | None = None
    squared_norms: Floats | None = None
    sigmoids: tuple[Floats, Floats] = field(default_factory=lambda: (np.empty(0), np.empty(0)))
    report: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def from_table(cls, kernel: Kernel, X: Matrix, plan: FitPlan, table: FunctionTable) -> "FittedSVM":
        """Lay out a function for each of the plan's subproblems."""
        support, n_support = _support(plan, table.coef)
        dual_coef, figures = table.coef.take(support, axis=1), table.figures
        if kernel.is_precomputed:
            vectors = np.empty((0, 0))
        elif isinstance(X, np.ndarray):
            vectors = X.take(support, axis=0)
            vectors = vectors.astype(np.float64) if vectors.dtype == np.float32 else vectors
        elif sp.issparse(X):
            # SciPy's own indexing would take a quarter of the time of a small fit.
            vectors = with_arrays(X, *Points(X).take(support, X.indptr.dtype), (len(support), X.shape[1]))
            dual_coef = compressed(dual_coef, X)
        else:
            vectors = as_given(X[support])
        intercept, iterations = figures[:, INTERCEPT].copy(), figures[:, ITERATIONS].astype(np.int64)
        fitted = cls(kernel, X.shape, support.astype(np.int32), vectors, n_support, dual_coef, intercept, iterations)
        if table.w:
            fitted.w = np.array([table.w[index] for index in range(len(figures))])
        if plan.classes is not None:
            fitted.classes, fitted.class_weights = plan.classes, plan.class_weights
            fitted.squared_norms = figures[:, SQUARED_NORM].copy()
        if table.has_sigmoids:
            fitted.sigmoids = figures[:, SIGMOID_A].copy(), figures[:, SIGMOID_B].copy()
        return fitted

    @classmethod
    def of(cls, estimator: Estimator) -> "FittedSVM":
        """Read a fitted SVM estimator."""
        require_fit(estimator)
        return cls.from_attributes(estimator.__getstate__())

    @classmethod
    def from_attributes(cls, attributes: Mapping[str, Any]) -> "FittedSVM":
        """Read what `attributes` returned, and a user may since have edited."""
        classes, dual_coef = attributes.get("classes_"), attributes["dual_coef_"]
        sign = _shown_sign(classes)
        fitted = cls(
            kernel_from_dict(attributes["_kernel"]),
            attributes["shape_fit_"],
            attributes["support_"],
            attributes["support_vectors_"],
            attributes["n_support_"],
            sign * (dual_coef if sp.issparse(dual_coef) else np.asarray(dual_coef)),
            sign * np.ravel(attributes["intercept_"]),
            np.ravel(attributes["n_iter_"]),
            attributes["_coef"],
            report=attributes["fit_report_"],
        )
        if classes is not None:
            fitted.classes, fitted.class_weights = np.asarray(classes), attributes["class_weight_"]
            fitted.label_order, fitted.squared_norms = attributes.get("label_order_"), attributes["_squared_norms"]
            fitted.sigmoids = attributes["probA_"], attributes["probB_"]
        return fitted

    def attributes(self) -> dict[str, Any]:
        """Return an estimator's fitted attributes. Pickles and model files hold them, so no name may change."""
        sign = _shown_sign(self.classes)
        shown = {
            "support_": self.support,
            "support_vectors_": self.vectors,
            "n_support_": self.n_support,
            "dual_coef_": _times(sign, self.dual_coef),
            "intercept_": sign * self.intercept,
            "shape_fit_": self.shape,
            "fit_status_": int(not self.report.get("converged", True)),
            "fit_report_": self.report,
            "_kernel": self.kernel.as_dict(),
            "_coef": self.w,
        }
        if self.classes is None:
            return shown | {"n_iter_": int(self.iterations[0])}
        if self.label_order is not None:
            shown["label_order_"] = self.label_order
        return shown | {
            "n_iter_": self.iterations,
            "classes_": self.classes,
            "class_weight_": self.class_weights,
            "probA_": self.sigmoids[0],
            "probB_": self.sigmoids[1],
            "_squared_norms": self.squared_norms,
        }

    def coefficients(self) -> Any:
        """Return a CSR matrix with a row for each function and a column for each support vector."""
        laid_out = as_csr(self.dual_coef)
        if self.classes is None or laid_out.shape[0] == len(self.intercept):
            return laid_out
        n_classes, columns = len(self.classes), laid_out.indices
        rows = np.arange(laid_out.shape[0]).repeat(np.diff(laid_out.indptr))
        pairs = pairs_of_coefficients(np.arange(n_classes).repeat(self.n_support).take(columns), rows, n_classes)
        return sp.csr_array((laid_out.data, (pairs, columns)), (n_classes * (n_classes - 1) // 2, laid_out.shape[1]))

    def coefficients_by_row(self, rows: Array, n_rows: int) -> Any:
        """Return `coefficients` in a matrix of `n_rows` columns, given the column of each support vector.

        Those whose column is past the end are left out.
        """
        entries = self.coefficients().tocoo()
        columns = rows[entries.col]
        kept = columns < n_rows
        return sp.csr_array((entries.data[kept], (entries.row[kept], columns[kept])), (entries.shape[0], n_rows))

    def weight_vectors(self) -> Matrix:
        """Return w for each function of a linear kernel. The stored `w` serves unless the coefficients were edited."""
        coefficients, vectors = self.coefficients(), self.vectors
        rebuilt = _sparse_product(coefficients, vectors) if sp.issparse(vectors) else coefficients @ vectors
        if self.w is None or self.w.shape != rebuilt.shape:
            return rebuilt
        rounding = SAME_WEIGHTS * abs(coefficients).sum(axis=1) * (abs(vectors).max() if vectors.shape[0] else 0)
        return self.w if (np.abs(self.w - rebuilt).max(axis=1) <= rounding).all() else rebuilt

    def shown_weight_vectors(self) -> Matrix:
        """Return `weight_vectors` with scikit-learn's sign."""
        return _shown_sign(self.classes) * self.weight_vectors()

    def expansion(self) -> Expansion:
        """Return the functions in the form that is fastest to evaluate."""
        centres = self.support if self.kernel.is_precomputed else self.vectors
        if self.kernel.is_linear and (self.w is not None or not _outgrow(len(self.intercept), centres)):
            return LinearExpansion(self.weight_vectors(), self.intercept)
        return Expansion(self.kernel, centres, self.coefficients(), self.intercept)

    def model(self, readout: Readout) -> FittedModel:
        """Return the model that predicts with these functions."""
        order = None if self.label_order is None else np.searchsorted(readout.labels, self.label_order)
        return FittedModel(self.expansion(), readout, self.sigmoids if len(self.sigmoids[0]) else None, order)


def _shown_sign(classes: Array | None) -> float:
    return -1.0 if classes is not None and len(classes) == 2 else 1.0


def _times(sign: float, values: Matrix) -> Matrix:
    """Return a signed copy. For a CSR matrix, SciPy's own product would take a tenth of a small fit."""
    if getattr(values, "format", None) != "csr":
        return sign * values
    return with_arrays(values, sign * values.data, values.indices.copy(), values.indptr.copy())


def _support(plan: FitPlan, coef: Floats) -> tuple[Indices, Array]:
    """Return the support vectors' rows, grouped by class, and their number in each class."""
    is_support = coef[0] != 0 if len(coef) == 1 else np.asarray(coef.any(axis=0))
    if not isinstance(pairs := plan.subproblems, Pairs):
        (support,) = is_support.nonzero()
        return support, np.array([len(support)], np.int32)
    support, starts = pairs.by_class(is_support)
    return support, (starts[1:] - starts[:-1]).astype(np.int32)


def _outgrow(n_functions: int, vectors: Matrix) -> bool:
    """Tell whether weight vectors could be far larger than the support vectors, as for many classes."""
    n_values = vectors.nnz if sp.issparse(vectors) else vectors.size
    return n_functions > MANY_FUNCTIONS and n_functions * vectors.shape[1] > n_values


def _sparse_product(weights: Any, X: Any) -> Any:
    """Return ``weights @ X`` in canonical CSR form, with no work in proportion to the width of X."""
    columns, narrow = np.unique(X.indices, return_inverse=True)
    product = weights @ sp.csr_array((X.data, narrow, X.indptr), shape=(X.shape[0], max(1, len(columns))))
    product.sum_duplicates()
    return sp.csr_array((product.data, columns[product.indices], product.indptr), shape=(weights.shape[0], X.shape[1]))
