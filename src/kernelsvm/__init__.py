"""Fast, exact support vector machines and ridge regression.

The folders of this package are layers, which docs/architecture.md maps. The algorithm is in _smo.pyx.
"""

from typing import TYPE_CHECKING

from ._runtime.imports import import_late
from ._version import __version__ as __version__

if TYPE_CHECKING:
    from ._deploy.compress import compress
    from ._deploy.from_sklearn import from_sklearn
    from ._deploy.predictor import Predictor, get_include
    from ._deploy.to_sklearn import to_sklearn
    from ._exceptions import ConvergenceWarning, NotFittedError, NotSeparableError
    from ._search._search_cv import KernelSearchCV
    from .io._libsvm_models import dump_libsvm_model, load_libsvm_model
    from .io._models import load_model, save_model
    from .io._svmlight import dump_svmlight_file, load_svmlight_file, load_svmlight_files
    from .ridge._classifier import RidgeClassifier, RidgeClassifierCV
    from .ridge._kernel_ridge import KernelRidge
    from .ridge._ridge import Ridge
    from .ridge._ridge_cv import RidgeCV
    from .svm._linear import LinearSVC, LinearSVR
    from .svm._one_class import OneClassSVM
    from .svm._svc import SVC, NuSVC
    from .svm._svr import SVR, NuSVR

__all__ = [
    "SVC",
    "SVR",
    "ConvergenceWarning",
    "KernelRidge",
    "KernelSearchCV",
    "LinearSVC",
    "LinearSVR",
    "NotFittedError",
    "NotSeparableError",
    "NuSVC",
    "NuSVR",
    "OneClassSVM",
    "Predictor",
    "Ridge",
    "RidgeCV",
    "RidgeClassifier",
    "RidgeClassifierCV",
    "compress",
    "dump_libsvm_model",
    "dump_svmlight_file",
    "from_sklearn",
    "get_include",
    "load_libsvm_model",
    "load_model",
    "load_svmlight_file",
    "load_svmlight_files",
    "save_model",
    "to_sklearn",
]

# Each name is loaded on first use, so that a program pays only for the parts that it needs.
_HOMES = {
    "ConvergenceWarning": "_exceptions",
    "NotFittedError": "_exceptions",
    "NotSeparableError": "_exceptions",
    "SVC": "svm._svc",
    "NuSVC": "svm._svc",
    "SVR": "svm._svr",
    "NuSVR": "svm._svr",
    "OneClassSVM": "svm._one_class",
    "LinearSVC": "svm._linear",
    "LinearSVR": "svm._linear",
    "Ridge": "ridge._ridge",
    "RidgeCV": "ridge._ridge_cv",
    "RidgeClassifier": "ridge._classifier",
    "RidgeClassifierCV": "ridge._classifier",
    "KernelRidge": "ridge._kernel_ridge",
    "KernelSearchCV": "_search._search_cv",
    "load_model": "io._models",
    "save_model": "io._models",
    "load_libsvm_model": "io._libsvm_models",
    "dump_libsvm_model": "io._libsvm_models",
    "load_svmlight_file": "io._svmlight",
    "load_svmlight_files": "io._svmlight",
    "dump_svmlight_file": "io._svmlight",
    "to_sklearn": "_deploy.to_sklearn",
    "from_sklearn": "_deploy.from_sklearn",
    "compress": "_deploy.compress",
    "Predictor": "_deploy.predictor",
    "get_include": "_deploy.predictor",
}

if not TYPE_CHECKING:  # type checkers would otherwise accept any name

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return globals().setdefault(name, getattr(import_late(f"{__name__}.{_HOMES[name]}"), name))


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
