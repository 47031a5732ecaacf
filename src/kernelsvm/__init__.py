"""Fast, exact support vector machines and ridge regression."""

from ._exceptions import ConvergenceWarning, NotFittedError, NotSeparableError
from .io._svmlight import dump_svmlight_file, load_svmlight_file

__version__ = "0.1.0"

__all__ = [
    "ConvergenceWarning",
    "NotFittedError",
    "NotSeparableError",
    "dump_svmlight_file",
    "load_svmlight_file",
]
