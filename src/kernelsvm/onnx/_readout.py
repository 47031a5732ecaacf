"""The nodes that turn a model's values into labels and scores, as _prediction does in NumPy."""

from numbers import Real

import numpy as np

from kernelsvm._deploy.plain import PlainModel
from kernelsvm._types import Array, Floats
from kernelsvm.onnx._graph import Graph


def storable_labels(labels: Array) -> Array:
    """Return labels as a tensor can hold them: text, booleans, or 64-bit numbers."""
    items = [label.item() if isinstance(label, np.bool_ | np.integer | np.floating) else label for label in labels]
    if all(isinstance(item, str) for item in items):
        return np.array(items, dtype=object)
    if labels.dtype.kind in "mM" or not all(isinstance(item, Real) for item in items):
        raise ValueError(f"to_onnx can export labels that are text or numbers, but not {labels[0]!r}.")
    numbers = np.array(items)
    if numbers.dtype.kind not in "bif" or numbers.tolist() != items:
        raise ValueError(f"to_onnx cannot hold the label {max(items, key=abs)} exactly in 64 bits. Use text.")
    return numbers.astype(np.int64) if numbers.dtype.kind == "i" else numbers


def add_labels(graph: Graph, model: PlainModel, values: str) -> str:
    """Add the predicted label of each row."""
    add, readout, order = graph.add, model.readout, model.order
    if readout.outputs == "classes":
        # Two classes share one value, and the first wins at zero.
        scores = add("Mul", values, [-1.0, 1.0]) if len(model.intercept) == 1 else values
    elif readout.break_ties and len(order) > 2:
        scores, order = _add_class_scores(graph, len(order), values), np.sort(order)
    else:
        # The thresholds next to zero would vanish in float32.
        thresholds = np.sign(model.thresholds) * np.maximum(np.abs(model.thresholds), np.finfo(graph.dtype).tiny)
        scores = add("Gather", _add_votes(graph, len(order), values, thresholds), order, axis=1)
    labels = graph.exact_constant(storable_labels(readout.labels)[order])
    return add("Gather", labels, add("ArgMax", scores, axis=1, keepdims=0))


def add_decision_values(graph: Graph, model: PlainModel, values: str, shows_pairs: bool) -> str:
    """Add what `decision_function` gives, or a regressor's `predict`."""
    if len(model.intercept) == 1 and model.readout.outputs != "targets":
        return graph.add("Reshape", graph.add("Mul", values, model.shown_sign), [-1])
    if model.readout.outputs == "pairs" and not shows_pairs:
        return _add_class_scores(graph, len(model.order), values)
    return values


def _pairs(n_classes: int) -> tuple[Floats, Floats]:
    """Return two matrices of pairs by classes, which mark each pair's first class and its second."""
    first, second = np.triu_indices(n_classes, 1)
    return np.eye(n_classes)[first], np.eye(n_classes)[second]


def _add_votes(graph: Graph, n_classes: int, values: str, thresholds: Floats | float) -> str:
    first, second = _pairs(n_classes)
    for_second = graph.cast(graph.add("Less", values, thresholds), graph.dtype)
    return graph.add("Add", graph.add("MatMul", for_second, second - first), first.sum(axis=0))


def _add_class_scores(graph: Graph, n_classes: int, values: str) -> str:
    add, (first, second) = graph.add, _pairs(n_classes)
    confidence = add("MatMul", values, first - second)
    share = add("Div", confidence, add("Mul", add("Add", add("Abs", confidence), 1.0), 3.0))
    return add("Add", _add_votes(graph, n_classes, values, 0.0), share)
