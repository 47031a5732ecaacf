"""Model files in LIBSVM's format."""

from numbers import Integral
from typing import IO, Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from kernelsvm._base.estimator import fitted_model
from kernelsvm._base.sparse import RETURNED_CSR
from kernelsvm._base.validation import MAX_FEATURES, check_shape
from kernelsvm._prediction.libsvm_order import just_below, reorder_pairs
from kernelsvm._types import Array, Floats, Indices
from kernelsvm.io._libsvm_header import (
    KERNEL_TYPES,
    LABEL_LIMIT,
    SVM_TYPES,
    Header,
    format_header,
    read_header,
)
from kernelsvm.io._rows import Rows, exact_text, format_rows, read_rows
from kernelsvm.io._streams import File, file_name, reading, writing
from kernelsvm.svm._base import SupportVectorMachine
from kernelsvm.svm._fitted import FittedSVM
from kernelsvm.svm._one_class import OneClassSVM
from kernelsvm.svm._svc import SVC, NuSVC
from kernelsvm.svm._svr import SVR, NuSVR

ESTIMATORS: dict[str, Any] = dict(zip(SVM_TYPES, (SVC, NuSVC, OneClassSVM, SVR, NuSVR), strict=True))


class Pairs(NamedTuple):
    """A one-vs-one model's numbers, each function being positive for the earlier of its classes."""

    dual_coef: Floats
    n_support: Array
    intercept: Floats
    A: Floats
    B: Floats

    def reordered(self, order: Indices) -> tuple["Pairs", Indices]:
        """Put class ``order[p]`` in place p. Also return the new order of the support vectors."""
        places = np.repeat(np.argsort(order), self.n_support)
        vectors = np.argsort(places, kind="stable")
        own_place, row = places[vectors], np.arange(len(order) - 1)[:, None]
        own, rival = order[own_place], order[row + (row >= own_place)]
        dual_coef = self.dual_coef[rival - (rival > own), vectors]
        dual_coef[((own < rival) != (own_place <= row)) & (dual_coef != 0)] *= -1
        pairs, signs = reorder_pairs(order)
        A, B = (self.A[pairs], signs * self.B[pairs]) if len(self.A) else (self.A, self.B)
        return Pairs(dual_coef, self.n_support[order], signs * self.intercept[pairs], A, B), vectors


def load_libsvm_model(path: File, *, n_features: int | None = None) -> Any:
    """Read a model file written by LIBSVM, as an estimator that predicts what ``svm-predict`` does.

    Parameters
    ----------
    path : str, path-like or binary file object
    n_features : int, optional
        The width of the X to predict from, which the file does not record. By default, the highest index among the
        support vectors. For a precomputed kernel, the number of training rows.

    Returns
    -------
    SVC, NuSVC, OneClassSVM, SVR or NuSVR
        Column j of X is the feature with index j + 1, or with index j if the file has an index 0. A classifier has
        sorted ``classes_``, and the file's order in ``label_order_``. Parameters that the file omits, such as C, have
        their defaults.

    Raises
    ------
    ValueError
        If the file is truncated or inconsistent.
    """
    if n_features is not None and not (isinstance(n_features, Integral) and 1 <= n_features <= MAX_FEATURES):
        raise ValueError(f"n_features must be None or an integer from 1 to {MAX_FEATURES:,}, not {n_features!r}.")
    with reading(path) as stream:
        return read_libsvm_model(stream, file_name(path), n_features)


def read_libsvm_model(stream: IO[bytes], name: str, n_features: int | None = None) -> Any:
    """Load a LIBSVM model from an open file, which errors call `name`."""
    header, first_line = read_header(stream, name)
    (n_classes,), (n_vectors,) = header["nr_class"], header["total_sv"]
    rows = read_rows(stream, name, n_leading=n_classes - 1, max_index=MAX_FEATURES, first_line=first_line)
    try:
        if (found := len(rows.indptr) - 1) != n_vectors:
            raise ValueError(f"total_sv is {n_vectors:,}, but the file has {found:,} support vectors")
        return _assemble(header, rows, n_features and int(n_features))
    except ValueError as error:
        raise ValueError(f"{name}: {error}") from None


