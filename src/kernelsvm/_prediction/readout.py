"""The rule that turns the values of a model's functions into predictions."""

from typing import Literal, NamedTuple

import numpy as np

from kernelsvm._prediction.votes import class_scores, count_votes
from kernelsvm._types import Array, Floats

INLIER_LABELS = np.array([1, -1], np.intp)


class Readout(NamedTuple):
    """What the outputs of an expansion stand for.

    Attributes
    ----------
    outputs : str
        "target": the one output is the prediction.
        "targets": each output predicts a target.
        "pairs": there is an output for each pair of classes, which votes for the pair's second class if it is negative.
        "classes": the class with the largest output wins. Two classes share one output, positive for the second.
        "labels": a row has each label whose output is positive.
        "inliers": the one output is negative for outliers.
    classes : ndarray or None
        The labels, for "pairs" and "classes".
    break_ties : bool
        Whether tied votes among pairs go to the most confident class, and not to the first.
    """

    outputs: Literal["target", "targets", "pairs", "classes", "labels", "inliers"]
    classes: Array | None = None
    break_ties: bool = False

    @property
    def labels(self) -> Array:
        """What a classifier or an outlier detector can predict."""
        return INLIER_LABELS if self.classes is None else self.classes

    def predictions(self, values: Floats) -> Array:
        """Return what `predict` gives, from the values of the outputs."""
        if self.outputs in ("target", "targets"):
            return self.decision_values(values)
        if self.outputs == "labels":
            return (values > 0).astype(int)
        if self.outputs == "classes":
            return self.labels[values.argmax(axis=1) if values.shape[1] > 1 else (values[:, 0] > 0).astype(np.intp)]
        return self.labels[(class_scores if self.break_ties else count_votes)(values).argmax(axis=1)]

    def decision_values(self, values: Floats) -> Floats:
        """Return what `decision_function` gives: a vector if there is one output, or else a column for each class."""
        if self.outputs == "pairs":
            # With two classes, scikit-learn shows the function that is positive for the second.
            return -values[:, 0] if values.shape[1] == 1 else class_scores(values)
        return values[:, 0] if values.shape[1] == 1 and self.outputs != "targets" else values
