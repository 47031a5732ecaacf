"""A data frame that is indexed by row, as an array is, on its way to a callable kernel."""

import math
from typing import Any

from kernelsvm._types import Indices, Matrix


class FrameRows:
    """The rows of a pandas or Polars data frame."""

    ndim = 2

    def __init__(self, frame: Any) -> None:
        self.frame, self.shape, self.size = frame, frame.shape, math.prod(frame.shape)

    def __getitem__(self, rows: Indices | slice) -> "FrameRows":
        return FrameRows(getattr(self.frame, "iloc", self.frame)[rows])

    def copy(self) -> "FrameRows":
        """Return rows that later edits of the user's frame leave alone. A Polars frame calls this cloning."""
        return FrameRows(self.frame.copy() if hasattr(self.frame, "copy") else self.frame.clone())


def as_given(X: Matrix) -> Any:
    """Return checked rows in the form that the user gave."""
    return X.frame if isinstance(X, FrameRows) else X
