"""The nodes that compute a model's functions. They follow the kernel's formula, as the tiles do."""

import math

import numpy as np
import onnx

from kernelsvm._deploy.plain import PlainModel, norms_of
from kernelsvm._kernels.forms import as_form
from kernelsvm._kernels.functions import KernelFormula
from kernelsvm._types import Floats
from kernelsvm.onnx._graph import Graph, tensor_type


def add_values(graph: Graph, model: PlainModel, X: str) -> str:
    """Add the value of every output at every raw row of X."""
    add, kernel, centres = graph.add, model.kernel, as_form(model.centres, sparse=False)
    Z = _add_mapped_rows(graph, model, X)
    if kernel.is_linear:
        return add("Add", add("MatMul", Z, (model.weights @ centres).T), model.intercept)
    # Centres come grouped by the sign of their weights, and in that order the partial sums grow large and lose digits.
    shuffled = np.random.default_rng(0).permutation(len(centres))
    centres, weights = centres[shuffled], model.weights.toarray()[:, shuffled]
    # A matrix product is much the fastest way to a distance, unless its norms would cancel.
    formula = kernel.formula(direct=kernel.norm == 1 or kernel.norms_cancel(model.spread, graph.dtype == np.float32))
    if formula.metric == "product":
        metrics = add("MatMul", Z, formula.scale * centres.T)
    else:
        metrics = add("Mul", _add_scan(graph, formula.metric, Z, centres), float(formula.scale))
    shifts: str | float = 2.0 * formula.offset
    if formula.norm_weight:
        own = add("Mul", graph.row_sums(add("Mul", Z, Z)), float(formula.norm_weight))
        shifts = add("Add", own, 2 * formula.offset + formula.norm_weight * norms_of(centres, kernel))
    K = _add_link(graph, formula, metrics, shifts)
    return add("Add", add("MatMul", K, weights.T), model.intercept)


def _add_mapped_rows(graph: Graph, model: PlainModel, Z: str) -> str:
    for operator, operand, neutral in zip(("Sub", "Mul", "Add"), model.row_map, (0, 1, 0), strict=True):
        if (operand != neutral).any():
            Z = graph.add(operator, Z, operand)
    if not model.unit_rows:
        return Z
    return graph.add("Div", Z, _at_least_tiny(graph, graph.add("Sqrt", graph.row_sums(graph.add("Mul", Z, Z)))))


def _add_scan(graph: Graph, metric: str, Z: str, centres: Floats) -> str:
    """Add a metric that is no product. It goes row by row, so that rows x centres x features are never held."""
    body = Graph(f"{graph.prefix}scan_", graph.dtype)
    add, z, C = body.add, f"{body.prefix}row", body.add("Identity", centres)
    if metric == "minimum":
        terms = add("Min", C, z)
    elif metric not in ("absolute", "squared", "chi2"):
        raise ValueError(f"to_onnx cannot export a kernel with the {metric} metric.")
    else:
        differences = add("Sub", C, z)
        terms = add("Abs", differences) if metric == "absolute" else add("Mul", differences, differences)
        if metric == "chi2":
            terms = add("Div", terms, _at_least_tiny(body, add("Add", C, z)))
    names, sizes = (z, body.row_sums(terms, keepdims=False)), centres.shape[::-1]
    row, sums = (
        onnx.helper.make_tensor_value_info(name, tensor_type(graph.dtype), [size])
        for name, size in zip(names, sizes, strict=True)
    )
    loop = onnx.helper.make_graph(body.nodes, body.prefix, [row], [sums], body.constants)
    return graph.add("Scan", Z, body=loop, num_scan_inputs=1)


def _add_link(graph: Graph, formula: KernelFormula, metrics: str, shifts: str | float) -> str:
    """Add one of the links that _runtime/native/primitives.h defines."""
    add = graph.add
    if formula.link == "tanimoto":
        ratio = add("Div", metrics, _at_least_tiny(graph, add("Sub", shifts, metrics)))
        return add("Where", add("Greater", shifts, 0.0), ratio, 1.0)
    total = add("Add", metrics, shifts) if shifts else metrics
    match formula.link:
        case "identity":
            return total
        case "power":
            return add("Pow", total, float(formula.degree))
        case "tanh":
            return add("Tanh", total)
        case "exp2":
            return add("Exp", add("Mul", total, math.log(2)))
        case "matern":
            t = add("Sqrt", add("Max", add("Neg", total), 0.0))
            slope = add("Add", add("Mul", t, (formula.degree >= 2) / 3), float(formula.degree >= 1))
            return add("Mul", add("Add", add("Mul", t, slope), 1.0), add("Exp", add("Neg", t)))
    raise ValueError(f"to_onnx cannot export a kernel with the {formula.link} link.")


def _at_least_tiny(graph: Graph, divisor: str) -> str:
    """Make 0 / 0 come out as 0."""
    return graph.add("Max", divisor, np.finfo(graph.dtype).tiny)
