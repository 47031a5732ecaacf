"""The first pass: what must be known of the whole data before any of it is fitted."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from kernelsvm._base.estimator import kernel_of
from kernelsvm._base.labels import check_labels
from kernelsvm._base.parameters import one_of
from kernelsvm._base.validation import check_weights
from kernelsvm._kernels.functions import kernel_class
from kernelsvm._kernels.gamma import moments, scale_gamma
from kernelsvm._training.plan import MAX_CLASSES
from kernelsvm._types import Array, Floats, Indices
from kernelsvm.dask._blocks import Blocks
from kernelsvm.dask._rows import Rows


class Survey(NamedTuple):
    """Facts about all the rows. Regression counts as having one class."""

    gamma: Any  # the estimator's parameter, but never "scale" where it matters
    classes: Array
    totals: Floats  # of each class's sample weights
    examples: Indices  # for each class, the number of its heaviest row
    row_bytes: float


class _Tally(NamedTuple):
    classes: Array
    totals: Floats
    examples: Indices
    heaviest: Floats
    mean: float
    variance: float
    nbytes: int


def survey(blocks: Blocks, estimator: Any, has_classes: bool = False) -> Survey:
    """Check every block, and pool what they hold."""
    gamma = getattr(estimator, "gamma", None)
    scales = "gamma" in kernel_class(kernel_of(estimator)).parameters and one_of("scale").allows(gamma)
    tallies = blocks.survey(partial(_tally, has_classes, scales))
    labels, totals, examples, heaviest, means, variances, sizes = zip(*tallies, strict=True)
    weights = np.array([part.sum() for part in totals])
    check_weights(weights, len(weights))
    if scales:
        between = moments(np.array(means)[:, None], weights)[1]
        gamma = scale_gamma(blocks.n_features, float(np.average(variances, weights=weights)) + between)
    pooled = check_labels(np.concatenate(labels), sum(map(len, labels)))
    classes, sums, best = _by_class(pooled, np.concatenate(totals), np.concatenate(heaviest))
    return Survey(gamma, classes, sums, np.concatenate(examples)[best], sum(sizes) / blocks.n_rows)


def _tally(has_classes: bool, scales: bool, block: Rows) -> _Tally:
    weights = block.weights
    classes, totals, best = _by_class(block.y if has_classes else np.zeros(len(weights), bool), weights, weights)
    if (count := np.count_nonzero(totals)) > MAX_CLASSES:  # a column of identifiers must not reach the client
        raise ValueError(
            f"y has at least {count:,} classes, but the limit is {MAX_CLASSES:,}. Is it a regression target?"
        )
    mean, variance = moments(block.X, weights) if scales and weights.any() else (0.0, 0.0)
    return _Tally(classes, totals, block.numbers[best], weights[best], mean, variance, block.nbytes)


def _by_class(labels: Array, weights: Floats, merits: Floats) -> tuple[Array, Array, Indices]:
    """Return the classes, the sum of the weights in each, and the position of each one's greatest merit."""
    order = np.argsort(-merits, kind="stable")
    classes, first, codes = np.unique(labels[order], return_index=True, return_inverse=True)
    return classes, np.bincount(codes, weights[order]), order[first]
