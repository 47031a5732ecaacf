"""Export a model in either format to ONNX. It needs the extra: pip install kernelsvm[onnx]."""

import argparse

from kernelsvm._cli._files import check_output, read_any_model
from kernelsvm._cli._report import caution
from kernelsvm._runtime.imports import import_late
from kernelsvm.io._streams import writing


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the options."""
    parser.add_argument("model_file")
    parser.add_argument("output_file", help="such as model.onnx")
    meaning = "the type of the input and of the real outputs (default float32)"
    parser.add_argument("--dtype", choices=("float32", "float64"), default="float32", help=meaning)


def run(arguments: argparse.Namespace) -> None:
    """Write the ONNX file."""
    check_output(arguments.output_file, arguments.model_file)
    model = read_any_model(arguments.model_file)
    try:
        to_onnx = import_late("kernelsvm.onnx").to_onnx
    except ModuleNotFoundError as error:
        raise ValueError(str(error)) from None
    exported = to_onnx(model, dtype=arguments.dtype)
    columns = getattr(model, "table_", {}).get("columns", ())
    if any(column["kind"] == "category" or column["fill"] is not None for column in columns):
        names = ", ".join(getattr(model, "feature_names_in_", ())) or "those of training"
        caution(
            f"--one-hot and --fill are not exported; X must be encoded and filled already, with the columns {names}"
        )
    with writing(arguments.output_file) as stream:
        stream.write(exported.SerializeToString())
