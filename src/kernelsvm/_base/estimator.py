"""The scikit-learn estimator protocol, without scikit-learn.

Only the hooks that scikit-learn itself calls import it, so it is loaded by then.
"""

import copy
import inspect
import sys
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, ClassVar, Self, TypeVar

import numpy as np

from kernelsvm._base.parameters import COMMON_RULES, Rule
from kernelsvm._base.snapshot import Snapshot
from kernelsvm._base.validation import (
    as_objects,
    check_in_either_order,
    check_kernel_input,
    check_same_names,
    feature_names,
)
from kernelsvm._exceptions import NotFittedError, catchable, warn
from kernelsvm._kernels.functions import kernel_class
from kernelsvm._types import Matrix

if TYPE_CHECKING:
    from kernelsvm._prediction.model import FittedModel

E = TypeVar("E", bound="Estimator")

UNCHANGED = "$UNCHANGED$"  # scikit-learn's marker
# A fit sets these attributes only in some cases, so an earlier fit's must go. Those of a subclass are left alone.
OCCASIONAL = frozenset(
    {"n_features_in_", "feature_names_in_", "first_index_", "table_", "compression_report_"}
    | {"label_order_", "probA_", "density_marks_", "best_estimator_", "refit_time_"}
    | {"coef_", "dual_coef_", "X_fit_", "gamma_", "cv_results_"}
)


