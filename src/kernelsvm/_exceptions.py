"""The errors and warnings that kernelsvm raises."""

import functools
import sys
import warnings
from pathlib import Path
from typing import Any


class ConvergenceWarning(UserWarning):
    """A fit ended with a usable model that is not optimal to ``tol``."""

    __module__ = "kernelsvm"


class DataConversionWarning(UserWarning):
    """The input was reshaped to the form that was expected."""


class WrongTypeError(TypeError, ValueError):
    """Input is of a type that cannot be used. scikit-learn raises `TypeError` for it, and we promise `ValueError`."""


class NotFittedError(ValueError, AttributeError):
    """An estimator was used before ``fit``."""

    __module__ = "kernelsvm"


class NotSeparableError(ValueError):
    """``C=inf`` cannot be met: no hard margin separates the classes, or no tube holds all the targets."""

    __module__ = "kernelsvm"


def catchable(ours: type) -> Any:
    """Return `ours`, made a subclass of scikit-learn's namesake too if the program has imported that."""
    theirs = getattr(sys.modules.get("sklearn.exceptions"), ours.__name__, None)
    return ours if theirs is None else _joined(ours, theirs)


@functools.cache
def _joined(ours: type, theirs: type) -> type:
    # Pickle cannot find a class made at run time, so instances travel as plain `ours`.
    members = {"__module__": ours.__module__, "__reduce__": lambda self: (ours, self.args)}
    return type(ours.__name__, (ours, theirs), members)


def warn(message: str, category: type[Warning] = ConvergenceWarning) -> None:
    """Warn at the first caller outside this package."""
    package, frame, level = str(Path(__file__).parent), sys._getframe(), 1
    while frame.f_back and frame.f_code.co_filename.startswith(package):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, catchable(category), stacklevel=level)
