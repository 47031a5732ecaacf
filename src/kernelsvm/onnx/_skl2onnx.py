"""Converters that let skl2onnx take our estimators as steps of a Pipeline."""

from typing import Any

import numpy as np
import onnx
import skl2onnx
from skl2onnx.common import data_types

from kernelsvm._deploy.parts import Parts
from kernelsvm.io._schema import SCHEMAS
from kernelsvm.onnx._export import Output, build_graph
from kernelsvm.onnx._graph import OPSET, Graph

TENSOR_TYPES = {
    np.dtype(np.float32): data_types.FloatTensorType,
    np.dtype(np.float64): data_types.DoubleTensorType,
    np.dtype(np.int64): data_types.Int64TensorType,
    np.dtype(bool): data_types.BooleanTensorType,
    np.dtype(object): data_types.StringTensorType,
}


def register_converters() -> None:
    """Register every estimator that a model file can hold."""
    for name, schema in SCHEMAS.items():
        # The outputs are always tensors. Programs commonly ask for that, with zipmap=False.
        skl2onnx.update_registered_converter(
            schema.kind, f"Kernelsvm{name}", _set_shapes, _convert, parser=_parse, options={"zipmap": [False]}
        )


def _build(model: Any, X: Any, prefix: str) -> tuple[Graph, list[Output]]:
    dtype = np.float64 if isinstance(X.type, data_types.DoubleTensorType) else np.float32
    return build_graph(Parts.of(model, "skl2onnx"), X.full_name, np.dtype(dtype), prefix)


def _parse(scope: Any, model: Any, inputs: list[Any], custom_parsers: Any = None) -> Any:
    if len(inputs) != 1:
        raise ValueError(f"A {type(model).__name__} takes one matrix, but is given {len(inputs)} inputs.")
    operator = scope.declare_local_operator(skl2onnx.get_model_alias(type(model)), model)
    operator.inputs = inputs
    for output in _build(model, inputs[0], "")[1]:
        operator.outputs.append(scope.declare_local_variable(output.name, TENSOR_TYPES[np.dtype(output.dtype)]()))
    return operator.outputs


def _set_shapes(operator: Any) -> None:
    """Only now is the type of the input known, if an earlier step makes it."""
    for variable, output in zip(
        operator.outputs, _build(operator.raw_operator, operator.inputs[0], "")[1], strict=True
    ):
        variable.set_type(TENSOR_TYPES[np.dtype(output.dtype)](output.shape))


def _convert(scope: Any, operator: Any, container: Any) -> None:
    if container.target_opset < OPSET:
        raise ValueError(f"kernelsvm's estimators need target_opset={OPSET} or later.")
    graph, outputs = _build(operator.raw_operator, operator.inputs[0], f"{operator.onnx_name}_")
    for constant in graph.constants:
        # skl2onnx can copy a tensor of numbers, but not one of text.
        container.add_initializer(
            constant.name, constant.data_type, [*constant.dims], [*constant.string_data] or constant
        )
    for node in graph.nodes:
        attributes = {attribute.name: onnx.helper.get_attribute_value(attribute) for attribute in node.attribute}
        container.add_node(node.op_type, [*node.input], [*node.output], op_version=OPSET, name=node.name, **attributes)
    for variable, output in zip(operator.outputs, outputs, strict=True):
        name = scope.get_unique_operator_name("Identity")
        container.add_node("Identity", output.tensor, variable.full_name, op_version=OPSET, name=name)
