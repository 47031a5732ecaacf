"""A whole model as an ONNX graph."""

import json
from typing import Any, NamedTuple

import numpy as np
import onnx
from numpy.typing import DTypeLike

from kernelsvm._deploy.parts import Parts
from kernelsvm._deploy.plain import PlainModel, norms_of
from kernelsvm._kernels.functions import in_float32_range
from kernelsvm._version import __version__
from kernelsvm.onnx._coupling import add_probabilities
from kernelsvm.onnx._graph import OPSET, Graph, tensor_type
from kernelsvm.onnx._readout import add_decision_values, add_labels, storable_labels
from kernelsvm.onnx._values import add_values

# Float32 serves inside the graph if its rounding is estimated at less than this share of the values' spread.
FLOAT32_ERROR = 1e-4
# Each term is taken to be off by this many units in the last place.
ROUNDINGS = 3
# Protocol buffers hold less than 2 GiB.
LARGEST_FILE = 2 * 10**9


class Output(NamedTuple):
    """A tensor that a graph gives, with the name that users see."""

    name: str
    tensor: str
    dtype: Any
    shape: list[int | None]


def to_onnx(model: Any, *, dtype: DTypeLike = np.float32) -> onnx.ModelProto:
    """Export a model in ONNX's standard operators.

    Parameters
    ----------
    model : estimator
        Fitted, with a built-in kernel. It may hold the scaling that the command line saves.
    dtype : float32 or float64, default=float32
        Of the input and of the real outputs. A model that float32 would spoil computes in float64 between them.

    Returns
    -------
    onnx.ModelProto
        Its input is "X", and its first output "prediction". A classifier or an outlier detector then has
        "probabilities", if it was fitted with them, and "decision_function".

    Examples
    --------
    >>> from kernelsvm import SVC
    >>> from kernelsvm.onnx import to_onnx
    >>> [output.name for output in to_onnx(SVC().fit([[0], [1]], ["no", "yes"])).graph.output]
    ['prediction', 'decision_function']
    """
    if dtype is None or np.dtype(dtype) not in (np.float32, np.float64):
        raise ValueError(f"dtype must be float32 or float64, not {dtype!r}.")
    parts = Parts.of(model, "to_onnx")
    graph, outputs = build_graph(parts, "X", np.dtype(dtype), prefix="")
    nodes = [*graph.nodes, *(onnx.helper.make_node("Identity", [output.tensor], [output.name]) for output in outputs)]
    X, *results = (
        onnx.helper.make_tensor_value_info(name, tensor_type(kind), ["n_rows", *shape[1:]])
        for name, _, kind, shape in [Output("X", "X", dtype, [None, parts.n_features]), *outputs]
    )
    exported = onnx.helper.make_model_gen_version(
        onnx.helper.make_graph(nodes, type(parts.estimator).__name__, [X], results, graph.constants),
        opset_imports=[onnx.helper.make_opsetid("", OPSET)],
        producer_name="kernelsvm",
        producer_version=__version__,
    )
    classes = parts.model.readout.classes
    lists = {"feature_names": parts.feature_names, "classes": None if classes is None else storable_labels(classes)}
    onnx.helper.set_model_props(exported, {key: json.dumps(a.tolist()) for key, a in lists.items() if a is not None})
    return exported


def build_graph(parts: Parts, X: str, dtype: Any, prefix: str) -> tuple[Graph, list[Output]]:
    """Make the nodes that predict from the tensor X, whose type is `dtype`."""
    model = PlainModel.of(parts, "to_onnx")
    graph = Graph(prefix, np.float32 if dtype == np.float32 and _suits_float32(parts, model) else np.float64)
    (n_outputs, m), k = model.weights.shape, len(model.order)
    if (size := m * (parts.n_features + n_outputs) * graph.dtype.itemsize) > LARGEST_FILE:
        raise ValueError(
            f"An ONNX file holds at most 2 GB, and this model's dense arrays take {size / 1e9:,.1f}. Compress it first."
        )
    values = add_values(graph, model, graph.cast(X, graph.dtype))
    shows_pairs = getattr(parts.estimator, "decision_function_shape", None) == "ovo"
    decisions, readout = graph.cast(add_decision_values(graph, model, values, shows_pairs), dtype), model.readout
    width = k if readout.outputs == "pairs" and not shows_pairs else n_outputs
    shape: list[int | None] = [None] if n_outputs == 1 and readout.outputs != "targets" else [None, width]
    if readout.outputs in ("target", "targets"):
        return graph, [Output("prediction", decisions, dtype, shape)]
    outputs = [Output("prediction", add_labels(graph, model, values), storable_labels(readout.labels).dtype, [None])]
    if parts.model.sigmoids:
        probabilities = graph.cast(add_probabilities(graph, parts.model, values), dtype)
        outputs.append(Output("probabilities", probabilities, dtype, [None, k]))
    return graph, [*outputs, Output("decision_function", decisions, dtype, shape)]


def _suits_float32(parts: Parts, model: PlainModel) -> bool:
    """Estimate float32's error as that of independent roundings of every term."""
    kernel, (origin, factor, offset) = model.kernel, model.row_map
    if kernel.is_linear:
        # Weight vectors tell nothing of how large the rows are, and so of how far their terms cancel.
        return False
    norms, values = norms_of(model.centres, kernel), parts.model.values(parts.probe_rows(), None)
    # Rounding the map of the rows moves them by the size of its constants.
    moved = np.linalg.norm(np.abs(origin * factor) + np.abs(offset))
    growth = 1 + model.spread + moved * (kernel.gamma or 1) ** (1 / kernel.norm)
    largest_kernel = kernel.sqrt_diagonal(norms).max() ** 2
    terms = np.sqrt(np.asarray(model.weights.power(2).sum(axis=1)).ravel()) * largest_kernel * growth
    errors = ROUNDINGS * np.finfo(np.float32).eps * (terms + np.abs(model.intercept))
    spreads = np.ptp(values, axis=0) * (parts.target_scaling.factor if parts.target_scaling else 1)
    is_in_range = all(map(in_float32_range, (norms.max(), largest_kernel, spreads.max())))
    return is_in_range and bool((errors <= FLOAT32_ERROR * spreads).all())
