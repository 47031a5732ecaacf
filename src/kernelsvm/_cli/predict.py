"""Predict with a model in either format. Takes the options of svm-predict."""

import argparse
import sys
from collections.abc import Iterator
from itertools import chain
from numbers import Number
from typing import Any

import numpy as np
import scipy.sparse as sp

from kernelsvm._base.estimator import fitted_model
from kernelsvm._base.validation import check_matrix
from kernelsvm._cli._cells import respell
from kernelsvm._cli._data import Data, as_numbers, load_data, scale_in_memory, table_options
from kernelsvm._cli._files import as_in_training, check_output, read_any_model
from kernelsvm._cli._options import add_probability, add_running, add_table_options
from kernelsvm._cli._probabilities import inlier_probabilities
from kernelsvm._cli._report import caution, progress, regression_scores
from kernelsvm._prediction.model import FittedModel
from kernelsvm._types import Array, Floats, Matrix
from kernelsvm.io._scaled import ScaledModel
from kernelsvm.io._streams import writing


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the options."""
    parser.add_argument("test_file", help="in LIBSVM format, CSV or TSV; - for standard input")
    parser.add_argument("model_file")
    parser.add_argument("output_file", help="gets a line for each row; - for standard output")
    add_probability(parser, "give probabilities")
    add_table_options(parser)
    add_running(parser)


def run(arguments: argparse.Namespace) -> None:
    """Predict a file, and score the predictions if it has labels."""
    path, output = arguments.test_file, arguments.output_file
    check_output(output, path, arguments.model_file)
    saved = read_any_model(arguments.model_file)
    estimator = saved.estimator_ if isinstance(saved, ScaledModel) else saved
    estimator = getattr(estimator, "best_estimator_", estimator)
    model, width = fitted_model(estimator), estimator.n_features_in_
    notes = _probability_notes(estimator, arguments.probability)
    options = as_in_training(table_options(arguments), saved)._replace(text_labels=_has_text_labels(model))
    precomputed, first_index = model.expansion.kernel.is_precomputed, getattr(saved, "first_index_", 1)
    data = load_data(path, options, quiet=arguments.quiet, precomputed=precomputed, first_index=first_index)

    with progress(f"predicting {data.X.shape[0]:,} rows", arguments.quiet):
        X = _fit_table(data, model, width, path) if isinstance(data.X, np.ndarray) else data.X
        if data.first_index < first_index:
            caution(f"{path} has a feature with index 0, and the model has none; are its indices one too low?")
            X = _with_first_column_as_surplus(X, width)
        if isinstance(saved, ScaledModel):
            X = scale_in_memory(X, saved.ranges)
        model, X = _reconcile_widths(model, width, X)
        X = check_matrix(X)
        if arguments.probability and model.sigmoids:
            predicted, lines = _predict_probabilities(model, X, arguments.jobs)
        elif arguments.probability and hasattr(estimator, "density_marks_"):
            predicted, lines = _predict_inliers(model, estimator.density_marks_, X, arguments.jobs)
        else:
            predicted = model.predict(X, arguments.jobs)
            predicted = saved.restore_targets(predicted) if isinstance(saved, ScaledModel) else predicted
            lines = (" ".join(map(_text, row)) for row in predicted.reshape(len(predicted), -1))
        with writing(sys.stdout.buffer if output == "-" else output) as stream:
            stream.writelines(f"{line}\n".encode() for line in lines)
    if not arguments.quiet:
        for line in notes + _scores(model, data.y, predicted):
            print(line, file=sys.stderr if output == "-" else sys.stdout)


def _has_text_labels(model: FittedModel) -> bool:
    return not isinstance(model.readout.labels[0], Number)


def _probability_notes(model: Any, wanted: bool) -> list[str]:
    """Return what svm-predict says about probabilities, in its words."""
    if not (len(getattr(model, "probA_", ())) or hasattr(model, "density_marks_")):
        if wanted:
            raise ValueError("the model has no probability estimates; train an SVM with -b 1")
        return []
    if not wanted:
        return ["Model supports probability estimates, but disabled in prediction."]
    if hasattr(model, "classes_") or hasattr(model, "density_marks_"):
        return []
    return [
        "Prob. model for test data: target value = predicted value + z,",
        f"z: Laplace distribution e^(-|z|/sigma)/(2sigma),sigma={model.probA_[0]:g}",
    ]


def _fit_table(data: Data, model: FittedModel, needed: int, path: str) -> Matrix:
    """Check the width of dense data, where a column too few or too many is a mistake."""
    found = data.X.shape[1]
    # A LIBSVM model does not know of training rows after its last support vector.
    if model.expansion.kernel.is_precomputed and found >= needed:
        if found > needed and data.y is None:
            caution(f"{path}: the first {needed:,} of {found:,} columns are used; if one holds labels, give --label")
        return data.X[:, :needed]
    if found != needed:
        hint = "; name the column of labels with --label" * (data.y is None and found == needed + 1)
        raise ValueError(f"{path}: the data has {found:,} features, but the model needs {needed:,}{hint}")
    return data.X


def _with_first_column_as_surplus(X: Matrix, width: int) -> Matrix:
    """Move column 0 past the model's features and the file's others."""
    others = X[:, 1:]
    others.resize(X.shape[0], max(width, others.shape[1]))
    return sp.hstack([others, X[:, :1]], format="csr")


def _reconcile_widths(model: FittedModel, width: int, X: Matrix) -> tuple[FittedModel, Matrix]:
    """Treat the features that either side lacks as zeros there, as LIBSVM does.

    Against zeros, a kernel sees only the norm of the surplus features, so one extra column stands for them all.
    """
    if X.shape[1] <= width:
        if sp.issparse(X):
            X.resize(X.shape[0], width)
        return model, X
    surplus = abs(X[:, width:])
    norms = surplus.sum(axis=1) if model.expansion.kernel.norm == 1 else np.sqrt(surplus.power(2).sum(axis=1))
    return model.widened(width + 1), sp.hstack([X[:, :width], sp.csr_array(np.reshape(norms, (-1, 1)))], format="csr")


def _predict_probabilities(model: FittedModel, X: Matrix, n_jobs: int | None) -> tuple[Array, Iterator[str]]:
    order = slice(None) if model.libsvm_order is None else model.libsvm_order
    labels, table = model.readout.labels[order], model.probabilities(X, n_jobs)[:, order]
    winners, words = table.argmax(axis=1), [_quoted(_text(label)) for label in labels]

    def lines() -> Iterator[str]:
        yield " ".join(["labels", *words])
        for winner, row in zip(winners, table, strict=True):
            yield " ".join([words[winner], *map("{:g}".format, row.tolist())])

    return labels[winners], lines()


def _predict_inliers(model: FittedModel, marks: Floats, X: Matrix, n_jobs: int | None) -> tuple[Array, Iterator[str]]:
    values = model.values(X, n_jobs)
    predicted, shares = model.readout.predictions(values), inlier_probabilities(marks, values[:, 0])
    lines = (f"{label} {share:g} {1 - share:g}" for label, share in zip(predicted, shares, strict=True))
    return predicted, chain(["label normal outlier"], lines)


def _text(value: Any) -> str:
    return f"{value:.17g}" if isinstance(value, float) else str(value)


def _quoted(word: str) -> str:
    """Keep a label with spaces in one column, as CSV does."""
    return word if word.split() == [word] and '"' not in word else '"' + word.replace('"', '""') + '"'


def _scores(model: FittedModel, y: Array | None, predicted: Array) -> list[str]:
    if y is None or predicted.size != len(y):
        return []
    if not _has_text_labels(model):
        y = as_numbers(y)
    elif y.dtype.kind == "U":
        y = np.array(respell(y.tolist(), list(map(str, model.readout.labels))))
    is_text = y.dtype.kind == "U"
    if is_text != _has_text_labels(model) and predicted.dtype != bool:
        theirs, ours = ("text", "numbers") if is_text else ("numbers", "text")
        caution(f"the file's labels are {theirs} and the model's are {ours}, so there is no score")
        return []
    if model.readout.outputs in ("target", "targets"):
        return [f"{name} = {value:g} (regression)" for name, value in regression_scores(y, predicted.ravel()).items()]
    right = np.count_nonzero((predicted.astype(str) if is_text else predicted) == y)
    return [f"Accuracy = {right / len(y) * 100:g}% ({right}/{len(y)}) (classification)"]
