"""Fast, exact support vector machines and ridge regression."""

from ._exceptions import ConvergenceWarning, NotFittedError, NotSeparableError
from ._search._search_cv import KernelSearchCV
from .io._libsvm_models import dump_libsvm_model, load_libsvm_model
from .io._models import load_model, save_model
from .io._svmlight import dump_svmlight_file, load_svmlight_file
from .ridge._kernel_ridge import KernelRidge
from .ridge._ridge import Ridge
from .ridge._ridge_cv import RidgeCV
from .svm._one_class import OneClassSVM
from .svm._svc import SVC, NuSVC
from .svm._svr import SVR, NuSVR

__version__ = "0.1.0"

__all__ = [
    "SVC",
    "SVR",
    "ConvergenceWarning",
    "KernelRidge",
    "KernelSearchCV",
    "NotFittedError",
    "NotSeparableError",
    "NuSVC",
    "NuSVR",
    "OneClassSVM",
    "Ridge",
    "RidgeCV",
    "dump_libsvm_model",
    "dump_svmlight_file",
    "load_libsvm_model",
    "load_model",
    "load_svmlight_file",
    "save_model",
]

# Pickles and tracebacks then name the public path, which stays put when modules move.
for _name in __all__:
    if isinstance(globals()[_name], type):
        globals()[_name].__module__ = __name__
