"""Saving and loading estimators in kernelsvm's own format."""

import inspect
from typing import IO, Any

from kernelsvm._base.estimator import Estimator, check_params, require_fit
from kernelsvm._exceptions import warn
from kernelsvm.io._container import read_container, write_container
from kernelsvm.io._fields import check_fields
from kernelsvm.io._schema import SCHEMAS
from kernelsvm.io._streams import File, file_name, reading, writing
from kernelsvm.io._values import Decoder, Encoder

# These may be live objects, such as generators, splitters and scorers, but a fitted model predicts without them.
FIT_ONLY_PARAMETERS = ("random_state", "cv", "scoring")

# Python and NumPy raise these on JSON that is well formed but has the wrong structure.
MALFORMED = (TypeError, LookupError, AttributeError, ArithmeticError, RecursionError)


def save_model(model: Any, path: File) -> None:
    """Save a fitted estimator as plain data, which later releases can load.

    Parameters
    ----------
    model : estimator
        Any fitted kernelsvm estimator whose kernel is not a callable.
    path : str, path-like or binary file object
        A path is replaced atomically, and compressed if it ends in .gz, .bz2 or .xz.

    Raises
    ------
    ValueError
        If the model is not fitted, or holds anything but plain data.

    Examples
    --------
    >>> from io import BytesIO
    >>> from kernelsvm import SVC, load_model, save_model
    >>> file = BytesIO()
    >>> save_model(SVC().fit([[0], [1]], ["no", "yes"]), file)
    >>> load_model(BytesIO(file.getvalue())).predict([[0.9]]).tolist()
    ['yes']
    """
    if not isinstance(model, Estimator):
        raise ValueError(f"save_model takes a kernelsvm estimator and then a path, but got {type(model).__name__}.")
    require_fit(model)
    encoder = Encoder(_describe)
    try:
        tree = encoder.encode(model)
    except ValueError as error:
        raise ValueError(f"This {type(model).__name__} cannot be saved: {error}") from None
    with writing(path) as stream:
        write_container(stream, tree, encoder.arrays)


def load_model(path: File) -> Any:
    """Load what `save_model` saved. The file is checked in full, and nothing in it is run.

    Parameters
    ----------
    path : str, path-like or binary file object

    Returns
    -------
    estimator
        Fitted, and with the predictions of the one that was saved.

    Raises
    ------
    ValueError
        If the file is truncated, inconsistent or from a later version of the format.
    """
    with reading(path) as stream:
        return read_model(stream, file_name(path))


def read_model(stream: IO[bytes], name: str) -> Estimator:
    """Load a model from an open file, which errors call `name`."""
    try:
        tree, arrays = read_container(stream)
        model = Decoder(arrays, _build).decode(tree)
    except ValueError as error:
        raise ValueError(f"{name}: {error}") from None
    except MALFORMED as error:
        raise ValueError(f"{name}: the header is malformed ({type(error).__name__}: {error})") from None
    if not (isinstance(model, Estimator) and model.__sklearn_is_fitted__()):
        raise ValueError(f"{name}: the file holds no fitted estimator")
    return model


def _describe(model: Estimator) -> dict[str, Any]:
    name, state = type(model).__name__, model.__getstate__()
    if name not in SCHEMAS or SCHEMAS[name].kind is not type(model):
        raise ValueError(f"a model file holds kernelsvm's own estimators, and {name} is not one; use pickle")
    if callable(state.get("kernel")) or state.get("_kernel", {}).get("function"):
        raise ValueError("its kernel is a callable, and a model file holds no code; use kernel='precomputed' or pickle")
    parameters = model.get_params(deep=False)
    for key in FIT_ONLY_PARAMETERS:
        if not _is_plain(parameters.get(key)):
            warn(f"{key} is not plain data, so the saved {name} has the default. It predicts the same.", UserWarning)
            del parameters[key]
    fitted = {key: state[key] for key in SCHEMAS[name].fields if key in state}
    parts = {"class": name, "parameters": parameters, "fitted": fitted if model.__sklearn_is_fitted__() else None}
    # What could not be loaded is never written.
    _build(parts)
    return parts


def _is_plain(value: Any) -> bool:
    try:
        Encoder(_describe).encode(value)
    except ValueError:
        return False
    return True


def _build(parts: dict[str, Any]) -> Estimator:
    name, parameters, fitted = parts["class"], parts["parameters"], parts["fitted"]
    if name not in SCHEMAS:
        raise ValueError(f"the class {name!r} is unknown; the file may need a later release")
    kind, fields, check = SCHEMAS[name]
    if unknown := [key for key in parameters if key not in inspect.signature(kind).parameters]:
        raise ValueError(f"{name} has no parameter {unknown[0]!r}; the file may need a later release")
    model = kind(**parameters)
    if fitted is not None:
        check_params(model)
        check(fitted, check_fields(fields, fitted))
        model.__setstate__(fitted)
    return model
