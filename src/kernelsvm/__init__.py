"""Fast, exact support vector machines and ridge regression."""

from ._exceptions import ConvergenceWarning, NotFittedError, NotSeparableError

__version__ = "0.1.0"

__all__ = [
    "ConvergenceWarning",
    "NotFittedError",
    "NotSeparableError",
]
