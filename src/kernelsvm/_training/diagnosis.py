"""Why a fit fell short, in words."""

from typing import Any

import numpy as np

from kernelsvm._kernels.functions import Kernel
from kernelsvm._kernels.matrix import KernelMatrix
from kernelsvm._training.decision_function import Status
from kernelsvm._training.formulations import Formulation
from kernelsvm._training.function_table import FunctionTable
from kernelsvm._training.options import SolverOptions
from kernelsvm._types import Array, Matrix

# A column is out of scale if it is this many times the typical column, or failing that, this many times 1.
OUT_OF_SCALE = 100
COLUMNS_NAMED = 5


def explain(
    table: FunctionTable,
    formulation: Formulation,
    options: SolverOptions,
    kernel: Kernel,
    X: Matrix,
    names: Array | None,
) -> str:
    """Describe the worst of the functions that are not optimal. `names` are those of the columns of X."""
    short, count = table.shortfalls, len(table.figures)
    status, gap, *_ = max(
        short, key=lambda q: (q.status == Status.NO_MARGIN, q.status != Status.UNCALIBRATED, q.kkt_gap)
    )
    name, tol = options.title, options.tol
    where = f" for {len(short)} of {count} class pairs" if count > 1 else ""
    if status == Status.NO_MARGIN:
        return (
            f"{name} found no margin{where} (gap {gap:.2g}): at nu={vars(formulation)['nu']:g} the classes overlap so "
            "much that the best decision function is constant, and predictions are arbitrary. "
            "Raise nu or change the kernel."
        )
    if status == Status.UNCALIBRATED:
        limits = {"max_time": options.max_time is not None, "max_iter": options.max_iter >= 0}
        limit = " or ".join(limit for limit, is_set in limits.items() if is_set)
        return (
            f"{name} stopped at {limit} in the folds for its probabilities{where}. The decision function is optimal, "
            f"but the probabilities may be too confident. Raise {limit}."
        )
    cause = _likely_cause(KernelMatrix(kernel, X, formulation.sums_to_zero), names)
    if status == Status.SAMPLED:
        return (
            f"{name} stopped at max_time={options.max_time} s{where}, and was fitted to a random sample of the rows. "
            f"The model is usable but not optimal, and its gap over all rows is unknown. {cause}Raise max_time."
        )
    looser = "Raise tol" + ", or lower C" * hasattr(formulation, "C")
    if status == Status.STALLED and not kernel.is_positive_definite:
        cause += "The kernel matrix may be indefinite or asymmetric, and then the solver can go round in circles. "
        looser += ", or use another kernel"
    stop, remedy = {
        Status.ROUNDING: ("reached the limit of floating point", looser),
        Status.STALLED: ("stopped making progress", looser),
        Status.OUT_OF_ITERATIONS: (f"stopped at max_iter={options.max_iter}", "Raise max_iter"),
        Status.OUT_OF_TIME: (f"stopped at max_time={options.max_time} s", "Raise max_time"),
    }[status]
    unsure = ", and rounding error could hide a larger one" if gap <= tol else ""
    worth = (
        "The model may be far from optimal"
        if status == Status.OUT_OF_ITERATIONS
        else "The model is usable, but may not be optimal"
    )
    return f"{name} {stop}{where} with a gap of {gap:.2g} (tol={tol:g}){unsure}. {worth}. {cause}{remedy}."


def _likely_cause(K: KernelMatrix, names: Array | None) -> str:
    if K.kernel.is_builtin:
        columns, sizes = _column_sizes(K.X)
        large = np.flatnonzero(sizes > OUT_OF_SCALE * np.median(sizes)) if len(sizes) else columns
        large = large if len(large) else np.flatnonzero(sizes > OUT_OF_SCALE)
        if len(large):
            worst = columns[large[np.argsort(-sizes[large])[:COLUMNS_NAMED]]]
            listed = ", ".join(str(column) if names is None else repr(names[column]) for column in worst)
            more = f" and {len(large) - len(worst)} more" * (len(large) > len(worst))
            subject = f"columns {listed}{more} are" if len(large) > 1 else f"column {listed} is"
            return f"Likely cause: {subject} far out of scale, with values up to {sizes.max():.2g}; standardise X. "
    largest = float(K.sqrt_diagonal.max()) ** 2
    return f"Likely cause: kernel values are as large as {largest:.2g}. " if largest > OUT_OF_SCALE**2 else ""


def _column_sizes(X: Matrix) -> tuple[Any, Any]:
    """Return the columns that are not all zero, and the largest magnitude in each."""
    if isinstance(X, np.ndarray):
        columns, sizes = np.arange(X.shape[1]), np.maximum(X.max(axis=0), -X.min(axis=0))
    else:
        # Sorting takes seconds on large data, so it is only for a matrix with more columns than values.
        is_thin = X.shape[1] > X.nnz
        columns, inverse = np.unique(X.indices, return_inverse=True) if is_thin else (np.arange(X.shape[1]), X.indices)
        sizes = np.zeros(len(columns))
        np.maximum.at(sizes, inverse, np.abs(X.data))
    return columns[sizes > 0], sizes[sizes > 0]
