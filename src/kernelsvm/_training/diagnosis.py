"""Why a fit fell short, in words."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from kernelsvm._kernels.matrix import KernelMatrix
from kernelsvm._training.scheduler import Function
from kernelsvm._types import Matrix

OUT_OF_SCALE = 100  # times the typical column, or times 1
COLUMNS_NAMED = 5


def explain(estimator: Any, K: KernelMatrix, functions: Sequence[Function], names: Sequence[str] | None) -> str:
    """Describe the worst of the functions that are not optimal."""
    troubled = [function for function in functions if function.trouble]
    worst = max(troubled, key=lambda function: (function.trouble == "no margin", function.gap))
    name = type(estimator).__name__
    where = f" for {len(troubled)} of {len(functions)} class pairs" if len(functions) > 1 else ""
    if worst.trouble == "no margin":
        return (
            f"{name} found no margin{where} (gap {worst.gap:.2g}): at nu={estimator.nu:g} the classes overlap so much "
            "that the best decision function is constant, and predictions are arbitrary. Raise nu or change the kernel."
        )
    if worst.trouble == "rounding":
        stop, remedy = "reached the limit of floating point", "Raise tol" + ", or lower C" * hasattr(estimator, "C")
    elif worst.iterations == estimator.max_iter:
        stop, remedy = f"stopped at max_iter={estimator.max_iter}", "Raise max_iter"
    else:
        stop, remedy = f"stopped at max_time={estimator.max_time} s", "Raise max_time"
    unsure = ", and rounding error could hide a larger one" if worst.gap <= estimator.tol else ""
    return (
        f"{name} {stop}{where} with a gap of {worst.gap:.2g} (tol={estimator.tol:g}){unsure}. "
        f"The model is usable, but may not be optimal. {_likely_cause(K, names)}{remedy}."
    )


def _likely_cause(K: KernelMatrix, names: Sequence[str] | None) -> str:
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
        columns, inverse = np.unique(X.indices, return_inverse=True)
        sizes = np.zeros(len(columns))
        np.maximum.at(sizes, inverse, np.abs(X.data))
    return columns[sizes > 0], sizes[sizes > 0]