class Estimator:
    """Parameters, input checks and pickling for every estimator.

    `__dict__` holds only parameters and fitted attributes, as plain data. Prediction goes through the `FittedModel`
    that `_read_model` makes of them, which is kept apart until they change.

    A public estimator sets ``__module__ = "kernelsvm"``, so that its pickles name a path that never moves.
    """

    __slots__ = ("__dict__", "__weakref__", "_snapshot")

    _rules: ClassVar[dict[str, Rule]] = COMMON_RULES
    _defaults: ClassVar[dict[str, Any]]
    # These are the defaults of the library's own class, which need no check. A subclass may hide or change them.
    _valid_defaults: ClassVar[dict[str, Any]] = {}
    _snapshot: Snapshot | None
    n_features_in_: int

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        # The signature of a built-in method has to be parsed from text, which is slow.
        parameters = [] if cls.__init__ is object.__init__ else [*inspect.signature(cls.__init__).parameters.values()]
        named = [p for p in parameters[1:] if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]
        cls._defaults = {p.name: p.default for p in sorted(named, key=lambda p: p.name)}
        if cls.__module__.partition(".")[0] == "kernelsvm":
            cls._valid_defaults = cls._defaults

    def _set_initial(self, arguments: dict[str, Any]) -> None:
        """Store a constructor's arguments, given its `locals()`."""
        self.__dict__.update(arguments)
        del self.__dict__["self"]

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the parameters.

        Parameters
        ----------
        deep : bool, default=True
            Include those of nested estimators, as ``outer__inner``.

        Returns
        -------
        dict
        """
        params = {name: getattr(self, name) for name in self._defaults}
        for name, value in list(params.items()) if deep else ():
            if hasattr(value, "get_params") and not isinstance(value, type):
                params.update({f"{name}__{key}": inner for key, inner in value.get_params().items()})
        return params

    def set_params(self, **params: Any) -> Self:
        """Change parameters. They are checked by `fit`.

        Parameters
        ----------
        **params
            New values by name, with ``outer__inner`` for nested estimators.

        Returns
        -------
        self
        """
        known = self._defaults
        for key in sorted(params, key=lambda key: "__" in key):
            name, _, inner = key.partition("__")
            if name not in known:
                raise ValueError(f"Invalid parameter {name!r} for {type(self).__name__}; it has {', '.join(known)}.")
            if inner:
                getattr(self, name).set_params(**{inner: params[key]})
            else:
                setattr(self, name, params[key])
        return self

    def __repr__(self) -> str:
        shown = {name: repr(getattr(self, name)) for name in self._defaults}
        changed = (f"{name}={text}" for name, text in shown.items() if text != repr(self._defaults[name]))
        return f"{type(self).__name__}({', '.join(changed)})"

    @property
    def _repr_html_(self) -> Callable[[], str]:
        """scikit-learn's diagram for notebooks. It is absent unless that is in use, and set to show diagrams."""
        sklearn = sys.modules.get("sklearn")
        if sklearn is None or sklearn.get_config()["display"] != "diagram":
            raise AttributeError("_repr_html_ needs scikit-learn, with display='diagram'")
        return lambda: sklearn.utils.estimator_html_repr(self)

    def _repr_mimebundle_(self, **_: Any) -> dict[str, str]:
        return {"text/plain": repr(self)} | ({"text/html": self._repr_html_()} if hasattr(self, "_repr_html_") else {})

    def __getstate__(self) -> dict[str, Any]:
        return dict(self.__dict__)

    def __setstate__(self, state: dict[str, Any]) -> None:
        # A parameter that was added after the state was stored gets its default.
        defaults = {name: value for name, value in self._defaults.items() if value is not inspect.Parameter.empty}
        self.__dict__ = defaults | self.__dict__ | state

    def _check_params(self) -> None:
        for name, default in self._valid_defaults.items():
            value = getattr(self, name, default)
            if value is not default and (rule := self._rules.get(name)) and not rule.allows(value):
                raise ValueError(
                    f"The {name!r} parameter of {type(self).__name__} must be {rule.wording}, not {value!r}."
                )

    def _replace_fit(self, given: Any, X: Matrix, **fitted: Any) -> Self:
        """Swap any earlier fit for this one, made from the input `given`, checked as X.

        This comes last in `fit`, so a fit that fails or is interrupted changes nothing. The swap is one assignment,
        so a thread that is predicting meanwhile sees all of the old fit or all of the new.
        """
        state = self.__dict__ | fitted
        for name in OCCASIONAL.intersection(self.__dict__).difference(fitted):
            del state[name]
        if X.ndim == 2:
            state["n_features_in_"] = X.shape[1]
        if (names := feature_names(given)) is not None:
            state["feature_names_in_"] = names
        self.__dict__, self._snapshot = state, None
        return self

    def _require_fit(self) -> None:
        if not self.__sklearn_is_fitted__():
            raise catchable(NotFittedError)(f"This {type(self).__name__} is not fitted yet. Call fit first.")

    def _read_model(self, attributes: Mapping[str, Any]) -> "FittedModel":
        """Make the model that the fitted attributes and parameters describe. Read them only from `attributes`."""
        raise NotImplementedError

    def _model(self, state: dict[str, Any]) -> "FittedModel":
        snapshot = getattr(self, "_snapshot", None)
        if snapshot is None or not snapshot.is_current(state):
            self._require_fit()
            self._snapshot = snapshot = Snapshot(state, self._read_model)
        return snapshot.model

    def _model_and_queries(self, X: Any) -> tuple["FittedModel", Matrix]:
        """Return the fitted model, and X checked against the same fit."""
        state = self.__dict__
        model = self._model(state)
        return model, self._check_queries(X, state, model.reads_columns)

    def _check_queries(self, given: Any, state: dict[str, Any], either_order: bool = False) -> Matrix:
        """Check the X given to a fitted estimator whose `__dict__` is `state`."""
        name = type(self).__name__
        if "feature_names_in_" in state:
            if (names := feature_names(given)) is None:
                warn(f"X does not have valid feature names, but {name} was fitted with feature names", UserWarning)
            else:
                check_same_names(names, state["feature_names_in_"])
        X = check_in_either_order(given) if either_order else _check_as_in_fit(given, state)
        if X.ndim == 2 and X.shape[1] != (width := state.get("n_features_in_", X.shape[1])):
            raise ValueError(f"X has {X.shape[1]} features, but {name} is expecting {width} features as input.")
        return X

    def __sklearn_is_fitted__(self) -> bool:
        return "n_features_in_" in self.__dict__

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import InputTags, Tags, TargetTags

        pairwise = kernel_class(getattr(self, "kernel", None)).is_precomputed
        inputs = InputTags(sparse=not pairwise, pairwise=pairwise)
        return Tags(estimator_type=None, target_tags=TargetTags(required=False), input_tags=inputs)

    def _more_tags(self) -> dict[str, Any]:
        """Tell scikit-learn before 1.6 whether a fold must take columns of X as well as rows."""
        return {"pairwise": kernel_class(getattr(self, "kernel", None)).is_precomputed}

    def __sklearn_clone__(self) -> Self:
        from sklearn.base import clone

        unfitted = type(self)(**{name: clone(value, safe=False) for name, value in self.get_params(deep=False).items()})
        if "_weight_requests" in self.__dict__:
            unfitted._weight_requests = dict(self._weight_requests)
        return unfitted

    def get_metadata_routing(self) -> Any:
        """Tell scikit-learn's metadata routing which methods want ``sample_weight``.

        Returns
        -------
        sklearn.utils.metadata_routing.MetadataRequest
        """
        from sklearn.utils.metadata_routing import MetadataRequest

        request = MetadataRequest(owner=type(self).__name__)
        for method in ("fit", "score"):
            if hasattr(self, method):
                alias = self.__dict__.get("_weight_requests", {}).get(method)
                getattr(request, method).add_request(param="sample_weight", alias=alias)
        return request

    def set_fit_request(self, *, sample_weight: bool | str | None = UNCHANGED) -> Self:
        """Ask scikit-learn's metadata routing to pass ``sample_weight`` to `fit`.

        Parameters
        ----------
        sample_weight : bool, str or None
            Whether it is wanted, or the name under which it is given. With None, passing it is an error.

        Returns
        -------
        self
        """
        return self._request_weights("fit", sample_weight)

    def _request_weights(self, method: str, alias: bool | str | None) -> Self:
        if alias != UNCHANGED:
            self._weight_requests: dict[str, Any] = {**self.__dict__.get("_weight_requests", {}), method: alias}
        return self


