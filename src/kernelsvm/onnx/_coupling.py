"""The nodes that give class probabilities. _prediction/coupling.py explains them, and does the same in NumPy."""

from typing import Any

import numpy as np
import onnx

from kernelsvm._prediction.coupling import LEAST_PROBABILITY, LIBSVM_SWEEPS, LIBSVM_TOL
from kernelsvm._prediction.model import FittedModel
from kernelsvm._types import Indices
from kernelsvm.onnx._graph import Graph, tensor_type


def add_probabilities(graph: Graph, model: FittedModel, values: str) -> str:
    """Add the probability of each class, for a model that has `sigmoids`."""
    assert model.sigmoids is not None
    add, (A, B), k = graph.add, model.sigmoids, len(model.readout.labels)
    exponents = add("Add", add("Mul", values, A), B)
    limit = float(np.log(1 / LEAST_PROBABILITY - 1))
    exponents = add("Max", add("Min", exponents, limit), -limit)
    pairwise = [add("Div", 1.0, add("Add", add("Exp", signed), 1.0)) for signed in (exponents, add("Neg", exponents))]
    if k == 2:
        return add("Concat", *pairwise, axis=1)
    # Each r[i, j] is a column of the pairs' probabilities, or the last column, which is made zero.
    first, second = np.triu_indices(k, 1)
    places = np.full((k, k), 2 * len(A))
    places[first, second], places[second, first] = np.arange(2 * len(A)).reshape(2, -1)
    columns = add("Concat", *pairwise, add("Mul", add("Gather", exponents, [0], axis=1), 0.0), axis=1)
    r, transposed = add("Gather", columns, places, axis=1), add("Gather", columns, places.T, axis=1)
    diagonal = add("Mul", add("ReduceSum", add("Mul", r, r), [1]), np.eye(k))
    Q = add("Sub", diagonal, add("Mul", r, transposed))
    return (
        _minimise_exactly(graph, Q, k)
        if model.libsvm_order is None
        else _minimise_as_libsvm(graph, Q, model.libsvm_order)
    )


def _minimise_exactly(graph: Graph, Q: str, k: int) -> str:
    """ONNX has no linear solver. Q + 1 is definite, so Gauss-Jordan elimination needs no pivoting."""
    add = graph.add
    system = add("Add", add("MatMul", Q, np.eye(k, k + 1)), 1.0)
    for t in range(k):
        row = add("Gather", system, [t], axis=1)
        row = add("Div", row, add("Gather", row, [t], axis=2))
        multiples = add("Sub", add("Gather", system, [t], axis=2), np.eye(k)[:, [t]])
        system = add("Sub", system, add("Mul", multiples, row))
    p = add("Max", add("Gather", system, k, axis=2), 0.0)
    return add("Div", p, graph.row_sums(p))


def _minimise_as_libsvm(graph: Graph, given_Q: str, order: Indices) -> str:
    """Loop over sweeps until every row has settled. The loop carries Q, and p as a column for each row."""
    body, k = Graph(f"{graph.prefix}sweep_", graph.dtype), len(order)
    add, (sweep, goes_on, Q, first_p) = body.add, (body.prefix + name for name in ("number", "goes_on", "Q", "p"))

    def slack(p: str) -> str:
        Qp = add("MatMul", Q, p)
        return add("Sub", body.row_sums(add("Mul", p, Qp)), Qp)

    # ReduceMax is avoided, since its form changes in the later opsets that skl2onnx may choose.
    is_far = body.cast(add("GreaterOrEqual", add("Abs", slack(first_p)), LIBSVM_TOL / k), graph.dtype)
    unsettled, p = add("Min", body.row_sums(is_far), 1.0), first_p
    for t in order:
        diagonal = add("Gather", add("Gather", Q, [t], axis=1), [t], axis=2)
        move = add("Div", add("Mul", unsettled, add("Gather", slack(p), [t], axis=1)), diagonal)
        p = add("Div", add("Add", p, add("Mul", move, np.eye(k)[:, [t]])), add("Add", move, 1.0))
    any_unsettled = add("Greater", add("ReduceSum", unsettled, keepdims=0), 0.0)

    kinds: Any = (np.int64, []), (bool, []), (graph.dtype, [None, k, k]), (graph.dtype, [None, k, 1])
    inputs, outputs = (
        [
            onnx.helper.make_tensor_value_info(name, tensor_type(dtype), shape)
            for name, (dtype, shape) in zip(names, kinds[-len(names) :], strict=True)
        ]
        for names in ((sweep, goes_on, Q, first_p), (any_unsettled, add("Identity", Q), p))
    )
    loop = onnx.helper.make_graph(body.nodes, body.prefix, inputs, outputs, body.constants)
    uniform = graph.add("Add", graph.add("MatMul", given_Q, np.zeros((k, 1))), 1 / k)
    sweeps, starts = max(LIBSVM_SWEEPS, k), graph.exact_constant(np.array(True))
    return graph.add("Gather", graph.add("Loop", sweeps, starts, given_Q, uniform, n_outputs=2, body=loop), 0, axis=2)
