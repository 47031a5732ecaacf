"""Predict with a model in either format. Takes the options of svm-predict."""

import argparse
import copy
import sys
import warnings
from collections.abc import Iterator
from numbers import Number
from typing import Any

import numpy as np
import scipy.sparse as sp

from kernelsvm._cli._data import Data, load_data, scale_in_memory
from kernelsvm._cli._files import check_output, read_any_model
from kernelsvm._cli._options import add_label, add_probability, add_running
from kernelsvm._cli._report import progress, regression_scores
from kernelsvm._kernels.functions import kernel_from_dict
from kernelsvm._search._search_cv import KernelSearchCV
from kernelsvm._types import Array, Matrix
from kernelsvm.io._scaled import ScaledModel
from kernelsvm.io._streams import writing


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the options."""
    parser.add_argument("test_file", help="in LIBSVM format, CSV or TSV; - for standard input")
    parser.add_argument("model_file")
    parser.add_argument("output_file", help="gets a line for each row; - for standard output")
    add_probability(parser, "give probabilities")
    add_label(parser)
    add_running(parser)


def run(arguments: argparse.Namespace) -> None:
    """Predict a file, and score the predictions if it has labels."""
    path, output = arguments.test_file, arguments.output_file
    check_output(output, path, arguments.model_file)
    saved = read_any_model(arguments.model_file)
    names = vars(saved).get("feature_names_in_")
    model = saved.estimator_ if isinstance(saved, ScaledModel) else saved
    model = model._best() if isinstance(model, KernelSearchCV) else model
    vars(model).pop("feature_names_in_", None)  # the reader matches them
    if hasattr(model, "n_jobs"):
        model.set_params(n_jobs=arguments.jobs)._check_params()
    notes = _probability_notes(model, arguments.probability)
    data = load_data(
        path,
        arguments.label,
        features=None if names is None else list(names),
        text_labels=_has_text_labels(model),
        precomputed=kernel_from_dict(model._kernel).is_precomputed,
        quiet=arguments.quiet,
    )

    with progress(f"predicting {data.X.shape[0]:,} rows", arguments.quiet):
        X = _fit_table(data, model, path) if isinstance(data.X, np.ndarray) else data.X
        if isinstance(saved, ScaledModel):
            X = scale_in_memory(X, saved.ranges)
        model, X = _reconcile_widths(model, X)
        if arguments.probability and hasattr(model, "classes_"):
            predicted, lines = _predict_probabilities(model, X)
        else:
            predicted = model.predict(X)
            predicted = saved.restore_targets(predicted) if isinstance(saved, ScaledModel) else predicted
            lines = (" ".join(map(_text, row)) for row in predicted.reshape(len(predicted), -1))
        with writing(sys.stdout.buffer if output == "-" else output) as stream:
            stream.writelines(f"{line}\n".encode() for line in lines)
    if not arguments.quiet:
        for line in notes + _scores(model, data.y, predicted):
            print(line, file=sys.stderr if output == "-" else sys.stdout)


def _has_text_labels(model: Any) -> bool:
    return hasattr(model, "classes_") and not isinstance(model.classes_[0], Number)


def _probability_notes(model: Any, wanted: bool) -> list[str]:
    """Return what svm-predict says about probabilities, in its words."""
    if not len(getattr(model, "probA_", ())):
        if wanted:
            raise ValueError("the model has no probability estimates; train a classifier or an SVR with -b 1")
        return []
    if not wanted:
        return ["Model supports probability estimates, but disabled in prediction."]
    if hasattr(model, "classes_"):
        return []
    return [
        "Prob. model for test data: target value = predicted value + z,",
        f"z: Laplace distribution e^(-|z|/sigma)/(2sigma),sigma={model.probA_[0]:g}",
    ]


def _fit_table(data: Data, model: Any, path: str) -> Matrix:
    """Check the width of dense data, where a column too few or too many is a mistake."""
    found, needed = data.X.shape[1], model.n_features_in_
    if kernel_from_dict(model._kernel).is_precomputed and found >= needed:
        return data.X[:, :needed]  # a LIBSVM model does not know of training rows after its last support vector
    if found != needed:
        hint = "; name the column of labels with --label" * (data.y is None and found == needed + 1)
        raise ValueError(f"{path}: the data has {found:,} features, but the model needs {needed:,}{hint}")
    return data.X


def _reconcile_widths(model: Any, X: Matrix) -> tuple[Any, Matrix]:
    """Treat the features that either side lacks as zeros there, as LIBSVM does.

    Against zeros, a kernel sees only the norm of the surplus features, so one extra column stands for them all.
    """
    width = model.n_features_in_
    if X.shape[1] <= width:
        if sp.issparse(X):
            X.resize(X.shape[0], width)
        return model, X
    surplus, model = abs(X[:, width:]), copy.copy(model)
    norms = surplus.sum(axis=1) if kernel_from_dict(model._kernel).norm == 1 else np.sqrt(surplus.power(2).sum(axis=1))
    for name in "support_vectors_", "X_fit_", "coef_", "_coef":
        if sp.issparse(part := vars(model).get(name)):
            setattr(model, name, type(part)((part.data, part.indices, part.indptr), shape=(part.shape[0], width + 1)))
        elif part is not None:
            setattr(model, name, np.insert(part, width, 0, axis=-1))
    model.n_features_in_ = width + 1
    return model, sp.hstack([X[:, :width], sp.csr_matrix(norms)], format="csr")


def _predict_probabilities(model: Any, X: Matrix) -> tuple[Array, Iterator[str]]:
    labels = getattr(model, "label_order_", model.classes_)
    table = model.set_params(probability=True).predict_proba(X)[:, np.searchsorted(model.classes_, labels)]
    winners, words = table.argmax(axis=1), [_quoted(_text(label)) for label in labels]

    def lines() -> Iterator[str]:
        yield " ".join(["labels", *words])
        for winner, row in zip(winners, table, strict=True):
            yield " ".join([words[winner], *map("{:g}".format, row.tolist())])

    return labels[winners], lines()


def _text(value: Any) -> str:
    return f"{value:.17g}" if isinstance(value, float) else str(value)


def _quoted(word: str) -> str:
    """Keep a label with spaces in one column, as CSV does."""
    return word if word.split() == [word] and '"' not in word else '"' + word.replace('"', '""') + '"'


def _scores(model: Any, y: Array | None, predicted: Array) -> list[str]:
    if y is None or predicted.size != len(y):
        return []
    is_text = y.dtype.kind == "U"
    if is_text != _has_text_labels(model) and predicted.dtype != bool:
        theirs, ours = ("text", "numbers") if is_text else ("numbers", "text")
        warnings.warn(f"the file's labels are {theirs} and the model's are {ours}, so there is no score", stacklevel=1)
        return []
    if model._estimator_type == "regressor":
        return [f"{name} = {value:g} (regression)" for name, value in regression_scores(y, predicted.ravel()).items()]
    right = np.count_nonzero((predicted.astype(str) if is_text else predicted) == y)
    return [f"Accuracy = {right / len(y) * 100:g}% ({right}/{len(y)}) (classification)"]