def _assemble(header: Header, rows: Rows, n_features: int | None) -> Any:
    (svm_type,), (kernel_type,), (n_vectors,) = header["svm_type"], header["kernel_type"], header["total_sv"]
    parameters = {key: header[key][0] for key in KERNEL_TYPES[kernel_type].parameters}
    kernel = KERNEL_TYPES[kernel_type](**parameters)
    model = ESTIMATORS[svm_type](kernel=kernel.name, **parameters)
    dual_coef = rows.leading.reshape(n_vectors, header["nr_class"][0] - 1).T.copy()
    rho, A, B = (np.array(header.get(keyword, []), dtype=np.float64) for keyword in ("rho", "probA", "probB"))
    labels = np.array(header["label"], dtype=np.int64) if svm_type.endswith("svc") else None
    if labels is not None:
        pairs, order = Pairs(dual_coef, np.array(header["nr_sv"], np.int32), -rho, A, B).reordered(np.argsort(labels))
    else:
        # LIBSVM takes a value of exactly 0 for an outlier.
        intercept = just_below(-rho) if svm_type == "one_class" else -rho
        pairs, order = Pairs(dual_coef, np.array([n_vectors], np.int32), intercept, A, B), np.arange(n_vectors)
    if kernel.is_precomputed:
        support, n_features = _serial_numbers(rows, n_features)
        support, vectors, shape = support[order], np.empty((0, 0)), (n_features, n_features)
    else:
        vectors = RETURNED_CSR(rows.matrix(rows.first_index, n_features)[order])
        check_shape((1, vectors.shape[1]), "the model")
        if rows.first_index == 0:
            model.first_index_ = 0
        support, shape = np.arange(n_vectors, dtype=np.int32), (n_vectors, int(vectors.shape[1]))
    iterations = np.zeros(len(rho), np.int64)
    fitted = FittedSVM(kernel, shape, support, vectors, pairs.n_support, pairs.dual_coef, pairs.intercept, iterations)
    if labels is not None:
        fitted.classes, fitted.label_order = np.sort(labels), labels
        fitted.class_weights, fitted.squared_norms = np.ones(len(labels)), np.full(len(rho), np.nan)
        fitted.sigmoids, model.probability = (pairs.A, pairs.B), "probA" in header
    elif svm_type != "one_class" and "probA" in header:
        model.probA_ = A
    elif svm_type == "one_class" and "prob_density_marks" in header:
        model.density_marks_ = np.array(header["prob_density_marks"])
    model.__setstate__(fitted.attributes() | {"n_features_in_": shape[1]})
    return model


def _serial_numbers(rows: Rows, n_features: int | None) -> tuple[Array, int]:
    """Return the training rows that a precomputed kernel's support vectors name, and the width of X."""
    serials = rows.values
    is_whole = (serials == np.floor(serials)) & (serials >= 1) & (serials <= MAX_FEATURES)
    if (np.diff(rows.indptr) != 1).any() or rows.indices.any() or not is_whole.all():
        raise ValueError("each support vector of a precomputed kernel must be 0:N, where N numbers a training row")
    needed = int(serials.max(initial=1))
    if n_features is not None and n_features < needed:
        raise ValueError(f"n_features was set to {n_features}, but training row {needed} is a support vector")
    return (serials - 1).astype(np.int32), n_features or needed


