"""`compress`: the smallest model that is measured to agree with a larger one."""

import copy
import math
from numbers import Integral, Real
from typing import Any

import numpy as np

from kernelsvm._base.estimator import fitted_model
from kernelsvm._base.validation import check_kernel_input, check_matrix, check_same_names, feature_names
from kernelsvm._deploy.held_out import HeldOutRows
from kernelsvm._deploy.imitation import Imitation
from kernelsvm._deploy.parts import Parts
from kernelsvm._deploy.rebuild import (
    centre_classes,
    count_centres,
    ties_centres_to_pairs,
    with_centres,
    with_only_weights,
)
from kernelsvm._exceptions import warn
from kernelsvm._prediction.expansion import Expansion
from kernelsvm._types import Indices, Matrix
from kernelsvm.io._scaled import ScaledModel
from kernelsvm.io._scaling import scale_features

DATA_FILE_ATTRIBUTES = ("feature_names_in_", "first_index_", "table_")

# Half of the rows are held out, up to this many. They measure an agreement of 0.995 to within 0.0005.
MOST_HELD_OUT = 20_000
# Each function chooses among this many candidates, and moves to the next pool if it needs over a third of them.
POOL_SIZES = (1200, 2400, 4800)
CANDIDATES_PER_CENTRE = 3
ROWS_PER_CANDIDATE = 10
# The agreement is measured whenever the number of centres has grown by this factor.
GROWTH = 1.04
# The steps are longer while the disagreement is this many times too large.
FAR, FAST_GROWTH = 2, 1.25


