"""Export to ONNX. It needs the extra: ``pip install kernelsvm[onnx]``.

Importing this module also teaches skl2onnx our estimators, so that it can convert a Pipeline that ends in one.
"""

from importlib.util import find_spec

if not find_spec("onnx"):
    raise ModuleNotFoundError("Export to ONNX needs the onnx package: pip install kernelsvm[onnx]", name="onnx")

from kernelsvm.onnx._export import to_onnx

__all__ = ["to_onnx"]

if find_spec("skl2onnx"):
    from kernelsvm.onnx._skl2onnx import register_converters

    register_converters()