def dump_libsvm_model(model: Any, path: File) -> None:
    """Write a model file that LIBSVM's programs can use, with numbers that read back exactly.

    Parameters
    ----------
    model : SVC, NuSVC, OneClassSVM, SVR or NuSVR
        Fitted, with one of LIBSVM's kernels, and with integer labels if it is a classifier.
    path : str, path-like or binary file object
        A path is replaced atomically.

    Raises
    ------
    ValueError
        If LIBSVM's format cannot hold the model.

    Examples
    --------
    >>> from io import BytesIO
    >>> from kernelsvm import SVC, dump_libsvm_model, load_libsvm_model
    >>> file = BytesIO()
    >>> dump_libsvm_model(SVC().fit([[0], [1]], [3, 7]), file)
    >>> load_libsvm_model(BytesIO(file.getvalue())).predict([[0.9]]).tolist()
    [7]
    """
    if obstacle := libsvm_obstacle(model):
        raise ValueError(f"LIBSVM's model format cannot hold {obstacle}. Use save_model.")
    (svm_type,) = (name for name, kind in ESTIMATORS.items() if isinstance(model, kind))
    fitted = FittedSVM.of(model)
    kernel = fitted.kernel
    header: Header = {"svm_type": [svm_type], "kernel_type": [kernel.libsvm_name], "total_sv": [len(model.support_)]}
    header |= {key: [getattr(kernel, key)] for key in kernel.parameters}
    dual_coef = fitted.dual_coef.toarray() if sp.issparse(fitted.dual_coef) else fitted.dual_coef
    if svm_type.endswith("svc"):
        classes = model.classes_
        # With the positive class first, LIBSVM's decision value is ours.
        labels = getattr(model, "label_order_", classes[::-1] if len(classes) == 2 else classes)
        pairs = Pairs(dual_coef, fitted.n_support, fitted.intercept, *fitted.sigmoids)
        (dual_coef, n_support, intercept, A, B), order = pairs.reordered(np.searchsorted(classes, labels))
        header |= {"label": list(map(int, labels)), "nr_sv": n_support.tolist()}
    else:
        intercept, A, B = fitted.intercept, getattr(model, "probA_", np.empty(0)), np.empty(0)
        order = np.arange(len(model.support_))
        if svm_type == "one_class":
            # A value of exactly 0 is an inlier here, and must stay one for LIBSVM.
            intercept = -just_below(-intercept)
        if hasattr(model, "density_marks_"):
            header["prob_density_marks"] = model.density_marks_.tolist()
    header |= {"nr_class": [len(dual_coef) + 1], "rho": (0 - intercept).tolist()}
    header |= {keyword: values.tolist() for keyword, values in (("probA", A), ("probB", B)) if len(values)}
    heads = (" ".join(map(exact_text, (column + 0).tolist())) for column in dual_coef.T)
    first_index = 0 if kernel.is_precomputed else getattr(model, "first_index_", 1)
    with writing(path) as stream:
        stream.write(format_header(header))
        stream.writelines(format_rows(heads, _vectors(fitted, first_index)[order], first_index=first_index))


def _vectors(fitted: FittedSVM, first_index: int) -> Any:
    if fitted.kernel.is_precomputed:
        return sp.csr_array(fitted.support[:, None] + 1.0)
    entries = sp.coo_array(fitted.vectors)
    # The format has no field for the width or the first index, but explicit zeros record them.
    ends = np.setdiff1d([entries.shape[1] - 1, *[0] * (first_index == 0)], entries.col)[: 2 * entries.shape[0]]
    places = np.append(entries.row, np.full_like(ends, entries.shape[0] - 1)), np.append(entries.col, ends)
    return sp.csr_array((np.append(entries.data, 0.0 * ends), places), shape=entries.shape)


def libsvm_obstacle(model: Any) -> str | None:
    """Name what keeps a fitted model out of LIBSVM's format, if anything does."""
    if not isinstance(model, SupportVectorMachine):
        return f"a {type(model).__name__}"
    kernel = fitted_model(model).expansion.kernel
    if not kernel.libsvm_name:
        return f"a {kernel.name} kernel"
    if kernel.feature_gammas:
        return "a gamma for each feature"
    if isinstance(model, SVC | NuSVC) and not all(map(_is_libsvm_label, model.classes_)):
        return "labels other than 32-bit integers"
    if isinstance(model, SVC) and model.dual_coef_.shape[0] >= len(model.classes_):
        return "more than two classes with n_centers"
    return None


def _is_libsvm_label(label: Any) -> bool:
    is_number = np.asarray(label).dtype.kind in "iuf"
    return bool(is_number and -LABEL_LIMIT <= int(label) < LABEL_LIMIT and label == int(label))
