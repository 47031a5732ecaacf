"""A model as plain arithmetic on a raw row, for the code that cannot call Python: `Predictor` and ONNX."""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from kernelsvm._deploy.parts import Affine, Parts
from kernelsvm._kernels.forms import as_form
from kernelsvm._kernels.functions import Kernel
from kernelsvm._kernels.matrix import KernelMatrix
from kernelsvm._prediction.libsvm_order import NEGLIGIBLE
from kernelsvm._prediction.readout import Readout
from kernelsvm._types import Floats, Indices, Matrix

# Centres that mix full columns with sparse ones are made dense, up to this width.
MOST_MIXED_FEATURES = 1000


class PlainModel(NamedTuple):
    """The functions ``weights @ K(centres, z) + intercept``, where K is the kernel's formula alone.

    Attributes
    ----------
    row_map : Affine
        Makes z from a raw row. It holds the saved scaling, any gamma for each feature, and any centring.
    unit_rows : bool
        Whether z is then scaled to length 1.
    kernel : Kernel
    centres : Matrix
        Mapped as z is.
    spread : float
        Gamma times the centres' largest norm.
    weights : CSR matrix of shape (n_outputs, n_centres)
    intercept : ndarray of shape (n_outputs,)
        With `weights`, it holds any scaling of the targets.
    readout : Readout
    order : ndarray
        The numbers of the labels, in the order in which they win ties.
    thresholds : ndarray
        For a vote among pairs, the least value of each output that votes for its pair's first class.
    """

    row_map: Affine
    unit_rows: bool
    kernel: Kernel
    centres: Matrix
    spread: float
    weights: Matrix
    intercept: Floats
    readout: Readout
    order: Indices
    thresholds: Floats

    @classmethod
    def of(cls, parts: Parts, job: str) -> "PlainModel":
        """Flatten a model, for the function named `job`."""
        model, d = parts.model, parts.n_features
        kernel, centres, weights = model.expansion.kernel, model.expansion.centres, model.expansion.weights
        if not kernel.is_builtin:
            raise ValueError(
                f"{job} needs a built-in kernel, and this {type(parts.estimator).__name__}'s is {kernel.name}."
            )
        if not centres.shape[0]:
            centres, weights = np.zeros((1, d)), sp.csr_array((weights.shape[0], 1))
        origin, factor, offset = parts.row_scaling or (np.zeros(d), np.ones(d), np.zeros(d))
        centres = centres.astype(np.float64)
        K = KernelMatrix(kernel, centres)
        centres = as_form(centres, K.sparse and (not K.parts or d > MOST_MIXED_FEATURES))
        if kernel.is_radial and not sp.issparse(centres):
            mean = centres.mean(axis=0)
            centres = centres - mean
            origin, offset = (origin, offset - mean) if parts.row_scaling else (mean, offset)
        if kernel.feature_gammas:
            factor, offset = kernel.embed(factor[None])[0], np.sign(offset) * kernel.embed(np.abs(offset)[None])[0]
        centres, intercept = kernel.embed(centres), model.expansion.intercept
        if parts.target_scaling:
            weights, intercept = weights * parts.target_scaling.factor, parts.target_scaling.apply(intercept)
        spread = kernel.gamma * float(norms_of(centres, kernel).max())
        order, thresholds = np.arange(len(model.readout.labels)), np.zeros(len(intercept))
        if model.libsvm_order is not None:
            # LIBSVM gives a value of zero to the class that comes later in its order.
            order, (first, second) = model.libsvm_order, np.triu_indices(len(order), 1)
            thresholds = np.where(np.argsort(order)[first] < np.argsort(order)[second], NEGLIGIBLE, -NEGLIGIBLE)
        row_map, unit_rows = Affine(origin, factor, offset), model.unit_rows or kernel.normalises
        return cls(row_map, unit_rows, kernel, centres, spread, weights, intercept, model.readout, order, thresholds)

    @property
    def shown_sign(self) -> float:
        """The sign that `decision_function` gives to the outputs. For two classes, it is positive for the second."""
        return -1.0 if self.readout.outputs == "pairs" and len(self.intercept) == 1 else 1.0


def norms_of(points: Matrix, kernel: Kernel) -> Floats:
    """Return each point's 1-norm or its squared 2-norm, as the kernel measures it."""
    terms = abs(points) if kernel.norm == 1 else points.multiply(points) if sp.issparse(points) else points**2
    return np.asarray(terms.sum(axis=1)).ravel()
