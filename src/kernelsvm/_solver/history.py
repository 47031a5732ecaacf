"""What has been done to a K beta since it was computed afresh. That sets the error which it has gathered."""

from typing import NamedTuple


class History(NamedTuple):
    """The changes that have been added into K beta.

    Attributes
    ----------
    largest_change, path_length : float
        The largest of them and their root sum of squares, each measured in feature space. They set its rounding error.
    skipped_error : float
        A bound on the sum of the terms that were left out of any row as negligible.
    """

    largest_change: float = 0.0
    path_length: float = 0.0
    skipped_error: float = 0.0

    def times(self, factor: float) -> "History":
        """Return the history of a multiple of K beta."""
        return History(*(factor * value for value in self))