def compress(model: Any, X: Any, *, agreement: float = 0.995, n_centers: int | None = None) -> Any:
    """Return a model with as few centres as keep an agreement with the original.

    The centres are chosen among the model's own, and weighted to imitate it on some rows of X. Other rows of X measure
    the agreement. Of a linear model, only its weights are left.

    Parameters
    ----------
    model : estimator
        Fitted, with any kernel but a precomputed one. A search gives its best estimator.
    X : array-like or sparse matrix of shape (n_samples, n_features)
        Some thousands of rows like those that will be predicted. They need no labels.
    agreement : float, default=0.995
        The share of equal labels or, for a regressor, the R squared against the original's predictions.
    n_centers : int, optional
        Keep at most this many centres, whatever agreement that gives.

    Returns
    -------
    estimator
        Of the same class, or an uncompressed copy if nothing smaller will do. Its ``compression_report_`` has
        "n_centers", "original_n_centers", the measured "agreement", and the "held_out_rows" that measured it.

    Examples
    --------
    >>> import numpy as np
    >>> from kernelsvm import SVR, compress
    >>> X = np.linspace(0, 6, 1000)[:, None]
    >>> small = compress(SVR(epsilon=0).fit(X, np.sin(X[:, 0]) + np.cos(300 * X[:, 0])), X)
    >>> len(small.support_) < 10, small.compression_report_["agreement"] > 0.995
    (True, True)
    """
    if isinstance(agreement, bool) or not (isinstance(agreement, Real) and 0 < agreement <= 1):
        raise ValueError(f"agreement must be a number in (0, 1], not {agreement!r}.")
    if n_centers is not None and (isinstance(n_centers, bool) or not isinstance(n_centers, Integral) or n_centers < 1):
        raise ValueError(f"n_centers must be None or a positive integer, not {n_centers!r}.")
    parts = Parts.of(model, "compress")
    estimator, kernel = parts.estimator, parts.model.expansion.kernel
    if kernel.is_precomputed:
        raise ValueError("compress cannot take a precomputed kernel, whose model holds no centres.")
    rows = _checked_rows(model, parts, X)
    order = np.random.default_rng(0).permutation(rows.shape[0])
    n_held_out = min(len(order) // 2, MOST_HELD_OUT)
    held_out = HeldOutRows(parts, rows[order[:n_held_out]])

    if kernel.is_linear:
        smaller = with_only_weights(estimator)
    elif found := _search(parts, rows, order[n_held_out:], held_out, float(agreement), n_centers):
        smaller = with_centres(estimator, *found)
    else:
        smaller = None
    result = copy.deepcopy(smaller or estimator)
    report = {
        "n_centers": count_centres(result),
        "original_n_centers": count_centres(estimator),
        "agreement": held_out.agreement(fitted_model(result).expansion).estimate if smaller else 1.0,
        "held_out_rows": n_held_out,
    }
    if isinstance(model, ScaledModel):
        scaled = copy.copy(model)
        scaled.estimator_, result = result, scaled
    # A search holds what the command line knows of its data file, and its best estimator does not.
    vars(result).update({name: getattr(model, name) for name in DATA_FILE_ATTRIBUTES if hasattr(model, name)})
    result.compression_report_ = report
    return result


def _checked_rows(model: Any, parts: Parts, X: Any) -> Matrix:
    """Return X as the estimator inside the model takes it."""
    if parts.feature_names is not None and (names := feature_names(X)) is not None:
        check_same_names(names, parts.feature_names)
    rows = check_kernel_input(X, parts.model.expansion.kernel.function)
    if rows.ndim == 2 and rows.shape[1] != parts.n_features:
        raise ValueError(f"X has {rows.shape[1]} features, but the model takes {parts.n_features}.")
    if rows.shape[0] < 4:
        raise ValueError(f"compress needs many rows, to fit on some and measure on others, but X has {rows.shape[0]}.")
    return check_matrix(scale_features(rows, model.ranges)) if isinstance(model, ScaledModel) else rows


def _search(
    parts: Parts, X: Matrix, fit_rows: Indices, held_out: HeldOutRows, agreement: float, n_centers: int | None
) -> tuple[Indices, Expansion] | None:
    """Return the numbers of the centres to keep and the functions on them, unless all are needed."""
    model, n_jobs = parts.model, getattr(parts.estimator, "n_jobs", None)
    total = model.expansion.centres.shape[0]
    if total <= (n_centers or 1):
        return None
    if n_centers is None and (reason := held_out.why_unmeasurable(agreement)):
        warn(f"The model was not compressed: {reason}", UserWarning)
        return None
    classes = centre_classes(parts.estimator) if ties_centres_to_pairs(parts.estimator) else None
    ranking = _rank_centres(model.expansion)
    # A pair of classes has only its share of the candidates and of the rows.
    shares = 1 if classes is None else len(model.readout.labels) / 2
    sizes = [math.ceil(size * shares) for size in POOL_SIZES]
    if n_centers is not None:
        sizes = [max(min(max(CANDIDATES_PER_CENTRE * n_centers, sizes[0]), sizes[-1]), n_centers)]
    for size in sizes:
        pool, rows = np.sort(ranking[:size]), X[fit_rows[: ROWS_PER_CANDIDATE * min(size, max(total, sizes[0]))]]
        imitation = Imitation(model, pool, classes, rows, model.values(rows, n_jobs), n_jobs)
        is_last = size >= min(total, sizes[-1])
        most = total - 1 if is_last else size // CANDIDATES_PER_CENTRE
        if n_centers is not None:
            imitation.grow(n_centers)
            return imitation.result()
        if (found := _grow_until_agreed(imitation, most, held_out, agreement)) or is_last:
            return found
    return None


def _grow_until_agreed(
    imitation: Imitation, most: int, held_out: HeldOutRows, agreement: float
) -> tuple[Indices, Expansion] | None:
    count = 1
    while True:
        is_exhausted = imitation.grow(count) < count
        found = imitation.result()
        reached = held_out.agreement(found[1]).lower_bound
        if reached >= agreement:
            return found
        if is_exhausted or count == most:
            return None
        growth = FAST_GROWTH if 1 - reached > FAR * (1 - agreement) else GROWTH
        count = min(math.ceil(count * growth), most)


def _rank_centres(expansion: Expansion) -> Indices:
    """Shuffle the centres so that those with large weights tend to come first."""
    sizes = np.asarray(abs(expansion.weights).sum(axis=0)).ravel()
    return np.argsort(-sizes / np.random.default_rng(0).exponential(size=len(sizes)), kind="stable")