def _check_as_in_fit(X: Any, state: dict[str, Any]) -> Matrix:
    """Check X for the kernel that was fitted, which the parameter may no longer name."""
    if "_kernel" not in state:
        return check_kernel_input(X, None)
    function = state["_kernel"]["function"]
    if function and isinstance(X, list | tuple):
        known: Any = state.get("support_vectors_", state.get("X_fit_"))
        # If the fit took objects, so must this batch, even if its lists happen to be of one length.
        X = as_objects(X) if np.ndim(known) == 1 and known.dtype == object else X
    return check_kernel_input(X, function or state["_kernel"]["name"])


# The layers above the estimators use these functions, and never an estimator's private members.


def fitted_model(estimator: Estimator) -> "FittedModel":
    """Return what a fitted estimator predicts with. It shares arrays with the estimator's attributes."""
    model = estimator._model(estimator.__dict__)
    model.expansion.check_edits()
    return model


def kernel_of(estimator: Any) -> Any:
    """Return the `kernel` parameter, which the linear SVMs do without."""
    return getattr(estimator, "kernel", "linear")


def require_fit(estimator: Estimator) -> None:
    """Raise `NotFittedError` unless the estimator is fitted."""
    estimator._require_fit()


def check_params(estimator: Estimator) -> None:
    """Raise `ValueError` if a parameter is not valid."""
    estimator._check_params()


def replace_fit(estimator: E, given: Any, X: Matrix, attributes: dict[str, Any]) -> E:
    """Give an estimator the fitted attributes of a fit to `given`, which was checked as X."""
    return estimator._replace_fit(given, X, **attributes)


def with_params(estimator: Any, params: dict[str, Any]) -> Any:
    """Return an unfitted copy of the estimator, with other parameters and a random generator of its own."""
    clone = type(estimator)(**estimator.get_params(deep=False)).set_params(**params)
    if isinstance(getattr(clone, "random_state", None), np.random.RandomState | np.random.Generator):
        clone.random_state = copy.deepcopy(clone.random_state)
    return clone


def without_feature_names(estimator: E) -> E:
    """Return a shallow copy for rows whose column names have been checked already."""
    unnamed = copy.copy(estimator)
    vars(unnamed).pop("feature_names_in_", None)
    return unnamed
