"""What LIBSVM's -b 1 means for models without classes: an SVR's noise, and a one-class model's density marks."""

import numpy as np

from kernelsvm._types import Floats
from kernelsvm.io._libsvm_header import N_DENSITY_MARKS

# LIBSVM estimates the noise from this many folds, leaving out errors of more than this many standard deviations.
NOISE_FOLDS = 5
OUTLIER_DEVIATIONS = 5
# This is the probability of a row that is below every mark.
LEAST_PROBABILITY = 0.001


def laplace_scale(errors: Floats) -> Floats:
    """Return the scale of the Laplace distribution that fits a regression's held-out errors, as a vector of one."""
    sizes = np.abs(errors)
    return sizes[sizes <= OUTLIER_DEVIATIONS * np.sqrt(2) * sizes.mean()].mean(keepdims=True)


def density_marks(values: Floats) -> Floats | None:
    """Cut the training rows' decision values into bins, and return their middles (Que and Lin's binning by density).

    The outliers get half of the bins and the inliers the other half. With too few of either, there are no marks.
    """
    half = N_DENSITY_MARKS // 2
    outliers, inliers = np.sort(values[values < 0]), np.sort(values[values >= 0])
    if min(len(outliers), len(inliers)) < half:
        return None
    lower = outliers[np.arange(half, dtype=np.intp) * len(outliers) // half]
    upper = inliers[np.arange(1, half + 1, dtype=np.intp) * len(inliers) // half - 1]
    edges = np.concatenate([lower, [0], upper])
    return (edges[:-1] + edges[1:]) / 2


def inlier_probabilities(marks: Floats, values: Floats) -> Floats:
    """Return, for each decision value, the share of the marks that it has reached."""
    return np.clip(np.searchsorted(marks, values, side="right") / len(marks), LEAST_PROBABILITY, 1 - LEAST_PROBABILITY)
