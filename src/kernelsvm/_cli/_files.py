"""Where the command line writes, and its model files."""

import os
from io import BytesIO
from typing import Any

import numpy as np

from kernelsvm._cli._data import Data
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
    if os.path.isfile(path) and any(os.path.isfile(other) and os.path.samefile(path, other) for other in inputs):
        raise ValueError(f"{path} is also an input, and would be overwritten")


def default_model_path(data_path: str) -> str:
    """As svm-train has it: the data file's name and ".model", in the current folder."""
    return ("stdin" if data_path == "-" else os.path.basename(data_path)) + ".model"


def write_model(
    model: Any, path: str, data: Data, *, ranges: Ranges | None = None, file_format: str | None = None
) -> str | None:
    """Save a model that was fitted to `data`, or to `data` scaled by `ranges`, so that `predict` takes raw files.

    Without a `file_format`, LIBSVM's is used unless it would lose something. That is then named in the result.
    """
    obstacle = "scaling ranges" if ranges else libsvm_obstacle(model)
    if obstacle and file_format == "libsvm":
        raise ValueError(f"LIBSVM's model format cannot hold {obstacle}; use --format kernelsvm")
    obstacle = obstacle or ("column names" if data.feature_names else None)
    if file_format == "libsvm" or not (file_format or obstacle):
        dump_libsvm_model(model, path)
        return None
    model = ScaledModel.of(model, ranges) if ranges else model
    if data.feature_names:
        model.feature_names_in_ = np.array(data.feature_names, dtype=object)
    save_model(model, path)
    return None if file_format else obstacle


def read_any_model(path: str) -> Any:
    """Load a model in either format."""
    with reading(path) as stream:
        content = stream.read()
    return (read_model if content.startswith(MAGIC) else read_libsvm_model)(BytesIO(content), path)
