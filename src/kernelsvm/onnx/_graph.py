"""ONNX nodes, written as calls that return the names of their results."""

from typing import Any

import numpy as np
import onnx

from kernelsvm._types import Array

# Every runtime of recent years has this set of standard operators.
OPSET = 13


class Graph:
    """Nodes and constants, whose names begin with `prefix` and whose real numbers have type `dtype`."""

    def __init__(self, prefix: str, dtype: Any) -> None:
        self.prefix, self.dtype = prefix, np.dtype(dtype)
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []

    def add(self, operator: str, *inputs: Any, n_outputs: int = 1, **attributes: Any) -> str:
        """Add a node, and return the name of its last output. An input is the name of a tensor, or a constant."""
        names = [value if isinstance(value, str) else self._constant(value) for value in inputs]
        output = f"{self.prefix}{operator}{len(self.nodes)}"
        outputs = [*(f"{output}_{number}" for number in range(1, n_outputs)), output]
        self.nodes.append(onnx.helper.make_node(operator, names, outputs, output, **attributes))
        return output

    def cast(self, tensor: str, dtype: Any) -> str:
        """Convert a tensor to another type."""
        return self.add("Cast", tensor, to=tensor_type(dtype))

    def row_sums(self, matrix: str, keepdims: bool = True) -> str:
        """Add up each row."""
        return self.add("ReduceSum", matrix, [1], keepdims=int(keepdims))

    def exact_constant(self, array: Array) -> str:
        """Add a constant that keeps its own type."""
        self.constants.append(onnx.numpy_helper.from_array(array, f"{self.prefix}constant{len(self.constants)}"))
        return self.constants[-1].name

    def _constant(self, value: Any) -> str:
        array = np.asarray(value)
        return self.exact_constant(array.astype(self.dtype if array.dtype.kind == "f" else np.int64))


def tensor_type(dtype: Any) -> int:
    """Return ONNX's number for a NumPy type."""
    return onnx.helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
