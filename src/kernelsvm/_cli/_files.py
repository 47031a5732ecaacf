"""Where the command line writes, and its model files."""

import os
import sys
from io import BytesIO
from typing import Any, TextIO

import numpy as np

from kernelsvm._cli._columns import Column, TableOptions
from kernelsvm._cli._data import Data
from kernelsvm._cli._features import feature_names
from kernelsvm.io._container import MAGIC
from kernelsvm.io._libsvm_models import dump_libsvm_model, libsvm_obstacle, read_libsvm_model
from kernelsvm.io._models import read_model, save_model
from kernelsvm.io._scaled import ScaledModel
from kernelsvm.io._scaling import Ranges
from kernelsvm.io._streams import reading

FORMATS = ("libsvm", "kernelsvm")


def check_output(path: str, *inputs: str) -> None:
    """Refuse, before any long work, an output that has no folder or would replace an input."""
    if os.path.isdir(path):
        raise ValueError(f"{path} is a folder")
    if not os.path.isdir(os.path.dirname(path) or "."):
        raise ValueError(f"{path}: its folder does not exist")
    if any(is_same_file(path, sys.stdin if other == "-" else other) for other in inputs):
        raise ValueError(f"{path} is also an input, and would be overwritten")


def is_same_file(path: str, other: str | TextIO) -> bool:
    """Tell whether a regular file is at `path`, and is the one at another path or behind a standard stream."""
    try:
        theirs = os.stat(other if isinstance(other, str) else other.fileno())
        return os.path.isfile(path) and os.path.samestat(os.stat(path), theirs)
    except OSError:
        return False


def default_model_path(data_path: str) -> str:
    """As svm-train has it: the data file's name and ".model", in the current folder."""
    return ("stdin" if data_path == "-" else os.path.basename(data_path)) + ".model"


def write_model(
    model: Any, path: str, data: Data, *, ranges: Ranges | None = None, file_format: str | None = None
) -> str | None:
    """Save a model that was fitted to `data`, or to `data` scaled by `ranges`, so that `predict` takes raw files.

    Without a `file_format`, LIBSVM's is used unless it would lose something. That is then named in the result.
    """
    names, kinds = feature_names(data.columns), {column.kind for column in data.columns}
    is_recoded = "category" in kinds or any(column.fill is not None for column in data.columns)
    has_steps = is_recoded or "dropped" in kinds or data.encoding is not None
    obstacle = "scaling ranges" if ranges else "--one-hot or --fill" if is_recoded else libsvm_obstacle(model)
    if obstacle and file_format == "libsvm":
        raise ValueError(f"LIBSVM's model format cannot hold {obstacle}; use --format kernelsvm")
    obstacle = obstacle or ("column names" if names else "--drop or --encoding" if has_steps else None)
    model = ScaledModel.of(model, ranges) if ranges else model
    if data.first_index == 0:
        model.first_index_ = 0
    if file_format == "libsvm" or not (file_format or obstacle):
        dump_libsvm_model(model, path)
        return None
    if names:
        model.feature_names_in_ = np.array(names, dtype=object)
    if has_steps:
        model.table_ = {"encoding": data.encoding, "columns": [column._asdict() for column in data.columns]}
    save_model(model, path)
    return None if file_format else obstacle


def as_in_training(options: TableOptions, model: Any) -> TableOptions:
    """Add what a saved model knows of the table that it was trained on."""
    if table := getattr(model, "table_", None):
        columns = [Column(**fields) for fields in table["columns"]]
        return options._replace(encoding=options.encoding or table["encoding"], trained=columns)
    names = getattr(model, "feature_names_in_", ())
    return options._replace(trained=[Column(name, number) for number, name in enumerate(names, 1)])


def read_any_model(path: str) -> Any:
    """Load a model in either format."""
    with reading(path) as stream:
        content = stream.read()
    return (read_model if content.startswith(MAGIC) else read_libsvm_model)(BytesIO(content), path)
